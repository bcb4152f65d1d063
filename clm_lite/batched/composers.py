"""Composers: the networks that give words and phrases their vectors and energies (chapter 8)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout

from clm_lite.compose import Parameters
from clm_lite.corpus import Vocabulary


class Composer(nn.Module):
    """Subclass this, and write ``__init__(self, words, dim)``, ``leaves`` and ``compose``.

    ``words`` is the size of the vocabulary, in which 0 is the unknown word. A node weighs
    exp(-energy), so low is good. Start the energies near zero, or Z cannot be estimated. Vectors
    may be wider than ``dim``. Dropout is on only in training, and scoring is in float64.

    Training is by AdamW, at five times the rate for a matrix with a row per word, or with
    ``paper=True`` by the paper's EM. For one seed, all composers meet the same batches and noise,
    unless one uses dropout, as ``"rich"`` does. Wrong shapes, and weights that are hidden in a
    plain list, are refused.
    """

    dim: int  # the library sets this when it makes a composer
    made_with: Mapping[str, str] = {}  # and this: its other arguments, for the model's file

    def __init__(self, words: int = 0, dim: int = 0) -> None:
        super().__init__()

    def leaves(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """From word numbers (n,) to their vectors (n, dim) and energies (n,)."""
        raise NotImplementedError(f"{type(self).__name__} needs a method leaves(self, ids)")

    def compose(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """From children (n, dim) to their parents' vectors (n, dim) and energies (n,)."""
        raise NotImplementedError(f"{type(self).__name__} needs compose(self, left, right)")

    def project(self, vectors: Tensor) -> Tensor:
        """An optional speed-up: work that is done once for each span, and not at each split.

        Return (2, n, features): what ``compose`` gets of a span as a left and as a right child.
        """
        return vectors[None]


def compose_splits(composer: Composer, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """``compose`` for children (spans, splits, features). A composer sees only one axis of rows."""
    parents, energies = composer.compose(left.flatten(0, 1), right.flatten(0, 1))
    return parents.unflatten(0, left.shape[:2]), energies.unflatten(0, left.shape[:2])


class PaperComposer(Composer):
    """Word vectors X (words, d), the composition matrix W (d, 2d) and the energy vector u (d)."""

    def __init__(self, X: Tensor, W: Tensor, u: Tensor) -> None:
        super().__init__()
        self.X = nn.Parameter(X)
        self.W = nn.Parameter(W)
        self.u = nn.Parameter(u)
        self.dim = len(u)

    @staticmethod
    def random(words: int, dim: int, seed: int = 0) -> "PaperComposer":
        """Every number uniform in (-1, 1), as in the authors' code."""
        generator = torch.Generator().manual_seed(seed)
        shapes = [(words, dim), (dim, 2 * dim), (dim,)]
        return PaperComposer(*(2 * torch.rand(shape, generator=generator) - 1 for shape in shapes))

    @staticmethod
    def from_parameters(parameters: Parameters, vocabulary: Vocabulary) -> "PaperComposer":
        """The parameters of the loops, in float64."""
        zero = np.zeros_like(parameters.u)
        X = np.stack([parameters.X.get(word, zero) for word in vocabulary.words])
        return PaperComposer(*map(torch.tensor, (X, parameters.W, parameters.u)))

    def leaves(self, words: Tensor) -> tuple[Tensor, Tensor]:
        vectors = self.X.index_select(0, words)
        return vectors, vectors @ self.u

    def project(self, vectors: Tensor) -> Tensor:
        # W [c1; c2] = W1 c1 + W2 c2, so each span is multiplied by W once.
        halves = torch.cat(self.W.chunk(2, dim=1))
        return (vectors @ halves.T).unflatten(1, (2, self.dim)).transpose(0, 1)

    def compose(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        parents = _TanhOfSum.apply(left, right)
        return parents, parents @ self.u


class RichComposer(PaperComposer):
    """A parent is tanh(W [c1; c2] + b), and its energy u . parent + (L c1) . (R c2).

    The second term lets the two children judge each other directly. ``pair`` stacks L and R; it
    may have no rows. A word's energy is a number of its own.
    """

    dropout = 0.0

    def __init__(
        self, X: Tensor, W: Tensor, u: Tensor, b: Tensor, pair: Tensor, word_energy: Tensor
    ) -> None:
        super().__init__(X, W, u)
        self.b = nn.Parameter(b)  # (d,)
        self.pair = nn.Parameter(pair)  # (2, rank, d)
        self.word_energy = nn.Parameter(word_energy)  # (words,)

    @classmethod
    def neutral(cls, words: int, dim: int, rank: int) -> Self:
        """Every energy starts at zero, so that the model starts as its grammar."""
        X = torch.randn(words, dim) / 2
        W = torch.randn(dim, 2 * dim) / (2 * dim) ** 0.5
        pair = torch.stack([torch.randn(rank, dim) / dim**0.5, torch.zeros(rank, dim)])
        return cls(X, W, torch.zeros(dim), torch.zeros(dim), pair, torch.zeros(words))

    def leaves(self, words: Tensor) -> tuple[Tensor, Tensor]:
        return self.X.index_select(0, words), self.word_energy[words]

    def project(self, vectors: Tensor) -> Tensor:
        vectors = dropout(vectors, self.dropout, self.training)
        return torch.cat([super().project(vectors) + self.b / 2, vectors @ self.pair.mT], dim=2)

    def compose(self, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        sizes = [self.dim, self.pair.shape[1]]
        left, left_pair = left.split(sizes, -1)
        right, right_pair = right.split(sizes, -1)
        parents = _TanhOfSum.apply(left, right)
        return parents, parents @ self.u + (left_pair * right_pair).sum(-1)


class _TanhOfSum(torch.autograd.Function):
    """``tanh(left + right)``, which is most of the work of a split."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        # tanh(x) = 2 sigmoid(2x) - 1, and on some CPUs the sigmoid is many times faster.
        result = (left + right).mul_(2).sigmoid_().mul_(2).sub_(1)
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        gradient = torch.ops.aten.tanh_backward(gradients[0], ctx.saved_tensors[0])
        return gradient, gradient
