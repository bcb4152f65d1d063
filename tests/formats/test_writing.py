"""No command loses a file of the user's, and a write that fails says why in one line."""

import os
import subprocess
import sys

import pytest

import clm_lite

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs modes, links and a POSIX shell"),
    pytest.mark.filterwarnings("ignore:too little text"),
]


@pytest.fixture(params=["m", "t.svg", "t.html", "t.csv"])
def output(request, cli, write, pcfg, tmp_path):
    """An earlier output, and a function that runs its command again, on another text."""
    name = request.param

    def run(path, sentence="kids watch birds"):
        text = write("text.txt", f"{sentence}\n" * 3)
        commands = {
            "m": ["train", "ngram", text, "--out"],
            "t.svg": ["parse", pcfg, text, "--svg"],
            "t.html": ["parse", pcfg, text, "--html"],
            "t.csv": ["compare", text, "--models", pcfg, "--draws", 0, "--out"],
        }
        return cli(*commands[name], path)

    assert run(tmp_path / name, "kids fish").status == 0
    return tmp_path / name, run


def test_a_read_only_file_is_refused_and_any_other_keeps_its_mode_and_links(output, tmp_path):
    path, run = output
    before = path.read_bytes()
    path.chmod(0o444)
    run(path).assert_refused(path.name, "read-only")
    assert path.read_bytes() == before

    path.chmod(0o600)
    target = path.rename(tmp_path / "elsewhere")
    path.symlink_to(target.name)
    assert run(path).status == 0
    assert path.is_symlink() and target.read_bytes() != before
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("output", ["t.svg", "t.html", "t.csv"], indirect=True)
def test_an_edited_file_is_kept(output):
    path, run = output
    edited = path.read_bytes() + b"my note\n"
    path.write_bytes(edited)
    run(path).assert_refused("choose another name")
    assert path.read_bytes() == edited


def test_a_link_may_lead_to_a_new_file_but_not_in_a_circle(tmp_path):
    model = clm_lite.train("ngram", ["kids fish"])
    (tmp_path / "latest").symlink_to("new/m")
    model.save(tmp_path / "latest")
    assert clm_lite.load(tmp_path / "new/m").words == ["fish", "kids"]
    (tmp_path / "circle").symlink_to("circle")
    with pytest.raises(ValueError, match="cannot write.*symbolic links"):
        model.save(tmp_path / "circle")


def in_shell(line, folder):
    """Run a line in which ``clm`` is the command."""
    script = f'clm() {{ "$0" -B -m clm_lite "$@"; }}; {line}'
    command = ["sh", "-c", script, sys.executable]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    "line, message",
    [
        ("clm score birds.pcfg t >&-", "standard output: it is closed"),
        ("clm score birds.pcfg - <&-", "standard input: it is closed"),
        ("ulimit -f 1; clm score birds.pcfg t > rows", "standard output: File too large"),
        ("ulimit -f 1; clm parse birds.pcfg t --svg t.svg", "t.svg: File too large"),
    ],
)
def test_a_failed_stream_or_write_is_named(line, message, write, pcfg, tmp_path):
    write("t", "kids fish\n" * 100)
    done = in_shell(line, tmp_path)
    assert (done.returncode, done.stderr) == (1, f"clm-lite: error: {message}\n")
    assert {path.name for path in tmp_path.iterdir()} <= {"birds.pcfg", "t", "rows"}


def test_warnings_stay_out_of_the_results_when_standard_error_is_closed(write, pcfg, tmp_path):
    write("t", "with\n")
    assert in_shell("clm score birds.pcfg t 2>&-", tmp_path).stdout == "-inf\twith\n"
