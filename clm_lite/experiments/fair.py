"""The fair protocol: one vocabulary, one unit and the same distortions for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.baselines.modern import NetworkSettings, TiedNetwork, train_network
from clm_lite.baselines.rnn import Rnn, RnnSettings, train_rnn
from clm_lite.batched.em import EmSettings
from clm_lite.batched.induce import InductionSettings
from clm_lite.batched.model import CompositionalModel
from clm_lite.corpus import Sentence, Vocabulary
from clm_lite.evaluation.trial import Trial
from clm_lite.experiments.cache import cached
from clm_lite.experiments.download import Corpus, load_corpus
from clm_lite.recipes.factored import GrammarSettings, apart, induce_grammar, mix
from clm_lite.recipes.nce import NceSettings, train_energies, with_z
from clm_lite.recipes.paper import add_paper_energies, induce_dictionary_grammar, induce_pcfg
from clm_lite.recipes.partition import Estimate

LEVELS = (10, 20, 40)

# Chosen on the validation text; "Do trees help?" lists what was tried.
LSTM = NetworkSettings(epochs=14, weight_decay=0.4, dropout=0.4, inner_dropout=0.2)
TRANSFORMER = NetworkSettings(
    "transformer", 128, layers=2, epochs=14, weight_decay=1.0, dropout=0.25, inner_dropout=0.1
)


@dataclass(frozen=True)
class FairSettings:
    """The defaults are the full experiment."""

    sentences: int | None = None  # how much of the training text to use
    draws: int = 10
    rnn: RnnSettings = field(default_factory=RnnSettings)
    rnn_with_dropout: RnnSettings = field(default_factory=lambda: RnnSettings(dropout=0.3))
    paper_grammar: InductionSettings = field(default_factory=InductionSettings)
    paper_energies: EmSettings = field(default_factory=EmSettings)
    grammar: GrammarSettings = field(default_factory=GrammarSettings)
    energies: NceSettings = field(default_factory=NceSettings)
    lstm: NetworkSettings = LSTM
    transformer: NetworkSettings = TRANSFORMER
    seeds: int = 3  # of the LSTM, the Transformer and the two mixtures


QUICK = FairSettings(
    sentences=1000,
    draws=2,
    rnn=RnnSettings(hidden=50, epochs=2),
    rnn_with_dropout=RnnSettings(hidden=50, epochs=2, dropout=0.3),
    paper_grammar=InductionSettings(passes=2),
    paper_energies=EmSettings(iterations=1, batch_size=200),
    grammar=GrammarSettings(phrases=16, tags=16, members=2, epochs=3),
    energies=NceSettings(dim=8, pair_rank=4, noise=1, epochs=1, probe_samples=400, z_samples=800),
    lstm=replace(LSTM, dim=32, epochs=2),
    transformer=replace(TRANSFORMER, dim=32, epochs=2),
    seeds=2,
)


def fair_corpus(sentences: int | None = None) -> tuple[Corpus, Vocabulary]:
    """The paper's corpus ``with_one_vocabulary``, from the first ``sentences`` of its training."""
    corpus = load_corpus()
    return with_one_vocabulary(replace(corpus, train=corpus.train[:sentences]))


def with_one_vocabulary(corpus: Corpus) -> tuple[Corpus, Vocabulary]:
    """Each word seen fewer than twice in training becomes one ordinary word, in every split."""
    vocabulary = Vocabulary.from_sentences(corpus.train, min_count=2)
    texts = [corpus.train, corpus.valid, corpus.test]
    restricted = [[vocabulary.restrict(words) for words in text] for text in texts]
    return Corpus(*restricted), vocabulary


def is_unseen(sentences: int | None = None) -> NDArray[np.bool_]:
    """For each test line, whether the training text lacks it."""
    corpus = load_corpus()
    seen = set(corpus.train[:sentences])
    return np.array([words not in seen for words in corpus.test])


def fair_trial(text: Sequence[Sentence], vocabulary: Vocabulary, draws: int) -> Trial:
    """The text with ``draws`` distorted copies at each level. Substitutes are known words."""
    return Trial(text, vocabulary.words[1:], LEVELS, draws)


def train_paper_model(
    corpus: Corpus, vocabulary: Vocabulary, settings: FairSettings
) -> CompositionalModel:
    """cLM-25, trained just as for Table 1 but for the vocabulary."""
    grammar = cached(induce_dictionary_grammar, corpus.train, settings.paper_grammar, vocabulary)
    return cached(add_paper_energies, grammar, corpus.train, settings.paper_energies)


def train_grammar(
    corpus: Corpus, vocabulary: Vocabulary, settings: GrammarSettings
) -> CompositionalModel:
    """``induce_grammar``, with each member cached as soon as it is finished."""
    texts = corpus.train, corpus.valid
    return mix([cached(induce_grammar, *texts, member, vocabulary) for member in apart(settings)])


def train_repaired(
    grammar: CompositionalModel, corpus: Corpus, settings: NceSettings
) -> tuple[CompositionalModel, Estimate]:
    """``add_energies``, with its two stages cached, and with the estimate of Z to look at."""
    model = cached(train_energies, grammar, corpus.train, corpus.valid, settings)
    found = cached(_weigh_samples, model, settings)
    estimate = Estimate(found["log_mass"], np.array(found["weights"]), np.array(found["lengths"]))
    return replace(model, log_z=found["log_z"]), estimate


def _weigh_samples(model: CompositionalModel, settings: NceSettings) -> dict[str, Any]:
    model, estimate = with_z(model, settings)
    return {
        "log_z": model.log_z,
        "log_mass": estimate.log_mass,
        "weights": estimate.log_weights.tolist(),
        "lengths": estimate.lengths.tolist(),
    }


@dataclass(frozen=True)
class Trainer:
    """Each method gives one model of the comparison: trained now, or found in the cache."""

    corpus: Corpus
    vocabulary: Vocabulary
    settings: FairSettings
    seed: int = 0  # no two seeds share an LSTM, a Transformer or a single grammar

    def ngram(self, order: int) -> KneserNey:
        return cached(KneserNey.train, self.corpus.train, order)

    def rnn(self) -> Rnn:
        return cached(train_rnn, self.corpus.train, self.corpus.valid, self.settings.rnn)

    def rnn_with_dropout(self) -> Rnn:
        settings = self.settings.rnn_with_dropout
        return cached(train_rnn, self.corpus.train, self.corpus.valid, settings)

    def lstm(self, number: int = 0) -> TiedNetwork:
        """Each seed has two, with the numbers 0 and 1."""
        settings = replace(self.settings.lstm, seed=2 * self.seed + number)
        return cached(train_network, self.corpus.train, self.corpus.valid, settings)

    def transformer(self) -> TiedNetwork:
        settings = replace(self.settings.transformer, seed=2 * self.seed)
        return cached(train_network, self.corpus.train, self.corpus.valid, settings)

    def paper_model(self) -> CompositionalModel:
        return train_paper_model(self.corpus, self.vocabulary, self.settings)

    def paper_pcfg(self) -> CompositionalModel:
        return cached(induce_pcfg, self.corpus.train, self.settings.paper_grammar, self.vocabulary)

    def pcfg(self) -> CompositionalModel:
        return train_grammar(self.corpus, self.vocabulary, self.settings.grammar)

    def one_grammar(self) -> CompositionalModel:
        full = self.settings.grammar
        single = replace(full, members=1, seed=full.seed + self.seed)
        return train_grammar(self.corpus, self.vocabulary, single)

    def half_grammar(self) -> CompositionalModel:
        full = self.settings.grammar
        half = replace(full, phrases=full.phrases // 2, tags=full.tags // 2, members=1)
        return train_grammar(self.corpus, self.vocabulary, half)

    def energies(self, grammar: CompositionalModel) -> tuple[CompositionalModel, Estimate]:
        return train_repaired(grammar, self.corpus, self.settings.energies)
