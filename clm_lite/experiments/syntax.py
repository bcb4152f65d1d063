"""The experiment of "Learning syntax from text", on the Wall Street Journal's words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

import torch

from clm_lite._support.training import hold_out
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.em import EmSettings
from clm_lite.batched.induce import InductionSettings, induce_counts, normalize
from clm_lite.batched.inside import inside, split_posteriors
from clm_lite.batched.spans import Batch
from clm_lite.brackets import safest_brackets
from clm_lite.corpus import Sentence, Vocabulary
from clm_lite.evaluation.brackets import bracket_scores, brackets, word_positions
from clm_lite.evaluation.comparison import Found, Measured, sentence_f1
from clm_lite.experiments.cache import cached
from clm_lite.experiments.results import Report, frame
from clm_lite.experiments.wsj import load_wsj, recall_table
from clm_lite.formats.parse_tree import ParseTree, from_brackets
from clm_lite.formats.spelling import RARE, PlainSpelling, plain_vocabulary, without_marks
from clm_lite.formats.text import Words, as_text
from clm_lite.metrics import perplexity
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.model import Model, load
from clm_lite.training.syntax import (
    HOLD_OUT,
    SyntaxSettings,
    best_start,
    induce_syntax,
    prepare,
    starts,
)
from clm_lite.training.train import train

# It is ``induce_syntax(load_wsj().train, None, SyntaxSettings(seed=10))``: of all the runs that
# were made with these settings, the best on the development trees. Seven of its training sentences
# had another sentence's hints, so that call now gives a slightly different grammar.
SHIPPED = "book:syntax"
COMPOSED = {"cLM-paper": True, "cLM-repaired": False}  # whether by the paper's recipe
BASELINES = {
    "left-branching": "left_branching",
    "right-branching": "right_branching",
    "random": "random",
}
_ANY = PlainSpelling([RARE])  # only tells words from punctuation


@dataclass(frozen=True)
class SyntaxExperiment:
    """The defaults are the full experiment."""

    sentences: int | None = None  # how much of each text to use
    seeds: int = 3
    neural: SyntaxSettings = field(default_factory=SyntaxSettings)
    em: InductionSettings = field(default_factory=lambda: InductionSettings(16, 32, passes=12))
    energy_epochs: int | None = None  # None: 10 by the paper's recipe, and 3 by ours


QUICK = SyntaxExperiment(
    sentences=64,
    neural=SyntaxSettings(phrases=8, tags=8, dim=16, max_words=30, epochs=1),
    em=InductionSettings(phrases=4, tags=8, passes=1),
    energy_epochs=1,
)


def induce_by_em(
    text: Sequence[Sentence], em: InductionSettings, settings: SyntaxSettings
) -> CompositionalModel:
    """Stepwise EM, on just the words and hints that the neural grammar gets."""
    text, _ = hold_out(text, HOLD_OUT)
    vocabulary = plain_vocabulary(text, settings.words, settings.min_count)
    ids, hints = prepare(text, vocabulary, settings)
    counts = induce_counts(ids, len(vocabulary), replace(em, seed=settings.seed), hints)
    return CompositionalModel(vocabulary, normalize(counts, em.smoothing))


def compose(
    grammar: CompositionalModel, text: list[Words], paper: bool, epochs: int | None
) -> CompositionalModel:
    """Energies on a syntax model, as ``clm-lite train clm --grammar --epochs`` trains them."""
    epochs = epochs or (EmSettings.iterations if paper else 3)
    model = train("clm", text, grammar=as_model(grammar), paper=paper, epochs=epochs)
    return cast(CompositionalModel, model.core)


def train_models(
    text: list[Words], experiment: SyntaxExperiment
) -> dict[str, dict[str, CompositionalModel]]:
    """For each table of ``results.json``, the model of each row."""
    full = experiment.neural
    no_hints = replace(full, loose_end=0, heavy_left=0)
    neural = partial(cached, induce_syntax)

    def by_em(train: list[Words], _valid: None, settings: SyntaxSettings) -> CompositionalModel:
        return cached(induce_by_em, train, experiment.em, settings)

    main = {"plain EM": best_start(text, None, no_hints, by_em)}
    each_start = {}
    for seed in range(experiment.seeds):
        settings = replace(full, seed=seed)
        main[seed_row(seed)] = best_start(text, None, settings, neural)
        for number, start in enumerate(starts(settings), start=1):
            each_start[f"start {number} of seed {seed}"] = neural(text, None, start)

    main[SHIPPED] = shipped = cast(CompositionalModel, load(SHIPPED).core)
    # The energies get every second sentence, to save time.
    short = [words for words in text[::2] if 0 < len(_ANY.match(words)) <= full.max_words]
    for row, as_in_paper in COMPOSED.items():
        main[row] = cached(compose, shipped, short, as_in_paper, experiment.energy_epochs)

    others = {
        "EM with hints": best_start(text, None, full, by_em),
        "neural without hints": best_start(text, None, no_hints, neural),
        "neural on 1/4 of the text": best_start(text[::4], None, full, neural),
        "neural on 1/16 of the text": best_start(text[::16], None, full, neural),
    }
    return {"table": main, "other_rows": others, "starts": each_start}


def seed_row(seed: int) -> str:
    return f"neural PCFG seed {seed}"


def as_model(core: CompositionalModel) -> Model:
    """A grammar over plain words, as ``train`` would hand it out."""
    return Model(replace(core, plain_words=True))


def by_hints_alone(sentence: Words, settings: SyntaxSettings) -> ParseTree:
    """The control: the minimum-risk tree when all trees weigh the same but for the hints."""
    extents = _ANY.extents(sentence)
    if len(extents) < 2:
        return ParseTree("X", sentence)
    any_length = replace(settings, max_words=len(sentence))
    [ids], hints = prepare([sentence], Vocabulary([RARE]), any_length)
    batch = Batch([ids])
    flat = DenseGrammar(torch.ones(2), torch.ones(2, 1), torch.ones(1, 2, 2))
    chart = inside(flat, batch, track_splits=True, hints=hints(batch, [ids]))
    posteriors = {}
    for width, level in enumerate(split_posteriors(chart), start=2):  # level: (spans, splits)
        for i, posterior in enumerate(level.sum(1).tolist()):
            posteriors[i, i + width] = posterior
    # The chart has no punctuation, so its spans are put back among the sentence's own tokens.
    chosen = {(extents[i][0], extents[j - 1][1]) for i, j in safest_brackets(posteriors, len(ids))}
    return from_brackets(sentence, dict.fromkeys([*chosen, (0, len(sentence))], "X"))


def f1_row(gold: list[ParseTree], found: Found, of: str = "model") -> dict[str, float]:
    """Both kinds of F1. ``of`` is "model" for the trees that were found, or else a baseline."""
    return {
        "sentence_f1": 100 * getattr(bracket_scores(gold, found, by_sentence=True), of),
        "corpus_f1": 100 * getattr(bracket_scores(gold, found, by_sentence=False), of),
    }


def percent_interval(f1: Measured) -> list[float]:
    return [100 * end for end in f1.interval]


def words_perplexity(model: Model, gold: list[ParseTree]) -> float | None:
    """Of the words that the model reads, in its own vocabulary. None if it has no Z."""
    if not model.normalized:
        return None
    text = without_marks(as_text(gold))
    return perplexity(model.score(text, unknown="class"), text.sentences)


def unscored_sentences(gold: list[ParseTree]) -> dict[str, int]:
    """How many sentences have no gold bracket, and so no part in sentence F1, by the reason."""
    pairs = zip(gold, word_positions(gold), strict=True)
    lengths = [positions[-1] for tree, positions in pairs if not brackets(tree, positions)]
    return {
        "one word": lengths.count(1),
        "two words": lengths.count(2),
        "flat": sum(length > 2 for length in lengths),
    }


def right_branching(tree: ParseTree) -> ParseTree:
    """That baseline as a tree."""
    n = len(tree.words)
    return from_brackets(tree.words, {(i, n): "X" for i in range(n)})


def run(quick: bool, data: Path | None = None) -> Report:
    """Train every model, and parse the test trees once with each. F1 is unlabelled, in percent."""
    wsj = load_wsj(data)
    experiment = QUICK if quick else SyntaxExperiment()
    text = wsj.train[: experiment.sentences]
    development = wsj.development[: experiment.sentences]
    test = wsj.test[: experiment.sentences]

    tables: dict[str, dict[str, Any]] = defaultdict(dict)  # table -> row -> figures
    models, found = {}, {}
    for table, cores in train_models(text, experiment).items():
        for row, core in cores.items():
            models[row] = as_model(core)
            found[row] = models[row].parse(test, "mbr")
            tables[table][row] = f1_row(test, found[row])
            tables[table][row]["perplexity"] = words_perplexity(models[row], test)
    baselines = {row: f1_row(test, found[SHIPPED], of) for row, of in BASELINES.items()}
    tables["table"] = baselines | tables["table"]
    by_hints = [by_hints_alone(tree.words, experiment.neural) for tree in test]
    tables["other_rows"]["hints alone"] = f1_row(test, by_hints)
    tables["other_rows"][f"{SHIPPED}, best tree"] = f1_row(test, models[SHIPPED].parse(test))
    for row in [*map(seed_row, range(experiment.seeds)), SHIPPED]:
        tables["development"][row] = f1_row(development, models[row].parse(development, "mbr"))

    f1s = {row: sentence_f1(test, found[row]) for row in [SHIPPED, *COMPOSED]}
    gains = {row: percent_interval(f1s[row] - f1s[SHIPPED]) for row in COMPOSED}
    recalled: dict[str, Found] = {
        "right-branching": [right_branching(tree) for tree in test],
        "plain EM": found["plain EM"],
        SHIPPED: found[SHIPPED],
    }
    results: dict[str, Any] = {
        **{name: frame(rows) for name, rows in tables.items()},
        "shipped_interval": percent_interval(f1s[SHIPPED]),
        "gain_over_shipped": gains,
        "recall": recall_table(test, recalled),
        "text": {
            "training sentences": len(text),
            "training words": sum(map(len, without_marks(as_text(text)))),
            "test sentences": len(test),
        },
        "unscored_sentences": unscored_sentences(test),
        "settings": asdict(experiment),
        "corpus_sha256": sha256(repr(wsj).encode()).hexdigest(),
    }
    csv = results["table"][["sentence_f1", "corpus_f1"]].to_csv(float_format="%.2f")
    printed = {
        "Unlabelled F1 on treebank files 50 to 99, in percent": results["table"],
        "What each part does, on the same trees": results["other_rows"],
    }
    return Report(results, {"syntax.csv": csv}, printed)
