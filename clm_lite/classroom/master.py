"""A master notebook in nbgrader's format, and the handout that is made from it."""

import ast
import re
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from logging import CRITICAL, Logger
from math import isclose
from pathlib import Path
from urllib.parse import quote, unquote

import nbformat
from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.utils import is_grade, is_solution

from clm_lite._support.files import write_atomically
from clm_lite.classroom.cells import Cell, as_cell, assigned, statements

# nbgrader's own steps for a student version, less those that need its database.
HANDOUT_STEPS = [
    preprocessors.CheckCellMetadata,
    preprocessors.LockCells,
    preprocessors.ClearSolutions,
    preprocessors.ClearOutput,
    preprocessors.ClearHiddenTests,
    preprocessors.ClearMarkScheme,
    preprocessors.ComputeChecksums,
]
# A line such as: hidden_checks("long sentences")  # 2 points
_GROUP = re.compile(r"""(?im)^(\w+\(["']([^"\n]+)["']\)) *# *(\d*\.?\d+) points? *$""")
# A heading such as: ## 2. Shallow trees (3 points)
_HEADING = re.compile(r"^## (.*?)(?: \((\d+(?:\.\d+)?) points?\))? *$", re.MULTILINE)
# Anything like the lines around a secret, such as ### BEGIN SOLUTION, even if it is mistyped.
_MARKER = re.compile(r"(?im)^[\s#]*(begin|end)[\s_-]*(solution|hidden|mark scheme)")
_MISTYPED = "would give away a solution or a hidden check: look at its BEGIN and END lines"
_TOTAL = re.compile(r"(?<=There are )[\d.]+(?= points\.)")
# A link to a local file.
_LINK = re.compile(r"!?\[(?P<text>[^]]*)\]\((?P<path>[^):#\s]+\.[a-z]{2,5})(#\S*)?\)")
_SILENT = Logger("nbgrader", CRITICAL)  # it logs the whole of a faulty cell before it raises


@dataclass(frozen=True)
class Group:
    """Checks that earn their points together."""

    question: str
    name: str
    points: float
    source: str


@dataclass(frozen=True)
class Question:
    """A cell that carries points: a check, or a written answer."""

    name: str
    points: float
    public: str  # what the handout shows: the visible checks, or the placeholder for an answer
    full: str  # what the master holds: the hidden checks too, or a model answer and its rubric
    title: str
    stubs: dict[str, str]  # the cells for its code as they are handed out, by name
    column: str  # in the grades: its own name, or that of the question that has replaced it

    @property
    def functions(self) -> list[str]:
        """What the student is asked to define."""
        return [name for stub in self.stubs.values() for name in _functions(stub)]

    @property
    def groups(self) -> list[Group]:
        """The visible checks earn what the named groups leave. With none, it is all or nothing."""
        named = _GROUP.findall(self.full)
        if not named:
            return [Group(self.name, "all the checks", self.points, self.full)]
        shared = _GROUP.sub("", self.full.partition("### BEGIN HIDDEN TESTS")[2])
        hidden = [
            Group(self.name, name, float(points), f"{shared}\n{call}")
            for call, name, points in named
        ]
        rest = round(self.points - sum(group.points for group in hidden), 6)
        return [Group(self.name, "the visible checks", rest, self.public), *hidden]


@dataclass(frozen=True)
class Master:
    """One assignment."""

    path: Path
    title: str
    cells: list[Cell]
    handout: NotebookNode
    given: list[str]  # the code that students are not asked to write
    answers: list[str]  # the names that they are asked to define
    checks: list[Question]
    written: list[Question]
    retired: list[Question]  # the checks of earlier handouts

    @property
    def code_points(self) -> float:
        return sum(check.points for check in self.checks)

    @property
    def points(self) -> float:
        return self.code_points + sum(question.points for question in self.written)

    @property
    def stubs(self) -> dict[str, str]:
        return {name: q.stubs[name] for q in self.checks + self.retired for name in q.stubs}

    @property
    def code_names(self) -> set[str]:
        """The names of the answer and check cells, by which a submission is recognized."""
        return {*self.stubs, *(check.name for check in self.checks + self.retired)}

    def checks_for(self, names: set[str]) -> list[Question]:
        """With each retired question back in its place, if a notebook with these cells has it."""
        checks = {check.column: check for check in self.checks}
        for old in self.retired:
            if {old.name, *old.stubs} & names and old.column not in names:
                checks[old.column] = old
        return list(checks.values())


def read_master(path: Path) -> Master:
    """Read a master notebook and make its handout."""
    content = path.read_bytes()
    try:
        notebook = nbformat.reads(content.decode(), as_version=4)
        _name_cells(notebook)
        handout = deepcopy(notebook)
        for step in HANDOUT_STEPS:
            handout, _ = step(log=_SILENT).preprocess(handout, {})
    except Exception as error:  # nbformat and nbgrader raise errors of many unrelated types
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"{path} is not a valid master notebook: {reason}") from error

    cells = [as_cell(cell, number) for number, cell in enumerate(notebook.cells, start=1)]
    given: list[str] = []
    answers: list[str] = []
    checks: list[Question] = []
    written: list[Question] = []
    stubs: dict[str, str] = {}
    title = ""
    for cell, public in zip(cells, handout.cells, strict=True):
        if is_grade(public):
            points = public.metadata.nbgrader.points
            column = public.metadata.get("replaced_by", cell.name)
            is_taken = title in ["", *(question.title for question in checks + written)]
            texts = public.source, cell.source, cell.name if is_taken else title
            kind = written if is_solution(public) else checks
            kind.append(Question(cell.name, points, *texts, stubs, column))
            stubs = {}
        elif is_solution(public):
            stubs[cell.name] = public.source.strip()
            answers += [name for part in statements(cell.source) for name in assigned(part)]
        elif cell.is_code and not cell.is_demonstration:
            given.append(cell.source)
        elif not cell.is_code and (headings := _HEADING.findall(cell.source)):
            title, _ = headings[-1]
    if all(check.public == check.full for check in checks):
        raise ValueError(f"{path} is not a master notebook: it has no hidden checks")
    if overdrawn := [check.name for check in checks if check.groups[0].points < 0]:
        raise ValueError(f"{path}: the groups of {overdrawn[0]} have more points than its cell")
    retired = []
    if (earlier := path.parent / "retired" / path.name).is_file():
        old = read_master(earlier)
        given += old.given
        answers += old.answers
        retired = old.checks
    title = cells[0].source.partition("\n")[0].lstrip("# ")
    return Master(path, title, cells, handout, given, answers, checks, written, retired)


def _functions(source: str) -> list[str]:
    kinds = ast.FunctionDef | ast.ClassDef
    return [part.name for part in statements(source) if isinstance(part, kinds)]


def _name_cells(notebook: NotebookNode) -> None:
    """Give nbgrader's metadata to the cells of a question that was typed in without it."""
    ids = {cell.get("id") for cell in notebook.cells}
    taken = ids | {"student", "status", "code_total", "notes", "id", "late", "total"}  # columns
    points = name = ""
    for number, cell in enumerate(notebook.cells, start=1):
        if cell.metadata.get("nbgrader", {}).get("grade_id") in ids - {cell.get("id"), None}:
            del cell.metadata["nbgrader"]  # it began as a copy of another question's cell
        is_code = cell.cell_type == "code"
        is_answer = "BEGIN SOLUTION" in cell.source
        if is_answer and is_code:
            name = [*_functions(cell.source), name][0]
        elif not is_answer and not is_code and (headings := _HEADING.findall(cell.source)):
            title, points = headings[-1]
            name = "_".join(re.findall(r"[a-z]+", title.lower())[:4]) or f"cell_{number}"
        if "nbgrader" not in cell.metadata and (is_answer or "BEGIN HIDDEN" in cell.source):
            marks = NotebookNode(schema_version=3, solution=is_answer, locked=not is_answer)
            if is_answer and is_code:
                marks.update(grade=False, grade_id=f"{name}_code")
            elif points:
                marks.update(grade=True, grade_id=name, points=float(points))
                cell.metadata.setdefault("tags", ["raises-exception"] if is_code else [])
            else:
                raise ValueError(f"cell {number} needs a heading such as “## 7. Title (2 points)”")
            if marks.grade_id in taken:
                raise ValueError(f"cell {number}: another question or column is called {name}")
            taken.add(marks.grade_id)
            cell.metadata.nbgrader = marks
        if is_grade(cell):
            points = ""
        # Some editors drop metadata, and a cell is then known by its id.
        own_name = cell.metadata.get("nbgrader", {}).get("grade_id")
        cell.id = own_name or cell.get("id", f"cell-{number}")
    notebook.nbformat_minor = max(notebook.nbformat_minor, 5)  # the first version with ids


def _refuse_slips(master: Master) -> None:
    """nbgrader leaves a solution in the handout if it does not find the lines around it."""
    promised: list[tuple[str, str, list[NotebookNode]]] = []  # title, points and the cells below
    for cell, public in zip(master.cells, master.handout.cells, strict=True):
        ends = [word.lower() for word, _ in _MARKER.findall(cell.source)]
        is_unpaired = ends != ["begin", "end"] * (len(ends) // 2)
        if is_unpaired or _MARKER.search(public.source) or _GROUP.search(public.source):
            raise ValueError(f"{master.path}: cell {cell.number} {_MISTYPED}")
        if not cell.is_code:
            promised += [(title, points, []) for title, points in _HEADING.findall(public.source)]
        if promised:
            promised[-1][2].append(public)
    for title, points, cells in promised:
        given = sum(cell.metadata.get("nbgrader", {}).get("points", 0) for cell in cells)
        if points and not any(map(is_solution, cells)):
            raise ValueError(f"{master.path}: “{title}” {_MISTYPED}")
        if points and not isclose(float(points), given):
            raise ValueError(f"{master.path}: “{title}” says {points} points, but has {given:g}")


def _handout_files(master: Master) -> list[tuple[str, bytes]]:
    """The handout, and then the files that it links to, which go beside it."""
    _refuse_slips(master)
    linked = []

    def beside(link: re.Match[str]) -> str:
        target = master.path.parent / unquote(link["path"])
        if not target.is_file():
            return link["text"]
        if b"BEGIN SOLUTION" not in target.read_bytes():  # another master has its own handout
            linked.append((target.name, target.read_bytes()))
        return link[0].replace(f"]({link['path']}", f"]({quote(target.name)}")

    handout = deepcopy(master.handout)
    for key in handout.metadata.keys() - {"kernelspec", "language_info"}:
        del handout.metadata[key]  # such as the saved state of widgets
    for cell, public in zip(master.cells, handout.cells, strict=True):
        for name in cell.attachments:
            if f"attachment:{name}" not in unquote(public.source):
                del public.attachments[name]
        if not cell.is_code:
            public.source = _TOTAL.sub(f"{master.points:g}", public.source)
            public.source = _LINK.sub(beside, public.source)
    return [(master.path.name, (nbformat.writes(handout) + "\n").encode()), *linked]


def write_handouts(masters: list[Master], out: Path) -> list[Path]:
    """Write each handout under its master's name, but never over a file that differs from it."""
    files: dict[Path, bytes] = {}
    for name, content in chain.from_iterable(map(_handout_files, masters)):
        path = out / name
        if files.setdefault(path, content) != content:
            raise ValueError(f"the handouts need two different files called {name}: rename one")
        if path.exists() and path.read_bytes() != content:
            raise FileExistsError(f"{path} exists and differs: move it, or choose another folder")
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)
