"""What one batch of messages does to the topics and the tables."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from stream_app.pipeline import messages
from stream_app.pipeline.dead_letters import dead_letter
from stream_app.pipeline.ledger import LEDGER, Entry, Version, decode_entry, digest_of, encode_entry
from stream_app.pipeline.messages import DEAD_LETTER, FORWARDING, Fetched, Headers, Message, Stamp, size_of
from stream_app.records.ids import canonical_id
from stream_app.records.parsing import Record, check_size, parse_record
from stream_app.records.refusal import Code, Refusal, excerpt
from stream_app.stats import shares
from stream_app.stats.facts import facts_of
from stream_app.stats.tally import ReadRow, Tally
from stream_app.triage.decision import decide, enrich
from stream_app.triage.policy import Policy


class Outcome(StrEnum):
    """Every input message ends as exactly one of these."""

    NEW = "new"
    KNOWN = "known"
    REVISED = "revised"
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
    """Handles one partition's batch, in order. Nothing takes effect until the caller commits it."""

    def __init__(self, surroundings: Surroundings, policy: Policy, partition: int, read: ReadRow) -> None:
        self._surroundings, self._policy, self._partition, self._read = surroundings, policy, partition, read
        self._ledger: dict[bytes, bytes] = {}
        self._tally = Tally()
        self.outputs: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        """By destination and partition."""

    def handle_input(self, fetched: Fetched) -> None:
        stamp = Stamp(fetched.timestamp, fetched.partition, fetched.offset)
        self._handle((fetched.key, fetched.value, fetched.headers), stamp)

    def handle_forwarded(self, fetched: Fetched) -> None:
        self._handle(*messages.unstamped(fetched))

    def changed_rows(self) -> dict[str, dict[bytes, bytes]]:
        """The new value of every row that the batch changed, by table."""
        return {LEDGER: self._ledger, **self._tally.updated_rows(self._read)}

    def _handle(self, message: Message, stamp: Stamp) -> None:
        """A refusal is raised before any effect. Every other exception is a bug, and is let through."""
        key, value, headers = message
        try:
            check_size(size_of(message))
            record = None if value is None else parse_record(value)
            work_id = (record.id if record else _id_in_key(key)).encode()
            owner = self._surroundings.owner_of(work_id)
            if owner != self._partition:
                self._forward(messages.stamped(message, stamp), owner)
                return
            stored = self._ledger.get(work_id) or self._read(LEDGER, work_id)
            held = decode_entry(stored) if stored else None
            if record:
                outcome = self._accept(work_id, record, headers, stamp, held)
            else:
                outcome = self._withdraw(work_id, headers, stamp, held)
        except Refusal as refusal:
            outcome = self._refuse(message, stamp, refusal)
        self._tally.count(shares.OUTCOME, outcome)

    def _accept(
        self, work_id: bytes, record: Record, headers: Headers, stamp: Stamp, held: Entry | None
    ) -> Outcome:
        digest = digest_of(record.body)
        old = held.version if held else None
        if held and not stamp.supersedes(held.stamp):
            return Outcome.KNOWN if old and old.digest == digest else Outcome.STALE
        if held and old and old.digest == digest and old.policy == self._policy.id:
            self._ledger[work_id] = encode_entry(Entry(stamp, held.revision, old))
            return Outcome.KNOWN

        revision = held.revision + 1 if held else 1
        triage = decide(record, self._policy, revision, old.facts.route if old else None)
        new = Version(digest, triage.policy, triage.priority, facts_of(record, triage))
        headers = _with_revision(headers, revision)
        sends: dict[str, Message] = {triage.route: (work_id, enrich(record, triage), headers)}
        if old and old.facts.route is not triage.route:
            sends[old.facts.route] = _tombstone(work_id, headers, triage.route)
        self._replace(work_id, old, Entry(stamp, revision, new), sends)
        return Outcome.REVISED if old else Outcome.NEW

    def _withdraw(self, work_id: bytes, headers: Headers, stamp: Stamp, held: Entry | None) -> Outcome:
        if held and not stamp.supersedes(held.stamp):
            return Outcome.STALE
        if held is None or held.version is None:
            # Nothing to take back, but an older copy of the work may still be on its way.
            self._ledger[work_id] = encode_entry(Entry(stamp, held.revision if held else 0, None))
            return Outcome.KNOWN
        revision = held.revision + 1
        tombstone = _tombstone(work_id, _with_revision(headers, revision), messages.WITHDRAWN)
        self._replace(
            work_id, held.version, Entry(stamp, revision, None), {held.version.facts.route: tombstone}
        )
        return Outcome.WITHDRAWN

    def _replace(self, work_id: bytes, old: Version | None, entry: Entry, sends: dict[str, Message]) -> None:
        row = encode_entry(entry)
        self._check_room(LEDGER, len(work_id) + len(row))
        for route, message in sends.items():
            self._check_room(route, size_of(message))
        for route, message in sends.items():
            self.outputs[route, self._partition].append(message)
        self._ledger[work_id] = row
        if old:
            self._tally.add(old.facts, -1)
        if entry.version:
            self._tally.add(entry.version.facts)

    def _forward(self, message: Message, owner: int) -> None:
        self._check_room(FORWARDING, size_of(message))
        self.outputs[FORWARDING, owner].append(message)

    def _refuse(self, message: Message, stamp: Stamp, refusal: Refusal) -> Outcome:
        topic, room = self._surroundings.input_topic, self._surroundings.room[DEAD_LETTER]
        self.outputs[DEAD_LETTER, self._partition].append(dead_letter(message, refusal, topic, stamp, room))
        self._tally.count(shares.DEAD_LETTER, refusal.code)
        return Outcome.REFUSED

    def _check_room(self, destination: str, size: int) -> None:
        room = self._surroundings.room[destination]
        if size > room:
            raise Refusal(
                Code.TOO_LARGE,
                f"record: needs {size:,} bytes on the {destination} topic, "
                f"whose max.message.bytes leaves room for {room:,}",
            )


def _id_in_key(key: bytes | None) -> str:
    text = None if key is None else key.decode(errors="replace")
    if text and (work_id := canonical_id(text)):
        return work_id
    found = "there is none" if text is None else f"it is {excerpt(text)}"
    raise Refusal(Code.BAD_TOMBSTONE, f"key: a null value needs the id of the work to withdraw, but {found}")


def _with_revision(headers: Headers, revision: int) -> Headers:
    """A routed message that is published again brings our headers with it. Those are replaced."""
    ours = (messages.REVISION_HEADER, messages.MOVED_TO_HEADER)
    kept = [header for header in headers if header[0] not in ours] if headers else []
    kept.append((messages.REVISION_HEADER, b"%d" % revision))
    return kept


def _tombstone(work_id: bytes, headers: Headers, moved_to: str) -> Message:
    return work_id, None, [*headers, (messages.MOVED_TO_HEADER, moved_to.encode())]
