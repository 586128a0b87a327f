"""Writes a table of named columns for people to read or fill in, as CSV or as a workbook."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import BinaryIO

from stream_app.export.csv_rows import csv_line

Row = Mapping[str, object]
"""Cells by the name of their column. A column that is not named stays empty."""


class TableFormat(StrEnum):
    """A format that spreadsheets open."""

    CSV = "csv"
    XLSX = "xlsx"


@contextlib.contextmanager
def table(out: BinaryIO, form: TableFormat, columns: Sequence[str]) -> Iterator[Callable[[Row], object]]:
    """Yield the function that adds a row. In a workbook, a column that is named after a question asks it."""
    if form is TableFormat.CSV:
        out.write(csv_line(columns).encode())
        yield lambda row: out.write(csv_line(map(row.get, columns)).encode())
        return
    from stream_app.export.workbook import Workbook  # openpyxl would slow every command's start.

    with contextlib.closing(Workbook(columns)) as workbook:
        yield workbook.add
        workbook.save(out)
