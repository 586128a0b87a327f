"""Writes an Excel workbook row by row, within Excel's limits. No cell of it is a formula."""

import itertools
import re
import shutil
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, Final, Literal, NamedTuple

import openpyxl
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from stream_app.errors import Failure
from stream_app.files.cells import UNPRINTABLE
from stream_app.files.rows import AnyRow, values_in

# Excel calls a workbook that passes one of these limits damaged.
MAX_ROWS: Final = 2**20 - 1  # Below the header.
MAX_LINKS: Final = 65_530  # On one sheet.
_MAX_LINK_LENGTH: Final = 2_000
_MAX_ROW_POINTS: Final = 409  # Of height.
_MAX_CELL_UNITS: Final = 32_767  # Of UTF-16.
_MAX_PROMPT_UNITS: Final = 255
_MAX_LIST_LENGTH: Final = 255  # Unless the list is a range of cells.

_LINE_POINTS: Final = 15
_MOST_TEXT_LINES: Final = 20  # In one row of a sheet of text. Excel scrolls by whole rows.
_LIKE_AN_ESCAPE: Final = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read _x0041_ as A.

Style = Literal["fact", "link", "header", "answer"]


class DropDown(NamedTuple):
    """A list to choose from. Any other text is accepted too, after the `warning`."""

    choices: Sequence[str]
    prompts: Sequence[str]
    """Each gets a line, and is cut to its share of the room."""
    warning: str


class SheetColumn(NamedTuple):
    """How one column looks. The cells of an input column are shaded, for people to fill in."""

    name: str
    width: int
    sets_height: bool = True
    link_of: Callable[[str], str | None] | None = None
    is_input: bool = False
    drop_down: DropDown | None = None


def check_rows(count: int) -> None:
    """Raise `Failure` if a sheet cannot hold this many rows."""
    if count > MAX_ROWS:
        raise Failure(f"A workbook holds at most {MAX_ROWS:,} rows. Use --format csv, or choose fewer rows.")


class WorkbookWriter:
    """A workbook whose first sheet is a table. Its rows wait in a temporary file until it is saved."""

    def __init__(self, title: str, columns: Sequence[SheetColumn]) -> None:
        self.rows = 0
        self._links = 0
        self._columns = columns
        self._book = openpyxl.Workbook(write_only=True)
        self._book.properties.creator = "metacan-stream"
        for style in _styles():
            self._book.add_named_style(style)
        self._widths = {column.name: column.width for column in columns}
        self._sheet = self._new_sheet(title, self._widths, frozen_at="C2")

    def add(self, row: AnyRow) -> None:
        """Add a row to the table. Raises `Failure` if it is one too many."""
        self.rows += 1
        check_rows(self.rows)
        cells = [*zip(self._columns, values_in(row, self._widths), strict=True)]
        lines = max(_lines_of(str(value), column.width) for column, value in cells if column.sets_height)
        _append(self._sheet, self.rows + 1, [self._cell_in(column, value) for column, value in cells], lines)

    def add_sheet(
        self, title: str, widths: Mapping[str, int], rows: Iterable[tuple[Style, Sequence[str]]]
    ) -> None:
        """Add a further sheet of text. `widths` names its columns. A long text goes on in the rows below."""
        sheet = self._new_sheet(title, widths, frozen_at="A2")
        numbers = itertools.count(2)
        for style, texts in rows:
            split = [*itertools.zip_longest(*map(_parts_of, texts, widths.values()), fillvalue="")]
            for parts in split or [()]:  # A row without texts is a blank one.
                lines = max(map(_lines_of, parts, widths.values()), default=1)
                _append(sheet, next(numbers), [_cell(sheet, part or None, style) for part in parts], lines)

    def save(self, out: BinaryIO, lists_title: str) -> None:
        """Finish the workbook, and write it. Any long drop-down lists get a hidden sheet with this title."""
        self._sheet.auto_filter.ref = f"A1:{get_column_letter(len(self._columns))}{self.rows + 1}"
        long_lists = []
        for number, column in enumerate(self._columns, 1):
            if column.drop_down and self.rows:
                choices = column.drop_down.choices
                source = f'"{",".join(choices)}"'
                if len(source) > _MAX_LIST_LENGTH:
                    long_lists.append(choices)
                    row = len(long_lists)
                    source = f"'{lists_title}'!$A${row}:${get_column_letter(len(choices))}${row}"
                self._sheet.data_validations.append(_validation(column.drop_down, source, number))
        if long_lists:
            sheet = self._book.create_sheet(lists_title)
            sheet.sheet_state = "hidden"
            for choices in long_lists:
                sheet.append([_cell(sheet, choice, "fact") for choice in choices])
        with tempfile.TemporaryFile() as file:  # `zipfile` seeks back, which a file opened by >> ignores.
            self._book.save(file)
            file.seek(0)
            shutil.copyfileobj(file, out)

    def close(self) -> None:
        """End any sheet that was not saved, as after Ctrl-C."""
        for sheet in self._book.worksheets:
            if not sheet.closed:
                sheet.close()

    def _new_sheet(self, title: str, widths: Mapping[str, int], frozen_at: str) -> Any:
        sheet = self._book.create_sheet(title)
        sheet.freeze_panes = frozen_at
        for number, width in enumerate(widths.values(), 1):
            sheet.column_dimensions[get_column_letter(number)].width = width
        sheet.append([_cell(sheet, name, "header") for name in widths])
        return sheet

    def _cell_in(self, column: SheetColumn, value: object) -> Cell | None:
        if column.is_input:
            return _cell(self._sheet, value, "answer")
        if value is None or value == "":
            return None
        link = column.link_of(str(value)) if column.link_of else None
        if not link or len(link) > _MAX_LINK_LENGTH or self._links == MAX_LINKS:
            return _cell(self._sheet, value, "fact")
        self._links += 1
        cell = _cell(self._sheet, value, "link")
        cell.hyperlink = link
        return cell


def _append(sheet: Any, number: int, cells: Sequence[Cell | None], lines: int) -> None:
    # LibreOffice does not fit a row to its text by itself.
    sheet.row_dimensions[number].height = min(lines * _LINE_POINTS, _MAX_ROW_POINTS)
    sheet.append(cells)
    del sheet.row_dimensions[number]


def _cell(sheet: Any, value: object, style: Style) -> Cell:
    cell = WriteOnlyCell(sheet)
    cell.style = style
    if isinstance(value, str):
        cell.value = _storable(value)
        cell.data_type = "s"  # Or else =1+1 would be a formula, and #N/A an error.
    else:
        cell.value = value  # type: ignore[assignment]
    return cell


def _storable(text: str, max_units: int = _MAX_CELL_UNITS) -> str:
    """Replace the characters that XML forbids, and cut the text to what a cell holds."""
    text = _LIKE_AN_ESCAPE.sub("_x005F_", "\n".join(UNPRINTABLE.sub(" ", line) for line in text.split("\n")))
    units = text.encode("utf-16-le")
    if len(units) <= 2 * max_units:
        return text
    return f"{units[: 2 * (max_units - 1)].decode('utf-16-le', errors='ignore')}…"


def _parts_of(text: str, width: int) -> list[str]:
    """Split text into parts that each fit a row: at its line breaks if that is enough, or else at spaces."""
    longest = (_MOST_TEXT_LINES - 1) * (width - width // 10)
    parts: list[str] = []
    for paragraph in text.split("\n"):
        for piece in textwrap.wrap(paragraph, longest, break_on_hyphens=False) or [""]:
            if parts and _lines_of(f"{parts[-1]}\n{piece}", width) <= _MOST_TEXT_LINES:
                parts[-1] += f"\n{piece}"
            else:
                parts.append(piece)
    return parts


def _lines_of(text: str, width: int) -> int:
    """Estimate the lines of wrapped text. A word that does not fit leaves the end of a line empty."""
    return sum(len(part) // (width - width // 10) + 1 for part in text.split("\n"))


def _validation(drop_down: DropDown, source: str, column: int) -> DataValidation:
    letter = get_column_letter(column)
    share = _MAX_PROMPT_UNITS // len(drop_down.prompts) - 1
    return DataValidation(
        type="list",
        formula1=source,
        sqref=f"{letter}2:{letter}{MAX_ROWS + 1}",
        allow_blank=True,
        showInputMessage=True,
        prompt="\n".join(_storable(prompt, share) for prompt in drop_down.prompts),
        showErrorMessage=True,
        errorStyle="warning",
        error=drop_down.warning,
    )


def _styles() -> Iterator[NamedStyle]:
    def style(name: Style, font: Font, **more: Any) -> NamedStyle:
        font.name = "Calibri"
        font.size = 11
        return NamedStyle(name, font, alignment=Alignment(vertical="top", wrap_text=True), **more)

    line = Side("thin", color="BFBFBF")
    yield style("fact", Font())
    yield style("link", Font(color="0563C1", underline="single"))
    yield style("header", Font(bold=True), fill=PatternFill("solid", "DDE5F0"))
    # Formatted as text, so that Excel does not take what is typed for a formula or a date.
    shaded = {"fill": PatternFill("solid", "FFF8DC"), "border": Border(line, line, line, line)}
    yield style("answer", Font(), number_format="@", **shaded)
