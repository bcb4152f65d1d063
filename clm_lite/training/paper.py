"""Training the paper's model from plain text: an induced grammar, then energies by EM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from torch import Tensor

from clm_lite._support.scoring import LanguageModel
from clm_lite.batched.composers import Composer
from clm_lite.batched.em import EmSettings, train_em
from clm_lite.batched.induce import InductionSettings, induce_counts, normalize
from clm_lite.corpus import Sentence, Vocabulary, word_counts
from clm_lite.formats.text import Text, check_lengths
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.grammar_text import NO_PROBABILITIES
from clm_lite.training.recipe import Recipe, common_words

TAG_THRESHOLD = 0.05  # a word may take the tags that it has more often than this


@dataclass(frozen=True, kw_only=True)
class PaperGrammarRecipe(Recipe):
    title = "the paper's grammar, which is induced by EM"
    switch = "paper"

    epochs: int = InductionSettings.passes
    min_count: int | None = None  # by default, half of the words seen once are left out

    def train(self, text: Text) -> LanguageModel:
        check_lengths(text, self.limits)
        vocabulary = common_words(text, self.min_count) if self.min_count else None
        settings = InductionSettings(passes=self.epochs, seed=self.seed)
        return induce_dictionary_grammar(text.sentences, settings, vocabulary)

    def check_writable_as_rules(self, text: Text) -> None:
        raise ValueError(NO_PROBABILITIES)


def hide_some_singletons(sentences: Sequence[Sentence], seed: int) -> Vocabulary:
    """Return all words but half of those seen once, which teach how unknown words behave."""
    random = Random(seed)
    counts = word_counts(sentences)
    return Vocabulary(word for word, count in counts.items() if count > 1 or random.random() < 0.5)


def induce_dictionary_grammar(
    sentences: Sequence[Sentence],
    settings: InductionSettings,
    vocabulary: Vocabulary | None = None,
) -> CompositionalModel:
    """Return a grammar induced by inside-outside EM, with the paper's dictionary lexicon."""
    vocabulary = vocabulary or hide_some_singletons(sentences, settings.seed)
    ids = [vocabulary.encode(sentence) for sentence in sentences]
    counts = induce_counts(ids, len(vocabulary), settings)
    grammar = normalize(counts, settings.smoothing)
    dictionary = common_tags(counts.lexicon, TAG_THRESHOLD)
    return CompositionalModel(vocabulary, replace(grammar, lexicon=dictionary))


def common_tags(counts: Tensor, threshold: float) -> Tensor:
    """Return the paper's lexicon (16), from each word's count with each tag: both (words, tags).

    It holds 1 for a word's commonest tag, and for each with p(tag | word) over the threshold.
    """
    is_common = counts > threshold * counts.sum(1, keepdim=True)
    is_commonest = counts == counts.amax(1, keepdim=True)
    return (is_common | is_commonest).to(counts.dtype)


def induce_pcfg(
    sentences: Sequence[Sentence], settings: InductionSettings, vocabulary: Vocabulary
) -> CompositionalModel:
    """Return the same grammar with its lexicon's probabilities. It sums to 1, so log Z is 0."""
    ids = [vocabulary.encode(sentence) for sentence in sentences]
    counts = induce_counts(ids, len(vocabulary), settings)
    return CompositionalModel(vocabulary, normalize(counts, settings.smoothing), log_z=0.0)


def add_paper_energies(
    model: CompositionalModel,
    sentences: Sequence[Sentence],
    settings: EmSettings,
    composer: Composer | None = None,
) -> CompositionalModel:
    """Return the model's grammar with ``composer``, or else the paper's, trained by EM."""
    ids = [model.vocabulary.encode(sentence) for sentence in sentences]
    composer, _ = train_em(model.grammar, ids, settings, composer)
    return CompositionalModel(model.vocabulary, model.grammar, composer)
