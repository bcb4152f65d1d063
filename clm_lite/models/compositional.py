"""A grammar with or without energies, as a language model."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import torch

from clm_lite._support.scoring import Scores
from clm_lite.batched import prefix
from clm_lite.batched.composers import Composer
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.sample import symbol_masses
from clm_lite.batched.score import log_scores
from clm_lite.corpus import UNKNOWN, Sentence, Vocabulary

ROUNDING = 0.02  # how far from 1 a PCFG's sums may be, since people round written weights


@dataclass(frozen=True)
class CompositionalModel:
    """The model of chapters 4 and 5. Without a composer it is the grammar alone."""

    vocabulary: Vocabulary
    grammar: TensorGrammar
    composer: Composer | None = None
    log_z: float | None = None  # an estimate of the log normalizer, if there is one
    energy_limit: int | None = None  # longer sentences are scored by the grammar alone
    log_z_error: float | None = None  # the standard error of ``log_z``, if it is an estimate

    @property
    def kind(self) -> str:
        return "pcfg" if self.composer is None else "clm"

    @property
    def words(self) -> set[str]:
        """The known words, and ``UNKNOWN`` if some tag produces it."""
        words = set(self.vocabulary.words)
        return words if self.grammar.lexicon[0].any() else words - {UNKNOWN}

    @cached_property
    def normalized(self) -> bool:
        """Whether the scores are log probabilities. With energies, that needs a Z."""
        if self.log_z is not None:
            return True
        return self.composer is None and is_pcfg(self.grammar)

    def score(self, sentences: Sequence[Sentence]) -> Scores:
        """Log scores, minus ``log_z`` if it is known. They are computed in float64."""
        grammar, composer = self.in_float64()
        ids = [self.vocabulary.encode(sentence) for sentence in sentences]
        has_energies = np.array([self.has_energies(sentence) for sentence in ids], dtype=bool)
        scores = np.zeros(len(ids))
        scores[has_energies] = log_scores(grammar, list(compress(ids, has_energies)), composer)
        scores[~has_energies] = log_scores(grammar, list(compress(ids, ~has_energies)))
        return scores - (self.log_z or 0.0)

    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]:
        """Each word's log probability, and the end's. The first word bears ``log_z``."""
        ids = [self.vocabulary.encode(sentence) for sentence in sentences]
        found = prefix.word_scores(self.grammar.to(torch.float64), self._left_corners, ids)
        for scores in found:
            scores[0] -= self.log_z or 0.0
        return found

    def next_words(self, prefixes: Sequence[Sentence], words: Sentence) -> Scores:
        """After possible prefixes of one length, each word's probability, and last the end's."""
        *ids, columns = map(self.vocabulary.encode, [*prefixes, words])
        return prefix.next_words(self.grammar.to(torch.float64), self._left_corners, ids, columns)

    @cached_property
    def _left_corners(self) -> torch.Tensor:
        if self.composer is not None:
            raise ValueError(
                "a clm has no word-by-word probabilities: a phrase's energy depends on words that "
                "are still to come. Ask the pcfg that it was trained on"
            )
        return prefix.left_corners(self.grammar.to(torch.float64))

    def has_energies(self, sentence: Sequence[object]) -> bool:
        """Whether the composer has a say in this sentence."""
        is_too_long = self.energy_limit is not None and len(sentence) > self.energy_limit
        return self.composer is not None and not is_too_long

    def in_float64(self) -> tuple[TensorGrammar, Composer | None]:
        """Copies for scoring and parsing, with any dropout switched off."""
        composer = deepcopy(self.composer)
        if composer is not None:
            composer.double().eval().requires_grad_(False)
        return self.grammar.to(torch.float64), composer

    def grammar_alone(self) -> "CompositionalModel":
        """The same model with every energy at zero."""
        return CompositionalModel(self.vocabulary, self.grammar)


def is_pcfg(grammar: TensorGrammar) -> bool:
    """Whether the weights are probabilities: those of each symbol sum to 1, or those of all trees.

    The second test is for a symbol that is both a phrase and a tag, whose rules are in two tables.
    """
    rules = grammar.rule_totals(torch.ones_like(grammar.start))
    totals = torch.cat([grammar.start.sum()[None], rules, grammar.lexicon.sum(0)])
    if (abs(totals[totals > 0] - 1) <= ROUNDING).all():
        return True
    try:
        mass = grammar.start.double().cpu() @ symbol_masses(grammar)
    except ValueError:  # the total is infinite
        return False
    return abs(mass.item() - 1) <= ROUNDING
