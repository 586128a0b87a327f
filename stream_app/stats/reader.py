"""Reading the stats tables from their changelogs, across all partitions. No worker needs to be running."""

import asyncio
import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection
from typing import Final

from aiokafka import TopicPartition

from stream_app.engine.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.errors import Denied, Unavailable
from stream_app.kafka.cluster import Cluster, Offsets
from stream_app.kafka.following import passes_until_short
from stream_app.kafka.reading import Reader
from stream_app.kafka.reading import reader as open_reader
from stream_app.stats.table import SummedTable
from stream_app.stats.throughput import TREND_SECONDS, Throughput
from stream_app.stats.totals import Totals, totals_of
from stream_app.topology import ROUTING, AgentRoles, Deployment, Topology, look_up

_CHUNK_ROWS: Final = 2000
_POLL_SECONDS: Final = 0.1
_LONG_BACKLOG: Final = 10_000  # While this much is left, asking often would only slow the worker.


class ChangelogReader:
    """An in-memory copy of some stats tables, summed over all partitions. `refresh` updates it."""

    def __init__(
        self, deployment: Deployment, source: Reader, tables: Collection[str], of: AgentRoles = ROUTING
    ) -> None:
        self._deployment = deployment
        self._reader = source
        self._roles = of
        self._table_of = {deployment.topology.name(table): table for table in tables}
        self._unapplied: defaultdict[TopicPartition, dict[bytes, bytes]] = defaultdict(dict)
        self._ends: Offsets = {}
        self._totals: Totals | None = None
        self.tables = {table: SummedTable() for table in tables}
        self.next_offsets: Offsets = {}
        """Where the checkpoints say that the input and forwarding topics will be read next."""
        self.formats: dict[int, int] = {}
        """The stored format of each partition."""
        self.lags = Counter[int]()
        """Input and forwarded messages that are not counted yet, by partition. Includes commit markers."""
        self.throughput = Throughput()
        self.refreshed_at: float | None = None
        """The monotonic time of the last refresh. Everything committed before then is in `tables`."""

    @property
    def lag(self) -> int:
        """The sum of `lags` over all partitions."""
        return self.lags.total()

    @property
    def age_seconds(self) -> float:
        """The time since the last refresh began."""
        return round(time.monotonic() - (self.refreshed_at or 0), 3)

    def totals(self) -> Totals:
        """Return the deployment's totals as of the last refresh."""
        self._totals = self._totals or totals_of(self.tables[self._roles.totals])
        return self._totals

    async def refresh(self) -> None:
        """Read everything that has been committed so far. Raises `Unavailable` if Kafka does not answer."""
        for _ in passes_until_short():
            began = time.monotonic()
            await self._catch_up()
            if self.refreshed_at is not None:  # The next refresh finds what a long pass has missed.
                break
        self.refreshed_at = began
        self.throughput.note(began, self.totals().outcomes.total(), self.lag)

    async def measure_throughput(self) -> None:
        """If there is a lag, wait a few seconds and refresh again, since a rate takes two samples."""
        if self.lag:
            await asyncio.sleep(TREND_SECONDS)
            await self.refresh()

    async def input_ends(self) -> Offsets:
        """Fetch the input's end offsets. They leave out a harvester's open transaction."""
        return await self._deployment.cluster.committed_ends(self._partitions(self._roles.input))

    async def forwarding_ends(self) -> Offsets:
        """Fetch the forwarding topic's ends. They include open transactions, which may be committing."""
        return await self._deployment.cluster.written_ends(self._partitions(self._roles.forwarding))

    def left_before(self, ends: Offsets) -> int:
        """Count the offsets before `ends` that the workers have not handled yet."""
        return self._left_by_partition(ends).total()

    def _partitions(self, role: str) -> list[TopicPartition]:
        return self._deployment.topic(role).all_partitions

    def _left_by_partition(self, ends: Offsets) -> Counter[int]:
        left = Counter[int]()
        for tp, end in ends.items():
            left[tp.partition] += max(end - self.next_offsets.get(tp, 0), 0)
        return left

    async def _catch_up(self) -> None:
        cluster = self._deployment.cluster
        inputs, forwarding, totals = map(self._partitions, self._roles)
        others = self._reader.positions.keys() - totals
        ends = await cluster.committed_ends([*inputs, *forwarding, *totals, *others])
        if ends == self._ends and not self.lag:
            return  # This keeps an idle reader to one request for each refresh.
        await self._read_to({tp: ends[tp] for tp in totals})  # First: its checkpoints give the stored format.
        lags = self._left_by_partition({tp: ends[tp] for tp in inputs} | await self.forwarding_ends())
        if others:
            # A commit can reach these changelogs a moment later, so wait for it before reporting no lag.
            await self._read_to(
                {tp: ends[tp] for tp in others} if lags.total() else await cluster.settled_ends(others)
            )
        self._ends = ends
        self.lags = lags

    async def _read_to(self, ends: Offsets) -> None:
        """Read up to `ends`. A partition's rows are applied together, so no transaction shows in part."""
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
        if table == self._roles.totals:
            self._totals = None
            if stored := rows.pop(CHECKPOINT_KEY, None):
                checkpoint = decode_checkpoint(stored)
                self.formats[tp.partition] = checkpoint.format
                for topic, offset in checkpoint.offsets.items():
                    self.next_offsets[TopicPartition(topic, tp.partition)] = offset
        self.tables[table].update(tp.partition, rows)


@contextlib.asynccontextmanager
async def changelog_reader(
    deployment: Deployment, *name_tables: str, of: AgentRoles = ROUTING
) -> AsyncIterator[ChangelogReader]:
    """Open a reader of an agent's totals and other stats tables. They are empty until its first `refresh`."""
    tables = (of.totals, *name_tables)
    starts = {tp: 0 for table in tables for tp in deployment.topic(table).all_partitions}
    async with open_reader(deployment.cluster.connection, starts) as source:
        yield ChangelogReader(deployment, source, tables, of)


async def read_totals(cluster: Cluster, topology: Topology) -> Totals | None:
    """Read the totals once. Returns None if no worker has run, or we may not read them."""
    with contextlib.suppress(Denied):
        deployment = await look_up(cluster, topology, *ROUTING)
        if deployment.has(*ROUTING):
            async with changelog_reader(deployment) as reader:
                await reader.refresh()
            return reader.totals()
    return None


async def count_works(cluster: Cluster, topology: Topology) -> int | None:
    """Count the works on the routes. Returns None where `read_totals` does."""
    totals = await read_totals(cluster, topology)
    return totals.all_works.works if totals else None


async def until_drained(reader: ChangelogReader, on_poll: Callable[[], None]) -> None:
    """Wait until the workers have handled the present input, and then whatever they forwarded of it.

    This keeps waiting through an outage. `on_poll` is called after each look at the totals.
    """
    for ends_now in (reader.input_ends, reader.forwarding_ends):
        ends = None
        while ends is None or reader.left_before(ends):
            await asyncio.sleep(_POLL_SECONDS if reader.lag < _LONG_BACKLOG else 5 * _POLL_SECONDS)
            try:
                ends = ends or await ends_now()
                await reader.refresh()
            except Unavailable:
                pass  # The worker reports it.
            on_poll()
