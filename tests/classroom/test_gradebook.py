"""A folder of results: marks typed into it, a run that is interrupted, and an earlier release's."""

import json
import re
import shutil
from itertools import count

import pandas as pd
import pytest
from coursework import (
    ASSIGNMENTS,
    RELEASED,
    Assignment,
    feedback,
    grade,
    hand_in,
    read_csv,
    table,
    totals,
    type_in,
)
from playwright.sync_api import sync_playwright

from clm_lite.classroom import gradebook

MASTER = ASSIGNMENTS / "1-trees.ipynb"
TREES = Assignment(MASTER)
SOLVED = TREES.released()["af4bd73"]
BLANK = json.dumps(TREES.filled({}))


@pytest.fixture
def out(tmp_path):
    """As af4bd73 graded a solved notebook and a blank one, with 3.5 typed in for the first."""
    shutil.copytree(RELEASED / "af4bd73-graded", tmp_path / "out")
    type_in(tmp_path / "out/grades.csv", "written", ["3.5", "0"])
    return tmp_path / "out"


def uploaded(out):
    return [(row["ID"], row[TREES.master.title]) for row in read_csv(out / "canvas.csv")]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*")}


def test_the_marks_reach_the_table_the_upload_and_the_pages(out):
    assert totals(MASTER, out.parent) == 0
    assert uploaded(out) == [("12345", "19.5"), ("333", "0")]
    assert table(read_csv(out / "grades.csv"), "total") == [("19.5",), ("0",)]
    page = feedback(out.parent, "doejane_12345")
    assert "Final mark <span>19.5 / 20" in page and "can break <span>3.5 / 4" in page
    assert "My answer." in page and "to mark" not in page
    before = contents(out)
    assert totals(MASTER, out.parent) == 0
    assert contents(out) == before


@pytest.mark.parametrize(
    ("typed", "code", "final"),
    [
        ({"code_total": "14"}, "14", "17.5"),
        ({"q2_shallow": "1.5"}, "14.5", "18"),
        ({"q2_shallow": "1.5", "code_total": "14.5"}, "14.5", "18"),
    ],
)
def test_changed_points_are_added_up_once(typed, code, final, out):
    for column, mark in typed.items():
        type_in(out / "grades.csv", column, [mark, "0"])
    for _ in range(2):
        assert totals(MASTER, out.parent) == 0
        assert uploaded(out)[0] == ("12345", final)
        page = feedback(out.parent, "doejane_12345")
        assert f"code questions <span>{code} / 16" in page and f"mark <span>{final} / 20" in page


def test_a_page_has_no_final_mark_while_one_is_missing(out):
    type_in(out / "grades.csv", "written", ["", "0"])
    assert totals(MASTER, out.parent) == 0
    assert "Final mark <span>to come" in feedback(out.parent, "doejane_12345")


@pytest.mark.slow
def test_a_page_is_legible_on_a_phone(out):
    type_in(out / "grades.csv", "written", ["", "0"])  # so that the longest of the scores stays
    assert totals(MASTER, out.parent) == 0
    programs = map(shutil.which, ["google-chrome", "chromium", "chromium-browser"])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(filter(None, programs)))
        page = browser.new_page(viewport={"width": 320, "height": 600})
        page.goto((out / "feedback/doejane_12345.html").as_uri())
        heights = [heading.bounding_box()["height"] for heading in page.locator("h2").all()]
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert len(heights) == 8 and max(heights) < 120  # four lines


SAVED = {
    "semicolons": lambda frame: frame.to_csv(index=False, sep=";"),
    "tabs": lambda frame: frame.to_csv(index=False, sep="\t"),
    "decimal commas": lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: frame.to_csv(index=False, decimal=","),
    "another case": lambda frame: frame.rename(columns=str.upper).to_csv(index=False),
    "an index": lambda frame: frame.to_csv(),
    "sorted": lambda frame: frame.iloc[::-1, ::-1].to_csv(index=False),
    "a title and empty rows": lambda frame: f"Week 1\n\n{frame.to_csv(index=False)},,,\n\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_is_read_as_a_spreadsheet_saves_it_and_keeps_its_form(form, out, capsys):
    frame = pd.read_csv(out / "grades.csv")
    by_hand = pd.DataFrame([{"student": "On Paper", "code_total": 10, "written": 3, "Mine": "a;b"}])
    saved = SAVED[form](pd.concat([frame, by_hand]))
    assert re.search("12345[.,]0", saved)  # which pandas does to a column with a gap
    hand_in(out / "grades.csv", saved)
    assert totals(MASTER, out.parent) == 0
    assert sorted(uploaded(out)) == [("12345", "19.5"), ("333", "0")]
    assert (
        "canvas.csv leaves out those with no id or no points: On Paper" in capsys.readouterr().err
    )
    text = (out / "grades.csv").read_text("utf-8-sig")
    assert text.splitlines()[0] == saved.splitlines()[0] and "a;b" in text
    assert ("19,5" if "commas" in form else "19.5") in text


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("id", ["", ""], "is left as it is"),
        ("code_total", ["", ""], "is left as it is"),
        ("id", ["1.23E+04", "333"], "doejane: id is '1.23E+04'"),
        ("id", ["333", "333"], "have the same id"),
        ("written", ["03. Mai", "0"], "not a mark"),
    ],
)
def test_a_spoiled_table_changes_nothing(column, values, message, out, capsys):
    type_in(out / "grades.csv", column, values)
    before = contents(out)
    assert totals(MASTER, out.parent) == 1
    assert message in capsys.readouterr().err
    assert contents(out) == before


def test_a_table_in_another_encoding_is_refused_for_that(out, capsys):
    (out / "grades.csv").write_bytes((out / "grades.csv").read_text("utf-8").encode("cp1252"))
    assert totals(MASTER, out.parent) == 1
    assert 'save it as "CSV UTF-8"' in capsys.readouterr().err


def test_a_student_whose_row_was_deleted_is_named(out, capsys):
    hand_in(out / "grades.csv", pd.read_csv(out / "grades.csv")[:1].to_csv(index=False))
    assert totals(MASTER, out.parent) == 0
    assert "no row, and so no grade, for peñazoë_333" in capsys.readouterr().err


@pytest.mark.slow
def test_an_earlier_release_s_folder_takes_a_late_student_and_keeps_its_marks(out):
    names = ["doejane_12345_67890", "peñazoë_LATE_333_67891", "roe_LATE_444_67892"]
    for name, notebook in zip(names, [SOLVED, BLANK, SOLVED], strict=True):
        hand_in(out.parent / "in" / f"{name}_1-trees.ipynb", notebook)
    rows = grade(MASTER, out.parent)
    assert table(rows.values(), "status", "written") == [("ok", "3.5"), ("ok", "0"), ("ok", "")]
    assert uploaded(out) == [("12345", "19.5"), ("333", "0"), ("444", "16")]


def test_another_class_s_folder_is_left_alone(out, capsys):
    hand_in(out.parent / "in/ada.ipynb", BLANK)
    before = contents(out)
    grade(MASTER, out.parent, status=1)
    assert "holds the results of doejane_12345" in capsys.readouterr().err
    assert contents(out) == before


@pytest.mark.slow
def test_an_interrupted_run_resumes_and_changed_work_is_noticed(tmp_path, monkeypatch, capsys):
    files = [tmp_path / f"in/{name}_{n}_90{n}_a.ipynb" for n, name in enumerate("abc", start=1)]
    for file in files:
        hand_in(file, SOLVED)
    runs = count(1)

    def interrupted_once(*arguments, real=gradebook.grade):
        if next(runs) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(gradebook, "grade", interrupted_once)
    rows = grade(MASTER, tmp_path, status=130)
    assert [row["status"] for row in rows.values()] == ["ok", "pending", "pending"]
    assert totals(MASTER, tmp_path) == 1
    assert "grading stopped before b, c: run grade again" in capsys.readouterr().err
    assert not (tmp_path / "out/canvas.csv").exists()

    type_in(tmp_path / "out/grades.csv", "written", ["3", "", ""])
    grade(MASTER, tmp_path)
    assert next(runs) == 5  # the first student was not run again
    assert uploaded(tmp_path / "out") == [("1", "19"), ("2", "16"), ("3", "16")]
    assert (tmp_path / "out/written.html").read_text("utf-8").count("<p>My answer.") == 3

    hand_in(files[0], BLANK)
    rows = grade(MASTER, tmp_path)
    assert table(rows.values(), "status", "code_total")[:2] == [("changed", "16"), ("ok", "16")]
    type_in(tmp_path / "out/grades.csv", "code_total", ["", "16", "16"])
    assert table(grade(MASTER, tmp_path).values(), "status", "total")[0] == ("ok", "3")

    hand_in(files[0], SOLVED)
    type_in(tmp_path / "out/grades.csv", "code_total", ["", "16", "16"])
    type_in(tmp_path / "out/grades.csv", "written", ["0", "", ""])  # as for a blank answer
    assert grade(MASTER, tmp_path)["a"]["written"] == ""
