"""Drawing sentences from any model whose scores are probabilities."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from math import isfinite, log
from random import Random
from typing import Protocol, cast

import numpy as np
import torch
from tqdm import tqdm

from clm_lite._support.progress import is_shown
from clm_lite._support.scoring import Scores
from clm_lite._support.training import seeded
from clm_lite.api.obeying import generate_within, language_of
from clm_lite.api.storage import Stored
from clm_lite.batched.composers import Composer
from clm_lite.batched.model import CompositionalModel
from clm_lite.batched.sample import SentenceSampler
from clm_lite.batched.score import log_scores
from clm_lite.formats.limits import Limits, how_to_raise
from clm_lite.formats.normal_form import NormalForm
from clm_lite.formats.spelling import Spelling
from clm_lite.formats.text import Words

POOL_FACTOR = 20  # a clm draws from this many of its grammar's sentences for each one
LEAST_POOL = 4000
LEAST_CEILING = 100  # times the mean weight; rejection takes this many proposals for each sentence
FEW = 20  # sentences, for which rejection takes half of the least pool
AT_ONCE = 200  # proposals
PATIENCE = 1000  # draws that may be too long for each that is kept


class Loaded(Protocol):
    """What generating uses of a ``Model``."""

    core: Stored
    form: NormalForm | None
    limits: Limits


def generate(
    model: Loaded,
    spelling: Spelling,
    count: int,
    seed: int,
    grammar: Loaded | None,
    particles: int | None,
) -> list[Words]:
    """What ``Model.generate`` returns."""
    if not model.core.normalized:
        raise ValueError(
            "this model's scores are not probabilities, so it cannot generate: it is a .cfg, "
            "has the paper's dictionary lexicon, or has energies with no estimate of Z"
        )
    max_words = model.limits.words
    if grammar is None:
        if particles is not None:
            raise ValueError("particles are used only with a grammar")
        return _generate_freely(model.core, count, seed, max_words)
    language = language_of(grammar.form)
    return generate_within(
        model.core, spelling, language, count, particles or 100, Random(seed), max_words
    )


def _generate_freely(model: Stored, count: int, seed: int, max_words: int) -> list[Words]:
    """``count`` sentences of 1 to ``max_words`` words, each drawn with its probability."""
    random = Random(seed)

    def draw_until(wanted: int, attempt: Callable[[int], Sequence[Words | None]]) -> list[Words]:
        """A sentence with no words, or with too many to score, is drawn again."""
        sentences: list[Words] = []
        tried = 0
        with seeded(random.getrandbits(32)):
            while missing := wanted - len(sentences):
                if tried > PATIENCE * (len(sentences) + 1):
                    raise ValueError(
                        f"the model gives hardly any sentence of 1 to {max_words} words: "
                        f"{how_to_raise('words')}"
                    )
                sentences += filter(None, attempt(missing))
                tried += missing
        return sentences

    if not isinstance(model, CompositionalModel):
        return draw_until(count, lambda n: [model.draw(random, max_words) for _ in range(n)])
    sampler = SentenceSampler(model.grammar)

    def from_grammar(n: int) -> list[Words]:
        return [model.vocabulary.decode(ids) for ids in sampler(n, max_words) if ids]

    if model.composer is None or count == 0:
        return draw_until(count, from_grammar)
    # Energies have no sampler, so they choose among the grammar's sentences by the weight they add.
    log_mean_gain = (model.log_z or 0.0) - log(sampler.mass)
    gains = _Gains(model)

    def propose(n: int) -> tuple[list[Words], Scores]:
        sentences = draw_until(n, from_grammar)
        return sentences, gains(sentences) - log_mean_gain

    return choose(propose, count, random)


def choose(
    propose: Callable[[int], tuple[list[Words], Scores]], count: int, random: Random
) -> list[Words]:
    """Return ``count`` proposals, each drawn by its weight. The weights' mean is about 1.

    ``propose(n)`` gives n sentences and their log weights. A few are found soonest by rejection:
    each proposal is accepted with probability weight / ceiling. Otherwise a pool is resampled.
    """
    pool: list[Words] = []
    log_weights = np.empty(0)
    log_uniforms = np.empty(0)
    size = max(POOL_FACTOR * count, LEAST_POOL)
    with tqdm(desc="choosing", total=count, mininterval=1, disable=not is_shown()) as bar:
        while len(pool) < size:
            sentences, more = propose(AT_ONCE)
            pool += sentences
            log_weights = np.append(log_weights, more)
            log_uniforms = np.append(log_uniforms, [-random.expovariate(1) for _ in sentences])
            # A heavier proposal raises the ceiling for the earlier ones too.
            log_ceiling = max(log(LEAST_CEILING), log_weights.max())
            accepted = np.flatnonzero(log_uniforms < log_weights - log_ceiling)[:count]
            done = max(len(accepted) if count <= FEW else 0, count * len(pool) // size)
            bar.update(max(min(done, count) - bar.n, 0))
            if count <= FEW and len(accepted) == count:
                return [pool[index] for index in accepted]
    return random.choices(pool, np.exp(log_weights - log_weights.max()).tolist(), k=count)


class _Gains:
    """Finds the log weight that a clm's energies add to each of its grammar's sentences."""

    def __init__(self, model: CompositionalModel) -> None:
        self.model = model
        self.grammar = model.grammar.to(torch.float32)  # twice as fast as ``model.score``
        self.composer = cast(Composer, deepcopy(model.composer)).float().eval()
        self.known: dict[Words, float] = {}

    def __call__(self, sentences: list[Words]) -> Scores:
        model = self.model
        new = [
            words for words in sentences if model.has_energies(words) and words not in self.known
        ]
        ids = [model.vocabulary.encode(words) for words in new]
        gains = log_scores(self.grammar, ids, self.composer) - log_scores(self.grammar, ids)
        for words, gain in zip(new, gains.tolist(), strict=True):
            if not isfinite(gain):  # float32 has underflowed
                [gain] = model.score([words]) - model.grammar_alone().score([words])
                gain += model.log_z or 0.0
            self.known[words] = gain
        return np.array([self.known.get(words, 0.0) for words in sentences])
