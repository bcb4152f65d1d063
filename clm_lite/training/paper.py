"""Training by EM, as the paper does: a grammar that is induced from text, and then energies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from clm_lite._support.scoring import LanguageModel
from clm_lite._support.stopping import Stopping, until_no_gain
from clm_lite._support.training import hold_out
from clm_lite.batched.collapsed import CollapsedGrammar
from clm_lite.batched.composers import Composer
from clm_lite.batched.em import EmSettings, train_em
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.induce import (
    InductionSettings,
    best_pass,
    expected_counts,
    induce_counts,
    normalize,
)
from clm_lite.corpus import Sentence, Vocabulary
from clm_lite.formats.limits import Limits
from clm_lite.formats.text import Text
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.own_composer import ComposerKind, make_composer
from clm_lite.training.sentences import MIN_COUNT, common_words, for_energies, hide_some_singletons

TAG_THRESHOLD = 0.05  # a word may take the tags that it has more often than this


def paper_grammar(
    text: Text, seed: int, epochs: int = InductionSettings.passes, min_count: int | None = None
) -> LanguageModel:
    """The paper's grammar. Without ``min_count``, half of the words seen once are left out."""
    vocabulary = common_words(text, min_count) if min_count else None
    settings = InductionSettings(passes=epochs, seed=seed)
    return induce_dictionary_grammar(text.sentences, settings, vocabulary)


def own_grammar(
    text: Text,
    seed: int,
    grammar: type[TensorGrammar],
    epochs: int | None = None,
    min_count: int = MIN_COUNT,
) -> LanguageModel:
    """A reader's own kind of grammar, by the stepwise EM of chapter 8."""
    vocabulary = common_words(text, min_count)
    ids = [vocabulary.encode(words) for words in text]
    train, valid = hold_out(ids)
    settings = InductionSettings(seed=seed)
    passes = epochs or until_no_gain(
        "pcfg", train, valid, limit=30, batch_size=settings.batch_size, patient_updates=32
    )
    if isinstance(passes, Stopping):
        best, _ = best_pass(train, valid, len(vocabulary), settings, passes, grammar)
        counts, _ = expected_counts(best, ids)  # the last step has the held-out part too
    else:
        counts = induce_counts(ids, len(vocabulary), replace(settings, passes=passes), kind=grammar)
    return CompositionalModel.normalizing(vocabulary, normalize(counts, settings.smoothing))


def em_energies(
    grammar: Any,
    text: Text,
    seed: int,
    limits: Limits,
    dim: int = EmSettings.dim,
    epochs: int = EmSettings.iterations,
    composer: ComposerKind | None = None,
) -> LanguageModel:
    """The grammar under energies that chapter 7's EM trains."""
    tensors, sentences = for_energies(grammar, text, limits, seed)
    settings = EmSettings(dim=dim, iterations=epochs, seed=seed)
    start = make_composer(composer, len(tensors.vocabulary), dim, seed) if composer else None
    is_large = getattr(grammar, "is_large", False)
    return grammar.with_energies(add_paper_energies(tensors, sentences, settings, start, is_large))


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
    is_large: bool = False,
) -> CompositionalModel:
    """Return the model's grammar with ``composer``, or else the paper's, trained by EM."""
    ids = [model.vocabulary.encode(sentence) for sentence in sentences]
    expect = CollapsedGrammar(model.grammar, ids).e_step if is_large else None
    composer, _ = train_em(model.grammar, ids, settings, composer, expect=expect)
    return CompositionalModel(model.vocabulary, model.grammar, composer)
