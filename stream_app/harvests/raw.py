"""A record as it was read from a file, before it is validated."""

from typing import Final

import msgspec

from stream_app.files.items import JsonValue, Place, UnreadPart
from stream_app.files.json_values import members_of
from stream_app.harvests.mending import mended
from stream_app.records.parsing import Record, parse_record
from stream_app.records.refusal import Code, Refusal
from stream_app.records.shapes import Shape, as_record, encode_row

_MENDABLE: Final = (Code.INVALID_FIELD, Code.MISSING_ID, Code.INCONSISTENT_PREDICTION)


class RawRecord(msgspec.Struct, gc=False):
    """A record that was cut from a file and is not yet validated. It may be any broken text."""

    place: Place
    value: bytes  # The message to send. Empty if there is nothing whole to pass on.
    shape: Shape | None = None  # What `value` was converted from.
    problem: Refusal | None = None  # Set if the reader knows the cause better than validation would.

    def parse(self) -> Record:
        """Validate the record, or raise `Refusal`. If its types need mending, `value` is replaced first."""
        if self.problem:
            raise self.problem
        try:
            return parse_record(self.value)
        except Refusal as refusal:
            row = members_of(self.value) if refusal.code in _MENDABLE else None
            if row is None:
                raise
            first_message = refusal.message
        as_written = self.value
        self.value = encode_row(mended(row))
        try:
            return parse_record(self.value)
        except Refusal as refusal:
            if refusal.message == first_message:  # Mending did not help.
                self.value = as_written
            raise


def record_of_json(value: JsonValue) -> RawRecord:
    """Convert a JSON value of any shape. A full record keeps its bytes."""
    if value.members is None:
        return RawRecord(value.place, value.data)
    record, shape = as_record(value.members, in_page=value.in_page)
    return RawRecord(value.place, value.data if record is value.members else encode_row(record), shape)


def record_of_unread(part: UnreadPart) -> RawRecord:
    """Count a part of a file that could not be read as one refused record."""
    code = Code.TOO_LARGE if part.is_too_long else Code.NOT_JSON
    return RawRecord(part.place, b"", problem=Refusal(code, part.problem))
