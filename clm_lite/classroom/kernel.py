"""A process for a student's code, which can always be stopped. It takes requests over a pipe."""

import json
import os
import shutil
import signal
import site
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from threading import Event, Thread
from time import monotonic
from typing import Any

import psutil

from clm_lite._support.files import cache_dir
from clm_lite.classroom.confinement import confine

MEMORY_LIMIT_MB = 2000
STARTUP_SECONDS = 120
MESSAGE_LENGTH = 600
# Of the instructor's environment, which may hold secrets, confined code gets only these.
INHERITED = ["PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "OMP_NUM_THREADS"]


@dataclass(frozen=True)
class Limits:
    seconds: float = 30  # for each cell, and each group of checks
    is_confined: bool = True


@dataclass(frozen=True)
class Failure:
    message: str
    call: str = ""  # code that repeats the check's last call of the student's function
    stop: str = ""  # "timeout" or "crashed", if the process could not go on


class Kernel:
    """A ``Checker`` in another process. If that is stopped, a new one catches up with it."""

    def __init__(self, given: list[str], files: Mapping[Path, bytes], limits: Limits) -> None:
        self.given = given
        self.files = files
        self.limits = limits
        self.history: list[tuple[Any, ...]] = []  # the requests that a new process must repeat
        self.process: Any = None
        self.cleanup = ExitStack()

    def ask(self, method: str, *arguments: Any) -> Failure | None:
        while self.process is None:
            self._start()
            for request in self.history:
                if (failure := self._exchange(request, self.limits.seconds)) and failure.stop:
                    self.history.remove(request)
                    break
        failure = self._exchange((method, *arguments), self.limits.seconds)
        if method == "start_again":
            self.history.clear()
        if method != "run_check" and self.process is not None:
            self.history.append((method, *arguments))
        return failure

    def close(self) -> None:
        if self.process is not None:
            self._kill()
        with suppress(OSError):  # a request may be left in a pipe that nobody reads
            self.cleanup.close()
        self.process = None

    def _start(self) -> None:
        scratch = Path(self.cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        environment = dict(os.environ)
        if self.limits.is_confined:
            environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
            environment |= dict.fromkeys(["HOME", "TMPDIR", "CLM_CACHE_DIR"], str(scratch))
            environment["PYTHONUSERBASE"] = site.getuserbase()  # where pip --user installs
            with suppress(FileNotFoundError):  # the project's corpus, which it cannot download
                shutil.copytree(cache_dir() / "rnnlm", scratch / "rnnlm")
        modules = os.pathsep.join([*map(os.path.abspath, sys.path), str(Path(__file__).parents[2])])
        # Neither the instructor's IPython profile nor the order of a set should change a grade.
        environment |= {"IPYTHONDIR": str(scratch), "PYTHONHASHSEED": "0", "PYTHONPATH": modules}
        environment |= {"MPLBACKEND": "agg"}
        (scratch / "work").mkdir()
        command = [sys.executable, "-Pm", __name__, str(scratch) if self.limits.is_confined else ""]
        self.process = Popen(
            command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            cwd=scratch / "work",
            env=environment,
            start_new_session=True,
        )
        self.cleanup.enter_context(self.process)
        if failure := self._exchange(("prepare", self.given), STARTUP_SECONDS):
            # This is no student's fault, so it ends the batch.
            raise ValueError(f"the master's given code fails here: {failure.message}")
        for name, content in self.files.items():
            with suppress(FileExistsError, NotADirectoryError):  # a file has a folder's name
                (scratch / "work" / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / "work" / name).write_bytes(content)

    def _exchange(self, request: tuple[Any, ...], seconds: float) -> Failure | None:
        """Its answers are lines of JSON: ["call", code] for each call, then ["done", error]."""
        finished = Event()
        stops: list[tuple[str, str]] = []
        watchdog = Thread(target=self._watch, args=(finished, seconds, stops))
        watchdog.start()
        said = {"call": ""}
        try:
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            self.process.stdin.flush()
            while "done" not in said:
                kind, text = json.loads(self.process.stdout.readline(10**6))
                said["done" if kind == "done" else "call"] = str(text)
        except (OSError, ValueError, TypeError, RecursionError):
            stops.append(("crashed", "ended the Python process"))
        finally:
            finished.set()
            watchdog.join()
        if stops:
            self.close()
            status, reason = stops[0]
            return Failure(reason, said["call"], status)
        return Failure(said["done"][:MESSAGE_LENGTH], said["call"]) if said["done"] else None

    def _watch(self, finished: Event, seconds: float, stops: list[tuple[str, str]]) -> None:
        deadline = monotonic() + seconds
        while not stops and not finished.wait(0.1):
            if monotonic() > deadline:
                stops.append(("timeout", f"was still running after {seconds:g} s"))
            with suppress(psutil.Error):  # one may have ended a moment ago
                if sum(each.memory_info().rss for each in self._family()) > MEMORY_LIMIT_MB * 1e6:
                    stops.append(("crashed", f"used more than {MEMORY_LIMIT_MB} MB of memory"))
        if stops:
            self._kill()

    def _family(self) -> list[psutil.Process]:
        first = psutil.Process(self.process.pid)
        return [*first.children(recursive=True), first]

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError, psutil.Error):
            if sys.platform == "win32":
                for member in self._family():
                    member.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)  # confined code cannot leave its group


def serve(scratch: str) -> None:
    """The other end of the pipe. The student's code reads nothing and prints to nowhere."""
    if scratch:
        confine(Path(scratch))
    requests = os.fdopen(os.dup(0))
    answers = os.fdopen(os.dup(1), "w")
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    def say(kind: str, text: str) -> None:
        answers.write(json.dumps([kind, text]) + "\n")
        answers.flush()

    from clm_lite.classroom.checker import Checker  # only now, since NumPy starts threads

    checker = Checker(note_call=lambda call: say("call", call))
    for method, *arguments in map(json.loads, requests):
        try:
            getattr(checker, method)(*arguments)
        except BaseException as error:
            say("done", f"{type(error).__name__}: {error}".removesuffix(": ")[:MESSAGE_LENGTH])
        else:
            say("done", "")


if __name__ == "__main__":
    serve(sys.argv[1])
