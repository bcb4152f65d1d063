"""Parsers that learn from gold trees: the rows of "Grammars from treebanks"."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from clm_lite.batched.composers import RichComposer
from clm_lite.experiments.treebank_energies import Energies, EnergySettings, Example
from clm_lite.experiments.without_recursion import EdgeWords
from clm_lite.models.treebank import TreebankParser
from clm_lite.parse_trees import ParseTree
from clm_lite.training.treebank import RUNS
from clm_lite.treebank.forest import PrunedForest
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
        if self.max_rule:
            return [by_max_rule(forest_of(parser, tree)) for tree in gold]
        trees = [parser.best_tree(parser.entries(tree.words)) for tree in gold]
        return [from_binary(tree) if tree else None for tree in trees]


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
    folds: int = 4
    fold_runs: int = 2  # of EM in each fold, to save time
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


def forest_of(parser: TreebankParser, gold: ParseTree) -> PrunedForest | None:
    """Return the likely trees over the gold tree's words."""
    return parser.pruned(parser.entries(gold.words))


def by_max_rule(forest: PrunedForest | None) -> ParseTree | None:
    return from_binary(next(forest.by_max_rule())[0]) if forest else None


def jackknifed(row: Row, trees: Sequence[ParseTree], folds: int) -> list[Example]:
    """Return each tree with the posteriors of a grammar that was learned from the other folds.

    A grammar is nearly always right about its own training trees, so those would teach nothing.
    """
    examples = []
    for fold in np.array_split(np.arange(len(trees)), folds):
        first, end = fold[0], fold[-1] + 1
        parser = row.learn([*trees[:first], *trees[end:]])
        for tree in short(trees[first:end]):
            if len(tree.words) > 2 and (forest := forest_of(parser, tree)):
                posteriors = forest.split_posteriors().astype(np.float32)
                examples.append(Example(tree.words, posteriors, row.history.to_binary(tree)))
    return examples


def with_energies(
    row: Row, train: list[ParseTree], test: list[ParseTree], experiment: TreebankExperiment
) -> dict[str, list[Found]]:
    """Return the test trees that each composer chooses with the row's grammar, for each seed."""
    examples = jackknifed(replace(row, runs=experiment.fold_runs), train, experiment.folds)
    trained = {
        (name, seed): Energies(examples, kind, experiment.energies, seed)
        for name, kind in COMPOSERS.items()
        for seed in range(experiment.energy_seeds)
    }
    parser = row.learn(train)
    found: dict[tuple[str, int], Found] = defaultdict(list)
    for tree in test:
        forest = forest_of(parser, tree)
        for key, energies in trained.items():
            found[key].append(by_max_rule(forest and energies.apply(forest, tree.words)))
    return {name: [found[key] for key in trained if key[0] == name] for name in COMPOSERS}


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
