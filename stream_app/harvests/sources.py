"""Finds the files of records among a command's paths, also in folders, archives and workbooks."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Final, NamedTuple, Protocol

from stream_app.errors import Failure
from stream_app.files.archives import BadArchive, Unpacker, is_archive
from stream_app.files.reader import START_LENGTH, FileReader
from stream_app.files.sources import InputFile, files_in, natural_order
from stream_app.files.text import UnsupportedFormat
from stream_app.harvests.csv_export import CSV_EXPORT, ExportColumns, looks_like_export
from stream_app.records.references import mentions_id

_DATA: Final = re.compile(r"(?i)\.(jsonl?|ndjson|csv|tsv)(\.gz)?$")  # Even an empty one is a failed download.


Say = Callable[[str], None]


class Memory(Protocol):
    """Knows which files need not be read. `harvests.taking.Taking` is the real one."""

    def is_taken(self, file: InputFile) -> bool:
        """Whether to pass over a file, or a part of an archive."""

    def will_send(self, file: InputFile) -> None:
        """Note that a file is going to be read."""


class FoundFile(NamedTuple):
    """A file on disk or a pipe, and what to read of it: the file itself, or the parts of an archive."""

    file: InputFile
    parts: list[InputFile]


class RecordFiles:
    """The files of records among some paths. It reports each part that it skips.

    They are in natural order, which matters because the later of two versions of a work wins.
    Raises `Failure` for a path that cannot be read.
    """

    def __init__(
        self, paths: Sequence[str], encoding: str | None, memory: Memory | None, *, warn: Say, inform: Say
    ) -> None:
        self._encoding = encoding
        self._memory = memory
        self._warn = warn
        self._inform = inform
        self._unpacker = Unpacker()  # It deletes its files when it is dropped.
        self._passed_over = 0
        self.gaps = 0  # The skipped parts that may hold records.
        self.found: list[FoundFile] = []
        self.with_taken_parts: list[str] = []  # The paths of the files that were passed over, even in part.
        for path in paths:
            self._add_path(path)
        for name, texts in self._unpacker.hidden_sheets.items():
            self._skip(f"{name} is hidden.", is_gap=any(map(mentions_id, texts)))

    def _add_path(self, path: str) -> None:
        before = len(self.found) + self._passed_over
        file = InputFile.at(path)
        if file.is_pipe:
            self.found.append(FoundFile(file, [file]))
        elif Path(path).is_dir():
            self._add_folder(path)
        else:
            self._add_file(file, is_named=True)
        if len(self.found) + self._passed_over == before:
            raise Failure(f"{path} has no files of records, and no sheet with a column named id.")

    def _add_folder(self, folder: str) -> None:
        files, links = files_in(folder)
        for link in links:
            self._skip(f"{link} is a link to another folder. Name it by itself.")
        for file in files:
            try:
                self._add_file(file, is_named=False)
            except BadArchive as problem:
                self._skip(str(problem), is_gap=file.may_be_data)

    def _add_file(self, file: InputFile, *, is_named: bool) -> None:
        if file.is_pipe:
            self._skip(f"{file.name} is a pipe. Name it by itself.")
            return
        before = self._passed_over
        if self._is_new(file):  # Asked first, so that a taken file is not even unpacked.
            if is_archive(file.path):
                parts = [
                    part for part in self._unpacked(file.path) if self._is_new(part) and self._admits(part)
                ]
            else:
                parts = [file] if self._admits(file, is_named=is_named) else []
            if parts or self._passed_over > before:
                self.found.append(FoundFile(file, parts))
        if self._passed_over > before:
            self.with_taken_parts.append(file.path)

    def _is_new(self, file: InputFile) -> bool:
        is_taken = self._memory is not None and self._memory.is_taken(file)
        self._passed_over += is_taken
        return not is_taken

    def _admits(self, file: InputFile, *, is_named: bool = False) -> bool:
        """Whether to read a file. One that the user named is read even if it shows no records."""
        if is_named:
            open_records(file, self._encoding).close()
        elif not self._shows_records(file):
            return False
        if self._memory:
            self._memory.will_send(file)
        return True

    def _unpacked(self, path: str) -> list[InputFile]:
        """An archive's files in the order of a folder's, and a workbook's sheets in its own."""
        return sorted(self._unpacker.unpack(path), key=lambda part: natural_order(part.workbook or part.name))

    def _shows_records(self, file: InputFile) -> bool:
        try:
            reader = open_records(file, self._encoding)
        except UnsupportedFormat as problem:
            self._skip(str(problem), is_gap=file.may_be_data)
            return False
        reader.close()
        if reader.first_line:
            return True
        is_short_prose = len(reader.start) < START_LENGTH and "\0" not in reader.start
        may_hold_records = file.may_be_data and (not is_short_prose or mentions_id(reader.start))
        if reader.text.damage and file.may_be_data:
            self._skip(f"{file.name}: {reader.text.damage}.")
        elif may_hold_records or _DATA.search(file.name):
            self._skip(f"{file.name} is neither JSON nor CSV with a column named id.")
        else:
            self._skip(f"{file.name} holds no records.", is_gap=False)
        return False

    def _skip(self, why: str, *, is_gap: bool = True) -> None:
        self.gaps += is_gap
        tell = self._warn if is_gap else self._inform
        tell(f"Skipped: {why}")


def check_paths(paths: Iterable[str], encoding: str | None) -> None:
    """Raise `Failure` for a path that plainly cannot be read. This looks into no folder or archive."""
    for file in map(InputFile.at, paths):
        if not (file.is_pipe or Path(file.path).is_dir() or is_archive(file.path)):
            open_records(file, encoding).close()


def open_records(file: InputFile, encoding: str | None) -> FileReader:
    """Start to read a file of records. Raises `UnsupportedFormat` if its start shows that we cannot."""
    reader = FileReader(file, encoding, CSV_EXPORT)
    if reader.is_ris:
        problem = f"{file.name} is RIS, which has no predictions. Give JSON or CSV."
    elif reader.header and (cause := ExportColumns(reader.header).problem):
        problem = f"{file.name}:{reader.first_line}: {cause}"
    elif not reader.first_line and not reader.text.damage and looks_like_export(reader.start[:START_LENGTH]):
        problem = f"{file.name} looks like CSV, but has no header with a column named id."
    else:
        return reader
    reader.close()
    raise UnsupportedFormat(problem)
