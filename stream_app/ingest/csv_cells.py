"""CSV as spreadsheets write it, whatever its columns."""

import csv
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Final

import msgspec

from stream_app.ingest.shapes import MAX_SPAN_BYTES

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS: Final = ",;\t|"

csv.field_size_limit(MAX_SPAN_BYTES)


def read_rows(lines: Iterable[str], separator: str) -> "Reader":
    """Iterating raises `csv.Error` at a quotation mark that is out of place."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def column_name(cell: str) -> str:
    """`Cited By` and `cited-by` are both `cited_by`."""
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


# A cell's value, however a spreadsheet spelled it. Each reader raises ValueError with the cause.

_BOOLEANS: Final = {
    **dict.fromkeys(("true", "vrai", "wahr", "verdadero", "yes", "oui", "t", "1", "1.0"), True),
    **dict.fromkeys(("false", "faux", "falsch", "falso", "no", "non", "f", "0", "0.0"), False),
}
_NUMBER: Final = re.compile(r"[+-]?(?:\d+[.,]?\d*+|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_THOUSANDS: Final = re.compile(r"[1-9]\d{0,2}([., \u00a0\u202f])\d{3}(?:\1\d{3}){0,3}", re.ASCII)
_THOUSANDS_OR_DECIMALS: Final = re.compile(r"[1-9]\d{0,2}[.,]000", re.ASCII)
_GUARDED_FORMULA: Final = re.compile(r"'\s*[=+@-]")
_LONGEST_NUMBER: Final = 100
_check_json: Final = msgspec.json.Decoder(msgspec.Raw).decode


def text(cell: str) -> str:
    """Less the apostrophe that keeps a spreadsheet from taking it for a formula."""
    cell = cell[1:] if _GUARDED_FORMULA.match(cell) else cell
    return cell.replace("\r\n", "\n").replace("\r", "\n")


def boolean(cell: str) -> bool:
    if (value := _BOOLEANS.get(cell.lower())) is None:
        raise ValueError("should be true or false")
    return value


def number(cell: str) -> float:
    """A score is at most 1, so its comma is a decimal comma."""
    is_number = len(cell) <= _LONGEST_NUMBER and _NUMBER.fullmatch(cell)
    if not is_number or not math.isfinite(value := float(cell.replace(",", "."))):
        raise ValueError("should be a number")
    return value


def whole_number(cell: str) -> int:
    if _THOUSANDS_OR_DECIMALS.fullmatch(cell):
        raise ValueError(f"may be {cell[:-4]} or {cell[:-4]}000, so should be written in digits alone")
    if grouped := _THOUSANDS.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    if not (value := number(cell)).is_integer():
        raise ValueError("should be a whole number")
    return int(value)


def json_value(cell: str) -> msgspec.Raw:
    try:
        value: msgspec.Raw = _check_json(cell)
    except (msgspec.DecodeError, RecursionError):
        raise ValueError("should be whole JSON") from None
    return value
