"""The Stanford grammar as an English parser: the user's words in, ordinary treebank labels out."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle
from math import exp
from random import Random
from typing import Any, NoReturn, cast

import numpy as np

from clm_lite._support.scoring import Scores
from clm_lite.corpus import UNKNOWN, Sentence, Vocabulary
from clm_lite.formats.normal_form import HELPER
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.formats.prose import straighten
from clm_lite.formats.spelling import Spelling
from clm_lite.formats.stanford_file import StanfordTables
from clm_lite.formats.stanford_lexicon import word_class
from clm_lite.formats.text import Words
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.forest import Forest
from clm_lite.models.stanford_grammar import StanfordGrammar
from clm_lite.models.tensor_forest import NamedGrammar, TensorForest
from clm_lite.trees import Leaf, Span, Tree

DERIVATIONS = 20  # searched for each tree that is wanted, since many differ only in annotations
PLAIN_LABEL = re.compile(r"-[LR]RB-|[^-^]+")  # the start of NP-TMP^VP-B, or of -LRB-^PRN
TREEBANK_ESCAPES = str.maketrans(
    {"(": "-LRB-", ")": "-RRB-", "[": "-LRB-", "]": "-RRB-", "{": "-LCB-", "}": "-RCB-"}
    | {"/": r"\/", "*": r"\*"}
)


def with_phrases_finished(tables: StanfordTables) -> StanfordTables:
    """The same grammar, in which each phrase is made by a binary rule of its own.

    In the file, a phrase is a unary rule over a helper. So a helper in a cell could be either a
    whole phrase or a part of one.
    """
    is_helper = np.array([name.startswith("@") for name in tables.symbols])
    finishes = is_helper[tables.unary[:, 1].astype(int)]
    unary = tables.unary[~finishes]
    is_needed = ~is_helper
    is_needed[tables.binary[:, 1:3].astype(int)] = True
    binary = [tables.binary[is_needed[tables.binary[:, 0].astype(int)]]]
    for phrase, helper, log_weight in tables.unary[finishes]:
        rules = tables.binary[tables.binary[:, 0] == helper]
        rules[:, 0] = phrase
        rules[:, 3] += log_weight
        binary.append(rules)
    return replace(tables, binary=np.concatenate(binary), unary=unary)


class EnglishGrammar:
    """The language model of ``load("stanford")``. Its words are entries of the lexicon."""

    kind = "pcfg"
    normalized = False  # the file's weights do not sum to 1

    def __init__(self, tables: StanfordTables) -> None:
        self.tables = with_phrases_finished(tables)
        self.stanford = StanfordGrammar(self.tables)
        self.words = self.stanford.lexicon.known | {UNKNOWN}
        self.spelling = EnglishSpelling(self.words)
        self.names = [HELPER * name.startswith("@") + name for name in tables.symbols]
        self._numbers = {name: number for number, name in enumerate(self.names)}

    def for_words(self, sentences: Sequence[Sentence]) -> tuple[CompositionalModel, list[str]]:
        """The part of the grammar that these words can use, and the names of its symbols."""
        vocabulary = Vocabulary.from_sentences(sentences)
        grammar = self.stanford.with_probabilities(vocabulary)
        grammar.lexicon[0] = 0  # no word is unknown, since each has its class
        grammar, kept = grammar.trimmed()
        names = [self.names[self.stanford.symbols[symbol]] for symbol in kept]
        return CompositionalModel(vocabulary, grammar), names

    def score(self, sentences: Sequence[Sentence]) -> Scores:
        return self.for_words(sentences)[0].score(sentences) if sentences else np.zeros(0)

    def forest(self, words: Words) -> Forest:
        return EnglishForest(self, words)

    def restore(self, tree: Tree, random: Random | None = None) -> ParseTree:
        """A chart's tree without helpers, and with its best unary chains or with random ones."""

        def choose(weights: dict[Any, float]) -> Any:
            if random:
                return random.choices(list(weights), list(weights.values()))[0]
            return max(weights, key=weights.__getitem__)

        def above(part: Tree) -> dict[int, tuple[tuple[int, ...], float]]:
            return self._chains[self._numbers[part.label]]

        def unfold(part: Tree, top: int) -> tuple[ParseTree | str, ...]:
            if isinstance(part, Leaf):
                children: tuple[ParseTree | str, ...] = (part.word,)
            else:
                left, right = above(part.left), above(part.right)
                weights = {
                    (B, C): weight * left[B][1] * right[C][1]
                    for B, C, weight in self._rules[self._numbers[part.label]]
                    if B in left and C in right
                }
                B, C = choose(weights)
                children = unfold(part.left, B) + unfold(part.right, C)
            for symbol in above(part)[top][0]:
                if not self.names[symbol].startswith(HELPER):
                    children = (ParseTree(self.names[symbol], children),)
            return children

        roots = self.stanford.roots.numpy()
        [root] = unfold(tree, choose({A: roots[A] * w for A, (_, w) in above(tree).items()}))
        return cast(ParseTree, root)

    @cached_property
    def _chains(self) -> dict[int, dict[int, tuple[tuple[int, ...], float]]]:
        """[bottom][top]: the chain's symbols from the bottom up, and its weight."""
        chains: dict[int, dict[int, Any]] = defaultdict(dict)
        for path, log_weight in self.stanford.paths.items():
            chains[path[0]][path[-1]] = path, exp(log_weight)
        return chains

    @cached_property
    def _rules(self) -> dict[int, list[tuple[int, int, float]]]:
        """[parent]: the two children and the weight of each binary rule."""
        rules = defaultdict(list)
        for A, B, C, log_weight in self.tables.binary.tolist():
            rules[int(A)].append((int(B), int(C), exp(log_weight)))
        return rules


class EnglishSpelling(Spelling):
    """An unknown word is read as its class, and a double quote as an opening or a closing one."""

    def match(self, sentence: Words) -> Words:
        entries = self._entries(sentence)
        return tuple(
            entry or word_class(word, is_first=position == 0)
            for position, (word, entry) in enumerate(zip(sentence, entries, strict=True))
        )

    def unknown(self, sentence: Words) -> list[str]:
        found = zip(sentence, self._entries(sentence), strict=True)
        return [word for word, entry in found if entry is None]

    def _entries(self, sentence: Words) -> Iterator[str | None]:
        """Each word as the lexicon has it, or None. Case counts: a baker is not Mr. Baker."""
        is_in_capitals = " ".join(sentence).isupper()  # then case says nothing
        quotes = cycle(["``", "''"])
        for word in sentence:
            word = straighten(word)
            forms = [word, word.translate(TREEBANK_ESCAPES)]
            if is_in_capitals:
                forms += [word.lower(), word.capitalize()]
            if word == '"':
                yield next(quotes)
            else:
                yield next((form for form in forms if form in self.known), None)


class EnglishForest(TensorForest):
    """Of trees that differ only in the grammar's annotations, the heaviest counts."""

    def __init__(self, english: EnglishGrammar, words: Words) -> None:
        model, names = english.for_words([words])
        super().__init__(NamedGrammar(model.grammar, model.vocabulary, names), words)
        self.english = english

    def ranked(self, count: int, brackets: Collection[Span]) -> Iterator[tuple[ParseTree, float]]:
        searched = 1 if count == 1 else DERIVATIONS * count
        found = set()
        for tree, weight in super().ranked(searched, brackets):
            if tree not in found:
                found.add(tree)
                yield tree, weight

    def restore(self, derivation: Tree, random: Random | None = None) -> ParseTree:
        return self.without_annotations(self.english.restore(derivation, random))

    def without_annotations(self, tree: ParseTree) -> ParseTree:
        children = (c if isinstance(c, str) else self.without_annotations(c) for c in tree.children)
        return ParseTree(PLAIN_LABEL.findall(tree.label)[0], tuple(children))

    def fold(self, tree: ParseTree) -> NoReturn:
        raise _cannot("score a given tree", "its symbols have annotations that a tree lacks")

    def entropy(self) -> NoReturn:
        raise _cannot("give the entropy of trees", "many of its derivations make the same tree")


def _cannot(what: str, why: str) -> ValueError:
    return ValueError(f"the Stanford grammar cannot {what}: {why}")
