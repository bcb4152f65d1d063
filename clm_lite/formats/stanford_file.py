"""The Stanford parser's English PCFG (Klein and Manning 2003), which the paper's authors used.

It is fetched from their repository on first use, and read as plain data: none of its Java is run.
It is under the GNU General Public License, and is no part of this package.
"""

import gzip
import sys
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
from numpy.typing import NDArray

from clm_lite._support.files import cache_dir, write_atomically

NAME = "stanford"
URL = (
    "https://raw.githubusercontent.com/kushalarora/CompositionalLM/"
    "e0fdef3c07fc07a2a13ea0e6a357b1d6ad6e926b/src/resources/englishPCFG.ser.gz"
)
SHA256 = "68fd4e0b86c2b857568b31038ed1edcd12de423d9d5155b9af18452d82b5d22a"
TIMEOUT = 30  # seconds
LAYOUT = 1  # of the converted tables; a new number makes the cache convert them again
ANY = -1  # in a table of counts, it stands for every word or for every tag
# The settings of englishPCFG.ser.gz that ``stanford_lexicon`` is written for.
LEXICON_OPTIONS = {
    "flexiTag": True,
    "smartMutation": False,
    "smoothInUnknownsThreshold": 100,
    "useSignatureForKnownSmoothing": False,
    "useUnknownWordSignatures": 2,
}
NESTING = 100_000  # the reader recurses once for each object inside another


@dataclass(frozen=True)
class StanfordTables:
    """The file's lists of names, and its tables, which refer to those lists by position."""

    symbols: list[str]
    tags: list[str]
    words: list[str]  # with the classes of unknown words among them
    binary: NDArray[np.float64]  # (rules, 4): parent, left child, right child, log weight
    unary: NDArray[np.float64]  # (rules, 3): parent, child, log weight
    seen: NDArray[np.float64]  # (entries, 3): word, tag, count in the training trees
    unseen: NDArray[np.float64]  # (entries, 3): word class, tag, count among new words


def stanford_path(source: str | Path = NAME, url: str = URL) -> Path:
    """For the name ``stanford``, the checked copy in the cache. Any other source is a path."""
    if str(source) != NAME:
        return Path(source).expanduser()
    path = cache_dir() / "stanford" / "englishPCFG.ser.gz"
    if path.is_file() and sha256(path.read_bytes()).hexdigest() == SHA256:
        return path
    try:
        with urlopen(url, timeout=TIMEOUT) as response:
            content = response.read()
        if sha256(content).hexdigest() != SHA256:
            raise OSError("what came has the wrong SHA-256")
    except (OSError, HTTPException) as error:
        raise OSError(
            f"could not download the Stanford grammar ({error}). Fetch {url} some other way, and "
            f"put it, unchanged, at {path}, or give its path in place of the name {NAME}"
        ) from error
    write_atomically(path, content)
    return path


def read_stanford(path: Path) -> StanfordTables:
    """The tables of a ``.ser.gz`` file. That takes some seconds, so the cache keeps them."""
    kept = cache_dir() / "stanford" / f"tables-{LAYOUT}-{sha256(path.read_bytes()).hexdigest()}.npz"
    with suppress(Exception), np.load(kept) as arrays:  # it may be missing, or damaged in any way
        found = {name: arrays[name] for name in arrays}
        names = {name: found.pop(name).tolist() for name in ("symbols", "tags", "words")}
        return StanfordTables(**names, **found)
    tables = _convert(path)
    content = BytesIO()
    np.savez_compressed(content, **vars(tables))
    write_atomically(kept, content.getvalue())
    return tables


def _convert(path: Path) -> StanfordTables:
    import javaobj.v2 as javaobj

    content = path.read_bytes()
    usual_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(NESTING)
    try:
        return _tables(_fields(javaobj.loads(gzip.decompress(content))))
    except Exception as error:  # gzip, the reader and a missing field each have their own
        raise ValueError(
            f"{path} is damaged, or is not the Stanford parser's englishPCFG.ser.gz ({error}). "
            "Give the name stanford in its place, and a checked copy is downloaded"
        ) from error
    finally:
        sys.setrecursionlimit(usual_limit)


def _tables(parser: dict[str, Any]) -> StanfordTables:
    lexicon = _fields(parser["lex"])
    options = _fields(_fields(parser["op"])["lexOptions"])
    for name, value in LEXICON_OPTIONS.items():
        if options[name] != value:
            raise ValueError(f"its lexicon has {name} = {options[name]}, not {value}")
    # Sorted by name, the symbols of neighbouring rules lie together in memory, which is faster.
    names = _names(parser["stateIndex"])
    symbols = sorted(names, key=lambda name: (name.startswith("@"), name))
    places = {name: place for place, name in enumerate(symbols)}
    numbers = [places[name] for name in names]
    return StanfordTables(
        symbols=symbols,
        tags=_names(parser["tagIndex"]),
        words=_names(parser["wordIndex"]),
        binary=_rules(_fields(parser["bg"])["allRules"], numbers, "leftChild", "rightChild"),
        unary=_rules(_fields(parser["ug"])["coreRules"], numbers, "child"),
        seen=_counts(lexicon["seenCounter"]),
        unseen=_counts(_fields(lexicon["uwModel"])["unSeenCounter"]),
    )


def _fields(instance: Any) -> dict[str, Any]:
    """A Java object's fields by name, with those that it inherits."""
    by_class = instance.field_data.values()
    return {field.name: value for fields in by_class for field, value in fields.items()}


def _names(index: Any) -> list[str]:
    return [str(name.value) for name in _fields(index)["objects"]]


def _rules(rules: Any, numbers: list[int], *children: str) -> NDArray[np.float64]:
    rows = []
    for rule in map(_fields, rules):
        rows.append([*(numbers[rule[field]] for field in ["parent", *children]), rule["score"]])
    return np.array(sorted(rows))


def _counts(counter: Any) -> NDArray[np.float64]:
    entries = []
    for key, count in _fields(counter)["map"].items():
        tagged = _fields(key)
        entries.append([tagged["word"], tagged["tag"], _fields(count)["d"]])
    return np.array(sorted(entries))
