"""Cutting prose into words as a model's own text was cut, which its vocabulary shows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from clm_lite.formats.prose import split_words, straighten
from clm_lite.formats.spelling import BRACKET_NAMES, SPOKEN, Spelling, is_mark, strip_marks
from clm_lite.formats.text import LeftOut, Text, Words
from clm_lite.trees import Span

FULL_STOPS = ".?!。？！।"
ATTACHED_SHARE = 0.02  # of a vocabulary. Abbreviations alone stay far below it
CONTRACTIONS = ["don't", "didn't", "isn't", "can't", "i'm", "it's", "that's", "you're", "i've"]
# What a corpus may have made of an apostrophe: didn't, didn 't, didn ' t, didn t, didnt.
APOSTROPHES = ["'", " '", " ' ", " ", ""]
# A treebank knows ' too, but only as a closing quote.
OPENING_QUOTES = {'"': ['"', "``", "“"], "'": ["`", "‘", "'"]}
OTHER_MARKS = {
    '"': ["''", "”"],
    "``": ['"', "“"],
    "''": ['"', "”"],
    "—": ["--", "–"],
    "–": ["--", "—"],
    "--": ["—", "–"],
    "…": ["..."],
    "...": ["…"],
}
PLAIN_MARKS = {"``": '"', "''": '"', "`": "'", **BRACKET_NAMES}
OPENING = re.compile(r"[(\[{$#“‘¿¡]|``?|-L[RCS]B-")
CLOSING = re.compile(r"(?i)[,.;:!?%)\]}”’…]+|''?|-R[RCS]B-|n['’]t|['’](s|re|ve|ll|d|m)")


def as_written(words: Iterable[str]) -> tuple[str, list[Span]]:
    """The words as prose, with marks and clitics attached again, and each word's place in it."""
    text = ""
    places = []
    has_opened = True  # so that no space comes first
    is_quoted = False
    for word in words:
        is_quote = word == '"'
        closes = is_quoted if is_quote else CLOSING.fullmatch(word)
        if not (has_opened or closes):
            text += " "
        start = len(text)
        text += PLAIN_MARKS.get(word, word.replace("\\/", "/").replace("\\*", "*"))
        places.append((start, len(text)))
        is_quoted ^= is_quote
        has_opened = is_quoted if is_quote else bool(OPENING.fullmatch(word))
    return text, places


class Token(NamedTuple):
    """A word or a mark of prose, with the characters on either side of it."""

    pieces: Words  # as the Penn Treebank cuts it: ("did", "n't")
    before: str
    after: str


def tokens(sentence: str) -> Iterator[Token]:
    """Yield the sentence's words and marks. A contraction is one word."""
    sentence = f" {straighten(sentence)} "
    pieces: list[str] = []
    end = 0
    for piece in split_words(sentence):
        while sentence[end].isspace():
            end += 1
        if not pieces:
            before = sentence[end - 1]
        pieces.append(sentence[end : end + len(piece)])
        end += len(piece)
        goes_on = piece[0].isalnum() and re.match(r"'?[^\W_]", sentence[end : end + 2])
        if not goes_on:
            yield Token(tuple(pieces), before, sentence[end])
            pieces = []
    if pieces:
        yield Token(tuple(pieces), before, " ")


class Conventions:
    """How a model's text wrote punctuation and contractions."""

    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self._cuts: dict[tuple[Words, bool], tuple[Words, str]] = {}
        #: Whether "birds," is a word, as in text that was cut only at its spaces.
        self.attaches_marks = self._count_attached() > ATTACHED_SHARE * len(spelling.known)
        self.has_punctuation = any(map(self._knows, FULL_STOPS))
        #: One of ``APOSTROPHES``, or None for the Penn Treebank's "did n't".
        self.apostrophe = max([None, *APOSTROPHES], key=self._count_contractions)

    def split(self, text: Text) -> Text:
        """Return the prose with each sentence cut anew from its written form."""
        cuts = [self._split_sentence(sentence) for sentence in text.written]
        drops_marks = self.attaches_marks or not self.has_punctuation
        left_out = [marks for _, marks in cuts] if drops_marks else []
        return replace(text, sentences=[words for words, _ in cuts], written=[], left_out=left_out)

    def mend_stops(self, text: Text) -> Text:
        """Return prose as it was cut for training, unless a stop makes a word unknown there."""
        known = self.spelling.known
        sentences = []
        for words, written in zip(text, text.written, strict=True):
            if any("." in word and word not in known for word in words):
                words, _ = self._split_sentence(written)
            sentences.append(words)
        return replace(text, sentences=sentences, written=[])

    def _split_at_spaces(self, sentence: str) -> tuple[Words, LeftOut]:
        """Return the words with their marks, but for those that the model knows only bare."""
        words: list[str] = []
        left_out: LeftOut = []
        for word in map(self._with_known_quotes, sentence.split()):
            bare = strip_marks(word)
            if bare and not self._knows(word) and self._knows(bare):
                before, _, after = word.partition(bare)
                left_out += [(len(words), mark) for mark in before]
                left_out += [(len(words) + 1, mark) for mark in after]
                word = bare
            words.append(word)
        return tuple(words), left_out

    def _split_sentence(self, sentence: str) -> tuple[Words, LeftOut]:
        if not self.spelling.cuts_prose:
            return tuple(sentence.split()), []
        if self.attaches_marks:
            return self._split_at_spaces(sentence)
        words: list[str] = []
        left_out: LeftOut = []
        is_quoted = False
        for token in tokens(sentence):
            mark = token.pieces[0]
            if not is_mark(mark) or mark in SPOKEN:
                form, lost = self._cut_word(token)
                words += form
                left_out += [(len(words), mark) for mark in lost]
                continue
            opens = _opens(token, is_quoted)
            if mark == '"':
                is_quoted = opens
            if kept := self._mark(mark, opens):
                words += kept
            else:
                left_out.append((len(words), mark))
        if not words:  # a line of stars still gets its row
            return split_words(sentence), []
        return tuple(words), left_out

    def _with_known_quotes(self, word: str) -> str:
        """Return the word as it stands, or with straight quotes if the model knows it so."""
        straight = straighten(word)
        return straight if self._knows(straight) and word not in self.spelling.known else word

    def _mark(self, mark: str, opens: bool) -> list[str]:
        """Return the model's form of the mark, or nothing if its text had no punctuation."""
        forms = [mark, *OTHER_MARKS.get(mark, [])]
        if opens and mark in OPENING_QUOTES:
            forms = OPENING_QUOTES[mark]
        for form in forms:
            if form in self.spelling.known:
                return [form]
        return [mark] if self.has_punctuation else []

    def _cut_word(self, token: Token) -> tuple[Words, str]:
        """Return the model's form of a word, and the hyphens and stops that this form loses."""
        key = token.pieces, token.after == "."
        if key not in self._cuts:
            form = self._word(token)
            lost = Counter("".join(token.pieces)) - Counter("".join(form))
            self._cuts[key] = form, "".join(lost.elements()).replace("'", "")
        return self._cuts[key]

    def _word(self, token: Token) -> Words:
        """Return the first form of the word that the model knows, or else the plainest."""
        forms = [self._contraction(token.pieces, self.apostrophe)]
        whole = "".join(token.pieces)
        if token.after == ".":  # "U.S." has lost its stop if it ends the sentence
            forms.append((f"{whole}.",))
        if self.has_punctuation and whole.endswith("."):  # one line may hold two sentences
            forms.append((*self._contraction(split_words(whole[:-1]), self.apostrophe), "."))
        if not self.has_punctuation:  # "Mr." may be "Mr", and "well-known" two words
            forms.append((re.sub(r"[-.,/]", "", whole),))
            forms.append(tuple(re.findall(r"[^-./]+", whole)))
        for form in forms:
            if form and all(form) and self._knows(*form):
                return form
        return forms[0]

    def _contraction(self, pieces: Words, apostrophe: str | None) -> Words:
        if apostrophe is None:
            return pieces
        return tuple("".join(pieces).replace("'", apostrophe).split())

    def _count_contractions(self, apostrophe: str | None) -> int:
        """Return how many contractions the model knows, if they are written in this way."""
        possessives = [word for word in self.spelling.known if re.search(r"\w['’][sS]$", word)]
        examples = CONTRACTIONS + sorted(possessives)[:3]
        return sum(
            self._knows(*self._contraction(split_words(example), apostrophe))
            for example in examples
        )

    def _count_attached(self) -> int:
        """Return how many known words end in a mark that is no abbreviation's."""
        count = 0
        for word in self.spelling.known:
            has_stop = re.search(r"\w\w\.$", word) and word[:-1] in self.spelling.known
            if has_stop or re.search(r"\w[,;:?!]$", word):
                count += 1
        return count

    def _knows(self, *words: str) -> bool:
        return not self.spelling.unknown(words)


def _opens(quote: Token, is_quoted: bool) -> bool:
    """Whether a quote opens, by the spaces around it. If they do not say, quotes alternate."""
    space_before = quote.before in " ([—-"
    space_after = quote.after in " )].,;:?!—"
    if space_before != space_after:
        return space_before
    return quote.pieces == ('"',) and not is_quoted
