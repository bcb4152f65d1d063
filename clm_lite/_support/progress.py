"""Progress bars, which appear only when a caller asks for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
_shown = ContextVar("progress_shown", default=False)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Within this block, long loops draw a bar on standard error, if it is to be ``shown``."""
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def is_shown() -> bool:
    """Whether bars are switched on."""
    return _shown.get()


def progress(items: Iterable[Item], label: str) -> Iterable[Item]:
    """The items, behind a bar if bars are switched on."""
    from tqdm import tqdm  # which ``clm-lite --help`` need not wait for

    return tqdm(items, desc=label, mininterval=1) if _shown.get() else items
