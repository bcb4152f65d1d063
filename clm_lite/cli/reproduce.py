"""``clm-lite reproduce``: the book's experiments."""

import argparse
from functools import partial
from pathlib import Path

from clm_lite.cli.options import add_reading, limits_of, read_input
from clm_lite.formats.limits import DEFAULT_LIMITS
from clm_lite.formats.text import Text, check_lengths


def add_commands(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("reproduce", help="train and evaluate the book's models")
    parser.add_argument(
        "protocol",
        choices=["paper", "fair", "syntax", "treebank"],
        help="paper: Figure 5 and Tables 1 and 2; fair: all models on equal terms; "
        "syntax: trees from words alone; treebank: grammars from gold trees",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder for results")
    parser.add_argument("--quick", action="store_true", help="a smoke run with small models")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        help="paper: your own corpus, as a folder with train, valid and test, or as one text to "
        "split (default: the paper's); syntax and treebank: holds NLTK's conll2000 and treebank "
        "(default: download them)",
    )
    parser.add_argument(
        "--grammar",
        help="paper: the authors' grammar, as stanford (to download it) or as the path of "
        "englishPCFG.ser.gz (default: induce one from the training text); treebank: that path "
        "(default: download it)",
    )
    add_reading(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    experiment = arguments.protocol
    options = {name: getattr(arguments, name) for name in ["data", "grammar"]}
    options = {name: value for name, value in options.items() if value is not None}
    if "data" in options and experiment == "fair":
        raise ValueError("--data applies only to paper, syntax and treebank")
    if "grammar" in options and experiment not in ("paper", "treebank"):
        raise ValueError("--grammar applies only to paper and treebank")

    reading = [arguments.format, arguments.skip_bad_trees, arguments.up_to]
    if experiment == "paper" and "data" in options:
        if "grammar" in options:
            raise ValueError("--grammar is for the paper's own corpus: with --data, one is induced")
        experiment = "paper --data DATA"
        options["read"] = partial(_read, arguments)
    elif any(reading) or limits_of(arguments) != DEFAULT_LIMITS:
        raise ValueError("the options for input and limits apply only to paper with --data")
    elif experiment == "paper" and "grammar" in options:
        experiment = "paper --grammar stanford"

    from clm_lite.experiments.runner import reproduce  # slow to import

    print(reproduce(experiment, arguments.out, arguments.quick, **options))


def _read(arguments: argparse.Namespace, path: Path) -> Text:
    text = read_input(arguments, [path])
    check_lengths(text, limits_of(arguments))
    return text
