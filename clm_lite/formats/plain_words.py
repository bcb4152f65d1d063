"""How a syntax model reads: no case, no punctuation, one number, and rare words by their ending."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from itertools import compress

from clm_lite.corpus import Sentence, Vocabulary, word_counts
from clm_lite.formats.spelling import Spelling, UnknownWordsWarning, is_mark, is_punctuation
from clm_lite.formats.text import Text, Words
from clm_lite.trees import Span

NUMBER = "<number>"
RARE = "<rare>"
HYPHENATED = "<rare-compound>"
ENDING = re.compile("(ing|ed|ly|ion|er|al|ive|ic|ous|ble|ss|s|y|e|t)$")  # finds the longest
SPOKEN = "%&"  # these look like punctuation, but are read aloud
CLITICS = ["n't", "'s", "'re", "'ve", "'ll", "'d", "'m"]


def _is_currency(token: str) -> bool:
    return token == "#" or all(unicodedata.category(letter) == "Sc" for letter in token)


def is_skipped(token: str) -> bool:
    """Whether it is punctuation, or a currency sign, which goes with the number after it."""
    return (is_mark(token) and token not in SPOKEN) or _is_currency(token)


def _bare(token: str) -> str:
    """The token without the marks around it, unless it is a clitic like 's."""
    if token.lower().replace("’", "'") in CLITICS:
        return token
    return token.strip("".join(filter(is_skipped, token))) or token


def plain(token: str) -> str:
    """The bare word in lower case, or ``NUMBER``."""
    word = _bare(token).lower().replace("’", "'")
    is_number = any(map(str.isdigit, word)) and not any(map(str.isalpha, word))
    return NUMBER if is_number else word


def rare_class(word: str) -> str:
    """What stands for a word that is too rare to learn. The endings are English ones."""
    if "-" in word:
        return HYPHENATED
    ending = ENDING.search(word)
    return f"<rare-{ending[0]}>" if ending else RARE


def pauses(sentence: Sentence) -> set[int]:
    """The gaps where punctuation stood, counted among the words that remain."""
    found = set()
    gap = 0
    for token in sentence:
        if not is_skipped(token):
            if token[0] in '"“([':
                found.add(gap)
            gap += 1
            # A full stop on a word is more often an abbreviation's than a pause.
            if is_punctuation(token[-1]) and token[-1] not in ".'" + SPOKEN:
                found.add(gap)
        elif not _is_currency(token):
            found.add(gap)
    return found


def without_marks(text: Text) -> Text:
    """The text without what a syntax model skips, or the sentences that hold nothing else."""
    kept = [tuple(token for token in words if not is_skipped(token)) for words in text]
    if not any(kept):
        raise ValueError("the text holds nothing but punctuation")
    return Text(list(filter(None, kept)), list(compress(text.places, kept)))


def plain_vocabulary(sentences: Sequence[Sentence], size: int, min_count: int) -> Vocabulary:
    """The ``size`` commonest plain words seen ``min_count`` times, and the others' classes."""
    counts = word_counts([plain(w) for w in words if not is_skipped(w)] for words in sentences)
    common = {word for word, count in counts.most_common(size) if count >= min_count}
    return Vocabulary({RARE, *(word if word in common else rare_class(word) for word in counts)})


class PlainSpelling(Spelling):
    """The spelling of a model whose words are ``plain_vocabulary``'s."""

    skips_marks = True

    def extents(self, sentence: Words) -> list[Span]:
        found = []
        for i, token in enumerate(sentence):
            if not is_skipped(token):
                has_sign = i > 0 and _is_currency(sentence[i - 1])
                found.append((i - 1 if has_sign else i, i + 1))
        return found

    def match(self, sentence: Words) -> Words:
        return tuple(self._closest(token) for token in sentence if not is_skipped(token))

    def parts(self, token: str) -> tuple[str, str, str]:
        word = _bare(token)
        start = token.index(word)
        end = start + len(word)
        clitic = plain(token).removeprefix(self._closest(token))
        if clitic in CLITICS and clitic != plain(token):
            end -= len(clitic)
        return token[:start], token[start:end], token[end:]

    def _closest(self, token: str) -> str:
        word = plain(token)
        stems = [word.removesuffix(clitic) for clitic in CLITICS]  # "didn't" is read as "did"
        return next(w for w in [word, *stems, rare_class(word), RARE] if w in self.known)

    def unknown(self, sentence: Words) -> list[str]:
        return [w for w in sentence if not is_skipped(w) and self._closest(w).startswith("<rare")]

    def warn_if_many_unknown(self, sentences: Sequence[Words]) -> None:
        """Rare words are expected, so this warns only of what seems to be another language."""
        unknown = sum(len(self.unknown(sentence)) for sentence in sentences)
        total = sum(map(len, sentences))
        if total >= 20 and 2 * unknown > total:
            warnings.warn(
                f"{unknown} of {total} words are unknown to the model, which may come from a "
                "small text, or from another subject or language",
                UnknownWordsWarning,
                stacklevel=3,
            )
