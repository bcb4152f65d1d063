"""Prefix probabilities against enumeration and closed forms."""

from itertools import product
from math import inf, log

import numpy as np
import pytest
import torch
from strategies import random_mixture

import clm_lite
from clm_lite import brute_force, toy
from clm_lite.batched.dense import DenseGrammar
from clm_lite.corpus import Vocabulary
from clm_lite.grammar import Grammar
from clm_lite.mass import masses
from clm_lite.models.compositional import CompositionalModel
from clm_lite.prefix import word_scores
from clm_lite.trees import count_trees


def both_ways(grammar, words):
    """From the loops and from the tensors."""
    vocabulary = Vocabulary(grammar.words)
    tensors = CompositionalModel(vocabulary, DenseGrammar.from_grammar(grammar, vocabulary))
    return word_scores(grammar, words), tensors.each_word([words])[0]


def test_prefixes_match_a_listing_of_a_finite_language():
    binary = {
        ("S", "A", "B"): 0.6,
        ("S", "B", "A"): 0.3,
        ("A", "B", "B"): 0.5,
        ("A", "B", "Z"): 0.1,
    }
    lexical = {("S", "a"): 0.1, ("A", "a"): 0.4, ("B", "a"): 0.3, ("B", "b"): 0.7}
    grammar = Grammar({"S": 0.8, "A": 0.2}, binary, lexical)  # Z has no rule: its share is lost
    every = [words for n in (1, 2, 3) for words in product("ab", repeat=n)]
    p = {words: sum(brute_force.parses(grammar, words).values()) for words in every}
    for words in filter(p.get, every):
        prefixes = [sum(p[s] for s in p if s[:j] == words[:j]) for j in range(1, len(words) + 1)]
        for scores in both_ways(grammar, words):
            assert np.exp(np.cumsum(scores)) == pytest.approx([*prefixes, p[words]], rel=1e-12)


@pytest.mark.parametrize("branch", [0.3, 0.5, 0.7])
def test_left_recursion_matches_the_catalan_series(branch):
    """A sentence starts with n words unless it is shorter, or never ends."""
    grammar = Grammar({"S": 1.0}, {("S", "S", "S"): branch}, {("S", "a"): 1 - branch})
    exactly = [count_trees(n) * branch ** (n - 1) * (1 - branch) ** n for n in range(1, 9)]
    at_least = min(1, (1 - branch) / branch) - np.cumsum([0, *exactly[:-1]])
    for scores in both_ways(grammar, ["a"] * 8):
        assert np.exp(np.cumsum(scores)) == pytest.approx([*at_least, exactly[-1]], rel=1e-9)


@pytest.mark.parametrize("branch", [0.4999, 0.5, 0.5001])
def test_masses_at_the_edge_of_never_ending(branch):
    """S and T take turns, under a root that is far from the edge. Z has no finite tree."""
    binary = {("S", "T", "T"): branch, ("T", "S", "S"): branch, ("R", "S", "R"): 0.2}
    lexical = {("S", "a"): 1 - branch, ("T", "a"): 1 - branch, ("R", "a"): 0.8}
    grammar = Grammar({"R": 1.0}, binary | {("Z", "Z", "R"): 1.0}, lexical)
    S = min(1, (1 - branch) / branch)
    expected = {"S": S, "T": S, "R": 0.8 / (1 - 0.2 * S), "Z": 0}
    assert masses(grammar) == pytest.approx(expected, abs=1e-7)
    loops, tensors = both_ways(grammar, ["a"] * 4)
    assert loops == pytest.approx(tensors, abs=1e-6)


@pytest.mark.parametrize("word", [0.5000001, 0.6, 50])
def test_an_infinite_mass_is_refused(word):
    with pytest.raises(ValueError, match="no finite total"):
        masses(Grammar({"S": 1.0}, {("S", "S", "S"): 0.5}, {("S", "a"): word}))


@pytest.mark.parametrize("items", [["kids", "watch birds"], ["kids", "", "fish"], ["kids", " "]])
def test_positions_never_shift(items):
    model = clm_lite.load(toy.GRAMMAR)
    for question in (model.word_scores, model.span_posteriors, lambda s: model.best_trees(s, 1)):
        with pytest.raises(ValueError, match="is not one word"):
            question(items)
    assert len(model.word_scores(iter(["kids", "fish"]))) == 3


def test_a_factored_mixture_agrees_with_its_rules_written_out():
    factored, words = random_mixture().to(torch.float64), Vocabulary("ab")
    rules = torch.zeros(4, 10, 10, dtype=torch.float64)
    for group, members in enumerate(factored.members()):
        own = torch.einsum("ba,ca->abc", *factored.children[:, group])
        rules[members[:2, None, None], members[:, None], members] = own
    dense = DenseGrammar(factored.start, factored.lexicon, rules)
    a, b = (CompositionalModel(words, g).each_word(["abbab"])[0] for g in (factored, dense))
    assert a == pytest.approx(b, rel=1e-9)


def test_the_word_that_cannot_come_next_is_found():
    for scores in both_ways(toy.GRAMMAR, ("kids", "with", "watch", "birds")):
        assert np.isfinite(scores[:2]).all() and list(scores[2:]) == [-inf] * 3


def test_a_long_sentence_does_not_underflow(write):
    model = clm_lite.load(write("g.pcfg", "S -> 'a' S [1e-9] | 'b' [0.999999999]"))
    assert model.word_scores(["a"] * 60) == pytest.approx([*[log(1e-9)] * 60, -inf])


def test_the_command_prints_each_word(cli, write, pcfg):
    lines = cli("score", pcfg, write("t", "kids fish\nzoë fish"), "--each-word").out.splitlines()
    numbers, scores, words = zip(*(line.split("\t") for line in lines), strict=True)
    assert "".join(numbers) == "111222" and words[:3] == ("kids", "fish", "<sentence end>")
    assert sum(map(float, scores[:3])) == pytest.approx(log(0.5 * 0.4 * 0.2 * 0.3), abs=1e-5)
