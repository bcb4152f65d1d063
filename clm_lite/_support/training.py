"""The training loop, and the small things that it needs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from math import ceil, inf
from typing import Any, TypeVar, cast

import torch
from torch import nn
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from clm_lite._support.interruption import is_interrupted, passes
from clm_lite._support.stopping import FEWEST_TO_SPLIT, Stopping, Watch, most_passes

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


def fit(
    network: Network,
    optimizer: torch.optim.Optimizer,
    text: Sequence[Item],
    add_gradients: Callable[[list[Item]], object],
    judge: Callable[[Network], float],
    settings: Any,  # with ``epochs``, which may be a ``Stopping``, and ``batch_size``
    label: str,
    *,
    averaged: bool = False,  # judge and keep a running average of the weights, over about a pass
    falling: bool = False,  # the rate stays level, and falls to zero over the last third
    halvings: int | None = None,  # how often to go back to the best weights at half the rate
) -> Network:
    """Train, and return the network as it was after the last pass that ``judge`` scored highest.

    A run stalls when its ``Stopping`` says so, or without one, whenever a pass does not help.
    Under a ``Stopping``, a stall ends the run, once the rate has been halved or has fallen.
    """
    watch = Watch(settings.epochs) if isinstance(settings.epochs, Stopping) else None
    epochs = most_passes(settings.epochs)
    steps = ceil(len(text) / settings.batch_size)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / max(steps, 1)))
    judged = cast(Network, average.module) if averaged else network
    schedule = LambdaLR(optimizer, lambda step: min(1.0, 3 * (1 - step / max(epochs * steps, 1))))
    best = deepcopy(judged).eval()
    best_score = -inf
    for done in passes(range(1, epochs + 1), label):
        network.train()
        for batch in shuffled_batches(text, settings.batch_size):
            optimizer.zero_grad()
            add_gradients(batch)
            optimizer.step()
            if falling:
                schedule.step()
            if averaged:
                average.update_parameters(network)
            if is_interrupted():  # this part of a pass is judged as a whole one is
                break
        with torch.no_grad():
            score = judge(judged.eval())
        is_best = score >= best_score
        if is_best:
            best = deepcopy(judged)
            best_score = score

        has_stalled = watch.has_stalled(score) if watch else not is_best
        if has_stalled and halvings:
            halvings -= 1
            network.load_state_dict(best.state_dict())
            for group in optimizer.param_groups:
                group["lr"] /= 2
        elif has_stalled and watch and falling:
            epochs = min(epochs, ceil(1.5 * done))  # the schedule's last third starts here
        elif has_stalled and (watch or halvings == 0):
            break
        if done == epochs:
            break
    return best
