"""Reading and writing ``.cfg`` and ``.pcfg`` files, and the checks that a grammar must pass."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from difflib import get_close_matches
from math import fsum
from pathlib import Path

from clm_lite.formats.limits import how_to_raise
from clm_lite.formats.lines import clean
from clm_lite.formats.notation import (
    EMPTY,
    Item,
    WrittenRule,
    count_rules,
    mark_words,
    read_notation,
    refusal,
)

READS_PROSE = "# Its words were cut from prose."  # a comment that we write and heed, and NLTK skips
TOLERANCE = 0.01  # NLTK's, so that three rules of 0.333 pass
NLTK_NAME = r"[\w/][\w/^<>-]*"  # the symbols that NLTK can read

Production = tuple[str, tuple[Item, ...]]


def grammar_suffix(path: Path) -> str | None:
    """``.cfg`` or ``.pcfg``, if the name is that of a grammar file."""
    suffix = Path(path.name.lower().removesuffix(".txt")).suffix  # Notepad adds .txt unasked
    return suffix if suffix in (".cfg", ".pcfg") else None


def read_rules(
    lines: Sequence[str], name: str, weighted: bool, max_rules: int
) -> tuple[str, dict[Production, float]]:
    """The start symbol and each rule's weight, from the ``lines`` of the file called ``name``.

    Unless the file is ``weighted``, each rule weighs 1. More than ``max_rules`` are refused.
    """
    text = "\n".join(map(clean, lines))
    if count_rules(text) > max_rules:
        raise ValueError(f"{name} has more than {max_rules} rules: {how_to_raise('rules')}")
    try:
        declared, rules = read_notation(text)
        rules, unquoted = mark_words(rules)
        rules = share_equally(rules) if weighted else rules
        check_rules(rules, weighted, allow_undefined=not unquoted)
    except ValueError as error:
        raise ValueError(f"{name}, {error}") from None
    if capitals := [word for word in unquoted if word != word.lower()]:
        taken = ", ".join(capitals[:5])
        warnings.warn(f"{name}: taken as words, since no rule rewrites them: {taken}", stacklevel=2)
    if undefined := undefined_symbols(rules):
        symbols = ", ".join(list(undefined)[:5])
        problem = f"no rule rewrites {symbols}. If that is a word, put it in quotes."
        warnings.warn(f"{name}, {refusal(min(undefined.values()), problem)}", stacklevel=2)
    if not declared and (doubt := doubt_about_start(rules)):
        warnings.warn(f"{name}, {doubt}", stacklevel=2)
    weights = summed_weights(rules)
    return declared or rules[0].parent, weights if weighted else dict.fromkeys(weights, 1.0)


def write_rules(
    start: str | Mapping[str, float], rules: Mapping[Production, float], weighted: bool
) -> str:
    """A file for ``read_rules`` and for NLTK: a rule to a line, and each symbol's heaviest first.

    ``start`` is a symbol, or the weights of several. A comment lists each name that had to change.
    """
    names = _nltk_names(_symbols(rules))
    lines = [
        f"# {new} stands for {old.strip()}" for old, new in names.items() if new != old.strip()
    ]
    if not isinstance(start, str):
        root = _unused_name("start", {*names, *names.values()})
        names = {root: root} | {A: A for A in start} | names
        rules = {(root, (Item(A),)): weight for A, weight in start.items()} | dict(rules)
        start = root
    lines.append(f"%start {names[start]}")

    by_parent: dict[str, dict[tuple[Item, ...], float]] = {start: {}}
    for (parent, items), weight in rules.items():
        by_parent.setdefault(parent, {})[items] = weight
    for parent, sides in by_parent.items():
        if weighted and not 1 - TOLERANCE < sum(sides.values()) < 1 + TOLERANCE:
            raise ValueError(f"the weights of {parent} sum to {sum(sides.values()):g}, not 1")
        if not weighted and set(sides.values()) != {1.0}:
            raise ValueError(f"the rules of {parent} have weights, and a .cfg has none")
        lines.append("")
        for items in sorted(sides, key=lambda items: -sides[items]):
            right = [quoted(item.name) if item.is_word else names[item.name] for item in items]
            if weighted:  # NLTK reads no exponent, and nothing that rounding has put above 1
                right.append(f"[{Decimal(repr(min(sides[items], 1.0))):f}]")
            lines.append(f"{names[parent]} -> {' '.join(right)}")
    return "\n".join(lines) + "\n"


def quoted(word: str) -> str:
    """The word as a rule holds it."""
    if "'" in word and '"' in word:
        raise ValueError(f"the word {word} has both kinds of quote, so no rule can quote it")
    return f'"{word}"' if "'" in word else f"'{word}'"


def check_rule_count(words: int, phrases: int, tags: int, is_factored: bool, limit: int) -> None:
    """Refuse to list a grammar that has every rule, if ``read_rules`` would refuse the list."""
    symbols = phrases + tags
    for_each_phrase = 1 + 2 * symbols if is_factored else symbols**2
    count = symbols + phrases * for_each_phrase + tags * words
    if count > limit:
        raise ValueError(f"it has {count:,} rules, which is too many: {how_to_raise('rules')}")


def _symbols(rules: Iterable[Production]) -> list[str]:
    parents = {parent for parent, _ in rules}
    return sorted(parents | {item.name for _, items in rules for item in items if not item.is_word})


def _nltk_names(symbols: list[str]) -> dict[str, str]:
    """A name that NLTK can read for each symbol: its own, or one such as PRP_DOLLAR_SIGN."""
    names = {symbol: symbol for symbol in symbols}
    taken = set(symbols)
    for symbol in symbols:
        if not re.fullmatch(NLTK_NAME, symbol):
            spelled = re.sub(r"[^\w\s]", lambda mark: f" {unicodedata.name(mark[0], 'X')} ", symbol)
            names[symbol] = _unused_name("_".join(spelled.split()), taken)
            taken.add(names[symbol])
    return names


def _unused_name(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def share_equally(rules: list[WrittenRule]) -> list[WrittenRule]:
    """The rules, with equal weights for those of each symbol that was given none."""
    alternatives = Counter(rule.parent for rule in rules)
    weighted = {rule.parent for rule in rules if rule.weight is not None}
    return [
        rule if rule.parent in weighted else replace(rule, weight=1 / alternatives[rule.parent])
        for rule in rules
    ]


def summed_weights(rules: list[WrittenRule]) -> dict[Production, float]:
    """Each rule's weight. A rule written twice gives no new tree, but its weights add up."""
    repeats = defaultdict(list)
    for rule in rules:
        repeats[rule.parent, rule.items].append(rule.weight or 0.0)
    return {production: fsum(weights) for production, weights in repeats.items()}


def check_rules(rules: list[WrittenRule], weighted: bool, allow_undefined: bool = False) -> None:
    """Refuse empty rules, missing or unwanted weights, symbols with no rule, and wrong sums."""
    undefined = undefined_symbols(rules)
    for rule in rules:
        if rule.items in EMPTY and all(item.name in undefined for item in rule.items):
            advice = f"Write the rules that use {rule.parent} once with it and once without."
            raise refusal(rule.line, f"a rule for {rule.parent} produces nothing. {advice}")
        if weighted and rule.weight is None:
            raise refusal(rule.line, "each alternative needs one weight.")
        if not weighted and rule.weight is not None:
            advice = "Remove the weights, or end the file's name in .pcfg."
            raise refusal(rule.line, f"this rule has a weight. {advice}")
    for symbol, line in undefined.items():
        # NLTK lets a plain name go without rules. One such as (PP) or NP* is another notation.
        if not (allow_undefined and re.fullmatch(NLTK_NAME, symbol)):
            hint = did_you_mean(symbol, {rule.parent for rule in rules})
            advice = hint or " If it is a word, put it in quotes."
            raise refusal(line, f"no rule rewrites {symbol}.{advice}")
    if weighted:
        _check_sums(rules)


def undefined_symbols(rules: list[WrittenRule]) -> dict[str, int]:
    """The symbols that no rule rewrites, each with the line that first uses it."""
    parents = {rule.parent for rule in rules}
    lines: dict[str, int] = {}
    for rule in rules:
        for item in rule.items:
            if not item.is_word and item.name not in parents:
                lines.setdefault(item.name, rule.line)
    return lines


def _check_sums(rules: list[WrittenRule]) -> None:
    """Refuse a symbol whose rules do not share out all of its probability."""
    weights = defaultdict(list)
    for rule in rules:
        weights[rule.parent].append(rule.weight or 0.0)
    wrong = [parent for parent in weights if abs(fsum(weights[parent]) - 1) > TOLERANCE + 1e-12]
    if not wrong:
        return
    # A misspelt parent spoils two sums. Of the two names, it is the one that no rule uses.
    used = {item.name for rule in rules for item in rule.items if not item.is_word}
    parent = next((name for name in wrong if name not in used), wrong[0])
    hint = "" if parent in used else did_you_mean(parent, set(wrong) - {parent})
    line = next(rule.line for rule in rules if rule.parent == parent)
    raise refusal(line, f"the weights of {parent} sum to {fsum(weights[parent]):g}, not 1.{hint}")


def doubt_about_start(rules: list[WrittenRule]) -> str:
    """A warning if the first rule's symbol does not lead to all the others, or else ""."""
    children: dict[str, set[str]] = defaultdict(set)
    for rule in rules:
        children[rule.parent].update(item.name for item in rule.items if not item.is_word)
    first = rules[0]
    unused = sorted(children.keys() - reachable({first.parent}, children))
    if not unused:
        return ""
    return (
        f"line {first.line}: the start symbol is {first.parent}, from the first rule, and it never "
        f"leads to {', '.join(unused[:5])}. To start elsewhere, add a line such as %start S"
    )


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A question that offers the known names nearest to this one, or "" if none is near."""
    spellings = {other.lower(): other for other in sorted(known)}
    lower = name.lower()
    close = [lower] if lower in spellings else get_close_matches(lower, spellings, 2)
    offers = " or ".join(repr(spellings[other]) for other in sorted(close))
    return f" Did you mean {offers}?" if close else ""


def reachable(roots: set[str], children: Mapping[str, set[str]]) -> set[str]:
    """The roots, and every symbol that can stand below one."""
    found = set(roots)
    waiting = list(roots)
    while waiting:
        new = children.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
