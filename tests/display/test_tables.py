"""The headings of a table of results."""

import re

import pandas as pd
import pytest

from clm_lite.display import show_table


@pytest.mark.parametrize(
    ("index", "corner"),
    [
        (pd.Index([10], name="distortion, %"), ["distortion, %"]),
        (pd.Index(["a"], name="<b>"), ["&lt;b&gt;"]),
        (pd.Index(["a"]), [""]),
        (pd.MultiIndex.from_tuples([("a", "b")], names=[None, "source"]), ["", "source"]),
    ],
)
def test_the_row_labels_have_their_heading(monkeypatch, index, corner):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw: shown.append(bundle))
    show_table(pd.DataFrame({"ppl": [1.0], "hc10": [2.0]}, index), "A caption")
    head = shown[0]["text/html"].split("</thead>")[0]
    assert re.findall(r"<th\b.*?>(.*?)</th>", head) == [*corner, "perplexity", "entropy 10%"]
