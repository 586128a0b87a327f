"""Cuts a CSV export into records, also after a spreadsheet has saved it again."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Final

import msgspec

from stream_app.files import cells
from stream_app.files.text import from_windows_1252
from stream_app.harvests.mending import mended
from stream_app.harvests.raw import MAX_SCAN_BYTES, TRUNCATED, WINDOWS_1252, RawRecord, converted
from stream_app.records import shapes
from stream_app.records.names import canonical_id
from stream_app.records.refusal import Code, Refusal, excerpt

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS: Final = ",;\t|"

_COLUMNS: Final[dict[str, type]] = {
    **dict.fromkeys(("id", "doi", "title"), str),
    "year": int,
    **dict.fromkeys(("lang", "type", "venue", "topic", "field"), str),
    "cited_by": int,
    **dict.fromkeys(("is_retracted", "has_abstract", *shapes.ROUTE_COLUMNS), bool),
    **dict.fromkeys(("ca_institutions", "funders", "keywords"), str),
    **dict.fromkeys(("score_opus", "score_gpt", "score_spread"), float),
    "validation_status": str,
    **dict.fromkeys(("prediction_json", "labels_json"), msgspec.Raw),
    **dict.fromkeys(("label_agreement", "abstract", "abstract_source"), str),
}
_OPTIONAL: Final = ("label_agreement", "abstract", "abstract_source")
# These columns only repeat what the two JSON columns say.
_REDUNDANT_COLUMN: Final = re.compile(
    r"label_(?:models|categories_union)|prediction_(?:model_version|status|\w+_categories|\w+_score)"
)
_MAX_ROW_LINES: Final = 1_000
TRUNCATION_MARK: Final = re.compile(rb'[\s,;|"]*# ?TRUNCATED:')
_ENDLESS: Final = f"row: does not end within {MAX_SCAN_BYTES:,} bytes; reading goes on at the next line"

csv.field_size_limit(MAX_SCAN_BYTES)


class CsvSplitter:
    """Cuts CSV into records. A broken row spoils no other, even if it leaves a quote open."""

    def __init__(self, header: "Header", header_line: int) -> None:
        self._header, self._header_line = header, header_line  # The lines above the header are skipped.
        self._rest, self.line = b"", 1
        self._skipping = False  # Whether the current line is too long, and was already refused.

    def feed(self, data: bytes, *, final: bool) -> Iterator[RawRecord | str]:
        """Yield the records and warnings that `data` completes. `final` says that the file has ended."""
        lines = (self._rest + data).splitlines(keepends=True)
        self._rest = lines.pop() if lines and not final and not lines[-1].endswith(b"\n") else b""
        at = 0
        while at < len(lines):
            if self._skipping or self.line < self._header_line:
                self._skipping, used = False, 1
            else:
                try:
                    found, used = self._row(lines[at : at + _MAX_ROW_LINES], final)
                except _Unfinished:
                    break
                yield from found
            at, self.line = at + used, self.line + used
        if len(self._rest) > MAX_SCAN_BYTES:
            if not self._skipping:
                yield RawRecord(self.line, b"", problem=Refusal(Code.TOO_LARGE, _ENDLESS))
            self._skipping, self._rest = True, self._rest[-1:]
        self._rest = b"".join([*lines[at:], self._rest])

    def _row(self, lines: list[bytes], final: bool) -> tuple[list[RawRecord | str], int]:
        """Read the row that starts at the first of `lines`. Also returns how many lines it takes."""
        header = self._header
        try:
            row, recoded = self._cells(lines, final)
        except csv.Error:
            return self._broken_row(lines[0], "its quotes do not pair up: it may be cut off"), 1
        except UnicodeDecodeError:
            return self._broken_row(lines[0], "is neither UTF-8 nor Windows-1252"), 1
        if not any(map(str.strip, row)):
            return [], len(recoded)
        if not header.fits(row):
            cause = f"has {len(row)} cell{'s' * (len(row) > 1)}, but the header has {header.width}"
            return self._broken_row(lines[0], cause), 1
        if not canonical_id(row[header.id_index]) and (warnings := self._non_data_line(lines[0])) is not None:
            return warnings, 1
        record = header.record_of(row, self.line)
        record.extra_lines = len(recoded) - 1
        return [record, WINDOWS_1252] if any(recoded) else [record], len(recoded)

    def _cells(self, lines: list[bytes], final: bool) -> tuple[list[str], list[bool]]:
        """Split the first row into cells. Also tells, for each line read, whether it was Windows-1252."""
        header, recoded = self._header, list[bool]()

        def decoded() -> Iterator[str]:
            recoded.clear()
            for line in lines:
                as_utf8 = from_windows_1252(line)
                recoded.append(as_utf8 is not None)
                yield (as_utf8 or line).decode()
            size = sum(map(len, lines)) + len(self._rest)
            if not final and len(lines) < _MAX_ROW_LINES and size <= MAX_SCAN_BYTES:
                raise _Unfinished

        with contextlib.suppress(csv.Error):
            if header.fits(row := header.first_row(decoded())):
                return row, recoded
        # R's `write.table` and Spark put a backslash before a quotation mark, instead of doubling it.
        return header.first_row(line.replace('\\"', '""') for line in decoded()), recoded

    def _broken_row(self, line: bytes, cause: str) -> list[RawRecord | str]:
        if (warnings := self._non_data_line(line)) is not None:
            return warnings
        value = line.rstrip(b"\r\n")
        if row := shapes.members_of(value):  # JSON Lines were appended, and a worker would accept them.
            return [converted(self.line, value, row)]
        return [RawRecord(self.line, value, problem=Refusal(Code.NOT_JSON, f"row: {cause}"))]

    def _non_data_line(self, line: bytes) -> list[RawRecord | str] | None:
        """Take in a header or a truncation mark, and return its warnings. Any other line gives None."""
        if TRUNCATION_MARK.match(line):
            return [TRUNCATED]
        if (header := find_header(line)) is None or header.repeated:
            return None
        self._header = header
        unknown = ", ".join(map(excerpt, header.unknown[:10]))
        return [f"columns that the export does not have are left out: {unknown}."] if unknown else []


class _Unfinished(Exception):
    """The row goes on in text that has not arrived yet."""


class Header:
    """The header of a CSV export, which knows how to convert the rows below it to records."""

    def __init__(self, names: Sequence[str], separator: str) -> None:
        self.separator = separator
        self.width = max(index for index, name in enumerate(names, 1) if name)
        readers: dict[type, Callable[[str], object]] = {
            str: cells.text,
            int: cells.whole_number,
            float: cells.number,
            bool: cells.boolean,
            msgspec.Raw: cells.nested,
        }
        self._has_nested = any(map(_is_nested, names))
        # In our order and not the file's, so that moving a column does not revise every work.
        known = {name: readers[kind] for name, kind in _COLUMNS.items() if name in names}
        known |= dict.fromkeys(sorted(filter(_is_nested, names)), _any_value)
        places = {name: index for index, name in enumerate(names)}
        self._columns = [(name, places[name], read) for name, read in known.items()]
        self.id_index = places["id"]
        self.repeated = next((name for name, n in Counter(names).items() if n > 1 and name in known), None)
        others = (name for name in names if name and name not in known)
        self.unknown = [name for name in others if not _REDUNDANT_COLUMN.fullmatch(name)]
        given = {name.partition(".")[0].removesuffix("_json") for name in (*known, *_OPTIONAL)}
        missing = (name for column in _COLUMNS if (name := column.removesuffix("_json")) not in given)
        self._shape = shapes.Shape("a CSV export", (*missing, "retraction", "screen"))

    def first_row(self, lines: Iterable[str]) -> list[str]:
        """Split off one row, without the number that R's `write.table` gives each row but not the header."""
        row = next(read_rows(lines, self.separator))
        is_numbered = (
            len(row) == self.width + 1 and row[0].isdecimal() and canonical_id(row[self.id_index + 1])
        )
        return row[1:] if is_numbered else row

    def fits(self, row: Sequence[str]) -> bool:
        """Whether a row has a cell for each column, and nothing after them."""
        return len(row) >= self.width and not any(map(str.strip, row[self.width :]))

    def record_of(self, row: Sequence[str], line: int) -> RawRecord:
        """Convert a row, and name its first bad cell. That cell stays text, so a worker refuses it too."""
        flat: shapes.Row = {}
        problem = None
        for name, index, read in self._columns:
            cell = row[index].strip()
            try:
                value = shapes.NULL if cell in cells.MISSING else msgspec.Raw(msgspec.json.encode(read(cell)))
            except ValueError as cause:
                value = msgspec.Raw(msgspec.json.encode(cell))
                if read is not _any_value:  # That may be text in brackets, or a field that nobody reads.
                    problem = problem or Refusal(Code.INVALID_FIELD, f"{name}: {cause}, not {excerpt(cell)}")
            flat[name.removesuffix("_json")] = value
        record, shape = shapes.as_record(flat) if self._has_nested else (flat, None)
        if shape is None and "direct_labels" not in record and "machine_scores" not in record:
            record, shape = shapes.from_export(record), self._shape
        if self._has_nested and not problem:
            record = mended(record)
        return RawRecord(line, shapes.encode_row(record), shape, problem)


def find_header(line: bytes) -> Header | None:
    """Read a line as a header. Returns None unless one of the separators gives it a column `id`."""
    return next((Header(names, separator) for names, separator in _readings(line) if "id" in names), None)


def known_columns(line: bytes) -> set[str]:
    """Return the export's columns that a line names, with any separator."""
    return {name for names, _ in _readings(line) for name in names if name in _COLUMNS}


def read_rows(lines: Iterable[str], separator: str) -> "Reader":
    """Split lines into rows. Iterating raises `csv.Error` at a quotation mark that is out of place."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def column_name(cell: str) -> str:
    """Normalise a header's cell, so that `Cited By` and `cited-by` are both `cited_by`."""
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def _readings(line: bytes) -> Iterator[tuple[list[str], str]]:
    """Split a line into column names at each separator in turn."""
    text = line.decode("utf-8-sig", errors="replace")
    for separator in SEPARATORS:
        with contextlib.suppress(csv.Error):
            names = next(read_rows([text], separator), [])
            yield list(map(column_name, names)), separator


def _is_nested(name: str) -> bool:
    """Whether a column holds a member of a JSON row, or a part of one, as when a data frame was saved."""
    return name.partition(".")[0] in shapes.NESTED_IN_ROWS or name == "screen_n_in"


def _any_value(cell: str) -> object:
    """Read a cell of unknown type. Mending gives text its type later."""
    return cells.nested(cell) if cell.startswith(("{", "[")) else cells.text(cell)
