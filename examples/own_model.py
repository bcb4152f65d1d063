"""A language model of your own, measured beside the book's: python own_model.py TRAIN TEST"""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import log

import clm_lite

EDGE, OTHER = "<sentence edge>", "<other word>"  # no word of a text holds a space


class AddOneBigram:
    """Each pair of words counts once more than it was seen."""

    normalized = True  # its scores are log probabilities, so it has a perplexity

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        self.pairs = Counter(pair for words in sentences for pair in pairwise([EDGE, *words, EDGE]))
        self.firsts = Counter(first for first, _ in self.pairs.elements())

    def score(self, sentences: Iterable[Sequence[str]]) -> list[float]:
        """All that ``evaluate`` needs: the natural-log score of each sentence."""
        known = ([word if word in self.firsts else OTHER for word in words] for words in sentences)
        choices = len(self.firsts) + 1
        return [
            sum(
                log((self.pairs[first, second] + 1) / (self.firsts[first] + choices))
                for first, second in pairwise([EDGE, *words, EDGE])
            )
            for words in known
        ]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("train", metavar="TRAIN")
    parser.add_argument("test", metavar="TEST")
    arguments = parser.parse_args()
    train, test = clm_lite.read(arguments.train), clm_lite.read(arguments.test)
    print(f"add-one bigram\n{clm_lite.evaluate(AddOneBigram(train), test)}\n")
    print(f"Kneser-Ney bigram\n{clm_lite.evaluate(clm_lite.train('ngram', train, order=2), test)}")
