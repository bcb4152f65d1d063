"""Inducing a reader's own kind of grammar, by the stepwise EM of chapter 8."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from clm_lite._support.scoring import LanguageModel
from clm_lite._support.stopping import Stopping, Watch, until_no_gain
from clm_lite._support.training import hold_out
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.induce import InductionSettings, expected_counts, induce_counts, normalize
from clm_lite.batched.score import log_scores
from clm_lite.batched.spans import Ids
from clm_lite.corpus import Vocabulary
from clm_lite.formats.text import Text, check_lengths
from clm_lite.models.compositional import CompositionalModel
from clm_lite.training.recipe import Recipe, check_every_rule_fits, common_words


@dataclass(frozen=True, kw_only=True)
class OwnGrammarRecipe(Recipe):
    title = "a kind of grammar of your own, which is induced by EM"

    grammar: type[TensorGrammar]
    epochs: int | None = None
    min_count: int = 2

    def train(self, text: Text) -> LanguageModel:
        check_lengths(text, self.limits)
        vocabulary = common_words(text, self.min_count)
        ids = [vocabulary.encode(words) for words in text]
        train, valid = hold_out(ids)
        epochs = self.epochs or until_no_gain(
            "pcfg",
            train,
            valid,
            limit=30,
            batch_size=InductionSettings.batch_size,
            patient_updates=32,
        )
        if isinstance(epochs, Stopping):
            best = self._best_pass(train, valid, len(vocabulary), epochs)
            counts, _ = expected_counts(best, ids)  # the last step has the held-out part too
        else:
            settings = InductionSettings(passes=epochs, seed=self.seed)
            counts = induce_counts(ids, len(vocabulary), settings, kind=self.grammar)
        return CompositionalModel.normalizing(
            vocabulary, normalize(counts, InductionSettings.smoothing)
        )

    def check_writable_as_rules(self, text: Text) -> None:
        words = Vocabulary.from_sentences(text, self.min_count).words
        sizes = InductionSettings()
        check_every_rule_fits(words, sizes.phrases, sizes.tags, False, self.limits)

    def _best_pass(
        self, train: Sequence[Ids], valid: Sequence[Ids], words: int, stopping: Stopping
    ) -> TensorGrammar:
        """Return the grammar as it was after the pass under which ``valid`` is likeliest."""
        watch = Watch(stopping)
        best: TensorGrammar | None = None
        best_score = -inf

        def is_done(grammar: TensorGrammar) -> bool:
            nonlocal best, best_score
            score = float(log_scores(grammar, valid).sum())
            if best is None or score > best_score:
                best = grammar
                best_score = score
            return watch.has_stalled(score)

        settings = InductionSettings(passes=stopping.limit, seed=self.seed)
        induce_counts(train, words, settings, kind=self.grammar, is_done=is_done)
        assert best is not None
        return best
