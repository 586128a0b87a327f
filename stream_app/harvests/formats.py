"""Tells a file's format from its first bytes, and chooses the splitter for it."""

import re
from collections.abc import Iterator
from typing import Final

from stream_app.errors import Failure
from stream_app.harvests.csv_files import CsvSplitter, find_header, known_columns
from stream_app.harvests.json_files import JsonSplitter

JSON_START: Final = re.compile(rb"(?:\xef\xbb\xbf)?[\s\x1e]*(?:\{|\[\s*+(?:\{|\]?\s*$))")

_START_BYTES: Final = 2**16  # How far into a file we look for its first record or header.
_CSV_ROW: Final = re.compile(rb'(?:\xef\xbb\xbf)?"?W\d+"?[,;\t]')
_OTHER_FORMATS: Final = {
    "a zip archive or a workbook, in a pipe or another archive. Give it as a file": re.compile(
        rb"PK\x03\x04"
    ),
    "an old or encrypted Excel workbook. Save it as xlsx or CSV": re.compile(rb"\xd0\xcf\x11\xe0"),
    "a tar archive. Unpack it, and give its folder": re.compile(rb"(?s).{257}ustar[ \0]"),
    "compressed, but not with gzip. Unpack it": re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf"),
    "a Parquet file. Save it as JSON Lines": re.compile(rb"PAR1\x15"),
    "a web page. Download the export again": re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html)"),
}


Splitter = JsonSplitter | CsvSplitter


class OtherFormat(Failure):
    """The file is in a format that we recognise but cannot read."""


def recognise(blocks: Iterator[bytes], source: str) -> tuple[bytes, Splitter | None]:
    """Read just enough to tell a file's format. Returns those bytes, and a splitter if they show records."""
    start = b""
    while len(start) < _START_BYTES and (block := next(blocks, None)) is not None:
        start += block
        if splitter := _splitter_for(start, source, complete=False):
            return start, splitter
    return start, _splitter_for(start, source, complete=True)


def refuse_other_formats(start: bytes, source: str) -> None:
    """Raise `OtherFormat` if a file starts as one does that is not text, or not data."""
    for name, signature in _OTHER_FORMATS.items():
        if signature.match(start):
            raise OtherFormat(f"{source} is {name}.")


def _splitter_for(start: bytes, source: str, *, complete: bool) -> Splitter | None:
    refuse_other_formats(start, source)
    lines = start[:_START_BYTES].splitlines(keepends=True)
    for number, line in enumerate(lines, 1):
        is_whole = complete or line.endswith((b"\r", b"\n"))
        if (opening := JSON_START.match(line)) and (is_whole or opening.group().endswith(b"{")):
            return JsonSplitter()
        if is_whole and (header := find_header(line)):
            if header.repeated:
                raise OtherFormat(f"{source}:{number}: two columns are named {header.repeated}. Delete one.")
            return CsvSplitter(header, header_line=number)
    if complete and any(_CSV_ROW.match(line) or len(known_columns(line)) > 1 for line in lines):
        raise OtherFormat(f"{source} looks like CSV, but has no header with a column named id.")
    return None
