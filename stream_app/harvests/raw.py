"""What a splitter cuts from a file: records that are not validated yet, and warnings about the file."""

from typing import Final

import msgspec

from stream_app.harvests.mending import mended
from stream_app.records.parsing import Record, parse_record
from stream_app.records.refusal import Code, Refusal
from stream_app.records.shapes import Row, Shape, as_record, encode_row, members_of

MAX_SCAN_BYTES: Final = 4 * 2**20  # How far a splitter looks for the end of a record.
BLOCK_BYTES: Final = 2**20  # Large, since a splitter scans an unfinished record again for each block.
# A splitter returns warnings such as these among its records. Each is shown once for a file.
TRUNCATED: Final = (
    "this export is truncated: its cohort has more works. Export the rest with narrower filters."
)
WINDOWS_1252: Final = "some text is not UTF-8, and was read as Windows-1252."

_MENDABLE: Final = (Code.INVALID_FIELD, Code.MISSING_ID, Code.INCONSISTENT_PREDICTION)


class RawRecord(msgspec.Struct, gc=False):
    """A record that was cut from a file and is not yet validated. It may be any broken text."""

    line: int
    value: bytes  # The message to send. Empty if there is nothing whole to pass on.
    shape: Shape | None = None  # What `value` was converted from.
    problem: Refusal | None = None  # Set if the splitter knows the cause better than validation would.
    extra_lines: int = 0
    nth_on_line: int = 1

    @property
    def place(self) -> str:
        """Where the record is in its file, such as `4`, `5-6` or `1 (record 7)`."""
        if self.extra_lines:
            return f"{self.line}-{self.line + self.extra_lines}"
        return f"{self.line} (record {self.nth_on_line:,})" if self.nth_on_line > 1 else str(self.line)

    def parse(self) -> Record:
        """Validate the record, or raise `Refusal`. If its types need mending, `value` is replaced first."""
        if self.problem:
            raise self.problem
        try:
            return parse_record(self.value)
        except Refusal as refusal:
            if refusal.code not in _MENDABLE or (row := members_of(self.value)) is None:
                raise
            as_written, first, self.value = self.value, refusal, encode_row(mended(row))
        try:
            return parse_record(self.value)
        except Refusal as refusal:
            if refusal.message == first.message:  # Mending did not help.
                self.value = as_written
            raise


def converted(line: int, value: bytes, row: Row | None, *, in_page: bool = False) -> RawRecord:
    """The record for a JSON value, whose members are `row` if it is an object. A full one keeps its bytes."""
    if row is None:
        return RawRecord(line, value)
    record, shape = as_record(row, in_page=in_page)
    return RawRecord(line, value if record is row else encode_row(record), shape)
