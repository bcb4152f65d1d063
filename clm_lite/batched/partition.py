"""Estimating the normalizer Z by importance sampling from the grammar ("Do trees help?")."""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np
import torch
from numpy.typing import NDArray

from clm_lite.batched.composers import Composer
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.sample import SentenceSampler
from clm_lite.batched.score import log_scores

MIN_EFFECTIVE_SIZE = 200


@dataclass(frozen=True)
class Estimate:
    """Z is the grammar's total weight times the mean, over its samples, of p~(W) / grammar(W)."""

    log_mass: float
    log_weights: NDArray[np.float64]  # (samples,)
    lengths: NDArray[np.int64]  # (samples,); one more than the limit for a sample that passed it

    @property
    def shares(self) -> NDArray[np.float64]:
        """Each sample's share of the estimate."""
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    @property
    def effective_size(self) -> float:
        """How many equally weighted samples would be worth as much as these."""
        return float(1 / np.sum(self.shares**2))

    @property
    def is_usable(self) -> bool:
        """With too few effective samples, the error estimate is as unreliable as the figure."""
        return self.effective_size >= MIN_EFFECTIVE_SIZE

    @property
    def log_z(self) -> float:
        """The estimate. Raises ValueError rather than give one that a few samples decide."""
        if not self.is_usable:
            raise ValueError(
                f"Z cannot be estimated: the effective sample size is {self.effective_size:.0f}, "
                f"and at least {MIN_EFFECTIVE_SIZE} is needed"
            )
        log_sum = float(np.logaddexp.reduce(self.log_weights))
        return self.log_mass + log_sum - log(len(self.log_weights))

    @property
    def standard_error(self) -> float:
        """The standard error of ``log_z``, which is the relative standard error of Z."""
        return sqrt(max(1 / self.effective_size - 1 / len(self.log_weights), 0))


class Probe:
    """Samples from a grammar, kept so that several sets of energies can be weighed on them.

    The energies apply to sentences of up to ``energy_limit`` words. A longer one is scored by the
    grammar alone, so its weight is exactly 1. It needs no chart, but it must stay in the mean.
    """

    def __init__(self, grammar: TensorGrammar, samples: int, energy_limit: int) -> None:
        sampler = SentenceSampler(grammar)
        self.grammar = grammar
        self.log_mass = log(sampler.mass)
        self.short = [ids for ids in sampler(samples, energy_limit) if ids is not None]
        self.lengths = np.full(samples, energy_limit + 1)
        self.lengths[: len(self.short)] = [len(ids) for ids in self.short]
        self.log_grammar = log_scores(grammar, self.short)

    @torch.no_grad()
    def estimate(self, composer: Composer) -> Estimate:
        """Return the estimate of Z for the grammar with this composer's energies."""
        log_weights = np.zeros(len(self.lengths))
        ratios = log_scores(self.grammar, self.short, composer) - self.log_grammar
        log_weights[: len(self.short)] = ratios.numpy()
        return Estimate(self.log_mass, log_weights, self.lengths)
