"""The CLM's energies as a judge of a treebank grammar's trees, which gold brackets can train.

The composer sees no labels, so its chart needs none. It runs on a grammar of one symbol, in which
each split weighs what the treebank's grammar gives it: its probability given its span.

Only a true phrase pays its energy, and a helper does not. The trees [V NP PP] and [V [NP PP]] have
the same splits once they are binary, so energies that both paid could never choose between them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clm_lite.batched.composers import Composer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.inside import BatchChart, inside
from clm_lite.batched.spans import Batch
from clm_lite.corpus import UNKNOWN, Sentence, Vocabulary
from clm_lite.treebanks import REST, word_class
from clm_lite.trees import Tree, subtrees

FLOOR = 1e-5  # added to each split's posterior, since pruning may have removed a gold one


class Example(NamedTuple):
    """A sentence, what the grammar thinks of its splits, and which of them are gold.

    The lists have a table (spans, splits, 2) for each width from 2. Its last axis holds the split
    as a phrase's and as a helper's.
    """

    words: Sentence
    log_weights: list[Tensor]  # each split's log probability given its span
    is_gold: list[Tensor]

    @classmethod
    def of(cls, words: Sentence, posteriors: NDArray, gold: Tree | None = None) -> Self:
        """``posteriors`` are indexed by [whether it is a helper's, i, k, j]."""
        levels = [level + FLOOR for level in _by_width(posteriors)]
        log_weights = [(level / level.sum((1, 2), keepdim=True)).log() for level in levels]
        is_gold = np.zeros_like(posteriors)
        for node, part in subtrees(gold) if gold else []:
            if len(node) == 3:
                is_gold[int(part.label.startswith(REST)), *node] = 1
        return cls(words, log_weights, _by_width(is_gold))


@dataclass(frozen=True)
class BracketEnergies:
    """A composer with a vocabulary of its own: the common words, and classes for the others."""

    vocabulary: Vocabulary
    composer: Composer

    def loss(self, examples: Sequence[Example]) -> Tensor:
        """Return the mean of log p(words) - log p(words, gold brackets). Any Z cancels."""
        log_weights = _joined([example.log_weights for example in examples])
        is_gold = _joined([example.is_gold for example in examples])
        splits = [level.logsumexp(2) for level in log_weights]
        chart = self._chart(examples, splits, self.composer)
        log_gold = torch.zeros(())
        hints = []
        for level, energies, chosen in zip(log_weights, chart.energies, is_gold, strict=True):
            paid = level - torch.stack([energies, torch.zeros_like(energies)], 2)
            log_gold = log_gold + (chosen * paid).sum()
            hints.append(paid.logsumexp(2))
        log_totals = self._chart(examples, hints).log_scores
        return (log_totals.sum() - log_gold) / len(examples)

    @torch.no_grad()
    def by_split(self, words: Sentence, posteriors: NDArray) -> NDArray:
        """Return the energy of each split (i, k, j), given the grammar's posteriors of them."""
        example = Example.of(words, posteriors)
        splits = [level.logsumexp(2) for level in example.log_weights]
        chart = self._chart([example], splits, self.composer)
        energies = np.zeros_like(posteriors[0])
        for width, level in enumerate(chart.energies, start=2):
            energies[_places(len(words), width)] = level.numpy()
        return energies

    def _chart(
        self, examples: Sequence[Example], hints: list[Tensor], composer: Composer | None = None
    ) -> BatchChart:
        """Return the chart of the grammar of one symbol, in which ``hints`` weigh the splits."""
        known = self.vocabulary
        flat = DenseGrammar(torch.ones(2), torch.ones(len(known), 1), torch.ones(1, 2, 2))
        read = [[self._entry(word) for word in example.words] for example in examples]
        return inside(flat, Batch(list(map(known.encode, read))), composer, hints=hints)

    def _entry(self, word: str) -> str:
        """The word may be one of the grammar's classes already, and those are narrower."""
        if word in self.vocabulary:
            return word
        if found := re.fullmatch(r"(<unknown \S* \*)(.*)>", word):
            shape, ending = found.groups()
            wider = (f"{shape}{ending[n:]}>" for n in range(1, len(ending) + 1))
            return next((name for name in wider if name in self.vocabulary), UNKNOWN)
        return word_class(word, self.vocabulary)


def _places(n: int, width: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the i, k and j of one width's splits. They broadcast to (spans, splits)."""
    i = np.arange(n - width + 1)[:, None]
    return i, i + np.arange(1, width), i + width


def _by_width(table: NDArray) -> list[Tensor]:
    by_split = np.moveaxis(table, 0, -1)
    n = len(by_split) - 1
    return [torch.tensor(by_split[_places(n, width)]).float() for width in range(2, n + 1)]


def _joined(each: Sequence[list[Tensor]]) -> list[Tensor]:
    """Return several sentences' tables as a batch has them: one table for each width."""
    widths = range(max(map(len, each)))
    return [torch.cat([levels[w] for levels in each if w < len(levels)]) for w in widths]
