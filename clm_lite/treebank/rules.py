"""Numbering the symbols and rules of a binarized treebank.

A node S+VP has two symbols here: the S on top, which its parent sees, and the VP at the bottom,
which has the children. A unary rule joins them, so S+VP shares its binary rules with every VP.
A node without a chain has a unary rule too, from the top VP to the bottom VP.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clm_lite.treebank.hypergraph import NO_CHILD, Hypergraph
from clm_lite.treebank.lexicon import Entries
from clm_lite.treebanks import CHAIN, REST
from clm_lite.trees import Leaf, Tree, subtrees

# The kinds of symbol, in the order of their numbers. The root is symbol 0, above every tree.
ROOT, TOP, HELPER_TOP, PHRASE, TAG = range(5)

Symbol = tuple[int, str]  # a kind and a label


def top_of(tree: Tree) -> Symbol:
    """Return the symbol that the tree's parent sees."""
    label = tree.label.split(CHAIN)[0]
    return HELPER_TOP if label.startswith(REST) else TOP, label


def bottom_of(tree: Tree) -> Symbol:
    """Return the symbol that has the tree's children, or its word."""
    return TAG if isinstance(tree, Leaf) else PHRASE, tree.label.split(CHAIN)[-1]


@dataclass(frozen=True)
class Rules:
    """The rules of a treebank, without weights."""

    symbols: list[Symbol]
    binary: NDArray  # (binary rules, 3): a phrase and two tops, in order of the parent
    unary: NDArray  # (unary rules, 2): the root over a top, or a top over a bottom; in order too
    chains: list[str]  # each unary rule's label, such as S+VP. The root's rules have ""

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Self:
        """Return the rules that the trees use."""
        unary = {((ROOT, ""), top_of(tree), "") for tree in trees}
        binary = set()
        for tree in trees:
            for _, part in subtrees(tree):
                unary.add((top_of(part), bottom_of(part), part.label))
                if not isinstance(part, Leaf):
                    binary.add((bottom_of(part), top_of(part.left), top_of(part.right)))
        symbols = sorted({symbol for top, bottom, _ in unary for symbol in (top, bottom)})
        number = {symbol: place for place, symbol in enumerate(symbols)}
        binary_numbers = [[number[symbol] for symbol in rule] for rule in sorted(binary)]
        return cls(
            symbols,
            binary=np.array(binary_numbers, dtype=np.int64).reshape(-1, 3),
            unary=np.array([[number[top], number[bottom]] for top, bottom, _ in sorted(unary)]),
            chains=[label for _, _, label in sorted(unary)],
        )

    def first(self, kind: int) -> int:
        """Return the number at which the symbols of a kind begin."""
        return bisect_left(self.symbols, (kind, ""))

    @property
    def tags(self) -> list[str]:
        """The labels of the tags, in order."""
        return [label for _, label in self.symbols[self.first(TAG) :]]

    @cached_property
    def is_helper(self) -> NDArray:
        """For each symbol, whether binarizing made it up."""
        return np.array([label.startswith(REST) for _, label in self.symbols])

    def hypergraph(self, trees: Iterable[Tree], entries: Entries) -> Hypergraph:
        """Return the trees as one hypergraph. A rule that is not listed raises ``KeyError``."""
        edges, nodes, leaves, roots = [], [], [], []
        words: list[int] = []

        def add_node(i: int, j: int, symbol: Symbol) -> int:
            nodes.append((i, j, self._numbers[symbol]))
            return len(nodes) - 1

        def add_unary(symbol: Symbol, child: int, chain: str) -> int:
            i, j, below = nodes[child]
            parent = add_node(i, j, symbol)
            rule = self._unary_numbers[self._numbers[symbol], below, chain]
            edges.append((parent, child, NO_CHILD, rule))
            return parent

        def add_tree(tree: Tree, i: int) -> int:
            if isinstance(tree, Leaf):
                bottom = add_node(i, i + 1, bottom_of(tree))
                leaves.append(bottom)
            else:
                left = add_tree(tree.left, i)
                right = add_tree(tree.right, nodes[left][1])
                bottom = add_node(i, nodes[right][1], bottom_of(tree))
                rule = self._binary_numbers[nodes[bottom][2], nodes[left][2], nodes[right][2]]
                edges.append((bottom, left, right, rule))
            return add_unary(top_of(tree), bottom, tree.label)

        for tree in trees:
            roots.append(add_unary((ROOT, ""), add_tree(tree, 0), ""))
            words.extend(entries.encode(tree.words))
        return Hypergraph(*map(np.array, (edges, nodes, leaves, words, roots)))

    @cached_property
    def _numbers(self) -> dict[Symbol, int]:
        return {symbol: number for number, symbol in enumerate(self.symbols)}

    @cached_property
    def _binary_numbers(self) -> dict[tuple[int, ...], int]:
        return {tuple(rule): number for number, rule in enumerate(self.binary.tolist())}

    @cached_property
    def _unary_numbers(self) -> dict[tuple[int, int, str], int]:
        rules = zip(self.unary.tolist(), self.chains, strict=True)
        return {(top, bottom, chain): n for n, ((top, bottom), chain) in enumerate(rules)}
