"""Sampling from a language model, given that the sentence is in a language.

The page "Making a language model obey a grammar" explains it.
"""

from collections.abc import Callable, Mapping
from math import ceil, exp, inf, log
from random import Random
from typing import NamedTuple

import numpy as np

from clm_lite.compose import Array
from clm_lite.corpus import END, Words

# From a prefix to the model's probability of each word that may come next. They sum to at most 1.
Masked = Callable[[Words], Mapping[str, float]]


class Particle(NamedTuple):
    """A sentence in the making, and the log of its importance weight."""

    words: Words = ()
    log_weight: float = 0.0
    is_finished: bool = False


def extend(particle: Particle, masked: Masked, random: Random, max_words: int) -> Particle:
    """Draw one of the allowed words, and multiply the weight by the local normalizer."""
    options = masked(particle.words)
    if len(particle.words) == max_words:
        options = {END: options.get(END, 0.0)}
    normalizer = sum(options.values())
    if normalizer == 0:  # the model, or the length limit, rules out every word
        return Particle(particle.words, -inf, is_finished=True)
    [word] = random.choices(list(options), list(options.values()))
    log_weight = particle.log_weight + log(normalizer)
    if word == END:
        return Particle(particle.words, log_weight, is_finished=True)
    return Particle((*particle.words, word), log_weight)


def shares(particles: list[Particle]) -> list[float]:
    """The weights, scaled to sum to 1."""
    top = max(particle.log_weight for particle in particles)
    weights = [exp(particle.log_weight - top) for particle in particles]
    total = sum(weights)
    return [weight / total for weight in weights]


def effective_size(particles: list[Particle]) -> float:
    """How many equally weighted particles would be worth as much as these."""
    return 1 / sum(share**2 for share in shares(particles))


def resample(particles: list[Particle], random: Random) -> list[Particle]:
    """As many particles again, drawn by weight. Being drawn more often replaces weighing more."""
    drawn = random.choices(particles, shares(particles), k=len(particles))
    return [particle._replace(log_weight=0.0) for particle in drawn]


def run_particles(
    masked: Masked, count: int, random: Random, max_words: int = 50, resampling: bool = True
) -> list[Particle]:
    """Grow ``count`` particles side by side to their ends. Empty if they all come to nothing."""
    particles = [Particle()] * count
    while not all(particle.is_finished for particle in particles):
        if resampling and effective_size(particles) < count / 2:
            particles = resample(particles, random)
        particles = [
            particle if particle.is_finished else extend(particle, masked, random, max_words)
            for particle in particles
        ]
        if all(particle.log_weight == -inf for particle in particles):
            return []
    return particles


def survival_chances(weights: Array, room: float) -> Array:
    """min(1, weight / threshold), with the threshold at which these chances sum to ``room``."""
    if len(weights) <= room:
        return np.ones(len(weights))
    # If the k heaviest are sure of a place, the rest of the weight shares the rest of the room.
    k = np.arange(ceil(room))
    rest = np.sort(weights).cumsum()[::-1]
    threshold = np.min(rest[k] / (room - k))
    return np.minimum(1, weights / threshold)


def survivors(chances: Array, random: Random) -> list[int]:
    """Lay the chances end to end from a random start. Those that cover a whole number survive."""
    ends = random.random() + chances.cumsum()
    return np.flatnonzero(np.diff(np.floor(ends), prepend=0)).tolist()


def thin(prefixes: dict[Words, float], room: int, random: Random) -> dict[Words, float]:
    """At most ``room`` of the prefixes. On average, each keeps the weight that it had."""
    words = list(prefixes)
    weights = np.array(list(prefixes.values()))
    chances = survival_chances(weights, room)
    return {words[n]: weights[n] / chances[n] for n in survivors(chances, random)}


def run_prefixes(
    masked: Masked, room: int, random: Random, max_words: int = 50
) -> dict[Words, float]:
    """Sentences and their weights, from at most ``room`` distinct prefixes of each length."""
    prefixes: dict[Words, float] = {(): 1.0}
    sentences = {}
    while prefixes:
        longer = {}
        for prefix, weight in prefixes.items():
            for word, p in masked(prefix).items():
                if word == END:
                    sentences[prefix] = weight * p
                elif weight * p > 0 and len(prefix) < max_words:
                    longer[*prefix, word] = weight * p
        prefixes = thin(longer, room, random)
    return sentences
