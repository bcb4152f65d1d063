"""A grammar whose children are independent given the parent ("Learning syntax from text")."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clm_lite.batched.grammar import Combine, RowSampler, TensorGrammar
from clm_lite.batched.max_product import Logs, MaxProduct, to_logs
from clm_lite.batched.spans import Batch, Level
from clm_lite.batched.table import Table


@dataclass(frozen=True)
class FactoredGrammar(TensorGrammar):
    """A -> B C weighs ``children[0, g, B, A] * children[1, g, C, A]``.

    The symbols fall into groups g that no rule connects. Each group is a grammar of its own, and
    the start weights mix them. ``start`` and ``lexicon`` list the symbols group after group.
    """

    children: Tensor  # (2, groups, symbols of one group, phrases of one group)

    @classmethod
    def mixture(cls, grammars: Sequence["FactoredGrammar"]) -> "FactoredGrammar":
        """One grammar whose probabilities are the mean of several grammars' of the same size."""
        phrases = [grammar.start[: grammar.phrases] for grammar in grammars]
        tags = [grammar.start[grammar.phrases :] for grammar in grammars]
        return cls(
            torch.cat(phrases + tags) / len(grammars),
            torch.cat([grammar.lexicon for grammar in grammars], dim=1),
            torch.cat([grammar.children for grammar in grammars], dim=1),
        )

    def members(self) -> Tensor:
        """The numbers of each group's symbols: (groups, symbols of one group)."""
        groups = self.children.shape[1]
        numbers = torch.arange(self.symbols, device=self.start.device)
        phrases, tags = numbers.split([self.phrases, self.tags])
        return torch.cat([phrases.view(groups, -1), tags.view(groups, -1)], dim=1)

    def apply_rules(self, left: Tensor, right: Tensor) -> Tensor:
        members = self.members()
        from_left = torch.einsum("ngB,gBA->ngA", left[:, members], self.children[0])
        from_right = torch.einsum("ngC,gCA->ngA", right[:, members], self.children[1])
        return (from_left * from_right).flatten(1)

    def combiner(self, batch: Batch) -> Combine:
        _, groups, _, phrases = self.children.shape
        from_phrases, from_tags = self.children.split([phrases, self.tags // groups], dim=2)
        table = Table(batch.size)

        def combine(
            level: Level, below: Tensor, weight: Tensor, want_mass: bool
        ) -> tuple[Tensor, Tensor | None]:
            # The rules are applied once for each span; a split then costs one product.
            by_group = below.view(len(below), groups, -1).transpose(0, 1)
            rules = from_tags if level.width == 2 else from_phrases
            projected = (by_group @ rules).transpose(1, 2)  # (2, spans, groups, phrases)
            return table.sum_of_products(projected, weight, level, want_mass)

        return combine

    def predicted_right(self, parents: Tensor, left: Tensor) -> Tensor:
        """A right child depends on its parent alone, so the spans are summed before its rules."""
        _, groups, _, phrases = self.children.shape
        from_phrases, from_tags = self.children[0].split([phrases, self.tags // groups], dim=1)
        parents = parents.unflatten(2, (groups, -1))
        wide = left[:, :-1, : self.phrases].unflatten(2, (groups, phrases))
        word = left[:, -1, self.phrases :].unflatten(1, (groups, -1))
        waiting = (parents[:, :-1] * torch.einsum("nsgB,gBA->nsgA", wide, from_phrases)).sum(1)
        waiting += parents[:, -1] * torch.einsum("ngB,gBA->ngA", word, from_tags)
        right = torch.einsum("ngA,gCA->ngC", waiting, self.children[1])
        return torch.cat([right[:, :, :phrases].flatten(1), right[:, :, phrases:].flatten(1)], 1)

    def footprint(self) -> tuple[int, int]:
        return 12, 8 * self.phrases

    def max_product(self) -> MaxProduct:
        return _SideBySide(self)

    def child_sampler(self, mass: Tensor) -> Callable[[Tensor], Tensor]:
        members = self.members()
        weights = self.children * mass[members][:, :, None]
        sides = [RowSampler(side.mT.flatten(0, 1)) for side in weights]

        def draw(parents: Tensor) -> Tensor:
            group = parents // self.children.shape[3]
            return torch.stack([members[group, side(parents)] for side in sides], dim=1)

        return draw


class _SideBySide:
    """``MaxProduct`` that finds the best left child and the best right child separately."""

    def __init__(self, grammar: FactoredGrammar) -> None:
        self.children = to_logs(grammar.children)
        self.members = grammar.members().cpu().numpy()

    def project(self, cell: Logs) -> Logs:
        by_group = cell[self.members]
        present = np.flatnonzero((by_group > -np.inf).any(0))  # only tags, or only phrases
        terms = self.children[:, :, present] + by_group[:, present, None]
        return terms.max(axis=2, initial=-np.inf).reshape(2, -1)

    def join(self, left: Logs, right: Logs) -> Logs:
        return np.max(left + right, axis=0)

    def best_rules(self, A: int, left: Logs, right: Logs, count: int) -> tuple[NDArray, ...]:
        group, parent = divmod(A, self.children.shape[3])
        members = self.members[group]

        def best_children(cells: Logs, side: int) -> tuple[Logs, NDArray]:
            terms = cells[:, members] + self.children[side, group, :, parent]
            best = np.argsort(-terms, axis=1)[:, :count]
            return np.take_along_axis(terms, best, axis=1), members[best]

        left_terms, B = best_children(left, 0)
        right_terms, C = best_children(right, 1)
        terms = left_terms[:, :, None] + right_terms[:, None]  # (splits, B, C)
        pairs = np.broadcast_arrays(terms, B[:, :, None], C[:, None])
        return tuple(array.reshape(len(left), -1) for array in pairs)
