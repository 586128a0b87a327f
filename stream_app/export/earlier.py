"""Reads the ids in an earlier export, also after a spreadsheet or a screening tool has saved it again."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

import msgspec

from stream_app.errors import Failure
from stream_app.files.archives import Source, Unpacker, is_archive
from stream_app.files.ris import ris_records, starts_record
from stream_app.files.text import Damaged, lines_of, open_file
from stream_app.harvests.csv_files import SEPARATORS, TRUNCATION_MARK, column_name, read_rows
from stream_app.harvests.formats import JSON_START
from stream_app.harvests.json_files import split_json
from stream_app.harvests.raw import MAX_SCAN_BYTES, TRUNCATED, RawRecord
from stream_app.harvests.sources import is_pipe, text_of
from stream_app.records import shapes
from stream_app.records.names import canonical_id
from stream_app.routing.route import members_of

# In order of preference. Rayyan puts a number of its own in `key` and `AN`, but keeps the link.
ID_COLUMNS: Final = ("key", "id", "accession_number", "url", "urls")
ID_TAGS: Final = ("AN", "ID", "UR")

_LINES_BEFORE_RECORDS: Final = 50
_MARKED: Final = "MétaCan marked it as truncated"
_LEADING_ID: Final = re.compile(rb'\{\s*"id"\s*:\s*"(?P<id>[^"]*)"')

_IdsByLine = Iterator[tuple[int, str | None]]  # Each record's line, and its id if it has one.


class EarlierExport(NamedTuple):
    """The ids that a file names, and the lines of its records that have none."""

    name: str
    ids: set[str]
    lines_without_id: list[int]


def read_earlier_exports(path: str, encoding: str | None = None) -> list[EarlierExport]:
    """Read a file's ids, or those of each file or sheet in it.

    Raises `Failure` if it has records but no ids, is cut off, or has rows that cannot be told apart.
    """
    unpacker = Unpacker()
    sources = [Source(path, path)] if is_pipe(path) or not is_archive(path) else unpacker.unpack(path)
    exports = [_read(source, encoding) for source in sources]
    if with_ids := [export for export in exports if export.ids]:
        return with_ids  # A tool's archive has other files too, and a workbook other sheets.
    if any(export.lines_without_id for export in exports):
        raise Failure(
            f"{path} names no work. Give a list of ids, or an export with its `key` or `url` column, "
            "its `AN` or `UR` tags, or its `id` members."
        )
    return [EarlierExport(path, set(), [])]


def _read(source: Source, encoding: str | None) -> EarlierExport:
    export = EarlierExport(source.name, set(), [])
    try:
        with open_file(source.path) as file:
            lines = lines_of(text_of(source, file, MAX_SCAN_BYTES, encoding), MAX_SCAN_BYTES)
            for line, work_id in _records(lines, source.name):
                if work_id:
                    export.ids.add(work_id)
                else:
                    export.lines_without_id.append(line)
    except Damaged as damage:
        raise Failure(f"Cannot read {source.name}: {damage}.") from None
    return export


def _records(lines: Iterator[str], path: str) -> _IdsByLine:
    start = list(itertools.islice(lines, _LINES_BEFORE_RECORDS))
    if start and start[0].startswith("PK\x03\x04"):
        raise Failure(f"{path} is a workbook or a zip archive, in a pipe or an archive. Give it as a file.")
    for skipped, line in enumerate(start):
        rest = itertools.chain("\n" * skipped, start[skipped:], lines)  # Blank, to keep the lines' numbers.
        if JSON_START.match(line.encode()):
            return _in_json(rest, path)
        if starts_record(line):
            return _in_ris(rest, path)
        if separator := _separator_of(line):
            is_list = not _id_columns(_cells(line, separator))  # Before a header, a tool may put anything.
            return itertools.chain(_without_id(start[: skipped * is_list]), _in_table(rest, separator, path))
    return _without_id(start)


def _without_id(lines: Iterable[str]) -> _IdsByLine:
    return ((number, None) for number, line in enumerate(lines, 1) if line.strip())


def _cut_off(path: str, sign: str) -> Failure:
    return Failure(f"{path} is cut off, so it names only some of its works: {sign}. Give the whole file.")


def _in_json(lines: Iterator[str], path: str) -> _IdsByLine:
    last = None
    for found in split_json(lines):
        if isinstance(found, RawRecord):
            last = found
            yield found.line, _id_member(found.value)
        elif found == TRUNCATED:
            raise _cut_off(path, _MARKED)
    if last and (last.problem or (last.value.startswith(b"{") and shapes.members_of(last.value) is None)):
        raise _cut_off(path, f"its JSON is unfinished at line {last.line}")


def _id_member(value: bytes) -> str | None:
    if leading := _LEADING_ID.match(value):  # This finds the id even if an edit broke the rest.
        return canonical_id(leading["id"].replace(b"\\/", b"/").decode())
    try:
        return canonical_id(msgspec.json.decode(members_of(value)["id"], type=str))
    except (KeyError, ValueError, RecursionError):
        return None


def _in_ris(lines: Iterable[str], path: str) -> _IdsByLine:
    unended = None
    for line, tags in ris_records(lines):
        unended = None if "ER" in tags else line
        yield line, first_id(value for name in ID_TAGS for value in tags.get(name, ()))
    if unended:
        raise _cut_off(path, f"the record at line {unended} has no end")


def _in_table(lines: Iterable[str], separator: str, path: str) -> _IdsByLine:
    lines = iter(lines)
    start = list(itertools.islice(lines, _LINES_BEFORE_RECORDS))
    is_one_line = sum(bool(line.strip()) for line in start) == 1  # As in `W1, W2, W3`.
    has_line_end = True

    def checked() -> Iterator[str]:
        nonlocal has_line_end
        for text in itertools.chain(start, lines):
            if TRUNCATION_MARK.match(text.encode()):
                raise _cut_off(path, _MARKED)
            has_line_end = text.endswith(("\r", "\n"))
            yield text

    rows = read_rows(checked(), separator)
    columns, width, line = [0], 0, 1  # A list of ids has no header.
    try:
        for cells in rows:
            if is_one_line and (ids := [*map(canonical_id, _words(cells))]) and all(ids):
                yield from ((line, work_id) for work_id in ids)
            elif work_id := first_id(cells[column] for column in columns if column < len(cells)):
                if not has_line_end and len(cells) < width:
                    raise _cut_off(path, f"line {line} lacks cells and a line break")
                yield line, work_id
            elif header := _id_columns(cells):  # Joined exports have several headers.
                columns, width = header, len(cells)
            elif any(map(str.strip, cells)):
                yield line, None
            line = rows.line_num + 1
    except csv.Error as error:
        raise Failure(f"{path}:{line}: a quotation mark is out of place or never closed ({error}).") from None


def _separator_of(line: str) -> str | None:
    """Find a table's separator. Returns None unless the line is a header or starts with an id."""
    splits = {separator: _cells(line, separator) for separator in SEPARATORS}
    starts_with_id = canonical_id(next(_words([line]), ""))
    fitting = [each for each, cells in splits.items() if starts_with_id or _id_columns(cells)]
    return max(fitting, key=lambda separator: len(splits[separator]), default=None)


def _cells(line: str, separator: str) -> list[str]:
    return line.replace('"', "").split(separator)


def _id_columns(cells: list[str]) -> list[int]:
    names = list(map(column_name, cells))
    return [column for wanted in ID_COLUMNS for column, name in enumerate(names) if name == wanted]


def first_id(values: Iterable[str]) -> str | None:
    """Find the first id in some cells, each of which may hold several links."""
    return next(filter(None, map(canonical_id, _words(values))), None)


def _words(values: Iterable[str]) -> Iterator[str]:
    """Split cells. Tools join several links with ";" or a space, and pandas writes a list as ['…']."""
    return (word for value in values for word in re.split(r"""[\s;,|'"\[\]]+""", value) if word)
