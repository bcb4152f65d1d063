"""Hidden Markov models, and the grammars that they are ("The algorithm's relatives")."""

from dataclasses import dataclass

from clm_lite.compose import Array
from clm_lite.grammar import Grammar


@dataclass(frozen=True)
class Hmm:
    """Each state says a word, and then moves on or stops. ``moves`` and ``stop`` sum to 1."""

    states: list[str]
    start: Array  # (states,)
    moves: Array  # (states, states): from the row's state to the column's
    stop: Array  # (states,)
    says: dict[str, Array]  # word -> (states,)


def as_grammar(hmm: Hmm) -> Grammar:
    """A PCFG that gives every sentence the HMM's probability, with no end mark.

    The tag s says one word. The symbol s… says all the rest, beginning in the state s. The last
    word has rules of its own, which EM learns apart from the tags', so EM on this grammar is not
    Baum-Welch. The book builds a grammar with an end mark, on which it is.
    """
    grammar = Grammar({}, {}, {})
    for a, state in enumerate(hmm.states):
        grammar.start[f"{state}…"] = float(hmm.start[a])
        for b, following in enumerate(hmm.states):
            grammar.binary[f"{state}…", state, f"{following}…"] = float(hmm.moves[a, b])
        for word, chances in hmm.says.items():
            grammar.lexical[state, word] = float(chances[a])
            grammar.lexical[f"{state}…", word] = float(chances[a] * hmm.stop[a])
    return grammar
