"""What ``clm-lite score`` prints: a row for each sentence, tree or word."""

import argparse
import sys
from collections import Counter

import clm_lite
from clm_lite.cli.streaming import in_parts, print_rows
from clm_lite.formats.spreadsheet import as_cell
from clm_lite.formats.text import Text

# Sentences are scored together for speed, but only so many that Ctrl-C loses little.
BATCH_SENTENCES = 256
BATCH_WORK = 200_000  # for a model with charts: the sum of the cubes of the lengths


def score(model: "clm_lite.Model", text: Text, arguments: argparse.Namespace) -> None:
    if arguments.csv and not arguments.each_word:
        raise ValueError("--csv is a table of words: give --each-word as well")
    if arguments.each_tree:
        if arguments.unknown == "class":
            raise ValueError("--unknown does not apply to --each-tree")
        _print_tree_scores(model, text)
    elif arguments.csv:
        _print_surprisals(model, text, arguments.unknown)
    elif arguments.each_word:
        _print_word_scores(model, text, arguments.unknown)
    else:
        _print_scores(model, text, arguments.unknown)


def _print_scores(model: "clm_lite.Model", text: Text, unknown: str) -> None:
    model.check(text, unknown=unknown)
    blanks_before = Counter(text.blanks)
    blank_row = "-inf\t\n"
    for first, batch in in_parts(text, _batch_starts(text, model.has_trees)):
        scores = model.score(batch, unknown=unknown)
        for index, (value, words) in enumerate(zip(scores, batch, strict=True), start=first):
            print_rows(f"{blank_row * blanks_before[index]}{value:z.6f}\t{' '.join(words)}\n")
    print_rows(blank_row * blanks_before[len(text)])


def _print_tree_scores(model: "clm_lite.Model", text: Text) -> None:
    model.check(text, to_parse=True)
    for _, sentence in in_parts(text):
        for value, tree in zip(model.tree_scores(sentence), sentence.trees or [], strict=True):
            print_rows(f"{value:z.6f}\t{tree}\n")


def _print_word_scores(model: "clm_lite.Model", text: Text, unknown: str) -> None:
    from clm_lite.api.model import SENTENCE_END

    model.check(text, unknown=unknown)
    # Programs count on three columns, so only a terminal gets a fourth.
    mark = "\t(unknown)" if sys.stdout.isatty() else ""
    for index, sentence in in_parts(text):
        [words] = sentence
        scores = model.word_scores(sentence, unknown=unknown)
        missing = model.unknown_words(words)
        rows = [
            f"{index + 1}\t{value:z.6f}\t{word}{mark if word in missing else ''}\n"
            for value, word in zip(scores, [*words, SENTENCE_END], strict=True)
        ]
        print_rows("".join(rows))


def _print_surprisals(model: "clm_lite.Model", text: Text, unknown: str) -> None:
    model.check(text, unknown=unknown)
    for index, sentence in in_parts(text):
        table = model.surprisals(sentence, unknown=unknown)
        table["sentence"] = index + 1
        table["word"] = table["word"].map(as_cell)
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
