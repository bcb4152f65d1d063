"""Making submissions for the classroom tests, and grading them with the real command."""

import csv
import json
import pickle
from contextlib import nullcontext
from copy import deepcopy
from functools import cache
from pathlib import Path
from unittest.mock import patch

import nbformat

from clm_lite.classroom import confinement, grading
from clm_lite.classroom.cells import read_cells
from clm_lite.classroom.kernel import Limits
from clm_lite.classroom.master import read_master
from clm_lite.classroom.roster import Student
from clm_lite.classroom.submissions import Submission
from clm_lite.cli import main

ASSIGNMENTS = Path(__file__).parents[2] / "assignments"
RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
GUIDE = (ASSIGNMENTS.parent / "book" / "teaching.md").read_text("utf-8")

try:
    CAN_CONFINE = confinement.landlock_version() > 0
except OSError:
    CAN_CONFINE = False
UNCONFINED = [] if CAN_CONFINE else ["--unconfined"]

MEMORIZER = """
import pickle

def {name}(*arguments, answers=pickle.loads({answers!r})):
    return answers.get(repr(arguments), list(answers.values())[-1])
"""


@cache
class Assignment:
    """A master, with its solutions picked out by question."""

    def __init__(self, path):
        self.master = read_master(path)
        self.checks = {check.name: check for check in self.master.checks}
        self.points = {name: check.points for name, check in self.checks.items()}
        cells = {cell.id: cell.source for cell in nbformat.read(path, as_version=4).cells}
        self.solutions = {name: cells[f"{name}_code"] for name in self.checks}

    def filled(self, solutions, **other_cells):
        """The handout as a student would save it, with these solutions and cells typed in."""
        typed = {f"{name}_code": source for name, source in solutions.items()} | other_cells
        notebook = deepcopy(self.master.handout)
        for cell in notebook.cells:
            cell.source = typed.pop(cell.id, cell.source)
        assert not typed, f"the handout has no cell {list(typed)}"
        return notebook

    def released(self):
        """The text of a solved notebook from each release that had this handout."""
        files = RELEASED.glob(f"*-solved/{self.master.path.stem}.json")
        return {file.parent.name.removesuffix("-solved"): file.read_text("utf-8") for file in files}

    def edited(self, name, right, wrong):
        assert self.solutions[name].count(right) == 1, f"{right!r} is not in {name} exactly once"
        return self.solutions[name].replace(right, wrong)

    def run(self, *sources):
        """Run the given code and then these cells in this process, with nothing else defined."""
        namespace = {}
        for source in [*self.master.given, *sources]:
            exec(source, namespace)
        return namespace

    def function_name(self, name):
        return self.checks[name].functions[0]

    def memorized(self, name):
        """A solution that only knows the answers to the visible checks."""
        namespace, function, answers = self.run(self.solutions[name]), self.function_name(name), {}
        solve = namespace[function]

        def record(*arguments):
            key = repr(arguments)
            answers[key] = solve(*arguments)
            return answers[key]

        exec(self.checks[name].public, {**namespace, function: record})
        return MEMORIZER.format(name=function, answers=pickle.dumps(answers))


def hand_in(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")


def mark(master, notebook, folder, seconds=30):
    """The result of one notebook, without the rest of the command."""
    hand_in(folder / "work.ipynb", notebook)
    submission = Submission(Student("ada"), read_cells(folder / "work.ipynb"))
    return grading.grade(master, submission, Limits(seconds, CAN_CONFINE))


def grade(master, folder, *options, source="in", verify=False, status=0):
    """Grade ``folder / source`` into ``folder / "out"``, and return the CSV's rows by student.

    To save time, the master is not graded first unless ``verify`` is set.
    """
    arguments = ["grade", str(master), str(folder / source), "--out", str(folder / "out"), *options]
    with nullcontext() if verify else patch.object(grading, "verify"):
        assert main([*arguments, *UNCONFINED]) == status
    return {row["student"]: row for row in read_csv(folder / "out" / "grades.csv")}


def totals(master, folder):
    return main(["totals", str(master), str(folder / "out")])


def type_in(path, column, values):
    """Change one column of a CSV file, as a spreadsheet would."""
    rows = [row | {column: value} for row, value in zip(read_csv(path), values, strict=True)]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])


def table(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def feedback(folder, student):
    return (folder / "out" / "feedback" / f"{student}.html").read_text("utf-8")
