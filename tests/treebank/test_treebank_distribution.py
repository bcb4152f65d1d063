"""Whatever is asked of a treebank's model, the answer comes from one distribution."""

from collections import Counter
from dataclasses import replace
from functools import cache
from math import exp, log

import numpy as np
import pytest
import torch

import clm_lite
from clm_lite.batched.composers import RichComposer
from clm_lite.formats.treebank import read_trees
from clm_lite.inside import inside, total
from clm_lite.treebank.energies import BracketEnergies
from clm_lite.treebank.grammar import Counts

BRACKETS = """\
(S (N kids) (VP (V watch) (N birds) (PP (P with) (N care))))
(S (N kids) (VP (V feed) (N fish) (PP (P with) (N seeds))))
(S (N birds) (VP (V watch) (NP (N flocks) (PP (P of) (N fish)))))
(S (N fish) (VP (V feed) (NP (N flocks) (PP (P of) (N kids)))))
(S (NP (N flocks) (PP (P of) (N birds))) (VP (V fish)))
(S (N kids) (VP (V watch) (NP (N fish) (PP (P with) (NP (N flocks) (PP (P of) (N kids)))))))
(S (N fish) (VP (V feed) (NP (N kids) (PP (P of) (N birds))) (PP (P with) (N care))))
(S (N kids) (VP (V fish)))"""
TREES = [tree for _, tree in read_trees(BRACKETS.splitlines(), "the-file", 200) if tree]
SENTENCE = ("kids", "fish", "flocks", "with", "birds", "of", "kids")
KINDS = {
    "default": ("pcfg", {}),
    "latent": ("pcfg", {"latent": 4}),
    "rare words": ("pcfg", {"latent": 2, "min_count": 2}),
    "clm": ("clm", {}),
    "latent clm": ("clm", {"latent": 2}),
    "judged": ("parser", {}),
    "judged latent": ("parser", {"latent": 2}),
}
PCFGS = [name for name in KINDS if KINDS[name][0] == "pcfg"]


@cache
def model_of(name):
    """Subsymbols and energies are drawn at random: a few trees would leave them nearly alike."""
    kind, options = KINDS[name]
    model = clm_lite.train("pcfg", TREES, **options)
    noise = np.random.default_rng(0).lognormal
    runs = [Counts(*(t * noise(2, 2, t.shape) for t in run)) for run in model.core.runs]
    parser = replace(model.core, runs=runs)
    if kind == "pcfg":
        return type(model)(parser, model.limits)
    grammar = parser.language_model
    words = len(grammar.vocabulary)
    random = torch.Generator().manual_seed(0)
    shapes = [(words, 4), (4, 8), (4,), (4,), (2, 2, 4), (words,)]
    composer = RichComposer(*(torch.randn(shape, generator=random) for shape in shapes))
    if kind == "parser":
        judge = BracketEnergies(grammar.vocabulary, composer)
        return type(model)(replace(parser, judge=judge), model.limits)
    clm = replace(grammar, composer=composer, log_z=0.25)
    return type(model)(replace(parser, clm=clm), model.limits)


@cache
def posteriors_of(name):
    """Each tree of the sentence, with its weight over the sentence's."""
    [score] = model_of(name).score([SENTENCE])
    return {tree: exp(w - score) for tree, w in model_of(name).best_trees(SENTENCE, 400)}


def test_a_latent_model_is_the_mean_of_its_runs():
    parser = model_of("latent").core
    each = [exp(replace(parser, runs=[run]).score([SENTENCE])[0]) for run in parser.runs]
    assert max(each) > 2 * min(each)
    assert parser.score([SENTENCE]) == pytest.approx([log(np.mean(each))])


@pytest.mark.parametrize("name", KINDS)
def test_the_trees_add_up_to_the_score_the_posteriors_and_the_entropy(name):
    model, posteriors = model_of(name), posteriors_of(name)
    assert sum(posteriors.values()) == pytest.approx(1, abs=1e-4)
    some = list(posteriors)[:3]
    found = np.exp(model.tree_scores(some) - model.score([SENTENCE]))
    assert found == pytest.approx([posteriors[tree] for tree in some])

    for span, found in model.span_posteriors(SENTENCE).items():
        having = [p for tree, p in posteriors.items() if span in [s for _, s in tree.phrases()]]
        assert found == pytest.approx(sum(having), abs=1e-3)
    entropy = -sum(p * log(p) for p in posteriors.values())
    assert model.tree_entropy(SENTENCE) == pytest.approx(entropy, abs=0.03)


@pytest.mark.parametrize("name", KINDS)
def test_trees_are_drawn_as_often_as_they_score(name):
    drawn = Counter(model_of(name).sample_trees(SENTENCE, 3000))
    for tree, p in posteriors_of(name).items():
        assert drawn[tree] == pytest.approx(3000 * p, abs=4 * (3000 * p * (1 - p)) ** 0.5 + 2)


@pytest.mark.parametrize("name", KINDS)
def test_asking_for_more_trees_only_adds_to_the_list(name):
    model, everything = model_of(name), list(posteriors_of(name))
    assert model.parse([SENTENCE]) == everything[:1]
    for k in (1, 5, 30):
        assert [tree for tree, _ in model.best_trees(SENTENCE, k)] == everything[:k]
    if name in ("default", "clm"):
        assert max(np.diff(list(posteriors_of(name).values()))) < 1e-12


@pytest.mark.parametrize("name", PCFGS)
def test_the_next_words_and_classes_have_probabilities_that_sum_to_one(name):
    parser = model_of(name).core
    entries = parser.inventory.entries.vocabulary.words
    for n in (0, 2, 4):
        prefix = SENTENCE[:n]
        following = parser.each_word([(*prefix, entry) for entry in entries])
        end = exp(parser.each_word([prefix])[0][-1])
        assert sum(exp(scores[n]) for scores in following) + end == pytest.approx(1)
    assert parser.each_word([SENTENCE])[0].sum() == pytest.approx(parser.score([SENTENCE])[0])


@pytest.mark.parametrize("name", ["default", "rare words"])
def test_the_chapters_loops_give_the_written_out_grammar_the_same_scores(name):
    model = model_of(name)
    grammar = model.grammar.indexed()
    for words in model.as_read([TREES[0].words, ("kids", "Emus")]):
        assert log(total(grammar, inside(grammar, words))) == pytest.approx(
            model.core.score([words])[0]
        )
    size = len(grammar.binary) + len(grammar.lexical)
    with pytest.raises(ValueError, match=f"{size:,} rules.*--max-rules"):
        _ = type(model)(model.core, clm_lite.Limits(rules=size - 1)).grammar


@pytest.mark.parametrize("name", ["default", "latent"])
def test_sentences_are_generated_as_often_as_they_score(name):
    model = model_of(name)
    drawn = Counter(model.generate(20_000))
    sentences = [tree.words for tree in TREES] + [SENTENCE, ("birds", "fish")]
    for words, expected in zip(sentences, 20_000 * np.exp(model.score(sentences)), strict=True):
        assert drawn[words] == pytest.approx(expected, abs=4 * expected**0.5 + 2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("options", [{"min_count": 2}, {"latent": 2}], ids=str)
def test_energies_are_trained_on_any_treebank_grammar_and_saved_with_it(options, paper, tmp_path):
    grammar = clm_lite.train("pcfg", TREES, **options)
    text = [tree.words for tree in TREES]
    model = clm_lite.train("clm", text, grammar=grammar, paper=paper, dim=4, epochs=1)
    assert model.kind == "clm" and model.normalized != paper and model.words == grammar.words
    assert model.score(text) != pytest.approx(grammar.score(text))
    assert model.parse(text[-1:]) == TREES[-1:]

    model.save(tmp_path / "m")
    copy = clm_lite.load(tmp_path / "m")
    assert copy.best_trees("kids feed emus", 2) == model.best_trees("kids feed emus", 2)
    assert list(copy.vector("of fish")) == list(model.vector("of fish"))
    assert copy.log_z_error == model.log_z_error
