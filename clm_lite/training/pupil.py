"""A span parser that learns from another parser's trees ("Learning syntax from text")."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from clm_lite._support.devices import training_device
from clm_lite._support.stopping import is_interrupted
from clm_lite.brackets import safest_brackets
from clm_lite.chart import spans
from clm_lite.formats.parse_tree import ParseTree, from_brackets
from clm_lite.formats.spelling import CLITICS, RARE, PlainSpelling, plain
from clm_lite.formats.text import Text, Words, as_text
from clm_lite.models.model import Model
from clm_lite.models.spans import (
    ENCODER,
    Encoder,
    Sizes,
    SpanNetwork,
    SpanParser,
    by_length,
    label_posteriors,
)
from clm_lite.training.spans import PLAIN, Example, fit_spans, span_parser
from clm_lite.trees import Span

# A view says, for each end of a span, whether the words before and after that end are seen.
INSIDE = ((0, 1), (1, 0))
OUTSIDE = ((1, 0), (0, 1))
BOTH = ((1, 1), (1, 1))
View = tuple[tuple[int, int], tuple[int, int]]

# All were chosen by F1 on files 1 to 49 of NLTK's sample of the Penn Treebank.
VIEWS = [INSIDE, OUTSIDE] * 4  # of each round
LESSON = 2400  # sentences in a round, at least. With fewer, the trees drift into chains
PUPIL = replace(PLAIN, dim=32, hidden=32, dropout=0.1, decay=0, group=16, batch_size=1, epochs=1)
UNMARKED = PlainSpelling([RARE])  # only tells words from punctuation
Trees = list[ParseTree]


class Round(NamedTuple):
    pupil: SpanParser
    view: View
    trees: Trees  # its own, of the next lesson


def taught_parser(text: Text, seed: int, teacher: Model, encoder: str = ENCODER) -> SpanParser:
    """Improve on an induced grammar by co-training. Any other teacher is copied, labels too."""
    if not teacher.has_trees:
        raise ValueError(f"--teacher needs a parser, and this {teacher.kind} cannot parse")
    teacher.check(text)
    first, *others = in_lessons(text.sentences)
    frozen = top_layer(encoder)  # a wrong name fails before the teacher's work
    trees = list(filter(None, teacher.parse(first, "mbr")))
    if not trees:
        raise ValueError("the teacher has a tree for none of these sentences")
    if not any(re.fullmatch(r"N\d+", tree.label) for tree in trees):  # an induced phrase's name
        parsed = set(first)
        trees += filter(None, teacher.parse([w for w in text if w not in parsed], "mbr"))
        return span_parser(as_text(trees), seed, teacher.limits, encoder)
    if len(trees) < LESSON:
        warnings.warn(
            f"the teacher parsed {len(trees):,} sentences, and a pupil needs about {LESSON:,}: "
            "this one may be worse than its teacher",
            stacklevel=3,
        )
    school = CoTraining([[tree.words for tree in trees], *others], frozen)
    return school.final_pupil(school.rounds(trees, seed), seed)


def in_lessons(text: Sequence[Words]) -> list[list[Words]]:
    """Deal out the sentences that have more than one tree, as far as the rounds can use them."""
    sentences = [words for words in text if len(UNMARKED.match(words)) > 2]
    if not sentences:
        raise ValueError("a pupil needs sentences of at least three words besides punctuation")
    count = max(1, len(sentences) // LESSON)
    return [sentences[first::count] for first in range(count)][: len(VIEWS) + 1]


def top_layer(name: str = ENCODER) -> Encoder:
    """The encoder, cut off two thirds of the way up, with only the layer that is then its last."""
    encoder = Encoder(str(name), device=training_device(), heights=(2 / 3, 2 / 3))
    _ = encoder.pretrained  # a wrong name fails here
    return encoder


def with_view(view: View, sizes: Sizes) -> SpanNetwork:
    """A network whose weights from the words that it must not see are zero, and stay so."""
    network = SpanNetwork(sizes)
    weights = network.edges.weight
    mask = torch.kron(torch.tensor(view), torch.ones(len(weights) // 2, weights.shape[1] // 2))
    weights.data *= mask
    weights.register_hook(lambda gradient: gradient * mask.to(gradient))
    network.phrase_label.bias.data += 6  # so that it starts with binary trees, as its teacher has
    return network


class CoTraining:
    """Pupils that teach each other in turn. Their charts are over the words between the marks."""

    def __init__(self, lessons: list[list[Words]], encoder: Encoder) -> None:
        self.lessons = lessons
        self.encoder = encoder
        self.vectors: dict[Words, Tensor] = {}
        self.encode(list(chain(*lessons)))

    def encode(self, sentences: list[Words]) -> None:
        self.vectors.update(zip(sentences, self.encoder(sentences), strict=True))

    def rounds(self, trees: Trees, seed: int, views: Sequence[View] = VIEWS) -> list[Round]:
        """Each pupil learns from the trees of the one before, and then parses the next lesson."""
        made = []
        for number, view in enumerate(views, start=1):
            examples = [_example(UNMARKED.read_tree(t), self._seen(t.words, view)) for t in trees]
            pupil = self._learn(examples, view, seed + 1_000_000 * number)
            if is_interrupted():
                raise KeyboardInterrupt("nothing is saved: only the final pupil is a whole parser")
            trees = self.parse(pupil, view, self.lessons[number % len(self.lessons)])
            made.append(Round(pupil, view, trees))
        return made

    def parse(self, pupil: SpanParser, view: View, sentences: Sequence[Words]) -> Trees:
        """Return a round's binary minimum-risk trees, with the punctuation put back."""
        trees = {}
        seen = [self._seen(sentence, view) for sentence in sentences]
        for group in by_length(seen, 64):
            n = len(seen[group[0]])
            with torch.no_grad():
                _, scores = pupil.network.eval()(torch.stack([seen[index] for index in group]))
            wide = list(spans(n, min_width=2))
            for index, table in zip(group, label_posteriors(scores)[..., 0].tolist(), strict=True):
                trees[index] = _best_tree(sentences[index], {(i, j): table[i][j] for i, j in wide})
        return [trees[index] for index in range(len(sentences))]

    def final_pupil(self, rounds: list[Round], seed: int, has_hint: bool = True) -> SpanParser:
        """It has both views, parses the marks too, and learns from the trees of every round."""
        trees = [tree for each in rounds for tree in each.trees]
        if has_hint:
            trees = list(map(with_clitics_attached, trees))
        return self._learn([_example(tree, self.vectors[tree.words]) for tree in trees], BOTH, seed)

    def _learn(self, examples: list[Example], view: View, seed: int) -> SpanParser:
        passes = min(max(round(LESSON / len(examples)), 1), 10)  # a short text is read again
        settings = replace(PUPIL, epochs=passes)
        return fit_spans(examples, self.encoder, settings, seed, partial(with_view, view))

    def _seen(self, sentence: Words, view: View) -> Tensor:
        """Return a vector for each word. Seen from outside, a word stands for its marks too.

        A span that starts after the word sees the last token before the next word, and one that
        ends before it sees the first token after the previous word. Without marks, both are itself.
        """
        vectors = self.vectors[sentence]
        starts, ends = torch.tensor(UNMARKED.extents(sentence)).T
        if view == INSIDE:
            return vectors[ends - 1]
        before_next = [*(starts[1:] - 1).tolist(), len(sentence) - 1]
        after_previous = [0, *ends[:-1].tolist()]
        parts = [vectors[before_next], vectors[after_previous]]
        return torch.cat(parts if view == OUTSIDE else [*parts, vectors[ends - 1]], -1)


def with_clitics_attached(tree: ParseTree) -> ParseTree:
    """Keep as many brackets as can be kept, if none may start inside a written word: "'s dog"."""
    words = [plain(tree.words[place]) for place in UNMARKED.positions(tree.words)]
    barred = [(i, j) for i, j in spans(len(words), min_width=2) if i and words[i] in CLITICS]
    bare = UNMARKED.read_tree(tree) if barred else None
    if bare is None:
        return tree
    gains = {span: 1.0 for _, span in bare.phrases()}
    return _best_tree(tree.words, gains | dict.fromkeys(barred, -len(words)))


def _best_tree(sentence: Words, gains: dict[Span, float]) -> ParseTree:
    """The binary tree with the most gain over the words between the marks, which are put back."""
    n = len(UNMARKED.extents(sentence))
    chosen = safest_brackets(gains, n) | {(0, n)}
    return UNMARKED.write_tree(from_brackets([RARE] * n, dict.fromkeys(chosen, "X")), sentence)


def _example(tree: ParseTree | None, vectors: Tensor) -> Example:
    """The tree's brackets, all labelled X."""
    assert tree is not None
    brackets = {(i, j): "X" for _, (i, j) in tree.phrases() if j - i > 1}
    return Example.of(from_brackets(tree.words, brackets), vectors)
