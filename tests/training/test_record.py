"""``Model.training`` says how a model was trained, and nothing of the machine that trained it."""

import json
from importlib.metadata import version

import numpy as np
import pytest

import clm_lite
from clm_lite import toy

pytestmark = pytest.mark.filterwarnings("ignore:too little text")

TEXT = ["owls sleep", "owls sleep well", "kids sleep"]


def test_it_has_the_options_that_were_given_and_is_saved(tmp_path):
    options = {"dim": np.int64(2), "epochs": 1, "valid": TEXT[:1], "min_count": 1}
    model = clm_lite.train("rnn", TEXT, seed=3, out=tmp_path / "m", **options)
    assert model.training == {
        "kind": "rnn",
        "options": {"dim": 2, "epochs": 1, "min_count": 1, "valid": {"sentences": 1, "words": 2}},
        "seed": 3,
        "text": {"sentences": 3, "words": 7},
        "version": version("clm-lite"),
    }
    assert clm_lite.load(tmp_path / "m").training == model.training


def test_a_given_grammar_is_described_and_its_file_is_not_named(write, tmp_path):
    text = write("secret.txt", "\n".join(map(" ".join, toy.sample_text(5, max_words=4))))
    clm_lite.load(toy.GRAMMAR).save(tmp_path / "secret.pcfg")
    pcfg = clm_lite.train("pcfg", text, grammar=tmp_path / "secret.pcfg", epochs=1)
    assert pcfg.training["options"] == {"epochs": 1, "grammar": {"kind": "pcfg"}}
    clm = clm_lite.train("clm", text, grammar=pcfg, paper=True, epochs=1, composer="rich")
    options = {"epochs": 1, "paper": True, "composer": "rich", "grammar": pcfg.training}
    assert clm.training["options"] == options
    assert "secret" not in json.dumps(clm.training)
