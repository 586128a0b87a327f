"""Opens a user's file, and turns its bytes into UTF-8 text, whatever their compression and encoding."""

import codecs
import itertools
import json
import select
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Final

from stream_app.errors import Failure

STANDARD_INPUT: Final = "-"

_MAX_TEXT_BYTES: Final = 2**20
_LINGER_SECONDS: Final = 0.2
_GZIP_MAGIC: Final = b"\x1f\x8b"
_GZIP_FRAMING: Final = 16 + zlib.MAX_WBITS


class Damaged(Exception):
    """The file cannot be unpacked or decoded from here on."""


class TextStream:
    """A file's content as blocks of UTF-8. Iterating may raise `Damaged`.

    A block is whatever has arrived, so a slow pipe is not held up. If no `encoding` is named, a file
    that is not UTF-16 or UTF-32 passes unchecked, so that each record can be judged by itself.
    """

    def __init__(self, file: BinaryIO, block_bytes: int, encoding: str | None) -> None:
        self._file, self._block_bytes, self.named_encoding = file, block_bytes, encoding
        self.bytes_read = 0

    def __iter__(self) -> Iterator[bytes]:
        start, blocks = _peek(iter(self._read, b""))
        if start.startswith(_GZIP_MAGIC):
            start, blocks = _peek(self._unzipped(blocks))
        encoding = self.named_encoding or _detect_wide_encoding(start)
        yield from self._as_utf8(blocks, encoding) if encoding else blocks

    def _read(self) -> bytes:
        """Read one block. A pipe gets a moment to fill it, which spares round trips to Kafka."""
        parts = [self._file.read(self._block_bytes)]
        size, deadline = len(parts[0]), time.monotonic() + _LINGER_SECONDS
        while parts[-1] and size < self._block_bytes and not self._file.isatty():
            left = deadline - time.monotonic()
            if left <= 0 or not any(select.select([self._file], [], [], left)):
                break
            parts.append(self._file.read(self._block_bytes - size))
            size += len(parts[-1])
        self.bytes_read += size
        return b"".join(parts)

    def _unzipped(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        # Not `gzip.GzipFile`: on a pipe, even its `read1` holds back a member that has arrived whole
        # until more input comes, and it fails if a read ends inside a member's magic number.
        member = zlib.decompressobj(_GZIP_FRAMING)
        try:
            for packed in blocks:
                while not member.eof or (packed := packed.lstrip(b"\0")):
                    if member.eof:  # Several gzip files were joined.
                        member = zlib.decompressobj(_GZIP_FRAMING)
                    if data := member.decompress(packed, self._block_bytes):
                        yield data
                    packed = member.unused_data if member.eof else member.unconsumed_tail
                    if not data and not packed:
                        break
        except zlib.error as error:
            raise Damaged(f"the gzip data is damaged ({str(error).split(': ')[-1]})") from None
        if not member.eof:
            raise Damaged("the gzip data is cut off")

    def _as_utf8(self, blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            for block in itertools.chain(filter(None, blocks), [b""]):
                _, state = decoder.getstate()
                try:
                    if text := decoder.decode(block, final=not block):
                        yield text.encode()
                except UnicodeDecodeError as error:
                    if self.named_encoding:  # Read up to the bad byte, so that its line is the one reported.
                        decoder.setstate((b"", state))
                        yield decoder.decode(error.object[: error.start]).encode()
                    raise
        except UnicodeError as error:
            problem = f"the {encoding.upper()} text is damaged ({getattr(error, 'reason', error)})"
            raise Damaged(f"{problem} or needs another --encoding") from None


def open_file(path: str | Path) -> BinaryIO:
    """Open a file or standard input, unbuffered so that a pipe's reads do not wait. Raises `Failure`."""
    try:
        if path == STANDARD_INPUT:
            return open(0, "rb", buffering=0, closefd=False)
        return Path(path).open("rb", buffering=0)
    except OSError as error:
        raise Failure(f"Cannot read {path}: {(error.strerror or str(error)).lower()}.") from None


def read_text(path: Path) -> str:
    """Read a small settings file. Settings are ASCII, so undecodable bytes are replaced, not refused."""
    data = b""
    with open_file(path) as file:
        while more := file.read(_MAX_TEXT_BYTES):
            data += more
            if len(data) > _MAX_TEXT_BYTES:
                raise Failure(f"{path} is over the limit of {_MAX_TEXT_BYTES:,} bytes for a settings file.")
    text = data.decode(_detect_wide_encoding(data) or "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def lines_of(blocks: Iterable[bytes], part_bytes: int) -> Iterator[str]:
    """Yield lines, and one of over `part_bytes` in parts. A byte that cannot be decoded becomes U+FFFD."""
    unfinished = b""
    for block in itertools.chain(blocks, [b""]):
        lines = (unfinished + block).splitlines(keepends=True)
        unfinished = lines.pop() if block and len(lines[-1]) < part_bytes else b""
        for line in lines:
            line = line.removeprefix(codecs.BOM_UTF8)
            yield (from_windows_1252(line) or line).decode(errors="replace")


def from_windows_1252(record: bytes) -> bytes | None:
    """Convert a record from Windows-1252 to UTF-8. Returns None if it is UTF-8, whole or damaged."""
    # charset-normalizer and chardet take damaged UTF-8 for Windows-1252, and silently garble it. They
    # also guess once for a file, though joined files may differ in encoding.
    try:
        record.decode()
        return None
    except UnicodeDecodeError:
        valid = record.decode(errors="ignore")
    stray_bytes = len(record) - len(valid.encode())
    valid_accents = len(valid) - len(valid.encode("ascii", errors="ignore"))
    try:
        return record.decode("cp1252").encode() if stray_bytes > valid_accents else None
    except UnicodeDecodeError:
        return None


def _detect_wide_encoding(start: bytes) -> str | None:
    """Tell UTF-16 or UTF-32 from a file's first four bytes. Returns None for any other encoding."""
    # Not charset-normalizer, which gets the byte order of a short start wrong, and misses a cut file.
    encoding = json.detect_encoding(start)
    if encoding in ("utf-16-le", "utf-16-be"):
        # With no byte order mark, the second character must agree: one zero may be damage in UTF-8.
        second = start[2:4]
        return encoding if any(second) and json.detect_encoding(second) == encoding else None
    return encoding if encoding in ("utf-16", "utf-32") else None


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the first four bytes, which are enough for any signature, and still all the blocks."""
    start = b""
    while len(start) < 4 and (more := next(blocks, b"")):
        start += more
    return start[:4], itertools.chain([start], blocks)
