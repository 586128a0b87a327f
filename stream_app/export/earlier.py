"""Reads which works a list or an earlier export names, also after a spreadsheet or a tool saved it again."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple

import msgspec

from stream_app.errors import Failure
from stream_app.export.answers import OUR_SHEETS, squeezed
from stream_app.export.id_lists import IdList, read_array, starts_array, starts_list
from stream_app.files.archives import Unpacker, is_archive
from stream_app.files.items import FileNotice, JsonValue, RisRecord, TableHeader, TableRow, UnreadPart
from stream_app.files.reader import FileReader
from stream_app.files.sources import InputFile
from stream_app.files.tables import TableKind
from stream_app.files.text import UnsupportedFormat
from stream_app.records.references import Reference, mentions_id, pasted_doi, pasted_id, words_in

# In order of preference. Rayyan puts a number of its own in `key` and `AN`, but keeps the link.
ID_COLUMNS: Final = ("key", "id", "accession_number", "url", "urls", "work_id", "openalex_id")
ID_TAGS: Final = ("AN", "ID", "UR")

_HEADINGS: Final = (*map(squeezed, ID_COLUMNS), "doi")
_LEADING_ID: Final = re.compile(rb'\{\s*"id"\s*:\s*"(?P<id>[^"]*)"')
# Tools join links with ";" or a space. pandas writes ['…'].
_WORD: Final = re.compile(r"""[^\s;,|'"\[\]]+""")


class EarlierExport(NamedTuple):
    """The works that a file names, by id or else by DOI, and the lines of its records that have neither."""

    name: str
    ids: set[Reference]
    lines_without_id: list[int]
    mentions_id: bool = False
    """Whether its start has an id anywhere, even where none is read."""


def read_earlier_exports(path: str, encoding: str | None = None) -> list[EarlierExport]:
    """Read a file's ids, or those of each file or sheet in it.

    Raises `Failure` if it has records but no ids, is cut off, or has rows that cannot be told apart.
    """
    unpacker = Unpacker()  # It deletes its files when it is dropped.
    if is_archive(path):
        # The guide may name works as examples.
        files = [file for file in unpacker.unpack(path) if not file.name.endswith(OUR_SHEETS)]
        exports = [_read_member(file, encoding) for file in files]
    else:
        file = InputFile.at(path)
        exports = [_read(file, FileReader(file, encoding, _ID_TABLE))]
    if any(export.ids for export in exports):
        # A tool's archive has other files too, and a workbook other sheets.
        return [export for export in exports if export.ids or export.mentions_id]
    if any(export.lines_without_id for export in exports):
        raise Failure(
            f"{path} names no work. Give a list of ids or DOIs, or an export with its `key`, `url` or `doi` "
            "column, its `AN`, `UR` or `DO` tags, or its `id` members."
        )
    return [EarlierExport(path, set(), [])]


def ids_in(values: Iterable[str]) -> Iterator[str]:
    """Yield the ids in some cells, each of which may hold several links."""
    return filter(None, (pasted_id(word[0]) for value in values for word in _WORD.finditer(value)))


def _read_member(file: InputFile, encoding: str | None) -> EarlierExport:
    """Read a file of an archive. One of no known format counts as a record without an id."""
    with contextlib.suppress(UnsupportedFormat):
        reader = FileReader(file, encoding, _ID_TABLE)
        if reader.first_line or not reader.text.damage:
            return _read(file, reader)
    return EarlierExport(file.name, set(), [1])


def _read(file: InputFile, reader: FileReader) -> EarlierExport:
    if starts_array(reader.start):
        return EarlierExport(file.name, set(read_array(file.name, reader)), [])
    export = EarlierExport(file.name, set(), [], mentions_id(reader.start))
    for line, reference in _references(file, reader):
        if reference:
            export.ids.add(reference)
        else:
            export.lines_without_id.append(line)
    return export


def _references(file: InputFile, reader: FileReader) -> Iterator[tuple[int, Reference | None]]:
    """Yield each work with its line, and None for a record that names none."""
    header = reader.header
    last = None
    listed = IdList(file.name)
    for item in reader.items():
        match item:
            case TableRow() if header and header.width <= 1:  # A list may have a heading.
                yield from ((item.place.line, each) for each in listed.read(item))
            case UnreadPart(place, problem) | TableRow(place, problem=str(problem)):
                raise Failure(f"{file.name}:{place.line}: {problem}.")
            case FileNotice.TRUNCATED:
                raise _cut_off(file, "MétaCan marked it as truncated")
            case TableHeader():
                header = item
                last = None
            case JsonValue() if item.place.line < reader.first_line:
                pass  # A tool may put anything above its records.
            case JsonValue() | RisRecord() | TableRow():
                last = item
                yield item.place.line, _reference_of(item, header)
    if last and (sign := _sign_of_a_cut(last, header)):
        raise _cut_off(file, sign)


def _reference_of(record: JsonValue | RisRecord | TableRow, header: TableHeader | None) -> Reference | None:
    if isinstance(record, RisRecord):
        return _reference_in([value for name in (*ID_TAGS, "DO") for value in record.tags.get(name, ())])
    if isinstance(record, TableRow):
        assert header
        return _reference_in([record.cells[at] for at in header.key_columns if at < len(record.cells)])
    leading = _LEADING_ID.match(record.data)  # This finds the id even if an edit broke the rest.
    if leading and (work_id := pasted_id(leading["id"].replace(b"\\/", b"/").decode())):
        return work_id
    values = []
    for name in (*ID_COLUMNS, "doi"):
        with contextlib.suppress(KeyError, ValueError):
            values.append(msgspec.json.decode((record.members or {})[name], type=str))
    return _reference_in(values)


def _reference_in(values: Sequence[str]) -> Reference | None:
    """Find the first id in a record's values, or else the first DOI, which several works may share."""
    dois = (pasted_doi(word) for value in values for word in words_in(value))
    return next(ids_in(values), None) or next(filter(None, dois), None)


def _sign_of_a_cut(last: JsonValue | RisRecord | TableRow, header: TableHeader | None) -> str | None:
    """Describe the evidence that a file's last record is cut off, or return None if there is none."""
    line = last.place.line
    if isinstance(last, JsonValue) and last.data.startswith(b"{") and last.members is None:
        return f"its JSON is unfinished at line {line}"
    if isinstance(last, RisRecord) and "ER" not in last.tags:
        return f"the record at line {line} has no end"
    if isinstance(last, TableRow) and header and len(last.cells) < len(header.cells):
        is_cut = not last.text.endswith("\n") and _reference_of(last, header)  # Or else a footnote.
        return f"line {line} lacks cells and a line break" if is_cut else None
    return None


def _cut_off(file: InputFile, sign: str) -> Failure:
    return Failure(
        f"{file.name} is cut off, so it names only some of its works: {sign}. Give the whole file."
    )


def _id_columns(headings: Sequence[str]) -> list[int]:
    names = list(map(squeezed, headings))
    return [column for wanted in _HEADINGS for column, name in enumerate(names) if name == wanted]


_ID_TABLE: Final = TableKind(
    _id_columns, lambda cell: _reference_in([cell]), is_ragged=True, starts_list=starts_list
)
