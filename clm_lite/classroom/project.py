"""What the project's stages import. It carries a student's functions from one to the next."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from functools import wraps
from io import StringIO
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch

from clm_lite.classroom.cells import Cell, definitions, fresh, read_cells, restore_functions
from clm_lite.classroom.supplied import SUPPLIED, random_tables
from clm_lite.classroom.supplied import Tables as Tables
from clm_lite.classroom.supplied import as_grammar as as_grammar
from clm_lite.classroom.supplied import fixed_composer as fixed_composer
from clm_lite.classroom.supplied import own_work as own_work
from clm_lite.classroom.supplied import real_text as real_text

SECONDS = 10.0  # for one statement of an earlier stage, or the small test of one function
STAGES = {1: "charts", 2: "tensors", 3: "real-text", 4: "composer"}
UNFINISHED = "yours was not found, or is not finished"


class _TimeIsUp(BaseException):
    """Not an Exception, so that a student's ``except Exception`` lets it through."""


@contextmanager
def _time_limit() -> Iterator[None]:
    """Look at the clock before each line of Python. Unlike an alarm, this works on Windows."""
    deadline = monotonic() + SECONDS

    def trace(*_: Any) -> Any:
        if monotonic() > deadline:
            raise _TimeIsUp
        return trace

    debugger = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(debugger)


def _test_arguments(name: str) -> tuple[Any, ...]:
    tables = random_tables(3, 4, seed=0)
    ids = (0, 2, 1, 1)
    pi = SUPPLIED["inside"](tables, ids)
    return {
        "inside": (tables, ids),
        "outside": (tables, pi),
        "expected_counts": (tables, ids, pi, SUPPLIED["outside"](tables, pi)),
        "m_step": ([tables, random_tables(3, 4, seed=1)],),
        "log_inside": (tables.tensors(), torch.tensor([ids, ids[::-1]])),
        "NeuralGrammar": (3, 4, 5),
        "batches": ([ids, ids, ids, (0,)], 2),
    }[name]


def _is_right(name: str, found: Any) -> bool:
    """Whether a function's result for ``_test_arguments`` is right."""
    if name == "NeuralGrammar":
        start, rules, lexicon = found().arrays()
        return np.allclose([start.sum(), *(rules.sum((1, 2)) + lexicon.sum(0))], 1, atol=1e-4)
    if name == "batches":
        return sorted(len(batch) for batch in found) == [1, 1, 2]
    pairs = zip(found, SUPPLIED[name](*_test_arguments(name)), strict=True)
    return all(np.allclose(part, right, rtol=1e-5, atol=0) for part, right in pairs)


def _on_copies(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def copying(*arguments: Any) -> Any:
        return function(*map(fresh, arguments))

    return copying


def _choose(name: str, namespaces: list[dict[str, Any]]) -> Any:
    """The first function of that name that passes the test, or the supplied one. Says which."""
    reason = UNFINISHED
    for function in (namespace[name] for namespace in namespaces if name in namespace):
        arguments = _test_arguments(name)
        try:
            with _time_limit():
                is_right = _is_right(name, function(*arguments))
        except NotImplementedError:
            continue
        except _TimeIsUp:
            reason = f"yours was still running after {SECONDS:g} s"
        except Exception as error:
            reason = f"yours raises {type(error).__name__} ({error})"
        else:
            if not is_right:
                reason = "yours gives a wrong answer"
            elif repr(arguments) != repr(_test_arguments(name)):
                print(f"Using your {name}. It changes its arguments, so it will get copies.")
                return _on_copies(function)
            else:
                print(f"Using your {name}.")
                return function
    print(f"Using the supplied {name}: {reason}.")
    return SUPPLIED[name]


def working(name: str, namespace: dict[str, Any]) -> Any:
    """Your function of that name if it passes a small test, and otherwise the supplied one."""
    return _choose(name, [namespace])


def from_stage(stage: int, *names: str) -> list[Any]:
    """``working`` versions of your functions from an earlier stage's notebook in this folder.

    The notebook is known by its cells, whatever its name. Of several, the newest is tried first.
    """
    namespaces = []
    for path, cells in _notebooks(stage):
        print(f"Reading {path}.")
        namespaces.append(_define(cells, list(names)))
    if not namespaces:
        name = f"project-{stage}-{STAGES.get(stage, '*')}.ipynb"
        print(f"{Path.cwd()} holds neither {name} nor a copy of it under another name.")
    return [_choose(name, namespaces) for name in names]


def _notebooks(stage: int) -> Iterator[tuple[Path, list[Cell]]]:
    paths = filter(Path.is_file, Path().glob("*.ipynb"))
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
        has_its_name = path.match(f"project-{stage}-*")
        try:
            cells = read_cells(path)
        except ValueError as error:
            if has_its_name:
                print(f"{error}.")
            continue
        if has_its_name or any(cell.name.startswith(f"p{stage}_") for cell in cells):
            yield path, cells


def _define(cells: list[Cell], wanted: list[str]) -> dict[str, Any]:
    """Run what the wanted functions need of a notebook, and return its globals."""
    code = [cell.source for cell in cells if cell.is_code and not cell.is_demonstration]
    namespace: dict[str, Any] = {"__name__": "__main__"}
    for source in code:
        for statement in definitions(source, code, wanted):
            before = dict(namespace)
            # A first import can be slow, and one that is cut short stays broken.
            limit = nullcontext() if statement.startswith(("import ", "from ")) else _time_limit()
            try:
                with suppress(Exception, SystemExit), redirect_stdout(StringIO()), limit:
                    exec(statement, namespace)
            except _TimeIsUp:
                print(f"Stopped after {SECONDS:g} s: {statement.splitlines()[0]}")
            restore_functions(namespace, before)
    return namespace
