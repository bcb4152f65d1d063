"""Going through a text in parts and printing each at once, so that Ctrl-C keeps what was done."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise

from clm_lite._support.files import errors_named
from clm_lite.formats.spelling import UnknownWordsWarning
from clm_lite.formats.text import Text

OUTPUT = "standard output"  # in messages


def in_parts(text: Text, starts: list[int] | None = None) -> Iterator[tuple[int, Text]]:
    """Yield each part of a checked text after the index where it starts: by default, each sentence.

    The warnings about the whole text are not repeated for its parts.
    """
    from clm_lite._support.progress import progress, show_progress

    parts: Iterable[tuple[int, int]] = list(pairwise([*(starts or range(len(text))), len(text)]))
    warnings.simplefilter("ignore", UnknownWordsWarning)  # ``main`` restores the filters
    if sys.stderr.isatty() and not sys.stdout.isatty():  # otherwise the rows show the progress
        with show_progress():  # for this bar alone, and not for one within each part
            parts = progress(parts, "working")
    for start, end in parts:
        yield start, text[start:end]


def progress_in_terminal() -> AbstractContextManager[None]:
    """Return a block in which long loops draw a bar, if someone is there to see it."""
    from clm_lite._support.progress import show_progress

    return show_progress() if sys.stderr.isatty() else nullcontext()


def print_rows(rows: str) -> None:
    """Write whole rows in one piece and at once, so that an interruption leaves no half of one."""
    with errors_named(OUTPUT):
        print(rows, end="", flush=True)
