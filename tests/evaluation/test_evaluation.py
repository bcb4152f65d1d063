"""The distortion channel and the measures."""

from math import isnan, log
from random import Random

import numpy as np
import pytest

from clm_lite.distort import distort, distort_text
from clm_lite.evaluation.trial import Trial
from clm_lite.metrics import contrastive_entropy, entropy_ratio, perplexity, win_rate

WORDS = tuple(f"w{n}" for n in range(20))


def test_half_of_the_level_goes_to_substitutions():
    text = distort_text([WORDS] * 1000, 0.2, ["new"], seed=0)
    assert np.mean([words.count("new") for words in text]) / 20 == pytest.approx(0.1, abs=0.006)


def test_swaps_only_reorder_and_level_zero_changes_nothing():
    swapped = distort(WORDS, 0.5, ["new"], Random(0), swaps=1)
    assert swapped != WORDS and sorted(swapped) == sorted(WORDS)
    assert distort(WORDS, 0, ["new"], Random(0)) == WORDS
    with pytest.raises(ValueError, match="between 0 and 1"):
        distort(WORDS, 10, ["new"], Random(0))


def test_a_word_may_be_swapped_with_itself():
    # Each of two words moves with probability 0.5 * 0.5; exactly one must move.
    text = distort_text([("a", "b")] * 4000, 0.5, [], seed=0, swaps=1)
    assert text.count(("b", "a")) / 4000 == pytest.approx(2 * 0.25 * 0.75, abs=0.025)


def test_the_measures_by_hand():
    text, clean, distorted = [["a"], ["a", "b", "c"]], [-1.0, -2.0], [-3.0, -6.0]
    assert contrastive_entropy(clean, distorted, text, "nats per sentence") == 3
    assert contrastive_entropy(clean, distorted, text, "bits per token") == pytest.approx(
        1 / log(2)
    )
    assert entropy_ratio(3, 2) == 1.5
    assert perplexity([-2 * log(5), -4 * log(5)], text) == pytest.approx(5)


def test_wins_count_changed_sentences_and_ties_as_a_half():
    clean, distorted = [-1, -1, -0.1 - 0.2, -1, -1], [-2, -np.inf, -0.3, 0, -9]
    assert win_rate(clean, distorted, [1, 1, 1, 1, 0]) == 2.5 / 4
    assert isnan(win_rate(clean, distorted, [0] * 5))


def test_a_trial_scores_each_different_sentence_once_and_draws_differ():
    trial, asked = Trial([WORDS, WORDS, ("a",)], ["new"], [10, 40], draws=3), []

    def score(sentences):
        asked.extend(sentences)
        return np.array([-words.count("new") for words in sentences], dtype=float)

    outcome = trial.run(score)
    assert len(asked) == len(set(asked))
    assert len({tuple(copy) for copy in trial.copies[40]}) == 3
    expected = [sum(words.count("new") for words in copy) / 3 for copy in trial.copies[40]]
    assert outcome.entropies(40, "nats per sentence").tolist() == pytest.approx(expected)
