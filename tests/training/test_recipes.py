"""The sampler, the estimate of Z and noise-contrastive training, on cases that can be summed."""

from collections import Counter
from dataclasses import replace
from itertools import product
from math import exp, log

import numpy as np
import pytest
import torch
from strategies import random_mixture

from clm_lite import toy
from clm_lite._support.training import seeded
from clm_lite.batched.composers import RichComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.partition import Estimate
from clm_lite.batched.sample import SentenceSampler
from clm_lite.batched.score import log_scores
from clm_lite.corpus import Vocabulary
from clm_lite.grammar import Grammar
from clm_lite.models.compositional import CompositionalModel
from clm_lite.training.factored import GrammarSettings, induce_grammar
from clm_lite.training.nce import NceSettings, estimate_z, nce_loss, train_energies, with_z
from clm_lite.training.paper import common_tags

AB = Vocabulary("ab")


def coin_grammar(branch):
    """S -> S S with the given probability; otherwise a or b, equally."""
    lexical = {("S", word): (1 - branch) / 2 for word in "ab"}
    return DenseGrammar.from_grammar(Grammar({"S": 1.0}, {("S", "S", "S"): branch}, lexical), AB)


def all_sentences(words, limit):
    return [s for n in range(1, limit + 1) for s in product(words, repeat=n)]


@pytest.mark.parametrize("grammar", [coin_grammar(0.4), coin_grammar(0.7), random_mixture()])
def test_samples_follow_the_inside_probabilities(grammar):
    sampler, sentences = SentenceSampler(grammar), all_sentences(range(3), 3)
    with seeded(0):
        drawn = Counter(sampler(20_000, max_words=3))
    expected = log_scores(grammar, sentences).exp().numpy() / sampler.mass
    expected = np.append(expected, 1 - expected.sum())
    found = np.array([drawn[s] for s in [*sentences, None]]) / 20_000
    assert (abs(found - expected) <= 4 * np.sqrt(expected / 20_000)).all()


def test_a_grammar_that_may_never_stop_has_mass_below_one():
    assert SentenceSampler(coin_grammar(0.4)).mass == pytest.approx(1)
    assert SentenceSampler(coin_grammar(0.7)).mass == pytest.approx(0.3 / 0.7)
    counting = DenseGrammar.from_grammar(toy.GRAMMAR.as_dictionary(), Vocabulary(toy.GRAMMAR.words))
    with pytest.raises(ValueError, match="no finite total"):
        SentenceSampler(counting)


@pytest.mark.parametrize("branch, mass", [(0.45, 1), (0.6, 0.4 / 0.6)])
def test_the_estimate_of_z_and_its_error_match_the_exact_sum(branch, mass):
    with seeded(0):
        composer = RichComposer.neutral(len(AB), dim=3, rank=2).double()
        for parameter in composer.parameters():
            parameter.data.normal_(0, 0.4)
    model = CompositionalModel(AB, coin_grammar(branch), composer, energy_limit=4)
    short = all_sentences("ab", 4)
    beyond = mass - np.exp(model.grammar_alone().score(short)).sum()
    exact = log(np.exp(model.score(short)).sum() + beyond)
    assert beyond > 0.1 * mass and abs(exact - log(mass)) > 0.1  # so both parts matter
    assert model.score(["ababa"]) == model.grammar_alone().score(["ababa"])

    estimates = [estimate_z(model, 1500, seed) for seed in range(20)]
    misses = np.array([(e.log_z - exact) / e.standard_error for e in estimates])
    assert abs(misses.mean()) < 0.7 and 0.6 < misses.std() < 1.5


def test_an_estimate_that_a_few_samples_decide_is_refused():
    estimate = Estimate(0.0, np.array([20.0] * 3 + [0.0] * 5000), np.ones(5003, dtype=int))
    assert estimate.effective_size == pytest.approx(3, abs=0.01)
    with pytest.raises(ValueError, match="effective sample size is 3"):
        _ = estimate.log_z


def test_a_dictionary_gives_each_word_its_common_tags_and_at_least_one():
    counts = torch.tensor([[6.0, 3.0, 1.0], [0.0, 0.1, 0.2]])
    assert common_tags(counts, threshold=0.2).tolist() == [[1, 1, 0], [0, 1, 1]]
    assert common_tags(counts, threshold=0.99).tolist() == [[1, 0, 0], [0, 0, 1]]


def test_the_nce_loss_is_lowest_at_the_true_ratio():
    p, q = torch.tensor([0.7, 0.3]), torch.tensor([0.2, 0.8])
    ratio = (p / q).log().requires_grad_()
    nce_loss(ratio, p, 3 * q, odds=3).backward()
    assert ratio.grad.abs().max() < 1e-6


@pytest.mark.slow
def test_energies_learn_what_the_grammar_cannot_and_the_result_sums_to_one():
    text = [("a", "b"), ("b", "a")] * 100
    grammar = CompositionalModel(AB, coin_grammar(0.3))
    settings = NceSettings(dim=8, pair_rank=4, noise=2, epochs=12, rate=0.03, batch_size=20)
    settings = replace(settings, energy_limit=5, z_samples=20_000)
    model, _ = with_z(train_energies(grammar, text, text, settings), settings)
    ab, ba, aa, bb = np.exp(model.score(["ab", "ba", "aa", "bb"]))
    assert min(ab, ba) > 10 * max(aa, bb) and ab + ba > 0.5  # the grammar gives each 0.037
    short = all_sentences("ab", 5)
    beyond = (1 - np.exp(grammar.score(short)).sum()) / exp(model.log_z)
    assert np.exp(model.score(short)).sum() + beyond == pytest.approx(1, abs=0.08)


@pytest.mark.slow
def test_an_induced_factored_grammar_comes_close_to_the_planted_one():
    train, valid = toy.sample_text(400, max_words=8), toy.sample_text(200, seed=1, max_words=8)
    vocabulary = Vocabulary(toy.GRAMMAR.words)
    settings = GrammarSettings(phrases=12, tags=12, members=2, epochs=12, dim=16, batch_size=32)
    found = induce_grammar(train, valid, settings, vocabulary).score(valid).mean()
    planted = log_scores(
        DenseGrammar.from_grammar(toy.GRAMMAR, vocabulary), [vocabulary.encode(s) for s in valid]
    )
    assert found == pytest.approx(planted.mean().item(), abs=0.5)
