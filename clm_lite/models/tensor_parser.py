"""Trees, posteriors and phrase vectors from any kind of tensor grammar, with energies frozen."""

from collections.abc import Collection, Iterator
from functools import cached_property
from math import inf
from random import Random

import numpy as np
import torch
from numpy.typing import NDArray

from clm_lite.batched.decode import Decoder
from clm_lite.batched.dense import DenseGrammar, symbol_names
from clm_lite.batched.forest import Forest, rule_weights
from clm_lite.brackets import fits
from clm_lite.corpus import Sentence
from clm_lite.formats.normal_form import HELPER, NormalForm
from clm_lite.models.compositional import CompositionalModel
from clm_lite.trees import Span, Tree, subtrees


class TensorParser:
    """A ``Parser``. The symbols are those of ``form``, or ``names``, or else just numbered."""

    def __init__(
        self, model: CompositionalModel, form: NormalForm | None, names: list[str] | None = None
    ) -> None:
        self.model = model
        self.form = form
        self.grammar, self.composer = model.in_float64()
        phrases = [f"N{number}" for number in range(self.grammar.phrases)]
        tags = [f"T{number}" for number in range(self.grammar.tags)]
        if form:
            phrases, tags = symbol_names(form.summed)
        if (len(phrases), len(tags)) != (self.grammar.phrases, self.grammar.tags):
            raise ValueError("its rules do not match its tensors")
        self.names = names or phrases + tags
        self._is_real = np.array([not name.startswith(HELPER) for name in self.names])

    def best_tree(self, words: Sentence) -> Tree | None:
        return next((tree for tree, _ in self.ranked_trees(words, 1, ())), None)

    def ranked_trees(
        self, words: Sentence, count: int, brackets: Collection[Span]
    ) -> Iterator[tuple[Tree, float]]:
        def allowed(i: int, j: int) -> NDArray[np.bool_] | bool:
            if (i, j) in brackets:
                return self._is_real[: self.grammar.phrases]
            return fits((i, j), brackets)

        forest = self._forest(words)
        shared = self._shared_log_weight(forest)
        for tree, log_weight in self._decoder.ranked_trees(forest, words, count, allowed):
            yield tree, float(log_weight + shared)

    def sample_trees(self, words: Sentence, count: int, random: Random) -> list[Tree]:
        return self._forest(words).sample_trees(words, self.names, count, random)

    def log_weight(self, tree: Tree) -> float:
        phrases = self.grammar.phrases
        numbers = {(name, number >= phrases): number for number, name in enumerate(self.names)}
        symbol = {}
        for (i, *_, j), part in subtrees(tree):
            if (part.label, j == i + 1) not in numbers:
                return -inf
            symbol[i, j] = numbers[part.label, j == i + 1]

        forest = self._forest(tree.words)
        total = self.grammar.start[symbol[0, len(tree.words)]].log()
        for node, _ in subtrees(tree):
            match node:
                case (i, j):
                    total += self.grammar.lexicon[forest.ids[i], symbol[i, j] - phrases].log()
                case (i, k, j):
                    B, C = torch.tensor([[symbol[i, k]], [symbol[k, j]]])
                    total += rule_weights(self.grammar, B, C)[0, symbol[i, j]].log()
                    total -= forest.energies(i, j)[k - i - 1]
        return float(total) + self._shared_log_weight(forest)

    def posteriors(self, words: Sentence) -> dict[Span, tuple[float, str | None]]:
        found = {}
        for span, by_symbol in self._forest(words).posteriors().items():
            real = by_symbol.numpy() * self._is_real
            label = self.names[real.argmax()] if real.any() else None
            found[span] = float(real.sum()), label
        return found

    def entropy(self, words: Sentence) -> float:
        return self._forest(words).entropy()

    def vector(self, words: Sentence) -> NDArray[np.float64] | None:
        """The phrase's vector, or None if no symbol covers it."""
        chart = Forest(self.grammar, self.model.vocabulary.encode(words), self.composer).chart
        return chart.vectors[-1][0].numpy() if chart.values[-1].any() else None

    def _forest(self, words: Sentence) -> Forest:
        composer = self.composer if self.model.has_energies(words) else None
        return Forest(self.grammar, self.model.vocabulary.encode(words), composer)

    def _shared_log_weight(self, forest: Forest) -> float:
        """The part of the log weight that every tree has: the words' energies, and Z."""
        log_weight = -(self.model.log_z or 0.0)
        if forest.composer is not None:
            _, energies = forest.composer.leaves(forest.batch.words)
            log_weight -= float(energies.sum())
        return log_weight

    @cached_property
    def _decoder(self) -> Decoder:
        """A folded rule sums several unary chains, but the best tree has only the heaviest."""
        if self.form is None:
            return Decoder(self.grammar, self.names)
        best = DenseGrammar.from_grammar(self.form.best, self.model.vocabulary)
        summed = DenseGrammar.from_grammar(self.form.summed, self.model.vocabulary)
        lexicon = self.grammar.lexicon * (best.lexicon / summed.lexicon).nan_to_num()
        rules = self.grammar.rule_table() * (best.rules / summed.rules).nan_to_num()
        return Decoder(DenseGrammar(self.grammar.start, lexicon, rules), self.names)
