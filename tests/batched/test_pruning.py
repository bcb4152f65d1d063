"""The M-step skips most splits, and still takes nearly the same step."""

from dataclasses import replace
from random import Random

import pytest
import torch

from clm_lite._support.training import seeded
from clm_lite.batched import pruning
from clm_lite.batched.composers import PaperComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.em import e_step, join, q_value
from clm_lite.batched.induce import normalize, random_grammar

WORDS = 30


def problem(seed, sharpness, lengths):
    with seeded(seed):
        grammar = random_grammar(DenseGrammar, WORDS, phrases=6, tags=8)
    tables = {name: table.double() ** sharpness for name, table in grammar.tensors().items()}
    random = Random(seed)
    text = [tuple(random.choices(range(WORDS), k=n)) for n in lengths]
    return normalize(DenseGrammar(**tables)), PaperComposer.random(WORDS, 5, seed).double(), text


def gradient(composer, parts):
    q = sum(q_value(composer, replace(fixed)) for fixed in parts)
    return torch.cat([g.flatten() for g in torch.autograd.grad(q, list(composer.parameters()))])


@pytest.mark.parametrize("seed", range(4))
def test_most_splits_go_and_the_gradient_stays(seed, monkeypatch):
    grammar, composer, text = problem(seed, sharpness=4, lengths=range(1, 25))
    [fixed] = e_step(grammar, composer, text)
    kept = sum(len(splits.counts) for splits in fixed.likely_splits)
    assert kept < 0.5 * sum(counts.numel() for counts in fixed.split_counts)

    pruned = gradient(composer, [fixed])
    monkeypatch.setattr(pruning, "PRUNED", 0.0)
    exact = gradient(composer, [fixed])
    assert 0 < (pruned - exact).norm() < 0.02 * exact.norm()


def test_a_long_sentence_whose_trees_are_all_alike_keeps_its_nodes():
    grammar, composer, text = problem(0, sharpness=0, lengths=[80])
    composer.u.detach().zero_()
    [fixed] = e_step(grammar, composer, text)
    nodes = sum(splits.counts.sum() for splits in fixed.likely_splits)
    assert 0.985 * 79 < nodes < 79


def test_a_composer_never_gets_an_empty_width():
    grammar, composer, text = problem(0, sharpness=30, lengths=[20])
    [fixed] = e_step(grammar, composer, text)
    assert min(counts.sum() for counts in fixed.split_counts) < 1e-3
    assert all(len(splits.counts) for splits in fixed.likely_splits)


def test_joined_batches_give_the_sum_of_their_gradients(monkeypatch):
    monkeypatch.setattr(pruning, "PRUNED", 0.0)
    grammar, composer, text = problem(0, sharpness=2, lengths=[1, 7, 3, 3, 2, 5])
    texts = [text[:1], text[1:3] * 2, text[3:]]
    parts = [fixed for part in texts for fixed in e_step(grammar, composer, part)]
    torch.testing.assert_close(gradient(composer, [join(parts)]), gradient(composer, parts))
