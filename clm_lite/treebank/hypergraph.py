"""Inside and outside over a list of places where rules apply, with latent symbols.

The list may hold a treebank's own trees, for EM, or what is left of a chart after pruning.
Each node has one weight for each subsymbol, and each rule a block of weights.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clm_lite.batched.compiled import compiled

NO_CHILD = -1  # stands for the right child of a unary rule


class Hypergraph(NamedTuple):
    """A node is a symbol over a span. An edge joins it to its children by one rule."""

    edges: NDArray  # (edges, 4): the parent, left and right nodes, and the rule; children first
    nodes: NDArray  # (nodes, 3): the start, the end and the symbol
    leaves: NDArray  # (leaves,): the nodes that are tags
    words: NDArray  # (leaves,): their words' numbers
    roots: NDArray  # (sentences,)

    def splits(self) -> tuple[NDArray, tuple[NDArray, NDArray, NDArray]]:
        """Return which edges are binary, and the i, k and j of those."""
        is_binary = self.edges[:, 2] != NO_CHILD
        parent, left, _, _ = self.edges[is_binary].T
        start, end, _ = self.nodes.T
        return is_binary, (start[parent], end[left], end[parent])

    def factors(self, by_split: NDArray) -> NDArray:
        """Return each edge's factor, from a table of them by i, k and j. A unary edge has 1."""
        is_binary, splits = self.splits()
        factors = np.ones(len(self.edges))
        factors[is_binary] = by_split[splits]
        return factors


class Blocks(NamedTuple):
    """Weights or counts of the rules. The parent's subsymbol is the last axis."""

    binary: NDArray  # (binary rules, left, right, parent)
    unary: NDArray  # (unary rules, child, parent)


@compiled(fastmath=True)
def inside(edges: NDArray, weights: Blocks, factors: NDArray, pi: NDArray) -> None:
    """Fill ``pi`` (nodes, latent), which holds the leaves' weights and zeros.

    ``factors`` (edges,) multiply the binary rules' weights, as exp(-energy) does in a CLM.
    """
    latent = pi.shape[1]
    for edge in range(len(edges)):
        parent, left, right, rule = edges[edge]
        for b in range(latent):
            if right == NO_CHILD:
                for a in range(latent):
                    pi[parent, a] += weights.unary[rule, b, a] * pi[left, b]
                continue
            for c in range(latent):
                children = factors[edge] * pi[left, b] * pi[right, c]
                for a in range(latent):
                    pi[parent, a] += weights.binary[rule, b, c, a] * children


@compiled(fastmath=True)
def outside(
    edges: NDArray, weights: Blocks, factors: NDArray, pi: NDArray, beta: NDArray
) -> NDArray:
    """Fill ``beta``, which holds the roots' weights and zeros. Return each edge's total weight."""
    latent = pi.shape[1]
    totals = np.zeros(len(edges))
    for edge in range(len(edges) - 1, -1, -1):
        parent, left, right, rule = edges[edge]
        for b in range(latent):
            to_left = 0.0
            if right == NO_CHILD:
                for a in range(latent):
                    to_left += weights.unary[rule, b, a] * beta[parent, a]
            else:
                for c in range(latent):
                    above = 0.0
                    for a in range(latent):
                        above += weights.binary[rule, b, c, a] * beta[parent, a]
                    above *= factors[edge]
                    to_left += above * pi[right, c]
                    beta[right, c] += above * pi[left, b]
            beta[left, b] += to_left
            totals[edge] += to_left * pi[left, b]
    return totals


@compiled(fastmath=True)
def add_gradient(edges: NDArray, pi: NDArray, beta: NDArray, gradient: Blocks) -> None:
    """Add outside times inside to each rule's block. Times the rule's weight, that is its count."""
    latent = pi.shape[1]
    for edge in range(len(edges)):
        parent, left, right, rule = edges[edge]
        for b in range(latent):
            if right == NO_CHILD:
                for a in range(latent):
                    gradient.unary[rule, b, a] += beta[parent, a] * pi[left, b]
                continue
            for c in range(latent):
                children = pi[left, b] * pi[right, c]
                for a in range(latent):
                    gradient.binary[rule, b, c, a] += beta[parent, a] * children


@compiled()
def best_through(edges: NDArray, scores: NDArray, best: NDArray) -> NDArray:
    """Return the log weight of the best subtree that starts with each edge.

    ``scores`` are the edges' own log weights. ``best`` (nodes,) holds the leaves' and -inf.
    """
    through = np.empty(len(edges))
    for edge in range(len(edges)):
        parent, left, right, _ = edges[edge]
        through[edge] = scores[edge] + best[left]
        if right != NO_CHILD:
            through[edge] += best[right]
        best[parent] = max(best[parent], through[edge])
    return through
