"""Going through a text in parts and printing each at once, so that Ctrl-C keeps what was done."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, pairwise
from math import inf
from typing import NamedTuple, TypeVar

from clm_lite._support.files import errors_named
from clm_lite.formats.spelling import UnknownWordsWarning
from clm_lite.formats.text import Text, Words

OUTPUT = "standard output"  # in messages

Result = TypeVar("Result")


class Row(NamedTuple):
    """A line of the input, or a sentence of running prose, or a tree of several lines."""

    number: int  # from 1, through all the files
    words: Words  # none for a blank line, or a tree that is wordless or skipped
    is_kept: bool  # whether the model gets it


class Rows:
    """Every row of the input, so that the output stays in step with it."""

    def __init__(self, text: Text, up_to: int | None) -> None:
        self.text = text.up_to(up_to) if up_to else text  #: The sentences that are kept.
        sentences = list(text)
        in_order: list[Words] = []
        for start, end in pairwise([0, *text.blanks, len(text)]):
            in_order += [*sentences[start:end], ()]
        self._rows = [
            Row(number, words, is_kept=0 < len(words) <= (up_to or inf))
            for number, words in enumerate(in_order[:-1], start=1)
        ]

    def with_results(
        self, work: Callable[[Text], Iterable[Result]], starts: list[int] | None = None
    ) -> Iterator[tuple[Row, Result | None]]:
        """Yield each row with its result, or with None if it is not kept.

        ``work`` gives a result for each sentence of a part. The parts begin at ``starts``.
        """
        results = chain.from_iterable(map(work, _in_parts(self.text, starts)))
        for row in self._rows:
            yield row, next(results) if row.is_kept else None
        next(results, None)  # lets the progress bar finish

    def sentences(self) -> Iterator[tuple[int, Text]]:
        """Yield each sentence that is kept, after the number of its row."""
        numbers = [row.number for row in self._rows if row.is_kept]
        return zip(numbers, _in_parts(self.text), strict=True)


def _in_parts(text: Text, starts: list[int] | None = None) -> Iterator[Text]:
    """Yield each part of a checked text: by default, each sentence.

    The warnings about the whole text are not repeated for its parts.
    """
    from clm_lite._support.progress import progress, show_progress

    parts: Iterable[tuple[int, int]] = list(pairwise([*(starts or range(len(text))), len(text)]))
    warnings.simplefilter("ignore", UnknownWordsWarning)  # ``main`` restores the filters
    if sys.stderr.isatty() and not sys.stdout.isatty():  # otherwise the rows show the progress
        with show_progress():  # for this bar alone, and not for one within each part
            parts = progress(parts, "working")
    for start, end in parts:
        yield text[start:end]


def progress_in_terminal() -> AbstractContextManager[None]:
    """Return a block in which long loops draw a bar, if someone is there to see it."""
    from clm_lite._support.progress import show_progress

    return show_progress() if sys.stderr.isatty() else nullcontext()


def print_rows(rows: str) -> None:
    """Write whole rows in one piece and at once, so that an interruption leaves no half of one."""
    with errors_named(OUTPUT):
        print(rows, end="", flush=True)
