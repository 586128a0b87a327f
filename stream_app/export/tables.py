"""Writes a table of named columns for people to read or fill in, as CSV or as a workbook."""

import codecs
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import BinaryIO

from stream_app.export.csv_rows import csv_line
from stream_app.verdicts.verdict import QUESTIONS

Row = Mapping[str, object]
"""Cells by the name of their column. A column that is not named stays empty."""


class TableFormat(StrEnum):
    """A format that spreadsheets open."""

    CSV = "csv"
    XLSX = "xlsx"


@contextlib.contextmanager
def table(out: BinaryIO, form: TableFormat, columns: Sequence[str]) -> Iterator[Callable[[Row], object]]:
    """Yield the function that adds a row. A column that is named after a question asks it.

    CSV that asks a question is for people, so it has the byte order mark that tells Excel its encoding.
    """
    if form is TableFormat.CSV:
        if not QUESTIONS.keys().isdisjoint(columns):
            out.write(codecs.BOM_UTF8)
        out.write(csv_line(columns).encode())
        yield lambda row: out.write(csv_line(map(row.get, columns)).encode())
        return
    from stream_app.export.workbook import Workbook  # openpyxl would slow every command's start.

    with contextlib.closing(Workbook(columns)) as workbook:
        yield workbook.add
        workbook.save(out)
