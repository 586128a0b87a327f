"""The second stage: compare each message with the ledger, and triage the works that are new or changed."""

import dataclasses
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from typing import Final

import xxhash
from msgspec.structs import replace

from stream_app.messages import Message, TableLike, size_of
from stream_app.records.parsing import Record
from stream_app.records.refusal import Refusal
from stream_app.routing.changes import (
    Change,
    Decision,
    DecisionContext,
    InputNeeded,
    Inputs,
    Outcome,
)
from stream_app.routing.dead_letters import Refused, check_fits
from stream_app.routing.harvests import Membership
from stream_app.routing.kept import CLEARED, Kept, after_newer, after_older, filled_in, kept_of
from stream_app.routing.ledger import (
    OVERTAKEN,
    LedgerEntry,
    Version,
    decode_entry,
    encode_entry,
)
from stream_app.routing.repeats import Repeat
from stream_app.routing.stamps import LOWEST_STAMP, MAX_AHEAD_MS, NO_TIME, Stamp
from stream_app.routing.validate import Arrival, admit
from stream_app.routing.versions import Result, had_a_prediction, new_version, withdrawal
from stream_app.stats.rows import NO_TOPIC
from stream_app.stats.totals import Incident

_Validated = Arrival | Refused | Repeat
_Postponed = list[tuple[Arrival, Stamp]]  # Each with the stamp of the input that it needs.

_READ_AT_ONCE: Final = 250
_REPLACING: Final = (Outcome.NEW, Outcome.REVISED, Outcome.WITHDRAWN)


async def decide(
    slices: AsyncIterable[Iterable[_Validated]],
    ledger: TableLike,
    context: DecisionContext,
    read_input: Callable[[Iterable[Stamp]], Awaitable[Inputs]],
) -> AsyncIterator[list[Decision]]:
    """Decide what each arrival changes, a slice at a time, and update the ledger. Refusals pass through.

    The arrivals that raise `InputNeeded` are decided last, so that many inputs are read together.
    """
    postponed: _Postponed = []
    async for validated in slices:
        yield _decide(validated, ledger, context, postponed)
    while some := postponed[:_READ_AT_ONCE]:
        del postponed[:_READ_AT_ONCE]
        informed = dataclasses.replace(context, inputs=await read_input(stamp for _, stamp in some))
        yield _decide((arrival for arrival, _ in some), ledger, informed, postponed)


def _decide(
    validated: Iterable[_Validated], ledger: TableLike, context: DecisionContext, postponed: _Postponed
) -> list[Decision]:
    arrivals = list(validated)  # Held only here: parsed records are large, and would crowd the CPU cache.
    ids = [arrival.work_id for arrival in arrivals if isinstance(arrival, Arrival)]
    rows = dict(zip(ids, ledger.get_many(ids), strict=True))
    written = {}
    decisions: list[Decision] = []
    for arrival in arrivals:
        if isinstance(arrival, Refused):
            decisions.append(_in_its_harvest(arrival, context))
            continue
        if isinstance(arrival, Repeat):
            member = context.membership(arrival.headers, arrival.stamp, False, context.now)
            decisions.append(Change(Outcome.KNOWN, member))
            rows[arrival.work_id] = written[arrival.work_id] = arrival.row
            continue
        try:
            change, row = apply(arrival, rows[arrival.work_id], context)
        except InputNeeded as needed:
            postponed.append((arrival, needed.stamp))
        except Refusal as refusal:
            stamp = arrival.source or arrival.stamp
            refused = Refused(arrival.message, stamp, refusal.code, refusal.message, arrival.replayed)
            decisions.append(_in_its_harvest(refused, context))
        else:
            decisions.append(change)
            if row:
                rows[arrival.work_id] = written[arrival.work_id] = row
    ledger.update(written)
    return decisions


def _in_its_harvest(refused: Refused, context: DecisionContext) -> Refused:
    membership = context.membership(refused.original.headers, refused.stamp, refused.replayed, context.now)
    return replace(refused, membership=membership)


def apply(arrival: Arrival, row: bytes | None, context: DecisionContext) -> tuple[Change, bytes | None]:
    """Apply one arrival to its work's ledger row. Returns the change, and the new row if there is one.

    Raises `Refusal` if a partial record would cost the work its prediction, or if anything is too large.
    Raises `InputNeeded` too.
    """
    held = decode_entry(row) if row else None
    member = context.membership(
        arrival.message.headers, arrival.source or arrival.stamp, arrival.replayed, context.now
    )
    horizon = context.now + MAX_AHEAD_MS
    if arrival.stamp.timestamp > horizon:
        arrival = replace(arrival, stamp=arrival.stamp.without_time())
    if held and held.stamp.timestamp > horizon:  # Release 0.1.0 stored future timestamps too.
        held = replace(held, stamp=held.stamp.without_time())

    if held and not arrival.supersedes(held.stamp) and not _replaces_provisional(arrival, held):
        change, entry = _overtaken(arrival, member, held, context)
    else:
        record = arrival.record
        if record:
            change, entry = _store(arrival, record, member, held, context)
        else:
            change, entry = withdrawal(arrival, member, held)
        if held and change.outcome in _REPLACING:
            change.incidents += _ordering_incidents(arrival.stamp, held.stamp)
            change.history = Message(arrival.work_id, row)
    if entry is None:
        return change, None
    row = encode_entry(entry)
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


def _store(
    arrival: Arrival, record: Record, member: Membership, held: LedgerEntry | None, context: DecisionContext
) -> Result:
    """Decide on a record that is newer than anything in the ledger."""
    if arrival.is_whole:
        kept = kept_of(record, is_whole=True)
    elif held:
        earlier = held.version.kept if held.version else CLEARED
        record, kept = after_newer(record, arrival.stamp, earlier, held.stamp)
    else:
        record, kept = after_newer(record, arrival.stamp, None, arrival.stamp)
    return new_version(arrival, record, kept, member, held, context)


def _overtaken(arrival: Arrival, member: Membership, held: LedgerEntry, context: DecisionContext) -> Result:
    """Decide on a message that is older than what the ledger holds, as all that `policy apply` sends is."""
    current = held.version
    record = arrival.record
    is_resubmitted = arrival.stamp == LOWEST_STAMP
    # A placed message says nothing of a work that had changed by the time that it was sent.
    is_void = is_resubmitted or (arrival.source is not None and arrival.source.supersedes(held.stamp))
    change = Change(Outcome.KNOWN if is_resubmitted else Outcome.STALE, member)
    entry = None
    if current:
        kept = current.kept
        if not is_void:
            is_placed = arrival.source is not None
            kept = after_older(record, arrival.stamp, kept, is_whole=arrival.is_whole, is_placed=is_placed)
        if kept.values != current.kept.values:
            change, entry = _with_fuller(kept, member, held, context) or (change, None)
        elif record and is_current(record, current, is_whole=arrival.is_whole):
            repeat = replace(arrival, stamp=held.stamp)
            change, entry = new_version(repeat, filled_in(record, kept.values), kept, member, held, context)
        else:
            if kept != current.kept:
                entry = replace(held, version=replace(current, kept=kept))
            if record and record.work.prediction and not (is_resubmitted or had_a_prediction(current.facts)):
                change.incidents = (Incident.PREDICTION_LOST,)
    if not is_void:
        trace = LedgerEntry(arrival.source or arrival.stamp, OVERTAKEN, None, member.harvest)
        change.history = Message(arrival.work_id, encode_entry(trace))
    return change, entry


def is_current(record: Record, current: Version, *, is_whole: bool = False) -> bool:
    """Whether a record, once it has the work's kept members, is the current version."""
    try:
        filled = record if is_whole else filled_in(record, current.kept.values)
    except Refusal:  # It would be too large, which the current version is not.
        return False
    return xxhash.xxh3_128_digest(filled.body) == current.digest


def _with_fuller(
    kept: Kept, member: Membership, held: LedgerEntry, context: DecisionContext
) -> Result | None:
    """Route the current version again with other kept members. None if its message cannot be read back."""
    if held.stamp not in context.inputs:
        raise InputNeeded(held.stamp)
    message = context.inputs[held.stamp]
    try:
        newest = message and admit(message, held.stamp)
    except Refusal:  # Only an earlier release accepted it.
        return None
    if not (newest and newest.record):
        return None
    record = filled_in(newest.record, kept.values)
    kept = replace(kept, values=kept_of(record, is_whole=False).values)
    return new_version(newest, record, kept, member, held, context, keeps_harvest=True)


def _replaces_provisional(arrival: Arrival, held: LedgerEntry) -> bool:
    """Whether an older record has the prediction that the partial one which overtook it lacks."""
    is_provisional = held.version is not None and held.version.provisional
    has_prediction = arrival.record is not None and arrival.record.work.prediction is not None
    return is_provisional and has_prediction and arrival.stamp != LOWEST_STAMP


def _ordering_incidents(new: Stamp, held: Stamp) -> tuple[Incident, ...]:
    if new.partition == held.partition:
        return ()
    if NO_TIME in (new.timestamp, held.timestamp):
        return (Incident.CLOCK_AHEAD,)
    return (Incident.SAME_MILLISECOND,) if new.timestamp == held.timestamp else ()
