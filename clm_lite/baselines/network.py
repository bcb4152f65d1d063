"""What the networks that read from left to right have in common."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence

from clm_lite._support.scoring import Scores
from clm_lite.corpus import Sentence, Vocabulary, Words
from clm_lite.formats.model_file import Fields, Tensors

TOKENS_AT_ONCE = 2048  # each needs a number for every word of the vocabulary

Carried = dict[int, Any]  # for each layer of a recurrent network, what it holds of a prefix


class Network(nn.Module):
    """A subclass has ``states``, one for each token, and ``output``, from a state to logits."""

    kind: str
    output: nn.Linear
    normalized = True
    inner_dropout = word_dropout = 0.0

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.words = set(vocabulary.words)
        self.mark = len(vocabulary)  # read at the start of a sentence, and predicted at its end

    def states(self, previous: PackedSequence, drop: float, carried: Carried) -> Tensor:
        """(tokens, dim): what is known after reading each token, in the packed order.

        A recurrent network starts from what is ``carried``, if anything, and leaves its end there.
        """
        raise NotImplementedError

    def forward(
        self, sentences: Sequence[Sentence], drop: float = 0.0
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return three tensors (tokens,): log probability, word number and sentence number."""
        has_dropout = drop or (self.training and (self.inner_dropout or self.word_dropout))
        rows = []
        prefixes: dict[tuple[int, int], int] = {}  # numbered by a shorter one and the next word
        for number, sentence in enumerate(sentences):
            ids = [self.mark, *self.vocabulary.encode(sentence), self.mark]
            prefix = -1 - number if has_dropout else -1  # dropout makes like prefixes differ
            tokens = []
            for word, next_word in pairwise(ids):
                prefix = prefixes.setdefault((prefix, word), len(prefixes))
                tokens.append((word, next_word, number, prefix))
            rows.append(torch.tensor(tokens))
        # Packing lists the tokens one time step after another, longest sentence first.
        packed = pack_sequence(rows, enforce_sorted=False)
        previous, following, owners, read = packed.data.to(self.output.weight.device).unbind(1)
        states = self.states(PackedSequence(previous, packed.batch_sizes), drop, {})
        parts = (part.split(TOKENS_AT_ONCE) for part in (states, read, following))
        return torch.cat(list(map(self._log_probabilities, *parts))), following, owners

    def _log_probabilities(self, states: Tensor, prefixes: Tensor, words: Tensor) -> Tensor:
        """The softmax is most of the work, so tokens that follow the same prefix share one."""
        distinct, rows = prefixes.unique(return_inverse=True)
        tokens = torch.arange(len(rows), device=rows.device)
        one_of_each = torch.empty_like(distinct).scatter_(0, rows, tokens)
        return self.output(states.index_select(0, one_of_each)).log_softmax(1)[rows, words]

    @torch.no_grad()
    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]:
        """For each sentence, the log probability of each word in turn, and then of the end."""
        scores: dict[int, Scores] = {}
        for group in _groups(sentences):
            log_p, _, owners = (part.cpu() for part in self([sentences[index] for index in group]))
            for number, index in enumerate(group):
                scores[index] = log_p[owners == number].double().numpy()
        return [scores[index] for index in range(len(sentences))]

    def score(self, sentences: Sequence[Sentence], skip_unknown: bool = False) -> Scores:
        """Log probabilities, end mark included. ``skip_unknown`` charges nothing for new words."""
        scores = self.each_word(sentences)
        if skip_unknown:
            for log_p, sentence in zip(scores, sentences, strict=True):
                is_unknown = np.array([*self.vocabulary.encode(sentence), self.mark]) == 0
                log_p[is_unknown] = 0
        return np.array([log_p.sum() for log_p in scores])

    def next_words(self, prefixes: Sequence[Sentence], words: Sentence) -> Scores:
        """After prefixes of one length, each word's probability, and last the end's."""
        columns = [*self.vocabulary.encode(words), self.mark]
        ids = torch.tensor([(self.mark, *self.vocabulary.encode(prefix)) for prefix in prefixes])
        groups = ids.split(TOKENS_AT_ONCE // ids.shape[1] + 1)
        following = [self._following(group, {})[:, columns] for group in groups]
        return torch.cat(following).double().numpy()

    @torch.no_grad()
    def _following(self, ids: Tensor, carried: Carried) -> Tensor:
        """From prefixes (n, length) to the probabilities (n, words + 1) of what comes next."""
        count, length = ids.shape
        previous = ids.T.flatten().to(self.output.weight.device)
        packed = PackedSequence(previous, torch.full((length,), count))
        return self.output(self.states(packed, 0.0, carried)[-count:]).softmax(1).cpu()

    def draw(self, count: int, random: Random, max_words: int) -> list[Words | None]:
        """Sentences by their probability. One that grows too long is None."""
        return [self._draw_sentence(random, max_words) for _ in range(count)]

    @property
    def sizes(self) -> dict[str, int]:
        weights = sum(table.numel() for table in self.parameters())
        layers = getattr(self, "layers", 1)
        return {"layers": layers, "dim": self.output.in_features, "weights": weights}

    def record(self) -> tuple[Fields, Tensors]:
        return {"kind": self.kind, "words": self.vocabulary.words}, self.state_dict()

    @classmethod
    def _with_weights(cls, fields: Fields, tensors: Tensors, **sizes: Any) -> Self:
        # A random start is drawn and overwritten. The meta device would take a second to import.
        with torch.random.fork_rng(devices=[]):
            model = cls(Vocabulary(fields["words"]), **sizes)
        model.load_state_dict({name: table.float() for name, table in tensors.items()}, assign=True)
        return model.eval()

    def _draw_sentence(self, random: Random, max_words: int) -> Words | None:
        ids: list[int] = []
        carried: Carried = {}
        while len(ids) <= max_words:
            unread = ids[-1:] if carried else [self.mark, *ids]
            [probabilities] = self._following(torch.tensor([unread]), carried).tolist()
            [number] = random.choices(range(self.mark + 1), probabilities)
            if number == self.mark:
                return self.vocabulary.decode(ids)
            ids.append(number)
        return None


def _groups(sentences: Sequence[Sentence]) -> Iterator[list[int]]:
    """The sentences' positions, in groups of like length, like words and bounded size."""
    keys = [(len(words), *words) for words in sentences]
    group: list[int] = []
    for index in sorted(range(len(sentences)), key=keys.__getitem__):
        if group and len(group) * (len(sentences[index]) + 1) > TOKENS_AT_ONCE:
            yield group
            group = []
        group.append(index)
    if group:
        yield group
