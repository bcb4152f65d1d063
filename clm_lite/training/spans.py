"""Training a span parser: raise p(tree | words) for each given tree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import torch
from torch import Tensor

from clm_lite._support.devices import training_device
from clm_lite._support.stopping import is_interrupted
from clm_lite._support.training import Schedule, fit, seeded
from clm_lite.corpus import Words
from clm_lite.formats.limits import Limits
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.formats.text import Text, check_lengths
from clm_lite.models.spans import (
    ENCODER,
    Chain,
    Encoder,
    Product,
    Sizes,
    SpanNetwork,
    SpanParser,
    by_length,
    chains_of,
    log_z,
)
from clm_lite.training.treebank import LONGEST
from clm_lite.trees import Span


@dataclass(frozen=True)
class SpanSettings:
    """Development trees guided the defaults."""

    dim: int = 160
    lstm_layers: int = 2
    hidden: int = 200
    dropout: float = 0.33
    word_dropout: float = 0.08
    reads_inside: bool = True
    rate: float = 0.003
    decay: float = 0.2
    margin: float = 0.25  # by which each span of a given tree is to beat the others
    group: int = 8  # sentences of one length
    batch_size: int = 2  # groups in an update
    epochs: int = 24
    runs: int = 2  # networks, whose scores are averaged

    def sizes(self, layers: int, inputs: int, word_labels: int, phrase_labels: int) -> Sizes:
        shape = self.dim, self.lstm_layers, self.hidden
        rest = self.dropout, self.word_dropout, self.reads_inside
        return Sizes(layers, inputs, word_labels, phrase_labels, *shape, *rest)


# Where many networks are trained, each is one run that reads a span's fences and nothing else.
PLAIN = SpanSettings(lstm_layers=0, word_dropout=0.0, reads_inside=False, margin=0.0, runs=1)


@dataclass(frozen=True)
class Example:
    """A sentence, its encoder's vectors, and how likely each chain of labels is over each span.

    For one tree, that is 1 for the chains of its words and phrases.
    """

    words: Words
    vectors: Tensor
    target: Mapping[tuple[Span, Chain], float]

    @classmethod
    def of(cls, tree: ParseTree, vectors: Tensor) -> "Example":
        return cls(tree.words, vectors, dict.fromkeys(chains_of(tree).items(), 1.0))


class UpAndDown(Schedule):
    """The rate rises over the first twentieth of the run, and then falls to zero."""

    def factor(self, share_done: float) -> float:
        return min(0.1 + 20 * share_done, 1 - share_done)


def span_parser(
    text: Text, seed: int, limits: Limits, encoder: str = ENCODER, **settings: Any
) -> SpanParser:
    """Encode each sentence once, and train on its tree."""
    if not text.trees:
        raise ValueError("a span parser learns from trees: for plain sentences, name a --teacher")
    if max(map(len, text)) < 2:
        raise ValueError("a span parser needs a tree of at least two words")
    check_lengths(text, replace(limits, words=max(limits.words, LONGEST)))
    frozen = Encoder(str(encoder), device=training_device())
    examples = list(map(Example.of, text.trees, frozen(text.sentences)))
    return fit_spans(examples, frozen, replace(SpanSettings(), **settings), seed)


def fit_spans(
    examples: Sequence[Example],
    encoder: Encoder,
    settings: SpanSettings,
    seed: int,
    make_network: Callable[[Sizes], SpanNetwork] = SpanNetwork,
) -> SpanParser:
    """Return the parser after the last pass. ``encoder`` is only handed on to it."""
    seen = {(j - i > 1, chain) for example in examples for (i, j), chain in example.target}
    word_labels = sorted(chain for is_phrase, chain in seen if not is_phrase)
    phrase_labels = sorted(chain for is_phrase, chain in seen if is_phrase)
    if not any(word_labels):  # a sentence of one word needs a label too
        word_labels.append(phrase_labels[0])
    word_number = dict(zip(word_labels, count()))
    phrase_number = dict(zip(phrase_labels, count()))

    def loss(network: SpanNetwork, group: list[int]) -> Tensor:
        """Minus the sum of log p(tree | words), for sentences of one length."""
        of_words, scores = network(torch.stack([examples[index].vectors for index in group]))
        word_target = torch.zeros_like(of_words).numpy()  # torch is slow to set single entries
        phrase_target = torch.zeros_like(scores).numpy()
        for row, index in enumerate(group):
            for ((i, j), chain), weight in examples[index].target.items():
                if j == i + 1:
                    word_target[row, i, word_number[chain]] = weight
                else:
                    phrase_target[row, i, j, phrase_number[chain]] = weight
        target = torch.from_numpy(phrase_target)
        given = (torch.from_numpy(word_target) * of_words).sum() + (target * scores).sum()
        return log_z(scores + settings.margin * (1 - 2 * target)).sum() - given

    sample = torch.cat([example.vectors for example in examples[:: len(examples) // 500 + 1]])
    deviation, mean = torch.std_mean(sample.float(), 0)
    layers, inputs = mean.shape
    sizes = settings.sizes(layers, inputs, len(word_labels), len(phrase_labels))
    groups = by_length([example.words for example in examples], settings.group)
    networks = Product()
    with seeded(seed):
        for _ in range(settings.runs):
            network = make_network(sizes)
            network.mean = mean.clone()
            network.deviation = deviation + 1e-3
            network = _trained(network, groups, loss, settings)
            if not (is_interrupted() and networks):  # half a run would spoil the finished ones
                networks.append(network)
            if is_interrupted():
                break
    words = frozenset(word for example in examples for word in example.words)
    return SpanParser(encoder, networks, word_labels, phrase_labels, words)


def _trained(
    network: SpanNetwork,
    groups: list[list[int]],
    loss: Callable[[SpanNetwork, list[int]], Tensor],
    settings: SpanSettings,
) -> SpanNetwork:
    def add_gradients(batch: list[list[int]]) -> None:
        for group in batch:
            loss(network, group).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)

    weights = network.to(training_device()).parameters()
    optimizer = torch.optim.AdamW(
        weights, settings.rate, (0.9, 0.98), weight_decay=settings.decay, fused=True
    )
    schedule = UpAndDown()
    return fit(network, optimizer, groups, add_gradients, lambda _: 0, settings, "spans", schedule)
