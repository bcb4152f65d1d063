"""The fair comparison as tables, with intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from clm_lite.batched.partition import Estimate
from clm_lite.evaluation.comparison import (
    ENTROPY,
    WIN_RATE,
    Measured,
    contrastive_measures,
    perplexity,
)
from clm_lite.evaluation.trial import Outcome
from clm_lite.experiments.fair import (
    FLAT_ROWS,
    LEVELS,
    MEMBERS,
    QUICK,
    RECURSIVE,
    TEST_ROWS,
    VALID_ROWS,
    WITH,
    WITHOUT,
    FairSettings,
    Result,
    Trainer,
    fair_corpus,
    is_unseen,
    run_row,
)
from clm_lite.experiments.jobs import Job, run_jobs
from clm_lite.experiments.results import Report, frame

HEADINGS = {ENTROPY: "hc", WIN_RATE: "win"}
# The standard error of each model's log Z: 0 if it is exact, None if the model has no Z.
Errors = Mapping[str, float | None]


def measures(
    outcome: Outcome, error: float | None, levels: Sequence[int] = LEVELS
) -> dict[str, Measured]:
    """What ``compare`` measures, under short headings. ``error`` is as in ``Errors``."""
    columns = {} if error is None else {"ppl": perplexity(outcome, error)}
    for measure, measured in contrastive_measures(outcome, levels).items():
        columns[f"{HEADINGS[measure.name]}{measure.level}"] = measured
    return columns


def fair_table(outcomes: Mapping[str, Outcome], errors: Errors) -> pd.DataFrame:
    """Perplexity, contrastive entropy in bits per token, and win rates."""
    table = {}
    for row, outcome in outcomes.items():
        columns = measures(outcome, errors.get(row, 0.0))
        table[row] = {"ppl": None} | {name: column.value for name, column in columns.items()}
    return frame(table)


def intervals(outcomes: Mapping[str, Outcome], errors: Errors, focus: str) -> dict[str, Any]:
    """95% intervals for each model, and for the model ``focus`` minus each other model."""
    rows = {row: measures(outcome, errors.get(row, 0.0)) for row, outcome in outcomes.items()}
    separate, paired = {}, {}
    for row, columns in rows.items():
        separate[row] = {name: column.interval for name, column in columns.items()}
        if row != focus:
            shared = [name for name in columns if name in rows[focus]]
            paired[row] = {name: (rows[focus][name] - columns[name]).interval for name in shared}
    return {"intervals": separate, "paired_differences": paired}


def by_length(estimate: Estimate, limit: int) -> pd.DataFrame:
    """Where Z comes from. Blow-up would show as long samples with far more than their share."""
    bands = pd.cut(estimate.lengths, sorted({0, limit // 8, limit // 4, limit // 2, limit, np.inf}))
    samples = pd.Series(estimate.shares).groupby(pd.Series(bands), observed=True)
    table = pd.DataFrame(
        {
            "share of samples": samples.size() / len(bands),
            "share of Z": samples.sum(),
            "largest single share": samples.max(),
        }
    )
    names = [f"{b.left + 1:.0f} to {b.right:.0f}".replace("to inf", "or more") for b in table.index]
    return table.set_axis(pd.Index(names, name="words"))


def brief(outcome: Outcome) -> dict[str, float]:
    """The two headline figures of a normalized model."""
    return {"ppl": outcome.perplexity(), "win10": outcome.win_rate(10)}


def gain_from_trees(with_trees: Outcome, without: Outcome) -> dict[str, list[float]]:
    """Paired 95% intervals for the first minus the second."""
    first = measures(with_trees, 0.0, [10])
    second = measures(without, 0.0, [10])
    return {name: (first[name] - second[name]).interval for name in ["ppl", "win10"]}


def ablation_table(results: dict[str, Result]) -> pd.DataFrame:
    """Perplexity where Z is known, the win rate at 10%, and the effective sample size of Z."""
    table = {}
    for label, result in results.items():
        table[label] = {
            "ppl": result.outcome.perplexity() if result.normalized else None,
            "win10": result.outcome.win_rate(10),
            "effective samples": result.estimate.effective_size if result.estimate else None,
        }
    return frame(table)


def loss_without_recursion(flat: Result, recursive: Result) -> list[float]:
    """A paired 95% interval for the flat composer's perplexity minus the recursive one's."""
    # The two errors of Z are given opposite signs, so that they cannot cancel.
    first = perplexity(flat.outcome, flat.log_z_error)
    second = perplexity(recursive.outcome, -recursive.log_z_error)
    return (first - second).interval


def fair_jobs(trainer: Trainer) -> dict[str, Job]:
    """A job for each row and seed. The PCFG's members start first, and then the longest rows."""
    test, valid = trainer.corpus.test, trainer.corpus.valid
    jobs = {}
    for seed in range(trainer.settings.grammar.members):
        jobs[f"grammar {seed}"] = Job(3, replace(trainer, seed=seed).one_grammar)
    for label, row in sorted(TEST_ROWS.items(), key=lambda item: -item[1].cost):
        for seed in range(trainer.settings.seeds if row.seeded else 1):
            levels = LEVELS if seed == 0 else [10]  # all that the book shows of a later seed
            work = partial(run_row, row, replace(trainer, seed=seed), test, levels)
            jobs[with_seed(label, seed)] = Job(row.cost, work)
    for label, row in VALID_ROWS.items():
        jobs[f"valid: {label}"] = Job(row.cost, partial(run_row, row, trainer, valid, [10]))
    return jobs


def with_seed(label: str, seed: int) -> str:
    return f"{label}, seed {seed}"


def verdict(results: Mapping[str, Result], seeds: int, unseen: Any) -> dict[str, Any]:
    """The two mixtures and their networks, seed by seed. ``unseen`` marks the new test lines."""
    table, weights = {}, {}
    for label in [label for label, row in TEST_ROWS.items() if row.seeded]:
        for seed in range(seeds):
            name = with_seed(label, seed)
            table[name] = brief(results[name].outcome) | {"minutes": results[name].minutes}
            if label in MEMBERS:
                weights[name] = dict(zip(MEMBERS[label], results[name].weights, strict=True))
    gains, unseen_gains = [], []
    for seed in range(seeds):
        with_trees = results[with_seed(WITH, seed)].outcome
        without = results[with_seed(WITHOUT, seed)].outcome
        gains.append(gain_from_trees(with_trees, without))
        unseen_gains.append(gain_from_trees(with_trees.among(unseen), without.among(unseen)))
    return {
        "seeds": frame(table),
        "gain_from_trees": gains,
        "gain_on_unseen_lines": unseen_gains,
        "mixing_weights": weights,
    }


def run(quick: bool) -> Report:
    """Train every model, and score the test text once with each."""
    settings = QUICK if quick else FairSettings()
    corpus, vocabulary = fair_corpus(settings.sentences)
    unseen = is_unseen(settings.sentences)
    done = run_jobs(fair_jobs(Trainer(corpus, vocabulary, settings)), "fair", side_by_side=True)
    on_test = {row: done[with_seed(row, 0)] for row in TEST_ROWS}
    on_valid = {row: done[f"valid: {row}"] for row in VALID_ROWS}

    outcomes = {row: result.outcome for row, result in on_test.items()}
    on_unseen = {row: outcome.among(unseen) for row, outcome in outcomes.items()}
    errors = {row: r.log_z_error if r.normalized else None for row, r in on_test.items()}
    estimate = on_test["cLM-repaired"].estimate
    results: dict[str, Any] = {
        "unit": "bits per token",
        "table": fair_table(outcomes, errors),
        **intervals(outcomes, errors, "cLM-repaired"),
        "training_minutes": {row: result.minutes for row, result in on_test.items()},
        "unseen_lines": int(unseen.sum()),
        "table_on_unseen_lines": fair_table(on_unseen, errors),
        **verdict(done, settings.seeds, unseen),
        "partition": {
            "log_z": estimate.log_z if estimate.is_usable else None,
            "standard_error": errors["cLM-repaired"],
            "samples": len(estimate.lengths),
            "effective_size": estimate.effective_size,
            "by_length": by_length(estimate, settings.energies.energy_limit),
        },
        "ablation_on_valid": ablation_table(on_valid),
        "loss_without_recursion": {
            row: loss_without_recursion(on_valid[row], on_valid[RECURSIVE]) for row in FLAT_ROWS
        },
        "settings": asdict(settings),
        "distortion_seeds": outcomes["PCFG"].trial.seeds,
    }
    table = results["table"].assign(minutes=results["training_minutes"])
    printed = {
        "Test text; hc is in bits per token. All grammars are induced.": table,
        "Seed by seed, with the minutes of training on one core": results["seeds"],
        "What each change bought, on the validation text": results["ablation_on_valid"],
    }
    return Report(results, {"fair.csv": results["table"].to_csv(float_format="%.4f")}, printed)
