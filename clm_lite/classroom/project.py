"""What the project's four stages import: tables, the text, and a safety net."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from clm_lite.batched.composers import Composer
from clm_lite.classroom.stages import from_stage, working
from clm_lite.classroom.supplied import SUPPLIED, Tables, as_grammar, own_work, random_tables
from clm_lite.corpus import Vocabulary
from clm_lite.experiments.download import load_corpus

__all__ = [
    "SUPPLIED",
    "Tables",
    "as_grammar",
    "fixed_composer",
    "from_stage",
    "own_work",
    "random_tables",
    "real_text",
    "working",
]


class _SmallComposer(Composer):
    def __init__(self, words: int, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.vectors = nn.Embedding(words, dim)
        self.parent = nn.Linear(2 * dim, dim)
        self.energy = nn.Linear(dim, 1)

    def leaves(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        return self.vectors(ids), self.energy(self.vectors(ids))[:, 0]

    def compose(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        parents = self.parent(torch.cat([left, right], dim=1)).tanh()
        return parents, self.energy(parents)[:, 0]


def fixed_composer(words: int) -> Composer:
    """A small composer in float64, with the same random weights on every machine."""
    composer = _SmallComposer(words, dim=3).double()
    random = np.random.default_rng(0)
    for weights in composer.parameters():
        weights.detach().copy_(torch.tensor(random.uniform(-1.5, 1.5, tuple(weights.shape))))
    return composer


def real_text() -> tuple[list[Any], list[Any], list[str]]:
    """The corpus's sentences of 2 to 10 words, as numbers: training, validation, and the words."""
    corpus = load_corpus()
    texts = [[s for s in text if 2 <= len(s) <= 10] for text in (corpus.train, corpus.valid)]
    vocabulary = Vocabulary.from_sentences(texts[0], min_count=3)
    train, valid = (list(map(vocabulary.encode, text)) for text in texts)
    return train, valid, ["rare", *vocabulary.words[1:]]
