"""Figure 5 and Tables 1 and 2 for a reader's own corpus.

The models are the paper's. The scale is not: its rows differ in their unit and their distortion
(see "What the tables measure"). Here all rows are measured as ``compare`` does.
"""

import json
import re
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from clm_lite._support.stopping import Stopping, until_no_gain
from clm_lite._support.training import hold_out
from clm_lite.baselines.rnn import RnnSettings
from clm_lite.batched.induce import InductionSettings, best_pass
from clm_lite.corpus import UNKNOWN, Words, word_counts
from clm_lite.display import PALETTE
from clm_lite.display.comparison import comparison_csv, comparison_text
from clm_lite.display.showing import as_png
from clm_lite.evaluation.comparison import (
    ENTROPY,
    PERPLEXITY,
    Measure,
    Measures,
    comparison_table,
    contrastive_measures,
    perplexity,
)
from clm_lite.evaluation.trial import Trial
from clm_lite.experiments import paper
from clm_lite.experiments.cache import Remembered, cached
from clm_lite.experiments.download import Corpus
from clm_lite.experiments.fair import with_one_vocabulary
from clm_lite.experiments.paper import COLUMNS, FIGURE_LEVELS, ROWS, PaperSettings, table2
from clm_lite.experiments.results import Report, frame
from clm_lite.formats.reading import files_in, texts_among
from clm_lite.formats.text import Text
from clm_lite.training.sentences import hide_some_singletons

NAMES = {
    "train": {"train", "training"},
    "valid": {"valid", "validation", "val", "dev", "devel", "development"},
    "test": {"test", "testing"},
}
MIN_TO_SPLIT = 100  # sentences, so that a part that is held out has about ten
RATIO = "entropy ratio (base 10%)"
QUICK_HELD_OUT = 200  # sentences of the validation text, and of the test text


def read_corpus(data: Path, read: Callable[[Path], Text]) -> tuple[Corpus, dict[str, str]]:
    """Return the corpus in a folder or a file, and where each part of it came from.

    ``read`` opens one file or folder. A missing test or validation text is held out of the rest.
    """
    data = data.expanduser()
    paths = find_parts(data) if data.is_dir() else {}
    if paths and "train" not in paths:
        raise ValueError(
            f"{data} holds {' and '.join(path.name for path in paths.values())}, but nothing "
            "named train. To split one text, give that file as --data"
        )
    paths = paths or {"train": data}
    texts = {part: read(path).sentences for part, path in paths.items()}
    sources = {part: str(path) for part, path in paths.items()}

    for part in paths.keys() - {"train"}:
        if texts[part] == texts["train"]:
            raise ValueError(f"{paths[part]} holds just the same sentences as {paths['train']}")
    missing = [part for part in ["test", "valid"] if part not in texts]
    if missing and len(texts["train"]) < MIN_TO_SPLIT:
        raise ValueError(
            f"{paths['train']} has {len(texts['train'])} sentences, and it takes {MIN_TO_SPLIT} "
            f"to hold out a {' and a '.join(missing)} text. Give more, or a folder with train, "
            "valid and test"
        )
    for part in missing:
        texts["train"], texts[part] = hold_out(texts["train"])
        sources[part] = f"held out of {paths['train']}"
    return Corpus(**texts), {part: sources[part] for part in NAMES}


def find_parts(folder: Path) -> dict[str, Path]:
    """Return the file or subfolder for each part that a name shows, as ``ptb.train.txt`` does."""
    files = files_in(folder)
    part_names = set().union(*NAMES.values())
    files = texts_among(files) + [file for file in files if file.suffix[1:].lower() in part_names]
    entries = sorted({folder / file.relative_to(folder).parts[0] for file in files})
    found: dict[str, Path] = {}
    for entry in entries:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", entry.name).lower())
        words = [re.sub("(set|data)$", "", word) for word in words]
        parts = [part for part, names in NAMES.items() if names.intersection(words)]
        if len(parts) > 1:
            raise ValueError(f"{entry} is named both {parts[0]} and {parts[1]}: rename it")
        for part in parts:
            if part in found:
                raise ValueError(
                    f"both {found[part]} and {entry.name} could be the {part} text. Keep one "
                    f"there, or put both in a folder named {part}"
                )
            found[part] = entry
    if found:
        return found
    # Read as one text, these would mix the test sentences with the training sentences.
    for entry in entries:
        if entry.is_dir() and "train" in find_parts(entry):
            raise ValueError(f"the corpus seems to lie deeper: give {entry} as --data")
    return {}


def settings_for(corpus: Corpus) -> PaperSettings:
    """Return the settings under which neither the grammar nor the RNN stops too early.

    The usual numbers of passes suit 10,000 sentences. Over a few hundred they make too few updates.
    """
    usual = PaperSettings()
    texts = corpus.train, corpus.valid
    for_rnn = until_no_gain(
        "rnn", *texts, limit=40, batch_size=usual.rnn.batch_size, patient_updates=64
    )
    passes = until_no_gain(
        "pcfg", *texts, limit=30, batch_size=usual.grammar.batch_size, patient_updates=32
    )
    if isinstance(passes, Stopping):
        passes = cached(choose_passes, *texts, usual.grammar, passes)["passes"]
    grammar = replace(usual.grammar, passes=passes)
    return replace(usual, rnn=RnnSettings(epochs=for_rnn), grammar=grammar)


def choose_passes(
    train: list[Words], valid: list[Words], settings: InductionSettings, stopping: Stopping
) -> dict[str, int]:
    """Induce the paper's grammar, and return after how many passes ``valid`` is likeliest."""
    vocabulary = hide_some_singletons(train, settings.seed)
    train_ids = [vocabulary.encode(words) for words in train]
    valid_ids = [vocabulary.encode(words) for words in valid]
    _, passes = best_pass(train_ids, valid_ids, len(vocabulary), settings, stopping)
    return {"passes": passes}


def measure_row(row: str, corpus: Corpus, settings: PaperSettings, trial: Trial) -> Measures:
    """Train one row's model, and return its measures on the test text."""
    model = paper.train_row(row, corpus, settings)
    outcome = trial.run(Remembered(model).score, FIGURE_LEVELS)
    measures = {Measure(PERPLEXITY): perplexity(outcome)} if model.normalized else {}
    measures |= contrastive_measures(outcome, FIGURE_LEVELS)
    base, *higher = COLUMNS
    for level in higher:
        ratio = measures[Measure(ENTROPY, level)] / measures[Measure(ENTROPY, base)]
        measures[Measure(RATIO, level)] = ratio
    return measures


def table1(measures: dict[str, Measures]) -> pd.DataFrame:
    """Return the perplexity, where there is one, and the contrastive entropy at each level."""
    headings = {"ppl": Measure(PERPLEXITY)} | {str(c): Measure(ENTROPY, c) for c in COLUMNS}
    rows = {}
    for row, found in measures.items():
        rows[row] = {name: found[key].value for name, key in headings.items() if key in found}
    return frame(rows)


def figure5(comparison: pd.DataFrame, title: str) -> Figure:
    """Return each model's contrastive entropy against distortion, from a ``comparison_table``."""
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    models = comparison[comparison["measure"] == ENTROPY].groupby("model", sort=False)
    for (model, points), colour, marker in zip(models, PALETTE.values(), "os^Dv", strict=False):
        axes.plot(points["level"], points["value"], marker=marker, ms=4, color=colour, label=model)
        axes.fill_between(points["level"], points["low"], points["high"], fc=colour, alpha=0.15)
    axes.set(xlabel="distortion, %", ylabel="contrastive entropy, bits per token", title=title)
    axes.set(xticks=FIGURE_LEVELS)
    axes.legend(title="bands: 95% intervals")
    return figure


def describe(corpus: Corpus, sources: dict[str, str]) -> dict[str, dict[str, object]]:
    """Return each part's size, and how many of its words are unknown and sentences seen."""
    seen = set(corpus.train)
    restricted, _ = with_one_vocabulary(corpus)
    parts: dict[str, dict[str, object]] = {}
    for part, source in sources.items():
        text = getattr(corpus, part)
        parts[part] = {
            "sentences": len(text),
            "words": sum(map(len, text)),
            "unknown words": word_counts(getattr(restricted, part))[UNKNOWN],
            "sentences in train": sum(words in seen for words in text),
            "from": source,
        }
    return parts


def run(quick: bool, data: Path, read: Callable[[Path], Text]) -> Report:
    """``read`` opens a file or a folder, and refuses a sentence that is too long for a chart."""
    given, sources = read_corpus(data, read)
    if quick:
        held_out = given.valid[:QUICK_HELD_OUT], given.test[:QUICK_HELD_OUT]
        given = Corpus(given.train[: paper.QUICK.sentences], *held_out)
    corpus, vocabulary = with_one_vocabulary(given)
    if len(vocabulary) < 3:  # one of them is the unknown word
        raise ValueError(
            f"fewer than two words occur twice in {sources['train']}. Words must have spaces "
            "between them"
        )
    settings = paper.QUICK if quick else settings_for(corpus)
    trial = paper.paper_trial(corpus.test, settings.draws)
    work = partial(measure_row, corpus=corpus, settings=settings, trial=trial)
    measures = paper.run_rows(work, ROWS, side_by_side=True)

    comparison = comparison_table(measures)
    entropies = table1(measures)
    ratios = table2(entropies)
    figure = figure5(comparison, "Smoke run, not a result" if quick else "")
    files: dict[str, str | bytes] = {
        "table1.csv": entropies.to_csv(float_format="%.6g"),
        "table2.csv": ratios.to_csv(float_format="%.6g"),
        "intervals.csv": comparison_csv(comparison),
        "figure5.png": as_png(figure, dpi=200),
    }
    parts = describe(given, sources)
    results = {
        "grammar": "induced from the training text",
        "unit": "bits per token",
        "data": parts,
        "vocabulary": len(vocabulary) - 1,
        "table1": entropies,
        "table2": ratios,
        "intervals": json.loads(comparison.to_json(orient="records")),
        "settings": asdict(settings),
        "distortion_seeds": {level: trial.seeds[level] for level in FIGURE_LEVELS},
        "corpus_sha256": {p: sha256(repr(getattr(given, p)).encode()).hexdigest() for p in parts},
    }

    known = f"All models know the {len(vocabulary) - 1} words that occur twice or more in train"
    printed = {
        known: pd.DataFrame(parts).T,
        "Table 1: perplexity, and contrastive entropy in bits per token": entropies,
        "Table 2: its ratios": ratios,
    }
    in_columns = comparison["level"].isin(COLUMNS) | comparison["level"].isna()
    intervals = comparison_text(comparison[in_columns], first=next(iter(ROWS)))
    return Report(results, files, printed, intervals)
