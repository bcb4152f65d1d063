"""A model is trained again whenever its data, its settings or the code behind it change."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch

import clm_lite
from clm_lite._support.files import write_atomically
from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.batched.em import EmSettings
from clm_lite.batched.induce import InductionSettings
from clm_lite.experiments import cache, fair
from clm_lite.experiments.cache import Remembered, billed, cached, fingerprint
from clm_lite.toy import sample_text
from clm_lite.training.paper import add_paper_energies, induce_dictionary_grammar

pytestmark = pytest.mark.filterwarnings("ignore:too little text")
TEXT = sample_text(10, max_words=4)
SETTINGS = InductionSettings(phrases=2, tags=2, passes=1)

TRAINER = """
from clm_lite.baselines.kneser_ney import KneserNey

ORDER = 1

def trainer(text):
    return KneserNey.train(text, ORDER)
"""


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("CLM_CACHE_DIR", str(tmp_path))
    return tmp_path / "models"


def from_a_cell(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["trainer"]


def written(models):
    return {path: path.stat().st_ino for path in models.glob("*.safetensors")}


def test_only_new_calls_and_damaged_files_are_trained(models):
    def trains(text):
        before = written(models)
        assert cached(KneserNey.train, text, 1).order == 1
        return written(models) != before

    assert trains(TEXT)
    assert not trains([tuple(" ".join(words).split()) for words in TEXT])  # equal, but not the same
    [path] = written(models)
    path.write_bytes(path.read_bytes()[:-5])
    assert trains(TEXT) and trains(TEXT[1:])


def test_a_call_is_billed_for_the_time_that_it_first_took(models):
    with billed() as first:
        cached(induce_dictionary_grammar, TEXT, SETTINGS)
    with billed() as second:
        cached(induce_dictionary_grammar, TEXT, SETTINGS)
    assert first == second and len(first) == 1


def test_a_readers_trainer_is_run_every_time(models):
    assert cached(from_a_cell(TRAINER), TEXT).order == 1
    assert cached(from_a_cell(TRAINER.replace("= 1", "= 2")), TEXT).order == 2
    assert not written(models)


def test_a_trainer_may_use_the_public_functions(models):
    source = "import clm_lite\ndef trainer(text): return clm_lite.train('ngram', text, order=1)"
    found = [cached(from_a_cell(s), TEXT) for s in (source, source, source.replace("=1", "=2"))]
    assert [model.core.order for model in found] == [1, 1, 2]


class OwnSettings(InductionSettings):
    pass


def test_what_the_hash_cannot_cover_has_no_key():
    assert fingerprint(SETTINGS, partial(KneserNey.train, order=2))
    for value in [OwnSettings(), from_a_cell, lambda: 0, Path("text.txt"), [{"deep": written}]]:
        assert fingerprint(SETTINGS, value) is None


def test_a_tensor_is_keyed_by_its_numbers_shape_and_type():
    table = torch.arange(6.0).view(2, 3)
    assert fingerprint(table) == fingerprint(table.T.contiguous().T) is not None
    others = [table, table + 1, table.view(3, 2), table.double()]
    assert len({fingerprint(other) for other in others}) == 4


def test_energies_and_scores_are_keyed_by_the_grammar_under_them(models):
    for seed in [0, 1, 0]:
        grammar = cached(induce_dictionary_grammar, TEXT, replace(SETTINGS, seed=seed))
        model = cached(add_paper_energies, grammar, TEXT, EmSettings(dim=2, iterations=1))
        assert Remembered(model).score(TEXT).tolist() == model.score(TEXT).tolist()
    for name in ["add_paper_energies", "_score"]:
        assert len(list(models.glob(f"{name}-*.safetensors"))) == 2


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A small library, as the cache finds it on starting."""
    for name in ["inside.py", "batched/inside.py", "display/plots.py"]:
        write_atomically(tmp_path / name, "x = 0")
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    monkeypatch.setattr(cache, "_SOURCE", cache._hash_source())
    return tmp_path


@pytest.mark.parametrize("name", ["inside.py", "batched/inside.py", "new/deeper/file.py", None])
def test_a_change_to_any_folder_stops_the_cache_and_gives_new_keys_after_a_restart(package, name):
    before = fingerprint(SETTINGS)
    if name:
        write_atomically(package / name, "x = 1")
    else:
        (package / "batched").rename(package / "renamed")
    assert fingerprint(SETTINGS) is None
    cache._SOURCE = cache._hash_source()
    assert fingerprint(SETTINGS) not in (None, before)


def test_a_change_to_what_only_shows_results_keeps_the_keys(package):
    before = fingerprint(SETTINGS)
    (package / "display/plots.py").write_text("x = 1")
    (package / ".#inside.py").symlink_to("an editor's lock")
    assert fingerprint(SETTINGS) == before is not None


PROGRAM = """
from clm_lite.experiments import cache, fair
print(cache.fingerprint(fair.fair_corpus, fair.FairSettings()))
"""


@pytest.mark.slow
def test_keys_last_between_processes_and_copies_of_the_library(tmp_path):
    skipped = shutil.ignore_patterns("*.model")
    shutil.copytree(Path(clm_lite.__file__).parent, tmp_path / "clm_lite", ignore=skipped)
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM]
    key = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()
    assert key == fingerprint(fair.fair_corpus, fair.FairSettings())
