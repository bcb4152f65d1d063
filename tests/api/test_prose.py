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
    assert letters.replace("``", "''") == paragraph.replace(" ", "")


def test_a_given_sentence_has_the_words_that_saved_models_know():
    words = split_words("“Dr. Hale’s frogs—(all 1,000)—won't sing…” she said.")
    assert " ".join(words) == "\" Dr. Hale 's frogs — ( all 1,000 ) — wo n't sing … \" she said ."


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


@pytest.mark.parametrize(
    "content",
    [
        "frogs sing\nnewts swim\n",
        "frogs sing\nnewts swim.",
        "The frogs sing The newts swim The frogs swim\n" * 2,
    ],
)
def test_a_prose_model_says_when_it_joins_what_may_be_sentences(content, prose_model, write, cli):
    path = write("t.txt", content)
    joined = cli("score", prose_model, path)
    assert len(joined.out.splitlines()) == 1 and "--format text" in joined.err
    for format, rows in [("text", 2), ("prose", 1)]:
        result = cli("score", prose_model, path, "--format", format)
        assert len(result.out.splitlines()) == rows and result.err == ""


def test_a_prose_model_reads_headings_and_wrapped_lines_without_a_word(prose_model, write, cli):
    path = write("t.txt", "The frogs\n\nThe frogs sing. The newts swim. The\nfrogs swim.\n")
    result = cli("score", prose_model, path)
    assert len(result.out.splitlines()) == 4 and result.err == ""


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
