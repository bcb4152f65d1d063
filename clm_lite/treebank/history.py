"""From any treebank's trees to the binary trees that ``clm_lite.treebanks`` makes, and back."""

from dataclasses import dataclass

from clm_lite.formats.normal_form import HELPER
from clm_lite.parse_trees import ParseTree
from clm_lite.treebanks import (
    AFTER,
    CHAIN,
    REST,
    UNDER,
    add_ancestors,
    binarize,
    plain_label,
    unbinarize,
)
from clm_lite.trees import Tree

# A label such as the French treebank's P+D holds one of our marks, so each has a stand-in.
MARKS = UNDER + REST + AFTER + CHAIN
STAND_INS = "\ufdd0\ufdd1\ufdd2\ufdd3"  # Unicode keeps these for a program's own use
_HIDE = str.maketrans(MARKS, STAND_INS)
_SHOW = str.maketrans(STAND_INS, MARKS)


@dataclass(frozen=True)
class History:
    """What a symbol remembers of the tree around it."""

    horizontal: int | None = 0  # siblings. None is all of them
    vertical: int = 1  # labels, counting its own
    tags: bool = True  # whether tags remember their ancestors too
    pool_bare_words: bool = True  # whether words without a tag share one, or each gets its own

    def to_binary(self, tree: ParseTree) -> Tree:
        """Return the tree whose rules are counted."""
        tagged = _tagged(tree, self.pool_bare_words)
        with_ancestors = add_ancestors(tagged, self.vertical, self.tags)
        return binarize(with_ancestors, self.horizontal)


def from_binary(tree: Tree | ParseTree) -> ParseTree:
    """Return the tree in the treebank's own labels and shapes."""
    return _shown(unbinarize(tree))


def own_label(label: str) -> str:
    """Return a symbol's name without its history, as the normal form of a grammar would have it."""
    label = plain_label(label.split(AFTER)[0])
    if label.startswith(REST):
        return f"{HELPER}in {label.removeprefix(REST)}"
    return label.translate(_SHOW)


def _tagged(tree: ParseTree, pool: bool) -> ParseTree:
    """Return the tree with its marks hidden, and a helper over each word that has no tag."""
    children: list[ParseTree | str] = []
    for child in tree.children:
        if isinstance(child, ParseTree):
            children.append(_tagged(child, pool))
        elif len(tree.children) == 1:
            children.append(child)
        else:
            helper = REST if pool else REST + REST + child.translate(_HIDE)
            children.append(ParseTree(helper, (child,)))
    return ParseTree(tree.label.translate(_HIDE), tuple(children))


def _shown(tree: ParseTree) -> ParseTree:
    children = (child if isinstance(child, str) else _shown(child) for child in tree.children)
    return ParseTree(tree.label.translate(_SHOW), tuple(children))
