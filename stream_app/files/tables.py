"""Finds a table's header and separator, and cuts the table into rows."""

import contextlib
import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final, NamedTuple

from stream_app.files.items import (
    MAX_ITEM_LENGTH,
    TOO_LONG,
    FileNotice,
    Item,
    LineBuffer,
    Place,
    TableHeader,
    TableRow,
    Unfinished,
    UnreadPart,
)

SEPARATORS: Final = ",;\t|"
MAX_HEADER_LINES: Final = 50

_MAX_ROW_LINES: Final = 1_000
_TRUNCATION_MARK: Final = re.compile(r'[\s,;|"]*# ?TRUNCATED:')
_UNPAIRED_QUOTE: Final = "a quotation mark is out of place or never closed"
_ABOVE_HEADER: Final = "the row is above the header, so it is not read. Move the header to the top"

csv.field_size_limit(MAX_ITEM_LENGTH)


class TableKind(NamedTuple):
    """How a caller recognises its tables."""

    key_columns: Callable[[Sequence[str]], list[int]]
    """Given a row, the columns that it names as keys. A row that names none is no header."""
    is_key: Callable[[str], object]
    """Whether a cell holds a key. A row that has its key is never taken for a header."""
    is_ragged: bool = False
    """Whether a row may have fewer or more cells than the header."""
    starts_list: Callable[[str], object] = lambda line: False
    """Whether a line starts a table with no header, whose first column has the keys."""


def column_name(cell: str) -> str:
    """Normalise a heading, so that `Cited By` and `cited-by` are both `cited_by`."""
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def column_letter(index: int) -> str:
    """The letters by which a spreadsheet calls a column, where 0 is A."""
    return "" if index < 0 else column_letter(index // 26 - 1) + chr(ord("A") + index % 26)


def find_header(lines: Sequence[str], kind: TableKind, place: Place) -> TableHeader | None:
    """Read the first row of `lines` as a header, with the first separator that makes it one."""
    for separator in SEPARATORS:
        with contextlib.suppress(csv.Error):
            cells, _ = _first_row(lines[:MAX_HEADER_LINES], separator)
            if key_columns := kind.key_columns(cells):
                width = max(number for number, cell in enumerate(cells, 1) if cell.strip())
                return TableHeader(place, cells, separator, key_columns, width)
    return None


def header_of_list(line: str) -> TableHeader:
    """Make a header for a table that has none, from one of its lines."""
    return TableHeader(Place(1), [], max(SEPARATORS, key=line.count), [0], 0)


class TableSplitter:
    """Cuts a table into headers and rows, from the line of `header` on.

    A broken row spoils no other, even if it leaves a quote open. In a sheet, places count rows and not lines.
    """

    def __init__(self, header: TableHeader, kind: TableKind, *, is_sheet: bool) -> None:
        self._line = 1  # Where the next row starts.
        self._lines_above = header.place.line - 1  # Those that are still to be passed over.
        self._is_in_cell = False  # Whether the last of them ended inside a sheet's cell.
        self._header = header
        self._kind = kind
        self._is_sheet = is_sheet
        self._buffer = LineBuffer()
        self._waiting: list[str] = []  # The lines of an unfinished row.

    def feed(self, block: str, *, final: bool) -> Iterator[Item]:
        """Yield the items that `block` completes. `final` says that the file has ended."""
        lines = self._waiting + self._buffer.feed(block, final=final)
        at = 0
        with contextlib.suppress(Unfinished):
            while at < len(lines):
                if not lines[at]:
                    yield UnreadPart(Place(self._line), f"the row {TOO_LONG}", is_too_long=True)
                if self._lines_above:
                    if not self._is_in_cell and self._starts_row(lines[at]):
                        yield UnreadPart(Place(self._line), _ABOVE_HEADER)
                    self._lines_above -= 1
                    self._is_in_cell ^= self._is_sheet and lines[at].count('"') % 2 == 1
                    used = 1
                elif not lines[at] or lines[at].isspace():
                    used = 1
                else:
                    item, used = self._item(lines[at : at + _MAX_ROW_LINES], final)
                    if item:
                        yield item
                at += used
                if not (self._is_in_cell and self._lines_above):
                    self._line += 1 if self._is_sheet else used
        self._waiting = lines[at:]

    def unfinished(self) -> Place:
        """The place of the text that no item has taken yet."""
        return Place(self._line, len(self._waiting))

    def _starts_row(self, line: str) -> bool:
        """Whether a line above the header is no title but a row, as after the header was sorted with them."""
        cells = next(csv.reader([line], delimiter=self._header.separator), [])
        keys = (cells[at] for at in self._header.key_columns if at < len(cells))
        return any(len(key.split()) == 1 and self._kind.is_key(key) for key in keys)

    def _item(self, lines: list[str], final: bool) -> tuple[Item | None, int]:
        """Read what starts at the first of `lines`. Also returns how many lines it takes."""
        cells, used, problem = self._cells(lines, final)
        place = Place(self._line, 0 if self._is_sheet else used - 1)
        if not problem and not any(map(str.strip, cells)):
            return None, used
        if not any(self._kind.is_key(cells[at]) for at in self._header.key_columns if at < len(cells)):
            if _TRUNCATION_MARK.match(lines[0]):
                return FileNotice.TRUNCATED, 1
            header = find_header(lines, self._kind, Place(self._line))
            # A row of the right width is not cut up anew for a word like `key` in one of its cells.
            if header and (
                header.separator == self._header.separator or len(cells) != len(self._header.cells)
            ):
                self._header = header
                return header, _first_row(lines, header.separator)[1]
        return TableRow(place, cells, "".join(lines[:used]), problem), used

    def _cells(self, lines: list[str], final: bool) -> tuple[list[str], int, str | None]:
        """Split off one row. Returns its cells, the number of its lines, and what is wrong with it."""
        cells: list[str] = []
        problem = None
        # R's `write.table` and Spark put a backslash before a quotation mark, instead of doubling it.
        for spelling in (lines, (line.replace('\\"', '""') for line in lines)):
            try:
                cells, used = _first_row(_so_far(spelling, final), self._header.separator)
            except csv.Error:
                problem = _UNPAIRED_QUOTE
                continue
            cells = self._without_row_number(cells)
            width = self._header.width
            fits = len(cells) >= width and not any(map(str.strip, cells[width:]))
            if fits or self._kind.is_ragged or not any(map(str.strip, cells)):
                return cells, used, None
            problem = f"has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {width}"
        return cells, 1, problem

    def _without_row_number(self, cells: list[str]) -> list[str]:
        """Drop the row number that R's `write.table` puts first, and that has no heading."""
        if not self._header.cells or len(cells) != len(self._header.cells) + 1 or not cells[0].isdecimal():
            return cells
        key = min(self._header.key_columns)
        return cells[1:] if self._kind.is_key(cells[key + 1]) and not self._kind.is_key(cells[key]) else cells


def _first_row(lines: Iterable[str], separator: str) -> tuple[list[str], int]:
    """Return the first row and the number of its lines. Raises `csv.Error` at a stray quotation mark."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    return next(rows, []), rows.line_num


def _so_far(lines: Iterable[str], final: bool) -> Iterator[str]:
    """Yield the lines that a row may take. After them, raise `Unfinished` if it may take more."""
    length = 0
    for number, line in enumerate(lines, 1):
        if not line or number == _MAX_ROW_LINES or length > MAX_ITEM_LENGTH:
            return
        length += len(line)
        yield line
    if not final:
        raise Unfinished
