"""EM for a grammar's own rules, when the E-step has run on its normal form.

The normal form copies a rule under every unary chain that leads to it. The copies are tied: they
share one weight, so their counts are pooled before the M-step. The playground runs this in a
browser, where there is no torch.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

from clm_lite.formats.normal_form import Chains, Foot, NormalForm
from clm_lite.grammar import Grammar

Rule = TypeVar("Rule", bound=tuple[str, Any])  # a parent, and what it makes
ShortRule = tuple[str, str | tuple[str, ...]]  # it makes a word, or one or two symbols


def own_counts(form: NormalForm, counts: Grammar) -> dict[ShortRule, float]:
    """Return the expected count of each of ``form.rules`` in turn, given ``form.summed``'s.

    A count is a weight times the log likelihood's slope by that weight. A folded weight is a sum
    of products, chain times foot, so the chain rule carries its slope back to each factor.
    """
    slopes: dict[str, dict[Foot, float]] = defaultdict(dict)  # [A][foot], of the folded rules
    for (A, B, C), count in counts.binary.items():
        if count:
            slopes[A][B, C] = count / form.summed.binary[A, B, C]
    for (A, word), count in counts.lexical.items():
        if count:
            slopes[A][word] = count / form.summed.lexical[A, word]

    own = {_short(parent, right): 0.0 for parent, right, _ in form.rules}
    onward: Chains = defaultdict(lambda: defaultdict(float))  # [B][D]: by a chain from B down to D
    for A, by_foot in slopes.items():
        chains = form.chains_from(A)
        for D, chain in chains.items():
            chain_slope = 0.0
            for foot, weight in form.feet.get(D, {}).items():
                if foot in by_foot:
                    own[D, foot] += chain * weight * by_foot[foot]
                    chain_slope += weight * by_foot[foot]
            for B, above in chains.items():
                onward[B][D] += above * chain_slope

    # A chain that uses B -> C goes from some A down to B, takes that rule, and goes on to some D.
    for B, children in form.unary.items():
        for C, weight in children.items():
            ends = form.chains_from(C).items()
            own[B, (C,)] = weight * sum(below * onward[B][D] for D, below in ends)
    return own


def own_weights(form: NormalForm) -> dict[ShortRule, float]:
    """Return the weight of each of ``form.rules``."""
    return {_short(parent, right): weight for parent, right, weight in form.rules}


def shares(counts: Mapping[Rule, float]) -> dict[Rule, float]:
    """The M-step: each count as a share of its parent's. Rules with no count are left out."""
    totals: dict[str, float] = defaultdict(float)
    for rule, count in counts.items():
        totals[rule[0]] += count
    return {rule: count / totals[rule[0]] for rule, count in counts.items() if count}


def _short(parent: str, right: Any) -> ShortRule:
    return parent, right if isinstance(right, str) else tuple(right)  # a model file has lists
