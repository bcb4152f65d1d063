"""The classroom kit's parts that need no kernel: check messages and bad input."""

import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from coursework import ASSIGNMENTS, UNCONFINED, Assignment, hand_in

from clm_lite._support.files import as_plain
from clm_lite.classroom import checks
from clm_lite.classroom.cells import definitions
from clm_lite.classroom.roster import list_students
from clm_lite.classroom.submissions import read_submission
from clm_lite.cli import main
from clm_lite.trees import all_trees

MASTER = ASSIGNMENTS / "1-trees.ipynb"


def only_submission(folder):
    [student] = list_students(folder, scratch=folder)
    return read_submission(student, Assignment(MASTER).master)


@pytest.mark.parametrize(
    ("found", "expected", "message"),
    [
        (
            {(0, 2): {"S": 0.5}},
            {(0, 2): {"S": 0.25}},
            "span (0, 2), symbol 'S': expected 0.25, found 0.5",
        ),
        ({}, {(0, 2): {"S": 0.25}}, "span (0, 2), symbol 'S': expected 0.25, found 0"),
        ({(1, 3): {"S": 1e-30}}, {}, "span (1, 3), symbol 'S': expected 0, found 1e-30"),
        (np.array([1.0, 3.0]), [1.0, 2.0], "span 1: expected 2, found 3"),
        (torch.tensor([1.0, 3.0]), [1.0, 2.0], "span 1: expected 2, found 3"),
        ([1.0], [1.0, 2.0], "(length 2, not 1)"),
        (float("nan"), 1.0, "expected 1, found nan"),
        (None, 0.0, "expected 0, found None"),
        (10**20 + 1, 10**20, f"found {10**20 + 1}"),
    ],
)
def test_a_failed_check_says_where_and_what(found, expected, message):
    with pytest.raises(AssertionError) as failure:
        checks.expect("the chart", found, expected, by=["span", "symbol"])
    assert message in str(failure.value)


def test_a_check_allows_rounding_and_explicit_zeros():
    checks.expect("", {"a": np.float64(1 / 3), "b": 0, "c": {}}, {"a": 0.333333})
    checks.expect("", (1e-17, 1), [0.0, 1.0], within=1e-9)


def test_a_tree_is_read_as_it_prints():
    for tree in all_trees(("a", "b", "c", "d")):
        assert checks.tree(str(tree)) == tree
    for text in ["", "word", "(S (A a))", "(S (A a) (B b)", "(S (A a) (B b) (C c))"]:
        with pytest.raises(ValueError, match="not a binary tree"):
            checks.tree(text)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1"])
def test_a_name_never_becomes_a_formula(name):
    assert as_plain(name) == "'" + name


def test_two_submissions_never_share_a_name(tmp_path):
    for name in ["ada.ipynb", "Ada/work.ipynb", "j.r.ipynb"]:
        hand_in(tmp_path / name, "")
    assert {student.name for student in list_students(tmp_path, tmp_path)} == {
        "ada.ipynb",
        "Ada",
        "j.r",
    }


@pytest.mark.parametrize("text", ["", "[]", '{"cells": 3}', '{"cells": [{}]}', '{"cells": [null]}'])
def test_json_that_is_no_notebook_is_unreadable(text, tmp_path):
    hand_in(tmp_path / "ada.ipynb", text)
    submission = only_submission(tmp_path)
    assert list(submission.problems) == ["unreadable"]


@pytest.mark.parametrize(
    "constant",
    [
        "EPS = float('2')",
        "EPS: float = 2",
        "EPS, OTHER = divmod(5, 2)",
        "EPS = 1\nEPS += 1",
        "try:\n    import nothing\nexcept ImportError:\n    EPS = 2",
        "TABLE = {}\nfor n in range(3):\n    TABLE[n] = n\nEPS = TABLE[2]",
        "TABLE = []\nTABLE.append(2)\nEPS = TABLE[0]",
        "def fill(table):\n    table.append(2)\nTABLE = []\nfill(TABLE)\nEPS = TABLE[0]",
        "def prepare():\n    global EPS\n    EPS = 2\nprepare()",
        "%%time\nif True:\n    !ls\n    EPS = 2",
    ],
)
def test_a_function_keeps_what_it_needs_and_nothing_else_runs(constant):
    scratch = "x = 1 / 0\nprint(answer(x))\nmath.sqrt(-1)\nhelp(answer, 1 / 0)"
    notebook = [constant, "import math\ndef answer(x):\n    return math.floor(x * EPS)", scratch]
    namespace = {"get_ipython": Mock()}
    for cell in notebook:
        exec("\n".join(definitions(cell, notebook, ["answer"])), namespace)
    assert namespace["answer"](3) == 6


def test_a_damaged_notebook_beside_a_blank_one_is_no_honest_zero(tmp_path):
    assignment = Assignment(MASTER)
    hand_in(tmp_path / "ada" / MASTER.name, assignment.filled({}))
    hand_in(tmp_path / "ada" / "solved.ipynb", "{")
    assert list(only_submission(tmp_path).problems) == ["damaged-copy"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("handouts empty --out new", "no master notebooks"),
        ("handouts masters --out masters", "exists and differs"),
        ("handouts masters --out in", "exists and differs"),
        ("grade masters/1-trees.ipynb nowhere --out new", "nowhere"),
        ("grade masters/1-trees.ipynb empty --out new", "holds no submissions"),
        ("grade masters/1-trees.ipynb in --out in/grades", "lies among the submissions"),
        ("grade masters/1-trees.ipynb in --out masters", "is not empty"),
        ("grade masters/1-trees.ipynb in --out marked", "was it graded by 1-trees.ipynb?"),
        ("grade masters/1-trees.ipynb in --out new --timeout nan", "positive number"),
        ("grade in/1-trees.ipynb in --out new", "has no hidden checks"),
        ("grade marked/grades.csv in --out new", "not a valid master"),
        ("grade masters/1-trees.ipynb in/1-trees.ipynb --out new", "neither a folder nor a zip"),
        ("totals masters/1-trees.ipynb marked", "was it graded by 1-trees.ipynb?"),
        ("totals masters/1-trees.ipynb empty", "grades.csv"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    command, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    hand_in(tmp_path / "masters" / MASTER.name, MASTER.read_text("utf-8"))
    hand_in(tmp_path / "in" / MASTER.name, Assignment(MASTER).filled({}, written="My work"))
    hand_in(tmp_path / "marked" / "grades.csv", "student,written\nada,3\n")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    assert main(command.split() + UNCONFINED * command.startswith("grade")) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents() == before


@pytest.mark.parametrize("command", ["handouts a --out b", "grade a b --out c", "totals a b"])
def test_without_the_extra_a_command_says_how_to_install_it(command, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "nbgrader", None)
    assert main(command.split()) == 1
    assert 'pip install ".[classroom]"' in capsys.readouterr().err


def test_students_and_the_help_need_neither_torch_nor_nbgrader():
    masters = [Assignment(path).master for path in ASSIGNMENTS.glob("[0-9]*.ipynb")]
    given = [source for master in masters for source in master.given]
    block = "import sys; sys.modules.update(torch=None, nbgrader=None, nbformat=None)"
    code = "\n".join([block, *given, "from clm_lite.cli import main; main(['--help'])"])
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "handouts" in result.stdout, result.stderr
