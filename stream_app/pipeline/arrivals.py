"""Which work a message is about."""

from typing import Final

import msgspec

from stream_app.pipeline.messages import Message, Stamp, size_of
from stream_app.records.ids import canonical_id
from stream_app.records.limits import MAX_RECORD_BYTES
from stream_app.records.parsing import Record, check_size, parse_record
from stream_app.records.refusal import Code, Refusal, excerpt


class _Identified(msgspec.Struct, gc=False):
    id: str


_identify: Final = msgspec.json.Decoder(_Identified).decode


class Arrival(msgspec.Struct, gc=False):
    """A valid record, or with no record a withdrawal."""

    work_id: bytes
    record: Record | None
    message: Message
    stamp: Stamp
    replayed: bool

    def supersedes(self, held: Stamp) -> bool:
        """A tie of clocks goes to the later arrival, which a replayed dead letter is not."""
        return self.stamp.supersedes(held) and not (self.replayed and held.supersedes(self.stamp))


def admit(message: Message, stamp: Stamp, *, replayed: bool = False) -> Arrival:
    """Raises `Refusal` for anything else. A record's key is ignored: its `id` alone says which work it is."""
    key, value, _ = message
    check_size(size_of(message))
    record = None if value is None else parse_record(value)
    return Arrival((record.id if record else _id_in_key(key)).encode(), record, message, stamp, replayed)


def claimed_id(message: Message) -> bytes | None:
    """The id of a record that is not validated yet, at a tenth of that cost. None if in any doubt."""
    value = message[1]
    if value is None or size_of(message) > MAX_RECORD_BYTES:
        return None
    try:
        work_id = canonical_id(_identify(value).id)
    except (ValueError, RecursionError):
        return None
    return work_id.encode() if work_id else None


def _id_in_key(key: bytes | None) -> str:
    text = None if key is None else key.decode(errors="replace")
    if text and (work_id := canonical_id(text)):
        return work_id
    found = "there is none" if text is None else f"it is {excerpt(text)}"
    raise Refusal(Code.BAD_TOMBSTONE, f"key: a null value needs the id of the work to withdraw, but {found}")
