"""What a recipe is, and the steps that several recipes share."""

import warnings
from dataclasses import dataclass
from typing import ClassVar

from clm_lite._support.scoring import LanguageModel
from clm_lite._support.training import hold_out
from clm_lite.corpus import UNKNOWN, Vocabulary, word_counts
from clm_lite.formats.grammar_file import check_rule_count, quoted
from clm_lite.formats.limits import DEFAULT_LIMITS, Limits
from clm_lite.formats.spelling import Spelling
from clm_lite.formats.text import Text, Words
from clm_lite.models.grammar_text import NO_RULES


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One way to train a model. A subclass lists its settings as fields, and writes ``train``.

    ``clm_lite.train`` hands each option to the field of that name, and refuses one that has none.
    """

    title: ClassVar[str]  # ends the message "--order does not apply to ..."
    switch: ClassVar[str | None] = None  # the option that chooses this recipe, if one does

    seed: int = 0
    limits: Limits = DEFAULT_LIMITS

    def train(self, text: Text) -> LanguageModel:
        """Return a model of the text."""
        raise NotImplementedError

    def check_writable_as_rules(self, text: Text) -> None:
        """Raise a ValueError with the reason, unless a ``.pcfg`` file can hold the model."""
        raise ValueError(NO_RULES)


def common_words(text: Text, min_count: int) -> Vocabulary:
    """Return the words that occur ``min_count`` times, with a warning if too many do not."""
    vocabulary = Vocabulary.from_sentences(text, min_count)
    if len(vocabulary) == 1:
        raise ValueError(f"no word occurs {min_count} times: use more text, or --min-count 1")
    counts = word_counts(map(vocabulary.restrict, text))
    unknown_share = counts[UNKNOWN] / counts.total()
    if unknown_share > 0.25:
        warnings.warn(
            f"{unknown_share:.0%} of the text's words occur fewer than {min_count} times, and "
            "become the unknown word. Use more text, put spaces around punctuation, or pass "
            "--min-count 1",
            stacklevel=4,
        )
    return vocabulary


def check_every_rule_fits(
    words: list[str], phrases: int, tags: int, is_factored: bool, limits: Limits
) -> None:
    """Refuse an induced grammar of these sizes, if a ``.pcfg`` file cannot hold it."""
    check_rule_count(len(words), phrases, tags, is_factored, limits.rules)
    for word in words:
        quoted(word)


def train_and_valid(
    text: Text, valid: Text | None, vocabulary: Vocabulary
) -> tuple[list[Words], list[Words]]:
    """Return sentences to learn from and sentences to stop by, both in the vocabulary's words.

    Without ``valid``, part of the text is held out.
    """
    sentences = [vocabulary.restrict(words) for words in text]
    if valid is None:
        return hold_out(sentences)
    spelling = Spelling(vocabulary.words)
    return sentences, [spelling.match(words) for words in valid]
