"""Turns a file's bytes into text, whatever their compression, encoding and line ends."""

import codecs
import gzip
import io
import itertools
import re
import select
import time
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Final

from stream_app.errors import Failure
from stream_app.files.sources import InputFile

BLOCK_BYTES: Final = 2**18  # A splitter scans an unfinished record again for each block, so not smaller.

_MAX_SETTINGS_BYTES: Final = 2**20
_LINGER_SECONDS: Final = 0.2
_ENCODINGS: Final = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_ASCII: Final = re.compile(rb"[\0\x80-\xff]")  # A zero is half of an ASCII character in UTF-16.
# Short, since one damaged byte in the sample would make a whole file of UTF-8 look like Windows-1252.
_SAMPLE_BYTES: Final = 256
_OTHER_FORMATS: Final = {
    "a zip archive or a workbook, in a pipe or another archive. Give it as a file": rb"PK\x03\x04",
    "an old or encrypted Excel workbook. Save it as xlsx or CSV": rb"\xd0\xcf\x11\xe0",
    "a tar archive. Unpack it, and give its folder": rb"(?s).{257}ustar[ \0]",
    "compressed, but not with gzip. Unpack it": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf",
    "a Parquet file. Save it as JSON Lines": rb"PAR1\x15",
    "a web page. Download the export again": rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html)",
}


class UnsupportedFormat(Failure):
    """The file is in a format that we recognise but do not read."""


class DamagedText(Exception):
    """The file cannot be unpacked or decoded from here on."""


class Undecodable(DamagedText):
    """The file has bytes that do not fit its encoding."""


class TextFile:
    """A file's text, which is read once and in constant memory. Its encoding is detected unless named."""

    def __init__(self, file: InputFile, encoding: str | None) -> None:
        self._file = file
        self.encoding = "utf-8" if file.workbook else encoding  # We wrote the sheet ourselves.
        self.position = 0  # In the file on disk. It stays 0 in a pipe.
        self.unpacked_bytes = 0

    def blocks(self) -> Generator[str]:
        """Yield the text as it arrives, with LF for every line end.

        Raises `UnsupportedFormat` at once, or `DamagedText` after all the text before the damage.
        """
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            for text in self._decoded(self._unpacked()):
                yield newlines.decode(text)
        except DamagedText:
            yield newlines.decode("", final=True)
            raise
        yield newlines.decode("", final=True)

    def _unpacked(self) -> Iterator[bytes]:
        with self._file.open() as raw, io.BufferedReader(raw) as packed:
            start = None if self._file.is_pipe else raw.tell()
            try:
                for block in _blocks_of(packed):
                    if not self.unpacked_bytes:
                        _refuse_other_formats(block, self._file.name)
                    self.unpacked_bytes += len(block)
                    self.position = 0 if start is None else raw.tell()
                    yield block
            finally:
                if start is not None:
                    raw.seek(start)  # On some systems, each opening of /dev/stdin shares one position.

    def _decoded(self, blocks: Iterator[bytes]) -> Iterator[str]:
        if self.encoding is None:
            # ASCII is the same in UTF-8 and Windows-1252, so the choice waits for the first other byte.
            for block in blocks:
                if not block.isascii() or b"\0" in block:
                    break
                yield block.decode("ascii")
            else:
                return
            while len(sample := _sample_of(block)) < _SAMPLE_BYTES and not sample[-1:].isascii():
                if not (more := next(blocks, b"")):  # Or the sample might be half a character.
                    break
                block += more
            self.encoding = _detected_encoding(sample)
            blocks = itertools.chain([block], blocks)
        yield from _decode(blocks, self.encoding)


def read_text(path: Path) -> str:
    """Read a small settings file. Raises `Failure`."""
    file = TextFile(InputFile(str(path.absolute()), str(path)), None)
    text = ""
    try:
        for block in file.blocks():
            if file.unpacked_bytes > _MAX_SETTINGS_BYTES:
                limit = f"{_MAX_SETTINGS_BYTES:,} bytes"
                raise Failure(f"{path} is over the limit of {limit} for a settings file.")
            text += block
    except DamagedText as damage:
        line = text.count("\n") + 1
        raise Failure(f"{path}:{line}: {damage}. Save the file as UTF-8.") from None
    return text


def _blocks_of(file: "io.BufferedReader[io.FileIO]") -> Iterator[bytes]:
    """Yield a file's bytes, without gzip. A pipe gets a moment to fill a block, which spares round trips."""
    if not (start := file.peek(1)):
        return
    stream = gzip.GzipFile(fileobj=file) if start[0] == 0x1F else file
    block = b""
    deadline = 0.0
    try:
        while part := stream.read1(BLOCK_BYTES - len(block)):
            if not block:
                deadline = time.monotonic() + _LINGER_SECONDS
            block += part
            left = deadline - time.monotonic()
            if len(block) == BLOCK_BYTES or left <= 0 or not any(select.select([file], [], [], left)):
                yield block
                block = b""
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        yield from filter(None, [block])
        problem = "cut off" if isinstance(error, EOFError) else f"damaged ({error})"
        raise DamagedText(f"the gzip data is {problem}") from None
    yield from filter(None, [block])


def _refuse_other_formats(start: bytes, name: str) -> None:
    for description, signature in _OTHER_FORMATS.items():
        if re.match(signature, start):
            raise UnsupportedFormat(f"{name} is {description}.")


def _sample_of(block: bytes) -> bytes:
    """The bytes from the first that is not ASCII. They start at an even place, as UTF-16 characters do."""
    first = _NOT_ASCII.search(block)
    start = first.start() // 2 * 2 if first else 0
    return block[start : start + _SAMPLE_BYTES]


def _detected_encoding(sample: bytes) -> str:
    import chardet  # It would slow every command's start.

    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"


def _decode(blocks: Iterator[bytes], encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    for block in itertools.chain(blocks, [b""]):
        _, state = decoder.getstate()
        try:
            text = decoder.decode(block, final=not block)
            if encoding not in _ENCODINGS:
                text.encode()  # A codec such as UTF-7 lets half a surrogate pair through.
            yield text
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                decoder.setstate((b"", state))
                yield decoder.decode(error.object[: error.start])
            name = encoding.upper().removesuffix("-SIG")
            raise Undecodable(f"the {name} text is damaged ({getattr(error, 'reason', error)})") from None
