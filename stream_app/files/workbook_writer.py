"""Writes an Excel workbook row by row, within Excel's limits. No cell of it is a formula."""

import re
import shutil
import tempfile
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

_LINE_POINTS: Final = 15
_LIKE_AN_ESCAPE: Final = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read _x0041_ as A.

Style = Literal["fact", "link", "header", "answer"]


class DropDown(NamedTuple):
    """A list to choose from. Any other text is accepted too, after the `warning`."""

    choices: Sequence[str]
    prompt: str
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
        # LibreOffice does not fit a row to its text by itself.
        lines = max(_lines_of(str(value), column.width) for column, value in cells if column.sets_height)
        self._sheet.row_dimensions[self.rows + 1].height = min(lines * _LINE_POINTS, _MAX_ROW_POINTS)
        self._sheet.append([self._cell_in(column, value) for column, value in cells])
        del self._sheet.row_dimensions[self.rows + 1]

    def add_sheet(
        self, title: str, widths: Mapping[str, int], rows: Iterable[tuple[Style, Sequence[str | None]]]
    ) -> None:
        """Add a further sheet of text. `widths` names its columns."""
        sheet = self._new_sheet(title, widths, frozen_at="A2")
        for style, texts in rows:
            sheet.append([_cell(sheet, text, style) for text in texts])

    def save(self, out: BinaryIO) -> None:
        """Finish the workbook, and write it."""
        self._sheet.auto_filter.ref = f"A1:{get_column_letter(len(self._columns))}{self.rows + 1}"
        for number, column in enumerate(self._columns, 1):
            if column.drop_down and self.rows:
                self._sheet.data_validations.append(_validation(column.drop_down, get_column_letter(number)))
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


def _cell(sheet: Any, value: object, style: Style) -> Cell:
    cell = WriteOnlyCell(sheet)
    cell.style = style
    if isinstance(value, str):
        cell.value = _storable(value)
        cell.data_type = "s"  # Or else =1+1 would be a formula, and #N/A an error.
    else:
        cell.value = value  # type: ignore[assignment]
    return cell


def _storable(text: str) -> str:
    """Replace the characters that XML forbids, and cut the text to what a cell holds."""
    text = _LIKE_AN_ESCAPE.sub("_x005F_", "\n".join(UNPRINTABLE.sub(" ", line) for line in text.split("\n")))
    units = text.encode("utf-16-le")
    if len(units) <= 2 * _MAX_CELL_UNITS:
        return text
    return f"{units[: 2 * (_MAX_CELL_UNITS - 1)].decode('utf-16-le', errors='ignore')}…"


def _lines_of(text: str, width: int) -> int:
    """Estimate the lines of wrapped text. A word that does not fit leaves the end of a line empty."""
    return sum(len(part) // (width - width // 10) + 1 for part in text.split("\n"))


def _validation(drop_down: DropDown, letter: str) -> DataValidation:
    return DataValidation(
        type="list",
        formula1=f'"{",".join(drop_down.choices)}"',
        sqref=f"{letter}2:{letter}{MAX_ROWS + 1}",
        allow_blank=True,
        showInputMessage=True,
        prompt=drop_down.prompt,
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
