"""Wall Street Journal text from NLTK's data, for non-commercial use. None of it is shipped."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clm_lite._support.files import cache_dir
from clm_lite.evaluation.brackets import recall_by_label, word_positions
from clm_lite.evaluation.comparison import Found
from clm_lite.experiments.results import frame
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.formats.reading import read
from clm_lite.formats.text import Words

MAX_WORDS = 40  # in a sentence that is scored, not counting punctuation
LABELS = ["NP", "VP", "PP", "S", "SBAR", "ADJP", "ADVP"]  # the phrases whose recall is reported


@dataclass(frozen=True)
class Wsj:
    """Words to train on, trees to choose settings on, and trees to report on."""

    train: list[Words]  # CoNLL-2000's words, and those of treebank files 1 to 49
    development: list[ParseTree]  # files 1 to 49
    test: list[ParseTree]  # files 50 to 99


def load_wsj(folder: Path | None = None) -> Wsj:
    """``folder`` holds ``conll2000`` and ``treebank``. Without it, NLTK finds or fetches them."""
    conll = _find("conll2000", folder)
    tables = [conll / "train.txt", conll / "test.txt"]
    files = _treebank_files(folder)
    _check_present([*tables, *files], "conll2000 and treebank")
    blocks = [block.strip() for path in tables for block in path.read_text("ascii").split("\n\n")]
    # A line holds a word, its tag and its chunk. Only the word is kept.
    train = [tuple(line.split()[0] for line in block.splitlines()) for block in blocks if block]
    development = read(*files[:49])
    test = read(*files[49:])
    return Wsj(train + development.sentences, _short(development.trees), _short(test.trees))


@dataclass(frozen=True)
class GoldTrees:
    """Trees to count, to choose settings on, and to report on."""

    train: list[ParseTree]  # treebank files 1 to 69
    development: list[ParseTree]  # files 70 to 79, which are counted too once settings are chosen
    test: list[ParseTree]  # files 80 to 99


def load_gold_trees(folder: Path | None = None) -> GoldTrees:
    """``folder`` holds ``treebank``. Without it, NLTK finds or fetches that."""
    files = _treebank_files(folder)
    _check_present(files, "treebank")
    return GoldTrees(*(read(*part).trees or [] for part in (files[:69], files[69:79], files[79:])))


def recall_table(gold: list[ParseTree], found: dict[str, Found]) -> pd.DataFrame:
    """The percentage of each kind of gold phrase that each model has a bracket for."""
    table = {}
    for row, trees in found.items():
        counts = recall_by_label(gold, trees)
        table[row] = {label: 100 * hits / total for label, (hits, total) in counts.items()}
    return frame(table).filter(LABELS)


def _treebank_files(folder: Path | None) -> list[Path]:
    treebank = _find("treebank", folder)
    if (treebank / "combined").is_dir():
        treebank /= "combined"
    return [treebank / f"wsj_{number:04}.mrg" for number in range(1, 100)]


def _check_present(paths: list[Path], packages: str) -> None:
    if missing := [path for path in paths if not path.is_file()]:
        raise OSError(f"{missing[0]} is missing: --data needs NLTK's {packages}, unzipped")


def _short(trees: list[ParseTree] | None) -> list[ParseTree]:
    pairs = zip(trees or [], word_positions(trees or []), strict=True)
    return [tree for tree, positions in pairs if 0 < positions[-1] <= MAX_WORDS]


def _find(package: str, folder: Path | None) -> Path:
    """The package's folder: in ``folder`` if one is given, or else where NLTK has or puts it."""
    if folder:
        return folder.expanduser() / package
    import nltk

    downloads = cache_dir() / "nltk_data"
    for root in [*nltk.data.path, downloads]:
        if Path(root, "corpora", package).is_dir():
            return Path(root, "corpora", package)
    downloads.mkdir(parents=True, exist_ok=True)
    downloads.chmod(0o755)  # NLTK refuses a folder that the group can write to, as under umask 002
    if not nltk.download(package, download_dir=str(downloads), quiet=True):
        raise OSError(
            f"NLTK could not download {package}. It refuses to use a proxy unless you set "
            "NLTK_ALLOW_PROXIED_URLOPEN=1, to say that you trust yours. Or get conll2000 and "
            "treebank from NLTK's data, unzip them into one folder, and name it with --data"
        )
    return downloads / "corpora" / package
