"""``clm-lite reproduce paper --data``: the paper's experiment on a reader's corpus."""

import json
import warnings
from dataclasses import replace
from functools import partial

import pandas as pd
import pytest

import clm_lite
from clm_lite import toy
from clm_lite.batched.em import EmSettings
from clm_lite.batched.induce import InductionSettings
from clm_lite.cli import main
from clm_lite.corpus import Vocabulary
from clm_lite.experiments import jobs, own_corpus, paper
from clm_lite.experiments.download import Corpus
from clm_lite.experiments.own_corpus import read_corpus
from clm_lite.metrics import perplexity
from clm_lite.training.paper import induce_pcfg


def write(path, sentences):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(" ".join(words) + "\n" for words in sentences))
    return path


def numbered(name, count):
    return [(name, "says", str(number)) for number in range(count)]


@pytest.mark.parametrize(
    "names",
    [
        ["train", "valid", "test"],
        ["ptb.train.txt", "ptb.valid.txt", "ptb.test.txt"],
        ["Training/a.txt", "dev/a.txt", "TestSet/a.txt"],
    ],
)
def test_the_parts_are_found_by_their_names(tmp_path, names):
    parts = [numbered(name, 3) for name in "abc"]
    for name, sentences in zip(names, parts, strict=True):
        write(tmp_path / name, sentences)
    write(tmp_path / "train.py", [("import", "this")])
    corpus, _ = read_corpus(tmp_path, clm_lite.read)
    assert [corpus.train, corpus.valid, corpus.test] == parts


def test_one_text_is_split_without_loss_or_overlap(tmp_path):
    sentences = numbered("a", 200)
    corpus, sources = read_corpus(write(tmp_path / "all.txt", sentences), clm_lite.read)
    assert sorted(corpus.train + corpus.valid + corpus.test) == sorted(sentences)
    assert (len(corpus.valid), len(corpus.test)) == (18, 20)
    assert sources["test"].startswith("held out")


@pytest.mark.parametrize(
    "files, message",
    [
        ({"valid": "a", "test": "b"}, "nothing named train"),
        ({"train": "a", "valid": "b", "test": "a"}, "the same sentences"),
        ({"train": "a", "train2": "b"}, "could be the train text"),
        ({"train_test.txt": "a"}, "named both"),
        ({"inner/train": "a", "inner/test": "b"}, "lie deeper"),
        ({"all.txt": "a"}, "has 5 sentences, and it takes 100"),
    ],
)
def test_a_doubtful_folder_is_refused_in_one_line(tmp_path, capsys, files, message):
    for name, word in files.items():
        write(tmp_path / "data" / name, numbered(word, 5))
    out = tmp_path / "out"
    assert main(["reproduce", "paper", "--data", str(tmp_path / "data"), "--out", str(out)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not out.exists()


def test_the_tables_have_one_vocabulary_and_replace_only_their_own(tmp_path, monkeypatch, capsys):
    tiny = EmSettings(dim=2, iterations=1)
    grammar = InductionSettings(2, 3, passes=1)
    monkeypatch.setattr(
        paper, "QUICK", replace(paper.QUICK, grammar=grammar, clm25=tiny, clm50=tiny)
    )
    monkeypatch.setattr(jobs, "MAX_WORKERS", 1)
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path / "cache"))
    train = [*toy.sample_text(120, 0, 5), ("kids", "watch", "owls")]
    test = [*toy.sample_text(30, 1, 5), ("kids", "watch", "owls"), ("kids", "watch", "emus")]
    write(tmp_path / "data" / "train", train)
    write(tmp_path / "data" / "valid", toy.sample_text(10, 2, 5))
    write(tmp_path / "data" / "test", test)
    out = tmp_path / "out"
    command = ["reproduce", "paper", "--data", str(tmp_path / "data"), "--out", str(out), "--quick"]

    assert main(command) == 0
    assert "published" not in capsys.readouterr().out
    first, second = (pd.read_csv(out / f"table{n}.csv", index_col="model") for n in (1, 2))
    assert list(first.index) == list(paper.ROWS) and list(first) == ["ppl", "10", "20", "40"]
    assert list(second["40/10"]) == pytest.approx(list(first["40"] / first["10"]), rel=1e-4)
    assert json.loads((out / "results.json").read_text())["data"]["test"]["unknown words"] == 2
    trigram = clm_lite.train("ngram", train, order=3, min_count=2)
    expected = perplexity(trigram.score(test, unknown="class"), test)  # a plain unknown word
    assert first.loc["3-gram KN", "ppl"] == pytest.approx(expected, abs=0.001)
    assert (out / "figure5.png").read_bytes().startswith(b"\x89PNG")

    assert main(command) == 0
    assert main(["reproduce", "paper", "--out", str(out)]) == 1
    assert "is not from clm-lite reproduce paper --out" in capsys.readouterr().err
    (out / "table2.csv").write_text("my notes")
    assert main(command) == 1
    assert "table2.csv exists" in capsys.readouterr().err
    assert (out / "table2.csv").read_text() == "my notes"


def test_a_job_s_warning_reaches_the_caller_from_another_process():
    work = {"only": jobs.Job(1, partial(warnings.warn, "too little text"))}
    with pytest.warns(UserWarning, match="too little text"):
        jobs.run_jobs(work, "test", side_by_side=True)


def test_a_small_corpus_gets_the_passes_that_its_validation_text_asks_for(tmp_path, monkeypatch):
    small = paper.PaperSettings(grammar=InductionSettings(4, 6))
    monkeypatch.setattr(own_corpus, "PaperSettings", lambda: small)
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path))
    corpus = Corpus(toy.sample_text(100, 0, 5), toy.sample_text(30, 1, 5), test=[])
    settings = own_corpus.settings_for(corpus)
    vocabulary = Vocabulary.from_sentences(corpus.train)
    usual, chosen = (
        induce_pcfg(corpus.train, grammar, vocabulary).score(corpus.valid).sum()
        for grammar in [small.grammar, settings.grammar]
    )
    assert settings.grammar.passes > small.grammar.passes and chosen > usual
    assert settings.rnn.epochs.limit > small.rnn.epochs
