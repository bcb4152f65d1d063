"""The forest of one sentence under any kind of tensor grammar.

As in ``clm_lite.decode``, the energies come from the summing inside pass and are then constants.
A symbol is its number here, and an item (A, i, j) is the symbol A over the span (i, j).
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import inf
from random import Random
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot

from clm_lite.batched.composers import Composer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.inside import BatchChart, all_cells, inside, split_posteriors
from clm_lite.batched.max_product import Item, Logs, MaxProduct, Viterbi, best_of, to_logs
from clm_lite.batched.score import gradients
from clm_lite.batched.spans import Batch
from clm_lite.corpus import Vocabulary, Words
from clm_lite.formats.normal_form import HELPER, NormalForm
from clm_lite.models.forest import Forest, Posteriors
from clm_lite.ranking import Way, best_first
from clm_lite.trees import Branch, Leaf, Span, Tree, subtrees


@dataclass(frozen=True)
class NamedGrammar:
    """What all of a model's forests share: a grammar in float64, its words and symbols' names."""

    grammar: TensorGrammar
    vocabulary: Vocabulary
    names: Sequence[str]
    form: NormalForm | None = None
    best: TensorGrammar | None = None  # ``form.best``, if the grammar's weights are the form's own

    @cached_property
    def is_real(self) -> NDArray[np.bool_]:
        """(symbols,): whether each is the user's, and no helper."""
        return np.array([not name.startswith(HELPER) for name in self.names])

    @cached_property
    def for_best_trees(self) -> tuple[Logs, Logs, MaxProduct]:
        """The start weights, the lexicon and the rules, in log space."""
        grammar = self.best or self.grammar
        # A folded rule sums several unary chains, but a tree has only one of them.
        if self.form and not self.best:
            grammar = grammar.to(device="cpu")
            best = DenseGrammar.from_grammar(self.form.best, self.vocabulary)
            summed = DenseGrammar.from_grammar(self.form.summed, self.vocabulary)
            lexicon = grammar.lexicon * (best.lexicon / summed.lexicon).nan_to_num()
            rules = grammar.rule_table() * (best.rules / summed.rules).nan_to_num()
            grammar = DenseGrammar(grammar.start, lexicon, rules)
        return to_logs(grammar.start), to_logs(grammar.lexicon), grammar.max_product()


class TensorForest(Forest):
    """With the composer's energies if there is one. Every tree's log weight loses ``log_z``."""

    def __init__(
        self, named: NamedGrammar, words: Words, composer: Composer | None = None, log_z: float = 0
    ) -> None:
        super().__init__(words, named.form)
        self.named = named
        self.grammar = named.grammar
        self.composer = composer
        self.ids = named.vocabulary.encode(words)
        #: The part of the log weight that every tree has: Z, and the words' energies.
        self.shared = -log_z
        if composer is not None:
            self.shared -= float(composer.leaves(self.batch.words)[1].sum())

    @cached_property
    def batch(self) -> Batch:
        return Batch([self.ids], self.grammar.start.device)

    @cached_property
    @torch.no_grad()
    def chart(self) -> BatchChart:
        return inside(self.grammar, self.batch, self.composer)

    @cached_property
    @torch.no_grad()
    def energies_by_width(self) -> list[Logs]:
        """From width 2 on: (spans, splits). A chart that is good only for scores has them too."""
        n = len(self.ids)
        if self.composer is None:
            return [np.zeros((n - splits, splits)) for splits in range(1, n)]
        small = self.grammar.for_scores()
        chart = self.chart if small is self.grammar else inside(small, self.batch, self.composer)
        return [energies.numpy(force=True) for energies in chart.energies]

    def energies(self, i: int, j: int) -> Logs:
        """The energy of each split of the span: (splits,)."""
        return self.energies_by_width[j - i - 2][i]

    def derivations(self, count: int, brackets: Collection[Span]) -> Iterator[tuple[Tree, float]]:
        start, _, _ = self.named.for_best_trees
        names = self.named.names
        chart = self._viterbi(brackets)
        n = len(self.words)

        @cache
        def ways(item: Item | None) -> list[Way]:
            """``count`` trees can use no more than ``count`` of an item's derivations."""
            if item is None:  # above the root
                roots = start + chart.cell(0, n)
                steps = [(roots[A], [(A, 0, n)]) for A in best_of(roots, count)]
            else:
                steps = chart.steps(*item, count)
            return [Way(weight, partial(build, item), parts) for weight, parts in steps]

        def build(item: Any, *parts: Tree) -> Tree:
            if len(parts) == 1:  # the step to the root, or a sparse grammar's chain
                return parts[0]
            A, i, _ = item
            return Branch(names[A], *parts) if parts else Leaf(names[A], self.words[i])

        try:
            for tree, log_weight in best_first(None, ways):
                yield tree, float(log_weight + self.shared)
        finally:  # the search refers to itself, and would keep a large chart until a collection
            vars(chart).clear()

    def _viterbi(self, brackets: Collection[Span]) -> Viterbi:
        _, lexicon, rules = self.named.for_best_trees
        leaves = np.full((len(self.ids), self.grammar.symbols), -inf)
        leaves[:, self.grammar.phrases :] = lexicon[list(self.ids)]
        allowed = dict.fromkeys(brackets, self.named.is_real) if brackets else {}
        return getattr(rules, "chart", Viterbi)(rules, leaves, self.energies, allowed)

    def draw(self, count: int, random: Random) -> list[Tree]:
        names = self.named.names
        every_cell = all_cells(self.grammar, self.chart)

        def cells(spans: Sequence[Span]) -> tuple[Tensor, Tensor]:
            """The spans' rescaled inside weights (spans, symbols), and their log scales."""
            rows = [self.batch.row(0, i, j) for i, j in spans]
            return every_cell[rows], self.chart.log_scales[rows]

        @cache
        def splits_of(A: int, i: int, j: int) -> tuple[Tensor, Tensor, Tensor]:
            """For each split: A with the split's weight, the left cell and the right cell."""
            left, left_scales = cells([(i, k) for k in range(i + 1, j)])
            right, right_scales = cells([(k, j) for k in range(i + 1, j)])
            log_weights = left_scales + right_scales - left.new_tensor(self.energies(i, j))
            parents = left.new_zeros(j - i - 1, self.grammar.phrases)
            parents[:, A] = (log_weights - log_weights.max()).exp()
            return parents, left, right

        @cache
        def left_weights(item: Item) -> Tensor:
            """(splits, symbols): the weight of each split with each left child."""
            parents, left, right = splits_of(*item)
            return left * self.grammar.left_outside(parents, right)

        @cache
        def right_weights(item: Item, split: int, B: int) -> Tensor:
            """(symbols,): the weight of each right child, once the split and B are chosen."""
            parents, _, right = (rows[split, None] for rows in splits_of(*item))
            only_B = one_hot(torch.tensor([B]), self.grammar.symbols).to(right)
            return right * self.grammar.right_outside(parents, only_B)

        def grow(item: Item) -> Tree:
            A, i, j = item
            if j == i + 1:
                return Leaf(names[A], self.words[i])
            split, B = divmod(_draw(random, left_weights(item)), self.grammar.symbols)
            C = _draw(random, right_weights(item, split, B))
            k = i + 1 + split
            return Branch(names[A], grow((B, i, k)), grow((C, k, j)))

        [top], _ = cells([(0, len(self.ids))])
        roots = self.grammar.start * top
        return [grow((_draw(random, roots), 0, len(self.ids))) for _ in range(count)]

    def weigh(self, derivation: Tree) -> float:
        phrases = self.grammar.phrases
        numbers = {(name, phrases <= A): A for A, name in enumerate(self.named.names)}
        symbol = {}
        for (i, *_, j), part in subtrees(derivation):
            if (part.label, j == i + 1) not in numbers:
                return -inf
            symbol[i, j] = numbers[part.label, j == i + 1]

        total = self.grammar.start[symbol[0, len(self.ids)]].log()
        for node, _ in subtrees(derivation):
            match node:
                case (i, j):
                    total += self.grammar.lexicon[self.ids[i], symbol[i, j] - phrases].log()
                case (i, k, j):
                    B, C = torch.tensor([[symbol[i, k]], [symbol[k, j]]])
                    total += _rule_weights(self.grammar, B, C)[0, symbol[i, j]].log()
                    total -= self.energies(i, j)[k - i - 1]
        return float(total) + self.shared

    @torch.enable_grad()
    def posteriors(self) -> Posteriors:
        lexicon = self.grammar.lexicon.detach().requires_grad_()
        chart = inside(replace(self.grammar, lexicon=lexicon), self.batch, self.composer)
        if chart.log_scores[0] == -inf:
            return {}
        outsides = torch.autograd.grad(chart.log_scores[0], chart.values)
        found = {}
        for width, (pi, beta) in enumerate(zip(chart.values, outsides, strict=True), start=1):
            by_symbol = self.grammar.over_all_symbols(pi.detach() * beta, width)
            for i, real in enumerate(by_symbol.cpu().numpy() * self.named.is_real):
                label = self.named.names[real.argmax()] if real.any() else None
                found[i, i + width] = float(real.sum()), label
        return found

    @torch.enable_grad()
    def entropy(self) -> float:
        """The log total, minus a tree's expected log weight. Both leave out what is ``shared``."""
        _check_rules_are_products(self.grammar)
        frozen = [-energies for energies in self.chart.energies] or None
        by_weight, entropy = gradients(self.grammar, [self.ids], hints=lambda *_: frozen)
        for name, weights in self.grammar.weights().items():
            expected_counts = weights * by_weight[name]
            entropy -= float(torch.xlogy(expected_counts, weights).sum())
        if frozen:
            chart = inside(self.grammar, self.batch, track_splits=True, hints=frozen)
            for posteriors, log_weights in zip(split_posteriors(chart), frozen, strict=True):
                entropy -= float((posteriors * log_weights).sum())
        return max(entropy, 0.0)


def _rule_weights(grammar: TensorGrammar, left: Tensor, right: Tensor) -> Tensor:
    """The weights (n, phrases) of the rules whose children are ``left`` and ``right`` (n,)."""
    units = partial(one_hot, num_classes=grammar.symbols)
    return grammar.apply_rules(units(left).to(grammar.start), units(right).to(grammar.start))


def _check_rules_are_products(grammar: TensorGrammar) -> None:
    """Only then is a tree's log weight a sum of the logs of entries, and squares carry over."""
    squared = replace(grammar, **{name: table**2 for name, table in grammar.weights().items()})
    symbols = torch.arange(grammar.symbols)
    children = symbols, symbols.roll(1)
    if not _rule_weights(squared, *children).allclose(_rule_weights(grammar, *children) ** 2):
        raise NotImplementedError(
            f"a {type(grammar).__name__} has no tree entropy: that needs each rule's weight to be "
            "a product of entries of the tables"
        )


def _draw(random: Random, weights: Tensor) -> int:
    """The flat position of one of some weights, drawn in proportion to it."""
    running = weights.cpu().numpy().cumsum()
    return int(running.searchsorted(random.random() * running[-1], side="right"))
