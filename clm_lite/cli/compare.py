"""``clm-lite evaluate`` and ``compare``."""

import argparse
import json
import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import clm_lite
from clm_lite.cli.options import add_input, limits_of, read_input
from clm_lite.cli.streaming import progress_in_terminal
from clm_lite.cli.use import DECODER, MODEL

DRAWS = "distorted copies (default: 10); 0 gives F1 alone, or without trees perplexity alone"
LEVELS = "the shares of words distorted (default: 0.1 0.2 0.4)"
OUT = "write NAME.csv and NAME.png, or comparison.csv and comparison.png in a folder"


def add_commands(subparsers: argparse._SubParsersAction) -> None:
    _add_evaluate(subparsers)
    _add_compare(subparsers)


def _add_evaluate(subparsers: argparse._SubParsersAction) -> None:
    summary = "measure a model on text or trees"
    parser = subparsers.add_parser("evaluate", help=summary, description=summary)
    parser.set_defaults(run=evaluate)
    parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL)
    _add_shared(parser)
    option = parser.add_argument
    option("--level", type=float, default=0.1, help="the share of words distorted (default: 0.1)")
    option("--json", action="store_true", help="print one JSON object")


def _add_compare(subparsers: argparse._SubParsersAction) -> None:
    summary = "measure several models on one text, with intervals and paired differences"
    usage = "%(prog)s TEXT [TEXT ...] --models MODEL [MODEL ...] [options]"
    parser = subparsers.add_parser("compare", help=summary, description=summary, usage=usage)
    parser.set_defaults(run=compare)
    option = parser.add_argument
    option("--models", nargs="+", action="extend", required=True, metavar="MODEL", help=MODEL)
    _add_shared(parser)
    option("--levels", nargs="+", type=float, default=[0.1, 0.2, 0.4], metavar="X", help=LEVELS)
    option("--out", type=Path, metavar="NAME.csv", help=OUT)


def _add_shared(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    option = parser.add_argument
    option("--decoder", choices=["best", "mbr"], default="best", help=DECODER)
    option("--draws", type=int, default=10, metavar="N", help=DRAWS)
    option("--seed", type=int, default=0, metavar="N", help="for the distortion (default: 0)")


def evaluate(arguments: argparse.Namespace) -> None:
    model = clm_lite.load(arguments.model, limits=limits_of(arguments))
    text = read_input(arguments, arguments.text, model.reads_prose)
    options = {name: getattr(arguments, name) for name in ["level", "draws", "seed", "decoder"]}
    with progress_in_terminal():
        result = clm_lite.evaluate(model, text, **options)
    if not arguments.json:
        print(result)
        return
    fields = asdict(result, dict_factory=_for_json)
    if result.labelled:
        for share in ["precision", "recall", "f1", "tagging_accuracy"]:
            fields["labelled"][share] = getattr(result.labelled, share)
    print(json.dumps(fields))


def _for_json(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """The fields, with None for infinity and NaN, which JSON lacks."""
    return {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in items}


def compare(arguments: argparse.Namespace) -> None:
    from clm_lite.display.comparison import comparison_paths, comparison_text, write_comparison
    from clm_lite.evaluation.comparing import load_all

    models = load_all(arguments.models, limits_of(arguments))
    first = arguments.models[0]
    for_prose = any(getattr(model, "reads_prose", False) for model in models.values())
    text = read_input(arguments, arguments.text, for_prose)
    if arguments.out:  # fail now rather than after the scoring
        comparison_paths(arguments.out)
    options = {name: getattr(arguments, name) for name in ["levels", "draws", "seed", "decoder"]}
    with progress_in_terminal():
        table = clm_lite.compare(models, text, **options)
    if arguments.out:
        csv, png = write_comparison(arguments.out, table)
        print(f"clm-lite: wrote {csv} and {png}", file=sys.stderr)
    print(comparison_text(table, first))
