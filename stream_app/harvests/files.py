"""Reads and validates the records in the files that a command was given."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final, NamedTuple

from stream_app.files.items import FileNotice, JsonValue, TableHeader, TableRow, UnreadPart
from stream_app.files.reader import FileReader
from stream_app.files.sources import InputFile
from stream_app.files.threads import in_daemon_thread
from stream_app.harvests.csv_export import ExportColumns
from stream_app.harvests.raw import RawRecord, record_of_json
from stream_app.harvests.sources import Memory, RecordFiles, Say, open_records
from stream_app.records.parsing import Record
from stream_app.records.refusal import Code, Refusal, excerpt
from stream_app.records.shapes import Shape
from stream_app.records.spreadsheets import spoiled_fields
from stream_app.triage.wording import listed

_MAX_REPORTS: Final = 100
_ENOUGH_TO_ESTIMATE: Final = 1000
_MAX_COLUMNS_NAMED: Final = 10


class FinishedFile(NamedTuple):
    """A file that has been read as far as it can be."""

    file: InputFile
    parts: list[InputFile]
    records: int = 0
    damage: Mapping[str, str] = {}
    """By a part's path, why its end could not be reached."""


class FileBatch(NamedTuple):
    """The records and new warnings that one read of a file completed. An empty one follows each file."""

    source: str
    records: list[RawRecord]
    warnings: list[str]
    bytes_read: int
    finished: FinishedFile | None = None

    @property
    def is_truncated(self) -> bool:
        """Whether it shows that MétaCan cut the export short."""
        return FileNotice.TRUNCATED.value in self.warnings


class FileReading:
    """One pass over a command's files, which counts their records and reports the bad ones to `warn`.

    Raises `Failure` at once if any file cannot be read, so that nothing is published in that case.
    """

    def __init__(
        self,
        paths: Sequence[str],
        encoding: str | None,
        memory: Memory | None = None,
        *,
        warn: Say,
        inform: Say,
    ) -> None:
        self._encoding = encoding
        self._warn = warn
        self._inform = inform
        self.files = RecordFiles(paths, encoding, memory, warn=warn, inform=inform)
        self._shapes_seen: set[Shape] = set()
        self._reports = 0
        self.bytes_read = 0
        self.records = 0
        self.refused = 0
        self.gaps = self.files.gaps
        """The exports that are truncated, and the skipped files that may hold records."""
        self.finished = False
        files = [part for found in self.files.found for part in found.parts]
        self._file_bytes = sum(Path(file.path).stat().st_size for file in files if not file.is_pipe)
        self.total_bytes = None if any(file.is_pipe for file in files) else self._file_bytes

    @property
    def was_cut_short(self) -> bool:
        """Whether files are left unpublished. A pipe may have no end, so stopping in one does not count."""
        return not self.finished and self.total_bytes is not None

    def batches(self, *, with_pipes: bool = True) -> Iterator[FileBatch]:
        """Read the files in order. This counts and reports nothing, so it may run in another thread."""
        for file, parts in self.files.found:
            if file.is_pipe and not with_pipes:
                continue
            records = 0
            damage = {}
            for part in parts:
                reader = open_records(part, self._encoding)
                problem = None
                for batch in _batches(reader, part):
                    records += sum(1 for raw in batch.records if raw.value)
                    problem = batch.records[-1].problem if batch.records else problem
                    yield batch
                if reader.is_left_unfinished and problem:
                    damage[part.path] = problem.message
            yield FileBatch(file.name, [], [], 0, FinishedFile(file, parts, records, damage))

    def estimate_records(self) -> int:
        """Estimate the records of the files, but not the pipes, from the first few. It reports nothing."""
        records = 0
        size = 0
        for batch in self.batches(with_pipes=False):
            records += len(batch.records)
            size += batch.bytes_read
            if records >= _ENOUGH_TO_ESTIMATE and size:
                return records * self._file_bytes // size
        return records

    async def read(self, *, with_pipes: bool = True) -> AsyncIterator[FileBatch]:
        """Yield the `batches`, without blocking the event loop while a file is read."""
        batches = self.batches(with_pipes=with_pipes)
        while (batch := await in_daemon_thread(lambda: next(batches, None))) is not None:
            yield batch

    def validate(self, batch: FileBatch) -> Iterator[tuple[RawRecord, Record | Refusal]]:
        """Yield each record of a batch with its parsed form, or with its refusal, which is also reported."""
        self.bytes_read += batch.bytes_read
        self.records += len(batch.records)
        self.gaps += batch.is_truncated
        for warning in batch.warnings:
            self._warn(f"{batch.source}: {warning}")
        for raw in batch.records:
            try:
                record = raw.parse()
            except Refusal as refusal:
                self.refused += 1
                self.report(batch, raw, f"{refusal.code}: {refusal.message}")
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


def _batches(reader: FileReader, file: InputFile) -> Iterator[FileBatch]:
    """Convert a file's items to records. Each warning is given once."""
    warned: set[str] = set()
    position = 0
    for items in reader.batches():
        records = []
        warnings = []
        for item in items:
            match item:
                case JsonValue():
                    records.append(record_of_json(item))
                case TableHeader():  # One comes before any row.
                    columns = ExportColumns(item)
                    if unknown := ", ".join(map(excerpt, columns.unknown[:_MAX_COLUMNS_NAMED])):
                        warnings.append(f"columns that the export does not have are left out: {unknown}.")
                case TableRow():
                    records.append(columns.record_of(item, file.merges.get(item.place.line, ())))
                case UnreadPart():
                    code = Code.TOO_LARGE if item.is_too_long else Code.NOT_JSON
                    records.append(RawRecord(item.place, b"", problem=Refusal(code, item.problem)))
                case FileNotice():
                    warnings.append(item.value)
        news = [warning for warning in dict.fromkeys(warnings) if warning not in warned]
        yield FileBatch(file.name, records, news, reader.text.position - position)
        warned.update(news)
        position = reader.text.position


def _what_it_lacks(source: str, shape: Shape, first: Record) -> str:
    has_abstract = not first.lacks("abstract")  # Only if the user has added that column.
    lacks = shape.lacks if has_abstract else ("abstract", *shape.lacks)
    return (
        f"{source} is {shape.name}, which lacks {listed(lacks)}. "
        "A known work keeps its own abstract, retraction and screen."
    )
