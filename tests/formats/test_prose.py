"""Running prose is split into the sentences that its writer meant."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize.treebank import TreebankWordDetokenizer

import clm_lite
from clm_lite.formats.prose import read_prose, split_words
from clm_lite.formats.spelling import BRACKET_NAMES

PARAGRAPHS = [
    ["Ito et al. saw the newts.", "Ms. Hale of Pond Corp. told the U.N. on Feb. 9."],
    ["The M.D.'s frogs sang.", "So did I.", "Then we left."],
    ["Ah! what a pond.", "Well . . . a puddle.", '"Is it?" she asked.'],
    ['"I came.', "I saw.", 'I swam," he said.', "(It was May.", "It rained.)", "'Go.", "Now.'"],
    ["frogs sing.", "newts swim."],
    ["青蛙唱歌。", "鱼游泳！"],
    ["मेंढक गाता है।", "मछली तैरती है।"],
]


def split(paragraph):
    return [split_words(sentence) for _, sentence in read_prose([paragraph])]


@pytest.mark.parametrize("sentences", PARAGRAPHS, ids=range(len(PARAGRAPHS)))
def test_a_paragraph_gives_back_its_sentences(sentences):
    gap = "" if "。" in sentences[0] else " "
    assert split(gap.join(sentences)) == [split_words(sentence) for sentence in sentences]


@given(st.lists(st.sampled_from([*"a.!?\"'() 。é😀…", "Bc", "Ms.", "[1]"]), max_size=14))
def test_splitting_loses_no_character_and_makes_no_empty_sentence(pieces):
    paragraph = " ".join("".join(pieces).split())
    sentences = split(paragraph)
    assert all(sentences)
    letters = "".join(word for words in sentences for word in words)
    assert letters == paragraph.replace(" ", "")


def test_a_given_sentence_has_the_words_that_saved_models_know():
    words = split_words("“Dr. Hale’s frogs—(all 1,000)—won't sing…” she said.")
    assert " ".join(words) == "\" Dr. Hale 's frogs — ( all 1,000 ) — wo n't sing … \" she said ."


@pytest.mark.parametrize(
    "sentence, words",
    [
        ("AT&T's R&D cost US$5.", "AT&T 's R&D cost US$ 5 ."),
        ("Ask pond@example.org.", "Ask pond@example.org ."),
        (
            "See https://example.org/a?b=1&c=2, then go.",
            "See https://example.org/a?b=1&c=2 , then go .",
        ),
        ("We fed ’em in the ’70s and '86.", "We fed 'em in the '70s and '86 ."),
        (
            "'Empty,' said O'Hara; 'tis rock 'n' roll.",
            "' Empty , ' said O'Hara ; 't is rock 'n' roll .",
        ),
        ("'Maybe the frogs' pond cannot dry.'", "' Maybe the frogs ' pond can not dry . '"),
        (
            "I shouldn't've paid $3.50 (5%) in 1990–95",
            "I should n't 've paid $ 3.50 ( 5 % ) in 1990 – 95",
        ),
    ],
)
def test_words_are_cut_as_in_the_penn_treebank(sentence, words):
    assert " ".join(split_words(sentence)) == words


def as_printed(words):
    return TreebankWordDetokenizer().detokenize([BRACKET_NAMES.get(word, word) for word in words])


@pytest.mark.parametrize("files, total, least", [(40, 559, 0.97), (99, 1921, 0.96)])
def test_newspaper_sentences_are_recovered(files, total, least, reference_data):
    recovered = []
    for path in sorted((reference_data / "treebank").glob("*.mrg"))[:files]:
        article = [as_printed(words) for words in clm_lite.read(path)]
        for first in range(0, len(article), 5):
            sentences = article[first : first + 5]
            found = split(" ".join(sentences))
            recovered += [split_words(sentence) in found for sentence in sentences]
    print(f"{sum(recovered) / total:.1%} of {total} sentences")
    assert len(recovered) == total and sum(recovered) >= least * total


@pytest.fixture
def prose_model(write, tmp_path):
    book = write("book.txt", "The frogs sing. The newts swim. The frogs swim.")
    with pytest.warns(UserWarning, match="too little text"):
        clm_lite.train("ngram", clm_lite.read(book, format="prose")).save(tmp_path / "m")
    return tmp_path / "m"


def words_in(result):
    return [row.split("\t")[1] for row in result.out.splitlines()]


@pytest.mark.parametrize("options", [[], ["--format", "prose"], ["--format", "lines"]])
@pytest.mark.parametrize(
    "lines",
    [
        ["frogs sing", "newts swim", "frogs swim"],
        ["The frogs sing .", "The newts swim", "The frogs swim", "", "The newts sing"],
        ["the frogs sing .", "the newts swim ?", "the frogs swim . ''"],
        ["The frogs sing to Mr.", "The newts swim .", "The frogs swim ."],
    ],
)
def test_lines_that_are_sentences_stay_apart(lines, options, prose_model, write, cli):
    result = cli("score", prose_model, write("t.txt", "\n".join(lines)), *options)
    assert words_in(result) == [" ".join(split_words(line)) for line in lines]
    assert "--format" not in result.err


@pytest.mark.parametrize("options", [[], ["--format", "prose"]])
def test_a_short_line_is_not_joined_in_silence(options, prose_model, write, cli):
    result = cli("score", prose_model, write("t.txt", "frogs sing\nnewts swim."), *options)
    assert words_in(result) == ["frogs sing newts swim ."]
    assert "line 1 is joined" in result.err


@pytest.mark.parametrize("end", [".", ":", ".[1]", ',"'])
def test_wrapped_lines_are_joined(end, write, recwarn):
    content = f"The frogs\n\nThe frogs sing. The newts that swim with Mr.\nHale sing{end}"
    text = clm_lite.read(write("t.txt", content), format="prose")
    assert text.written[:3] == [
        "The frogs",
        "The frogs sing.",
        f"The newts that swim with Mr. Hale sing{end}",
    ]
    assert not recwarn


def test_a_word_broken_at_a_hyphen_is_one_word():
    lines = ["The far-", "off frogs sang -", "and swam. So did we."]
    assert list(read_prose(lines)) == [(1, "The far-off frogs sang - and swam."), (3, "So did we.")]


@given(st.lists(st.text("aB.?\"'- ", max_size=6), max_size=5))
def test_joining_lines_loses_no_character_and_makes_no_empty_sentence(lines):
    lines = [" ".join(line.split()) for line in lines]
    sentences = [sentence for _, sentence in read_prose(lines)]
    assert all(map(split_words, sentences))
    assert "".join(sentences).replace(" ", "") == "".join(lines).replace(" ", "")


def test_rows_that_are_not_lines_are_announced_unless_prose_was_asked_for(prose_model, write, cli):
    path = write("t.txt", "The frogs sing. The newts swim.\nThe frogs swim.\n")
    assert "not its lines" in cli("score", prose_model, path).err
    for format, rows in [("prose", 3), ("lines", 2)]:
        result = cli("score", prose_model, path, "--format", format)
        assert len(words_in(result)) == rows and "not its lines" not in result.err


@pytest.mark.filterwarnings("ignore:.*unknown")
def test_given_tokens_stay_as_given(prose_model, write, cli):
    line = "The frogs don't sing, e.g. C#@home etc."
    path, model = write("t.txt", line), clm_lite.load(prose_model)
    assert words_in(cli("score", prose_model, path, "--format", "text")) == [line]
    for tokens in [clm_lite.read(path, format="text"), [line.split()]]:
        assert list(model.check(tokens)) == [tuple(line.split())]
    assert list(model.check(clm_lite.read(path))) == [split_words(line)]


@pytest.mark.filterwarnings("ignore:too little text")
@pytest.mark.parametrize(
    "own_text, expected",
    [
        ("she said i didn't swim", "She said I didn't swim"),
        ("she said , `` i did n't swim . ''", "She said , `` I did n't swim . ''"),
        ('she said , " i didn \'t swim . "', 'She said , " I didn \'t swim . "'),
        ('she said, "i didn\'t swim."', 'She said, "I didn\'t swim."'),
    ],
)
def test_prose_is_cut_as_the_models_own_text_was(own_text, expected, write, cli, tmp_path):
    model = clm_lite.train("ngram", [own_text])
    model.save(tmp_path / "m")
    prose = "She said, “I didn’t swim.”"
    assert [" ".join(words) for words in model.split(prose)] == [expected]
    result = cli(
        "score", tmp_path / "m", write("t.txt", prose), "--format", "prose", "--unknown", "class"
    )
    assert result.out == f"{model.score([own_text])[0]:.6f}\t{expected}\n" and result.err == ""
