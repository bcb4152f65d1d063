"""Random grammars with rules of any length, and their parses listed straight from the rules."""

from itertools import product

from hypothesis import strategies as st

from clm_lite import Limits, Model, ParseTree
from clm_lite.formats.grammar_file import Item
from clm_lite.formats.normal_form import NormalForm
from clm_lite.models.written import WrittenGrammar


def derivations(rules, items, words):
    """Every way for the items to cover the words, straight from the rules: (children, weight)."""
    if not items or len(items) > len(words):
        return [((), 1.0)] if not items and not words else []
    first, found = items[0], []
    for cut in range(1, len(words) - len(items) + 2):
        if not (rests := derivations(rules, items[1:], words[cut:])):
            continue
        if first.is_word:
            heads = [(first.name, 1.0)] if words[:cut] == (first.name,) else []
        else:
            heads = [
                (ParseTree(parent, children), weight * below)
                for (parent, right), weight in rules.items()
                if parent == first.name
                for children, below in derivations(rules, right, words[:cut])
            ]
        found += [((head, *rest), a * b) for (head, a), (rest, b) in product(heads, rests)]
    return found


def all_parses(rules, words, root="S"):
    return {tree: weight for (tree,), weight in derivations(rules, (Item(root),), words)}


def both_engines(rules):
    """The sparse loops, and the tensors that a model is trained on."""
    form = NormalForm.convert("S", rules, Limits().rules)
    written = WrittenGrammar(form, True)
    return [Model(written), Model(written.as_tensors(Limits()))]


ITEMS = st.sampled_from([*map(Item, "SAB"), Item("a", True), Item("A", True)])
RULES = st.tuples(st.sampled_from("SAB"), st.lists(ITEMS, min_size=1, max_size=4).map(tuple))


def without_cycles(rule):
    parent, (first, *others) = rule
    return bool(others) or first.is_word or "SAB".index(parent) < "SAB".index(first.name)
