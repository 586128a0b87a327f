"""The third stage: write each work to its route's topic. Also how those messages are read back."""

from collections.abc import Iterable, Mapping
from typing import Final

import msgspec

from stream_app.messages import Message, TopicLike
from stream_app.pipeline.decide import Change, Decision
from stream_app.pipeline.headers import MOVED_TO_HEADER, REVISION_HEADER
from stream_app.records.names import canonical_id
from stream_app.triage.result import Route, Triage


def route(decisions: Iterable[Decision], routes: Mapping[Route, TopicLike]) -> None:
    """Write each new version to its route, and a tombstone to the route that a work has left."""
    for change in decisions:
        if isinstance(change, Change):
            if change.new and change.routed:
                routes[change.new.route].write(change.routed)
            if change.old and change.tombstone:
                routes[change.old.route].write(change.tombstone)


class RoutedFields(msgspec.Struct, gc=False):
    """The members of a routed record that filters and citations use. All but `authors` were validated."""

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
    """A record that was read from a route: its canonical id, its bytes, and some of its members."""

    id: str
    value: bytes
    fields: RoutedFields


class Departure(msgspec.Struct, gc=False):
    """A tombstone that was read from a route."""

    id: str
    revision: int
    moved_to: str  # A route, or `withdrawn`.


members_of: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_fields: Final = msgspec.json.Decoder(RoutedFields).decode


def read_routed(value: bytes) -> RoutedWork | None:
    """Decode a routed record. Returns None for a value that no worker wrote."""
    try:
        try:
            fields = _decode_fields(value)
        except msgspec.ValidationError:  # If a member is given twice, only the last one was validated.
            fields = _decode_fields(msgspec.json.encode(members_of(value)))
    except (ValueError, RecursionError):
        return None
    work_id = canonical_id(fields.id)
    return RoutedWork(work_id, value, fields) if work_id else None


def read_departure(tombstone: Message) -> Departure | None:
    """Decode a tombstone. Returns None for one that no worker wrote."""
    headers = {name: content for name, content in tombstone.headers if content}
    try:
        revision, moved_to = int(headers[REVISION_HEADER]), headers[MOVED_TO_HEADER].decode()
        return Departure((tombstone.key or b"").decode(), revision, moved_to)
    except (KeyError, ValueError):
        return None
