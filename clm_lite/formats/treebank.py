"""Reading Penn-style bracketed trees.

NLTK's reader would not do: it names no line when a tree is malformed, and stops at 500 levels.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

from clm_lite.formats.limits import how_to_raise
from clm_lite.formats.lines import clean
from clm_lite.formats.parse_tree import ParseTree, as_parse_tree

COMMENTS = ("#", "*x*", "%%", ";;")  # between trees only: inside one, # is a word
# N7 and T7 are labels of our induced grammars, X is that of --no-labels, and S & P is none.
_USUAL_LABEL = re.compile(r"\( ?(S|NP|VP|ROOT|TOP|NOPARSE|X|[NT]\d+)(-[A-Z]{2}|[ (](?![&*+=])|$)")
SAMPLE = 50  # trees are enough to show what a file holds
_TOKEN = re.compile(r"[()]|[^ ()]+")
_ESCAPED_TOKEN = re.compile(r"(?:\\[()]|[^ ()])+|[()]")
_ID = re.compile(r"^(?:[^ ()\d]*\d[^ ()]* ){1,2}(?=\(.*\)$)")  # such as 17 or wsj_0001.3
# Such as *-1, *T*-2 or *U*. Other capitals between stars are words: *NOT* may be stressed.
_TRACE = re.compile(r"\*([A-Z?0]+\*)?-\d+|\*([TU?0]|ARB|EXP|ICH|OP|PPA|PRO|RNR)\*")
_BRACKET_WORDS = {"*LRB*": "(", "*RRB*": ")"}  # as the NEGRA treebank writes them

Numbered = tuple[int, ParseTree | None]  # after its first line's number. None has no words


def holds_trees(raw: Sequence[str], name: str, max_depth: int) -> bool:
    """Whether the file starts with trees. Brackets that may as well be remarks are refused."""
    first = next((line for line in map(clean, raw) if line and not line.startswith(COMMENTS)), "")
    if not _ID.sub("", first).startswith("("):
        return False
    if _USUAL_LABEL.search(first):  # if a tree is malformed, the reader will say where
        return True
    try:
        sample = islice(read_trees(_without_ids(raw), name, max_depth), SAMPLE)
        trees = [tree for _, tree in sample if tree]
    except ValueError:
        return False
    phrases = sum(1 for tree in trees for _ in tree.phrases())
    is_nested = phrases > len(trees)
    if phrases > 2 and is_nested and not _labels_may_be_words(trees):
        return True
    if is_nested and re.search(r"\([^ ]|[^ ]\)", first):  # in ( x + ( y * z ) ) they are words
        raise ValueError(
            f"{name} may hold trees, or text in brackets: is {trees[0].label!r} a label or a word? "
            "Say --format trees, or --format text"
        )
    return False


def read_treebank(raw: Sequence[str], name: str, max_depth: int, skip_bad: bool) -> list[Numbered]:
    """The trees in a file's lines. One that is skipped, or has no words, leaves None."""
    lines = _without_ids(raw)
    # To skip a bad tree, we need to know where the next starts: at a bracket in the first column.
    starts = [n for n, line in enumerate(lines) if line[:1] == "(" and not raw[n][0].isspace()]
    numbered: list[Numbered] = []
    wordless, faults = [], []
    for first, last in pairwise([0, *(starts if skip_bad else []), len(lines)]):
        try:
            found = list(read_trees(lines[first:last], name, max_depth, first + 1))
        except ValueError as error:
            if not skip_bad:
                raise ValueError(f"{error} (--skip-bad-trees leaves such trees out)") from error
            faults.append(error)
            if lines[first].startswith("("):  # a title above the first tree is no tree
                numbered.append((first + 1, None))
        else:
            numbered += found
            wordless += [number for number, tree in found if not tree]
    if faults:
        warnings.warn(
            f"skipped {len(faults)} malformed trees. The first: {faults[0]}", stacklevel=5
        )
    if wordless:
        warnings.warn(
            f"{name}: left out {len(wordless)} of {len(numbered)} trees, which have no words, as "
            f"when a parser fails. The first is on line {wordless[0]}",
            stacklevel=5,
        )
    return numbered


def warn_of_odd_leaves(numbered: list[Numbered], name: str) -> None:
    """Say how the brackets were read, if they look as if they had lemmas or lacked labels."""
    trees = [tree for _, tree in numbered[:SAMPLE] if tree]
    lowest = [phrase for tree in trees for phrase, _ in tree.phrases() if _is_lowest(phrase)]
    words_in_pairs = sum(2 for phrase in lowest if len(phrase.children) == 2)
    if words_in_pairs > 0.8 * sum(len(tree.words) for tree in trees) or _labels_may_be_words(trees):
        warnings.warn(
            f"{name}: in a bracket such as {lowest[0]}, the first item is read as a label and "
            "all the others as words. If that is right, say --format trees",
            stacklevel=5,
        )


def _without_ids(raw: Sequence[str]) -> list[str]:
    """The cleaned lines, without the number or name before each tree if all of them have one."""
    lines = [clean(line) for line in raw]
    has_ids = all(_ID.match(line) for line in lines if line and not line.startswith(COMMENTS))
    return [_ID.sub("", line) if has_ids else line for line in lines]


def _is_lowest(phrase: ParseTree) -> bool:
    return all(isinstance(child, str) for child in phrase.children)


def _labels_may_be_words(trees: list[ParseTree]) -> bool:
    """Whether no label is a usual one, and some word has no tag to itself or is also a label."""
    # ROOT does not count, since it is we who put it on a bracket without a label.
    if any(_USUAL_LABEL.search(str(tree).removeprefix("(ROOT")) for tree in trees):
        return False
    phrases = [phrase for tree in trees for phrase, _ in tree.phrases()]
    labels = {phrase.label for phrase in phrases if phrase.label.islower()}
    words = [word for tree in trees for word in tree.words]
    return len(words) > sum(map(_is_lowest, phrases)) or not labels.isdisjoint(words)


def read_trees(
    lines: Sequence[str], name: str, max_depth: int, first_line: int = 1
) -> Iterator[Numbered]:
    """Each tree in these cleaned lines, without traces or function tags. None if it has no word."""
    # One entry for each open bracket: its label ("" if it has none) and its children so far.
    stack: list[tuple[str, list[ParseTree | str]]] = []
    previous = ""
    # A word may be a lone backslash, so \) is an escape only in a file that also has \(.
    tokens = _ESCAPED_TOKEN if any("\\(" in line for line in lines) else _TOKEN
    for number, line in enumerate(lines, start=first_line):
        if not stack and line.startswith(COMMENTS):
            continue
        for token in tokens.findall(line):
            if not stack:
                first = number
                place = f"{name}, line {first}"
            if token == "(":
                stack.append(("", []))
                if len(stack) > max_depth:
                    raise ValueError(
                        f"{place}: this tree is more than {max_depth} brackets deep. "
                        f"Look for a missing ')', or {how_to_raise('depth')}"
                    )
            elif not stack:
                raise ValueError(
                    f"{place}: {token[:40]!r} stands outside any tree. "
                    "If this is plain text, say so with --format text"
                )
            elif token == ")":
                label, children = stack.pop()
                if stack and not label and children:
                    raise ValueError(
                        f"{place}: this tree holds a bracket without a label, which ends on "
                        f"line {number}. Is a ')' missing before that bracket?"
                    )
                if label and not children and previous == label:
                    raise ValueError(f"{name}, line {number}: ({label}) needs a label and a word")
                tree = _phrase(label, children)
                if tree and stack:
                    stack[-1][1].append(tree)
                elif not stack:
                    yield first, tree
            elif previous == "(":
                stack[-1] = (token, [])
            elif not (_TRACE.fullmatch(token) or (token == "*" and stack[-1][0].startswith("NP-"))):
                stack[-1][1].append(_BRACKET_WORDS.get(token) or re.sub(r"\\([()])", r"\1", token))
            previous = token
    if stack:
        raise ValueError(f"{place}: the tree that starts here lacks a ')'")


def _phrase(label: str, children: list[ParseTree | str]) -> ParseTree | None:
    """The tree of one bracket. None for a trace, and for a phrase that held nothing but traces."""
    if label == "-NONE-" or not children:
        return None
    if label:  # NP-SBJ-1, NP=2 and ADVP|PRT lose their ends, but -LRB- is a whole label
        return ParseTree(re.split("[-=|]", label)[0] or label, tuple(children))
    # The Penn Treebank wraps each tree in a bracket without a label. Others put an ID in it too.
    children = [c for c in children if isinstance(c, str) or c.label != "ID"] or children
    if len(children) == 1 and isinstance(children[0], ParseTree):
        return children[0]
    return ParseTree("ROOT", tuple(children))


def tidy(tree: Any) -> ParseTree:
    """A tree from Python. NLTK's come straight from treebanks, so they are read as files are."""
    if not isinstance(tree, list):
        return as_parse_tree(tree)
    brackets = str(as_parse_tree(tree))
    [(_, found)] = read_trees([brackets], "an nltk.Tree", max_depth=len(brackets))
    if found is None:
        raise ValueError(f"the tree {brackets:.60} has no words")
    return found
