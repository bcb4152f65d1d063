"""Parsers that learn from gold trees: the rows of "Grammars from treebanks"."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from clm_lite.batched.composers import RichComposer
from clm_lite.experiments.without_recursion import EdgeWords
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

Found = list[ParseTree | None]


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


def subsymbol_words(parser: TreebankParser, tag: str, count: int = 4) -> list[list[str]]:
    """Return the commonest words of each of a tag's subsymbols, in the first run of EM.

    The most used subsymbol comes first. A word needs a twentieth of its uses to be listed.
    """
    words, tags = parser.inventory.pairs.T
    has_tag = tags == parser.inventory.rules.tags.index(tag)
    spelled = parser.inventory.entries.vocabulary.decode(words[has_tag])
    by_subsymbol = parser.runs[0].lexical[has_tag].T  # (latent, words)
    return [
        [spelled[w] for w in np.argsort(-counts)[:count] if counts[w] > counts.sum() / 20]
        for counts in sorted(by_subsymbol, key=lambda counts: -counts.sum())
    ]
