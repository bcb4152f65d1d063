"""EM for the compositional model at the size of a real corpus: chapter 7, on tensors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from clm_lite._support.stopping import Passes
from clm_lite._support.training import seeded, shuffled_batches
from clm_lite.batched.composers import Composer, PaperComposer
from clm_lite.batched.grammar import TensorGrammar
from clm_lite.batched.inside import inside, split_posteriors
from clm_lite.batched.pruning import Splits, prune
from clm_lite.batched.score import batches
from clm_lite.batched.spans import Batch, Ids
from clm_lite.batched.table import Table

JOINED = 4  # batches of an E-step in one of the M-step, which keeps far fewer splits


@dataclass(frozen=True)
class EmSettings:
    """The paper gives the size, rate and shrinkage. The rest is from the authors' last settings."""

    dim: int = 25
    iterations: int = 10  # E-steps
    passes: int = 5  # over the text, in each M-step
    batch_size: int = 1000
    rate: float = 1.0
    shrink: float = 0.1  # every parameter loses this share after each update
    seed: int = 0


@dataclass(frozen=True)
class Expectations:
    """What the E-step fixes. Counts are posteriors times how often the sentence occurs."""

    batch: Batch
    word_counts: Tensor  # (words,)
    split_counts: list[Tensor]  # for each width, (spans, splits)
    mixing: list[Tensor]  # for each width, (spans, splits)

    @cached_property
    def likely_splits(self) -> list[Splits]:
        return prune(self.batch, self.split_counts, self.mixing)


EStep = Callable[[Composer, Sequence[Ids]], Iterator[Expectations]]


def e_step(
    grammar: TensorGrammar, composer: Composer, sentences: Sequence[Ids]
) -> Iterator[Expectations]:
    """Posteriors and mixing weights. A sentence with no parse has none, and so teaches nothing."""
    for batch, _, repeats in batches(grammar, sentences, composer):
        chart = inside(grammar.for_scores(), batch, composer, track_splits=True)
        repeats = repeats * chart.log_scores.isfinite()
        counts = split_posteriors(chart, repeats)
        yield Expectations(batch, repeats[batch.owners], counts, chart.mixing)


def join(parts: Sequence[Expectations]) -> Expectations:
    """Return the same expectations as one batch, so that each width is visited once."""
    sentences = [ids for part in parts for ids in part.batch.sentences]
    batch = Batch(sentences, parts[0].batch.words.device)
    counts, mixing = [], []
    for n in range(len(batch.levels)):
        long_enough = [part for part in parts if n < len(part.mixing)]
        counts.append(torch.cat([part.split_counts[n] for part in long_enough]))
        mixing.append(torch.cat([part.mixing[n] for part in long_enough]))
    return Expectations(batch, torch.cat([part.word_counts for part in parts]), counts, mixing)


def q_value(composer: Composer, fixed: Expectations) -> Tensor:
    """The expected energy (28), over the likely splits. The grammar's work is all in ``fixed``."""
    vectors, energies = composer.leaves(fixed.batch.words)
    q = energies.to(fixed.word_counts) @ fixed.word_counts
    table = Table(len(vectors) + sum(len(splits.firsts) for splits in fixed.likely_splits))
    for level, counts, mixing, firsts in fixed.likely_splits:
        left, right = table.children(composer.project(vectors), level)
        parents, energies = composer.compose(left, right)
        q = q + (counts * energies).sum()
        rows = torch.arange(len(parents), device=parents.device)
        vectors = embedding_bag(rows, parents, firsts, mode="sum", per_sample_weights=mixing)
    return q


def train_em(
    grammar: TensorGrammar,
    sentences: Sequence[Ids],
    settings: EmSettings,
    composer: Composer | None = None,
    expect: EStep | None = None,
) -> tuple[Composer, list[float]]:
    """Returns the trained composer, and Q per sentence before each update.

    ``composer`` is the paper's unless given.
    ``expect`` takes the place of the exact E-step, for a grammar that is too large for that.
    """
    if composer is None:
        composer = PaperComposer.random(len(grammar.lexicon), settings.dim, settings.seed)
    expect = expect or partial(e_step, grammar)

    def expectations(chunk: list[Ids]) -> list[Expectations]:
        parts = list(expect(composer, chunk))
        return [join(parts[first : first + JOINED]) for first in range(0, len(parts), JOINED)]

    m_step = MStep(composer.to(grammar.start), settings)
    with seeded(settings.seed):
        for _ in Passes(settings.iterations, f"cLM-{settings.dim}"):
            chunks = shuffled_batches(sentences, settings.batch_size)
            composer.eval()
            m_step([(len(chunk), expectations(chunk)) for chunk in chunks])
    return composer.eval(), m_step.history


class MStep:
    """Several passes of Adagrad over one E-step's expectations. Its sums last from call to call."""

    def __init__(self, composer: Composer, settings: EmSettings) -> None:
        self.composer = composer
        self.settings = settings
        self.weights = [weights for weights in composer.parameters() if weights.requires_grad]
        self.optimizer = torch.optim.Adagrad(self.weights, settings.rate)
        self.history: list[float] = []

    def __call__(self, chunks: Sequence[tuple[int, list[Expectations]]]) -> None:
        """Each chunk is a number of sentences and their expectations, and makes one update."""
        for _ in range(self.settings.passes):
            for size, expectations in chunks:
                self.update(size, expectations)

    def update(self, size: int, expectations: list[Expectations]) -> None:
        """One step down the mean Q of ``size`` sentences, and then the shrinkage."""
        self.optimizer.zero_grad()
        self.history.append(0.0)
        for fixed in expectations:
            q = q_value(self.composer.train(), fixed) / size
            if q.requires_grad:  # a word alone may have no energy to learn
                q.backward()
            self.history[-1] += q.item()
        self.optimizer.step()
        for weights in self.weights:
            weights.detach().mul_(1 - self.settings.shrink)
