"""The span parser's chart against enumeration, and the parser as a user meets it."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise, product
from math import exp, log
from random import Random
from types import SimpleNamespace

import pytest
import tiny_pretrained
import torch
from batched.other_device import other_device

import clm_lite
from clm_lite import toy
from clm_lite.classroom.checks import parse_tree
from clm_lite.models.spans import Encoder, Product, SpanForest, chains_of, log_z, tree_of
from clm_lite.training import spans as training

LABELS = SimpleNamespace(word_labels=[(), ("NP", "N")], phrase_labels=[("NP",), ("S", "VP")])
TREES = clm_lite.load(toy.GRAMMAR).parse(toy.sample_text(40, max_words=6))


def every_tree(i, j):
    """Each tree over the span, as its pairs of a span and a chain. This knows of no binarizing."""
    if j == i + 1:
        return [[((i, j), chain)] for chain in LABELS.word_labels]
    trees = []
    for cuts in (cuts for k in range(1, j - i) for cuts in combinations(range(i + 1, j), k)):
        children = [every_tree(*span) for span in pairwise([i, *cuts, j])]
        for chain, *parts in product(LABELS.phrase_labels, *children):
            trees.append(sum(parts, [((i, j), chain)]))
    return trees


@pytest.fixture(scope="module", params=[1, 2, 4])
def case(request):
    """A forest with random scores, and each of its trees' probability by enumeration."""
    n = request.param
    words = tuple("abcd"[:n])
    random = torch.Generator().manual_seed(n)
    of_words = 2 * torch.randn(n, 2, generator=random)
    scores = torch.randn(n + 1, n + 1, 2, generator=random)
    weights = {}
    for pairs in every_tree(0, n):
        score = 0.0
        for (i, j), chain in pairs:
            if j == i + 1:
                score += of_words[i, LABELS.word_labels.index(chain)].item()
            else:
                score += scores[i, j, LABELS.phrase_labels.index(chain)].item()
        weights[tree_of(words, dict(pairs))] = exp(score)
    weights.pop("a", None)  # a bare word is no tree
    total = sum(weights.values())
    forest = SpanForest(LABELS, words, of_words, scores)
    return forest, {tree: weight / total for tree, weight in weights.items()}


def test_each_tree_is_ranked_once_with_its_probability(case):
    forest, p = case
    ranked = forest.best_trees(10_000)
    assert [tree for tree, _ in ranked] == sorted(p, key=p.get, reverse=True)
    assert forest.best_tree() == ranked[0][0]
    for tree, weight in ranked[::7]:
        assert weight == pytest.approx(log(p[tree])) == forest.log_weight(tree)


def test_posteriors_entropy_and_risk_are_those_of_the_trees(case):
    forest, p = case
    for span, (posterior, _) in forest.posteriors().items():
        assert posterior == pytest.approx(sum(p[tree] for tree in p if span in chains_of(tree)))
    assert forest.entropy() == pytest.approx(-sum(q * log(q) for q in p.values()))
    chance = Counter()
    for tree in p:
        chance.update(dict.fromkeys(chains_of(tree).items(), p[tree]))
    safest = max(p, key=lambda tree: sum(2 * chance[pair] - 1 for pair in chains_of(tree).items()))
    assert forest.minimum_risk_tree() == safest


def test_trees_are_drawn_by_their_probability(case):
    forest, p = case
    drawn = Counter(forest.sample_trees(1000, Random(0)))
    assert drawn.keys() <= p.keys()
    assert all(abs(drawn[tree] - 1000 * q) < 5 * (1000 * q) ** 0.5 + 3 for tree, q in p.items())


@pytest.mark.parametrize("bracket", [(0, 2), (1, 3), (1, 4)])
def test_a_bracket_keeps_just_the_trees_with_that_phrase(case, bracket):
    forest, p = case
    expected = {tree for tree in p if len(forest.words) < 4 or bracket in chains_of(tree)}
    assert {tree for tree, _ in forest.best_trees(10_000, [bracket])} == expected


def test_huge_scores_do_not_overflow():
    assert log_z(torch.full((1, 31, 31, 1), 500.0)).item() == pytest.approx(
        29 * 500 + log(clm_lite.trees.count_trees(30))
    )


@pytest.mark.parametrize(
    "brackets", ["(S (VP (V go)))", "(X a (X b c) d)", "(S (S (VP (V a) (NP (NP (N b))))) (. .))"]
)
def test_a_tree_comes_back_from_its_chains(brackets):
    tree = parse_tree(brackets)
    assert tree_of(tree.words, chains_of(tree)) == tree


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_pretrained.bert(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def saved(encoder, tmp_path_factory):
    path = tmp_path_factory.mktemp("spans") / "spans.model"
    clm_lite.train("spans", TREES, encoder=encoder, dim=64, epochs=30, out=path)
    return path


def test_a_vector_is_the_mean_of_subwords_whatever_else_is_encoded(tmp_path):
    frozen = Encoder(str(tiny_pretrained.gpt2(tmp_path, num_hidden_layers=3)), layers=[1])
    [alone] = frozen([("zq", "kids")])
    together = frozen([toy.SENTENCE, ("zq", "kids")])[1]
    ids = frozen.pretrained.tokenizer("zq kids", return_tensors="pt").input_ids
    z, q = frozen.pretrained.network(ids).last_hidden_state[0, :2].detach()
    torch.testing.assert_close(alone[0, 0], ((z + q) / 2).half())
    torch.testing.assert_close(alone, together)


@pytest.mark.filterwarnings("ignore:Grammar finds")
def test_it_learns_its_trees_and_evaluates_without_scores(saved):
    result = clm_lite.evaluate(saved, TREES)
    assert result.labelled.f1 > 0.95 and result.labelled.tagging_accuracy > 0.95
    assert result.perplexity is None and "win rate" not in str(result)
    table = clm_lite.compare([toy.GRAMMAR, saved], TREES, draws=1)
    assert set(table[table.model == str(saved)].measure) == {
        "corpus F1",
        "sentence F1",
        "labelled F1",
    }


def test_the_commands_parse_any_words_and_refuse_to_score(saved, encoder, cli, write):
    text = write("new.txt", "owls hunt <s> 🦉\n\nsing\n")
    first, blank, last = cli("parse", saved, text).out.splitlines()
    assert parse_tree(first).words == ("owls", "hunt", "<s>", "🦉") and not blank
    assert parse_tree(last).words == ("sing",)
    assert len(cli("parse", saved, text, "--best", 2).out.splitlines()) == 4
    info = cli("info", saved).out
    assert str(encoder) in info and "spelled from subwords" in info and "ignoring case" not in info
    for command in [
        ("score", text),
        ("score", text, "--each-word"),
        ("evaluate", text),
        ("generate",),
    ]:
        cli(command[0], saved, *command[1:]).assert_refused("cannot score or generate")
    cli("parse", saved, write("long.txt", "kids " * 70)).assert_refused("subwords", "takes 64")


def test_prose_is_cut_as_the_training_trees_were(encoder):
    tree = parse_tree("(S (`` ``) (N kids) (V do) (R n't) (V sing) (. .) ('' ''))")
    model = clm_lite.train("spans", [tree], encoder=encoder, dim=4, epochs=1)
    [found] = model.parse(model.split('"Owls didn\'t."'))
    assert found.words == ("``", "Owls", "did", "n't", ".", "''")


def test_the_runs_differ_and_a_tree_has_their_geometric_mean(saved):
    parser = clm_lite.load(saved).core
    alone = [replace(parser, network=Product([run])) for run in parser.network]
    both, *each = (one.forest(toy.SENTENCE) for one in [parser, *alone])
    first, second = (tree for tree, _ in both.best_trees(2))
    leads = [forest.log_weight(first) - forest.log_weight(second) for forest in each]
    assert leads[0] != pytest.approx(leads[1], abs=0.01)
    lead = both.log_weight(first) - both.log_weight(second)
    assert lead == pytest.approx(sum(leads) / 2, abs=1e-4)


@pytest.mark.parametrize("stopped_in, kept", [(1, 1), (2, 1), (3, 2)])
def test_ctrl_c_keeps_a_half_trained_run_only_if_it_is_the_first(
    stopped_in, kept, encoder, monkeypatch
):
    runs = []
    monkeypatch.setattr(training, "_trained", lambda network, *_: runs.append(network) or network)
    monkeypatch.setattr(training, "is_interrupted", lambda: len(runs) >= stopped_in)
    model = clm_lite.train("spans", TREES[:3], encoder=encoder, dim=4)
    assert list(model.core.network) == runs[:kept] and len(runs) == min(stopped_in, 2)


def test_a_changed_encoder_is_refused(tmp_path):
    folder = tiny_pretrained.gpt2(tmp_path / "encoder")
    clm_lite.train("spans", TREES, encoder=folder, dim=4, epochs=1, out=tmp_path / "m")
    tiny_pretrained.gpt2(folder, initializer_range=0.1)
    with pytest.raises(ValueError, match="has changed since"):
        clm_lite.load(tmp_path / "m").parse(["kids sing"])


def test_it_trains_and_parses_on_another_device(encoder, tmp_path):
    with other_device() as device:
        options = {"encoder": encoder, "dim": 4, "epochs": 1, "out": tmp_path / "m"}
        model = clm_lite.train("spans", TREES[:3], device=device, **options)
        assert model.core.network[0].mix.device.type == device
        found = model.span_posteriors(toy.SENTENCE)
    assert found == pytest.approx(clm_lite.load(tmp_path / "m").span_posteriors(toy.SENTENCE), 1e-3)


def test_training_says_what_it_lacks(encoder, cli, write, tmp_path):
    out = ["--out", tmp_path / "m", "--encoder", encoder]
    cli("train", "spans", write("t.txt", "kids sing\n"), *out).assert_refused("learns from trees")
    trees = write("t.mrg", "(S (V sing))\n")
    cli("train", "spans", trees, *out).assert_refused("at least two words")
    cli("train", "pcfg", trees, *out).assert_refused("--encoder does not apply")
    trees = write("t.mrg", "(S (N kids) (V sing))\n")
    cli("train", "spans", trees, *out[:3], tmp_path / "none").assert_refused("is no folder")
