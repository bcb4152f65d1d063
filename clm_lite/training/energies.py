"""Recipes for a whole CLM: first a grammar, by another recipe, and then energies on top of it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from clm_lite._support.interruption import is_interrupted
from clm_lite._support.scoring import LanguageModel
from clm_lite._support.stopping import until_no_gain
from clm_lite._support.training import hold_out
from clm_lite.batched.composers import Composer
from clm_lite.batched.em import EmSettings
from clm_lite.corpus import UNKNOWN
from clm_lite.formats.limits import Limits
from clm_lite.formats.text import Text, Words, check_lengths
from clm_lite.models.compositional import CompositionalModel
from clm_lite.training.nce import NceSettings, add_energies
from clm_lite.training.paper import add_paper_energies, hide_some_singletons
from clm_lite.training.recipe import Recipe
from clm_lite.training.rules import parsable
from clm_lite.treebanks import word_class

SMALL_NCE = NceSettings(dim=32, pair_rank=16, epochs=3, probe_samples=2000, z_samples=10_000)


@dataclass(frozen=True, kw_only=True)
class EnergiesRecipe(Recipe):
    """What the two objectives share."""

    grammar_recipe: Recipe
    dim: int
    composer: Callable[[int, int, int], Composer] | None = None  # from words, dim and seed

    def _grammar_and_sentences(self, text: Text) -> tuple[Any, list[Words]]:
        """Train the grammar. Return it, and the sentences that its energies can learn from."""
        check_lengths(text, self.limits)
        self._new_composer(words=2)  # a faulty one fails now, and not after the grammar's training
        grammar = self.grammar_recipe.train(text)
        sentences = parsable(grammar, text, self.limits)
        return grammar, _with_unknown_words(grammar, sentences, self.limits, self.seed)

    def _new_composer(self, words: int) -> Composer | None:
        """Return the user's choice of composer, or None to leave that to the objective."""
        return self.composer(words, self.dim, self.seed) if self.composer else None


@dataclass(frozen=True, kw_only=True)
class NceEnergiesRecipe(EnergiesRecipe):
    """The repaired model of "Do trees help?", at a size that suits a laptop."""

    title = "energies that are trained against noise"

    dim: int = SMALL_NCE.dim
    epochs: int | None = None
    valid: Text | None = None

    def train(self, text: Text) -> LanguageModel:
        if self.valid:
            check_lengths(self.valid, self.limits)
        grammar, train = self._grammar_and_sentences(text)
        if is_interrupted():
            return grammar
        if self.valid:
            valid = parsable(grammar, self.valid, self.limits)
        else:
            train, valid = hold_out(train)
        epochs = self.epochs or until_no_gain(
            "clm",
            train,
            valid,
            limit=10,
            batch_size=SMALL_NCE.batch_size,
            patient_updates=32,
            tiny=3,
        )
        settings = replace(SMALL_NCE, dim=self.dim, epochs=epochs, seed=self.seed)
        tensors = _in_float32(grammar.as_tensors(self.limits))
        composer = self._new_composer(len(tensors.vocabulary))
        model = add_energies(tensors, train, valid, settings, composer)
        if model.log_z is None:
            warnings.warn("Z could not be estimated, so the model has no perplexity", stacklevel=3)
        return grammar.with_energies(model)


@dataclass(frozen=True, kw_only=True)
class PaperEnergiesRecipe(EnergiesRecipe):
    """Chapter 7's EM."""

    title = "energies that are trained by EM, which never stops early"

    dim: int = EmSettings.dim
    epochs: int = EmSettings.iterations

    def train(self, text: Text) -> LanguageModel:
        grammar, sentences = self._grammar_and_sentences(text)
        if is_interrupted():
            return grammar
        settings = EmSettings(dim=self.dim, iterations=self.epochs, seed=self.seed)
        tensors = _in_float32(grammar.as_tensors(self.limits))
        composer = self._new_composer(len(tensors.vocabulary))
        model = add_paper_energies(tensors, sentences, settings, composer)
        return grammar.with_energies(model)


def _with_unknown_words(
    grammar: Any, sentences: list[Words], limits: Limits, seed: int
) -> list[Words]:
    """A treebank's grammar allows unknown words. Seeing none, energies would punish them."""
    if getattr(grammar, "has_every_rule", False) or UNKNOWN not in grammar.words:
        return sentences
    classes = grammar.as_tensors(limits).words - grammar.words | {UNKNOWN}
    if any(word in classes for words in sentences for word in words):
        return sentences
    kept = hide_some_singletons(sentences, seed)
    return [tuple(w if w in kept else word_class(w, classes) for w in words) for words in sentences]


def _in_float32(model: CompositionalModel) -> CompositionalModel:
    """Return a copy that trains twice as fast. The finished model gets its own grammar back."""
    return CompositionalModel(model.vocabulary, model.grammar.to(torch.float32))
