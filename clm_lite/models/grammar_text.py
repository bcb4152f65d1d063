"""Saving a model as a ``.pcfg`` or ``.cfg`` file, if rules alone can give its scores."""

from collections.abc import Callable
from math import exp
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from clm_lite._support.files import check_output, is_unedited, signed, write_atomically
from clm_lite.batched.factored import FactoredGrammar
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.sample import symbol_masses
from clm_lite.formats.grammar_file import (
    READS_PROSE,
    Production,
    check_rule_count,
    grammar_suffix,
    write_rules,
)
from clm_lite.formats.limits import Limits
from clm_lite.formats.model_file import is_saved_model
from clm_lite.formats.notation import Item

Rules = dict[Production, float]

# Why a grammar file cannot hold a model.
NO_RULES = "only a pcfg consists of rules alone"
NO_PROBABILITIES = "its weights are not probabilities"
WORD_CLASSES = "it reads words by their shapes and endings, which rules cannot do"


def check_before_training(check_rules: Callable[[], None], path: Path) -> None:
    """Refuse now what ``save_grammar`` would refuse when the training is over."""
    _check_replaceable(path)
    try:
        check_rules()
        _check_suffix(path, is_pcfg=True)
    except ValueError as error:
        raise _refusal(path, error) from None


def save_grammar(model: Any, path: Path, limits: Limits, reads_prose: bool) -> None:
    """Write rules that NLTK reads, and that ``load`` reads as a model with the same scores."""
    _check_replaceable(path)
    try:
        if not hasattr(model, "as_rules"):
            raise ValueError(NO_RULES)
        start, rules = model.as_rules(limits)
        _check_suffix(path, model.normalized)
        text = write_rules(start, rules, weighted=model.normalized)
    except ValueError as error:
        raise _refusal(path, error) from None
    if reads_prose:
        text = f"{READS_PROSE}\n{text}"
    write_atomically(path, signed(text, "# {}"))


def _refusal(path: Path, reason: ValueError) -> ValueError:
    other = path.with_suffix(".model").name
    return ValueError(f"{path} cannot hold this model: {reason}. A name such as {other} can")


def _check_suffix(path: Path, is_pcfg: bool) -> None:
    if is_pcfg and grammar_suffix(path) == ".cfg":
        raise ValueError("its rules have weights, which need a .pcfg")
    if not is_pcfg and grammar_suffix(path) == ".pcfg":
        raise ValueError(NO_PROBABILITIES)


def _check_replaceable(path: Path) -> None:
    """A grammar that was saved may be replaced, as a model may. One typed or edited may not."""
    kind = "a clm-lite model, or a grammar just as it was saved"
    check_output(path, kind, lambda path: is_unedited(path) or is_saved_model(path))


def numbered_symbols(grammar: TensorGrammar) -> tuple[list[str], list[str]]:
    """Return N0, N1, ... for the phrases and T0, T1, ... for the tags, in trees and files alike."""
    phrases = [f"N{number}" for number in range(grammar.phrases)]
    return phrases, [f"T{number}" for number in range(grammar.tags)]


def numbered_rules(
    grammar: TensorGrammar, vocabulary: list[str], log_z: float, max_rules: int
) -> tuple[dict[str, float], Rules]:
    """Return the tensors' rules, with the symbols named as in the model's trees.

    The model sums to 1 over the trees that end. A file has no place for that normalizer, so each
    rule gets its probability given that the tree ends, which takes the masses of its symbols.
    """
    grammar = grammar.to(torch.float64)
    is_factored = isinstance(grammar, FactoredGrammar)
    check_rule_count(len(vocabulary), grammar.phrases, grammar.tags, is_factored, max_rules)
    phrases, tags = numbered_symbols(grammar)
    symbols = [Item(name) for name in phrases + tags]
    mass = symbol_masses(grammar)
    rules: Rules = {}

    def add(parent: str, sides: list[tuple[Item, ...]], weights: Tensor) -> None:
        for side, weight in zip(sides, weights.flatten().tolist(), strict=True):
            if weight > 0:  # which the 0 / 0 of a symbol with no tree is not
                rules[parent, side] = weight

    if isinstance(grammar, FactoredGrammar):
        # The children are independent, so a symbol for each side spares listing every pair.
        members = grammar.members()
        for A, parent in enumerate(phrases):
            group, column = divmod(A, grammar.children.shape[3])
            children: list[tuple[Item, ...]] = [(symbols[B],) for B in members[group]]
            left, right = grammar.children[:, group, :, column] * mass[members[group]]
            rules[parent, (Item(f"{parent}-left"), Item(f"{parent}-right"))] = 1.0
            add(f"{parent}-left", children, left / left.sum())
            add(f"{parent}-right", children, right * left.sum() / mass[A])
    else:
        pairs: list[tuple[Item, ...]] = [(B, C) for B in symbols for C in symbols]
        for A, table in enumerate(grammar.rule_table()):
            add(phrases[A], pairs, table * mass[:, None] * mass / mass[A])
    words: list[tuple[Item, ...]] = [(Item(word, True),) for word in vocabulary]
    for tag, weights in zip(tags, grammar.lexicon.T, strict=True):
        add(tag, words, weights / weights.sum())

    start = grammar.start * mass / exp(log_z)
    return {A: w for A, w in zip(phrases + tags, start.tolist(), strict=True) if w > 0}, rules
