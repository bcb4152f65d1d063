"""The probabilities of words, smoothed so that a rare word may take the tags of words like it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clm_lite.corpus import UNKNOWN, Sentence, Vocabulary, Words
from clm_lite.formats.spelling import Spelling
from clm_lite.treebanks import common_classes, plain_label, possible_classes, word_class

RARE = 3  # words seen at most this often show what unknown words are like
LEAST_IN_CLASS = 5  # rare words that a class needs
CLASS_PRIOR = 3.0  # a class has this many made-up words of the next wider class
WORD_PRIOR = 0.5  # a word has this many made-up uses with the tags of its class
TAG_SMOOTHING = 0.2  # the share of a split tag's probabilities that are the plain tag's
FLOOR = 1e-4  # made-up unknown words for each tag, so that any word may take any tag


@dataclass(frozen=True)
class Entries:
    """What the lexicon has rows for: the treebank's words, and classes of unknown words."""

    seen: dict[str, int]  # the words, with their counts
    min_count: int  # a rarer word has no entry of its own, and is read as its class
    vocabulary: Vocabulary
    counts: NDArray  # (entries,): how often each was seen, which is 0 for a class
    classes: NDArray  # (classes,): their entries, each after the wider classes that hold it
    wider: NDArray  # (classes,): the place in ``classes`` of the next wider one
    narrowest: NDArray  # (entries,): the place in ``classes`` of the entry's class
    new_words: NDArray  # (classes,): uses of the words that were seen once, or that have no entry

    @classmethod
    def of(cls, seen: Mapping[str, int], word_classes: bool, min_count: int = 1) -> Self:
        """Return the entries for words with these counts. Without classes there is ``UNKNOWN``."""
        rare = [word for word in seen if seen[word] <= RARE or seen[word] < min_count]
        common = common_classes(rare if word_classes else [], LEAST_IN_CLASS)
        paths = {word: [name for name in possible_classes(word) if name in common] for word in seen}
        wider = {UNKNOWN: UNKNOWN}
        for word in sorted(paths):
            wider.update(zip(paths[word][1:], paths[word], strict=False))
        place = {name: number for number, name in enumerate(wider)}
        vocabulary = Vocabulary([*(word for word in seen if seen[word] >= min_count), *place])
        narrowest = [place[word if word in place else paths[word][-1]] for word in vocabulary.words]
        new_words = np.zeros(len(place))
        for word in seen.keys() - place:
            if seen[word] == 1 or seen[word] < min_count:
                new_words[place[paths[word][-1]]] += seen[word]
        return cls(
            dict(seen),
            min_count,
            vocabulary,
            counts=np.array([0 if word in place else seen[word] for word in vocabulary.words]),
            classes=np.array(vocabulary.encode(list(place))),
            wider=np.array([place[name] for name in wider.values()]),
            narrowest=np.array(narrowest),
            new_words=new_words,
        )

    def read(self, words: Sentence) -> Words:
        """Return the words, with its class in place of each that has no entry."""
        known = self.vocabulary
        return tuple(word if word in known else word_class(word, known) for word in words)

    def encode(self, words: Sentence) -> NDArray:
        """Return the numbers of the words' entries."""
        return np.array(self.vocabulary.encode(self.read(words)))


class ClassSpelling(Spelling):
    """An unknown word is read as its class."""

    def __init__(self, entries: Entries) -> None:
        super().__init__(word for word in entries.seen if word in entries.vocabulary)
        self.entries = entries
        self.classes = frozenset(entries.vocabulary.words) - self.known

    def match(self, sentence: Words) -> Words:
        found = zip(sentence, super().match(sentence), strict=True)
        return self.entries.read([word if known == UNKNOWN else known for word, known in found])

    def unknown(self, sentence: Words) -> list[str]:
        found = zip(sentence, super().match(sentence), strict=True)
        return [word for word, known in found if known == UNKNOWN]


class Lexicon:
    """p(entry | subsymbol of a tag), from the counts of the pairs of a word and a tag.

    ``pairs`` is (pairs, 2), in order, and ``counts`` is (pairs, latent).
    """

    def __init__(self, entries: Entries, tags: Sequence[str], pairs: NDArray, counts: NDArray):
        _, self._plain_tags = np.unique([plain_label(tag) for tag in tags], return_inverse=True)
        words, their_tags = pairs.T
        plain_pairs = np.column_stack([words, self._plain_tags[their_tags]])
        self._split = _Smoothed(entries, pairs, counts)
        self._plain = _Smoothed(entries, plain_pairs, counts.sum(1, keepdims=True))

    def probabilities(self, words: NDArray, tags: NDArray) -> NDArray:
        """Return (..., latent) for arrays of entries and of tags that broadcast together."""
        split = self._split.probabilities(words, tags)
        plain = self._plain.probabilities(words, self._plain_tags[tags])
        return (1 - TAG_SMOOTHING) * split + TAG_SMOOTHING * plain


class Dictionary:
    """The paper's lexicon (16): 1 for each tag that the word had, under any parent, and else 0.

    A class has the tags of all the rare words, or every tag if no word is rare.
    """

    def __init__(self, entries: Entries, tags: Sequence[str], pairs: NDArray, counts: NDArray):
        names, self._plain_tags = np.unique([plain_label(tag) for tag in tags], return_inverse=True)
        words, their_tags = pairs.T
        allowed = np.zeros((len(entries.vocabulary), len(names)), dtype=bool)
        allowed[words, self._plain_tags[their_tags]] = True
        of_rare_words = allowed[entries.counts <= RARE].any(0)
        allowed[entries.classes] = of_rare_words if of_rare_words.any() else True
        self._allowed = allowed
        self._subsymbols = np.ones(counts.shape[1])

    def probabilities(self, words: NDArray, tags: NDArray) -> NDArray:
        """As for a ``Lexicon``, though these weights are no probabilities."""
        return self._allowed[words, self._plain_tags[tags], None] * self._subsymbols


class _Smoothed:
    """Each word gives a part of its count to the tags of its class. A pair may be listed twice."""

    def __init__(self, entries: Entries, pairs: NDArray, counts: NDArray) -> None:
        words, tags = pairs.T
        self.entries = entries
        self.tags = tags.max() + 1
        self.keys, places = np.unique(words * self.tags + tags, return_inverse=True)
        seen = entries.counts[words, None]
        kept = counts * seen / (seen + WORD_PRIOR)
        self.kept = sum_by(places, kept, len(self.keys))

        # Each rare word counts once for its class, however often it was seen.
        classes = len(entries.classes)
        as_types = counts * (seen <= RARE) / np.maximum(seen, 1)
        by_class = sum_by(
            entries.narrowest[words] * self.tags + tags, as_types, classes * self.tags
        )
        self.class_tags = _class_tags(by_class.reshape(classes, self.tags, -1), entries.wider)

        # The count that an entry has with its class's tags. New words are as common as single ones.
        self.shared = WORD_PRIOR * entries.counts / (entries.counts + WORD_PRIOR)
        self.shared[entries.classes] = np.maximum(entries.new_words, WORD_PRIOR)
        shared_by_class = np.bincount(entries.narrowest, self.shared)
        self.totals = sum_by(tags, kept, self.tags)
        self.totals += np.tensordot(shared_by_class, self.class_tags, 1)

    def probabilities(self, words: NDArray, tags: NDArray) -> NDArray:
        keys = words * self.tags + tags
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        kept = self.kept[places] * (self.keys[places] == keys)[..., None]
        shared = self.shared[words, None] * self.class_tags[self.entries.narrowest[words], tags]
        return (kept + shared) / self.totals[tags]


def _class_tags(counts: NDArray, wider: NDArray) -> NDArray:
    """Return p(tag, subsymbol | class), from (classes, tags, latent) counts by narrowest class."""
    shares = counts.copy()
    for place in reversed(range(1, len(shares))):
        shares[wider[place]] += shares[place]
    shares[0] += FLOOR
    shares[0] /= shares[0].sum()
    for place in range(1, len(shares)):
        shares[place] += CLASS_PRIOR * shares[wider[place]]
        shares[place] /= shares[place].sum()
    return shares


def sum_by(groups: NDArray, rows: NDArray, size: int) -> NDArray:
    """Return (size, columns): the sum of the ``rows`` (n, columns) in each of the groups (n,)."""
    return np.column_stack([np.bincount(groups, column, size) for column in rows.T]).astype(float)
