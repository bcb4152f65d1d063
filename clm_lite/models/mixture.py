"""Several models as one, by averaging their probabilities for each next word ("Do trees help?")."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from clm_lite._support.scoring import Scores
from clm_lite.corpus import Sentence


class WordByWord(Protocol):
    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]: ...


def mixing_weights(p: NDArray[np.float64], steps: int = 500) -> NDArray[np.float64]:
    """EM for the weights that give a text the most. ``p[m, t]`` is model m's for token t."""
    weights = np.full(len(p), 1 / len(p))
    for _ in range(steps):
        shares = weights[:, None] * p / (weights @ p)  # E: which model gave each token?
        weights = shares.mean(1)  # M: how often was it each one?
    return weights


@dataclass(frozen=True)
class Mixture:
    """The members must share one vocabulary. A mean of distributions needs no Z."""

    members: Sequence[WordByWord]
    weights: NDArray[np.float64]
    normalized = True

    @classmethod
    def fit(cls, members: Sequence[WordByWord], valid: Sequence[Sentence]) -> "Mixture":
        """Return the mixture under which ``valid``, which no member has seen, is likeliest."""
        p = np.exp([np.concatenate(member.each_word(valid)) for member in members])
        return cls(members, mixing_weights(p))

    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]:
        by_sentence = zip(*(member.each_word(sentences) for member in self.members), strict=True)
        return [np.log(self.weights @ np.exp(log_p)) for log_p in by_sentence]

    def score(self, sentences: Sequence[Sentence]) -> Scores:
        return np.array([log_p.sum() for log_p in self.each_word(sentences)])
