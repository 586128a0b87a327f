"""What a new version or a withdrawal changes: the messages for the routes, and the ledger's next entry."""

from collections.abc import Iterable
from typing import Final

import xxhash
from msgspec.structs import replace

from stream_app.messages import Message
from stream_app.records.parsing import Record
from stream_app.records.refusal import Code, Refusal
from stream_app.records.titles import Titles, read_titles, title_digest
from stream_app.routing.changes import (
    WITHDRAWN,
    Change,
    DecisionContext,
    Outcome,
)
from stream_app.routing.harvests import Membership
from stream_app.routing.headers import (
    CHANGE_HEADER,
    LABELLED_HEADER,
    MOVED_TO_HEADER,
    PARTIAL_HEADER,
    REVISION_HEADER,
    TITLES_HEADER,
    harvesters_headers,
    labelled_header,
    since_header,
    time_in,
    titles_headers,
)
from stream_app.routing.kept import Kept
from stream_app.routing.ledger import (
    LedgerEntry,
    Version,
    short_votes,
)
from stream_app.routing.validate import Arrival
from stream_app.stats.rows import NO_TOPIC, Facts, LaneCopy, facts_of, short_topic_id
from stream_app.stats.totals import Incident
from stream_app.triage.result import ChangeKind, WarningCode
from stream_app.triage.rules import enrich, triage_record

Result = tuple[Change, LedgerEntry | None]  # The entry is None where the ledger stays as it is.

_CHANGE_HEADERS: Final = {kind: (CHANGE_HEADER, kind.encode()) for kind in ChangeKind}
_WOULD_LOSE_PREDICTION: Final = (
    "prediction: missing, but the version that this would replace has one. "
    "Publish the whole record, or add --again --allow-partial."
)


def new_version(
    arrival: Arrival,
    record: Record,
    kept: Kept,
    member: Membership,
    held: LedgerEntry | None,
    context: DecisionContext,
    *,
    keeps_harvest: bool = False,
) -> Result:
    """Triage a record that has its kept members, unless it is on its route already."""
    digest = xxhash.xxh3_128_digest(record.body)
    current = held.version if held else None
    is_same = current is not None and current.digest == digest
    if held and current and is_same and is_up_to_date(current, context):
        # A repeat of the current version changes only what orders later messages.
        version = current if kept == current.kept else replace(current, kept=kept)
        entry = LedgerEntry(arrival.stamp, held.revision, version, held.harvest, held.titles)
        return Change(Outcome.KNOWN, member), None if entry == held else entry

    old = current.facts if current else None
    revision = held.revision + 1 if held else 1
    triage = triage_record(record, context.policy, revision, old.route if old else None)
    incidents: tuple[Incident, ...] = ()
    is_provisional = False
    if record.work.prediction is None:
        is_partial = PARTIAL_HEADER in dict(arrival.message.headers) and record.lacks("prediction")
        if old and old.labels and is_partial:
            raise Refusal(Code.PARTIAL_RECORD, _WOULD_LOSE_PREDICTION)
        if old and had_a_prediction(old) and not arrival.source:  # An undo takes one back on purpose.
            triage.warnings += (WarningCode.PREDICTION_LOST,)
            incidents = (Incident.PREDICTION_LOST,) if old.labels else ()
        is_provisional = (is_same or is_partial) and (current.provisional if current else held is None)

    new = context.bounded(facts_of(record, triage, _copies(triage.lanes, context) if triage.lanes else ()))
    stays = old is not None and old.route is new.route
    since = current.since if current and stays else context.now
    source = current.source if current and is_same else arrival.source
    votes = short_votes(bytes(triage.votes))
    version = Version(digest, triage.policy, triage.priority, new, is_provisional, since, votes, kept, source)
    change = Change(Outcome.NEW, member, old, new, incidents=incidents)
    kind = ChangeKind.NEW
    if is_same:
        change.outcome = Outcome.REROUTED
        kind = ChangeKind.POLICY
    elif current:
        change.outcome = Outcome.REVISED
        change.relabelled = version.questions_changed(current)
        kind = ChangeKind.RELABELLED if change.relabelled else ChangeKind.METADATA
    labelled = (
        current.labelled_at if current and not change.relabelled else _labelled_at(arrival, held, context)
    )
    if labelled != version.labelled_at:
        version = replace(version, labelled=labelled)

    harvest = held.harvest if held and (is_same or keeps_harvest) else member.harvest
    headers = harvesters_headers(arrival.message.headers, harvest)
    headers.append((REVISION_HEADER, b"%d" % revision))
    if old and (not stays or dict(old.lanes).keys() - triage.lanes):
        change.tombstone = Message(arrival.work_id, None, [*headers, (MOVED_TO_HEADER, new.route.encode())])
    if since is not None:
        headers.append(since_header(since))
    headers.append(_CHANGE_HEADERS[kind])
    if version.labelled is not None:
        headers.append(labelled_header(labelled))
    titles = _titles_with(record, arrival, held, context)
    if titles.earlier:
        headers += titles_headers(titles)
    change.routed = Message(arrival.work_id, enrich(record, triage), headers)
    return change, LedgerEntry(arrival.stamp, revision, version, harvest, titles)


def withdrawal(arrival: Arrival, member: Membership, held: LedgerEntry | None) -> Result:
    """Take a work off its route, if it is on one."""
    if held is None or held.version is None:
        # There is nothing to take back, but an older copy of the work may still be on its way.
        entry = held or LedgerEntry(arrival.stamp, 0, None, member.harvest, _restored_titles(arrival))
        return Change(Outcome.KNOWN, member), replace(entry, stamp=arrival.stamp)
    revision = held.revision + 1
    headers = harvesters_headers(arrival.message.headers, member.harvest)
    headers += [(REVISION_HEADER, b"%d" % revision), (MOVED_TO_HEADER, WITHDRAWN.encode())]
    tombstone = Message(arrival.work_id, None, headers)
    change = Change(Outcome.WITHDRAWN, member, old=held.version.facts, tombstone=tombstone)
    return change, LedgerEntry(arrival.stamp, revision, None, member.harvest, held.titles)


def _labelled_at(arrival: Arrival, held: LedgerEntry | None, context: DecisionContext) -> int:
    """Date a work's new labels. A restore and an undo bring back earlier ones, with their time."""
    for name, content in arrival.message.headers:
        if name == LABELLED_HEADER and (held is None or arrival.source):
            time = time_in(content)
            if time is not None and 0 <= time <= context.now:
                return time
    return context.now


def _titles_with(
    record: Record, arrival: Arrival, held: LedgerEntry | None, context: DecisionContext
) -> Titles:
    """Add a new version's title to the work's. It is dated by its message, so starting anew agrees."""
    title = title_digest(record.work.title)
    before = held.titles if held else _restored_titles(arrival)
    if before is None:
        return Titles(title)
    sent = (arrival.source or arrival.stamp).timestamp
    return before.followed_by(title, sent if 0 <= sent <= context.now else context.now)


def _restored_titles(arrival: Arrival) -> Titles | None:
    for name, content in arrival.message.headers:
        if name == TITLES_HEADER:
            return read_titles(content)
    return None


def _copies(lanes: Iterable[str], context: DecisionContext) -> tuple[LaneCopy, ...]:
    topics = context.lanes
    return tuple([(lane, short_topic_id(topics[lane].id) if lane in topics else NO_TOPIC) for lane in lanes])


def is_up_to_date(version: Version, context: DecisionContext) -> bool:
    """Whether a version was routed by the current policy, and copied to the current topic of each lane."""
    topics = context.lanes
    return version.policy == context.policy.id and not any(
        lane in topics and topic_id != short_topic_id(topics[lane].id)
        for lane, topic_id in version.facts.lanes
    )


def had_a_prediction(facts: Facts) -> bool:
    """Whether a version has a prediction, or replaced one that had."""
    return bool(facts.labels) or WarningCode.PREDICTION_LOST in facts.warnings
