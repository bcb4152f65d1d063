"""``clm-lite handouts``, ``clm-lite grade`` and ``clm-lite totals``."""

import argparse
from collections import Counter
from importlib.util import find_spec
from itertools import product
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import warn


def add_commands(subparsers: argparse._SubParsersAction) -> None:
    summary = "make the students' version of each assignment"
    handouts = subparsers.add_parser("handouts", help=summary, description=summary)
    handouts.add_argument("masters", type=Path, help="the folder of masters, such as assignments")
    handouts.add_argument("--out", type=Path, required=True, help="the folder to write them to")
    handouts.set_defaults(run=run_handouts)

    grade = subparsers.add_parser(
        "grade",
        help="grade a class's notebooks",
        description="Grade one assignment. Run it again to go on after an interruption.",
    )
    grade.add_argument("master", type=Path, help="the assignment's master notebook")
    grade.add_argument(
        "submissions",
        type=Path,
        help="the download from Canvas or Moodle, or a folder with one entry for each student",
    )
    grade.add_argument("--out", type=Path, required=True, help="the folder for the results")
    grade.add_argument(
        "--timeout",
        type=float,
        default=30,
        metavar="SECONDS",
        help="the limit for each cell and each check (default: %(default)s)",
    )
    grade.add_argument(
        "--worksheet", type=Path, metavar="CSV", help="Moodle's grading worksheet, for the upload"
    )
    grade.add_argument(
        "--unconfined",
        action="store_true",
        help="let the students' code read and change your files, and use your network",
    )
    grade.set_defaults(run=run_grade)

    summary = "add the marks that you typed into grades.csv to the totals, the pages and the upload"
    totals = subparsers.add_parser("totals", help=summary, description=summary)
    totals.add_argument("master", type=Path, help="the assignment's master notebook")
    totals.add_argument("results", type=Path, help="the folder that holds grades.csv")
    totals.set_defaults(run=run_totals)


def require_extra() -> None:
    if not all(map(find_spec, ["nbgrader", "latex2mathml", "mdit_py_plugins"])):
        raise ValueError(
            'this needs the classroom extra: in the repository, run pip install ".[classroom]"'
        )


def run_handouts(arguments: argparse.Namespace) -> None:
    require_extra()
    from clm_lite.classroom.master import read_master, write_handouts

    masters = [read_master(path) for path in sorted(arguments.masters.glob("*.ipynb"))]
    if not masters:
        raise ValueError(f"no master notebooks in {arguments.masters}: name the assignments folder")
    print(*write_handouts(masters, arguments.out), sep="\n")


def run_grade(arguments: argparse.Namespace) -> None:
    require_extra()
    out = arguments.out
    if not 0 < arguments.timeout < inf:
        raise ValueError(f"--timeout must be a positive number, not {arguments.timeout:g}")
    if out.resolve().is_relative_to(arguments.submissions.resolve()):
        raise ValueError(f"{out} lies among the submissions: choose a folder outside them")
    if out.exists() and any(out.iterdir()) and not (out / "grades.csv").exists():
        raise FileExistsError(f"{out} is not empty: move it, or choose another folder")
    with TemporaryDirectory() as scratch:
        if not arguments.unconfined:
            require_confinement([arguments.master, arguments.submissions, out, Path(scratch)])
        grade_class(arguments, Path(scratch))


def require_confinement(secrets: list[Path]) -> None:
    from clm_lite.classroom import confinement

    try:
        confinement.landlock_version()
    except OSError as error:
        raise ValueError(
            f"the students' code cannot be confined here ({error}). Grade on Linux 5.13 or later "
            "with libseccomp, in a virtual machine if need be, or add --unconfined to let that "
            "code read and change your files and use your network"
        ) from error
    for secret, folder in product(secrets, confinement.readable()):
        if secret.resolve().is_relative_to(folder):
            raise ValueError(
                f"{secret} lies in {folder}, which the students' code can read: move it"
            )


def grade_class(arguments: argparse.Namespace, scratch: Path) -> None:
    from clm_lite.classroom import grading, roster
    from clm_lite.classroom.gradebook import Gradebook
    from clm_lite.classroom.kernel import Limits
    from clm_lite.classroom.master import read_master

    master = read_master(arguments.master)
    students = roster.list_students(arguments.submissions, scratch)
    if arguments.worksheet:
        students = roster.read_worksheet(arguments.worksheet, students)
    book = Gradebook(arguments.out, master)
    rows = book.enrol(students)
    limits = Limits(arguments.timeout, is_confined=not arguments.unconfined)
    grading.verify(master, limits)

    for row in book.grade(students, rows, limits):
        earned = f"{row['code_total']}/{master.code_points:g}" if row["code_total"] else "-"
        # The name is quoted, since a file's name can hold characters that a terminal cannot show.
        print(f"{earned:>7}  {row['student']!r}  {row['status']}", flush=True)
    statuses = Counter(row["status"] for row in rows)
    summary = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    print(f"Wrote {book.path}: {summary}")
    for site in {student.site for student in students} - {""}:
        if site == "moodle" and not arguments.worksheet:
            warn(
                "there is no upload yet: run this again with --worksheet. Only that says who was "
                "late, and whether the numbers in Moodle's download are students' or groups'",
                stacklevel=1,
            )
        else:
            print(f"Wrote {book.write_upload(site)}")
    print("Enter the written marks in grades.csv, and then run clm-lite totals.")


def run_totals(arguments: argparse.Namespace) -> None:
    require_extra()
    from clm_lite.classroom.gradebook import Gradebook
    from clm_lite.classroom.master import read_master

    master = read_master(arguments.master)
    for path in Gradebook(arguments.results, master).add_marks():
        print(f"Wrote {path}")
    print(f"The totals are out of {master.points:g}. The feedback pages now show them.")
