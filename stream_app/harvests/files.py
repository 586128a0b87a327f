"""Reads and validates the records in the files that a command was given."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Final, NamedTuple

from stream_app.files.archives import Unpacker
from stream_app.files.text import Damaged, TextStream, open_file
from stream_app.harvests.formats import recognise
from stream_app.harvests.json_files import JsonSplitter
from stream_app.harvests.raw import BLOCK_BYTES, TRUNCATED, RawRecord
from stream_app.harvests.sources import Skipped, is_pipe, sources_at, text_of
from stream_app.records.parsing import Record
from stream_app.records.refusal import Code, Refusal
from stream_app.records.shapes import Shape
from stream_app.records.spreadsheets import spoiled_fields

Say = Callable[[str], None]

_MAX_REPORTS: Final = 100
_ENCODING_HINT: Final = ". If the file has another encoding, name it with --encoding."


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
        self._unpacker = Unpacker()
        self.gaps = 0
        """The exports that are truncated, and the skipped files that may hold records."""
        self._sources = [
            each for path in paths for each in sources_at(path, encoding, self._unpacker, self._skip)
        ]
        for sheet, names_a_work in self._unpacker.hidden_sheets.items():
            self._skip(Skipped(f"{sheet} is hidden.", may_hold_records=names_a_work))
        self._shapes_seen: set[Shape] = set()
        files = [source.path for source in self._sources]
        self.total_bytes = None if any(map(is_pipe, files)) else sum(Path(f).stat().st_size for f in files)
        self.bytes_read = self.records = self.refused = self._reports = 0
        self.finished = False

    @property
    def was_cut_short(self) -> bool:
        """Whether files are left unpublished. A pipe may have no end, so stopping in one does not count."""
        return not self.finished and self.total_bytes is not None

    def batches(self) -> Iterator[FileBatch]:
        """Read the files in order. This counts and reports nothing, so it may run in another thread."""
        for source in self._sources:
            with open_file(source.path) as file:
                stream = text_of(source, file, BLOCK_BYTES, self._encoding)
                counted, warned, breaks = 0, set[str](), 0
                for found in _split(stream, source.name):
                    records = [each for each in found if isinstance(each, RawRecord)]
                    if source.workbook:  # Name its rows, which a line break in a cell does not end.
                        for raw in records:
                            raw.line, breaks, raw.extra_lines = raw.line - breaks, breaks + raw.extra_lines, 0
                    news = [
                        *dict.fromkeys(each for each in found if isinstance(each, str) and each not in warned)
                    ]
                    yield FileBatch(source.name, records, news, stream.bytes_read - counted)
                    warned.update(news)
                    counted = stream.bytes_read

    def validate(self, batch: FileBatch) -> Iterator[tuple[RawRecord, Record | Refusal]]:
        """Yield each record of a batch with its parsed form, or with its refusal, which is also reported."""
        self.bytes_read += batch.bytes_read
        self.records += len(batch.records)
        self.gaps += TRUNCATED in batch.warnings
        for warning in batch.warnings:
            self._warn(f"{batch.source}: {warning}")
        for raw in batch.records:
            try:
                record = raw.parse()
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
            for field, error in spoiled_fields(record.work):
                self.report(batch, raw, f"warning: {field} is {error}, which a spreadsheet put for the text.")
            yield raw, record

    def report(self, batch: FileBatch, raw: RawRecord, problem: str) -> None:
        """Report a record's problem with its file and line, unless too many have been reported."""
        self._reports += 1
        if self._reports <= _MAX_REPORTS:
            self._warn(f"{batch.source}:{raw.place}: {problem}")
        elif self._reports == _MAX_REPORTS + 1:
            self._warn("Further problems are not listed.")

    def _skip(self, skipped: Skipped) -> None:
        self.gaps += skipped.may_hold_records
        tell = self._warn if skipped.may_hold_records else self._inform
        tell(f"Skipped: {skipped.why}")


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
    has_abstract = not first.lacks("abstract")  # No shape has it, unless somebody added it.
    *most, last = shape.lacks if has_abstract else ("abstract", *shape.lacks)
    return (
        f"{source} is {shape.name}, which lacks {', '.join(most)} and {last}. "
        "No rule sees those fields, and a known work that is published from it loses them."
    )
