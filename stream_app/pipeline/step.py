"""What one batch of messages does to the topics and the tables."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from stream_app.pipeline import messages
from stream_app.pipeline.arrivals import Arrival, admit, claimed_id
from stream_app.pipeline.dead_letters import dead_letter
from stream_app.pipeline.ledger import LEDGER, Entry, Version, decode_entry, digest_of, encode_entry
from stream_app.pipeline.messages import DEAD_LETTER, FORWARDING, Fetched, Headers, Message, Stamp, size_of
from stream_app.records.ids import MAX_ID_LENGTH
from stream_app.records.parsing import Record
from stream_app.records.refusal import Code, Refusal
from stream_app.stats import shares
from stream_app.stats.facts import facts_of
from stream_app.stats.tally import ReadRows, Tally
from stream_app.triage.decision import decide, enrich
from stream_app.triage.policy import Policy


class Outcome(StrEnum):
    """Every input message ends as exactly one of these."""

    NEW = "new"
    KNOWN = "known"
    REVISED = "revised"
    REROUTED = "rerouted"  # The same record, under a new policy.
    WITHDRAWN = "withdrawn"
    STALE = "stale"
    REFUSED = "refused"


@dataclass(frozen=True)
class Surroundings:
    """What the pipeline needs to know of a deployment."""

    input_topic: str
    owner_of: Callable[[bytes], int]  # The partition that a work's id belongs to.
    room: Mapping[str, int]  # The largest message for each destination and table, in bytes.


class Step:
    """Handles one partition's batch, in order. Nothing takes effect until the caller commits it.

    A `Refusal` is raised before any effect of its message. Any other exception is a bug, and is let through.
    """

    def __init__(self, surroundings: Surroundings, policy: Policy, partition: int, read: ReadRows) -> None:
        self._surroundings, self._policy, self._partition, self._read = surroundings, policy, partition, read
        self._ledger: dict[bytes, bytes] = {}
        self._tally = Tally()
        self.outputs: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        """By destination and partition."""

    def handle(self, fetched: Sequence[Fetched]) -> None:
        """Some messages of the input and forwarding topics."""
        ours = [arrival for each in fetched if (arrival := self._sort(each))]
        stored_rows = self._read(LEDGER, [arrival.work_id for arrival in ours])
        for arrival, stored in zip(ours, stored_rows, strict=True):
            self.settle(arrival, self._ledger.get(arrival.work_id, stored))

    def settle(self, arrival: Arrival, ledger_row: bytes | None) -> Outcome:
        """One message about a work of this partition."""
        held = decode_entry(ledger_row) if ledger_row else None
        try:
            outcome = (
                self._accept(arrival, arrival.record, held)
                if arrival.record
                else self._withdraw(arrival, held)
            )
        except Refusal as refusal:
            self._refuse(arrival.message, arrival.stamp, refusal)
            return Outcome.REFUSED
        self._tally.events[shares.OUTCOME, outcome] += 1
        return outcome

    def changed_rows(self) -> dict[str, dict[bytes, bytes]]:
        """The new value of every row that the batch changed, by table."""
        return {LEDGER: self._ledger, **self._tally.updated_rows(self._read)}

    def _sort(self, fetched: Fetched) -> Arrival | None:
        """Refuses what is no work, and forwards another partition's. Returns what is ours."""
        if is_input := fetched.topic == self._surroundings.input_topic:
            message = (fetched.key, fetched.value, fetched.headers)
            stamp, replayed = Stamp(fetched.timestamp, fetched.partition, fetched.offset), False
        else:
            message, stamp, replayed = messages.unstamped(fetched)
        our_key = fetched.key if self._owns(fetched.key) else None
        try:
            # An owner validates what it is passed, so another partition's record is not validated here.
            claimed = claimed_id(message) if is_input and not our_key else None
            if claimed and self._forwards(claimed, message, stamp):
                return None
            arrival = admit(message, stamp, replayed=replayed)
            if arrival.work_id == our_key or not self._forwards(arrival.work_id, message, stamp):
                return arrival
        except Refusal as refusal:
            self._refuse(message, stamp, refusal)
        return None

    def _owns(self, key: bytes | None) -> bool:
        return (
            key is not None
            and len(key) <= MAX_ID_LENGTH
            and self._surroundings.owner_of(key) == self._partition
        )

    def _forwards(self, work_id: bytes, message: Message, stamp: Stamp) -> bool:
        """Passes the message on if another partition owns the work."""
        if (owner := self._surroundings.owner_of(work_id)) == self._partition:
            return False
        forwarded = messages.stamped(message, stamp)
        self._check_room(FORWARDING, size_of(forwarded))
        self.outputs[FORWARDING, owner].append(forwarded)
        return True

    def _accept(self, arrival: Arrival, record: Record, held: Entry | None) -> Outcome:
        work_id, stamp, digest = arrival.work_id, arrival.stamp, digest_of(record.body)
        old = held.version if held else None
        is_same = old is not None and old.digest == digest
        if held and not arrival.supersedes(held.stamp):
            if not is_same:
                return Outcome.KNOWN if stamp == messages.LOWEST_STAMP else Outcome.STALE
            stamp = held.stamp
        if held and old and is_same and old.policy == self._policy.id:
            if stamp != held.stamp:
                self._ledger[work_id] = encode_entry(Entry(stamp, held.revision, old))
            return Outcome.KNOWN

        revision = held.revision + 1 if held else 1
        triage = decide(record, self._policy, revision, old.facts.route if old else None)
        new = Version(digest, triage.policy, triage.priority, facts_of(record, triage))
        headers = _with_revision(arrival.message[2], revision)
        sends: list[tuple[str, Message]] = [(triage.route, (work_id, enrich(record, triage), headers))]
        if old and old.facts.route is not triage.route:
            sends.append((old.facts.route, _tombstone(work_id, headers, triage.route)))
        self._replace(work_id, old, Entry(stamp, revision, new), sends)
        return Outcome.REROUTED if is_same else Outcome.REVISED if old else Outcome.NEW

    def _withdraw(self, arrival: Arrival, held: Entry | None) -> Outcome:
        work_id, stamp = arrival.work_id, arrival.stamp
        if held and not arrival.supersedes(held.stamp):
            return Outcome.STALE
        if held is None or held.version is None:
            # Nothing to take back, but an older copy of the work may still be on its way.
            self._ledger[work_id] = encode_entry(Entry(stamp, held.revision if held else 0, None))
            return Outcome.KNOWN
        old, revision = held.version, held.revision + 1
        tombstone = _tombstone(work_id, _with_revision(arrival.message[2], revision), messages.WITHDRAWN)
        self._replace(work_id, old, Entry(stamp, revision, None), [(old.facts.route, tombstone)])
        return Outcome.WITHDRAWN

    def _replace(
        self, work_id: bytes, old: Version | None, entry: Entry, sends: list[tuple[str, Message]]
    ) -> None:
        row = encode_entry(entry)
        self._check_room(LEDGER, len(work_id) + len(row))
        for route, message in sends:
            self._check_room(route, size_of(message))
        for route, message in sends:
            self.outputs[route, self._partition].append(message)
        self._ledger[work_id] = row
        if old:
            self._tally.add(old.facts, -1)
        if entry.version:
            self._tally.add(entry.version.facts)

    def _refuse(self, message: Message, stamp: Stamp, refusal: Refusal) -> None:
        topic, room = self._surroundings.input_topic, self._surroundings.room[DEAD_LETTER]
        self.outputs[DEAD_LETTER, self._partition].append(dead_letter(message, refusal, topic, stamp, room))
        self._tally.events[shares.DEAD_LETTER, refusal.code] += 1
        self._tally.events[shares.OUTCOME, Outcome.REFUSED] += 1

    def _check_room(self, destination: str, size: int) -> None:
        room = self._surroundings.room[destination]
        if size > room:
            raise Refusal(
                Code.TOO_LARGE,
                f"record: needs {size:,} bytes on the {destination} topic, "
                f"whose max.message.bytes leaves room for {room:,}",
            )


def _with_revision(headers: Headers, revision: int) -> Headers:
    """A routed message that is published again brings our headers with it. Those are replaced."""
    ours = (messages.REVISION_HEADER, messages.MOVED_TO_HEADER)
    kept = [header for header in headers if header[0] not in ours] if headers else []
    kept.append((messages.REVISION_HEADER, b"%d" % revision))
    return kept


def _tombstone(work_id: bytes, headers: Headers, moved_to: str) -> Message:
    return work_id, None, [*headers, (messages.MOVED_TO_HEADER, moved_to.encode())]
