"""Finding the assignment among one student's files. Nothing here changes it or runs it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from clm_lite.classroom.cells import Cell, read_cells
from clm_lite.classroom.master import Master
from clm_lite.classroom.roster import Student, files_under, unpack

MAX_MB = 50  # of what a student's zip holds, or of the files beside a notebook


@dataclass
class Submission:
    student: Student
    cells: list[Cell] = field(default_factory=list)  # empty if there is nothing to grade
    problems: dict[str, str] = field(default_factory=dict)  # status -> what happened
    files: dict[Path, bytes] = field(default_factory=dict)  # those beside the notebook


def read_submission(student: Student, master: Master) -> Submission:
    """A student's notebook and helper files, from their zip if they handed in no notebook."""
    archives = [name for name in student.files if name.suffix.lower() == ".zip"]
    with TemporaryDirectory() as folder:
        if len(archives) == 1 and not any(name.suffix == ".ipynb" for name in student.files):
            try:
                unpacked = files_under(unpack(student.files[archives[0]], Path(folder), MAX_MB))
            except ValueError as error:
                return Submission(student, problems={"unreadable": str(error)})
            beside = {name: path for name, path in student.files.items() if name not in archives}
            student = replace(student, files=beside | unpacked)
        submission = _read_files(student, master)
    return replace(submission, problems=student.problems | submission.problems)


def _read_files(student: Student, master: Master) -> Submission:
    if not student.files:
        return Submission(student, problems={"missing": "no file was handed in"})
    notebooks = {}  # those made from this handout, whatever their files are called
    errors = {}
    for name, path in student.files.items():
        try:
            cells = read_cells(path)
        except ValueError as error:
            errors[name] = str(error)
        else:
            if master.code_names & {cell.name for cell in cells}:
                notebooks[name] = cells
    damaged = [reason for name, reason in errors.items() if name.suffix == ".ipynb"]

    # In a folder of your own you can remove a copy. A site's export is taken as it comes.
    if len(notebooks) > 1 and not student.site:
        names = ", ".join(map(str, notebooks))
        return Submission(student, problems={"ambiguous": f"keep just one of {names}"})
    if not notebooks and (damaged or len(errors) == len(student.files)):
        return Submission(student, problems={"unreadable": [*damaged, *errors.values()][0]})
    if not notebooks:
        reason = f"no notebook here was made from {master.path.name}"
        return Submission(student, problems={"wrong-assignment": reason})

    # Canvas numbers its files as they are uploaded, so the last of equals is the newest.
    chosen = max(reversed(notebooks), key=lambda name: _count_answers(notebooks[name], master))
    problems = {}
    others = [str(name) for name in student.files if name not in errors and name != chosen]
    if others and student.site:
        problems["second-notebook"] = f"graded {chosen}, not {', '.join(others)}"
    if archives := [name for name in student.files if name.suffix.lower() == ".zip"]:
        problems["unopened-archive"] = f"graded {chosen.name}, not {archives[0].name}"
    if damaged:
        problems["damaged-copy"] = f"graded {chosen.name}, but {damaged[0]}"
    return Submission(student, notebooks[chosen], problems, _helper_files(student, chosen.parent))


def _count_answers(cells: list[Cell], master: Master) -> int:
    """How many of the handout's answer cells have been changed."""
    blank = master.stubs | {question.name: question.public for question in master.written}
    return sum(cell.source != blank.get(cell.name, cell.source) for cell in cells)


def _as_uploaded(name: Path, student: Student) -> Path:
    """Canvas makes helpers-1.py of a helpers.py that is uploaded a second time."""
    if student.site != "canvas":
        return name
    return name.with_name(re.sub(r"(?<=.)-\d+$", "", name.stem) + name.suffix)


def _helper_files(student: Student, folder: Path) -> dict[Path, bytes]:
    """The contents of the files under the notebook's folder, smallest first, up to the limit."""
    files = {_as_uploaded(name, student): path for name, path in student.files.items()}
    files = student.files | files  # a number may also be part of the real name
    contents = {}
    room = MAX_MB * 10**6
    for name, path in sorted(files.items(), key=lambda file: file[1].stat().st_size):
        # Earlier notebooks stay out, so that each stage of the project is graded on its own.
        if name.is_relative_to(folder) and name.suffix != ".ipynb" and not path.is_symlink():
            room -= path.stat().st_size
            if room >= 0:
                contents[name.relative_to(folder)] = path.read_bytes()
    return contents
