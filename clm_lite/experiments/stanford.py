"""The paper's compositional rows, by two versions of the authors' code (chapters 10 and 11).

Each version's settings were read from their repository, and fixed before it scored a test sentence.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from hashlib import sha256
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import save

from clm_lite.corpus import Sentence, word_counts
from clm_lite.evaluation.trial import Outcome, Trial
from clm_lite.experiments import paper, published
from clm_lite.experiments.authors.grammar import NO_TREE, AuthorsGrammar, Version, entries
from clm_lite.experiments.authors.network import Network
from clm_lite.experiments.cache import cached
from clm_lite.experiments.download import Corpus, load_corpus
from clm_lite.experiments.jobs import Job, run_jobs
from clm_lite.experiments.paper import COLUMNS, FIGURE_LEVELS
from clm_lite.experiments.results import Report, frame, recorded
from clm_lite.formats.limits import DEFAULT_LIMITS
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.formats.stanford_file import (
    StanfordTables,
    read_stanford,
    stanford_path,
    symbol_order,
)
from clm_lite.formats.treebank import read_trees

VERSIONS = {
    # 8 February 2016: the only one with the paper's rate and l2 coefficient.
    "February": Version("30704bf", dictionary=False, sentences=100, passes=1, shrink=0.1),
    # 17 March 2016: the last before the paper.
    "March": Version("ab1bc21", dictionary=True, sentences=4000, passes=5, shrink=0.001),
}
DIMS = (25, 50)
SEED = 2204  # their code has no other
SEEDS = dict.fromkeys(VERSIONS, (SEED, SEED + 1, SEED + 2))
VALID, VALID_LEVEL = 500, 20  # sentences and their distortion, for the rule that ends an M-step
PARTS = 8  # a version's scores are cached in this many parts, so an interruption loses little
FIGURE_ROW = f"cLM-25, February, seed {SEED}"
QUICK = replace(paper.QUICK, sentences=200, draws=2)
QUICK_SIZE = 20  # sentences to train the energies on, and to test


@dataclass(frozen=True)
class VersionRun:
    """One version's networks, of each size and seed, and its grammar alone."""

    tables: StanfordTables
    order: list[str]
    corpus: Corpus
    version: Version
    seeds: Sequence[int]

    def start(self) -> tuple[AuthorsGrammar, list[Network], list[int]]:
        """The grammar, the untrained networks, and the rows of X that the test text uses."""
        grammar = AuthorsGrammar(self.tables, self.order, self.version.dictionary)
        networks = [Network(len(self.tables.words), *key) for key in product(DIMS, self.seeds)]
        used = {entry for words in self.corpus.test for entry in entries(grammar.lexicon, words)}
        return grammar, networks, sorted(grammar.lexicon.numbers[entry] for entry in used)

    def scores(self, sentences: Sequence[Sentence]) -> list[list[float]]:
        return cached(score, self, cached(train, self)["networks"], sentences)["scores"]


def train(run: VersionRun) -> dict[str, Any]:
    """Each network's parameters, and all its scores on the validation text.

    Their code saves a network whenever that score is its best so far, and we keep the last of
    those. February's never validates, and saves at the end.
    """
    grammar, networks, used = run.start()
    valid = run.corpus.valid[:VALID]
    [damaged] = Trial(valid, sorted(word_counts(valid)), [VALID_LEVEL], 1).copies[VALID_LEVEL]
    seen = []

    def validate() -> np.ndarray:
        clean, distorted = np.split(grammar.scores(networks, [*valid, *damaged]), 2, axis=1)
        seen.append((clean - distorted).mean(1))
        return seen[-1]

    text = run.corpus.train[: run.version.sentences]
    saved = grammar.train(networks, text, run.version, validate)
    kept = [{"X": n.X[used].tolist(), "W": n.W.tolist(), "u": n.u.tolist()} for n in saved]
    return {"networks": kept, "validation": np.array(seen).T.tolist()}


def score(run: VersionRun, trained: list[dict], sentences: Sequence[Sentence]) -> dict[str, Any]:
    """Each network's log ``scores`` of some sentences of test words, and then the grammar's."""
    grammar, networks, used = run.start()
    for network, values in zip(networks, trained, strict=True):
        network.X[used], network.W, network.u = (torch.tensor(np.array(values[k])) for k in "XWu")
    no_energies = Network(len(run.tables.words), 1, seed=0)
    no_energies.u.zero_()
    return {"scores": grammar.scores([*networks, no_energies], sentences).tolist()}


def parts_of(trial: Trial, levels: Sequence[int]) -> list[list[tuple[str, ...]]]:
    """The trial's distinct sentences. Those of one length stay together, which is faster."""
    texts = [trial.sentences, *(text for level in levels for text in trial.copies[level])]
    distinct = sorted({words for text in texts for words in text})
    parts = ([words for words in distinct if len(words) % PARTS == n] for n in range(PARTS))
    return [part for part in parts if part]


def run(quick: bool, grammar: str, full: bool = False) -> Report:
    """The figure and the tables. ``grammar`` is the name ``stanford`` or the path of that file.

    That is February's version with the authors' seed. In ``full``, it is both, with ``SEEDS``.
    """
    path = stanford_path(grammar)
    tables, content = read_stanford(path), path.read_bytes()
    order = cached(symbol_order, content)["symbols"]
    settings = QUICK if quick else paper.PaperSettings()
    corpus = load_corpus()
    seeds = SEEDS if full else {"February": (SEED,)}
    versions = {name: VERSIONS[name] for name in seeds}
    if quick:
        corpus = replace(corpus, test=corpus.test[:QUICK_SIZE])
        versions = {n: replace(v, sentences=QUICK_SIZE, iterations=2) for n, v in versions.items()}
    runs = {n: VersionRun(tables, order, corpus, v, seeds[n]) for n, v in versions.items()}
    trial = paper.paper_trial(corpus.test, settings.draws)
    levels = {"February": FIGURE_LEVELS, "March": COLUMNS}

    jobs = {}
    for name, each in runs.items():
        jobs[f"training, {name}"] = Job(each.version.sentences / 400, partial(cached, train, each))
    for row in paper.BASELINE_ROWS:
        jobs[row] = Job(paper.ROWS[row], partial(paper.run_row, row, corpus, settings))
    parts = {name: parts_of(trial, levels[name]) for name in runs}
    for name in runs:
        for n, part in enumerate(parts[name], start=1):
            jobs[f"scoring, {name} ({n})"] = Job(1, partial(runs[name].scores, part))
    done = run_jobs(jobs, "Stanford grammar", side_by_side=True)

    outcomes: dict[str, Outcome] = {row: done[row] for row in paper.BASELINE_ROWS}
    watched, overflows, arrays = {}, {}, {}
    for name in runs:
        sentences = [words for part in parts[name] for words in part]
        scores = np.hstack([done[f"scoring, {name} ({n + 1})"] for n in range(len(parts[name]))])
        rows = [f"cLM-{dim}, {name}, seed {seed}" for dim, seed in product(DIMS, seeds[name])]
        for row, values in zip([*rows, f"grammar alone, {name}"], scores, strict=True):
            known = dict(zip(sentences, values, strict=True))
            outcome = outcomes[row] = trial.run(partial(_look_up, known), levels[name])
            losses = [outcome.clean - copies.mean(0) for copies in outcome.distorted.values()]
            arrays[f"{row}/losses"] = np.array(losses, np.float32)  # (levels, sentences)
            has_scores = np.asarray(~np.isnan(losses).any(0))
            overflows[row] = int((~has_scores).sum())
            if has_scores.mean() > 0.5:  # one NaN would hide what all the other sentences say
                outcomes[row] = outcome.among(has_scores)
        trained = done[f"training, {name}"]
        watched[name] = pd.DataFrame(trained["validation"]).T  # (checks, networks)
        for row, network in list(zip(rows, trained["networks"], strict=True))[:: len(seeds[name])]:
            arrays |= {f"{row}/{key}": np.array(v, np.float32) for key, v in network.items()}

    points = paper.curve(outcomes[FIGURE_ROW])
    title = "cLM-25: smoke run, not a result" if quick else "cLM-25"
    found, files = paper.tables_and_files(outcomes, paper.figure5(points, title, "February's code"))
    files["rows.safetensors"] = save(arrays)  # to recompute a part of a row; it holds no rules
    wins = frame({n: {c: o.win_rate(c) for c in COLUMNS} for n, o in outcomes.items()})
    results = {
        "grammar": "the Stanford parser's English PCFG",
        "full": full,
        "grammar_sha256": sha256(content).hexdigest(),
        **found,
        "table1_se": found["table1_sd"] / settings.draws**0.5,
        "figure5": points.drop(columns="published"),
        "wins": wins.mask(found["table1"]["10"].isna(), axis=0),
        "no_tree": {name: _without_scores(outcome) for name, outcome in outcomes.items()},
        "overflows": overflows,
        "validation": watched,
        "settings": asdict(settings),
        "versions_of_their_code": {name: asdict(version) for name, version in versions.items()},
        "distortion_seeds": trial.seeds,
    }
    printed = {
        "Table 1: contrastive entropy": found["table1"].join(found["conventions"]),
        "Its standard errors over the draws": results["table1_se"],
        "Table 1 as published": frame(published.TABLE_1),
        "Table 2: its ratios": found["table2"],
        "Table 2 as published": frame(published.TABLE_2),
        "Win rates at true distortion": results["wins"],
    }
    note = "A row leaves out the sentences whose weights overflowed, and is empty if most did."
    return Report(results, files, printed, note if any(overflows.values()) else "")


def _look_up(known: dict[Any, float], sentences: Sequence[Sentence]) -> np.ndarray:
    return np.array([known[words] for words in sentences])


def _without_scores(outcome: Outcome) -> int:
    """How many of a row's sentences, clean or distorted, had a weight of 0 or infinity."""
    scores = np.vstack([outcome.clean, *outcome.distorted.values()])
    return int((abs(scores) == -NO_TREE).sum())


def recorded_table(name: str) -> pd.DataFrame:
    """A table of the recorded run, such as ``table1``, ``table1_se``, ``table2`` or ``wins``."""
    return frame(recorded("stanford")[name])


def recorded_parses() -> dict[ParseTree, float]:
    """The best trees of one sentence with their log weights, from ``benchmarks/english.py``."""
    weights = recorded("stanford", "english")["best trees"]
    trees = read_trees(list(weights), "the record", DEFAULT_LIMITS.depth)
    return {tree: weights[str(tree)] for _, tree in trees if tree}
