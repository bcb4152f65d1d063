"""A written grammar, run on the book's own loops, which need no torch.

A large grammar's scores and best trees come from a ``SparseGrammar``, unless the sentence is short.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from math import comb, exp, inf, log
from random import Random
from typing import TYPE_CHECKING

import numpy as np

from clm_lite._support.scoring import Scores
from clm_lite.brackets import fits
from clm_lite.corpus import Sentence, Vocabulary
from clm_lite.decode import best_tree, draw, trace_back
from clm_lite.formats.normal_form import HELPER, NormalForm
from clm_lite.grammar import Grammar
from clm_lite.induce import expected_counts
from clm_lite.inside import inside, total
from clm_lite.outside import outside
from clm_lite.prefix import Corners, left_corners, word_scores
from clm_lite.ranking import log_weight, ranked_trees
from clm_lite.semirings import LOG_MAX, LOG_SUM, semiring_inside, semiring_total
from clm_lite.trees import Span, Tree

if TYPE_CHECKING:
    from clm_lite.models.tensor_parser import TensorParser

ROOT = f"{HELPER}root"
# Below these, the loops finish before torch and Numba would have started.
MANY_RULES = 1000  # binary ones, in normal form
MUCH_WORK = 5_000_000  # those rules times the sentence's splits

Expansion = str | tuple[str, ...]  # a word, or some symbols


class WrittenGrammar:
    """A language model and a ``Parser``. Its kind is ``cfg`` unless it is a PCFG."""

    def __init__(self, form: NormalForm, normalized: bool) -> None:
        self.form = form
        self.normalized = normalized
        self.kind = "pcfg" if normalized else "cfg"
        self.words = set(form.summed.words)

    def score(self, sentences: Sequence[Sentence]) -> Scores:
        large = list(filter(self._is_large, dict.fromkeys(sentences)))
        small = set(sentences) - set(large)
        totals = {words: semiring_total(self.form.summed, words, LOG_SUM) for words in small}
        if large:
            scores = _sparse(self.form.summed, large).model.score(large)
            totals.update(zip(large, scores, strict=True))
        return np.array([totals[words] for words in sentences], dtype=float)

    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]:
        return [np.array(word_scores(self.form.summed, s, self._corners)) for s in sentences]

    @cached_property
    def _corners(self) -> Corners:
        return left_corners(self.form.summed)

    def best_tree(self, words: Sentence) -> Tree | None:
        if self._is_large(words):
            return _sparse(self.form.best, [words]).best_tree(words)
        return best_tree(self.form.best, words)

    def _is_large(self, words: Sentence) -> bool:
        rules = len(self.form.summed.binary)
        return rules >= MANY_RULES and rules * comb(len(words) + 1, 3) >= MUCH_WORK

    def sample_trees(self, words: Sentence, count: int, random: Random) -> list[Tree]:
        log_pi = semiring_inside(self.form.summed, words, LOG_SUM)
        choose = partial(draw, random)
        trees = [trace_back(self.form.summed, log_pi, {}, choose) for _ in range(count)]
        return [tree for tree in trees if tree]

    def log_weight(self, tree: Tree) -> float:
        return log_weight(self.form.summed, tree)

    def ranked_trees(
        self, words: Sentence, count: int, brackets: Collection[Span]
    ) -> Iterator[tuple[Tree, float]]:
        chart = semiring_inside(self.form.best, words, LOG_MAX)  # spares the search from dead ends
        open_spans = {span for span in chart if fits(span, brackets)}

        def allowed(A: str, i: int, j: int) -> bool:
            is_hidden = (i, j) in brackets and A.startswith(HELPER)
            return A in chart[i, j] and (i, j) in open_spans and not is_hidden

        return ranked_trees(self.form.best, words, allowed=allowed)

    def posteriors(self, words: Sentence) -> dict[Span, tuple[float, str | None]]:
        if self.score([words])[0] == -inf:
            return {}
        grammar = self._rescaled_for(words)
        pi = inside(grammar, words)
        beta = outside(grammar, pi)
        p = total(grammar, pi)
        found = {}
        for span, cell in pi.items():
            real = [A for A in cell if A in beta[span] and not A.startswith(HELPER)]
            shares = {A: beta[span][A] * cell[A] / p for A in real}
            found[span] = sum(shares.values(), 0.0), max(real, key=shares.__getitem__, default=None)
        return found

    def entropy(self, words: Sentence) -> float:
        """The log of the total weight, minus a tree's expected log weight."""
        grammar = self._rescaled_for(words)
        counts, entropy = expected_counts(grammar, [words])
        for table in ("start", "binary", "lexical"):
            weights = getattr(grammar, table)
            used = getattr(counts, table).items()
            entropy -= sum(count * log(weights[rule]) for rule, count in used if count)
        return max(entropy, 0.0)

    def _rescaled_for(self, words: Sentence) -> Grammar:
        """One factor on every word changes no posterior, and keeps a long sentence in range."""
        grammar = self.form.summed
        factor = exp(-self.score([words])[0] / len(words))
        lexical = {(A, w): factor * weight for w in words for A, weight in grammar.tags(w).items()}
        return Grammar(grammar.start, grammar.binary, lexical).indexed()

    def draw(self, random: Random, max_words: int) -> tuple[str, ...] | None:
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


def _sparse(grammar: Grammar, sentences: Sequence[Sentence]) -> "TensorParser":
    """The grammar as a ``SparseGrammar`` over the words of these sentences."""
    from clm_lite.batched.dense import symbol_names
    from clm_lite.batched.sparse import SparseGrammar
    from clm_lite.models.compositional import CompositionalModel
    from clm_lite.models.tensor_parser import TensorParser

    vocabulary = Vocabulary.from_sentences(sentences)
    model = CompositionalModel(vocabulary, SparseGrammar.from_grammar(grammar, vocabulary))
    phrases, tags = symbol_names(grammar)
    return TensorParser(model, None, phrases + tags)
