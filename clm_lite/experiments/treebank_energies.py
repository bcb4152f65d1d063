"""The CLM's energies on a treebank's grammar, trained so that the gold trees win.

The composer sees no labels, so its chart needs none. It runs on a grammar of one symbol, in which
each split weighs what the treebank's grammar gives it: its probability given its span.

Only a true phrase pays its energy, and a helper does not. The trees [V NP PP] and [V [NP PP]] have
the same splits once they are binary, so energies that both paid could never choose between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clm_lite._support.training import fit, hold_out, seeded
from clm_lite.batched.composers import RichComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.inside import BatchChart, inside
from clm_lite.batched.spans import Batch, Ids
from clm_lite.corpus import Sentence, Vocabulary, word_counts
from clm_lite.treebank.forest import PrunedForest
from clm_lite.treebanks import REST, common_classes, word_class
from clm_lite.trees import Tree, subtrees

FLOOR = 1e-5  # added to each split's posterior, since pruning may have removed a gold one


@dataclass(frozen=True)
class EnergySettings:
    dim: int = 32
    rank: int = 16
    min_count: int = 5  # a rarer word has the vector of its class
    least_in_class: int = 30
    dropout: float = 0.3
    rate: float = 0.01
    decay: float = 0.1
    batch_size: int = 32
    epochs: int = 6


@dataclass(frozen=True)
class Example:
    """A sentence, what the grammar thinks of its splits, and perhaps its gold binary tree."""

    words: Sentence
    posteriors: NDArray  # indexed by [whether it is a helper's, i, k, j]
    gold: Tree | None = None

    @cached_property
    def log_weights(self) -> list[Tensor]:
        """For each width from 2, each split's log probability given its span: (spans, splits, 2).

        The last axis holds the split as a phrase's and as a helper's.
        """
        levels = [level + FLOOR for level in _by_width(self.posteriors)]
        return [(level / level.sum((1, 2), keepdim=True)).log() for level in levels]

    @cached_property
    def is_gold(self) -> list[Tensor]:
        """In the same shapes, 1 for each split of the gold tree."""
        splits = np.zeros_like(self.posteriors)
        for node, part in subtrees(self.gold) if self.gold else []:
            if len(node) == 3:
                splits[int(part.label.startswith(REST)), *node] = 1
        return _by_width(splits)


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


class Energies:
    """A composer of the given class, trained on examples that have gold trees."""

    def __init__(
        self,
        examples: Sequence[Example],
        kind: type[RichComposer],
        settings: EnergySettings,
        seed: int,
    ) -> None:
        seen = word_counts(example.words for example in examples)
        rare = [word for word in seen if seen[word] < settings.min_count]
        classes = common_classes(rare, settings.least_in_class)
        self.vocabulary = Vocabulary(seen.keys() - rare | classes)
        words = len(self.vocabulary)
        self.flat = DenseGrammar(torch.ones(2), torch.ones(words, 1), torch.ones(1, 2, 2))

        train, held_out = hold_out(examples)
        with seeded(seed):
            composer = kind.neutral(words, settings.dim, settings.rank)
            composer.dropout = settings.dropout
            rate, decay = settings.rate, settings.decay
            self.composer = fit(
                composer,
                torch.optim.AdamW(composer.parameters(), rate, weight_decay=decay),
                train,
                lambda batch: self.loss(batch, composer).backward(),
                lambda judged: -float(self.loss(held_out, judged)),
                settings,
                "energies",
                averaged=True,
            )

    def loss(self, examples: Sequence[Example], composer: RichComposer) -> Tensor:
        """Return the mean of log p(words) - log p(words, gold brackets). Any Z cancels."""
        chart, batch = self._chart(examples, composer)
        log_weights = _joined([example.log_weights for example in examples])
        is_gold = _joined([example.is_gold for example in examples])
        log_gold = torch.zeros(())
        hints = []
        for level, energies, chosen in zip(log_weights, chart.energies, is_gold, strict=True):
            paid = level - torch.stack([energies, torch.zeros_like(energies)], 2)
            log_gold = log_gold + (chosen * paid).sum()
            hints.append(paid.logsumexp(2))
        log_totals = inside(self.flat, batch, hints=hints).log_scores
        return (log_totals.sum() - log_gold) / len(examples)

    @torch.no_grad()
    def apply(self, forest: PrunedForest, words: Sentence) -> PrunedForest:
        """Return the forest of these words, with the energies among its weights."""
        example = Example(words, forest.split_posteriors())
        chart, _ = self._chart([example], self.composer)
        energies = np.zeros_like(example.posteriors[0])
        for width, level in enumerate(chart.energies, start=2):
            energies[_places(len(words), width)] = level.numpy()
        return forest.with_energies(energies)

    def _chart(
        self, examples: Sequence[Example], composer: RichComposer
    ) -> tuple[BatchChart, Batch]:
        """Return the chart of the composer's vectors and energies, and the batch."""
        batch = Batch([self._ids(example.words) for example in examples])
        log_weights = _joined([example.log_weights for example in examples])
        hints = [level.logsumexp(2) for level in log_weights]
        return inside(self.flat, batch, composer, hints=hints), batch

    def _ids(self, words: Sentence) -> Ids:
        known = self.vocabulary
        return known.encode([word if word in known else word_class(word, known) for word in words])
