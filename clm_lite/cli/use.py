"""``clm-lite score``, ``parse``, ``generate`` and ``words``."""

import argparse
import math
import warnings
from functools import partial
from pathlib import Path

import clm_lite
from clm_lite.cli.options import add_input, add_limits, count, limits_of, read_whole
from clm_lite.cli.score import score
from clm_lite.cli.streaming import Rows, print_rows, progress_in_terminal
from clm_lite.cli.tree_output import TreeOutput, add_tree_options, wants_trees
from clm_lite.formats.parse_tree import ParseTree

MODEL = "a saved model, an NLTK .pcfg or .cfg file, or a name such as book:syntax or stanford"
UNKNOWN = "spelled (default): pay for all that is written; class: only for what the model reads"
DECODER = "best: the heaviest tree (default); mbr: the most expected right brackets"
BEST = "print the K best: line number, log weight, tree"
CSV = "with --each-word: a table of surprisal in bits, which marks unknown words"
NO_TREE = [(None, -math.inf)]  # what --best prints for a sentence without one


def add_commands(subparsers: argparse._SubParsersAction) -> None:
    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        parser = subparsers.add_parser(name, help=summary, description=summary)
        parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL)
        return parser

    parser = add_command("score", "print each sentence's natural-log score, a tab, and its words")
    parser.set_defaults(run=run_on_text, command=score)
    add_input(parser)
    parser.add_argument("--unknown", choices=["spelled", "class"], default="spelled", help=UNKNOWN)
    option = parser.add_mutually_exclusive_group().add_argument
    option("--each-word", action="store_true", help="print line number, log probability, word")
    option("--each-tree", action="store_true", help="score TEXT's trees, not just their words")
    parser.add_argument("--csv", action="store_true", help=CSV)

    parser = add_command("parse", "print each sentence's best tree")
    parser.set_defaults(run=run_on_text, command=parse)
    add_input(parser)
    option = parser.add_mutually_exclusive_group().add_argument
    option("--decoder", choices=["best", "mbr"], default="best", help=DECODER)
    option("--best", type=count, metavar="K", help=BEST)
    add_tree_options(parser)

    parser = add_command("generate", "print sentences drawn from a model")
    parser.set_defaults(run=generate)
    option = parser.add_argument
    option("--count", type=count, default=10, metavar="N", help="how many (default: 10)")
    option("--seed", type=int, default=0, metavar="N", help="for the draws (default: 0)")
    option("--grammar", metavar="FILE", help="draw only the sentences of this .cfg or .pcfg")
    option("--particles", type=count, metavar="N", help="prefixes kept (default: 200 to 2000)")
    option("--trees", action="store_true", help="print each sentence's sampled tree")
    add_tree_options(parser)
    add_limits(parser, ["words", "rules"])

    parser = add_command("words", "print the words that a model knows, one to a line")
    parser.set_defaults(run=list_words)
    add_limits(parser, ["rules"])


def run_on_text(arguments: argparse.Namespace) -> None:
    """Load MODEL, read TEXT as that model wants it, and give both to the command."""
    model = clm_lite.load(arguments.model, limits=limits_of(arguments))
    text = read_whole(arguments, arguments.text, model.reads_prose)
    if text.is_prose and not text.is_by_line and not arguments.format:
        warnings.warn(
            "the text is read as running prose, so the rows are its sentences and not its lines. "
            "Say --format prose, or --format lines if each line is a sentence",
            stacklevel=1,
        )
    arguments.command(model, Rows(model.split(text), arguments.up_to), arguments)


def parse(model: "clm_lite.Model", rows: Rows, arguments: argparse.Namespace) -> None:
    with TreeOutput(arguments) as output:
        model.check(rows.text, to_parse=True)
        if arguments.best:
            for number, sentence in rows.sentences():
                [words] = sentence
                for tree, weight in model.best_trees(sentence, arguments.best) or NO_TREE:
                    output.add(number, words, tree, weight)
        else:
            for row, tree in rows.with_results(partial(model.parse, decoder=arguments.decoder)):
                if row.words:
                    output.add(row.number, row.words, tree, None)
                elif not arguments.latex:
                    print_rows("\n")


def list_words(arguments: argparse.Namespace) -> None:
    model = clm_lite.load(arguments.model, limits=limits_of(arguments))
    print_rows("".join(f"{word}\n" for word in model.words))


def generate(arguments: argparse.Namespace) -> None:
    if wants_trees(arguments) and not arguments.trees:
        raise ValueError("--latex, --svg, --html and --no-labels show trees: give --trees as well")
    model = clm_lite.load(arguments.model, limits=limits_of(arguments))
    options = {name: getattr(arguments, name) for name in ["count", "seed", "grammar", "particles"]}
    with TreeOutput(arguments) as output, progress_in_terminal():
        if arguments.trees:
            for number, tree in enumerate(model.generate_trees(**options), start=1):
                tree = _without_spaces(tree)
                output.add(number, tree.words, tree, None)
        else:
            for words in model.generate(**options):
                print_rows(" ".join(map(_as_one_word, words)) + "\n")


def _as_one_word(word: str) -> str:
    """Return the word with no space in it, as <unknown word> has."""
    return word.replace(" ", "-")


def _without_spaces(tree: ParseTree) -> ParseTree:
    children = (
        _as_one_word(child) if isinstance(child, str) else _without_spaces(child)
        for child in tree.children
    )
    return ParseTree(tree.label, tuple(children))
