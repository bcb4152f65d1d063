"""Grammar files: reading them, converting them, and getting the user's own trees back."""

import pickle
import warnings
from collections import Counter
from math import exp, log, prod
from random import Random

import nltk
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from listing import RULES, all_parses, both_engines, without_cycles

import clm_lite
from clm_lite.formats import grammar_file
from clm_lite.formats.grammar_file import Item, read_rules
from clm_lite.formats.normal_form import NormalForm


@pytest.mark.filterwarnings("ignore")
def test_the_98_atis_parse_counts(reference_data):
    lines = (reference_data / "grammars/atis_sentences.txt").read_text("latin-1").splitlines()
    rows = [line.split(" : ") for line in lines if line and not line.startswith("#")]
    scores = clm_lite.load(reference_data / "grammars/atis.cfg").score(s for _, s in rows)
    assert len(rows) == 98
    assert np.exp(scores) == pytest.approx([int(count) for count, _ in rows], rel=1e-12)


@pytest.mark.parametrize(
    "name, sentence, parses, probability",
    [
        ("spanish1", "flores bebió agua", 1, 0.096),
        ("spanish2", "hombres y mujeres mayores", 2, 0.00054),
        ("basque2", "gizon eta emakume zaharrak", 2, 0.00108),
    ],
)
def test_nltk_probabilities(reference_data, name, sentence, parses, probability):
    model = clm_lite.load(reference_data / f"grammars/{name}.pcfg")
    assert exp(model.score([sentence])[0]) == pytest.approx(probability)
    assert len(set(model.sample_trees(sentence, 100))) == parses


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=60)
@given(
    st.dictionaries(RULES.filter(without_cycles), st.floats(0.05, 2), min_size=4, max_size=10),
    st.lists(st.sampled_from("aA"), min_size=1, max_size=4).map(tuple),
)
def test_conversion_agrees_with_listing_the_parses(rules, words):
    rules = {
        ("S", (Item("A"),)): 0.7,
        ("A", (Item("B"),)): 0.5,
        ("B", (Item("a", True),)): 0.9,
        ("B", (Item("A", True),)): 0.3,
        ("S", (Item("B"), Item("S"))): 0.2,
    } | rules
    parses = all_parses(rules, words)
    total = sum(parses.values())
    for model in both_engines(rules):
        assert exp(model.score([words])[0]) == pytest.approx(total, rel=1e-9)
        assert parses[model.parse([words])[0]] == pytest.approx(max(parses.values()), rel=1e-9)
        assert set(model.sample_trees(words, 3)) <= set(parses)
        for (i, j), posterior in model.span_posteriors(words).items():
            within = [w for tree, w in parses.items() if (i, j) in dict.fromkeys(spans(tree))]
            assert posterior == pytest.approx(sum(within) / total if j - i > 1 else 1)


def spans(tree):
    return [span for _, span in tree.phrases()]


def test_samples_come_in_proportion_to_their_weight(pcfg):
    _, rules = read_rules(pcfg.read_text("utf-8").splitlines(), "g", True, 100)
    words = ("fish", "watch", "birds", "with", "kids")
    parses = all_parses(rules, words)
    assert len(parses) == 4
    for model in both_engines(rules):
        drawn = Counter(model.sample_trees(words, 1500))
        for tree, weight in parses.items():
            assert drawn[tree] / 1500 == pytest.approx(weight / sum(parses.values()), abs=0.04)


def test_the_best_tree_is_not_the_heaviest_bundle_of_chains():
    a, b = Item("a", True), Item("b", True)
    rules = {("S", (Item(X),)): 0.3 for X in "XY"} | {(X, (Item("A"), b)): 1.0 for X in "XY"}
    rules |= {("S", (a, b)): 0.4, ("A", (a,)): 1.0}
    for model in both_engines(rules):
        assert str(model.parse(["a b"])[0]) == "(S a b)"


def test_unary_cycles_are_summed_exactly(write):
    grammar = "S -> A [0.5] | S [0.2] | 'x' [0.3]\nA -> S [0.4] | 'y' [0.6]"
    model = clm_lite.load(write("g.pcfg", grammar))
    # p = 0.3 + (0.2 + 0.5 * 0.4) p, for either word
    assert np.exp(model.score(["x", "y"])) == pytest.approx([0.5, 0.5], rel=1e-12)
    assert list(map(str, model.parse(["x", "y"]))) == ["(S x)", "(S (A y))"]
    drawn = Counter(map(str, model.sample_trees("x", 1000)))
    assert drawn["(S (A (S x)))"] / 1000 == pytest.approx(0.5 * 0.4 * 0.3 / 0.5, abs=0.03)


def test_rule_order_does_not_matter(write):
    lines = ["S -> S S | A | B", "A -> 'a' | S 'a' S", "B -> 'a'", "%start S"]
    results = set()
    for order in ([0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 2, 0]):
        model = clm_lite.load(write("g.cfg", "\n".join(lines[index] for index in order)))
        results.add((model.score(["a a a"])[0], model.parse(["a a a"])[0]))
    [(score, _)] = results
    assert exp(score) == pytest.approx(2 * 8 + 4)


def test_forms_that_people_type(write):
    grammar = """
        S->Name VP[1]            # no spaces, and a comment
        VP → 'eats' [9.9e-1] \\
           | '#' [ 5E-3 ]
           | "->" [.005]
        Name -> 'New York' [0.5] | 'New York' [0.5]
    """
    model = clm_lite.load(write("G.PCFG.txt", grammar))
    scores = model.score(["New York eats", "New York #", "New York ->"])
    assert np.exp(scores) == pytest.approx([0.99, 0.005, 0.005])
    assert clm_lite.load(write("g.cfg", "S -> 'a' | 'a'")).score(["a"])[0] == 0


@pytest.mark.parametrize(
    "name, grammar, phrases",
    [
        ("g.cfg", "S -> A\n\nA 'a'", ["line 3", "arrow"]),
        ("g.cfg", "S -> A\nA -> 'a", ["line 2", "' is not one of a pair"]),
        ("g.cfg", "S -> ‘a", ["line 1", "‘ is not one of a pair"]),
        ("g.cfg", "S -> 'a' |", ["line 1", "produces nothing"]),
        ("g.cfg", "S -> 'a' [1.0]", ["line 1", ".pcfg"]),
        ("g.cfg", "S -> 'a' \\", ["line 1"]),
        ("g.cfg", "%start T\nS -> 'a'", ["T has no rule"]),
        ("g.cfg", "# nothing", ["empty"]),
        ("g.cfg", "S -> A\nA -> B | 'a'\nB -> C\nC -> A", ["cycle", "of A, B, C form"]),
        ("g.pcfg", "S -> S [1.0]", ["cycle", "of S form"]),
        ("g.pcfg", "S -> A [1]\nA -> 'a' [0.5]\nA -> 'b' [0.4]", ["line 2", "A sum to 0.9"]),
        ("g.pcfg", "S -> 'a' [1.0] | 'b'", ["line 1", "one weight"]),
        ("g.pcfg", "S -> 'a' [1.5] | 'b' [-0.5]", ["line 1"]),
        ("g.pcfg", "S -> 'a' [0,5] | 'b' [0,5]", ["line 1"]),
        ("g.txt", "S -> 'a'", ["must end in .pcfg or .cfg"]),
    ],
)
def test_a_bad_grammar_is_refused_in_one_line(cli, write, name, grammar, phrases):
    cli("score", write(name, grammar), write("t", "a")).assert_refused(name, *phrases)


@pytest.mark.parametrize(
    "typed, clean",
    [
        ("S --> 'a' 'b'", "S -> 'a' 'b'"),
        ("S -> ‘a’ “b” | ‘don’t’", "S -> 'a' 'b' | 'don’t'"),
        ("S → 'a' 0.25 | 'b' .75", "S -> 'a' [0.25] | 'b' [0.75]"),
        ("S -> 'a' [1] |", "S -> 'a' [1]"),
        ("S ⟶ 'a' 1/4 | 'b' 75%", "S -> 'a' [0.25] | 'b' [0.75]"),
        ("S –> 'a' [1/4] | 'b' (0.25) | 'c' [50 %]", "S -> 'a' [0.25] | 'b' [0.25] | 'c' [0.5]"),
        ("S → 'a' 1.0 | 'b' 0", "S -> 'a' [1] | 'b' [0]"),
        ("S → 'a' (1)", "S -> 'a' [1]"),
        ("E → E + E | ( E ) | x", "E -> E '+' E | '(' E ')' | 'x'"),
        ("S → 0 S 1 | 0 1", "S -> '0' S '1' [0.5] | '0' '1' [0.5]"),
    ],
)
def test_a_textbooks_dress_reads_as_the_clean_rule(typed, clean):
    assert read_rules([typed], "g", "[" in clean, 9) == read_rules([clean], "g", "[" in clean, 9)


@pytest.mark.parametrize("left, right", [("N'", "V'"), ("N''", "N'"), ("PRP$", ","), ("ε", "V’")])
def test_a_symbol_with_a_rule_may_have_any_name(write, left, right):
    grammar = f"S -> {left} {right} | {left}  # it's fine\n{left} -> 'a'\n{right}->'b'"
    [tree] = clm_lite.load(write("g.cfg", grammar)).parse(["a b"])
    assert str(tree) == f"(S ({left} a) ({right} b))"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "line, cause",
    [
        ("A -> 'a' A 'b' | ε", "a rule for A produces nothing"),
        ("A -> λ", "a rule for A produces nothing"),
        ("A -> ''", "a rule for A produces nothing"),
        ("1.0 A -> 'a'", "starts with one symbol and an arrow"),
        ("A ::= 'a'", "starts with one symbol and an arrow"),
        ("% toy", "a comment with #"),
        ("A -> 'a' (S)", "no rule rewrites (S)"),
        ("A -> 'a' S*", "no rule rewrites S*"),
        ("A -> S[NUM=sg]", "not 'NUM=sg'"),
        ("A -> 'a' [0.5] 'b' [0.5]", "a bar before the next"),
        ("%start T", "T has no rule"),
    ],
)
def test_a_refusal_names_the_line_and_shows_a_right_rule(line, cause):
    with pytest.raises(ValueError, match="^g, line 4: ") as refusal:
        read_rules(["S -> A \\", "  | 'b'", "", line], "g", False, 100)
    assert cause in str(refusal.value)
    shown = str(refusal.value).partition("Rules look like ")[2].split(", or with weights, ")
    for weighted, rule in zip([False, True], shown, strict=True):
        assert read_rules([rule, "Det -> 'a'" + " [1]" * weighted], "g", weighted, 9)[0] == "NP"


def test_a_grammar_past_the_limit_is_refused_unread(monkeypatch):
    lines = ["S -> '|' | '->'  # a | b", "  | 'c'", *["S -> 'd'"] * 9]
    assert len(read_rules(lines, "g", False, 4)[1]) == 4
    monkeypatch.delattr(grammar_file, "read_notation")
    with pytest.raises(ValueError, match="more than 3 rules.*--max-rules"):
        read_rules(lines, "g", False, 3)


def random_nltk_text(random, weighted):
    """Rules with awkward names and words, spaced and broken in any way that NLTK allows."""
    symbols = ["S", "1", "N/P", "é", "a^<b>", "X->Y", "S-", "start"]
    words = ["'a'", '"y\'s"', "'#'", "'|'", "' -> '", "'[1]'", "'a b'", "' x'", "'\\'", "'“a”'"]
    lines = ["Z -> 'z'" + " [1]" * weighted]  # with no quote at all, NLTK's grammar has no words
    for parent in random.sample(symbols, 3):
        alternatives = []
        for weight in random.choice([["[1]"], ["[1.]"], ["[.25]", "[0.75]"]]):
            parts = random.choices(symbols + words, k=random.randint(1, 4))
            if weighted:
                parts.insert(random.randint(0, len(parts)), weight)
            alternatives.append(random.choice([" ", "\t", "", " \\\n"]).join(parts))
        lines.append(f"{parent} -> {random.choice(['|', ' | ']).join(alternatives)}")
        lines += random.choice([[], [""], ["# it's -> 'x' | y"], [f"%start {parent}"]])
    return "\n".join(lines)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weighted", [False, True])
def test_what_nltk_reads_is_read_the_same(weighted):
    random = Random(0)
    for _ in range(400):
        text = random_nltk_text(random, weighted)
        start, productions = nltk.grammar.read_grammar(
            text, nltk.grammar.standard_nonterm_parser, weighted
        )
        expected = Counter()
        for production in productions:
            items = []
            for part in production.rhs():
                is_word = isinstance(part, str)
                items += [Item(name, is_word) for name in str(part).split()]
            rule = str(production.lhs()), tuple(items)
            expected[rule] = expected[rule] + production.prob() if weighted else 1
        assert read_rules(text.split("\n"), "g", weighted, 100) == (str(start), expected), text


def test_a_normal_form_survives_pickling(pcfg):
    start, rules = read_rules(pcfg.read_text("utf-8").splitlines(), "g", True, 100)
    form = NormalForm.convert(start, rules, 100)
    assert form.best.tags("fish")  # so that whatever is kept for later is pickled too
    copy = pickle.loads(pickle.dumps(form))
    assert (copy.summed, copy.best, copy.unary) == (form.summed, form.best, form.unary)


@pytest.mark.parametrize(
    "grammar, warning",
    [("S -> 'a' | B\nB -> bird", "line 2: no rule rewrites bird"), ("A -> 'a'\nS -> A", "%start")],
)
def test_likely_slips_get_a_warning(write, grammar, warning):
    with pytest.warns(UserWarning, match=warning):
        clm_lite.load(write("g.cfg", grammar))


@given(st.lists(st.text("SA '\"|[]().01e->#%\\", max_size=14), max_size=3), st.booleans())
def test_any_lines_give_rules_or_an_error_that_names_the_file(lines, weighted):
    lines = [f"S -> {line}" if len(line) % 2 else line for line in lines]
    with warnings.catch_warnings(action="ignore"):
        try:
            start, rules = read_rules(lines, "the-file", weighted, 100)
        except ValueError as error:
            assert str(error).startswith("the-file")
        else:
            assert start in {parent for parent, _ in rules}


@pytest.mark.filterwarnings("ignore")
@given(st.lists(RULES, min_size=1, max_size=6, unique=True), st.text("#|[]0.5->\\%", min_size=1))
def test_written_rules_are_read_back(rules, word):
    rules = [(A, tuple(Item(word, True) if i.is_word else i for i in right)) for A, right in rules]
    rules.append(("Z", (Item(word, True),)))  # one quote makes every bare name a symbol
    weights = {rule: 1 / sum(rule[0] == A for A, _ in set(rules)) for rule in rules}
    lines = [
        f"{A} -> {' '.join(f'{chr(34)}{i.name}{chr(34)}' if i.is_word else i.name for i in right)}"
        f" [{weight:.17e}]"
        for (A, right), weight in weights.items()
    ]
    assert read_rules(lines, "g", True, 100) == (rules[0][0], weights)


def test_a_long_sentence_does_not_underflow(write):
    model = clm_lite.load(write("g.pcfg", "S -> 'a' S [1e-9] | 'b' [0.999999999]"))
    words = ["a"] * 39 + ["b"]
    assert model.score([words])[0] == pytest.approx(log(prod([1e-9] * 13)) * 3)
    assert model.span_posteriors(words)[20, 40] == pytest.approx(1)
