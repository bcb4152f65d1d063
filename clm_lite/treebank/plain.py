"""A treebank's counts as the rules of a written grammar, in the treebank's own labels."""

from collections import Counter, defaultdict
from itertools import pairwise

from clm_lite.corpus import UNKNOWN
from clm_lite.formats.limits import Limits
from clm_lite.formats.normal_form import HELPER, NormalForm
from clm_lite.formats.notation import Item
from clm_lite.treebank.grammar import Counts, Inventory
from clm_lite.treebank.history import own_label
from clm_lite.treebanks import CHAIN

TOP = f"{HELPER}top"  # stands above the roots of a treebank's trees, whose labels differ


def plain_counts(inventory: Inventory, observed: Counts, limits: Limits) -> NormalForm:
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
    # Folding unary rules gives a word many tags, but the tensors have room for all those anyway.
    return NormalForm.convert(TOP, weights, limits.rules + limits.symbols * len(entries.seen))
