"""The words that a grammar allows next: a prefix chart without weights.

The page "Making a language model obey a grammar" explains it.
"""

from functools import cache
from math import inf

from clm_lite.corpus import END, Words
from clm_lite.grammar import Grammar


def shortest_lengths(grammar: Grammar) -> dict[str, int]:
    """The fewest words that each symbol can produce. A symbol with no finite tree is left out."""
    lengths = {A: 1 for (A, _word), weight in grammar.lexical.items() if weight > 0}
    has_changed = True
    while has_changed:
        has_changed = False
        for (A, B, C), theta in grammar.binary.items():
            length = lengths.get(B, inf) + lengths.get(C, inf)
            if theta > 0 and length < lengths.get(A, inf):
                lengths[A] = int(length)
                has_changed = True
    return lengths


class Language:
    """The set of sentences that have a tree. How much a rule weighs makes no difference to it."""

    def __init__(self, grammar: Grammar) -> None:
        lengths = shortest_lengths(grammar)
        self.roots = {A for A, weight in grammar.start.items() if weight > 0 and A in lengths}
        if not self.roots:
            raise ValueError("the grammar's language is empty: no tree of its start symbol ends")
        self.shortest = min(lengths[A] for A in self.roots)
        # A rule that can never be finished would allow words that lead nowhere.
        productive = set(lengths)
        binary = {rule: theta for rule, theta in grammar.binary.items() if set(rule) <= productive}
        self.grammar = Grammar(grammar.start, binary, grammar.lexical).indexed()
        # Each question is answered once. The first two sets of answers are the two charts.
        for name in ["covering", "predicted", "joining"]:
            setattr(self, name, cache(getattr(self, name)))

    def covering(self, words: Words) -> frozenset[str]:
        """The symbols that can produce exactly these words: a cell of the inside chart."""
        if len(words) == 1:
            return frozenset(self.grammar.tags(words[0]))
        symbols: set[str] = set()
        for k in range(1, len(words)):
            symbols |= self.joining(self.covering(words[:k]), self.covering(words[k:]))
        return frozenset(symbols)

    def joining(self, left: frozenset[str], right: frozenset[str]) -> set[str]:
        """Each A that has a rule A -> B C, with B in the left cell and C in the right one."""
        return {A for B in left for A, _, C, _ in self.grammar.with_left(B) if C in right}

    def predicted(self, prefix: Words) -> set[str]:
        """The symbols that can start right after the prefix, in some sentence of the language."""
        symbols = set() if prefix else set(self.roots)
        for i in range(len(prefix)):
            parents = self.predicted(prefix[:i])
            for B in self.covering(prefix[i:]):
                for A, _, C, _ in self.grammar.with_left(B):
                    if A in parents:
                        symbols.add(C)
        waiting = list(symbols)
        while waiting:  # where a symbol starts, so does its left child
            for _, B, _, _ in self.grammar.with_parent(waiting.pop()):
                if B not in symbols:
                    symbols.add(B)
                    waiting.append(B)
        return symbols

    def next_words(self, prefix: Words) -> list[str]:
        """The words that may follow the prefix, and ``END`` if it is a whole sentence."""
        symbols = self.predicted(prefix)
        lexicon = self.grammar.lexical.items()
        words = sorted({word for (A, word), weight in lexicon if A in symbols and weight > 0})
        if self.is_sentence(prefix):
            words.append(END)
        return words

    def is_sentence(self, words: Words) -> bool:
        """Whether the words have a tree."""
        return bool(self.roots & self.covering(words))
