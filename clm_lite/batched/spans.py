"""Numbering the spans of many sentences, so that each width is one block of rows (chapter 8)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

Ids = Sequence[int]  # a sentence as word numbers

MEMORY_BUDGET = 2**27  # bytes that one batch may keep for its backward pass


@dataclass(frozen=True)
class Level:
    """All spans of one width. Column c of ``left`` and ``right`` is the split after c + 1 words."""

    width: int
    first_row: int
    left: Tensor  # (spans, splits): the row of each left child
    right: Tensor  # (spans, splits): the row of each right child
    shorter: Tensor  # (spans, 2): one level down, the span without its last or its first word


class Batch:
    """Sentences of any lengths, laid end to end without padding.

    Every span gets a row: first all the words, then all spans of two words, and so on.
    """

    def __init__(self, sentences: Sequence[Ids], device: torch.device | str = "cpu") -> None:
        lengths = np.array([len(ids) for ids in sentences], dtype=np.int64)
        if len(lengths) == 0 or lengths.min() == 0:
            raise ValueError("a batch needs at least one sentence, and each at least one word")
        self.sentences = sentences
        ends = lengths.cumsum()
        self._offsets = ends - lengths
        words_left = np.repeat(ends, lengths) - np.arange(ends[-1])

        # fits[w, p]: a span of w + 1 words can start at position p. _rows[w, p] is its row.
        fits = words_left > np.arange(lengths.max())[:, None]
        rows = fits.cumsum().reshape(fits.shape) - 1
        self._rows = rows
        self.size = int(rows[-1, -1]) + 1
        self.words = torch.tensor(list(chain.from_iterable(sentences)), device=device)
        # The sentence of each word, and the row of each whole sentence.
        self.owners = torch.as_tensor(np.repeat(np.arange(len(lengths)), lengths), device=device)
        self.roots = torch.as_tensor(rows[lengths - 1, self._offsets], device=device)

        # Left children start where their parent starts, and right children end where it ends.
        by_start = rows.T.copy()  # [first word, width - 1]
        by_end = np.empty_like(by_start)  # [last word, -width]
        for extra, row in enumerate(rows):
            by_end[extra:, -1 - extra] = row[: len(row) - extra]
        first_rows = [0, *(rows[:, -1] + 1).tolist()]
        self.levels = []
        for width in range(2, len(rows) + 1):
            starts = np.flatnonzero(fits[width - 1])
            left = by_start[starts, : width - 1]
            right = by_end[starts + width - 1, 1 - width :]
            shorter = np.concatenate([left[:, -1:], right[:, :1]], 1) - first_rows[width - 2]
            indices = (torch.from_numpy(index).to(device) for index in (left, right, shorter))
            self.levels.append(Level(width, first_rows[width - 1], *indices))

    def row(self, sentence: int, i: int, j: int) -> int:
        """The row of the span (i, j) of one sentence."""
        return int(self._rows[j - i - 1, self._offsets[sentence] + i])


def plan_batches(
    sentences: Sequence[Ids], split_bytes: int, span_bytes: int, budget: int = MEMORY_BUDGET
) -> Iterator[list[int]]:
    """Group the sentences' positions so that each group's charts fit the memory budget.

    A sentence that is over the budget on its own gets a group to itself.
    """
    group: list[int] = []
    used = 0
    for index in sorted(range(len(sentences)), key=lambda index: len(sentences[index])):
        n = len(sentences[index])
        cost = (n**3 - n) // 6 * split_bytes + n * (n + 1) // 2 * span_bytes
        if group and used + cost > budget:
            yield group
            group, used = [], 0
        group.append(index)
        used += cost
    if group:
        yield group
