"""Opening a user's file, and telling its encoding."""

import codecs
import itertools
import re
import select
import time
import zlib
from collections.abc import Iterator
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


# A file's content in blocks, with gzip and UTF-16 undone.

_LINGER_SECONDS: Final = 0.2
_GZIP_MAGIC: Final = b"\x1f\x8b"
_GZIP_FRAMING: Final = 16 + zlib.MAX_WBITS


class Damaged(Exception):
    """The rest of the file cannot be read."""


class Stream:
    """A block is whatever has arrived, so a slow pipe is not held up. Iterating may raise `Damaged`."""

    def __init__(self, file: BinaryIO, block_bytes: int) -> None:
        self._file, self._block_bytes = file, block_bytes
        self.bytes_read = 0

    def __iter__(self) -> Iterator[bytes]:
        start, blocks = _peek(iter(self._read, b""))
        if start.startswith(_GZIP_MAGIC):
            start, blocks = _peek(self._unzipped(blocks))
        encoding = encoding_of(start)
        yield from blocks if encoding == "utf-8-sig" else _as_utf8(blocks, encoding)

    def _read(self) -> bytes:
        """A pipe gives a few records at a time. Waiting a moment for more spares a round trip for each."""
        parts = [self._file.read(self._block_bytes)]
        size, deadline = len(parts[0]), time.monotonic() + _LINGER_SECONDS
        while parts[-1] and size < self._block_bytes and not self._file.isatty():
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self._file], [], [], left)[0]:
                break
            parts.append(self._file.read(self._block_bytes - size))
            size += len(parts[-1])
        self.bytes_read += size
        return b"".join(parts)

    def _unzipped(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Not `gzip.open`, which would wait on a pipe for a full buffer."""
        member = zlib.decompressobj(_GZIP_FRAMING)
        try:
            for packed in blocks:
                while not member.eof or (packed := packed.lstrip(b"\0")):
                    if member.eof:  # Files that were joined.
                        member = zlib.decompressobj(_GZIP_FRAMING)
                    if data := member.decompress(packed, self._block_bytes):
                        yield data
                    packed = member.unused_data if member.eof else member.unconsumed_tail
                    if not data and not packed:
                        break
        except zlib.error as error:
            raise Damaged(f"the gzip data is damaged ({str(error).rpartition(': ')[2]})") from None
        if not member.eof:
            raise Damaged("the gzip data is cut off")


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Enough of the start to tell any signature, and all the blocks."""
    start = b""
    while len(start) < 4 and (more := next(blocks, b"")):
        start += more
    return start[:4], itertools.chain([start], blocks)


def _as_utf8(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(blocks, encoding):
            yield text.encode()
    except UnicodeDecodeError as error:
        raise Damaged(f"the {encoding.upper()} text is damaged ({error.reason})") from None
