"""Files as people save them give the clean file's result."""

import io
import sys
import unicodedata
import warnings
from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clm_lite
from clm_lite.formats.lines import clean, decode_lines

CLEAN = "zoë watch birds\nkids fish\n"
FIRST, SECOND = 0.2 * 0.6 * 0.5 * 0.7 * 0.5 * 0.3, 0.5 * 0.4 * 0.2 * 0.3
SCORES = f"{log(FIRST):.6f}\tzoë watch birds\n{log(SECOND):.6f}\tkids fish\n"

WAYS_TO_SAVE = {
    "plain": lambda text: text.encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "joined files": lambda text: b"".join(s.encode("utf-8-sig") for s in text.splitlines(True)),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \t\n\n")).encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "repeated spaces": lambda text: text.replace(" ", "   ").replace("\n", " \n ").encode(),
    "non-breaking spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "zero-width spaces": lambda text: text.replace(" ", "\u200b ").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "colour codes": lambda text: text.replace("kids", "\x1b[01;31m\x1b[Kkids\x1b[m").encode(),
    "ctrl-z": lambda text: text.encode() + b"\x1a",
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_text_grammars_and_trees_read_alike_however_saved(way, cli, write, pcfg, trees):
    save = WAYS_TO_SAVE[way]
    grammar = write("saved.pcfg", save(pcfg.read_text("utf-8")))
    result = cli("score", grammar, write("saved.txt", save(CLEAN)))
    sentence_rows = result.out.replace("-inf\t\n", "")  # a blank line has a row too
    assert (result.status, sentence_rows, result.err) == (0, SCORES, "")
    saved_trees = write("trees.txt", save(trees.read_text("utf-8")))
    assert clm_lite.read(saved_trees).trees == clm_lite.read(trees).trees


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("content", [CLEAN, "лягушки поют\n", "青蛙\n"])
def test_utf_16_without_a_mark_is_refused(encoding, content, cli, write, pcfg):
    cli("score", pcfg, write("t", content.encode(encoding))).assert_refused("save it as UTF-8")


def test_latin_1_is_read_with_a_warning(cli, write, pcfg):
    result = cli("score", pcfg, write("old.txt", CLEAN.encode("latin-1")))
    assert result.out == SCORES
    assert "warning" in result.err and "line 1" in result.err and "Latin-1" in result.err


def test_the_first_line_that_is_not_utf_8_is_named(write):
    with pytest.warns(UserWarning, match="line 2.*save it as UTF-8"):
        text = clm_lite.read(write("mixed.txt", "café\n".encode() + "zoë’s…".encode("cp1252")))
    assert text.sentences[1] == ("zoë’s…",)


def test_latin_1_is_read_whole_where_some_of_it_could_be_utf_8(write):
    with pytest.warns(UserWarning, match="Latin-1"):
        text = clm_lite.read(write("t.txt", "«\xa0café\xa0»\n»Fuß«".encode("latin-1")))
    assert text.sentences == [("«", "café", "»"), ("»Fuß«",)]


@pytest.mark.parametrize("padding", ["\n", " \t\n", "\u200b\n"])
def test_any_number_of_blank_lines_may_come_first(padding, write, trees):
    start = padding * 2001
    assert clm_lite.read(write("t.txt", start + CLEAN)).places[0].endswith("line 2002")
    padded = write("t.txt", start + "# a header\n" * 2001 + trees.read_text())
    assert clm_lite.read(padded).trees == clm_lite.read(trees).trees
    with pytest.raises(ValueError, match="JSON"):
        clm_lite.read(write("t.txt", start + '{"line": "kids fish"}'))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_gets_one_message(encoding, cli, write, pcfg, caplog):
    cli("score", pcfg, write("t", "".encode(encoding))).assert_refused("empty")
    assert not caplog.records


def test_standard_input(cli, pcfg, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert cli("score", pcfg, "-").out == SCORES


WORDS = st.text("abzAÉéßжλ中<>/$#\\'\"()", min_size=1, max_size=5)


@given(st.lists(st.lists(WORDS, min_size=2, max_size=4), min_size=1, max_size=4), st.data())
def test_any_words_survive_any_way_of_saving(sentences, data):
    lines = [" ".join(words) for words in sentences]
    save = WAYS_TO_SAVE[data.draw(st.sampled_from(sorted(WAYS_TO_SAVE)))]
    found = decode_lines(save("\n".join(lines) + "\n"), "file")
    assert list(filter(None, map(clean, found))) == lines


@given(st.binary(max_size=40))
def test_any_bytes_give_clean_lines_or_an_error_that_names_the_file(content):
    with warnings.catch_warnings(action="ignore"):
        try:
            lines = list(map(clean, decode_lines(content, "the-file")))
        except ValueError as error:
            assert str(error).startswith("the-file")
        else:
            assert all(line == " ".join(line.split()) and "\0" not in line for line in lines)


@pytest.mark.filterwarnings("ignore:too little text")
@pytest.mark.parametrize("trained, scored", [(str.upper, str.lower), (str.lower, str.upper)])
def test_case_need_not_match(trained, scored):
    lines = ["große kids watch zoë", "kids watch birds"]
    model = clm_lite.train("ngram", [*map(trained, lines), "<unk> N"])
    as_read = model.score(map(scored, lines), unknown="class")  # so that capitals cost nothing
    assert list(as_read) == list(model.score(map(trained, lines), unknown="class"))


def test_case_counts_where_model_and_sentence_both_use_it(write):
    model = clm_lite.load(write("g.cfg", "S -> 'Bill' 'pays' | 'the' 'bill' | 'the' 'Times'"))
    assert list(model.score(["Bill pays", "the times", "THE BILL"])) == [0, 0, 0]
    with pytest.warns(UserWarning) as caught:
        assert model.score(["The bill"])[0] == float("-inf")
    assert "another case" in str(caught[0].message)


def test_trees_keep_the_case_of_the_text(cli, write, pcfg):
    assert cli("parse", pcfg, write("t", "KIDS Fish")).out == "(S (NP (N KIDS)) (VP (V Fish)))\n"


def test_attached_punctuation_is_named_as_the_cause(cli, write, text, tmp_path):
    cli("train", "ngram", text, "--out", tmp_path / "m")
    result = cli("score", tmp_path / "m", write("t", "kids watch birds with fish near binoculars."))
    assert "1 of 7 words" in result.err and "'binoculars.'" in result.err
    assert "Punctuation" in result.err
    assert "another subject" in cli("score", tmp_path / "m", write("t", "niños miran aves")).err
    assert (
        cli("score", tmp_path / "m", write("t", "kids watch birds with fish near owls")).err == ""
    )


def test_an_unparsable_sentence_keeps_its_line_and_says_why(cli, write, pcfg):
    path = write("t", "kids fish\n\nwith with\nkids watch owls\n")
    scored, parsed = cli("score", pcfg, path), cli("parse", pcfg, path)
    assert scored.out.splitlines()[2:] == ["-inf\twith with", "-inf\tkids watch owls"]
    assert parsed.out.splitlines()[2:] == ["(NOPARSE with with)", "(NOPARSE kids watch owls)"]
    for result in (scored, parsed):
        assert result.status == 0
        order, word = result.err.splitlines()
        assert "line 3" in order and "in this order" in order
        assert "line 4" in word and "lacks 'owls'" in word


@pytest.mark.filterwarnings("ignore:too little text")
def test_markers_are_ordinary_words():
    def scores(start, end, unknown):
        model = clm_lite.train("ngram", [f"{start} a {unknown} {end}", f"a {end} a", "a a"])
        return model.score(
            [f"{start} a {end}", f"{unknown} a", "a", "a a a a new"], unknown="class"
        )

    assert scores("<s>", "</s>", "<unk>") == pytest.approx(scores("x", "y", "z"))


def test_brackets_in_words_cannot_break_a_tree(cli, write):
    grammar = write("g.cfg", "S -> '(' W ')' \nW -> 'f(x)' | '<s>'")
    result = cli("parse", grammar, write("t", "( f(x) )\n( <s> )\n) (\n"))
    assert result.out.splitlines() == [
        "(S -LRB- (W f-LRB-x-RRB-) -RRB-)",
        "(S -LRB- (W <s>) -RRB-)",
        "(NOPARSE -RRB- -LRB-)",
    ]


def test_markup_in_words_and_labels_stays_text():
    html = clm_lite.ParseTree('<i>"', ("<b>", "$x$", '"><script>'))._repr_html_()
    assert not any(tag in html for tag in ("<b>", "<i>", "<script"))
    assert "&lt;b&gt;" in html
    assert "mathjax_ignore" in html.partition(">")[0]  # the outermost element
