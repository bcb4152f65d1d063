"""The k best trees, given trees, given brackets, the safest tree and samples, against listings."""

import warnings
from collections import Counter
from itertools import combinations, islice, product
from math import exp, inf, log

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from listing import RULES, all_parses, both_engines, without_cycles
from nltk import Tree
from strategies import WORDS, grammars, texts

import clm_lite
from clm_lite import Limits, Model, ParseTree, brute_force, toy
from clm_lite.batched.composers import PaperComposer
from clm_lite.batched.dense import DenseGrammar, symbol_names
from clm_lite.batched.factored import FactoredGrammar
from clm_lite.brackets import safest_brackets
from clm_lite.chart import spans
from clm_lite.compose import random_parameters
from clm_lite.corpus import Vocabulary
from clm_lite.formats.grammar_file import Item
from clm_lite.formats.parse_tree import as_parse_tree
from clm_lite.grammar import Grammar
from clm_lite.models.compositional import CompositionalModel
from clm_lite.ranking import log_weight, ranked_trees
from clm_lite.training.nce import estimate_z
from clm_lite.trees import all_trees

pytestmark = pytest.mark.filterwarnings("ignore")

VOCABULARY = Vocabulary(toy.GRAMMAR.words)
PARAMETERS = random_parameters(toy.GRAMMAR.words, 3, seed=1)
PARAMETERS.u *= 5  # so that the energies can outweigh the rules
COMPOSER = PaperComposer.from_parameters(PARAMETERS, VOCABULARY)


def dense():
    phrases, tags = symbol_names(toy.GRAMMAR)
    return DenseGrammar.from_grammar(toy.GRAMMAR, VOCABULARY), phrases + tags, toy.GRAMMAR


def factored():
    """Two groups of two phrase symbols and one tag, and the same rules written out."""
    generator = torch.Generator().manual_seed(0)
    shapes = [(6,), (len(VOCABULARY), 2), (2, 2, 3, 2)]
    start, lexicon, children = (torch.rand(s, generator=generator).double() + 0.5 for s in shapes)
    names, groups = list("ABCDxy"), ["ABx", "CDy"]
    sparse = Grammar(dict(zip(names, start.tolist(), strict=True)), {}, {})
    for g, own in enumerate(groups):
        for A, B, C in product(range(2), range(3), range(3)):
            weight = children[0, g, B, A] * children[1, g, C, A]
            sparse.binary[own[A], own[B], own[C]] = weight.item()
        for number, word in enumerate(VOCABULARY.words):
            sparse.lexical[own[2], word] = lexicon[number, g].item()
    return FactoredGrammar(start, lexicon, children), names, sparse


def phrases(tree):
    return {(i, j) for _, (i, j) in as_parse_tree(tree).phrases() if j - i > 1}


def check_against(model, words, listed, most=10**4):
    """``listed`` has every tree of the sentence with its weight."""
    whole, n = sum(listed.values()), len(words)
    assert exp(model.score([words])[0]) == pytest.approx(whole, rel=1e-9)
    wanted = [(), *([span] for span in spans(n, 2)), *combinations(spans(n, 2), 2)]
    for brackets, k in [((), most), ((), 3), *((brackets, 2) for brackets in wanted[:12])]:
        holding = [tree for tree in listed if set(brackets) <= phrases(tree)]
        expected = sorted(map(listed.get, holding), reverse=True)[:k]
        found = model.best_trees(words, k, brackets=brackets)
        assert len(dict(found)) == len(found) and set(dict(found)) <= set(holding)
        assert [exp(weight) for _, weight in found] == pytest.approx(expected, rel=1e-9, abs=0)
        assert [listed[tree] for tree, _ in found] == pytest.approx(expected, rel=1e-9, abs=0)
    some = list(listed)[:: 1 + len(listed) // 40]
    assert np.exp(model.tree_scores(some)) == pytest.approx(
        [listed[t] for t in some], rel=1e-9, abs=0
    )

    [safest] = model.parse([words], decoder="mbr")
    if not listed:
        assert safest is None
        return
    held = Counter()
    for tree, weight in listed.items():
        held.update(dict.fromkeys(phrases(tree), weight / whole))
    most_right = max(sum(held[span] for span in phrases(tree)) for tree in all_trees(words))
    assert sum(held[span] for span in phrases(safest)) == pytest.approx(most_right)
    assert safest.words == words and all(held[span] > 0 for span in phrases(safest))


@settings(max_examples=40)
@given(grammars(), texts(max_words=4))
def test_the_plain_versions_match_a_listing_with_frozen_energies(grammar, text):
    for words in text:
        _, factors = brute_force.averaged_vectors(grammar, random_parameters(WORDS, 2), words)
        listed = brute_force.parses(grammar, words, factors)
        found = list(ranked_trees(grammar, words, factors))
        assert len(found) == len(listed) and {t: exp(w) for t, w in found} == pytest.approx(listed)
        assert [w for _, w in found] == sorted((w for _, w in found), reverse=True)
        assert all(log_weight(grammar, t, factors) == pytest.approx(w) for t, w in found[:20])


@given(st.integers(1, 6), st.randoms(use_true_random=False))
def test_the_safest_brackets_beat_every_binary_tree(n, random):
    chances = {span: random.random() for span in spans(n, 2)}
    sums = {frozenset(s): sum(map(chances.get, s)) for s in map(phrases, all_trees("x" * n))}
    assert sums[frozenset(safest_brackets(chances, n))] == pytest.approx(max(sums.values()))


@settings(max_examples=30)
@given(
    st.dictionaries(RULES.filter(without_cycles), st.floats(0.05, 2), min_size=4, max_size=8),
    st.lists(st.sampled_from("aA"), min_size=1, max_size=4).map(tuple),
)
def test_written_grammars_with_chains_and_long_rules(rules, words):
    A, B, S, a = Item("A"), Item("B"), Item("S"), Item("a", True)
    base = {("S", (A,)): 0.7, ("S", (B,)): 0.1, ("A", (B,)): 0.5, ("B", (a,)): 0.9}
    rules = (
        base | {("B", (Item("A", True),)): 0.3, ("S", (B, S)): 0.2, ("A", (B, a, B)): 0.4} | rules
    )
    for model in both_engines(rules):
        check_against(model, words, all_parses(rules, words))


def test_a_counted_grammar():
    lines = [
        "(S (N a) (N a) (N a))",
        "(S (NP (N a) (N a)) (VP (V a)))",
        "(NP (NP (N a)) (S (V a) (N a)))",
    ]
    trees = [Tree.fromstring(line) for line in lines]
    model = clm_lite.train("pcfg", trees, plain_counts=True)
    # No rule here has more children than three, so the helpers forget nothing.
    counts = Counter(rule for tree in trees for rule in tree.productions())
    totals = Counter(rule.lhs() for rule in counts.elements())
    rules = {
        (str(rule.lhs()), tuple(Item(str(x), isinstance(x, str)) for x in rule.rhs())): n
        / totals[rule.lhs()]
        for rule, n in counts.items()
    }
    for words in [("a",), ("a",) * 3, ("a",) * 4]:
        roots = {"S": 2 / 3, "NP": 1 / 3}
        listed = {
            t: p * w for A, p in roots.items() for t, w in all_parses(rules, words, A).items()
        }
        check_against(model, words, listed)


@pytest.mark.parametrize("composer", [None, COMPOSER])
@pytest.mark.parametrize(
    "make, words",
    [(dense, (*toy.SENTENCE, "near", "fish")), (factored, toy.SENTENCE[:4]), (factored, ("fish",))],
)
def test_induced_grammars_with_and_without_energies(make, words, composer):
    grammar, names, sparse = make()
    factors = brute_force.averaged_vectors(sparse, PARAMETERS, words)[1] if composer else {}

    def renamed(tree):
        if len(tree.children) == 1:
            return ParseTree(f"T{names[grammar.phrases :].index(tree.label)}", tree.children)
        return ParseTree(f"N{names.index(tree.label)}", tuple(map(renamed, tree.children)))

    listed = {renamed(t): w / 2 for t, w in brute_force.parses(sparse, words, factors).items()}
    model = Model(CompositionalModel(VOCABULARY, grammar, composer, log_z=log(2)), Limits())
    check_against(model, words, listed)


def test_unary_cycles_give_endless_trees_in_order(write):
    model = clm_lite.load(write("g.pcfg", "S -> S [0.25] | 'x' [0.75]"))
    trees, weights = zip(*model.best_trees("x", 30), strict=True)
    assert [str(tree).count("(") for tree in trees] == list(range(1, 31))
    assert np.exp(weights) == pytest.approx(0.75 * 0.25 ** np.arange(30))
    assert model.tree_scores(trees) == pytest.approx(weights)


def test_billions_of_ties_cost_nothing(write):
    found = clm_lite.load(write("g.cfg", "S -> S S | 'a'")).best_trees(["a"] * 30, 50)
    assert len(dict(found)) == 50 and {weight for _, weight in found} == {0}
    assert len(list(islice(ranked_trees(toy.GRAMMAR, ("fish",) * 40), 3))) == 3


def test_the_safest_tree_may_be_one_that_the_grammar_lacks(write):
    rules = "S -> L 'c' 'd' [0.4] | 'a' 'b' R [0.35] | 'a' M 'd' [0.25]\n"
    rules += "L -> 'a' 'b' [1.0]\nR -> 'c' 'd' [1.0]\nM -> 'b' 'c' [1.0]"
    model = clm_lite.load(write("g.pcfg", rules))
    [tree] = model.parse(["a b c d"], decoder="mbr")
    assert str(tree) == "(S (L a b) (R c d))"
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="lacks"):
        model.tree_scores([tree])
    assert model.tree_scores([tree, ParseTree("X", ("a",))]).tolist() == [-inf, -inf]


@pytest.mark.parametrize(
    "call, phrase",
    [
        (lambda m: m.best_trees(toy.SENTENCE, 0), "k must be"),
        (lambda m: m.best_trees(toy.SENTENCE, 1.5), "k must be"),
        (lambda m: m.best_trees(toy.SENTENCE, 1, brackets=[(2, 6)]), r"j <= 5, not \(2, 6\)"),
        (lambda m: m.best_trees(toy.SENTENCE, 1, brackets=(2, 5)), "a bracket is"),
        (lambda m: m.parse([toy.SENTENCE], decoder="cky"), "'best' or 'mbr'"),
        (lambda m: m.tree_scores([toy.SENTENCE]), "plain sentences"),
        (lambda m: m.generate(-1), "count must be"),
    ],
)
def test_a_bad_question_is_named(call, phrase):
    with pytest.raises(ValueError, match=phrase):
        call(clm_lite.load(toy.GRAMMAR))


def coin_clm():
    words = Vocabulary("ab")
    coin = Grammar({"S": 1.0}, {("S", "S", "S"): 0.3}, {("S", "a"): 0.35, ("S", "b"): 0.35})
    composer = PaperComposer.random(len(words), 2, seed=1).double()
    with torch.no_grad():
        composer.X[1] = composer.u / (composer.u @ composer.u)  # so that "a" has a high energy
    model = CompositionalModel(words, DenseGrammar.from_grammar(coin, words), composer, None, 3)
    assert abs(model.score(["a"]) - model.score(["b"])) > 0.5  # so the energies matter
    log_z = estimate_z(model, 100_000).log_z
    return Model(CompositionalModel(words, model.grammar, composer, log_z, 3), Limits())


SHORT = [("a", "b"), ("a",), ("b", "b", "a"), ("a", "b"), ("c",)] * 4
GENERATORS = {
    "unigram": lambda: clm_lite.train("ngram", SHORT, order=1),
    "trigram": lambda: clm_lite.train("ngram", SHORT),
    "rnn": lambda: clm_lite.train("rnn", SHORT, dim=4, epochs=30),
    "induced": lambda: clm_lite.train("pcfg", SHORT, epochs=10),
    "endless": lambda: clm_lite.load(
        Grammar({"S": 1.0}, {("S", "S", "S"): 0.6}, {("S", "a"): 0.3, ("S", "b"): 0.1})
    ),
    "clm": coin_clm,
}


@pytest.mark.parametrize("kind", GENERATORS)
def test_sentences_are_generated_in_proportion_to_their_scores(kind):
    model = GENERATORS[kind]()
    model.limits = Limits(words=3)
    words = sorted(model.core.words - {"<sentence end>"})
    sentences = [s for n in (1, 2, 3) for s in product(words, repeat=n)]
    expected = np.exp(model.score(sentences))
    expected /= expected.sum()
    drawn = Counter(model.generate(3000, seed=1))
    assert drawn.total() == 3000 and set(drawn) <= set(sentences)
    found = np.array([drawn[s] for s in sentences]) / 3000
    assert (abs(found - expected) <= 4 * np.sqrt(expected / 3000) + 1 / 3000).all()


def test_a_grammar_with_only_long_sentences_says_so(write):
    model = clm_lite.load(write("g.pcfg", "S -> 'a' 'a' 'a' [1.0]"), limits=Limits(words=2))
    with pytest.raises(ValueError, match="hardly any sentence of 1 to 2 words"):
        model.generate(1)
