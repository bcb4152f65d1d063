"""The Stanford grammar: fetching it, reading it, parsing with it, and the rows recorded on it."""

import gzip
import io
import json
from dataclasses import asdict
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib.resources import files
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import clm_lite
from clm_lite.baselines.rnn import RnnSettings
from clm_lite.batched.em import EmSettings
from clm_lite.cli import main
from clm_lite.evaluation.labelled import labelled_scores
from clm_lite.experiments import stanford
from clm_lite.experiments.download import Corpus
from clm_lite.experiments.paper import FIGURE_LEVELS, PaperSettings, paper_trial
from clm_lite.experiments.results import recorded
from clm_lite.formats import stanford_file
from clm_lite.formats.stanford_file import ANY, StanfordTables, read_stanford, stanford_path
from clm_lite.formats.stanford_lexicon import StanfordLexicon, word_class
from clm_lite.formats.treebank import read_trees
from clm_lite.models.stanford import EnglishModel, EnglishSpelling


def tables_of(binary, unary, seen, unseen):
    """A small grammar of our own, laid out as the Stanford parser's is."""
    tags = sorted({tag for _, tag, _ in seen})
    words = sorted({word for word, _, _ in seen + unseen})
    symbols = sorted({*tags, *(name for rule in [*binary, *unary] for name in rule[:-1])})

    def rules(listed):
        return np.array([[*map(symbols.index, rule[:-1]), np.log(rule[-1])] for rule in listed])

    def counts(listed):
        rows = [[words.index(word), tags.index(tag), n] for word, tag, n in listed]
        rows += [[ANY, t, sum(n for _, tag, n in rows if tag == t)] for t in range(len(tags))]
        return np.array(sorted(rows), float)

    return StanfordTables(
        symbols, tags, words, *map(rules, (binary, unary)), *map(counts, (seen, unseen))
    )


TOY = tables_of(
    binary=[
        ("ROOT", "S^ROOT", ".$$.", 0.9),
        ("ROOT", "NP^S-B", ".$$.", 0.1),
        ("@S|done", "NP^S-B", "@S|VP", 1.0),
        ("@VP|done", "@VP|V", "NP^S-B", 0.6),
    ],
    unary=[
        ("S^ROOT", "@S|done", 1.0),
        ("@S|VP", "VP^S", 1.0),
        ("VP^S", "@VP|done", 1.0),
        ("VP^S", "VBP^VP", 0.4),
        ("@VP|V", "VBP^VP", 1.0),
        ("NP^S-B", "NNS^NP", 0.5),
    ],
    seen=[
        (".$.", ".$$.", 500),
        ("owls", "NNS^NP", 200),
        ("mice", "NNS^NP", 50),
        ("hunt", "VBP^VP", 400),
    ],
    unseen=[("UNK-LCs", "NNS^NP", 60), ("UNK-LCe", "VBP^VP", 20)],
)


def tree(brackets):
    [(_, found)] = read_trees([brackets], "a test", max_depth=20)
    return found


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("word", "is_first", "name"),
    [
        ("toves", False, "UNK-LCs"),
        ("Brillig", True, "UNK-INITg"),
        ("Brillig", False, "UNK-UCg"),
        ("UH-HUH", False, "UNK-ALLC-DASHh"),
        ("wab", False, "UNK-LC"),
        ("1871", False, "UNK-NUM"),
        ("3.5", False, "UNK-DIG"),
    ],
)
def test_word_classes(word, is_first, name):
    assert word_class(word, is_first) == name


def test_the_lexicon_by_hand():
    by_tag = StanfordLexicon(TOY).probabilities  # the end mark's tag, the noun's and the verb's
    assert by_tag("owls") == pytest.approx([0, 200 / 250, 0])
    rare = [0, (50 + 0.2 * 0.75) / 50.2 * 50 / 250, 0.2 * 0.25 / 50.2 * 50 / 400]
    assert by_tag("mice") == pytest.approx(rare)
    assert by_tag("UNK-LCe") == pytest.approx([0, 0.75 / 21 / 250, 0])  # verbs are not open
    assert by_tag("UNK-NUM") == pytest.approx([0, 0.75 / 250, 0])


@pytest.mark.filterwarnings("ignore:.*unknown")
def test_trees_have_plain_labels_unary_rules_and_the_users_words():
    model = EnglishModel(TOY, clm_lite.Limits())
    expected = tree("(S (NP (NNS owls)) (VP (VBP hunt) (NP (NNS voles))))")
    weight = 0.9 * (0.5 * 0.8) * 0.6 * (0.5 * 60.75 / 61 / 250)
    assert model.parse(["owls hunt voles", "owls"]) == [expected, tree("(NP (NNS owls))")]
    assert model.sample_trees("owls hunt voles") == [expected]
    assert model.score(["owls hunt voles"], unknown="class") == pytest.approx([np.log(weight)])
    [spelled] = model.score(["owls hunt voles"])
    assert model.best_trees("owls hunt voles", 3) == [(expected, pytest.approx(spelled))]
    posteriors = model.span_posteriors("owls hunt voles")
    assert (posteriors[0, 2], posteriors[1, 3]) == pytest.approx((0, 1))
    assert model.unknown_words("owls hunt voles") == ["voles"]
    with pytest.warns(match="has no tree"):
        assert model.parse(["hunt hunt", "hunt"]) == [None, None]


def test_case_counts_unless_all_is_in_capitals():
    spelling = EnglishSpelling({"Baker", "the", "3\\/4", "-LRB-", "n't"})
    assert spelling.match(("the", "baker")) == ("the", "UNK-LCr")
    assert spelling.unknown(("the", "baker", '"')) == ["baker"]
    assert spelling.match(("THE", "BAKER")) == ("the", "Baker")
    assert spelling.match(('"', "(", "3/4", "n’t", "”")) == ("``", "-LRB-", "3\\/4", "n't", "''")


def test_what_the_stanford_grammar_cannot_do_is_a_clear_error(tmp_path):
    model = EnglishModel(TOY, clm_lite.Limits())
    for refused in [
        partial(model.save, tmp_path / "m"),
        partial(model.tree_scores, [tree("(NP (NNS owls))")]),
        partial(model.tree_entropy, "owls"),
        partial(clm_lite.train, "clm", ["owls hunt"], grammar=model),
        model.generate,
    ]:
        with pytest.raises(ValueError, match="the Stanford grammar"):
            refused()


def test_the_download_is_checked_and_happens_once(own_cache, tmp_path, monkeypatch):
    (tmp_path / "right").write_bytes(b"a grammar")
    (tmp_path / "wrong").write_bytes(b"a login page")
    monkeypatch.setattr(stanford_file, "SHA256", sha256(b"a grammar").hexdigest())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name, cause in [("wrong", "wrong SHA-256"), ("missing", "404")]:
            with pytest.raises(OSError, match=f"{cause}.*put it, unchanged, at"):
                stanford_path(url=f"{url}/{name}")
        path = stanford_path(url=f"{url}/right")
        path.write_bytes(b"a gram")
        assert stanford_path(url=f"{url}/right").read_bytes() == b"a grammar"
        assert stanford_path(url=f"{url}/missing") == path
        server.shutdown()


@pytest.mark.parametrize(
    "content",
    [b"", b"text", gzip.compress(b"text" * 99)[:20], gzip.compress(b"\xac\xed\x00\x05t\x00\x01a")],
    ids=["empty", "not packed", "cut short", "another Java object"],
)
def test_a_damaged_or_foreign_file_says_what_to_do(own_cache, tmp_path, content):
    (tmp_path / "g.ser.gz").write_bytes(content)
    with pytest.raises(ValueError, match="g.ser.gz is damaged, or is not.*the name stanford"):
        clm_lite.load(tmp_path / "g.ser.gz")


@pytest.fixture
def toy_file(own_cache, tmp_path, monkeypatch):
    """A file that the name stanford stands for, and that converts to the small grammar."""
    path = tmp_path / "cache/stanford/englishPCFG.ser.gz"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"toy")
    with monkeypatch.context() as patch:
        patch.setattr(stanford_file, "_convert", lambda _: TOY)
        read_stanford(path)
    return path


def test_the_command_parses_by_name_from_the_converted_copy(toy_file, monkeypatch, capsys):
    monkeypatch.setattr(stanford_file, "SHA256", sha256(b"toy").hexdigest())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"owls hunt\n")))
    assert main(["parse", "stanford", "-"]) == 0
    assert capsys.readouterr().out == "(S (NP (NNS owls)) (VP (VBP hunt)))\n"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:too little text")
def test_reproduce_writes_its_files_and_resumes(toy_file, tmp_path, monkeypatch):
    text = [tuple(line.split()) for line in ["OWLS HUNT MICE", "MICE HUNT", "OWLS", "MICE MICE"]]
    em = EmSettings(dim=2, iterations=1, passes=2)
    small = PaperSettings(None, 2, RnnSettings(hidden=4, epochs=1), clm25=em, clm50=em)
    monkeypatch.setattr(stanford, "QUICK", small)
    monkeypatch.setattr(stanford, "load_corpus", lambda: Corpus(text, text, text * 5))
    monkeypatch.setattr("clm_lite.experiments.jobs.MAX_WORKERS", 1)
    command = ["reproduce", "paper", "--quick", "--grammar", str(toy_file), "--out", str(tmp_path)]
    assert main(command) == 0
    table = pd.read_csv(tmp_path / "table1.csv", index_col="model")
    assert list(table.index) == ["3-gram KN", "5-gram KN", "RNN", *stanford.ROWS]
    assert (tmp_path / "figure5.png").read_bytes().startswith(b"\x89PNG")
    results = json.loads((tmp_path / "results.json").read_text())
    assert results.keys() == {*recorded("stanford"), "files_sha256"}
    assert min(results["no_tree"].values()) > 0

    lost, *kept = sorted(tmp_path.glob("cache/models/score_text*.safetensors"))
    lost.unlink()
    before = [path.stat().st_mtime_ns for path in kept]
    assert main(command) == 0
    assert lost.exists() and before == [path.stat().st_mtime_ns for path in kept]
    assert pd.read_csv(tmp_path / "table1.csv", index_col="model").equals(table)


@pytest.fixture(scope="module")
def real_file(reference_data):
    return reference_data / "stanford/englishPCFG.ser.gz"


@pytest.mark.slow
def test_the_real_grammar_parses_newspaper_text(reference_data, real_file):
    assert sha256(real_file.read_bytes()).hexdigest() == stanford_file.SHA256
    gold = clm_lite.read(*sorted(reference_data.glob("treebank/*.mrg"))).up_to(15).trees[::12]
    model = clm_lite.load(real_file)
    assert len(gold) > 30
    assert labelled_scores(gold, model.parse([one.words for one in gold])).f1 > 0.83
    parses = stanford.recorded_parses()
    assert dict(model.best_trees(next(iter(parses)).words, 2)) == pytest.approx(parses)
    [quoted] = model.parse(['"Oil (crude) fell," she said.'])
    assert '(`` ")' in str(quoted) and "(-LRB- -LRB-)" in str(quoted) and "(" in quoted.words
    [lower] = model.parse(["a baker fed the wolf ."])
    assert "(NN baker)" in str(lower) and "(NN wolf)" in str(lower)
    [whole] = model.parse(["AT&T paid 'em US$5 in the '80s."])
    assert all(leaf in str(whole) for leaf in ["(NNP AT&T)", "(PRP 'em)", "($ US$)", " '80s)"])


@pytest.fixture(scope="module")
def arrays():
    return load_file(str(files("clm_lite.experiments") / "stanford_run/rows.safetensors"))


def test_the_recorded_table_is_the_mean_of_the_recorded_sentences(arrays):
    run = recorded("stanford")
    assert run["settings"] == asdict(PaperSettings()) and not run["quick"]
    assert run["grammar_sha256"] == stanford_file.SHA256
    for name in stanford.ROWS:
        row = [run["table1"][name][column] for column in ("10", "20", "40")]
        assert arrays[f"{name}/losses"].mean(1)[:3] == pytest.approx(row, abs=1e-4)


@pytest.fixture(scope="module")
def trial(reference_data):
    lines = (reference_data / "rnnlm/test").read_text().splitlines()
    return paper_trial([tuple(line.split()) for line in lines if line.strip()], draws=10)


@pytest.mark.slow
@pytest.mark.parametrize("name", stanford.ROWS)
def test_a_sample_of_each_recorded_row_is_recomputed(real_file, trial, arrays, name):
    row = stanford.ROWS[name]
    parameters = {key: arrays[f"{name}/{key}"] for key in "XWu"} if row.energies else None
    chosen = [n for n, words in enumerate(trial.sentences) if 4 <= len(words) <= 9][::100]
    copies = [[text[n] for text in trial.copies[d]] for d in FIGURE_LEVELS for n in chosen]
    sentences = [trial.sentences[n] for n in chosen] + [
        words for draws in copies for words in draws
    ]
    tables = read_stanford(real_file)
    found = stanford.score_text(tables, row.lexicon, parameters, trial.sentences, sentences)
    clean, distorted = np.split(found["scores"], [len(chosen)])
    losses = clean - distorted.reshape(len(FIGURE_LEVELS), len(chosen), -1).mean(2)
    assert len(chosen) >= 3 and losses == pytest.approx(
        arrays[f"{name}/losses"][:, chosen], abs=1e-3
    )
