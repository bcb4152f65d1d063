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
from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.batched.em import EmSettings
from clm_lite.batched.induce import InductionSettings
from clm_lite.experiments import fair
from clm_lite.experiments.cache import Remembered, billed, cached
from clm_lite.experiments.fingerprint import LAYERS, PACKAGE, fingerprint
from clm_lite.recipes.paper import add_paper_energies, induce_dictionary_grammar
from clm_lite.toy import sample_text

pytestmark = pytest.mark.filterwarnings("ignore:too little text")
TEXT = sample_text(10, max_words=4)
SETTINGS = InductionSettings(phrases=2, tags=2, passes=1)

TRAINER = """
from functools import cached_property, partial
from clm_lite.baselines.kneser_ney import KneserNey

EXTRA = 0

class Choice:
    _PRIVATE = 0

    @cached_property
    def _more(self):
        return 0

    def order(self):
        return 1

def helper(more=0):
    return Choice().order() + Choice._PRIVATE + Choice()._more + EXTRA + more

def make(bonus):
    def train(text, last):
        return KneserNey.train(text, helper() + bonus + last + 0)
    return train

trainer = partial(make(bonus=0), last=0)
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


@pytest.mark.parametrize(
    "part",
    ["+ 0", "EXTRA = 0", "more=0", "bonus=0", "last=0", "return 1", "_PRIVATE = 0", "return 0"],
)
def test_any_change_to_a_readers_trainer_trains_again(models, part):
    assert cached(from_a_cell(TRAINER), TEXT).order == 1
    changed = TRAINER.replace(part, part[:-1] + str(int(part[-1]) + 1))
    assert cached(from_a_cell(changed), TEXT).order == 2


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


@pytest.mark.parametrize(
    "name, value",
    [
        ("FALLBACK_DISCOUNTS", (0.25, 0.5, 0.75)),
        ("estimate_discounts", lambda counts, n: (0.25, 0.5, 0.75)),
        ("KneserNey.discount", property(lambda self: lambda ngram: 0.25)),
    ],
)
def test_a_change_to_the_library_in_memory_is_neither_missed_nor_kept(models, name, value):
    def taken():
        return cached(KneserNey.train, [("a",)], 1).taken[()]

    assert taken() == 1.0
    before = written(models)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"clm_lite.baselines.kneser_ney.{name}", value)
        assert taken() == 0.5
    assert taken() == 1.0 and written(models) == before


def test_every_folder_that_computes_is_hashed():
    folders = {path.parent.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py")}
    only_show = {"pictures", "display", "classroom", "cli"}
    computing = {folder for folder in folders if folder.split("/")[0] not in only_show}
    assert computing == {*LAYERS, "experiments"}


PROGRAM = """
import importlib
from clm_lite.experiments import fair, fingerprint

def show_key():
    importlib.reload(fingerprint)
    print(fingerprint.fingerprint(fair.train_grammar, fair.FairSettings()))

show_key()
for name in "display/tables inside batched/inside recipes/nce experiments/fair".split():
    with open(f"clm_lite/{name}.py", "a") as file:
        file.write("_PRIVATE = 1")
    show_key()
"""


@pytest.mark.slow
def test_keys_last_between_processes_until_source_that_computes_changes(tmp_path):
    skipped = shutil.ignore_patterns("*.model")
    shutil.copytree(Path(clm_lite.__file__).parent, tmp_path / "clm_lite", ignore=skipped)
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", PROGRAM]
    keys = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()
    assert keys[0] == keys[1] == fingerprint(fair.train_grammar, fair.FairSettings())
    assert len(set(keys[1:])) == 5
