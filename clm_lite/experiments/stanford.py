"""The paper's compositional rows on the authors' own grammar (chapters 10 and 11).

The recipe was fixed from the paper and the authors' code before any test sentence was scored:

- Words are split as in the Penn Treebank, and looked up in lower case, upper case, then by class.
- The energies are trained on the training sentences of up to 40 such words, by EM with the settings
  of ``PaperSettings``: seed 0, all 10 iterations of 5 passes, no stopping on validation text.
- Training uses ``batched.collapsed``. The test text is scored with the whole grammar, unpruned.
- A sentence with no tree scores -100. Every row is reported, on the draws of the other rows.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from hashlib import sha256
from math import ceil
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from safetensors.numpy import save
from torch import Tensor

from clm_lite._support.scoring import Scores
from clm_lite.batched.collapsed import CollapsedGrammar
from clm_lite.batched.composers import Composer, PaperComposer
from clm_lite.batched.em import e_step, q_value, train_em
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.score import batches, log_scores
from clm_lite.batched.spans import Ids
from clm_lite.corpus import Sentence, Vocabulary
from clm_lite.evaluation.trial import Outcome
from clm_lite.experiments import paper, published
from clm_lite.experiments.cache import cached
from clm_lite.experiments.download import Corpus, load_corpus
from clm_lite.experiments.jobs import Job, run_jobs
from clm_lite.experiments.paper import (
    COLUMNS,
    COMPOSITIONAL,
    FIGURE_LEVELS,
    PaperSettings,
    curve,
    figure5,
    paper_trial,
    tables_and_files,
)
from clm_lite.experiments.results import Report, frame, recorded
from clm_lite.formats.limits import DEFAULT_LIMITS
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.formats.prose import split_words
from clm_lite.formats.stanford_file import (
    StanfordLexicon,
    StanfordTables,
    read_stanford,
    stanford_path,
    word_class,
)
from clm_lite.formats.treebank import read_trees
from clm_lite.models.stanford import StanfordGrammar

Lexicon = Literal["probabilities", "dictionary"]
LEXICONS: tuple[Lexicon, ...] = ("probabilities", "dictionary")
MAX_WORDS = 40  # in a training sentence
NO_TREE = -100.0  # the authors' score for a sentence that has none
PARTS = 4  # a row's scores are cached in this many parts, so an interruption loses little
CHECKED = 300  # training sentences on which the collapsed E-step is compared with the exact one
FIGURE_ROW = "cLM-25, probabilities"
QUICK = replace(paper.QUICK, sentences=200, draws=2)
QUICK_TEST = 20  # sentences


@dataclass(frozen=True)
class StanfordRow:
    """One model on the authors' grammar."""

    lexicon: Lexicon
    energies: Literal["clm25", "clm50"] | None  # the field of ``PaperSettings`` that trains them


ROWS = {
    "grammar alone, probabilities": StanfordRow("probabilities", None),
    "cLM-25, probabilities": StanfordRow("probabilities", "clm25"),
    "cLM-50, probabilities": StanfordRow("probabilities", "clm50"),
    "grammar alone, dictionary": StanfordRow("dictionary", None),
    "cLM-25, dictionary": StanfordRow("dictionary", "clm25"),
    "cLM-50, dictionary": StanfordRow("dictionary", "clm50"),
}


def entries(lexicon: StanfordLexicon, sentence: Sentence) -> tuple[str, ...]:
    """The lexicon's entries for a sentence of the corpus, as the authors' code finds them."""
    words = split_words(" ".join([*sentence, "."]))[:-1]  # the stop spares a last word like "B."
    found = []
    for position, word in enumerate(words):
        known = [form for form in (word.lower(), word.upper()) if form in lexicon.known]
        found.append(known[0] if known else word_class(word, position == 0))
    return tuple(found)


def grammar_for(
    tables: StanfordTables, lexicon: Lexicon, sentences: Sequence[Sentence]
) -> tuple[TensorGrammar, Vocabulary]:
    """The tensors of ``train clm --grammar stanford``, but for these sentences' words alone."""
    stanford = StanfordGrammar(tables, dictionary=lexicon == "dictionary")
    vocabulary = vocabulary_of(stanford.lexicon, sentences)
    return stanford.over(vocabulary).grammar.to(torch.float32), vocabulary


def vocabulary_of(lexicon: StanfordLexicon, sentences: Sequence[Sentence]) -> Vocabulary:
    """Every entry that the sentences' words can have, in any order."""
    return Vocabulary.from_sentences(entries(lexicon, sentence) for sentence in sentences)


def train_energies(
    tables: StanfordTables, lexicon: Lexicon, corpus: Corpus, settings: PaperSettings
) -> dict[str, Any]:
    """For cLM-25 and cLM-50: W, u, the X of the test text's entries, and the E-step's error."""
    words = StanfordLexicon(tables)
    train = corpus.train[: settings.sentences]
    # The test text's words get vectors too, which are never trained.
    grammar, vocabulary = grammar_for(tables, lexicon, [*train, *corpus.test])
    text = [vocabulary.encode(entries(words, sentence)) for sentence in train]
    text = [ids for ids in text if len(ids) <= MAX_WORDS]
    collapsed = CollapsedGrammar(grammar, text)

    test_words = list(vocabulary.encode(vocabulary_of(words, corpus.test).words))
    sample = [ids for ids in text[:: ceil(len(text) / CHECKED)] if ids in collapsed.splits]
    trained = {}
    for name in ("clm25", "clm50"):
        composer, _ = train_em(grammar, text, getattr(settings, name), expect=collapsed.e_step)
        parameters = composer.state_dict()
        parameters["X"] = parameters["X"][test_words]
        trained[name] = {
            "parameters": {key: value.tolist() for key, value in parameters.items()},
            "e_step_error": e_step_error(grammar, collapsed, composer, sample),
        }
    return trained


def e_step_error(
    grammar: TensorGrammar, collapsed: CollapsedGrammar, composer: Composer, text: Sequence[Ids]
) -> dict[str, float]:
    """How far the collapsed E-step is from the exact one, for this composer.

    Returns the share of the posteriors' mass that is on other splits, and the relative error of the
    gradient of Q.
    """
    exact = list(e_step(grammar, composer, text))
    rough = [collapsed.expectations(composer, *batch) for batch in batches(grammar, text)]
    counts, gradients = [], []
    for expectations in (exact, rough):
        counts.append(_flat([level for fixed in expectations for level in fixed.split_counts]))
        q = torch.stack([q_value(composer, fixed) for fixed in expectations]).sum()
        gradients.append(_flat(torch.autograd.grad(q, list(composer.parameters()))))
    return {
        "posteriors": float((counts[0] - counts[1]).abs().sum() / 2 / counts[0].sum()),
        "gradient": float((gradients[0] - gradients[1]).norm() / gradients[0].norm()),
    }


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def score_text(
    tables: StanfordTables,
    lexicon: Lexicon,
    parameters: dict[str, Any] | None,
    test: Sequence[Sentence],
    sentences: Sequence[Sentence],
) -> dict[str, Any]:
    """The log ``scores`` of sentences that are made of the words of ``test``."""
    words = StanfordLexicon(tables)
    grammar, vocabulary = grammar_for(tables, lexicon, test)
    composer = None
    if parameters is not None:
        composer = PaperComposer(*(torch.as_tensor(parameters[name]) for name in "XWu"))
    text = [vocabulary.encode(entries(words, sentence)) for sentence in sentences]
    scores = log_scores(grammar, text, composer)
    return {"scores": scores.masked_fill(scores == -torch.inf, NO_TREE).tolist()}


@dataclass(frozen=True)
class StanfordRun:
    """The experiment on one copy of the grammar. Each step is cached, so a second run resumes."""

    tables: StanfordTables
    corpus: Corpus
    settings: PaperSettings

    def trained(self, lexicon: Lexicon) -> dict[str, Any]:
        """What ``train_energies`` returns."""
        return cached(train_energies, self.tables, lexicon, self.corpus, self.settings)

    def score(self, row: StanfordRow, sentences: Sequence[Sentence]) -> list[float]:
        """The row's log score of each sentence."""
        parameters = self.trained(row.lexicon)[row.energies]["parameters"] if row.energies else None
        test = self.corpus.test
        return cached(score_text, self.tables, row.lexicon, parameters, test, sentences)["scores"]

    def outcomes(self) -> dict[str, Outcome]:
        """Every row's outcome, by its name, on as many cores as there are."""
        trial = paper_trial(self.corpus.test, self.settings.draws)
        copies = [text for level in COMPOSITIONAL.levels for text in trial.copies[level]]
        distinct = sorted({words for text in [trial.sentences, *copies] for words in text})
        # Sentences of one length stay together, because they share the lanes of a chart.
        parts = [[s for s in distinct if len(s) % PARTS == part] for part in range(PARTS)]

        jobs = {f"training, {name}": Job(8, partial(self.trained, name)) for name in LEXICONS}
        labels = {name: [f"{name} ({n + 1} of {PARTS})" for n in range(PARTS)] for name in ROWS}
        for name, row in ROWS.items():
            for label, part in zip(labels[name], parts, strict=True):
                jobs[label] = Job(1, partial(self.score, row, part))
        finished = run_jobs(jobs, "Stanford grammar", side_by_side=True)

        outcomes = {}
        for name in ROWS:
            known: dict[Sentence, float] = {}
            for label, part in zip(labels[name], parts, strict=True):
                known.update(zip(part, finished[label], strict=True))
            outcomes[name] = trial.run(partial(_look_up, known), COMPOSITIONAL.levels)
        return outcomes


def _look_up(known: dict[Sentence, float], sentences: Sequence[Sentence]) -> Scores:
    return np.array([known[words] for words in sentences])


def run(quick: bool, grammar: str) -> Report:
    """The figure and the tables. ``grammar`` is the name ``stanford`` or the path of that file."""
    path = stanford_path(grammar)
    settings = QUICK if quick else PaperSettings()
    corpus = load_corpus()
    if quick:
        corpus = replace(corpus, test=corpus.test[:QUICK_TEST])
    on_grammar = StanfordRun(read_stanford(path), corpus, settings)
    work = partial(paper.run_row, corpus=corpus, settings=settings)
    outcomes = paper.run_rows(work, paper.BASELINE_ROWS, side_by_side=True) | on_grammar.outcomes()

    points = curve(outcomes[FIGURE_ROW])
    tables, files = tables_and_files(outcomes, stanford_figure(points, quick))
    trained = {lexicon: on_grammar.trained(lexicon) for lexicon in LEXICONS}
    energies = {n: trained[row.lexicon][row.energies] for n, row in ROWS.items() if row.energies}
    results = {
        "grammar": "the Stanford parser's English PCFG",
        "grammar_sha256": sha256(path.read_bytes()).hexdigest(),
        **tables,
        "table1_se": tables["table1_sd"] / settings.draws**0.5,
        "figure5": points.drop(columns="published"),
        "wins": frame({n: {c: o.win_rate(c) for c in COLUMNS} for n, o in outcomes.items()}),
        "no_tree": {name: _without_trees(outcomes[name]) for name in ROWS},
        "e_step_error": {name: found["e_step_error"] for name, found in energies.items()},
        "settings": asdict(settings),
        "distortion_seeds": outcomes[FIGURE_ROW].trial.seeds,
    }

    # What anyone needs to recompute a part of a row. None of it holds the grammar's rules.
    arrays = {}
    for name in ROWS:
        outcome = outcomes[name]
        losses = [outcome.clean - outcome.distorted[level].mean(0) for level in FIGURE_LEVELS]
        arrays[f"{name}/losses"] = np.array(losses, np.float32)  # (levels, sentences)
    for name, found in energies.items():
        for key, values in found["parameters"].items():
            arrays[f"{name}/{key}"] = np.array(values, np.float32)
    files["rows.safetensors"] = save(arrays)

    printed = {
        "Table 1: contrastive entropy": tables["table1"].join(tables["conventions"]),
        "Its standard errors over the draws": results["table1_se"],
        "Table 1 as published": frame(published.TABLE_1),
        "Table 2: its ratios": tables["table2"],
        "Table 2 as published": frame(published.TABLE_2),
    }
    return Report(results, files, printed)


def _without_trees(outcome: Outcome) -> int:
    """How many of a row's sentences, clean or distorted, had no tree."""
    scores = [outcome.clean, *outcome.distorted.values()]
    return sum(int((text == NO_TREE).sum()) for text in scores)


def stanford_figure(points: pd.DataFrame, quick: bool = False) -> Figure:
    """Figure 5 for the ``curve`` of ``FIGURE_ROW``."""
    title = "cLM-25: smoke run, not a result" if quick else "cLM-25 with lexical probabilities"
    return figure5(points, title, label="ours, authors' grammar")


def recorded_table(name: str) -> pd.DataFrame:
    """A table of the recorded run, such as ``table1``, ``table1_se``, ``table2`` or ``wins``."""
    return frame(recorded("stanford")[name])


def recorded_parses() -> dict[ParseTree, float]:
    """The best trees of one sentence with their log weights, from ``benchmarks/english.py``."""
    weights = recorded("stanford", "english")["best trees"]
    trees = read_trees(list(weights), "the record", DEFAULT_LIMITS.depth)
    return {tree: weights[str(tree)] for _, tree in trees if tree}


def recorded_curve() -> pd.DataFrame:
    """The points of Figure 5 in the recorded run, beside the published ones."""
    points = recorded_table("figure5").rename(index=int).rename_axis("distortion, %")
    return points.assign(published=pd.Series(published.FIGURE_5))
