"""The ``reproduce`` commands, on toy text. Chapters 10 and 11 run the paper's at full size."""

import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import clm_lite
from clm_lite import toy
from clm_lite.baselines.rnn import RnnSettings
from clm_lite.batched.em import EmSettings
from clm_lite.batched.induce import InductionSettings
from clm_lite.cli import main
from clm_lite.evaluation.bootstrap import Bootstrap, interval
from clm_lite.evaluation.trial import Trial
from clm_lite.experiments import fair, fair_report, paper, published, syntax
from clm_lite.experiments.download import Corpus
from clm_lite.experiments.results import recorded

pytestmark = pytest.mark.filterwarnings("ignore:too little text")
RNN = RnnSettings(hidden=8, epochs=1)
GRAMMAR = InductionSettings(phrases=3, tags=3, passes=2)
EM = EmSettings(dim=2, iterations=1, passes=2)


@pytest.fixture
def toy_corpus(tmp_path, monkeypatch):
    train, valid, test = (toy.sample_text(60, seed, max_words=6) for seed in range(3))
    corpus = Corpus([*train, ("rare",)], valid, [*test, ("unheard", "birds")])
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path / "cache"))
    for module in (paper, fair):
        monkeypatch.setattr(module, "load_corpus", lambda: corpus)


@pytest.mark.slow
def test_reproduce_paper_writes_its_files_and_trains_nothing_twice(
    toy_corpus, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(paper, "QUICK", paper.PaperSettings(None, 2, RNN, GRAMMAR, EM, EM))
    command = ["reproduce", "paper", "--quick", "--out", str(tmp_path)]
    assert main(command) == 0
    printed = capsys.readouterr()
    assert "QUICK SMOKE RUN" in printed.out and "published" in printed.out
    assert "bits per token" in printed.out and "20/40/80%" in printed.out
    assert "5 of 5 jobs" in printed.err and " left" in printed.err

    first, second = (pd.read_csv(tmp_path / f"table{n}.csv") for n in (1, 2))
    assert list(first) == ["model", "ppl", "10", "20", "40"]
    assert list(second) == ["model", "20/10", "40/10"]
    assert list(first.model) == list(second.model) == list(published.TABLE_1)
    assert first.ppl.isna().tolist() == [False, False, False, True, True]
    assert second["40/10"][0] == pytest.approx(first["40"][0] / first["10"][0], rel=0.01)
    assert (tmp_path / "figure5.png").read_bytes().startswith(b"\x89PNG")
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["quick"] and results["table1_sd"]["3-gram KN"]["10"] > 0

    def written():
        return {
            path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/models/*.safetensors")
        }

    before = written()
    assert main(command) == 0
    assert capsys.readouterr().out == printed.out and written() == before != {}


@pytest.mark.slow
def test_reproduce_fair_writes_its_files(toy_corpus, tmp_path, monkeypatch):
    small = replace(fair.QUICK, rnn=RNN, paper_grammar=GRAMMAR, paper_energies=EM)
    small = replace(small, energies=replace(small.energies, energy_limit=8))
    monkeypatch.setattr(fair_report, "QUICK", small)
    assert main(["reproduce", "fair", "--quick", "--out", str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "fair.csv", index_col="model")
    assert list(table) == ["ppl", "hc10", "hc20", "hc40", "win10", "win20", "win40"]
    assert list(table.index) == list(fair.TEST_ROWS)
    assert list(table.index[table.isna().any(axis=1)]) == ["cLM-25"]
    results = json.loads((tmp_path / "results.json").read_text())
    for row, columns in results["intervals"].items():
        assert all(low <= results["table"][row][k] <= high for k, (low, high) in columns.items())
    assert results["training_minutes"]["cLM-repaired"] > results["training_minutes"]["PCFG"] > 0
    assert len(results["gain_from_trees"]) == small.seeds
    assert results.keys() == {*recorded("fair"), "files_sha256"}
    for name in ["table", "ablation_on_valid", "loss_without_recursion"]:
        assert list(results[name]) == list(recorded("fair")[name])

    # After an interruption only what is missing is made again, to the same result.
    records = sorted(tmp_path.glob("cache/models/*.safetensors"))
    [lost, *_] = (path for path in records if path.name.startswith("train_network"))
    lost.unlink()
    before = {path: path.stat().st_mtime_ns for path in records if path != lost}
    assert main(["reproduce", "fair", "--quick", "--out", str(tmp_path)]) == 0
    assert pd.read_csv(tmp_path / "fair.csv", index_col="model").equals(table)
    assert sorted(tmp_path.glob("cache/models/*.safetensors")) == records
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_cached_energies_keep_the_error_of_their_z(toy_corpus):
    """The model that is shipped comes from here, and its file must say how well Z is known."""
    energies = replace(fair.QUICK.energies, energy_limit=6)
    trainer = fair.Trainer(*fair.fair_corpus(), replace(fair.QUICK, energies=energies))
    model, estimate = trainer.energies(trainer.one_grammar())
    assert model.log_z == estimate.log_z
    assert model.log_z_error == estimate.standard_error


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_reproduce_syntax_writes_its_files(tmp_path, monkeypatch, capsys):
    """On a made-up corpus in NLTK's layout, found as a download would be."""
    corpora = tmp_path / "nltk_data" / "corpora"
    (corpora / "conll2000").mkdir(parents=True)
    (corpora / "treebank" / "combined").mkdir(parents=True)
    text = toy.sample_text(99, max_words=8)
    for name in ("train.txt", "test.txt"):
        blocks = ("".join(f"{word} X O\n" for word in words) + "\n" for words in text)
        (corpora / "conll2000" / name).write_text("".join(blocks))
    for number, tree in enumerate(clm_lite.load(toy.GRAMMAR).parse(text), start=1):
        (corpora / "treebank" / "combined" / f"wsj_{number:04}.mrg").write_text(f"( {tree} )")
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("nltk.data.path", [])
    monkeypatch.setattr("nltk.download", lambda *_, **__: False)
    # The energies go on this grammar. On the shipped one, their Z alone takes most of a minute.
    small = syntax.induce_by_em(text, GRAMMAR, syntax.QUICK.neural)
    monkeypatch.setattr(syntax, "load", lambda name: syntax.as_model(small))

    command = ["reproduce", "syntax", "--out", str(tmp_path / "out")]
    assert main([*command, "--quick"]) == 0
    table = pd.read_csv(tmp_path / "out" / "syntax.csv", index_col="model")
    assert list(table) == ["sentence_f1", "corpus_f1"]
    assert np.all((table >= 0) & (table <= 100))
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["quick"] and results.keys() == {*recorded("syntax"), "files_sha256"}
    assert list(table.index) == list(recorded("syntax")["table"])
    for name in ["other_rows", "starts", "development", "recall"]:
        assert list(results[name]) == list(recorded("syntax")[name])

    def refusal(*flags):
        capsys.readouterr()
        assert main([*command, *flags]) != 0
        return capsys.readouterr().err

    assert "is missing" in refusal("--data", str(tmp_path))
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path / "empty"))
    message = refusal()
    assert "could not download" in message and "--data" in message


@pytest.mark.parametrize(
    "protocol, settings", [("fair", fair.FairSettings()), ("syntax", syntax.SyntaxExperiment())]
)
def test_the_recorded_run_used_todays_settings(protocol, settings):
    run = recorded(protocol)
    assert run["settings"] == asdict(settings)
    assert not run["quick"]


def test_pairing_finds_a_small_steady_lead_that_separate_intervals_miss():
    trial, bootstrap = Trial(toy.sample_text(200), ["new"], [10], draws=2), Bootstrap(200)

    def outcome(cost):
        return trial.run(lambda text: np.array([-cost * len(words) ** 2 for words in text]))

    better, worse = (bootstrap.perplexity(outcome(cost)) for cost in (0.3, 0.303))
    assert interval(better)[1] > interval(worse)[0] and interval(better - worse)[1] < 0
    assert bootstrap.perplexity(outcome(0.3), log_z_error=1).std() > 1.5 * better.std()


def test_an_outcome_among_some_sentences_is_that_of_a_trial_of_those():
    text, kept = toy.sample_text(30), np.arange(30) % 3 > 0
    whole = Trial(text, ["new"], [40], draws=3).run(
        lambda t: np.array([-s.count("new") - len(s) for s in t])
    )
    part = whole.among(kept)
    chosen = [words for words, keep in zip(text, kept, strict=True) if keep]
    assert part.perplexity() == pytest.approx(
        np.exp(sum(map(len, chosen)) / (sum(map(len, chosen)) + 20))
    )
    pairs = [
        (a, b)
        for copy in whole.trial.copies[40]
        for a, b, keep in zip(text, copy, kept, strict=True)
        if keep and a != b
    ]
    assert part.win_rate(40) == pytest.approx(np.mean([1 if "new" in b else 0.5 for _, b in pairs]))
