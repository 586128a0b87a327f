"""Reads the ids in an earlier export, also after a spreadsheet or a screening tool has saved it again."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple

import msgspec

from stream_app.errors import Failure
from stream_app.files.archives import Unpacker, is_archive
from stream_app.files.items import FileNotice, JsonValue, RisRecord, TableHeader, TableRow, UnreadPart
from stream_app.files.reader import FileReader
from stream_app.files.sources import InputFile
from stream_app.files.tables import TableKind, column_name
from stream_app.files.text import UnsupportedFormat
from stream_app.records.names import canonical_id

# In order of preference. Rayyan puts a number of its own in `key` and `AN`, but keeps the link.
ID_COLUMNS: Final = ("key", "id", "accession_number", "url", "urls")
ID_TAGS: Final = ("AN", "ID", "UR")

_LEADING_ID: Final = re.compile(rb'\{\s*"id"\s*:\s*"(?P<id>[^"]*)"')
# Tools join links with ";" or a space. pandas writes ['…'].
_WORD: Final = re.compile(r"""[^\s;,|'"\[\]]+""")


class EarlierExport(NamedTuple):
    """The ids that a file names, and the lines of its records that have none."""

    name: str
    ids: set[str]
    lines_without_id: list[int]


def read_earlier_exports(path: str, encoding: str | None = None) -> list[EarlierExport]:
    """Read a file's ids, or those of each file or sheet in it.

    Raises `Failure` if it has records but no ids, is cut off, or has rows that cannot be told apart.
    """
    unpacker = Unpacker()  # It deletes its files when it is dropped.
    if is_archive(path):
        exports = [_read_member(file, encoding) for file in unpacker.unpack(path)]
    else:
        file = InputFile.at(path)
        exports = [_read(file, FileReader(file, encoding, _ID_TABLE))]
    if with_ids := [export for export in exports if export.ids]:
        return with_ids  # A tool's archive has other files too, and a workbook other sheets.
    if any(export.lines_without_id for export in exports):
        raise Failure(
            f"{path} names no work. Give a list of ids, or an export with its `key` or `url` column, "
            "its `AN` or `UR` tags, or its `id` members."
        )
    return [EarlierExport(path, set(), [])]


def first_id(values: Iterable[str]) -> str | None:
    """Find the first id in some cells, each of which may hold several links."""
    return next(filter(None, map(canonical_id, _words(values))), None)


def _read_member(file: InputFile, encoding: str | None) -> EarlierExport:
    """Read a file of an archive. One of no known format counts as a record without an id."""
    with contextlib.suppress(UnsupportedFormat):
        reader = FileReader(file, encoding, _ID_TABLE)
        if reader.first_line or not reader.text.damage:
            return _read(file, reader)
    return EarlierExport(file.name, set(), [1])


def _read(file: InputFile, reader: FileReader) -> EarlierExport:
    export = EarlierExport(file.name, set(), [])
    header = reader.header
    last = None
    records = 0
    for item in reader.items():
        match item:
            case UnreadPart(place, problem) | TableRow(place, problem=str(problem)):
                raise Failure(f"{file.name}:{place.line}: {problem}.")
            case FileNotice.TRUNCATED:
                raise _cut_off(file, "MétaCan marked it as truncated")
            case TableHeader():
                header = item
            case JsonValue() if item.place.line < reader.first_line:
                pass  # A tool may put anything above its records.
            case JsonValue() | RisRecord() | TableRow():
                last = item
                records += 1
                if work_id := _id_of(item, header):
                    export.ids.add(work_id)
                else:
                    export.lines_without_id.append(item.place.line)
    if last and (sign := _sign_of_a_cut(last, header)):
        raise _cut_off(file, sign)
    if records == 1 and isinstance(last, TableRow) and header and not header.cells:  # As in `W1, W2, W3`.
        ids = list(map(canonical_id, _words(last.cells)))
        if all(ids):
            export.ids.update(filter(None, ids))
    return export


def _id_of(record: JsonValue | RisRecord | TableRow, header: TableHeader | None) -> str | None:
    if isinstance(record, RisRecord):
        return first_id(value for name in ID_TAGS for value in record.tags.get(name, ()))
    if isinstance(record, TableRow):
        assert header
        return first_id(record.cells[at] for at in header.key_columns if at < len(record.cells))
    if leading := _LEADING_ID.match(record.data):  # This finds the id even if an edit broke the rest.
        return canonical_id(leading["id"].replace(b"\\/", b"/").decode())
    try:
        return canonical_id(msgspec.json.decode((record.members or {})["id"], type=str))
    except (KeyError, ValueError):
        return None


def _sign_of_a_cut(last: JsonValue | RisRecord | TableRow, header: TableHeader | None) -> str | None:
    """Describe the evidence that a file's last record is cut off, or return None if there is none."""
    line = last.place.line
    if isinstance(last, JsonValue) and last.data.startswith(b"{") and last.members is None:
        return f"its JSON is unfinished at line {line}"
    if isinstance(last, RisRecord) and "ER" not in last.tags:
        return f"the record at line {line} has no end"
    if isinstance(last, TableRow) and header and len(last.cells) < len(header.cells):
        is_cut = not last.text.endswith("\n") and _id_of(last, header)  # With no id, it may be a footnote.
        return f"line {line} lacks cells and a line break" if is_cut else None
    return None


def _cut_off(file: InputFile, sign: str) -> Failure:
    return Failure(
        f"{file.name} is cut off, so it names only some of its works: {sign}. Give the whole file."
    )


def _id_columns(headings: Sequence[str]) -> list[int]:
    names = list(map(column_name, headings))
    return [column for wanted in ID_COLUMNS for column, name in enumerate(names) if name == wanted]


def _starts_with_id(line: str) -> bool:
    return canonical_id(next(_words([line]), "")) is not None


def _words(values: Iterable[str]) -> Iterator[str]:
    return (word[0] for value in values for word in _WORD.finditer(value))


_ID_TABLE: Final = TableKind(
    _id_columns, lambda cell: first_id([cell]), is_ragged=True, starts_list=_starts_with_id
)
