"""A span parser: a network scores labelled spans, and a chart sums over trees ("A span parser").

A tree's score is the sum of its spans' scores, and p(tree | words) = exp(score) / Z.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property, partial
from hashlib import sha256
from itertools import groupby, islice
from math import ceil, inf
from random import Random
from typing import Any, Self, cast

import torch
from torch import Tensor, nn

from clm_lite import decode
from clm_lite._support.progress import progress
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.inside import BatchChart, inside
from clm_lite.batched.spans import Batch
from clm_lite.brackets import fits, safest_brackets
from clm_lite.chart import spans
from clm_lite.corpus import Sentence, Words
from clm_lite.formats.conventions import as_written
from clm_lite.formats.model_file import Fields, Tensors
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.formats.spelling import Spelling
from clm_lite.models.forest import Forest, Posteriors
from clm_lite.models.pretrained import Pretrained, open_pretrained
from clm_lite.ranking import Way, best_first
from clm_lite.trees import Span

Chain = tuple[str, ...]  # all the labels over one span, from the top down. A word's ends in its tag

ENCODER = "FacebookAI/roberta-base"
SENTENCES_AT_ONCE = 16
# X -> X X, with weight 1. Every binary tree is its tree, once.
ANY_TREE = DenseGrammar(torch.ones(2), torch.ones(1, 1), torch.ones(1, 2, 2))


@dataclass
class Encoder:
    """A frozen pretrained network, which is opened only when it is needed.

    A word's vector is the mean of its subwords', in each of ``layers``. By default those are the
    layers between two ``heights``, as shares of its depth. The layers above them are never run.
    """

    name: str = ENCODER
    layers: Sequence[int] = ()
    checksum: str = ""  # of some of its weights, since a name can come to mean another model
    device: str = "cpu"
    heights: tuple[float, float] = (2 / 12, 7 / 12)

    @cached_property
    def pretrained(self) -> Pretrained:
        opened = open_pretrained(self.name)
        tables = opened.network.state_dict().items()  # a pooler may be random, and is not used
        sample = [table.flatten()[:8].tolist() for name, table in tables if "pooler" not in name]
        checksum = sha256(repr(sample).encode()).hexdigest()
        if self.checksum not in ("", checksum):
            raise ValueError(
                f"{self.name} has changed since this parser was trained: train it again"
            )
        self.checksum = checksum
        depth = opened.network.config.num_hidden_layers
        self.name = opened.name
        lowest, highest = (max(round(height * depth), 1) for height in self.heights)
        self.layers = list(self.layers or range(lowest, highest + 1))
        for part in opened.network.modules():
            if isinstance(part, nn.ModuleList) and len(part) == depth:
                del part[max(self.layers) :]
        return opened

    @torch.no_grad()
    def __call__(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        """Return each sentence's vectors (words, layers, size), in float16 to save memory."""
        tokenize = partial(self.pretrained.tokenizer, split_special_tokens=True, verbose=False)
        written = list(map(as_written, sentences))
        tokens = [tokenize(text, return_offsets_mapping=True) for text, _ in written]
        sizes = [len(each.input_ids) for each in tokens]
        if max(sizes, default=0) > (limit := self.pretrained.max_tokens):
            text, _ = written[sizes.index(max(sizes))]
            raise ValueError(
                f"the sentence that starts {text[:40]!r} has {max(sizes)} subwords, and "
                f"{self.name} takes {limit}. Split it, or leave long sentences out with --up-to"
            )
        network = self.pretrained.network.to(self.device)
        vectors = {}
        order = sorted(range(len(tokens)), key=sizes.__getitem__)  # so that little is padding
        for place in progress(range(0, len(order), SENTENCES_AT_ONCE), "encoding"):
            group = order[place : place + SENTENCES_AT_ONCE]
            rows = [torch.tensor(tokens[index].input_ids, dtype=torch.long) for index in group]
            ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)
            mask = nn.utils.rnn.pad_sequence(list(map(torch.ones_like, rows)), batch_first=True)
            inputs = {"input_ids": ids.to(self.device), "attention_mask": mask.to(self.device)}
            by_layer = network(**inputs, output_hidden_states=True).hidden_states
            states = torch.stack([by_layer[layer] for layer in self.layers], 2).cpu()
            for index, state in zip(group, states, strict=True):
                start, end = torch.tensor(written[index][1]).T[:, :, None]
                first, last = torch.tensor(tokens[index].offset_mapping).T
                overlaps = ((first < end) & (start < last)).float()  # (words, subwords)
                shares = overlaps / overlaps.sum(1, keepdim=True).clamp_min(1)
                means = torch.tensordot(shares, state[: sizes[index]], 1)
                vectors[index] = means.clamp(-6e4, 6e4).half()
        return [vectors[index] for index in range(len(tokens))]


def by_length(sentences: Sequence[Any], size: int) -> list[list[int]]:
    """Return the sentences' positions, in groups of one length. Those need no padding."""
    groups = []
    order = sorted(range(len(sentences)), key=lambda index: len(sentences[index]))
    for _, same in groupby(order, key=lambda index: len(sentences[index])):
        indices = list(same)
        count = ceil(len(indices) / size)
        groups += [indices[first::count] for first in range(count)]
    return groups


@dataclass(frozen=True)
class Sizes:
    """The shape of a ``SpanNetwork``."""

    layers: int  # of the encoder
    inputs: int  # numbers in each
    word_labels: int
    phrase_labels: int
    dim: int  # of the LSTM, each way
    lstm_layers: int  # with none, a fence has just the two words beside it
    hidden: int
    dropout: float
    word_dropout: float = 0.0  # the share of words whose whole vector is dropped
    reads_inside: bool = False  # whether a span has the mean of its words, besides its fences


class SpanNetwork(nn.Module):
    """From word vectors to the scores of every label over every word and span."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.register_buffer("mean", torch.zeros(sizes.layers, sizes.inputs))
        self.register_buffer("deviation", torch.ones(sizes.layers, sizes.inputs))
        self.mix = nn.Parameter(torch.full((sizes.layers, sizes.inputs), 1 / sizes.layers))
        self.dropout = nn.Dropout(sizes.dropout)
        width = 2 * sizes.dim
        self.project = nn.Linear(sizes.inputs, width)
        self.ends = nn.Parameter(torch.zeros(2, width))  # stand before and after the sentence
        lstm = partial(nn.LSTM, width, sizes.dim, bidirectional=True, batch_first=True)
        self.lstms = nn.ModuleList(lstm() for _ in range(sizes.lstm_layers))
        self.edges = nn.Linear(2 * width, 2 * sizes.hidden)
        self.inside = nn.Linear(width, sizes.hidden) if sizes.reads_inside else None
        self.word_label = nn.Linear(width, sizes.word_labels)
        self.phrase_label = nn.Linear(sizes.hidden, sizes.phrase_labels)

    def leaves(self, vectors: Tensor) -> Tensor:
        """From the encoder's layers (batch, n, layers, inputs) to (batch, n, 2 dim)."""
        centred = vectors.to(self.mean) - self.mean
        mixed = (centred * (self.mix / self.deviation)).sum(2)
        words = self.project(self.dropout(mixed))
        if self.training and self.sizes.word_dropout:
            return words * (torch.rand_like(words[:, :, :1]) > self.sizes.word_dropout)
        return words

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return words' log probabilities (batch, n, labels), and scores (batch, i, j, labels)."""
        before, after = self.ends[:, None, None].expand(-1, len(vectors), 1, -1)
        states = torch.cat([before, self.leaves(vectors), after], 1)
        for lstm in self.lstms:
            states = states + lstm(self.dropout(states))[0]
        states = self.dropout(states)
        words = states[:, 1:-1]
        fences = torch.cat([states[:, :-1], states[:, 1:]], -1)  # the words on either side
        left, right = self.edges(fences).chunk(2, -1)

        count, places, _ = fences.shape
        i, j = torch.triu_indices(places, places, 2, device=fences.device)  # the phrases' spans
        hidden = left.index_select(1, i) + right.index_select(1, j)
        if self.inside is not None:
            sums = nn.functional.pad(self.inside(words).cumsum(1), (0, 0, 1, 0))  # up to each fence
            hidden = hidden + (sums.index_select(1, j) - sums.index_select(1, i)) / (j - i)[:, None]
        scores = hidden.new_zeros(count, places, places, self.sizes.phrase_labels)
        scores[:, i, j] = self.phrase_label(hidden.relu_())
        of_words = self.word_label(words).log_softmax(-1)
        return of_words.cpu(), scores.cpu()  # the chart's small steps suit a CPU


class Product(nn.ModuleList):
    """Networks from different seeds. The mean of their scores multiplies their probabilities."""

    @property
    def sizes(self) -> Sizes:
        return cast(SpanNetwork, self[0]).sizes

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        of_words, scores = zip(*(network(vectors) for network in self), strict=True)
        return torch.stack(of_words).mean(0), torch.stack(scores).mean(0)


def span_chart(log_weights: Tensor) -> tuple[BatchChart, Batch]:
    """Sum over trees, given each phrase's log weight (batch, i, j). The root's is left out.

    To count a phrase of many children once, its first child is split from the rest. So the left
    part of a split must be a word or a phrase, while the right part may also be such a rest.
    """
    count, fences, _ = log_weights.shape
    batch = Batch([[0] * (fences - 1)] * count)
    widths = range(2, fences)
    for_words = log_weights.new_zeros(count * (fences - 1))
    phrases = [log_weights.diagonal(width, 1, 2).flatten() for width in widths]
    as_left = torch.cat([for_words, *phrases])
    as_right = torch.cat([for_words, nn.functional.softplus(as_left[len(for_words) :])])
    hints = [as_left[level.left] + as_right[level.right] for level in batch.levels]
    return inside(ANY_TREE.to(log_weights.dtype), batch, hints=hints), batch


def log_z(scores: Tensor) -> Tensor:
    """Return the log of the total weight of each sentence's trees, from (batch, i, j, labels)."""
    log_weights = scores.logsumexp(-1)
    below_root = span_chart(log_weights)[0].log_scores
    has_phrases = scores.shape[1] > 2
    return below_root + has_phrases * log_weights[:, 0, -1]


@torch.enable_grad()
def label_posteriors(scores: Tensor) -> Tensor:
    """Return the probability of each label over each span, which is the gradient of log Z."""
    scores = scores.detach().requires_grad_()
    return torch.autograd.grad(log_z(scores).sum(), scores)[0]


def chains_of(tree: ParseTree) -> dict[Span, Chain]:
    """Return the labels over each word and each phrase. A word without a tag has none."""
    chains: dict[Span, Chain] = {(i, i + 1): () for i in range(len(tree.words))}
    for phrase, span in tree.phrases():
        chains[span] = (phrase.label, *chains.get(span, ()))
    return chains


def tree_of(words: Sentence, chains: dict[Span, Chain]) -> ParseTree:
    """The reverse of ``chains_of``."""
    parts: list[Any] = list(words)  # each finished part, at its first word
    for i, j in sorted(chains, key=lambda span: span[1] - span[0]):
        for label in reversed(chains[i, j]):
            parts[i:j] = [ParseTree(label, tuple(filter(None, parts[i:j]))), *[None] * (j - i - 1)]
    return parts[0]


class SpanForest(Forest):
    """Its derivations are the user's trees, and a tree's log weight is log p(tree | words)."""

    def __init__(self, parser: "SpanParser", words: Words, of_words: Tensor, scores: Tensor):
        super().__init__(words)
        self.parser = parser
        self.scores = scores.double()  # (i, j, labels)
        self.of_words = of_words.double()  # (words, labels)
        if len(words) == 1 and () in parser.word_labels:  # a bare word is no tree
            self.of_words[0, parser.word_labels.index(())] = -inf
        self.of_words = self.of_words.log_softmax(-1)

    @cached_property
    def log_z(self) -> float:
        return float(log_z(self.scores[None]))

    def labels(self, i: int, j: int) -> dict[Chain, float]:
        """Return the score of each chain of labels over the span."""
        if j == i + 1:
            return dict(zip(self.parser.word_labels, self.of_words[i].tolist(), strict=True))
        return dict(zip(self.parser.phrase_labels, self.scores[i, j].tolist(), strict=True))

    def best_derivation(self) -> Any:
        return self._with_most_gain(self.scores)

    def minimum_risk_tree(self) -> ParseTree:
        """Each phrase gains its probability of being right, minus that of being wrong."""
        return self._with_most_gain(2 * label_posteriors(self.scores[None])[0] - 1)

    def _with_most_gain(self, gains: Tensor) -> ParseTree:
        """The best binary tree, if a span that would lose is free to be no phrase."""
        n = len(self.words)
        gain, label = (table.tolist() for table in gains.max(-1))
        gaining = {(i, j): gain[i][j] for i, j in spans(n, min_width=2) if gain[i][j] > 0}
        best = self.of_words.argmax(-1).tolist()
        chains = {(i, i + 1): self.parser.word_labels[best[i]] for i in range(n)}
        for i, j in safest_brackets(gaining, n):
            if (i, j) in gaining or j - i == n:
                chains[i, j] = self.parser.phrase_labels[label[i][j]]
        return tree_of(self.words, chains)

    def derivations(self, count: int, brackets: Collection[Span]) -> Iterator[tuple[Any, float]]:
        def way(*holes: tuple[str, int, int]) -> Way:
            best = sum(edges(hole)[0].best if edges(hole) else -inf for hole in holes)
            return Way(best, lambda *parts: sum(parts, ()), holes)

        @cache
        def edges(item: tuple[str, int, int]) -> list[Way]:
            """The terms of ``span_chart``, with max for plus. Each builds (span, chain) pairs."""
            kind, i, j = item
            if kind == "label":
                scored = self.labels(i, j).items()
                found = [Way(s, partial(tuple, [((i, j), chain)])) for chain, s in scored]
            elif j == i + 1:
                found = [way(("label", i, j))]
            elif not fits((i, j), brackets):
                found = []
            elif kind == "children":
                found = [way(("phrase", i, k), ("rest", k, j)) for k in range(i + 1, j)]
            else:
                found = [way(("label", i, j), ("children", i, j))]
                if kind == "rest" and (i, j) not in brackets:
                    found.append(way(("children", i, j)))
            return sorted((edge for edge in found if edge.best > -inf), key=lambda e: -e.best)

        for span in spans(len(self.words)):  # narrow ones first, or the recursion would be deep
            edges(("rest", *span))
        for chains, score in islice(best_first(("phrase", 0, len(self.words)), edges), count):
            yield tree_of(self.words, dict(chains)), score - self.log_z

    def draw(self, count: int, random: Random) -> list[Any]:
        chart, batch = span_chart(self.scores.logsumexp(-1)[None])

        def draw_phrase(i: int, j: int) -> Iterator[tuple[Span, Chain]]:
            labels = self.labels(i, j)
            yield (i, j), list(labels)[decode.draw(random, list(labels.values()))]
            while j - i > 1:  # split off one child after another
                row = batch.row(0, i, j) - batch.levels[j - i - 2].first_row
                k = i + 1 + decode.draw(random, chart.log_weights[j - i - 2][row].tolist())
                yield from draw_phrase(i, k)
                is_last = random.random() < self.scores[k, j].logsumexp(0).sigmoid()
                if is_last or j == k + 1:
                    yield from draw_phrase(k, j)
                    return
                i = k

        return [tree_of(self.words, dict(draw_phrase(0, len(self.words)))) for _ in range(count)]

    def weigh(self, derivation: Any) -> float:
        chains = chains_of(derivation).items()
        return sum(self.labels(*span).get(chain, -inf) for span, chain in chains) - self.log_z

    def posteriors(self) -> Posteriors:
        by_label = label_posteriors(self.scores[None])[0]
        total, label = by_label.sum(-1).tolist(), by_label.argmax(-1).tolist()
        wide = spans(len(self.words), min_width=2)
        return {(i, j): (total[i][j], self.parser.phrase_labels[label[i][j]][0]) for i, j in wide}

    def entropy(self) -> float:
        expected_score = (label_posteriors(self.scores[None])[0] * self.scores).sum()
        return self.log_z - float(expected_score - torch.special.entr(self.of_words.exp()).sum())

    def restore(self, derivation: Any, random: Random | None = None) -> ParseTree:
        return derivation

    def fold(self, tree: ParseTree) -> Any:
        return tree, 0.0


class EncoderSpelling(Spelling):
    """An encoder reads any word as it is. The training trees' words show how to cut prose."""

    is_open = True
    many_unknown = 1.0

    def match(self, sentence: Words) -> Words:
        return tuple(sentence)

    def unknown(self, sentence: Words) -> list[str]:
        return [word for word in sentence if self._find(word, any_case=True) not in self.known]


@dataclass(frozen=True)
class SpanParser:
    """It has no ``score``: it gives trees their probability given the words, and sentences none."""

    encoder: Encoder
    network: Product
    word_labels: list[Chain]
    phrase_labels: list[Chain]
    words: frozenset[str]  # of the training trees

    kind = "spans"

    @cached_property
    def spelling(self) -> Spelling:
        return EncoderSpelling(self.words)

    @property
    def sizes(self) -> dict[str, int]:
        return {"parameters": sum(table.numel() for table in self.network.parameters())}

    def to(self, device: str) -> Self:
        self.encoder.device = device
        self.network.to(device)
        return self

    def forest(self, words: Words) -> SpanForest:
        return self.forests([words])[0]

    def forests(
        self, sentences: Sequence[Words], vectors: Sequence[Tensor] | None = None
    ) -> list[SpanForest]:
        """Return each sentence's forest. ``vectors`` are the encoder's, if they are at hand."""
        vectors = vectors or self.encoder(sentences)
        forests = {}
        for group in by_length(sentences, SENTENCES_AT_ONCE):
            with torch.no_grad():
                scored = self.network.eval()(torch.stack([vectors[index] for index in group]))
            for index, of_words, scores in zip(group, *scored, strict=True):
                forests[index] = SpanForest(self, sentences[index], of_words, scores)
        return [forests[index] for index in range(len(sentences))]

    def record(self) -> tuple[Fields, Tensors]:
        fields = {
            "kind": "spans",
            "encoder": self.encoder.name,
            "checksum": self.encoder.checksum,
            "layers": self.encoder.layers,
            "sizes": asdict(self.network.sizes),
            "runs": len(self.network),
            "word_labels": self.word_labels,
            "phrase_labels": self.phrase_labels,
            "words": sorted(self.words),
        }
        return fields, self.network.state_dict()

    @classmethod
    def from_record(cls, fields: Fields, tensors: Tensors) -> Self:
        network = Product(SpanNetwork(Sizes(**fields["sizes"])) for _ in range(fields["runs"]))
        network.load_state_dict(tensors)
        word_labels = list(map(tuple, fields["word_labels"]))
        phrase_labels = list(map(tuple, fields["phrase_labels"]))
        encoder = Encoder(fields["encoder"], fields["layers"], fields["checksum"])
        return cls(encoder, network, word_labels, phrase_labels, frozenset(fields["words"]))
