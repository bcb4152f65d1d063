"""What the project supplies: a form of grammar, a composer, a text, and stand-in functions.

The stand-ins for stage 1 treat the whole chart as one array, which the handout does not ask for.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from clm_lite.batched import inside as batched
from clm_lite.batched.composers import Composer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.spans import Batch
from clm_lite.chart import Chart
from clm_lite.corpus import Vocabulary
from clm_lite.experiments.download import load_corpus
from clm_lite.grammar import Grammar

_switched_off: set[str] = set()


class Tables(NamedTuple):
    """A grammar over m symbols and V words, as NumPy arrays or as tensors."""

    start: Any  # (m,)
    rules: Any  # (m, m, m): [A, B, C] weighs A -> B C
    lexicon: Any  # (V, m): [w, A] weighs A -> w

    def tensors(self) -> "Tables":
        return Tables(*map(torch.as_tensor, self))

    def arrays(self) -> "Tables":
        return Tables(*(torch.as_tensor(table).detach().double().numpy() for table in self))


def random_tables(symbols: int, words: int, seed: int) -> Tables:
    """A PCFG with every rule, over so many symbols and words."""
    random = np.random.default_rng(seed)
    rules = random.exponential(size=(symbols, symbols, symbols)) / symbols**2
    lexicon = 1.5 * random.exponential(size=(words, symbols)) / words
    start = random.dirichlet(np.ones(symbols))
    totals = rules.sum((1, 2)) + lexicon.sum(0)
    return Tables(start, rules / totals[:, None, None], lexicon / totals)


def as_grammar(tables: Tables, words: Sequence[Any] | None = None) -> Grammar:
    """The chapters' form. The symbol 0 is called X0, and a word keeps its number unless named."""
    start, rules, lexicon = tables.arrays()
    names = [f"X{A}" for A in range(len(start))]
    spelled: Sequence[Any] = words or range(len(lexicon))
    return Grammar(
        {names[A]: float(v) for (A,), v in np.ndenumerate(start)},
        {(names[A], names[B], names[C]): float(v) for (A, B, C), v in np.ndenumerate(rules)},
        {(names[A], spelled[w]): float(v) for (w, A), v in np.ndenumerate(lexicon)},
    )


class _SmallComposer(Composer):
    def __init__(self, words: int, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.vectors = nn.Embedding(words, dim)
        self.parent = nn.Linear(2 * dim, dim)
        self.energy = nn.Linear(dim, 1)

    def leaves(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        return self.vectors(ids), self.energy(self.vectors(ids))[:, 0]

    def compose(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        parents = self.parent(torch.cat([left, right], dim=1)).tanh()
        return parents, self.energy(parents)[:, 0]


def fixed_composer(words: int) -> Composer:
    """A small composer in float64, with the same random weights on every machine."""
    composer = _SmallComposer(words, dim=3).double()
    random = np.random.default_rng(0)
    for weights in composer.parameters():
        weights.detach().copy_(torch.tensor(random.uniform(-1.5, 1.5, tuple(weights.shape))))
    return composer


def real_text() -> tuple[list[Any], list[Any], list[str]]:
    """The corpus's sentences of 2 to 10 words, as numbers: training, validation, and the words."""
    corpus = load_corpus()
    texts = [[s for s in text if 2 <= len(s) <= 10] for text in (corpus.train, corpus.valid)]
    vocabulary = Vocabulary.from_sentences(texts[0], min_count=3)
    train, valid = (list(map(vocabulary.encode, text)) for text in texts)
    return train, valid, ["rare", *vocabulary.words[1:]]


@contextmanager
def own_work(*, except_for: str = "") -> Iterator[None]:
    """Within this block, the library's charts and the supplied functions refuse to work.

    ``except_for`` names a supplied function that the question hands to the student.
    """
    refusal = AssertionError("this calls the library's chart, and the question asks for your own")
    with ExitStack() as restore:
        restore.enter_context(patch.object(Chart, "__init__", side_effect=refusal))
        if except_for != "log_inside":
            restore.enter_context(patch.object(Batch, "__init__", side_effect=refusal))
        _switched_off.update(SUPPLIED.keys() - {except_for})
        restore.callback(_switched_off.clear)
        yield


def _check_allowed(name: str) -> None:
    if name in _switched_off:
        raise AssertionError(f"this calls the supplied {name}, and the question asks for your own")


def _pairs(pi: Any) -> Any:
    """(n, n + 1, m, m): for each span, the weight of its children B and C, over all the splits."""
    return np.tensordot(pi[:, :-1], pi, axes=(1, 0)).swapaxes(1, 2)


def inside(tables: Tables, ids: Sequence[int]) -> Any:
    """(n, n + 1, m). Each round adds the trees that are one level taller."""
    _check_allowed("inside")
    start, rules, lexicon = map(np.asarray, tables)
    n = len(ids)
    leaves = np.zeros((n, n + 1, len(start)))
    leaves[range(n), range(1, n + 1)] = lexicon[list(ids)]
    pi = leaves
    for _ in range(n - 1):
        pi = leaves + np.einsum("ijBC,ABC->ijA", _pairs(pi), rules)
    return pi


def outside(tables: Tables, pi: Any) -> Any:
    """(n, n + 1, m). Each round reaches the nodes that lie one level deeper."""
    _check_allowed("outside")
    n = len(pi)
    root = np.zeros_like(pi)
    root[0, n] = tables.start
    is_span = np.triu(np.ones((n, n + 1)), 1)[:, :, None]
    beta = root
    for _ in range(n - 1):
        above = np.einsum("ijA,ABC->ijBC", beta, tables.rules)
        beta = root.copy()
        beta[:, :-1] += np.einsum("ijBC,kjC->ikB", above, pi)
        beta += np.einsum("ijBC,ikB->kjC", above, pi[:, :-1])
        beta *= is_span
    return beta


def expected_counts(tables: Tables, ids: Sequence[int], pi: Any = None, beta: Any = None) -> Tables:
    """How often one sentence uses each root and rule. Charts that are not given are made."""
    _check_allowed("expected_counts")
    tables = Tables(*map(np.asarray, tables))
    pi = inside(tables, ids) if pi is None else pi
    beta = outside(tables, pi) if beta is None else beta
    p = tables.start @ pi[0, -1]
    posteriors = pi * beta / p
    rules = tables.rules * np.einsum("ijA,ijBC->ABC", beta, _pairs(pi)) / p
    lexicon = np.zeros_like(tables.lexicon)
    np.add.at(lexicon, list(ids), posteriors.diagonal(1).T)
    return Tables(posteriors[0, -1], rules, lexicon)


def m_step(counts: Sequence[Tables]) -> Tables:
    _check_allowed("m_step")
    start, rules, lexicon = (np.sum(each, axis=0) for each in zip(*counts, strict=True))
    totals = rules.sum((1, 2)) + lexicon.sum(0)
    totals = np.where(totals > 0, totals, 1)
    return Tables(start / start.sum(), rules / totals[:, None, None], lexicon / totals)


def log_inside(tables: Tables, ids: Tensor, composer: Any = None) -> Tensor:
    # The library keeps phrase symbols and tags apart, so each symbol appears once as either.
    grammar = DenseGrammar(tables.start.repeat(2), tables.lexicon, tables.rules.repeat(1, 2, 2))
    return batched.inside(grammar, Batch(ids.tolist()), composer).log_scores


class TableGrammar(nn.Module):
    """No network: one free number for each rule."""

    def __init__(self, symbols: int, words: int, dim: int) -> None:
        _check_allowed("NeuralGrammar")
        super().__init__()
        self.start = nn.Parameter(torch.zeros(symbols))
        self.choices = nn.Parameter(0.1 * torch.randn(symbols, symbols**2 + words))

    def forward(self) -> Tables:
        m = len(self.start)
        choices = (10 * self.choices).softmax(1)  # 10, to learn as fast as a network
        rules = choices[:, : m * m].view(m, m, m)
        return Tables(self.start.softmax(0), rules, choices[:, m * m :].T)


def batches(sentences: Sequence[Sequence[int]], size: int) -> list[Tensor]:
    _check_allowed("batches")
    by_length = groupby(sorted(sentences, key=len), key=len)
    return [batch for _, same in by_length for batch in torch.tensor(list(same)).split(size)]


SUPPLIED: dict[str, Any] = {
    "inside": inside,
    "outside": outside,
    "expected_counts": expected_counts,
    "m_step": m_step,
    "log_inside": log_inside,
    "NeuralGrammar": TableGrammar,
    "batches": batches,
}
