"""Opening a user's file, and telling its encoding."""

import re
from pathlib import Path
from typing import BinaryIO, Final

from stream_app.errors import Failure

STANDARD_INPUT: Final = "-"

_MAX_TEXT_BYTES: Final = 2**20
_WIDE_ENCODINGS: Final = {
    "utf-32": re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff"),
    "utf-16": re.compile(rb"\xff\xfe|\xfe\xff"),
    "utf-16-le": re.compile(rb"(?:[^\0]\0){2}"),
    "utf-16-be": re.compile(rb"(?:\0[^\0]){2}"),
}


def open_file(path: str | Path) -> BinaryIO:
    """Unbuffered, so that a read from a pipe returns what has arrived."""
    try:
        if path == STANDARD_INPUT:
            return open(0, "rb", buffering=0, closefd=False)
        return Path(path).open("rb", buffering=0)
    except OSError as error:
        raise Failure(f"Cannot read {path}: {(error.strerror or str(error)).lower()}.") from None


def encoding_of(start: bytes) -> str:
    """From a byte order mark, or from the zeros in the first two characters."""
    return next((name for name, sign in _WIDE_ENCODINGS.items() if sign.match(start)), "utf-8-sig")


def from_windows_1252(data: bytes) -> bytes | None:
    """`data` in UTF-8. None if it is that already, or more like damaged UTF-8 than like Windows-1252."""
    try:
        data.decode()
        return None
    except UnicodeDecodeError:
        sound = data.decode(errors="ignore")
    stray_bytes = len(data) - len(sound.encode())
    if stray_bytes <= len(sound) - len(sound.encode("ascii", errors="ignore")):
        return None
    try:
        return data.decode("cp1252").encode()
    except UnicodeDecodeError:
        return None


def read_text(path: Path) -> str:
    """A small file of ASCII settings. Its comments may be in any encoding."""
    data = b""
    with open_file(path) as file:
        while more := file.read(_MAX_TEXT_BYTES):
            data += more
            if len(data) > _MAX_TEXT_BYTES:
                raise Failure(f"{path} is over the limit of {_MAX_TEXT_BYTES:,} bytes for a settings file.")
    return data.decode(encoding_of(data), errors="replace").replace("\r\n", "\n").replace("\r", "\n")
