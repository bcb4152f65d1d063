"""The arithmetic of the authors' code, the experiment that runs it, and its record."""

import json
from dataclasses import asdict, replace
from importlib.resources import files
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from small_stanford import BIRDS, tables_of

from clm_lite.baselines.rnn import RnnSettings
from clm_lite.cli import main
from clm_lite.experiments import stanford
from clm_lite.experiments.authors.grammar import AuthorsGrammar, Version
from clm_lite.experiments.authors.network import Network
from clm_lite.experiments.cache import cached
from clm_lite.experiments.download import Corpus
from clm_lite.experiments.paper import PaperSettings, paper_trial
from clm_lite.experiments.results import recorded
from clm_lite.formats import stanford_file
from clm_lite.formats.stanford_file import read_stanford, symbol_order

pytestmark = pytest.mark.slow  # nearly every test compiles the loops, or reads the real grammar
LINES = ["KIDS WATCH BIRDS NEAR FISH", "BIRDS FEED", "FISH", "NEAR NEAR", "KIDS FEED BIRDS"]
TEXT = [tuple(line.split()) for line in LINES]


def test_a_network_starts_from_javas_random_numbers():
    # new Random(42).nextDouble(), twice. W is filled by column.
    expected = 2 * np.array([0.7275636800328681, 0.6832234717598454]) - 1
    assert Network(3, 2, seed=42).W[:, 0].tolist() == pytest.approx(expected, abs=1e-15)


def weight_of_three_words(children, order):
    binary = [("ROOT", "P", ".$$.", 1.0), ("@H", *children, 0.5)]
    unary = [("@H", "T", 1.0), ("P", "@H", 1.0)]
    tables = tables_of(binary, unary, [(".$.", ".$$.", 500), ("a", "T", 500)], [("UNK", "T", 1)])
    network = Network(len(tables.words), 1, seed=0)
    network.u.zero_()
    grammar = AuthorsGrammar(tables, ["ROOT", ".$$.", *order], dictionary=True)
    return np.exp(grammar.scores([network], [["a"] * 3]).item())


def test_a_score_sums_every_symbol_and_counts_some_rules_once_and_some_chains_twice():
    # Each of two trees weighs 1/4 as an @H, and as much again as a P.
    assert weight_of_three_words(["@H", "P"], ["P", "@H", "T"]) == pytest.approx(1)
    assert weight_of_three_words(["P", "@H"], ["P", "@H", "T"]) == pytest.approx(1 / 2)
    # If T goes first, then a word is a P by way of @H too. The trees have two such Ps, and one.
    assert weight_of_three_words(["@H", "P"], ["T", "@H", "P"]) == pytest.approx(2 * (4 + 2) / 4)


def train_on_birds(networks, scores, **settings):
    grammar = AuthorsGrammar(BIRDS, BIRDS.symbols, dictionary=False)
    version = replace(Version("", False, 5, passes=4, shrink=0.001, batch_size=1), **settings)
    return grammar, grammar.train(networks, TEXT, version, lambda: np.array(scores.pop(0), float))


def updates_of(networks):
    """A word that is not in the text has only shrunk, once for each update."""
    row = BIRDS.words.index("with")
    starts = [Network(len(BIRDS.words), 3, seed).X[row, 0] for seed in range(len(networks))]
    shrunk = [float(n.X[row, 0] / start) for n, start in zip(networks, starts, strict=True)]
    return np.round(np.log(shrunk) / np.log(0.999)).tolist()


def test_each_network_stops_by_its_own_validation_scores():
    always_better, worse, a_little_better = [1, 2, 3, 4], [1, 0.5, 0.9, 0], [1, 2, 2.01, 9]
    scores = list(zip(always_better, worse, a_little_better, strict=True))
    networks = [Network(len(BIRDS.words), 3, seed) for seed in range(3)]
    _, saved = train_on_birds(networks, scores, iterations=2)
    assert updates_of(networks) == [20 + 20, 19 + 9, 20 + 10] and not scores
    assert updates_of(saved) == [20 + 19, 9, 20 + 9]


def test_training_ends_when_every_network_has_overflowed():
    networks = [Network(len(BIRDS.words), 3, seed) for seed in range(2)]
    _, saved = train_on_birds(networks, [(1, np.nan), (np.nan, np.nan)])
    assert updates_of(networks) == [19, 9] and updates_of(saved) == [9, 9]


def test_a_network_is_trained_and_scored_alike_whatever_is_beside_it():
    found = []
    for dims in ([3], [4, 3, 2]):
        networks = [Network(len(BIRDS.words), dim, seed=1) for dim in dims]
        grammar, _ = train_on_birds(networks, [], iterations=2, passes=1)
        found.append(grammar.scores(networks, TEXT)[dims.index(3)])
    untrained = grammar.scores([Network(len(BIRDS.words), 3, seed=1)], TEXT)[0]
    assert found[0] == pytest.approx(found[1]) and found[0] != pytest.approx(untrained, abs=0.1)
    assert found[0][LINES.index("NEAR NEAR")] == -100


@pytest.mark.filterwarnings("ignore:too little text")
def test_reproduce_writes_its_files_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "g.ser.gz").write_bytes(b"birds")
    monkeypatch.setattr(stanford, "read_stanford", lambda _: BIRDS)
    monkeypatch.setattr(stanford, "symbol_order", lambda _: {"symbols": BIRDS.symbols})
    monkeypatch.setattr(stanford, "DIMS", (25,))
    monkeypatch.setattr(stanford, "QUICK", PaperSettings(None, 2, RnnSettings(hidden=4, epochs=1)))
    monkeypatch.setattr(stanford, "load_corpus", lambda: Corpus(TEXT, TEXT, TEXT * 4))
    monkeypatch.setattr("clm_lite.experiments.jobs.MAX_WORKERS", 1)
    command = ["reproduce", "paper", "--quick", "--full", "--out", str(tmp_path)]
    assert main(command) == 1
    command += ["--grammar", str(tmp_path / "g.ser.gz")]
    assert main(command) == 0
    table = pd.read_csv(tmp_path / "table1.csv", index_col="model")
    assert list(table.index) == [row for row in recorded("stanford")["table1"] if "-50" not in row]
    results = json.loads((tmp_path / "results.json").read_text())
    assert results.keys() == recorded("stanford").keys()
    assert results["no_tree"][stanford.FIGURE_ROW] > 0

    lost, *kept = sorted(tmp_path.glob("cache/models/score-*.safetensors"))
    lost.unlink()
    before = [path.stat().st_mtime_ns for path in kept]
    assert main(command) == 0
    assert lost.exists() and before == [path.stat().st_mtime_ns for path in kept]
    assert pd.read_csv(tmp_path / "table1.csv", index_col="model").equals(table)


@pytest.fixture(scope="module")
def real_file(reference_data):
    return reference_data / "stanford/englishPCFG.ser.gz"


@pytest.fixture(scope="module")
def corpus(reference_data):
    texts = ((reference_data / "rnnlm" / name).read_text() for name in ("train", "valid", "test"))
    return Corpus(*([tuple(s.split()) for s in text.splitlines() if s.strip()] for text in texts))


def test_training_ends_where_a_model_that_the_authors_saved_did(real_file):
    theirs = recorded("stanford", "saved_model")
    trained = run_path(str(Path(__file__).parents[2] / "benchmarks/authors_model.py"))["trained"]
    _, network = trained(real_file, [line.split() for line in theirs["text"]])
    assert network.u.tolist() == pytest.approx(theirs["u"], abs=1e-3)
    assert network.W[0].tolist() == pytest.approx(theirs["W[0]"], abs=2e-3)


def test_a_quick_run_on_the_real_grammar(real_file, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(stanford, "load_corpus", lambda: corpus)
    monkeypatch.setattr("clm_lite.experiments.jobs.MAX_WORKERS", 1)
    options = ["--quick", "--grammar", str(real_file), "--out", str(tmp_path)]
    assert main(["reproduce", "paper", *options]) == 0
    rows = pd.read_csv(tmp_path / "table1.csv", index_col="model").filter(like="February", axis=0)
    assert len(rows) == 3 and (rows["40"] > rows["10"]).all() and (rows["10"] > 0).all()
    assert (tmp_path / "figure5.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def arrays():
    return load_file(str(files("clm_lite.experiments") / "stanford_run/rows.safetensors"))


def test_the_recorded_table_is_the_mean_of_the_recorded_sentences(arrays):
    run = recorded("stanford")
    assert run["full"] and not run["quick"] and run["grammar_sha256"] == stanford_file.SHA256
    assert run["versions_of_their_code"] == {n: asdict(v) for n, v in stanford.VERSIONS.items()}
    for name in list(run["table1"])[3:]:
        row = np.array([run["table1"][name][column] for column in ("10", "20", "40")], float)
        losses = arrays[f"{name}/losses"]
        kept = losses[:, ~np.isnan(losses).any(0)]
        assert run["overflows"][name] == 1000 - kept.shape[1]
        if run["overflows"][name] < 500:
            assert kept.mean(1)[:3] == pytest.approx(row, abs=1e-4)
        else:
            assert np.isnan(row).all()


@pytest.mark.parametrize("name", stanford.VERSIONS)
def test_a_sample_of_the_recorded_rows_is_recomputed(real_file, corpus, arrays, name):
    order = cached(symbol_order, real_file.read_bytes())["symbols"]
    version, seeds = stanford.VERSIONS[name], [stanford.SEED]
    run = stanford.VersionRun(read_stanford(real_file), order, corpus, version, seeds)
    rows = [f"cLM-{dim}, {name}, seed {seeds[0]}" for dim in stanford.DIMS]
    networks = [{key: arrays[f"{row}/{key}"].tolist() for key in "XWu"} for row in rows]
    chosen = [n for n, words in enumerate(corpus.test) if 4 <= len(words) <= 9][::100]
    texts = [corpus.test, *paper_trial(corpus.test, draws=10).copies[20]]
    found = stanford.score(run, networks, [text[n] for text in texts for n in chosen])["scores"]
    for row, scores in zip([*rows, f"grammar alone, {name}"], found, strict=True):
        clean, *copies = np.reshape(scores, (len(texts), len(chosen)))
        expected = arrays[f"{row}/losses"][1, chosen]
        assert len(chosen) >= 3
        assert clean - np.mean(copies, 0) == pytest.approx(expected, abs=1e-2, nan_ok=True)
