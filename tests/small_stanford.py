"""Small grammars that are laid out as the Stanford parser's file is."""

import numpy as np

from clm_lite.formats.stanford_file import ANY, StanfordTables


def tables_of(binary, unary, seen, unseen):
    """Rules end in their weights, and the rows of the lexicon are (word, tag, count)."""
    tags = sorted({tag for _, tag, _ in seen})
    words = sorted({word for word, _, _ in seen + unseen})
    symbols = sorted({*tags, *(name for rule in [*binary, *unary] for name in rule[:-1])})

    def rules(listed):
        return np.array([[*map(symbols.index, rule[:-1]), np.log(rule[-1])] for rule in listed])

    def counts(listed):
        rows = [[words.index(word), tags.index(tag), n] for word, tag, n in listed]
        rows += [[ANY, t, sum(n for _, tag, n in rows if tag == t)] for t in range(len(tags))]
        return np.array(sorted(rows), float)

    return StanfordTables(
        symbols, tags, words, *map(rules, (binary, unary)), *map(counts, (seen, unseen))
    )


# Over the running example's words. Each tree has one derivation, and "near" attaches in three ways.
BINARY = [
    ("ROOT", "S^ROOT", ".$$.", 0.9),
    ("@S|done", "NP^S", "VP^S", 1.0),
    ("@VP|done", "VBP^VP", "NP^S", 0.5),
    ("@VP|done", "@VP|V NP", "PP^VP", 0.2),
    ("@VP|done", "VP^S", "PP^VP", 0.05),
    ("@VP|V NP", "VBP^VP", "NP^S", 1.0),
    ("@NP|done", "NP^S", "PP^VP", 0.3),
    ("@PP|done", "IN^PP", "NP^S", 1.0),
]
UNARY = [
    ("S^ROOT", "@S|done", 1.0),
    ("VP^S", "@VP|done", 1.0),
    ("NP^S", "@NP|done", 1.0),
    ("PP^VP", "@PP|done", 1.0),
    ("VP^S", "VBP^VP", 0.2),
    ("NP^S", "NNS^NP", 0.6),
]
SEEN = [
    (".$.", ".$$.", 500),
    ("kids", "NNS^NP", 200),
    ("birds", "NNS^NP", 150),
    ("fish", "NNS^NP", 120),
    ("fish", "VBP^VP", 30),
    ("watch", "VBP^VP", 300),
    ("feed", "VBP^VP", 200),
    ("near", "IN^PP", 400),
    ("with", "IN^PP", 300),
    ("binoculars", "NNS^NP", 20),
]
UNSEEN = [("UNK-LCs", "NNS^NP", 60)]
BIRDS = tables_of(BINARY, UNARY, SEEN, UNSEEN)
