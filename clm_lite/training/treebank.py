"""Learning from gold trees: a grammar that is counted, and energies that judge its trees."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from clm_lite._support.progress import progress
from clm_lite._support.scoring import LanguageModel
from clm_lite._support.training import fit, hold_out, seeded
from clm_lite.batched.composers import Composer, RichComposer
from clm_lite.corpus import Vocabulary, word_counts
from clm_lite.formats.limits import Limits
from clm_lite.formats.text import Text, check_lengths
from clm_lite.models.own_composer import ComposerKind, make_composer
from clm_lite.models.written import WrittenGrammar
from clm_lite.parse_trees import ParseTree
from clm_lite.treebank.energies import BracketEnergies, Example
from clm_lite.treebank.history import History
from clm_lite.treebanks import common_classes

# Both were chosen on development trees. Latent symbols do best if left to choose what to remember.
HISTORY = History(horizontal=1, vertical=2)
LATENT_HISTORY = History(horizontal=0, vertical=1)
RUNS = 4  # of EM for latent symbols, each from a seed of its own
LONGEST = 300  # words in a tree for EM, which needs no chart. Floats set this limit
FOLDS = 4
FOLD_RUNS = 2  # of EM in each fold, to save time
LONGEST_EXAMPLE = 40  # words in a tree that energies learn from


@dataclass(frozen=True)
class EnergySettings:
    dim: int = 32
    rank: int = 16
    min_count: int = 5  # a rarer word has the vector of its class
    least_in_class: int = 30
    dropout: float = 0.3
    rate: float = 0.01
    decay: float = 0.1
    batch_size: int = 32
    epochs: int = 6


def treebank_grammar(
    text: Text,
    seed: int,
    limits: Limits,
    min_count: int = 1,
    paper: bool = False,  # whether the lexicon becomes a dictionary
    horizontal: int | None = None,
    vertical: int | None = None,
    latent: int = 1,
) -> LanguageModel:
    """History or latent symbols, a smoothed lexicon, and classes for unknown words."""
    from clm_lite.models.treebank import TreebankParser  # numba is slow to start

    usual = HISTORY
    if latent > 1:
        usual = LATENT_HISTORY
        check_lengths(text, replace(limits, words=max(limits.words, LONGEST)))
    horizontal = usual.horizontal if horizontal is None else horizontal
    parser = TreebankParser.learn(
        text.trees or [],
        History(horizontal, vertical or usual.vertical),
        latent=latent,
        seeds=range(RUNS * seed, RUNS * (seed + 1)),
        limits=limits,
        min_count=min_count,
    )
    return parser.with_dictionary() if paper else parser


def plain_grammar(
    text: Text, limits: Limits, min_count: int = 1, paper: bool = False
) -> LanguageModel:
    """Relative frequencies of the treebank's own labels, which a grammar file can hold."""
    from clm_lite.treebank.grammar import Treebank  # numba is slow to start
    from clm_lite.treebank.writing import plain_counts

    history = History(pool_bare_words=False)
    trees = list(map(history.to_binary, text.trees or []))
    treebank = Treebank.of(trees, word_classes=False, min_count=min_count)
    form = plain_counts(treebank.inventory, treebank.observed_counts())
    model = WrittenGrammar(form, normalized=True).as_tensors(limits)
    return model.with_dictionary() if paper else model


def bracket_energies(
    grammar: Any,
    text: Text,
    seed: int,
    dim: int = EnergySettings.dim,
    epochs: int = EnergySettings.epochs,
    composer: ComposerKind | None = None,
) -> LanguageModel:
    """A treebank's grammar with energies under which the gold brackets win. No score changes."""
    if not hasattr(grammar, "learned_from"):
        raise ValueError("--gold-brackets needs a grammar with history or latent symbols")
    grammar = replace(grammar, clm=None, judge=None)
    settings = EnergySettings(dim, dim // 2, epochs=epochs)
    start: Callable[[int], Composer] = partial(RichComposer.neutral, dim=dim, rank=settings.rank)
    if composer:
        start = partial(make_composer, composer, dim=dim, seed=seed)
    examples = gold_examples(grammar, text.trees or [])
    return replace(grammar, judge=fit_to_brackets(examples, start, settings, seed))


def gold_examples(
    grammar: Any, trees: Sequence[ParseTree], folds: int = FOLDS, runs: int = FOLD_RUNS
) -> list[Example]:
    """Return each tree with the posteriors of a grammar that has not seen it.

    A grammar is nearly always right about its own training trees, so those would teach nothing.
    If it has seen all their words, each fold is parsed by a grammar from the other folds.
    """
    has_seen = word_counts(tree.words for tree in trees) <= Counter(grammar.inventory.entries.seen)
    if has_seen and len(trees) < folds:
        raise ValueError(f"--gold-brackets needs at least {folds} trees, to hold some of them out")
    examples = []
    for fold in progress(np.array_split(range(len(trees)), folds if has_seen else 1), "folds"):
        first, end = fold[0], fold[-1] + 1
        parser = grammar.learned_from([*trees[:first], *trees[end:]], runs) if has_seen else grammar
        for tree in trees[first:end]:
            if not 2 < len(tree.words) <= LONGEST_EXAMPLE:
                continue
            if forest := parser.forest(parser.entries(tree.words)).pruned():
                gold = parser.history.to_binary(tree)
                examples.append(Example.of(tree.words, forest.split_posteriors(), gold))
    if not examples:
        raise ValueError(
            f"--gold-brackets needs trees of 3 to {LONGEST_EXAMPLE} words that the grammar can "
            "parse without having seen them, and there are none"
        )
    return examples


def fit_to_brackets(
    examples: Sequence[Example],
    start: Callable[[int], Composer],  # makes a composer for so many words
    settings: EnergySettings,
    seed: int,
) -> BracketEnergies:
    """Return the energies of the pass after which held-out gold brackets were likeliest."""
    seen = word_counts(example.words for example in examples)
    rare = [word for word in seen if seen[word] < settings.min_count]
    words = Vocabulary(seen.keys() - rare | common_classes(rare, settings.least_in_class))
    train, held_out = hold_out(examples)
    with seeded(seed):
        composer = start(len(words))
        if isinstance(composer, RichComposer):
            composer.dropout = settings.dropout
        best = fit(
            composer,
            torch.optim.AdamW(composer.parameters(), settings.rate, weight_decay=settings.decay),
            train,
            lambda batch: BracketEnergies(words, composer).loss(batch).backward(),
            lambda judged: -float(BracketEnergies(words, judged).loss(held_out)),
            settings,
            "energies",
            averaged=True,
        )
    return BracketEnergies(words, best)
