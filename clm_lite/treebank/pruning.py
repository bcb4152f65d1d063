"""The unsplit grammar's chart, which tells us the few places where a rule is worth trying."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clm_lite.batched.compiled import compiled
from clm_lite.brackets import fits
from clm_lite.chart import spans
from clm_lite.treebank.grammar import WORD_SCALE, LatentGrammar
from clm_lite.treebank.hypergraph import NO_CHILD, Hypergraph
from clm_lite.treebank.rules import HELPER_TOP, PHRASE, TAG, Rules
from clm_lite.trees import Span


class Grouped(NamedTuple):
    """Rules, sorted by one of their symbols."""

    rules: NDArray  # (rules, 2 or 3): the parent, and the children
    weights: NDArray  # (rules,)
    starts: NDArray  # (symbols + 1,): where the rules of each symbol begin


def _grouped(rules: NDArray, weights: NDArray, column: int, symbols: int) -> Grouped:
    order = np.argsort(rules[:, column], kind="stable")
    starts = np.searchsorted(rules[order, column], np.arange(symbols + 1))
    return Grouped(rules[order], weights.ravel()[order], starts)


class Pruner:
    """An unsplit grammar, arranged for the compiled loops."""

    def __init__(self, rules: Rules, grammar: LatentGrammar) -> None:
        self.rules = rules
        self.lexicon = grammar.lexicon
        symbols = len(rules.symbols)
        self.by_left = _grouped(rules.binary, grammar.weights.binary, 1, symbols)
        self.by_parent = _grouped(rules.binary, grammar.weights.binary, 0, symbols)
        self.unary = _grouped(rules.unary, grammar.weights.unary, 0, symbols)


class Chart:
    """The inside chart of one sentence, over the trees in which all ``brackets`` are phrases.

    A split's weight is multiplied by ``factors[i, k, j]``. With ``best``, a cell has the weight of
    its best tree in place of the sum.
    """

    def __init__(
        self,
        pruner: Pruner,
        words: NDArray,
        factors: NDArray,
        brackets: Collection[Span] = (),
        best: bool = False,
    ) -> None:
        rules = pruner.rules
        n = len(words)
        self.pruner = pruner
        self.words = words
        self.factors = factors
        self.best = best
        tags = np.arange(len(rules.symbols) - rules.first(TAG))
        weights = pruner.lexicon.probabilities(words[:, None], tags)[..., 0]  # (words, tags)
        scales = WORD_SCALE / weights.max(1)

        tops = np.full((n, n + 1), rules.first(PHRASE))  # a span may have the tops below this one
        for span in spans(n) if brackets else []:
            if span in brackets:
                tops[span] = rules.first(HELPER_TOP)
            elif not fits(span, brackets):
                tops[span] = 1
        self.pi = np.zeros((n, n + 1, len(rules.symbols)))
        self.pi[range(n), range(1, n + 1), rules.first(TAG) :] = weights * scales[:, None]
        _inside(pruner.by_left, pruner.unary, tops, factors, best, self.pi)
        with np.errstate(divide="ignore"):
            #: The log of the total weight of the trees, or of the best one's.
            self.log_total = float(np.log(self.pi[0, n, 0]) - np.log(scales).sum())

    def pruned(self, threshold: float) -> Hypergraph:
        """Return the edges whose share of the total is over the threshold. There must be a tree.

        Every tree whose own share is over the threshold is among them.
        """
        binary, unary = self.pruner.by_parent, self.pruner.unary
        edges = _likely_edges(binary, unary, self.factors, self.best, self.pi, threshold)
        root = np.ravel_multi_index((0, len(self.words), 0), self.pi.shape)
        is_node = edges[:, :3] != NO_CHILD
        cells = np.union1d(edges[:, :3][is_node], [root])
        edges[:, :3] = np.where(is_node, np.searchsorted(cells, edges[:, :3]), NO_CHILD)
        nodes = np.column_stack(np.unravel_index(cells, self.pi.shape))
        leaves = np.flatnonzero(nodes[:, 2] >= self.pruner.rules.first(TAG))
        words = self.words[nodes[leaves, 0]]
        return Hypergraph(edges, nodes, leaves, words, np.searchsorted(cells, [root]))


@compiled()
def _plus(x: float, y: float, best: bool) -> float:
    return max(x, y) if best else x + y


@compiled()
def _inside(
    binary: Grouped, unary: Grouped, tops: NDArray, factors: NDArray, best: bool, pi: NDArray
) -> None:
    """Fill ``pi`` (words, words + 1, symbols), which holds the weights of the tags."""
    n = len(pi)
    # The rules that one left cell can start, side by side. Unsigned indices need no check.
    parents = np.empty(len(binary.rules), np.uint32)
    rights = np.empty(len(binary.rules), np.uint32)
    weights = np.empty(len(binary.rules))
    for i in range(n - 1, -1, -1):
        for k in range(i + 1, n + 1):  # (i, k) has all its bottoms: finish it, and then pass it on
            left = pi[i, k]
            for rule in range(unary.starts[1], unary.starts[tops[i, k]]):
                top, bottom = unary.rules[rule]
                left[top] = _plus(left[top], unary.weights[rule] * left[bottom], best)
            started = 0
            for rule in range(len(binary.rules)):
                A, B, C = binary.rules[rule]
                if left[B] > 0:
                    parents[started] = A
                    rights[started] = C
                    weights[started] = binary.weights[rule] * left[B]
                    started += 1
            for j in range(k + 1, n + 1):
                right = pi[k, j]
                cell = pi[i, j]
                factor = factors[i, k, j]
                for rule in range(started):
                    term = factor * weights[rule] * right[rights[rule]]
                    cell[parents[rule]] = _plus(cell[parents[rule]], term, best)
    whole = pi[0, n]
    for rule in range(unary.starts[1]):
        whole[0] = _plus(whole[0], unary.weights[rule] * whole[unary.rules[rule, 1]], best)


@compiled()
def _likely_edges(
    binary: Grouped, unary: Grouped, factors: NDArray, best: bool, pi: NDArray, threshold: float
) -> NDArray:
    """Run outside through the likely nodes. Return ``edges`` whose nodes are places in ``pi``."""
    n, _, symbols = pi.shape
    places = pi.ravel()
    beta = np.zeros(len(places))
    beta[n * symbols] = 1 / pi[0, n, 0]
    edges = []
    for width in range(n, 0, -1):
        for i in range(n - width + 1):
            j = i + width
            cell = (i * (n + 1) + j) * symbols
            for A in range(symbols):  # tops come before the bottoms under them
                above = beta[cell + A]
                if above * places[cell + A] <= threshold:
                    continue
                for rule in range(unary.starts[A], unary.starts[A + 1]):
                    child = cell + unary.rules[rule, 1]
                    beta[child] = _plus(beta[child], above * unary.weights[rule], best)
                    if above * unary.weights[rule] * places[child] > threshold:
                        edges.append((cell + A, child, NO_CHILD, rule))
                for k in range(i + 1, j):
                    for rule in range(binary.starts[A], binary.starts[A + 1]):
                        left = (i * (n + 1) + k) * symbols + binary.rules[rule, 1]
                        right = (k * (n + 1) + j) * symbols + binary.rules[rule, 2]
                        weight = above * binary.weights[rule] * factors[i, k, j]
                        if places[left] > 0 and places[right] > 0:
                            beta[left] = _plus(beta[left], weight * places[right], best)
                            beta[right] = _plus(beta[right], weight * places[left], best)
                            if weight * places[left] * places[right] > threshold:
                                edges.append((cell + A, left, right, rule))
    return np.array(edges[::-1]).reshape(-1, 4)
