"""The pages that grading writes: feedback for each student, and all the written answers."""

import re
from html import escape, unescape
from pathlib import Path

from clm_lite._support.files import write_atomically
from clm_lite.classroom.cells import Cell
from clm_lite.classroom.grading import Result
from clm_lite.classroom.master import Group, Master
from clm_lite.classroom.submissions import Submission
from clm_lite.classroom.written import cell_as_html, written_answers

FINAL = "Final mark"
CODE = "All the code questions"
SCORE = re.compile(r"<section><h2>([^<]*) <span>([^<]*)</span>")  # as section() writes it
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """<style>
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; line-height: 1.25; }
section { border-top: 1px solid #8886; padding-bottom: 0.5rem; overflow-x: auto; }
h2 { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 1em; font-size: 1.1em; }
h2 span { margin-left: auto; }
h3 { font-size: 1rem; font-weight: normal; margin: 0.5em 0; }
h3 + p, h3 + p + details { margin: 0.3em 0 0.3em 1.2em; }
th, td { padding: 0.1em 1em 0.1em 0; text-align: left; }
pre { font-size: 0.8rem; background: #8882; padding: 0.5em; }
pre.output { background: none; border-left: 3px solid #8886; }
p, pre, li, h1, h2 { overflow-wrap: anywhere; }
p, pre { white-space: pre-wrap; }
img, iframe { display: block; max-width: 100%; margin: 0.5em 0; background: white; }
iframe { width: 100%; height: 20rem; box-sizing: border-box; resize: vertical; }
</style>"""


def write_feedback(path: Path, master: Master, work: Submission, result: Result, seal: str) -> None:
    """For one student. It quotes a failed check's message and input, and never its code.

    ``seal`` tells a later run what was graded.
    """
    earned = f"{result.total:g} / {master.code_points:g}" if result.checks else "not graded"
    notes = [f"Note: {note}." for note in result.problems.values()]
    sections = [section(CODE, earned, paragraphs(notes))]
    for check in result.checks:
        failures = [result.failures.get(group) for group in check.groups]
        if all(failure and failure.message == "NotImplementedError" for failure in failures):
            verdicts = paragraphs(["Not answered."])
        else:
            verdicts = "".join(verdict(group, result) for group in check.groups)
        sections.append(
            section(check.title, f"{result.earned(check):g} / {check.points:g}", verdicts)
        )
    answers = written_answers(work.cells, master)
    for question in master.written:
        cells = answers[question.name]
        score = "to be marked" if cells or not work.cells else f"0 / {question.points:g}"
        sections.append(
            section(question.title, score, _cells(cells, work) or "<p>Not answered.</p>")
        )
    if result.cell_errors:
        errors = [f"Cell {number}: {error}" for number, error in result.cell_errors.items()]
        sections.append(section("Errors in your cells", "counted from the top", paragraphs(errors)))
    title = f"{master.title}: feedback for {work.student.name}"
    write_page(path, title, [*sections, f"<!-- graded from {seal} -->\n"])


def scores_on(page: Path) -> dict[str, str]:
    """What a feedback page shows beside each heading, without the points that it is out of."""
    found = SCORE.findall(page.read_text("utf-8"))
    return {unescape(heading): score.partition(" / ")[0] for heading, score in found}


def show_scores(page: Path, scores: dict[str, str]) -> None:
    """Change what a feedback page shows beside these headings, and put the final mark first."""

    def changed(old: re.Match[str]) -> str:
        return f"<section><h2>{old[1]} <span>{scores.get(unescape(old[1]), old[2])}</span>"

    html = re.sub(r"(?s)<style>.*?</style>", STYLE, page.read_text("utf-8"), count=1)
    if FINAL not in scores_on(page):
        html = html.replace("</h1>\n", f"</h1>\n{section(FINAL, '', '')}", 1)
    write_atomically(page, SCORE.sub(changed, html))


def verdict(group: Group, result: Result) -> str:
    """One group's points as HTML, with the reason if it failed."""
    failure = result.failures.get(group)
    if failure is None:
        return f"<h3>✓ {escape(group.name)}: {group.points:g} / {group.points:g}</h3>"
    html = f"<h3>✗ {escape(group.name)}: 0 / {group.points:g}</h3>{paragraphs([failure.message])}"
    if failure.call and not result.is_unwritten(group):
        summary = "Paste this into your notebook to repeat the last call"
        html += _folded(summary, f"<pre>{escape(failure.call)}</pre>")
    return html


def answer_sections(master: Master, work: Submission) -> dict[str, str]:
    """One student's part of ``written.html`` for each question that they have answered."""
    printed = {cell.source for cell in master.handout.cells}
    sections = {}
    for name, cells in written_answers(work.cells, master).items():
        shown = {cell.number for cell in cells}
        rest = [cell for cell in work.cells if cell.number not in shown]
        own = [cell for cell in rest if cell.source not in printed or cell.is_demonstration]
        # Typesetting changes text, and an answer may point to any cell or file.
        typed = re.sub(r"base64,[\w+/=]+", "…", "\n\n".join(cell.source for cell in cells))
        body = _cells(cells, work) + _folded("As typed", f"<pre>{escape(typed)}</pre>")
        body += _folded("Their other cells, with the saved output", _cells(own, work))
        if work.files:
            body += paragraphs([f"Also handed in: {', '.join(map(str, work.files))}"])
        if cells:
            number = f"ID {work.student.id}" if work.student.id else ""
            sections[name] = section(work.student.name, number, body)
    return sections


def write_answers(path: Path, master: Master, students: list[dict[str, str]]) -> None:
    """For the instructor: each written question's model answer and rubric, then all the answers."""
    sections = []
    for question in master.written:
        heading = f"Model answer and rubric for “{question.title}”"
        [model] = [cell for cell in master.cells if cell.name == question.name]
        sections.append(section(heading, f"{question.points:g} points", cell_as_html(model, {})))
        sections += [answers.get(question.name, "") for answers in students]
    write_page(path, f"{master.title}: written answers", sections)


def _cells(cells: list[Cell], work: Submission) -> str:
    return "".join(cell_as_html(cell, work.files) for cell in cells)


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>{body}</details>"


def paragraphs(texts: list[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def section(heading: str, score: str, body: str) -> str:
    return f"<section><h2>{escape(heading)} <span>{escape(score)}</span></h2>{body}</section>\n"


def write_page(path: Path, title: str, sections: list[str]) -> None:
    page = (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        f"<title>{escape(title)}</title>\n{STYLE}\n"
        f"<h1>{escape(title)}</h1>\n{''.join(sections)}</html>\n"
    )
    write_atomically(path, page.encode(errors="backslashreplace"))
