"""The items that a file is split into, such as rows and JSON values, and a splitter of lines."""

from enum import Enum
from typing import Final

import msgspec

MAX_ITEM_LENGTH: Final = 4 * 2**20  # How far a splitter looks for the end of an item, in characters.
TOO_LONG: Final = f"does not end within {MAX_ITEM_LENGTH:,} characters"


class Place(msgspec.Struct, gc=False):
    """Where an item is in its file. It prints as `4`, `5-6` or `1 (record 7)`."""

    line: int  # In a workbook, the row.
    extra_lines: int = 0
    nth_on_line: int = 1

    def __str__(self) -> str:
        if self.extra_lines:
            return f"{self.line}-{self.line + self.extra_lines}"
        return f"{self.line} (record {self.nth_on_line:,})" if self.nth_on_line > 1 else str(self.line)


class JsonValue(msgspec.Struct, gc=False):
    """One JSON value: top-level, in a top-level array, or in a page's `results`. It may be a broken line."""

    place: Place
    data: bytes  # As it was written, but in UTF-8 and with null for NaN.
    members: dict[str, msgspec.Raw] | None  # None unless it is a whole object.
    in_page: bool


class TableHeader(msgspec.Struct, gc=False):
    """The header of the rows that follow. Tables that were joined have several."""

    place: Place
    cells: list[str]  # Empty for a list that has no header.
    separator: str
    key_columns: list[int]
    width: int  # Up to the last column that has a heading.


class TableRow(msgspec.Struct, gc=False):
    """A row that is not blank."""

    place: Place
    cells: list[str]
    text: str
    problem: str | None = None  # Why the cells cannot be trusted. The row is then only its first line.


class RisRecord(msgspec.Struct, gc=False):
    """A RIS record, with its values by tag. A tag can be repeated."""

    place: Place
    tags: dict[str, list[str]]


class UnreadPart(msgspec.Struct, gc=False):
    """A part of a file that was left out."""

    place: Place
    problem: str
    is_too_long: bool = False


class FileNotice(Enum):
    """A fact about the whole file. Its value is the warning for the user."""

    TRUNCATED = "this export is truncated: its cohort has more rows. Export the rest with narrower filters."
    WINDOWS_1252 = "the text is not UTF-8, and was read as Windows-1252. If that is wrong, give --encoding."


Item = JsonValue | TableHeader | TableRow | RisRecord | UnreadPart | FileNotice


class Unfinished(Exception):
    """An item goes on in text that has not arrived yet."""


class LineBuffer:
    """Cuts blocks of text into lines, which keep their ends. A line that is too long comes out as ""."""

    def __init__(self) -> None:
        self._unfinished = ""
        self._is_too_long = False

    def feed(self, block: str, *, final: bool) -> list[str]:
        """Return the lines that `block` completes. `final` says that the file has ended."""
        *whole, self._unfinished = (self._unfinished + block).split("\n")
        lines = [f"{line}\n" for line in whole]
        if final and (self._unfinished or self._is_too_long):
            lines.append(self._unfinished)
        if lines and self._is_too_long:
            lines[0] = ""
            self._is_too_long = False
        if len(self._unfinished) > MAX_ITEM_LENGTH:
            self._unfinished = ""
            self._is_too_long = True
        # Each of several joined files may have a byte order mark.
        return [line.removeprefix("\ufeff") for line in lines if line != "\ufeff"]
