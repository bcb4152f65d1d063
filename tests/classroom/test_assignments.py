"""The six assignments, through the real grader."""

import re
from html import unescape
from itertools import product

import nbformat
import pytest
from coursework import ASSIGNMENTS, GUIDE, Assignment, feedback, grade, hand_in
from wrong_solutions import MISTAKES

from clm_lite.cli import main

MASTERS = sorted(ASSIGNMENTS.glob("[0-9]*.ipynb"))
EVERY_MASTER = sorted(ASSIGNMENTS.glob("*.ipynb"))
SECRET = re.compile(r"### BEGIN (?:SOLUTION|HIDDEN TESTS)\n(.*?)### END", re.DOTALL)


@pytest.fixture(scope="module", params=MASTERS, ids=lambda path: path.stem)
def assignment(request):
    return Assignment(request.param)


@pytest.fixture(scope="module")
def handouts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handouts")
    assert main(["handouts", str(ASSIGNMENTS), "--out", str(folder)]) == 0
    return folder


def points(row, assignment):
    return {name: float(row[name]) for name in assignment.points}


def all_but(assignment, *lost):
    return {name: 0 if name in lost else worth for name, worth in assignment.points.items()}


def test_an_assignment_has_20_points_and_a_rubric(assignment):
    [written] = assignment.master.written
    assert sum(assignment.points.values()) + written.points == 20
    assert written.full.partition("Rubric:")[2].count("- 1 point") == written.points


def test_a_handout_holds_no_solution_or_hidden_check(assignment, handouts):
    file = handouts / assignment.master.path.name
    handout = {cell.id: cell for cell in nbformat.read(file, as_version=4).cells}
    for name, check in assignment.checks.items():
        for cell, source in [(name, check.full), (f"{name}_code", assignment.solutions[name])]:
            [secret] = SECRET.findall(source)
            public = source.replace(secret, "")
            telling = [line for line in secret.splitlines() if line.strip() not in public]
            assert telling
            assert not [line for line in telling if line in handout[cell].source]
        stub = assignment.run(handout[f"{name}_code"].source)[assignment.function_name(name)]
        assert stub.__doc__ and len(stub.__annotations__) == stub.__code__.co_argcount + 1
    assert handout["written"].source == "YOUR ANSWER HERE"
    assert not re.search("BEGIN|hidden_checks|Rubric|output_type", file.read_text("utf-8"))


@pytest.mark.slow
def test_each_question_stands_alone_and_a_visible_check_catches_each_mistake(assignment):
    for name, check in assignment.checks.items():
        assignment.run(assignment.solutions[name], check.full)
        for mistake, right, wrong in MISTAKES[name]:
            source = assignment.edited(name, right, wrong)
            with pytest.raises(AssertionError, match="expected .*, found "):
                assignment.run(source, check.public)
                pytest.fail(f"the visible checks of {name} accept this mistake: {mistake}")


def passes(given, answer, check):
    namespace = dict(given)
    exec(answer, namespace)
    try:
        exec(check, namespace)
    except Exception:
        return False
    return True


@pytest.mark.slow
@pytest.mark.parametrize("path", EVERY_MASTER, ids=lambda path: path.stem)
def test_a_constant_earns_nothing(path):
    assignment = Assignment(path)
    given = assignment.run()
    for check, value in product(assignment.master.checks, ["{}", "[]", "set()", "None", "0.0"]):
        answer = f"def {check.functions[0]}(*_, **__): return {value}"
        earned = [group.name for group in check.groups if passes(given, answer, group.source)]
        assert not earned, answer


@pytest.mark.slow
@pytest.mark.parametrize("path", EVERY_MASTER, ids=lambda path: path.stem)
def test_the_visible_checks_catch_an_example_used_in_place_of_an_argument(path):
    examples = {
        "grammar": ["toy.GRAMMAR"],
        "words": ["toy.SENTENCE"],
        "parameters": ["TOY_PARAMETERS"],
        "treebank": ["TREEBANK"],
        "tables": ["TINY", "tables._replace(rules=TINY.rules)"],
    }
    assignment = Assignment(path)
    given = assignment.run()
    for name, solution in assignment.solutions.items():
        check = assignment.checks[name].public
        assert passes(given, solution, check)
        for argument in re.findall(r"(\w+): ", solution.partition('"""')[0]):
            for example in examples.get(argument, []):
                slip = solution.replace("### BEGIN SOLUTION", f"{argument} = {example}")
                assert not passes(given, slip, check), f"{name}: {argument} = {example}"


def test_every_mistake_that_the_guide_calls_common_is_among_those_tried():
    table = GUIDE.partition("| Mistake |")[2].partition("\n\n")[0]
    listed = [line.split("|")[1] for line in table.splitlines()[2:]]
    tried = {mistake for own in MISTAKES.values() for mistake, _, _ in own}
    assert len(listed) == 11
    for row in listed:
        assert any(mistake in row.lower().replace("`", "") for mistake in tried), row


@pytest.mark.slow
def test_right_blank_memorized_and_released_notebooks_get_their_points(assignment, tmp_path):
    names = list(assignment.points)
    submissions = {
        "blank": assignment.filled({}),
        "memorized": assignment.filled({name: assignment.memorized(name) for name in names}),
        **assignment.released(),
    }
    for student, notebook in submissions.items():
        hand_in(tmp_path / "in" / f"{student}.ipynb", notebook)
    rows = grade(assignment.master.path, tmp_path)

    releases = ["af4bd73"] + ["ac8ff11", "b25e551"] * (assignment.master.path.stem != "6-treebanks")
    assert {student: points(row, assignment) for student, row in rows.items()} == {
        "blank": all_but(assignment, *names),
        "memorized": {name: check.groups[0].points for name, check in assignment.checks.items()},
        **dict.fromkeys(releases, assignment.points),
    }
    assert (rows["blank"]["code_total"], rows["blank"]["written"]) == ("0", "0")
    for release in assignment.released():
        assert (rows[release]["code_total"], rows[release]["written"]) == ("16", "")
    assert {(row["status"], row["notes"]) for row in rows.values()} == {("ok", "")}

    # Each failed group comes with a call that the student can paste and run.
    page = feedback(tmp_path, "memorized")
    assert "hidden_checks" not in page and "Rubric" not in page and names[0] not in page
    calls = re.findall("<pre>(.*?)</pre>", page, re.DOTALL)
    assert len(calls) >= page.count("✗") - 1 > 3  # the input of one group is too long to print
    assignment.run(*assignment.solutions.values(), *map(unescape, calls))
