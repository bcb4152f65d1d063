"""A user's mixture: its weights, its members, and the way that it reads."""

from collections import Counter
from itertools import product
from pathlib import Path
from runpy import run_path

import nltk
import numpy as np
import pytest

import clm_lite
from clm_lite import UNKNOWN, toy
from clm_lite.grammar import Grammar
from clm_lite.models.mixture import Mixture

pytestmark = pytest.mark.filterwarnings("ignore:too little text", "error:model . was trained on")

TEXT = toy.sample_text(60, max_words=5)
UNSEEN = toy.sample_text(20, max_words=5, seed=1)


def coin(heads):
    """Its sentences are "a", with this probability, and "b"."""
    return Grammar({"S": 1.0}, {}, {("S", "a"): heads, ("S", "b"): 1 - heads})


def test_the_weights_are_those_that_make_the_text_likeliest():
    model = clm_lite.train("mixture", [["a"]] * 7 + [["b"]] * 3, models=[coin(0.9), coin(0.1)])
    assert model.core.weights == pytest.approx([0.75, 0.25])  # 0.75 * 0.9 + 0.25 * 0.1 = 0.7
    assert np.exp(model.score([["a"], ["b"]])) == pytest.approx([0.7, 0.3])


def test_the_command_fits_saves_and_beats_its_members(cli, write, tmp_path):
    members = [tmp_path / "ngram", tmp_path / "pcfg"]
    for path, options in zip(members, [{}, {"epochs": 3}], strict=True):
        clm_lite.train(path.name, TEXT, out=path, **options)
    unseen = write("unseen.txt", "\n".join(map(" ".join, UNSEEN)))
    done = cli("train", "mixture", unseen, "--models", *members, "--out", tmp_path / "m")
    assert done.status == 0
    mixed, *alone = (clm_lite.load(path).score(UNSEEN).sum() for path in [tmp_path / "m", *members])
    assert mixed > max(alone)
    cli("score", tmp_path / "m", unseen, "--max-words", 2).assert_refused("--max-words")


def test_a_grammar_that_rules_a_prefix_out_leaves_its_weight_to_the_others(write):
    one = clm_lite.load(write("1.pcfg", "S -> 'a' 'a' 'a' [.5] | 'b' [.5]"))
    other = clm_lite.load(write("2.pcfg", "S -> 'a' 'b' 'a' [.2] | 'a' 'b' 'b' [.8]"))
    model = clm_lite.Model(Mixture([one.core, other.core], np.array([0.5, 0.5])))
    expected = {"aaa": 0.375, "b": 0.25, "aba": 0.075, "abb": 0.3}
    strings = ["".join(letters) for n in (1, 2, 3) for letters in product("ab", repeat=n)]
    assert np.exp(model.core.score(list(map(tuple, strings)))) == pytest.approx(
        [expected.get(string, 0) for string in strings]
    )
    assert model.core.next_words([("a", "b")], "ab")[0] == pytest.approx([0.2, 0.8, 0])
    drawn = Counter(map("".join, model.generate(1000)))
    assert {key: n / 1000 for key, n in drawn.items()} == pytest.approx(expected, abs=0.05)


def test_it_reads_prose_as_its_members_do(write, tmp_path):
    prose = clm_lite.read(
        write("p.txt", "Owls sleep. Kids sing, and owls hoot. " * 3), format="prose"
    )
    members = [clm_lite.train("ngram", prose, order=order) for order in (1, 2)]
    clm_lite.train("mixture", ["Kids sleep."], models=members, out=tmp_path / "m")
    model = clm_lite.load(tmp_path / "m")
    assert model.reads_prose and model.unknown_words("Owls sing, and owls sleep.") == []


@pytest.mark.filterwarnings("ignore:.*unknown")
def test_grammars_from_trees_keep_their_classes_of_unknown_words():
    verbs = [f"{a}{b}ing" for a, b in product("bcdfgh", "aeiou")]
    trees = [nltk.Tree.fromstring(f"(S (NP (N owls)) (VP (V {verb})))") for verb in verbs]
    members = [clm_lite.train("pcfg", trees, vertical=n, min_count=2) for n in (1, 2)]
    model = clm_lite.train("mixture", ["owls singing"], models=members)
    assert model.as_read([("singing",)]) == members[0].as_read([("singing",)]) != [(UNKNOWN,)]
    scores = [each.score(["owls singing"])[0] for each in members]
    assert min(scores) - 1e-9 <= model.score(["owls singing"])[0] <= max(scores) + 1e-9
    assert model.generate(20).count(("owls", UNKNOWN)) > 15
    with pytest.raises(ValueError, match="model 2, the ngram, and model 1 read rare words"):
        ngram = clm_lite.train("ngram", trees, min_count=2)
        clm_lite.train("mixture", ["owls singing"], models=[members[0], ngram])


def test_a_member_of_a_readers_own_kind_is_loaded_with_that_class(tmp_path):
    Tied = run_path(str(Path(__file__).parents[2] / "examples/own_grammar.py"))["Tied"]
    members = [clm_lite.train("ngram", TEXT), clm_lite.train("pcfg", TEXT, grammar=Tied, epochs=1)]
    model = clm_lite.train("mixture", UNSEEN, models=members, out=tmp_path / "m")
    assert list(clm_lite.load(tmp_path / "m", grammar=Tied).score(TEXT)) == list(model.score(TEXT))


@pytest.mark.parametrize(
    "models, phrase",
    [
        (None, "two models or more"),
        ([coin(0.5)], "two models or more"),
        ([coin(0.5), toy.GRAMMAR], "model 2, the pcfg, and model 1 differ in .* same --min-count"),
        ([toy.GRAMMAR, toy.GRAMMAR.as_dictionary()], "model 2, the cfg, gives no probability"),
        (["book:clm", "book:lstm"], "model 1, the clm, .* the pcfg that it was trained on"),
        ([coin(0.5), coin(0.1)], "every model rules out"),
    ],
)
@pytest.mark.filterwarnings("ignore:.* unknown to the model")
def test_what_cannot_be_mixed_is_refused(models, phrase):
    with pytest.raises(ValueError, match=phrase):
        clm_lite.train("mixture", UNSEEN, models=models)


def test_the_members_own_text_gets_a_warning():
    members = [clm_lite.train("ngram", TEXT, order=order) for order in (1, 2)]
    with pytest.warns(UserWarning, match="text that none has seen"):
        clm_lite.train("mixture", TEXT, models=members)
