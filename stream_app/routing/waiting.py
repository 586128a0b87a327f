"""Reading the input and the forwarded messages that no worker has routed yet, while workers may go on."""

import math
import sqlite3
from collections.abc import AsyncIterator
from typing import Final

import msgspec
from aiokafka import TopicPartition

from stream_app.engine.checkpoint import START_ANEW, STORED_FORMAT
from stream_app.errors import Failure
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.reading import OnProgress, OutOfRange, Span, ends_after_transactions
from stream_app.messages import Message
from stream_app.routing.stamps import Stamp, unstamped
from stream_app.stats.reader import changelog_reader
from stream_app.stats.totals import Totals
from stream_app.topology import FORWARDING, ROUTING, WORKS, Deployment

Waiting = tuple[Message, Stamp, bool]  # The last says whether it is a replayed dead letter.

_decode_waiting: Final = msgspec.msgpack.Decoder(Waiting).decode


class WaitingInput:
    """The messages that were waiting when `find` was called. A ledger that is read later has all others."""

    def __init__(self, deployment: Deployment, database: sqlite3.Connection) -> None:
        self._deployment = deployment
        self._execute = database.execute
        self._execute("CREATE TABLE forwarded (message)")
        self._input = Span(deployment.cluster.connection, {}, {})
        self.totals: Totals | None = None
        """As of `find`, if a worker has run."""
        self.unmigrated: list[int] = []
        """The partitions that are still in an earlier format."""

    async def find(self) -> None:
        """Note which input is waiting, and copy what was forwarded before a worker can trim it."""
        checkpoints: Offsets = {}
        if self._deployment.has(*ROUTING):
            async with changelog_reader(self._deployment) as reader:
                await reader.refresh()
            self.totals = reader.totals()
            self.unmigrated = [number for number, stored in reader.formats.items() if stored < STORED_FORMAT]
            checkpoints = reader.next_offsets
            await self._put_forwarded_aside(checkpoints)
        if self._deployment.has(WORKS):
            self._input = await self._from(checkpoints, WORKS)
            if any(end < checkpoints.get(tp, 0) for tp, end in self._input.ends.items()):
                raise Failure(f"The input is shorter than what the workers have read of it. {START_ANEW}")

    async def read(self, on_progress: OnProgress) -> AsyncIterator[Waiting]:
        """Yield the messages. Workers may have routed some of them by now."""
        for (forwarded,) in self._execute("SELECT message FROM forwarded"):
            yield _decode_waiting(forwarded)
        async for each in self._input.read(on_progress):
            yield each.message(), Stamp.of(each), False

    async def _from(self, offsets: Offsets, role: str) -> Span:
        """Find what a topic has from these offsets on."""
        cluster = self._deployment.cluster
        ends = await ends_after_transactions(cluster, self._deployment.topic(role).all_partitions)
        firsts = await cluster.start_offsets(ends)
        starts = {tp: min(max(firsts[tp], offsets.get(tp, 0)), end) for tp, end in ends.items()}
        return Span(cluster.connection, starts, ends)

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
