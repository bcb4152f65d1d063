"""``clm-lite train``."""

import argparse
import sys
from pathlib import Path

import clm_lite
from clm_lite.cli.options import add_input, count, limits_of, read_input


def add_commands(subparsers: argparse._SubParsersAction) -> None:
    summary = "train a model on your own text or trees"
    parser = subparsers.add_parser("train", help=summary, description=summary)
    kinds = ["ngram", "rnn", "lstm", "transformer", "pcfg", "clm", "mixture"]
    parser.add_argument("kind", choices=kinds, help="the kind of model")
    add_input(parser, trains=True)
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        required=True,
        metavar="MODEL",
        help="the file to write; a .pcfg gets text",
    )
    add("--order", type=count, metavar="N", help="ngram: the longest n-gram (default: 3)")
    add("--dim", type=count, metavar="N", help="the size of a network's state or a clm's vectors")
    add(
        "--epochs",
        type=count,
        metavar="N",
        help="passes over TEXT; clm: of the energies (default: until the held-out score stalls)",
    )
    add("--valid", metavar="TEXT", help="text to stop by (default: a tenth of TEXT is held out)")
    add(
        "--grammar",
        type=Path,
        metavar="FILE",
        help="a .pcfg, a .cfg or a saved grammar. clm: train on top of it; pcfg: fit its weights",
    )
    add(
        "--min-count",
        type=count,
        metavar="N",
        help="rarer words become the unknown word (default: 1 for ngram and for trees, else 2)",
    )
    add(
        "--horizontal",
        type=int,
        metavar="N",
        help="trees: the sisters that a binarized rule remembers (default: 1; latent: 0)",
    )
    add(
        "--vertical",
        type=count,
        metavar="N",
        help="trees: 2 marks a phrase with its parent, 3 adds the next (default: 2; latent: 1)",
    )
    add("--models", nargs="+", metavar="MODEL", help="mixture: the models, none trained on TEXT")
    add("--latent", type=count, metavar="N", help="trees: split each symbol into N, learned by EM")
    add("--plain-counts", action="store_true", help="trees: no history, smoothing or word classes")
    add("--paper", action="store_true", help="pcfg and clm: the paper's recipe instead of ours")
    add("--syntax", action="store_true", help="pcfg and clm: induce the grammar for good trees")
    add("--words-only", action="store_true", help="ignore the brackets of trees in TEXT")
    add("--seed", type=int, default=0, metavar="N", help="for random numbers (default: 0)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from clm_lite._support.progress import show_progress

    text = read_input(arguments, arguments.text)
    valid = None if arguments.valid is None else read_input(arguments, [arguments.valid])
    with show_progress():
        clm_lite.train(
            arguments.kind,
            text,
            order=arguments.order,
            dim=arguments.dim,
            epochs=arguments.epochs,
            valid=valid,
            grammar=arguments.grammar,
            models=arguments.models,
            min_count=arguments.min_count,
            horizontal=arguments.horizontal,
            vertical=arguments.vertical,
            latent=arguments.latent,
            plain_counts=arguments.plain_counts,
            paper=arguments.paper,
            syntax=arguments.syntax,
            words_only=arguments.words_only,
            seed=arguments.seed,
            limits=limits_of(arguments),
            out=arguments.out,
        )
    print(f"clm-lite: wrote {arguments.out}", file=sys.stderr)
