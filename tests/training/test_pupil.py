"""Learning from a teacher: what each view sees, what the user gets, and the recorded run."""

import json
from dataclasses import asdict
from functools import partial

import pytest
import tiny_pretrained
import torch

import clm_lite
from clm_lite import toy
from clm_lite.classroom.checks import parse_tree
from clm_lite.experiments import pupil as experiment
from clm_lite.experiments.results import recorded
from clm_lite.experiments.wsj import Wsj
from clm_lite.training import pupil
from clm_lite.training.pupil import BOTH, INSIDE, OUTSIDE, CoTraining, in_lessons

pytestmark = pytest.mark.filterwarnings("ignore:.* words are unknown")
TEXT = toy.sample_text(30, max_words=6)
TREES = clm_lite.load(toy.GRAMMAR).parse(TEXT)
MARKED = ("``", "a", "b", ",", "c", "d", ";", "$", "5", "e", ".")


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_pretrained.bert(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(autouse=True)
def short_course(monkeypatch):
    monkeypatch.setattr(pupil, "LESSON", 31)


def random_vectors(sentences):
    random = torch.Generator().manual_seed(0)
    return [torch.randn(len(words), 1, 8, generator=random) for words in sentences]


def spans_of(tree):
    return {(i, j) for _, (i, j) in tree.phrases() if j - i > 1}


@pytest.mark.parametrize(
    "view, seen", [(INSIDE, "c d"), (OUTSIDE, "b , ; 5"), (BOTH, "b , c d ; 5")]
)
def test_a_trained_pupil_sees_only_its_view_of_a_span(view, seen):
    school = CoTraining([[MARKED]], random_vectors)
    tree = parse_tree("(X `` (X a b) , (X (X c d) ; (X $ 5 e)) .)")
    [made] = school.rounds([tree], 0, [view])
    vectors = school.vectors[MARKED].requires_grad_()
    _, scores = made.pupil.network(school._seen(MARKED, view)[None])
    [gradient] = torch.autograd.grad(scores[0, 2, 4, 0], vectors)  # of the span "c d"
    assert " ".join(word for word, g in zip(MARKED, gradient, strict=True) if g.any()) == seen
    assert made.trees[0].words == MARKED


def test_each_round_passes_on_what_it_was_taught(monkeypatch):
    """Only the first pupil sees the teacher's trees, and the final one still has them."""
    monkeypatch.setattr(pupil, "LESSON", 1000)
    sentences = [(*"abcde", str(number), ".") for number in range(100)]
    trees = [parse_tree(f"(X (X (X a b) c) (X d (X e {number})) .)") for number in range(100)]
    school = CoTraining(
        [sentences[:50], sentences[50:]], lambda text: random_vectors(text[:1]) * 100
    )
    rounds = school.rounds(trees[:50], 0, [INSIDE, OUTSIDE])
    assert [each.trees for each in rounds] == [trees[50:], trees[:50]]
    [forest] = school.final_pupil(rounds * 10, 0).forests(
        sentences[:1], random_vectors(sentences[:1])
    )
    assert spans_of(forest.best_tree()) == spans_of(trees[0])


@pytest.mark.parametrize(
    "given, mended",
    [
        ("(X (X (X the boy) (X 's dog)) ran .)", "(X (X (X (X the boy) 's) dog) ran .)"),
        ("(X `` we (X did (X N'T (X go home))))", "(X `` we (X (X did N'T) (X go home)))"),
        ("(X 's (X a b))", "(X 's (X a b))"),
    ],
)
def test_no_phrase_starts_inside_a_written_word(given, mended):
    assert str(pupil.with_clitics_attached(parse_tree(given))) == mended


def test_lessons_share_out_the_sentences_with_a_choice_of_trees():
    text = [("a", "b", str(number)) for number in range(93)]
    lessons = in_lessons([*text, ("a", ",", "b", "."), ("!",)])
    assert list(map(len, lessons)) == [31] * 3 and sorted(sum(lessons, [])) == sorted(text)


def test_the_command_saves_a_parser_that_saw_no_bracket(cli, write, encoder, tmp_path):
    out = tmp_path / "pupil.model"
    plain = write("text", "\n".join(map(" ".join, TEXT)))
    cli("train", "spans", plain, "--teacher", "book:syntax", "--encoder", encoder, "--out", out)
    with pytest.warns(UserWarning, match="may be worse than its teacher"):
        from_trees = clm_lite.train("spans", TREES, teacher="book:syntax", encoder=encoder)
    saved = clm_lite.load(out)
    assert saved.span_posteriors(toy.SENTENCE) == from_trees.span_posteriors(toy.SENTENCE)
    for tree in saved.parse([MARKED, ("kids",)]):
        assert {phrase.label for phrase, _ in tree.phrases()} == {"X"}


def test_a_teacher_that_was_not_induced_is_copied_with_its_labels(encoder, monkeypatch):
    monkeypatch.setattr(pupil, "span_parser", partial(pupil.span_parser, dim=8, epochs=1))
    with pytest.warns(UserWarning, match="has no tree"):
        taught = clm_lite.train("spans", [*TEXT, "a b c"], teacher=toy.GRAMMAR, encoder=encoder)
    assert set(sum(taught.core.phrase_labels, ())) >= {"S", "NP", "VP"}


@pytest.mark.filterwarnings("ignore:.*has no tree")
@pytest.mark.parametrize(
    "kind, text, options, message",
    [
        ("pcfg", TEXT, {"encoder": None}, "--teacher does not apply"),
        ("spans", TEXT, {"epochs": 2}, "--epochs does not apply to a span parser that learns"),
        ("spans", TEXT, {"teacher": "book:lstm"}, "this lstm cannot parse"),
        ("spans", ["a b c"], {"teacher": toy.GRAMMAR}, "a tree for none of these"),
        ("spans", ["yes , sir ."], {}, "at least three words"),
        ("spans", TEXT, {"teacher": None}, "--teacher"),
    ],
)
def test_bad_uses_are_refused(encoder, kind, text, options, message):
    with pytest.raises(ValueError, match=message):
        clm_lite.train(kind, text, **{"teacher": "book:syntax", "encoder": encoder} | options)


def test_changes_are_counted_against_the_gold_tree():
    gold = parse_tree("(S (A a b) (B c (C d e)))")
    teacher = parse_tree("(X (X (X a b) c) (X d e))")
    taught = parse_tree("(X a (X b (X c (X d e))))")
    assert experiment.changes([gold], [teacher], [taught]) == {
        "kept": {"brackets": 1, "gold": 1},
        "dropped": {"brackets": 2, "gold": 1},
        "added": {"brackets": 2, "gold": 1},
    }


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_reproduce_writes_what_the_record_holds(cli, encoder, monkeypatch, tmp_path):
    gold = [parse_tree("(X (SYM *))"), *TREES]  # one sentence is nothing but a mark
    monkeypatch.setattr(experiment, "load_wsj", lambda data: Wsj(TEXT, TREES, gold))
    monkeypatch.setattr(experiment, "top_layer", lambda: pupil.top_layer(encoder))
    cli("reproduce", "pupil", "--quick", "--data", tmp_path, "--out", tmp_path / "out")
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results.keys() == recorded("pupil").keys()
    for name in ["table", "development"]:
        assert list(results[name]) == list(recorded("pupil")[name])
    trained = clm_lite.train("spans", TEXT[:8], teacher="book:syntax", encoder=encoder)
    assert results["example"] == str(trained.parse([experiment.EXAMPLE])[0])
    by_command = experiment.f1_row(gold[:8], trained.parse(gold[:8]))
    assert results["table"]["pupil"] == pytest.approx(by_command)


def test_the_record_has_todays_settings_and_the_grammars_own_score():
    run = recorded("pupil")
    assert run["settings"] == asdict(pupil.PUPIL) | {"rounds": len(pupil.VIEWS)}
    grammar = recorded("syntax")["table"]["book:syntax"]
    assert run["table"]["teacher"]["sentence_f1"] == pytest.approx(grammar["sentence_f1"], abs=0.01)
