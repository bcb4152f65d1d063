"""Drawing sentences from any model whose scores are probabilities."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from math import isfinite, log
from random import Random
from typing import Protocol, cast

import numpy as np
import torch
from tqdm import tqdm

from clm_lite._support.progress import is_shown
from clm_lite._support.scoring import Scores
from clm_lite._support.training import seeded
from clm_lite.batched.composers import Composer
from clm_lite.batched.dense import DenseGrammar, symbol_names
from clm_lite.batched.sample import SentenceSampler
from clm_lite.batched.score import log_scores
from clm_lite.batched.sparse import SparseGrammar
from clm_lite.corpus import UNKNOWN, Vocabulary
from clm_lite.formats.limits import Limits, how_to_raise
from clm_lite.formats.normal_form import NormalForm
from clm_lite.formats.spelling import Spelling
from clm_lite.formats.text import Words
from clm_lite.mass import masses
from clm_lite.models.compositional import CompositionalModel
from clm_lite.models.obeying import Mask, WordByWord, generate_within, language_of
from clm_lite.models.storage import Stored
from clm_lite.models.written import WrittenGrammar

PROPOSALS = 3000  # that a clm can afford to weigh. With few sentences, they buy a higher ceiling
CEILINGS = (20, 100)  # times the mean weight
AT_ONCE = (100, 2000)  # proposals
MOST_DENSE = 50  # symbols
PATIENCE = 1000  # draws that may be too long for each that is kept


class Loaded(Protocol):
    """What generating uses of a ``Model``."""

    core: Stored
    limits: Limits

    def written_form(self) -> NormalForm | None: ...


def generate(
    model: Loaded,
    spelling: Spelling,
    count: int,
    seed: int,
    grammar: Loaded | None,
    particles: int | None,
) -> list[Words]:
    """What ``Model.generate`` returns."""
    core = _with_probabilities(model.core)
    max_words = model.limits.words
    if grammar is None:
        if particles is not None:
            raise ValueError("particles are used only with a grammar")
        return _generate_freely(core, count, seed, max_words)
    mask = Mask(_word_by_word(core), spelling, language_of(grammar.written_form()))
    return generate_within(mask, count, particles, Random(seed), max_words)


def _with_probabilities(model: Stored) -> Stored:
    """The model itself, or for a grammar without weights, a PCFG."""
    if model.normalized:
        return model
    if isinstance(model, WrittenGrammar) and all(rule[-1] == 1 for rule in model.form.rules):
        return WrittenGrammar(_with_equal_weights(model.form), normalized=True)
    raise ValueError(
        "this model's scores are not probabilities, so it cannot generate: its weights do not sum "
        "to 1, as with the paper's dictionary lexicon, or it has energies with no estimate of Z"
    )


def _with_equal_weights(form: NormalForm) -> NormalForm:
    """The PCFG in which a symbol's written rules are equally likely, given that the tree ends."""
    alternatives = Counter(parent for parent, _, _ in form.rules)
    rules = [(parent, right, 1 / alternatives[parent]) for parent, right, _ in form.rules]
    grammar = NormalForm(form.start, rules, sys.maxsize).summed
    # With much recursion, hardly any tree would end. This weighs each choice by its chance to.
    mass = masses(grammar)
    total = sum(mass[A] for A in grammar.start)
    if total == 0:
        raise ValueError("the grammar's language is empty: no tree of its start symbol ends")
    rules = [(A, word, weight / mass[A]) for (A, word), weight in grammar.lexical.items()]
    for (A, B, C), theta in grammar.binary.items():
        if mass[B] * mass[C] > 0:
            rules.append((A, (B, C), theta * mass[B] * mass[C] / mass[A]))
    return NormalForm({A: mass[A] / total for A in grammar.start}, rules, sys.maxsize)


def _word_by_word(model: Stored) -> WordByWord:
    """A grammar predicts its next word fastest as tensors."""
    if isinstance(model, WrittenGrammar):
        grammar = model.form.summed
        vocabulary = Vocabulary(model.words)
        is_small = sum(map(len, symbol_names(grammar))) <= MOST_DENSE
        kind = DenseGrammar if is_small else SparseGrammar
        return CompositionalModel(vocabulary, kind.from_grammar(grammar, vocabulary))
    return cast(WordByWord, getattr(model, "language_model", model))


def _generate_freely(model: Stored, count: int, seed: int, max_words: int) -> list[Words]:
    """``count`` sentences of 1 to ``max_words`` words, each drawn with its probability."""
    if hasattr(model, "language_model"):  # a treebank's grammar, whose classes are unknown words
        drawn = _generate_freely(cast(Stored, model.language_model), count, seed, max_words)
        return [tuple(w if w in model.words else UNKNOWN for w in words) for words in drawn]
    random = Random(seed)

    def draw_until(wanted: int, attempt: Callable[[int], Sequence[Words | None]]) -> list[Words]:
        """A sentence with no words, or with too many to score, is drawn again."""
        sentences: list[Words] = []
        tried = 0
        with seeded(random.getrandbits(32)):
            while missing := wanted - len(sentences):
                if tried > PATIENCE * (len(sentences) + 1):
                    raise ValueError(
                        f"the model gives hardly any sentence of 1 to {max_words} words: "
                        f"{how_to_raise('words')}"
                    )
                sentences += filter(None, attempt(missing))
                tried += missing
        return sentences

    if not isinstance(model, CompositionalModel):
        return draw_until(count, lambda n: [model.draw(random, max_words) for _ in range(n)])
    sampler = SentenceSampler(model.grammar)

    def from_grammar(n: int) -> list[Words]:
        return [model.vocabulary.decode(ids) for ids in sampler(n, max_words) if ids]

    if model.composer is None or count == 0:
        return draw_until(count, from_grammar)
    # Energies have no sampler, so they choose among the grammar's sentences by the weight they add.
    log_mean_gain = (model.log_z or 0.0) - log(sampler.mass)
    gains = _Gains(model)

    def propose(n: int) -> tuple[list[Words], Scores]:
        sentences = draw_until(n, from_grammar)
        return sentences, gains(sentences) - log_mean_gain

    return choose(propose, count, random)


def choose(
    propose: Callable[[int], tuple[list[Words], Scores]], count: int, random: Random
) -> list[Words]:
    """Return ``count`` proposals by rejection: each is accepted with probability weight / ceiling.

    ``propose(n)`` gives n sentences and their log weights. The weights' mean is about 1, so a
    sentence takes about as many proposals as the ceiling is high. No ceiling is known to be over
    every weight. The error, in total variation, is at most the share of the weight above it.
    """
    usual = np.clip(PROPOSALS / count, *CEILINGS)
    pool: list[Words] = []
    weights = uniforms = np.empty(0)
    accepted: list[int] = []
    with tqdm(desc="choosing", total=count, mininterval=1, disable=not is_shown()) as bar:
        while (missing := count - len(accepted)) > 0:
            sentences, log_weights = propose(int(np.clip(missing * usual, *AT_ONCE)))
            pool += sentences
            weights = np.append(weights, np.exp(log_weights))
            uniforms = np.append(uniforms, [random.random() for _ in sentences])
            # A limit on the length changes the mean, which a large pool shows well enough.
            mean = weights.mean() if len(pool) >= PROPOSALS else 1
            # At most 1 / usual of the weight may be above. A rise holds for earlier proposals too.
            excess = np.sort(weights)[::-1].cumsum() - weights.sum() / usual
            ceiling = max(usual * mean, np.max(excess / np.arange(1, len(pool) + 1)))
            accepted = np.flatnonzero(uniforms * ceiling < weights)[:count].tolist()
            bar.update(max(len(accepted) - bar.n, 0))
    return [pool[index] for index in accepted]


class _Gains:
    """Finds the log weight that a clm's energies add to each of its grammar's sentences."""

    def __init__(self, model: CompositionalModel) -> None:
        self.model = model
        self.grammar = model.grammar.to(torch.float32)  # twice as fast as ``model.score``
        self.composer = cast(Composer, deepcopy(model.composer)).float().eval()
        self.known: dict[Words, float] = {}

    def __call__(self, sentences: list[Words]) -> Scores:
        model = self.model
        new = [
            words for words in sentences if model.has_energies(words) and words not in self.known
        ]
        ids = [model.vocabulary.encode(words) for words in new]
        gains = log_scores(self.grammar, ids, self.composer) - log_scores(self.grammar, ids)
        for words, gain in zip(new, gains.tolist(), strict=True):
            if not isfinite(gain):  # float32 has underflowed
                [gain] = model.score([words]) - model.grammar_alone().score([words])
                gain += model.log_z or 0.0
            self.known[words] = gain
        return np.array([self.known.get(words, 0.0) for words in sentences])
