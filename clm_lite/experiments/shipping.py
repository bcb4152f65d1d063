"""The language models that come with the package: the fair comparison's first seed.

To write them anew, run ``python -m clm_lite.experiments.shipping`` after ``reproduce fair``.
"""

from pathlib import Path
from typing import Any

import numpy as np

from clm_lite.baselines.kneser_ney import KneserNey
from clm_lite.corpus import Vocabulary
from clm_lite.evaluation.trial import Outcome
from clm_lite.experiments.cache import Remembered
from clm_lite.experiments.download import Corpus
from clm_lite.experiments.fair import (
    MEMBER_MODELS,
    MEMBERS,
    FairSettings,
    Trainer,
    fair_corpus,
    fair_trial,
)
from clm_lite.formats.model_file import write_record
from clm_lite.models.mixture import Mixture
from clm_lite.models.model import load
from clm_lite.training.factored import unmix

NETWORKS = {"LSTM": "lstm", "second LSTM": "lstm2", "Transformer": "transformer"}
GRAMMARS = {"cLM-25": "paper", "PCFG": "pcfg", "cLM-repaired": "clm"}


def shipped_models(corpus: Corpus) -> dict[str, Any]:
    """By the name of their row. Only the n-gram's counts and the mixing weights are made here."""
    cores: dict[str, Any] = {"5-gram KN": KneserNey.train(corpus.train, 5)}
    for row, name in (GRAMMARS | NETWORKS).items():
        cores[row] = load(f"book:{name}").core
    cores["grammar"] = unmix(cores["PCFG"])[0]
    models: dict[str, Any] = {row: Remembered(core) for row, core in cores.items()}
    for row, members in MEMBERS.items():
        models[row] = Mixture.fit([models[member] for member in members], corpus.valid)
    return models


def shipped_outcomes(
    models: dict[str, Any], corpus: Corpus, vocabulary: Vocabulary
) -> dict[str, Outcome]:
    """The rows of ``shipped_models`` on the test text, and on its copies with 10% distortion."""
    trial = fair_trial(corpus.test, vocabulary, FairSettings.draws)
    rows = ["5-gram KN", *GRAMMARS, "LSTM", "Transformer", *MEMBERS]
    scorers = {row: models[row] for row in rows}
    for row in scorers.keys() & MEMBER_MODELS.keys():
        # As a mixture of one, it shares its word-by-word scores with the two real mixtures.
        scorers[row] = Mixture([models[row]], np.ones(1))
    return {row: trial.run(model.score, [10]) for row, model in scorers.items()}


def write_models(folder: Path) -> None:
    """The networks are kept in half precision, which moves a perplexity by under 0.01."""
    trainer = Trainer(*fair_corpus(), FairSettings())
    repaired, _ = trainer.energies(trainer.pcfg())
    write_record(folder / "clm.model", *repaired.record())
    write_record(folder / "paper.model", *trainer.paper_model().record())
    for member, name in NETWORKS.items():
        fields, tensors = MEMBER_MODELS[member](trainer).record()
        halved = {key: weights.half() for key, weights in tensors.items()}
        write_record(folder / f"{name}.model", fields, halved)


if __name__ == "__main__":
    write_models(Path(__file__).parents[1] / "models" / "book")
