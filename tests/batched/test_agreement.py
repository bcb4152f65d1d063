"""The loops, the tensors and the brute force share no arithmetic, and must agree."""

from itertools import product
from math import inf, isclose, log
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from strategies import WORDS, grammars, texts

from clm_lite import brute_force, em, induce, toy
from clm_lite.batched import em as batched_em
from clm_lite.batched import induce as batched_induce
from clm_lite.batched import inside as batched
from clm_lite.batched import pruning, table
from clm_lite.batched.composers import PaperComposer
from clm_lite.batched.dense import DenseGrammar, symbol_names
from clm_lite.batched.factored import FactoredGrammar
from clm_lite.batched.spans import Batch
from clm_lite.chart import spans
from clm_lite.compose import random_parameters
from clm_lite.corpus import Vocabulary
from clm_lite.inside import inside, total
from clm_lite.outside import split_posteriors
from clm_lite.phrases import log_score, phrase_inside
from clm_lite.semirings import safe_log

VOCABULARY = Vocabulary([*WORDS, *toy.GRAMMAR.words])
TOY_TEXT = [("kids",), toy.SENTENCE, ("with", "with"), ("fish",) * 5, ("kids", "unheard")]


def close(a, b):
    return np.allclose(a, b, rtol=1e-9, atol=1e-11)


def tensors(grammar, parameters):
    dense = DenseGrammar.from_grammar(grammar, VOCABULARY)
    return dense, PaperComposer.from_parameters(parameters, VOCABULARY)


def check_against_loops(grammar, text, seed):
    parameters = random_parameters(VOCABULARY.words[1:], dim=3, seed=seed)
    dense, composer = tensors(grammar, parameters)
    batch = Batch([VOCABULARY.encode(words) for words in text])
    chart = batched.inside(dense, batch, composer)
    vectors, posteriors = torch.cat(chart.vectors).detach(), batched.split_posteriors(chart)
    bare = batched.inside(dense, batch).log_scores
    for index, words in enumerate(text):
        loops = phrase_inside(grammar, parameters, words)
        assert close(chart.log_scores[index].item(), log_score(grammar, parameters, words))
        assert close(bare[index].item(), safe_log(total(grammar, inside(grammar, words))))
        for i, j in spans(len(words)):
            assert close(vectors[batch.row(index, i, j)].numpy(), loops.x[i, j])
        for (i, k, j), expected in split_posteriors(grammar, loops.pi, loops.factors).items():
            place = batch.row(index, i, j) - batch.levels[j - i - 2].first_row
            assert close(posteriors[j - i - 2][place, k - i - 1].item(), expected)
    return parameters


@settings(max_examples=60)
@given(grammars(), texts(max_words=4), st.integers(0, 99))
@example(toy.GRAMMAR, TOY_TEXT, 0)
@example(toy.GRAMMAR.as_dictionary(), TOY_TEXT, 1)
def test_loops_tensors_and_brute_force_agree(grammar, text, seed):
    parameters = check_against_loops(grammar, text, seed)
    for words in text:
        loops = phrase_inside(grammar, parameters, words)
        vectors, factors = brute_force.averaged_vectors(grammar, parameters, words)
        listed = sum(brute_force.parses(grammar, words, factors).values())
        assert close(safe_log(listed), log_score(grammar, parameters, words))
        assert all(close(vectors[span], loops.x[span]) for span in spans(len(words)))
        shares = brute_force.split_posteriors(grammar, words, factors)
        for split, posterior in split_posteriors(grammar, loops.pi, loops.factors).items():
            assert close(posterior, shares.get(split, 0))


@settings(max_examples=40)
@given(grammars(), texts(max_words=10), st.integers(0, 99))
def test_loops_and_tensors_agree_on_longer_sentences(grammar, text, seed):
    check_against_loops(grammar, text + [("a", "b", "c") * 2], seed)


@settings(max_examples=25)
@given(grammars(), texts(max_words=6), st.integers(0, 99))
@example(toy.GRAMMAR, TOY_TEXT[:4] * 2, 0)
def test_hand_written_gradients_agree_with_autograd(grammar, text, seed):
    parameters = random_parameters(VOCABULARY.words[1:], dim=2, seed=seed)
    dense, composer = tensors(grammar, parameters)
    ids = [VOCABULARY.encode(words) for words in text]
    expected = [np.zeros(p.shape) for p in composer.parameters()]
    for words in text:
        if log_score(grammar, parameters, words) > -inf:
            gradient = em.q_gradient(parameters, em.e_step(grammar, parameters, words))
            by_hand = PaperComposer.from_parameters(gradient, VOCABULARY).parameters()
            expected = [a + b.detach().numpy() for a, b in zip(expected, by_hand, strict=True)]

    scores = batched.inside(dense, Batch(ids), composer).log_scores
    with patch.object(pruning, "PRUNED", 0.0):
        q = sum(batched_em.q_value(composer, e) for e in batched_em.e_step(dense, composer, ids))
    for loss in [q, -scores[scores.isfinite()].sum()]:
        found = torch.autograd.grad(loss, list(composer.parameters()), materialize_grads=True)
        assert all(close(a.detach().numpy(), b) for a, b in zip(found, expected, strict=True))


def test_hand_written_gradients_agree_with_finite_differences_of_q_but_not_of_the_score():
    words = (*toy.SENTENCE, "near", "birds")
    parameters = random_parameters(words, dim=2, seed=3)
    fixed = em.e_step(toy.GRAMMAR, parameters, words)
    gradient = em.q_gradient(parameters, fixed)

    def slope(function, array, place):
        array[place] += 1e-6
        up = function()
        array[place] -= 2e-6
        down = function()
        array[place] += 1e-6
        return (up - down) / 2e-6

    pairs = [(parameters.W, gradient.W), (parameters.u, gradient.u)]
    for array, by_hand in pairs + [(parameters.X[w], gradient.X[w]) for w in words]:
        for place, expected in np.ndenumerate(by_hand):
            found = slope(lambda: em.q_value(parameters, fixed), array, place)
            assert found == pytest.approx(expected, abs=1e-7)
    # The true slope also runs through the mixing weights, which the E-step holds fixed.
    true = slope(lambda: -log_score(toy.GRAMMAR, parameters, words), parameters.u, 0)
    assert abs(true - gradient.u[0]) > 1e-5


def test_expected_counts_agree():
    grammar = induce.random_grammar(["A", "B"], ["T", "U", "V"], toy.GRAMMAR.words)
    text = toy.sample_text(12, max_words=7) * 2
    expected, likelihood = induce.expected_counts(grammar, text)
    found, found_likelihood = batched_induce.expected_counts(
        DenseGrammar.from_grammar(grammar, VOCABULARY), [VOCABULARY.encode(s) for s in text]
    )
    assert isclose(likelihood, found_likelihood)
    assert symbol_names(expected) == symbol_names(grammar)
    for name, counts in DenseGrammar.from_grammar(expected, VOCABULARY).tensors().items():
        assert close(found.tensors()[name].numpy(), counts.numpy())


def random_factored(seed, phrases=3, tags=2):
    generator = torch.Generator().manual_seed(seed)
    shapes = [(phrases + tags,), (4, tags), (2, 1, phrases + tags, phrases)]
    return FactoredGrammar(*(torch.rand(s, generator=generator).double() for s in shapes))


def test_a_factored_grammar_agrees_with_its_dense_form():
    factored = random_factored(0)
    rules = torch.einsum("ba,ca->abc", *factored.children[:, 0])
    batch, composer = (
        Batch([[1, 2, 3, 0, 1, 1], [2], [3, 1, 2]]),
        PaperComposer.random(4, 3).double(),
    )
    ours = batched.inside(factored, batch, composer)
    dense = batched.inside(DenseGrammar(factored.start, factored.lexicon, rules), batch, composer)
    assert torch.allclose(ours.log_scores, dense.log_scores, rtol=1e-12)
    for a, b in zip(*map(batched.split_posteriors, [ours, dense]), strict=True):
        assert torch.allclose(a, b, rtol=1e-9)


def test_a_mixture_gives_the_mean_of_its_members():
    members = [random_factored(seed) for seed in range(3)]
    batch = Batch([ids for n in (1, 2, 4) for ids in product([0, 3], repeat=n)])
    each = torch.stack([batched.inside(member, batch).log_scores for member in members])
    mixed = batched.inside(FactoredGrammar.mixture(members), batch).log_scores
    assert torch.allclose(mixed, each.logsumexp(0) - log(3), rtol=1e-12)


def test_grammar_gradients_pass_gradcheck(monkeypatch):
    monkeypatch.setattr(table, "NUMBERS_AT_ONCE", 8)  # so that a width comes in several parts
    batch, factored = Batch([[1, 2, 3, 0, 1], [2], [3, 1, 2]]), random_factored(1, phrases=2)
    rules = torch.einsum("ba,ca->abc", *factored.children[:, 0])
    for kind, last in [(FactoredGrammar, factored.children), (DenseGrammar, rules)]:
        weights = [w.clone().requires_grad_() for w in (factored.start, factored.lexicon, last)]
        assert torch.autograd.gradcheck(
            lambda *w, kind=kind: batched.inside(kind(*w), batch).log_scores, weights
        )
