"""Training goes on until the held-out score stops improving, and says so if a limit comes first."""

from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import clm_lite
from clm_lite import toy
from clm_lite._support.stopping import Stopping, until_no_gain
from clm_lite._support.training import FALLING, Falling, Halving, Schedule, fit
from clm_lite.formats.text import as_text
from clm_lite.training import factored

pytestmark = pytest.mark.filterwarnings("error:training stopped")

Tied = run_path(str(Path(__file__).parents[2] / "examples/own_grammar.py"))["Tied"]
TEXT = toy.sample_text(60, max_words=5)


def run(scores, epochs, **options):
    """Fit one weight against a scripted judge. Return each pass's rate, and the pass kept."""
    network = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(network.parameters(), 1.0)
    rates = []

    def add_gradients(batch):
        rates.append(optimizer.param_groups[0]["lr"])
        network.bias.data.fill_(len(rates))

    settings = SimpleNamespace(epochs=epochs, batch_size=1)
    judge = lambda _: scores[len(rates) - 1]  # noqa: E731
    best = fit(network, optimizer, ["one"], add_gradients, judge, settings, "", **options)
    return rates, best.bias.item()


def rule(limit=20):
    return Stopping("pcfg", limit, patience=3, min_gain=1.0)


def test_a_short_plateau_is_outlasted_and_a_long_one_ends_the_run():
    rates, kept = run([0, 5, 4, 4, 9, 8, 8, 8, 99], rule())
    assert (len(rates), kept) == (8, 5)


def test_small_rises_count_only_when_they_add_up():
    assert len(run([0.1 * n for n in range(20)], rule())[0]) == 4
    assert len(run([0, 0.6, 1.2, 1.8, 2.4, 0, 0, 0], rule())[0]) == 8


def test_a_stall_starts_the_fall_of_the_rate():
    rates, kept = run([0, 5, 9, 8, 8, 8, 8, 8, 9.5], rule(), schedule=FALLING)
    assert rates == pytest.approx([1] * 7 + [2 / 3, 1 / 3])
    assert kept == 9


def test_each_stall_uses_a_halving():
    assert run([0] + [-1] * 19, rule(), schedule=Halving(1)) == ([1] * 4 + [0.5] * 3, 1)


@pytest.mark.parametrize("schedule", [Schedule, Falling, lambda: Halving(3)])
def test_only_a_limit_that_comes_first_is_warned_of(schedule):
    with pytest.warns(UserWarning, match="limit of 4 passes.*pcfg with a larger --epochs"):
        run([0, 5, 10, 15], rule(4), schedule=schedule())
    run([0, 0, 0, 0], rule(4), schedule=schedule())
    assert run([0, 5, 10, 15], 4, schedule=schedule())[1] == 4  # the user chose this number


def test_a_given_number_of_passes_is_made_in_full():
    assert run([9, 8, 7, 6, 5, 4], 6) == ([1] * 6, 1)


def test_a_small_text_gets_more_passes_and_a_tiny_one_a_fixed_number():
    def epochs(sentences):
        text = [("a",) * 9] * sentences
        return until_no_gain("pcfg", text, text[:49], limit=30, batch_size=64, patient_updates=128)

    assert (epochs(500).limit, epochs(500).patience) == (300, 16)
    assert (epochs(50_000).limit, epochs(50_000).patience) == (30, 2)
    assert epochs(49) == 100


@pytest.mark.filterwarnings("ignore:the text has", "ignore:Z could not")
@pytest.mark.parametrize(
    "kind, options",
    [
        ("rnn", {"dim": 4}),
        ("lstm", {"dim": 4}),
        ("transformer", {"dim": 4}),
        ("pcfg", {}),
        ("pcfg", {"syntax": True}),
        ("pcfg", {"grammar": Tied}),
        ("pcfg", {"grammar": toy.GRAMMAR}),
        ("clm", {"grammar": toy.GRAMMAR, "dim": 2}),
    ],
)
def test_every_way_warns_at_its_limit(kind, options, monkeypatch, quick_energies):
    for module in ("_support.stopping", "training.rules"):
        monkeypatch.setattr(f"clm_lite.{module}.limit_for", lambda *_: 2)
    with pytest.warns(UserWarning, match=f"limit of 2 passes.*train the {kind} with"):
        clm_lite.train(kind, TEXT, **options)


def test_new_weights_converge(write):
    """The grammar is ambiguous, and can give each sentence its share of the text."""
    grammar = write("g.cfg", "S -> A | B\nA -> 'a' | 'b'\nB -> 'b' | 'c'\n")
    model = clm_lite.train("pcfg", [["a"]] * 90 + [["b"]] * 5 + [["c"]] * 5, grammar=grammar)
    shares = np.exp(model.score([["a"], ["b"], ["c"]]))
    assert shares == pytest.approx([0.9, 0.05, 0.05], abs=0.002)


@pytest.mark.parametrize("kind", ["lstm", "transformer"])
def test_a_rival_is_trained_saved_scored_and_sampled(kind, cli, text, tmp_path):
    path = tmp_path / "m"
    assert cli("train", kind, text, "--dim", 16, "--epochs", 30, "--out", path).status == 0
    model = clm_lite.load(path)
    sentences = list(clm_lite.read(text))
    trained = clm_lite.train(kind, text, dim=16, epochs=30)
    assert model.kind == kind
    assert list(model.score(sentences)) == list(trained.score(sentences))
    barely = clm_lite.train(kind, text, dim=16, epochs=1)
    assert model.score(sentences).sum() > barely.score(sentences).sum()
    assert model.generate(3) == trained.generate(3)
    cli("train", kind, text, "--order", 2, "--out", path).assert_refused(f"kind {kind}")


def test_a_transformers_size_must_suit_its_heads():
    with pytest.raises(ValueError, match="multiple of 4, and not 6"):
        clm_lite.train("transformer", TEXT, dim=6)


@pytest.mark.slow
def test_the_default_grammar_comes_close_to_the_true_one(write):
    """Each verb agrees with its own noun, however many clauses lie between them."""
    rules = """
        S -> One Does | Many Do
        One -> a Owl 2/3 | a Owl Clause 1/3
        Many -> some Owls 2/3 | some Owls Clause 1/3
        Clause -> One Sees | Many See
        Owl -> fox | hen | vole
        Owls -> foxes | hens | voles
        Does -> hides | waits
        Do -> hide | wait
        Sees -> hears | follows
        See -> hear | follow"""
    true = clm_lite.load(write("g.pcfg", rules))
    model = clm_lite.train("pcfg", true.generate(500, seed=0))
    test = true.generate(300, seed=1)
    found, best = (clm_lite.evaluate(m, test, draws=1).perplexity for m in (model, true))
    assert found < 1.04 * best


@pytest.mark.parametrize("copies, starts, decay", [(1, 2, 0.05), (400, 1, 0.005)])
def test_only_a_small_text_gets_more_decay_and_a_second_start(monkeypatch, copies, starts, decay):
    made = []

    def induce(train, held_out, settings, vocabulary):
        place = len(made)  # the later start is the better one, but only on the held-out text
        score = lambda text: np.array([place if text is held_out else -place])  # noqa: E731
        made.append(SimpleNamespace(settings=settings, score=score))
        return made[-1]

    monkeypatch.setattr(factored, "induce_grammar", induce)
    assert factored.factored_grammar(as_text(TEXT * copies), seed=0) is made[-1]
    assert len({model.settings.seed for model in made}) == starts
    assert made[0].settings.weight_decay == pytest.approx(decay)


def test_the_warning_at_a_limit_is_not_glued_to_the_progress_bar(cli, text, tmp_path, monkeypatch):
    monkeypatch.setattr("clm_lite._support.stopping.limit_for", lambda *_: 2)
    printed = cli("train", "rnn", text, "--dim", 2, "--out", tmp_path / "m").err
    assert any(row.startswith("clm-lite: warning: training stop") for row in printed.splitlines())
