"""An argument of a plot works both in Jupyter and in the page, or is refused by name in both."""

import re
from base64 import b64decode
from dataclasses import fields
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from math import inf, nan
from pathlib import Path
from xml.etree import ElementTree

import pytest

from clm_lite.display import plots
from clm_lite.display.plots import Area, Frame, Line, Note, Points, show_plot

spec = spec_from_file_location("page", Path(__file__).parents[2] / "book/_live/plots.py")
page = module_from_spec(spec)
spec.loader.exec_module(page)

RENDERERS = {"jupyter": plots.renderer, "page": page.show_svg}
HOSTILE = r'<b>&"$\nosuch$'
USUAL = {
    Line: {"x": [1, 2, 9], "y": [1, 5, 90]},
    Area: {"x": [1, 5, 9], "y": [1, 50, 9]},
    Note: {"x": 3, "y": 30, "text": "a"},
    Frame: {"size": (200, 150)},
}
OTHER_VALUES = {
    Line: {
        "x": [[1, 4, 9]],
        "y": [[1, 40, 90]],
        "color": ["red", "black"],
        "label": [HOSTILE],
        "style": ["dashed", "dotted", None],
        "marker": ["dot", "square", "cross"],
    },
    Area: {"x": [[1, 3, 9]], "y": [[1, 70, 9]], "color": ["red"]},
    Note: {"x": [5], "y": [60], "text": [HOSTILE], "boxed": [True]},
    Frame: {
        "title": [HOSTILE],
        "xlabel": [HOSTILE],
        "ylabel": [HOSTILE],
        "xscale": ["log"],
        "yscale": ["log"],
        "xlim": [(0, 20)],
        "ylim": [(0, 40)],
        "axes": [False],
        "size": [(300, 150)],
    },
}


def picture(renderer, *marks, **settings):
    shown = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("IPython.display.display", lambda bundle, raw: shown.append(bundle))
        patch.setattr(plots, "renderer", RENDERERS[renderer])
        show_plot(*marks, **settings)
    [bundle] = shown
    return b64decode(re.search('base64,([^"]+)', bundle["text/html"])[1])


def changed_picture(renderer, kind=None, **change):
    arguments = {each: usual | (change if each is kind else {}) for each, usual in USUAL.items()}
    marks = [mark(**arguments[mark]) for mark in [Line, Area, Note]]
    return picture(renderer, *marks, **arguments[Frame])


usual_picture = cache(changed_picture)


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text") if node.text]


@pytest.mark.parametrize("renderer", RENDERERS)
@pytest.mark.parametrize("kind", USUAL)
def test_every_argument_changes_the_picture(renderer, kind):
    assert set(OTHER_VALUES[kind]) == {field.name for field in fields(kind)}
    for name, values in OTHER_VALUES[kind].items():
        pictures = [changed_picture(renderer, kind, **{name: value}) for value in values]
        assert len({usual_picture(renderer), *pictures}) == len(values) + 1, name
        if renderer == "page" and values == [HOSTILE]:
            assert HOSTILE in texts(pictures[0])


@pytest.mark.parametrize("renderer", RENDERERS)
@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        (Frame, {"xlable": "steps"}, "xlable"),
        (Frame, {"xticks": [1, 2]}, "xticks"),
        (Frame, {"xscale": "symlog"}, "xscale is one of 'linear', 'log', not 'symlog'"),
        (Frame, {"yscale": "log", "ylim": (0, 100)}, "ylim is two rising numbers above 0"),
        (Frame, {"xlim": (3, 3)}, "xlim"),
        (Frame, {"xlim": 3}, "xlim"),
        (Frame, {"ylim": (0, None)}, "ylim"),
        (Frame, {"size": (6.4, 3.4)}, "size"),
        (Line, {"color": "k"}, "color is one of 'blue', .* 'black', None, not 'k'"),
        (Line, {"linewidth": 3}, "linewidth"),
        (Line, {"style": "--"}, "style is one of"),
        (Line, {"marker": "o"}, "marker is one of"),
        (Line, {"y": [1]}, "x has 3 numbers, but y has 1"),
        (Area, {"alpha": 0.5}, "alpha"),
    ],
)
def test_any_other_argument_is_refused_by_name(renderer, kind, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        changed_picture(renderer, kind, **change)


def test_a_plot_with_nothing_to_draw_is_refused():
    for marks in [(), ([1, 2, 3],)]:
        with pytest.raises(TypeError, match=r"Line\(x, y\)"):
            show_plot(*marks)
    with pytest.raises(ValueError, match="yscale='log' shows values above 0"):
        show_plot(Line([1, 2], [-40, -30]), yscale="log")


def test_the_limits_of_a_log_scale_are_values_and_its_decades_are_evenly_spaced():
    line = Line([0, 1, 2], [1, 10, 100])
    frame = {"yscale": "log", "ylim": (1, 100)}
    assert texts(picture("page", line, **frame))[-3:] == ["10⁰", "10¹", "10²"]
    sheet = page.Sheet([line], Frame(**frame))
    assert list(sheet.down(line.y)) == [sheet.bottom, (sheet.bottom + sheet.top) / 2, sheet.top]


def test_the_pages_line_breaks_where_a_value_cannot_be_drawn():
    line = Line(range(7), [1, 2, nan, 3, 0, 4, inf])
    sheet = page.Sheet([line], Frame(yscale="log"))
    assert re.sub("[^ML]", "", page.path(sheet.pixels(line))) == "MLMM"


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize("y", [[5], [5, 5], [2, 3], [1e-320, 1e300], [1e9, 1e9 + 1], [nan, 1]])
def test_the_page_draws_awkward_numbers(y, scale):
    svg = picture("page", Points(range(len(y)), y), yscale=scale)
    assert len(set(texts(svg))) >= 4 and not re.search(rb"\b(nan|inf)\b", svg)
