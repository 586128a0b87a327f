"""The text of one cell: reading what a spreadsheet or a data frame wrote, and keeping it printable.

A value that cannot be read raises ValueError.
"""

import ast
import contextlib
import math
import re
import warnings
from typing import Final

import msgspec

# How R, pandas and Excel write a missing value. As in their own readers, quotation marks change nothing.
MISSING: Final = frozenset({"", "NA", "NaN", "nan", "<NA>", "#N/A"})
UNPRINTABLE: Final = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

_BOOLEANS: Final = {
    **dict.fromkeys(("true", "vrai", "wahr", "verdadero", "yes", "oui", "t", "1", "1.0"), True),
    **dict.fromkeys(("false", "faux", "falsch", "falso", "no", "non", "f", "0", "0.0"), False),
}
_NUMBER: Final = re.compile(r"[+-]?(?:\d+[.,]?\d*+|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_GROUPED: Final = re.compile(r"[1-9]\d{0,2}(?P<mark>[., \u00a0\u202f])\d{3}(?:(?P=mark)\d{3}){0,3}", re.ASCII)
_THOUSANDS_OR_DECIMALS: Final = re.compile(r"[1-9]\d{0,2}[.,]000", re.ASCII)
_GUARDED_FORMULA: Final = re.compile(r"'\s*[=+@-]")
_LONGEST_NUMBER: Final = 100
_PYTHON_WORDS: Final = {"None": "null", "nan": "null", "True": "true", "False": "false"}
_PYTHON_TOKEN: Final = re.compile(
    r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?|None|nan|True|False""", re.DOTALL
)
_STRING_OR_NAN: Final = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN', re.DOTALL)


def text(cell: str) -> str:
    """Read text, without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    cell = cell[1:] if _GUARDED_FORMULA.match(cell) else cell
    return cell.replace("\r\n", "\n").replace("\r", "\n")


def boolean(cell: str) -> bool:
    """Read true or false, in the words of several languages."""
    value = _BOOLEANS.get(cell.lower())
    if value is None:
        raise ValueError("should be true or false")
    return value


def number(cell: str) -> float:
    """Read a number whose thousands are not set apart, so that a comma is a decimal comma."""
    is_number = len(cell) <= _LONGEST_NUMBER and _NUMBER.fullmatch(cell)
    value = float(cell.replace(",", ".")) if is_number else math.nan
    if not math.isfinite(value):
        raise ValueError("should be a number")
    return value


def whole_number(cell: str) -> int:
    """Read a whole number, whose thousands may be set apart."""
    if _THOUSANDS_OR_DECIMALS.fullmatch(cell):
        raise ValueError(f"may be {cell[:-4]} or {cell[:-4]}000, so should be written in digits alone")
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped["mark"], "")
    value = number(cell)
    if not value.is_integer():
        raise ValueError("should be a whole number")
    return int(value)


def nested(cell: str) -> msgspec.Raw:
    """Read an object or a list. It may be JSON, or Python's own notation, which is what pandas writes."""
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(without_nan(cell.encode()), type=msgspec.Raw)
    # Token by token, since Python's parser can take quadratic time on a whole cell.
    with (
        contextlib.suppress(ValueError, SyntaxError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return msgspec.json.decode(_PYTHON_TOKEN.sub(_token_as_json, cell), type=msgspec.Raw)
    raise ValueError("should be whole JSON")


def without_nan(value: bytes) -> bytes:
    """Put null for each bare NaN in JSON. Python writes one for a data frame's missing value."""
    return _STRING_OR_NAN.sub(lambda found: found[1] or b"null", value) if b"NaN" in value else value


def without_controls(text: str) -> str:
    """Replace control characters and line breaks with spaces, and collapse the white space."""
    return " ".join(UNPRINTABLE.sub(" ", text).split())


def _token_as_json(token: re.Match[str]) -> str:
    return _PYTHON_WORDS.get(token[0]) or msgspec.json.encode(ast.literal_eval(token[0])).decode()
