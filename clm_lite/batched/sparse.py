"""A grammar that lists its rules, for when it has thousands of symbols and few rules for each.

Numba takes half a second to import, so the methods import the modules that use it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Self, cast

import numpy as np
import torch
from torch import Tensor

from clm_lite.batched.dense import symbol_names
from clm_lite.batched.grammar import Combine, TensorGrammar
from clm_lite.batched.max_product import MaxProduct
from clm_lite.batched.spans import Batch, Ids
from clm_lite.batched.sparse_lists import Listed
from clm_lite.corpus import Vocabulary
from clm_lite.grammar import Grammar


@dataclass(frozen=True)
class SparseGrammar(TensorGrammar):
    """Binary rules, with a chain of unary rules between each child and the cell below it.

    A cell holds what a binary rule or the lexicon has just made. A chain leads from there up to a
    child, and children have numbers of their own. A child that needs no unary rule has a chain of
    weight 1. Scores sum over the chains, and a best tree takes the heaviest.
    """

    rules: Tensor  # (rules, 3): the parent, the left child and the right child
    rule_weights: Tensor  # (rules,)
    chains: Tensor  # (chains, 2): the child at the top, and the cell's symbol at the bottom
    chain_weights: Tensor  # (chains,)

    needs_cpu = True

    @cached_property
    def children(self) -> int:
        """How many numbers the children use."""
        numbers = torch.cat([self.rules[:, 1:].flatten(), self.chains[:, 0]])
        return int(numbers.max()) + 1 if len(numbers) else 0

    @classmethod
    def from_grammar(cls, grammar: Grammar, vocabulary: Vocabulary) -> "SparseGrammar":
        """A chapter's grammar, in float64. Symbols are numbered as in ``symbol_names``."""
        phrases, tags = symbol_names(grammar)
        parents = {A: number for number, A in enumerate(phrases)}
        columns = {tag: number for number, tag in enumerate(tags)}
        # A symbol that is both a phrase and a tag is one child, with a chain down to each.
        children = {A: number for number, A in enumerate(dict.fromkeys(phrases + tags))}
        chains = [(children[A], number) for number, A in enumerate(phrases + tags)]
        rules = {
            (parents[A], children[B], children[C]): weight
            for (A, B, C), weight in grammar.binary.items()
            if B in children and C in children
        }
        lexicon = np.zeros((len(vocabulary), len(tags)))
        for (tag, word), weight in grammar.lexical.items():
            if word in vocabulary:
                lexicon[vocabulary.encode([word])[0], columns[tag]] = weight
        as_weights = partial(torch.tensor, dtype=torch.float64)
        return cls(
            start=as_weights([grammar.start.get(A, 0.0) for A in phrases + tags]),
            lexicon=as_weights(lexicon),
            rules=torch.tensor(list(rules), dtype=torch.int64).view(-1, 3),
            rule_weights=as_weights(list(rules.values())),
            chains=torch.tensor(chains),
            chain_weights=as_weights([1.0] * len(chains)),
        )

    def apply_chains(self, cells: Tensor) -> Tensor:
        """From cells (n, symbols) to what they offer as children (n, children)."""
        top, bottom = self.chains.T
        terms = cells[:, bottom] * self.chain_weights
        return terms.new_zeros(len(cells), self.children).index_add(1, top, terms)

    def apply_rules(self, left: Tensor, right: Tensor) -> Tensor:
        A, B, C = self.rules.T
        terms = self.rule_weights * self.apply_chains(left)[:, B] * self.apply_chains(right)[:, C]
        return terms.new_zeros(len(left), self.phrases).index_add(1, A, terms)

    def left_outside(self, parents: Tensor, right: Tensor) -> Tensor:
        return TensorGrammar.left_outside(self._below(parents), parents, right)

    def right_outside(self, parents: Tensor, left: Tensor) -> Tensor:
        return TensorGrammar.right_outside(self._below(parents), parents, left)

    def _below(self, parents: Tensor) -> Self:
        """Only the rules of those parents that have some weight, and the chains under them."""
        used = parents.any(0)[self.rules[:, 0]]
        rules = self.rules[used]
        under = (
            torch.bincount(rules[:, 1:].flatten(), minlength=self.children)[self.chains[:, 0]] > 0
        )
        return replace(
            self,
            rules=rules,
            rule_weights=self.rule_weights[used],
            chains=self.chains[under],
            chain_weights=self.chain_weights[under],
        )

    def combiner(self, batch: Batch) -> Combine:
        from clm_lite.batched.sparse_chart import SparseChart

        if self.rule_weights.requires_grad or self.chain_weights.requires_grad:
            return super().combiner(batch)  # the loops give no gradient by a rule
        return SparseChart(self.listed, batch, roots_only=False)

    def for_scores(self) -> TensorGrammar:
        phrases = self.start.new_tensor([self.listed.root_scale, 0.0])
        start = torch.cat([phrases, self.start[self.phrases :]])
        return _RootsOnly(start, self.lexicon, self.listed)

    def plan(self, sentences: Sequence[Ids], extra: int) -> Iterator[list[int]]:
        """One chart's lanes at a time. The longest sentences go first, so few lanes lie idle."""
        from clm_lite.batched.sparse_chart import lanes_for

        waiting = sorted(range(len(sentences)), key=lambda index: len(sentences[index]))
        while waiting:
            longest = len(sentences[waiting[-1]])
            lanes = lanes_for(self.listed, longest)
            yield waiting[-lanes:]
            del waiting[-lanes:]

    def max_product(self) -> MaxProduct:
        from clm_lite.batched.sparse_viterbi import max_product

        return cast(MaxProduct, max_product(self.listed))  # it has its own chart

    @cached_property
    def listed(self) -> Listed:
        tables = self.start, self.rules, self.rule_weights, self.chains, self.chain_weights
        return _listed(self.phrases, *tables)


@lru_cache(maxsize=2)
def _listed(phrases: int, *tables: Tensor) -> Listed:
    """Tensors hash by identity, so copies of a grammar that differ in their lexicon share this."""
    return Listed(phrases, *(table.numpy(force=True) for table in tables))


@dataclass(frozen=True)
class _RootsOnly(TensorGrammar):
    """Has two phrase symbols, "root" and "other", which spares copying thousands for each span."""

    listed: Listed

    def combiner(self, batch: Batch) -> Combine:
        from clm_lite.batched.sparse_chart import SparseChart

        return SparseChart(self.listed, batch, roots_only=True)
