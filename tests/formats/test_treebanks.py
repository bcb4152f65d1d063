"""Bracketed trees: reading them, counting a grammar from them, and scoring against them."""

import json
from math import exp

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clm_lite
from clm_lite import ParseTree
from clm_lite.corpus import UNKNOWN
from clm_lite.evaluation.brackets import bracket_scores, recall_by_label
from clm_lite.formats.parse_tree import as_parse_tree
from clm_lite.formats.treebank import read_trees
from clm_lite.trees import all_trees


def parse(text):
    return [tree for _, tree in read_trees(text.splitlines(), "the-file", 200) if tree]


def test_traces_and_function_tags_are_dropped(trees):
    text = clm_lite.read(trees)
    assert str(text.trees[0]) == (
        "(S (NP (DT the) (NNS kids)) (VP (VBP try) (S (VP (TO to) (VP (VB watch) "
        "(NP (DT the) (JJ small) (NNS birds)))))) (. .))"
    )
    assert [place.split(", ")[-1] for place in text.places] == ["line 1", "line 7", "line 8"]


def test_labels_that_only_look_odd():
    [tree] = parse("*x* header *x*\n((NP=2 (-LRB- -LRB-) (ADVP|PRT (\n# #)))(. !)) (-NONE- *)")
    assert str(tree) == "(ROOT (NP (-LRB- -LRB-) (ADVP (# #))) (. !))"


LABELS = st.sampled_from(["S", "NP", "PRP$", "-LRB-", ","])
WORDS = st.text("ab#*-<é", min_size=1, max_size=3)
TREES = st.recursive(
    st.builds(ParseTree, LABELS, st.tuples(WORDS)),
    lambda trees: st.builds(
        ParseTree, LABELS, st.lists(trees | WORDS, min_size=1, max_size=3).map(tuple)
    ),
    max_leaves=6,
)


@given(st.lists(TREES, min_size=1, max_size=3), st.sampled_from([" ", "\n"]), st.booleans())
def test_printed_trees_are_read_back_in_any_layout(trees, gap, wrapped):
    text = "".join(f"( {tree} )" if wrapped else str(tree) for tree in trees)
    assert parse(text.replace(" ", gap).replace(")", f"{gap})")) == trees


@given(st.lists(st.sampled_from(["(", "(", ")", ")", "S ", "a ", "-NONE- ", "\n"]), max_size=14))
def test_any_brackets_give_trees_or_an_error_with_a_line(pieces):
    try:
        assert all(tree.words and tree.label for tree in parse("".join(pieces)))
    except ValueError as error:
        assert str(error).startswith("the-file, line")


@pytest.mark.parametrize(
    "content, phrases",
    [
        ("(S (A a))\n(S (A a)\n(S (A a))", ["line 2", "lacks a ')'"]),
        ("( (S (A a))\n( (S (A a)) ))", ["line 1", "without a label"]),
        ("(S (A a))\n(S (A a)))", ["line 2", "outside any tree"]),
        ("(S (A a) (b))", ["line 1", "(b) needs a label and a word"]),
        ("(S " * 5000 + "a" + ")" * 5000, ["line 1", "200", "--max-depth"]),
    ],
    ids=range(5),
)
def test_a_bad_tree_is_refused_with_its_line(cli, write, pcfg, content, phrases):
    cli("score", pcfg, write("trees.txt", content)).assert_refused(*phrases)


def test_the_depth_limit_can_be_raised(cli, write, pcfg):
    deep = write("deep.mrg", "(S " * 5000 + "kids fish" + ")" * 5000)
    assert cli("score", pcfg, deep, "--max-depth", 5000).out.endswith("\tkids fish\n")


ASIDES = "(I think (I hope) so.)\n(NASA (US agency) said so.)\nIt did."


def test_text_with_brackets_is_not_taken_for_trees(write):
    for content in [
        "( laughs ) yes\n( ( maybe ) ) no",
        "(a short aside)",
        "so (we (all said) so)",
        ASIDES,
    ]:
        assert clm_lite.read(write("t.txt", content)).trees is None
    assert clm_lite.read(write("t.txt", "(S (A a))"), format="text").sentences == [
        ("(S", "(A", "a))")
    ]


@pytest.mark.parametrize(
    "content",
    [
        "(The price of oil (Brent crude) fell.)",
        "(Oil (Brent crude) fell)",
        "(THE PRICE OF OIL (BRENT CRUDE) FELL)",
        "(S & P (New York) fell.)",
        "(Photo: (Acme Images))",
        "1 (see (the note) below)",
        "(The oil (Brent (North Sea) crude) fell.)",
        "(Expr (Num 1) + (Num 2))",
    ],
)
def test_what_may_be_a_remark_or_a_tree_is_left_to_the_user(content, write):
    path = write("t.txt", content)
    with pytest.raises(ValueError, match="a label or a word.*--format trees, or --format text"):
        clm_lite.read(path)
    assert clm_lite.read(path, format="text").sentences == [tuple(content.split())]
    assert clm_lite.read(path, format="trees").trees


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    ["(S kids (VP fish))", "(N3 (T1 yes) , (T2 no) .)", "(3 (2 kids) (3 fish))", "(a (b (c d)))"],
)
def test_real_trees_need_no_suffix(content, write):
    assert str(clm_lite.read(write("t.txt", content)).trees[0]) == content


@pytest.mark.parametrize(
    "tree",
    [
        "(S newts swim)",
        "(X newts swim)",
        "(S (NP (NNS newts)) (VP (VBP swim)))",
        "newts swim\t(S (NP newts) (VP swim))",
        '"(sn (da las) (nc ranas))"',
        "(S(NP newts)(VP swim))",
        "[S [NP newts] [VP swim]]",
        r"\Tree [.S [.NP newts ] [.VP swim ] ]",
        "[NP newts] [VP swim]",
        "Tree('S', [Tree('N', ['newts']), 'swim'])",
        "S(NP(newts), VP(swim))",
    ],
)
def test_trees_that_are_read_as_words_get_a_warning(tree, write, recwarn):
    path = write("t.txt", "frogs sing\n" * 3000 + tree)
    assert clm_lite.read(path, format="text").sentences[-1] == tuple(tree.split())
    assert not recwarn
    with pytest.warns(UserWarning, match="seems to hold trees, as on line 3001.*--format trees"):
        assert len(clm_lite.read(path)) == 3001


@pytest.mark.parametrize("failure", ["(())", "()", "( ( ) )", "(TOP ())", "(S (-NONE- *))"])
@pytest.mark.parametrize("options", [{}, {"format": "trees"}, {"skip_bad_trees": True}])
def test_a_tree_without_words_is_not_left_out_in_silence(failure, options, write):
    path = write("t.mrg", f"(S (N frogs))\n{failure}\n(S (N newts))\n")
    with pytest.warns(UserWarning, match="left out 1 of 3 trees.*line 2"):
        assert clm_lite.read(path, **options).sentences == [("frogs",), ("newts",)]


def test_only_traces_are_dropped_among_starred_words():
    [tree] = parse("(S (N Molche) ($*LRB* *LRB*) (ADV *NIE*) ($*LRB* *RRB*) (NP *PRO*) *T*-1 *U*)")
    assert tree.words == ("Molche", "(", "*NIE*", ")")


def test_a_folder_is_read_in_order(write, tmp_path):
    for name, content in [("b", "(S (B b))"), ("a", "(S (A a))"), ("README", "hi"), (".x", "\0")]:
        write(f"bank/{name}", content)
    assert clm_lite.read(tmp_path / "bank").sentences == [("a",), ("b",)]
    write("bank/notes", "plain words")
    with pytest.raises(ValueError, match="notes holds plain text"):
        clm_lite.read(tmp_path / "bank")


def test_plain_counts_are_relative_frequencies():
    trees = parse("(S (N a) (V (W b)))" * 2 + "(S (N a) (N a) (V b)) (N a) (N c) (N c)")
    model = clm_lite.train("pcfg", trees, plain_counts=True)
    # The root is S in 3 of 6, S -> N V in 2 of 3, N -> a in 5 of 7; V reaches b either way.
    assert exp(model.score(["a b"])[0]) == pytest.approx(3 / 6 * 2 / 3 * 5 / 7)
    assert model.parse(["a b", "a a b"]) == [trees[0], parse("(S (N a) (N a) (V (W b)))")[0]]


@pytest.mark.parametrize("plain_counts", [False, True])
def test_new_words_are_tagged_as_rare_ones_were(trees, plain_counts):
    model = clm_lite.train("pcfg", trees, plain_counts=plain_counts)
    [tree] = model.parse(["the kids chase the birds ."])
    assert str(tree.children[1]) == "(VP (VBP chase) (NP (DT the) (NNS birds)))"


@pytest.mark.parametrize("plain, unknown", [(True, UNKNOWN), (False, "<unknown a *>")])
def test_a_treebank_clms_energies_get_to_see_unknown_words(trees, monkeypatch, plain, unknown):
    seen = []

    def record(model, train, valid, settings, composer):
        seen.extend(word for sentence in train for word in sentence)
        raise InterruptedError

    monkeypatch.setattr("clm_lite.training.nce.train_energies", record)
    with pytest.raises(InterruptedError):
        clm_lite.train("clm", trees, plain_counts=plain)
    assert unknown in seen and seen.count("kids") == 3


def test_bracket_f1_by_hand():
    gold = parse("(S (A a b) (B c (C d e)) .) (S a (A (A b c)))")
    found = [parse("(S (A a (X b c)) (C d e .))")[0], None]
    scores = bracket_scores(gold, found)
    # Gold has ab, cde, de and bc. The model finds abc, bc and de, and nothing in the second.
    assert scores.model == pytest.approx(2 * 1 / (4 + 3))
    assert scores.left_branching == pytest.approx(2 * 1 / (4 + 4))
    assert scores.right_branching == pytest.approx(2 * 3 / (4 + 4))


def test_sentence_f1_is_a_mean_over_the_sentences_that_have_brackets():
    gold = parse("(S (A a b) (B c (C d e)) .) (S a (A (A b c))) (S a b c)")
    found = [parse("(S (A a (X b c)) (C d e .))")[0], *parse("(S a (X b c)) (S (X a b) c)")]
    assert bracket_scores(gold, found, by_sentence=True).model == pytest.approx((1 / 3 + 1) / 2)
    assert bracket_scores(gold, found).model == pytest.approx(2 * 2 / (4 + 5))
    assert recall_by_label(gold, found) == {"A": (1, 2), "C": (1, 1), "B": (0, 1)}


@pytest.mark.parametrize("by_sentence", [False, True])
def test_the_random_baseline_is_the_mean_over_every_binary_tree(by_sentence):
    gold = parse("(S (A a b) (B c (C d e f)))")
    each = [bracket_scores(gold, [as_parse_tree(t)], by_sentence) for t in all_trees("abcdef")]
    assert each[0].random == pytest.approx(sum(own.model for own in each) / len(each))


@pytest.mark.parametrize(
    "tags, f1",
    [
        ("NN .", 0.5),  # % is a noun
        ("N Fp", 0.5),  # another treebank: N also covers a real word, and Fp does not
        (": .", 1),  # only the tag counts
        ("NN NN", 2 / 5),
    ],
)
def test_punctuation_goes_by_gold_tag(tags, f1):
    percent, stop = tags.split()
    gold = parse(f"(S (N fees) (VP (V rose) (NP (CD 4) ({percent} %))) ({stop} .))")
    found = parse("(S (S fees (VP (X rose 4) %)) .)")
    assert bracket_scores(gold, found).model == pytest.approx(f1)


def test_a_treebanks_words_can_be_used_without_its_brackets(cli, trees, tmp_path):
    options = ["--epochs", 1, "--min-count", 1, "--out", tmp_path / "m"]
    assert cli("train", "pcfg", trees, "--words-only", *options).status == 0
    sentences = clm_lite.read(trees).sentences
    from_words = clm_lite.train("pcfg", sentences, epochs=1, min_count=1)
    assert list(clm_lite.load(tmp_path / "m").score(sentences)) == list(from_words.score(sentences))


@pytest.mark.slow
def test_a_grammar_and_a_clm_from_the_penn_sample_beat_right_branching(
    cli, reference_data, tmp_path
):
    files = sorted((reference_data / "treebank").glob("*.mrg"))
    train, test, grammar, clm = files[:89], files[89:], tmp_path / "pcfg", tmp_path / "clm"
    assert cli("train", "pcfg", *train, "--out", grammar).status == 0
    quick = ["--up-to", 12, "--epochs", 1]
    assert cli("train", "clm", *train, "--grammar", grammar, *quick, "--out", clm).status == 0
    for model in (grammar, clm):
        result = cli("evaluate", model, *test, "--up-to", 20, "--draws", 1, "--json")
        f1 = json.loads(result.out)["bracket_f1"]
        assert f1["model"] > f1["right_branching"] + 0.15 > f1["left_branching"] + 0.3
