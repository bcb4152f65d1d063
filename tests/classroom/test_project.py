"""The four-stage project: its marks by both graders, its safety net, and the usual slips."""

import re
import shutil
from itertools import product

import nbformat
import numpy as np
import pytest
from coursework import ASSIGNMENTS, RELEASED, Assignment, grade, hand_in
from nbclient import NotebookClient
from nbgrader.api import Gradebook
from nbgrader.apps import NbGraderAPI
from traitlets.config import Config
from wrong_solutions import PROJECT_MISTAKES

from clm_lite import induce
from clm_lite.classroom import project
from clm_lite.classroom.checks import expect
from clm_lite.inside import inside
from clm_lite.outside import outside

STAGES = [Assignment(path) for path in sorted(ASSIGNMENTS.glob("project-*.ipynb"))]
each_stage = pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.master.path.stem)


@each_stage
def test_a_stage_has_20_points_and_a_rubric(stage):
    [written] = stage.master.written
    assert sum(stage.points.values()) + written.points == 20
    assert written.full.partition("Rubric:")[2].count("- 1 point") == written.points


def stage_of(question):
    return STAGES[int(question[1]) - 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        pytest.param(name, right, wrong, id=f"{name}: {mistake}")
        for name, mistakes in PROJECT_MISTAKES.items()
        for mistake, right, wrong in mistakes
    ],
)
def test_a_visible_check_catches_the_slip(name, right, wrong):
    stage = stage_of(name)
    with pytest.raises(AssertionError):
        stage.run(stage.edited(name, right, wrong), stage.checks[name].public)


@pytest.mark.parametrize("ids", [(1,), (0, 2), (2, 0, 3, 3, 1, 0)])
def test_the_supplied_functions_agree_with_the_chapters(ids):
    tables = project.random_tables(3, 4, seed=len(ids))
    grammar = project.as_grammar(tables)
    pi = project.SUPPLIED["inside"](tables, ids)
    beta = project.SUPPLIED["outside"](tables, pi)
    chart = inside(grammar, ids)
    for array, loops in [(pi, chart), (beta, outside(grammar, chart))]:
        found = {(i, j, f"X{A}"): value for (i, j, A), value in np.ndenumerate(array)}
        expect("", found, {(*span, A): loops[span][A] for span in loops for A in loops[span]})
    counts = project.SUPPLIED["expected_counts"](tables, ids)
    expected, _ = induce.expected_counts(grammar, [ids])
    expect("", vars(project.as_grammar(counts)), vars(expected))
    stepped = project.SUPPLIED["m_step"]([counts, counts])
    expect("", vars(project.as_grammar(stepped)), vars(induce.normalize(expected)))


BORROWED = {
    "p1_inside": "inside = project.SUPPLIED['inside']",
    "p1_outside": "outside = project.working('outside', {})",
    "p1_counts": "def expected_counts(*a): return project.SUPPLIED['expected_counts'](*a)",
    "p1_m_step": "def m_step(counts): return project.SUPPLIED['m_step'](counts)",
    "p2_log_inside": "log_inside = project.SUPPLIED['log_inside']",
    "p2_counts": """def counts_by_autograd(tables, ids, _):
        each = [project.SUPPLIED['expected_counts'](tables, row) for row in ids.tolist()]
        return Tables(*map(sum, zip(*each)))""",
    "p2_network": "class NeuralGrammar(project.SUPPLIED['NeuralGrammar']): pass",
    "p3_batches": "batches = project.SUPPLIED['batches']",
    "p4_log_score": "log_score = project.SUPPLIED['log_inside']",
}
# Right answers that write into their arguments.
IN_PLACE = {
    "p1_counts": (
        "np.zeros_like(tables.lexicon)\n",
        "tables.lexicon\n    lexicon[:] = 0\n",
    ),
    "p1_m_step": (
        "(sum(table) for table in zip(*counts, strict=True))",
        "counts[0]\n    for more in counts[1:]:\n"
        "        start += more.start; rules += more.rules; lexicon += more.lexicon",
    ),
}


def in_place(first):
    return first.solutions | {name: first.edited(name, *edit) for name, edit in IN_PLACE.items()}


@pytest.mark.parametrize("name", BORROWED)
def test_the_supplied_function_is_no_answer(name):
    with pytest.raises(AssertionError, match="asks for your own"):
        stage_of(name).run(BORROWED[name], stage_of(name).checks[name].public)


@pytest.mark.slow
def test_borrowed_work_earns_nothing_and_work_in_place_earns_all(tmp_path):
    first = STAGES[0]
    borrowed = first.filled(first.solutions | {"p1_m_step": BORROWED["p1_m_step"]})
    hand_in(tmp_path / "in" / "borrowed.ipynb", borrowed)
    hand_in(tmp_path / "in" / "in-place.ipynb", first.filled(in_place(first)))
    rows = grade(first.master.path, tmp_path)
    found = {name: (row["status"], row["p1_m_step"], row["total"]) for name, row in rows.items()}
    assert found == {"borrowed": ("not-own-work", "0", "13"), "in-place": ("ok", "3", "16")}


def test_work_in_place_passes_in_the_notebook_and_trains_like_any_other(capsys):
    first = STAGES[0]
    visible = [check.public for check in first.checks.values()]
    [training] = [cell.source for cell in first.master.handout.cells if cell.id == "run_em"]
    training = training.replace("range(121)", "range(3)").replace("[::20]", "")
    printed = []
    for solutions in (in_place(first), first.solutions):
        first.run(*solutions.values(), *visible, *visible, training)
        printed.append(capsys.readouterr().out.splitlines())
    assert all(line.startswith("Using your") for line in printed[0][:4])
    assert printed[0][4:] == printed[1][4:] != []


def test_a_later_stage_takes_what_works_and_replaces_the_rest(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first, names = STAGES[0], ["inside", "outside", "m_step"]
    assert project.from_stage(1, "inside") == [project.SUPPLIED["inside"]]
    wrong = first.edited("p1_outside", "= tables.start", "= 1")
    notebook = first.filled({"p1_inside": first.solutions["p1_inside"], "p1_outside": wrong})
    hand_in(tmp_path / first.master.path.name, notebook)
    theirs, *rest = project.from_stage(1, *names)
    assert theirs.__name__ == "inside" and theirs is not project.SUPPLIED["inside"]
    assert rest == [project.SUPPLIED[name] for name in names[1:]]
    assert "supplied outside: yours gives a wrong answer" in capsys.readouterr().out


def test_a_function_comes_with_its_constants(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    second = STAGES[1]
    answer = second.edited("p2_log_inside", "torch.finfo(cells.dtype).tiny", "EPS")
    scratch = "range = 5\nopen('trained', 'w').close()\ntorch.log?\nr = %timeit -o 1 / 0"
    answer = f"%%time\nEPS = torch.finfo(torch.float32).tiny\n{answer}\n{scratch}"
    hand_in(tmp_path / second.master.path.name, second.filled({"p2_log_inside": answer}))
    project.from_stage(2, "log_inside")
    assert "Using your log_inside." in capsys.readouterr().out
    assert not (tmp_path / "trained").exists()


def test_a_stage_that_loops_is_stopped_and_named(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(project, "SECONDS", 0.3)
    loops = {
        "p1_inside": "def inside(*_):\n  while True:\n    try: 1 / 0\n    except Exception: pass",
        "p1_outside": "N = 0\nwhile True: N += 1\ndef outside(*_): return {}[N]",
    }
    hand_in(tmp_path / "project-1-charts.ipynb", STAGES[0].filled(loops))
    names = ["inside", "outside"]
    assert project.from_stage(1, *names) == [project.SUPPLIED[name] for name in names]
    printed = capsys.readouterr().out
    assert "supplied inside: yours was still running after 0.3 s" in printed
    assert "Stopped after 0.3 s: while True" in printed
    assert "supplied outside: yours raises KeyError" in printed


@pytest.mark.parametrize("name", ["project-1-charts (1).ipynb", "my first stage.ipynb"])
def test_a_stage_is_found_under_any_name(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    project.from_stage(1, "inside")
    assert "neither project-1-charts.ipynb nor" in capsys.readouterr().out
    hand_in(tmp_path / name, STAGES[0].filled(STAGES[0].solutions))
    hand_in(tmp_path / "project-1-charts.ipynb", STAGES[0].filled({}))
    hand_in(tmp_path / "project-1-damaged.ipynb", "{")
    project.from_stage(1, "inside")
    printed = capsys.readouterr().out
    assert "Using your inside." in printed and "project-1-damaged.ipynb is damaged" in printed


@pytest.mark.slow
@each_stage
def test_our_grader_gives_the_solution_full_marks_and_a_blank_none(stage, tmp_path):
    hand_in(tmp_path / "in" / "blank.ipynb", stage.filled({}))
    for release, notebook in stage.released().items():
        hand_in(tmp_path / "in" / f"{release}.ipynb", notebook)
    rows = grade(stage.master.path, tmp_path, verify=stage is STAGES[2])  # that fetches the corpus
    assert {
        student: (row["status"], float(row["code_total"])) for student, row in rows.items()
    } == {
        "af4bd73": ("ok", sum(stage.points.values())),
        "b25e551": ("ok", sum(stage.points.values())),
        "blank": ("ok", 0),
    }


def shorten_training(notebook):
    shorter = {
        "20, 32, 16, 0": "8, 16, 1, 0",
        "SEED, PASSES = 0, 2": "SEED, PASSES = 0, 1",
        "range(121)": "range(5)",
        "make_batches(TRAIN,": "make_batches(TRAIN[:500],",
        "part] for part in texts": "part[:300]] for part in texts",
        "for ids in texts[1]\n": "for ids in texts[1][:300]\n",
    }
    for cell, (long, short) in product(notebook.cells, shorter.items()):
        cell.source = cell.source.replace(long, short)


@pytest.mark.slow
@pytest.mark.parametrize("release", ["ac8ff11", "b25e551", "af4bd73"])
def test_a_released_notebook_still_runs_in_jupyter_to_its_last_cell(release, tmp_path):
    """Grading skips the demonstrations, which use more of the library than the checks do."""
    cells = []
    for path in sorted(RELEASED.glob(f"{release}-solved/*.json")):
        notebook = nbformat.read(path, 4)
        shorten_training(notebook)
        hand_in(tmp_path / f"{path.stem}.ipynb", notebook)
        sources = ["%reset -f", *(c.source for c in notebook.cells if c.cell_type == "code")]
        cells += map(nbformat.v4.new_code_cell, sources)
    together = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(together, resources={"metadata": {"path": tmp_path}}).execute()
    printed = "".join(output.get("text", "") for cell in cells for output in cell.outputs)
    assert len(cells) > 50 and "supplied" not in printed


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")  # nbgrader's own
def test_so_does_nbgrader_and_the_stages_run_on_one_another(tmp_path):
    """Unlike ours, its runner also runs the ungraded cells. Here they train very little."""
    for stage in STAGES:
        name = stage.master.path.name
        (tmp_path / "source/project").mkdir(parents=True, exist_ok=True)
        shutil.copy(stage.master.path, tmp_path / "source/project")
        solved, blank = stage.filled(stage.solutions), stage.filled({})
        shorten_training(solved)
        blank.cells = [c for c in blank.cells if "not-graded" not in c.metadata.get("tags", [])]
        hand_in(tmp_path / "submitted/solved/project" / name, solved)
        hand_in(tmp_path / "submitted/blank/project" / name, blank)
    config = Config({"CourseDirectory": {"root": str(tmp_path)}, "Execute": {"timeout": 600}})
    nbgrader = NbGraderAPI(config=config)
    assert nbgrader.generate_assignment("project")["success"]
    for student in ("solved", "blank"):
        assert nbgrader.autograde("project", student)["success"]

    with Gradebook(f"sqlite:///{tmp_path / 'gradebook.db'}") as book:
        scores = {s: book.find_submission("project", s).code_score for s in ("solved", "blank")}
    assert scores == {"solved": sum(sum(stage.points.values()) for stage in STAGES), "blank": 0}
    ran = [nbformat.read(path, 4) for path in tmp_path.glob("autograded/solved/project/*.ipynb")]
    outputs = [o for notebook in ran for cell in notebook.cells for o in cell.get("outputs", [])]
    assert not [output.evalue for output in outputs if output.output_type == "error"]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "supplied" not in printed and "Using your grammar from stage 3" in printed
    own, theirs = re.findall(r"(?:your chart|the library): *(.*)", printed)
    assert own == theirs
