"""Answers from elsewhere, which need no outside files: other programs', and ones worked apart."""

from itertools import product
from math import exp, log

import nltk
import numpy as np
import pytest
import torch

from clm_lite import toy
from clm_lite.batched.composers import PaperComposer, RichComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.brute_force import derivations, parses
from clm_lite.compose import Parameters
from clm_lite.corpus import Vocabulary
from clm_lite.decode import best_tree
from clm_lite.em import e_step, q_gradient
from clm_lite.evaluation.bootstrap import Bootstrap, interval
from clm_lite.evaluation.trial import Trial
from clm_lite.grammar import Grammar
from clm_lite.inside import inside, total
from clm_lite.models.compositional import CompositionalModel
from clm_lite.outside import span_posteriors
from clm_lite.phrases import log_score
from clm_lite.trees import subtrees

LONG = (*toy.SENTENCE, "near", "garden", "fish")


@pytest.mark.parametrize("words", [toy.SENTENCE, LONG, ("fish",) * 5])
def test_inside_outside_and_the_best_tree_match_nltks_parser(words):
    lines = [f"TOP -> {A} [{p}]" for A, p in toy.GRAMMAR.start.items()]
    lines += [f"{A} -> {B} {C} [{p}]" for (A, B, C), p in toy.GRAMMAR.binary.items()]
    lines += [f"{A} -> '{word}' [{p}]" for (A, word), p in toy.GRAMMAR.lexical.items()]
    trees = list(nltk.InsideChartParser(nltk.PCFG.fromstring(lines)).parse(words))
    whole, pi = sum(tree.prob() for tree in trees), inside(toy.GRAMMAR, words)
    assert total(toy.GRAMMAR, pi) == pytest.approx(whole, rel=1e-12)
    weights = {tree[0].pformat(margin=999): tree.prob() for tree in trees}
    assert weights[str(best_tree(toy.GRAMMAR, words))] == pytest.approx(max(weights.values()))

    def spans(tree, i):
        yield i, i + len(tree.leaves())
        for child in tree if len(tree) == 2 else []:
            yield from spans(child, i)
            i += len(child.leaves())

    for span, posterior in span_posteriors(toy.GRAMMAR, pi).items():
        within = sum(tree.prob() for tree in trees if span in spans(tree[0], 0))
        assert posterior == pytest.approx(within / whole)


def test_the_compositional_model_matches_values_from_a_separate_implementation():
    """One sentence with three parses. The gradient there was found by central differences."""
    words = ["otters", "crack", "fish", "with", "stones"]
    rules = {"S N VP": 0.3, "S N V": 0.15, "S S PP": 0.05, "VP V NP": 0.35, "VP V N": 0.35}
    rules |= {"VP VP PP": 0.3, "NP N PP": 0.15, "PP P N": 0.4}
    tags = {"N otters": 0.3, "N fish": 0.3, "N stones": 0.2, "V fish": 0.3, "V crack": 0.7}
    tables = ({tuple(k.split()): p for k, p in t.items()} for t in (rules, tags | {"P with": 0.6}))
    grammar = Grammar({"S": 0.9}, *tables)
    X = [[-6, -39, -44], [25, 79, 55], [-55, -40, 75], [-68, 23, -91], [11, 99, 59]]
    W = [[-93, 3, -7, 83, 26, 3], [-1, -50, -98, -62, 38, -60], [-26, -99, 66, -69, -46, 76]]
    X, W, u = (np.array(hundredths) / 100 for hundredths in (X, W, [2, 69, 28]))
    parameters, vocabulary = Parameters(dict(zip(words, X, strict=True)), W, u), Vocabulary(words)
    composer = PaperComposer.from_parameters(parameters, vocabulary)
    for lexicon, expected in [
        (grammar, -9.492696679240),
        (grammar.as_dictionary(), -4.607812590450),
    ]:
        model = CompositionalModel(
            vocabulary, DenseGrammar.from_grammar(lexicon, vocabulary), composer
        )
        assert log_score(lexicon, parameters, words) == pytest.approx(expected, abs=1e-9)
        assert model.score([words])[0] == pytest.approx(expected, abs=1e-9)
    gradient = q_gradient(parameters, e_step(grammar, parameters, words))
    assert gradient.u == pytest.approx([0.8302053, 1.0345059, -0.5514955], abs=1e-6)


@pytest.mark.parametrize("rank", [0, 2])
def test_the_rich_composer_matches_its_equations_on_listed_trees(rank):
    vocabulary, random = Vocabulary(toy.GRAMMAR.words), np.random.default_rng(0)
    shapes = [(len(vocabulary), 3), (3, 6), (3,), (3,), (2, rank, 3), (len(vocabulary),)]
    X, W, u, b, (L, R), word_energy = weights = [random.normal(size=shape) for shape in shapes]
    ids, n = vocabulary.encode(LONG), len(LONG)
    x = {(i, i + 1): X[word] for i, word in enumerate(ids)}
    factors = {(i, i + 1): exp(-word_energy[word]) for i, word in enumerate(ids)}
    for i in reversed(range(n)):
        for j in range(i + 2, n + 1):
            parents = {}
            for k in range(i + 1, j):
                parents[i, k, j] = np.tanh(W @ np.hstack([x[i, k], x[k, j]]) + b)
                factors[i, k, j] = exp(-u @ parents[i, k, j] - (L @ x[i, k]) @ (R @ x[k, j]))
            summed, mass = np.zeros(3), 0.0
            for tree, weight in derivations(toy.GRAMMAR, LONG[i:j]):
                nodes = [node for node, _ in subtrees(tree, i)]
                weight *= np.prod([factors[node] for node in nodes])
                summed, mass = summed + weight * parents[nodes[0]], mass + weight
            x[i, j] = summed / (mass or 1)
    composer = RichComposer(*map(torch.tensor, weights))
    composer.dropout = 0.5  # only training may use it
    dense = DenseGrammar.from_grammar(toy.GRAMMAR, vocabulary)
    expected = log(sum(parses(toy.GRAMMAR, LONG, factors).values()))
    assert CompositionalModel(vocabulary, dense, composer).score([LONG])[0] == pytest.approx(
        expected
    )


def test_the_bootstrap_matches_a_listing_of_every_resample():
    def score(sentences):
        return np.array(
            [-sum(n * ord(w) % 7 for n, w in enumerate(s, 1)) for s in sentences], float
        )

    text = [tuple(words) for words in ["ab", "cdefg", "hijk", "lmnopqr"]]
    trial = Trial(text, "xyz", [50], draws=4)
    outcome, listed = trial.run(score), []
    for picks in product(range(4), repeat=4):  # all 256 are equally likely
        clean = [text[pick] for pick in picks]
        pairs = [(text[pick], copy[pick]) for copy in trial.copies[50] for pick in picks]
        leads = [np.subtract(*score(pair)) for pair in pairs if pair[0] != pair[1]]
        tokens = sum(len(words) + 1 for words in clean)
        wins = np.mean([(np.sign(lead) + 1) / 2 for lead in leads])
        listed.append([exp(-score(clean).sum() / tokens), sum(leads) / 4 / tokens / log(2), wins])
    bootstrap = Bootstrap(4, resamples=40_000)
    found = [
        bootstrap.perplexity(outcome),
        bootstrap.entropy(outcome, 50),
        bootstrap.win_rate(outcome, 50),
    ]
    for values, exact in zip(found, np.transpose(listed), strict=True):
        assert np.isclose(values[:500, None], exact).any(1).all()
        assert values.mean() == pytest.approx(exact.mean(), abs=4 * exact.std() / 200)
        assert values.std() == pytest.approx(exact.std(), rel=0.03)
        low, high = interval(values)
        assert np.mean(exact < low - 1e-9) < 0.03 and np.mean(exact <= low + 1e-9) > 0.02
        assert np.mean(exact > high + 1e-9) < 0.03 and np.mean(exact >= high - 1e-9) > 0.02
