"""The paper's experiment: Figure 5, and Tables 1 and 2 under their own conventions (chapter 11)."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.baselines.rnn import Rnn, RnnSettings, train_rnn
from clm_lite.batched.em import EmSettings
from clm_lite.batched.induce import InductionSettings
from clm_lite.corpus import Sentence, word_counts
from clm_lite.display import PALETTE
from clm_lite.display.showing import as_png
from clm_lite.evaluation.trial import Outcome, Trial
from clm_lite.experiments import published
from clm_lite.experiments.cache import Remembered, cached
from clm_lite.experiments.download import Corpus, load_corpus
from clm_lite.experiments.jobs import Job, run_jobs
from clm_lite.experiments.results import Report, frame
from clm_lite.metrics import Unit
from clm_lite.models.compositional import CompositionalModel
from clm_lite.training.paper import add_paper_energies, induce_dictionary_grammar

COLUMNS = (10, 20, 40)
FIGURE_LEVELS = (10, 20, 40, 50)
Trained = KneserNey | Rnn | CompositionalModel
Outcomes = dict[str, Outcome]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Convention:
    """How a row of Table 1 is measured."""

    unit: Unit
    factor: int  # the true total distortion is this times the column's heading
    levels: tuple[int, ...]  # the true levels to score


# The first is inferred from the published numbers; the second is in the authors' code.
BASELINE = Convention("bits per token", 2, (10, 20, 40, 80))
COMPOSITIONAL = Convention("nats per sentence", 1, FIGURE_LEVELS)


@dataclass(frozen=True)
class PaperSettings:
    """The defaults are the full experiment."""

    sentences: int | None = None  # how much of the training text to use
    draws: int = 10
    # On the validation text, these five passes do as well as the ten that halving takes.
    rnn: RnnSettings = RnnSettings(epochs=5, halvings=None, rate=0.007)
    grammar: InductionSettings = InductionSettings()
    clm25: EmSettings = EmSettings(dim=25)
    clm50: EmSettings = EmSettings(dim=50)


QUICK = PaperSettings(
    sentences=2000,
    draws=2,
    rnn=RnnSettings(epochs=2),
    grammar=InductionSettings(passes=4),
    clm25=EmSettings(dim=25, iterations=2, batch_size=200),
    clm50=EmSettings(dim=50, iterations=2, batch_size=200),
)


# The rows of the tables, and roughly the minutes that each takes on one core.
ROWS = {"3-gram KN": 0.1, "5-gram KN": 0.1, "RNN": 1.4, "cLM-25": 1.2, "cLM-50": 1.3}
BASELINE_ROWS = ["3-gram KN", "5-gram KN", "RNN"]


def convention(row: str) -> Convention:
    return BASELINE if row in BASELINE_ROWS else COMPOSITIONAL


def train_row(row: str, corpus: Corpus, settings: PaperSettings) -> Trained:
    """The model of one row, from the cache if it has been trained before."""
    train = corpus.train[: settings.sentences]
    if order := {"3-gram KN": 3, "5-gram KN": 5}.get(row):
        return cached(KneserNey.train, train, order)
    if row == "RNN":
        return cached(train_rnn, train, corpus.valid, settings.rnn)
    energies = {"cLM-25": settings.clm25, "cLM-50": settings.clm50}[row]
    grammar = cached(induce_dictionary_grammar, train, settings.grammar)
    return cached(add_paper_energies, grammar, train, energies)


def paper_trial(test: Sequence[Sentence], draws: int) -> Trial:
    """As in the authors' script, substitutes are the word types of the text being distorted."""
    levels = sorted({*BASELINE.levels, *COMPOSITIONAL.levels})
    return Trial(test, sorted(word_counts(test)), levels, draws)


def run_row(row: str, corpus: Corpus, settings: PaperSettings) -> Outcome:
    """Train one row's model, and score the test text and its distorted copies."""
    model: Any = train_row(row, corpus, settings)
    trial = paper_trial(corpus.test, settings.draws)
    if row not in BASELINE_ROWS:
        return trial.run(Remembered(model).score, COMPOSITIONAL.levels)
    # The toolkits behind the baseline rows charge nothing for an unknown word.
    return trial.run(partial(model.score, skip_unknown=True), BASELINE.levels)


def run_rows(
    work: Callable[[str], Result], rows: Collection[str], side_by_side: bool
) -> dict[str, Result]:
    """``work(row)`` for each row, by its name: one after another, or each on its own core."""
    slowest_first = sorted(rows, key=lambda row: -ROWS[row])
    jobs = {row: Job(ROWS[row], partial(work, row)) for row in slowest_first}
    results = run_jobs(jobs, "paper", side_by_side)
    return {row: results[row] for row in rows}


def run_paper(settings: PaperSettings, side_by_side: bool = False) -> Outcomes:
    """Every row's outcome, by its name. Rows run one after another, or each on its own core."""
    return run_rows(partial(run_row, corpus=load_corpus(), settings=settings), ROWS, side_by_side)


def table1(outcomes: Outcomes, statistic: str = "mean") -> pd.DataFrame:
    """Each row under its own convention: the ``mean`` or the ``std`` over the draws."""
    rows = {}
    for row, outcome in outcomes.items():
        measure = convention(row)
        draws = {str(c): outcome.entropies(c * measure.factor, measure.unit) for c in COLUMNS}
        rows[row] = {"ppl": None, **pd.DataFrame(draws).agg(statistic).to_dict()}
        if measure != COMPOSITIONAL and statistic == "mean":
            rows[row]["ppl"] = outcome.perplexity()
    return frame(rows)


def table2(entropies: pd.DataFrame) -> pd.DataFrame:
    """The ratios (43) of a table with the columns 10, 20 and 40."""
    ratios = entropies[["20", "40"]].div(entropies["10"], axis="index")
    return ratios.add_suffix("/10")


def in_one_unit(outcomes: Outcomes, unit: Unit = "nats per sentence") -> pd.DataFrame:
    """Every row in the same unit, at a true distortion of 10, 20 and 40%."""
    rows = {}
    for row, outcome in outcomes.items():
        rows[row] = {str(level): outcome.entropies(level, unit).mean() for level in COLUMNS}
    return frame(rows)


def conventions(outcomes: Iterable[str]) -> pd.DataFrame:
    """The unit and the true distortion of each row of Table 1. The names are enough."""
    table = pd.DataFrame(columns=["unit", "true distortion"]).rename_axis("model")
    for row in outcomes:
        measure = convention(row)
        levels = "/".join(str(column * measure.factor) for column in COLUMNS)
        table.loc[row] = [measure.unit, f"{levels}%"]
    return table


def beside_published(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Our row, then the published one, for each model."""
    both = pd.concat({"ours": ours, "published": theirs}, names=["source"]).swaplevel()
    return both.loc[list(ours.index)]


def curve(outcome: Outcome) -> pd.DataFrame:
    """The points of Figure 5: mean and standard deviation over the draws, and the paper's."""
    levels = COMPOSITIONAL.levels
    draws = pd.DataFrame({level: outcome.entropies(level, COMPOSITIONAL.unit) for level in levels})
    columns = {"mean": draws.mean(), "sd": draws.std(), "published": pd.Series(published.FIGURE_5)}
    return pd.DataFrame(columns).rename_axis("distortion, %")


def figure5(
    points: pd.DataFrame, title: str = "cLM-25", label: str = "ours, induced grammar"
) -> Figure:
    """Contrastive entropy against distortion. ``points`` are a ``curve`` named ``label``."""
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    ours = f"{label} (bars: 1 sd over draws)"
    points.plot(y="mean", yerr="sd", ax=axes, marker="o", capsize=4, c=PALETTE["blue"], label=ours)
    theirs = "published (50% read off the plot)"
    axes.plot(points.index, points["published"], "s--", color=PALETTE["orange"], label=theirs)
    axes.set(xlabel="distortion, %", ylabel=f"contrastive entropy, {COMPOSITIONAL.unit}")
    axes.set(title=title, xticks=list(points.index), ylim=(0, None))
    axes.legend(loc="lower right")
    return figure


def tables_and_files(outcomes: Outcomes, figure: Figure) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tables for results.json, and the files of the figure and of Tables 1 and 2."""
    entropies = table1(outcomes)
    tables = {
        "table1": entropies,
        "table1_sd": table1(outcomes, "std").drop(columns="ppl"),
        "table2": table2(entropies),
        "conventions": conventions(outcomes),
        "nats_per_sentence_at_true_distortion": in_one_unit(outcomes),
    }
    files = {f"{n}.csv": tables[n].to_csv(float_format="%.3f") for n in ["table1", "table2"]}
    return tables, {"figure5.png": as_png(figure, dpi=150), **files}


def run(quick: bool) -> Report:
    """Figure 5 and Tables 1 and 2, on a grammar that is induced from the training text."""
    settings = QUICK if quick else PaperSettings()
    outcomes = run_paper(settings, side_by_side=True)
    points = curve(outcomes["cLM-25"])
    title = "cLM-25: smoke run, not a result" if quick else "cLM-25"
    tables, files = tables_and_files(outcomes, figure5(points, title))
    results = {
        "grammar": "induced from the training text",
        **tables,
        "figure5": points.drop(columns="published"),
        "settings": asdict(settings),
        "distortion_seeds": outcomes["cLM-25"].trial.seeds,
    }
    first = beside_published(tables["table1"], frame(published.TABLE_1))
    second = beside_published(tables["table2"], frame(published.TABLE_2))
    one_unit = in_one_unit(outcomes)
    printed = {
        "Table 1: contrastive entropy": first.join(tables["conventions"]),
        "Table 2: its ratios": second.join(tables["conventions"]),
        "Ours in one unit: nats per sentence at true distortion": one_unit.join(table2(one_unit)),
    }
    note = (
        "These cLM rows use a grammar induced from the training text. For the authors' own "
        "grammar, add --grammar stanford: it downloads 2 MB from their repository."
    )
    return Report(results, files, printed, note)
