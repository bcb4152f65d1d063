"""Training energies by noise-contrastive estimation against the grammar's own samples."""

import warnings
from collections import ChainMap, Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite, log
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from clm_lite._support.scoring import LanguageModel
from clm_lite._support.stopping import Epochs, until_no_gain
from clm_lite._support.training import fit, hold_out, seeded
from clm_lite.batched.composers import Composer, RichComposer
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.inside import inside
from clm_lite.batched.partition import Estimate, Probe
from clm_lite.batched.sample import SentenceSampler
from clm_lite.batched.score import batches, log_scores
from clm_lite.batched.spans import Ids
from clm_lite.corpus import Sentence
from clm_lite.formats.limits import Limits
from clm_lite.formats.text import Text
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.own_composer import ComposerKind, make_composer
from clm_lite.training.sentences import for_energies, parsable


@dataclass(frozen=True)
class NceSettings:
    """Chosen on the validation text of the paper's corpus."""

    dim: int = 64
    pair_rank: int = 32  # size of the child term; 0 leaves it out
    dropout: float = 0.1
    noise: int = 2  # samples for each real sentence
    epochs: Epochs = 5
    rate: float = 0.006
    weight_decay: float = 0.05
    batch_size: int = 64
    energy_limit: int = 40  # longer sentences are left to the grammar
    probe_samples: int = 4000  # for Z while choosing the best pass
    z_samples: int = 40_000  # fresh ones, for the final Z
    seed: int = 0


SMALL_NCE = NceSettings(dim=32, pair_rank=16, probe_samples=2000, z_samples=10_000)


def nce_energies(
    grammar: Any,
    text: Text,
    seed: int,
    limits: Limits,
    dim: int = SMALL_NCE.dim,
    epochs: int | None = None,
    valid: Text | None = None,
    composer: ComposerKind | None = None,
) -> LanguageModel:
    """The grammar under the repaired energies of "Do trees help?", at a size for a laptop."""
    tensors, train = for_energies(grammar, text, limits, seed)
    train, held_out = (train, parsable(grammar, valid, limits)) if valid else hold_out(train)
    batch_size = SMALL_NCE.batch_size
    passes = epochs or until_no_gain(
        "clm", train, held_out, limit=10, batch_size=batch_size, patient_updates=32, tiny=3
    )
    settings = replace(SMALL_NCE, dim=dim, epochs=passes, seed=seed)
    start = make_composer(composer, len(tensors.vocabulary), dim, seed) if composer else None
    model, _ = with_z(train_energies(tensors, train, held_out, settings, start), settings)
    if model.log_z is None:
        warnings.warn("Z could not be estimated, so the model has no perplexity", stacklevel=4)
    return grammar.with_energies(model)


def nce_loss(log_ratio: Tensor, real: Tensor, noise: Tensor, odds: float) -> Tensor:
    """The log loss of telling real sentences from noise, given ``odds`` of noise to real.

    ``log_ratio`` is log p~(W) - log q(W); ``real`` and ``noise`` count each sentence's roles.
    """
    logit = log_ratio - log(odds)
    return -(real @ logsigmoid(logit) + noise @ logsigmoid(-logit))


def train_energies(
    model: CompositionalModel,
    train: Sequence[Sentence],
    valid: Sequence[Sentence],
    settings: NceSettings,
    composer: Composer | None = None,
) -> CompositionalModel:
    """Return the model's grammar under ``composer``, or else a new ``RichComposer``, with no Z yet.

    Its weights are a running average, taken at the pass under which ``valid`` is likeliest.
    """
    grammar = model.grammar
    usable, log_grammar = _usable(model, train, settings.energy_limit)
    valid_ids, _ = _usable(model, valid, settings.energy_limit)
    words = len(grammar.lexicon)
    if not usable:
        raise ValueError(f"the grammar parses no sentence of up to {settings.energy_limit} words")
    with seeded(settings.seed):
        if composer is None:
            composer = RichComposer.neutral(words, settings.dim, settings.pair_rank)
        if isinstance(composer, RichComposer):
            composer.dropout = settings.dropout
        optimizer = _optimizer(composer.to(grammar.start), words, settings)
        sampler = SentenceSampler(grammar)
        probe = Probe(grammar, settings.probe_samples, settings.energy_limit)

        def add_gradients(real: list[Ids]) -> None:
            noise = sampler(len(real) * settings.noise, settings.energy_limit)
            _add_gradients(grammar, composer, real, noise, log_grammar)

        def judge(average: Composer) -> float:
            estimate = probe.estimate(average)
            if not estimate.is_usable:
                return -inf
            return float((log_scores(grammar, valid_ids, average) - estimate.log_z).sum())

        best = fit(
            composer, optimizer, usable, add_gradients, judge, settings, "energies", averaged=True
        )
    return replace(model, composer=best, log_z=None, energy_limit=settings.energy_limit)


def estimate_z(model: CompositionalModel, samples: int, seed: int = 0) -> Estimate:
    """Return an estimate of the model's Z from this many fresh samples of its grammar."""
    if model.composer is None or model.energy_limit is None:
        raise ValueError("estimating Z needs a model with energies and a limit on their length")
    with seeded(seed):
        return Probe(model.grammar, samples, model.energy_limit).estimate(model.composer)


def with_z(model: CompositionalModel, settings: NceSettings) -> tuple[CompositionalModel, Estimate]:
    """Return the model, normalized if Z can be estimated, and the estimate."""
    estimate = estimate_z(model, settings.z_samples, settings.seed + 1)  # not training's samples
    if not estimate.is_usable:
        return replace(model, log_z=None), estimate
    return replace(model, log_z=estimate.log_z, log_z_error=estimate.standard_error), estimate


def _optimizer(composer: Composer, words: int, settings: NceSettings) -> torch.optim.Optimizer:
    """Return AdamW with a rate for each parameter. ``words`` is the size of the vocabulary."""
    direct_terms = ("u", "pair", "word_energy") if isinstance(composer, RichComposer) else ()
    groups = []
    for name, weights in composer.named_parameters():
        if name in direct_terms:  # these move the energy at once, so they take short steps
            factor = 0.3
        elif weights.shape[:-1] == (words,):  # a word's vector seldom gets a step
            factor = 5.0
        else:
            factor = 1.0
        groups.append({"params": [weights], "lr": factor * settings.rate})
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay)


def _usable(
    model: CompositionalModel, text: Sequence[Sentence], limit: int
) -> tuple[list[Ids], dict[Ids, float]]:
    """Return the sentences that the energies can affect, and the grammar's log score for each."""
    short: list[Ids] = [model.vocabulary.encode(words) for words in text if len(words) <= limit]
    scores = dict(zip(short, log_scores(model.grammar, short).tolist(), strict=True))
    return [ids for ids in short if isfinite(scores[ids])], scores


def _add_gradients(
    grammar: TensorGrammar,
    composer: Composer,
    real: Sequence[Ids],
    noise: Sequence[Ids | None],
    log_grammar: dict[Ids, float],
) -> None:
    """Add one batch's gradient of the loss. ``log_grammar`` has the real sentences' scores.

    A sample that passed the length limit is None. It has no energies, and so no gradient.
    """
    odds = len(noise) / len(real)
    real_counts = Counter(real)
    noise_counts = Counter(ids for ids in noise if ids is not None)
    unscored = [ids for ids in noise_counts if ids not in log_grammar]
    noise_scores = dict(zip(unscored, log_scores(grammar, unscored).tolist(), strict=True))
    log_q = ChainMap(noise_scores, log_grammar)

    for batch, sentences, _ in batches(grammar, [*real_counts, *noise_counts], composer):
        log_p = inside(grammar, batch, composer).log_scores  # (sentences,)
        log_ratio = log_p - log_p.new_tensor([log_q[ids] for ids in sentences])
        times_real = log_p.new_tensor([real_counts[ids] for ids in sentences])
        times_noise = log_p.new_tensor([noise_counts[ids] for ids in sentences])
        loss = nce_loss(log_ratio, times_real, times_noise, odds) / len(real)
        if loss.requires_grad:  # a word alone may have no energy to learn
            loss.backward()
