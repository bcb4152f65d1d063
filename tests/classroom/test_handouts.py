"""Making handouts, and adding a question as the guide says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from coursework import (
    ASSIGNMENTS,
    GUIDE,
    Assignment,
    feedback,
    grade,
    hand_in,
    read_csv,
    totals,
    type_in,
)
from nbformat.v4 import new_code_cell, new_markdown_cell

from clm_lite.classroom.master import read_master, write_handouts
from clm_lite.cli import main

MASTER = ASSIGNMENTS / "1-trees.ipynb"


def with_new_questions():
    """The master of assignment 1, with the guide's cells typed in at its end."""
    section = GUIDE.partition("## Adding a question")[2]
    blocks = re.findall(r"(?ms)^```(markdown|python)\n(.*?)\n```", section)
    notebook = nbformat.read(MASTER, 4)
    new = {"markdown": new_markdown_cell, "python": new_code_cell}
    notebook.cells += [new[kind](source) for kind, source in blocks]
    return notebook


def hand_out(notebook, folder, status=0):
    hand_in(folder / "masters" / MASTER.name, notebook)
    assert main(["handouts", str(folder / "masters"), "--out", str(folder / "handouts")]) == status
    return folder / "handouts" / MASTER.name


@pytest.mark.slow
def test_a_teacher_adds_a_question_as_the_guide_says(tmp_path):
    master = with_new_questions()
    master.cells.append(new_markdown_cell("## 8. Written: why? (1.5 points)\n\nSay why."))
    master.cells.append(new_markdown_cell("### BEGIN SOLUTION\nBecause.\n### END SOLUTION"))
    file = hand_out(master, tmp_path)
    text = file.read_text("utf-8")
    assert "There are 23.5 points." in text and "20 points" not in text
    assert not re.search("Because|hidden_checks|BEGIN", text)

    hand_in(tmp_path / "in/blank.ipynb", text)
    solved = nbformat.read(file, 4)
    for cell, original in zip(solved.cells, master.cells, strict=True):
        if "BEGIN SOLUTION" in original.source:
            cell.source = re.sub("### .* SOLUTION", "", original.source)
        cell.metadata = {}  # as some editors save it
    hand_in(tmp_path / "in/solved.ipynb", solved)
    hand_in(tmp_path / "in/earlier.ipynb", Assignment(MASTER).released()["af4bd73"])
    path = tmp_path / "masters" / MASTER.name
    rows = grade(path, tmp_path, verify=True)
    columns = ["status", "tree_height", "code_total", "written", "written_why"]
    assert {name: [row[column] for column in columns] for name, row in rows.items()} == {
        "blank": ["ok", "0", "0", "0", "0"],
        "earlier": ["missing-question", "0", "16", "", ""],
        "solved": ["ok", "2", "18", "0", ""],
    }
    assert "no cell for tree_height" in rows["earlier"]["notes"]
    type_in(tmp_path / "out/grades.csv", "written", ["0", "4", "3"])
    type_in(tmp_path / "out/grades.csv", "written_why", ["0", "0", "1.5"])
    assert totals(path, tmp_path) == 0
    assert [row["total"] for row in read_csv(tmp_path / "out/grades.csv")] == ["0", "20", "22.5"]
    assert "Final mark <span>22.5 / 23.5" in feedback(tmp_path, "solved")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("### BEGIN SOLUTION", "### Begin solution", "would give away"),
        ("### BEGIN SOLUTION", "", "would give away"),
        ("SOLUTION", "SOLUTON", "would give away"),
        ("### END SOLUTION", "", "no end solution"),
        ("### BEGIN HIDDEN TESTS", "### BEGIN HIDDEN TEST", "would give away"),
        ("### BEGIN HIDDEN TESTS", "", "would give away"),
        ("HIDDEN TESTS", "", "would give away"),
        (" (2 points)", "", "needs a heading"),
        ("(2 points)", "(1 point)", "more points than its cell"),
        ("def tree_height", "def q2_shallow", "is called q2_shallow"),
        ("def tree_height", "def total", "is called total"),
    ],
)
def test_a_slip_in_a_new_question_gets_one_line_and_no_handout(
    right, wrong, message, tmp_path, capfd
):
    master = with_new_questions()
    for cell in master.cells[-3:]:
        cell.source = cell.source.replace(right, wrong)
    assert not hand_out(master, tmp_path, status=1).exists()
    [line] = capfd.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    "line",
    [
        "hidden_checks('a long chain')  # 0.5 points",
        'hidden_checks("a long chain")  # 0.5 points ',
        'hidden_checks("a long chain") #.5 Points',
    ],
)
def test_a_group_earns_its_own_points_however_its_line_is_typed(line, tmp_path):
    master = with_new_questions()
    check = master.cells[-1]
    check.source, changes = re.subn(r'hidden_checks\("a long chain.*', line, check.source)
    assert changes == 1
    hand_in(tmp_path / MASTER.name, master)
    groups = read_master(tmp_path / MASTER.name).checks[-1].groups
    points = {group.name: group.points for group in groups}
    assert points == {"the visible checks": 0.5, "four words": 1, "a long chain": 0.5}


def test_a_new_question_may_begin_as_a_copy_of_another(tmp_path):
    master = with_new_questions()
    for new, old in zip(master.cells[-3:], master.cells[2:5], strict=True):
        new.metadata = old.metadata
    assert "There are 22 points." in hand_out(master, tmp_path).read_text("utf-8")


def test_a_heading_may_not_promise_other_points_than_are_given(tmp_path, capsys):
    hand_out(MASTER.read_text("utf-8").replace("trees (3 points)", "trees (5 points)"), tmp_path, 1)
    assert "says 5 points, but has 3" in capsys.readouterr().err


def test_a_handout_keeps_the_questions_pictures_and_none_of_the_answers(tmp_path):
    master = nbformat.read(MASTER, 4)
    question, answer = master.cells[-2:]
    question.source += "\n![](attachment:a%20tree.png) ![](figure.png) [the next](2-inside.ipynb)"
    question.attachments = {
        "a tree.png": {"image/png": "SHOWN"},
        "cut.png": {"image/png": "SECRET"},
    }
    answer.source += "\n![](attachment:image.png) ![](secret.png)"
    answer.attachments = {"image.png": {"image/png": "SECRET"}}
    master.metadata.widgets = {"state": "SECRET"}
    hand_in(tmp_path / "masters/figure.png", "SHOWN")
    hand_in(tmp_path / "masters/secret.png", "SECRET")
    (tmp_path / "masters/2-inside.ipynb").write_bytes((ASSIGNMENTS / "2-inside.ipynb").read_bytes())
    folder = hand_out(master, tmp_path).parent
    files = {path.name: path.read_text("utf-8") for path in folder.iterdir()}
    assert files.keys() == {MASTER.name, "2-inside.ipynb", "figure.png"}
    assert "SHOWN" in files[MASTER.name]
    assert not re.search("SECRET|BEGIN SOLUTION", "".join(files.values()))


@pytest.mark.parametrize("second", [MASTER.name, "2-inside.ipynb"])
def test_a_linked_file_never_replaces_another_of_its_name(second, tmp_path, capsys):
    masters = {name: nbformat.read(ASSIGNMENTS / name, 4) for name in {MASTER.name, second}}
    for name, folder in [(MASTER.name, "old"), (second, "new")]:
        masters[name].cells[0].source += f"\n![]({folder}/tree.png)"
        hand_in(tmp_path / "masters" / folder / "tree.png", folder)
        hand_in(tmp_path / "masters" / name, masters[name])
    assert not hand_out(masters[MASTER.name], tmp_path, status=1).parent.exists()
    assert "two different files called tree.png" in capsys.readouterr().err


def test_every_link_in_a_handout_opens(tmp_path):
    masters = [Assignment(path).master for path in ASSIGNMENTS.glob("*.ipynb")]
    write_handouts(masters, tmp_path)
    cells = [cell for m in masters for cell in nbformat.read(tmp_path / m.path.name, 4).cells]
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    [link] = re.findall(r"\]\((\S+\.\w+)\)", prose)
    [section] = re.findall(r'up to "(.*?)"', prose)
    assert f"## {section}" in (tmp_path / link).read_text("utf-8")


@pytest.mark.slow
def test_the_site_offers_the_handouts_and_no_solution(tmp_path):
    # The book's own settings, with the guide as its only page to keep the build short.
    source, site = tmp_path / "source", tmp_path / "source" / "_build" / "html"
    for folder in ("assignments", "book"):
        shutil.copytree(ASSIGNMENTS.parent / folder, source / folder)
    reading = "notebooks/I_treebank_grammars.ipynb"
    hand_in(source / reading, (ASSIGNMENTS.parent / reading).read_text("utf-8"))
    shutil.copy(ASSIGNMENTS.parent / "_config.yml", source)
    hand_in(source / "_toc.yml", "format: jb-book\nroot: book/teaching\n")
    build = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    subprocess.run([*build, str(source)], check=True, cwd=source)

    masters = [Assignment(path).master for path in ASSIGNMENTS.glob("*.ipynb")]
    handouts = write_handouts(masters, tmp_path / "handouts")
    offered = {path.name: path.read_bytes() for path in site.rglob("*.ipynb")}
    assert offered == {path.name: path.read_bytes() for path in handouts}
    page = (site / "book" / "teaching.html").read_text("utf-8")
    assert all(f'/{name}"' in page for name in offered)
    for path in filter(Path.is_file, site.rglob("*")):
        assert not re.search(b"def compare|every_node|Rubric:", path.read_bytes())
