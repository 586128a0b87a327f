"""Writes rows as JSON Lines, or as CSV that is safe to print and to open in a spreadsheet."""

import csv
import functools
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from enum import Enum
from types import NoneType
from typing import Any, BinaryIO, Final, Literal

import msgspec

from stream_app.files.cells import UNPRINTABLE, without_controls

Format = Literal["table", "text", "jsonl", "csv", "ris", "xlsx", "parquet"]
"""Every output format. A command or a route declares the ones that it offers."""

ColumnType = Literal["text", "category", "integer", "boolean"]

AnyRow = Mapping[str, Any] | msgspec.Struct
"""Values by the name of their column. A column that a mapping lacks stays empty."""

_FORMULA_STARTS: Final = ("=", "+", "-", "@")
_MAX_CELL_CHARACTERS: Final = 32_000  # Excel holds 32,767, and spills the rest over the next rows.


def write_rows(out: BinaryIO, rows: Iterable[AnyRow], form: Format, columns: Sequence[str]) -> None:
    """Write rows as `row_writer` does."""
    write = row_writer(out, form, columns)
    for row in rows:
        write(row)


def row_writer(out: BinaryIO, form: Format, columns: Sequence[str]) -> Callable[[AnyRow], object]:
    """Write the header, if the format has one, and return the function that writes a row.

    CSV has only the `columns`. JSON Lines has the whole row, which may nest.
    """
    if form == "jsonl":
        return lambda row: out.write(json_line(row))
    out.write(csv_line(columns))
    return lambda row: out.write(csv_line(values_in(row, columns)))


def values_in(row: AnyRow, columns: Iterable[str]) -> list[Any]:
    """Return a row's values in these columns."""
    named = msgspec.structs.asdict(row) if isinstance(row, msgspec.Struct) else row
    return [named.get(column) for column in columns]


def json_line(value: object) -> bytes:
    """Encode a value as one line of JSON."""
    return msgspec.json.encode(value) + b"\n"


def csv_line(cells: Iterable[Any]) -> bytes:
    """Encode one line of CSV. A list is joined with commas, and a time is written as in JSON."""
    line = io.StringIO()
    csv.writer(line).writerow([each if _is_plain(each.__class__) else _csv_cell(each) for each in cells])
    return line.getvalue().encode()


@functools.cache
def _is_plain(kind: type) -> bool:
    """Whether values of a type hold nobody's text, and so need no care."""
    return issubclass(kind, NoneType | int | float | Enum)


def _csv_cell(value: object) -> object:
    """Make text one printable line that a spreadsheet can hold, and does not take for a formula."""
    if not isinstance(value, str):
        if isinstance(value, datetime):
            return msgspec.to_builtins(value)
        return _csv_cell(",".join(map(str, value))) if isinstance(value, list | tuple) else value
    text = without_controls(value) if not value.isprintable() and UNPRINTABLE.search(value) else value
    if len(text) > _MAX_CELL_CHARACTERS:
        text = f"{text[: _MAX_CELL_CHARACTERS - 1]}…"
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
