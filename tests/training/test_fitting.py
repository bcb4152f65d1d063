"""Fitting the weights of a user's grammar, and saving a model as rules."""

from collections import Counter
from dataclasses import replace
from math import exp
from pathlib import Path
from random import Random
from runpy import run_path

import nltk
import numpy as np
import pytest
from listing import all_parses

import clm_lite
from clm_lite import Limits, toy
from clm_lite._support.training import seeded
from clm_lite.batched.induce import random_grammar
from clm_lite.corpus import Vocabulary
from clm_lite.formats.notation import Item
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.models.compositional import CompositionalModel
from clm_lite.training.rules import SMOOTHING

ROOT = Path(__file__).parents[2]
Tied = run_path(str(ROOT / "examples/own_grammar.py"))["Tied"]
TEXT = toy.sample_text(60, max_words=5)
WORDS = Vocabulary(toy.GRAMMAR.words)
VERBS = """\
S -> NP VP
VP -> V | V NP
NP -> 'owls' | 'mice'
V -> 'sleep' | 'hunt'
"""
VERB_TEXT = ["owls sleep", "owls hunt mice"] * 50


def nltk_weights(path):
    grammar = nltk.PCFG.fromstring(path.read_text("utf-8"))
    return {str(rule).rpartition(" [")[0]: rule.prob() for rule in grammar.productions()}


@pytest.mark.parametrize("kind", ["pcfg", "clm"])
def test_a_rule_under_a_unary_chain_keeps_one_weight(write, kind, quick_energies):
    """No verb stands alone as "hunt" in the text, but a verb is a verb wherever it stands."""
    options = {"dim": 2, "epochs": 1} if kind == "clm" else {}
    model = clm_lite.train(kind, VERB_TEXT, grammar=write("g.cfg", VERBS), **options)
    [score] = model.core.grammar_alone().score([("owls", "hunt")])
    assert exp(score) == pytest.approx(2 / 3 * 1 / 2 * 1 / 2, rel=1e-3)


def random_rules(random):
    """Long rules, words among symbols, and unary chains that meet again but form no cycle."""
    a, b = Item("a", True), Item("b", True)
    sides = {"S": [(Item("A"),), (Item("B"),)], "A": [(Item("B"),), (a,)], "B": [(a,), (b,)]}
    items = [a, b, *map(Item, "SAB")]
    rules = {}
    for parent, rights in sides.items():
        rights = sorted({*rights, *(tuple(random.choices(items, k=k)) for k in (2, 3))})
        draws = [random.uniform(0.1, 1) for _ in rights]
        rules |= {(parent, right): x / sum(draws) for right, x in zip(rights, draws, strict=True)}
    return rules


def rules_in(tree):
    for phrase, _ in tree.phrases():
        children = phrase.children
        items = [Item(c.label) if isinstance(c, ParseTree) else Item(c, True) for c in children]
        yield phrase.label, tuple(items)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(10))
def test_a_pass_counts_the_rules_of_every_parse(write, seed):
    random = Random(seed)
    rules = random_rules(random)
    lines = [
        f"{A} -> {' '.join(repr(i.name) if i.is_word else i.name for i in right)} [{weight}]"
        for (A, right), weight in rules.items()
    ]
    text = [tuple(random.choices("ab", k=length)) for length in (1, 2, 2, 3, 3, 4)]
    counts = Counter(dict.fromkeys(rules, SMOOTHING))
    for parses in (all_parses(rules, words) for words in text):
        for tree, weight in parses.items():
            for rule in rules_in(tree):
                counts[rule] += weight / sum(parses.values())
    totals = {A: sum(n for rule, n in counts.items() if rule[0] == A) for A in "SAB"}

    model = clm_lite.train("pcfg", text, grammar=write("g.pcfg", "\n".join(lines)), epochs=1)
    assert model.core.form.long_rules() == pytest.approx(
        {r: counts[r] / totals[r[0]] for r in rules}
    )


def test_a_cfg_is_fitted_until_it_converges(write):
    """A count of parses is above any probability, so it must not be the score to beat."""
    rules = "S -> A | B\nA -> 'a' | 'b'\nB -> 'b' | 'c' | S S"
    text = ["a b", "b b b", "b", "c", "a a c b", "b a"]
    halves = "S -> A [.5] | B [.5]\nA -> 'a' [.5] | 'b' [.5]\n"
    thirds = f"B -> 'b' [{1 / 3}] | 'c' [{1 / 3}] | S S [{1 / 3}]"
    from_cfg = clm_lite.train("pcfg", text, grammar=write("g.cfg", rules))
    from_pcfg = clm_lite.train("pcfg", text, grammar=write("g.pcfg", halves + thirds))
    assert from_cfg.score(text) == pytest.approx(from_pcfg.score(text))


def test_the_command_writes_the_users_rules_with_their_new_weights(cli, write, tmp_path):
    grammar = "S -> 'oh' A 'no' B [.5] | C [.5]\nA -> B [1]\nB -> 'x' [.5] | \"y's\" [.5]\n"
    grammar += "C -> 'p' [.9] | 'q' [.1]"
    text = write("t.txt", "oh x no x\noh x no y's\n" * 500)
    out = tmp_path / "fitted.pcfg"
    for _ in range(2):  # the second run replaces the first one's file
        done = cli("train", "pcfg", text, "--grammar", write("g.pcfg", grammar), "--out", out)
        assert done.status == 0
    expected = {"S -> 'oh' A 'no' B": 1, "S -> C": 0, "A -> B": 1, "B -> 'x'": 0.75}
    expected |= {'B -> "y\'s"': 0.25, "C -> 'p'": 0.9, "C -> 'q'": 0.1}  # the text never uses C
    assert nltk_weights(out) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("was_saved", [False, True])
def test_a_typed_or_edited_grammar_is_never_replaced(cli, pcfg, text, tmp_path, was_saved):
    if was_saved:
        clm_lite.load(pcfg).save(tmp_path / "saved.pcfg")
        pcfg.write_bytes((tmp_path / "saved.pcfg").read_bytes().replace(b"kids", b"cubs"))
    before = pcfg.read_bytes()
    cli("train", "pcfg", text, "--grammar", pcfg, "--out", pcfg).assert_refused("another name")
    assert pcfg.read_bytes() == before


MODELS = {
    "typed": lambda: clm_lite.load(ROOT / "examples/data/birds.pcfg"),
    "several roots": lambda: clm_lite.load(toy.GRAMMAR),
    "fitted": lambda: clm_lite.train("pcfg", TEXT, grammar=toy.GRAMMAR, epochs=2),
    "induced": lambda: clm_lite.train("pcfg", TEXT, epochs=1),
    "own kind": lambda: clm_lite.Model(
        CompositionalModel.normalizing(WORDS, random_grammar(Tied, len(WORDS), 3, 4)), Limits()
    ),
    "format 1": lambda: clm_lite.load(ROOT / "tests/fixtures/format-1/written-pcfg.model"),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODELS)
def test_saved_rules_give_the_models_scores(name, tmp_path):
    with seeded(0):
        model = MODELS[name]()
    model.save(tmp_path / "g.pcfg")
    assert nltk_weights(tmp_path / "g.pcfg")
    sentences = ["fish", "garden birds", "kids watch birds", "kids watch zebras"]
    scores = model.score(sentences)
    assert np.isfinite(scores).any()
    assert clm_lite.load(tmp_path / "g.pcfg").score(sentences) == pytest.approx(scores, rel=1e-6)


def test_tensors_that_have_left_their_rules_weights_are_what_is_saved(write, tmp_path):
    """Model files may hold such a pair."""
    grammar = write("g.cfg", VERBS)
    model = clm_lite.train("pcfg", VERB_TEXT, grammar=grammar)
    other = clm_lite.train("pcfg", ["mice hunt"], grammar=grammar)
    model = clm_lite.Model(replace(model.core, form=other.core.form))
    model.save(tmp_path / "g.pcfg")
    found = clm_lite.load(tmp_path / "g.pcfg").score(VERB_TEXT[:2])
    assert found == pytest.approx(model.score(VERB_TEXT[:2]))


def test_a_name_that_nltk_cannot_read_is_spelled_out(write, tmp_path):
    rules = "S -> PRP$ PRP_DOLLAR_SIGN N' [1]\nPRP$ -> 'a' [1e-7] | 'b' [0.9999999]\n"
    model = clm_lite.load(write("g.pcfg", rules + "PRP_DOLLAR_SIGN -> 'c' [1]\nN' -> 'd' [1]"))
    model.save(tmp_path / "out.pcfg")
    assert nltk_weights(tmp_path / "out.pcfg")["PRP_DOLLAR_SIGN_ -> 'a'"] == 1e-7
    assert "# N_APOSTROPHE stands for N'" in (tmp_path / "out.pcfg").read_text()
    assert clm_lite.load(tmp_path / "out.pcfg").score(["a c d"]) == model.score(["a c d"])


@pytest.mark.filterwarnings("ignore")
def test_a_saved_grammar_still_reads_prose(write, tmp_path):
    prose = clm_lite.read(write("t.txt", "Kids fish. Kids sleep."), format="prose")
    grammar = write("g.cfg", "S -> 'Kids' V '.'\nV -> 'fish' | 'sleep'")
    model = clm_lite.train("pcfg", prose, grammar=grammar, out=tmp_path / "g.pcfg")
    nltk.PCFG.fromstring((tmp_path / "g.pcfg").read_text())
    for reader in (model, clm_lite.load(tmp_path / "g.pcfg")):
        assert exp(reader.score(["Kids fish."])[0]) == pytest.approx(0.5)


def test_a_cfg_is_saved_without_weights(write, tmp_path):
    model = clm_lite.load(write("g.cfg", VERBS))
    model.save(tmp_path / "out.cfg")
    saved = nltk.CFG.fromstring((tmp_path / "out.cfg").read_text())
    assert set(saved.productions()) == set(nltk.CFG.fromstring(VERBS).productions())
    with pytest.raises(ValueError, match="not probabilities"):
        model.save(tmp_path / "out.pcfg")


@pytest.mark.parametrize(
    "arguments, name, reason",
    [
        (["ngram"], "x.pcfg", "only a pcfg"),
        (["lstm"], "X.PCFG.txt", "only a pcfg"),
        (["clm"], "x.pcfg", "only a pcfg"),
        (["pcfg", "--paper"], "x.pcfg", "not probabilities"),
        (["pcfg", "--syntax"], "x.pcfg", "shapes and endings"),
        (["pcfg", "--max-rules", 1000], "x.pcfg", "--max-rules"),
        (["pcfg", "--min-count", 1], "x.pcfg", "both kinds of quote"),
        (["pcfg"], "x.cfg", "need a .pcfg"),
    ],
)
def test_what_rules_cannot_hold_is_refused_before_training(
    cli, write, tmp_path, monkeypatch, arguments, name, reason
):
    monkeypatch.delattr("clm_lite.training.train.interruptible")
    text = write("t.txt", "owls sleep\nowls sleep\nowls 5'9\"\n")
    kind, *options = arguments
    cli("train", kind, text, *options, "--out", tmp_path / name).assert_refused(name, reason)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["book:lstm", "book:syntax", "book:paper", "book:pcfg"])
def test_save_never_puts_a_binary_file_under_a_grammars_name(name, tmp_path):
    with pytest.raises(ValueError, match="cannot hold this model.*x.model"):
        clm_lite.load(name).save(tmp_path / "x.pcfg")
    assert not list(tmp_path.iterdir())
