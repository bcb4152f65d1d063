"""Any grammar without empty rules to Chomsky normal form, and its trees back again.

Long rules and words among symbols are first cut up with helper symbols. Then each chain of unary
rules is folded into the rule at its foot. No sentence's total weight changes on the way, but one
binary tree then stands for several of the user's ("The algorithm's relatives").
A ``form`` of None belongs to a grammar that was never converted.
"""

import operator
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from math import inf
from random import Random
from typing import Any

from clm_lite.corpus import Sentence
from clm_lite.formats.grammar_file import Production, reachable
from clm_lite.formats.limits import how_to_raise
from clm_lite.formats.notation import Item
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.grammar import Grammar
from clm_lite.ranking import Way, best_first
from clm_lite.semirings import safe_log
from clm_lite.trees import Branch, Leaf, Tree

HELPER = " "  # starts the name of each helper symbol, as it can start no name from a file

Foot = str | tuple[str, str]  # what a unary chain ends in: a word, or two symbols
Chains = dict[str, dict[str, float]]  # [A][B]: the weight of getting from A down to B
Plus = Callable[[float, float], float]  # how the weights of two chains combine: add, or max

Chain = tuple[str, ...]  # symbols, each the only child of the one before
Children = tuple[ParseTree | str, ...]
Folded = tuple[Tree, float] | None


def short_rules(rules: Mapping[Production, float]) -> Iterator[tuple[str, Any, float]]:
    """Rules with one word, one symbol or two symbols. Rules that start alike share helpers."""
    helpers: dict[Foot, str] = {}

    def helper(foot: Foot) -> str:
        return helpers.setdefault(foot, f"{HELPER}{len(helpers)}")

    for (parent, items), weight in sorted(rules.items()):  # so the file's order cannot matter
        if len(items) == 1:
            yield parent, items[0].name if items[0].is_word else (items[0].name,), weight
            continue
        left, *middle, last = (helper(item.name) if item.is_word else item.name for item in items)
        for symbol in middle:
            left = helper((left, symbol))
        yield parent, (left, last), weight
    for foot, name in helpers.items():
        yield name, foot, 1.0


class NormalForm:
    """``summed`` gives each sentence its weight, and ``best`` gives it its best tree's weight.

    ``start`` is one symbol, or the weight of each symbol at the root. Each of the ``rules`` is
    (parent, a word or one or two symbols, weight). Growing past ``max_rules`` is an error.
    """

    def __init__(self, start: str | dict[str, float], rules: list[Any], max_rules: int) -> None:
        self.start = start
        self.rules = rules
        self._max_rules = max_rules
        self.unary: Chains = {}
        self.feet: dict[str, dict[Foot, float]] = {}  # each symbol's other rules
        for parent, right, weight in rules:
            if isinstance(right, str):
                self.feet.setdefault(parent, {})[right] = weight
            elif len(right) == 2:
                self.feet.setdefault(parent, {})[right[0], right[1]] = weight
            else:
                self.unary.setdefault(parent, {})[right[0]] = weight
        self._all_chains = self._closure(operator.add)
        self.summed = self._fold(self._all_chains, operator.add)

    @classmethod
    def convert(cls, start: str, rules: Mapping[Production, float], max_rules: int) -> "NormalForm":
        """The normal form of rules of any length."""
        used = {rule: weight for rule, weight in rules.items() if weight > 0}
        return cls(start, list(short_rules(used)), max_rules)

    def long_rules(self) -> dict[Production, float]:
        """The rules as ``convert`` got them: each helper is replaced by what it stands for."""
        helpers = {A: right for A, right, _ in self.rules if re.fullmatch(rf"{HELPER}\d+", A)}

        def items(right: Any) -> tuple[Item, ...]:
            if isinstance(right, str):
                return (Item(right, is_word=True),)
            parts = [items(helpers[B]) if B in helpers else (Item(B),) for B in right]
            return sum(parts, ())

        return {(A, items(right)): weight for A, right, weight in self.rules if A not in helpers}

    def chains_from(self, A: str) -> dict[str, float]:
        """The weight of getting from A to each symbol by unary rules, or to itself by none."""
        chains = dict(self._all_chains.get(A, {}))
        chains[A] = chains.get(A, 0.0) + 1.0
        return chains

    @cached_property
    def _best_chains(self) -> Chains:
        return self._closure(max)

    @property
    def is_unweighted(self) -> bool:
        """Whether every rule weighs 1, as in a ``.cfg``."""
        return all(weight == 1 for *_, weight in self.rules)

    @property
    def sizes(self) -> dict[str, int]:
        rules = self.long_rules()
        folded = len(self.summed.binary) + len(self.summed.lexical)
        return {
            "symbols": len({A for A, _ in rules}),
            "rules": len(rules),
            "in normal form": folded,
        }

    def record(self) -> dict[str, Any]:
        """Its fields in a model file."""
        return {"start": self.start, "rules": self.rules}

    @classmethod
    def from_record(cls, fields: dict[str, Any]) -> "NormalForm":
        """The limit on rules was met when the model was made: what was saved must load."""
        return cls(fields["start"], fields["rules"], sys.maxsize)

    @cached_property
    def best(self) -> Grammar:
        """Of several chains to the same foot, only the heaviest counts."""
        return self._fold(self._best_chains, max)

    def steps(self, A: str, foot: Foot, best: bool) -> dict[str | None, float]:
        """The weight of each first step from A to the foot: to a child, or (None) to the foot.

        It is that of the ``best`` chain that starts with the step, or else that of all of them.
        """
        chains = self._best_chains if best else self._all_chains
        steps: dict[str | None, float] = {None: self.feet.get(A, {}).get(foot, 0.0)}
        for B, theta in self.unary.get(A, {}).items():
            ends = [(B, 1.0), *chains.get(B, {}).items()]
            weights = [chain * self.feet.get(C, {}).get(foot, 0.0) for C, chain in ends]
            steps[B] = theta * (max(weights) if best else sum(weights))
        return steps

    def _closure(self, plus: Plus) -> Chains:
        """The weights of the chains of one or more unary rules, by Floyd and Warshall's method."""
        chains = {parent: dict(children) for parent, children in self.unary.items()}
        above = defaultdict(list)  # [B]: each A with a chain down to B
        for parent, children in chains.items():
            for child in children:
                above[child].append(parent)
        size = 0
        for via in chains:
            onward = dict(chains[via])
            loop = onward.get(via, 0.0)
            if loop > 1 - 1e-9:
                cycle = ", ".join(sorted(A for A in onward if via in chains.get(A, ())))
                raise ValueError(
                    f"the unary rules of {cycle} form a cycle whose weight is 1 or more, so a "
                    "sentence would have infinite weight. Remove one of them"
                )
            rounds = 1.0 if plus is max else 1 / (1 - loop)  # any number of turns of the loop
            for A in list(above[via]):
                into = chains[A][via] * rounds
                for B, weight in onward.items():
                    if B not in chains[A]:
                        above[B].append(A)
                        size += 1
                    chains[A][B] = plus(chains[A].get(B, 0.0), into * weight)
                self._check_size(size)
        return chains

    def _fold(self, chains: Chains, plus: Plus) -> Grammar:
        """The grammar in which each symbol has the feet of its chains as rules of its own."""
        children: dict[str, set[str]] = defaultdict(set)
        for A, feet in self.feet.items():
            children[A].update(*(foot for foot in feet if not isinstance(foot, str)))
        for A in chains:
            children[A].update(*(children[B] for B in chains[A] if B != A))
        start = {self.start: 1.0} if isinstance(self.start, str) else self.start
        binary: dict[Any, float] = {}
        lexical: dict[Any, float] = {}
        # A symbol that only ever stands inside a chain is not reached, and needs no rules.
        for A in sorted(reachable(set(start), children)):
            for B, chain in [(A, 1.0), *chains.get(A, {}).items()]:
                for foot, weight in self.feet.get(B, {}).items():
                    if isinstance(foot, str):
                        lexical[A, foot] = plus(lexical.get((A, foot), 0.0), chain * weight)
                    else:
                        binary[A, *foot] = plus(binary.get((A, *foot), 0.0), chain * weight)
            self._check_size(len(binary) + len(lexical))
        return Grammar(start, binary, lexical).indexed()

    def _check_size(self, rules: int) -> None:
        if rules > self._max_rules:
            problem = f"the grammar has more than {self._max_rules} rules in normal form"
            raise ValueError(f"{problem}: {how_to_raise('rules')}")


def restore(
    form: NormalForm | None, tree: Tree, words: Sentence, random: Random | None = None
) -> ParseTree:
    """The tree in the user's symbols. Each rule gets its best chain, or one drawn by weight."""
    chains = []
    for A, foot in _rules(tree):
        chain = [A]
        while form and chain[-1] in form.unary:
            steps = form.steps(chain[-1], foot, best=random is None)
            if random:
                [step] = random.choices(list(steps), list(steps.values()))
            else:
                step = max(steps, key=steps.__getitem__)
            if step is None:
                break
            chain.append(step)
        chains.append(tuple(chain))
    return _unfold(tree, words, *chains)


def ranked_unfoldings(
    form: NormalForm | None, tree: Tree, words: Sentence, weight: float
) -> Iterator[tuple[ParseTree, float]]:
    """All the user's trees behind a binary one, best first. ``weight`` is the best's log weight."""
    if form is None:
        return iter([(restore(form, tree, words), weight)])

    @cache
    def derivations(rule: tuple[str, Foot] | None) -> list[Way]:
        if rule is None:  # the whole tree, which needs a chain for each of its rules
            return [Way(weight, partial(_unfold, tree, words), _rules(tree))]
        A, foot = rule
        found = []
        for B, best in form.steps(A, foot, best=True).items():
            if best > 0:
                rest = [] if B is None else [(B, foot)]
                found.append(Way(safe_log(best), lambda chain=(): (A, *chain), rest))
        return sorted(found, key=lambda derivation: -derivation.best)

    return best_first(None, derivations)


def _rules(tree: Tree) -> list[tuple[str, Foot]]:
    """The rule at each node, children before their parent."""
    if isinstance(tree, Leaf):
        return [(tree.label, tree.word)]
    foot = (tree.left.label, tree.right.label)
    return [*_rules(tree.left), *_rules(tree.right), (tree.label, foot)]


def _unfold(tree: Tree, words: Sentence, *chains: Chain) -> ParseTree:
    """The tree over ``words``, without helpers, and with a chain for each of its ``_rules``."""
    leaves = iter(words)
    finished: list[Children] = []  # what each subtree hands to its parent, who is still to come
    for (_, foot), chain in zip(_rules(tree), chains, strict=True):
        if isinstance(foot, str):
            children: Children = (next(leaves),)
        else:
            children = finished.pop(-2) + finished.pop()
        for label in reversed(chain):
            if not label.startswith(HELPER):
                children = (ParseTree(label, children),)
        finished.append(children)
    [(root,)] = finished
    assert isinstance(root, ParseTree)  # a helper at the root stands above one real symbol
    return root


def fold(form: NormalForm | None, tree: ParseTree) -> Folded:
    """The binary tree behind one of the user's, and the log of its share of that tree's weight.

    None if the grammar lacks one of the tree's rules.
    """
    if form is None:
        binary = _as_binary(tree)
        return (binary, 0.0) if binary else None

    @cache
    def cover(A: str, items: Children) -> Folded:
        """The same for a symbol A over the items: one subtree labelled A, or a helper's several."""
        if not A.startswith(HELPER):
            if len(items) > 1 or isinstance(items[0], str) or items[0].label != A:
                return None
            items = items[0].children
        bottom = A
        chain = 0.0  # the log weight of the unary rules from A to the bottom symbol
        while len(items) == 1 and isinstance(items[0], ParseTree):
            chain += safe_log(form.unary.get(bottom, {}).get(items[0].label, 0.0))
            bottom = items[0].label
            items = items[0].children
        if chain == -inf:
            return None
        for foot, weight in form.feet.get(bottom, {}).items():
            if isinstance(foot, str):
                if items == (foot,):
                    return Leaf(A, foot), chain + safe_log(weight / form.summed.lexical[A, foot])
                continue
            for k in range(1, len(items)):
                if (left := cover(foot[0], items[:k])) and (right := cover(foot[1], items[k:])):
                    share = safe_log(weight / form.summed.binary[A, *foot])
                    return Branch(A, left[0], right[0]), left[1] + right[1] + chain + share
        return None

    return next(filter(None, (cover(A, (tree,)) for A in form.summed.start)), None)


def _as_binary(tree: ParseTree | str) -> Tree | None:
    match tree:
        case ParseTree(label, (str(word),)):
            return Leaf(label, word)
        case ParseTree(label, (first, second)):
            left, right = _as_binary(first), _as_binary(second)
            return Branch(label, left, right) if left and right else None
    return None
