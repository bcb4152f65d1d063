"""A grammar as a textbook prints it: rules of any length, perhaps without quotes or weights.

The library reads the text and makes the normal form. This module keeps both beside the rules as
they were typed, so that new weights can go back into the text.
"""

import re
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from clm_lite.formats.example import ROOT
from clm_lite.formats.grammar_file import (
    Production,
    check_rules,
    doubt_about_start,
    quoted,
    share_equally,
    summed_weights,
)
from clm_lite.formats.lines import clean
from clm_lite.formats.normal_form import HELPER, NormalForm, short_rules
from clm_lite.formats.notation import Item, WrittenRule, mark_words, read_notation
from clm_lite.grammar import Grammar
from clm_lite.training.tied import own_counts

MAX_RULES = 200
MAX_NORMAL_RULES = 1000
TOP = f"{HELPER}{ROOT}"  # its rules are the start weights. No typed name can be the same

Weights = dict[Production, float]


def is_lexical(items: tuple[Item, ...]) -> bool:
    return len(items) == 1 and items[0].is_word


def is_binary(items: tuple[Item, ...]) -> bool:
    return len(items) == 2 and not any(item.is_word for item in items)


def rule_name(rule: Production) -> str:
    parent, items = rule
    return f"{parent.strip()} → {' '.join(item.name for item in items)}"


def as_weights(grammar: Grammar) -> Weights:
    """A chapter's three tables as one."""
    weights = {(TOP, (Item(A),)): weight for A, weight in grammar.start.items()}
    weights |= {(A, (Item(B), Item(C))): weight for (A, B, C), weight in grammar.binary.items()}
    weights |= {(A, (Item(word, True),)): weight for (A, word), weight in grammar.lexical.items()}
    return weights


class Pcfg:
    """Weighted rules of any length, and the grammar that the chapters' loops run for them."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.start = {items[0].name: w for (A, items), w in weights.items() if A == TOP}
        self.rules = {rule: w for rule, w in weights.items() if rule[0] != TOP}
        self.form = None  # rules that are in normal form already are run as they stand
        if not all(is_lexical(items) or is_binary(items) for _, items in self.rules):
            self.rules = {rule: w for rule, w in self.rules.items() if w > 0}
            self.form = NormalForm(self.start, list(short_rules(self.rules)), sys.maxsize)

    @cached_property
    def grammar(self) -> Grammar:
        """The grammar in Chomsky normal form."""
        if self.form:
            return self.form.summed
        grammar = Grammar(self.start, {}, {})
        for (A, items), weight in self.rules.items():
            table = grammar.lexical if is_lexical(items) else grammar.binary
            table[A, *(item.name for item in items)] = weight
        return grammar.indexed()

    @cached_property
    def shown(self) -> Grammar:
        """The same, with its helper symbols named H1, H2 and so on."""
        prefix = "H"
        while any(re.fullmatch(rf"{prefix}\d+", parent) for parent, _ in self.rules):
            prefix += "H"

        def name(symbol: str) -> str:
            return f"{prefix}{int(symbol) + 1}" if symbol.startswith(HELPER) else symbol

        binary = {tuple(map(name, rule)): w for rule, w in self.grammar.binary.items()}
        lexical = {(name(A), word): w for (A, word), w in self.grammar.lexical.items()}
        return Grammar(self.start, binary, lexical).indexed()

    def own_counts(self, counts: Grammar) -> Weights:
        """The expected counts of these rules, given those of the rules in normal form."""
        if not self.form:
            return as_weights(counts)
        # short_rules gives one short rule for each rule, in sorted order, and then the helpers'.
        of_rules = zip(sorted(self.rules), own_counts(self.form, counts).values(), strict=False)
        return as_weights(Grammar(counts.start, {}, {})) | dict(of_rules)


@dataclass(frozen=True)
class TypedGrammar:
    """A text, its rules in order, their PCFG, and notes on whatever had to be assumed."""

    text: str
    rules: list[WrittenRule]
    pcfg: Pcfg
    notes: list[str]

    def with_weights(self, weights: dict[WrittenRule, float]) -> str:
        """The text with new weights for some of its rules. Nothing else in it changes."""
        text = self.text
        for rule in reversed(self.rules):  # from the end, so that no offset moves
            if rule in weights:
                first, last = rule.weight_span
                gap = " " if first == last else ""
                text = f"{text[:first]}{gap}[{weights[rule]:.4g}]{text[last:]}"
        return text


def read_typed(text: str) -> TypedGrammar:
    """The grammar in the playground's box. A ValueError names the line of a slip."""
    declared, rules = read_notation(text)
    notes = []
    rules, words = mark_words(rules)
    if words:
        notes.append(f"Taken as words, since no rule rewrites them: {', '.join(words)}.")
    if unweighted := dict.fromkeys(rule.parent for rule in rules if rule.weight is None):
        notes.append(f"With no weights given, the rules of {', '.join(unweighted)} share equally.")
    rules = [replace(rule, items=_cleaned(rule.items)) for rule in share_equally(rules)]
    check_rules(rules, weighted=True)

    if declared in (None, ROOT) and _has_start_weights(rules):
        notes = _unused_symbols(rules, ROOT) + notes
        rules = [replace(rule, parent=TOP) if rule.parent == ROOT else rule for rule in rules]
        weights = summed_weights(rules)
    else:
        notes = (_unused_symbols(rules, declared) if declared else _root_doubts(rules)) + notes
        weights = {(TOP, (Item(declared or rules[0].parent),)): 1.0} | summed_weights(rules)
    if sum(parent != TOP for parent, _ in weights) > MAX_RULES:
        raise ValueError(f"this page takes up to {MAX_RULES} rules")
    pcfg = Pcfg(weights)
    if len(pcfg.grammar.binary) + len(pcfg.grammar.lexical) > MAX_NORMAL_RULES:
        raise ValueError(f"this page takes up to {MAX_NORMAL_RULES} rules in normal form")
    return TypedGrammar(text, rules, pcfg, notes)


def _cleaned(items: tuple[Item, ...]) -> tuple[Item, ...]:
    """The items, with each word spelt as in a sentence."""
    return tuple(Item(clean(item.name), True) if item.is_word else item for item in items)


def _has_start_weights(rules: list[WrittenRule]) -> bool:
    """Whether ``start`` does nothing but choose the root. If not, it is a symbol like any other."""
    choices = [rule.items for rule in rules if rule.parent == ROOT]
    are_symbols = all(len(items) == 1 and not items[0].is_word for items in choices)
    return bool(choices) and are_symbols and all(Item(ROOT) not in rule.items for rule in rules)


def _unused_symbols(rules: list[WrittenRule], root: str) -> list[str]:
    """A note on each symbol that has rules but is in none, as a misspelt one is."""
    used = {item for rule in rules for item in rule.items} | {Item(root)}
    lines = {rule.parent: rule.line for rule in rules if Item(rule.parent) not in used}
    return [f"Line {line}: no rule uses {symbol}." for symbol, line in lines.items()]


def _root_doubts(rules: list[WrittenRule]) -> list[str]:
    """A note if the first rule's symbol does not look meant for the root."""
    root = rules[0].parent
    if doubt := doubt_about_start(rules):
        return [f"{doubt.replace('line', 'Line', 1)}."]
    if root != ROOT and root.lower() == ROOT:
        return [f"Line {rules[0].line}: {root} is a symbol like any other. Did you mean {ROOT}?"]
    return []


def as_text(weights: Weights) -> str:
    """The rules in the notation that the page reads, with one line for each symbol."""
    parents = {parent for parent, _ in weights}
    top = ROOT
    while top in parents:
        top += "_"
    lines = defaultdict(list)
    for (parent, items), weight in sorted(weights.items(), key=lambda pair: pair[0][0] != TOP):
        names = [quoted(item.name) if item.is_word else item.name for item in items]
        lines[top if parent == TOP else parent].append(f"{' '.join(names)} [{weight:.4g}]")
    return "\n".join(f"{parent} -> {' | '.join(sides)}" for parent, sides in lines.items())
