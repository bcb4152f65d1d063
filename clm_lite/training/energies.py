"""Recipes for a whole CLM: first a grammar, by another recipe, and then energies on top of it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from clm_lite._support.interruption import is_interrupted
from clm_lite._support.stopping import until_no_gain
from clm_lite._support.training import hold_out
from clm_lite.batched.composers import Composer
from clm_lite.batched.em import EmSettings
from clm_lite.corpus import UNKNOWN
from clm_lite.formats.text import Text, Words, check_lengths
from clm_lite.models.compositional import CompositionalModel
from clm_lite.training.nce import NceSettings, add_energies
from clm_lite.training.paper import add_paper_energies, hide_some_singletons
from clm_lite.training.recipe import Recipe, Trained
from clm_lite.training.rules import parsable
from clm_lite.treebanks import word_class

SMALL_NCE = NceSettings(dim=32, pair_rank=16, epochs=3, probe_samples=2000, z_samples=10_000)


@dataclass(frozen=True, kw_only=True)
class EnergiesRecipe(Recipe):
    """What the two objectives share."""

    grammar_recipe: Recipe
    dim: int
    composer: Callable[[int, int, int], Composer] | None = None  # from words, dim and seed

    def _grammar_and_sentences(self, text: Text) -> tuple[Trained, list[Words]]:
        """Train the grammar. Return it, and the sentences that its energies can learn from."""
        check_lengths(text, self.limits)
        self._new_composer(words=2)  # a faulty one fails now, and not after the grammar's training
        grammar = self.grammar_recipe.train(text)
        sentences = parsable(grammar, text)
        return grammar, _with_unknown_words(grammar, sentences, self.seed)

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

    def train(self, text: Text) -> Trained:
        if self.valid:
            check_lengths(self.valid, self.limits)
        grammar, train = self._grammar_and_sentences(text)
        if is_interrupted():
            return grammar
        if self.valid:
            valid = parsable(grammar, self.valid)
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
        composer = self._new_composer(len(grammar.core.vocabulary))
        model = add_energies(_in_float32(grammar.core), train, valid, settings, composer)
        if model.log_z is None:
            warnings.warn("Z could not be estimated, so the model has no perplexity", stacklevel=3)
        return replace(grammar, core=replace(model, grammar=grammar.core.grammar))


@dataclass(frozen=True, kw_only=True)
class PaperEnergiesRecipe(EnergiesRecipe):
    """Chapter 7's EM."""

    title = "energies that are trained by EM, which never stops early"

    dim: int = EmSettings.dim
    epochs: int = EmSettings.iterations

    def train(self, text: Text) -> Trained:
        grammar, sentences = self._grammar_and_sentences(text)
        if is_interrupted():
            return grammar
        settings = EmSettings(dim=self.dim, iterations=self.epochs, seed=self.seed)
        composer = self._new_composer(len(grammar.core.vocabulary))
        model = add_paper_energies(_in_float32(grammar.core), sentences, settings, composer)
        return replace(grammar, core=replace(model, grammar=grammar.core.grammar))


def _with_unknown_words(grammar: Trained, sentences: list[Words], seed: int) -> list[Words]:
    """A treebank's grammar allows unknown words. Seeing none, energies would punish them."""
    if not (grammar.treebank or (grammar.form and UNKNOWN in grammar.core.words)):
        return sentences
    classes = {UNKNOWN}
    if grammar.treebank:
        classes |= grammar.core.words - grammar.treebank.words
    if any(word in classes for words in sentences for word in words):
        return sentences
    kept = hide_some_singletons(sentences, seed)
    return [tuple(w if w in kept else word_class(w, classes) for w in words) for words in sentences]


def _in_float32(model: CompositionalModel) -> CompositionalModel:
    """Return a copy that trains twice as fast. The finished model gets its own grammar back."""
    return CompositionalModel(model.vocabulary, model.grammar.to(torch.float32))
