"""Generating within a grammar's language, against listings of small languages."""

from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest
from hypothesis import assume, given, settings
from strategies import WORDS, grammars

import clm_lite
from clm_lite import Limits, brute_force, toy
from clm_lite.corpus import END
from clm_lite.grammar import Grammar
from clm_lite.language import Language, shortest_lengths
from clm_lite.models.obeying import Mask, language_of, weigh_sentences
from clm_lite.particles import run_particles, run_prefixes, shares, thin
from clm_lite.prefix import word_scores

pytestmark = pytest.mark.filterwarnings("ignore")

TEXT = toy.sample_text(80, max_words=6)
FINITE = "S -> N | N V N | N 'with' N\nN -> 'kids' | 'fish'\nV -> 'watch' | 'fish'"
NOUNS = ["kids", "fish"]
SENTENCES = [(noun,) for noun in NOUNS] + list(product(NOUNS, ["watch", "fish", "with"], NOUNS))


@settings(max_examples=40)
@given(grammars())
def test_a_word_is_allowed_just_if_the_prefix_chart_gives_it_weight(grammar):
    assume(any(grammar.start[A] for A in shortest_lengths(grammar)))
    language = Language(grammar)
    light = {rule: weight / 100 for rule, weight in grammar.binary.items()}  # for a finite total
    weighted = Grammar(grammar.start, light, grammar.lexical)
    for words in (words for n in (1, 2, 3) for words in product(WORDS, repeat=n)):
        has_weight = word_scores(weighted, words)[-2] > -np.inf
        assert (words[-1] in language.next_words(words[:-1])) == has_weight
        is_sentence = bool(brute_force.parses(grammar, words))
        assert (END in language.next_words(words)) == is_sentence
        assert len(words) >= language.shortest or not is_sentence


def two_sentences(prefix):
    steps = {(): {"kids": 0.8, "birds": 0.2}, ("kids",): {"fly": 0.05}, ("birds",): {"fly": 0.8}}
    return steps.get(prefix, {END: 1.0})


@pytest.mark.parametrize("resampling", [False, True])
def test_weights_turn_the_masked_distribution_into_the_target(resampling):
    particles = run_particles(two_sentences, 4000, Random(0), resampling=resampling)
    is_birds = [particle.words == ("birds", "fly") for particle in particles]
    assert np.dot(shares(particles), is_birds) == pytest.approx(0.8, abs=0.03)
    assert np.mean(is_birds) == pytest.approx(0.8 if resampling else 0.2, abs=0.03)


def test_thinning_fills_the_room_and_keeps_each_weight_on_average():
    prefixes = {("a",): 8.0, ("b",): 2.0, ("c",): 1.0, ("d",): 0.5, ("e",): 0.5}
    random = Random(0)
    runs = [thin(prefixes, 3, random) for _ in range(2000)]
    assert {len(kept) for kept in runs} == {3}
    assert {(kept[("a",)], kept[("b",)]) for kept in runs} == {(8, 2)}
    means = {prefix: np.mean([kept.get(prefix, 0) for kept in runs]) for prefix in prefixes}
    assert means == pytest.approx(prefixes, abs=0.08)  # 4 standard errors


def test_distinct_prefixes_are_exact_while_they_fit():
    found = run_prefixes(two_sentences, 2, Random(0))
    assert found == pytest.approx({("kids", "fly"): 0.04, ("birds", "fly"): 0.16})
    assert run_prefixes(two_sentences, 2, Random(0), max_words=1) == {}


def target(model, sentences):
    """The model's probabilities, given that the sentence is one of these."""
    scores = model.score(sentences, unknown="class")
    return dict(zip(sentences, np.exp(scores - np.logaddexp.reduce(scores)), strict=True))


def distance(drawn, expected):
    """The total variation between some draws and a distribution."""
    counts = Counter(drawn)
    return sum(abs(counts[s] / len(drawn) - expected.get(s, 0)) for s in {*drawn, *expected}) / 2


def alternatives(**words_of):
    return "".join(f"\n{tag} -> {word!r}" for tag in words_of for word in words_of[tag].split())


def counted(**options):
    return clm_lite.train("pcfg", clm_lite.load(toy.GRAMMAR).parse(TEXT), **options)


KINDS = {
    "unigram": lambda: clm_lite.train("ngram", TEXT, order=1),
    "ngram": lambda: clm_lite.train("ngram", TEXT),
    "rnn": lambda: clm_lite.train("rnn", TEXT, dim=8, epochs=1),
    "induced": lambda: clm_lite.train("pcfg", TEXT, epochs=1),
    "written": lambda: clm_lite.load(toy.GRAMMAR),
    "history": lambda: counted(horizontal=1, vertical=2),
}


@pytest.mark.parametrize("kind", KINDS)
def test_samples_follow_the_model_given_the_language(kind, write):
    model = KINDS[kind]()
    grammar = write("g.cfg", FINITE)
    assert distance(model.generate(5000, grammar=grammar), target(model, SENTENCES)) < 0.03
    assert model.generate(9, 1, grammar=grammar) == model.generate(9, 1, grammar=grammar)


@pytest.mark.parametrize("kind", KINDS)
def test_next_words_agree_with_word_scores(kind):
    model = KINDS[kind]()
    words = ("with", "kids", "fish")
    for prefixes in [[()], [("kids",), ("fish",)], [("kids", "feed", "fish"), toy.SENTENCE[:3]]]:
        found = model.core.next_words(prefixes, words)
        for prefix, row in zip(prefixes, found, strict=True):
            scores = [model.word_scores((*prefix, word))[-2] for word in words]
            assert row[:-1] == pytest.approx(np.exp(scores), rel=1e-4)
            if prefix:
                assert row[-1] == pytest.approx(np.exp(model.word_scores(prefix)[-1]), rel=1e-4)


@pytest.mark.parametrize("name", ["book:lstm", "book:transformer", "book:syntax"])
def test_the_books_models_are_followed_whatever_the_first_word(name, write):
    slots = {"V": "need have take", "A": "big new old", "N": "job car house"}
    rules = "S -> 'we' V 'a' A N | 'thank' 'you' | 'good' 'morning'" + alternatives(**slots)
    verbs, adjectives, nouns = map(str.split, slots.values())
    sentences = [("thank", "you"), ("good", "morning")]
    sentences += product(["we"], verbs, ["a"], adjectives, nouns)
    model = clm_lite.load(name)
    if name == "book:syntax":  # it has read only newspapers
        rules = rules.replace("'thank'", "'so'")
        sentences[0] = ("so", "you")
    drawn = model.generate(2000, grammar=write("g.cfg", rules))
    assert distance(drawn, target(model, sentences)) < 0.05


def test_a_rare_start_is_found_among_many_likelier_ones_that_lead_nowhere(write):
    """Far more than 200 prefixes outweigh "excuse me", but each has many words still to pay for."""
    lstm = clm_lite.load("book:lstm")
    as_first = lstm.core.next_words([()], lstm.words)[0, :-1]
    common = " ".join(lstm.words[n] for n in np.argsort(-as_first)[:100])
    rules = "S -> 'excuse' 'me' |" + " W" * 20 + alternatives(W=common)
    grammar = clm_lite.load(write("g.cfg", rules))
    assert {lstm.generate(1, seed, grammar=grammar)[0] for seed in range(2)} == {("excuse", "me")}


def test_a_recursive_language_is_followed_when_its_prefixes_do_not_fit(write):
    nouns = ["kids", "birds", "fish", "garden"]
    grammar = write("g.cfg", "S -> N | S N" + alternatives(N=" ".join(nouns)))
    model = clm_lite.train("ngram", TEXT, order=1)
    model.limits = Limits(words=6)
    expected = target(model, [s for n in range(1, 7) for s in product(nouns, repeat=n)])
    drawn = model.generate(3000, grammar=grammar, particles=20)
    for feature in (len, lambda words: words[:2]):
        shares = Counter()
        for words, p in expected.items():
            shares[feature(words)] += p
        assert distance(list(map(feature, drawn)), shares) < 0.05


def test_a_thinned_run_weighs_each_sentence_rightly_on_average(write):
    model = clm_lite.train("ngram", TEXT)
    language = language_of(clm_lite.load(write("g.cfg", FINITE)).core.form)
    mask = Mask(model.core, model._spelling, language)
    random = Random(0)
    runs = [weigh_sentences(mask, 3, random, 9) for _ in range(1000)]
    runs = [{found.words: found.log_weight for found in run} for run in runs]
    weights = np.exp([[run.get(words, -np.inf) for words in SENTENCES] for run in runs])
    errors = weights.mean(0) - np.exp(model.score(SENTENCES))
    assert (weights == 0).any()
    assert (abs(errors) <= 4 * weights.std(0) / 1000**0.5 + 1e-12).all()


def test_draws_from_a_huge_language_do_not_repeat(write):
    grammar = write("g.cfg", "S ->" + " N" * 20 + alternatives(N="kids birds fish garden"))
    assert len(set(KINDS["unigram"]().generate(400, grammar=grammar))) == 400


def test_a_sentence_too_unlikely_for_a_float_is_drawn(write):
    model = clm_lite.train("ngram", TEXT)
    model.limits = Limits(words=250)
    sentence = ("with",) * 250
    assert np.exp(model.score([sentence])) == 0
    assert model.generate(grammar=write("g.cfg", "S ->" + " 'with'" * 250)) == [sentence]


def test_one_particle_is_plain_masking(write):
    model = clm_lite.load(write("m.pcfg", "S -> 'a' 'x' [0.04] | 'a' 'y' [0.76] | 'b' 'x' [0.2]"))
    drawn = model.generate(1000, grammar=write("g.cfg", "S -> 'a' 'x' | 'b' 'x'"), particles=1)
    assert distance(drawn, {("a", "x"): 0.8, ("b", "x"): 0.2}) < 0.05


@pytest.mark.parametrize("word", ["zzqxing", "1987", "didn't", "price,", ","])
def test_a_word_that_is_read_as_a_class_or_as_another_is_refused(word, write):
    grammar = write("g.cfg", f"S -> 'The' N 'fell'\nN -> 'price' | \"{word}\"")
    with pytest.raises(ValueError, match="lacks 1 of the grammar's words"):
        clm_lite.load("book:syntax").generate(grammar=grammar)


def test_a_grammar_with_history_refuses_a_word_that_it_lacks(write):
    with pytest.raises(ValueError, match="lacks 1 of the grammar's words: 'blorfs'"):
        KINDS["history"]().generate(grammar=write("g.cfg", "S -> 'kids' | 'blorfs'"))


def test_every_sample_of_a_recursive_grammar_has_a_tree_and_fits_the_limit(cli, write):
    grammar = write("g.cfg", "S -> 'you' S 'know' | 'i' 'Think'")
    for particles in (1, 5):
        options = ["--grammar", grammar, "--particles", particles, "--max-words", 6]
        lines = cli("generate", "book:lstm", *options).out.splitlines()
        assert len(lines) == 10 and np.isfinite(clm_lite.load(grammar).score(lines)).all()
        assert all("Think" in line and len(line.split()) <= 6 for line in lines)


def test_a_treebanks_unknown_word_is_never_written():
    trees = clm_lite.load(toy.GRAMMAR).parse([("kids", "watch", "birds"), ("kids", "feed", "fish")])
    counted = clm_lite.train("pcfg", trees)
    sentences = clm_lite.train("ngram", TEXT).generate(30, grammar=counted, particles=2)
    assert {word for words in sentences for word in words} <= set(toy.GRAMMAR.words)


@pytest.mark.parametrize(
    "rules, message",
    [
        ("S -> S 'kids'", "language is empty"),
        ("S -> 'kids' 'zzz' | 'yyy'", "lacks 2 of the grammar's words: 'yyy', 'zzz'"),
        ("S -> N N N N\nN -> 'kids'", "shortest sentence has 4 words, and the limit is 3"),
        ("S -> 'with' 'with'", "finished no sentence"),
    ],
)
def test_a_grammar_that_cannot_be_obeyed_is_refused(rules, message, write):
    model = clm_lite.load(toy.GRAMMAR, limits=Limits(words=3))
    with pytest.raises(ValueError, match=message):
        model.generate(grammar=write("g.cfg", rules))


def test_options_that_do_not_fit_are_refused():
    ngram = clm_lite.train("ngram", TEXT)
    with pytest.raises(ValueError, match="only with a grammar"):
        ngram.generate(particles=5)
    with pytest.raises(ValueError, match="particles must be a whole number of at least 1"):
        ngram.generate(grammar=toy.GRAMMAR, particles=0)
    with pytest.raises(ValueError, match="written or counted"):
        ngram.generate(grammar=ngram)
    with pytest.raises(ValueError, match="still to come"):
        clm_lite.load("book:clm").generate(grammar=Grammar({"S": 1}, {}, {("S", "yes"): 1}))
