"""When training ends: after a number of passes, when the score stalls, or on Ctrl-C."""

import os
import signal
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import ceil, inf
from threading import current_thread, main_thread
from typing import Any

from clm_lite._support.progress import progress
from clm_lite.metrics import count_tokens

MIN_GAIN = 0.001  # nats for each held-out word, which is 0.1% of the perplexity
LARGE_TEXT = 50_000  # words; a smaller text may have more passes, for the same amount of work
MOST_TIMES_LIMIT = 10
FEWEST_TO_SPLIT = 50  # sentences; a smaller text can spare none to hold out


@dataclass(frozen=True)
class Stopping:
    """Stands in for a number of passes: go on until the held-out score stops improving."""

    kind: str  # the kind of model whose --epochs overrides the limit
    limit: int  # passes, at most
    patience: int  # passes in a row that may bring no gain
    min_gain: float  # a smaller rise of the log likelihood is no gain


Epochs = int | Stopping


def until_no_gain(
    kind: str,
    train: Sequence[Sequence[Any]],
    valid: Sequence[Sequence[Any]],
    *,
    limit: int,  # passes over a large text, at most
    batch_size: int,
    patient_updates: int,  # a plateau lasts for some updates, however many passes those take
    tiny: int = 100,
) -> Epochs:
    """Return the rule for these sentences, or ``tiny`` passes if they are too few to hold any out.

    Such a text is its own judge, and its score would rise until the model had it by heart.
    """
    if len(train) < FEWEST_TO_SPLIT and list(train) == list(valid):
        return tiny
    updates_per_pass = ceil(len(train) / batch_size)
    patience = min(ceil(patient_updates / updates_per_pass), limit)
    return Stopping(kind, limit_for(train, limit), max(2, patience), MIN_GAIN * count_tokens(valid))


def limit_for(train: Sequence[Sequence[Any]], limit: int) -> int:
    """Return the most passes over these sentences, given the ``limit`` for a large text."""
    return round(limit * times_smaller(train))


def times_smaller(train: Sequence[Sequence[Any]]) -> float:
    """Return how many times these sentences fit into a large text: at least 1, and capped."""
    return min(max(LARGE_TEXT / count_tokens(train), 1), MOST_TIMES_LIMIT)


class Passes:
    """The passes of one run, numbered from 1, behind a progress bar. Every training loop has one.

    The run ends after pass ``last``, which a loop may bring forward, or else after Ctrl-C.
    """

    def __init__(self, epochs: Epochs, label: str) -> None:
        self.rule = epochs if isinstance(epochs, Stopping) else None
        self.last = epochs.limit if isinstance(epochs, Stopping) else epochs
        self.label = label
        self.number = 0  # of the pass that is under way
        self._to_beat = -inf
        self._waited = 0  # passes since the last gain

    def __iter__(self) -> Iterator[int]:
        for number in progress(range(1, self.last + 1), self.label):
            self.number = number
            yield number
            if ctrl_c := _ctrl_c.get():
                ctrl_c.can_save = True
            if number >= self.last or is_interrupted():
                return

    def end(self) -> None:
        """Make this pass the last."""
        self.last = self.number

    def has_stalled(self, score: float) -> bool:
        """Take this pass's score. Return whether the patience has run out, which then starts anew.

        A given number of passes never stalls. Warns if the limit comes while the score still rises.
        """
        rule = self.rule
        if rule is None:
            return False
        self._waited += 1
        if score > self._to_beat:  # small rises add up, since only a gain moves the mark
            self._to_beat = score + rule.min_gain
            self._waited = 0
        if self.number == rule.limit and self._waited < rule.patience:
            warnings.warn(
                f"training stopped at its limit of {rule.limit} passes, while the score was "
                f"still improving: train the {rule.kind} with a larger --epochs",
                stacklevel=2,
            )
        return self._waited > 0 and self._waited % rule.patience == 0


@dataclass
class _CtrlC:
    can_save: bool = False  # whether a pass is done
    was_pressed: bool = False

    def on_signal(self, *_: object) -> None:
        if self.was_pressed or not self.can_save:
            raise KeyboardInterrupt
        self.was_pressed = True
        # Not ``print``: the signal may have come in the middle of another write to that stream.
        os.write(2, b"\nclm-lite: stopping, to save the best pass. Ctrl-C again saves nothing\n")


_ctrl_c: ContextVar[_CtrlC | None] = ContextVar("ctrl_c", default=None)


@contextmanager
def interruptible() -> Iterator[None]:
    """Within this block, once a pass is done, Ctrl-C only makes the ``Passes`` end.

    Before that, or a second time, it raises ``KeyboardInterrupt`` as it does everywhere else.
    """
    ctrl_c = _CtrlC()
    usual = signal.default_int_handler
    gets_ctrl_c = current_thread() is main_thread() and signal.getsignal(signal.SIGINT) is usual
    token = _ctrl_c.set(ctrl_c)
    if gets_ctrl_c:
        signal.signal(signal.SIGINT, ctrl_c.on_signal)
    try:
        yield
    finally:
        if gets_ctrl_c:
            signal.signal(signal.SIGINT, usual)
        _ctrl_c.reset(token)


def is_interrupted() -> bool:
    """Whether Ctrl-C has asked for the training to end."""
    ctrl_c = _ctrl_c.get()
    return ctrl_c is not None and ctrl_c.was_pressed
