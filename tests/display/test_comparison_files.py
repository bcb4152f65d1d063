"""The files that ``compare`` writes."""

import matplotlib

import clm_lite
from clm_lite import toy
from clm_lite.display.comparison import write_comparison


def test_the_plot_is_a_png_whatever_format_matplotlib_prefers(tmp_path):
    text = toy.sample_text(30, max_words=5)
    table = clm_lite.compare({"by length": lambda sentences: [-len(s) for s in sentences]}, text)
    with matplotlib.rc_context({"savefig.format": "pdf"}):
        _, png = write_comparison(tmp_path, table)
    assert png.read_bytes().startswith(b"\x89PNG")
