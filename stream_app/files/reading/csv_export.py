"""Cuts a CSV export into records. A broken row spoils no other, even if it leaves a quote open."""

import csv
import re
from collections.abc import Iterator
from typing import Final

from stream_app.files.reading.csv_columns import Header, find_header
from stream_app.files.reading.csv_syntax import read_rows
from stream_app.files.reading.shapes import as_record, marks_of
from stream_app.files.reading.spans import MAX_SPAN_BYTES, TRUNCATED, WINDOWS_1252, Notice, Span
from stream_app.files.text import from_windows_1252
from stream_app.records.ids import canonical_id
from stream_app.records.refusal import Code, Refusal, excerpt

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
