"""The treebank experiment as tables: labelled F1 in percent, with 95% intervals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np

from clm_lite.evaluation.brackets import recall_by_label
from clm_lite.evaluation.comparison import Measured, labelled_f1
from clm_lite.evaluation.labelled import labelled_scores
from clm_lite.experiments import treebank
from clm_lite.experiments.jobs import Job, run_jobs
from clm_lite.experiments.results import Report, frame
from clm_lite.experiments.treebank import (
    COMPOSED,
    CONTROL,
    COUNTED,
    MAX_RULE,
    PRODUCT,
    QUICK,
    Found,
    Row,
    TreebankExperiment,
    short,
)
from clm_lite.experiments.wsj import GoldTrees, load_gold_trees
from clm_lite.formats.stanford_file import NAME, stanford_path
from clm_lite.models.model import load
from clm_lite.parse_trees import ParseTree

STANFORD = "the Stanford grammar"
LABELS = ["NP", "VP", "PP", "S", "SBAR", "ADJP", "ADVP"]
TAGS = ["DT", "IN", "NNP", "CD", "PRP", "VBD"]  # whose subsymbols are listed
SAMPLE = slice(None, None, 40)  # the test trees whose counts are kept, for a quick check


@dataclass(frozen=True)
class Outcome:
    """What one row's parser found, what that cost, and what its latent symbols learned."""

    found: Found
    cost: dict[str, float] = field(default_factory=dict)
    subsymbols: dict[str, list[list[str]]] = field(default_factory=dict)


def run_row(row: Row, train: list[ParseTree], test: list[ParseTree]) -> Outcome:
    """Learn a parser and parse the test trees. Times are those of one processor."""
    start = process_time()
    parser = row.learn(train)
    learned = process_time()
    found = row.parse(parser, test)
    cost = {
        "binary rules": len(parser.inventory.rules.binary) * row.latent**3,
        "seconds to train": learned - start,
        "sentences a second": len(test) / (process_time() - learned),
    }
    tags = [tag for tag in TAGS if parser.runs and tag in parser.inventory.rules.tags]
    return Outcome(found, cost, {tag: treebank.subsymbol_words(parser, tag) for tag in tags})


def run_stanford(path: Path, test: list[ParseTree]) -> Outcome:
    return Outcome(load(path).parse([tree.words for tree in test]))


def mean_f1(gold: list[ParseTree], seeds: Sequence[Found]) -> Measured:
    """Return the mean over seeds of the labelled F1, in percent."""
    each = [labelled_f1(gold, found) for found in seeds]
    resampled = np.mean([f1.resampled for f1 in each], axis=0)
    return Measured(100 * float(np.mean([f1.value for f1 in each])), 100 * resampled)


def with_interval(name: str, measured: Measured) -> dict[str, float]:
    low, high = measured.interval
    return {name: measured.value, f"{name} low": low, f"{name} high": high}


def main_table(test: list[ParseTree], found: dict[str, list[Found]]) -> dict[str, Any]:
    """Return each row's scores, and its paired gain over the row before it."""
    table = {}
    before = None
    for name, seeds in found.items():
        f1 = mean_f1(test, seeds)
        pooled = labelled_scores(test * len(seeds), [tree for trees in seeds for tree in trees])
        table[name] = {
            **with_interval("F1", f1),
            **(with_interval("gain", f1 - before) if before else {}),
            "precision": 100 * pooled.precision,
            "recall": 100 * pooled.recall,
            "tagging": 100 * pooled.tagging_accuracy,
            "unparsed": pooled.unparsed / len(seeds),
        }
        before = f1
    return table


def energy_table(
    test: list[ParseTree], alone: Found, composers: dict[str, list[Found]]
) -> dict[str, Any]:
    """Return the paired gains of each composer over one grammar, and of one over the other."""
    f1s = {name: mean_f1(test, seeds) for name, seeds in composers.items()}
    table: dict[str, Any] = {"alone": mean_f1(test, [alone]).value}
    for name, f1 in f1s.items():
        table[name] = with_interval("gain", f1 - mean_f1(test, [alone]))
        table[name]["F1 by seed"] = [mean_f1(test, [found]).value for found in composers[name]]
    table["composed minus edge words"] = with_interval("gain", f1s[COMPOSED] - f1s[CONTROL])
    return table


def describe(train: list[ParseTree], test: list[ParseTree]) -> dict[str, Any]:
    """Return the facts about the trees that explain the table's first rows."""
    rules: Counter[tuple[str, ...]] = Counter()
    noun_phrases: dict[str, Counter[str]] = {"S": Counter(), "VP": Counter()}  # by their parent
    for phrase in (part for tree in train for part, _ in tree.phrases()):
        if labels := _child_labels(phrase):
            rules[phrase.label, *labels] += 1
        for child in phrase.children:
            if (
                phrase.label in noun_phrases
                and isinstance(child, ParseTree)
                and child.label == "NP"
            ):
                noun_phrases[phrase.label][" ".join(_child_labels(child))] += 1
    seen = {word for tree in train for word in tree.words}
    words = [word for tree in test for word in tree.words]
    return {
        "training trees": len(train),
        "test sentences": len(test),
        "rules": len(rules),
        "rules seen once": sum(count == 1 for count in rules.values()),
        "unknown test words": 100 * sum(word not in seen for word in words) / len(words),
        "noun phrases": {
            parent: {
                side: 100 * counts[side] / counts.total() for side in ["PRP", "DT NN", "NP PP"]
            }
            for parent, counts in noun_phrases.items()
        },
    }


def _child_labels(tree: ParseTree) -> list[str]:
    return [child.label for child in tree.children if isinstance(child, ParseTree)]


def run_treebank(
    gold: GoldTrees, experiment: TreebankExperiment, stanford: Path | None
) -> dict[str, Any]:
    """Learn every parser, parse the test trees once with each, and return all the tables."""
    early = gold.train[: experiment.trees]
    train = early + gold.development[: experiment.trees]
    development = short(gold.development)[: experiment.trees]
    test = short(gold.test)[: experiment.trees]
    rows = experiment.rows()
    sizes = [len(train) // 2**halvings for halvings in range(experiment.halvings, 0, -1)]

    jobs = {}  # the longest first
    for base, minutes in [(PRODUCT, 7), (MAX_RULE, 5)]:
        work = partial(treebank.with_energies, rows[base], train, test, experiment)
        jobs[f"energies on {base}"] = Job(minutes, work)
    if stanford:
        jobs[STANFORD] = Job(3, partial(run_stanford, stanford, test))
    for name, row in rows.items():
        jobs[name] = Job(1 if row.latent > 1 else 0.3, partial(run_row, row, train, test))
    for name, row in experiment.candidates().items():
        jobs[name] = Job(0.5, partial(run_row, row, early, development))
    for name in (COUNTED, PRODUCT):
        for size in sizes:
            jobs[f"{name}, {size} trees"] = Job(
                0.4, partial(run_row, rows[name], train[:size], test)
            )
    done = run_jobs(jobs, "treebank", side_by_side=experiment.trees is None)

    found = {name: [done[name].found] for name in rows}
    found |= done[f"energies on {PRODUCT}"]
    if stanford:
        found[STANFORD] = [done[STANFORD].found]
    curves = {}
    for name in (COUNTED, PRODUCT):
        by_size = {size: done[f"{name}, {size} trees"] for size in sizes} | {len(train): done[name]}
        curves[name] = {
            size: with_interval("F1", mean_f1(test, [outcome.found]))
            for size, outcome in by_size.items()
        }
    recall = {}
    for name, (trees, *_) in found.items():
        counts = recall_by_label(test, trees)
        recall[name] = {label: 100 * hits / total for label, (hits, total) in counts.items()}
    return {
        "table": frame(main_table(test, found)),
        "energies": {
            base: energy_table(test, done[base].found, done[f"energies on {base}"])
            for base in (MAX_RULE, PRODUCT)
        },
        "curves": curves,
        "development": {
            name: mean_f1(development, [done[name].found]).value for name in experiment.candidates()
        },
        "recall": frame(recall).filter(LABELS),
        "subsymbols": done[PRODUCT].subsymbols,
        "cost": frame({name: done[name].cost for name in rows}),
        "sample": {
            name: asdict(labelled_scores(test[SAMPLE], trees[SAMPLE]))
            for name, (trees, *_) in found.items()
        },
        "trees": describe(train, test),
        "settings": asdict(experiment),
        "corpus_sha256": sha256(repr(gold).encode()).hexdigest(),
    }


def run(quick: bool, data: Path | None = None, grammar: str | None = None) -> Report:
    """``grammar`` is a copy of the Stanford grammar. Without it a full run downloads one."""
    gold = load_gold_trees(data)
    stanford = None if quick and grammar is None else stanford_path(Path(grammar or NAME))
    results = run_treebank(gold, QUICK if quick else TreebankExperiment(), stanford)
    files = {"treebank.csv": results["table"].to_csv(float_format="%.2f")}
    return Report(results, files, {"Labelled F1 on treebank files 80 to 99": results["table"]})
