"""Word-by-word probabilities from a tensor PCFG ("Word by word").

``clm_lite.prefix`` fills a second chart from the bottom up. This takes the same sum from the top
down, which needs only one vector for each position: the symbols that are predicted to start there.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from clm_lite._support.scoring import Scores
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.inside import BatchChart, all_cells, inside
from clm_lite.batched.sample import symbol_masses
from clm_lite.batched.score import batches
from clm_lite.batched.spans import Batch, Ids


def left_corners(grammar: TensorGrammar) -> Tensor:
    """The weight of all chains of left children from A to B: (symbols, symbols)."""
    mass = symbol_masses(grammar, tolerance=1e-13).to(grammar.start.device)
    L = grammar.left_weights(mass) * (mass > 0)
    inner = L[:, : grammar.phrases].any(0).nonzero()[:, 0]  # only these can lie within a chain
    steps = L[inner][:, inner]
    within = torch.eye(len(inner)).to(L)
    while (steps > 1e-18).any():  # each round doubles the longest chain
        within += within @ steps
        steps = steps @ steps
    chains = torch.eye(grammar.symbols).to(L)
    chains[: grammar.phrases] += L + L[:, inner] @ within @ L[inner]
    return chains


@torch.no_grad()
def word_scores(grammar: TensorGrammar, corners: Tensor, sentences: Sequence[Ids]) -> list[Scores]:
    """For each sentence, each word's log probability given those before it, and then the end's."""
    found: dict[Ids, Scores] = {(): np.array([-np.inf])}
    for batch, members, _ in batches(grammar, [ids for ids in sentences if ids]):
        chart = inside(grammar, batch)
        log_prefixes, _ = _log_prefixes(grammar, corners, batch, chart)
        for index, ids in enumerate(members):
            totals = torch.cat([log_prefixes[index, : len(ids) + 1], chart.log_scores[index, None]])
            scores = torch.where(totals[1:].isfinite(), totals.diff(), -torch.inf)
            found[ids] = scores.cpu().numpy()
    return [found[tuple(ids)].copy() for ids in sentences]


@torch.no_grad()
def next_words(
    grammar: TensorGrammar, corners: Tensor, prefixes: Sequence[Ids], words: Ids
) -> Scores:
    """After possible prefixes of one length, each word's probability, and last the end's."""
    k = len(prefixes[0])
    longer = [(*ids, 0) for ids in prefixes]  # any word will do: we want what is predicted for it
    found: dict[Ids, Scores] = {}
    for batch, members, _ in batches(grammar, longer):
        chart = inside(grammar, batch)
        log_prefixes, predicted = _log_prefixes(grammar, corners, batch, chart)
        following = predicted[k :: k + 1, grammar.phrases :] @ grammar.lexicon[list(words)].T
        ends = following.new_zeros(len(members))
        if k > 0:
            rows = [batch.row(s, 0, k) for s in range(len(members))]
            scales = (chart.log_scales[rows] - log_prefixes[:, k]).exp()
            ends = all_cells(grammar, chart)[rows] @ grammar.start * scales
        found.update(zip(members, torch.column_stack([following, ends]).cpu().numpy(), strict=True))
    return np.array([found[ids] for ids in longer])


def _log_prefixes(
    grammar: TensorGrammar, corners: Tensor, batch: Batch, chart: BatchChart
) -> tuple[Tensor, Tensor]:
    """The log weight of all that begin with each sentence's first k words: (sentences, k).

    And the symbols that are predicted to start at each word: (words, symbols).
    """
    cells = all_cells(grammar, chart)
    lengths = batch.owners.bincount()
    first_words = lengths.cumsum(0) - lengths  # their places in the batch
    log_prefixes = cells.new_zeros(len(lengths), int(lengths.max()) + 1)
    predicted = cells.new_zeros(len(batch.words), grammar.symbols)  # given the words before
    predicted[first_words] = grammar.start @ corners

    for k in range(1, log_prefixes.shape[1]):
        active = torch.nonzero(lengths >= k)[:, 0]
        places = first_words[active] + k - 1
        p = (predicted[places, grammar.phrases :] * grammar.lexicon[batch.words[places]]).sum(1)
        log_prefixes[active, k] = log_prefixes[active, k - 1] + p.log()

        # A parent that was predicted at i, with a left child over (i, k), predicts its right child.
        active = active[(lengths[active] > k) & (p > 0)]
        if len(active) == 0:
            continue
        rows = active.new_tensor([[batch.row(s, i, k) for i in range(k)] for s in active.tolist()])
        starts = first_words[active, None] + torch.arange(k).to(rows)  # (active, k), like the rows
        log_weights = log_prefixes[active, :k] + chart.log_scales[rows]
        weights = (log_weights - log_prefixes[active, k, None]).exp()
        parents = weights[:, :, None] * predicted[starts, : grammar.phrases]
        right = grammar.predicted_right(parents, cells[rows])
        following = right[:, : grammar.phrases] @ corners[: grammar.phrases]
        following[:, grammar.phrases :] += right[:, grammar.phrases :]  # a tag starts no chain
        predicted[first_words[active] + k] = following
    return log_prefixes, predicted
