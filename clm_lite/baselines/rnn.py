"""An Elman network that reads each sentence on its own (chapter 9)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout
from torch.nn.utils.rnn import PackedSequence

from clm_lite._support.devices import training_device
from clm_lite._support.stopping import Epochs
from clm_lite._support.training import Halving, Linear, fit, seeded
from clm_lite.baselines.network import Carried, Network
from clm_lite.corpus import UNKNOWN, Sentence, Vocabulary
from clm_lite.formats.model_file import Fields, Tensors


@dataclass(frozen=True)
class RnnSettings:
    """The size is the paper's."""

    hidden: int = 400
    epochs: Epochs = 20  # at most
    # The rate is halved after a pass that does not help, so many times, and then training stops.
    # With None, it falls steadily to zero at the end of the last pass.
    halvings: int | None = 3
    rate: float = 0.004
    batch_size: int = 32
    dropout: float = 0.0
    seed: int = 0


class Rnn(Network):
    """state = sigmoid(word vector + R state), and then a softmax over the next word."""

    kind = "rnn"

    def __init__(self, vocabulary: Vocabulary, hidden: int) -> None:
        super().__init__(vocabulary)
        self.vectors = nn.Parameter(0.1 * torch.randn(self.mark + 1, hidden))
        self.recurrent = nn.Linear(hidden, hidden)
        self.output = nn.Linear(hidden, self.mark + 1)

    @classmethod
    def from_record(cls, fields: Fields, tensors: Tensors) -> Self:
        return cls._with_weights(fields, tensors, hidden=tensors["vectors"].shape[1])

    def states(self, previous: PackedSequence, drop: float, carried: Carried) -> Tensor:
        """``previous`` lists the tokens one time step after another, longest sentence first."""
        sizes = previous.batch_sizes.tolist()
        inputs = dropout(self.vectors.index_select(0, previous.data), drop)
        state = carried.get(0, inputs.new_zeros(sizes[0], inputs.shape[1]))  # (sentences, hidden)
        states = []
        for step in inputs.split(sizes):
            # Centring the state on 0 only shifts the biases: the model is the same.
            state = torch.sigmoid(step + self.recurrent(state[: len(step)])) - 0.5
            states.append(state)
        carried[0] = state
        return dropout(torch.cat(states), drop)


def train_rnn(
    train: Sequence[Sentence],
    valid: Sequence[Sentence],
    settings: RnnSettings,
    vocabulary: Vocabulary | None = None,  # by default, the words of ``train``
) -> Rnn:
    """Train by Adam, and return the weights of the pass that scored ``valid`` best."""
    skip_unknown = not any(UNKNOWN in sentence for sentence in train)  # it cannot be learned
    with seeded(settings.seed):
        model = Rnn(vocabulary or Vocabulary.from_sentences(train), settings.hidden)
        model.to(training_device())
        optimizer = torch.optim.Adam(model.parameters(), settings.rate, fused=True)

        def add_gradients(sentences: list[Sentence]) -> None:
            log_p, _, _ = model(sentences, settings.dropout)
            (-log_p.sum() / settings.batch_size).backward()

        def judge(rnn: Rnn) -> float:
            return rnn.score(valid, skip_unknown).sum()

        schedule = Linear() if settings.halvings is None else Halving(settings.halvings)
        return fit(model, optimizer, train, add_gradients, judge, settings, "RNN", schedule)
