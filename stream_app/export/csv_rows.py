"""Writes CSV to a text stream."""

from collections.abc import Iterable
from typing import TextIO

from stream_app.files.rows import csv_line


def write_csv(out: TextIO, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Write a header and rows."""
    out.writelines(csv_line(cells).decode() for cells in (header, *rows))
