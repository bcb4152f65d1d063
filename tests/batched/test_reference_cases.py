"""Every value in the outside reference file, from the loops and from the tensors."""

import json
from math import inf

import numpy as np
import pytest
import torch

from clm_lite import brute_force, em
from clm_lite.batched import inside as batched
from clm_lite.batched.composers import PaperComposer
from clm_lite.batched.dense import DenseGrammar
from clm_lite.batched.spans import Batch
from clm_lite.compose import Parameters
from clm_lite.corpus import Vocabulary
from clm_lite.grammar import Grammar
from clm_lite.outside import split_posteriors
from clm_lite.phrases import log_score, phrase_inside
from clm_lite.semirings import COUNT, LOG_SUM, safe_log, semiring_total


def by_loops(grammar, parameters, words):
    chart = phrase_inside(grammar, parameters, words)
    found = {
        "derivations": semiring_total(grammar, words, COUNT),
        "log_grammar_only": semiring_total(grammar, words, LOG_SUM),
        "log_score": log_score(grammar, parameters, words),
        "log_score_per_tree_vectors": safe_log(
            brute_force.per_tree_total(grammar, parameters, words)
        ),
        "sentence_vector": chart.x[0, len(words)],
        "split_posteriors": split_posteriors(grammar, chart.pi, chart.factors),
    }
    if found["derivations"]:
        gradient = em.q_gradient(parameters, em.e_step(grammar, parameters, words))
        found |= {"dQ_du": gradient.u, "dQ_dW": gradient.W, "dQ_dX": gradient.X}
    return found


def by_tensors(grammar, parameters, words):
    """The loops' answers, replaced wherever the tensors compute the same thing."""
    vocabulary = Vocabulary(parameters.X)
    dense = DenseGrammar.from_grammar(grammar, vocabulary)
    composer = PaperComposer.from_parameters(parameters, vocabulary)
    batch = Batch([vocabulary.encode(words)])
    chart = batched.inside(dense, batch, composer)
    dX, dW, du, *posteriors = torch.autograd.grad(
        -chart.log_scores.sum(),
        [*composer.parameters(), *chart.log_weights],
        materialize_grads=True,
    )
    return by_loops(grammar, parameters, words) | {
        "log_grammar_only": batched.inside(dense, batch).log_scores.item(),
        "log_score": chart.log_scores.item(),
        "sentence_vector": chart.vectors[-1][0].detach().numpy(),
        "split_posteriors": {
            (i, i + cut + 1, i + width): -value
            for width, level in enumerate(posteriors, start=2)
            for (i, cut), value in np.ndenumerate(level.numpy())
        },
        "dQ_du": du.numpy(),
        "dQ_dW": dW.numpy(),
        "dQ_dX": dict(zip(vocabulary.words, dX.numpy(), strict=True)),
    }


@pytest.mark.parametrize("compute", [by_loops, by_tensors])
def test_every_reference_value(reference_data, compute):
    data = json.loads((reference_data / "reference/clm_cases.json").read_text())
    rules = data["grammar"]
    tables = ({tuple(row[:-1]): row[-1] for row in rules[name]} for name in ("binary", "lexical"))
    grammar = Grammar(rules["start"], *tables)
    lexicons = {"probabilities": grammar, "dictionary": grammar.as_dictionary()}
    X = {word: np.array(vector) for word, vector in data["X"].items()}
    parameters = Parameters(X, np.array(data["W"]), np.array(data["u"]))

    assert data["cases"]
    for case in data["cases"]:
        found = compute(lexicons[case.pop("lexicon")], parameters, case.pop("sentence").split())
        for name, expected in case.items():
            tolerance = 1e-6 if name.startswith("dQ") else 1e-9
            if name == "split_posteriors":
                expected = dict.fromkeys(found[name], 0) | {tuple(r[:3]): r[3] for r in expected}
            if isinstance(expected, dict):
                for key, value in expected.items():
                    np.testing.assert_allclose(found[name][key], value, rtol=0, atol=tolerance)
            else:
                expected = -inf if expected is None else expected
                np.testing.assert_allclose(found[name], expected, rtol=0, atol=tolerance)
