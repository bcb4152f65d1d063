"""A grammar whose rules are counted in a user's trees."""

from dataclasses import dataclass, replace

from clm_lite._support.scoring import LanguageModel
from clm_lite.formats.grammar_file import quoted
from clm_lite.formats.text import Text, check_lengths
from clm_lite.models.grammar_text import NO_PROBABILITIES, WORD_CLASSES
from clm_lite.models.written import WrittenGrammar
from clm_lite.training.recipe import Recipe
from clm_lite.treebank.history import History

# Both were chosen on development trees. Latent symbols do best if left to choose what to remember.
HISTORY = History(horizontal=1, vertical=2)
LATENT_HISTORY = History(horizontal=0, vertical=1)
RUNS = 4  # of EM for latent symbols, each from a seed of its own
LONGEST = 300  # words in a tree for EM, which needs no chart. Floats set this limit


@dataclass(frozen=True, kw_only=True)
class TreebankRecipe(Recipe):
    """History or latent symbols, a smoothed lexicon, and classes for unknown words."""

    title = "a grammar that is counted from trees"

    min_count: int = 1
    paper: bool = False  # whether the lexicon becomes a dictionary
    horizontal: int | None = None
    vertical: int | None = None
    latent: int = 1

    def train(self, text: Text) -> LanguageModel:
        from clm_lite.models.treebank import TreebankParser  # numba is slow to start

        usual = HISTORY
        if self.latent > 1:
            usual = LATENT_HISTORY
            check_lengths(text, replace(self.limits, words=max(self.limits.words, LONGEST)))
        horizontal = usual.horizontal if self.horizontal is None else self.horizontal
        parser = TreebankParser.learn(
            text.trees or [],
            History(horizontal, self.vertical or usual.vertical),
            latent=self.latent,
            seeds=range(RUNS * self.seed, RUNS * (self.seed + 1)),
            limits=self.limits,
            min_count=self.min_count,
        )
        return parser.with_dictionary() if self.paper else parser

    def check_writable_as_rules(self, text: Text) -> None:
        raise ValueError(f"{WORD_CLASSES}, unless it is trained with --plain-counts")


@dataclass(frozen=True, kw_only=True)
class PlainCountsRecipe(Recipe):
    """Relative frequencies of the treebank's own labels, which a grammar file can hold."""

    title = "plain counts"
    switch = "plain_counts"

    min_count: int = 1
    paper: bool = False  # whether the lexicon becomes a dictionary

    def train(self, text: Text) -> LanguageModel:
        from clm_lite.treebank.grammar import Treebank  # numba is slow to start
        from clm_lite.treebank.plain import plain_counts

        history = History(pool_bare_words=False)
        trees = list(map(history.to_binary, text.trees or []))
        treebank = Treebank.of(trees, word_classes=False, min_count=self.min_count)
        form = plain_counts(treebank.inventory, treebank.observed_counts(), self.limits)
        model = WrittenGrammar(form, normalized=True).as_tensors(self.limits)
        return model.with_dictionary() if self.paper else model

    def check_writable_as_rules(self, text: Text) -> None:
        if self.paper:
            raise ValueError(NO_PROBABILITIES)
        for word in {word for words in text for word in words}:
            quoted(word)
