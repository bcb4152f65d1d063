"""Charts as HTML: a pyramid in which each cell stands above the middle of its span."""

import re
from collections.abc import Mapping, Sequence
from html import escape

from clm_lite.pictures.markup import div, number, symbol_name, tint

Span = tuple[int, int]
PLAIN = f"border:1px solid {tint('grey', 0.5)}"
FITS_ITS_TEXT = "min-width:min-content"


def pyramid(
    words: Sequence[str],
    lines: Mapping[Span, Sequence[str]],
    styles: Mapping[Span, str],
    buttons: bool = False,
) -> str:
    """Each span's ``lines`` of text, in a cell with its CSS from ``styles``, above the words."""
    n = len(words)
    cells = []
    # The grid has two columns for each word, so that each row can shift by half a cell.
    for width in range(1, n + 1):
        for i in range(n - width + 1):
            j = i + width
            text = div("font-size:0.85em;opacity:0.8", f"({i}, {j})")
            text += "".join(_line_html(line) for line in lines.get((i, j), ()))
            place = f"grid-row:{n + 1 - width};grid-column:{i + j}/{i + j + 2};{FITS_ITS_TEXT}"
            style = f"{place};min-height:3em;border-radius:4px;{styles.get((i, j), PLAIN)}"
            button = f'<button style="{style}" type="button" data-span="{i},{j}">{text}</button>'
            cells.append(button if buttons else div(style, text))
    for i, word in enumerate(words):
        place = f"grid-row:{n + 1};grid-column:{2 * i + 1}/{2 * i + 3};{FITS_ITS_TEXT}"
        cells.append(div(f"{place};font-style:italic", escape(word)))
    grid = f"display:grid;grid-template-columns:repeat({2 * n},1fr);gap:3px;font-size:0.8em"
    size = f"min-width:{5 * n}em;max-width:{8.5 * n}em"
    return div(f"{grid};{size};line-height:1.3;text-align:center", "".join(cells))


def _line_html(line: str) -> str:
    """A browser would break a number such as 4.9e-12 after its minus sign."""
    unbroken = r'<div style="display:inline;white-space:nowrap">\g<0></div>'
    return "<div>" + re.sub(r"[\d.]+e-\d+", unbroken, escape(line)) + "</div>"


def entries(cell: Mapping[str, float]) -> list[str]:
    """One line of text for each symbol in a cell."""
    return [f"{symbol_name(symbol)} {number(value)}" for symbol, value in sorted(cell.items())]


def chart_html(words: Sequence[str], chart: Mapping[Span, Mapping[str, float]]) -> str:
    """A chart, with the cells that hold something shaded."""
    shaded = {span: f"{PLAIN};background:{tint('grey', 0.12)}" for span in chart if chart[span]}
    return pyramid(words, {span: entries(cell) for span, cell in chart.items()}, shaded)


def heat_map_html(words: Sequence[str], posteriors: Mapping[Span, float]) -> str:
    """A probability for each span, as a number and as a depth of colour."""
    for span, value in posteriors.items():
        if not 0 <= value <= 1 + 1e-6:
            raise ValueError(f"the span {span} has the value {value}, which is no probability")
    lines = {span: [f"{value:.2f}"] for span, value in posteriors.items() if value > 0}
    styles = {span: f"{PLAIN};background:{tint('blue', 0.55 * posteriors[span])}" for span in lines}
    return pyramid(words, lines, styles)
