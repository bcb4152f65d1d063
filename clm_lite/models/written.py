"""A written grammar, run on the book's own loops, which need no torch.

A large grammar runs as a ``SparseGrammar``, which is slower to start and then far faster.
"""

import sys
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from math import exp, inf, log
from random import Random
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from clm_lite._support.scoring import Scores
from clm_lite.brackets import fits
from clm_lite.corpus import Sentence, Vocabulary, Words
from clm_lite.decode import best_tree, draw, trace_back
from clm_lite.formats.grammar_file import Production
from clm_lite.formats.limits import Limits, how_to_raise
from clm_lite.formats.model_file import Fields, Tensors
from clm_lite.formats.normal_form import HELPER, NormalForm
from clm_lite.grammar import Grammar
from clm_lite.induce import expected_counts
from clm_lite.inside import inside, total
from clm_lite.models.forest import Forest, Posteriors
from clm_lite.outside import outside
from clm_lite.prefix import Corners, left_corners, word_scores
from clm_lite.ranking import log_weight, ranked_trees
from clm_lite.semirings import LOG_MAX, LOG_SUM, semiring_inside, semiring_total
from clm_lite.trees import Span, Tree

if TYPE_CHECKING:
    from clm_lite.models.compositional import CompositionalModel

ROOT = f"{HELPER}root"
MANY_RULES = 1000  # binary ones, in normal form
MOST_FOR_CORNERS = 5000  # rules. As tensors, left corners need a number for every two symbols
MOST_DENSE = 50  # symbols

Expansion = str | tuple[str, ...]  # a word, or some symbols


class WrittenGrammar:
    """Rules that a user wrote. Its kind is ``cfg`` unless it is a PCFG."""

    def __init__(self, form: NormalForm, normalized: bool) -> None:
        self.form = form
        self.normalized = normalized
        self.kind = "pcfg" if normalized else "cfg"
        self._is_large = len(form.summed.binary) >= MANY_RULES

    @cached_property
    def words(self) -> set[str]:
        return set(self.form.summed.words)

    def score(self, sentences: Sequence[Sentence]) -> Scores:
        if self._is_large and sentences:
            vocabulary = Vocabulary.from_sentences(sentences)
            return _in_tensors(self.form.summed, vocabulary, sparse=True).score(sentences)
        totals = {w: semiring_total(self.form.summed, w, LOG_SUM) for w in set(sentences)}
        return np.array([totals[words] for words in sentences], dtype=float)

    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]:
        if self._is_large and len(self.form.summed.binary) <= MOST_FOR_CORNERS:
            return self._predictor.each_word(sentences)
        return [np.array(word_scores(self.form.summed, s, self._corners)) for s in sentences]

    @cached_property
    def _corners(self) -> Corners:
        return left_corners(self.form.summed)

    def next_words(self, prefixes: Sequence[Sentence], words: Sentence) -> Scores:
        return self._predictor.next_words(prefixes, words)

    @cached_property
    def _predictor(self) -> "CompositionalModel":
        """Many prefixes at once are fastest as tensors."""
        symbols = {rule[0] for rule in [*self.form.summed.binary, *self.form.summed.lexical]}
        return _in_tensors(self.form.summed, Vocabulary(self.words), len(symbols) > MOST_DENSE)

    def forest(self, words: Words) -> Forest:
        if not self._is_large:
            return LoopForest(words, self.form)
        from clm_lite.batched.dense import symbol_names
        from clm_lite.models.tensor_forest import NamedGrammar, TensorForest

        vocabulary = Vocabulary(words)  # a table of all words and tags could be huge
        summed = _in_tensors(self.form.summed, vocabulary, sparse=True).grammar
        best = _in_tensors(self.form.best, vocabulary, sparse=True).grammar
        phrases, tags = symbol_names(self.form.summed)
        return TensorForest(
            NamedGrammar(summed, vocabulary, phrases + tags, self.form, best), words
        )

    def as_grammar(self, limits: Limits) -> Grammar:
        folded = self.form.summed
        return Grammar(dict(folded.start), dict(folded.binary), dict(folded.lexical))

    def as_rules(self, limits: Limits) -> tuple[str | dict[str, float], dict[Production, float]]:
        return self.form.start, self.form.long_rules()

    def as_tensors(self, limits: Limits) -> "CompositionalModel":
        from clm_lite.batched.dense import symbol_names

        symbols = sum(map(len, symbol_names(self.form.summed)))
        if symbols > limits.symbols:
            raise ValueError(
                f"the grammar has {symbols} symbols in normal form, and the limit for training is "
                f"{limits.symbols}, since its tensors grow with the cube of that: "
                f"{how_to_raise('symbols')}"
            )
        model = _in_tensors(self.form.summed, Vocabulary(self.words), sparse=False)
        return replace(model, form=self.form)

    def with_energies(self, clm: "CompositionalModel") -> "CompositionalModel":
        return self.as_tensors(Limits(symbols=sys.maxsize)).with_energies(clm)

    def with_dictionary(self) -> "CompositionalModel":
        return self.as_tensors(Limits(symbols=sys.maxsize)).with_dictionary()

    @property
    def sizes(self) -> dict[str, int]:
        return self.form.sizes

    def record(self) -> tuple[Fields, Tensors]:
        return {"kind": self.kind, **self.form.record()}, {}

    @classmethod
    def from_record(cls, fields: Fields, tensors: Tensors) -> Self:
        return cls(NormalForm.from_record(fields), normalized=fields["kind"] == "pcfg")

    def draw(self, count: int, random: Random, max_words: int) -> list[Words | None]:
        return [self._draw_sentence(random, max_words) for _ in range(count)]

    def _draw_sentence(self, random: Random, max_words: int) -> Words | None:
        """One sentence, or None if it grows too long or meets a symbol with nothing to give."""
        words: list[str] = []
        waiting = [ROOT]
        while waiting:
            options, running = self._expansions.get(waiting.pop(), ([], [0.0]))
            # Weights that sum to under 1 leave room past the last option.
            place = bisect(running, random.random() * max(running[-1], 1.0))
            if place >= len(options) or len(words) + len(waiting) >= max_words:
                return None
            option = options[place]
            if isinstance(option, str):
                words.append(option)
            else:
                waiting += reversed(option)
        return tuple(words)

    @cached_property
    def _expansions(self) -> dict[str, tuple[list[Expansion], list[float]]]:
        """For each symbol, what it can become, and the running sums of those options' weights."""
        grammar = self.form.summed
        weights: dict[str, dict[Expansion, float]] = defaultdict(dict)
        weights[ROOT] = {(A,): weight for A, weight in grammar.start.items()}
        for (A, B, C), weight in grammar.binary.items():
            weights[A][B, C] = weight
        for (A, word), weight in grammar.lexical.items():
            weights[A][word] = weight
        return {A: (list(row), list(accumulate(row.values()))) for A, row in weights.items()}


class LoopForest(Forest):
    """A written grammar's trees, by the loops of the chapters."""

    form: NormalForm

    def best_derivation(self) -> Tree | None:
        return best_tree(self.form.best, self.words)

    def derivations(self, count: int, brackets: Collection[Span]) -> Iterator[tuple[Tree, float]]:
        chart = semiring_inside(self.form.best, self.words, LOG_MAX)  # spares the search dead ends
        open_spans = {span for span in chart if fits(span, brackets)}

        def allowed(A: str, i: int, j: int) -> bool:
            is_hidden = (i, j) in brackets and A.startswith(HELPER)
            return A in chart[i, j] and (i, j) in open_spans and not is_hidden

        return ranked_trees(self.form.best, self.words, allowed=allowed)

    def draw(self, count: int, random: Random) -> list[Tree]:
        log_pi = semiring_inside(self.form.summed, self.words, LOG_SUM)
        choose = partial(draw, random)
        trees = [trace_back(self.form.summed, log_pi, {}, choose) for _ in range(count)]
        return [tree for tree in trees if tree]

    def weigh(self, derivation: Tree) -> float:
        return log_weight(self.form.summed, derivation)

    def posteriors(self) -> Posteriors:
        grammar = self._rescaled()
        if grammar is None:
            return {}
        pi = inside(grammar, self.words)
        beta = outside(grammar, pi)
        p = total(grammar, pi)
        found = {}
        for span, cell in pi.items():
            real = [A for A in cell if A in beta[span] and not A.startswith(HELPER)]
            shares = {A: beta[span][A] * cell[A] / p for A in real}
            found[span] = sum(shares.values(), 0.0), max(real, key=shares.__getitem__, default=None)
        return found

    def entropy(self) -> float:
        """The log of the total weight, minus a tree's expected log weight."""
        grammar = self._rescaled()
        assert grammar
        counts, entropy = expected_counts(grammar, [self.words])
        for table in ("start", "binary", "lexical"):
            weights = getattr(grammar, table)
            used = getattr(counts, table).items()
            entropy -= sum(count * log(weights[rule]) for rule, count in used if count)
        return max(entropy, 0.0)

    def _rescaled(self) -> Grammar | None:
        """One factor on every word changes no posterior, and keeps a long sentence in range."""
        grammar, words = self.form.summed, self.words
        score = semiring_total(grammar, words, LOG_SUM)
        if score == -inf:
            return None
        factor = exp(-score / len(words))
        lexical = {(A, w): factor * weight for w in words for A, weight in grammar.tags(w).items()}
        return Grammar(grammar.start, grammar.binary, lexical).indexed()


def is_bare_cfg(model: Any) -> bool:
    """Whether the model is only rules, with no weights or energies. It can still generate."""
    form = getattr(model, "form", None)
    return bool(form and form.is_unweighted and not getattr(model, "clm", None))


def _in_tensors(grammar: Grammar, vocabulary: Vocabulary, sparse: bool) -> "CompositionalModel":
    from clm_lite.batched.dense import DenseGrammar
    from clm_lite.batched.sparse import SparseGrammar
    from clm_lite.models.compositional import CompositionalModel

    kind = SparseGrammar if sparse else DenseGrammar
    return CompositionalModel(vocabulary, kind.from_grammar(grammar, vocabulary))
