"""The Stanford grammar as an English parser: the user's words in, ordinary treebank labels out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from math import exp
from pathlib import Path
from random import Random
from typing import Any, NoReturn, cast

import numpy as np

from clm_lite._support.scoring import Scores
from clm_lite.brackets import fits
from clm_lite.corpus import UNKNOWN, Sentence, Vocabulary
from clm_lite.formats.limits import Limits
from clm_lite.formats.normal_form import HELPER
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.formats.prose import straighten
from clm_lite.formats.spelling import Spelling
from clm_lite.formats.stanford_file import StanfordTables
from clm_lite.formats.stanford_lexicon import word_class
from clm_lite.formats.text import Sentences, Words
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.model import Model
from clm_lite.models.parsing import Reading
from clm_lite.models.stanford_grammar import StanfordGrammar
from clm_lite.models.tensor_parser import TensorParser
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
    """What ``EnglishModel`` computes with. Its words are entries of the lexicon."""

    kind = "pcfg"
    normalized = False  # the file's weights do not sum to 1

    def __init__(self, tables: StanfordTables) -> None:
        self.tables = with_phrases_finished(tables)
        self.stanford = StanfordGrammar(self.tables)
        self.words = self.stanford.lexicon.known | {UNKNOWN}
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


class EnglishReading(Reading):
    """One sentence. Of trees that differ only in the grammar's annotations, the heaviest counts."""

    def __init__(self, grammar: EnglishGrammar, spelling: Spelling, sentence: Words) -> None:
        model, names = grammar.for_words([spelling.match(sentence)])
        super().__init__(TensorParser(model, None, names), None, spelling, sentence)
        self.grammar = grammar

    def best_tree(self) -> ParseTree | None:
        tree = self.parser.best_tree(self.words)
        return self._over_sentence(self.grammar.restore(tree)) if tree else None

    def sample_trees(self, count: int, random: Random) -> list[ParseTree]:
        trees = self.parser.sample_trees(self.words, count, random)
        return [self._over_sentence(self.grammar.restore(tree, random)) for tree in trees]

    def _ranked(self, count: int, brackets: set[Span]) -> list[tuple[ParseTree, float]]:
        inner = {(i, j) for i, j in brackets if 1 < j - i < len(self.words)}
        if not all(fits(span, inner) for span in inner):
            return []
        searched = 1 if count == 1 else DERIVATIONS * count
        found: dict[ParseTree, float] = {}
        for tree, weight in islice(self.parser.ranked_trees(self.words, searched, inner), searched):
            found.setdefault(self._over_sentence(self.grammar.restore(tree)), weight)
            if len(found) == count:
                break
        return list(found.items())

    def _over_sentence(self, tree: ParseTree) -> ParseTree:
        return super()._over_sentence(_plain(tree))


def _plain(tree: ParseTree) -> ParseTree:
    """The tree without the annotations of its labels."""
    children = (child if isinstance(child, str) else _plain(child) for child in tree.children)
    return ParseTree(PLAIN_LABEL.findall(tree.label)[0], tuple(children))


class EnglishModel(Model):
    """What ``load("stanford")`` returns. It splits the punctuation off a string, as prose."""

    def __init__(self, tables: StanfordTables, limits: Limits) -> None:
        self.grammar = EnglishGrammar(tables)
        super().__init__(cast(Any, self.grammar), limits)
        self.reads_prose = True

    def tree_scores(self, trees: Sentences) -> NoReturn:
        raise _cannot("score a given tree", "its symbols have annotations that a tree lacks")

    def tree_entropy(self, sentence: str | Iterable[str]) -> NoReturn:
        raise _cannot("give the entropy of trees", "many of its derivations make the same tree")

    def generate(self, count: int = 1, seed: int = 0, **options: object) -> NoReturn:
        raise _cannot("generate", "its weights do not sum to 1")

    def save(self, path: str | Path) -> NoReturn:
        raise _cannot("be saved as a model", "load it again by its name, or from its own file")

    def _make_spelling(self) -> Spelling:
        return EnglishSpelling(self.grammar.words)

    def _make_parser(self) -> None:
        """Each reading makes its own."""

    def _reading(self, words: Words) -> Reading:
        return EnglishReading(self.grammar, self._spelling, words)


def _cannot(what: str, why: str) -> ValueError:
    return ValueError(f"the Stanford grammar cannot {what}: {why}")
