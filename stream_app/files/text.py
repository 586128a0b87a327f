"""Opening a user's file, and telling its encoding."""

import codecs
from pathlib import Path
from typing import BinaryIO, Final

from stream_app.errors import Failure

STANDARD_INPUT: Final = "-"

_MAX_TEXT_BYTES: Final = 2**20


def open_file(path: str | Path) -> BinaryIO:
    """Unbuffered, so that a read from a pipe returns what has arrived."""
    try:
        if path == STANDARD_INPUT:
            return open(0, "rb", buffering=0, closefd=False)
        return Path(path).open("rb", buffering=0)
    except OSError as error:
        raise Failure(f"Cannot read {path}: {(error.strerror or str(error)).lower()}.") from None


def encoding_of(start: bytes) -> str:
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def read_text(path: Path) -> str:
    """A small file of ASCII settings. Its comments may be in any encoding."""
    data = b""
    with open_file(path) as file:
        while more := file.read(_MAX_TEXT_BYTES):
            data += more
            if len(data) > _MAX_TEXT_BYTES:
                raise Failure(f"{path} is over the limit of {_MAX_TEXT_BYTES:,} bytes for a settings file.")
    return data.decode(encoding_of(data), errors="replace").replace("\r\n", "\n").replace("\r", "\n")
