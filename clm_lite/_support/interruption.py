"""Ctrl-C during training: the passes end early, and what they have learned can be saved."""

import os
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import current_thread, main_thread
from typing import TypeVar

from clm_lite._support.progress import progress

Item = TypeVar("Item")


@dataclass
class _Run:
    has_made_a_pass: bool = False
    is_interrupted: bool = False


_run: ContextVar[_Run | None] = ContextVar("interruptible_run", default=None)


@contextmanager
def interruptible() -> Iterator[None]:
    """Within this block, once a pass is done, Ctrl-C only asks the loops over ``passes`` to end.

    Before that, or a second time, it raises ``KeyboardInterrupt`` as it does everywhere else.
    """
    run = _Run()

    def on_ctrl_c(*_: object) -> None:
        if run.is_interrupted or not run.has_made_a_pass:
            raise KeyboardInterrupt
        run.is_interrupted = True
        # Not ``print``: the signal may have come in the middle of another write to that stream.
        os.write(2, b"\nclm-lite: stopping, to save the best pass. Ctrl-C again saves nothing\n")

    usual = signal.default_int_handler
    gets_ctrl_c = current_thread() is main_thread() and signal.getsignal(signal.SIGINT) is usual
    token = _run.set(run)
    if gets_ctrl_c:
        signal.signal(signal.SIGINT, on_ctrl_c)
    try:
        yield
    finally:
        if gets_ctrl_c:
            signal.signal(signal.SIGINT, usual)
        _run.reset(token)


def is_interrupted() -> bool:
    """Whether Ctrl-C has asked for the training to end."""
    run = _run.get()
    return run is not None and run.is_interrupted


def passes(items: Iterable[Item], label: str) -> Iterator[Item]:
    """The items of a training loop, behind a progress bar. After Ctrl-C no more come."""
    for item in progress(items, label):
        yield item
        if run := _run.get():
            run.has_made_a_pass = True
        if is_interrupted():
            return
