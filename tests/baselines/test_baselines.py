"""Kneser-Ney against KenLM, and the other word-by-word models."""

from collections import Counter
from itertools import product
from math import log

import numpy as np
import pandas as pd
import pytest

from clm_lite.baselines.kneser_ney import END, START, KneserNey
from clm_lite.baselines.rnn import RnnSettings, train_rnn
from clm_lite.baselines.unigram import Unigram
from clm_lite.toy import sample_text


def read(path):
    return [line.split() for line in path.read_text().splitlines() if line.strip()]


@pytest.mark.parametrize("order", [3, 5])
def test_kneser_ney_matches_kenlm(reference_data, order):
    model = KneserNey.train(read(reference_data / "rnnlm/train"), order)
    test = read(reference_data / "rnnlm/test")
    scores = pd.read_csv(reference_data / "reference/kenlm_scores.tsv", sep="\t")
    assert len(test) == len(scores) == 1000
    for skip, column in [(True, "oov_skipped"), (False, "oov_as_unk")]:
        found = model.score(test, skip_unknown=skip) / log(10)
        np.testing.assert_allclose(found, scores[f"order{order}_{column}"], rtol=0, atol=0.001)

    table = pd.read_csv(reference_data / "reference/kenlm_discounts.tsv", sep="\t")
    table = table[table.order == order]
    np.testing.assert_allclose(model.discounts, table[["D1", "D2", "D3plus"]], atol=1e-5)
    sizes = Counter(map(len, model.counts))
    sizes[1] += 2  # KenLM also lists the start mark and the unknown word
    assert [sizes[n] for n in table.n] == list(table.ngrams)


@pytest.mark.filterwarnings("ignore:too little text")
@pytest.mark.parametrize("order", [1, 2, 3, 6])
@pytest.mark.parametrize(
    "context", [(START,), (START, "kids", "watch"), ("with", "with", "with"), ("kids", "unheard")]
)
def test_kneser_ney_sums_to_one(order, context):
    model = KneserNey.train(sample_text(300), order)
    assert END in model.words
    assert sum(model.probability(word, context) for word in model.words) == pytest.approx(1)


def test_a_tiny_corpus_trains_with_a_warning():
    with pytest.warns(UserWarning, match="too little text"):
        model = KneserNey.train([["a", "b"]], 5)
    seen, reversed_, unknown = model.score([["a", "b"], ["b", "a"], ["c", "c"]])
    assert 0 > seen > reversed_ > unknown > -np.inf


def test_unigram_by_hand():
    scores = Unigram([["a", "a", "b"]]).score([["b", "a"], ["c"]])
    assert scores.tolist() == pytest.approx([log(1 / 4 * 2 / 4 * 1 / 4), -np.inf])


def test_the_rnn_learns_a_distribution_and_scores_each_sentence_alone():
    text = [("a", "b"), ("a",)] * 40
    settings = RnnSettings(hidden=8, epochs=15, rate=0.05, batch_size=16)
    model = train_rnn(text, text, settings)
    sentences = [s for n in range(6) for s in product(["a", "b", "unheard"], repeat=n)]
    scores = model.score(sentences)
    assert 0.99 < np.exp(scores).sum() < 1 + 1e-5
    assert np.exp(model.score(text[:2])) == pytest.approx([0.5, 0.5], abs=0.1)
    assert model.score([sentences[150]])[0] == pytest.approx(scores[150], abs=1e-4)
    assert model.score([["unheard"]], skip_unknown=True) > model.score([["unheard"]])
    assert np.array_equal(train_rnn(text, text, settings).score(sentences), scores)
