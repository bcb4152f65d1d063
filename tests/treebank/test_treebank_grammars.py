"""History and latent symbols: the loops, the fast code held equal to them, and the options."""

import pickle
from collections import Counter
from dataclasses import replace
from itertools import islice, product
from math import exp, inf, log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clm_lite
from clm_lite import Limits, ParseTree, brute_force
from clm_lite.corpus import UNKNOWN
from clm_lite.evaluation.labelled import labelled_scores
from clm_lite.experiments.treebank import short
from clm_lite.experiments.wsj import load_gold_trees
from clm_lite.formats.treebank import read_trees
from clm_lite.induce import normalize
from clm_lite.latent import latent_counts, split_symbols, subsymbols
from clm_lite.models.treebank import TreebankParser
from clm_lite.ranking import ranked_trees
from clm_lite.treebank.grammar import LatentGrammar, Treebank
from clm_lite.treebank.history import History, from_binary
from clm_lite.treebank.hypergraph import Blocks
from clm_lite.treebank.pruning import Chart
from clm_lite.treebanks import add_ancestors, binarize, count_rules, counted_grammar, unbinarize
from clm_lite.trees import subtrees


def parse(text):
    return [tree for _, tree in read_trees(text.splitlines(), "the-file", 200) if tree]


# No unary chains, so the loops and the fast code have the same rules.
FLAT = parse(
    """
    (S (NP (D the) (N kids)) (VP (V watch) (NP (D the) (N birds)) (PP (P with) (N care))))
    (S (NP (D a) (N kid)) (VP (V feeds) (NP (NP (D the) (N fish)) (PP (P with) (N fins)))))
    (S (NP (D the) (A old) (A grey) (N birds)) (VP (V fish) (PP (P with) (N care))))
    (S (N fish) (VP (V watch) (NP (N fish) (N fins))))
    (NP (D the) (N watch))
    """
)
# Labels that hold our own marks, chains, a word without a tag, and a tree of one word.
FRENCH = """\
(SENT (NP (D le) (N chat)) (VN (V parle)) (PP (P+D du) (NP (N@x marché))) (PONCT .))
(SENT (NP (D le) (N chien)) (VN (V rêve)) (PP (P+D du) (NP (N chat))) (PONCT .))
(SENT (Ssub^1 (VN (V dors))) donc (PONCT !))
(SENT (Ssub^1 (VN (V parle))))
"""
OPTIONS = [{"horizontal": 1, "vertical": 2}, {"latent": 3}]
SENTENCE = ("the", "kids", "watch", "the", "fish", "with", "fins")

LABELS = st.sampled_from(["S", "NP", "P+D", "@", "A|B", "X^"])
TREES = st.recursive(
    st.builds(ParseTree, LABELS, st.tuples(st.just("a"))),
    lambda trees: st.builds(
        ParseTree, LABELS, st.lists(trees | st.just("b"), min_size=1, max_size=4).map(tuple)
    ),
    max_leaves=8,
)


@given(TREES, st.sampled_from([0, 1, 2, None]), st.integers(1, 3), st.booleans())
def test_any_tree_comes_back_from_its_binary_form(tree, horizontal, vertical, tags):
    assert from_binary(History(horizontal, vertical, tags).to_binary(tree)) == tree


def test_history_by_hand():
    [tree] = parse("(S (NP (D a) (A b) (B c) (N d)) (VP (V e)))")
    binary = binarize(add_ancestors(tree), horizontal=1)
    assert str(binary) == (
        "(S (NP^S (D^NP a) (@NP^S|D (A^NP b) (@NP^S|A (B^NP c) (N^NP d)))) (VP^S+V^VP e))"
    )
    assert unbinarize(binary) == tree


def lexicon_of(parser, grammar, names):
    """The fast code's smoothed lexicon, as the loops keep it. ``names`` splits a tag."""
    words = parser.inventory.entries.vocabulary.words
    return {
        (name, word): weight
        for (t, tag), (w, word) in product(enumerate(parser.inventory.rules.tags), enumerate(words))
        for name, weight in zip(
            names(tag), grammar.lexicon.probabilities(np.array(w), np.array(t)), strict=True
        )
    }


@pytest.mark.parametrize("horizontal, vertical", [(None, 1), (0, 1), (1, 2)])
def test_counted_trees_rank_and_sum_as_in_the_loops(horizontal, vertical):
    parser = TreebankParser.learn(FLAT, History(horizontal, vertical))
    lexical = lexicon_of(parser, parser.grammars[0], lambda tag: [tag])
    loops = replace(counted_grammar(FLAT, horizontal, vertical), lexical=lexical)
    words = SENTENCE[:5]
    listed = brute_force.parses(loops, words)
    total = sum(listed.values())
    assert parser.score([words]) == pytest.approx([log(total)])

    forest = parser.forest(words)
    trees, weights = zip(*forest.derivations(5, ()), strict=True)
    assert weights == pytest.approx([weight for _, weight in islice(ranked_trees(loops, words), 5)])
    assert weights == pytest.approx([log(listed[tree]) for tree in trees])
    assert weights == pytest.approx([forest.weigh(tree) for tree in trees])

    posteriors = Counter()
    for tree, weight in listed.items():
        for (i, *_, j), part in subtrees(tree):
            posteriors[i, j] += weight / total * (not part.label.startswith("@"))
    found = {span: posterior for span, (posterior, _) in forest.posteriors().items()}
    assert found == pytest.approx({span: posteriors[span] for span in found}, abs=1e-7)
    entropy = -sum(weight / total * log(weight / total) for weight in listed.values())
    assert forest.entropy() == pytest.approx(entropy, abs=1e-6)


def test_energies_weigh_the_phrases_and_not_the_helpers():
    parser = TreebankParser.learn(FLAT, History())
    lexical = lexicon_of(parser, parser.grammars[0], lambda tag: [tag])
    loops = replace(counted_grammar(FLAT, 0), lexical=lexical)
    energies = np.random.default_rng(0).normal(0, 2, (8, 8, 8))
    plain = parser.forest(SENTENCE).pruned(threshold=1e-30)
    before = plain.split_posteriors()
    forest = plain.with_energies(energies)

    def splits(tree):
        nodes = [(node, part) for node, part in subtrees(tree) if len(node) == 3]
        return [(int(part.label.startswith("@")), node) for node, part in nodes]

    listed = {
        tree: weight * exp(-sum(energies[node] for helper, node in splits(tree) if not helper))
        for tree, weight in brute_force.parses(loops, SENTENCE).items()
    }
    best = max(listed, key=listed.get)
    assert next(forest.by_probability()) == (best, pytest.approx(log(listed[best])))

    posteriors = np.zeros_like(before)
    for tree, weight in listed.items():
        for helper, node in splits(tree):
            posteriors[helper, *node] += weight
    assert forest.split_posteriors() == pytest.approx(posteriors / sum(listed.values()))
    assert forest.split_posteriors() != pytest.approx(before, abs=0.01)


def test_the_e_step_is_that_of_the_loops():
    trees = [binarize(tree, 1) for tree in FLAT]
    treebank = Treebank.of(trees, word_classes=False)
    rules = treebank.inventory.rules
    fast = LatentGrammar(treebank.inventory, treebank.learn(2, np.random.default_rng(0)))
    loops = split_symbols(normalize(count_rules(trees)), 2)

    def names(symbol):
        return subsymbols(rules.symbols[symbol][1], 2)

    def block(table, parent, left, right):
        children = product(names(left), names(right))
        return np.reshape([[table[A, B, C] for A in names(parent)] for B, C in children], (2, 2, 2))

    unary = [
        np.eye(2) if parent else [[loops.start[name]] * 2 for name in names(child)]
        for parent, child in rules.unary
    ]
    fast.weights = Blocks(
        np.array([block(loops.binary, *r) for r in rules.binary]), np.array(unary)
    )
    loops = replace(loops, lexical=lexicon_of(treebank, fast, lambda tag: subsymbols(tag, 2)))

    expected, log_likelihood = latent_counts(loops, trees, 2)
    found = treebank.expected_counts(fast)
    graphs = [rules.hypergraph([tree], treebank.inventory.entries) for tree in trees]
    each = [fast.inside(graph, np.ones(len(graph.edges)))[1] for graph in graphs]
    assert sum(each) == pytest.approx(log_likelihood)
    assert found.binary == pytest.approx(
        np.array([block(expected.binary, *r) for r in rules.binary])
    )
    words = treebank.inventory.entries.vocabulary.words
    for (word, tag), counts in zip(treebank.inventory.pairs, found.lexical, strict=True):
        split = subsymbols(rules.tags[tag], 2)
        assert counts == pytest.approx([expected.lexical[name, words[word]] for name in split])


def test_em_in_the_loops_never_lowers_the_likelihood():
    trees = [binarize(tree, 0) for tree in FLAT]
    grammar = split_symbols(normalize(count_rules(trees)), 2)
    history = []
    for _ in range(15):
        counts, log_likelihood = latent_counts(grammar, trees, 2)
        grammar = normalize(counts)
        history.append(log_likelihood)
    assert min(np.diff(history)) > -1e-9
    assert history[-1] > history[0] + 5


@pytest.mark.parametrize("latent", [1, 2])
def test_the_tensors_sum_what_the_unpruned_forest_does(latent):
    parser = TreebankParser.learn(parse(FRENCH), History(1, 2), latent=latent, seeds=range(4))
    assert parser.language_model.normalized
    assert parser.language_model.grammar.lexicon.sum(0).numpy() == pytest.approx(1)
    for words in [("parle",), parser.entries(["le", "chat", "rêve", "du", "Xyz", "."])]:
        whole = parser.forest(words).pruned(threshold=1e-39)
        assert parser.score([words]) == pytest.approx(whole.log_weight)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_another_language_through_the_commands(cli, write, tmp_path, options):
    trees = write("ftb.mrg", FRENCH)
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    assert cli("train", "pcfg", trees, *flags, "--out", tmp_path / "m").status == 0
    assert cli("parse", tmp_path / "m", trees).out == FRENCH
    new = cli("parse", tmp_path / "m", write("new.txt", "le hibou parle du chat .")).out
    assert new.startswith("(SENT (NP (D le) (N hibou)) (VN (V parle)) (PP (P+D du) (NP (N chat)))")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_question_is_answered_in_the_treebanks_terms(options, tmp_path):
    model = clm_lite.train("pcfg", FLAT, **options)
    [best] = model.parse([SENTENCE])
    trees, weights = zip(*model.best_trees(SENTENCE, 4), strict=True)
    assert best == trees[0] and len(set(trees)) == 4
    assert model.tree_scores(trees) == pytest.approx(weights)
    assert model.tree_scores(parse("(S (N fish) (X fish))")) == [-inf]
    [(forced, _)] = model.best_trees(SENTENCE, 1, brackets=[(3, 7)])
    assert (3, 7) in [span for _, span in forced.phrases()]

    samples = model.sample_trees(SENTENCE, 300)
    share = np.mean([(3, 7) in [span for _, span in tree.phrases()] for tree in samples])
    assert share == pytest.approx(model.span_posteriors(SENTENCE)[3, 7], abs=0.08)
    labels = {part.label for tree in FLAT for part, _ in tree.phrases()}
    for tree in [*trees, *samples, *model.parse([SENTENCE], "mbr")]:
        assert tree.words == SENTENCE and {part.label for part, _ in tree.phrases()} <= labels

    assert model.word_scores("the Emus fish").sum() == pytest.approx(model.score(["the Emus fish"]))
    assert model.unknown_words("the Emus fish") == ["Emus"]
    assert {word for words in model.generate(30) for word in words} <= {UNKNOWN, *model.words}
    assert model.parse(["fish"]) == [None] and model.score(["fish"]) == [-inf]

    model.save(tmp_path / "m")
    for copy in (clm_lite.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert copy.best_trees(SENTENCE, 4) == model.best_trees(SENTENCE, 4)


def test_an_unknown_word_is_tagged_by_its_ending():
    stems = ["walk", "talk", "jump", "kick", "look", "pull"]
    lines = [f"(S (N we) (V {stem}ed)) (S (N we) (N {stem}ers))" for stem in stems]
    model = clm_lite.train("pcfg", parse("\n".join(lines)), horizontal=0)
    with pytest.warns(UserWarning, match="unknown"):
        trees = model.parse(["we glorped", "we glorpers"])
    assert [tree.children[1].label for tree in trees] == ["V", "N"]


def test_the_seed_decides_the_latent_symbols():
    first, again, other = (clm_lite.train("pcfg", FLAT, latent=2, seed=s) for s in (0, 0, 1))
    assert first.score([SENTENCE]) == again.score([SENTENCE]) != other.score([SENTENCE])


@pytest.mark.parametrize(
    "arguments, phrase",
    [
        (["pcfg", "--latent", 0], "--latent"),
        (["pcfg", "--vertical", 0], "--vertical"),
        (["pcfg", "--horizontal", -1], "horizontal must be at least 0"),
        (["pcfg", "--latent", 5000], "lower --latent"),
        (["pcfg", "--plain-counts", "--latent", 2], "--latent does not apply to plain counts"),
        (["pcfg", "--plain-counts", "--words-only"], "it needs trees"),
        (["pcfg", "--vertical", 2, "--words-only"], "it needs trees"),
    ],
    ids=str,
)
def test_a_bad_option_gets_one_line(cli, trees, tmp_path, arguments, phrase):
    kind, *flags = arguments
    cli("train", kind, trees, *flags, "--out", tmp_path / "m").assert_refused(phrase)
    assert not (tmp_path / "m").exists()


def test_what_cannot_be_counted_is_refused():
    with pytest.raises(ValueError, match="no tree has more than one word"):
        clm_lite.train("pcfg", parse("(S (N fish))"), latent=2)
    with pytest.raises(ValueError, match="--max-rules"):
        clm_lite.train("pcfg", FLAT, vertical=2, limits=Limits(rules=5))


def saved(model, path):
    clm_lite.Model(model.core).save(path)  # without the record of the options that were given
    return path.read_bytes()


@pytest.mark.parametrize(
    "given, stated",
    [
        ({}, {"horizontal": 1}),
        ({}, {"horizontal": 1, "vertical": 2, "latent": 1, "min_count": 1}),
        ({"latent": 2}, {"horizontal": 0, "vertical": 1}),
    ],
    ids=str,
)
def test_stating_a_default_changes_nothing(given, stated, tmp_path):
    silent = saved(clm_lite.train("pcfg", FLAT, **given), tmp_path / "m")
    assert saved(clm_lite.train("pcfg", FLAT, **given, **stated), tmp_path / "m") == silent


@pytest.mark.filterwarnings("ignore")
def test_a_word_under_the_least_count_is_read_as_its_class():
    model = clm_lite.train("pcfg", FLAT, min_count=3)
    assert model.words == ["fish", "the", "watch", "with"]
    rare, new = model.score(["fish watch the kids", "fish watch the emus"], unknown="class")
    assert rare == new > -inf
    assert model.parse([FLAT[3].words]) == [FLAT[3]]


def test_the_papers_lexicon_weighs_each_tag_of_a_word_as_one():
    model = clm_lite.train("pcfg", FLAT, paper=True, horizontal=0, vertical=1)
    rules = counted_grammar(FLAT, 0)
    loops = replace(rules, lexical=dict.fromkeys(rules.lexical, 1.0))
    listed = brute_force.parses(loops, SENTENCE)
    assert not model.normalized
    assert model.score([SENTENCE]) == pytest.approx([log(sum(listed.values()))])
    assert model.best_trees(SENTENCE, 1)[0][1] == pytest.approx(log(max(listed.values())))


@pytest.mark.parametrize("options", [{}, {"latent": 2}], ids=str)
def test_as_a_constraint_or_for_new_weights_a_model_stands_for_its_plain_counts(options):
    model = clm_lite.train("pcfg", FLAT, **options)
    plain = clm_lite.train("pcfg", FLAT, plain_counts=True)
    text = [tree.words for tree in FLAT]
    refitted = [clm_lite.train("pcfg", text[:2], grammar=g, epochs=2) for g in (model, plain)]
    assert refitted[0].score(text) == pytest.approx(refitted[1].score(text))
    drawn = model.generate(5, grammar=model, particles=5)
    assert np.isfinite(plain.score(drawn)).all() and len(set(drawn)) > 1


@pytest.mark.filterwarnings("ignore:sentence 1 has no tree")
def test_plain_counts_can_be_written_as_rules_and_the_default_cannot(cli, write, tmp_path):
    trees = write("ftb.mrg", FRENCH + "(SENT (VN (V dors)) alors (PONCT .))")
    out = tmp_path / "g.pcfg"
    cli("train", "pcfg", trees, "--out", out).assert_refused("--plain-counts")
    assert cli("train", "pcfg", trees, "--plain-counts", "--out", out).status == 0
    plain = clm_lite.train("pcfg", trees, plain_counts=True)
    text = clm_lite.read(trees)
    assert plain.parse(text[:2]) == text.trees[:2]
    assert np.isfinite(plain.tree_scores(text)).all()
    assert clm_lite.load(out).score(text) == pytest.approx(plain.score(text))
    assert plain.score(["dors alors !"]) > plain.score(["alors dors !"]) == [-inf]


def test_the_search_for_the_best_tree_prunes_against_that_tree_alone(monkeypatch):
    """Even the best of so many trees has a tiny posterior, so posteriors cannot prune for it."""
    trees = parse("(S (S (A a) (A a)) (S (A a) (S (S (A a) (A a)) (A a))))")
    parser = TreebankParser.learn(trees, History())
    words = ("a",) * 30
    thresholds = []
    pruned = Chart.pruned

    def recorded(chart, threshold):
        thresholds.append(threshold)
        return pruned(chart, threshold)

    monkeypatch.setattr(Chart, "pruned", recorded)
    [(_, log_weight)] = parser.forest(words).derivations(1, ())
    assert exp(log_weight - parser.score([words])[0]) < 1e-3 and thresholds == [0.5]


@pytest.mark.slow
def test_with_no_options_the_penn_sample_gives_a_labelled_f1_of_73(reference_data):
    gold = load_gold_trees(reference_data)
    model = clm_lite.train("pcfg", gold.train + gold.development)
    test = short(gold.test)
    assert labelled_scores(test, model.parse([tree.words for tree in test])).f1 >= 0.73
