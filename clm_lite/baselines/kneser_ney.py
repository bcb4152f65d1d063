"""Interpolated modified Kneser-Ney smoothing (chapter 9)."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import accumulate
from math import log
from random import Random
from typing import Self

import numpy as np

from clm_lite._support.scoring import Scores
from clm_lite.corpus import END, UNKNOWN, Sentence
from clm_lite.formats.model_file import Fields, Tensors

# Each holds a space, so no word of a text can be mistaken for it.
START = "<sentence start>"
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)

Ngram = tuple[str, ...]


def adjusted_counts(sentences: Sequence[Sentence], order: int) -> Counter[Ngram]:
    """Longest n-grams count their occurrences; shorter ones, the different words they follow."""
    counts: Counter[Ngram] = Counter()
    for sentence in sentences:
        padded = (START, *sentence, END)
        for stop in range(2, len(padded) + 1):
            counts[padded[max(0, stop - order) : stop]] += 1
    for n in range(order, 1, -1):
        counts.update([ngram[1:] for ngram in counts if len(ngram) == n])
    return counts


def estimate_discounts(counts: Sequence[int], n: int) -> tuple[float, ...]:
    """What to take from n-grams counted once, twice, and three times or more."""
    times = Counter(counts)
    if times[1] and times[2] and times[3]:
        y = times[1] / (times[1] + 2 * times[2])
        discounts = tuple(c - (c + 1) * y * times[c + 1] / times[c] for c in (1, 2, 3))
        if min(discounts) > 0:
            return discounts
    warnings.warn(
        f"too little text to estimate discounts for {n}-grams; using {FALLBACK_DISCOUNTS}",
        stacklevel=2,
    )
    return FALLBACK_DISCOUNTS


class KneserNey:
    """An n-gram model. An unknown word gets one word's share of the uniform distribution."""

    kind = "ngram"
    normalized = True

    def __init__(self, counts: Counter[Ngram], discounts: Sequence[Sequence[float]]) -> None:
        self.counts = counts
        self.discounts = discounts  # for each length of n-gram, as ``estimate_discounts`` gives
        self.order = len(discounts)
        self.words = {ngram[0] for ngram in counts if len(ngram) == 1} | {UNKNOWN}
        self.totals: dict[Ngram, int] = defaultdict(int)  # context -> its count
        self.taken: dict[Ngram, float] = defaultdict(float)  # context -> its discounts, summed
        for ngram, count in counts.items():
            self.totals[ngram[:-1]] += count
            self.taken[ngram[:-1]] += self.discount(ngram)

    @classmethod
    def train(cls, sentences: Sequence[Sentence], order: int) -> "KneserNey":
        """Count a text's n-grams up to the given order."""
        if order < 1 or not sentences:
            raise ValueError("an n-gram model needs an order of at least 1 and some text")
        counts = adjusted_counts(sentences, order)
        discounts = [
            estimate_discounts([count for ngram, count in counts.items() if len(ngram) == n], n)
            for n in range(1, order + 1)
        ]
        return cls(counts, discounts)

    def discount(self, ngram: Ngram) -> float:
        """What is taken from this n-gram's count."""
        count = self.counts[ngram]
        return self.discounts[len(ngram) - 1][min(count, 3) - 1] if count else 0.0

    def probability(self, word: str, context: Ngram) -> float:
        """Each longer context keeps its discounted counts, and lends the rest to the shorter."""
        p = 1 / len(self.words)
        for size in range(min(len(context), self.order - 1) + 1):
            recent = context[len(context) - size :]
            if recent not in self.totals:
                break
            kept = self.counts[(*recent, word)] - self.discount((*recent, word))
            p = (kept + self.taken[recent] * p) / self.totals[recent]
        return p

    def score(self, sentences: Sequence[Sentence], skip_unknown: bool = False) -> Scores:
        """Log probabilities, end mark included. ``skip_unknown`` charges nothing for new words."""
        scores = np.zeros(len(sentences))
        for index, log_ps in enumerate(self.each_word(sentences)):
            for word, log_p in zip((*sentences[index], END), log_ps, strict=True):
                is_unknown = word == UNKNOWN or word not in self.words
                if not (skip_unknown and is_unknown):
                    scores[index] += log_p
        return scores

    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]:
        """For each sentence, the log probability of each word in turn, and then of the end."""
        scores = []
        for sentence in sentences:
            padded = (START, *(word if word in self.words else UNKNOWN for word in sentence), END)
            ngrams = [padded[max(0, i - self.order + 1) : i + 1] for i in range(1, len(padded))]
            scores.append(np.array([log(self.probability(n[-1], n[:-1])) for n in ngrams]))
        return scores

    def next_words(self, prefixes: Sequence[Sentence], words: Sentence) -> Scores:
        """After each prefix, each word's probability, and last the end's. All must be known."""

        @cache
        def after(context: Ngram) -> Scores:
            """``probability`` for all the words at once. Many contexts end in the same words."""
            p = after(context[1:]) if context else np.full(len(words) + 1, 1 / len(self.words))
            if context not in self.totals:
                return p
            counts = np.array([self.counts.get((*context, word), 0) for word in (*words, END)])
            kept = counts - np.take([0, *self.discounts[len(context)]], np.minimum(counts, 3))
            return (kept + self.taken[context] * p) / self.totals[context]

        padded = [(START, *prefix) for prefix in prefixes]
        return np.array([after(ngram[max(0, len(ngram) - self.order + 1) :]) for ngram in padded])

    def draw(self, count: int, random: Random, max_words: int) -> list[Ngram | None]:
        """Sentences by their probability. One that grows too long is None."""
        return [self._draw_sentence(random, max_words) for _ in range(count)]

    @property
    def sizes(self) -> dict[str, int]:
        return {"order": self.order, "n-grams": len(self.counts)}

    def record(self) -> tuple[Fields, Tensors]:
        """For each length, its file has a table of word numbers and counts."""
        import torch  # which nothing else here needs

        words = sorted({word for ngram in self.counts for word in ngram})
        numbers = {word: number for number, word in enumerate(words)}
        tables = defaultdict(list)
        for ngram, count in self.counts.items():
            tables[f"{len(ngram)}-grams"].append([numbers[word] for word in ngram] + [count])
        tensors = {name: torch.tensor(rows, dtype=torch.int32) for name, rows in tables.items()}
        return {"kind": self.kind, "words": words, "discounts": self.discounts}, tensors

    @classmethod
    def from_record(cls, fields: Fields, tensors: Tensors) -> Self:
        counts: Counter[Ngram] = Counter()
        for table in tensors.values():
            for *numbers, count in table.tolist():
                counts[tuple(fields["words"][number] for number in numbers)] = count
        return cls(counts, fields["discounts"])

    def _draw_sentence(self, random: Random, max_words: int) -> Ngram | None:
        words = [START]
        while len(words) <= max_words + 1:
            word = self._draw_word(random, tuple(words[max(0, len(words) - self.order + 1) :]))
            if word == END:
                return tuple(words[1:])
            words.append(word)
        return None

    def _draw_word(self, random: Random, context: Ngram) -> str:
        """As in ``probability``, a context keeps its discounted counts and lends the rest."""
        for start in range(len(context) + 1):
            recent = context[start:]
            if (
                recent in self.totals
                and random.random() * self.totals[recent] >= self.taken[recent]
            ):
                words, running_totals = self._followers[recent]
                return random.choices(words, cum_weights=running_totals)[0]
        return random.choices(sorted(self.words))[0]

    @cached_property
    def _followers(self) -> dict[Ngram, tuple[list[str], list[float]]]:
        """For each context, the words that follow it, and running totals of what they keep."""
        kept: dict[Ngram, dict[str, float]] = defaultdict(dict)
        for ngram, count in sorted(self.counts.items()):
            kept[ngram[:-1]][ngram[-1]] = count - self.discount(ngram)
        return {c: (list(words), list(accumulate(words.values()))) for c, words in kept.items()}
