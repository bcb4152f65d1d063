"""From the bytes of a file, however it was saved, to clean lines. Every reader starts here.

The playground imports ``clean`` in a browser, so libraries are imported where they are used.
"""

import io
import re
import sys
import unicodedata
import warnings
from pathlib import Path

_LINE_END = re.compile("\r*\n|\r")  # Unicode has more, but wc and paste do not count them
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]*[mK]|\x1a\Z")  # grep's colours, and DOS's final Ctrl-Z
_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f]")
# Soft hyphens, zero-width spaces, direction marks, and the byte-order marks of joined files.
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u2060\ufeff]")


def name_of(path: str | Path) -> str:
    """What messages call the file."""
    return "standard input" if str(path) == "-" else str(path)


def clean(line: str) -> str:
    """The line with composed accents, nothing invisible, and one plain space between words."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", line)).split())


def read_lines(path: str | Path) -> list[str]:
    """The lines of a file that may be packed, or of standard input for ``-``, before ``clean``."""
    from xopen import xopen

    if str(path) == "-" and sys.stdin is None:
        raise ValueError("standard input: it is closed")
    content = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    try:
        unpacked = xopen(io.BytesIO(content), "rb", threads=0).read()
    except Exception as error:  # each unpacker has errors of its own
        raise ValueError(f"{name_of(path)} is packed, but damaged: {error}") from error
    return decode_lines(unpacked, name_of(path))


def decode_lines(content: bytes, name: str) -> list[str]:
    """The lines of Unicode or Latin-1 text. ``name`` is the file's, for messages."""
    from bs4 import UnicodeDammit

    if not content.strip(b"\xef\xbb\xbf\xfe\xff"):  # at most a byte-order mark: bs4 would complain
        return [""]
    # A byte-order mark decides, or else the first of these that fits.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
    text = _INVISIBLE.sub("", _TERMINAL_CODE.sub("", decoded.unicode_markup or ""))
    lines = _LINE_END.split(text)
    for number, line in enumerate(lines, start=1):
        if control := _CONTROL.search(line):
            raise ValueError(
                f"{name} is not plain text: line {number} holds the control character "
                f"{control[0]!r}. If it is not a binary file, save it as UTF-8"
            )
    if decoded.original_encoding in ("windows-1252", "latin-1"):
        valid_part = content.decode(errors="replace").partition("\ufffd")[0]
        warnings.warn(
            f"{name}, line {len(_LINE_END.split(valid_part))}: this is not UTF-8, so the file is "
            "read as Latin-1 (Windows-1252). If letters come out wrong, save it as UTF-8",
            stacklevel=2,
        )
    return lines
