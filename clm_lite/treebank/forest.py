"""The likely trees of one sentence, and the questions that can be asked of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from random import Random
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clm_lite.chart import spans
from clm_lite.ranking import Way, best_first
from clm_lite.treebank.grammar import LatentGrammar
from clm_lite.treebank.hypergraph import NO_CHILD, Hypergraph, best_through
from clm_lite.treebank.rules import Rules
from clm_lite.trees import Branch, Leaf, Span, Tree


@dataclass(frozen=True)
class PrunedForest:
    """What pruning leaves of a chart, weighed by an equal mixture of one or more grammars."""

    graph: Hypergraph
    factors: NDArray  # (edges,)
    rules: Rules
    grammars: Sequence[LatentGrammar]
    words: Sequence[str]

    def has_tree(self) -> bool:
        """Return whether the edges that are left still make a whole tree."""
        best, _ = self._best(np.zeros(len(self.graph.edges)), np.zeros(len(self.graph.leaves)))
        return bool(best[self.graph.roots[0]] == 0)

    def with_energies(self, energies: NDArray) -> Self:
        """Return the forest in which a phrase that splits as (i, k, j) pays that energy.

        A helper is no phrase, and pays nothing.
        """
        factors = self.graph.factors(np.exp(-energies))
        return replace(self, factors=np.where(self._is_helpers_edge(), 1.0, factors))

    def split_posteriors(self) -> NDArray:
        """Return the grammars' mean posterior of each split, by [whether a helper's, i, k, j]."""
        is_binary, splits = self.graph.splits()
        places = self._is_helpers_edge()[is_binary].astype(int), *splits
        posteriors = np.zeros((2, *[len(self.words) + 1] * 3))
        np.add.at(posteriors, places, self._posteriors_by_grammar.mean(0)[is_binary])
        return posteriors

    @property
    def log_weight(self) -> float:
        """The log weight of all the trees that are left."""
        log_weights = [log_weight for _, log_weight in self._insides]
        return float(np.logaddexp.reduce(log_weights) - np.log(len(log_weights)))

    def by_probability(self) -> Iterator[tuple[Tree, float]]:
        """Yield the trees with their log probabilities, best first. The grammar must be unsplit."""
        [grammar] = self.grammars
        _, _, right, rule = self.graph.edges.T
        is_unary = right == NO_CHILD
        weights = np.empty(len(rule))
        weights[is_unary] = grammar.weights.unary.ravel()[rule[is_unary]]
        weights[~is_unary] = grammar.weights.binary.ravel()[rule[~is_unary]]
        tags = self.graph.nodes[self.graph.leaves, 2] - grammar.first_tag
        lexical = grammar.lexicon.probabilities(self.graph.words, tags)[:, 0]
        return self._ranked(np.log(weights * self.factors), np.log(lexical))

    def by_max_rule(self) -> Iterator[tuple[Tree, float]]:
        """Yield the trees by the sum of their rules' log posteriors, averaged over the grammars."""
        with np.errstate(divide="ignore"):
            scores = np.log(self._posteriors_by_grammar).mean(0)
        return self._ranked(scores, np.zeros(len(self.graph.leaves)))

    def posteriors(self) -> dict[Span, tuple[float, str | None]]:
        """Return the posterior that each span is a phrase, and its likeliest label."""
        parents, _, right, rules = self.graph.edges.T
        # Each phrase has one edge from its top to its bottom. The root's and a helper's are none.
        is_root = parents == self.graph.roots[0]
        is_phrase = (right == NO_CHILD) & ~is_root & ~self._is_helpers_edge()
        posteriors = self._edge_posteriors()
        labels: dict[Span, dict[str, float]] = defaultdict(dict)
        for edge in np.flatnonzero(is_phrase):
            i, j, _ = self.graph.nodes[parents[edge]].tolist()
            labels[i, j][self.rules.chains[rules[edge]]] = float(posteriors[edge])
        found: dict[Span, tuple[float, str | None]]
        found = dict.fromkeys(spans(len(self.words)), (0.0, None))
        for span, shares in labels.items():
            found[span] = sum(shares.values()), max(shares, key=shares.__getitem__)
        return found

    def entropy(self) -> float:
        """Return the entropy of the trees. The grammar must be unsplit."""
        posteriors = self._edge_posteriors()
        parents = self.graph.edges[posteriors > 0, 0]
        posteriors = posteriors[posteriors > 0]
        shares = posteriors / np.bincount(parents, posteriors)[parents]
        return max(-posteriors @ np.log(shares), 0.0)

    def sample(self, count: int, random: Random) -> list[Tree]:
        """Return trees, each drawn by its posterior: first a grammar, and then from the top down.

        Subsymbols are drawn too, since they carry what one part of a tree knows of another.
        """

        @cache
        def choices(run: int, node: int, a: int) -> NDArray:
            """The running sum of the weights of the node's edges and its children's subsymbols."""
            weights = self.grammars[run].weights
            pi, _ = self._insides[run]
            edges = self._edges_of[node]
            _, left, right, rule = self.graph.edges[edges].T
            if right[0] == NO_CHILD:
                return np.cumsum(weights.unary[rule, :, a] * pi[left])
            children = self.factors[edges, None, None] * pi[left, :, None] * pi[right, None]
            return np.cumsum(weights.binary[rule, :, :, a] * children)

        def draw(run: int, node: int, a: int) -> Any:
            if node not in self._edges_of:
                return self._word(node)
            running = choices(run, node, a)
            place = int(running.searchsorted(random.random() * running[-1], side="right"))
            edges = self._edges_of[node]
            rank, subsymbols = divmod(place, len(running) // len(edges))
            children = self._children(edges[rank])
            below = divmod(subsymbols, self.grammars[run].latent)[-len(children) :]
            return self._build(edges[rank], *map(partial(draw, run), children, below))

        runs = random.choices(range(len(self.grammars)), self._shares().tolist(), k=count)
        return [draw(run, self.graph.roots[0], 0) for run in runs]

    def _best(self, scores: NDArray, leaf_scores: NDArray) -> tuple[NDArray, NDArray]:
        """Return the score of the best subtree under each node, and under each edge."""
        best = np.full(len(self.graph.nodes), -np.inf)
        best[self.graph.leaves] = leaf_scores
        return best, best_through(self.graph.edges, scores, best)

    def _ranked(self, scores: NDArray, leaf_scores: NDArray) -> Iterator[tuple[Tree, float]]:
        best, through = self._best(scores, leaf_scores)
        leaves = set(self.graph.leaves.tolist())

        @cache
        def derivations(node: int) -> list[Way]:
            if node in leaves:
                return [Way(float(best[node]), partial(self._word, node))]
            found = [
                Way(float(through[edge]), partial(self._build, edge), self._children(edge))
                for edge in self._edges_of[node]
                if through[edge] > -np.inf
            ]
            return sorted(found, key=lambda derivation: -derivation.best)

        return best_first(int(self.graph.roots[0]), derivations)

    def _build(self, edge: int, *below: Any) -> Any:
        """A binary rule makes a pair of trees. The unary rule above it gives them their label."""
        if len(below) == 2:
            return below
        [bottom] = below
        label = self.rules.chains[self.graph.edges[edge, 3]]
        if not label:  # the root's rule
            return bottom
        return Leaf(label, bottom) if isinstance(bottom, str) else Branch(label, *bottom)

    def _word(self, leaf: int) -> str:
        return self.words[self.graph.nodes[leaf, 0]]

    def _children(self, edge: int) -> list[int]:
        return [node for node in self.graph.edges[edge, 1:3].tolist() if node != NO_CHILD]

    @cached_property
    def _edges_of(self) -> dict[int, list[int]]:
        """The edges under each node that has any."""
        found = defaultdict(list)
        for edge, parent in enumerate(self.graph.edges[:, 0].tolist()):
            found[parent].append(edge)
        return found

    def _is_helpers_edge(self) -> NDArray:
        return self.rules.is_helper[self.graph.nodes[self.graph.edges[:, 0], 2]]

    @cached_property
    def _insides(self) -> list[tuple[NDArray, float]]:
        return [grammar.inside(self.graph, self.factors) for grammar in self.grammars]

    @cached_property
    def _posteriors_by_grammar(self) -> NDArray:
        """The posterior of each edge under each grammar: (grammars, edges)."""
        each = zip(self.grammars, self._insides, strict=True)
        return np.stack([one.outside(self.graph, self.factors, pi)[1] for one, (pi, _) in each])

    def _shares(self) -> NDArray:
        """The posterior of each grammar: the one that expected these words counts for more."""
        log_weights = np.array([log_weight for _, log_weight in self._insides])
        return np.exp(log_weights - np.logaddexp.reduce(log_weights))

    def _edge_posteriors(self) -> NDArray:
        return self._shares() @ self._posteriors_by_grammar
