"""What chapters 1 to 7 claim, checked on what their own cells compute.

The checks are here, and not in the cells, so that they never fire on a reader's experiment.
"""

import ast
import re
from inspect import signature
from itertools import pairwise
from math import exp, isclose, tanh
from pathlib import Path

import nbformat
import numpy as np
import pytest

from clm_lite.compose import energy
from clm_lite.decode import best_tree
from clm_lite.display import plots
from clm_lite.em import q_value
from clm_lite.formats.example import read_example
from clm_lite.grammar import tree_probability
from clm_lite.outside import split_posteriors
from clm_lite.phrases import phrase_inside
from clm_lite.semirings import COUNT, MAX, SUM, semiring_total
from clm_lite.trees import all_trees, count_trees

CHAPTERS = sorted(Path(__file__).parents[2].glob("notebooks/0[1-7]*.ipynb"))
OTHER = """
E -> E R [0.3] | 'x' [0.4] | "y's" [0.3]   # no start line, and a word with two tags
R -> O E [1]
O -> '+' [0.9] | 'x' [0.1]
"""
EXAMPLES = {
    "the book's": None,
    "another grammar": (OTHER, ["x", "+", "y's", "x", "x", "+", "x"]),
    "one word": (OTHER, "x"),
}
FROM_THE_EXAMPLE = re.compile(r"(?<!toy\.)\b(GRAMMAR|SENTENCE|DICTIONARY|parameters)\b")
CHECKS = {chapter: {} for chapter in range(1, 8)}


def after(chapter, words):
    """Run a check after the cell that has these words. Its arguments are that cell's names."""

    def register(check):
        CHECKS[chapter][words] = check
        return check

    return register


def code_of(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapter_is_right_about_what_it_computes(path, example, capsys, monkeypatch):
    monkeypatch.setattr(plots, "renderer", lambda *_: None)  # nbval draws them
    checks = dict(CHECKS[int(path.name[:2])])
    names = {}
    cells = code_of(path)
    while EXAMPLES[example] and not FROM_THE_EXAMPLE.search(cells[-1].source):
        cells.pop()  # it would compute just what it does with the book's example
    for cell in cells:
        if EXAMPLES[example] and "example" in cell.metadata.get("tags", []):
            names["GRAMMAR"], names["SENTENCE"] = read_example(*EXAMPLES[example])
            continue
        exec(cell.source, names)
        for words in [words for words in checks if words in cell.source]:
            check = checks.pop(words)
            check(*(names[name] for name in signature(check).parameters))
    assert EXAMPLES[example] or not checks, "no cell has these words"
    assert "Not yet" not in capsys.readouterr().out


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_a_live_chapter_has_no_assert_and_no_matplotlib(path):
    sources = [cell.source for cell in code_of(path)]
    for source in sources:
        assert not any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(source)))
        assert "matplotlib" not in source
    assert len(set(sources)) == len(sources)  # the page saves an edit under its cell's text


@after(1, "seen  expected")
def samples_are_within_four_deviations(GRAMMAR, SENTENCE, brute_force, counts, draws):
    for tree in [*dict(counts.most_common(2)), *list(brute_force.parses(GRAMMAR, SENTENCE))[:2]]:
        expected = draws * tree_probability(GRAMMAR, tree)
        assert abs(counts[tree] - expected) < 4 * max(expected, 1) ** 0.5


@after(1, "count_trees(n):,")
def the_formula_counts_the_listed_trees():
    for n in range(1, 9):
        assert count_trees(n) == len(list(all_trees("w" * n)))


@after(1, "def finished")
def the_rounds_climb_to_the_smaller_solution(finished):
    for theta in [0.1, 0.4, 0.6, 0.9]:
        assert isclose(finished(theta, levels=1000), min(1, (1 - theta) / theta))


@after(2, "The two agree")
@after(3, "Every posterior agrees")
def the_chart_agrees_with_the_list(agreed, cases):
    assert agreed == len(cases) > 50


@after(2, '("count", COUNT')
def each_semiring_agrees_with_the_list(GRAMMAR, SENTENCE, parses):
    assert isclose(semiring_total(GRAMMAR, SENTENCE, SUM), sum(parses.values()))
    assert isclose(semiring_total(GRAMMAR, SENTENCE, MAX), max(parses.values()))
    assert semiring_total(GRAMMAR, SENTENCE, COUNT) == len(parses)


@after(2, "survivors =")
def floats_follow_logs_until_they_underflow(survivors, in_logs):
    assert 0 < len(survivors) < len(in_logs)
    assert survivors == pytest.approx(in_logs[: len(survivors)], rel=1e-6)


@after(2, "best_tree(GRAMMAR")
def the_best_tree_is_the_heaviest(GRAMMAR, SENTENCE, parses):
    assert isclose(parses[best_tree(GRAMMAR, SENTENCE)], max(parses.values()))


@after(3, "pairs = [(beta")
def every_word_gives_the_total(SENTENCE, pi, beta, p):
    for i in range(len(SENTENCE)):
        leaf = i, i + 1
        assert isclose(sum(beta[leaf].get(tag, 0.0) * pi[leaf][tag] for tag in pi[leaf]), p)


@after(3, "share of the draws")
def the_draws_follow_the_posteriors(GRAMMAR, pi, seen, draws):
    for split, posterior in split_posteriors(GRAMMAR, pi).items():
        assert abs(seen[split] / draws - posterior) < 0.05


@after(3, "import torch")
def autograd_gives_the_outside_weights(names, gradients, chart, beta):
    for (span, A), gradient in zip(names, gradients, strict=True):
        around = sum(beta[s].get(B, 0.0) for s, B in names if chart[s][B] is chart[span][A])
        assert isclose(gradient.item(), around)


@after(4, "watch_birds = ")
def the_vector_is_the_one_worked_by_hand(watch_birds):
    assert np.allclose(watch_birds, [tanh(1), tanh(0.5)])


@after(4, "tilted plane")
def the_energies_are_in_the_captions_order(parameters, points):
    energies = {name: energy(parameters, vector) for name, vector in points.items()}
    assert energies["watch birds"] < energies["birds with binoculars"] < energies["feed birds"]


@after(4, "topics = ")
def only_with_topics_does_the_better_noun_depend_on_the_verb(
    score, toy_dictionary, parameters, topics
):
    def ratio(model, verb):
        opening = ("kids", verb, "birds", "with")
        binoculars = score(toy_dictionary, model, (*opening, "binoculars"))
        return binoculars / score(toy_dictionary, model, (*opening, "fish"))

    assert ratio(parameters, "watch") > 1 and ratio(parameters, "feed") > 1
    assert [ratio(topics, "watch"), ratio(topics, "feed")] == pytest.approx([exp(2), exp(-2)], 0.02)


@after(4, "same_as_listed")
def scores_agree_with_the_brute_force_and_the_pcfg(same_as_listed, same_as_pcfg, cases):
    assert same_as_listed == same_as_pcfg == len(cases) == 41


@after(4, "leaf_factor")
def nothing_limits_a_leaf(parameters, largest_factor):
    assert exp(-energy(parameters, 10 * parameters.X["watch"])) > largest_factor(parameters.u)


@after(5, "our average")
def the_chart_holds_the_average(toy_dictionary, parameters, three, average):
    assert np.allclose(phrase_inside(toy_dictionary, parameters, three).x[0, 3], average)


@after(5, "same_score")
def frozen_factors_agree_with_the_list(same_score, same_posteriors, cases):
    assert same_score == same_posteriors == len(cases) == 32


@after(5, "errors = {")
def averaging_is_exact_up_to_three_words_and_not_at_four(errors):
    for table in errors.values():
        assert table[:, :2].max() < 1e-12 < table[:, 2].min()


@after(5, "def top_cell")
def the_exact_chart_has_a_pair_for_every_tree(sizes):
    assert sizes == [count_trees(n) for n in range(1, 7)]


@after(6, "rules agree")
def the_counts_agree_with_the_list(charted, listed):
    assert all(isclose(charted[rule], listed[rule]) for rule in charted | listed)


@after(6, "def bound")
def the_bound_touches_from_below_and_the_step_finds_its_top(bound, likelihood, thetas, old, new):
    assert isclose(bound(old), likelihood(old))
    assert all(bound(theta) <= min(likelihood(theta) + 1e-12, bound(new)) for theta in thetas)


@after(6, "grammar_em(ignorant")
def em_climbs_to_the_planted_grammar(history, gap):
    assert all(later >= earlier for earlier, later in pairwise(history))
    assert gap < 0.1


@after(6, "finals =")
def every_run_rises_but_to_its_own_height(runs, finals):
    assert max(finals) - min(finals) > 3
    assert all(b > a - 1e-9 for _, history in runs for a, b in pairwise(history))


@after(6, "steps=240")
def one_run_catches_up(later, finals):
    assert later[-1] > max(finals) - 0.1


@after(6, "unseen =")
def a_new_palindrome_parses_and_an_odd_one_does_not(unseen, mirrored, best):
    assert unseen not in mirrored
    assert semiring_total(best, unseen, SUM) > 1e-3
    assert semiring_total(best, tuple("aba"), SUM) == 0


@after(7, "q = sum(")
def the_terms_add_up_to_q(q, parameters, fixed):
    assert isclose(q, q_value(parameters, fixed))


@after(7, "import torch")
def autograd_gives_the_derived_gradient(by_hand, detached):
    assert np.allclose(by_hand, detached, rtol=0, atol=1e-12)


@after(7, "Two learning curves")
def only_shrinkage_brings_the_score_down(without, with_shrinkage):
    assert all(np.diff(without) > 0) and without[-1] > max(with_shrinkage)
    assert with_shrinkage[-1] < max(with_shrinkage) / 2


@after(7, "def phrase_vectors")
def training_gathers_the_phrases(before, after):
    assert after.std(axis=0).max() < before.std(axis=0).min() / 5


@after(7, "def lead")
def each_good_sentence_leads_only_with_the_contrast(lead, plain, contrasted, pairs):
    assert min(lead(plain, good, bad) for good, bad in pairs) < 0
    assert all(lead(contrasted, good, bad) > 1 for good, bad in pairs)
