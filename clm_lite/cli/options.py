"""Options that the commands for a user's own data share."""

import argparse
from pathlib import Path

from clm_lite.formats.limits import DEFAULT_LIMITS, Limits
from clm_lite.formats.reading import FORMATS, read_files
from clm_lite.formats.text import Text

LIMITS = {
    "words": "words in a sentence that is parsed",
    "rules": "rules in a grammar",
    "symbols": "symbols in a grammar that is trained",
    "depth": "brackets within brackets in a tree",
}


def count(value: str) -> int:
    """An option's value that must be 1 or more."""
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {value!r}")
    return int(value)


def add_input(parser: argparse.ArgumentParser, trains: bool = False) -> None:
    """Add TEXT, how to read it, and the limits."""
    parser.add_argument(
        "text",
        nargs="+",
        metavar="TEXT",
        help="files or folders of sentences, one to a line, or of trees; - is standard input",
    )
    add_reading(parser, trains)


def add_reading(parser: argparse.ArgumentParser, trains: bool = False) -> None:
    """Add how to read a text, and the limits. Only a command that ``trains`` limits symbols."""
    group = parser.add_argument_group("input and limits")
    group.add_argument(
        "--format",
        choices=FORMATS,
        help="text: a sentence to a line, its words between spaces; lines: a sentence to a line, "
        "to be cut into words; prose: running text (default: trees if TEXT holds them, else prose "
        "for a model of prose, else text)",
    )
    group.add_argument("--skip-bad-trees", action="store_true", help="count them, and go on")
    group.add_argument(
        "--up-to", type=count, metavar="N", help="use only the sentences of at most N words"
    )
    add_limits(group, [name for name in LIMITS if trains or name != "symbols"])


def add_limits(group: argparse._ActionsContainer, names: list[str]) -> None:
    """Add a ``--max-`` option for each of these fields of ``Limits``."""
    for name in names:
        default = getattr(DEFAULT_LIMITS, name)
        summary = f"refuse more than N {LIMITS[name]} (default: {default})"
        group.add_argument(f"--max-{name}", type=count, default=default, metavar="N", help=summary)


def limits_of(arguments: argparse.Namespace) -> Limits:
    """The limits that the ``--max-`` options give."""
    given = vars(arguments)
    return Limits(**{name: given[f"max_{name}"] for name in LIMITS if f"max_{name}" in given})


def read_input(
    arguments: argparse.Namespace, paths: list[str | Path], for_prose: bool = False
) -> Text:
    """Read these paths as the options say. ``for_prose`` makes prose the default format."""
    text = read_whole(arguments, paths, for_prose)
    return text.up_to(arguments.up_to) if arguments.up_to else text


def read_whole(arguments: argparse.Namespace, paths: list[str | Path], for_prose: bool) -> Text:
    """``read_input``, with the sentences that ``--up-to`` would leave out."""
    limits = limits_of(arguments)
    return read_files(paths, arguments.format, limits, arguments.skip_bad_trees, for_prose)
