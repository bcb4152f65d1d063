"""Grading one submission: Restart and Run All, with the master's checks beside the student's."""

import re
from contextlib import closing
from dataclasses import dataclass, field, replace

from clm_lite.classroom.cells import Cell, definitions
from clm_lite.classroom.kernel import Failure, Kernel, Limits
from clm_lite.classroom.master import Group, Master, Question
from clm_lite.classroom.roster import Student
from clm_lite.classroom.submissions import Submission


@dataclass
class Result:
    problems: dict[str, str]  # status -> what happened. Under "ok" are remarks that need no look.
    checks: list[Question] = field(default_factory=list)  # empty when nothing could be graded
    failures: dict[Group, Failure] = field(default_factory=dict)
    cell_errors: dict[int, str] = field(default_factory=dict)  # by position in the notebook

    def earned(self, check: Question) -> float:
        return sum(group.points for group in check.groups if group not in self.failures)

    @property
    def total(self) -> float:
        return sum(map(self.earned, self.checks))

    def is_unwritten(self, group: Group) -> bool:
        failure = self.failures.get(group, Failure(""))
        return failure.message.startswith(("NameError", "NotImplementedError"))

    def flag(self, status: str, note: str) -> None:
        earlier = self.problems.get(status, "")
        if note not in earlier:
            self.problems[status] = f"{earlier}, {note}" if earlier else note


def grade(master: Master, submission: Submission, limits: Limits) -> Result:
    """A cell or a group of checks that has to be stopped costs only itself."""
    result = Result(dict(submission.problems))
    if not submission.cells:
        return result
    result.checks = master.checks_for({cell.name for cell in submission.cells})
    code = _code_cells(master, submission.cells)
    with closing(Kernel(master.given, submission.files, limits)) as kernel:
        _run_all(kernel, master, code, result)
        _run_answers_alone(kernel, master, code, result)
    _disallow_borrowed_work(result)
    _flag_unreached_work(master, submission.cells, result)
    return result


def _code_cells(master: Master, cells: list[Cell]) -> list[Cell]:
    """With any answer that was turned into text, and without the training in demonstrations."""
    code = []
    for cell in cells:
        if cell.is_demonstration:
            code.append(replace(cell, source="\n".join(definitions(cell.source, [], []))))
        elif cell.is_code:
            code.append(cell)
        elif cell.name in master.stubs:
            fenced = re.findall(r"(?ms)^```\w*\n(.*?)^```", cell.source)
            code.append(replace(cell, source="\n".join(fenced) or cell.source))
    return code


def _run_all(kernel: Kernel, master: Master, code: list[Cell], result: Result) -> None:
    """Each cell in its place. The master's checks follow the student's, or else the last cell."""
    waiting = {check.name: check for check in result.checks}
    for cell in code:
        failure = kernel.ask("run_cell", cell.source)
        if cell.name in waiting:
            for group in waiting.pop(cell.name).groups:
                _run_group(kernel, master, group, result)
        elif failure and failure.stop:
            result.cell_errors[cell.number] = f"It {failure.message}."
            result.flag(failure.stop, f"cell {cell.number} {failure.message}")
        elif failure:
            result.cell_errors[cell.number] = failure.message
        if not waiting:
            return
    for check in waiting.values():
        for group in check.groups:
            _run_group(kernel, master, group, result)


def _run_answers_alone(kernel: Kernel, master: Master, code: list[Cell], result: Result) -> None:
    """Try what failed once more, on just the statements that the answers need.

    This forgives what only Run All would have shown: an answer below its check, an error above
    it in its cell, or scratch work that took the name of a function.
    """
    failed = [group for group, failure in result.failures.items() if not failure.stop]
    if not failed:
        return
    sources = [cell.source for cell in code if cell.source not in master.given]
    kernel.ask("start_again")
    for source in sources:
        for statement in definitions(source, sources, master.answers):
            kernel.ask("run_definition", statement)
    for group in failed:
        was_unwritten = result.is_unwritten(group)
        first = result.failures.pop(group)
        _run_group(kernel, master, group, result)
        if group not in result.failures:
            result.flag("ok", f"{group.question} fails under Run All, but passes on its own")
        elif not was_unwritten:
            result.failures[group] = first


def _run_group(kernel: Kernel, master: Master, group: Group, result: Result) -> None:
    failure = kernel.ask("run_check", group.source, master.answers)
    if failure and failure.stop:
        result.flag(failure.stop, f"{group.question} {failure.message}")
        failure = replace(failure, message=f"Your code {failure.message}.")
    if failure:
        result.failures[group] = failure


def _disallow_borrowed_work(result: Result) -> None:
    """An answer that ``project.own_work`` refuses in one group earns nothing in any group."""
    for check in result.checks:
        for failure in map(result.failures.get, check.groups):
            if failure and failure.message.endswith("asks for your own"):
                result.flag("not-own-work", f"{check.name} calls the code that it was to replace")
                result.failures |= dict.fromkeys(check.groups, failure)


def _flag_unreached_work(master: Master, cells: list[Cell], result: Result) -> None:
    """A zero is honest only if the check met the student's work, or if there is none."""
    if not result.failures:
        return
    errors = "\n".join(
        [*result.cell_errors.values(), *(f.message for f in result.failures.values())]
    )
    for module in re.findall(r"No module named '([\w.]+)'", errors):
        result.flag("missing-import", f"{module} is neither handed in nor installed")
    if re.search(r"Permission denied|Errno 38|name resolution", errors):
        result.flag("blocked", "its code asked for a file, the network or more than it may use")
    changed = [cell for cell in cells if cell.source.strip() != master.stubs.get(cell.name)]
    printed = {cell.id: cell.source for cell in master.handout.cells}
    added = [cell for cell in changed if cell.source not in printed.values()]
    loose = [cell for cell in added if cell.name not in printed or not cell.is_code]
    for check in result.checks:
        if not all(map(result.is_unwritten, check.groups)):
            continue
        # Work under another name could be for any question, unless some other one has used it.
        names = "|".join(check.functions) if result.total else r"\w+"
        work = [cell for cell in changed if cell.name in check.stubs]
        work += [cell for cell in loose if re.search(rf"(def|class) ({names})[(:]", cell.source)]
        if work:
            result.flag("work-not-run", f"cell {work[0].number} may hold work for {check.name}")
        elif not any(cell.name in {check.name, *check.stubs} for cell in cells):
            result.flag("missing-question", f"the notebook has no cell for {check.name}")


def verify(master: Master, limits: Limits) -> None:
    """Grade the master itself, so that a broken setup cannot pass for a class of zeros."""
    if limits.is_confined:  # its given cells run once in the open, to download what they need
        with closing(Kernel(master.given, {}, Limits(is_confined=False))) as kernel:
            kernel.ask("start_again")
    result = grade(master, Submission(Student("master"), master.cells), limits)
    for group, failure in result.failures.items():
        reason = failure.message.partition("\n")[0]
        raise ValueError(f"{master.path} fails its own question {group.question} here. {reason}")
