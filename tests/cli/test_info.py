"""``clm-lite info``. That a model can do what it lists is part of the contract test."""

import re
from functools import partial
from pathlib import Path
from runpy import run_path

import pytest
import torch

import clm_lite
from clm_lite import toy
from clm_lite.formats.model_file import read_record, write_record

pytestmark = pytest.mark.filterwarnings("ignore")

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXAMPLES = Path(__file__).parents[2] / "examples"
TEXT = toy.sample_text(60, max_words=6)
SIZE = f"60 sentences, {sum(map(len, TEXT))} words"


@pytest.fixture
def info(cli):
    def facts(model):
        outcome = cli("info", model)
        assert (outcome.status, outcome.err) == (0, "")
        return dict(
            re.fullmatch(r"( *\S.*?)  +(.*)", row).groups() for row in outcome.out.splitlines()
        )

    return facts


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-*/*.model")), ids=lambda p: p.stem)
def test_every_old_file_is_described(info, path):
    facts = info(path)
    assert facts["format"] == str(read_record(path)[0]["format"])
    assert facts["trained"] == "not recorded"
    if path.stem != "own-composer":
        model = clm_lite.load(path)
        assert (facts["kind"], facts["words"]) == (model.kind, str(len(model.words)))
        assert ("prose" in facts["reads"]) == model.reads_prose
        assert (facts["scores"] == "log probabilities") == model.normalized


def test_a_grammar_file_is_counted_as_it_was_written(info, pcfg):
    facts = info(pcfg)
    assert (facts["symbols"], facts["rules"], facts["words"]) == ("6", "15", "7")
    assert facts["other words"] == "make a sentence impossible"


def test_a_book_model_has_its_z_and_its_error(info):
    model = clm_lite.load("book:clm")
    facts = info("book:clm")
    assert (
        facts["log Z"]
        == f"{model.core.log_z:.4f}, with a standard error of {model.log_z_error:.4f}"
    )
    assert (facts["words"], facts["dim"], facts["composer"]) == ("2,063", "64", "rich")


def test_own_classes_are_named_and_not_needed(info, tmp_path):
    tied = run_path(str(EXAMPLES / "own_grammar.py"))["Tied"]

    class Scaled(clm_lite.Composer):
        def __init__(self, words, dim, scale=1):
            super().__init__()
            self.vectors = torch.nn.Parameter(torch.rand(words, dim) / scale)

        def leaves(self, ids):
            return self.vectors[ids], self.vectors[ids].sum(1)

        def compose(self, left, right):
            return left * right, (left * right).sum(1)

    grammar = clm_lite.train("pcfg", TEXT, grammar=tied, epochs=1, out=tmp_path / "pcfg")
    facts = info(tmp_path / "pcfg")
    assert facts["grammar"] == "your own: open it with load(path, grammar=Tied)"
    assert (facts["kind"], facts["scores"]) == ("pcfg", "log probabilities")
    assert (facts["phrase symbols"], facts["tags"]) == ("16", "32")

    members = [grammar, clm_lite.train("ngram", TEXT)]
    clm_lite.train("mixture", toy.sample_text(20, seed=1), models=members, out=tmp_path / "mixed")
    mixed = info(tmp_path / "mixed")
    assert (mixed["kind"], mixed["grammar"]) == ("mixture", facts["grammar"])
    assert float(mixed["weight 1 (pcfg)"]) + float(mixed["weight 2 (ngram)"]) == pytest.approx(1)

    options = {"composer": partial(Scaled, scale=9), "dim": 3, "epochs": 1, "paper": True}
    clm_lite.train("clm", TEXT, grammar=grammar, out=tmp_path / "clm", **options)
    facts = info(tmp_path / "clm")
    assert facts["composer"].endswith("load(path, composer=partial(Scaled, scale=9))")
    assert (facts["kind"], facts["dim"], facts["log Z"]) == ("clm", "3", "not estimated")
    assert (facts["  grammar"], facts["    grammar"], facts["    text"]) == ("pcfg", "Tied", SIZE)


def test_how_it_was_trained(info, tmp_path):
    clm_lite.train("ngram", TEXT, order=2, seed=7, out=tmp_path / "m")
    facts = info(tmp_path / "m")
    assert (facts["trained"], facts["order"], facts["  order"]) == ("by train ngram", "2", "2")
    assert (facts["  seed"], facts["  text"]) == ("7", SIZE)


def test_a_file_s_text_cannot_steer_a_terminal(cli, tmp_path):
    fields, tensors = read_record(FIXTURES / "format-1/ngram.model")
    fields["training"] = {"kind": "ngram", "options": {"\x1b[2J": "\x1b[2J\n"}}
    write_record(tmp_path / "m", fields, tensors)
    out = cli("info", tmp_path / "m").out
    assert out.count("[2J") == 2 and "\x1b" not in out


def test_what_is_no_model_is_refused(cli, text):
    cli("info", text).assert_refused("not a clm-lite model")
