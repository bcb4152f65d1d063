"""Answers for the part "More that a chart can do"."""

from collections.abc import Callable
from itertools import accumulate, count, pairwise, product
from math import exp, prod
from typing import Any

import numpy as np

from clm_lite.classroom.answers.cases import GRAMMAR, SENTENCE, Cases, tree_posteriors
from clm_lite.corpus import END
from clm_lite.particles import survival_chances
from clm_lite.prefix import word_scores
from clm_lite.trees import all_trees, subtrees

# "kids fly" and "birds fly": how often masking draws each, and its importance weight.
BY_MASKING = [0.8, 0.2]
WEIGHTS = [0.05, 0.8]


def _trees_to_cover() -> Cases:
    for extra, share in product([0, 1, 2], [0.25, 0.5, 0.95]):
        words = SENTENCE + ("near", "fish") * extra
        heaviest = sorted(tree_posteriors(GRAMMAR, words).values(), reverse=True)
        needed = 1 + sum(covered < share for covered in accumulate(heaviest))
        yield f"toy.GRAMMAR, {' '.join(words)!r} and {share}", (GRAMMAR, words, share), needed


def _most_expected_right_brackets() -> float:
    parses = [
        ({(0, 2), (0, 3), (0, 4)}, 0.3),
        ({(0, 2), (2, 4), (2, 5)}, 0.3),
        ({(2, 4), (1, 4), (0, 4)}, 0.4),
    ]
    expected = []
    for tree in all_trees(tuple("abcde")):
        spans = {(node[0], node[-1]) for node, _ in subtrees(tree)}
        expected.append(sum(p * len(spans & brackets) for brackets, p in parses))
    return max(expected)


def _next_word_probabilities() -> Cases:
    for prefix in [SENTENCE[:1], SENTENCE[:2], SENTENCE[:3]]:
        longer = {word: (*prefix, word) for word in GRAMMAR.words} | {END: prefix}
        following = {word: exp(word_scores(GRAMMAR, longer[word])[len(prefix)]) for word in longer}
        yield f"toy.GRAMMAR and {prefix}", (GRAMMAR, prefix), following


def _moves_from_noun_to_verb() -> float:
    """The expected number in "kids fish fish", over the listed paths. Only N says "kids"."""
    moves = {("N", "N"): 0.1, ("N", "V"): 0.5, ("V", "N"): 0.8, ("V", "V"): 0.0}
    says_fish = {"N": 0.4, "V": 0.3}
    stop = {"N": 0.4, "V": 0.2}
    total = 0.0
    moved = 0.0
    for rest in product("NV", repeat=2):
        steps = list(pairwise(("N", *rest)))
        weight = prod(moves[s, t] * says_fish[t] for s, t in steps) * stop[rest[-1]]
        total += weight
        moved += weight * steps.count(("N", "V"))
    return moved / total


def _weights_after_unary_chains() -> Any:
    unary = np.array([[0, 0.5], [0.4, 0]])
    return np.linalg.inv(np.eye(2) - unary)[0] * [0.5, 0.6]


def _gaps_of_a_mean() -> Cases:
    for scores in np.array([[1.0, 1.0, 1.0], [0.0, 2.0, -1.0]]):
        log_sum = np.logaddexp.reduce(scores)
        mixing = np.exp(scores - log_sum)
        yield f"the mixing weights {mixing.round(3)}", (mixing,), float(log_sum - mixing @ scores)


def _birds_from_two_particles() -> float:
    total = 0.0
    for pair in product([0, 1], repeat=2):
        birds = pair.count(1) * WEIGHTS[1] / sum(WEIGHTS[n] for n in pair)
        total += BY_MASKING[pair[0]] * BY_MASKING[pair[1]] * birds
    return total


def _importance_weights() -> Cases:
    masked = {(): {"a": 0.5, "b": 0.25}, ("a",): {"b": 0.3, END: 0.1}, ("a", "b"): {END: 0.9}}
    for words in [("a",), ("a", "b")]:
        steps = [(masked[words[:k]], word) for k, word in enumerate((*words, END))]
        p = prod(options[word] for options, word in steps)
        q = prod(options[word] / sum(options.values()) for options, word in steps)
        yield f"{words} with the steps {masked}", (masked.get, words), p / q


def _lightest_after_thinning() -> tuple[float, float]:
    weights = np.array([0.5, 0.3, 0.1, 0.07, 0.03])
    chance = survival_chances(weights, 3)[-1]
    return chance, weights[-1] / chance


def _particles_needed() -> Cases:
    for chance in [0.5, 0.1, 0.003]:
        yield str(chance), (chance,), next(n for n in count(1) if (1 - chance) ** n <= 0.05)


VALUES: dict[str, Callable[[], Any]] = {
    "D.3": _most_expected_right_brackets,
    "F.1": lambda: exp(word_scores(GRAMMAR, SENTENCE)[1]),
    "G.1": _moves_from_noun_to_verb,
    "G.3": _weights_after_unary_chains,
    "H.1": lambda: np.dot(BY_MASKING, WEIGHTS),
    "H.2": _birds_from_two_particles,
    "H.4": _lightest_after_thinning,
}
FUNCTIONS: dict[str, Callable[[], Cases]] = {
    "D.2": _trees_to_cover,
    "F.2": _next_word_probabilities,
    "G.4": _gaps_of_a_mean,
    "H.3": _importance_weights,
    "H.5": _particles_needed,
}
