"""A treebank's grammar with latent symbols: its weights, and EM inside the treebank's brackets."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clm_lite.corpus import word_counts
from clm_lite.treebank.hypergraph import Blocks, Hypergraph, add_gradient, inside, outside
from clm_lite.treebank.lexicon import Dictionary, Entries, Lexicon, sum_by
from clm_lite.treebank.rules import TAG, Rules
from clm_lite.trees import Tree

RULE_SMOOTHING = 0.01  # the share of a subsymbol's weights that are those of the whole symbol
RULE_PRIOR = 1.0  # and made-up uses of each subsymbol, with those weights
NOISE = 0.3  # each count is changed by up to this share when symbols are split
STEPS = 20  # of EM, after each split
WORD_SCALE = 10.0  # the weight of a word's best tag in a chart: long sentences then stay in range


@dataclass(frozen=True)
class Inventory:
    """All that a treebank's grammars share: everything but their counts."""

    rules: Rules
    entries: Entries
    pairs: NDArray  # (pairs, 2): each word with each tag that it had, in order


class Counts(NamedTuple):
    """How often each rule is used, by subsymbol."""

    binary: NDArray  # as in ``Blocks``
    unary: NDArray
    lexical: NDArray  # (pairs, latent)


class LatentGrammar:
    """The M-step: the smoothed PCFG of some counts. With one subsymbol its rules are unsmoothed.

    Every tree starts from the root's first subsymbol.
    """

    def __init__(self, inventory: Inventory, counts: Counts, dictionary: bool = False) -> None:
        rules = inventory.rules
        counts = Counts(*(table.astype(float) for table in counts))
        self.latent = counts.lexical.shape[1]
        self.first_tag = rules.first(TAG)
        self.weights = Blocks(
            _smoothed(counts.binary, rules.binary[:, 0]), _smoothed(counts.unary, rules.unary[:, 0])
        )
        kind = Dictionary if dictionary else Lexicon
        self.lexicon = kind(inventory.entries, rules.tags, inventory.pairs, counts.lexical)

    def inside(self, graph: Hypergraph, factors: NDArray) -> tuple[NDArray, float]:
        """Return pi (nodes, latent) and, if the graph is of one sentence, its log weight.

        All the leaves over one word are multiplied by the same scale, which changes no posterior.
        """
        tags = graph.nodes[graph.leaves, 2] - self.first_tag
        weights = self.lexicon.probabilities(graph.words, tags)  # (leaves, latent)
        best = np.zeros(graph.words.max(initial=0) + 1)
        np.maximum.at(best, graph.words, weights.max(1))
        scales = WORD_SCALE / np.where(best > 0, best, 1)[graph.words]
        pi = np.zeros((len(graph.nodes), self.latent))
        pi[graph.leaves] = weights * scales[:, None]
        inside(graph.edges, self.weights, factors, pi)
        _, one_per_word = np.unique(graph.nodes[graph.leaves, 0], return_index=True)
        with np.errstate(divide="ignore"):
            return pi, float(np.log(pi[graph.roots[0], 0]) - np.log(scales[one_per_word]).sum())

    def outside(self, graph: Hypergraph, factors: NDArray, pi: NDArray) -> tuple[NDArray, NDArray]:
        """Return beta, whose product with pi is a posterior, and the edges' posteriors."""
        beta = np.zeros_like(pi)
        beta[graph.roots, 0] = 1 / pi[graph.roots, 0]
        return beta, outside(graph.edges, self.weights, factors, pi, beta)


def _smoothed(counts: NDArray, parents: NDArray) -> NDArray:
    """Return the rules' probabilities, with each subsymbol's drawn towards its symbol's."""
    children = tuple(range(1, counts.ndim - 1))
    totals = sum_by(parents, counts.sum(children), parents.max(initial=0) + 1)[parents]
    totals = np.expand_dims(totals, children)
    whole = counts.sum(-1, keepdims=True) / totals.sum(-1, keepdims=True)
    split = (counts + RULE_PRIOR * whole) / (totals + RULE_PRIOR)
    return (1 - RULE_SMOOTHING) * split + RULE_SMOOTHING * whole


@dataclass(frozen=True)
class Treebank:
    """Binary trees, numbered for EM."""

    inventory: Inventory
    graph: Hypergraph
    leaf_pairs: NDArray  # (leaves,): the place of each leaf's word and tag in the pairs

    @classmethod
    def of(cls, trees: list[Tree], word_classes: bool, min_count: int = 1) -> Self:
        rules = Rules.of(trees)
        entries = Entries.of(word_counts(tree.words for tree in trees), word_classes, min_count)
        graph = rules.hypergraph(trees, entries)
        tagged = np.column_stack([graph.words, graph.nodes[graph.leaves, 2] - rules.first(TAG)])
        pairs, leaf_pairs = np.unique(tagged, axis=0, return_inverse=True)
        return cls(Inventory(rules, entries, pairs), graph, leaf_pairs.ravel())

    def observed_counts(self) -> Counts:
        """Return the counts of the unsplit rules."""
        _, _, right, rule = self.graph.edges.T
        return Counts(
            binary=np.bincount(rule[right >= 0]).astype(float).reshape(-1, 1, 1, 1),
            unary=np.bincount(rule[right < 0]).astype(float).reshape(-1, 1, 1),
            lexical=np.bincount(self.leaf_pairs).astype(float).reshape(-1, 1),
        )

    def expected_counts(self, grammar: LatentGrammar) -> Counts:
        """The E-step."""
        graph = self.graph
        pairs = len(self.inventory.pairs)
        no_energies = np.ones(len(graph.edges))
        pi, _ = grammar.inside(graph, no_energies)
        beta, _ = grammar.outside(graph, no_energies, pi)
        gradient = Blocks(*map(np.zeros_like, grammar.weights))
        add_gradient(graph.edges, pi, beta, gradient)
        return Counts(
            binary=gradient.binary * grammar.weights.binary,
            unary=gradient.unary * grammar.weights.unary,
            lexical=sum_by(self.leaf_pairs, pi[graph.leaves] * beta[graph.leaves], pairs),
        )

    def learn(self, latent: int, random: np.random.Generator) -> Counts:
        """Return the counts after EM, which doubles the subsymbols until there are ``latent``."""
        counts = self.observed_counts()
        while (size := counts.lexical.shape[1]) < latent:
            counts = self._split(counts, min(2 * size, latent), random)
            for _ in range(STEPS):
                counts = self.expected_counts(LatentGrammar(self.inventory, counts))
        return counts

    def _split(self, counts: Counts, latent: int, random: np.random.Generator) -> Counts:
        """Return counts for more subsymbols. Each old one's are shared out, not quite evenly."""
        old = np.arange(latent) % counts.lexical.shape[1]
        shares = np.eye(counts.lexical.shape[1])[:, old] / np.bincount(old)[old]  # (old, new)
        tables = []
        for table in counts:
            for _ in range(table.ndim - 1):  # each turn splits axis 1, and puts it last
                table = np.tensordot(table, shares, (1, 0))
            tables.append(table * random.uniform(1 - NOISE, 1 + NOISE, table.shape))
        split = Counts(*tables)

        # A node without a chain is one node, so its top and its bottom start as the same subsymbol.
        rules = self.inventory.rules
        tops = [rules.symbols[top][1] for top in rules.unary[:, 0]]
        has_no_chain = (np.array(tops) == rules.chains) & (rules.unary[:, 0] > 0)
        by_parent = split.unary[has_no_chain].sum(1, keepdims=True)
        split.unary[has_no_chain] = by_parent * np.eye(latent)
        return split
