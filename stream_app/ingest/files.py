"""The records of files and standard input, a chunk at a time."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NoReturn

from stream_app.errors import Failure
from stream_app.ingest.csv_files import CsvSplitter, find_header, known_columns
from stream_app.ingest.json_files import JsonSplitter
from stream_app.ingest.shapes import Notice, Span, Splitter
from stream_app.ingest.text import STANDARD_INPUT, Damaged, Stream, open_file
from stream_app.records.refusal import Code, Refusal

_BLOCK_BYTES: Final = 2**20


@dataclass(frozen=True)
class Chunk:
    """The records that one read completed."""

    source: str
    spans: list[Span]
    notices: list[Notice]
    bytes_read: int


def read_chunks(files: Sequence[str]) -> Iterator[Chunk]:
    for path in files:
        source = "standard input" if path == STANDARD_INPUT else path
        with open_file(path) as file:
            stream, counted, told = Stream(file, _BLOCK_BYTES), 0, set[Notice]()
            for found in _split(stream, source):
                notices = dict.fromkeys(each for each in found if type(each) is Notice and each not in told)
                spans = [each for each in found if type(each) is Span]
                yield Chunk(source, spans, list(notices), stream.bytes_read - counted)
                told.update(notices)
                counted = stream.bytes_read


def _split(stream: Stream, source: str) -> Iterator[list[Span | Notice]]:
    damage: list[Damaged] = []
    blocks = _until_damaged(stream, damage)
    start, splitter = recognise(blocks, source)
    splitter = splitter or JsonSplitter()  # Which refuses each line, with the cause.
    for block in itertools.chain([start], blocks):
        yield list(splitter.feed(block, final=False))
    if last := list(splitter.feed(b"", final=True)):
        yield last
    for cause in damage:
        problem = Refusal(Code.NOT_JSON, f"{cause}, so the rest of the file cannot be read")
        yield [Span(splitter.line, b"", problem=problem)]


def _until_damaged(stream: Stream, damage: list[Damaged]) -> Iterator[bytes]:
    try:
        yield from stream
    except Damaged as cause:
        damage.append(cause)


# The files behind a command's arguments, checked before any of them is used.

_HIDDEN: Final = (".", "~$", "__MACOSX")


def find_files(paths: Sequence[str], on_skip: Callable[[str], None]) -> Iterator[str]:
    """With each folder's files of records in its place. Raises `Failure` for what cannot be read."""
    for path in paths:
        if path != STANDARD_INPUT and Path(path).is_dir():
            if not (found := list(_record_files_in(path, on_skip))):
                raise Failure(f"The folder {path} has no files of records.")
            yield from found
        else:
            if not _is_pipe(path):
                _shows_records(path)
            yield path


def total_size(files: Sequence[str]) -> int | None:
    """None if any is a pipe."""
    return None if any(map(_is_pipe, files)) else sum(Path(file).stat().st_size for file in files)


def _shows_records(path: str) -> bool:
    with open_file(path) as file:
        start = file.tell()
        try:
            return recognise(iter(Stream(file, 2**12)), path)[1] is not None
        except Damaged:
            return True  # It is reported when the file's turn comes.
        finally:
            file.seek(start)  # On some systems, each opening of /dev/stdin shares one position.


def _record_files_in(folder: str, on_skip: Callable[[str], None]) -> Iterator[str]:
    def fail(error: OSError) -> NoReturn:
        raise error

    found = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        found += [str(Path(parent, name)) for name in names if not name.startswith(_HIDDEN)]
    for path in sorted(found, key=_counting_order):
        try:
            if not _is_pipe(path) and _shows_records(path):
                yield path
            else:
                on_skip(f"{path} holds no records.")
        except OtherFormat as problem:
            on_skip(str(problem))


def _counting_order(path: str) -> str:
    """page-2 before page-10: of two versions of a work, the later one wins."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path) + "\0" + path


def _is_pipe(path: str) -> bool:
    """Or anything else that can be read only once."""
    return path == STANDARD_INPUT or Path(path).is_fifo() or Path(path).is_char_device()


# Telling JSON from CSV by a file's start, and naming what is neither.

_START_BYTES: Final = 2**16  # A title above the header may be this long.

JSON_START: Final = re.compile(rb"(?:\xef\xbb\xbf)?[\s\x1e]*(?:\{|\[\s*+(?:\{|\]?\s*$))")
_CSV_ROW: Final = re.compile(rb'(?:\xef\xbb\xbf)?"?W\d+"?[,;\t]')
_OTHER_FORMATS: Final = {
    "a zip archive or a workbook. Unpack it, or save it as CSV": re.compile(rb"PK\x03\x04"),
    "an Excel workbook. Save it as CSV": re.compile(rb"\xd0\xcf\x11\xe0"),
    "a tar archive. Unpack it, and give its folder": re.compile(rb"(?s).{257}ustar[ \0]"),
    "compressed, but not with gzip. Unpack it": re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf"),
    "a Parquet file. Save it as JSON Lines": re.compile(rb"PAR1\x15"),
    "a web page. Download the export again": re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html)"),
}


class OtherFormat(Failure):
    """A form that is known, but cannot be read."""


def recognise(blocks: Iterator[bytes], source: str) -> tuple[bytes, Splitter | None]:
    """Reads no more than it takes to tell, and returns what it read. No splitter: it shows no records."""
    start = b""
    while len(start) < _START_BYTES and (block := next(blocks, None)) is not None:
        start += block
        if splitter := _splitter_for(start, source, complete=False):
            return start, splitter
    return start, _splitter_for(start, source, complete=True)


def _splitter_for(start: bytes, source: str, *, complete: bool) -> Splitter | None:
    for name, signature in _OTHER_FORMATS.items():
        if signature.match(start):
            raise OtherFormat(f"{source} is {name}.")
    lines = start[:_START_BYTES].splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        is_whole = complete or line.endswith((b"\r", b"\n"))
        if (opening := JSON_START.match(line)) and (is_whole or opening[0].endswith(b"{")):
            return JsonSplitter()
        if is_whole and (header := find_header(line)):
            if header.repeated:
                raise OtherFormat(f"{source}:{number}: two columns are named {header.repeated}. Delete one.")
            return CsvSplitter(header, first_line=number)
    if complete and any(_CSV_ROW.match(line) or len(known_columns(line)) > 1 for line in lines):
        raise OtherFormat(f"{source} looks like CSV, but has no header with a column named id.")
    return None
