"""The one reader of written rules: those of a grammar file, a chapter and the playground.

The notation is NLTK's, or the same without quotes, as textbooks print it. NLTK's own reader is not
used, because it cannot run in a browser.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from math import inf

from clm_lite.corpus import UNKNOWN

_SIGNS = "→⟶➔➝➞"  # arrows of one character
_ARROW = "[-–—]-?>"  # an editor may have turned -- into a dash
_PRIMED = rf"""[^\s'"|#>{_SIGNS}]+'+"""  # such as N'
_PARENT = rf"""{_PRIMED}|[^\s'"|#{_SIGNS}]+?"""
# A name may hold ->, as X->Y does, so an arrow that follows a space is looked for first.
_HEAD = re.compile(rf"({_PARENT})(?:\s+{_ARROW}|\s*[{_SIGNS}])|({_PARENT})->")
# A statement goes on after a backslash, and into a line that starts with a bar.
_STATEMENT = re.compile(r"(?!\s|\\\s*\n)(?:\\\s*\n|\n\s*\||.)+")
_TOKEN = r"""(?x) (?P<word> "[^"]*" | '[^']*' | [‘“] \S.*? [’”] (?=[\s|\[]|$) )
    | (?P<weight> \[ [^][]* \] ) | (?P<bar> \| ) | (?P<comment> \#.* ) | (?P<stray> [][‘'"] )
    | (?P<symbol> [^][\s'"|\#]+ )"""
_FRACTION = r"\d*\.\d+|\d+/\d+|[\d.]+%"
_BARE_WEIGHT = re.compile(rf"{_FRACTION}|\(({_FRACTION}|[01])\)")


@dataclass(frozen=True, order=True)
class Item:
    """One symbol or one word on the right of a rule."""

    name: str
    is_word: bool = False


EMPTY = [(), (Item("ε"),), (Item("ϵ"),), (Item("λ"),)]  # how textbooks write an empty right side


@dataclass(frozen=True)
class WrittenRule:
    """One alternative of one statement, and where it was written."""

    parent: str
    items: tuple[Item, ...]
    weight: float | None
    line: int
    weight_span: tuple[int, int]  # offsets in the text; with no weight, both are the rule's end


def refusal(line: int, problem: str) -> ValueError:
    """An error that names the line and the problem, a whole sentence, and shows a right rule."""
    return ValueError(
        f"line {line}: {problem} Rules look like NP -> Det N | 'word', "
        "or with weights, NP -> Det N [0.7] | 'word' [0.3]"
    )


def read_notation(text: str) -> tuple[str | None, list[WrittenRule]]:
    """The symbol that ``%start`` names, if any, and the rules in the order of the text."""
    # To NLTK, N' V' is N and a quoted V. So primes count only if a primed symbol has a rule.
    has_primes = re.search(rf"(?m)^[ \t]*{_PRIMED}[ \t]*({_ARROW}|[{_SIGNS}])", text)
    token_pattern = re.compile(_TOKEN + "'*" if has_primes else _TOKEN)
    text = "\n".join(token_pattern.sub(_blank_comment, line) for line in text.split("\n"))
    start = None
    rules: list[WrittenRule] = []
    line = 1
    position = 0
    for statement in _STATEMENT.finditer(text):
        line += text.count("\n", position, statement.start())
        position = statement.start()
        source = re.sub(r"\\(?=\s*\n)", " ", statement[0])
        if directive := re.fullmatch(r"%\s*start\s+(\S+)\s*", source):
            start = directive[1]
            start_line = line
        else:
            rules += _read_statement(source, token_pattern, line, position)
    if not rules:
        raise refusal(1, "the grammar is empty: it holds no rule.")
    if start and all(rule.parent != start for rule in rules):
        raise refusal(start_line, f"the start symbol {start} has no rule.")
    return start, _with_whole_weights(rules)


def count_rules(text: str) -> int:
    """How many rules the text's different lines hold, found far sooner than by reading them."""
    lines = "\n".join(set(text.split("\n")))
    bare = re.sub(r"""'[^'\n]*'|"[^"\n]*"|#.*""", "", lines)
    return len(re.findall(rf"(?m)^.*?({_ARROW}|[{_SIGNS}])", bare)) + bare.count("|")


def _with_whole_weights(rules: list[WrittenRule]) -> list[WrittenRule]:
    """Among weighted rules, a last 0 or 1 is a weight too, unless digits are symbols or words."""
    if all(rule.weight is None for rule in rules):
        return rules
    read = []
    for rule in rules:
        if rule.weight is None and len(rule.items) > 1 and rule.items[-1] in (Item("0"), Item("1")):
            _, end = rule.weight_span
            weight = float(rule.items[-1].name)
            rule = replace(rule, items=rule.items[:-1], weight=weight, weight_span=(end - 1, end))
        read.append(rule)
    names = (item.name for rule in read for item in rule.items if not item.is_word)
    return rules if any(name.isdigit() for name in names) else read


def _blank_comment(token: re.Match[str]) -> str:
    """Spaces in place of a comment, so that no offset in the text changes."""
    return " " * len(token[0]) if token["comment"] else token[0]


def _read_statement(
    source: str, token_pattern: re.Pattern[str], line: int, offset: int
) -> Iterator[WrittenRule]:
    """The alternatives of one statement, which starts on ``line``, at ``offset`` in the text."""
    head = _HEAD.match(source)
    if not head:
        advice = "A rule starts with one symbol and an arrow, and a comment with #."
        raise refusal(line, f"cannot read {source.splitlines()[0].strip()[:40]!r}. {advice}")
    parent = head[1] or head[2]
    alternatives: list[list[re.Match[str]]] = [[]]
    for token in token_pattern.finditer(source, head.end()):
        if token["bar"]:
            alternatives.append([])
        else:
            alternatives[-1].append(token)
    if not alternatives[-1] and re.search(r"\]\s*\|\s*$", source):
        alternatives.pop()  # among weighted rules, a bar at the very end adds nothing
    position = 0
    for tokens in alternatives:
        end = tokens[-1].end() if tokens else position
        line += source.count("\n", position, end)
        position = end
        weight_token = _weight_token(tokens, line)
        items = _items([token for token in tokens if token is not weight_token], line)
        weight = _weight(weight_token[0], line) if weight_token else None
        first, last = weight_token.span() if weight_token else (end, end)
        yield WrittenRule(parent, items, weight, line, (offset + first, offset + last))


def _weight_token(tokens: list[re.Match[str]], line: int) -> re.Match[str] | None:
    """The token in square brackets, or else one at the end such as 0.3, (0.3), 1/3 or 30%."""
    weights = [token for token in tokens if token["weight"]]
    if len(weights) > 1:
        raise refusal(line, "each alternative needs one weight, and a bar before the next.")
    if weights:
        return weights[0]
    return tokens[-1] if len(tokens) > 1 and _BARE_WEIGHT.fullmatch(tokens[-1][0]) else None


def _weight(text: str, line: int) -> float:
    number = text.strip("[]() ")
    numerator, bar, denominator = number.replace("%", "/100").partition("/")
    try:
        weight = float(numerator) / (float(denominator) if bar else 1)
        if 0 <= weight < inf:
            return weight
    except (ValueError, ZeroDivisionError):
        pass
    raise refusal(line, f"a weight is a number from 0 to 1, not {number!r}.")


def _items(tokens: list[re.Match[str]], line: int) -> tuple[Item, ...]:
    items = []
    for token in tokens:
        if token["symbol"]:
            items.append(Item(token[0]))
        elif token["word"] and token[0][1:-1] == UNKNOWN:
            items.append(Item(UNKNOWN, is_word=True))
        elif token["word"]:  # 'New York' matches two words of a text
            items += [Item(word, is_word=True) for word in token[0][1:-1].split()]
        else:
            raise refusal(line, f"the mark {token[0]} is not one of a pair.")
    return tuple(items)


def mark_words(rules: list[WrittenRule]) -> tuple[list[WrittenRule], list[str]]:
    """The rules with their unquoted words marked, and those words. One quote turns this off.

    A name that no rule rewrites is a word, unless it looks like a slip. A slip stays a symbol, so
    that the grammar is refused with its line.
    """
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
