"""Finds the files of records among a command's paths, also in folders, archives and workbooks."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Final, NamedTuple

from stream_app.errors import Failure
from stream_app.files.archives import BadArchive, Unpacker, is_archive
from stream_app.files.reader import START_LENGTH, FileReader
from stream_app.files.sources import InputFile, files_in, natural_order
from stream_app.files.text import UnsupportedFormat
from stream_app.harvests.csv_export import CSV_EXPORT, ExportColumns, looks_like_export

_MENTIONED_ID: Final = re.compile(r"\bW[0-9]+\b")
_DATA: Final = re.compile(r"(?i)\.(jsonl?|ndjson|csv|tsv)(\.gz)?$")  # Even an empty one is a failed download.


class SkippedFile(NamedTuple):
    """A part of a folder, an archive or a workbook that is not read."""

    why: str
    may_hold_records: bool


OnSkip = Callable[[SkippedFile], None]


def files_at(path: str, encoding: str | None, unpacker: Unpacker, on_skip: OnSkip) -> list[InputFile]:
    """Check a file, or list the files of records that it holds. Raises `Failure` for what cannot be read.

    They are in natural order, which matters because the later of two versions of a work wins.
    """
    file = InputFile.at(path)
    if file.is_pipe:
        return [file]
    if Path(path).is_dir():
        parts = _parts_of_folder(path, unpacker, on_skip)
    elif is_archive(path):
        parts = _unpacked(path, unpacker)
    else:
        open_records(file, encoding).close()
        return [file]
    with_records = []
    for part in parts:
        if skipped := _why_skipped(part, encoding):
            on_skip(skipped)
        else:
            with_records.append(part)
    if not with_records:
        raise Failure(f"{path} has no files of records, and no sheet with a column named id.")
    return with_records


def open_records(file: InputFile, encoding: str | None) -> FileReader:
    """Start to read a file of records. Raises `UnsupportedFormat` if its start shows that we cannot."""
    reader = FileReader(file, encoding, CSV_EXPORT)
    if reader.is_ris:
        problem = f"{file.name} is RIS, which has no predictions. Give JSON or CSV."
    elif reader.header and (cause := ExportColumns(reader.header).problem):
        problem = f"{file.name}:{reader.first_line}: {cause}"
    elif not reader.first_line and not reader.damage and looks_like_export(reader.start[:START_LENGTH]):
        problem = f"{file.name} looks like CSV, but has no header with a column named id."
    else:
        return reader
    reader.close()
    raise UnsupportedFormat(problem)


def hidden_sheets(unpacker: Unpacker) -> Iterator[SkippedFile]:
    """Describe the sheets that were passed over."""
    for name, texts in unpacker.hidden_sheets.items():
        yield SkippedFile(f"{name} is hidden.", may_hold_records=any(map(_MENTIONED_ID.search, texts)))


def _parts_of_folder(folder: str, unpacker: Unpacker, on_skip: OnSkip) -> Iterable[InputFile]:
    def skip_link(path: Path) -> None:
        on_skip(SkippedFile(f"{path} is a link to another folder. Name it by itself.", may_hold_records=True))

    for file in files_in(folder, skip_link):
        try:
            yield from _unpacked(file.path, unpacker) if is_archive(file.path) else [file]
        except BadArchive as problem:
            on_skip(SkippedFile(str(problem), may_hold_records=file.may_be_data))


def _unpacked(path: str, unpacker: Unpacker) -> list[InputFile]:
    """An archive's files in the order of a folder's, and a workbook's sheets in its own."""
    return sorted(unpacker.unpack(path), key=lambda part: natural_order(part.workbook or part.name))


def _why_skipped(file: InputFile, encoding: str | None) -> SkippedFile | None:
    """Returns None if the file shows records."""
    if file.is_pipe:
        return SkippedFile(f"{file.name} is a pipe. Name it by itself.", may_hold_records=True)
    try:
        reader = open_records(file, encoding)
    except UnsupportedFormat as problem:
        return SkippedFile(str(problem), may_hold_records=file.may_be_data)
    reader.close()
    if reader.first_line:
        return None
    if reader.damage and file.may_be_data:
        return SkippedFile(f"{file.name}: {reader.damage}.", may_hold_records=True)
    is_short_prose = len(reader.start) < START_LENGTH and "\0" not in reader.start
    may_hold_records = file.may_be_data and (not is_short_prose or _MENTIONED_ID.search(reader.start))
    if may_hold_records or _DATA.search(file.name):
        return SkippedFile(
            f"{file.name} is neither JSON nor CSV with a column named id.", may_hold_records=True
        )
    return SkippedFile(f"{file.name} holds no records.", may_hold_records=False)
