"""Trees, grammars, semirings, decoding and grammar EM."""

from collections import Counter
from copy import deepcopy
from math import exp, isclose, log
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from strategies import WORDS, grammars, texts

from clm_lite import brute_force
from clm_lite.brackets import f1
from clm_lite.compose import random_parameters, tree_weight
from clm_lite.decode import best_tree, sample_tree
from clm_lite.grammar import Grammar, generate, tree_probability
from clm_lite.induce import expected_counts, grammar_em, random_grammar
from clm_lite.inside import inside, total
from clm_lite.outside import span_posteriors
from clm_lite.phrases import log_score, phrase_inside
from clm_lite.semirings import COUNT, LOG_SUM, MAX, SUM, semiring_total
from clm_lite.toy import GRAMMAR, SENTENCE, sample_text
from clm_lite.trees import all_trees, count_trees, factorization, left_branching, rule_set


def test_trees_are_counted_by_the_catalan_numbers():
    listed = [len(set(all_trees("abcdef"[:n]))) for n in range(1, 7)]
    assert listed == [count_trees(n) for n in range(1, 7)] == [1, 1, 2, 5, 14, 42]


def test_the_chain_rule_is_the_left_branching_tree():
    tree = left_branching(["a", "b", "c"])
    assert rule_set(tree) == [(0, 2, 3), (0, 1, 2), (0, 1), (1, 2), (2, 3)]
    assert factorization(tree) == ["p(a b c | a b, c)", "p(a b | a, b)", "p(a)", "p(b)", "p(c)"]


def test_the_running_example_by_hand():
    shared = 0.9 * 0.7 * (0.2 * 0.5 * 0.2 * 0.6 * 0.1)
    assert isclose(total(GRAMMAR, inside(GRAMMAR, SENTENCE)), shared * (0.3 + 0.2))
    assert isclose(tree_probability(GRAMMAR, best_tree(GRAMMAR, SENTENCE)), shared * 0.3)
    assert isclose(span_posteriors(GRAMMAR, inside(GRAMMAR, SENTENCE))[2, 5], 0.4)


@settings(max_examples=40)
@given(grammars(), texts(max_words=4))
def test_semirings_and_the_best_tree_match_enumeration_with_frozen_energies(grammar, text):
    for words in text:
        factors = phrase_inside(grammar, random_parameters(WORDS, 2), words).factors
        parses = brute_force.parses(grammar, words, factors)
        top = max(parses.values(), default=0)
        assert semiring_total(grammar, words, COUNT, factors) == len(parses)
        assert isclose(semiring_total(grammar, words, SUM, factors), sum(parses.values()))
        assert isclose(exp(semiring_total(grammar, words, LOG_SUM, factors)), sum(parses.values()))
        assert isclose(semiring_total(grammar, words, MAX, factors), top)
        best = best_tree(grammar, words, factors)
        assert isclose(parses[best], top) if parses else best is None


def test_sampled_trees_follow_the_posterior():
    words, random = (*SENTENCE, "near", "fish"), Random(0)
    factors = phrase_inside(GRAMMAR, random_parameters(words, 3), words).factors
    parses = brute_force.parses(GRAMMAR, words, factors)
    drawn = Counter(sample_tree(GRAMMAR, words, random, factors) for _ in range(2000))
    assert set(drawn) <= set(parses)
    for tree, weight in parses.items():
        assert drawn[tree] / 2000 == pytest.approx(weight / sum(parses.values()), abs=0.04)


def test_generated_sentences_follow_the_grammar():
    random = Random(0)
    drawn = Counter(generate(GRAMMAR, random).words for _ in range(5000))
    for words, count in drawn.most_common(8):
        assert count / 5000 == pytest.approx(total(GRAMMAR, inside(GRAMMAR, words)), abs=0.008)


def test_without_energies_the_model_is_the_pcfg():
    parameters = random_parameters(SENTENCE, 3)
    parameters.u[:] = 0
    expected = log(total(GRAMMAR, inside(GRAMMAR, SENTENCE)))
    assert isclose(log_score(GRAMMAR, parameters, SENTENCE), expected)


def test_averaging_is_exact_only_while_no_child_span_is_ambiguous():
    parameters = random_parameters(GRAMMAR.words, 3)
    for words, exact in [(("garden", "birds", "fish"), True), (SENTENCE, False)]:
        trees = brute_force.parses(GRAMMAR, words)
        per_tree = sum(tree_weight(GRAMMAR, parameters, tree) for tree in trees)
        assert isclose(per_tree, brute_force.per_tree_total(GRAMMAR, parameters, words))
        assert isclose(log(per_tree), log_score(GRAMMAR, parameters, words)) == exact


@pytest.mark.parametrize("seed", range(3))
def test_grammar_em_never_lowers_the_likelihood(seed):
    start = random_grammar(["A", "B"], ["B", "T"], GRAMMAR.words, seed)
    _, history = grammar_em(start, sample_text(15, seed, max_words=6), steps=12)
    assert min(np.diff(history)) > -1e-9 and history[-1] > history[0] + 10


def test_bad_sentences_are_named():
    with pytest.raises(TypeError, match="split"):
        inside(GRAMMAR, "kids watch birds")
    with pytest.raises(ValueError, match="at least one word"):
        inside(GRAMMAR, [])
    with pytest.raises(ValueError, match="with with"):
        expected_counts(GRAMMAR, [("with", "with")])


@pytest.mark.parametrize("edit", ["weight", "new rule", "removed rule", "word", "swapped tables"])
def test_an_edit_to_a_grammar_takes_effect_after_it_was_used(edit):
    binary, lexical = dict(GRAMMAR.binary), dict(GRAMMAR.lexical)
    grammar = Grammar(dict(GRAMMAR.start), binary, lexical)
    words = (*SENTENCE, "fish")

    def answers(grammar):
        pi = inside(grammar, words)
        return [
            pi,
            span_posteriors(grammar, pi),
            semiring_total(grammar, words, LOG_SUM),
            best_tree(grammar, words),
            log_score(grammar, random_parameters(words, 2), words),
            expected_counts(grammar, [words]),
            [grammar.with_left("V"), grammar.tags("fish"), grammar.words],
        ]

    before = answers(grammar)
    if edit == "weight":
        grammar.binary["VP", "V", "NP"] = 0.5
    elif edit == "new rule":
        binary["VP", "V", "PP"] = binary["S", "S", "PP"] = 0.5
    elif edit == "removed rule":
        del grammar.binary["VP", "VP", "PP"]
    elif edit == "word":
        grammar.lexical["NP", "fish"] *= 2
    else:  # the same number of rules, and the same last one
        lexical.clear()
        lexical.update(
            {(A, w.replace("garden", "owls")): p for (A, w), p in GRAMMAR.lexical.items()}
        )
    assert before != answers(grammar) == answers(deepcopy(grammar))
    assert isclose(
        total(grammar, inside(grammar, words)), sum(brute_force.parses(grammar, words).values())
    )


def test_f1_is_one_only_for_equal_sets_even_empty_ones():
    assert f1(set(), set()) == f1([(0, 2), (0, 2)], {(0, 2)}) == 1
    assert f1(set(), {(0, 2)}) == f1({(0, 2)}, set()) == 0
