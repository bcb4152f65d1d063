"""A chart that is filled in place and that autograd can still see through (chapter 8).

Plain indexing gives the same numbers, but its backward pass copies the whole chart's gradient at
each width. Here one gradient chart is handed down and added to. That is the outside chart.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from clm_lite.batched.spans import Level

NUMBERS_AT_ONCE = 2**18  # few enough to stay in the processor's cache
ALL = slice(None)


class Table:
    """A row for each span as a left child, and one as a right child: (2, spans, features).

    Each method first stores ``newest``, the rows of the level below. Its first axis may have size
    1, if both sides are the same.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.rows: Tensor | None = None

    def children(self, newest: Tensor, level: Level) -> tuple[Tensor, Tensor]:
        """This level's left and right children, each (spans, splits, features)."""
        self.rows, left, right = _Children.apply(self._allocated(newest), newest, level)
        return left, right

    def sum_of_products(
        self, newest: Tensor, weight: Tensor, level: Level, want_mass: bool
    ) -> tuple[Tensor, Tensor]:
        """``einsum("sk,skf,skf->sf", weight, left, right)``, without keeping the children.

        Also returns each split's total before its weight (spans, splits), if that is wanted.
        """
        rows = self._allocated(newest)
        self.rows, sums, mass = _SumOfProducts.apply(rows, newest, weight, level, want_mass)
        return sums, mass

    def _allocated(self, newest: Tensor) -> Tensor:
        if self.rows is None:
            return newest.new_empty(len(newest), self.size, newest.shape[2:].numel())
        return self.rows


def _write(ctx: Any, table: Tensor, newest: Tensor, level: Level) -> None:
    ctx.level = level
    ctx.written = slice(level.first_row - newest.shape[1], level.first_row)
    table[:, ctx.written].view_as(newest).copy_(newest)
    ctx.mark_dirty(table)


def _read(table: Tensor, level: Level, spans: slice) -> tuple[Tensor, Tensor]:
    left = torch.embedding(table[0], level.left[spans])
    right = torch.embedding(table[-1], level.right[spans])
    return left, right


def _add(outside: Tensor, level: Level, spans: slice, left: Tensor, right: Tensor) -> None:
    outside[0].index_add_(0, level.left[spans].view(-1), left.flatten(0, -2))
    outside[-1].index_add_(0, level.right[spans].view(-1), right.flatten(0, -2))


def _few_spans_at_a_time(table: Tensor, level: Level) -> Iterator[slice]:
    step = max(1, NUMBERS_AT_ONCE // (table.shape[2] * (level.width - 1)))
    return (slice(first, first + step) for first in range(0, len(level.left), step))


class _Children(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, newest: Tensor, level: Level) -> tuple[Tensor, ...]:
        _write(ctx, table, newest, level)
        return table, *_read(table, level, ALL)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        outside, by_left, by_right = gradients
        _add(outside, ctx.level, ALL, by_left, by_right)
        return outside, outside[:, ctx.written], None


class _SumOfProducts(torch.autograd.Function):
    """Autograd would keep three rows for every split. This reads them from the chart again."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, newest: Tensor, weight: Tensor, level: Level, want_mass: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        _write(ctx, table, newest, level)
        ctx.table = table.data
        ctx.weight = weight
        ctx.shape = newest.shape
        sums = table.new_empty(len(weight), 1, table.shape[2])
        mass = torch.zeros_like(weight)
        for spans in _few_spans_at_a_time(table, level):
            left, right = _read(table, level, spans)
            products = left.mul_(right)
            torch.bmm(weight[spans, None], products, out=sums[spans])
            if want_mass:
                torch.sum(products, 2, out=mass[spans])
        ctx.mark_non_differentiable(mass)
        return table, sums[:, 0], mass

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        outside, by_sums, _ = gradients
        by_weight = torch.zeros_like(ctx.weight)
        for spans in _few_spans_at_a_time(ctx.table, ctx.level):
            left, right = _read(ctx.table, ctx.level, spans)
            if ctx.needs_input_grad[2]:
                by_weight[spans] = torch.bmm(by_sums[spans, None], (left * right).mT)[:, 0]
            by_products = ctx.weight[spans, :, None] * by_sums[spans, None]
            _add(outside, ctx.level, spans, right.mul_(by_products), left.mul_(by_products))
        return outside, outside[:, ctx.written].view(ctx.shape), by_weight, None, None
