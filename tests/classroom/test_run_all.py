"""The one rule for marks: what is right under Restart and Run All gets full points."""

from copy import deepcopy
from random import Random

import nbformat
import pytest
from coursework import ASSIGNMENTS, Assignment, mark
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

pytestmark = pytest.mark.slow

SCRATCH = [
    "class Leaf:\n    pass",
    "class Grammar: pass\nclass ParseTree: pass",
    "def subtrees(tree): return []",
    "%reset -f",
    "%matplotlib inline",
    "%%time\ntotal_time = sum(range(10))",
    "%%writefile mine.py\nTWO = 2",
    "%cd ..",
    "%who",
    "!echo hello",
    "import asyncio\nawait asyncio.sleep(0)",
    "from math import *",
    "from __future__ import annotations",
    "import numpy as np\nnp.set_printoptions(precision=2)",
    "from IPython.display import Markdown\ndisplay(Markdown('*hm*'))",
    "1 + 1",
    "print(not_defined)",
    "oops(",
]
REUSED = """list dict tuple max sum range enumerate zip len type id input np toy checks Counter
    tree words grammar inside spans expected found hidden_checks group TINY TREEBANK"""
IN_AN_ANSWER = ["len?", "r = %timeit -o -n1 -r1 -q 1", "%time x = 1", "files = !ls", "%precision 3"]


def scribbled(assignment, random):
    """Right answers, among scratch cells, magics and reused names."""
    notebook = assignment.filled(assignment.solutions)
    notebook.cells = [c for c in notebook.cells if "not-graded" not in c.metadata.get("tags", [])]
    for cell in random.sample([c for c in notebook.cells if c.id.endswith("_code")], 2):
        lines = [cell.source, random.choice(IN_AN_ANSWER)]
        cell.source = "\n".join(random.sample(lines, 2))
    reused = [f"{name} = [1, 2]" for name in random.sample(REUSED.split(), 2)]
    for source in random.sample(SCRATCH, 4) + reused:
        place = random.choice([1, random.randrange(1, len(notebook.cells))])
        notebook.cells.insert(place, new_code_cell(source))
    return notebook


def passed_in_jupyter(assignment, notebook, folder):
    """The questions whose visible checks pass in a plain run, in a real Jupyter kernel."""
    folder.mkdir()
    client = NotebookClient(deepcopy(notebook), resources={"metadata": {"path": folder}})
    client.allow_errors = True
    cells = [cell for cell in client.execute().cells if cell.id in assignment.checks]
    return {cell.id for cell in cells if all(out.output_type != "error" for out in cell.outputs)}


def compare_with_jupyter(seed, folder):
    """Returns how many questions passed there."""
    masters = [*sorted(ASSIGNMENTS.glob("[0-9]*.ipynb")), ASSIGNMENTS / "project-1-charts.ipynb"]
    assignment = Assignment(masters[seed % len(masters)])
    notebook = scribbled(assignment, Random(seed))
    passed = passed_in_jupyter(assignment, notebook, folder / str(seed))
    result = mark(assignment.master, notebook, folder)
    for name in passed:
        assert result.earned(assignment.checks[name]) == assignment.points[name], (seed, name)
    return len(passed)


def test_the_grader_gives_full_points_wherever_jupyter_passes(tmp_path):
    passed = [compare_with_jupyter(seed, tmp_path) for seed in range(7)]
    assert sum(passed) > 15  # or else the scribbles would leave little to compare


@pytest.mark.parametrize(
    ("master", "place", "scratch", "passes_run_all"),
    [
        ("1-trees", 1, "class Leaf:\n    pass", True),
        ("1-trees", 1, "%reset -f", True),
        ("1-trees", 2, "enumerate = hidden_checks = 1", True),
        ("6-treebanks", 2, "list = [1, 2]", False),
        ("6-treebanks", 2, "dict = {1: 2}", False),
        ("6-treebanks", 2, "tuple = (1, 2)", False),
        ("6-treebanks", 8, "%reset -f", False),
    ],
)
def test_scratch_work_costs_nothing(master, place, scratch, passes_run_all, tmp_path):
    assignment = Assignment(ASSIGNMENTS / f"{master}.ipynb")
    notebook = assignment.filled(assignment.solutions)
    notebook.cells.insert(place, new_code_cell(scratch))
    result = mark(assignment.master, notebook, tmp_path)
    assert (result.total, list(result.problems)) == (16, [] if passes_run_all else ["ok"])


def test_an_answer_may_hold_magics_and_use_a_name_that_it_has_taken_over(tmp_path):
    trees = Assignment(ASSIGNMENTS / "1-trees.ipynb")
    own_min = "min = 1\n" + trees.edited("q2_shallow", "return 1", "return min")
    typed = {
        "q1_rebuild": f"Counter?\n{trees.solutions['q1_rebuild']}",
        "q2_shallow": f"{own_min}\nr = %timeit -o -n1 -r1 count_shallow_trees(4, 2)",
        "q3_label": f"%%capture\n{trees.solutions['q3_label']}",
        "q4_parents": f"%%writefile mine.py\n{trees.solutions['q4_parents']}",
    }
    notebook = trees.filled(trees.solutions | typed)
    place = [cell.id for cell in notebook.cells].index("q4_parents")
    notebook.cells.insert(place, nbformat.v4.new_code_cell("%run -i mine.py"))
    result = mark(trees.master, notebook, tmp_path)
    assert (result.total, result.problems, result.cell_errors) == (16, {}, {})
