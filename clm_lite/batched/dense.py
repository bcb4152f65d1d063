"""A grammar that keeps a weight for every possible rule (chapter 8)."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from clm_lite.batched.grammar import Combine, TensorGrammar
from clm_lite.batched.products import row_times_matrix
from clm_lite.batched.spans import Batch, Level
from clm_lite.batched.table import Table
from clm_lite.corpus import Vocabulary
from clm_lite.grammar import Grammar


@dataclass(frozen=True)
class DenseGrammar(TensorGrammar):
    """``rules[A, B, C]`` weighs A -> B C."""

    rules: Tensor  # (phrases, symbols, symbols)

    def apply_rules(self, left: Tensor, right: Tensor) -> Tensor:
        return torch.einsum("nB,ABC,nC->nA", left, self.rules, right)

    @classmethod
    def rule_shapes(cls, phrases: int, symbols: int) -> dict[str, tuple[int, ...]]:
        return {"rules": (phrases, symbols, symbols)}

    def rule_table(self) -> Tensor:
        return self.rules

    def combiner(self, batch: Batch) -> Combine:
        return _BlockCombiner(self, batch)

    def footprint(self) -> tuple[int, int]:
        return 3 * self.phrases + 12, 3 * self.phrases**2 + 4 * self.tags

    @classmethod
    def from_grammar(
        cls,
        grammar: Grammar,
        vocabulary: Vocabulary,
        dtype: torch.dtype = torch.float64,
        device: torch.device | str = "cpu",
    ) -> "DenseGrammar":
        """The tensors of a chapter's grammar. Symbols are numbered as in ``symbol_names``."""
        phrases, tags = symbol_names(grammar)
        symbols = phrases + tags
        numbers = defaultdict(list)  # a symbol that is both a phrase and a tag has two
        for number, symbol in enumerate(symbols):
            numbers[symbol].append(number)

        start = torch.tensor([grammar.start.get(A, 0.0) for A in symbols], dtype=dtype)
        lexicon = np.zeros((len(vocabulary), len(tags)))  # torch is slow to set single entries
        for (tag, word), weight in grammar.lexical.items():
            if word in vocabulary:
                [row] = vocabulary.encode([word])
                lexicon[row, numbers[tag][-1] - len(phrases)] = weight
        rules = np.zeros((len(phrases), len(symbols), len(symbols)))
        for (A, B, C), weight in grammar.binary.items():
            for left, right in product(numbers[B], numbers[C]):
                rules[numbers[A][0], left, right] = weight
        return cls(start, torch.from_numpy(lexicon), torch.from_numpy(rules)).to(dtype, device)


def symbol_names(grammar: Grammar) -> tuple[list[str], list[str]]:
    """The phrase symbols and the tags of a chapter's grammar. Neither list is ever empty."""
    phrases = sorted({A for A, _, _ in grammar.binary})
    tags = sorted({A for A, _ in grammar.lexical})
    return phrases or ["<no phrase>"], tags or ["<no tag>"]


class _BlockCombiner:
    """The rules fall into four blocks, by whether each child is a word or a longer span.

    A span's first and last splits have a word on one side. Those in between join two phrases.
    """

    def __init__(self, grammar: DenseGrammar, batch: Batch) -> None:
        self.phrases = grammar.phrases
        sizes = [grammar.phrases, grammar.tags]
        phrase_first, tag_first = grammar.rules.split(sizes, dim=1)
        phrase_phrase, phrase_tag = phrase_first.split(sizes, dim=2)
        tag_phrase, tag_tag = tag_first.split(sizes, dim=2)
        self.tag_tag = tag_tag.permute(1, 2, 0).flatten(1)  # (B, C * A)
        self.phrase_phrase = phrase_phrase.flatten(1).T  # (B * C, A)
        self.any_parent = phrase_phrase.detach().sum(0)  # (B, C)
        # (2, tag, other child, A): with the tag on the left, and with the tag on the right
        self.tag_rules = torch.stack([tag_phrase.permute(1, 2, 0), phrase_tag.permute(2, 1, 0)])
        self.table = Table(batch.size)

    def __call__(
        self, level: Level, below: Tensor, weight: Tensor, want_mass: bool
    ) -> tuple[Tensor, Tensor | None]:
        if level.width == 2:
            self.tags = below  # (words, tags)
            left, right = torch.embedding(below, level.shorter.T)
            cells = row_times_matrix(right, (left @ self.tag_tag).view(*left.shape, -1))
            return weight * cells, cells.detach().sum(1, keepdim=True)

        self.update_word_rules(level)
        ends = slice(None, None, level.width - 2)  # the first split and the last
        siblings = torch.embedding(below, level.shorter.flip(1))  # (spans, 2, phrases)
        weighted = (weight[:, ends, None] * siblings).flatten(1)
        cells = row_times_matrix(weighted, self.word_rules.view(len(weight), -1, self.phrases))

        mass = torch.empty_like(weight) if want_mass else None
        if level.width == 3:
            self.two_word_cells = below  # no split joins two phrases yet
        else:
            left, right = self.phrase_children(level, below)
            # Sum over the splits first, and then apply the rules only once.
            pairs = torch.bmm((weight[:, :, None] * left).mT, right)  # (spans, B, C)
            cells = torch.addmm(cells, pairs.flatten(1), self.phrase_phrase)
            if want_mass:
                mass = (left.detach() @ self.any_parent).mul_(right.detach()).sum(2)
        if mass is not None:
            mass[:, ends] = (siblings.detach() * self.word_totals.view_as(siblings)).sum(2)
        return cells, mass

    def update_word_rules(self, level: Level) -> None:
        """Find the matrices (spans * 2, other child * A) of each span's first and last word.

        A word turns its block of rules into one matrix, which serves every span that starts or
        ends with it. So after width 3, a span takes them from the two spans one word shorter.
        """
        if level.width == 3:
            end_words = torch.stack([level.left[:, 0], level.right[:, -1]])  # (2, spans)
            by_side = torch.embedding(self.tags, end_words) @ self.tag_rules.flatten(2)
            self.word_rules = by_side.transpose(0, 1).flatten(0, 1)
            self.word_totals = self.word_rules.detach().view(-1, self.phrases, self.phrases).sum(2)
            self.sides = torch.arange(2, device=end_words.device)
        else:
            rows = torch.add(self.sides, level.shorter, alpha=2).view(-1)
            self.word_rules = self.word_rules.index_select(0, rows)
            self.word_totals = self.word_totals.index_select(0, rows)

    def phrase_children(self, level: Level, below: Tensor) -> tuple[Tensor, Tensor]:
        """The children's cells (spans, splits, phrases). A word's are zero."""
        if level.width == 4:  # the table's first use, so it lacks the narrower spans
            words = below.new_zeros(len(self.tags), self.phrases)
            below = torch.cat([words, self.two_word_cells, below])
        return self.table.children(below[None], level)
