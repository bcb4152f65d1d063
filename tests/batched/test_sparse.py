"""The sparse kind's compiled loops against the dense kind. The contract's test has it too."""

import weakref
from dataclasses import replace
from itertools import islice
from random import Random

import numpy as np
import pytest
import torch

import clm_lite
from clm_lite._support.training import seeded
from clm_lite.batched.collapsed import CollapsedGrammar
from clm_lite.batched.composers import PaperComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.em import e_step
from clm_lite.batched.inside import all_cells, inside, split_posteriors
from clm_lite.batched.score import batches
from clm_lite.batched.spans import Batch
from clm_lite.batched.sparse import SparseGrammar
from clm_lite.corpus import Vocabulary
from clm_lite.models import written
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.tensor_forest import TensorForest

PHRASES, TAGS, CHILDREN, WORDS = 6, 4, 9, 5
RANDOM = Random(0)
# More sentences than a chart has lanes, in no order of length. No tag gives word 0.
TEXT = [tuple(RANDOM.choices(range(1, WORDS), k=RANDOM.randint(1, 7))) for _ in range(19)]
TEXT += [(1, 0, 2)]


@pytest.fixture(scope="module")
def grammar():
    """Children 0 and 1 are only ever words, and child 8 is above a tag that no word has."""
    with seeded(0):
        rules = torch.stack([torch.randint(n, (30,)) for n in (PHRASES, CHILDREN, CHILDREN)], 1)
        chains = [(0, 6), (1, 7), (1, 8), (8, 9), (2, 6), (3, 8), (4, 7), (2, 1), (7, 2)]
        chains += [(2 + A, A) for A in range(PHRASES)]
        lexicon = torch.rand(WORDS, TAGS)
        lexicon[0] = lexicon[:, 3] = 0
        start, weights = 3 * torch.rand(PHRASES + TAGS), torch.rand(30)
        made = SparseGrammar(start, lexicon, rules, weights, torch.tensor(chains), torch.rand(15))
    return made.to(torch.float64)


def as_dense(grammar):
    return DenseGrammar(grammar.start, grammar.lexicon, grammar.rule_table())


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


@pytest.mark.parametrize("only_roots", [False, True])
@pytest.mark.parametrize("text", [TEXT, [max(TEXT, key=len)]], ids=["lanes", "alone"])
def test_scores_mixing_weights_and_posteriors_are_the_dense_kinds(grammar, text, only_roots):
    composer = PaperComposer.random(WORDS, 3).double()
    found = []
    for kind in (as_dense(grammar), grammar.for_scores() if only_roots else grammar):
        chart = inside(kind, Batch(text), composer, track_splits=True)
        has_tree = chart.log_scores.isfinite()
        found.append(flat([chart.log_scores, *chart.mixing, *split_posteriors(chart, has_tree)]))
    assert has_tree.sum() > len(text) / 2
    torch.testing.assert_close(*found, rtol=1e-9, atol=1e-12)


def test_a_best_tree_keeps_only_the_children_that_cover_a_span(grammar):
    forest = CompositionalModel(Vocabulary("abcd"), grammar).forest(tuple("abcda"))
    live = grammar.apply_chains(all_cells(grammar, forest.chart)) > 0
    chart = forest._viterbi(()).live
    kept = chart.children[: chart.starts[-1]]
    assert (kept < CHILDREN).sum() == live.sum() < live.numel()  # the root comes after those


@pytest.mark.parametrize("size", [2**16 - 1, 2**16])
def test_indices_are_long_enough_for_every_rule(grammar, size):
    rules = torch.zeros(size, 3, dtype=torch.int64)
    listed = replace(grammar, rules=rules, rule_weights=torch.ones(size)).listed
    assert listed.rules.starts[-1, -1] == size


def test_the_compiled_chart_is_the_one_that_is_filled_span_by_span(grammar):
    """A bracket around one word rules nothing out, but any bracket takes the slower way."""
    with seeded(0):
        composer = PaperComposer.random(WORDS, 3).double()
    forest = CompositionalModel(Vocabulary("abcd"), grammar, composer).forest(tuple("abcdab"))
    found = list(islice(forest.derivations(20, ()), 20))
    assert len(found) == 20
    assert found == list(islice(forest.derivations(20, [(0, 1)]), 20))


def random_grammar(seed):
    """So few rules that most children are dead, and some have rules on one side only."""
    phrases, tags, children = 12, 5, 20
    with seeded(seed):
        rules = torch.stack([torch.randint(n, (70,)) for n in (phrases, children, children)], 1)
        chains = torch.stack([torch.arange(children), torch.arange(children) % (phrases + tags)], 1)
        lexicon = torch.rand(WORDS, tags) * (torch.rand(WORDS, tags) < 0.8)
        tables = rules.unique(dim=0), chains
        weights = [torch.rand(len(table)) for table in tables]
        start = torch.rand(phrases + tags)
    return SparseGrammar(start, lexicon, tables[0], weights[0], chains, weights[1]).to(
        torch.float64
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_grammars_give_the_dense_kinds_scores_and_posteriors(seed):
    grammar = random_grammar(seed)
    composer = PaperComposer.random(WORDS, 3, seed).double()
    found = []
    for kind in (as_dense(grammar), grammar, grammar.for_scores()):
        chart = inside(kind, Batch(TEXT), composer, track_splits=True)
        has_tree = chart.log_scores.isfinite()
        found.append(flat([chart.log_scores, *split_posteriors(chart, has_tree)]))
    assert has_tree.sum() > 5
    torch.testing.assert_close(found[1:], [found[0]] * 2, rtol=1e-9, atol=1e-12)


def test_all_the_ranked_derivations_add_up_to_the_score():
    words = tuple("abcd")
    derivations = 0
    for seed in range(4):
        composer = PaperComposer.random(WORDS, 3, seed).double()
        model = CompositionalModel(Vocabulary(words), random_grammar(seed), composer)
        weights = [weight for _, weight in model.forest(words).derivations(10**6, ())]
        assert np.all(np.diff(weights) < 1e-12)
        assert np.logaddexp.reduce(weights) == pytest.approx(model.score([words])[0])
        first = [weight for _, weight in islice(model.forest(words).derivations(3, ()), 3)]
        assert first == pytest.approx(weights[:3])
        derivations += len(weights)
    assert derivations > 20


def expectations(collapsed, grammar, composer):
    """The exact E-step's numbers, and the collapsed one's."""
    text = list(collapsed.splits)
    exact = e_step(grammar, composer, text)
    rough = (collapsed.expectations(composer, *batch) for batch in batches(grammar, text))
    return [flat(t for e in step for t in [*e.split_counts, *e.mixing]) for step in (exact, rough)]


def test_the_collapsed_e_step_is_exact_without_energies_and_follows_them(grammar):
    collapsed = CollapsedGrammar(grammar, TEXT)
    assert (1, 0, 2) not in collapsed.splits
    composer = PaperComposer.random(WORDS, 3).double()
    exact, rough = expectations(collapsed, grammar, composer)
    composer.u.detach().zero_()
    without_energies, collapsed_without = expectations(collapsed, grammar, composer)
    torch.testing.assert_close(collapsed_without, without_energies)
    assert 0 < (rough - exact).norm() < 0.2 * (without_energies - exact).norm()


@pytest.mark.filterwarnings("ignore:.*has no tree", "ignore:.*unknown")
def test_a_written_grammar_gives_the_same_on_the_loops_and_as_a_sparse_one(tmp_path, monkeypatch):
    (tmp_path / "g.pcfg").write_text(
        "S -> NP VP [0.9] | VP [0.1]\n"
        "NP -> NP PP [0.3] | N [0.5] | 'the' N [0.2]\n"
        "VP -> V NP [0.5] | V NP PP [0.2] | V [0.25] | S [0.05]\n"
        "PP -> 'with' NP [1.0]\n"
        "N -> 'fish' [0.6] | 'nets' [0.4]\n"
        "V -> 'fish' [1.0]\n"
    )
    loops = clm_lite.load(tmp_path / "g.pcfg")
    monkeypatch.setattr(written, "MANY_RULES", 0)
    sparse = clm_lite.load(tmp_path / "g.pcfg")
    assert type(loops.core.forest(("fish",))) is not type(sparse.core.forest(("fish",)))

    long = "fish fish the fish with nets"
    text = ["fish", long, "with nets", "fish owls", "nets fish fish"]
    assert np.allclose(sparse.score(text), loops.score(text))
    assert np.allclose(np.hstack(sparse.each_word(text)), np.hstack(loops.each_word(text)))
    for decoder in ["best", "mbr"]:
        assert sparse.parse(text, decoder) == loops.parse(text, decoder)
    for brackets in [(), [(2, 6)]]:
        best = dict(loops.best_trees(long, 4, brackets=brackets))
        assert dict(sparse.best_trees(long, 4, brackets=brackets)) == pytest.approx(best)
    assert sparse.tree_scores(list(best)) == pytest.approx(list(best.values()))
    assert sparse.span_posteriors(long) == pytest.approx(loops.span_posteriors(long))
    assert sparse.tree_entropy(long) == pytest.approx(loops.tree_entropy(long))
    [(tree, log_weight)] = loops.best_trees(long, 1)
    share = sparse.sample_trees(long, 400).count(tree) / 400
    assert share == pytest.approx(np.exp(log_weight - loops.score([long])[0]), abs=0.08)


def test_a_viterbi_chart_is_freed_as_soon_as_its_tree_is_found(grammar, monkeypatch):
    charts = []
    viterbi = TensorForest._viterbi

    def watched(*arguments):
        chart = viterbi(*arguments)
        charts.append(weakref.ref(chart.live.children))
        return chart

    monkeypatch.setattr(TensorForest, "_viterbi", watched)
    assert (
        CompositionalModel(Vocabulary("abcd"), grammar).forest(tuple("abc")).best_tree() is not None
    )
    assert [chart() for chart in charts] == [None]


def test_every_table_moves_to_a_device_and_only_weights_change_precision(grammar):
    moved = grammar.to(torch.float32, "meta")
    assert all(table.is_meta for table in moved.tensors().values())
    assert (moved.rules.dtype, moved.rule_weights.dtype) == (torch.int64, torch.float32)
