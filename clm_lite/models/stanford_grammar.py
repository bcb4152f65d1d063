"""The Stanford parser's English PCFG as a ``SparseGrammar``, made anew for the words at hand."""

from collections import defaultdict
from dataclasses import replace
from heapq import heappop, heappush

import numpy as np
import torch

from clm_lite.batched.sparse import SparseGrammar
from clm_lite.corpus import Vocabulary
from clm_lite.formats.stanford_file import StanfordTables
from clm_lite.formats.stanford_lexicon import StanfordLexicon

ROOT = "ROOT"  # each of its rules joins a phrase to the end mark's tag, so they are start weights

Chain = tuple[int, ...]  # the symbols of a chain of unary rules, from the bottom up


def best_chains(tables: StanfordTables, bottoms: list[int]) -> dict[Chain, float]:
    """The best chain from each of ``bottoms`` to each symbol above it, with its log weight.

    No unary rule weighs more than 1, so Dijkstra's algorithm finds them. A symbol is above itself.
    """
    parents = defaultdict(list)
    for parent, child, log_weight in tables.unary.tolist():
        parents[int(child)].append((int(parent), log_weight))
    chains = {}
    for bottom in bottoms:
        reached = set()
        waiting: list[tuple[float, Chain]] = [(0.0, (bottom,))]
        while waiting:
            cost, path = heappop(waiting)
            if path[-1] not in reached:
                reached.add(path[-1])
                chains[path] = -cost
                for parent, log_weight in parents[path[-1]]:
                    heappush(waiting, (cost - log_weight, (*path, parent)))
    return chains


class StanfordGrammar:
    """``rules`` is the grammar with no words. Its children are numbered as the file's symbols."""

    def __init__(self, tables: StanfordTables) -> None:
        self.lexicon = StanfordLexicon(tables)
        numbers = {name: number for number, name in enumerate(tables.symbols)}
        is_root = tables.binary[:, 0] == numbers[ROOT]
        binary = tables.binary[~is_root]
        phrases, parents = np.unique(binary[:, 0].astype(int), return_inverse=True)
        #: The file's number for each symbol of a cell.
        self.symbols = [*phrases.tolist(), *(numbers[tag] for tag in tables.tags)]
        in_cell = {symbol: number for number, symbol in enumerate(self.symbols)}

        self.paths = best_chains(tables, self.symbols)
        chains = torch.tensor([(path[-1], in_cell[path[0]]) for path in self.paths])
        chain_weights = torch.from_numpy(np.exp(list(self.paths.values())))
        #: The weight of each child as the whole sentence.
        self.roots = torch.zeros(len(tables.symbols), dtype=torch.float64)
        for _, child, _, log_weight in tables.binary[is_root]:
            self.roots[int(child)] = np.exp(log_weight)
        self.rules = SparseGrammar(
            start=self._start(chains, chain_weights),
            lexicon=chain_weights.new_zeros(0, len(tables.tags)),
            rules=torch.from_numpy(np.column_stack([parents, binary[:, 1:3].astype(int)])),
            rule_weights=torch.from_numpy(np.exp(binary[:, 3])),
            chains=chains,
            chain_weights=chain_weights,
        )

    def with_probabilities(self, vocabulary: Vocabulary) -> SparseGrammar:
        """The parser's own grammar over some of its lexicon's entries."""
        rows = [self.lexicon.probabilities(entry) for entry in vocabulary.words]
        return replace(self.rules, lexicon=torch.from_numpy(np.stack(rows)))

    def with_dictionary(self, vocabulary: Vocabulary) -> SparseGrammar:
        """As in the authors' last version: a word's tags, and the chains above them, weigh 1."""
        grammar = self.with_probabilities(vocabulary)
        is_above_tag = grammar.chains[:, 1] >= grammar.phrases
        chain_weights = grammar.chain_weights.masked_fill(is_above_tag, 1.0)
        return replace(
            grammar,
            start=self._start(grammar.chains, chain_weights),
            lexicon=(grammar.lexicon > 0).double(),
            chain_weights=chain_weights,
        )

    def _start(self, chains: torch.Tensor, chain_weights: torch.Tensor) -> torch.Tensor:
        """Each symbol's start weight, summed over the chains from it to a child of the root."""
        top, bottom = chains.T
        start = chain_weights.new_zeros(len(self.symbols))
        return start.index_add(0, bottom, self.roots[top] * chain_weights)
