"""Signs that a file is read in the wrong format. They refuse or warn, and never change a word."""

import csv
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

ADVICE = "Save just its sentences as plain text, one to a line, or say --format text"
SAMPLE = 2000  # lines, not counting blank ones

# A text may well start with [ [ ] ], <s> or <bos>, which are words.
_STARTS = {
    "JSON": r'[\[{][\[{\s]*"[^"]*"\s?[:,\]]',
    "RTF or PDF": r"\{\\rtf|%PDF",
    "HTML or XML": r"(?is)<[?!]|<(?!s[> ])[a-z][\w:]*( [^<>]*=[^<>]*>|>.*?\S</\w+>)",
}
_TREE = re.compile(
    r"""[(\[][ .'"]?(S|NP|VP|X)[ (\[',](?![&*+=-])"""  # a usual label, as in [S [NP or Tree('S',
    r"|\([^ ()]+ [^ ()]+\) ?\([^ ()]+ [^ ()]+\)"  # or two tagged words in a row
)
_INNER_STOP = re.compile(r"\b[^\W\dA-Z_]{3,}[.?!][\"”’']? [\"“]?[A-ZÀ-Þ]")  # but not "Mr. Lee"


def refuse_other_formats(raw: Sequence[str], name: str) -> None:
    """Refuse markup, a table or trees, whose tags and labels would be taken for words."""
    lines = _sample([line for line in raw if not line.startswith("#")])
    for format, start in _STARTS.items():
        if re.match(start, "\n".join(lines[:200])):
            raise ValueError(f"{name} seems to be {format}. {ADVICE}")
    if _is_table(lines) or _is_tagged(lines):
        raise ValueError(f"{name} seems to be a table, such as CSV, TSV or CoNLL. {ADVICE}")
    if trees := [number for number, line in enumerate(raw, start=1) if _TREE.search(line)]:
        message = (
            f"{name} seems to hold trees, as on line {trees[0]}. --format trees reads a file of "
            "just Penn-style trees, and --format text takes brackets for words"
        )
        if len(trees) > len(_sample(raw)) / 5:
            raise ValueError(message)
        warnings.warn(message, stacklevel=6)


def warn_of_prose(lines: Sequence[str], name: str) -> None:
    """Warn if many lines hold more than one sentence."""
    sample = _sample(lines)
    if sum(bool(_INNER_STOP.search(line)) for line in sample) >= max(1, len(sample) / 5):
        warnings.warn(
            f"{name} seems to be running prose, but each line is taken for one sentence. "
            "Use --format prose (in Python, format='prose'), or --format text to keep this",
            stacklevel=5,
        )


def warn_of_joined_lines(lines: Sequence[str], sentences: list[tuple[int, str]], name: str) -> None:
    """Warn if a sentence starts with a whole line that is too short to have been wrapped."""
    for number, sentence in sentences:
        line = lines[number - 1]
        is_joined = sentence.startswith(f"{line} ") and line[-1].isalnum()
        if is_joined and len(line) < max(30, len(lines[number]) / 2):
            warnings.warn(
                f"{name}, line {number} is joined to the next, as prose is. If it is a heading, "
                "put a blank line after it. If each line is a sentence, say --format lines",
                stacklevel=5,
            )
            return


def _sample(raw: Sequence[str]) -> list[str]:
    return list(islice(filter(None, map(str.strip, raw)), SAMPLE))


def _is_table(lines: list[str]) -> bool:
    """Whether the lines are rows of one length, with a column of phrases and one without."""
    for delimiter in "\t,;":
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=delimiter))
            # Text has a space after a comma, and a table has none.
            tight = [row for row in rows if all(cell == cell.strip(" ") for cell in row)]
            alike = [row for row in tight if len(row) == len(rows[0])]
            has_phrases = {" " in "".join(column) for column in zip(*alike[1:], strict=True)}
            if len(alike) >= max(3, 0.8 * len(rows)) and has_phrases == {True, False}:
                return True
    return False


def _is_tagged(lines: list[str]) -> bool:
    """Whether each line is a word and its tags, as in CoNLL."""
    if lines and all(re.match(r"\d[\d.-]*(\t[^\t]+){5}", line) for line in lines):
        return True
    rows = [line.split() for line in lines]
    tags = {row[-1] for row in rows if row}
    if len(rows) < 20 or len({len(row) for row in rows}) > 1 or len(tags) > len(rows) / 3:
        return False
    return all(tag == tag.upper() for tag in tags) and any(row[0].islower() for row in rows)
