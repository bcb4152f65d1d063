"""Parsers that learn from gold trees: the tables of "Grammars from treebanks".

F1 is labelled and in percent, with 95% intervals.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np

from clm_lite.batched.composers import RichComposer
from clm_lite.evaluation.comparison import Found, Measured, labelled_f1
from clm_lite.evaluation.labelled import labelled_scores
from clm_lite.experiments.jobs import Job, run_jobs
from clm_lite.experiments.results import Report, frame
from clm_lite.experiments.without_recursion import EdgeWords
from clm_lite.experiments.wsj import load_gold_trees, recall_table
from clm_lite.formats.stanford_file import NAME, stanford_path
from clm_lite.models.model import load
from clm_lite.models.treebank import TreebankParser
from clm_lite.parse_trees import ParseTree
from clm_lite.training.treebank import (
    FOLD_RUNS,
    FOLDS,
    RUNS,
    EnergySettings,
    fit_to_brackets,
    gold_examples,
)
from clm_lite.treebank.history import History, from_binary

MAX_WORDS = 40  # in a sentence that is scored, counting punctuation
TAGS = ["DT", "IN", "NNP", "CD", "PRP", "VBD"]  # whose subsymbols are listed
SAMPLE = slice(None, None, 40)  # the test trees whose counts are kept, for a quick check


@dataclass(frozen=True)
class Row:
    """One way to make a parser."""

    history: History
    word_classes: bool = True
    max_rule: bool = False  # latent symbols always use it
    latent: int = 1
    runs: int = RUNS

    def learn(self, trees: Iterable[ParseTree]) -> TreebankParser:
        seeds = range(self.runs)
        return TreebankParser.learn(trees, self.history, self.word_classes, self.latent, seeds)

    def parse(self, parser: TreebankParser, gold: Sequence[ParseTree]) -> Found:
        """Return the parser's tree for the words of each gold tree."""
        forests = (parser.forest(parser.entries(tree.words)) for tree in gold)
        if self.max_rule and not parser.judge:
            pruned = (forest.pruned() for forest in forests)
            return [from_binary(next(each.by_max_rule())[0]) if each else None for each in pruned]
        return [forest.best_tree() for forest in forests]


COUNTED = "classes for unknown words"
MAX_RULE = "max-rule decoding"
PRODUCT = "product of runs"
COMPOSED = "composed phrases"
CONTROL = "edge words"
STANFORD = "the Stanford grammar"
COMPOSERS = {CONTROL: EdgeWords, COMPOSED: RichComposer}


@dataclass(frozen=True)
class TreebankExperiment:
    """The defaults are the full experiment."""

    trees: int | None = None  # how many of each part to use
    latent: int = 16
    halvings: int = 3  # of the training trees, for the learning curve
    folds: int = FOLDS
    fold_runs: int = FOLD_RUNS
    energy_seeds: int = 2
    energies: EnergySettings = field(default_factory=EnergySettings)

    def rows(self) -> dict[str, Row]:
        """Each row changes one thing in the row before it."""
        no_history = Row(History(0, 1), max_rule=True)
        return {
            "plain counts": Row(History(None, 1), word_classes=False),
            "one sibling": Row(History(1, 1), word_classes=False),
            "parent on phrases": Row(History(1, 2, tags=False), word_classes=False),
            "parent on tags": Row(History(1, 2), word_classes=False),
            COUNTED: Row(History(1, 2)),
            MAX_RULE: Row(History(1, 2), max_rule=True),
            "no history": no_history,
            "latent symbols": replace(no_history, latent=self.latent, runs=1),
            PRODUCT: replace(no_history, latent=self.latent),
        }

    def candidates(self) -> dict[str, Row]:
        """The latent grammars among which the development trees choose."""
        sizes = [(0, 1, self.latent // 2), (0, 1, self.latent), (1, 2, self.latent // 4)]
        return {
            f"horizontal {h}, vertical {v}, latent {k}": Row(History(h, v), max_rule=True, latent=k)
            for h, v, k in sizes
        }


QUICK = TreebankExperiment(
    trees=24, latent=4, halvings=1, folds=2, energy_seeds=1, energies=EnergySettings(epochs=1)
)


def short(trees: Iterable[ParseTree]) -> list[ParseTree]:
    """Return the trees that are scored."""
    return [tree for tree in trees if len(tree.words) <= MAX_WORDS]


def with_energies(
    row: Row, train: list[ParseTree], test: list[ParseTree], experiment: TreebankExperiment
) -> dict[str, list[Found]]:
    """Return the test trees that each composer chooses with the row's grammar, for each seed."""
    parser = row.learn(train)
    examples = gold_examples(parser, train, experiment.folds, experiment.fold_runs)
    settings = experiment.energies
    found: dict[str, list[Found]] = defaultdict(list)
    for name, kind in COMPOSERS.items():
        start = partial(kind.neutral, dim=settings.dim, rank=settings.rank)
        for seed in range(experiment.energy_seeds):
            judge = fit_to_brackets(examples, start, settings, seed)
            found[name].append(row.parse(replace(parser, judge=judge), test))
    return found


def subsymbol_words(parser: TreebankParser, tag: str) -> list[list[str]]:
    """Return the four commonest words of each of a tag's subsymbols, in the first run of EM.

    The most used subsymbol comes first. A word needs a twentieth of its uses to be listed.
    """
    words, tags = parser.inventory.pairs.T
    has_tag = tags == parser.inventory.rules.tags.index(tag)
    spelled = parser.inventory.entries.vocabulary.decode(words[has_tag])
    by_subsymbol = parser.runs[0].lexical[has_tag].T  # (latent, words)
    return [
        [spelled[w] for w in np.argsort(-counts)[:4] if counts[w] > counts.sum() / 20]
        for counts in sorted(by_subsymbol, key=lambda counts: -counts.sum())
    ]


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
    return Outcome(found, cost, {tag: subsymbol_words(parser, tag) for tag in tags})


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
        if labels := [child.label for child in _subtrees(phrase)]:
            rules[phrase.label, *labels] += 1
        for child in _subtrees(phrase):
            if child.label == "NP" and phrase.label in noun_phrases:
                side = " ".join(part.label for part in _subtrees(child))
                noun_phrases[phrase.label][side] += 1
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


def _subtrees(tree: ParseTree) -> list[ParseTree]:
    return [child for child in tree.children if isinstance(child, ParseTree)]


def run(quick: bool, data: Path | None = None, grammar: str | None = None) -> Report:
    """Learn every parser, and parse the test trees once with each.

    ``grammar`` is a copy of the Stanford grammar. Without it a full run downloads one.
    """
    gold = load_gold_trees(data)
    stanford = None if quick and grammar is None else stanford_path(Path(grammar or NAME))
    experiment = QUICK if quick else TreebankExperiment()
    early = gold.train[: experiment.trees]
    train = early + gold.development[: experiment.trees]
    development = short(gold.development)[: experiment.trees]
    test = short(gold.test)[: experiment.trees]
    rows = experiment.rows()
    sizes = [len(train) // 2**halvings for halvings in range(experiment.halvings, 0, -1)]

    jobs = {}  # the longest first
    for base, minutes in [(PRODUCT, 7), (MAX_RULE, 5)]:
        energies = partial(with_energies, rows[base], train, test, experiment)
        jobs[f"energies on {base}"] = Job(minutes, energies)
    if stanford:
        jobs[STANFORD] = Job(3, partial(run_stanford, stanford, test))
    for name, row in rows.items():
        jobs[name] = Job(1 if row.latent > 1 else 0.3, partial(run_row, row, train, test))
    for name, row in experiment.candidates().items():
        jobs[name] = Job(0.5, partial(run_row, row, early, development))
    for name in (COUNTED, PRODUCT):
        for size in sizes:
            work = partial(run_row, rows[name], train[:size], test)
            jobs[f"{name}, {size} trees"] = Job(0.4, work)
    done = run_jobs(jobs, "treebank", side_by_side=not quick)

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
    first_seed = {name: seeds[0] for name, seeds in found.items()}
    table = frame(main_table(test, found))
    results = {
        "table": table,
        "energies": {
            base: energy_table(test, done[base].found, done[f"energies on {base}"])
            for base in (MAX_RULE, PRODUCT)
        },
        "curves": curves,
        "development": {
            name: mean_f1(development, [done[name].found]).value for name in experiment.candidates()
        },
        "recall": recall_table(test, first_seed),
        "subsymbols": done[PRODUCT].subsymbols,
        "cost": frame({name: done[name].cost for name in rows}),
        "sample": {
            name: asdict(labelled_scores(test[SAMPLE], trees[SAMPLE]))
            for name, trees in first_seed.items()
        },
        "trees": describe(train, test),
        "settings": asdict(experiment),
        "corpus_sha256": sha256(repr(gold).encode()).hexdigest(),
    }
    files = {"treebank.csv": table.to_csv(float_format="%.2f")}
    return Report(results, files, {"Labelled F1 on treebank files 80 to 99": table})
