"""All the trees of one sentence, and every question that can be asked of them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from heapq import merge
from itertools import islice
from math import inf
from random import Random

from clm_lite.brackets import fits, safest_brackets
from clm_lite.corpus import Words
from clm_lite.formats.normal_form import Folded, NormalForm, fold, ranked_unfoldings, restore
from clm_lite.formats.parse_tree import ParseTree, from_brackets
from clm_lite.trees import Span, Tree

Posteriors = dict[Span, tuple[float, str | None]]  # with each span's likeliest label


class Forest(ABC):
    """The trees over ``words``, which are in the model's own spelling.

    A chart knows only binary trees, its derivations. Each kind of chart writes the five abstract
    methods about those. The rest answer in the user's labels, with the unary chains and long rules
    of ``form`` put back. Without a form, a derivation is the tree.
    """

    def __init__(self, words: Words, form: NormalForm | None = None) -> None:
        self.words = words
        self.form = form

    @abstractmethod
    def derivations(self, count: int, brackets: Collection[Span]) -> Iterator[tuple[Tree, float]]:
        """The ``count`` best derivations that hold all the brackets, with their log weights."""

    @abstractmethod
    def draw(self, count: int, random: Random) -> list[Tree]:
        """Derivations drawn by their weight. The sentence must have one."""

    @abstractmethod
    def weigh(self, derivation: Tree) -> float:
        """The log weight of a given derivation."""

    @abstractmethod
    def posteriors(self) -> Posteriors:
        """The probability that each span is a phrase, and no helper. Empty without a tree."""

    @abstractmethod
    def entropy(self) -> float:
        """The entropy of the derivations, in nats. The sentence must have one."""

    def best_derivation(self) -> Tree | None:
        """The first of ``derivations``, which a chart may have a quicker way to."""
        return next((derivation for derivation, _ in self.derivations(1, ())), None)

    def likely_posteriors(self) -> Posteriors:
        """``posteriors`` as exactly as choosing a tree needs them."""
        return self.posteriors()

    def best_tree(self) -> ParseTree | None:
        derivation = self.best_derivation()
        return self.restore(derivation) if derivation else None

    def best_trees(
        self, count: int, brackets: Collection[Span] = ()
    ) -> list[tuple[ParseTree, float]]:
        """Up to ``count`` trees in which each bracket is a phrase, with their log weights."""
        inner = {(i, j) for i, j in brackets if 1 < j - i < len(self.words)}
        if not all(fits(span, inner) for span in inner):
            return []
        return list(islice(self.ranked(count, inner), count))

    def minimum_risk_tree(self) -> ParseTree | None:
        """With the grammar's best labels, or if it has no such tree, each span's likeliest."""
        found = self.likely_posteriors()
        if not found:
            return None
        n = len(self.words)
        posteriors = {span: posterior for span, (posterior, _) in found.items()}
        chosen = {span for span in safest_brackets(posteriors, n) if posteriors[span] > 0}
        if ranked := self.best_trees(1, chosen):
            return ranked[0][0]
        labels = {(0, n): "ROOT"}
        for (i, j), (_, label) in found.items():
            if label and ((i, j) in chosen or j - i in (1, n)):
                labels[i, j] = label
        return self.without_annotations(from_brackets(self.words, labels))

    def sample_trees(self, count: int, random: Random) -> list[ParseTree]:
        return [self.restore(derivation, random) for derivation in self.draw(count, random)]

    def log_weight(self, tree: ParseTree) -> float:
        """The log weight of one of the user's trees: -inf if it is not the grammar's."""
        folded = self.fold(tree)
        if folded is None:
            return -inf
        derivation, log_share = folded
        return self.weigh(derivation) + log_share

    # A grammar whose labels are not those of a normal form overrides some of the last four.

    def ranked(self, count: int, brackets: Collection[Span]) -> Iterator[tuple[ParseTree, float]]:
        """The user's trees, best first. They lie behind as many derivations, or fewer."""
        best = islice(self.derivations(count, brackets), count)
        if self.form is None:
            return ((self.restore(derivation), weight) for derivation, weight in best)
        each = [ranked_unfoldings(self.form, tree, self.words, weight) for tree, weight in best]
        return merge(*each, key=lambda pair: -pair[1])

    def restore(self, derivation: Tree, random: Random | None = None) -> ParseTree:
        """The best of the user's trees behind a derivation, or a random one."""
        return self.without_annotations(restore(self.form, derivation, self.words, random))

    def fold(self, tree: ParseTree) -> Folded:
        """The derivation behind a tree, and the log of the tree's share of its weight."""
        return fold(self.form, tree)

    def without_annotations(self, tree: ParseTree) -> ParseTree:
        return tree
