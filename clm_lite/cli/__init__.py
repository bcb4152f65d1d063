"""The ``clm-lite`` command. Each command imports torch only when it runs."""

import errno
import io
import os
import sys
import warnings
from collections.abc import Sequence

from clm_lite.cli.arguments import make_parser
from clm_lite.cli.commands import call
from clm_lite.cli.rows import OUTPUT, print_rows


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = make_parser().parse_args(argv)
    _prepare_streams()
    # Reading a tree out of a chart takes a call for each level, and --max-words can be raised.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 5000))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            call(**vars(arguments))
        print_rows("")  # whatever still waits to be written
        return 0
    except OSError as error:
        return _report(error)
    except ValueError as error:
        _say(f"error: {error}")
    except ModuleNotFoundError as error:  # as after "make book", which does without torch
        _say(f"error: this needs the package {error.name}, which is not installed")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "allocate memory" not in str(error):  # torch's words
            raise
        _say("error: out of memory: try a smaller model or shorter sentences")
    except KeyboardInterrupt as stop:
        _say(f"interrupted: {stop}" if stop.args else "interrupted")
        return 130  # and for SIGINT
    return 1


def _prepare_streams() -> None:
    """Make the output UTF-8, and stand in for a stream that the shell has closed."""
    if sys.stdout is None:  # open for reading, so that printing fails and nothing else does
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:  # otherwise ``print`` would put the messages among the results
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would refuse most words in a pipe
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)


def _report(error: OSError) -> int:
    """Name the file and the cause, and return the exit status."""
    is_broken_pipe = isinstance(error, BrokenPipeError)
    if is_broken_pipe or error.filename == OUTPUT:  # Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if is_broken_pipe:  # as with "| head"
        return 141  # what a shell reports for SIGPIPE
    cause = "it is closed" if error.errno == errno.EBADF else error.strerror
    _say(f"error: {error.filename}: {cause}" if error.filename else f"error: {error}")
    return 1


def _say(message: str) -> None:
    from tqdm import tqdm  # which keeps the message off the line of a progress bar

    tqdm.write(f"clm-lite: {' '.join(message.splitlines())}", file=sys.stderr)
