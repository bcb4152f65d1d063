"""A grammar in a notebook."""

from fractions import Fraction

from bs4 import BeautifulSoup
from IPython.core.formatters import DisplayFormatter

import clm_lite
from clm_lite import toy
from clm_lite.grammar import Grammar
from clm_lite.inside import inside


def tables(grammar):
    page = BeautifulSoup(grammar._repr_html_(), "html.parser")
    return [[[cell.text for cell in row] for row in table][1:] for table in page("table")]


def test_every_rule_of_a_small_grammar_is_shown_with_its_weight():
    grammar = toy.GRAMMAR
    start, binary, lexical = ({name: float(w) for name, w in rows} for rows in tables(grammar))
    assert start == grammar.start
    assert binary == {f"{A} → {B} {C}": w for (A, B, C), w in grammar.binary.items()}
    assert lexical == {f"{A} → {word}": w for (A, word), w in grammar.lexical.items()}


def test_text_stays_text_and_a_table_may_be_empty():
    tag = "<b>&amp;"
    grammar = Grammar({tag: Fraction(1, 3)}, {}, {(tag, "</table>$x$"): 1})
    assert tables(grammar) == [[[tag, "0.3333"]], [], [[f"{tag} → </table>$x$", "1"]]]
    assert tables(Grammar({}, {(tag, tag, tag): 1}, {}))[1] == [[f"{tag} → {tag} {tag}", "1"]]


def test_a_helper_has_one_name_in_the_rules_and_in_a_chart(pcfg):
    grammar = clm_lite.load(pcfg).grammar
    assert ["⟨0⟩ → with", "1"] in tables(grammar)[2]
    assert "helper symbol" in grammar._repr_html_()
    assert "helper symbol" not in toy.GRAMMAR._repr_html_()
    assert "⟨0⟩ 1" in inside(grammar, ["with"])._repr_html_()


def test_a_large_grammar_is_cut_short_to_each_symbol_s_heaviest_rules():
    lexical = {(f"T{tag}", f"w{n}"): n for tag in range(30) for n in range(100)}
    grammar = Grammar({"T7": 1.0}, {}, lexical)
    *rows, [rest] = tables(grammar)[2]
    assert rows[:2] == [["T7 → w99", "99"], ["T7 → w98", "98"]]
    assert ["T0 → w99", "99"] in rows
    assert rest == f"… and {3000 - len(rows):,} more"
    stored, _ = DisplayFormatter().format(grammar)
    assert sum(map(len, stored.values())) < 10_000
