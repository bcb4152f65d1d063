"""Training the models that read from left to right (chapter 9 and "Do trees help?")."""

from dataclasses import replace

from clm_lite._support.scoring import LanguageModel
from clm_lite._support.stopping import FEWEST_TO_SPLIT, until_no_gain
from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.baselines.modern import NetworkSettings, train_network
from clm_lite.baselines.rnn import RnnSettings, train_rnn
from clm_lite.formats.text import Text
from clm_lite.training.sentences import MIN_COUNT, common_words, train_and_valid


def ngram(text: Text, order: int = 3, min_count: int | None = None) -> LanguageModel:
    """Kneser-Ney counts."""
    longest = max(map(len, text)) + 2  # with the start and end marks
    if order > longest:
        raise ValueError(f"no sentence is long enough to hold an n-gram of order {order}")
    # It has the other kinds' words, and learns from the rest how often a new word comes.
    # But it can also count a handful of sentences, of which that would leave nothing.
    min_count = min_count or (MIN_COUNT if len(text) >= FEWEST_TO_SPLIT else 1)
    vocabulary = common_words(text, min_count)
    return KneserNey.train([vocabulary.restrict(words) for words in text], order)


def rnn(
    text: Text,
    seed: int,
    dim: int = 200,
    epochs: int | None = None,
    min_count: int = MIN_COUNT,
    valid: Text | None = None,
) -> LanguageModel:
    """The paper's rival, an Elman network."""
    vocabulary = common_words(text, min_count)
    train, held_out = train_and_valid(text, valid, vocabulary)
    passes = epochs or until_no_gain(
        "rnn", train, held_out, limit=40, batch_size=RnnSettings.batch_size, patient_updates=64
    )
    return train_rnn(train, held_out, RnnSettings(dim, passes, seed=seed), vocabulary)


def rival(
    text: Text,
    seed: int,
    tuned: NetworkSettings,
    dim: int | None = None,
    epochs: int | None = None,
    min_count: int = MIN_COUNT,
    valid: Text | None = None,
) -> LanguageModel:
    """The LSTM or the Transformer of "Do trees help?", with the settings that it has there."""
    vocabulary = common_words(text, min_count)
    train, held_out = train_and_valid(text, valid, vocabulary)
    passes = epochs or until_no_gain(
        tuned.kind, train, held_out, limit=40, batch_size=tuned.batch_size, patient_updates=256
    )
    settings = replace(tuned, dim=dim or tuned.dim, epochs=passes, seed=seed)
    return train_network(train, held_out, settings, vocabulary)
