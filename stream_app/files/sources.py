"""Records from files and standard input, in constant memory."""

import codecs
import re
import select
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Final

from stream_app.errors import Failure
from stream_app.files.json_values import JsonSplitter, Span
from stream_app.files.text import STANDARD_INPUT, encoding_of, open_file
from stream_app.records.parsing import Record, parse_record

_READ_BYTES: Final = 2**20
_LINGER_SECONDS: Final = 0.2
_OTHER_FORMATS: Final = {
    "a gzip file": re.compile(rb"\x1f\x8b"),
    "a zip file or a spreadsheet": re.compile(rb"PK\x03\x04"),
    "a CSV file": re.compile(rb'(?:\xef\xbb\xbf)?"?id"?[,;\t]', re.IGNORECASE),
}


@dataclass(frozen=True)
class Chunk:
    """The records that one read completed. It is whatever has arrived, so a slow pipe is not held up."""

    source: str
    spans: list[Span]
    bytes_read: int


def total_size(paths: Sequence[str]) -> int | None:
    """None if any is a pipe. Raises `Failure` for a file that cannot be read, before any other is used."""
    sizes: list[int | None] = []
    for path in paths:
        if path == STANDARD_INPUT or Path(path).is_fifo():
            sizes.append(None)
        else:
            with open_file(path) as file:
                sizes.append(Path(path).stat().st_size)
                if file.seekable():
                    _refuse_other_formats(file.read(16), path)
    return None if None in sizes else sum(filter(None, sizes))


def read_chunks(paths: Sequence[str]) -> Iterator[Chunk]:
    for path in paths:
        with open_file(path) as file:
            yield from _chunks_of(file, "standard input" if path == STANDARD_INPUT else path)


def parse_span(span: Span) -> Record:
    if span.problem:
        raise span.problem
    return parse_record(span.value)


def _chunks_of(file: BinaryIO, source: str) -> Iterator[Chunk]:
    data = _read(file)
    while 0 < len(data) < 4 and (more := _read(file)):
        data += more
    _refuse_other_formats(data, source)
    encoding = encoding_of(data)
    decoder = codecs.getincrementaldecoder(encoding)("strict" if encoding == "utf-16" else "surrogateescape")
    splitter = JsonSplitter()
    while True:
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            raise Failure(f"{source} starts as UTF-16, but is damaged: {error.reason}.") from None
        yield Chunk(source, splitter.feed(text, final=not data), len(data))
        if not data:
            return
        data = _read(file)


def _read(file: BinaryIO) -> bytes:
    """A pipe gives a few records at a time. Waiting a moment for more spares a round trip for each."""
    parts = [file.read(_READ_BYTES)]
    size, deadline = len(parts[0]), time.monotonic() + _LINGER_SECONDS
    while parts[-1] and size < _READ_BYTES and not file.isatty():
        left = deadline - time.monotonic()
        if left <= 0 or not select.select([file], [], [], left)[0]:
            break
        parts.append(file.read(_READ_BYTES - size))
        size += len(parts[-1])
    return b"".join(parts)


def _refuse_other_formats(start: bytes, source: str) -> None:
    for name, signature in _OTHER_FORMATS.items():
        if signature.match(start):
            raise Failure(f"{source} is {name}. Records are read from JSON and JSON Lines.")
