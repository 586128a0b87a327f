"""Finds the files that a command was given, tells their format, and reads and validates their records."""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Final, NamedTuple, NoReturn

from stream_app.errors import Failure
from stream_app.ingest.csv_files import CsvSplitter, find_header, known_columns
from stream_app.ingest.json_files import JsonSplitter
from stream_app.ingest.raw import RawRecord
from stream_app.ingest.text import STANDARD_INPUT, Damaged, TextStream, open_file
from stream_app.records.parsing import Record, parse_record
from stream_app.records.refusal import Code, Refusal
from stream_app.records.shapes import Shape

JSON_START: Final = re.compile(rb"(?:\xef\xbb\xbf)?[\s\x1e]*(?:\{|\[\s*+(?:\{|\]?\s*$))")

_BLOCK_BYTES: Final = 2**20
_START_BYTES: Final = 2**16  # How far into a file we look for its first record or header.
_MAX_REPORTS: Final = 100
_ENCODING_HINT: Final = ". If the file has another encoding, name it with --encoding."
_HIDDEN: Final = (".", "~$", "__MACOSX")
_CSV_ROW: Final = re.compile(rb'(?:\xef\xbb\xbf)?"?W\d+"?[,;\t]')
_OTHER_FORMATS: Final = {
    "a zip archive or a workbook. Unpack it, or save it as CSV": re.compile(rb"PK\x03\x04"),
    "an Excel workbook. Save it as CSV": re.compile(rb"\xd0\xcf\x11\xe0"),
    "a tar archive. Unpack it, and give its folder": re.compile(rb"(?s).{257}ustar[ \0]"),
    "compressed, but not with gzip. Unpack it": re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf"),
    "a Parquet file. Save it as JSON Lines": re.compile(rb"PAR1\x15"),
    "a web page. Download the export again": re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html)"),
}


Splitter = JsonSplitter | CsvSplitter
Say = Callable[[str], None]


class FileBatch(NamedTuple):
    """The records and new warnings that one read of a file completed."""

    source: str
    records: list[RawRecord]
    warnings: list[str]
    bytes_read: int


class FileReading:
    """One pass over a command's files, which counts their records and reports the bad ones to `warn`.

    Raises `Failure` at once if any file cannot be read, so that nothing is published in that case.
    """

    def __init__(self, paths: Sequence[str], encoding: str | None, *, warn: Say, inform: Say) -> None:
        self._encoding, self._warn, self._inform = encoding, warn, inform
        self._files = [file for path in paths for file in _files_at(path, encoding, warn)]
        self._shapes_seen: set[Shape] = set()
        has_pipe = any(map(_is_pipe, self._files))
        self.total_bytes = None if has_pipe else sum(Path(file).stat().st_size for file in self._files)
        self.bytes_read = self.records = self.refused = self._reports = 0
        self.finished = False

    @property
    def was_cut_short(self) -> bool:
        """Whether files are left unpublished. A pipe may have no end, so stopping in one does not count."""
        return not self.finished and self.total_bytes is not None

    def batches(self) -> Iterator[FileBatch]:
        """Read the files in order. This counts and reports nothing, so it may run in another thread."""
        for path in self._files:
            source = "standard input" if path == STANDARD_INPUT else path
            with open_file(path) as file:
                stream, counted, warned = TextStream(file, _BLOCK_BYTES, self._encoding), 0, set[str]()
                for found in _split(stream, source):
                    records = [each for each in found if isinstance(each, RawRecord)]
                    warnings = [each for each in found if isinstance(each, str) and each not in warned]
                    yield FileBatch(source, records, [*dict.fromkeys(warnings)], stream.bytes_read - counted)
                    warned.update(warnings)
                    counted = stream.bytes_read

    def validate(self, batch: FileBatch) -> Iterator[tuple[RawRecord, Record | Refusal]]:
        """Yield each record of a batch with its parsed form, or with its refusal, which is also reported."""
        self.bytes_read += batch.bytes_read
        self.records += len(batch.records)
        for warning in batch.warnings:
            self._warn(f"{batch.source}: {warning}")
        for raw in batch.records:
            try:
                if raw.problem:
                    raise raw.problem
                record = parse_record(raw.value)
            except Refusal as refusal:
                self.refused += 1
                is_undecodable = refusal.code is Code.NOT_JSON and "UTF-8" in refusal.message
                hint = _ENCODING_HINT if is_undecodable and not self._encoding else ""
                self.report(batch, raw, f"{refusal.code}: {refusal.message}{hint}")
                yield raw, refusal
                continue
            if raw.shape and raw.shape not in self._shapes_seen:
                self._shapes_seen.add(raw.shape)
                self._inform(_what_it_lacks(batch.source, raw.shape, record))
            yield raw, record

    def report(self, batch: FileBatch, raw: RawRecord, problem: str) -> None:
        """Report a record's problem with its file and line, unless too many have been reported."""
        self._reports += 1
        if self._reports <= _MAX_REPORTS:
            self._warn(f"{batch.source}:{raw.place}: {problem}")
        elif self._reports == _MAX_REPORTS + 1:
            self._warn("Further refusals are counted, but not listed.")


class OtherFormat(Failure):
    """The file is in a format that we recognise but cannot read."""


def recognise(blocks: Iterator[bytes], source: str) -> tuple[bytes, Splitter | None]:
    """Read just enough to tell a file's format. Returns those bytes, and a splitter if they show records."""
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
        if (opening := JSON_START.match(line)) and (is_whole or opening.group().endswith(b"{")):
            return JsonSplitter()
        if is_whole and (header := find_header(line)):
            if header.repeated:
                raise OtherFormat(f"{source}:{number}: two columns are named {header.repeated}. Delete one.")
            return CsvSplitter(header, header_line=number)
    if complete and any(_CSV_ROW.match(line) or len(known_columns(line)) > 1 for line in lines):
        raise OtherFormat(f"{source} looks like CSV, but has no header with a column named id.")
    return None


def _split(stream: TextStream, source: str) -> Iterator[list[RawRecord | str]]:
    """Yield the records and warnings of each block. Damage ends the file with one refused record."""
    damage: Damaged | None = None

    def until_damaged() -> Iterator[bytes]:
        nonlocal damage
        try:
            yield from stream
        except Damaged as cause:
            damage = cause

    blocks = until_damaged()
    start, splitter = recognise(blocks, source)
    splitter = splitter or JsonSplitter()  # An unknown format is refused line by line, with the cause.
    for block in itertools.chain([start], blocks):
        yield list(splitter.feed(block, final=False))
    # A named encoding stops right at the bad byte, and the half of a CSV row before it could look whole.
    if not (damage and stream.named_encoding) and (last := list(splitter.feed(b"", final=True))):
        yield last
    if damage:
        problem = Refusal(Code.NOT_JSON, f"{damage}, so the rest of the file cannot be read")
        yield [RawRecord(splitter.line, b"", problem=problem)]


def _what_it_lacks(source: str, shape: Shape, first: Record) -> str:
    has_abstract = "abstract" in first.work.model_fields_set  # No shape has it, unless somebody added it.
    *most, last = shape.lacks if has_abstract else ("abstract", *shape.lacks)
    return (
        f"{source} is {shape.name}, which lacks {', '.join(most)} and {last}. "
        "No rule sees those fields, and a known work that is published from it loses them."
    )


def _files_at(path: str, encoding: str | None, warn: Say) -> list[str]:
    """Check a file, or list the files of records in a folder. Raises `Failure` for what cannot be read."""
    if path == STANDARD_INPUT or not Path(path).is_dir():
        if not _is_pipe(path):
            _shows_records(path, encoding)  # Raises if the file is unreadable or in another format.
        return [path]
    files = []
    for file in sorted(_visible_files_in(path), key=_natural_order):
        try:
            if not _is_pipe(file) and _shows_records(file, encoding):
                files.append(file)
            else:
                warn(f"Skipped: {file} holds no records.")
        except OtherFormat as problem:
            warn(f"Skipped: {problem}")
    if not files:
        raise Failure(f"The folder {path} has no files of records.")
    return files


def _shows_records(path: str, encoding: str | None) -> bool:
    with open_file(path) as file:
        position = file.tell()
        try:
            _, splitter = recognise(iter(TextStream(file, 2**12, encoding)), path)
            return splitter is not None
        except Damaged:
            return True  # The damage is reported when the file is read.
        finally:
            file.seek(position)  # On some systems, each opening of /dev/stdin shares one position.


def _visible_files_in(folder: str) -> Iterator[str]:
    def fail(error: OSError) -> NoReturn:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        yield from (str(Path(parent, name)) for name in names if not name.startswith(_HIDDEN))


def _natural_order(path: str) -> str:
    """Sort page-2 before page-10. The order matters, since the later of two versions of a work wins."""
    return re.sub(r"[0-9]+", lambda digits: digits.group().zfill(20), path) + "\0" + path


def _is_pipe(path: str) -> bool:
    """Whether the path can be read only once."""
    return path == STANDARD_INPUT or Path(path).is_fifo() or Path(path).is_char_device()
