"""The playground's Python on grammars as textbooks print them, with NLTK as the oracle."""

import re
from collections import Counter
from html import unescape
from importlib import import_module
from itertools import pairwise
from math import exp
from pathlib import Path
from random import Random

import nltk
import pytest

import clm_lite

ROOT = Path(__file__).parents[2]
LONG = """\
S  -> NP VP [0.9] | VP [0.1]
VP -> V NP [0.5] | V NP PP [0.3] | V [0.2]   # a comment
NP -> N [0.5] | NP PP [0.2] | N 'and' N [0.1] | 'kids' [0.2]
PP -> 'with' NP [1.0]
N  -> 'kids' [0.3] | 'birds' [0.4] | 'fish' [0.3]
V  -> 'watch' [0.6] | 'fish' [0.4]"""
TEXT = ["kids watch birds with kids", "fish", "kids and fish fish fish with birds"]


@pytest.fixture
def page(monkeypatch):
    """What a module of the page gives for the book's example with some changes."""
    monkeypatch.syspath_prepend(ROOT / "book/_live")
    defaults = import_module("playground").DEFAULTS
    return lambda module, *more, **state: import_module(module).view(defaults | state, *more)


def nltk_parses(sentence):
    grammar = nltk.PCFG.fromstring(re.sub("#.*", "", LONG))
    return list(nltk.InsideChartParser(grammar).parse(sentence.split()))


def trees(html):
    titles = re.findall(r'title="Tree: (.*?)".*?posterior ([\d.]+)', html["trees"])
    return [(unescape(title), float(posterior)) for title, posterior in titles]


def written_weights(text):
    productions = nltk.PCFG.fromstring(re.sub("#.*", "", text)).productions()
    return {(rule.lhs(), rule.rhs()): rule.prob() for rule in productions}


@pytest.mark.parametrize("sentence", TEXT)
def test_long_and_unary_rules_give_nltks_total_and_trees(page, sentence):
    parses = nltk_parses(sentence)
    total = sum(tree.prob() for tree in parses)
    html = page("playground", rules=LONG, sentence=sentence)["html"]
    assert float(html["total"].split()[-1]) == pytest.approx(total, rel=1e-3)
    shares = {nltk.Tree.convert(tree).pformat(margin=999): tree.prob() / total for tree in parses}
    shown = trees(html)
    assert [shares[tree] for tree, _ in shown] == pytest.approx(sorted(shares.values())[::-1][:3])
    assert all(share == pytest.approx(shares[tree], abs=0.0051) for tree, share in shown)

    became = unescape(re.sub("<.*?>", "\n", html["normal"]))
    again = page("playground", rules=became, sentence=sentence)["html"]
    assert again["normal"] == ""
    assert float(again["total"].split()[-1]) == pytest.approx(total, rel=1e-3)


def test_em_learns_the_typed_rules_as_counting_over_all_parses_does(page):
    counts = Counter()
    for parses in map(nltk_parses, TEXT):
        for tree in parses:
            for rule in tree.productions():
                counts[rule.lhs(), rule.rhs()] += tree.prob() / sum(t.prob() for t in parses)
    totals = Counter()
    for (parent, _), count in counts.items():
        totals[parent] += count
    learned = page("learning", rules=LONG, text="\n".join(TEXT), start="given", steps="1")["rules"]
    expected = {rule: count / totals[rule[0]] for rule, count in counts.items()}
    assert written_weights(learned) == pytest.approx(expected, rel=1e-3)


def test_em_counts_the_turns_of_a_unary_cycle(page):
    rules = "A -> B [0.5] | 'a' [0.5]\nB -> A [0.4] | 'b' [0.6]"
    learned = page("learning", rules=rules, text="a\nb", start="given", steps="1")["rules"]
    # Each sentence turns 0.2 / 0.8 times, and b takes A -> B once more.
    assert list(written_weights(learned).values()) == pytest.approx([0.6, 0.4, 1 / 3, 2 / 3], 1e-3)


@pytest.mark.parametrize("start", ["random", "given", "every"])
def test_em_never_falls_and_its_weights_lose_no_rule(page, start):
    state = {"rules": LONG, "text": "kids watch birds\nfish", "start": start}
    views = [page("learning", **state, steps=str(steps)) for steps in range(6)]
    history = [float(view["html"]["likelihood"].split()[-1]) for view in views]
    assert all(before <= after for before, after in pairwise(history)) and history[0] < history[-1]
    result = page("playground", rules=views[-1]["rules"], sentence=TEXT[2])
    typed = page("playground", rules=LONG)["weights"]
    assert {name for name, *_ in result["weights"]} >= {name for name, *_ in typed}
    assert trees(result["html"])


@pytest.mark.parametrize(
    "rules, sentence, total, note",
    [
        ("S → NP V 1.0\nNP → stars 0.4\nNP → I 0.6\nV → shine 1.0", "I shine", 0.6, "stars, I, sh"),
        ("S -> a S b | a b", "a a b b", 0.25, "the rules of S share equally"),
        ("S -> 0 S 1 | 0 1", "0 1", 0.5, "no rule rewrites them: 0, 1"),
        ("S --> N' N' [1]\nN' --> ‘a’ [0.5] | “b” [0.5]", "a b", 0.25, ""),
        ("start -> 'a' start [0.5] | 'b' [0.5]", "a b", 0.25, ""),
        ("Start -> S [1]\nS -> 'a' [1]", "a", 1, "Line 1: Start is a symbol like any other"),
        ("A -> 'a'\nS -> A A\n%start S", "a a", 1, "share equally"),
        ("%start S\nS -> A A\nA -> 'a'\na -> 'b'", "a a", 1, "Line 4: no rule uses a"),
        ("S -> A A 1\nA -> a 1/4\nA -> b 75%", "a b", 0.1875, "rewrites them: a, b."),
        ("S -> a A | b\nA -> c | S", "a c", 0.25, "rewrites them: a, b, c."),
        ("S -> Det A N\nDet -> a\nA -> big\nN -> n", "a big n", 1, "a, big, n."),
        ("s -> det n\ndet -> the\nn -> pet | net | in", "the pet", 0.3333, "the, pet, net, in."),
        ("IP -> NP V\nNP -> I | NP NP\nV -> Verb | go", "I go", 0.25, "I, Verb, go."),
        ("H1 -> 'a' H1 'b' [0.5] | 'c' [0.5]", "a c b", 0.25, ""),
    ],
)
def test_a_textbooks_habits(page, rules, sentence, total, note):
    html = page("playground", rules=rules, sentence=sentence)["html"]
    assert html["total"] == f"p(W) = {total}"
    assert note in html["notes"] and bool(note) == bool(html["notes"])


def test_the_pages_own_suggestion_works_and_can_be_dragged(page):
    rules = re.search("```text\n(.*?)\n```", (ROOT / "book/playground.md").read_text("utf-8"), re.S)
    result = page("playground", [(0, 0.5)], rules=rules[1], sentence="x + x * x")
    assert result["rules"].splitlines()[0] == "E → E + E [0.5] | E * E [0.25] | T [0.25]"
    assert [share for _, share in trees(result["html"])] == [0.5, 0.5]


def test_a_root_that_was_not_meant_is_named(page):
    html = page("playground", rules="A -> 'a' [1]\nS -> A A [1]", sentence="a a")["html"]
    assert "the start symbol is A" in html["notes"] and "%start S" in html["notes"]
    assert html["total"].endswith("no parse with A at the root, only with S")


@pytest.mark.parametrize(
    "rules, message",
    [
        ("S -> NP VPP\nNP -> a\nVP -> b", "line 1: no rule rewrites VPP. Did you mean 'VP'?"),
        ("S -> (Det) N\nDet -> a\nN -> b", "line 1: no rule rewrites (Det)"),
        ("S -> A A 0,5\nA -> a", "line 1: no rule rewrites 0,5"),
        ("S -> A 1\nA -> 0 1.0", "line 1: no rule rewrites 1"),
        ("S -> a [1/0]", "line 1: a weight is a number from 0 to 1, not '1/0'"),
        ("S -> a S\nS -> ε", "line 2: a rule for S produces nothing"),
        ("S -> a [0.5]\nS -> b", "line 2: each alternative needs one weight"),
        ("S -> 'a' | b", "line 1: no rule rewrites b"),
        ("S -> A\nA -> S", "form a cycle"),
        ("S -> " + " | ".join(f"w{n}" for n in range(201)), "up to 200 rules"),
        ("", "no rule"),
    ],
)
def test_a_slip_is_not_taken_for_a_word(page, rules, message):
    assert message in page("playground", rules=rules)["errors"]["rules"]


UNQUOTED = """\
S → NP VP
NP → Det Nominal | Nominal | Pronoun
Nominal → Noun | Nominal Noun | Nominal PP
VP → V | V NP
PP → Prep NP
Det → the | a
Noun → dinner | flight | noon
Pronoun → I
Prep → on
V → book | prefer"""


def misspellings(symbol):
    """Another case, and each letter doubled, replaced, left out, or swapped with the next."""
    yield from (symbol.lower(), symbol.upper(), symbol.capitalize())
    for n, letter in enumerate(symbol if len(symbol) > 1 else ""):
        before, after = symbol[:n], symbol[n + 1 :]
        yield before + letter + letter + after
        yield before + ("Q" if letter.isupper() else "q") + after
        if n:
            yield before + after
        if n and after:
            yield before + after[0] + letter + after[1:]


@pytest.mark.filterwarnings("ignore")
def test_no_misspelt_symbol_becomes_a_word_in_the_page_or_in_a_file(page, tmp_path):
    assert page("playground", rules=UNQUOTED, sentence="I book a flight")["errors"] == {}
    symbols = set(re.findall(r"(?m)^\w+", UNQUOTED))
    uses = [use for use in re.finditer(r"(?<= )\w+", UNQUOTED) if use[0] in symbols]
    assert len(uses) == 16
    for use in uses:
        line = UNQUOTED.count("\n", 0, use.start()) + 1
        for slip in set(misspellings(use[0])) - symbols:
            rules = UNQUOTED[: use.start()] + slip + UNQUOTED[use.end() :]
            message = f"line {line}: no rule rewrites {slip}."
            assert message in page("playground", rules=rules)["errors"].get("rules", "")
            (tmp_path / "g.cfg").write_text(rules, "utf-8")
            with pytest.raises(ValueError, match=message):
                clm_lite.load(tmp_path / "g.cfg")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "rules, sentence",
    [
        (UNQUOTED, "I book the dinner flight on a noon"),
        ("E → E + E | E * E | T\nT → ( E ) | x", "x + x * x"),
        ("start ⟶ S 90% | A 10%\nS ⟶ A A 1\nA ⟶ a 1/3\n  | b 2/3", "a b"),
    ],
)
def test_a_file_means_what_the_page_means(page, tmp_path, rules, sentence):
    (tmp_path / "g.pcfg").write_text(rules, "utf-8")
    [score] = clm_lite.load(tmp_path / "g.pcfg").score([sentence])
    total = page("playground", rules=rules, sentence=sentence)["html"]["total"]
    assert float(total.split()[-1]) == pytest.approx(exp(score), rel=1e-3, abs=0)


def small_grammar(random):
    """Rules whose weights are missing, or rounded so that they sum to just over or under 1."""
    sides = {
        "S": ["NP VP", *random.sample(["VP", "S 'and' S"], random.randint(0, 1))],
        "VP": ["V NP", *random.sample(["V", "V NP NP", "VP NP"], random.randint(0, 2))],
        "NP": [*(f"'n{n}'" for n in range(random.randint(3, 6))), "NP NP", "S"][
            : random.randint(3, 8)
        ],
        "V": ["'v0'", "'v1'", "'n0'"][: random.randint(2, 3)],
    }
    lines = []
    for parent, rights in sides.items():
        weights = [f" [{1 / len(rights)}]" for _ in rights]
        weights[0] = f" [{1 / len(rights) + random.uniform(-0.009, 0.009)}]"
        weights = weights if random.random() < 0.5 else [""] * len(rights)
        lines.append(f"{parent} -> {' | '.join(map(str.__add__, rights, weights))}")
    text = [f"n{random.randrange(3)} v{random.randrange(2)} n{random.randrange(3)}" for _ in "123"]
    return "\n".join(lines), "\n".join(text)


def shown_likelihood(view):
    return float(view["html"]["likelihood"].split()[-1])


@pytest.mark.parametrize("start", ["given", "random", "every"])
def test_the_likelihood_never_falls_in_the_text_or_in_the_curve(page, start):
    """Take some steps, use the weights above, and step on."""
    random = Random(start)
    for seed in range(60 if start != "every" else 10):
        rules, text = small_grammar(random)
        state = {"rules": rules, "text": text, "start": start, "seed": str(seed)}
        before = page("learning", **state, steps="10")
        state |= {"rules": before["rules"], "start": "given"}
        after = [page("learning", **state, steps=str(steps)) for steps in range(3)]
        history = [shown_likelihood(view) for view in after]
        assert history == sorted(history), state
        if start != "every":  # of which only the heavier rules are taken
            assert history[0] == pytest.approx(shown_likelihood(before), abs=0.0011)
        for view, dots in [(before, 11), (after[-1], 3)]:
            depths = [float(y) for y in re.findall(r",([\d.]+) ?m-4,0a", view["html"]["curve"])]
            assert len(depths) == dots and depths == sorted(depths, reverse=True), state


def test_em_names_a_sentence_with_no_parse_and_its_own_last_step(page):
    error = page("learning", text="kids watch birds\n\nwatch birds")["errors"]["text"]
    assert error.startswith(
        "line 3: the sentence has no parse with S or NP at the root, only with VP"
    )
    assert page("learning", text="watch birds", start="every")["errors"] == {}
    shown = page("learning", text="fish", steps="510")["html"]["likelihood"]
    assert shown.startswith("After 500 steps, which is as many as this page takes")
