"""A file's content in blocks, with gzip and UTF-16 undone."""

import codecs
import itertools
import select
import time
import zlib
from collections.abc import Iterator
from typing import BinaryIO, Final

from stream_app.files.text import encoding_of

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
