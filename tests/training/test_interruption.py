"""Ctrl-C during ``train`` keeps the best pass so far, and leaves every earlier file as it was."""

import signal
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest

import clm_lite
from clm_lite import toy
from clm_lite._support import stopping

Tied = run_path(str(Path(__file__).parents[2] / "examples/own_grammar.py"))["Tied"]
TEXT = toy.sample_text(60, max_words=5)
MANY = 10_000  # passes, which no test waits for


@pytest.fixture
def ctrl_c(monkeypatch):
    """Send a real SIGINT as a given pass of a given loop starts. Returns the passes that start."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a runner may ignore it
    started = []

    def press(at_pass, in_loop="", times=1):
        def progress(items, label):
            for number, item in enumerate(items, start=1):
                started.append((label, number))
                for _ in range(times if number == at_pass and label.startswith(in_loop) else 0):
                    signal.raise_signal(signal.SIGINT)
                yield item

        monkeypatch.setattr(stopping, "progress", progress)
        return started

    yield press
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind, options, loop, kept",
    [
        ("rnn", {"dim": 4}, "", "rnn"),
        ("lstm", {"dim": 4}, "", "lstm"),
        ("transformer", {"dim": 4}, "", "transformer"),
        ("pcfg", {}, "", "pcfg"),
        ("pcfg", {"syntax": True}, "", "pcfg"),
        ("pcfg", {"paper": True}, "", "pcfg"),
        ("pcfg", {"grammar": Tied}, "", "pcfg"),
        ("pcfg", {"grammar": toy.GRAMMAR}, "", "pcfg"),
        ("clm", {"dim": 2}, "grammar", "pcfg"),
        ("clm", {"dim": 2, "grammar": toy.GRAMMAR}, "energies", "clm"),
        ("clm", {"dim": 2, "grammar": toy.GRAMMAR, "paper": True}, "cLM", "clm"),
    ],
)
def test_every_kind_stops_and_is_kept(kind, options, loop, kept, ctrl_c, tmp_path, quick_energies):
    started = ctrl_c(at_pass=2, in_loop=loop)
    with pytest.raises(KeyboardInterrupt, match=f"best {kept} so far is in .*interrupted-1-m$"):
        clm_lite.train(kind, TEXT, epochs=MANY, out=tmp_path / "m", **options)
    assert [number for _, number in started] == [1, 2]
    assert [path.name for path in tmp_path.iterdir()] == ["interrupted-1-m"]
    own_class = {"grammar": Tied} if options.get("grammar") is Tied else {}
    model = clm_lite.load(tmp_path / "interrupted-1-m", **own_class)
    assert model.kind == kept and np.isfinite(model.score(TEXT[:3])).all()
    assert model.training["interrupted"]


def test_the_command_says_where_and_replaces_nothing(cli, ctrl_c, text, tmp_path):
    train = ["train", "rnn", text, "--dim", 8, "--out", tmp_path / "m"]
    cli(*train, "--epochs", 1)
    earlier = (tmp_path / "m").read_bytes()
    ctrl_c(at_pass=3)
    for name in ["interrupted-1-m", "interrupted-2-m"]:
        done = cli(*train, "--epochs", MANY)
        assert done.status == 130 and str(tmp_path / name) in done.err.splitlines()[-1]
    assert (tmp_path / "m").read_bytes() == earlier
    one_pass, kept = (clm_lite.load(tmp_path / n).score(TEXT).sum() for n in ["m", name])
    assert kept > one_pass


@pytest.mark.parametrize("at_pass, times", [(1, 1), (2, 2)])
def test_too_soon_or_twice_it_stops_at_once(ctrl_c, tmp_path, at_pass, times):
    ctrl_c(at_pass, times=times)
    with pytest.raises(KeyboardInterrupt, match="^$"):
        clm_lite.train("rnn", TEXT, dim=4, epochs=MANY, out=tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_with_nowhere_to_save_no_unfinished_model_passes_for_a_finished_one(ctrl_c):
    ctrl_c(at_pass=2)
    with pytest.raises(KeyboardInterrupt):
        clm_lite.train("rnn", TEXT, dim=4, epochs=MANY)
