"""A grammar as HTML: its three tables of weights, side by side."""

from collections import defaultdict
from collections.abc import Mapping
from heapq import nlargest
from html import escape
from typing import Any

from clm_lite.pictures.markup import div, is_helper, number, scrolling, symbol_name, tint

MOST_ROWS = 20  # of each table
FEWEST_EACH = 4  # rules shown for a symbol that has so many, in a table that is cut short
CELL = "padding:0.15em 0.6em;line-height:1.4;white-space:nowrap"

Rule = tuple[str, ...]  # its parent, and then what that becomes


def rules_html(
    start: Mapping[str, float],
    binary: Mapping[tuple[str, str, str], float],
    lexical: Mapping[tuple[str, str], float],
) -> str:
    """Each symbol's heaviest rule comes first. A long table is cut short, and says so."""
    roots = sorted(start, key=lambda A: -start[A])[:MOST_ROWS]
    pairs = _chosen(binary, start)
    words = _chosen(lexical, start)
    tables = [
        _table("At the root", [(_name(A), start[A]) for A in roots], len(start)),
        _table(
            "Binary rules",
            [(f"{_name(A)} → {_name(B)} {_name(C)}", binary[A, B, C]) for A, B, C in pairs],
            len(binary),
        ),
        _table(
            "Lexical rules",
            [(f"{_name(A)} → <i>{escape(str(word))}</i>", lexical[A, word]) for A, word in words],
            len(lexical),
        ),
    ]
    html = div("display:flex;flex-wrap:wrap;gap:1em 2em;align-items:flex-start", "".join(tables))
    if any(is_helper(symbol) for rule in [roots, *pairs] for symbol in rule):
        note = "A name in ⟨ ⟩ is a helper symbol, which the conversion to normal form added."
        html += div("font-size:0.9em;margin-top:0.6em", note)
    return scrolling(html)


def _chosen(weights: Mapping[Any, float], start: Mapping[str, float]) -> list[Rule]:
    """The rules to show, by parent: first the likeliest roots, and last the helpers."""
    by_parent = defaultdict(list)
    for rule in weights:
        by_parent[rule[0]].append(rule)
    parents = sorted(by_parent, key=lambda A: (-start.get(A, 0), is_helper(A)))
    each = MOST_ROWS
    if len(weights) > MOST_ROWS:
        each = max(FEWEST_EACH, MOST_ROWS // len(parents))
    heaviest = (nlargest(each, by_parent[A], key=weights.__getitem__) for A in parents[:MOST_ROWS])
    return [rule for rules in heaviest for rule in rules][:MOST_ROWS]


def _name(symbol: str) -> str:
    return escape(symbol_name(symbol))


def _table(heading: str, rows: list[tuple[str, float]], total: int) -> str:
    """``rows`` has each rule as HTML, with its weight."""
    left = f'style="{CELL};text-align:left"'
    lines = [f"<tr><th {left}>{heading}</th><th {left}>Weight</th></tr>"]
    lines += [f"<tr><td {left}>{rule}</td><td {left}>{number(w)}</td></tr>" for rule, w in rows]
    if total > len(rows):
        lines.append(f'<tr><td {left} colspan="2">… and {total - len(rows):,} more</td></tr>')
    style = f"width:auto;margin:0;border-collapse:collapse;border:1px solid {tint('grey', 0.5)}"
    return f'<table style="{style}">{"".join(lines)}</table>'
