"""Finding a text's words among a model's, and explaining those that are not there."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, count
from typing import Any

from clm_lite.corpus import END, UNKNOWN, Sentence, Vocabulary, word_counts
from clm_lite.formats.parse_tree import ParseTree, escape_brackets
from clm_lite.formats.text import Text, Words
from clm_lite.trees import Span

BRACKET_NAMES = {"-LRB-": "(", "-RRB-": ")", "-LCB-": "{", "-RCB-": "}", "-LSB-": "[", "-RSB-": "]"}
_NAMED = str.maketrans({bracket: name for name, bracket in BRACKET_NAMES.items()})
_NAME = re.compile("|".join(BRACKET_NAMES))
MANY_UNKNOWN = 0.2  # ordinary new text stays below this share of unknown words
MANY_PUNCTUATED = 0.03  # a known word with punctuation attached is suspect much sooner

NUMBER = "<number>"
RARE = "<rare>"
HYPHENATED = "<rare-compound>"
ENDING = re.compile("(ing|ed|ly|ion|er|al|ive|ic|ous|ble|ss|s|y|e|t)$")  # finds the longest
SPOKEN = "%&"  # these look like punctuation, but are read aloud
CLITICS = ["n't", "'s", "'re", "'ve", "'ll", "'d", "'m"]


class UnknownWordsWarning(UserWarning):
    """Is about a whole text, so a caller who goes through the text in parts gives it only once."""


def is_punctuation(character: str) -> bool:
    """Whether it is punctuation to Unicode, or the backquote that treebanks quote with."""
    return unicodedata.category(character).startswith("P") or character == "`"


def is_mark(word: str) -> bool:
    """Whether the word is nothing but punctuation, or a treebank's name for a bracket."""
    return word in BRACKET_NAMES or all(map(is_punctuation, word))


def strip_marks(word: str, is_stripped: Callable[[str], bool] = is_punctuation) -> str:
    """The word without the punctuation at its two ends."""
    return word.strip("".join(filter(is_stripped, word)))


def in_one_notation(word: str) -> str:
    """The word with straight apostrophes, and with brackets in place of their names."""
    if "-" in word:  # few words have one, and the search is slow
        word = _NAME.sub(lambda name: BRACKET_NAMES[name[0]], word)
    return word.replace("’", "'")


def _without_case(word: str) -> str:
    return unicodedata.normalize("NFC", word.casefold())


class Spelling:
    """A model's words. Case matters only if both the model and the words so far mix cases."""

    skips_marks = False
    many_unknown = MANY_UNKNOWN
    is_open = False  # whether it reads any word as it is written
    cuts_prose = True  # as the text that it learned from was cut, and not just at spaces
    classes: frozenset[str] = frozenset()  # that it reads unknown words as, if it has several

    def __init__(self, words: Iterable[str]) -> None:
        self.known = set(words) - {UNKNOWN}
        # Of words that differ only in case, the lower-case one sorts last and so is kept.
        self._by_letters = {_without_case(word): word for word in sorted(self.known)}
        # Markers such as <unk>, and single letters such as I or N, say nothing about a text's case.
        cased = [w for w in self.known if len(w) > 1 and w[0].isalpha() and w.upper() != w.lower()]
        self.one_case: Callable[[str], str] | None = None  # puts a word in the model's only case
        for is_in_case, change in [(str.isupper, str.upper), (str.islower, str.lower)]:
            if sum(map(is_in_case, cased)) >= 0.99 * len(cased):
                self.one_case = change

    def extents(self, sentence: Words) -> list[Span]:
        """The part of the sentence behind each word of ``match``. This spelling skips nothing."""
        return [(i, i + 1) for i in range(len(sentence))]

    def match(self, sentence: Words) -> Words:
        """Each word as the model spells it, or ``UNKNOWN``. No later word has a say in that."""
        if self.known.issuperset(sentence):
            return tuple(sentence)
        entries = []
        has_upper = has_lower = False
        for word in sentence:
            has_upper = has_upper or word != word.lower()
            has_lower = has_lower or word != word.upper()
            any_case = self.one_case is not None or not (has_upper and has_lower)
            entries.append(word if word in self.known else self._find(word, any_case))
        return tuple(entries)

    def positions(self, sentence: Words) -> list[int]:
        """The place in the sentence of each word of ``match``."""
        return [end - 1 for _, end in self.extents(sentence)]

    def parts(self, token: str) -> tuple[str, str, str]:
        """What is skipped at the start of a token, the word that is read, and what is after it."""
        return "", token, ""

    def _find(self, word: str, any_case: bool) -> str:
        """The known word that differs at most in its apostrophes, brackets and perhaps case."""
        if word in self.known:
            return word
        brackets = escape_brackets(word), word.translate(_NAMED)
        for form in dict.fromkeys([word, in_one_notation(word), word.replace("'", "’"), *brackets]):
            if form in self.known:
                return form
            if any_case and _without_case(form) in self._by_letters:
                return self._by_letters[_without_case(form)]
        return UNKNOWN

    def unknown(self, sentence: Words) -> list[str]:
        """The sentence's words that the model lacks."""
        pairs = zip(sentence, self.match(sentence), strict=True)
        return [word for word, matched in pairs if matched == UNKNOWN]

    def read_tree(self, tree: ParseTree) -> ParseTree | None:
        """The tree over the model's words, without what it skips."""
        entry_at = dict(zip(self.positions(tree.words), self.match(tree.words), strict=True))
        positions = count()

        def read(part: ParseTree) -> ParseTree | None:
            each = (
                entry_at.get(next(positions)) if isinstance(child, str) else read(child)
                for child in part.children
            )
            children = tuple(filter(None, each))
            return ParseTree(part.label, children) if children else None

        return read(tree)

    def write_tree(self, tree: ParseTree, sentence: Words) -> ParseTree:
        """The reverse. A skipped mark joins the phrase that joins its two neighbours."""
        extents = iter(self.extents(sentence))

        def copy(part: ParseTree | str) -> tuple[Span, list[ParseTree | str]]:
            """The part's span in the sentence, and what stands for it there."""
            if isinstance(part, str):
                start, end = next(extents)
                return (start, end), list(sentence[start:end])
            (start, end), children = copy(part.children[0])
            for child in part.children[1:]:
                (child_start, child_end), copies = copy(child)
                children += [*sentence[end:child_start], *copies]
                end = child_end
            if part is tree:
                children = [*sentence[:start], *children, *sentence[end:]]
            return (start, end), [ParseTree(part.label, tuple(children))]

        _, [root] = copy(tree)
        assert isinstance(root, ParseTree)
        return root

    def warn_if_many_unknown(self, sentences: Sequence[Words]) -> None:
        """Name a few of the unknown words and the likely cause."""
        unknown = Counter(word for sentence in sentences for word in self.unknown(sentence))
        total = sum(map(len, sentences))
        punctuated = Counter({w: n for w, n in unknown.items() if self._is_known_bare(w)})
        other_case = Counter({w: n for w, n in unknown.items() if self._find(w, True) != UNKNOWN})
        if punctuated.total() > max(MANY_PUNCTUATED * total, unknown.total() / 4):
            examples = punctuated
            cause = (
                "Punctuation seems to be attached: --format prose (in Python, model.split) cuts "
                "words as in the model's own text"
            )
        elif unknown.total() <= self.many_unknown * total:
            return
        elif other_case.total() > unknown.total() / 2:
            examples = other_case
            cause = "The model knows them in another case"
        else:
            examples = unknown
            cause = "The model may come from a small text, or from another subject or language"
        warnings.warn(
            f"{unknown.total()} of {total} words are unknown to the model, such as "
            f"{listing(word for word, _ in examples.most_common())}. {cause}",
            UnknownWordsWarning,
            stacklevel=3,
        )

    def _is_known_bare(self, word: str) -> bool:
        bare = strip_marks(word)
        return bare != word and self._find(bare, True) != UNKNOWN


class OpenSpelling(Spelling):
    """How a model of subwords reads. It knows some words whole, and spells all others."""

    is_open = True
    cuts_prose = False

    def __init__(self, words: Iterable[str]) -> None:
        super().__init__(words)
        self.one_case = None

    def _find(self, word: str, any_case: bool) -> str:
        return word


def listing(words: Iterable[str]) -> str:
    """The first few different words, in quotes."""
    return ", ".join(repr(word[:40]) for word in list(dict.fromkeys(words))[:5])


def spelling_of(model: Any) -> Spelling:
    """How a language model reads: in its own way, or else as a plain list of its words."""
    return getattr(model, "spelling", None) or Spelling(model.words - {END})


def _is_currency(token: str) -> bool:
    return token == "#" or all(unicodedata.category(letter) == "Sc" for letter in token)


def is_skipped(token: str) -> bool:
    """Whether it is punctuation, or a currency sign, which goes with the number after it."""
    return (is_mark(token) and token not in SPOKEN) or _is_currency(token)


def _bare(token: str) -> str:
    """The token without the marks around it, unless it is a clitic like 's."""
    if token.lower().replace("’", "'") in CLITICS:
        return token
    return strip_marks(token, is_skipped) or token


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
    """How a syntax model reads: no case, no punctuation, one number, rare words by their ending."""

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
