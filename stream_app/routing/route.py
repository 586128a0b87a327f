"""The third stage: write each work to its route and its lanes. Also how those messages are read back."""

from collections.abc import Iterable, Mapping
from typing import Final

import msgspec

from stream_app.messages import KafkaRecord, Message, TopicLike, size_of
from stream_app.records.names import canonical_id
from stream_app.routing.decide import Change, Decision
from stream_app.routing.headers import MOVED_TO_HEADER, REVISION_HEADER, since_in
from stream_app.stats.rows import Copy
from stream_app.triage.result import Route, Triage


def route(decisions: Iterable[Decision], routes: Mapping[Route, TopicLike]) -> None:
    """Write each new version to its route, and a tombstone to the route that a work has left."""
    for change in decisions:
        if isinstance(change, Change):
            if change.new and change.routed:
                routes[change.new.route].write(change.routed)
            if change.old and change.tombstone and not (change.new and change.new.route is change.old.route):
                routes[change.old.route].write(change.tombstone)


def lanes_touched(decisions: Iterable[Decision]) -> set[str]:
    """Name the lanes that these works are in, or were in. The policy may no longer have the latter."""
    copies: list[Copy] = []
    for change in decisions:
        if isinstance(change, Change):
            copies += change.old.lanes if change.old else ()
            copies += change.new.lanes if change.new else ()
    return {lane for lane, _ in copies}


def copy_to_lanes(decisions: Iterable[Decision], lanes: Mapping[str, TopicLike]) -> None:
    """Write each new version to its lanes, and a tombstone to each lane that a work has left."""
    for change in decisions:
        if isinstance(change, Change):
            now = dict(change.new.lanes) if change.new else {}
            for lane, _ in change.old.lanes if change.old else ():
                if change.tombstone and lane in lanes and lane not in now:
                    lanes[lane].write(_fitted(change.tombstone, lanes[lane].max_message_bytes))
            for lane in now:
                if change.routed and lane in lanes:
                    lanes[lane].write(change.routed)


def _fitted(tombstone: Message, max_bytes: int) -> Message:
    """Drop the harvester's headers if they would keep a work from leaving a lane."""
    if size_of(tombstone) <= max_bytes:
        return tombstone
    ours = [each for each in tombstone.headers if each[0] in (REVISION_HEADER, MOVED_TO_HEADER)]
    return Message(tombstone.key, None, ours)


class _Prediction(msgspec.Struct, gc=False):
    model_version: str


class _Notice(msgspec.Struct, gc=False):
    nature: str | None = None


class RoutedFields(msgspec.Struct, gc=False):
    """The members of a routed record that filters and citations use. All but the raw ones were validated."""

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
    field: str | None = None
    funders: str | None = None
    cited_by: float | None = None
    is_retracted: bool | None = None
    retraction: _Notice | None = None
    prediction: _Prediction | None = None


class RoutedWork(msgspec.Struct, gc=False):
    """A record that was read from a route: its canonical id, its bytes, and some of its members."""

    id: str
    value: bytes
    fields: RoutedFields
    since: int | None = None
    """When it came to its route, in milliseconds since 1970, if that is known."""
    # Only the catalog knows the rest.
    status: str | None = None
    resolution: bytes | None = None
    """Its message on the reviewed topic."""
    fetched_abstract: str | None = None
    """Empty if OpenAlex has none, and None if it was not asked. `fields` has it too, but `value` does not."""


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


def read_arrival(record: KafkaRecord) -> RoutedWork | None:
    """Like `read_routed`, with the time at which the work came to its route."""
    if work := read_routed(record.value or b""):
        work.since = since_in(record.headers)
        triage = work.fields.triage
        if work.since is None and triage.previous_route is not triage.route:
            work.since = record.timestamp  # Release 0.1.0 noted no time, but this message is the move.
    return work


def read_departure(tombstone: Message) -> Departure | None:
    """Decode a tombstone. Returns None for one that no worker wrote."""
    headers = {name: content for name, content in tombstone.headers if content}
    try:
        revision = int(headers[REVISION_HEADER])
        moved_to = headers[MOVED_TO_HEADER].decode()
        return Departure((tombstone.key or b"").decode(), revision, moved_to)
    except (KeyError, ValueError):
        return None
