"""The composers that ask whether the recursion matters."""

import pytest
import torch
from strategies import random_mixture

from clm_lite.batched.composers import RichComposer
from clm_lite.batched.inside import inside
from clm_lite.batched.spans import Batch
from clm_lite.experiments.without_recursion import EdgeWords, MeanOfWords


@pytest.mark.parametrize("kind", [EdgeWords, MeanOfWords])
def test_a_flat_composer_differs_from_the_recursive_one_only_in_what_it_hands_up(kind):
    grammar, ids = random_mixture().to(torch.float64), [1, 2, 2, 0, 1]
    rich = RichComposer.neutral(3, 4, 2).double()
    for weights in rich.parameters():
        torch.nn.init.normal_(weights)
    flat = kind(**rich.state_dict())
    chart = inside(grammar, Batch([ids]), flat)
    X = rich.X.detach()[ids[1:]]  # the span (1, 5)
    expected = X.mean(0) if kind is MeanOfWords else torch.cat([X[0, :2], X[-1, 2:]])
    assert torch.allclose(chart.vectors[3][1, :4], expected)
    # Two words have no vector below them that was composed.
    two, five = (inside(grammar, Batch([ids[:n]]), rich).log_scores for n in (2, 5))
    assert torch.allclose(inside(grammar, Batch([ids[:2]]), flat).log_scores, two)
    assert not torch.allclose(chart.log_scores, five)
