"""Training from a grammar that the user gives."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor

from clm_lite._support.scoring import LanguageModel
from clm_lite._support.stopping import MIN_GAIN, Epochs, Passes, Stopping, limit_for
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.induce import expected_counts
from clm_lite.corpus import Vocabulary
from clm_lite.formats.limits import Limits
from clm_lite.formats.normal_form import NormalForm
from clm_lite.formats.spelling import spelling_of
from clm_lite.formats.text import Text, Words
from clm_lite.grammar import Grammar
from clm_lite.metrics import count_tokens
from clm_lite.models.written import WrittenGrammar
from clm_lite.training.sentences import parsable
from clm_lite.training.tied import ShortRule, own_counts, own_weights, shares

SMOOTHING = 0.01  # added to each written rule's count, so that none is lost for being unused


def new_weights(
    text: Text, limits: Limits, grammar: Any, epochs: int | None = None, paper: bool = False
) -> LanguageModel:
    """Keep a grammar's rules, and fit their weights. ``paper`` makes the lexicon a dictionary."""
    form = getattr(grammar, "form", None)
    if form is None:
        raise ValueError("only a written grammar or a treebank's can be given new weights")
    written = WrittenGrammar(form, normalized=False)
    spelling_of(written).warn_if_many_unknown(text.sentences)
    sentences = parsable(written, text, limits)
    # The rules are given, so nothing is held out: EM runs until it converges on the text.
    min_gain = MIN_GAIN * count_tokens(sentences)
    converged = Stopping("pcfg", limit_for(sentences, 30), patience=3, min_gain=min_gain)
    form = fit_weights(form, sentences, epochs or converged)
    model = WrittenGrammar(form, normalized=True).as_tensors(limits)
    return model.with_dictionary() if paper else model


def use_grammar(text: Text, limits: Limits, grammar: Any, paper: bool = False) -> LanguageModel:
    """Make a grammar ready for energies. It keeps its weights, unless it has none."""
    form = None if grammar.normalized else getattr(grammar, "form", None)
    if form and form.is_unweighted:
        return new_weights(text, limits, grammar, paper=paper)

    spelling_of(grammar).warn_if_many_unknown(text.sentences)
    tensors = grammar.as_tensors(limits)
    is_pcfg = grammar.normalized
    if not is_pcfg and getattr(grammar, "clm", None):  # it may lack a Z, and its grammar be a PCFG
        is_pcfg = grammar.with_energies(tensors).normalized
    if not is_pcfg and not paper:
        raise ValueError(
            "this grammar is no PCFG, as with a dictionary lexicon: train it with --paper"
        )
    return grammar.with_dictionary() if is_pcfg and paper else grammar


def fit_weights(form: NormalForm, sentences: Sequence[Words], epochs: Epochs) -> NormalForm:
    """Return the grammar after inside-outside EM on its own rules. No rule comes or goes."""
    vocabulary = Vocabulary.from_sentences(sentences)
    ids = [vocabulary.encode(words) for words in sentences]
    # Each pass is compared with the one before, so the first needs probabilities too.
    start = _root_shares(form.summed.start)
    weights = shares(own_weights(form))
    # Other words' rules get no count, so they need not be folded anew for every pass.
    needed = [(A, right) for A, right in weights if isinstance(right, tuple) or right in vocabulary]

    def normal_form(rules: Iterable[ShortRule]) -> NormalForm:
        root = form.start if isinstance(form.start, str) else start
        return NormalForm(root, [(*rule, weights[rule]) for rule in rules], sys.maxsize)

    layout = _Layout(normal_form(needed).summed, vocabulary)
    passes = Passes(epochs, "grammar")
    for _ in passes:
        current = normal_form(needed)
        in_tensors, log_likelihood = expected_counts(layout.tensors(current.summed), ids)
        folded = layout.by_rule(in_tensors)
        counts = own_counts(current, folded)
        # The text says nothing about a symbol that it never uses, so that keeps its weights.
        used = {parent for (parent, _), count in counts.items() if count}
        smoothed = {rule: counts.get(rule, 0.0) + SMOOTHING for rule in weights if rule[0] in used}
        weights.update(shares(smoothed))
        start = _root_shares({A: count + SMOOTHING for A, count in folded.start.items()})
        if passes.has_stalled(log_likelihood):
            passes.end()
    return normal_form(weights)


def _root_shares(counts: dict[str, float]) -> dict[str, float]:
    total = sum(counts.values())
    return {A: count / total for A, count in counts.items()}


class _Layout:
    """Where each rule of a grammar lies in dense tensors, whatever its weight."""

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        self.rules = [list(table) for table in _tables(grammar)]
        # With its number for a weight, each rule shows where it goes. 0 marks a place with none.
        numbered: Any = [{rule: n for n, rule in enumerate(rules, 1)} for rules in self.rules]
        dense = DenseGrammar.from_grammar(Grammar(*numbered), vocabulary)
        self.places = [table.flatten().nonzero()[:, 0] for table in _dense_tables(dense)]
        self.numbers = [table[table > 0].long() - 1 for table in _dense_tables(dense)]
        self.dense = dense

    def tensors(self, grammar: Grammar) -> DenseGrammar:
        """Return the tensors, filled anew with the weights of a grammar that has these rules."""
        for n, (table, tensor) in enumerate(
            zip(_tables(grammar), _dense_tables(self.dense), strict=True)
        ):
            weights = tensor.new_tensor([table[rule] for rule in self.rules[n]])
            tensor.put_(self.places[n], weights[self.numbers[n]])
        return self.dense

    def by_rule(self, counts: DenseGrammar) -> Grammar:
        """Return each rule's count. One whose child is both phrase and tag has several places."""
        tables = []
        for n, tensor in enumerate(_dense_tables(counts)):
            sums = self.numbers[n].bincount(tensor.take(self.places[n]), len(self.rules[n]))
            tables.append(dict(zip(self.rules[n], sums.tolist(), strict=True)))
        return Grammar(*tables)


def _tables(grammar: Grammar) -> list[dict[Any, float]]:
    return [grammar.start, grammar.binary, grammar.lexical]


def _dense_tables(grammar: DenseGrammar) -> list[Tensor]:
    return [grammar.start, grammar.rules, grammar.lexicon]
