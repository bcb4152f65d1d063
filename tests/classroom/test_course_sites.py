"""From the download of Canvas or Moodle to the file that the same site imports."""

import json
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from coursework import (
    ASSIGNMENTS,
    GUIDE,
    UNCONFINED,
    Assignment,
    feedback,
    grade,
    hand_in,
    read_csv,
    table,
    type_in,
)

from clm_lite.classroom import roster
from clm_lite.classroom.submissions import read_submission
from clm_lite.cli import main

MASTER = ASSIGNMENTS / "5-evaluation.ipynb"
ASSIGNMENT = Assignment(MASTER)
SOLVED = json.dumps(ASSIGNMENT.filled(ASSIGNMENT.solutions, written="Per word | or not."))
BLANK = json.dumps(ASSIGNMENT.filled({}))
USES_HELPER = json.dumps(
    ASSIGNMENT.filled(ASSIGNMENT.solutions | {"q5_error": "from helpers import standard_error"})
)
HELPER = "\n".join([*ASSIGNMENT.master.given, ASSIGNMENT.solutions["q5_error"]])

CANVAS = {
    "doejane_12345_67890_5-evaluation-1.ipynb": USES_HELPER,
    "doejane_12345_67892_helpers-1.py": HELPER,
    "doejane_12345_67893_5-evaluation.ipynb": BLANK,
    "doejane_222_70001_5-evaluation.ipynb": BLANK,  # a namesake
    "peñazoë_LATE_333_70002_5-evaluation.ipynb": SOLVED,
    "roerichard_444_text.html": "<p>I was ill.</p>",
}
MOODLE = {
    "Jane Doe_12345_assignsubmission_file_/5-evaluation.ipynb": SOLVED,
    "Jane Doe_12345_assignsubmission_file_/helpers.py": HELPER,
    "Jane Doe_12345_assignsubmission_onlinetext_/onlinetext.html": "<p>Here it is.</p>",
    "Zoë de la Peña_77_assignsubmission_file/5-evaluation.ipynb": BLANK,
}
WORKSHEET = """\ufeffIdentifier,"Full name",Status,Grade,"Last modified (grade)"
"Participant 12345","Jane Doe","Submitted for grading - 2 hours 5 mins late",,-
"Participant 77","Zoë de la Peña","Submitted for grading",,-
"Participant 78","Richard Roe","No submission - Assignment is overdue by: 3 days",,-
"""


def zip_up(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("packing", ["zip", "folder", "zip in a folder", "folder in a folder"])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            CANVAS,
            [
                ("doejane", "12345", "no", 3),
                ("doejane", "222", "no", 1),
                ("peñazoë", "333", "yes", 1),
                ("roerichard", "444", "no", 1),
            ],
        ),
        (MOODLE, [("Jane Doe", "12345", "", 3), ("Zoë de la Peña", "77", "", 1)]),
        (
            {f"Jane Doe_9_assignsubmission_file_{name}": "" for name in ["a.ipynb", "b.py"]},
            [("Jane Doe", "9", "", 2)],
        ),
        (
            {"LATE_anon_aB3x9_5_a.ipynb": "", "anon_Zq001_6_a.ipynb": ""},
            [("anon_aB3x9", "anon_aB3x9", "yes", 1), ("anon_Zq001", "anon_Zq001", "no", 1)],
        ),
    ],
    ids=["canvas", "moodle", "moodle without folders", "anonymous canvas"],
)
def test_an_export_has_one_entry_for_each_student(files, expected, packing, tmp_path):
    source = tmp_path / "in"
    if packing.startswith("zip"):
        archive = zip_up(source / "download.zip", files | {"__MACOSX/._x": ""})
        source = archive if packing == "zip" else source
    else:
        for name, content in files.items():
            hand_in((source if packing == "folder" else source / "download") / name, content)
    students = roster.list_students(source, scratch=tmp_path)
    assert [(s.name, s.id, s.late, len(s.files)) for s in students] == expected


def test_numbers_in_plain_names_are_not_taken_for_ids(tmp_path):
    names = ["12345_1_trees", "ada_2026_12_work", "bob_2026_12_work"]
    archive = zip_up(tmp_path / "class.zip", {f"class/{name}.ipynb": "" for name in names})
    students = roster.list_students(archive, scratch=tmp_path)
    assert [(student.name, student.id) for student in students] == [(name, "") for name in names]


@pytest.mark.slow
def test_from_canvas_to_canvas(tmp_path, capsys):
    zip_up(tmp_path / "submissions.zip", CANVAS)
    grade(MASTER, tmp_path, source="submissions.zip")
    out = tmp_path / "out"
    rows = read_csv(out / "grades.csv")
    todays = ["student", "status", *ASSIGNMENT.checks, "code_total", "written", "notes"]
    assert list(rows[0]) == [*todays, "id", "late", "total"]
    assert table(rows, "student", "id", "late", "status", "total") == [
        ("doejane", "12345", "no", "second-notebook", "16"),
        ("doejane", "222", "no", "ok", "0"),
        ("peñazoë", "333", "yes", "ok", "16"),
        ("roerichard", "444", "no", "unreadable", ""),
    ]
    assert rows[0]["notes"] == "graded 5-evaluation-1.ipynb, not 5-evaluation.ipynb"
    assert "16 / 16" in feedback(tmp_path, "doejane_12345")
    assert "0 / 16" in feedback(tmp_path, "doejane_222")
    header = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", ASSIGNMENT.master.title]
    upload = read_csv(out / "canvas.csv")
    assert list(upload[0]) == header
    assert table(upload, "ID", header[-1]) == [("12345", "16"), ("222", "0"), ("333", "16")]

    type_in(out / "grades.csv", "written", ["0", "0", " 3.5", "1"])
    type_in(out / "grades.csv", "code_total", ["14", "0", "16", "2"])
    assert main(["totals", str(MASTER), str(out)]) == 0
    assert "doejane: used code_total" in capsys.readouterr().err
    totals = [("14",), ("0",), ("19.5",), ("3",)]
    assert table(read_csv(out / "grades.csv"), "total") == totals
    assert table(read_csv(out / "canvas.csv"), header[-1]) == totals


@pytest.mark.slow
def test_from_moodle_to_moodle(tmp_path, capsys):
    zip_up(tmp_path / "download.zip", MOODLE)
    hand_in(tmp_path / "sheet.csv", WORKSHEET)
    rows = grade(
        MASTER, tmp_path, "--worksheet", str(tmp_path / "sheet.csv"), source="download.zip"
    )
    assert table(rows.values(), "student", "id", "late", "status", "total") == [
        ("Jane Doe", "12345", "yes", "ok", "16"),
        ("Zoë de la Peña", "77", "no", "ok", "0"),
        ("Richard Roe", "78", "", "missing", ""),
    ]
    out = tmp_path / "out"
    totals = ["totals", str(MASTER), str(out)]
    assert main(totals) == 0
    assert "written is still empty for Jane Doe, Richard Roe" in capsys.readouterr().err
    for slip in ["3,5,1", "nan", "-1", "good"]:
        type_in(out / "grades.csv", "written", [slip, "0", ""])
        before = (out / "grades.csv").read_bytes()
        assert main(totals) == 1
        assert f"Jane Doe: written is {slip!r}" in capsys.readouterr().err
        assert (out / "grades.csv").read_bytes() == before
    type_in(out / "grades.csv", "written", ["5", "0", ""])
    assert main(totals) == 0
    assert "written is 5, out of 4" in capsys.readouterr().err
    assert (out / "moodle.csv").read_text("utf-8").splitlines() == [
        "Identifier,Full name,Grade,Last modified (grade)",
        "Participant 12345,Jane Doe,21,-",
        "Participant 77,Zoë de la Peña,0,-",
    ]


@pytest.mark.parametrize(
    ("name", "others", "expected"),
    [
        ("tester_2_51234_880011_1-trees.ipynb", [], ("tester_2", "51234", True)),
        ("tester_2_51234_880011_1-trees.ipynb", [880007], ("tester_2", "51234", False)),
        ("team_2026_51234_880011_a.ipynb", [880007], ("team_2026", "51234", False)),
        ("tester_2_LATE_51234_880011_a.ipynb", [], ("tester_2", "51234", False)),
        ("tester_2_51234_text.html", [], ("tester_2", "51234", False)),
        ("doe_51234_880011_1_trees.ipynb", [], ("doe", "51234", False)),
        ("doe_51234_880011_20261234_work.ipynb", [880007], ("doe", "51234", False)),
        ("doe_51234_880011_20261234_work.ipynb", [], ("doe", "51234", True)),
        ("doe_2_51234_880011_work.ipynb", [51230], ("doe", "2", False)),
    ],
)
def test_canvas_s_id_is_told_from_numbers_in_names(name, others, expected, tmp_path):
    for file in [name, *(f"zed_7_{upload}_work.ipynb" for upload in others)]:
        hand_in(tmp_path / file, "")
    student = roster.list_students(tmp_path, tmp_path)[0]
    assert (student.name, student.id, "unsure-id" in student.problems) == expected


@pytest.mark.parametrize(
    "saved",
    [
        WORKSHEET.replace(",", ";"),
        WORKSHEET.replace(",", "\t"),
        WORKSHEET.replace("Identifier", "IDENTIFIER").replace("Status", " status"),
        WORKSHEET.replace("\ufeff", "Assignment 5\n\n") + ",,,,\n\n",
    ],
    ids=["semicolons", "tabs", "another case", "a title and empty rows"],
)
def test_a_worksheet_is_read_as_a_spreadsheet_saves_it(saved, tmp_path):
    entries = roster.list_students(zip_up(tmp_path / "class.zip", MOODLE), tmp_path)
    hand_in(tmp_path / "sheet.csv", saved)
    students = roster.read_worksheet(tmp_path / "sheet.csv", entries)
    found = [(student.name, student.id, student.late) for student in students]
    assert found == [
        ("Jane Doe", "12345", "yes"),
        ("Zoë de la Peña", "77", "no"),
        ("Richard Roe", "78", ""),
    ]


@pytest.mark.slow
def test_the_worksheet_can_come_later_and_a_draft_has_a_status(tmp_path, capsys):
    zip_up(tmp_path / "in/download.zip", MOODLE)
    grade(MASTER, tmp_path)
    assert "no upload yet" in capsys.readouterr().err
    assert not (tmp_path / "out/moodle.csv").exists()
    draft = WORKSHEET.replace('"Submitted for grading"', '"Draft (not submitted)"')
    hand_in(tmp_path / "sheet.csv", draft)
    rows = grade(MASTER, tmp_path, "--worksheet", str(tmp_path / "sheet.csv"))
    assert table(rows.values(), "late", "status") == [
        ("yes", "ok"),
        ("no", "not-submitted"),
        ("", "missing"),
    ]
    assert rows["Zoë de la Peña"]["notes"] == "Moodle says “Draft (not submitted)”"
    assert "leaves out those with no id or no points: Richard Roe" in capsys.readouterr().err
    assert len(read_csv(tmp_path / "out/moodle.csv")) == 2


@pytest.mark.slow
def test_each_member_of_a_group_gets_its_points_under_their_own_id(tmp_path):
    groups = {
        "Team AB_2_assignsubmission_file/work.ipynb": SOLVED,  # Ada's ID is 1, and Cy's is 2
        "Default group_assignsubmission_file/work.ipynb": BLANK,
    }
    zip_up(tmp_path / "in/download.zip", groups)
    worksheet = """Identifier,Full name,Status,Group
Participant 1,Ada,Submitted for grading,Team_A/B
Participant 2,Cy,Submitted for grading,Default group
Participant 3,Bob,Submitted for grading,Team_A/B
Participant 4,Di,No submission,Team C
"""
    hand_in(tmp_path / "sheet.csv", worksheet)
    rows = grade(MASTER, tmp_path, "--worksheet", str(tmp_path / "sheet.csv"))
    assert rows["Di"]["status"] == "missing"
    assert table(read_csv(tmp_path / "out/moodle.csv"), "Identifier", "Full name", "Grade") == [
        ("Participant 1", "Ada", "16"),
        ("Participant 2", "Cy", "0"),
        ("Participant 3", "Bob", "16"),
    ]
    assert "16 / 16" in feedback(tmp_path, "Bob_3")


def refusal(source, capsys, *options):
    """The one line with which grading stops, having written nothing."""
    before = set(source.parent.rglob("*"))
    out = source.parent / "out"
    assert main(["grade", str(MASTER), str(source), "--out", str(out), *options, *UNCONFINED]) == 1
    assert set(source.parent.rglob("*")) == before
    [line] = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize("name", ["../a.ipynb", "a/../../a.ipynb", "..\\a.ipynb", "/a", "C:/a"])
def test_a_zip_that_unpacks_outside_its_folder_is_refused(name, tmp_path, capsys):
    archive = zip_up(tmp_path / "class.zip", CANVAS | {name: BLANK})
    assert "outside its folder" in refusal(archive, capsys)
    student = roster.Student("ada", {Path("work.zip"): archive})
    assert "outside" in read_submission(student, ASSIGNMENT.master).problems["unreadable"]


@pytest.mark.parametrize("damage", ["cut short", "a changed byte", "empty"])
def test_a_damaged_zip_is_refused(damage, tmp_path, capsys):
    archive = zip_up(tmp_path / "class.zip", CANVAS)
    content = bytearray(archive.read_bytes())
    content[500] ^= 255
    archive.write_bytes(content[: {"cut short": 9000, "empty": 0}.get(damage)])
    assert "class.zip cannot be unpacked" in refusal(archive, capsys)


def test_a_zip_over_the_stated_size_is_refused(tmp_path, capsys, monkeypatch):
    assert f"{roster.MAX_CLASS_MB:,} MB" in GUIDE
    monkeypatch.setattr(roster, "MAX_CLASS_MB", 1)
    archive = zip_up(tmp_path / "class.zip", CANVAS | {"zeros": bytes(10**6)})
    assert "more than 1 MB" in refusal(archive, capsys)


@pytest.mark.parametrize(
    ("files", "worksheet", "message"),
    [
        (MOODLE, WORKSHEET.replace("77", "79"), "does not list Zoë"),
        (MOODLE, WORKSHEET.replace("Identifier", "ID"), "has no column Identifier"),
        (CANVAS, WORKSHEET, "downloaded from Moodle"),
        (CANVAS | {"A_1_assignsubmission_file_a": ""}, WORKSHEET, "both Canvas and Moodle"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(files, worksheet, message, tmp_path, capsys):
    archive = zip_up(tmp_path / "class.zip", files)
    hand_in(tmp_path / "sheet.csv", worksheet)
    assert message in refusal(archive, capsys, "--worksheet", str(tmp_path / "sheet.csv"))
