"""A language model of your own, measured beside the book's: python own_model.py TRAIN TEST"""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import log

import clm_lite

EDGE = "<sentence edge>"  # no word of a text holds a space


class AddOneBigram:
    """Each pair of words counts once more than it was seen."""

    normalized = True  # its scores are log probabilities, so it has a perplexity

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        self.pairs = Counter(pair for words in sentences for pair in pairwise([EDGE, *words, EDGE]))
        self.firsts = Counter(first for first, _ in self.pairs.elements())
        # ``evaluate`` gives it UNKNOWN for any other word, and charges it for that word's spelling.
        self.words = set(self.firsts) - {EDGE} | {clm_lite.UNKNOWN}

    def score(self, sentences: Iterable[Sequence[str]]) -> list[float]:
        """The natural-log score of each sentence."""
        choices = len(self.words) + 1  # with the end
        return [
            sum(
                log((self.pairs[first, second] + 1) / (self.firsts[first] + choices))
                for first, second in pairwise([EDGE, *words, EDGE])
            )
            for words in sentences
        ]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("train", metavar="TRAIN")
    parser.add_argument("test", metavar="TEST")
    arguments = parser.parse_args()
    train, test = clm_lite.read(arguments.train), clm_lite.read(arguments.test)
    print(f"add-one bigram\n{clm_lite.evaluate(AddOneBigram(train), test)}\n")
    print(f"Kneser-Ney bigram\n{clm_lite.evaluate(clm_lite.train('ngram', train, order=2), test)}")
