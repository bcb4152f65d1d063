"""A composition function of your own. Run it on any text: python gated_composer.py TEXT"""

from argparse import ArgumentParser

import torch
from torch import Tensor, nn

import clm_lite


class Gated(clm_lite.Composer):
    """Each number of a parent is a learned blend of its two children and of a new value."""

    def __init__(self, words: int, dim: int) -> None:
        super().__init__()
        self.vectors = nn.Embedding(words, dim)
        self.gates, self.new = nn.Linear(2 * dim, 3 * dim), nn.Linear(2 * dim, dim)
        self.energy = nn.Linear(dim, 1)
        nn.init.zeros_(self.energy.weight)  # so that the model starts as its grammar

    def leaves(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        vectors = self.vectors(ids)
        return vectors, self.energy(vectors)[:, 0]

    def compose(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        both = torch.cat([left, right], dim=1)
        shares = self.gates(both).unflatten(1, (3, -1)).softmax(1)
        parents = (shares * torch.stack([left, right, self.new(both).tanh()], dim=1)).sum(1)
        return parents, self.energy(parents)[:, 0]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="+", metavar="TEXT")
    sentences = list(clm_lite.read(*parser.parse_args().text))
    cut = len(sentences) * 9 // 10
    train, test = sentences[:cut], sentences[cut:]
    grammar = clm_lite.train("pcfg", train)  # one grammar, so that only the composer differs
    models = {
        "grammar alone": grammar,
        "paper's composer": clm_lite.train("clm", train, grammar=grammar, composer="paper"),
        "gated composer": clm_lite.train("clm", train, grammar=grammar, composer=Gated),
    }
    for name, model in models.items():
        print(f"{name}\n{clm_lite.evaluate(model, test, draws=2)}\n")
