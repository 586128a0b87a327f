"""Writes CSV that is safe to print, and that holds no formula."""

import csv
import io
from collections.abc import Iterable
from itertools import chain
from typing import Final, TextIO

from stream_app.records.text import UNPRINTABLE, without_controls

_FORMULA_STARTS: Final = ("=", "+", "-", "@")
_MAX_CELL_CHARACTERS: Final = 32_000  # Excel holds 32,767, and spills the rest over the next rows.


def write_csv(out: TextIO, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Write a header and rows as CSV that is safe to print, and to open in a spreadsheet."""
    csv.writer(out).writerows(map(_safe_cell, cells) for cells in chain([header], rows))


def csv_line(cells: Iterable[object]) -> str:
    """Format one row as `write_csv` does."""
    line = io.StringIO()
    write_csv(line, cells, ())
    return line.getvalue()


def _safe_cell(cell: object) -> object:
    """Make a cell one printable line that a spreadsheet can hold, and does not take for a formula."""
    if not isinstance(cell, str):
        return cell
    text = without_controls(cell) if UNPRINTABLE.search(cell) else cell
    text = text if len(text) <= _MAX_CELL_CHARACTERS else f"{text[: _MAX_CELL_CHARACTERS - 1]}…"
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
