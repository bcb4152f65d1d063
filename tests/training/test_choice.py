"""The options that ``train`` hands to a way of training are just that function's arguments."""

from inspect import signature

import nltk
import pytest

import clm_lite
from clm_lite import toy
from clm_lite.formats.text import as_text
from clm_lite.training.train import Options, _energies_way, _grammar_way, _way

TEXT = as_text(["owls sleep"])
TREES = as_text([nltk.Tree.fromstring("(S (N owls) (V sleep))")])
COUNTS = ["order", "dim", "epochs", "min_count", "horizontal", "vertical", "latent"]
SETTINGS = dict.fromkeys(COUNTS, 2) | {"valid": TEXT, "composer": "rich", "models": []}
WRITTEN = {"grammar": clm_lite.load(toy.GRAMMAR), "paper": True}


def options(**choosing):
    return Options(SETTINGS | choosing, 0, clm_lite.Limits())


WAYS = {
    **{kind: _way(kind, TEXT, options()) for kind in ["ngram", "rnn", "lstm", "mixture", "pcfg"]},
    "syntax": _grammar_way(TEXT, options(syntax=True)),
    "paper": _grammar_way(TEXT, options(paper=True)),
    "own": _grammar_way(TEXT, options(grammar=clm_lite.TensorGrammar)),
    "new weights": _grammar_way(TEXT, options(**WRITTEN)),
    "given": _grammar_way(TEXT, options(**WRITTEN), under_energies=True),
    "treebank": _grammar_way(TREES, options(paper=True)),
    "plain": _grammar_way(TREES, options(paper=True, plain_counts=True)),
    "nce": _energies_way(TEXT, options()),
    "em": _energies_way(TEXT, options(paper=True)),
}


@pytest.mark.parametrize("name", WAYS)
def test_each_argument_is_within_reach_of_an_option(name):
    run = WAYS[name].run
    grammar = [None] if name in ("nce", "em") else []  # energies get theirs when it is trained
    bound = signature(run.func).bind(*grammar, *run.args, **run.keywords)
    assert bound.arguments.keys() == signature(run.func).parameters.keys()


def test_each_choice_is_another_function():
    assert len({way.run.func for way in WAYS.values()}) == len(WAYS)
