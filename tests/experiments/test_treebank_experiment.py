"""``clm-lite reproduce treebank``, and the record of its full run."""

import json
from dataclasses import asdict
from hashlib import sha256

import pytest

from clm_lite.cli import main
from clm_lite.evaluation.labelled import labelled_scores
from clm_lite.experiments.results import recorded
from clm_lite.experiments.treebank import COUNTED, SAMPLE, TreebankExperiment, describe, short
from clm_lite.experiments.wsj import load_gold_trees


def test_the_record_is_of_todays_settings_and_the_development_trees_chose_them():
    run = recorded("treebank")
    experiment = TreebankExperiment()
    assert run["settings"] == asdict(experiment) and not run["quick"]
    chosen = max(run["development"], key=run["development"].get)
    assert experiment.candidates()[chosen] == experiment.rows()["product of runs"]


@pytest.mark.slow
def test_a_sample_of_the_record_comes_out_again(reference_data):
    run = recorded("treebank")
    gold = load_gold_trees(reference_data)
    train = gold.train + gold.development
    test = short(gold.test)
    assert run["corpus_sha256"] == sha256(repr(gold).encode()).hexdigest()
    assert run["trees"] == describe(train, test)
    for name in ["plain counts", COUNTED, "latent symbols"]:
        row = TreebankExperiment().rows()[name]
        found = row.parse(row.learn(train), test[SAMPLE])
        assert asdict(labelled_scores(test[SAMPLE], found)) == run["sample"][name], name


@pytest.mark.slow
def test_a_quick_run_writes_every_row_that_the_record_has_but_stanfords(reference_data, tmp_path):
    command = ["reproduce", "treebank", "--quick", "--data", reference_data, "--out", tmp_path]
    assert main(list(map(str, command))) == 0
    run = json.loads((tmp_path / "results.json").read_bytes())
    assert run["quick"] and run.keys() == {*recorded("treebank"), "files_sha256"}
    assert list(run["table"]) == list(recorded("treebank")["table"])[:-1]
