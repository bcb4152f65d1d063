"""The table that ``compare`` returns: as text, as a plot, and in files."""

from hashlib import sha256
from math import ceil, isfinite, isnan
from pathlib import Path
from textwrap import fill

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clm_lite._support.files import as_plain, check_output, write_atomically
from clm_lite.display.showing import as_png
from clm_lite.evaluation.comparison import DIFFERENCE, ENTROPY
from clm_lite.pictures.markup import PALETTE

TITLES = {ENTROPY: f"{ENTROPY}, bits per token"}
SCALE = "Doubling a model's scores doubles its contrastive entropy, and leaves its win rate alone."
PANELS_IN_A_ROW = 3
STAMP = "clm-lite compare, of the table with the SHA-256 "  # in the metadata of a plot


def comparison_text(table: pd.DataFrame, first: str) -> str:
    """Return the table for a terminal. ``first`` names the model that the differences are from."""
    names = table["model"].str.ljust(table["model"].str.len().max())
    cells = pd.DataFrame({"model": names})
    cells["value"] = [_with_interval(*row) for row in table[["value", "low", "high"]].to_numpy()]
    cells["value"] = cells["value"].replace("", "not defined")
    cells["value"] = cells["value"].str.ljust(cells["value"].str.len().max())
    cells["difference"] = [
        _with_interval(difference, low, high, sign="+")
        for difference, low, high in table[DIFFERENCE].to_numpy()
    ]

    lines = [f"Each value, and then that value minus {first}'s. Brackets hold 95% intervals."]
    for _, rows in table.groupby(["measure", "level"], sort=False, dropna=False):
        measure, level = rows.iloc[0][["measure", "level"]]
        distortion = "" if isnan(level) else f", at {level:g}% distortion"
        lines.append(f"\n{TITLES.get(measure, measure)}{distortion}")
        lines += [f"  {'   '.join(row)}".rstrip() for row in cells.loc[rows.index].to_numpy()]
    if (table["measure"] == ENTROPY).any():
        lines.append(f"\n{SCALE}")
    return "\n".join(lines)


def _with_interval(value: float, low: float, high: float, sign: str = "") -> str:
    if isnan(value):
        return ""
    form = f"{sign}z.3f"
    return f"{value:{form}}" if isnan(low) else f"{value:{form}} [{low:{form}}, {high:{form}}]"


def comparison_figure(table: pd.DataFrame) -> Figure:
    """Return a panel for each measure, in which each model has a dot and an interval."""
    models = list(table["model"].unique())
    labels = [fill(name, width=28) for name in models]
    panels = table.groupby("measure", sort=False)
    columns = min(len(panels), PANELS_IN_A_ROW)
    rows = ceil(len(panels) / columns)
    row_height = max(0.45, 0.2 * max(len(label.splitlines()) for label in labels))
    size = (2 + 3 * columns, rows * (1 + row_height * len(models)) + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    for number, (measure, panel) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, number + 1)
        _draw_panel(axes, panel, models)
        axes.set_yticks(range(len(models)), labels, parse_math=False, usetex=False)
        axes.tick_params(labelleft=number % columns == 0)
        axes.set_ylim(len(models) - 0.5, -0.5)
        axes.set_xlabel(TITLES.get(str(measure), str(measure)))
        if measure == ENTROPY:
            handles, levels = axes.get_legend_handles_labels()
            figure.legend(handles, levels, loc="outside upper right", ncols=4, frameon=False)
    return figure


def _draw_panel(axes: Axes, panel: pd.DataFrame, models: list[str]) -> None:
    """Draw one measure. Its levels of distortion, if it has any, differ in colour and marker."""
    levels = panel.groupby("level", dropna=False)
    for number, (level, rows) in enumerate(levels):
        colour = "black" if pd.isna(level) else list(PALETTE.values())[number % len(PALETTE)]
        offset = 0.7 * ((number + 0.5) / len(levels) - 0.5)
        heights = rows["model"].map(models.index) + offset
        label = f"{level:g}% distortion"
        axes.plot(rows["value"], heights, "os^Dv"[number % 5], ms=4, color=colour, label=label)
        axes.hlines(heights, rows["low"], rows["high"], color=colour)
        for value, height in zip(rows["value"], heights, strict=True):
            if not isfinite(value):
                word = "not defined" if isnan(value) else "infinite"
                place = axes.get_yaxis_transform()
                axes.text(0.98, height, word, size=7, ha="right", va="center", transform=place)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x", color="0.9")


def comparison_csv(table: pd.DataFrame) -> str:
    """Return the table as CSV, in which no model's name is a formula."""
    return table.assign(model=table["model"].map(as_plain)).to_csv(index=False, lineterminator="\n")


def comparison_paths(out: Path) -> tuple[Path, Path]:
    """Return where the CSV file and the plot go, if only an earlier comparison's are there.

    ``out`` is a folder, or the name of either file. The plot holds the hash of its table, so a
    table that someone has edited is not replaced.
    """
    if str(out) == "-":
        raise ValueError("--out is a folder or the name of a .csv file, and not -")
    out = out.expanduser()
    if out.is_dir() or not out.suffix[1:].isalpha():
        out /= "comparison.csv"
    if out.suffix.lower() not in (".csv", ".png"):
        raise ValueError(f"--out is a folder or the name of a .csv file, not {out}")
    csv, png = out.with_suffix(".csv"), out.with_suffix(".png")
    plot = png.read_bytes() if png.is_file() else b""
    check_output(csv, "as compare left it", lambda _: _stamp(csv.read_bytes()).encode() in plot)
    check_output(png, "a plot of a comparison", lambda _: STAMP.encode() in plot)
    return csv, png


def write_comparison(out: Path, table: pd.DataFrame) -> tuple[Path, Path]:
    """Write the CSV file and the plot, and return their ``comparison_paths``."""
    csv, png = comparison_paths(out)
    content = comparison_csv(table).encode()
    picture = as_png(comparison_figure(table), dpi=200, metadata={"Source": _stamp(content)})
    write_atomically(png, picture)
    write_atomically(csv, content)
    return csv, png


def _stamp(csv: bytes) -> str:
    return f"{STAMP}{sha256(csv).hexdigest()}"
