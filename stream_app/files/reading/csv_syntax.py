"""CSV as spreadsheets write it, whatever its columns."""

import csv
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Final

from stream_app.files.reading.spans import MAX_SPAN_BYTES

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
