"""``clm-lite reproduce treebank``, and the record of its full run."""

import json
from dataclasses import asdict
from hashlib import sha256
from math import log

import pytest

from clm_lite.classroom.checks import parse_tree
from clm_lite.cli import main
from clm_lite.evaluation.labelled import labelled_scores
from clm_lite.experiments.results import recorded
from clm_lite.experiments.treebank import (
    COMPOSERS,
    COUNTED,
    Row,
    TreebankExperiment,
    by_max_rule,
    forest_of,
    short,
)
from clm_lite.experiments.treebank_energies import Energies, EnergySettings, Example
from clm_lite.experiments.treebank_report import SAMPLE, describe
from clm_lite.experiments.wsj import load_gold_trees
from clm_lite.treebank.history import History

# Only the preposition tells these apart, and a counted grammar cannot see it from the verb phrase.
ATTACHMENTS = [
    parse_tree("(VP (V watch) (NP (N flocks)) (PP (P with) (N birds)))"),
    parse_tree("(VP (V watch) (NP (NP (N flocks)) (PP (P of) (N birds))))"),
]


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


@pytest.mark.parametrize("kind", COMPOSERS.values(), ids=COMPOSERS)
def test_energies_learn_an_attachment_that_the_grammar_cannot(kind):
    row = Row(History())
    parser = row.learn(ATTACHMENTS)
    forests = [forest_of(parser, tree) for tree in ATTACHMENTS]
    assert list(map(by_max_rule, forests)) != ATTACHMENTS

    examples = [
        Example(tree.words, forest.split_posteriors(), row.history.to_binary(tree))
        for tree, forest in zip(ATTACHMENTS, forests, strict=True)
    ]
    settings = EnergySettings(dim=8, rank=2, min_count=1, dropout=0.0, rate=0.05, epochs=20)
    energies = Energies(examples, kind, settings, seed=0)
    for tree, forest in zip(ATTACHMENTS, forests, strict=True):
        assert by_max_rule(energies.apply(forest, tree.words)) == tree

    # With no energies, the loss is minus the log posterior of the gold tree's one open choice.
    neutral = kind.neutral(len(energies.vocabulary), 8, 2)
    for example, is_helper in zip(examples, [1, 0], strict=True):
        posterior = example.posteriors[is_helper, 1, 2, 4]
        assert energies.loss([example], neutral).item() == pytest.approx(-log(posterior), abs=0.01)


@pytest.mark.slow
def test_a_quick_run_writes_every_row_that_the_record_has_but_stanfords(reference_data, tmp_path):
    command = ["reproduce", "treebank", "--quick", "--data", reference_data, "--out", tmp_path]
    assert main(list(map(str, command))) == 0
    run = json.loads((tmp_path / "results.json").read_bytes())
    assert run["quick"] and run.keys() == {*recorded("treebank"), "files_sha256"}
    assert list(run["table"]) == list(recorded("treebank")["table"])[:-1]
