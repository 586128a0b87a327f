"""Decoding the records and tombstones that are read from a route or a lane."""

from collections.abc import Sequence
from typing import Final

import msgspec

from stream_app.messages import KafkaRecord, Message
from stream_app.records.names import canonical_id
from stream_app.records.vocabulary import ReviewStatus
from stream_app.routing.headers import (
    CHANGE_HEADER,
    HARVEST_HEADER,
    LABELLED_HEADER,
    MOVED_TO_HEADER,
    REVISION_HEADER,
    SINCE_HEADER,
    TITLES_HEADER,
    harvest_in,
    time_in,
)
from stream_app.triage.result import ChangeKind, Triage

# The last match is ours: `triage` comes last and has no member of that name, and strings escape quotes.
_TRIAGE: Final = b',"triage":'
_TRUE: Final = msgspec.Raw(b"true")
_CHANGES: Final[dict[bytes | None, ChangeKind]] = {kind.encode(): kind for kind in ChangeKind}


class _Prediction(msgspec.Struct, gc=False):
    model_version: str
    category_scores_codex: list[float] | None = None
    category_scores_gemma: list[float] | None = None
    about_ca_system_score_codex: float | None = None
    about_ca_system_score_gemma: float | None = None
    about_ca_topic_score_codex: float | None = None
    about_ca_topic_score_gemma: float | None = None
    domain_scores_codex: list[float] | None = None
    domain_scores_gemma: list[float] | None = None
    study_design_scores_codex: list[float] | None = None
    study_design_scores_gemma: list[float] | None = None
    genre_scores_codex: list[float] | None = None
    genre_scores_gemma: list[float] | None = None


class _Notice(msgspec.Struct, gc=False):
    nature: str | None = None


class RoutedFields(msgspec.Struct, gc=False):
    """The members of a routed record that filters, sorts and exports use. The raw ones may be any JSON."""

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
    synthetic: msgspec.Raw = msgspec.Raw(b"null")


class RoutedWork(msgspec.Struct, gc=False):
    """A record that was read from a route: its canonical id, its bytes, and some of its members."""

    id: str
    value: bytes
    fields: RoutedFields
    since: int | None = None
    """When it came to its route, in milliseconds since 1970, if that is known."""
    harvest: str = ""
    """The harvest that brought this version. Empty if it came before harvests were counted."""
    change: str | None = None
    """A `ChangeKind`, if that is known."""
    titles: bytes | None = None
    """Its `TITLES_HEADER`, if it has had another title."""
    labelled: int | None = None
    """When it came or was last relabelled, like `since`. The catalog keeps it only as a column."""
    # Only the catalog knows the rest.
    status: str | None = None
    answers: Sequence[str] = ()
    """Its resolved answers, as the `answer` filter spells them."""
    is_retitled: bool = False
    """Whether its title has changed since people judged it."""
    resolution: bytes | None = None
    """Its message on the reviewed topic."""
    fetched_abstract: str | None = None
    """Empty if OpenAlex has none, and None if it was not asked. `fields` has it too, but `value` does not."""

    @property
    def outside(self) -> dict[str, object]:
        """Its values for the filters that do not read the record, as `Wanted.admit` takes them."""
        return {
            "since": self.since,
            "harvest": self.harvest,
            "change": self.change,
            "status": self.status,
            "answer": self.answers,
            "retitled": None if self.status in (None, ReviewStatus.UNREVIEWED) else self.is_retitled,
        }

    @property
    def is_synthetic(self) -> bool:
        """Whether the record says that a program made it up."""
        return self.fields.synthetic == _TRUE


class Departure(msgspec.Struct, gc=False):
    """A tombstone that was read from a route."""

    id: str
    revision: int
    moved_to: str  # A route, or `withdrawn`.


members_of: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_prediction: Final = msgspec.json.Decoder(dict[str, msgspec.Raw] | None).decode
_decode_fields: Final = msgspec.json.Decoder(RoutedFields).decode


def body_of(routed: bytes) -> bytes:
    """Return the record without its `triage`, byte for byte as the ledger knows it. Raises ValueError."""
    return routed[: routed.rindex(_TRIAGE)] + b"}"


def triage_of(routed: bytes) -> bytes:
    """Return the JSON of a record's `triage`. Raises ValueError for a value that no worker wrote."""
    return routed[routed.rindex(_TRIAGE) + len(_TRIAGE) : -1]


def read_routed(value: bytes) -> RoutedWork | None:
    """Decode a routed record. Returns None for a value that no worker wrote."""
    try:
        try:
            fields = _decode_fields(value)
        except msgspec.ValidationError:  # If a member is given twice, only the last one was validated.
            members = members_of(value)
            prediction = _decode_prediction(members.get("prediction", b"null"))
            fields = _decode_fields(msgspec.json.encode({**members, "prediction": prediction}))
    except (ValueError, RecursionError):
        return None
    work_id = canonical_id(fields.id)
    return RoutedWork(work_id, value, fields) if work_id else None


def read_arrival(record: KafkaRecord) -> RoutedWork | None:
    """Like `read_routed`, with what the message's headers say of the work."""
    work = read_routed(record.value or b"")
    if work:
        headers = dict(record.headers)
        work.since = time_in(headers.get(SINCE_HEADER))
        work.labelled = time_in(headers[LABELLED_HEADER]) if LABELLED_HEADER in headers else work.since
        triage = work.fields.triage
        if work.since is None and triage.previous_route is not triage.route:
            work.since = record.timestamp  # Release 0.1.0 noted no time, but this message is the move.
            work.labelled = None if triage.previous_route else record.timestamp
        work.harvest = harvest_in(headers.get(HARVEST_HEADER)) or ""
        work.titles = headers.get(TITLES_HEADER)
        # Earlier releases wrote no such header, but a new work shows in its record too.
        work.change = _CHANGES.get(headers.get(CHANGE_HEADER)) if triage.previous_route else ChangeKind.NEW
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
