"""Training and evaluating, from the command line and from Python."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from math import exp, inf, log

import numpy as np
import pytest

import clm_lite
from clm_lite.formats.model_file import NEWEST_FORMAT
from clm_lite.toy import GRAMMAR, sample_text

pytestmark = [
    pytest.mark.filterwarnings("ignore:too little text"),
    pytest.mark.usefixtures("quick_energies"),
]

SENTENCES = ["kids watch birds with binoculars", "kids fish", "birds watch fish with kids"]


@pytest.mark.parametrize(
    "kind, options, has_perplexity",
    [
        ("ngram", {"order": 2, "min_count": 2}, True),
        ("rnn", {"dim": 8, "epochs": 1}, True),
        ("pcfg", {"epochs": 1}, True),
        ("pcfg", {"epochs": 1, "paper": True}, False),
        pytest.param("clm", {"dim": 4, "epochs": 1}, True, marks=pytest.mark.slow),
        ("clm", {"dim": 4, "epochs": 1, "paper": True}, False),
    ],
)
def test_the_command_saves_the_model_that_python_trains(
    cli, text, tmp_path, kind, options, has_perplexity
):
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]
    result = cli("train", kind, text, "--out", tmp_path / "m", "--seed", 3, *flags)
    assert (result.status, result.out) == (0, "")
    trained, loaded = clm_lite.train(kind, text, seed=3, **options), clm_lite.load(tmp_path / "m")
    assert loaded.kind == kind
    assert np.isfinite(
        loaded.score([*SENTENCES, "kids watch owls near fish near fish"], unknown="class")
    ).all()
    assert list(loaded.score(SENTENCES)) == list(trained.score(SENTENCES))
    report = json.loads(cli("evaluate", tmp_path / "m", text, "--json", "--draws", 1).out)
    assert (report["perplexity"] is not None) == has_perplexity
    if kind in ("pcfg", "clm"):
        trees = loaded.parse(SENTENCES)
        assert trees == trained.parse(SENTENCES)
        assert [" ".join(tree.words) for tree in trees] == SENTENCES
    else:
        cli("parse", tmp_path / "m", text).assert_refused("no trees")


@pytest.mark.parametrize("paper", [False, True])
def test_a_clm_on_a_written_grammar_keeps_its_symbols(pcfg, tmp_path, paper):
    with pytest.warns(UserWarning, match="1 of 4 sentences have no tree.*sentence 4"):
        model = clm_lite.train(
            "clm", [*SENTENCES, "with"], grammar=pcfg, dim=4, epochs=1, paper=paper
        )
    model.save(tmp_path / "m")
    loaded = clm_lite.load(tmp_path / "m")
    assert list(loaded.score(SENTENCES)) == list(model.score(SENTENCES))
    assert str(loaded.parse(["kids fish"])[0]) == "(S (NP (N kids)) (VP (V fish)))"
    assert loaded.vector("watch birds").shape == (4,)
    with pytest.warns(UserWarning, match="lacks 'owls'"):
        assert loaded.score(["kids watch owls with kids"])[0] == -inf


def test_written_grammars_can_be_saved(pcfg, write, tmp_path):
    for path in (pcfg, write("g.cfg", "S -> S S | 'kids' | 'fish'")):
        model = clm_lite.load(path)
        model.save(tmp_path / "saved")
        (tmp_path / "saved").replace(tmp_path / "saved.pcfg")  # a model is known by its content
        loaded = clm_lite.load(tmp_path / "saved.pcfg")
        assert loaded.kind == model.kind
        assert loaded.score(["kids fish"]) == model.score(["kids fish"])
        assert loaded.parse(["kids fish"]) == model.parse(["kids fish"])


def test_a_cfg_gets_its_probabilities_from_the_text(write):
    grammar = write("g.cfg", "S -> 'a' B\nB -> 'b' | 'c' | 'd'")
    text = ["a b"] * 30 + ["a c"] * 10
    fitted = np.exp(clm_lite.train("pcfg", text, grammar=grammar).score(["a b", "a c", "a d"]))
    assert fitted == pytest.approx([0.75, 0.25, 0], abs=1e-3)
    assert fitted[2] > 0 and fitted.sum() == pytest.approx(1)
    clm = clm_lite.train("clm", text, grammar=grammar, dim=2, epochs=1)
    assert np.exp(clm.score(["a b", "a c", "a d"])).sum() == pytest.approx(1, abs=0.05)


def test_an_ngram_that_keeps_every_word_scores_as_kenlm(cli, reference_data, tmp_path):
    cli("train", "ngram", reference_data / "rnnlm/train", "--min-count", 1, "--out", tmp_path / "m")
    test = reference_data / "rnnlm/test"
    lines = cli("score", tmp_path / "m", test, "--unknown", "class").out.splitlines()
    header, *rows = (reference_data / "reference/kenlm_scores.tsv").read_text().splitlines()
    column = header.split("\t").index("order3_oov_as_unk")
    expected = [float(row.split("\t")[column]) * log(10) for row in rows]
    assert [float(line.split("\t")[0]) for line in lines] == pytest.approx(expected, abs=2e-4)


def test_evaluating_a_function():
    text = [tuple("abcdefgh"), tuple("ijklmnop")] * 20
    originals = set(text)
    result = clm_lite.evaluate(
        lambda sentences: [-9 * log(2) * (1 + (s not in originals)) for s in sentences],
        text,
        level=1,
        normalized=True,
    )
    # Nine tokens cost nine bits, and nine more once changed, as every one is at this level.
    assert (result.contrastive_entropy, result.unit) == (pytest.approx(1), "bits per token")
    assert (result.win_rate, result.perplexity) == (1, pytest.approx(2))
    blind = clm_lite.evaluate(lambda sentences: [-len(s) for s in sentences], text)
    assert (blind.contrastive_entropy, blind.win_rate, blind.perplexity) == (0, 0.5, None)


def test_the_finite_part_leaves_out_impossible_copies():
    def scores(sentences):
        by_first_word = {"a": -4 * log(2), "b": -inf, "c": -inf}
        return [0 if s == ("a", "b", "c") else by_first_word[s[0]] for s in sentences]

    result = clm_lite.evaluate(scores, ["a b c"], level=1, draws=200)
    assert result.contrastive_entropy == inf and 50 < result.impossible_copies < 180
    # A possible copy costs one bit per token, unless it came out unchanged.
    assert 0.5 < result.finite_contrastive_entropy < 1


@pytest.mark.parametrize("function", [lambda s: 1.0, lambda s: [np.nan] * len(s)])
def test_a_function_that_returns_no_scores_is_refused(function):
    with pytest.raises(ValueError, match="score"):
        clm_lite.evaluate(function, SENTENCES)


def test_a_model_and_its_score_function_evaluate_alike():
    model, text = clm_lite.train("ngram", sample_text(200)), sample_text(30, seed=1)
    as_function = asdict(clm_lite.evaluate(model.score, text, normalized=True))
    result = clm_lite.evaluate(model, text)
    assert asdict(result) == as_function | {
        "unknown_words": 0,
        "vocabulary": 9,
        "spelled_perplexity": result.perplexity,
        "class_perplexity": result.perplexity,
    }
    assert result.perplexity == pytest.approx(exp(-model.score(text).sum() / result.tokens))
    assert result.win_rate > 0.7 and "bits per token" in str(result)


def test_impossible_sentences_leave_valid_json(cli, write, pcfg):
    path = write("t", "kids watch birds\nwith with\n")
    result = cli("evaluate", pcfg, path, "--json", "--level", 1)
    report = json.loads(result.out, parse_constant=pytest.fail)
    assert report["impossible"] == 1
    assert report["contrastive_entropy"] is report["perplexity"] is None
    assert "copies that are impossible" in cli("evaluate", pcfg, path, "--level", 1).out


def test_evaluating_on_trees_shows_the_baselines(cli, trees, tmp_path):
    cli("train", "pcfg", trees, "--out", tmp_path / "m")
    model, left, right, random = cli("evaluate", tmp_path / "m", trees).out.splitlines()[-4:]
    assert model.endswith("F1  1.000 corpus, 1.000 sentence")
    assert "left-branching" in left and "right-branching" in right and "random" in random


@pytest.mark.parametrize(
    "content, phrase",
    [(b"", "empty"), (b" \r\n\n", "empty"), (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary")],
)
def test_unusable_text(cli, write, pcfg, content, phrase):
    cli("score", pcfg, write("bad", content)).assert_refused("bad", phrase)


def test_unusable_models(cli, write, text, tmp_path):
    cli("train", "ngram", text, "--out", tmp_path / "m")
    saved = (tmp_path / "m").read_bytes()
    for content, phrase in [
        (saved[:-8], "cut short"),
        (saved[:20], "cut short"),
        (saved.replace(b'format\\": %d' % NEWEST_FORMAT, b'format\\": 9'), "upgrade"),
        (b"", "empty"),
    ]:
        cli("score", write("bad", content), text).assert_refused("bad", phrase)
    cli("score", tmp_path / "absent", text).assert_refused("absent", "No such file")
    cli("score", tmp_path / "m", tmp_path / "absent").assert_refused("absent", "No such file")
    cli("score", text, tmp_path / "m").assert_refused("not a clm-lite model")
    cli("score", tmp_path, text).assert_refused("folder")


@pytest.mark.parametrize(
    "options, phrase",
    [
        ("gpt", "invalid choice"),
        ("ngram --order 0", "at least 1"),
        ("ngram --order three", "whole number"),
        ("ngram --order 100000", "long enough"),
        ("ngram --dim 5", "--dim does not apply"),
        ("rnn --paper", "--paper does not apply"),
        ("rnn --seed -1", "seed"),
        ("rnn --min-count 999", "no word occurs"),
        ("ngram --colour", "unrecognized"),
    ],
)
def test_bad_options(cli, text, tmp_path, options, phrase):
    kind, *flags = options.split()
    cli("train", kind, text, *flags, "--out", tmp_path / "m").assert_refused(phrase)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    "kind, on_trees, options, refused",
    [
        ("pcfg", False, {"dim": 4}, "dim"),
        ("pcfg", False, {"composer": "rich"}, "composer"),
        ("pcfg", False, {"paper": True, "valid": SENTENCES}, "valid"),
        ("pcfg", False, {"grammar": GRAMMAR, "valid": SENTENCES}, "valid"),
        ("pcfg", False, {"grammar": GRAMMAR, "syntax": True}, "grammar"),
        ("pcfg", True, {"epochs": 2}, "epochs"),
        ("pcfg", True, {"valid": SENTENCES}, "valid"),
        ("clm", False, {"order": 2}, "order"),
        ("clm", False, {"grammar": GRAMMAR, "min_count": 2}, "min-count"),
        ("clm", False, {"syntax": True, "paper": True}, "paper"),
        ("clm", True, {"paper": True, "valid": SENTENCES}, "valid"),
        ("rnn", False, {"syntax": True}, "syntax"),
    ],
)
def test_an_option_that_the_recipe_has_no_setting_for(trees, kind, on_trees, options, refused):
    with pytest.raises(ValueError, match=f"--{refused} does not apply to"):
        clm_lite.train(kind, trees if on_trees else SENTENCES, **options)


def test_a_bad_level(cli, pcfg, text):
    cli("evaluate", pcfg, text, "--level", 10).assert_refused("0.1 for 10%")


def test_a_long_line_is_refused_by_number(cli, write, tmp_path):
    grammar, path = write("g.cfg", "S -> 'a' S | 'b'"), write("t", "b\n\n" + "a " * 128 + "b")
    for command in (["score", grammar], ["train", "clm", "--out", tmp_path / "m"]):
        refusal = cli(*command, path)
        refusal.assert_refused("line 3", "129 words", "several sentences", "--max-words")
    assert cli("score", grammar, path, "--max-words", 129).out.splitlines()[2].startswith("0.000")
    assert cli("score", grammar, path, "--up-to", 20).out.startswith(
        "0.000000\tb\n-inf\t\nnan\ta a"
    )
    assert cli("train", "ngram", path, "--out", tmp_path / "m").status == 0  # it needs no chart


def test_grammar_size_limits(cli, write, pcfg, text, tmp_path):
    cli("score", pcfg, text, "--max-rules", 5).assert_refused("5 rules", "--max-rules")
    chain = write("g.cfg", "\n".join(f"A{n} -> A{n + 1} | 'a'" for n in range(30)) + "\nA30 -> 'a'")
    cli("score", chain, text, "--max-rules", 100).assert_refused("normal form", "--max-rules")
    options = ["--grammar", pcfg, "--max-symbols", 3, "--out", tmp_path / "m"]
    known = write("known.txt", "kids watch birds\nzoë fish\n")
    cli("train", "clm", known, *options).assert_refused("symbols", "--max-symbols")


@pytest.mark.parametrize("stage", ["clm_lite.baselines.kneser_ney.adjusted_counts", "os.fsync"])
def test_an_interrupted_train_leaves_the_model_whole(cli, text, tmp_path, monkeypatch, stage):
    def interrupt(*_):
        raise KeyboardInterrupt

    cli("train", "ngram", text, "--out", tmp_path / "m")
    before = (tmp_path / "m").read_bytes()
    monkeypatch.setattr(stage, interrupt)
    assert cli("train", "ngram", text, "--order", 2, "--out", tmp_path / "m").status == 130
    assert (tmp_path / "m").read_bytes() == before
    assert sorted(os.listdir(tmp_path)) == ["birds.txt", "m"]


def test_train_replaces_only_models(cli, text, tmp_path):
    before = text.read_bytes()
    cli("train", "ngram", text, "--out", text).assert_refused("not a clm-lite model")
    cli("train", "ngram", text, "--out", text / "m").assert_refused("cannot write")
    cli("train", "ngram", text, "--out", tmp_path).assert_refused("name of a file")
    assert text.read_bytes() == before
    for order in (1, 2):
        assert cli("train", "ngram", text, "--order", order, "--out", tmp_path / "m").status == 0


def test_a_bare_string_is_not_taken_for_a_list_of_sentences(pcfg):
    with pytest.raises(TypeError, match="list of sentences"):
        clm_lite.load(pcfg).score("kids fish")
    with pytest.raises(ValueError, match="sentence 2 has no words"):
        clm_lite.load(pcfg).score(["kids fish", " "])


def test_the_commands_rank_score_and_generate(cli, write, pcfg):
    model, sentence = clm_lite.load(pcfg), "kids watch birds with binoculars"
    path, ranked = write("t", f"{sentence}\nwith\n"), model.best_trees(sentence, 5)
    rows = [f"1\t{weight:.6f}\t{tree}" for tree, weight in ranked]
    assert cli("parse", pcfg, path, "--best", 5).out.splitlines() == [
        *rows,
        "2\t-inf\t(NOPARSE with)",
    ]
    given = write("t.mrg", "\n".join(str(tree) for tree, _ in ranked))
    assert cli("score", pcfg, given, "--each-tree").out.splitlines() == [row[2:] for row in rows]
    safest = cli("parse", pcfg, path, "--decoder", "mbr").out.splitlines()[0]
    assert safest == str(model.parse([sentence], decoder="mbr")[0])
    drawn = cli("generate", pcfg, "--count", 3, "--seed", 4).out.splitlines()
    assert drawn == [" ".join(words) for words in model.generate(3, 4)]
    cli("score", pcfg, path, "--each-tree").assert_refused("plain sentences")
    cli("parse", pcfg, path, "--best", 2, "--decoder", "mbr").assert_refused("not allowed with")
    cli("evaluate", pcfg, path, "--decoder", "mbr").assert_refused("have trees")
    assert cli("generate", write("g.cfg", "S -> 'a'"), "--count", 2).out == "a\na\n"


def test_a_page_of_trees_keeps_words_as_text_and_replaces_only_such_a_page(cli, write, tmp_path):
    grammar, path = write("g.cfg", "S -> '<b>' 'x'"), write("t", "<b> x\n<script>\n")
    for _ in range(2):
        assert cli("parse", grammar, path, "--html", tmp_path / "t.html").status == 0
    page = (tmp_path / "t.html").read_text("utf-8")
    assert page.count('role="img"') == page.count("No tree") == 1
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>" not in page
    for mine in (path, write("mine.html", "<!DOCTYPE html>\n")):
        before = mine.read_bytes()
        cli("parse", grammar, path, "--html", mine).assert_refused("not an unedited drawing")
        assert mine.read_bytes() == before


def test_importing_and_help_load_no_torch():
    program = (
        "import sys, clm_lite.cli\n"
        "try: clm_lite.cli.main(['--help'])\n"
        "finally: assert not {'torch', 'nltk'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "evaluate" in result.stdout


@pytest.mark.slow
def test_a_pipe_gets_utf_8_and_may_close_early(write, pcfg):
    command = [sys.executable, "-m", "clm_lite", "score", pcfg, write("t", "zoë fish\n" * 20_000)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, **pipes) as run:
        assert run.stdout.readline().decode().rstrip().endswith("zoë fish")
        run.stdout.close()
        assert run.stderr.read() == b""


def test_a_missing_package_is_named(tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    command = [sys.executable, "-m", "clm_lite", "score", "book:clm", "-"]
    done = subprocess.run(command, cwd=tmp_path, input="hello", capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "clm-lite: error: this needs the package torch, which is not installed\n"
