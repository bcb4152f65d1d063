"""Several models as one, by averaging their probabilities for each next word ("Do trees help?")."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clm_lite._support.scoring import Scores
from clm_lite.corpus import END, Sentence, Words
from clm_lite.formats.model_file import Fields, Tensors, part_of
from clm_lite.models.kinds import from_record


def mixing_weights(p: NDArray[np.float64], steps: int = 500) -> NDArray[np.float64]:
    """EM for the weights that give a text the most. ``p[m, t]`` is model m's for token t."""
    weights = np.full(len(p), 1 / len(p))
    for _ in range(steps):
        shares = weights[:, None] * p / (weights @ p)  # E: which model gave each token?
        weights = shares.mean(1)  # M: how often was it each one?
    return weights


@dataclass(frozen=True)
class Mixture:
    """The members go word by word, over one vocabulary. A mean of distributions needs no Z."""

    members: Sequence[Any]
    weights: NDArray[np.float64]

    kind = "mixture"
    normalized = True

    @classmethod
    def fit(cls, members: Sequence[Any], valid: Sequence[Sentence]) -> Self:
        """Return the mixture under which ``valid``, which no member has seen, is likeliest."""
        p = np.exp([np.concatenate(member.each_word(valid)) for member in members])
        return cls(members, mixing_weights(p[:, p.any(0)]))

    @property
    def words(self) -> set[str]:
        return self.members[0].words

    @np.errstate(divide="ignore")  # every member may rule a word out
    def each_word(self, sentences: Sequence[Sentence]) -> list[Scores]:
        by_sentence = zip(*(member.each_word(sentences) for member in self.members), strict=True)
        return [np.log(self.weights @ np.exp(log_p)) for log_p in by_sentence]

    def score(self, sentences: Sequence[Sentence]) -> Scores:
        return np.array([log_p.sum() for log_p in self.each_word(sentences)])

    def next_words(self, prefixes: Sequence[Sentence], words: Sentence) -> Scores:
        each = [member.next_words(prefixes, words) for member in self.members]
        return np.tensordot(self.weights, np.nan_to_num(each), 1)  # a member may lack the prefix

    def draw(self, count: int, random: Random, max_words: int) -> list[Words | None]:
        words = sorted(self.words - {END})
        sentences: list[Words | None] = [None] * count
        growing: dict[int, Words] = dict.fromkeys(range(count), ())
        for _ in range(max_words + 1):
            if not growing:
                break
            following = self.next_words(list(growing.values()), words)
            for number, row in zip(list(growing), following, strict=True):
                lost = max(1 - row.sum(), 0)  # to a member that has no such prefix
                [word] = random.choices([*words, END, None], [*row.tolist(), lost])
                prefix = growing.pop(number)
                if word == END:
                    sentences[number] = prefix
                elif word:
                    growing[number] = (*prefix, word)
        return sentences

    def record(self) -> tuple[Fields, Tensors]:
        fields: Fields = {"kind": self.kind, "weights": self.weights.tolist(), "members": []}
        tensors: Tensors = {}
        for number, member in enumerate(self.members):
            own_fields, own_tensors = member.record()
            fields["members"].append(own_fields)
            tensors |= {f"{number}.{name}": table for name, table in own_tensors.items()}
        return fields, tensors

    @classmethod
    def from_record(cls, fields: Fields, tensors: Tensors) -> Self:
        numbered = enumerate(fields["members"])
        members = [from_record(own, part_of(str(number), tensors)) for number, own in numbered]
        return cls(members, np.array(fields["weights"]))
