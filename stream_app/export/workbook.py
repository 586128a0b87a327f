"""Writes a workbook in which reviewers can answer questions. No cell of it is a formula."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, Final
from urllib.parse import quote

import openpyxl
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from stream_app.export.answers import GUIDE_SHEET, NOTE_COLUMN, spelled
from stream_app.export.limits import (
    MAX_CELL_UNITS,
    MAX_LINK_LENGTH,
    MAX_LINKS,
    MAX_ROW_POINTS,
    MAX_ROWS,
    check_rows,
)
from stream_app.records.text import UNPRINTABLE
from stream_app.verdicts.questions import WORDINGS
from stream_app.verdicts.verdict import MAX_NOTE_LENGTH, QUESTIONS, UNSURE

_WIDTHS: Final = {
    "key": 16,
    "title": 45,
    "abstract": 80,
    "year": 8,
    "journal": 34,
    "doi": 36,
    "url": 38,
    "keywords": 70,
    "language": 8,
    "notes": 90,
    "type": 16,
    "genre": 14,
}
_MAY_BE_HIDDEN: Final = ("authors", "keywords")  # Long lists, for which no row is made higher.
_LINE_POINTS: Final = 15
_USUAL_WIDTH: Final = 26
_LIKE_AN_ESCAPE: Final = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")  # Excel would read _x0041_ as A.
_ADVICE: Final = (
    "Choose an answer from the list in each shaded cell. An empty cell is no answer.",
    f"Choose {UNSURE} if you have read the work and cannot tell.",
    f"A remark of up to {MAX_NOTE_LENGTH:,} characters can go in the column {NOTE_COLUMN}.",
    "You can sort and filter the rows, and add columns. Keep the column key, and the names in the header.",
)


class Workbook:
    """A sheet of rows, which wait in a temporary file, and a second sheet that explains its questions."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns, self._rows, self._links = columns, 0, 0
        self._questions = [name for name in columns if name in QUESTIONS]
        self._book = openpyxl.Workbook(write_only=True)
        self._book.properties.creator = "metacan-stream"
        for style in _styles():
            self._book.add_named_style(style)
        self._widths = {name: _width_of(name) for name in columns}
        self._sheet = self._new_sheet("Works", self._widths, frozen_at="C2")

    def add(self, row: Mapping[str, object]) -> None:
        """Add a row, whose cells are given by the name of their column."""
        self._rows += 1
        check_rows(self._rows)
        # LibreOffice does not fit a row to its text by itself.
        shown = ((row.get(name), width) for name, width in self._widths.items() if name not in _MAY_BE_HIDDEN)
        lines = max(_lines_of(str(value), width) for value, width in shown)
        self._sheet.row_dimensions[self._rows + 1].height = min(lines * _LINE_POINTS, MAX_ROW_POINTS)
        self._sheet.append([self._cell_in(name, row.get(name)) for name in self._columns])
        del self._sheet.row_dimensions[self._rows + 1]

    def save(self, out: BinaryIO) -> None:
        """Finish the workbook, and write it."""
        self._sheet.auto_filter.ref = f"A1:{get_column_letter(len(self._columns))}{self._rows + 1}"
        if self._questions and self._rows:
            for question in self._questions:
                letter = get_column_letter(self._columns.index(question) + 1)
                self._sheet.data_validations.append(_drop_down(question, f"{letter}2:{letter}{MAX_ROWS + 1}"))
            self._explain()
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

    def _cell_in(self, column: str, value: object) -> Cell | None:
        if column in QUESTIONS or column == NOTE_COLUMN:
            return _cell(self._sheet, value, "answer")
        if value is None or value == "":
            return None
        link = _link_of(column, str(value)) if self._links < MAX_LINKS else None
        cell = _cell(self._sheet, value, "link" if link else "fact")
        if link:
            cell.hyperlink, self._links = link, self._links + 1
        return cell

    def _explain(self) -> None:
        sheet = self._new_sheet(GUIDE_SHEET, {"column": 26, "answer": 28, "meaning": 150}, frozen_at="A2")
        for advice in _ADVICE:
            sheet.append([None, None, _cell(sheet, advice, "fact")])
        for question in self._questions:
            title, meaning, labels = WORDINGS[question]
            sheet.append([])
            sheet.append([_cell(sheet, text, "header") for text in (question, None, title)])
            for answer, text in (("" if labels else spelled(True), meaning), *labels.items()):
                sheet.append([None, _cell(sheet, answer or None, "fact"), _cell(sheet, text, "fact")])


def _cell(sheet: Any, value: object, style: str) -> Cell:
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
    if len(units := text.encode("utf-16-le")) <= 2 * MAX_CELL_UNITS:
        return text
    return f"{units[: 2 * (MAX_CELL_UNITS - 1)].decode('utf-16-le', errors='ignore')}…"


def _link_of(column: str, text: str) -> str | None:
    if column == "doi" and text.startswith("10."):
        link = f"https://doi.org/{quote(text)}"
        return link if len(link) <= MAX_LINK_LENGTH else None
    return text if column == "url" else None


def _width_of(column: str) -> int:
    is_short = column in QUESTIONS and not WORDINGS[column].labels
    least = len(column) + 5  # The header has a button for filtering too.
    return least if is_short else max(least, _WIDTHS.get(column, _USUAL_WIDTH))


def _lines_of(text: str, width: int) -> int:
    """Estimate the lines of wrapped text. A word that does not fit leaves the end of a line empty."""
    return sum(len(part) // (width - width // 10) + 1 for part in text.split("\n"))


def _drop_down(question: str, cells: str) -> DataValidation:
    """The list only warns of another word, since `verdicts import` also reads words such as Y and oui."""
    return DataValidation(
        type="list",
        formula1=f'"{",".join(map(spelled, QUESTIONS[question]))}"',
        sqref=cells,
        allow_blank=True,
        showInputMessage=True,
        prompt=WORDINGS[question].title,
        showErrorMessage=True,
        errorStyle="warning",
        error=f"That is not in the list. The sheet {GUIDE_SHEET} explains the answers.",
    )


def _styles() -> Iterator[NamedStyle]:
    def style(name: str, font: Font, **more: Any) -> NamedStyle:
        font.name, font.size = "Calibri", 11
        return NamedStyle(name, font, alignment=Alignment(vertical="top", wrap_text=True), **more)

    line = Side("thin", color="BFBFBF")
    yield style("fact", Font())
    yield style("link", Font(color="0563C1", underline="single"))
    yield style("header", Font(bold=True), fill=PatternFill("solid", "DDE5F0"))
    # Formatted as text, so that Excel does not take a note for a formula or a date.
    shaded = {"fill": PatternFill("solid", "FFF8DC"), "border": Border(line, line, line, line)}
    yield style("answer", Font(), number_format="@", **shaded)
