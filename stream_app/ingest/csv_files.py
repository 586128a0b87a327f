"""The columns of the CSV export, and the record that a row of them makes."""

import contextlib
import csv
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Final

import msgspec

from stream_app.ingest import csv_cells as cells
from stream_app.ingest.csv_cells import SEPARATORS, column_name, read_rows
from stream_app.ingest.shapes import (
    MAX_SPAN_BYTES,
    NULL,
    ROUTE_COLUMNS,
    TRUNCATED,
    WINDOWS_1252,
    Notice,
    Row,
    Shape,
    Span,
    as_record,
    encode_row,
    from_export,
    marks_of,
)
from stream_app.ingest.text import from_windows_1252
from stream_app.records.names import canonical_id
from stream_app.records.refusal import Code, Refusal, excerpt

_READERS: Final[dict[str, Callable[[str], object]]] = {
    **dict.fromkeys(("id", "doi", "title"), cells.text),
    "year": cells.whole_number,
    **dict.fromkeys(("lang", "type", "venue", "topic", "field"), cells.text),
    "cited_by": cells.whole_number,
    **dict.fromkeys(("is_retracted", "has_abstract", *ROUTE_COLUMNS), cells.boolean),
    **dict.fromkeys(("ca_institutions", "funders", "keywords"), cells.text),
    **dict.fromkeys(("score_opus", "score_gpt", "score_spread"), cells.number),
    "validation_status": cells.text,
    **dict.fromkeys(("prediction_json", "labels_json"), cells.json_value),
    **dict.fromkeys(("label_agreement", "abstract", "abstract_source"), cells.text),
}
_NOT_MISSED: Final = ("label_agreement", "abstract", "abstract_source")
# These only repeat what the two JSON columns say.
_SUMMARIES: Final = re.compile(
    r"label_(?:models|categories_union)|prediction_(?:model_version|status|\w+_categories|\w+_score)"
)


class Header:
    def __init__(self, names: Sequence[str], separator: str) -> None:
        self.separator = separator
        self.width = max(index for index, name in enumerate(names, 1) if name)
        self.repeated = next((name for name in _READERS if names.count(name) > 1), None)
        self.unknown = [
            name for name in names if name and not (name in _READERS or _SUMMARIES.fullmatch(name))
        ]
        self.id_index = names.index("id")
        # In our order and not the file's, so that moving a column does not revise every work.
        self._columns = [(name, names.index(name), read) for name, read in _READERS.items() if name in names]
        missing = (name.removesuffix("_json") for name in _READERS if name not in (*names, *_NOT_MISSED))
        self.shape = Shape("a CSV export", (*missing, "retraction", "screen"))

    def record_of(self, row: Sequence[str]) -> tuple[bytes, Refusal | None]:
        """A cell that cannot be read stays text, for which the worker will refuse the record too."""
        flat: Row = {}
        problem = None
        for name, index, read in self._columns:
            cell = row[index].strip()
            try:
                value = msgspec.Raw(msgspec.json.encode(read(cell))) if cell else NULL
            except ValueError as cause:
                value = msgspec.Raw(msgspec.json.encode(cell))
                problem = problem or Refusal(Code.INVALID_FIELD, f"{name}: {cause}, not {excerpt(cell)}")
            flat[name.removesuffix("_json")] = value
        return encode_row(from_export(flat)), problem


def find_header(line: bytes) -> Header | None:
    return next((Header(names, separator) for names, separator in _readings(line) if "id" in names), None)


def known_columns(line: bytes) -> set[str]:
    """Those of the export's that `line` has."""
    return {name for names, _ in _readings(line) for name in names if name in _READERS}


def _readings(line: bytes) -> Iterator[tuple[list[str], str]]:
    text = line.decode("utf-8-sig", errors="replace")
    for separator in SEPARATORS:
        with contextlib.suppress(csv.Error):
            names = next(read_rows([text], separator), [])
            yield list(map(column_name, names)), separator


# Cuts a CSV export into records. A broken row spoils no other, even if it leaves a quote open.

_MAX_ROW_LINES: Final = 1_000
_TRUNCATION_MARK: Final = re.compile(rb'[\s,;|"]*# ?TRUNCATED:')
_ENDLESS: Final = f"row: does not end within {MAX_SPAN_BYTES:,} bytes; reading goes on at the next line"


class _Unfinished(Exception):
    """The row goes on in text that has not arrived."""


class CsvSplitter:
    def __init__(self, header: Header, first_line: int) -> None:
        """`first_line` is the header's. Those above it are a title."""
        self._header, self._first_line = header, first_line
        self._rest, self.line = b"", 1
        self._skipping = False

    def feed(self, data: bytes, *, final: bool) -> Iterator[Span | Notice]:
        lines = (self._rest + data).splitlines(keepends=True)
        self._rest = lines.pop() if lines and not final and not lines[-1].endswith(b"\n") else b""
        at = 0
        while at < len(lines):
            if self._skipping or self.line < self._first_line:
                self._skipping, used = False, 1
            else:
                try:
                    found, used = self._row(lines[at : at + _MAX_ROW_LINES], final)
                except _Unfinished:
                    break
                yield from found
            at, self.line = at + used, self.line + used
        if len(self._rest) > MAX_SPAN_BYTES:
            if not self._skipping:
                yield Span(self.line, b"", problem=Refusal(Code.TOO_LARGE, _ENDLESS))
            self._skipping, self._rest = True, self._rest[-1:]
        self._rest = b"".join([*lines[at:], self._rest])

    def _row(self, lines: list[bytes], final: bool) -> tuple[list[Span | Notice], int]:
        """What starts at the first of `lines`, and how many of them it takes."""
        header, recoded = self._header, list[bool]()  # Whether each line that was read needed it.

        def decoded() -> Iterator[str]:
            for line in lines:
                as_utf8 = from_windows_1252(line)
                recoded.append(as_utf8 is not None)
                yield (as_utf8 or line).decode()
            size = sum(map(len, lines)) + len(self._rest)
            if not final and len(lines) < _MAX_ROW_LINES and size <= MAX_SPAN_BYTES:
                raise _Unfinished

        try:
            row = next(read_rows(decoded(), header.separator))
        except csv.Error:
            return self._no_row(lines[0], "its quotes do not pair up: it may be cut off"), 1
        except UnicodeDecodeError:
            return self._no_row(lines[0], "is neither UTF-8 nor Windows-1252"), 1
        if not any(map(str.strip, row)):
            return [], len(recoded)
        if len(row) < header.width or any(map(str.strip, row[header.width :])):
            cause = f"has {len(row)} cell{'s' * (len(row) > 1)}, but the header has {header.width}"
            return self._no_row(lines[0], cause), 1
        if not canonical_id(row[header.id_index]) and (notices := self._no_work(lines[0])) is not None:
            return [*notices], 1
        value, problem = header.record_of(row)
        span = Span(self.line, value, header.shape, problem, further_lines=len(recoded) - 1)
        return [span, WINDOWS_1252] if any(recoded) else [span], len(recoded)

    def _no_row(self, line: bytes, cause: str) -> list[Span | Notice]:
        if (notices := self._no_work(line)) is not None:
            return [*notices]
        value = line.rstrip(b"\r\n")
        if marks := marks_of(value):  # JSON Lines that were joined on. The worker would not refuse them.
            return [Span(self.line, *as_record(value, marks, in_page=False))]
        return [Span(self.line, value, problem=Refusal(Code.NOT_JSON, f"row: {cause}"))]

    def _no_work(self, line: bytes) -> list[Notice] | None:
        """For the lines that are rightly no work: the mark of a cut export, and each joined file's header."""
        if _TRUNCATION_MARK.match(line):
            return [TRUNCATED]
        if (header := find_header(line)) is None or header.repeated:
            return None
        self._header = header
        unknown = ", ".join(map(excerpt, header.unknown[:10]))
        return [Notice(f"columns that the export does not have are left out: {unknown}.")] if unknown else []
