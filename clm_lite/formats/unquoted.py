"""A grammar without quotes, as textbooks print them: which of its names are words?

A name that no rule rewrites is a word, unless it looks like a slip. A slip stays a symbol, so that
the grammar is refused with its line.
"""

import re
from dataclasses import replace
from difflib import SequenceMatcher

from clm_lite.formats.notation import EMPTY, Item, WrittenRule


def mark_words(rules: list[WrittenRule]) -> tuple[list[WrittenRule], list[str]]:
    """The rules with their unquoted words marked, and those words. One quote turns this off."""
    if any(item.is_word for rule in rules for item in rule.items):
        return rules, []
    sides: dict[str, list[tuple[str, ...]]] = {}  # by parent
    for rule in rules:
        sides.setdefault(rule.parent, []).append(tuple(item.name for item in rule.items))
    word_lists = {A for A, rights in sides.items() if _is_word_list(rights, sides)}
    has_weights = any(rule.weight is not None for rule in rules)

    slips = {item.name for items in EMPTY for item in items}
    for rule in rules:
        names = [item.name for item in rule.items if item.name not in sides]
        if rule.parent not in word_lists:
            slips.update(name for name in names if any(_is_slip(name, A, sides) for A in sides))
        if len(rule.items) > 1:
            slips.update(name for name in names if name != name.lower())  # a symbol with no rule
            slips.update(name for name in names if re.search(r"[.,]\d", name))  # a weight
            if has_weights and rule.weight is None and rule.items[-1].name.isdigit():
                slips.add(rule.items[-1].name)

    used = [item.name for rule in rules for item in rule.items]
    words = dict.fromkeys(name for name in used if name not in sides and name not in slips)
    marked = [
        replace(rule, items=tuple(Item(item.name, item.name in words) for item in rule.items))
        for rule in rules
    ]
    return marked, list(words)


def _is_word_list(rights: list[tuple[str, ...]], sides: dict[str, list[tuple[str, ...]]]) -> bool:
    """Whether a symbol's rules are like Det -> a | the, whose words may resemble any symbol."""
    if any(len(right) != 1 or right[0] in sides for right in rights):
        return False
    # One name is no list, but a short word is a letter away from some symbol too often to count.
    [first] = rights[0]
    return len(rights) > 1 or (first.islower() and len(first) <= 3)


def _is_slip(name: str, symbol: str, sides: dict[str, list[tuple[str, ...]]]) -> bool:
    """Whether a name without rules was probably meant for this symbol."""
    if name.lower() == symbol.lower():
        if (name,) in sides[symbol]:  # as in Det -> det
            return False
        # In S -> a A, letters are the words. Beside V -> watch, a v is no word.
        lone = [right[0] for right in sides[symbol] if len(right) == 1 and right[0] not in sides]
        return len(name) > 1 or any(len(word) > 1 for word in lone)
    if not name[0].isalpha() or name[0].isupper() != symbol[0].isupper():
        return False
    if len(name) == 1:  # N for NP. The pronoun is no IP.
        return name.isupper() and name != "I" and len(symbol) == 2 and name in symbol
    return _is_near(name.lower(), symbol.lower())


def _is_near(first: str, second: str) -> bool:
    """Whether they differ in one letter or in their letters' order, or are long and much alike."""
    if sorted(first) == sorted(second):
        return True
    matcher = SequenceMatcher(a=first, b=second)
    shared = sum(block.size for block in matcher.get_matching_blocks())
    return shared >= max(len(first), len(second)) - 1 or matcher.ratio() >= 0.8
