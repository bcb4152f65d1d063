"""The inner loops of a sparse grammar's chart, which Numba compiles on first use.

They are the loops of chapters 2 and 3 over a list of rules. But each weight in a chart is a vector
with one lane for each of several sentences, so that those sentences share the work of the loop.
"""

import numpy as np
from numpy.typing import NDArray

from clm_lite.batched.compiled import compiled
from clm_lite.batched.lanes import load, store, zero_like
from clm_lite.batched.sparse_lists import Chains, Rules


@compiled()
def rules_at(rules: Rules, split: int, splits: int) -> tuple[np.uint64, np.uint64]:
    """The range of rules that can apply at a split. Only the first and the last touch a word."""
    first = 0 if split == 0 else rules.first_inner
    last = len(rules.parent) if split == splits - 1 else rules.last_inner
    return np.uint64(first), np.uint64(last)  # Numba checks a signed index for being negative


@compiled()
def clear(vectors: NDArray) -> None:
    for place in range(len(vectors)):
        store(vectors[place], zero_like(vectors[place]))


@compiled()
def apply_chains(chains: Chains, cells: NDArray, children: NDArray) -> None:
    """Fill ``children`` (spans, children) from ``cells`` (spans, symbols)."""
    for span in range(len(cells)):
        cell = cells[span]
        row = children[span]
        clear(row)
        for chain in range(len(chains.top)):
            top = row[chains.top[chain]]
            store(top, load(top) + load(cell[chains.bottom[chain]]) * chains.weight[chain])


@compiled()
def inside_span(
    rules: Rules,
    chart: NDArray,
    left_rows: NDArray,
    right_rows: NDArray,
    weight: NDArray,
    cell: NDArray,
    mass: NDArray,
) -> None:
    """Fill one span's ``cell`` (phrases,) and its splits' ``mass`` (splits,).

    ``chart`` is (spans, children). The children's rows in it and ``weight`` are (splits,).
    """
    clear(cell)
    for split in range(len(weight)):
        left = chart[left_rows[split]]
        right = chart[right_rows[split]]
        split_weight = load(weight[split])
        total = zero_like(mass[split])
        first, last = rules_at(rules, split, len(weight))
        for rule in range(first, last):
            term = load(left[rules.left[rule]]) * load(right[rules.right[rule]])
            term = term * rules.weight[rule]
            parent = cell[rules.parent[rule]]
            store(parent, load(parent) + term * split_weight)
            total += term
        store(mass[split], total)


@compiled()
def inside_level(
    rules: Rules,
    chains: Chains,
    child_rows: tuple[NDArray, NDArray],
    first_row: int,
    tiny: float,
    chart: NDArray,
    weight: NDArray,
    cells: NDArray,
    mass: NDArray,
) -> None:
    """Fill one width's rows, from ``first_row`` on, with the chains over cells rescaled to 1.

    ``child_rows`` are the left and the right children's, each (spans, splits) like ``weight``.
    ``cells`` (spans, phrases) may have just one row, which is then used again for each span.
    ``tiny`` is the smallest normal number of the chart's precision.
    """
    left_rows, right_rows = child_rows
    for span in range(len(weight)):
        cell = cells[span % len(cells)]
        inside_span(rules, chart, left_rows[span], right_rows[span], weight[span], cell, mass[span])
        zero = zero_like(cell[0])
        total = zero + tiny  # so that a cell of zeros stays zero
        for split in range(weight.shape[1]):
            total += load(weight[span, split]) * load(mass[span, split])
        scale = (zero + 1.0) / total

        row = chart[first_row + span]
        clear(row)
        for chain in range(len(chains.top)):
            top = row[chains.top[chain]]
            bottom = load(cell[chains.bottom[chain]]) * scale
            store(top, load(top) + bottom * chains.weight[chain])


@compiled()
def outside_level(
    rules: Rules,
    child_rows: tuple[NDArray, NDArray],
    chart: NDArray,
    weight: NDArray,
    by_cells: NDArray,
    outside: NDArray,
    by_weight: NDArray,
) -> None:
    """The gradient of ``inside_level``, given that of its cells ``by_cells`` (spans, phrases).

    It adds to the children's rows of ``outside``, and fills ``by_weight`` (spans, splits).
    """
    left_rows, right_rows = child_rows
    spans, splits = weight.shape
    for span in range(spans):
        parents = by_cells[span]
        for split in range(splits):
            left = chart[left_rows[span, split]]
            right = chart[right_rows[span, split]]
            by_left = outside[left_rows[span, split]]
            by_right = outside[right_rows[span, split]]
            split_weight = load(weight[span, split])
            total = zero_like(parents[0])
            first, last = rules_at(rules, split, splits)
            for rule in range(first, last):
                B = rules.left[rule]
                C = rules.right[rule]
                above = load(parents[rules.parent[rule]]) * rules.weight[rule]
                to_left = above * load(right[C])
                to_right = above * load(left[B])
                total += to_left * load(left[B])
                store(by_left[B], load(by_left[B]) + to_left * split_weight)
                store(by_right[C], load(by_right[C]) + to_right * split_weight)
            store(by_weight[span, split], total)


@compiled()
def best_chains(chains: Chains, cell: NDArray, children: NDArray) -> None:
    """Raise ``children`` to their best chains from ``cell``. All are logs, and none has lanes."""
    for chain in range(len(chains.top)):
        top = chains.top[chain]
        children[top] = max(children[top], chains.weight[chain] + cell[chains.bottom[chain]])


@compiled()
def best_rules(rules: Rules, left: NDArray, right: NDArray, cell: NDArray) -> None:
    """Raise ``cell`` to its best rules over the children (splits, children), likewise."""
    for split in range(len(left)):
        left_row = left[split]
        right_row = right[split]
        first, last = rules_at(rules, split, len(left))
        for rule in range(first, last):
            term = rules.weight[rule] + left_row[rules.left[rule]] + right_row[rules.right[rule]]
            if term > cell[rules.parent[rule]]:
                cell[rules.parent[rule]] = term
