"""The second stage: compare each message with the ledger, and triage the works that are new or changed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Final

import msgspec
import xxhash
from msgspec.structs import replace

from stream_app.messages import Headers, Message, TableLike, TopicTraits, size_of
from stream_app.policy.model import Policy
from stream_app.records.parsing import Record
from stream_app.records.refusal import Code, Refusal
from stream_app.routing.dead_letters import Refused, check_fits
from stream_app.routing.headers import MOVED_TO_HEADER, PARTIAL_HEADER, routed_headers, since_header
from stream_app.routing.ledger import LedgerEntry, Version, decode_entry, encode_entry
from stream_app.routing.stamps import LOWEST_STAMP, MAX_AHEAD_MS, NO_TIME, Stamp
from stream_app.routing.validate import Arrival
from stream_app.stats.rows import NO_TOPIC, Facts, LaneCopy, facts_of, short_topic_id
from stream_app.stats.totals import Incident
from stream_app.triage.result import Route, WarningCode
from stream_app.triage.rules import enrich, triage_record

WITHDRAWN: Final = "withdrawn"  # The value of `MOVED_TO_HEADER` when a work leaves every route.


class Outcome(StrEnum):
    """What became of a message. Every input message has exactly one outcome."""

    NEW = "new"
    KNOWN = "known"  # It repeats what the ledger already holds.
    REVISED = "revised"
    REROUTED = "rerouted"  # The same record, triaged again under a new policy or for a lane's new topic.
    WITHDRAWN = "withdrawn"
    STALE = "stale"  # The ledger holds something newer.
    REFUSED = "refused"


class Change(msgspec.Struct, gc=False):
    """What one valid message changes. A known or a stale message moves nothing."""

    outcome: Outcome
    old: Facts | None = None
    """The facts of the version that leaves the counts."""
    new: Facts | None = None
    """The facts of the version that enters them."""
    routed: Message | None = None
    """The enriched record, for the new version's route and lanes."""
    tombstone: Message | None = None
    """For the route and the lanes that the work leaves, if it leaves any."""
    incidents: tuple[Incident, ...] = ()


@dataclass(frozen=True)
class DecisionContext:
    """All that a decision depends on, besides the message and the work's ledger row."""

    policy: Policy
    now: int
    """In milliseconds since 1970. It dates a work's move, and is the reference for future timestamps."""
    max_row_bytes: int
    max_routed_bytes: Mapping[Route, int]
    bounded: Callable[[Facts], Facts] = lambda facts: facts
    """`Quota.bounded`, which replaces model versions and labels that are over the quota."""
    lanes: Mapping[str, TopicTraits] = field(default_factory=dict)
    """The topics of the policy's lanes. A lane whose topic was deleted is left out."""


Decision = Change | Refused
_Result = tuple[Change, LedgerEntry | None]  # The entry is None where the ledger stays as it is.

_REPLACING: Final = (Outcome.NEW, Outcome.REVISED, Outcome.WITHDRAWN)
_WOULD_LOSE_PREDICTION: Final = (
    "prediction: missing, but the version that this would replace has one. "
    "Publish the whole record, or add --allow-partial."
)


def decide(
    validated: Iterable[Arrival | Refused], ledger: TableLike, context: DecisionContext
) -> list[Decision]:
    """Decide what each arrival changes, in order, and update the ledger. Refused messages pass through."""
    arrivals = list(validated)  # Held only here: parsed records are large, and would crowd the CPU cache.
    ids = [arrival.work_id for arrival in arrivals if isinstance(arrival, Arrival)]
    rows = dict(zip(ids, ledger.get_many(ids), strict=True))
    written = {}
    decisions: list[Decision] = []
    for arrival in arrivals:
        if isinstance(arrival, Refused):
            decisions.append(arrival)
            continue
        try:
            change, row = apply(arrival, rows[arrival.work_id], context)
        except Refusal as refusal:
            decisions.append(Refused(arrival.message, arrival.stamp, refusal.code, refusal.message))
            continue
        decisions.append(change)
        if row:
            rows[arrival.work_id] = written[arrival.work_id] = row
    ledger.update(written)
    return decisions


def apply(arrival: Arrival, row: bytes | None, context: DecisionContext) -> tuple[Change, bytes | None]:
    """Apply one arrival to its work's ledger row. Returns the change, and the new row if there is one.

    Raises `Refusal` if a partial record would cost the work its prediction, or if anything is too large.
    """
    held = decode_entry(row) if row else None
    horizon = context.now + MAX_AHEAD_MS
    if arrival.stamp.timestamp > horizon:
        arrival = replace(arrival, stamp=arrival.stamp.without_time())
    if held and held.stamp.timestamp > horizon:  # Release 0.1.0 stored future timestamps too.
        held = replace(held, stamp=held.stamp.without_time())

    record = arrival.record
    change, entry = _store(arrival, record, held, context) if record else _withdraw(arrival, held)
    if entry is None:
        return change, None
    if held and change.outcome in _REPLACING:
        change.incidents += _ordering_incidents(arrival.stamp, held.stamp)
    row = encode_entry(entry)
    if change.old or change.new:
        check_fits(len(arrival.work_id) + len(row), context.max_row_bytes, "ledger")
    if change.new and change.routed:
        size = size_of(change.routed)
        check_fits(size, context.max_routed_bytes[change.new.route], change.new.route)
        for lane, topic_id in change.new.lanes:
            if topic_id != NO_TOPIC:
                check_fits(size, context.lanes[lane].max_message_bytes, f"review.{lane}")
    if change.old and change.tombstone:
        check_fits(size_of(change.tombstone), context.max_routed_bytes[change.old.route], change.old.route)
    return change, row


def _store(arrival: Arrival, record: Record, held: LedgerEntry | None, context: DecisionContext) -> _Result:
    stamp = arrival.stamp
    digest = xxhash.xxh3_128_digest(record.body)
    current = held.version if held else None
    is_same = current is not None and current.digest == digest
    if held and not arrival.supersedes(held.stamp):
        if is_same:
            stamp = held.stamp
        elif stamp == LOWEST_STAMP:  # `policy apply` sent it, so it does not count as stale.
            return Change(Outcome.KNOWN), None
        elif not (current and current.provisional and record.work.prediction):
            return _stale(record, current), None
    if held and current and is_same and _is_up_to_date(current, context):
        # A repeat of the current version changes only the entry's stamp.
        entry = None if stamp == held.stamp else LedgerEntry(stamp, held.revision, current)
        return Change(Outcome.KNOWN), entry

    old = current.facts if current else None
    revision = held.revision + 1 if held else 1
    triage = triage_record(record, context.policy, revision, old.route if old else None)
    incidents: tuple[Incident, ...] = ()
    is_provisional = False
    if record.work.prediction is None:
        is_partial = _is_partial(arrival.message.headers, record)
        if old and old.labels and is_partial:
            raise Refusal(Code.PARTIAL_RECORD, _WOULD_LOSE_PREDICTION)
        if old and _had_a_prediction(old):
            triage.warnings += (WarningCode.PREDICTION_LOST,)
            incidents = (Incident.PREDICTION_LOST,) if old.labels else ()
        is_provisional = (is_same or is_partial) and (current.provisional if current else held is None)

    new = context.bounded(facts_of(record, triage, _copies(triage.lanes, context) if triage.lanes else ()))
    stays = old is not None and old.route is new.route
    since = current.since if current and stays else context.now
    headers = routed_headers(arrival.message.headers, revision)
    tombstone = None
    if old and (not stays or dict(old.lanes).keys() - triage.lanes):
        tombstone = _tombstone(arrival.work_id, headers, new.route)
    if since is not None:
        headers.append(since_header(since))
    outcome = Outcome.REROUTED if is_same else Outcome.REVISED if old else Outcome.NEW
    routed = Message(arrival.work_id, enrich(record, triage), headers)
    version = Version(digest, triage.policy, triage.priority, new, is_provisional, since)
    return Change(outcome, old, new, routed, tombstone, incidents), LedgerEntry(stamp, revision, version)


def _withdraw(arrival: Arrival, held: LedgerEntry | None) -> _Result:
    if held and not arrival.supersedes(held.stamp):
        return Change(Outcome.STALE), None
    if held is None or held.version is None:
        # There is nothing to take back, but an older copy of the work may still be on its way.
        return Change(Outcome.KNOWN), LedgerEntry(arrival.stamp, held.revision if held else 0, None)
    revision = held.revision + 1
    tombstone = _tombstone(arrival.work_id, routed_headers(arrival.message.headers, revision), WITHDRAWN)
    change = Change(Outcome.WITHDRAWN, old=held.version.facts, tombstone=tombstone)
    return change, LedgerEntry(arrival.stamp, revision, None)


def _copies(lanes: Iterable[str], context: DecisionContext) -> tuple[LaneCopy, ...]:
    topics = context.lanes
    return tuple([(lane, short_topic_id(topics[lane].id) if lane in topics else NO_TOPIC) for lane in lanes])


def _is_up_to_date(version: Version, context: DecisionContext) -> bool:
    """Whether a version was routed by the current policy, and copied to the current topic of each lane."""
    topics = context.lanes
    return version.policy == context.policy.id and not any(
        lane in topics and topic_id != short_topic_id(topics[lane].id)
        for lane, topic_id in version.facts.lanes
    )


def _stale(record: Record, current: Version | None) -> Change:
    """The change for an older version: none, but an incident if it has a prediction that the newer lacks."""
    is_loss = record.work.prediction and current and not _had_a_prediction(current.facts)
    return Change(Outcome.STALE, incidents=(Incident.PREDICTION_LOST,) if is_loss else ())


def _had_a_prediction(facts: Facts) -> bool:
    return bool(facts.labels) or WarningCode.PREDICTION_LOST in facts.warnings


def _is_partial(headers: Headers, record: Record) -> bool:
    """Whether `publish` marked the record as partial, and nobody has mended it since."""
    return PARTIAL_HEADER in dict(headers) and record.lacks("prediction")


def _ordering_incidents(new: Stamp, held: Stamp) -> tuple[Incident, ...]:
    if new.partition == held.partition:
        return ()
    if NO_TIME in (new.timestamp, held.timestamp):
        return (Incident.CLOCK_AHEAD,)
    return (Incident.SAME_MILLISECOND,) if new.timestamp == held.timestamp else ()


def _tombstone(work_id: bytes, headers: Headers, moved_to: str) -> Message:
    return Message(work_id, None, [*headers, (MOVED_TO_HEADER, moved_to.encode())])
