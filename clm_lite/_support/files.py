"""Where files are cached, and writing files so that nothing of the user's is lost."""

import errno
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """The folder for the corpus and trained models. ``CLM_CACHE_DIR`` overrides it."""
    return Path(os.environ.get("CLM_CACHE_DIR") or user_cache_path("clm-lite")).expanduser()


def check_output(path: Path, kind: str, is_ours: Callable[[Path], bool]) -> None:
    """Refuse, before the work, a path that cannot be written or that holds something of the user's.

    ``is_ours`` tells an earlier output, which may be replaced. ``kind`` names one for the message.
    """
    if str(path) == "-" or path.is_dir():
        raise ValueError(f"this needs the name of a file, not {path}")
    if path.exists():
        is_replaceable = path.is_file() and (path.stat().st_size == 0 or is_ours(path))
        if not is_replaceable:
            raise ValueError(f"{path} exists and is not {kind}: choose another name")
    try:
        nearest = next(folder for folder in _target(path).parents if folder.exists())
        TemporaryFile(dir=nearest).close()
    except NotADirectoryError as error:
        raise ValueError(f"cannot write {path}: one of its folders is a file") from error
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from error


def write_atomically(path: Path, content: bytes | str) -> None:
    """Afterwards the file holds either all of ``content`` or what it held before.

    It keeps its permissions, a link to it stays a link, and a read-only file is refused.
    """
    with errors_named(str(path)):
        target = _target(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid4().hex}.partial")
        try:
            with partial.open("wb") as file:
                if target.exists():  # first, so that private content is never open to others
                    _copy_permissions(target, partial)
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def errors_named(name: str) -> Iterator[None]:
    """Give the system's errors this file name. That of a full disk, for one, comes with none."""
    try:
        yield
    except OSError as error:
        error.filename = name
        raise


def as_plain(value: str) -> str:
    """Keep a spreadsheet from reading the value as a formula."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value


def signed(text: str, comment: str = "<!-- {} -->") -> str:
    """The text after a line that holds its hash, in a comment of this form."""
    return f"{comment.format(f'clm-lite {_hash(text.encode())}')}\n{text}"


def is_unedited(path: Path) -> bool:
    """Whether the file is just as ``signed`` made it."""
    first_line, _, rest = path.read_bytes().partition(b"\n")
    return re.fullmatch(rf"\W*clm-lite {_hash(rest)}\W*".encode(), first_line) is not None


def _hash(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def _target(path: Path) -> Path:
    """The file behind any links, unless it is read-only."""
    target = Path(os.path.realpath(path))
    try:
        mode = target.stat().st_mode
    except FileNotFoundError:
        return target
    # Renaming would replace a read-only file, and root has access to any: so look at the mode.
    if not mode & 0o222 or not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    return target


def _copy_permissions(source: Path, copy: Path) -> None:
    status = source.stat()
    if hasattr(os, "chown"):  # Windows has none
        with suppress(OSError):  # only root may give a file away
            os.chown(copy, status.st_uid, status.st_gid)
    shutil.copymode(source, copy)
