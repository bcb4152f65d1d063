"""Recipes for the models that read from left to right (chapter 9 and "Do trees help?")."""

from dataclasses import dataclass, replace
from typing import ClassVar

from clm_lite._support.scoring import LanguageModel
from clm_lite._support.stopping import FEWEST_TO_SPLIT, until_no_gain
from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.baselines.modern import LSTM, TRANSFORMER, NetworkSettings, train_network
from clm_lite.baselines.rnn import RnnSettings, train_rnn
from clm_lite.formats.text import Text
from clm_lite.training.recipe import Recipe, common_words, train_and_valid


@dataclass(frozen=True, kw_only=True)
class NgramRecipe(Recipe):
    title = "a model of kind ngram"

    order: int = 3
    min_count: int | None = None

    def train(self, text: Text) -> LanguageModel:
        longest = max(map(len, text)) + 2  # with the start and end marks
        if self.order > longest:
            raise ValueError(f"no sentence is long enough to hold an n-gram of order {self.order}")
        # It has the other kinds' words, and learns from the rest how often a new word comes.
        # But it can also count a handful of sentences, of which that would leave nothing.
        min_count = self.min_count or (2 if len(text) >= FEWEST_TO_SPLIT else 1)
        vocabulary = common_words(text, min_count)
        sentences = [vocabulary.restrict(words) for words in text]
        return KneserNey.train(sentences, self.order)


@dataclass(frozen=True, kw_only=True)
class RnnRecipe(Recipe):
    title = "a model of kind rnn"

    dim: int = 200
    epochs: int | None = None
    min_count: int = 2
    valid: Text | None = None

    def train(self, text: Text) -> LanguageModel:
        vocabulary = common_words(text, self.min_count)
        train, valid = train_and_valid(text, self.valid, vocabulary)
        epochs = self.epochs or until_no_gain(
            "rnn", train, valid, limit=40, batch_size=RnnSettings.batch_size, patient_updates=64
        )
        settings = RnnSettings(hidden=self.dim, epochs=epochs, seed=self.seed)
        return train_rnn(train, valid, settings, vocabulary)


@dataclass(frozen=True, kw_only=True)
class LstmRecipe(Recipe):
    """The rival in "Do trees help?", with the settings that it has there."""

    title = "a model of kind lstm"
    tuned: ClassVar[NetworkSettings] = LSTM

    dim: int | None = None
    epochs: int | None = None
    min_count: int = 2
    valid: Text | None = None

    def train(self, text: Text) -> LanguageModel:
        tuned = self.tuned
        vocabulary = common_words(text, self.min_count)
        train, valid = train_and_valid(text, self.valid, vocabulary)
        epochs = self.epochs or until_no_gain(
            tuned.kind, train, valid, limit=40, batch_size=tuned.batch_size, patient_updates=256
        )
        settings = replace(tuned, dim=self.dim or tuned.dim, epochs=epochs, seed=self.seed)
        return train_network(train, valid, settings, vocabulary)


@dataclass(frozen=True, kw_only=True)
class TransformerRecipe(LstmRecipe):
    """The other rival, which is trained in the same way."""

    title = "a model of kind transformer"
    tuned = TRANSFORMER
