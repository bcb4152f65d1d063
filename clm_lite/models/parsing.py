"""What one can ask of a chart, in the user's own words and symbols.

A chart knows only binary trees over the words that the model reads. This puts back the unary
chains, the long rules and any punctuation that the model skips.
"""

from collections.abc import Collection, Iterable, Iterator
from heapq import merge
from itertools import islice
from math import inf
from random import Random
from typing import Protocol

from clm_lite.brackets import fits, safest_brackets
from clm_lite.chart import spans
from clm_lite.corpus import Sentence
from clm_lite.formats.normal_form import NormalForm
from clm_lite.formats.parse_tree import ParseTree, from_brackets
from clm_lite.formats.spelling import Spelling
from clm_lite.formats.text import Words
from clm_lite.formats.unfolding import fold, ranked_unfoldings, restore
from clm_lite.trees import Span, Tree


class Parser(Protocol):
    """The loops and the tensors both answer these, for words in the model's own spelling."""

    def best_tree(self, words: Sentence) -> Tree | None:
        """The heaviest tree, or None if there is no tree."""

    def ranked_trees(
        self, words: Sentence, count: int, brackets: Collection[Span]
    ) -> Iterator[tuple[Tree, float]]:
        """The ``count`` heaviest trees that hold all the brackets, with their log weights."""

    def sample_trees(self, words: Sentence, count: int, random: Random) -> list[Tree]:
        """Trees drawn by their weight. The sentence must have one."""

    def log_weight(self, tree: Tree) -> float:
        """The log weight of a given tree."""

    def posteriors(self, words: Sentence) -> dict[Span, tuple[float, str | None]]:
        """Each span's posterior and likeliest label, leaving out helpers. Empty without a tree."""

    def entropy(self, words: Sentence) -> float:
        """The entropy of the trees, in nats. The sentence must have one."""


class Reading:
    """One sentence, as a model reads it."""

    def __init__(
        self, parser: Parser, form: NormalForm | None, spelling: Spelling, sentence: Words
    ) -> None:
        self.parser = parser
        self.form = form
        self.sentence = sentence  # as the user wrote it
        self.words = spelling.match(sentence)  # as the model spells it, without what it skips
        self.extents = spelling.extents(sentence)  # the part of the sentence behind each word

    def best_tree(self) -> ParseTree | None:
        tree = self.parser.best_tree(self.words) if self.words else None
        return self._over_sentence(restore(self.form, tree, self.words)) if tree else None

    def sample_trees(self, count: int, random: Random) -> list[ParseTree]:
        trees = self.parser.sample_trees(self.words, count, random)
        return [self._over_sentence(restore(self.form, tree, self.words, random)) for tree in trees]

    def best_trees(self, count: int, brackets: Iterable[Span]) -> list[tuple[ParseTree, float]]:
        """``brackets`` count the positions of the user's sentence."""

        def words_before(position: int) -> int:
            return sum(end <= position for _, end in self.extents)

        if not self.words:
            return []
        return self._ranked(count, {(words_before(i), words_before(j)) for i, j in brackets})

    def minimum_risk_tree(self) -> ParseTree | None:
        """With the grammar's best labels, or if it has no such tree, each span's likeliest."""
        found = self._posteriors_to_decode() if self.words else {}
        if not found:
            return None
        n = len(self.words)
        posteriors = {span: posterior for span, (posterior, _) in found.items()}
        chosen = {span for span in safest_brackets(posteriors, n) if posteriors[span] > 0}
        if ranked := self._ranked(1, chosen):
            return ranked[0][0]
        labels = {(0, n): "ROOT"}
        for (i, j), (_, label) in found.items():
            if label and ((i, j) in chosen or j - i in (1, n)):
                labels[i, j] = label
        return self._over_sentence(from_brackets(self.words, labels))

    def span_posteriors(self) -> dict[Span, float]:
        """For the spans of the user's sentence. Each word, and the whole, is certain."""
        n = len(self.sentence)
        posteriors = {(i, j): 1.0 if j - i in (1, n) else 0.0 for i, j in spans(n)}
        for (i, j), (posterior, _) in self.parser.posteriors(self.words).items():
            start = self.extents[i][0]
            end = self.extents[j - 1][1]
            if j - i < len(self.words) and end - start > 1:
                posteriors[start, end] = posterior
        return posteriors

    def tree_score(self, tree: ParseTree) -> float:
        """The log weight of one of the user's trees over this sentence."""
        word_at = {end - 1: word for (_, end), word in zip(self.extents, self.words, strict=True)}
        places = iter(range(len(self.sentence)))

        def as_read(part: ParseTree | str) -> ParseTree | str | None:
            if isinstance(part, str):
                return word_at.get(next(places))
            children = tuple(filter(None, map(as_read, part.children)))
            return ParseTree(part.label, children) if children else None

        read = as_read(tree)
        folded = fold(self.form, read) if isinstance(read, ParseTree) else None
        if folded is None:
            return -inf
        binary, log_share = folded
        return self.parser.log_weight(binary) + log_share

    def _posteriors_to_decode(self) -> dict[Span, tuple[float, str | None]]:
        return self.parser.posteriors(self.words)

    def _ranked(self, count: int, brackets: set[Span]) -> list[tuple[ParseTree, float]]:
        inner = {(i, j) for i, j in brackets if 1 < j - i < len(self.words)}
        if not all(fits(span, inner) for span in inner):
            return []
        # The best of the user's trees lie behind as many of the best binary ones, or fewer.
        binary = islice(self.parser.ranked_trees(self.words, count, inner), count)
        each = [ranked_unfoldings(self.form, tree, self.words, weight) for tree, weight in binary]
        best = islice(merge(*each, key=lambda pair: -pair[1]), count)
        return [(self._over_sentence(tree), weight) for tree, weight in best]

    def _over_sentence(self, tree: ParseTree) -> ParseTree:
        """With the user's words. A skipped mark joins the phrase that joins its two neighbours."""
        extents = iter(self.extents)

        def copy(part: ParseTree | str) -> tuple[Span, list[ParseTree | str]]:
            """The part's span in the sentence, and what stands for it there."""
            if isinstance(part, str):
                start, end = next(extents)
                return (start, end), list(self.sentence[start:end])
            (start, end), children = copy(part.children[0])
            for child in part.children[1:]:
                (child_start, child_end), copies = copy(child)
                children += [*self.sentence[end:child_start], *copies]
                end = child_end
            if part is tree:
                children = [*self.sentence[:start], *children, *self.sentence[end:]]
            return (start, end), [ParseTree(part.label, tuple(children))]

        _, [root] = copy(tree)
        assert isinstance(root, ParseTree)
        return root
