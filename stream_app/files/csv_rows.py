"""Rows as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Final, TextIO

_FORMULA_STARTS: Final = ("=", "+", "-", "@", "\t", "\r")
_MAX_CELL_CHARACTERS: Final = 32_000  # Excel holds 32,767, and spills the rest over the next rows.


def write_csv(out: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    out.write(csv_line(header))
    out.writelines(map(csv_line, rows))


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_as_text, cells))
    return line.getvalue()


def _as_text(cell: object) -> object:
    """A leading apostrophe tells a spreadsheet that the cell is not a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell if len(cell) <= _MAX_CELL_CHARACTERS else f"{cell[: _MAX_CELL_CHARACTERS - 1]}…"
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
