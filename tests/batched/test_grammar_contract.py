"""Every kind of grammar is held to one contract, against a listing of all the trees."""

import pickle
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product
from math import exp, inf, log
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
import torch

import clm_lite
from clm_lite import Limits, Model, TensorGrammar, brute_force
from clm_lite._support.training import seeded
from clm_lite.batched import grammar as contract
from clm_lite.batched.composers import PaperComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.factored import FactoredGrammar
from clm_lite.batched.induce import expected_counts, normalize, random_grammar
from clm_lite.batched.sparse import SparseGrammar
from clm_lite.compose import random_parameters
from clm_lite.corpus import Vocabulary
from clm_lite.grammar import Grammar
from clm_lite.models.compositional import CompositionalModel
from clm_lite.prefix import word_scores
from clm_lite.treebank.blocks import BlockGrammar
from clm_lite.trees import subtrees

Tied = run_path(str(Path(__file__).parents[2] / "examples/own_grammar.py"))["Tied"]

VOCABULARY = Vocabulary("ab")
PARAMETERS = random_parameters("ab", 3, seed=1)
PARAMETERS.u *= 3  # so that the energies can outweigh the rules
COMPOSER = PaperComposer.from_parameters(PARAMETERS, VOCABULARY)
TEXT = [("b",), ("a", "b"), ("b", "b", "a"), ("a", "b", "a", "a")]


def rows(*shape):
    """Random distributions over the last axis."""
    weights = torch.rand(shape, dtype=torch.float64) + 0.2
    return weights / weights.sum(-1, keepdim=True)


def lexicon(tags):
    return torch.cat([torch.zeros(1, tags), rows(tags, 2).T])  # no tag gives the unknown word


def mostly_tags(*shape):
    """Distributions over two phrase symbols and then the tags, under which trees soon end."""
    weights = rows(*shape)
    weights[..., 2:] *= 4
    return weights / weights.sum(-1, keepdim=True)


# Each kind gives a small PCFG, and each rule's weight worked out without the kind's own code.
def dense():
    rules = rows(2, 4, 4) * (torch.rand(2, 4, 4) < 0.6)
    rules[:, 2, 3] += 2
    rules /= rules.sum((1, 2), keepdim=True)
    return DenseGrammar(rows(4), lexicon(2), rules), rules


def factored():
    children = mostly_tags(2, 2, 2, 3).mT
    rules = torch.zeros(4, 6, 6, dtype=torch.float64)
    for group, members in enumerate([[0, 1, 4], [2, 3, 5]]):
        for A, B, C in product(range(2), range(3), range(3)):
            weight = children[0, group, B, A] * children[1, group, C, A]
            rules[members[A], members[B], members[C]] = weight
    return FactoredGrammar(rows(6), lexicon(2), children), rules


def tied():
    children = mostly_tags(2, 3)
    return Tied(rows(3), lexicon(1), children), children[:, :, None] * children[:, None]


def sparse():
    """Child 0 is N0 or T0, by a unary rule each. Children 1 and 2 are N1 and T1."""
    chains = torch.tensor([[0, 0], [0, 2], [1, 1], [2, 3]])
    chain_weights = torch.tensor([0.25, 0.75, 1, 1], dtype=torch.float64)
    listed = torch.tensor([[0, 0, 2], [0, 2, 1], [0, 0, 0], [1, 2, 0], [1, 1, 0], [1, 2, 2]])
    weights = rows(2, 3).flatten()
    rules = torch.zeros(2, 4, 4, dtype=torch.float64)
    weighed = list(zip(chains.tolist(), chain_weights, strict=True))
    for (A, left, right), weight in zip(listed.tolist(), weights, strict=True):
        for ((top_B, B), to_B), ((top_C, C), to_C) in product(weighed, weighed):
            if (top_B, top_C) == (left, right):
                rules[A, B, C] += weight * to_B * to_C
    return SparseGrammar(rows(4), lexicon(2), listed, weights, chains, chain_weights), rules


def block():
    """A phrase and a tag, each split in two. Child 0 is either, 1 is the tag and 2 the phrase.

    Each chain swaps the subsymbols, so that a written-out rule is one product and has an entropy.
    """
    chains = torch.tensor([[0, 0], [0, 1], [1, 1], [2, 0]])
    swapped = [[[0, 0.1], [0.3, 0]], [[0, 0.9], [0.7, 0]], [[0, 1], [1, 0]], [[0, 1], [1, 0]]]
    chain_weights = torch.tensor(swapped, dtype=torch.float64)  # (chains, bottom, top)
    under = torch.zeros(3, 4, 2, dtype=torch.float64)  # (child, symbol, the child's subsymbol)
    for (top, bottom), weights in zip(chains, chain_weights, strict=True):
        under[top, 2 * bottom : 2 * bottom + 2] = weights
    listed = torch.tensor([[0, 0, 1], [0, 1, 2]])
    weights = rows(2, 8).T.reshape(2, 2, 2, 2)  # (rules, left, right, parent)
    rules = torch.zeros(2, 4, 4, dtype=torch.float64)
    for rule, b, c, a in product(range(2), repeat=4):
        _, left, right = listed[rule]
        rules[a] += weights[rule, b, c, a] * under[left, :, b, None] * under[right, :, c]
    one_run = listed, weights[..., None], chains, chain_weights[..., None]
    return BlockGrammar(rows(4), lexicon(2), *one_run), rules


def written():
    """A chapter's grammar, which runs on the loops."""
    return None, dense()[1]


@dataclass
class Case:
    model: Model
    rules: Grammar  # the same grammar, written out

    def trees(self, words):
        """Each tree's weight, by its brackets."""
        factors = {}
        if self.model.kind == "clm":
            _, factors = brute_force.averaged_vectors(self.rules, PARAMETERS, words)
        return brute_force.parses(self.rules, words, factors)


def make_case(kind, composer=None):
    with seeded(0):
        grammar, table = kind()
        start, words = (grammar.start, grammar.lexicon) if grammar else (rows(4), lexicon(2))
    tags = [f"T{number}" for number in range(words.shape[1])]
    names = [f"N{number}" for number in range(len(table))] + tags
    rules = Grammar(
        dict(zip(names, start.tolist(), strict=True)),
        {tuple(names[s] for s in rule): table[*rule].item() for rule in table.nonzero().tolist()},
        {(tags[t], VOCABULARY.words[w]): words[w, t].item() for w, t in words.nonzero().tolist()},
    )
    if grammar is None:
        return Case(clm_lite.load(rules), rules)
    return Case(Model(CompositionalModel(VOCABULARY, grammar, composer), Limits()), rules)


KINDS = [dense, factored, sparse, block, tied]
CASES = {kind.__name__: (kind, None) for kind in [*KINDS, written]}
CASES |= {f"{kind.__name__} with energies": (kind, COMPOSER) for kind in KINDS}
each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return make_case(*CASES[request.param])


@pytest.mark.parametrize("words", TEXT, ids="".join)
def test_every_question_agrees_with_a_listing_of_the_trees(case, words):
    model, listed = case.model, case.trees(words)
    total = sum(listed.values())
    log_weights = {str(tree): log(weight) for tree, weight in listed.items()}
    ranked = sorted(log_weights.values(), reverse=True)
    assert model.score([words]) == pytest.approx([log(total)], rel=1e-9)
    assert log_weights[str(model.parse([words])[0])] == pytest.approx(ranked[0], rel=1e-9)

    trees, weights = zip(*model.best_trees(words, 12), strict=True)
    assert len(set(trees)) == len(trees) and weights == pytest.approx(ranked[:12], rel=1e-9)
    assert weights == pytest.approx([log_weights[str(tree)] for tree in trees], rel=1e-9)
    assert model.tree_scores(trees) == pytest.approx(weights, rel=1e-9)

    posteriors = dict.fromkeys(model.span_posteriors(words), 0.0)
    for tree, weight in listed.items():
        for (i, *_, j), _ in subtrees(tree):
            posteriors[i, j] += weight / total
    assert model.span_posteriors(words) == pytest.approx(posteriors)

    entropy = -sum(weight / total * log(weight / total) for weight in listed.values())
    assert model.tree_entropy(words) == pytest.approx(entropy, abs=1e-9)


def test_sampled_trees_follow_the_posterior(case):
    listed = {str(tree): weight for tree, weight in case.trees(TEXT[2]).items()}
    drawn = Counter(map(str, case.model.sample_trees(TEXT[2], 1500)))
    assert len(drawn) > 1 and set(drawn) <= set(listed)
    for tree, weight in listed.items():
        assert drawn[tree] / 1500 == pytest.approx(weight / sum(listed.values()), abs=0.035)


@pytest.mark.filterwarnings("ignore")
def test_a_sentence_with_no_tree(case):
    assert case.model.score(["a z"]) == [-inf] and case.model.parse(["a z"]) == [None]
    assert case.model.best_trees("a z", 3) == []
    for question in (case.model.sample_trees, case.model.span_posteriors, case.model.tree_entropy):
        with pytest.raises(ValueError, match="has no tree"):
            question("a z")


def test_saving_and_loading(case, tmp_path):
    case.model.save(tmp_path / "m")
    kind = type(getattr(case.model.core, "grammar", None))
    is_own = kind in (Tied, BlockGrammar)  # a treebank's model is saved as its counts
    loaded = clm_lite.load(tmp_path / "m", grammar=kind if is_own else None)
    assert list(loaded.score(TEXT)) == list(case.model.score(TEXT))
    assert loaded.parse(TEXT) == case.model.parse(TEXT)
    with pytest.raises(ValueError, match=f"={kind.__name__}" if is_own else "leave out grammar="):
        clm_lite.load(tmp_path / "m", grammar=None if is_own else Tied)


@pytest.mark.parametrize("kind", [*KINDS, written])
def test_generated_sentences_and_word_scores_follow_the_grammar(kind):
    case = make_case(kind)
    drawn = Counter(case.model.generate(4000))
    for words in TEXT:
        assert drawn[words] / 4000 == pytest.approx(sum(case.trees(words).values()), abs=0.025)
    for words, found in zip(TEXT, case.model.core.each_word(TEXT), strict=True):
        assert found == pytest.approx(word_scores(case.rules, words), rel=1e-9)


@each_kind
def test_energies_give_vectors_and_change_the_ranking(kind):
    case = make_case(kind, COMPOSER)
    vectors, _ = brute_force.averaged_vectors(case.rules, PARAMETERS, TEXT[3])
    assert case.model.vector(TEXT[3][1:]) == pytest.approx(vectors[1, 4])
    assert case.model.vector("A") == pytest.approx(PARAMETERS.X["a"])
    alone, composed = (c.model.best_trees(TEXT[3], 12) for c in (make_case(kind), case))
    assert [tree for tree, _ in alone] != [tree for tree, _ in composed]


@each_kind
def test_a_faster_method_gives_what_the_contract_derives(kind):
    with seeded(0):
        grammar, table = kind()
    assert torch.allclose(TensorGrammar.rule_table(grammar), table)


@pytest.mark.parametrize("kind", [DenseGrammar, Tied])
def test_em_never_lowers_the_likelihood(kind):
    with seeded(0):
        counts = random_grammar(kind, words=3, phrases=2, tags=2).to(torch.float64)
    history = []
    for _ in range(10):
        counts, likelihood = expected_counts(normalize(counts), list(map(VOCABULARY.encode, TEXT)))
        history.append(likelihood)
    assert min(np.diff(history)) > -1e-9 and history[-1] > history[0] + 0.5


def test_sentences_over_the_energy_limit_are_parsed_as_they_are_scored():
    alone = make_case(dense).model
    limited = Model(replace(alone.core, composer=COMPOSER, energy_limit=3), Limits())
    assert alone.span_posteriors(TEXT[3]) == limited.span_posteriors(TEXT[3])
    assert alone.sample_trees(TEXT[3], 20) == limited.sample_trees(TEXT[3], 20)
    with pytest.raises(ValueError, match="'a z' has no vector"), pytest.warns():
        limited.vector("a z")


@dataclass(frozen=True)
class Summed(Tied):
    """A rule's weight is a sum of products."""

    def apply_rules(self, left, right):
        return (super().apply_rules(left, right) + super().apply_rules(left.flip(1), right)) / 2


class Undecorated(Tied):
    more: torch.Tensor

    @classmethod
    def rule_shapes(cls, phrases, symbols):
        return {"children": (phrases, symbols), "more": (phrases, 2)}


class Adding(Tied):
    def apply_rules(self, left, right):
        return (left + right) @ self.children.T


def test_what_a_kind_cannot_do_is_one_clear_error(monkeypatch):
    grammar = make_case(tied).model.core.grammar
    with pytest.raises(NotImplementedError, match="needs apply_rules"):
        CompositionalModel(VOCABULARY, TensorGrammar(grammar.start, grammar.lexicon)).score(TEXT)
    with pytest.raises(NotImplementedError, match="EM cannot train a FactoredGrammar"):
        random_grammar(FactoredGrammar, 3, 2, 2)
    with pytest.raises(TypeError, match="must be a @dataclass"):
        random_grammar(Undecorated, 3, 2, 2)
    with pytest.raises(ValueError, match="rules must sum to 1"):
        random_grammar(Adding, 3, 2, 2)
    summed = Model(CompositionalModel(VOCABULARY, Summed(**grammar.tensors())), Limits())
    with pytest.raises(NotImplementedError, match="Summed has no tree entropy"):
        summed.tree_entropy("a b")
    monkeypatch.setattr(contract, "MAX_TABLE", 10)
    with pytest.raises(NotImplementedError, match="its own max_product"):
        summed.parse(["a b"])


@each_kind
@pytest.mark.parametrize("table", ["start", "lexicon", "rules"])
@pytest.mark.parametrize("factor", [0.5, 1.3, 20])
def test_only_weights_that_sum_to_one_have_a_perplexity(kind, table, factor):
    core = make_case(kind).model.core
    assert core.normalized
    name = list(core.grammar.tensors())[-1] if table == "rules" else table
    scaled = replace(core.grammar, **{name: factor * getattr(core.grammar, name)})
    model = Model(replace(core, grammar=scaled), Limits())
    assert clm_lite.evaluate(model, TEXT, draws=1).perplexity is None


@pytest.mark.parametrize("kind", [dense, factored, sparse, written])
def test_a_model_can_be_pickled(kind):
    model = make_case(kind).model
    answers = model.parse(TEXT), exp(model.word_scores("a b").sum())  # this fills its caches
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.parse(TEXT), exp(copy.word_scores("a b").sum())) == answers


def test_an_indexed_grammar_equals_its_original():
    grammar = make_case(written).rules
    assert grammar == grammar.indexed() == grammar.indexed() == grammar
    assert grammar.indexed() != grammar.as_dictionary() != grammar.indexed()
