"""Reading a student's notebook, and picking out what their functions need. Nothing is run."""

import ast
import builtins
import json
import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from inspect import ismodule
from pathlib import Path
from symtable import Symbol, symtable
from typing import Any

NOT_GRADED = "not-graded"  # the tag of a given cell that the grader does not run
DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom


@dataclass(frozen=True)
class Cell:
    number: int  # its place in the notebook, from 1
    name: str  # nbgrader's name for it, or else its id
    is_code: bool
    source: str
    is_demonstration: bool = False  # a given cell that runs the finished work
    attachments: dict[str, dict[str, str]] = field(default_factory=dict)  # by name, then MIME type
    outputs: list[dict[str, str]] = field(default_factory=list)  # as saved, each by MIME type


def read_cells(path: Path) -> list[Cell]:
    """A notebook's cells, in spite of faults that a strict reader rejects."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return [as_cell(cell, number) for number, cell in enumerate(cells, start=1)]
    except OSError as error:
        raise ValueError(f"{path.name} cannot be opened: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path.name} is damaged, or is not a Jupyter notebook") from error


def as_cell(cell: dict[str, Any], number: int) -> Cell:
    def text(lines: list[str] | str) -> str:  # JSON can hold half a character
        return "".join(lines).replace("\r\n", "\n").encode(errors="replace").decode()

    def forms(bundle: dict[str, Any]) -> dict[str, str]:
        return {kind: text(bundle[kind]) for kind in bundle if re.match("text/|image/", kind)}

    metadata = cell.get("metadata", {})
    outputs = cell.get("outputs") or []
    return Cell(
        number,
        # Some editors drop metadata, so the handouts repeat each name as the cell's id.
        str(metadata.get("nbgrader", {}).get("grade_id", cell.get("id"))),
        cell["cell_type"] == "code",
        text(cell["source"]),
        NOT_GRADED in metadata.get("tags", []),
        {name: forms(bundle) for name, bundle in (cell.get("attachments") or {}).items()},
        [forms(each.get("data", {"text/plain": each.get("text", "")})) for each in outputs],
    )


@lru_cache(maxsize=1024)
def statements(source: str) -> list[ast.stmt]:
    """A cell's statements, with IPython's commands as calls. Empty if it is not Python."""
    from IPython.core.inputtransformer2 import TransformerManager  # which comes with Jupyter

    body = re.sub(r"\A\s*%%(time|capture|prun)\b.*", "", source)
    try:
        tree = ast.parse(TransformerManager().transform_cell(body))
        ast.unparse(tree)  # which gives up on less nesting than the parser does
    except Exception:  # the tokenizer, IPython and the parser each have errors of their own
        return []
    return tree.body


def definitions(source: str, notebook: list[str], wanted: list[str]) -> list[str]:
    """A cell's functions, classes and imports, and whatever else the ``wanted`` names need.

    ``notebook`` is the code of all the cells, since one may set a constant that another uses.
    What merely tries the functions out is left behind.
    """
    everything = [statement for cell in notebook for statement in statements(cell)]
    effects = [(_changed(statement, everything), _used(statement)) for statement in everything]
    needed: set[str] = set()
    added = set(wanted)
    while added:
        needed |= added
        added = {name for changed, used in effects if changed & added for name in used} - needed
    return [
        ast.unparse(statement)
        for statement in statements(source)
        if isinstance(statement, DEFINITIONS) or _changed(statement, everything) & needed
    ]


def assigned(statement: ast.stmt) -> set[str]:
    """The global names that a statement binds. A function counts those that it declares global."""
    symbols = _global_symbols(statement)
    return {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}


def _used(statement: ast.stmt) -> set[str]:
    return {symbol.get_name() for symbol in _global_symbols(statement) if symbol.is_referenced()}


def _changed(statement: ast.stmt, notebook: list[ast.stmt]) -> set[str]:
    """The names that a statement binds, and those whose values it may change in place."""
    changed = assigned(statement)
    if isinstance(statement, DEFINITIONS):
        return changed
    touched: list[ast.AST] = []
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):  # table[0] = 1
                touched += ast.walk(node.value)
            case ast.Expr(value=ast.Call() as call):  # table.append(1), or fill(table)
                touched += [*ast.walk(call.func), *call.args]
    names = {node.id for node in touched if isinstance(node, ast.Name)} - {"print", "get_ipython"}
    for other in notebook:
        if not isinstance(other, DEFINITIONS):
            continue
        # A call changes neither a function nor a module, but it may set the function's globals.
        if getattr(other, "name", None) in names:
            declared = [node.names for node in ast.walk(other) if isinstance(node, ast.Global)]
            changed = changed.union(*declared)
        names -= assigned(other)
    return changed | names


@lru_cache(maxsize=4096)
def _global_symbols(statement: ast.stmt) -> list[Symbol]:
    """Its global names, as Python itself tells them from the locals of its functions."""
    scopes = []
    with suppress(SyntaxError):  # such as a stray "nonlocal"
        scopes.append(symtable(ast.unparse(statement), "cell", "exec"))
    for scope in scopes:
        scopes += scope.get_children()
    return [symbol for scope in scopes for symbol in scope.get_symbols() if symbol.is_global()]


def fresh(value: Any) -> Any:
    """A copy that can be changed freely. What cannot be copied, such as a module, is shared."""
    try:
        return value if callable(value) else deepcopy(value)
    except (TypeError, RuntimeError):
        return value


def restore_functions(namespace: dict[str, Any], before: dict[str, Any]) -> None:
    """Undo each slip like ``max = 5``, which gives data the name of a function or a module."""

    def is_code(value: Any) -> bool:
        return callable(value) or ismodule(value)

    for name, value in (vars(builtins) | before).items():
        if is_code(value) and not is_code(namespace.get(name, value)):
            namespace[name] = value
