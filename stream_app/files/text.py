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
_ASCII: Final = bytes(range(128))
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


class TextFile:
    """A file's text, which is read once and in constant memory. Its encoding is detected unless named."""

    def __init__(self, file: InputFile, encoding: str | None, hint: str = "") -> None:
        """`hint` ends the description of bytes that do not fit the encoding."""
        self._file = file
        self._hint = hint
        self.encoding = "utf-8" if file.workbook else encoding  # We wrote the sheet ourselves.
        self.position = 0  # In the file on disk. It stays 0 in a pipe.
        self.unpacked_bytes = 0
        self.damage: str | None = None  # Why the text ends early.

    def blocks(self) -> Generator[str]:
        """Yield the text up to any damage, with LF for every line end. Raises `UnsupportedFormat` at once."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        try:
            yield from map(newlines.decode, self._decoded(self._unpacked()))
        except EOFError:
            self.damage = "the gzip data is cut off"
        except (gzip.BadGzipFile, zlib.error) as error:
            self.damage = f"the gzip data is damaged ({error})"
        except UnicodeError as error:
            name = str(self.encoding).upper().removesuffix("-SIG")
            self.damage = f"the {name} text is damaged ({getattr(error, 'reason', error)}){self._hint}"
        yield newlines.decode("", final=True)

    def _unpacked(self) -> Iterator[bytes]:
        with self._file.open() as file:
            for block in filter(None, _blocks_of(file)):
                for description, signature in _OTHER_FORMATS.items():
                    if not self.unpacked_bytes and re.match(signature, block):
                        raise UnsupportedFormat(f"{self._file.name} is {description}.")
                self.unpacked_bytes += len(block)
                self.position = 0 if self._file.is_pipe else file.tell()
                yield block

    def _decoded(self, blocks: Iterator[bytes]) -> Iterator[str]:
        block = next(blocks, b"")
        is_wide = b"\0" in block[:2]  # As in UTF-16 with no byte order mark.
        # ASCII is the same in UTF-8 and Windows-1252, so the choice waits for the first other byte.
        while not self.encoding and block and block.isascii() and not is_wide:
            yield block.decode("ascii")
            block = next(blocks, b"")
        if block:
            if not self.encoding:
                # From the last ASCII byte, so that only the file's first bytes can be a byte order mark.
                start = 0 if is_wide else max(len(block) - len(block.lstrip(_ASCII)) - 1, 0)
                block, self.encoding = _detect(block, blocks, start)
            yield from _decode(itertools.chain([block], blocks), self.encoding)


def read_text(path: Path) -> str:
    """Read a small settings file. Raises `Failure`."""
    file = TextFile(InputFile(str(path.absolute()), str(path)), None)
    text = ""
    for block in file.blocks():
        if file.unpacked_bytes > _MAX_SETTINGS_BYTES:
            raise Failure(f"{path} is over the limit of {_MAX_SETTINGS_BYTES:,} bytes for a settings file.")
        text += block
    if file.damage:
        line = text.count("\n") + 1
        raise Failure(f"{path}:{line}: {file.damage}. Save the file as UTF-8.")
    return text


def _blocks_of(file: "io.BufferedReader[io.FileIO]") -> Iterator[bytes]:
    """Yield a file's bytes in blocks, gunzipped if need be. On a pipe, wait briefly for a block to fill."""
    stream = gzip.GzipFile(fileobj=file) if file.peek(1).startswith(b"\x1f") else file
    block = b""
    try:
        while part := stream.read1(BLOCK_BYTES - len(block)):
            if not block:
                deadline = time.monotonic() + _LINGER_SECONDS
            block += part
            left = deadline - time.monotonic()
            if len(block) == BLOCK_BYTES or left <= 0 or not any(select.select([file], [], [], left)):
                yield block
                block = b""
    except (EOFError, gzip.BadGzipFile, zlib.error):
        yield block
        raise
    yield block


def _detect(block: bytes, following: Iterator[bytes], start: int) -> tuple[bytes, str]:
    """Find a block's encoding from its bytes at `start`. Also returns the block, which may have grown."""
    import chardet  # It would slow every command's start.

    end = start + _SAMPLE_BYTES
    while len(block) < end and not block[-1:].isascii() and (more := next(following, b"")):
        block += more  # Or the sample might be half a character.
    found = chardet.detect(block[start:end], include_encodings=_ENCODINGS, compat_names=False)
    return block, found["encoding"] or "utf-8"


def _decode(blocks: Iterator[bytes], encoding: str) -> Iterator[str]:
    """Decode blocks. At bytes that do not fit, yield the text before them and then raise UnicodeError."""
    decoder = codecs.getincrementaldecoder(encoding)()
    for block in itertools.chain(blocks, [b""]):
        _, state = decoder.getstate()
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            decoder.setstate((b"", state))
            yield decoder.decode(error.object[: error.start])
            raise
        if encoding not in _ENCODINGS:
            text.encode()  # A codec such as UTF-7 lets half a surrogate pair through.
        yield text
