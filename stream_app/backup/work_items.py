"""Reading a deployment's works for a backup, while workers go on routing.

Each step sees at least what the step before it saw, so no message can slip between them:

1. The checkpoints say which input is waiting.
2. The forwarded messages that wait are put aside, before a worker can trim them.
3. The ledger names one revision of each work, and the routes have that revision's record.
4. The waiting messages are tried against the ledger as a worker would, and kept if they still matter.
"""

import math
import sqlite3
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Final

import msgspec
from aiokafka import TopicPartition

from stream_app.backup.file import CURRENT, INVALID, WAITING, WITHDRAWALS, Item
from stream_app.errors import Failure
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.following import Follower
from stream_app.kafka.reading import OutOfRange, Span, ends_after_transactions
from stream_app.messages import KafkaRecord, Message, size_of
from stream_app.policy.model import Policy
from stream_app.policy.rerouting import body_of, routing_of
from stream_app.records.refusal import Refusal
from stream_app.routing.decide import DecisionContext, Outcome, apply
from stream_app.routing.headers import PARTIAL_HEADER, REVISION_HEADER, routed_headers
from stream_app.routing.ledger import decode_entry
from stream_app.routing.stamps import LOWEST_STAMP, Stamp, unstamped
from stream_app.routing.validate import admit
from stream_app.stats.reader import changelog_reader
from stream_app.topology import FORWARDING, LEDGER, TOTALS, WORKS, Deployment
from stream_app.triage.result import Route

OnTopicProgress = Callable[[str, int, int], None]  # Receives what is read, how much is done, and of how much.

ROUTING_ROLES: Final = (FORWARDING, LEDGER, TOTALS, *Route)

_MAX_ROUNDS: Final = 5
_START_ANEW: Final = "See “Starting anew” in docs/operations.md."
_decode_forwarded: Final = msgspec.msgpack.Decoder(tuple[Message, Stamp, bool]).decode


class WorksReader:
    """A reader of all works for one backup. It copies the ledger to `database`, so memory does not grow."""

    def __init__(
        self,
        deployment: Deployment,
        policy: Policy,
        database: sqlite3.Connection,
        on_progress: OnTopicProgress,
    ) -> None:
        self._deployment = deployment
        self._on_progress = on_progress
        self._followers = {
            role: Follower(deployment.topic(role)) for role in filter(deployment.has, (LEDGER, *Route))
        }
        self._context = DecisionContext(
            policy, deployment.clock.milliseconds(), sys.maxsize, dict.fromkeys(Route, sys.maxsize)
        )
        self._execute = database.execute
        self._execute("CREATE TABLE ledger (id PRIMARY KEY, row, saved DEFAULT 0) WITHOUT ROWID")
        self._execute("CREATE TABLE forwarded (message)")
        self.largest_routed = 0
        self.largest_row = 0
        self.dead_letters = 0

    async def items(self) -> AsyncIterator[Item]:
        """Yield each current work and each withdrawal once, and then the input that is waiting."""
        checkpoints: Offsets = {}
        if self._deployment.has(*ROUTING_ROLES):
            checkpoints = await self._checkpoints()
            await self._put_forwarded_aside(checkpoints)
        waiting = await self._from(checkpoints, WORKS)
        if any(end < checkpoints.get(tp, 0) for tp, end in waiting.ends.items()):
            raise Failure(f"The input is shorter than what the workers have read of it. {_START_ANEW}")
        if self._deployment.has(*ROUTING_ROLES):
            async for item in self._routed():
                yield item
        for (forwarded,) in self._execute("SELECT message FROM forwarded"):
            if kept := self._unless_ignored(*_decode_forwarded(forwarded)):
                yield kept
        async for each in waiting.read(partial(self._on_progress, "waiting input")):
            if kept := self._unless_ignored(each.message(), Stamp.of(each)):
                yield kept

    async def _from(self, offsets: Offsets, role: str) -> Span:
        """Find what a topic has from these offsets on."""
        cluster = self._deployment.cluster
        ends = await ends_after_transactions(cluster, self._deployment.topic(role).all_partitions)
        firsts = await cluster.start_offsets(ends)
        starts = {tp: min(max(firsts[tp], offsets.get(tp, 0)), end) for tp, end in ends.items()}
        return Span(cluster.connection, starts, ends)

    async def _checkpoints(self) -> Offsets:
        async with changelog_reader(self._deployment) as totals:
            await totals.refresh()
        self.dead_letters = totals.totals().outcomes[Outcome.REFUSED]
        return totals.next_offsets

    async def _put_forwarded_aside(self, checkpoints: Offsets) -> None:
        works = self._deployment.topic(WORKS)
        positions = dict(checkpoints)
        while (span := await self._from(positions, FORWARDING)).size:
            try:
                async for record in span.read():
                    positions[TopicPartition(record.topic, record.partition)] = record.offset + 1
                    _, stamp, replayed = forwarded = unstamped(record)
                    source = TopicPartition(works.name, stamp.partition)
                    unread_from = checkpoints.get(source, 0) if stamp.partition >= 0 else math.inf
                    if replayed or stamp.offset < unread_from:  # The others are read from the input.
                        self._execute("INSERT INTO forwarded VALUES (?)", [msgspec.msgpack.encode(forwarded)])
            except OutOfRange:
                continue  # A worker has trimmed what it has routed, so the ledger has that.
            return

    async def _routed(self) -> AsyncIterator[Item]:
        """Yield the ledger's works. It takes another round if one changed and was compacted meanwhile."""
        statement = "INSERT OR REPLACE INTO ledger (id, row) VALUES (:id, :row)"
        for _ in range(_MAX_ROUNDS):
            async for record in self._read(LEDGER):
                if record.key and record.value:
                    self._execute(statement, {"id": record.key, "row": record.value})
            for route in Route:
                async for record in self._read(route):
                    if item := self._current(record):
                        yield item
            if not any(decode_entry(row).version for _, row in self._unsaved()):
                for work_id, row in self._unsaved():
                    timestamp = decode_entry(row).stamp.timestamp
                    yield Item(WITHDRAWALS, work_id, timestamp, Message(work_id, None))
                return
            statement = "UPDATE ledger SET row = :row WHERE id = :id AND NOT saved"
        lost = next(work_id for work_id, row in self._unsaved() if decode_entry(row).version)
        raise Failure(f"The routed topics lack {lost.decode()}, which the ledger has. {_START_ANEW}")

    def _read(self, role: str) -> AsyncIterator[KafkaRecord]:
        on_progress = partial(self._on_progress, role)
        return self._followers[role].read(self._deployment.cluster, on_progress, wait_for_transactions=True)

    def _unsaved(self) -> Iterator[tuple[bytes, bytes]]:
        return self._execute("SELECT id, row FROM ledger WHERE NOT saved")

    def _current(self, record: KafkaRecord) -> Item | None:
        """Return a routed record's item, unless its work is saved already or has a later revision."""
        work_id = record.key
        value = record.value
        found = self._execute("SELECT row FROM ledger WHERE id = ? AND NOT saved", [work_id]).fetchone()
        revision = dict(record.headers).get(REVISION_HEADER) or b""
        if not (found and value and revision.isdigit() and routing_of(value)):
            return None
        entry = decode_entry(found[0])
        if entry.version is None or int(revision) < entry.revision:
            return None
        self._execute("UPDATE ledger SET saved = 1 WHERE id = ?", [work_id])
        self._note_sizes(record.message(), found[0])
        *headers, _ = routed_headers(record.headers, entry.revision)
        if entry.version.provisional:
            headers.append((PARTIAL_HEADER, b"backup"))
        return Item(CURRENT, work_id, entry.stamp.timestamp, Message(work_id, body_of(value), headers))

    def _unless_ignored(self, message: Message, stamp: Stamp, replayed: bool = False) -> Item | None:
        """Return a waiting message's item, unless a worker would ignore it. So no stamp need be saved."""
        work_id = None
        try:
            arrival = admit(message, stamp, replayed=replayed)
            work_id = arrival.work_id
            found = self._execute("SELECT row FROM ledger WHERE id = ?", [work_id])
            change, row = apply(arrival, (found.fetchone() or [None])[0], self._context)
        except Refusal:
            return Item(INVALID, work_id, stamp.timestamp, message)
        if row:
            self._execute("INSERT OR REPLACE INTO ledger VALUES (?, ?, 1)", (work_id, row))
        if not row or change.outcome is Outcome.REROUTED:
            return None
        self._note_sizes(change.routed or message, row)
        # Only a restore that was not routed yet leaves a new work with the lowest stamp.
        return Item(CURRENT if stamp == LOWEST_STAMP else WAITING, work_id, stamp.timestamp, message)

    def _note_sizes(self, routed: Message, row: bytes) -> None:
        self.largest_routed = max(self.largest_routed, size_of(routed))
        self.largest_row = max(self.largest_row, len(row))
