"""The second stage: compare each message with the ledger, and triage the works that are new or changed.

The ledger is the table with one entry for each work. It is how a record that was sent twice is recognised,
and how a revision takes back exactly what the earlier version added to the counts.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Final

import msgspec
import xxhash

from stream_app.messages import Headers, Message, TableLike, TopicLike, size_of
from stream_app.pipeline.dead_letters import Refused, check_fits
from stream_app.pipeline.stamps import LOWEST_STAMP, Stamp
from stream_app.pipeline.validate import Arrival
from stream_app.policy.model import Policy
from stream_app.records.parsing import Record
from stream_app.records.refusal import Refusal
from stream_app.stats.rows import Facts, facts_of
from stream_app.triage.result import Route
from stream_app.triage.rules import enrich, triage_record

REVISION_HEADER: Final = "metacan.revision"
MOVED_TO_HEADER: Final = "metacan.moved-to"
WITHDRAWN: Final = "withdrawn"  # The value of `MOVED_TO_HEADER` when a work leaves every route.


class Version(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The version of a work that is on a route: a hash of its bytes, and what its triage gave."""

    digest: bytes
    policy: str
    priority: float | None
    facts: Facts


class Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A work's row in the ledger. Fields are stored by position, so changing them changes the stored format.

    A withdrawn work keeps its entry, with no version, because its stamp is what keeps an older copy out.
    """

    stamp: Stamp
    revision: int
    version: Version | None


encode_entry: Final = msgspec.json.Encoder().encode
decode_entry: Final = msgspec.json.Decoder(Entry).decode


class Outcome(StrEnum):
    """What became of a message. Every input message has exactly one outcome."""

    NEW = "new"
    KNOWN = "known"  # It says what the ledger already holds.
    REVISED = "revised"
    REROUTED = "rerouted"  # The same record, triaged again under a new policy.
    WITHDRAWN = "withdrawn"
    STALE = "stale"  # The ledger holds something newer.
    REFUSED = "refused"


class Change(msgspec.Struct, gc=False):
    """What one valid message changes. A known or a stale message has only an outcome."""

    outcome: Outcome
    old: Facts | None = None
    """The facts of the version that leaves the counts."""
    new: Facts | None = None
    """The facts of the version that enters them."""
    routed: Message | None = None
    """The enriched record, for the new version's route."""
    tombstone: Message | None = None
    """For the old version's route, if the work leaves it."""


Decision = Change | Refused
_Result = tuple[Change, Entry | None]  # The entry is None where the ledger stays as it is.


def decide(
    validated: Iterable[Arrival | Refused],
    ledger: TableLike,
    policy: Policy,
    routes: Mapping[Route, TopicLike],
) -> list[Decision]:
    """Decide what each arrival changes, in order, and update the ledger. Refused messages pass through.

    An arrival whose result is too large for its route or for the ledger is refused, and changes nothing.
    """
    arrivals = list(validated)  # Held only here: parsed records are large, and would crowd the CPU cache.
    ids = [arrival.work_id for arrival in arrivals if isinstance(arrival, Arrival)]
    rows, written = dict(zip(ids, ledger.get_many(ids), strict=True)), {}
    max_row_bytes, limits = (
        ledger.max_message_bytes,
        {name: routes[name].max_message_bytes for name in routes},
    )
    decisions: list[Decision] = []
    for arrival in arrivals:
        if isinstance(arrival, Refused):
            decisions.append(arrival)
            continue
        try:
            change, row = apply(arrival, rows[arrival.work_id], policy, max_row_bytes, limits)
        except Refusal as refusal:
            decisions.append(Refused(arrival.message, arrival.stamp, refusal.code, refusal.message))
            continue
        decisions.append(change)
        if row:
            rows[arrival.work_id] = written[arrival.work_id] = row
    ledger.update(written)
    return decisions


def apply(
    arrival: Arrival, row: bytes | None, policy: Policy, max_row_bytes: int, limits: Mapping[Route, int]
) -> tuple[Change, bytes | None]:
    """What one arrival changes, given the work's ledger row, and the new row if there is one.

    `limits` has the size of the largest message for each route. Raises `Refusal` if anything is too large.
    """
    held = decode_entry(row) if row else None
    record = arrival.record
    change, entry = _store(arrival, record, held, policy) if record else _withdraw(arrival, held)
    if entry is None:
        return change, None
    row = encode_entry(entry)
    if change.old or change.new:
        check_fits(len(arrival.work_id) + len(row), max_row_bytes, "ledger")
    if change.new and change.routed:
        check_fits(size_of(change.routed), limits[change.new.route], change.new.route)
    if change.old and change.tombstone:
        check_fits(size_of(change.tombstone), limits[change.old.route], change.old.route)
    return change, row


def _store(arrival: Arrival, record: Record, held: Entry | None, policy: Policy) -> _Result:
    stamp, digest = arrival.stamp, xxhash.xxh3_128_digest(record.body)
    current = held.version if held else None
    is_same = current is not None and current.digest == digest
    if held and not arrival.supersedes(held.stamp):
        if not is_same:  # An old version that `policy apply` sent is not counted as a harvester's stale one.
            return Change(Outcome.KNOWN if stamp == LOWEST_STAMP else Outcome.STALE), None
        stamp = held.stamp
    if held and current and is_same and current.policy == policy.id:
        # The copy is the newest sighting of its version, so the entry takes its stamp.
        return Change(Outcome.KNOWN), None if stamp == held.stamp else Entry(stamp, held.revision, current)

    old, revision = current.facts if current else None, held.revision + 1 if held else 1
    triage = triage_record(record, policy, revision, old.route if old else None)
    new, headers = facts_of(record, triage), _with_revision(arrival.message.headers, revision)
    change = Change(
        Outcome.REROUTED if is_same else Outcome.REVISED if old else Outcome.NEW,
        old,
        new,
        Message(arrival.work_id, enrich(record, triage), headers),
        _tombstone(arrival.work_id, headers, new.route) if old and old.route is not new.route else None,
    )
    return change, Entry(stamp, revision, Version(digest, triage.policy, triage.priority, new))


def _withdraw(arrival: Arrival, held: Entry | None) -> _Result:
    if held and not arrival.supersedes(held.stamp):
        return Change(Outcome.STALE), None
    if held is None or held.version is None:
        # There is nothing to take back, but an older copy of the work may still be on its way.
        return Change(Outcome.KNOWN), Entry(arrival.stamp, held.revision if held else 0, None)
    revision = held.revision + 1
    tombstone = _tombstone(arrival.work_id, _with_revision(arrival.message.headers, revision), WITHDRAWN)
    change = Change(Outcome.WITHDRAWN, old=held.version.facts, tombstone=tombstone)
    return change, Entry(arrival.stamp, revision, None)


def _with_revision(headers: Headers, revision: int) -> Headers:
    """The input's headers plus the revision. If a routed message is published again, ours are replaced."""
    ours = (REVISION_HEADER, MOVED_TO_HEADER)
    kept = [(name, value) for name, value in headers if name not in ours] if headers else []
    kept.append((REVISION_HEADER, b"%d" % revision))
    return kept


def _tombstone(work_id: bytes, headers: Headers, moved_to: str) -> Message:
    return Message(work_id, None, [*headers, (MOVED_TO_HEADER, moved_to.encode())])
