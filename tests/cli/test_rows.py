"""Row n of ``score`` and ``parse`` is line n of the input, or it starts with that number."""

import re
from math import log

import pytest

GRAMMAR = "S -> 'a' S [0.5] | 'b' [0.5]"
SHORT, LONG = "(S b)", "(S a (S a (S b)))"
ONE, TWO = f"{log(0.5):.6f}", f"{log(0.25):.6f}"


@pytest.fixture
def run(cli, write):
    """Run a command on files with these contents, and return its rows."""

    def run(command, *contents):
        name, *options = command.split()
        paths = [write(f"{number}.txt", content) for number, content in enumerate(contents)]
        result = cli(name, write("g.pcfg", GRAMMAR), *paths, *options)
        assert result.status == 0, result.err
        return result.out.splitlines()

    return run


FILES = ["\nb\n \na a b", "", "\n", "a\u2028b\n\n"]  # the sentences are lines 2, 4 and 6 of 7


def test_blank_lines_and_long_sentences_keep_their_rows(run):
    empty = "-inf\t"
    scores = [empty, f"{ONE}\tb", empty, "nan\ta a b", empty, f"{TWO}\ta b", empty]
    assert run("score --up-to 2", *FILES) == scores
    trees = ["", SHORT, "", "(NOPARSE a a b)", "", "(S a (S b))", ""]
    assert run("parse --up-to 2", *FILES) == trees


@pytest.mark.parametrize(
    "command", ["score --each-word", "score --each-word --csv", "parse --best 2"]
)
@pytest.mark.parametrize("options, lines", [("", "246"), ("--up-to 2", "26")])
def test_numbered_rows_give_their_line(run, command, options, lines):
    rows = run(f"{command} {options}", *FILES)
    if "csv" in command:
        assert rows.pop(0).startswith("sentence,")
    assert {row[0] for row in rows} == set(lines)


def test_captions_give_their_line(run, tmp_path):
    page, picture = tmp_path / "t.html", tmp_path / "t.svg"
    latex = "\n".join(run(f"parse --latex --html {page} --svg {picture}", *FILES))
    for drawn in [latex, page.read_text("utf-8"), picture.read_text("utf-8")]:
        assert re.findall(r"[ >](\d)\. [ab]", drawn) == ["2", "4", "6"]


@pytest.mark.parametrize("gap", ["", "(())", "(S (-NONE- *))", "(S a (S b)", "# a comment"])
def test_a_line_without_a_tree_keeps_its_row(run, gap):
    trees = f"{SHORT}\n{gap}\n{LONG}\n{SHORT}\n"
    row = f"{ONE}\t{SHORT}"
    assert run("score --each-tree --skip-bad-trees --up-to 2", trees) == [
        row,
        "-inf\t",
        "nan\t",
        row,
    ]
    assert run("parse --skip-bad-trees", trees) == [SHORT, "", LONG, SHORT]


@pytest.mark.parametrize("gap", ["(())", "(S a\n (S b)"])
def test_trees_of_several_lines_have_a_row_each(run, gap):
    trees = f"(S\n b)\n\n{gap}\n\n(S\n b)\n"
    assert run("parse --skip-bad-trees", trees) == [SHORT, "", SHORT]


@pytest.mark.filterwarnings("ignore")
def test_keep_blank_lines_keeps_a_prose_model_to_the_lines(cli, write, tmp_path):
    prose = write("prose.txt", "Frogs sing. Newts swim.")
    cli("train", "ngram", prose, "--format", "prose", "--out", tmp_path / "m")
    command = ["score", tmp_path / "m", write("t.txt", "Frogs sing. Newts swim.\n\nFrogs swim.\n")]
    rows = cli(*command, "--keep-blank-lines").out.splitlines()
    assert len(rows) == 3 and rows[1] == "-inf\t" and rows[2].endswith("\tFrogs swim .")
    cli(*command, "--keep-blank-lines", "--format", "prose").assert_refused("to a line")
