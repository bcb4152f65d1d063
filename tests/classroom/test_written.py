"""A written answer is found wherever it is, and all of it is shown."""

import re
from base64 import b64encode
from html import escape

import nbformat
import pytest
from coursework import ASSIGNMENTS, Assignment, feedback, grade, hand_in
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from clm_lite.classroom.cells import read_cells
from clm_lite.classroom.written import as_html, written_answers

MASTER = ASSIGNMENTS / "1-trees.ipynb"


def answer_in(notebook, folder):
    """The cells that are taken for the written answer."""
    hand_in(folder / "ada.ipynb", notebook)
    return written_answers(read_cells(folder / "ada.ipynb"), Assignment(MASTER).master)["written"]


def test_work_is_found_without_check_cells_and_under_the_answer_cell(tmp_path):
    assignment = Assignment(MASTER)
    notebook = assignment.filled({})
    notebook.cells = [cell for cell in notebook.cells if cell.id not in assignment.checks]
    notebook.cells.append(nbformat.v4.new_markdown_cell("They use the same rules."))
    [found] = answer_in(notebook, tmp_path)
    assert found.source == "They use the same rules." and found.name != "written"


@pytest.mark.parametrize("place", ["above", "below", "as code", "as comments", "top", "question"])
def test_a_written_answer_is_found_wherever_it_was_typed(place, tmp_path):
    assignment = Assignment(MASTER)
    notebook = assignment.filled({})
    answer = "# " * (place == "as comments") + "They use the same rules."
    if place == "question":
        notebook.cells[-2].source += f"\n\n{answer}"
    else:
        new = nbformat.v4.new_code_cell if "as " in place else nbformat.v4.new_markdown_cell
        notebook.cells.insert({"above": -1, "top": 1}.get(place, 99), new(answer))
    [found] = answer_in(notebook, tmp_path)
    assert found.source == answer and found.name != "written"


@pytest.mark.parametrize("keeps_ids", [True, False])
@pytest.mark.parametrize("place", ["its cell", "a new cell", "the question"])
def test_a_written_answer_keeps_the_lines_that_it_quotes(place, keeps_ids, tmp_path):
    notebook = Assignment(MASTER).filled({})
    question = notebook.cells[-2].source.splitlines()
    answer = "\n".join([question[0], "", question[4], "is the first tree.", question[-1], "Zeros."])
    if place == "a new cell":
        notebook.cells.append(nbformat.v4.new_markdown_cell(answer))
    else:
        notebook.cells[-1 if place == "its cell" else -2].source += f"\n{answer}"
    for number, cell in enumerate([] if keeps_ids else notebook.cells):
        cell.id = f"new-{number}"
    assert [cell.source for cell in answer_in(notebook, tmp_path)] == [answer]


def test_a_written_answer_is_typeset_and_its_markup_stays_text():
    html = as_html(r"**So** $\frac{a}{b} < 1$")
    assert "<strong>So</strong>" in html and "<mfrac>" in html and "\\frac" not in html
    table = "| what | value |\n|---|---|\n| P(a) | 0.75 |"
    assert "<td>0.75</td>" in as_html(table)
    assert "0.75" in as_html(table.replace("(a)", "(a|b)"))
    for markup in [
        "<script>alert(1)</script>",
        "![x](x.png) [x](javascript:alert(1))",
        r"$\text{<script>alert(1)</script>}$ $$\text{<img src=x onerror=alert(1)>}$$",
        r"$\href{javascript:alert(1)}{x}$ $\frac{$",
    ]:
        assert not re.search("<(script|img|a )|<[^>]*(href|onerror)", as_html(markup))


@pytest.mark.parametrize(
    "text", ["2*0.85*0.425", "p*q*r is 2**3 or 2**4", "(1-p)*q*(1-r)", "x[0]*y[1]*z", "θ*π*β"]
)
def test_a_product_keeps_its_stars(text):
    assert as_html(f"*So* {text}") == f"<p><em>So</em> {text}</p>\n"


def test_a_formula_keeps_what_follows_a_percent_sign():
    assert "<mn>42</mn>" in as_html("$5% + 42$")


@pytest.mark.parametrize(
    ("code", "is_answer"),
    [
        ("print(count_shallow_trees(4, 2))", False),
        ("for tree in small_treebank:\n    print('tree', tree)  # a test", False),
        ("print('Both trees use the same rules equally often, so they tie.')", True),
        ('"""Both trees use the same rules equally often, so they tie."""', True),
    ],
)
def test_code_beside_a_blank_answer_counts_only_if_it_says_something(code, is_answer, tmp_path):
    notebook = Assignment(MASTER).filled({})
    notebook.cells.append(new_code_cell(code))
    assert [cell.source for cell in answer_in(notebook, tmp_path)] == [code] * is_answer


def test_a_question_that_was_numbered_otherwise_is_no_answer(tmp_path):
    notebook = Assignment(MASTER).filled({})
    notebook.cells[-2].source = notebook.cells[-2].source.replace("## 6.", "## 5.")
    assert answer_in(notebook, tmp_path) == []


def test_the_pages_show_every_picture_and_the_code_that_an_answer_points_to(tmp_path):
    places = ["attached", "tag", "unnamed", "pasted", "file", "plot", "elsewhere"]
    pictures = {place: b64encode(place.encode()).decode() for place in places}
    text = f"""![a](attachment:my%20tree.png) <img src="attachment:b.png" width=90>
![c](data:image/png;base64,{pictures["pasted"]}) ![d](figures/d.png "title")
![e](https://example.org/e.png) ![f](../../secret.png) See the code below."""
    notebook = Assignment(MASTER).filled({}, written=text)
    names = {"my tree.png": "attached", "b.png": "tag", "left over.png": "unnamed"}
    notebook.cells[-1].attachments = {n: {"image/png": pictures[p]} for n, p in names.items()}
    markup = "<b>tree</b><script>alert(1)</script>"
    outputs = [
        new_output("stream", text="0.001 < 0.002"),
        new_output("display_data", {"image/png": pictures["plot"]}),
        new_output("display_data", {"text/html": markup}),
        new_output("display_data", {"image/png": '" onerror="alert(1)'}),
    ]
    notebook.cells.append(new_code_cell("compare(first, second)", outputs=outputs))
    plot = new_output("display_data", {"image/png": pictures["elsewhere"]})
    notebook.cells.insert(3, new_code_cell("experiment = 7", outputs=[plot]))
    hand_in(tmp_path / "in/ada/work.ipynb", notebook)
    hand_in(tmp_path / "in/ada/figures/d.png", "file")
    hand_in(tmp_path / "secret.png", "secret")
    only_a_picture = Assignment(MASTER).filled({})
    only_a_picture.cells.append(new_markdown_cell("![](attachment:a.png)"))
    only_a_picture.cells[-1].attachments = {"a.png": {"image/png": "Ym9i"}}
    hand_in(tmp_path / "in/bob.ipynb", only_a_picture)

    rows = grade(MASTER, tmp_path)
    assert rows["ada"]["written"] == rows["bob"]["written"] == ""
    page = (tmp_path / "out/written.html").read_text("utf-8")
    shown = re.findall(r'<img [^>]*src="data:image/png;base64,([\w=]*)">', page)
    assert sorted(shown) == sorted([*pictures.values(), "Ym9i"])
    for part in ["compare(first, second)", "0.001 < 0.002", "experiment = 7", "example.org/e.png"]:
        assert escape(part) in page
    assert f'<iframe sandbox title="output" srcdoc="{escape(markup)}">' in page
    assert not re.search('<script|onerror="|src="http', page)
    assert pictures["attached"] in feedback(tmp_path, "ada")
