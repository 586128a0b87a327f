"""Follows the stats changelogs of every partition."""

import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection

from aiokafka import TopicPartition

from stream_app.kafka.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.deployment import Deployment
from stream_app.kafka.reading import Reader, reader
from stream_app.pipeline.messages import FORWARDING
from stream_app.stats.shares import TOTALS
from stream_app.stats.table import SummedTable
from stream_app.stats.totals import Totals, totals_of


class Follower:
    def __init__(self, deployment: Deployment, source: Reader, tables: Collection[str]) -> None:
        self._deployment, self._reader = deployment, source
        self._table_of = {deployment.names.of[table]: table for table in tables}
        self._unapplied: defaultdict[TopicPartition, dict[bytes, bytes]] = defaultdict(dict)
        self._next_offsets: Offsets = {}
        self.tables = {table: SummedTable() for table in tables}
        self.lag = 0
        """Input and forwarded messages that are not counted yet. Transaction markers count too."""
        self.refreshed_at: float | None = None
        """By `time.monotonic`. Everything committed before then is in `tables`."""

    def totals(self) -> Totals:
        return totals_of(self.tables[TOTALS])

    async def refresh(self) -> None:
        """Catch up. Rows change all at once, at the end, so nobody sees half of a transaction."""
        began, cluster = time.monotonic(), self._deployment.cluster
        totals = self._deployment.topic(TOTALS).all_partitions
        ends = await cluster.committed_ends(totals)
        # Asked second, so that a lag of 0 in the checkpoints holds for these tables too.
        if others := self._reader.positions.keys() - totals:
            ends |= await cluster.settled_ends(others)
        async for tp, records in self._reader.read_to(ends, chunk=5000):
            self._unapplied[tp].update(
                (row.key, row.value) for row in records if row.key is not None and row.value
            )
        source_ends = await self.input_ends() | await self.forwarding_ends()

        self._read_checkpoints()  # First, as they say whether we can read the rows.
        while self._unapplied:
            tp, rows = self._unapplied.popitem()
            self.tables[self._table_of[tp.topic]].update(tp.partition, rows)
        self.lag, self.refreshed_at = self.left_before(source_ends), began

    async def input_ends(self) -> Offsets:
        """A harvester's open transaction is not input yet."""
        return await self._deployment.cluster.committed_ends(self._deployment.input.all_partitions)

    async def forwarding_ends(self) -> Offsets:
        """An open transaction here may be the very one that a checkpoint already reports."""
        return await self._deployment.cluster.written_ends(self._deployment.topic(FORWARDING).all_partitions)

    def left_before(self, ends: Offsets) -> int:
        return sum(max(end - self._next_offsets.get(tp, 0), 0) for tp, end in ends.items())

    def _read_checkpoints(self) -> None:
        for tp, rows in self._unapplied.items():
            if self._table_of[tp.topic] == TOTALS and (checkpoint := rows.pop(CHECKPOINT_KEY, None)):
                for topic, offset in decode_checkpoint(checkpoint).offsets.items():
                    self._next_offsets[TopicPartition(topic, tp.partition)] = offset


@contextlib.asynccontextmanager
async def follow(deployment: Deployment, *name_tables: str) -> AsyncIterator[Follower]:
    """Follows `totals` and any of the other two. The tables are empty until the first `refresh`."""
    tables = (TOTALS, *name_tables)
    starts = {tp: 0 for table in tables for tp in deployment.topic(table).all_partitions}
    async with reader(deployment.cluster.connection, starts) as source:
        yield Follower(deployment, source, tables)
