"""Running prose, such as a book's: wrapped lines, several sentences to a line, attached marks."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'')

# NLTK's tokenizer would not do: it cuts AT&T and '80s, and its cuts change between versions.
_TOKEN = re.compile(
    r"""
      (?:https?://|www\.) [^\s"<>()]* [\w/]            # a web address
    | \w[\w.+-]{0,63} @ \w[\w-]* (?:\.[\w-]+)+         # desk@example.org
    | [A-Z]+ (?:&[A-Z]+)+ s? (?:[-/]\w+)* \b           # AT&T, S&Ls, S&P-500
    | [A-Z]{1,3} \$                                    # US$
    | (?i: '(?:\d0s | \d\d(?![.,:]\d) | em | till? | cause | n'? | s|m|d|t|ll|re|ve)(?![\w-])
         | 't (?=(?:is|was)\b) )                       # an apostrophe that is no quote
    | \.{2,} | -- | `+ | ''
    | (?: [^\s"'`«»()\[\]{}<>?!¿¡;@#$%&*…‒–—―_,:.-]    # a word: what is no mark,
        | [,:](?=\d) | \.(?!\.) | -(?!-)               # and the marks of 1,000, U.S. and far-off,
        | (?<=\w)['_]+(?=\w) )+                        # and those of O'Hara and snake_case
    | \S
    """,
    re.VERBOSE,
)
_FINAL_STOP = re.compile(r"""(?<!\.)\.(?=[\])}>"'»_* ]*$)""")  # any other is an abbreviation's
_BEFORE_CLITIC = re.compile(r"(?i)(?<=.)(?=(?:n't|'s|'m|'d|'ll|'re|'ve){1,2}$)")  # shouldn't've
_TWO_IN_ONE = {"cannot", "gimme", "gonna", "gotta", "lemme", "wanna"}  # cut after three letters

_QUOTE_OR_BRACKET = re.compile(r"""["()]|(?<!\w)'|(?<=[.!?,])'(?!\w)""")
_NEXT_START = re.compile(r"""(?:["')]| '')*+ *+(.)""")  # past any closing quotes
_ENDS_IN_HYPHEN = re.compile(r"(?<=\w)-$")
_ENDS_IN_STOP = re.compile(r"[.!?。！？।؟]\W{0,8}$")
_ENDS_IN_MARK = re.compile(r"[.!?。！？।؟,:;…—–-]\W{0,8}(\[\d+\])?$")  # or in a footnote's number


def straighten(text: str) -> str:
    """The text with straight quotes for its curly ones."""
    return text.translate(_STRAIGHT)


def split_words(sentence: str) -> tuple[str, ...]:
    """The words as in the Penn Treebank, so "isn't" is "is n't", but with plain double quotes."""
    spaced = _FINAL_STOP.sub(" . ", straighten(sentence))
    return tuple(word for token in _TOKEN.findall(spaced) for word in _split_contraction(token))


def _split_contraction(token: str) -> tuple[str, ...]:
    if token.lower() in _TWO_IN_ONE:
        return token[:3], token[3:]
    return tuple(_BEFORE_CLITIC.split(token)) if "'" in token else (token,)


def read_prose(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each sentence, after the number of its first line. A blank line ends a paragraph."""
    for is_text, group in groupby(enumerate(lines, start=1), key=lambda line: bool(line[1])):
        if not is_text:
            continue
        numbers, texts = zip(*group, strict=True)
        # A word that is broken at a hyphen keeps it, since it may be the word's own.
        pieces = [text if _ENDS_IN_HYPHEN.search(text) else f"{text} " for text in texts]
        paragraph = "".join(pieces).rstrip()
        line_starts = list(accumulate(map(len, pieces[:-1]), initial=0))
        starts = {0, *_sentence_breaks(straighten(paragraph))}
        # Wrapped lines seldom all end in a stop, though one of two may end in "Mr."
        if len(texts) > 2 and all(map(_ENDS_IN_STOP.search, texts)):
            starts.update(line_starts)
        # Whole lines that no mark ever ends are a list, or headings, and not one sentence.
        last = max(starts)
        if last in line_starts and not _ENDS_IN_MARK.search(texts[-1]):
            starts.update(start for start in line_starts if start > last)
        for start, end in pairwise([*sorted(starts), len(paragraph)]):
            yield numbers[bisect(line_starts, start) - 1], paragraph[start:end].strip()


def _sentence_breaks(paragraph: str) -> Iterator[int]:
    """The position at which each sentence but the first starts."""
    from sentencex import get_sentence_boundaries

    # sentencex never splits inside quotes, where a speech may hold many sentences, and it lacks
    # the title Ms. So it is shown a copy of the same length without either.
    copy = _QUOTE_OR_BRACKET.sub(" ", paragraph).replace("Ms.", "Mr.")
    uses_capitals = not paragraph.islower()
    for sentence in get_sentence_boundaries("en", copy):
        stop = sentence["start_index"] + len(sentence["text"].rstrip())
        following = _NEXT_START.match(paragraph, stop)
        if following and sentence["text"].strip():
            start = following.start(1)
            # A small letter goes on, as in "Oh! how cold", except after a word's full stop.
            goes_on = uses_capitals and following[1].islower()
            if not goes_on or re.search(r"\w ?\. $", paragraph[max(stop - 3, 0) : start]):
                yield start
