"""EM for the energies on a grammar that is too large to run at every E-step.

The grammar is run once. Its symbols are then summed out, which leaves two numbers for each split:
its share of the span's inside weight, and its probability given that the span is in the tree. Each
set of numbers is a grammar of one symbol for that sentence, and the E-step adds the energies to
those. It is exact when the energies are zero. Otherwise it misses that the choice of one split,
through the symbols, changes the chances of another.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from clm_lite._support.progress import progress
from clm_lite.batched.composers import Composer, PaperComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.em import Expectations
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.inside import inside, split_posteriors
from clm_lite.batched.score import batches
from clm_lite.batched.spans import Batch, Ids


class CollapsedGrammar:
    """A grammar on some sentences. Those without a tree are left out of every E-step."""

    def __init__(self, grammar: TensorGrammar, sentences: Sequence[Ids]) -> None:
        words = len(grammar.lexicon)
        ones = grammar.start.new_ones
        self.one_symbol = DenseGrammar(ones(2), ones(words, 1), ones(1, 2, 2))
        no_energies = PaperComposer.random(words, dim=1).to(grammar.start).requires_grad_(False)
        no_energies.u.zero_()
        #: For each sentence and width from 2, the logs of both numbers: (2, spans, splits).
        self.splits: dict[Ids, list[Tensor]] = {}
        planned = list(batches(grammar, sentences))
        for batch, members, _ in progress(planned, "the grammar's charts"):
            chart = inside(grammar.for_scores(), batch, no_energies, track_splits=True)
            found: dict[Ids, list[Tensor]] = {ids: [] for ids in members}
            levels = zip(batch.levels, chart.mixing, split_posteriors(chart), strict=True)
            for level, mixing, posteriors in levels:
                given_span = (posteriors / posteriors.sum(1, keepdim=True)).nan_to_num()
                logs = torch.stack([mixing, given_span]).log()
                spans = [max(0, len(ids) - level.width + 1) for ids in members]
                for ids, part in zip(members, logs.split(spans, dim=1), strict=True):
                    if len(ids) >= level.width:
                        found[ids].append(part)
            for ids, score in zip(members, chart.log_scores.tolist(), strict=True):
                if score > -torch.inf:
                    self.splits[ids] = found[ids]

    def e_step(self, composer: Composer, sentences: Sequence[Ids]) -> Iterator[Expectations]:
        """As ``em.e_step``, for some of the sentences that it was made on."""
        parsed = [ids for ids in sentences if ids in self.splits]
        for batch, members, repeats in batches(self.one_symbol, parsed, composer):
            yield self.expectations(composer, batch, members, repeats)

    def expectations(
        self, composer: Composer, batch: Batch, members: Sequence[Ids], repeats: Tensor
    ) -> Expectations:
        """The E-step for one batch, whose sentences occur ``repeats`` times each."""
        logs = []
        for level in batch.levels:
            long_enough = [ids for ids in members if len(ids) >= level.width]
            logs.append(torch.cat([self.splits[ids][level.width - 2] for ids in long_enough], 1))
        with torch.no_grad():
            composed = inside(self.one_symbol, batch, composer, hints=[both[0] for both in logs])
        hints = [both[1] - energies for both, energies in zip(logs, composed.energies, strict=True)]
        trees = inside(self.one_symbol, batch, track_splits=True, hints=hints)
        counts = split_posteriors(trees, repeats)
        return Expectations(batch, repeats[batch.owners], counts, composed.mixing)
