"""The messages of a routed topic, read back. Each reader gives None for one that no worker wrote."""

from typing import Final

import msgspec

from stream_app.pipeline.messages import MOVED_TO_HEADER, REVISION_HEADER, Message
from stream_app.records.ids import canonical_id
from stream_app.triage.result import Triage

members_of: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Fields(msgspec.Struct, gc=False):
    """What filters and citations need. The worker has validated it, `authors` aside."""

    id: str
    triage: Triage
    title: str | None = None
    abstract: str | None = None
    has_abstract: bool | None = None
    authors: msgspec.Raw = msgspec.Raw(b"null")
    year: float | None = None  # Data frames write 2015.0.
    venue: str | None = None
    ca_institutions: str | None = None
    doi: str | None = None
    keywords: str | None = None
    lang: str | None = None
    type: str | None = None


class RoutedWork(msgspec.Struct, gc=False):
    id: str
    value: bytes
    fields: Fields


class Departure(msgspec.Struct, gc=False):
    """What a tombstone says."""

    id: str
    revision: int
    moved_to: str  # A route, or `withdrawn`.


_decode: Final = msgspec.json.Decoder(Fields).decode


def read_routed(value: bytes) -> RoutedWork | None:
    try:
        try:
            fields = _decode(value)
        except msgspec.ValidationError:  # Of a member that is given twice, only the last was validated.
            fields = _decode(msgspec.json.encode(members_of(value)))
    except (ValueError, RecursionError):
        return None
    work_id = canonical_id(fields.id)
    return RoutedWork(work_id, value, fields) if work_id else None


def read_departure(tombstone: Message) -> Departure | None:
    key, _, headers = tombstone
    said = {name: content for name, content in headers if content}
    try:
        return Departure((key or b"").decode(), int(said[REVISION_HEADER]), said[MOVED_TO_HEADER].decode())
    except (KeyError, ValueError):
        return None
