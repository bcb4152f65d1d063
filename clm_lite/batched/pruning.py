"""Leaving out the splits that hardly matter to an M-step, which is most of them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from clm_lite.batched.spans import Batch, Level

PRUNED = 0.01  # the splits that are left out have at most this share of a batch's weight


class Splits(NamedTuple):
    """The splits that one width keeps, in the order of their spans."""

    level: Level  # its children are (splits,), and its rows count only the spans that are kept
    counts: Tensor  # (splits,)
    mixing: Tensor  # (splits,)
    firsts: Tensor  # (spans,): where each span's splits start


def prune(batch: Batch, counts: list[Tensor], mixing: list[Tensor]) -> list[Splits]:
    """Return what is kept of each width from 2, given its counts and mixing (spans, splits)."""
    if not batch.levels:
        return []
    weights = _weights(batch, counts, mixing)
    least = _least_kept(weights)
    places = []
    for weight in weights:
        # No width is left empty, which a composer may not expect, and a NaN stays to be seen.
        is_light = weight < weight.max().clamp(max=least)
        places.append((~is_light).nonzero().unbind(1))

    is_used = torch.arange(batch.size, device=batch.words.device) < len(batch.words)
    for level, (spans, splits) in zip(batch.levels, places, strict=True):
        rows = [level.first_row + spans, level.left[spans, splits], level.right[spans, splits]]
        is_used[torch.cat(rows)] = True
    new_rows = is_used.cumsum(0) - is_used.long()

    kept = []
    for level, place, count, share in zip(batch.levels, places, counts, mixing, strict=True):
        first_row = int(new_rows[level.first_row])
        left = new_rows[level.left[place]]
        right = new_rows[level.right[place]]
        spans = is_used[_rows(level)].nonzero()[:, 0]
        firsts = torch.searchsorted(place[0].contiguous(), spans)
        pruned = Level(level.width, first_row, left, right, shorter=left[:0])
        kept.append(Splits(pruned, count[place], share[place], firsts))
    return kept


def _rows(level: Level) -> slice:
    return slice(level.first_row, level.first_row + len(level.left))


def _weights(batch: Batch, counts: list[Tensor], mixing: list[Tensor]) -> list[Tensor]:
    """A split matters by its own count, or by its share in the vector of a span that matters."""
    of_spans = counts[0].new_zeros(batch.size)
    weights = []
    for level, count, share in zip(batch.levels[::-1], counts[::-1], mixing[::-1], strict=True):
        weight = torch.maximum(count, share * of_spans[_rows(level), None])
        of_spans.index_add_(0, level.left.flatten(), weight.flatten())
        of_spans.index_add_(0, level.right.flatten(), weight.flatten())
        weights.append(weight)
    return weights[::-1]


def _least_kept(weights: list[Tensor]) -> float:
    """A fixed threshold would leave nothing of a long sentence whose trees are all alike."""
    rising = np.sort(torch.cat([weight.flatten() for weight in weights]).numpy(force=True))
    totals = rising.cumsum(dtype=np.float64)
    return float(rising[totals.searchsorted(PRUNED * totals[-1])])
