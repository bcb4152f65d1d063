"""A reader's own composer and model, and the chapters' objects in the public functions."""

import ast
from functools import partial
from itertools import product
from math import log
from pathlib import Path
from random import Random
from runpy import run_path

import nltk
import numpy as np
import pytest
import torch
from torch import nn

import clm_lite
from clm_lite import toy
from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.compose import Parameters
from clm_lite.display import show_trees
from clm_lite.grammar import generate
from clm_lite.models.own_composer import make_composer
from clm_lite.phrases import log_score

pytestmark = [
    pytest.mark.filterwarnings("ignore:too little text", "ignore:Z could not"),
    pytest.mark.usefixtures("quick_energies"),
]

EXAMPLES = Path(__file__).parents[2] / "examples"
Gated = run_path(str(EXAMPLES / "gated_composer.py"))["Gated"]
Tied = run_path(str(EXAMPLES / "own_grammar.py"))["Tied"]
TEXT = toy.sample_text(40, max_words=6)


class Plain(clm_lite.Composer):
    """The paper's composer, written without the projection trick."""

    def __init__(self, words, dim):
        super().__init__(words, dim)
        start = make_composer("paper", words, dim)
        self.X, self.W, self.u = start.X, start.W, start.u

    def leaves(self, ids):
        return self.X[ids], self.X[ids] @ self.u

    def compose(self, left, right):
        parents = torch.tanh(torch.cat([left, right], 1) @ self.W.T)
        return parents, parents @ self.u


class Unusual(clm_lite.Composer):
    """Wide vectors, dropout, fixed word vectors, and words without energies."""

    def __init__(self, words, dim):
        super().__init__()
        self.vectors = nn.Embedding(words, 2 * dim).requires_grad_(False)
        self.cell, self.drop = nn.GRUCell(2 * dim, 2 * dim), nn.Dropout(0.5)
        self.energy = nn.Linear(2 * dim, 1)

    def leaves(self, ids):
        return self.vectors(ids), torch.zeros(len(ids))

    def compose(self, left, right):
        parents = self.cell(self.drop(left), right)
        return parents, 30 * self.energy(parents)[:, 0]  # so loud that Z cannot be estimated


def train(composer, **options):
    options = {"grammar": toy.GRAMMAR, "dim": 3, "epochs": 1, **options}
    return clm_lite.train("clm", [*TEXT, "kids"], composer=composer, **options)


@pytest.mark.parametrize("paper", [True, False])
@pytest.mark.parametrize("kind", [Gated, Unusual])
def test_every_parameter_is_trained_and_saved(kind, paper, tmp_path):
    model = train(kind, paper=paper, epochs=3)
    start = make_composer(kind, len(model.core.vocabulary), 3)
    for before, after in zip(start.parameters(), model.core.composer.parameters(), strict=True):
        assert torch.equal(before, after) != before.requires_grad
        if before.requires_grad and before.numel() > 1:  # turned by its gradient, not just shrunk
            assert torch.cosine_similarity(before.flatten(), after.flatten(), 0) < 1 - 1e-6
    model.save(tmp_path / "m")
    loaded = clm_lite.load(tmp_path / "m", composer=kind)
    assert list(loaded.score(TEXT)) == list(model.score(TEXT)) == list(model.score(TEXT))
    assert loaded.parse(TEXT[:3]) == model.parse(TEXT[:3])
    assert list(loaded.vector("watch birds")) == list(model.vector("watch birds"))


@pytest.mark.parametrize("paper", [True, False])
def test_the_same_function_written_twice_trains_to_the_same_model(paper):
    """So all else is equal: the start, the order of the sentences, the noise and the rates."""
    plain, projected = (train(kind, paper=paper).score(TEXT) for kind in (Plain, "paper"))
    assert plain == pytest.approx(projected, rel=1e-4)


def test_a_chapters_grammar_gives_the_model_of_chapter_5():
    grammar = toy.GRAMMAR.as_dictionary()
    model = train(None, grammar=grammar, paper=True)
    X, W, u = (weights.detach().double().numpy() for weights in model.core.composer.parameters())
    parameters = Parameters(dict(zip(model.core.vocabulary.words, X, strict=True)), W, u)
    assert model.score(TEXT) == pytest.approx([log_score(grammar, parameters, s) for s in TEXT])
    with pytest.raises(ValueError, match="no PCFG"):
        train(None, grammar=grammar)


def test_a_file_needs_the_right_class(cli, text, tmp_path):
    train(Plain, paper=True).save(tmp_path / "own")
    train(None, paper=True).save(tmp_path / "book")
    cli("score", tmp_path / "own", text).assert_refused("composer=Plain")
    with pytest.raises(ValueError, match="Missing key.*gates"):
        clm_lite.load(tmp_path / "own", composer=Gated)
    with pytest.warns(UserWarning, match="trained with Plain, and not with Renamed"):
        clm_lite.load(tmp_path / "own", composer=type("Renamed", (Plain,), {}))
    with pytest.raises(ValueError, match="leave out composer="):
        clm_lite.load(tmp_path / "book", composer=Plain)


class Scaled(Plain):
    """Its settings change the scores, but not the shapes of the weights."""

    def __init__(self, words, dim, scale=1.0, squash=torch.tanh):
        super().__init__(words, dim)
        self.scale, self.squash = scale, squash

    def compose(self, left, right):
        parents, energies = super().compose(left, right)
        return self.squash(parents), self.scale * energies


@pytest.mark.parametrize("paper", [True, False])
def test_a_partial_gives_a_composer_settings(paper):
    model = train(partial(Scaled, scale=3), paper=paper)
    assert model.core.composer.scale == 3
    assert list(model.score(TEXT)) != list(train(Scaled, paper=paper).score(TEXT))


def test_a_file_opens_only_with_the_settings_that_it_was_trained_with(tmp_path):
    model = train(partial(Scaled, scale=3), paper=True)
    model.save(tmp_path / "own")
    loaded = clm_lite.load(tmp_path / "own", composer=partial(Scaled, scale=3.0))
    assert list(loaded.score(TEXT)) == list(model.score(TEXT))
    with pytest.raises(ValueError, match=r"not trained with scale=1.*partial\(Scaled, scale=3"):
        clm_lite.load(tmp_path / "own", composer=Scaled)


def with_attribute(make):
    def init(self, words, dim):
        Plain.__init__(self, words, dim)
        self.extra = make()

    return type("Mine", (Plain,), {"__init__": init})


@pytest.mark.parametrize(
    "kind, error, phrase",
    [
        (Plain(3, 2), TypeError, "not an instance"),
        (nn.Linear, TypeError, "subclass of clm_lite.Composer"),
        (partial(nn.Linear, bias=False), TypeError, "subclass of clm_lite.Composer"),
        (partial(Scaled, 3), TypeError, "settings by name"),
        (partial(Scaled, dim=3), TypeError, "leave out words and dim"),
        (partial(Scaled, scael=3), TypeError, "scael"),
        (clm_lite.Composer, NotImplementedError, "leaves"),
        (with_attribute(lambda: [nn.Linear(2, 2)]), ValueError, "Mine.extra.*ModuleList"),
        (with_attribute(lambda: torch.ones(2, requires_grad=True)), ValueError, "nn.Parameter"),
        (type("Mine", (Plain,), {"compose": lambda _, a, b: a + b}), ValueError, "Mine.compose"),
        (type("Mine", (Plain,), {"compose": lambda _, a, b: (a, b)}), ValueError, r"\(3, 3\)\]"),
    ],
)
def test_a_slip_in_a_composer_is_named_before_any_training(kind, error, phrase, monkeypatch):
    monkeypatch.setattr("clm_lite.training.factored.induce_grammar", pytest.fail)
    with pytest.raises(error, match=phrase):
        train(kind, grammar=None)


def test_a_parameter_that_nothing_uses_gets_a_warning():
    with pytest.warns(UserWarning, match="no energy depends on extra.weight, extra.bias"):
        train(with_attribute(lambda: nn.Linear(2, 2)), paper=True)


def test_a_kind_of_grammar_is_induced_and_takes_energies():
    text = [*TEXT, ("kids", "watch", "owls")]
    short, long = (clm_lite.train("pcfg", text, grammar=Tied, epochs=n) for n in (1, 8))
    assert type(long.core.grammar) is Tied and long.normalized
    assert long.score(TEXT).sum() > short.score(TEXT).sum()
    assert long.unknown_words("owls") == ["owls"]
    clm = train(None, grammar=Tied, min_count=1, seed=1)
    assert type(clm.core.grammar) is Tied and clm.kind == "clm"
    with pytest.raises(ValueError, match="--paper does not apply to a kind of grammar of your own"):
        clm_lite.train("pcfg", text, grammar=Tied, paper=True)
    for slip in (long.core.grammar, Plain):
        with pytest.raises(TypeError, match="subclass of clm_lite.TensorGrammar"):
            clm_lite.train("pcfg", text, grammar=slip)


def test_evaluate_takes_anything_with_a_score():
    class Halves:
        def score(self, sentences):
            return [-(len(words) + 1) * log(2) for words in sentences]

    assert clm_lite.evaluate(Halves(), TEXT).perplexity is None
    assert clm_lite.evaluate(Halves(), TEXT, normalized=True).perplexity == pytest.approx(2)
    bare, wrapped = KneserNey.train(TEXT, 3), clm_lite.train("ngram", TEXT)
    assert clm_lite.evaluate(bare, TEXT).perplexity == clm_lite.evaluate(wrapped, TEXT).perplexity
    assert clm_lite.evaluate(toy.GRAMMAR, [toy.SENTENCE]).perplexity == pytest.approx(
        0.000378 ** (-1 / 6)
    )
    with pytest.raises(TypeError, match="no method score"):
        clm_lite.evaluate(3, TEXT)


def test_three_kinds_of_tree_give_one_grammar():
    random = Random(0)
    teaching = [generate(toy.GRAMMAR, random) for _ in range(30)]
    # As in the Penn Treebank: a bracket without a label, a function tag and a trace.
    raw = [
        f"( {str(tree)[:-1]} (NP-SBJ (-NONE- *))) )".replace("(VP", "(VP-X") for tree in teaching
    ]
    models = [
        clm_lite.train("pcfg", trees)
        for trees in (teaching, list(map(nltk.Tree.fromstring, raw)), map(as_ours, teaching))
    ]
    scores = [list(model.score([tree.words for tree in teaching[:5]])) for model in models]
    assert scores[0] == scores[1] == scores[2] and np.isfinite(scores).all()
    golds = [teaching[:5], map(nltk.Tree.fromstring, raw[:5])]
    a, b = (clm_lite.evaluate(models[0], gold, draws=1).bracket_f1 for gold in golds)
    assert a == b and a.model > a.right_branching
    with pytest.raises(TypeError, match="grammar="):
        clm_lite.train("pcfg", toy.GRAMMAR)
    with pytest.raises(TypeError, match="list of sentences"):
        clm_lite.train("pcfg", nltk.Tree.fromstring(raw[0]))


def as_ours(tree):
    children = (child if isinstance(child, str) else as_ours(child) for child in tree.children)
    return clm_lite.ParseTree(tree.label, tuple(children))


@pytest.mark.filterwarnings("ignore:sentence 2 has no tree")
def test_show_trees_draws_what_parse_returns(pcfg, monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw: shown.append(bundle))
    trees = clm_lite.load(pcfg).parse(["kids fish", "with"])
    show_trees([*trees, nltk.Tree.fromstring("(S a (B b) c)")], "Three")
    lines = ["(S (NP (N kids)) (VP (V fish)))", "no tree", "(S a (B b) c)"]
    assert shown[0]["text/plain"].splitlines() == lines
    assert shown[0]["text/html"].count('role="img"') == 2


def test_the_example_bigram_is_a_distribution():
    model = run_path(str(EXAMPLES / "own_model.py"))["AddOneBigram"]([("a",), ("a", "a")])
    sentences = [words for n in range(13) for words in product(["a", "new"], repeat=n)]
    assert 0.98 < np.exp(model.score(sentences)).sum() < 1


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_uses_only_public_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        assert not (isinstance(node, ast.ImportFrom) and node.module.startswith("clm_lite"))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "clm_lite":
            assert node.attr in clm_lite.__all__


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, files, phrase, times",
    [
        ("gated_composer", 1, "win rate", 3),
        ("own_model", 2, "win rate", 2),
        ("own_grammar", 1, "perplexity", 1),
    ],
)
def test_an_example_runs(name, files, phrase, times, text, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [name, *[str(text)] * files])
    run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert capsys.readouterr().out.count(phrase) == times
