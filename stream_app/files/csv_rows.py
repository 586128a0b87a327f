"""Rows as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable
from itertools import chain
from typing import Final, TextIO

_FORMULA_STARTS: Final = ("=", "+", "-", "@", "\t", "\r")
_MAX_CELL_CHARACTERS: Final = 32_000  # Excel holds 32,767, and spills the rest over the next rows.


def write_csv(out: TextIO, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    csv.writer(out).writerows(map(_as_text, cells) for cells in chain([header], rows))


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    write_csv(line, cells, ())
    return line.getvalue()


def _as_text(cell: object) -> object:
    """A leading apostrophe tells a spreadsheet that the cell is not a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell if len(cell) <= _MAX_CELL_CHARACTERS else f"{cell[: _MAX_CELL_CHARACTERS - 1]}…"
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
