"""The cells of "A span parser" compute what the library does."""

from pathlib import Path

import nbformat
import pytest
import tiny_pretrained
import torch
from torch import nn

import clm_lite
from clm_lite import toy
from clm_lite.formats.conventions import as_written
from clm_lite.models import spans
from clm_lite.models.pretrained import open_pretrained
from clm_lite.training.spans import SpanSettings

NOTEBOOK = Path(__file__).parents[2] / "notebooks/J_span_parser.ipynb"
TREES = clm_lite.load(toy.GRAMMAR).parse(toy.sample_text(8, max_words=7))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(tiny_pretrained.gpt2(tmp_path_factory.mktemp("encoder"), num_hidden_layers=12))


@pytest.fixture(scope="module")
def page(folder):
    """The names that the parser's cells define, over a tiny encoder with as many layers."""
    _, tokenizer, network, _ = open_pretrained(folder)
    del network.h[7:]
    names = {"tokenizer": tokenizer, "roberta": network, "as_written": as_written}
    names |= {"torch": torch, "nn": nn, "ParseTree": clm_lite.ParseTree}
    for cell in nbformat.read(NOTEBOOK, 4).cells:
        if "parser" in cell.metadata.get("tags", []):
            exec(cell.source, names)
    return names


@pytest.mark.parametrize("n", [1, 2, 3, 9])
def test_log_z_and_the_posteriors_are_the_librarys(page, n):
    scores = torch.randn(2, n + 1, n + 1, 3, generator=torch.Generator().manual_seed(n)).double()
    torch.testing.assert_close(page["log_z"](scores), spans.log_z(scores))
    posteriors = page["gradient"](scores, torch.logsumexp)
    torch.testing.assert_close(posteriors, spans.label_posteriors(scores))


def test_with_the_same_weights_it_is_the_librarys_parser(page, folder):
    torch.manual_seed(0)
    parser = page["train"](TREES, passes=1)
    labels = parser.word_labels, parser.phrase_labels
    network = spans.SpanNetwork(SpanSettings().sizes(6, 16, *map(len, labels)))
    network.load_state_dict(parser.network.state_dict())
    library = spans.SpanParser(
        spans.Encoder(folder), spans.Product([network]), *labels, frozenset()
    )
    for tree in TREES:
        [vectors] = library.encoder([tree.words])
        torch.testing.assert_close(parser.vectors[tree].half(), vectors)
        [forest] = library.forests([tree.words], [parser.vectors[tree]])
        assert parser.parse(tree.words) == forest.best_tree()
        assert -parser.loss([tree]).item() == pytest.approx(forest.log_weight(tree), rel=1e-4)
