"""What a reader is told about an answer that is blank, half done or slightly wrong."""

import re
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from clm_lite import toy
from clm_lite.classroom import exercises

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture
def verdict(capsys):
    def on(exercise, answer):
        exercises.check(exercise, answer)
        return capsys.readouterr().out.strip()

    return on


def test_every_exercise_has_a_check_that_a_wrong_answer_fails(verdict):
    text = "".join(path.read_text("utf-8") for path in NOTEBOOKS.glob("*.ipynb"))
    asked = set(re.findall(r'check\(\\"(\w+\.\d)', text))
    assert asked == {*exercises.VALUES, *exercises.FUNCTIONS}
    for name in asked:
        wrong = 12345 if name in exercises.VALUES else lambda *_: 12345
        assert verdict(name, wrong).startswith("Not yet"), name


def test_a_blank_answer_is_told_from_one_without_a_return(verdict):
    def blank(n):
        """A formula in n."""

    def forgetful(n):
        """A formula in n."""
        count = (n**3 - n) // 6  # noqa: F841

    def constant(n):
        """A formula in n."""
        return 0.5

    for answer in [blank, cache(blank), ...]:
        assert verdict("2.2", answer) == "Write your answer in this cell, and run it."
    assert verdict("2.2", forgetful).endswith("returned None. Is a return missing?")
    assert verdict("2.2", constant) == "Not yet. For n = 1: expected 0, found 0.5"
    assert verdict("2.2", 4) == "Not yet. Give check the function itself, and not 4."


@pytest.mark.parametrize("answer", [None, float("nan"), "half", [1, 2], print])
def test_what_is_no_number_is_named(verdict, answer):
    assert verdict("1.3", answer) == f"Not yet. The answer is one number, and not {answer!r}."


def test_an_error_says_which_input_caused_it():
    with pytest.raises(ZeroDivisionError, match="called your function for n = 1"):
        exercises.check("2.2", lambda n: 1 / (n - 1))


def test_neither_an_experiment_nor_an_answer_changes_the_right_answers(verdict, monkeypatch):
    before = deepcopy(toy.GRAMMAR)
    verdict("2.3", lambda grammar, words: grammar.binary.clear())
    assert before == toy.GRAMMAR
    monkeypatch.setitem(toy.GRAMMAR.binary, ("VP", "V", "NP"), 0.1)
    assert verdict("1.3", 0.002524) == "Right."


def test_a_pair_of_numbers_may_be_rounded_and_come_as_a_list_or_a_tuple(verdict):
    def point(clean, damaged):
        losses = np.mean(clean) - np.mean(damaged, axis=1)
        return [round(losses.mean(), 7), round(losses.std(ddof=1), 7)]

    assert verdict("10.2", point) == "Right."
    assert verdict("10.2", lambda *given: tuple(point(*given))) == "Right."
