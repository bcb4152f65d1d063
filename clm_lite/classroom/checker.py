"""The grader's half inside the kernel: the student's cells in IPython, and the checks apart."""

import re
import sys
from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from typing import Any
from unittest.mock import patch

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from clm_lite import toy
from clm_lite.classroom.cells import fresh, restore_functions
from clm_lite.formats.parse_tree import ParseTree

LONGEST_CALL = 30_000  # characters
IMPORTS = {
    "Grammar": "from clm_lite.grammar import Grammar",
    "Branch": "from clm_lite.trees import Branch",
    "Leaf": "from clm_lite.trees import Leaf",
    "Parameters": "from clm_lite.compose import Parameters",
    "Expectations": "from clm_lite.em import Expectations",
    "Tables": "from clm_lite.classroom.project import Tables",
    "checks": "from clm_lite.classroom import checks",
    "array": "from numpy import array",
    "np": "import numpy as np",
}


class Shell(InteractiveShell):
    """What a Jupyter kernel runs cells in, with nobody to show anything to."""

    def ignore(self, *_: Any, **__: Any) -> None:
        pass

    enable_gui = showtraceback = showsyntaxerror = ask_exit = ignore


class Checker:
    """The grader calls these methods by name. An error that one raises goes back to it."""

    def __init__(self, note_call: Callable[[str], None]) -> None:
        self.note_call = note_call
        self.shell = Shell.instance(config=Config(HistoryManager={"enabled": False}))
        self.names: dict[str, Any] = {"__name__": "__main__", "get_ipython": self.shell.get_ipython}
        self.given: dict[str, Any] = {}  # those of the checks' names that the given cells define
        self.made_by: dict[str, dict[str, Any]] = {}  # a given cell -> its values and classes
        self.toy = _copied(vars(toy))

    def prepare(self, given: list[str]) -> None:
        """Run the master's own cells for the checks, where the student's names cannot reach."""
        for source in given:
            before = set(self.names)
            exec(self.shell.transform_cell(source), self.names)
            made = {name: self.names[name] for name in self.names.keys() - before}
            self.made_by[source] = {k: fresh(v) for k, v in made.items() if not isfunction(v)}
        self.given = _copied(self.names)
        sys.path.insert(0, "")  # for the student's own modules

    def run_cell(self, source: str) -> None:
        self.shell.run_cell(source, store_history=True).raise_error()
        # A given class must be the same one for the student as for the checks.
        self.shell.user_ns.update(_copied(self.made_by.get(source, {})))

    def start_again(self) -> None:
        """Leave the student with just what the master's own cells define."""
        self.shell.reset()
        self.shell.user_ns.update(_copied(self.given))
        vars(toy).update(_copied(self.toy))

    def run_definition(self, source: str) -> None:
        before = dict(self.shell.user_ns)
        self.shell.run_cell(source)
        restore_functions(self.shell.user_ns, before)

    def run_check(self, source: str, answers: list[str]) -> None:
        """Run a check with fresh given values. Of the student's names it gets only ``answers``."""
        for name in answers:
            self.names.pop(name, None)
        self.names.update(_copied(self.given))
        for name in self.shell.user_ns.keys() & answers:
            answer = self.shell.user_ns[name]
            self.names[name] = self._recorded(name, answer) if isfunction(answer) else answer
        with patch.multiple(toy, **_copied(self.toy)):
            exec(self.shell.transform_cell(source), self.names)

    def _recorded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def recording(*arguments: Any, **options: Any) -> Any:
            self.note_call("" if options else _as_code(name, arguments))
            return function(*arguments, **options)

        return recording


def _copied(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: fresh(value) for name, value in namespace.items() if not name.startswith("__")}


def _as_code(name: str, arguments: tuple[Any, ...]) -> str:
    """Code that repeats a call. Empty for a cut-off array, an object, a tensor or a network."""
    call = f"{name}({', '.join(map(_as_expression, arguments))})"
    if len(call) > LONGEST_CALL or re.search(r"\.\.\.|<\w|tensor\(|\(\n  \(", call):
        return ""
    imports = [line for word, line in IMPORTS.items() if re.search(rf"\b{word}[(.]", call)]
    return "\n".join([*imports, call])


def _as_expression(value: Any) -> str:
    """Code that makes the value. A ``ParseTree`` prints as brackets, which are not Python."""
    if isinstance(value, ParseTree):
        return f"checks.parse_tree({str(value)!r})"
    if type(value) is list:
        return f"[{', '.join(map(_as_expression, value))}]"
    return repr(value)
