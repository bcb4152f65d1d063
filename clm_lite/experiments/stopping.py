"""How much the authors' unpublished steps, and the stopping point, decide (chapter 10)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from clm_lite.batched.composers import Composer
from clm_lite.batched.em import EmSettings, train_em
from clm_lite.batched.model import CompositionalModel
from clm_lite.corpus import Sentence, word_counts
from clm_lite.evaluation.trial import Trial


def entropy_on(valid: Sequence[Sentence], model: CompositionalModel) -> Callable[[Composer], float]:
    """What their code watches: contrastive entropy against one distorted copy, here at 10%."""
    trial = Trial(valid, sorted(word_counts(valid)), [10], draws=1)

    def entropy(composer: Composer) -> float:
        outcome = trial.run(replace(model, composer=composer).score)
        return float(outcome.entropies(10, "nats per sentence")[0])

    return entropy


def train_watched(
    model: CompositionalModel,
    train: Sequence[Sentence],
    valid: Sequence[Sentence],
    settings: EmSettings,
) -> tuple[CompositionalModel, list[float]]:
    """New energies on the model's grammar, and their entropy on ``valid`` at every tenth update."""
    entropy = entropy_on(valid, model)
    seen = []

    def watch(composer: Composer) -> float:
        seen.append(entropy(composer))
        return seen[-1]

    ids = [model.vocabulary.encode(sentence) for sentence in train]
    composer, _ = train_em(model.grammar, ids, settings, watch=watch)
    return replace(model, composer=composer), seen
