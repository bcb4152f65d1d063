"""The contract for a kind of grammar: what it must supply, and what follows from that."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import torch
from torch import Tensor
from torch.autograd.functional import vjp
from torch.nn.functional import pad

from clm_lite.batched.max_product import MaxProduct, RuleList
from clm_lite.batched.spans import Batch, Ids, Level, plan_batches
from clm_lite.batched.table import Table

# One width of the inside pass. It takes the level, the cells one level down (spans, tags or
# phrases), each split's weight (spans, splits), and whether the masses are wanted. It returns the
# cells (spans, phrases), and each split's mass: its total before its weight (spans, splits).
Combine = Callable[[Level, Tensor, Tensor, bool], tuple[Tensor, Tensor | None]]

MAX_TABLE = 2**24  # rules that may be written out one by one


@dataclass(frozen=True)
class TensorGrammar:
    """A grammar whose weights, not their logs, are tensors. Subclass it for a kind of your own.

    A kind is a frozen dataclass that adds its tables of rule weights as fields, and writes
    ``apply_rules``. To be trained it also writes ``rule_shapes``. The other methods follow from
    those, and a kind overrides them only to be faster. Those that parse and generate write out
    every rule, and refuse more than 2 ** 24. ``tree_entropy`` needs each rule's weight to be a
    product of table entries.

    Symbols are numbered phrases first. Only words carry tags, and only longer spans carry phrases.
    """

    start: Tensor  # (symbols,)
    lexicon: Tensor  # (words, tags)

    needs_cpu: ClassVar[bool] = False  # as compiled loops do

    def apply_rules(self, left: Tensor, right: Tensor) -> Tensor:
        """From children (n, symbols) to parents (n, phrases).

        Parent A gets the sum, over the rules A -> B C, of weight * left[B] * right[C].
        """
        raise NotImplementedError(f"{type(self).__name__} needs apply_rules(self, left, right)")

    @classmethod
    def rule_shapes(cls, phrases: int, symbols: int) -> dict[str, tuple[int, ...]]:
        """The shape of each table of rule weights, by its field's name.

        A table's first axis is the parent. EM makes each parent's part of it sum to 1.
        """
        raise NotImplementedError(f"EM cannot train a {cls.__name__}: it needs rule_shapes")

    @property
    def symbols(self) -> int:
        return len(self.start)

    @property
    def tags(self) -> int:
        return self.lexicon.shape[1]

    @property
    def phrases(self) -> int:
        return self.symbols - self.tags

    def combiner(self, batch: Batch) -> Combine:
        """The function that fills one width of a batch's chart. It is called for each in turn."""
        table = Table(batch.size)

        def combine(
            level: Level, below: Tensor, weight: Tensor, want_mass: bool
        ) -> tuple[Tensor, Tensor]:
            cells = self.over_all_symbols(below, level.width - 1)
            left, right = table.children(cells[None], level)  # (spans, splits, symbols)
            parents = self.apply_rules(left.flatten(0, 1), right.flatten(0, 1))
            parents = parents.unflatten(0, weight.shape)  # (spans, splits, phrases)
            return torch.einsum("sk,skA->sA", weight, parents), parents.detach().sum(2)

        return combine

    def footprint(self) -> tuple[int, int]:
        """Roughly how many numbers ``combiner`` keeps in training, for a split and for a span."""
        return 6 * self.symbols, 3 * self.symbols

    def plan(self, sentences: Sequence[Ids], extra: int) -> Iterator[list[int]]:
        """The sentences' positions, in batches. A composer keeps ``extra`` numbers for a node."""
        per_split, per_span = self.footprint()
        size = self.start.element_size()
        return plan_batches(sentences, size * (per_split + extra), size * (per_span + extra))

    def for_scores(self) -> "TensorGrammar":
        """A stand-in with the same scores, mixing weights and split posteriors, if faster."""
        return self

    def max_product(self) -> MaxProduct:
        """The rules in the form that finds best trees."""
        return RuleList(self.rule_table())

    def child_sampler(self, mass: Tensor) -> Callable[[Tensor], Tensor]:
        """A function that draws children (n, 2) for parents (n,).

        A rule A -> B C is drawn in proportion to its weight * mass[B] * mass[C].
        """
        weights = self.rule_table() * mass[:, None] * mass
        draw_pairs = RowSampler(weights.flatten(1))

        def draw(parents: Tensor) -> Tensor:
            pairs = draw_pairs(parents)
            return torch.stack([pairs // self.symbols, pairs % self.symbols], dim=1)

        return draw

    def rule_table(self) -> Tensor:
        """The weight of every rule A -> B C: (phrases, symbols, symbols)."""
        if self.phrases * self.symbols**2 > MAX_TABLE:
            raise NotImplementedError(
                f"a {type(self).__name__} of {self.symbols} symbols has too many rules to list: "
                "give it its own max_product, to parse, and child_sampler, to generate"
            )
        units = torch.eye(self.symbols).to(self.start)
        by_left_child = [self.apply_rules(unit.expand_as(units), units).T for unit in units]
        return torch.stack(by_left_child, dim=1)

    def rule_totals(self, mass: Tensor) -> Tensor:
        """For each A, the sum over its rules A -> B C of weight * mass[B] * mass[C]: (phrases,)."""
        return self.apply_rules(mass[None], mass[None])[0]

    def left_weights(self, mass: Tensor) -> Tensor:
        """For each A and B, the sum over rules A -> B C of weight * mass[C]: (phrases, symbols)."""
        units = torch.eye(self.symbols).to(mass)
        return self.apply_rules(units, mass.expand_as(units)).T

    def left_outside(self, parents: Tensor, right: Tensor) -> Tensor:
        """Equation (31): left children's outside weights (n, symbols).

        They follow from their parents' (n, phrases) and their siblings' inside weights.
        """
        return vjp(lambda left: self.apply_rules(left, right), torch.ones_like(right), parents)[1]

    def right_outside(self, parents: Tensor, left: Tensor) -> Tensor:
        """Equation (30): the same for right children."""
        return vjp(lambda right: self.apply_rules(left, right), torch.ones_like(left), parents)[1]

    def predicted_right(self, parents: Tensor, left: Tensor) -> Tensor:
        """The sum of ``right_outside`` over all spans that end at one place: (places, symbols).

        Both arguments are (places, spans, ...), with the widest span first and a word last.
        """
        right = self.right_outside(parents.flatten(0, 1), left.flatten(0, 1))
        return right.unflatten(0, left.shape[:2]).sum(1)

    def over_all_symbols(self, cells: Tensor, width: int) -> Tensor:
        """Cells of one width, which hold only tags or only phrases, as (spans, symbols)."""
        return pad(cells, (self.phrases, 0) if width == 1 else (0, self.tags))

    def tensors(self) -> dict[str, Tensor]:
        """The tables by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def weights(self) -> dict[str, Tensor]:
        """The tables that hold weights, and not the numbers of symbols."""
        return {name: table for name, table in self.tensors().items() if table.is_floating_point()}

    def to(
        self, dtype: torch.dtype | None = None, device: torch.device | str | None = None
    ) -> Self:
        """The same grammar in another precision or on another device."""
        moved = {
            name: table.to(device, dtype if table.is_floating_point() else None)
            for name, table in self.tensors().items()
        }
        if all(table is getattr(self, name) for name, table in moved.items()):
            return self  # with whatever it has worked out from its tables
        return replace(self, **moved)


class RowSampler:
    """Draws a column of each given row, in proportion to its weight, by one binary search."""

    def __init__(self, weights: Tensor) -> None:
        rows, self.columns = weights.shape
        running = weights.double().cumsum(1)
        shares = running.div_(running[:, -1:].clone()).nan_to_num_(1.0)  # in place: it is large
        # Row r's running shares are moved up to lie between r and r + 1, so all are in order.
        self.edges = shares.add_(torch.arange(rows, device=weights.device)[:, None]).flatten()

    def __call__(self, rows: Tensor) -> Tensor:
        points = rows + torch.rand(len(rows), dtype=torch.float64, device=rows.device)
        return torch.searchsorted(self.edges, points, right=True) - rows * self.columns
