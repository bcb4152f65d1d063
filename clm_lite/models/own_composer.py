"""Making a reader's composer, and finding its slips before they cost a training run."""

import warnings
from functools import partial
from inspect import signature
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from clm_lite._support.training import seeded
from clm_lite.batched.composers import Composer, PaperComposer, RichComposer

ComposerKind = type[Composer] | partial[Composer] | str


def make_composer(kind: ComposerKind, words: int, dim: int, seed: int = 0) -> Composer:
    """Return a new composer for a vocabulary of ``words`` words and vectors of size ``dim``.

    ``kind`` is a reader's class, a ``partial`` that gives such a class its settings, or
    ``"paper"`` or ``"rich"``, which both start with every energy at 0.
    """
    with seeded(seed):
        if kind in ("paper", "rich"):
            rich = RichComposer.neutral(words, dim, dim // 2)
            return rich if kind == "rich" else PaperComposer(rich.X.data, rich.W.data, rich.u.data)
        made = class_of(kind)
        if isinstance(kind, str) or not (isinstance(made, type) and issubclass(made, Composer)):
            raise TypeError(
                "composer must be 'paper', 'rich' or a subclass of clm_lite.Composer (the class "
                f"or a functools.partial of it, not an instance), and not {kind!r:.60}"
            )
        settings = _settings(kind)
        composer = kind(words, dim)
        composer.dim = dim
        composer.made_with = settings
        _check_weights_are_listed(composer)
        _check_by_running(composer)
    return composer


def class_of(kind: Any) -> Any:
    """Return the class behind a ``partial``, and anything else as it is."""
    return kind.func if isinstance(kind, partial) else kind


def check_settings(composer: Composer, saved: dict[str, str]) -> None:
    """Refuse a composer whose settings differ from those that a file says it was trained with.

    The weights would often fit all the same, and every score would be wrong.
    """
    found = composer.made_with
    changed = [f"{key}={found[key]}" for key in saved if found.get(key, saved[key]) != saved[key]]
    if changed:
        settings = ", ".join(f"{key}={value}" for key, value in saved.items())
        raise ValueError(
            f"it was not trained with {', '.join(changed)}, so open it with "
            f"load(path, composer=partial({type(composer).__name__}, {settings}))"
        )


def _settings(kind: type[Composer] | partial[Composer]) -> dict[str, str]:
    """Return, as text, each argument that the class gets besides ``words`` and ``dim``."""
    made = class_of(kind)
    given = kind.keywords if isinstance(kind, partial) else {}
    if isinstance(kind, partial) and (kind.args or {"words", "dim"} & given.keys()):
        raise TypeError(
            f"give {made.__name__}'s settings by name, and leave out words and dim, which train "
            "supplies: partial(Mine, layers=2)"
        )
    parameters = list(signature(made).parameters.values())[2:]
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    return {name: _describe(value) for name, value in (defaults | given).items()}


def _describe(value: Any) -> str:
    """Return text that is the same in every run: a plain value in full, and else only a name."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{float(value):.15g}"  # so that 2, 2.0 and NumPy's 2 agree
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if value is None or isinstance(value, bool | str):
        return repr(value)
    return getattr(value, "__name__", f"{type(value).__name__}(...)")


def _check_weights_are_listed(composer: Composer) -> None:
    """Refuse weights that torch overlooks: in a bare tensor, or a plain list, tuple or dict."""
    for attribute in vars(composer).keys() - vars(nn.Module()).keys():
        value = getattr(composer, attribute)
        if isinstance(value, dict):
            value = list(value.values())
        for part in value if isinstance(value, list | tuple) else [value]:
            if isinstance(part, nn.Module) or getattr(part, "requires_grad", False):
                raise ValueError(
                    f"{type(composer).__name__}.{attribute} holds weights that torch does not "
                    "list, so they would never be trained or saved: use nn.Parameter, "
                    "nn.ModuleList or nn.ParameterList"
                )


@torch.enable_grad()
def _check_by_running(composer: Composer) -> None:
    """Compose three words. Refuse wrong shapes, and warn of parameters that get no gradient."""
    name = type(composer).__name__
    leaves = composer.eval().leaves(torch.zeros(3, dtype=torch.long))
    vectors, energies = _check_shapes(leaves, f"{name}.leaves")
    total = energies.sum()
    for _ in range(2):  # twice, since a parent's vector may only count when it is a child
        sides = composer.project(vectors)
        parents = composer.compose(sides[0], sides[-1])
        vectors, energies = _check_shapes(parents, f"{name}.compose", width=vectors.shape[1])
        total = total + energies.sum()
    if not total.requires_grad:
        raise ValueError(f"{name}'s energies depend on no parameter, so there is nothing to train")
    total.backward()
    unused = [key for key, p in composer.named_parameters() if p.requires_grad and p.grad is None]
    if unused:
        warnings.warn(f"{name}: no energy depends on {', '.join(unused)}", stacklevel=5)
    composer.zero_grad()


def _check_shapes(
    result: tuple[Tensor, Tensor], method: str, width: int | None = None
) -> tuple[Tensor, Tensor]:
    """Return what ``method`` gave, if that is three vectors (of this width) and three energies."""
    parts = result if isinstance(result, tuple | list) else [result]
    shapes = [tuple(getattr(part, "shape", ())) for part in parts]
    match shapes:
        case [(3, found), (3,)] if width in (None, found):
            return result
    raise ValueError(
        f"{method} must return vectors (n, {width or 'dim'}) and energies (n,), "
        f"but for n = 3 it returned the shapes {shapes}"
    )
