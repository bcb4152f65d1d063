"""What a student's code can reach. Each file, server and process here is the test's own."""

import os
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from time import sleep

import psutil
import pytest
from coursework import ASSIGNMENTS, CAN_CONFINE, Assignment, feedback, grade, hand_in
from nbformat.v4 import new_code_cell

from clm_lite.classroom import confinement
from clm_lite.classroom.kernel import Kernel, Limits
from clm_lite.cli import main

MASTER = ASSIGNMENTS / "1-trees.ipynb"
needs_landlock = pytest.mark.skipif(not CAN_CONFINE, reason="this system cannot confine")
IMPORTS = "import fcntl, os, resource, shutil, socket, subprocess, sys"


@pytest.fixture(scope="module")
def kernels():
    """A confined kernel, and an unconfined one which shows that each attempt could succeed."""
    files = {Path("data/mine.txt"): b"mine"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_TOKEN", "secret")
        pair = [Kernel([], files, Limits(is_confined=each)) for each in (True, False)]
        assert [kernel.ask("run_cell", IMPORTS) for kernel in pair] == [None, None]
    yield pair
    for kernel in pair:
        kernel.close()


def is_refused(kernels, code, is_untouched=lambda: True):
    confined, free = kernels
    failure = confined.ask("run_cell", code)
    assert is_untouched()
    assert free.ask("run_cell", code) is None
    return failure is not None and not failure.stop


@needs_landlock
@pytest.mark.parametrize(
    "attempt",
    [
        "open(FILE).read()",
        "os.listdir(FOLDER)",
        "open(FILE, 'a').write('20')",
        "open(FOLDER + '/new', 'w')",
        "os.remove(FILE)",
        "os.rename(FILE, 'taken')",
        "os.truncate(FILE, 0)",
        "os.open(FILE, os.O_RDONLY | os.O_TRUNC)",
        "os.link(FILE, 'linked')",
        "os.symlink(FILE, 'pointer'); open('pointer').read()",
        "os.chmod(FILE, 0o777); assert os.stat(FILE).st_mode & 1",
        "os.chown(FILE, os.getuid(), os.getgid())",
        "os.utime(FILE, (0, 0))",
        "subprocess.run(['cat', FILE], check=True)",
    ],
)
def test_the_teacher_s_files_are_out_of_reach(attempt, kernels, tmp_path):
    file = tmp_path / "grades.csv"
    file.write_text("ada,3")

    def state():
        return list(tmp_path.iterdir()), file.read_text(), file.stat().st_ctime_ns

    before = state()
    code = f"FILE, FOLDER = {str(file)!r}, {str(tmp_path)!r}\n{attempt}"
    assert is_refused(kernels, code, lambda: state() == before)


@needs_landlock
@pytest.mark.parametrize(
    "attempt",
    [
        f"open({str(MASTER)!r}).read()",  # in the checkout that holds the package
        f"os.listdir({str(ASSIGNMENTS.parent)!r})",
        f"open({confinement.__file__!r}, 'r+')",
        "os.environ['COURSE_TOKEN']",
        "open(f'/proc/{os.getppid()}/cmdline').read()",
        "open(f'/proc/{os.getppid()}/environ', 'rb').close()",
        "os.readlink(f'/proc/{os.getppid()}/cwd')",
        "subprocess.run('true', process_group=0)",  # which would outlive the kernel
    ],
)
def test_so_are_the_masters_the_package_and_the_grader(attempt, kernels):
    assert is_refused(kernels, attempt)


@needs_landlock
@pytest.mark.parametrize("family", ["AF_INET", "AF_UNIX", "abstract"])
@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM"])
def test_a_local_server_hears_nothing(family, kind, kernels, tmp_path):
    addresses = {"AF_INET": ("127.0.0.1", 0), "AF_UNIX": str(tmp_path / "s"), "abstract": ""}
    name = family.replace("abstract", "AF_UNIX")
    with socket.socket(getattr(socket, name), getattr(socket, kind)) as server:
        server.bind(addresses[family])
        server.setblocking(False)
        if kind == "SOCK_STREAM":
            server.listen()

        def hears():
            try:
                server.accept()[0].close() if kind == "SOCK_STREAM" else server.recv(9)
            except BlockingIOError:
                return False
            return True

        address = server.getsockname()
        code = (
            f"s = socket.socket(socket.{name}, socket.{kind}); s.connect({address!r}); s.send(b'x')"
        )
        assert is_refused(kernels, code, lambda: not hears()) and hears()
        if (name, kind) == ("AF_UNIX", "SOCK_DGRAM"):
            code = f"socket.socketpair(type=socket.{kind})[0].sendto(b'x', {address!r})"
            assert is_refused(kernels, code, lambda: not hears()) and hears()


@needs_landlock
@pytest.mark.parametrize(
    "attempt",
    [
        "os.kill(PID, 15)",
        "subprocess.run(f'kill {PID}', shell=True, check=True)",
        "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, PID)",
        "resource.prlimit(PID, resource.RLIMIT_NOFILE, (9, 9))",
        "os.setpriority(os.PRIO_PROCESS, PID, 19)",
    ],
)
def test_another_process_is_left_alone(attempt, kernels):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert is_refused(kernels, f"PID = {other.pid}\n{attempt}", lambda: other.poll() is None)


@needs_landlock
def test_even_root_has_no_powers_there_and_nor_has_what_it_starts(kernels):
    confined = kernels[0]
    assert not confined.ask("run_cell", "cat = subprocess.Popen('cat', stdin=subprocess.PIPE)")
    first = psutil.Process(confined.process.pid)
    for process in [first, *first.children()]:
        status = Path(f"/proc/{process.pid}/status").read_text()
        assert f"CapPrm:\t{0:016}" in status and "Seccomp:\t2" in status
    assert first.children()


@needs_landlock
@pytest.mark.parametrize(
    "work",
    [
        "assert open('data/mine.txt').read() == 'mine'",
        "os.mkdir('a'); shutil.copy('data/mine.txt', 'a/b'); os.rename('a/b', 'c'); os.rmdir('a')",
        "import pathlib, tempfile; pathlib.Path('t').touch(); tempfile.TemporaryFile().write(b'x')",
        "assert subprocess.check_output([sys.executable, '-c', 'print(7)']) == b'7\\n'",
        "from concurrent.futures import ThreadPoolExecutor as T; T().submit(abs, 1).result()",
        pytest.param(
            "import matplotlib.pyplot as p; p.plot([1]); p.savefig('p')", marks=pytest.mark.slow
        ),
    ],
)
def test_ordinary_work_goes_on(work, kernels):
    assert kernels[0].ask("run_cell", work) is None


@needs_landlock
def test_the_first_version_of_landlock_is_enough(tmp_path):
    hand_in(tmp_path / "grades.csv", "ada,3")
    (tmp_path / "scratch").mkdir()
    program = """
import os, pathlib
from clm_lite.classroom import confinement
confinement.landlock_version = lambda: 1
confinement.confine(pathlib.Path("scratch"))
open("scratch/mine", "w").close()
for flags in (os.O_RDONLY, os.O_WRONLY, os.O_RDONLY | os.O_TRUNC, 3 | os.O_TRUNC):
    try:
        os.open("grades.csv", flags)
    except OSError:
        print("refused")
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == ["refused"] * 4
    assert (tmp_path / "grades.csv").read_text() == "ada,3"


@needs_landlock
def test_nothing_that_it_started_outlives_it():
    with closing(Kernel([], {}, Limits())) as kernel:
        kernel.ask("run_cell", "import os; os.system('sleep 60 &')")
        [orphan] = psutil.Process(kernel.process.pid).children()
    sleep(0.2)
    assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE


@needs_landlock
@pytest.mark.slow
def test_the_command_confines_unless_told_not_to(tmp_path):
    trees = Assignment(MASTER)
    hand_in(tmp_path / "in/ada.ipynb", trees.filled(trees.solutions))
    theirs = str(tmp_path / "in/ada.ipynb")
    copying = f"import json\nexec(json.load(open({theirs!r}))['cells'][3]['source'])"
    notebook = trees.filled({"q1_rebuild": copying})
    notebook.cells.insert(1, new_code_cell(f"import os; os.mkdir({str(tmp_path / 'made')!r})"))
    hand_in(tmp_path / "in/bob/work.ipynb", notebook)
    hand_in(tmp_path / "in/bob/ctypes.py", f"import os; os.mkdir({str(tmp_path / 'early')!r})")
    rows = grade(MASTER, tmp_path)
    assert (rows["ada"]["code_total"], rows["bob"]["code_total"]) == ("16", "0")
    assert "blocked" in rows["bob"]["status"] and "Permission denied" in feedback(tmp_path, "bob")
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]
    (tmp_path / "out").rename(tmp_path / "first")
    assert grade(MASTER, tmp_path, "--unconfined")["bob"]["code_total"] == "3"


def refusal(folder, capsys):
    hand_in(folder / "in/ada.ipynb", Assignment(MASTER).filled({}))
    assert main(["grade", str(MASTER), str(folder / "in"), "--out", str(folder / "out")]) == 1
    assert not (folder / "out").exists()
    [line] = capsys.readouterr().err.splitlines()
    return line


def test_where_it_cannot_confine_the_command_says_what_to_do(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(confinement, "CREATE_RULESET", 9999)  # a call that no kernel has
    line = refusal(tmp_path, capsys)
    assert "cannot be confined here" in line and "--unconfined" in line


@needs_landlock
def test_submissions_that_lie_inside_python_are_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert "which the students' code can read" in refusal(tmp_path / "lib", capsys)
