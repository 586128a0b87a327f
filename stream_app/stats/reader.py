"""Follows the stats changelogs of every partition."""

import asyncio
import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection
from typing import Final

from aiokafka import TopicPartition

from stream_app.engine.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.errors import Unavailable
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.reading import Reader, reader
from stream_app.stats.pace import Pace
from stream_app.stats.table import SummedTable
from stream_app.stats.totals import Totals, totals_of
from stream_app.topology import FORWARDING, TOTALS, WORKS, Deployment

_CHUNK_ROWS: Final = 2000
_LONG_LOAD_SECONDS: Final = 2.0


class ChangelogReader:
    def __init__(self, deployment: Deployment, source: Reader, tables: Collection[str]) -> None:
        self._deployment, self._reader = deployment, source
        self._table_of = {deployment.topology.name(table): table for table in tables}
        self._unapplied: defaultdict[TopicPartition, dict[bytes, bytes]] = defaultdict(dict)
        self._ends: Offsets = {}
        self._totals: Totals | None = None
        self.tables = {table: SummedTable() for table in tables}
        self.next_offsets: Offsets = {}
        """Of the input and forwarding, by the checkpoints."""
        self.lags = Counter[int]()
        """Input and forwarded messages that are not counted yet, by partition. Transaction markers too."""
        self.pace = Pace()
        self.refreshed_at: float | None = None
        """By `time.monotonic`. Everything committed before then is in `tables`."""

    @property
    def lag(self) -> int:
        return self.lags.total()

    def totals(self) -> Totals:
        self._totals = self._totals or totals_of(self.tables[TOTALS])
        return self._totals

    async def refresh(self) -> None:
        began = time.monotonic()
        await self._catch_up()
        # During a long read Kafka can compact a row away, for a newer one beyond the end that we read to.
        if self.refreshed_at is None and time.monotonic() - began > _LONG_LOAD_SECONDS:
            began = time.monotonic()
            await self._catch_up()
        self.refreshed_at = began
        self.pace.note(began, self.totals().outcomes.total(), self.lag)

    async def input_ends(self) -> Offsets:
        """A harvester's open transaction is not input yet."""
        return await self._deployment.cluster.committed_ends(self._deployment.topic(WORKS).all_partitions)

    async def forwarding_ends(self) -> Offsets:
        """An open transaction here may be the very one that a checkpoint already reports."""
        return await self._deployment.cluster.written_ends(self._deployment.topic(FORWARDING).all_partitions)

    def left_before(self, ends: Offsets) -> int:
        return self._left_by_partition(ends).total()

    def waiting(self) -> dict[int, int]:
        """For each partition that has committed input to read, a number that rises as it reads."""
        sources = {tp: end for tp, end in self._ends.items() if tp.topic not in self._table_of}
        return {
            number: sum(offset for tp, offset in self.next_offsets.items() if tp.partition == number)
            for number in +self._left_by_partition(sources)
        }

    def _left_by_partition(self, ends: Offsets) -> Counter[int]:
        left = Counter[int]()
        for tp, end in ends.items():
            left[tp.partition] += max(end - self.next_offsets.get(tp, 0), 0)
        return left

    async def _catch_up(self) -> None:
        deployment, cluster = self._deployment, self._deployment.cluster
        inputs, totals = deployment.topic(WORKS).all_partitions, deployment.topic(TOTALS).all_partitions
        others = self._reader.positions.keys() - totals
        ends = await cluster.committed_ends(
            [*inputs, *deployment.topic(FORWARDING).all_partitions, *totals, *others]
        )
        if ends == self._ends and not self.lag:
            return  # So an idle worker makes one request a second.
        await self._read_to({tp: ends[tp] for tp in totals})  # First: it says whether we can read the rest.
        lags = self._left_by_partition({tp: ends[tp] for tp in inputs} | await self.forwarding_ends())
        if others:
            # A lag of 0 must hold for these tables too, and they may hear of a commit a moment later.
            await self._read_to(
                {tp: ends[tp] for tp in others} if lags.total() else await cluster.settled_ends(others)
            )
        self._ends, self.lags = ends, lags

    async def _read_to(self, ends: Offsets) -> None:
        """A partition's rows change all at once, between two of its transactions."""
        async for tp, records in self._reader.read_to(ends, chunk=_CHUNK_ROWS):
            self._unapplied[tp].update(
                {row.key: row.value for row in records if row.key is not None and row.value}
            )
            # Nobody looks before the first refresh ends, so its many rows need not be held back.
            if self._reader.positions[tp] == ends[tp] or self.refreshed_at is None:
                self._apply(tp, self._unapplied.pop(tp))
            await asyncio.sleep(0)

    def _apply(self, tp: TopicPartition, rows: dict[bytes, bytes]) -> None:
        table = self._table_of[tp.topic]
        if table == TOTALS:
            self._totals = None
            if checkpoint := rows.pop(CHECKPOINT_KEY, None):
                for topic, offset in decode_checkpoint(checkpoint).offsets.items():
                    self.next_offsets[TopicPartition(topic, tp.partition)] = offset
        self.tables[table].update(tp.partition, rows)


@contextlib.asynccontextmanager
async def follow(deployment: Deployment, *name_tables: str) -> AsyncIterator[ChangelogReader]:
    """Follows `totals` and any of the other two. The tables are not whole until the first `refresh`."""
    tables = (TOTALS, *name_tables)
    starts = {tp: 0 for table in tables for tp in deployment.topic(table).all_partitions}
    async with reader(deployment.cluster.connection, starts) as source:
        yield ChangelogReader(deployment, source, tables)


# Waiting until the deployment's workers, this one or others, have dealt with the input.

_POLL_SECONDS: Final = 0.1
_LONG_BACKLOG: Final = 10_000  # While this much is left, asking often would only slow the worker.


async def until_drained(follower: ChangelogReader, on_poll: Callable[[], None]) -> None:
    """What is in the input now, and then what that sent to other partitions. It outwaits an outage."""
    for ends_now in (follower.input_ends, follower.forwarding_ends):
        ends = None
        while ends is None or follower.left_before(ends):
            await asyncio.sleep(_POLL_SECONDS if follower.lag < _LONG_BACKLOG else 5 * _POLL_SECONDS)
            try:
                ends = ends or await ends_now()
                await follower.refresh()
            except Unavailable:
                pass  # The worker reports it.
            on_poll()
