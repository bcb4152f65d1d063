"""Draws the marks of ``clm_lite.display.plots`` as SVG, because the page has no matplotlib."""

from collections.abc import Sequence
from html import escape
from itertools import groupby
from math import ceil, floor, isfinite, log10
from typing import Any

import numpy as np

from clm_lite.display.plots import COLORS, Area, Frame, Line, Mark, Note, with_colors
from clm_lite.display.showing import show_image

Pixel = tuple[float, float]

FONT = 14
LETTER = 0.58  # a letter's usual width, as a share of the font's size
DASHES = {"solid": "none", "dashed": "8 4", "dotted": "2 4"}
# Paths that start from a marker's centre.
MARKERS = {
    "dot": "m-4,0a4,4 0 1 0 8,0a4,4 0 1 0 -8,0",
    "square": "m-4,-4h8v8h-8z",
    "cross": "m-4,-4l8,8m0,-8l-8,8",
}
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def tag(name: str, content: str = "", **attributes: Any) -> str:
    """An element around content that is already markup. ``font_size`` stands for font-size."""
    pairs = (f'{key.replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    return f"<{name} {' '.join(pairs)}>{content}</{name}>"


def label(x: float, y: float, text: object, anchor: str = "middle", **more: Any) -> str:
    """Lines of text, centred on the height y."""
    size = more.setdefault("font_size", FONT)
    lines = str(text).split("\n")
    first = y + size * (0.35 - 0.6 * (len(lines) - 1))
    return "".join(
        tag("text", escape(line), x=x, y=first + 1.2 * size * row, text_anchor=anchor, **more)
        for row, line in enumerate(lines)
    )


def round_numbers(low: float, high: float, smallest_step: float = 0.0) -> list[float]:
    """About five of them, from low to high."""
    least = max((high - low) / 6, smallest_step)
    power = 10.0 ** floor(log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [step * count for count in range(ceil(low / step), floor(high / step) + 1)]


class Axis:
    """One direction of a plot. A position is a value, or on a log scale its logarithm."""

    def __init__(self, values: Any, scale: str, limits: Sequence[float] | None) -> None:
        self.is_log = scale == "log"
        positions = self.positions(values if limits is None else limits)
        positions = positions[np.isfinite(positions)].tolist() or [0.0, 1.0]
        self.low = min(positions)
        self.high = max(positions)
        if self.high - self.low <= max(1e-12 * abs(self.high), 1e-300):
            margin = 0.05 * abs(self.high) or 0.05
        else:
            margin = 0.05 * (self.high - self.low) if limits is None else 0.0
        self.low -= margin
        self.high += margin

    def positions(self, values: Any) -> Any:
        values = np.asarray(values, float)
        with np.errstate(all="ignore"):  # a value that has no logarithm is left out
            return np.log10(values) if self.is_log else values

    def shares(self, values: Any) -> Any:
        """How far along the axis each value lies: 0 at the lower limit, and 1 at the upper."""
        return (self.positions(values) - self.low) / (self.high - self.low)

    def ticks(self) -> dict[float, str]:
        """Round values, each with its text."""
        if not self.is_log:
            return {value: f"{value:.12g}" for value in round_numbers(self.low, self.high)}
        powers = round_numbers(max(self.low, -323), min(self.high, 308), smallest_step=1)
        if len(powers) < 2:
            return {value: f"{value:.12g}" for value in round_numbers(10**self.low, 10**self.high)}
        return {10**power: "10" + f"{power:.0f}".translate(SUPERSCRIPTS) for power in powers}


class Sheet:
    """Where a plot's values fall on its picture."""

    def __init__(self, marks: Sequence[Mark], frame: Frame) -> None:
        self.x = Axis(np.hstack([mark.x for mark in marks]), frame.xscale, frame.xlim)
        self.y = Axis(np.hstack([mark.y for mark in marks]), frame.yscale, frame.ylim)
        width, height = frame.size
        longest_tick = max(map(len, self.y.ticks().values()), default=0)
        self.left = 32 + LETTER * FONT * longest_tick if frame.axes else 10
        self.right = width - (18 if frame.axes else 10)
        self.top = 30 if frame.title else 10
        self.bottom = height - (48 if frame.axes else 14)

    def across(self, values: Any) -> Any:
        return np.round(self.left + (self.right - self.left) * self.x.shares(values), 1)

    def down(self, values: Any) -> Any:
        return np.round(self.bottom + (self.top - self.bottom) * self.y.shares(values), 1)

    def pixels(self, mark: Line | Area) -> list[Pixel]:
        return list(zip(self.across(mark.x).tolist(), self.down(mark.y).tolist(), strict=True))

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


def is_drawable(pixel: Pixel) -> bool:
    return all(map(isfinite, pixel))


def path(pixels: list[Pixel]) -> str:
    """Path data through the pixels, with a break at each one that cannot be drawn."""
    stretches = [list(stretch) for drawable, stretch in groupby(pixels, is_drawable) if drawable]
    return "".join("M" + "L".join(f"{x},{y}" for x, y in stretch) for stretch in stretches)


def line_svg(line: Line, pixels: list[Pixel], marked: list[Pixel]) -> str:
    """A line's stroke through ``pixels``, and its marker at each of ``marked``."""
    color = COLORS[line.color]
    parts = []
    if line.style:
        parts.append(tag("path", d=path(pixels), fill="none", stroke_dasharray=DASHES[line.style]))
    if line.marker:
        shapes = [f"M{x},{y}{MARKERS[line.marker]}" for x, y in filter(is_drawable, marked)]
        parts.append(tag("path", d="".join(shapes), fill=color))
    return tag("g", "".join(parts), stroke=color, stroke_width=2.5, stroke_linejoin="round")


def note_svg(note: Note, sheet: Sheet) -> str:
    x = float(sheet.across(note.x))
    y = float(sheet.down(note.y))
    if not sheet.holds(x, y):
        return ""
    if not note.boxed:
        return label(x, y, note.text, font_size=15)
    size = 12
    lines = str(note.text).split("\n")
    width = LETTER * size * max(map(len, lines)) + 10
    height = 1.2 * size * len(lines) + 6
    place = {"x": x - width / 2, "y": y - height / 2, "width": width, "height": height}
    box = tag("rect", rx=4, fill="white", stroke="grey", **place)
    return box + label(x, y, note.text, font_size=size, fill="black")


def mark_svg(mark: Mark, sheet: Sheet) -> str:
    if isinstance(mark, Note):
        return note_svg(mark, sheet)
    pixels = sheet.pixels(mark)
    if isinstance(mark, Area):
        shape = tag("path", d=path(pixels), fill=COLORS[mark.color], fill_opacity=0.2)
    else:
        shape = line_svg(mark, pixels, pixels)
    # An inner <svg> cuts off whatever lies beyond the limits.
    width = sheet.right - sheet.left
    height = sheet.bottom - sheet.top
    window = f"{sheet.left} {sheet.top} {width} {height}"
    return tag("svg", shape, x=sheet.left, y=sheet.top, width=width, height=height, viewBox=window)


def axes_svg(sheet: Sheet, frame: Frame) -> str:
    parts = []
    for value, text in sheet.x.ticks().items():
        x = sheet.across(value)
        parts.append(tag("path", d=f"M{x},{sheet.top}V{sheet.bottom}", stroke="#8883"))
        parts.append(label(x, sheet.bottom + 13, text))
    for value, text in sheet.y.ticks().items():
        y = sheet.down(value)
        parts.append(tag("path", d=f"M{sheet.left},{y}H{sheet.right}", stroke="#8883"))
        parts.append(label(sheet.left - 5, y, text, "end"))
    corner = f"M{sheet.left},{sheet.top}V{sheet.bottom}H{sheet.right}"
    parts.append(tag("path", d=corner, stroke="currentColor", fill="none"))
    parts.append(label((sheet.left + sheet.right) / 2, sheet.bottom + 34, frame.xlabel))
    parts.append(label(-(sheet.top + sheet.bottom) / 2, 12, frame.ylabel, transform="rotate(-90)"))
    return "".join(parts)


def legend_svg(lines: list[Line], sheet: Sheet) -> str:
    """A key to the lines that have labels, in the corner where it hides the fewest points."""
    named = [line for line in lines if line.label]
    if not named:
        return ""
    width = 44 + LETTER * FONT * max(len(str(line.label)) for line in named)
    height = 20 * len(named)
    pixels = [pixel for line in lines for pixel in sheet.pixels(line)]

    def hidden(corner: Pixel) -> int:
        left, top = corner
        return sum(left < x < left + width and top < y < top + height for x, y in pixels)

    rows = [sheet.top, sheet.bottom - height - 5]
    columns = [sheet.right - width, sheet.left + 5]
    left, top = min([(x, y) for y in rows for x in columns], key=hidden)
    parts = []
    for row, line in enumerate(named):
        y = top + 10 + 20 * row
        parts.append(line_svg(line, [(left + 4, y), (left + 30, y)], [(left + 17, y)]))
        parts.append(label(left + 38, y, line.label, "start"))
    return "".join(parts)


def plot_svg(marks: Sequence[Mark], frame: Frame) -> str:
    """What goes inside an <svg> of the frame's size. Text and axes take the page's colour."""
    marks = with_colors(marks)
    sheet = Sheet(marks, frame)
    parts = [label((sheet.left + sheet.right) / 2, 14, frame.title)]
    if frame.axes:
        parts.append(axes_svg(sheet, frame))
    parts += [mark_svg(mark, sheet) for mark in marks]
    parts.append(legend_svg([mark for mark in marks if isinstance(mark, Line)], sheet))
    return tag("g", "".join(parts), fill="currentColor")


def show_svg(marks: Sequence[Mark], frame: Frame, caption: str, alt: str) -> None:
    """Display a plot on a white sheet, as matplotlib's are."""
    width, height = frame.size
    content = tag("rect", width=width, height=height, fill="white") + plot_svg(marks, frame)
    settings = {"xmlns": "http://www.w3.org/2000/svg", "font_family": "sans-serif"}
    image = tag("svg", content, viewBox=f"0 0 {width} {height}", **settings)
    show_image(image.encode(), "image/svg+xml", width, caption, alt)
