"""Saved models: they score as before, old files stay readable, and bad files are refused."""

import json
import pickle
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch

import clm_lite
from clm_lite._support.training import seeded
from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.baselines.rnn import Rnn
from clm_lite.batched.composers import PaperComposer, RichComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.factored import FactoredGrammar
from clm_lite.corpus import Vocabulary
from clm_lite.formats.model_file import NEWEST_FORMAT, read_record, write_record
from clm_lite.models.compositional import CompositionalModel
from clm_lite.toy import GRAMMAR, sample_text

# Written by each release, with what they gave then. Never write them again: a new format gets a
# new folder beside these.
SAVED_BY_RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*/*.model"))

SENTENCES = [*sample_text(8, seed=1), ("kids", "watch", "owls"), ("with",)]


def every_kind():
    words = Vocabulary(GRAMMAR.words)
    dense = CompositionalModel(words, DenseGrammar.from_grammar(GRAMMAR, words))
    with seeded(0), warnings.catch_warnings(action="ignore"):
        weights = torch.rand(10), torch.rand(len(words), 4), torch.rand(2, 2, 5, 3)
        factored = CompositionalModel(words, FactoredGrammar(*weights))
        shapes = [(len(words), 4), (4, 8), (4,), (4,), (2, 2, 4), (len(words),)]
        rich = RichComposer(*map(torch.randn, shapes))
        return {
            "unigram": KneserNey.train(sample_text(50), 1),
            "trigram": KneserNey.train([*sample_text(50), ("zoë", "<s>", '"')], 3),
            "rnn": Rnn(words, 5),
            "dense": dense,
            "factored": factored,
            "paper": replace(dense, composer=PaperComposer.random(len(words), 3)),
            "repaired": replace(factored, composer=rich, log_z=0.25, energy_limit=4),
        }


MODELS = every_kind()


@pytest.fixture
def path(tmp_path):
    write_record(tmp_path / "model", *MODELS["paper"].record())
    return tmp_path / "model"


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_scores_the_same_after_saving_and_loading(kind, path):
    write_record(path, *MODELS[kind].record())
    expected = MODELS[kind].score(SENTENCES)
    assert read_record(path)[0]["format"] == NEWEST_FORMAT
    with warnings.catch_warnings(action="ignore"):
        assert list(clm_lite.load(path).score(SENTENCES, unknown="class")) == list(expected)


class Summing(clm_lite.Composer):
    """The composer of format-2/own-composer.model."""

    def __init__(self, words, dim):
        super().__init__()
        self.vectors = torch.nn.Embedding(words, dim)
        self.energy = torch.nn.Linear(dim, 1)

    def leaves(self, ids):
        vectors = self.vectors(ids)
        return vectors, self.energy(vectors)[:, 0] / 10

    def compose(self, left, right):
        parents = torch.tanh(left + right)
        return parents, self.energy(parents)[:, 0] / 10


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", SAVED_BY_RELEASES, ids=lambda f: f"{f.parent.name}-{f.stem}")
def test_a_releases_file_stays_readable(file):
    record = json.loads(file.with_name("expected.json").read_text("utf-8"))
    expected = record["models"][file.name]
    model = clm_lite.load(file, composer=Summing if file.stem == "own-composer" else None)
    assert model.kind == expected["kind"]
    if "scores_by_run" in expected:  # a latent model is the mean of its runs
        expected["scores"] = torch.tensor(expected["scores_by_run"]).exp().mean(0).log().tolist()
    assert model.score(record["sentences"], unknown="class") == pytest.approx(
        expected["scores"], rel=1e-5
    )
    if "tree" in expected:
        assert str(model.parse(record["sentences"])[0]) == expected["tree"]


def test_a_file_cut_anywhere_is_refused(path):
    content = path.read_bytes()
    for size in range(0, len(content), 37):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match="cut short"):
            read_record(path)


@pytest.mark.parametrize("where", ["tensors", "words"])
def test_a_changed_byte_is_noticed(path, where):
    content = bytearray(path.read_bytes())
    content[-1 if where == "tensors" else content.index(b"birds")] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        read_record(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    safetensors.torch.save_file({}, path, {"clm-lite": json.dumps({"format": NEWEST_FORMAT + 1})})
    with pytest.raises(ValueError, match=f"format {NEWEST_FORMAT + 1}.*upgrade"):
        clm_lite.load(path)


def test_other_programs_tensors_are_refused(path):
    safetensors.torch.save_file({"weight": torch.zeros(2)}, path)
    with pytest.raises(ValueError, match="not a clm-lite model"):
        read_record(path)


def test_a_missing_part_is_refused(path):
    fields, tensors = MODELS["paper"].record()
    del tensors["composer.W"]
    write_record(path, fields, tensors)
    with pytest.raises(ValueError, match="do not make a model"):
        clm_lite.load(path)


def test_loading_runs_no_code(path, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    path.write_bytes(pickle.dumps(Touch()))
    for load in (read_record, clm_lite.load):
        with pytest.raises(ValueError, match="not a clm-lite model"):
            load(path)
    assert not (tmp_path / "ran").exists()


def test_a_missing_file_is_called_missing_whatever_class_is_given(tmp_path):
    with pytest.raises(FileNotFoundError):
        clm_lite.load(tmp_path / "mistyped.model", composer=Summing)
