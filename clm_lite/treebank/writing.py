"""A treebank's grammar as written rules: its plain counts, or all of it in normal form."""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from clm_lite.corpus import UNKNOWN
from clm_lite.formats.limits import Limits, how_to_raise
from clm_lite.formats.normal_form import HELPER, NormalForm
from clm_lite.formats.notation import Item
from clm_lite.grammar import Grammar
from clm_lite.treebank.grammar import Counts, Inventory, LatentGrammar
from clm_lite.treebank.history import own_label
from clm_lite.treebank.rules import TAG
from clm_lite.treebanks import CHAIN

TOP = f"{HELPER}top"  # stands above the roots of a treebank's trees, whose labels differ


def plain_counts(inventory: Inventory, observed: Counts) -> NormalForm:
    """Return the relative frequencies of the rules, with all history forgotten and no smoothing.

    Every class is the one unknown word here. A word seen once counts as that and as itself.
    """
    rules = inventory.rules
    entries = inventory.entries
    names = [own_label(label) for _, label in rules.symbols]
    counts: dict[str, Counter[tuple[Item, ...]]] = defaultdict(Counter)  # by parent

    for (A, B, C), count in zip(rules.binary, observed.binary.ravel().tolist(), strict=True):
        counts[names[A]][Item(names[B]), Item(names[C])] += count
    unary = zip(rules.unary, rules.chains, observed.unary.ravel().tolist(), strict=True)
    for (_, bottom), chain, count in unary:
        labels = list(map(own_label, chain.split(CHAIN))) if chain else [TOP, names[bottom]]
        for parent, child in pairwise(labels):
            counts[parent][(Item(child),)] += count
    tags = list(map(own_label, rules.tags))
    for (entry, tag), count in zip(inventory.pairs, observed.lexical.ravel().tolist(), strict=True):
        if entries.counts[entry] > 0:
            counts[tags[tag]][(Item(entries.vocabulary.words[entry], is_word=True),)] += count
        if entries.counts[entry] <= 1:
            counts[tags[tag]][(Item(UNKNOWN, is_word=True),)] += count

    weights = {}
    for parent, expansions in counts.items():
        total = expansions.total()
        weights.update({(parent, side): count / total for side, count in expansions.items()})
    return NormalForm.convert(TOP, weights, sys.maxsize)  # it is little larger than the counts


def chapters_grammar(
    inventory: Inventory, runs: Sequence[LatentGrammar], limits: Limits
) -> Grammar:
    """Return the mixture of the runs, with each chain folded into the rules below it.

    The symbols are the tops. Subsymbol 3 of NP in run 0 is NP_3.0, and a class is a word.
    """
    rules = inventory.rules
    words = inventory.entries.vocabulary.words
    latent = runs[0].latent
    first_tag = rules.first(TAG)
    pairs = np.unique(rules.unary[rules.unary[:, 0] > 0], axis=0)  # of a top and a bottom
    binary = np.bincount(rules.binary[:, 0], minlength=len(rules.symbols))[pairs[:, 1]].sum()
    lexical = len(set(pairs[pairs[:, 1] >= first_tag, 0])) * len(words)
    size = len(runs) * (binary * latent**3 + lexical * latent)
    if size > limits.rules:
        raise ValueError(
            f"written out, with every tag for every word, this grammar has {size:,} rules, and the "
            f"limit is {limits.rules:,}: train it with --plain-counts, or {how_to_raise('rules')}"
        )

    def name(top: int, subsymbol: int, number: int) -> str:
        label = rules.symbols[top][1]
        return label if latent == 1 else f"{label}_{subsymbol}.{number}"

    written = Grammar({}, defaultdict(float), defaultdict(float))
    for n, run in enumerate(runs):
        for (A, bottom), chain in zip(rules.unary, run.weights.unary, strict=True):
            if A == 0:
                for b, weight in enumerate(chain[:, 0].tolist()):
                    written.start[name(bottom, b, n)] = weight / len(runs)
            elif bottom >= first_tag:
                lexicon = run.lexicon.probabilities(np.arange(len(words)), bottom - first_tag)
                for (word, a), weight in np.ndenumerate(lexicon @ chain):
                    written.lexical[name(A, a, n), words[word]] += float(weight)
            for rule in np.flatnonzero(rules.binary[:, 0] == bottom):
                _, B, C = rules.binary[rule]
                for (b, c, a), weight in np.ndenumerate(run.weights.binary[rule] @ chain):
                    written.binary[name(A, a, n), name(B, b, n), name(C, c, n)] += float(weight)
    used = {rule: weight for rule, weight in written.lexical.items() if weight > 0}
    return Grammar(written.start, dict(written.binary), used)
