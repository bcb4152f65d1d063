"""A batch of everything that students hand in by accident. No work may be lost in silence."""

from contextlib import closing
from copy import deepcopy
from html import unescape
from zipfile import ZipFile

import nbformat
import pytest
from coursework import (
    ASSIGNMENTS,
    CAN_CONFINE,
    UNCONFINED,
    Assignment,
    feedback,
    grade,
    hand_in,
    mark,
)
from nbformat.v4 import new_code_cell, new_markdown_cell

from clm_lite.classroom import kernel
from clm_lite.cli import main

STUBBORN = """
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
while True:
    print("still here", flush=True)
"""
MARKUP = "<script>alert(1)</script> & 2 < 3"


def misplaced(trees):
    """Right answers to the second question, each put where the handout does not ask for it."""
    name = "q2_shallow"
    answer = trees.solutions[name].replace("###", "#")
    others = {other: source for other, source in trees.solutions.items() if other != name}

    def changed(edit, **typed):
        notebook = trees.filled(others, **typed)
        edit(notebook.cells, [cell.id for cell in notebook.cells].index(name))
        return notebook

    def to_markdown(cells, check):
        cells[check - 1] = new_markdown_cell(answer, id=cells[check - 1].id)

    def in_a_copy(cells, check):
        cells.insert(check, deepcopy(cells[check]))
        cells[check].update(id="copy", source=answer)

    def typed(source):
        return trees.filled(others | {name: source})

    own_file = typed("from mine import count_shallow_trees")
    slow = answer.replace("@cache", "")
    return {
        "markdown.ipynb": changed(to_markdown),
        "check-copy.ipynb": changed(in_a_copy),
        "below.ipynb": changed(lambda cells, check: cells.insert(check + 1, new_code_cell(answer))),
        "own-file/1-trees.ipynb": own_file,
        "own-file/mine.py": f"from functools import cache\n{answer}",
        "forgot-file.ipynb": own_file,
        "renamed-function.ipynb": typed(answer.replace("count_shallow_trees", "shallow")),
        "loop-after.ipynb": typed(f"{answer}\nwhile True: pass"),
        "error-before.ipynb": typed(f"print(not_yet_defined)\n{answer}"),
        "slow.ipynb": typed(slow),
        "error-before-constant.ipynb": typed(
            "oops\nLEAF = int('1')\n" + answer.replace("return 1", "return LEAF")
        ),
    }


def with_scratch_work(trees):
    """Right answers, with one more cell after the named one."""

    def added(after, source):
        notebook = trees.filled(trees.solutions)
        place = [cell.id for cell in notebook.cells].index(after)
        notebook.cells.insert(place + 1, new_code_cell(source))
        return notebook

    return {
        "max.ipynb": added("q2_shallow_code", "max = 5"),  # question 4's answer needs it too
        "names.ipynb": added("q5_costs_code", "range = sum = rule_set = 0"),
        "names-of-the-checks.ipynb": added("setup", "checks = 0; hidden_checks = enumerate = 1"),
        "toy.ipynb": added("setup", "toy.GRAMMAR.binary['NP', 'NP', 'PP'] = 0.9"),
        "example.ipynb": added("q4_parents", "small_treebank[0].label"),
    }


def snapshot(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.fixture(scope="module")
def trees():
    return Assignment(ASSIGNMENTS / "1-trees.ipynb")


@pytest.fixture(scope="module")
def batch(trees, tmp_path_factory):
    """The folder of a graded batch, its rows, and its submissions as they were before."""
    folder, right = tmp_path_factory.mktemp("batch"), trees.solutions
    solved, handout = trees.filled(right), trees.master.path.name

    stubborn = trees.filled(right)
    stubborn.cells.insert(2, nbformat.v4.new_code_cell(STUBBORN))
    crashing = trees.filled(
        right | {"q3_label": "import os\ndef label_posteriors(*_): os._exit(1)"}
    )
    crashing.cells.insert(2, nbformat.v4.new_code_cell("exit()"))
    # A helper in a cell of its own, a warning, scratch work that fails, and metadata lost.
    untidy = trees.filled(
        right | {"q2_shallow": "def count_shallow_trees(n, h): return helper(n, h)"}, written=MARKUP
    )
    helper = right["q2_shallow"].replace("count_shallow_trees", "helper")
    helper = helper.replace("    return count(n", "    warn('hm')\n    return count(n")
    added = ["from warnings import warn", helper, "input()", "oops("]
    untidy.cells[2:2] = [nbformat.v4.new_code_cell(source) for source in added]
    untidy.cells.insert(-5, nbformat.v4.new_code_cell("rule_set = 'a name used again later'"))
    for cell in untidy.cells:
        cell.metadata = {}
    edited = trees.filled({"q1_rebuild": right["q1_rebuild"]}, q2_shallow="pass")
    edited.cells = [cell for cell in edited.cells if cell.id not in ("q3_label", "written")]
    for cell in edited.cells:
        if cell.id == "q1_rebuild":
            cell.metadata.nbgrader.points = 100

    files = {
        "=1+1.ipynb": trees.filled({}),
        "ambiguous/first.ipynb": solved,
        "ambiguous/second.ipynb": solved,
        "corrupt.ipynb": nbformat.writes(solved)[:5000],
        "crashing.ipynb": crashing,
        "edited.ipynb": edited,
        "endless.ipynb": trees.filled(
            right | {"q3_label": "def label_posteriors(*_):\n  while True: pass"}
        ),
        "essay.pdf": "%PDF-1.7",
        "missing/.DS_Store": "",
        "other.ipynb": Assignment(ASSIGNMENTS / "2-inside.ipynb").filled({}),
        "renamed/final (2).ipynb.txt": solved,
        "stubborn.ipynb": stubborn,
        f"Zoë de la Peña/{handout}": untidy,
        f"Zoë de la Peña/.ipynb_checkpoints/{handout}": trees.filled({}),
    }
    for name, content in (files | misplaced(trees) | with_scratch_work(trees)).items():
        hand_in(folder / "in" / name, content)
    with ZipFile(folder / "in" / "zipped.zip", "w") as archive:
        archive.writestr(f"work/{handout}", nbformat.writes(solved))
    before = snapshot(folder / "in")
    return folder, grade(trees.master.path, folder, "--timeout", "2"), before


@pytest.mark.slow
class TestTroubledBatch:
    def test_every_student_has_a_telling_status(self, batch):
        _, rows, _ = batch
        assert {student: (row["status"], row["code_total"]) for student, row in rows.items()} == {
            "'=1+1": ("ok", "0"),  # the honest zero, whose name stays text
            "Zoë de la Peña": ("ok", "16"),
            "ambiguous": ("ambiguous", ""),
            "corrupt": ("unreadable", ""),
            "crashing": ("crashed", "13"),
            "edited": ("missing-question", "3"),
            "endless": ("timeout", "13"),
            "essay.pdf": ("unreadable", ""),
            "missing": ("missing", ""),
            "other": ("wrong-assignment", ""),
            "renamed": ("ok", "16"),
            "stubborn": ("timeout", "16"),
            "zipped": ("ok", "16"),
            "markdown": ("ok", "16"),
            "check-copy": ("ok", "16"),
            "below": ("ok", "16"),
            "own-file": ("ok", "16"),
            "forgot-file": ("missing-import work-not-run", "13"),
            "renamed-function": ("work-not-run", "13"),
            "loop-after": ("timeout", "16"),
            "error-before": ("ok", "16"),
            "slow": ("timeout", "15"),  # only the long inputs are lost
            "error-before-constant": ("ok", "16"),
            "max": ("ok", "16"),
            "names": ("ok", "16"),
            "names-of-the-checks": ("ok", "16"),
            "toy": ("ok", "16"),
            "example": ("ok", "16"),
        }

    def test_stopped_code_costs_only_its_own_question(self, batch, trees):
        _, rows, _ = batch
        for student in ["endless", "crashing"]:
            points = {name: float(rows[student][name]) for name in trees.points}
            assert points == trees.points | {"q3_label": 0}
        assert rows["endless"]["notes"] == "q3_label was still running after 2 s"
        assert rows["stubborn"]["notes"] == "cell 3 was still running after 2 s"
        assert rows["crashing"]["notes"] == "q3_label ended the Python process"

    def test_submissions_are_not_altered(self, batch):
        folder, _, before = batch
        assert snapshot(folder / "in") == before

    def test_feedback_says_what_happened(self, batch):
        folder, rows, _ = batch
        assert len(list((folder / "out" / "feedback").iterdir())) == len(rows)
        assert "not graded" in feedback(folder, "corrupt")
        assert feedback(folder, "=1+1").count("Not answered") == 6
        assert "Error" not in feedback(folder, "=1+1") + feedback(folder, "example")
        assert rows["max"]["notes"].startswith("q4_parents") and "q2" not in rows["max"]["notes"]
        assert "<pre>count_shallow_trees(" in feedback(folder, "slow")
        assert "2. Shallow trees" in feedback(folder, "slow")
        assert "SyntaxError" in feedback(folder, "Zoë de la Peña")

    def test_a_written_answer_waits_for_its_mark_and_stays_text(self, batch):
        folder, rows, _ = batch
        assert rows["Zoë de la Peña"]["written"] == ""
        answers = (folder / "out" / "written.html").read_text("utf-8")
        assert "Rubric" in answers
        for page in (answers, feedback(folder, "Zoë de la Peña")):
            assert "<script>" not in page and MARKUP in unescape(page)


@pytest.mark.slow
def test_code_that_fills_the_memory_is_stopped(monkeypatch):
    monkeypatch.setattr(kernel, "MEMORY_LIMIT_MB", 300)
    with closing(kernel.Kernel([], {}, kernel.Limits(60, CAN_CONFINE))) as running:
        failure = running.ask("run_cell", "import time\nhoard = b'x' * 400_000_000\ntime.sleep(60)")
    assert (failure.stop, failure.message) == ("crashed", "used more than 300 MB of memory")


def test_a_master_may_ask_for_a_value_and_use_it_in_a_later_check(trees, tmp_path):
    master = nbformat.read(trees.master.path, as_version=4)
    cells = {cell.id: cell for cell in master.cells}
    cells["q1_rebuild_code"].source += "\nTREES = 5"
    cells["q1_rebuild"].source = f"WORDS = 4\n{cells['q1_rebuild'].source}"
    cells["q2_shallow"].source = "assert count_shallow_trees(n=WORDS, height=9) == TREES"
    hand_in(tmp_path / "master.ipynb", master)
    hand_in(tmp_path / "in" / "ada.ipynb", master)
    assert grade(tmp_path / "master.ipynb", tmp_path)["ada"]["code_total"] == "16"


def test_a_given_class_is_the_same_for_the_answer_and_the_checks(tmp_path):
    master = nbformat.read(ASSIGNMENTS / "1-trees.ipynb", as_version=4)
    cells = {cell.id: cell for cell in master.cells}
    cells["setup"].source += "\nfrom enum import Enum\nclass Side(Enum): LEFT = 1"
    cells["q1_rebuild_code"].source += "\ndef side(): return Side.LEFT"
    cells["q1_rebuild"].source = f"assert side() is Side.LEFT\n{cells['q1_rebuild'].source}"
    hand_in(tmp_path / "master.ipynb", master)
    result = mark(Assignment(tmp_path / "master.ipynb").master, master, tmp_path)
    assert (result.total, result.problems) == (16, {})


@pytest.mark.slow
def test_a_master_that_fails_its_own_checks_grades_nobody(trees, tmp_path, capsys):
    master = tmp_path / "master.ipynb"
    hand_in(master, trees.master.path.read_text("utf-8").replace("8 / 27", "9 / 27"))
    hand_in(tmp_path / "in" / "ada.ipynb", trees.filled({}))
    arguments = [str(master), str(tmp_path / "in"), "--out", str(tmp_path / "out"), *UNCONFINED]
    assert main(["grade", *arguments]) == 1
    assert "fails its own question q4_parents" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
