"""Energies that are trained on gold brackets."""

from functools import partial
from math import log
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest

import clm_lite
from clm_lite.batched.composers import RichComposer
from clm_lite.classroom.checks import parse_tree
from clm_lite.corpus import Vocabulary
from clm_lite.treebank.energies import BracketEnergies, Example
from clm_lite.treebanks import common_classes, word_class

Gated = run_path(str(Path(__file__).parents[2] / "examples/gated_composer.py"))["Gated"]

# Only the preposition tells these apart, and a counted grammar cannot see it from the verb phrase.
ATTACHMENTS = [
    parse_tree("(VP (V watch) (NP (N flocks)) (PP (P with) (N birds)))"),
    parse_tree("(VP (V watch) (NP (NP (N flocks)) (PP (P of) (N birds))))"),
]
TEXT = [tree.words for tree in ATTACHMENTS]
train = partial(clm_lite.train, "clm", gold_brackets=True)


@pytest.mark.parametrize("composer", [None, Gated])
def test_they_learn_an_attachment_that_the_grammar_cannot(composer, tmp_path):
    grammar = clm_lite.train("pcfg", ATTACHMENTS * 20)
    assert grammar.parse(TEXT) != ATTACHMENTS
    model = train(ATTACHMENTS * 20, grammar=grammar, composer=composer, dim=8, epochs=40)
    assert model.parse(TEXT) == ATTACHMENTS
    assert list(model.score(TEXT)) == list(grammar.score(TEXT))
    assert (model.tree_scores(ATTACHMENTS) > grammar.tree_scores(ATTACHMENTS)).all()

    model.save(tmp_path / "m")
    copy = clm_lite.load(tmp_path / "m", composer=composer)
    assert copy.best_trees(TEXT[1], 2) == model.best_trees(TEXT[1], 2)


def test_with_no_energies_the_loss_is_that_of_the_gold_trees_one_open_choice():
    parser = clm_lite.train("pcfg", ATTACHMENTS, horizontal=0, vertical=1).core
    neutral = BracketEnergies(Vocabulary([]), RichComposer.neutral(1, 8, 2))
    for tree, is_helper in zip(ATTACHMENTS, [1, 0], strict=True):
        posteriors = parser.forest(tree.words).pruned().split_posteriors()
        example = Example.of(tree.words, posteriors, parser.history.to_binary(tree))
        expected = -log(posteriors[is_helper, 1, 2, 4])
        assert neutral.loss([example]).item() == pytest.approx(expected, abs=0.01)


def test_a_word_has_the_same_vector_whether_or_not_the_grammar_read_it_as_a_class():
    words = ["walking", "talking", "sing", "bag", "Bag", "1,500", "cats"]
    narrow, wide = common_classes(words, 1), Vocabulary(common_classes(words, 4))
    composer = RichComposer.neutral(len(wide), 4, 2)
    composer.u.data += 1
    judge = BracketEnergies(wide, composer)
    posteriors = np.ones((2, 8, 8, 8))
    as_classes = [word_class(word, narrow) for word in words]
    assert (judge.by_split(as_classes, posteriors) == judge.by_split(words, posteriors)).all()


def test_a_grammar_never_parses_the_trees_that_it_was_counted_from():
    """Without the one tree of three words, no grammar parses it."""
    trees = [parse_tree("(S " + "(A a) " * n + ")") for n in (3, 4, 5, 6)]
    with pytest.raises(ValueError, match="without having seen them"):
        train([*trees[:1], *[parse_tree("(S (A a) (A a))")] * 3], epochs=1)
    other = clm_lite.train("pcfg", [parse_tree("(S (A b) (A b) (A b) (A b))")])
    with pytest.warns(UserWarning, match="unknown"):
        assert train(trees, grammar=other, epochs=1).kind == "parser"


@pytest.mark.parametrize(
    "flags, phrase",
    [
        (["--words-only"], "it needs trees"),
        (["--plain-counts"], "--gold-brackets does not apply to plain counts"),
        (["--paper"], "--gold-brackets does not apply"),
        ([], "at least 4 trees"),
    ],
    ids=str,
)
def test_what_cannot_work_gets_one_line(cli, trees, tmp_path, flags, phrase):
    result = cli("train", "clm", trees, "--gold-brackets", *flags, "--out", tmp_path / "m")
    result.assert_refused(phrase)
