"""The pupil of "Learning syntax from text". F1 is unlabelled, and in percent."""

from collections import Counter
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

from clm_lite.evaluation.brackets import brackets, word_positions
from clm_lite.evaluation.comparison import Found, sentence_f1
from clm_lite.experiments.results import Report, frame
from clm_lite.experiments.syntax import SHIPPED, f1_row, percent_interval, right_branching
from clm_lite.experiments.wsj import load_wsj, recall_table
from clm_lite.formats.parse_tree import ParseTree
from clm_lite.models.model import Model, load
from clm_lite.training.pupil import (
    BOTH,
    PUPIL,
    UNMARKED,
    VIEWS,
    CoTraining,
    Round,
    in_lessons,
    top_layer,
)

CONLL = 10_948  # sentences, which come first in the training text
EXAMPLE = "he said the new plan would cost more"


def changes(gold: list[ParseTree], teacher: Found, pupil: Found) -> dict[str, dict[str, int]]:
    """The brackets that the pupil kept, dropped and added, and how many of them are gold."""
    table: dict[str, Any] = {row: Counter() for row in ("kept", "dropped", "added")}
    for *trees, positions in zip(gold, teacher, pupil, word_positions(gold), strict=True):
        right, old, new = (set(brackets(tree, positions) if tree else ()) for tree in trees)
        for row, spans in {"kept": old & new, "dropped": old - new, "added": new - old}.items():
            table[row].update(brackets=len(spans), gold=len(spans & right))
    return table


def parse_bare(model: Model, gold: list[ParseTree]) -> Found:
    """The model's trees when it is shown no punctuation and no capitals, as the grammar is."""
    bare = [[tree.words[i].lower() for i in UNMARKED.positions(tree.words)] for tree in gold]
    trees = iter(model.parse(list(filter(None, bare))))
    found = [next(trees) if words else None for words in bare]
    return [
        new and UNMARKED.write_tree(new, old.words) for new, old in zip(found, gold, strict=True)
    ]


def by_round(
    school: CoTraining, teacher: Model, courses: dict[str, list[Round]], gold: list[ParseTree]
) -> dict[str, Any]:
    """How each round's pupil does on the development trees."""
    sentences = [tree.words for tree in gold]
    school.encode(sentences)
    found: dict[str, Found] = {"teacher": teacher.parse(sentences, "mbr")}
    for name, rounds in courses.items():
        for number, made in enumerate(rounds, start=1):
            found[f"{name} {number}"] = [*school.parse(made.pupil, made.view, sentences)]
    return {
        "development": frame({row: f1_row(gold, trees) for row, trees in found.items()}),
        "first_changes": changes(gold, found["teacher"], found["both views 1"]),
    }


def run(quick: bool, data: Path | None = None) -> Report:
    """Take the steps of ``train spans --teacher``, with two controls, and parse the test trees."""
    wsj = load_wsj(data)
    most = 8 if quick else CONLL
    text = wsj.train[:most]  # none of it is from the development files
    test = wsj.test[:most]
    teacher = load(SHIPPED)
    school = CoTraining(in_lessons(text), top_layer())
    first_trees = list(filter(None, teacher.parse(school.lessons[0], "mbr")))
    rounds = school.rounds(first_trees, 0)
    courses = {"in turn": rounds[:4], "both views": school.rounds(first_trees, 0, [BOTH] * 4)}
    pupil = Model(school.final_pupil(rounds, 0))
    found: dict[str, Found] = {
        "right-branching": list(map(right_branching, test)),
        "teacher": teacher.parse(test, "mbr"),
        "pupil": pupil.parse(test),
        "pupil without the hint": Model(school.final_pupil(rounds, 0, has_hint=False)).parse(test),
        "pupil on bare words": parse_bare(pupil, test),
    }
    table = frame({row: f1_row(test, trees) for row, trees in found.items()})
    f1s = {row: sentence_f1(test, found[row]) for row in ("teacher", "pupil")}
    results = {
        "table": table,
        "pupil_interval": percent_interval(f1s["pupil"]),
        "gain_interval": percent_interval(f1s["pupil"] - f1s["teacher"]),
        "recall": recall_table(test, found),
        "example": str(pupil.parse([EXAMPLE])[0]),
        "text": {"training sentences": len(text), "test sentences": len(test)},
        "settings": asdict(PUPIL) | {"rounds": len(VIEWS)},
        **by_round(school, teacher, courses, wsj.development[:most]),
        "corpus_sha256": sha256(repr(wsj).encode()).hexdigest(),
    }
    files = {"pupil.csv": table.to_csv(float_format="%.2f")}
    return Report(results, files, {"Unlabelled F1 on treebank files 50 to 99, in percent": table})
