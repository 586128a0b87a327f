"""Finds the files of records among a command's paths, also in folders, archives and workbooks."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Final

from stream_app.errors import Failure
from stream_app.files.archives import BadArchive, Unpacker, is_archive
from stream_app.files.reader import START_LENGTH, FileReader
from stream_app.files.sources import InputFile, files_in, natural_order
from stream_app.files.text import UnsupportedFormat
from stream_app.harvests.csv_export import CSV_EXPORT, ExportColumns, looks_like_export
from stream_app.records.references import mentions_id

_DATA: Final = re.compile(r"(?i)\.(jsonl?|ndjson|csv|tsv)(\.gz)?$")  # Even an empty one is a failed download.


Say = Callable[[str], None]


class RecordFiles:
    """The files of records among some paths. It reports each part that it skips.

    They are in natural order, which matters because the later of two versions of a work wins.
    Raises `Failure` for a path that cannot be read.
    """

    def __init__(self, paths: Sequence[str], encoding: str | None, *, warn: Say, inform: Say) -> None:
        self._encoding = encoding
        self._warn = warn
        self._inform = inform
        self._unpacker = Unpacker()  # It deletes its files when it is dropped.
        self.gaps = 0  # The skipped parts that may hold records.
        self.files = [file for path in paths for file in self._files_at(path)]
        for name, texts in self._unpacker.hidden_sheets.items():
            self._skip(f"{name} is hidden.", is_gap=any(map(mentions_id, texts)))

    def _files_at(self, path: str) -> list[InputFile]:
        file = InputFile.at(path)
        if file.is_pipe:
            return [file]
        if Path(path).is_dir():
            parts: Iterable[InputFile] = self._parts_of_folder(path)
        elif is_archive(path):
            parts = self._unpacked(path)
        else:
            open_records(file, self._encoding).close()
            return [file]
        if with_records := list(filter(self._shows_records, parts)):
            return with_records
        raise Failure(f"{path} has no files of records, and no sheet with a column named id.")

    def _parts_of_folder(self, folder: str) -> Iterator[InputFile]:
        files, links = files_in(folder)
        for link in links:
            self._skip(f"{link} is a link to another folder. Name it by itself.")
        for file in files:
            try:
                yield from self._unpacked(file.path) if is_archive(file.path) else [file]
            except BadArchive as problem:
                self._skip(str(problem), is_gap=file.may_be_data)

    def _unpacked(self, path: str) -> list[InputFile]:
        """An archive's files in the order of a folder's, and a workbook's sheets in its own."""
        return sorted(self._unpacker.unpack(path), key=lambda part: natural_order(part.workbook or part.name))

    def _shows_records(self, file: InputFile) -> bool:
        if file.is_pipe:
            self._skip(f"{file.name} is a pipe. Name it by itself.")
            return False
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
