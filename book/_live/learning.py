"""What the playground shows of EM. It learns the weights of the rules as they were typed."""

from collections import Counter
from functools import lru_cache
from html import escape
from random import Random
from typing import Any, NamedTuple

from playground import State, setting, why_no_parse
from plots import plot_svg, tag
from textbook import (
    TOP,
    Pcfg,
    TypedGrammar,
    Weights,
    as_text,
    as_weights,
    is_lexical,
    read_typed,
    rule_name,
)

from clm_lite.corpus import Sentence
from clm_lite.display.plots import Frame, Line
from clm_lite.formats.example import read_sentence
from clm_lite.induce import expected_counts, random_grammar
from clm_lite.inside import inside, total
from clm_lite.training.tied import shares

MAX_SENTENCES = 30
MAX_STEPS = 500
MAX_SYMBOLS = 8
SHOWN = 0.005  # a lighter rule is left out of the table when the grammar has every rule
# When the learned weights go into the text:
LEAST = 1e-6  # what a typed rule keeps, which is too little to cost the others anything
WORTH_ADDING = 0.001  # the least weight of a rule that was not typed


class Step(NamedTuple):
    """The weights at one step, with the expected counts and log likelihood that they give."""

    weights: Weights
    counts: Weights
    log_likelihood: float


def e_step(weights: Weights, sentences: list[Sentence]) -> Step:
    pcfg = Pcfg(weights)
    counts, log_likelihood = expected_counts(pcfg.grammar, sentences)
    return Step(weights, pcfg.own_counts(counts), log_likelihood)


def first_weights(pcfg: Pcfg, start: str, seed: int) -> Weights:
    """The weights as ``given``, random ones for ``every`` rule, or random ones for these rules."""
    if start == "given":
        # Rounded weights may sum to over 1, and so give a likelihood that no PCFG can match.
        return dict.fromkeys(pcfg.weights, 0.0) | shares(pcfg.weights)
    if start == "every":
        phrases = sorted({A for A, items in pcfg.rules if not is_lexical(items)})
        tags = sorted({A for A, items in pcfg.rules if is_lexical(items)})
        if len({*phrases, *tags}) > MAX_SYMBOLS:
            raise ValueError(f"every rule over more than {MAX_SYMBOLS} symbols is too many here")
        return as_weights(random_grammar(phrases, tags or phrases, pcfg.grammar.words, seed))
    # A shared address holds only the seed, so the order of the draws must never change.
    rules = sorted(pcfg.weights, key=lambda rule: (rule[0] != TOP, is_lexical(rule[1])))
    random = Random(seed)
    return shares({rule: random.expovariate(1) for rule in rules})


@lru_cache(4)
def begun(rules: str, text: str, start: str, seed: int) -> tuple[list[Sentence], list[Step]]:
    """The sentences, and a run that ``view`` extends, so that no step is taken twice."""
    pcfg = read_typed(rules).pcfg
    weights = first_weights(pcfg, start, seed)
    first = Pcfg(weights)
    sentences = []
    for number, line in enumerate(text.splitlines(), start=1):
        try:
            if line.strip():
                sentences.append(read_sentence(pcfg.grammar, line))
                check_has_parse(first, sentences[-1])
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from error
    if not 1 <= len(sentences) <= MAX_SENTENCES:
        raise ValueError(f"give 1 to {MAX_SENTENCES} sentences, one on each line")
    return sentences, [e_step(weights, sentences)]


def check_has_parse(pcfg: Pcfg, words: Sentence) -> None:
    pi = inside(pcfg.grammar, words)
    if total(pcfg.grammar, pi) == 0:
        raise ValueError(
            f"{why_no_parse(pcfg, pi)}. EM only reweighs the rules that it starts from, so add a "
            "rule above, change the sentence, or start from every rule"
        )


def adopted(typed: TypedGrammar, learned: Weights) -> str:
    """The typed grammar with the learned weights. It loses no rule, and so no word."""
    used = {parent for parent, _ in learned}
    weights = {}
    for rule, weight in typed.pcfg.weights.items():
        weights[rule] = max(learned.get(rule, 0.0), LEAST) if rule[0] in used else weight
    new = {rule: w for rule, w in learned.items() if rule not in weights and w >= WORTH_ADDING}
    weights = shares(weights | new)
    if new:
        return as_text(weights)
    repeats = Counter((rule.parent, rule.items) for rule in typed.rules)
    each = {rule: weights.get(rule, 0.0) / count for rule, count in repeats.items()}
    return typed.with_weights({rule: each[rule.parent, rule.items] for rule in typed.rules})


def weight_table(run: list[Step], least: float) -> str:
    """A bar for each weight of the last step, and a tick where it stood one step before."""
    before = run[max(len(run) - 2, 0)].weights
    rows = []
    for rule in sorted(run[0].weights, key=lambda rule: (rule[0] != TOP, rule[0])):
        weight = run[-1].weights.get(rule, 0.0)
        if weight >= least:
            bar = (
                f'<i style="width:{weight:.1%}"></i><b style="left:{before.get(rule, 0):.1%}"></b>'
            )
            cells = [escape(rule_name(rule)), bar, f"{weight:.3f}"]
            rows.append(tag("div", "".join(tag("span", cell) for cell in cells)))
    return "".join(rows)


def curve(run: list[Step]) -> str:
    # The axis fits the curve, so unrounded numbers would blow up the last bits of a level one.
    history = [round(step.log_likelihood, 3) for step in run]
    line = Line(range(len(run)), history, marker="dot" if len(run) <= 40 else None)
    limits = (-0.2, max(len(run) - 1, 6) + 0.2)
    frame = Frame(xlabel="EM steps", ylabel="log likelihood", xlim=limits, size=(380, 220))
    about = {"role": "img", "aria_label": "The log likelihood after each step"}
    return tag("svg", plot_svg([line], frame), viewBox="0 0 380 220", **about)


def view(state: State) -> dict[str, Any]:
    """The weights and the learning curve after the number of steps that the state names."""
    steps = int(setting(state, "steps", 0, MAX_STEPS))
    seed = int(setting(state, "seed", 0, 1e9))
    try:
        typed = read_typed(state["rules"])
    except ValueError:
        return {"errors": {"text": "mend the grammar above first"}}
    try:
        sentences, run = begun(state["rules"], state["text"], state["start"], seed)
        while len(run) <= steps:
            run.append(e_step(shares(run[-1].counts), sentences))
    except ValueError as error:
        return {"errors": {"text": str(error)}}
    run = run[: steps + 1]
    count = "1 step" if steps == 1 else f"{steps} steps"
    if steps == MAX_STEPS:
        count += ", which is as many as this page takes"
    likelihood = round(run[-1].log_likelihood, 3) + 0.0  # which turns -0.0 into 0.0
    html = {
        "likelihood": f"After {count}, log likelihood {likelihood:.3f}",
        "curve": curve(run),
        "learned": weight_table(run, SHOWN if state["start"] == "every" else 0),
    }
    return {"errors": {}, "html": html, "steps": steps, "rules": adopted(typed, run[-1].weights)}
