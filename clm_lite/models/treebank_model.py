"""A treebank's grammar as a ``Model``: the user's words in, the treebank's own trees out."""

from typing import cast

from clm_lite.brackets import fits
from clm_lite.formats.normal_form import NormalForm
from clm_lite.formats.parse_tree import ParseTree, as_parse_tree
from clm_lite.formats.spelling import Spelling
from clm_lite.formats.text import Words
from clm_lite.models.model import Model
from clm_lite.models.parsing import Reading
from clm_lite.models.treebank import TreebankParser
from clm_lite.treebank.history import from_binary
from clm_lite.treebank.plain import plain_counts
from clm_lite.trees import Span


class TreebankReading(Reading):
    """One sentence. Each of the treebank's trees is exactly one binary tree."""

    parser: TreebankParser

    def tree_score(self, tree: ParseTree) -> float:
        words = iter(self.words)

        def as_read(part: ParseTree) -> ParseTree:
            children = (next(words) if isinstance(c, str) else as_read(c) for c in part.children)
            return ParseTree(part.label, tuple(children))

        return self.parser.log_weight(self.parser.history.to_binary(as_read(tree)))

    def _posteriors_to_decode(self) -> dict[Span, tuple[float, str | None]]:
        """Those of the likely trees, among which max-rule chooses too. The rest cost far more."""
        forest = self.parser.forest(self.words)
        return forest.posteriors() if forest else {}

    def _ranked(self, count: int, brackets: set[Span]) -> list[tuple[ParseTree, float]]:
        """In the parser's own order, which with latent symbols is not that of their weights."""
        inner = {(i, j) for i, j in brackets if 1 < j - i < len(self.words)}
        if not all(fits(span, inner) for span in inner):
            return []
        ranked = self.parser.ranked_trees(self.words, count, inner)
        return [(self._over_sentence(as_parse_tree(tree)), weight) for tree, weight in ranked]

    def _over_sentence(self, tree: ParseTree) -> ParseTree:
        return super()._over_sentence(from_binary(tree))


class TreebankModel(Model):
    """What ``train`` returns for trees."""

    def written_form(self) -> NormalForm:
        parser = self._make_parser()
        return plain_counts(parser.inventory, parser.observed, self.limits)

    def _make_spelling(self) -> Spelling:
        return self._make_parser().spelling

    def _make_parser(self) -> TreebankParser:
        return cast(TreebankParser, self.core)

    def _reading(self, words: Words) -> Reading:
        return TreebankReading(self._make_parser(), None, self._spelling, words)
