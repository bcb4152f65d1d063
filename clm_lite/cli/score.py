"""What ``clm-lite score`` prints: a row for each sentence, tree or word."""

import argparse
import sys
from functools import partial

import clm_lite
from clm_lite._support.files import as_plain
from clm_lite.cli.streaming import Row, Rows, print_rows
from clm_lite.formats.text import Text

# Sentences are scored together for speed, but only so many that Ctrl-C loses little.
BATCH_SENTENCES = 256
BATCH_WORK = 200_000  # for a model with charts: the sum of the cubes of the lengths


def score(model: "clm_lite.Model", rows: Rows, arguments: argparse.Namespace) -> None:
    if arguments.csv and not arguments.each_word:
        raise ValueError("--csv is a table of words: give --each-word as well")
    if arguments.each_tree:
        if arguments.unknown == "class":
            raise ValueError("--unknown does not apply to --each-tree")
        _print_tree_scores(model, rows)
    elif arguments.csv:
        _print_surprisals(model, rows, arguments.unknown)
    elif arguments.each_word:
        _print_word_scores(model, rows, arguments.unknown)
    else:
        _print_scores(model, rows, arguments.unknown)


def _print_scores(model: "clm_lite.Model", rows: Rows, unknown: str) -> None:
    model.check(rows.text, unknown=unknown)
    starts = _batch_starts(rows.text, model.has_trees)
    for row, value in rows.with_results(partial(model.score, unknown=unknown), starts):
        print_rows(f"{_score_of(row, value)}\t{' '.join(row.words)}\n")


def _print_tree_scores(model: "clm_lite.Model", rows: Rows) -> None:
    model.check(rows.text, to_parse=True)
    if not rows.text.trees:
        raise ValueError("--each-tree scores trees, and these are plain sentences")
    trees = iter(rows.text.trees)
    for row, value in rows.with_results(model.tree_scores):
        print_rows(f"{_score_of(row, value)}\t{next(trees) if row.is_kept else ''}\n")


def _score_of(row: Row, value: float | None) -> str:
    """Return the score as it is printed. An empty row is no sentence, and one left out has none."""
    if value is None:
        return "nan" if row.words else "-inf"
    return f"{value:z.6f}"


def _print_word_scores(model: "clm_lite.Model", rows: Rows, unknown: str) -> None:
    from clm_lite.models.model import SENTENCE_END

    model.check(rows.text, unknown=unknown)
    # Programs count on three columns, so only a terminal gets a fourth.
    mark = "\t(unknown)" if sys.stdout.isatty() else ""
    for number, sentence in rows.sentences():
        [words] = sentence
        scores = model.word_scores(sentence, unknown=unknown)
        missing = model.unknown_words(words)
        lines = [
            f"{number}\t{value:z.6f}\t{word}{mark if word in missing else ''}\n"
            for value, word in zip(scores, [*words, SENTENCE_END], strict=True)
        ]
        print_rows("".join(lines))


def _print_surprisals(model: "clm_lite.Model", rows: Rows, unknown: str) -> None:
    model.check(rows.text, unknown=unknown)
    for index, (number, sentence) in enumerate(rows.sentences()):
        table = model.surprisals(sentence, unknown=unknown)
        table["sentence"] = number
        table["word"] = table["word"].map(as_plain)
        has_header = index == 0
        print_rows(
            table.to_csv(index=False, header=has_header, float_format="%.6f", lineterminator="\n")
        )


def _batch_starts(text: Text, has_charts: bool) -> list[int]:
    """Return the index of the first sentence of each batch."""
    starts = [0]
    work = 0
    for index, words in enumerate(text):
        if index - starts[-1] == BATCH_SENTENCES or (has_charts and work >= BATCH_WORK):
            starts.append(index)
            work = 0
        work += len(words) ** 3
    return starts
