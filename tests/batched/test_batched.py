"""What the tensors promise beyond agreeing with the loops: stability, memory and training."""

import subprocess
import sys
from math import inf

import numpy as np
import pytest
import torch

from clm_lite import em, toy
from clm_lite.batched import induce, pruning
from clm_lite.batched.composers import PaperComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.em import EmSettings, train_em
from clm_lite.batched.inside import inside, split_posteriors
from clm_lite.batched.score import log_scores
from clm_lite.batched.spans import Batch, plan_batches
from clm_lite.compose import Parameters
from clm_lite.corpus import Vocabulary
from clm_lite.semirings import LOG_SUM, semiring_total

VOCABULARY = Vocabulary(toy.GRAMMAR.words)
DENSE = DenseGrammar.from_grammar(toy.GRAMMAR, VOCABULARY)
TEXT = [VOCABULARY.encode(words) for words in toy.sample_text(60, max_words=8)]
LONG = ("kids", "watch", "garden", "birds") + ("with", "binoculars") * 48


def test_float32_is_stable_at_100_words():
    batch, composer = Batch([VOCABULARY.encode(LONG)]), PaperComposer.random(len(VOCABULARY), 25)
    exact = semiring_total(toy.GRAMMAR, LONG, LOG_SUM)
    assert np.exp(np.float32(exact)) == 0  # the plain product would underflow
    assert inside(DENSE.to(torch.float32), batch).log_scores.item() == pytest.approx(exact, 1e-5)

    single = inside(DENSE.to(torch.float32), batch, composer)
    assert single.log_scores.dtype == torch.float32
    assert sum(p.sum() for p in split_posteriors(single)).item() == pytest.approx(99, 1e-3)
    double = inside(DENSE, batch, composer.double())
    assert single.log_scores.item() == pytest.approx(double.log_scores.item(), 1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_impossible_sentences_score_minus_infinity_and_leave_gradients_finite(dtype):
    text = [toy.SENTENCE, ("with",), ("with",) * 5, ("kids", "unheard", "birds", "fish")]
    grammar = DenseGrammar(
        *(w.to(dtype).clone().requires_grad_() for w in DENSE.tensors().values())
    )
    composer = PaperComposer.random(len(VOCABULARY), 4).to(dtype)
    scores = inside(grammar, Batch([VOCABULARY.encode(s) for s in text]), composer).log_scores
    assert scores[0] > -inf and scores[1:].tolist() == [-inf] * 3
    scores.sum().backward()
    for weights in [*grammar.tensors().values(), *composer.parameters()]:
        assert weights.grad.isfinite().all() and weights.grad.any()


def test_everything_stays_on_the_chosen_device():
    # The meta device has no data, and refuses to be mixed with tensors left on the CPU.
    grammar = DenseGrammar.from_grammar(toy.GRAMMAR, VOCABULARY).to(torch.float32, "meta")
    composer = PaperComposer.random(len(VOCABULARY), 4).to("meta")
    scores = inside(grammar, Batch([[1, 2, 3, 4], [1]], device="meta"), composer).log_scores
    scores.sum().backward()
    assert scores.is_meta and composer.W.grad.is_meta


def test_scores_keep_their_order_through_repeats_and_empty_sentences():
    alone = [inside(DENSE, Batch([ids])).log_scores.item() for ids in TEXT]
    assert log_scores(DENSE, [*TEXT, (), *TEXT]).tolist() == pytest.approx([*alone, -inf, *alone])
    assert log_scores(DENSE, []).tolist() == []


def test_batches_fit_the_budget_and_lose_nothing():
    sentences = [[0] * n for n in [3, 50, 3, 4, 4, 1]]
    groups = list(plan_batches(sentences, split_bytes=1, span_bytes=1, budget=40))
    assert groups == [[5, 0, 2], [3, 4], [1]]  # costs 1 + 10 + 10, 20 + 20, and far too much


def test_batched_grammar_em_never_lowers_the_likelihood():
    generator = torch.Generator().manual_seed(0)
    shapes = [(7,), (len(VOCABULARY), 4), (3, 7, 7)]
    counts = DenseGrammar(*(torch.rand(shape, generator=generator).double() for shape in shapes))
    history = []
    for _ in range(20):
        counts, likelihood = induce.expected_counts(induce.normalize(counts), TEXT)
        history.append(likelihood)
    assert min(np.diff(history)) > -1e-9 and history[-1] > history[0] + 100


def test_induction_approaches_the_planted_grammar():
    text = [VOCABULARY.encode(words) for words in toy.sample_text(300, max_words=8)]
    settings = induce.InductionSettings(phrases=6, tags=8, passes=15, batch_size=50)
    counts = induce.induce_counts(text, len(VOCABULARY), settings)
    assert log_scores(induce.normalize(counts), text).mean() > log_scores(DENSE, text).mean() - 0.3


def test_training_makes_the_same_updates_as_the_loops(monkeypatch):
    monkeypatch.setattr(pruning, "PRUNED", 0.0)
    settings = EmSettings(dim=2, iterations=2, passes=3, batch_size=10, rate=0.5)
    text = toy.sample_text(5, max_words=7)
    trained, history = train_em(DENSE, [VOCABULARY.encode(words) for words in text], settings)

    start = PaperComposer.random(len(VOCABULARY), 2).double()
    values = [p.detach().numpy() for p in start.parameters()]
    squares = [np.zeros_like(value) for value in values]
    for update in range(6):
        parameters = Parameters(dict(zip(VOCABULARY.words, values[0], strict=True)), *values[1:])
        if update % 3 == 0:
            fixed = [em.e_step(toy.GRAMMAR, parameters, words) for words in text]
        assert history[update] == pytest.approx(np.mean([em.q_value(parameters, f) for f in fixed]))
        parts = [
            PaperComposer.from_parameters(em.q_gradient(parameters, f), VOCABULARY) for f in fixed
        ]
        for n, name in enumerate("XWu"):
            gradient = np.mean([getattr(part, name).detach().numpy() for part in parts], axis=0)
            values[n], squares[n] = em.adagrad_step(values[n], gradient, squares[n], rate=0.5)
    for found, expected in zip(trained.parameters(), values, strict=True):
        np.testing.assert_allclose(found.detach().numpy(), expected, atol=1e-7)


LONG_AMONG_SHORT = """
from pathlib import Path
from clm_lite.batched.em import EmSettings, train_em
from clm_lite.batched.induce import InductionSettings, induce_counts, normalize
from clm_lite.batched.score import log_scores

text = [(n % 7, n % 11, n % 13) for n in range(500)] + [tuple(n % 13 for n in range(128))]
grammar = normalize(induce_counts(text, 13, InductionSettings(passes=1)), 0.001)
composer, _ = train_em(grammar, text, EmSettings(dim=50, iterations=1, passes=1))
assert log_scores(grammar, text, composer).isfinite().all()
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read the Linux way")
def test_a_128_word_sentence_among_short_ones_trains_within_2_gb():
    peak = subprocess.check_output([sys.executable, "-c", LONG_AMONG_SHORT])
    assert int(peak) * 1024 < 2e9
