"""The training loop, and the small things that it needs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from math import ceil, inf
from typing import Any, TypeVar, cast

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from clm_lite._support.stopping import FEWEST_TO_SPLIT, Passes, is_interrupted

Item = TypeVar("Item")
Network = TypeVar("Network", bound=nn.Module)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Repeatable random numbers within the block, without disturbing the caller's.

    Denormal numbers count as zero meanwhile: rare symbols produce many, and they are slow.
    """
    was_flushing = (torch.tensor(1e-30, dtype=torch.float32) * 1e-10).item() == 0
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(was_flushing)


def shuffled_batches(items: Sequence[Item], size: int) -> Iterator[list[Item]]:
    """One pass over the items in a random order."""
    for indices in torch.randperm(len(items)).split(size):
        yield [items[index] for index in indices.tolist()]


def hold_out(items: Sequence[Item], step: int = 10) -> tuple[list[Item], list[Item]]:
    """One item in ``step``, up to about 1,000. A tiny text can spare none, and serves twice."""
    if len(items) < FEWEST_TO_SPLIT:
        return list(items), list(items)
    step = max(step, len(items) // 1000)
    return [item for n, item in enumerate(items) if n % step], list(items[::step])


class Schedule:
    """How the rate changes, and what follows a stall. Here it is level, and the run then ends."""

    def factor(self, share_done: float) -> float:
        """What multiplies the rate, when this share of the run's updates has been made."""
        return 1.0

    def after_pass(self, passes: Passes, score: float, network: nn.Module, best: nn.Module) -> None:
        if passes.has_stalled(score):
            passes.end()


class Falling(Schedule):
    """The rate falls to zero over the last third of the run, which a stall starts at once."""

    def factor(self, share_done: float) -> float:
        return min(1.0, 3 * (1 - share_done))

    def after_pass(self, passes: Passes, score: float, network: nn.Module, best: nn.Module) -> None:
        if passes.has_stalled(score):
            passes.last = min(passes.last, ceil(1.5 * passes.number))


class Linear(Schedule):
    """The rate falls steadily, from the first update to zero at the end."""

    def factor(self, share_done: float) -> float:
        return 1 - share_done


class Halving(Schedule):
    """After a stall, go back to the best weights at half the rate, but only so many times."""

    def __init__(self, times: int) -> None:
        self.times = times
        self.halved = 0
        self.best_score = -inf

    def factor(self, share_done: float) -> float:
        return 0.5**self.halved

    def after_pass(self, passes: Passes, score: float, network: nn.Module, best: nn.Module) -> None:
        # With a given number of passes, each one that does not help is a stall.
        has_stalled = passes.has_stalled(score) if passes.rule else not score >= self.best_score
        self.best_score = max(self.best_score, score)
        if has_stalled and self.halved == self.times:
            passes.end()
        elif has_stalled:
            self.halved += 1
            network.load_state_dict(best.state_dict())


LEVEL = Schedule()
FALLING = Falling()


def fit(
    network: Network,
    optimizer: torch.optim.Optimizer,
    text: Sequence[Item],
    add_gradients: Callable[[list[Item]], object],
    judge: Callable[[Network], float],
    settings: Any,  # with ``epochs``, which may be a ``Stopping``, and ``batch_size``
    label: str,
    schedule: Schedule = LEVEL,
    averaged: bool = False,  # judge and keep a running average of the weights, over about a pass
) -> Network:
    """Train, and return the network as it was after the last pass that ``judge`` scored highest."""
    steps = ceil(len(text) / settings.batch_size)  # in a pass
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / max(steps, 1)))
    judged = cast(Network, average.module) if averaged else network
    rates = [group["lr"] for group in optimizer.param_groups]
    best = deepcopy(judged).eval()
    best_score = -inf
    passes = Passes(settings.epochs, label)
    for number in passes:
        network.train()
        batches = shuffled_batches(text, settings.batch_size)
        for step, batch in enumerate(batches, start=(number - 1) * steps):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * schedule.factor(step / (passes.last * steps))
            optimizer.zero_grad()
            add_gradients(batch)
            optimizer.step()
            if averaged:
                average.update_parameters(network)
            if is_interrupted():  # this part of a pass is judged as a whole one is
                break
        with torch.no_grad():
            score = judge(judged.eval())
        if score >= best_score:
            best = deepcopy(judged)
            best_score = score
        schedule.after_pass(passes, score, network, best)
    return best
