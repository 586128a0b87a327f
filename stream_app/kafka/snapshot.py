"""Reading a whole topic as it was at one moment: every record, or the latest one of each key."""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Final

from stream_app.errors import Failure
from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.connection import Connection
from stream_app.kafka.reading import reader
from stream_app.messages import KafkaRecord

OnProgress = Callable[[int, int], None]  # Receives the offsets read so far, and the offsets to read.

_ROWS_AT_ONCE: Final = 200
_POLL_SECONDS: Final = 0.05
_TRANSACTION_SECONDS: Final = 120  # Kafka aborts a dead worker's after 40 s.
_SHORT_READ_SECONDS: Final = 2.0


@dataclass(frozen=True)
class Snapshot:
    """The offsets between which a topic's records lay at one moment. It can be read any number of times."""

    connection: Connection
    starts: Offsets
    ends: Offsets

    @property
    def size(self) -> int:
        """The number of offsets, which counts transaction markers too."""
        return sum(self.ends[tp] - self.starts[tp] for tp in self.ends)

    async def read(self) -> AsyncGenerator[tuple[int, KafkaRecord], None]:
        """Yield one partition after another. Each record comes after its place, from 0 up to `size`."""
        before = 0
        async with reader(self.connection, self.starts) as source:
            for tp in sorted(self.ends):
                start, end = self.starts[tp], self.ends[tp]
                async for _, records in source.read_to({tp: end}):
                    for record in records:
                        yield before + record.offset - start, record
                before += end - start


async def snapshot_of(cluster: Cluster, topic: TopicInfo) -> Snapshot:
    """A snapshot of all that is committed to the topic now."""
    ends = await cluster.settled_ends(topic.all_partitions)
    return Snapshot(cluster.connection, await cluster.start_offsets(topic.all_partitions), ends)


async def whole_snapshot_of(cluster: Cluster, topic: TopicInfo, starts: Offsets | None = None) -> Snapshot:
    """Like `snapshot_of`, but it waits for open transactions, behind which committed records can lie.

    It begins at `starts`, or at the first records that are left after them.
    """
    ends, deadline = await cluster.written_ends(topic.all_partitions), time.monotonic() + _TRANSACTION_SECONDS
    while any(end < ends[tp] for tp, end in (await cluster.committed_ends(ends)).items()):
        if time.monotonic() > deadline:
            raise Failure(
                f"A transaction on {topic.name} has been open for {_TRANSACTION_SECONDS} s, and hides what "
                "was written after it. Try again once its producer has ended it."
            )
        await asyncio.sleep(_POLL_SECONDS)
    firsts, starts = await cluster.start_offsets(ends), starts or {}
    starts = {tp: min(max(firsts[tp], starts.get(tp, 0)), end) for tp, end in ends.items()}
    return Snapshot(cluster.connection, starts, ends)


async def read_to_present(
    cluster: Cluster, topic: TopicInfo, positions: Offsets, on_progress: OnProgress
) -> AsyncGenerator[KafkaRecord, None]:
    """Yield a topic's records from `positions` on, and move those to where the reading ended.

    During a long read Kafka can compact a record away for a newer one beyond the end. So this reads on, until
    a read was short.
    """
    while (snapshot := await whole_snapshot_of(cluster, topic, positions)).size:
        began, size = time.monotonic(), snapshot.size
        async with contextlib.aclosing(snapshot.read()) as records:
            async for place, record in records:
                yield record
                on_progress(place, size)
        positions |= snapshot.ends
        if time.monotonic() - began < _SHORT_READ_SECONDS:
            return


async def latest_records(
    cluster: Cluster, topic: TopicInfo, on_progress: OnProgress
) -> AsyncGenerator[KafkaRecord, None]:
    """Yield the latest record of each key, unless it is a tombstone.

    The topic is read twice, first to find those records, so that not even the keys are kept in memory.
    """
    snapshot = await snapshot_of(cluster, topic)
    size = snapshot.size
    with scratch() as seen:
        async for place, record in snapshot.read():
            if record.key:
                seen.add(record.key, place)
            on_progress(place, 2 * size)
        latest, wanted = seen.column("SELECT max(value) FROM pairs GROUP BY key ORDER BY 1"), -1
        async with contextlib.aclosing(snapshot.read()) as records:
            async for place, record in records:
                while wanted < place:
                    wanted = next(latest, size)
                if place == wanted and record.value:
                    yield record
                on_progress(size + place, 2 * size)


class Scratch:
    """A temporary SQLite table, `pairs (key, value)`, for sorting more rows than memory should hold."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unwritten: list[tuple[bytes, bytes | int]] = []
        database.execute("CREATE TABLE pairs (key, value)")

    def add(self, key: bytes, value: bytes | int) -> None:
        """Add a row."""
        self._unwritten.append((key, value))
        if len(self._unwritten) == _ROWS_AT_ONCE:
            self._write()

    def column(self, query: str) -> Iterator[Any]:
        """Run a query of one column over all rows that were added."""
        self._write()
        return (value for (value,) in self._database.execute(query))

    def _write(self) -> None:
        self._database.executemany("INSERT INTO pairs VALUES (?, ?)", self._unwritten)
        self._unwritten.clear()


@contextlib.contextmanager
def scratch() -> Iterator[Scratch]:
    """Open a `Scratch`."""
    with scratch_database() as database:
        yield Scratch(database)


@contextlib.contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """Open a database that spills to disk beyond 2 MB, and leaves no file even if the process is killed."""
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            database.execute("PRAGMA temp_store = FILE")
            yield database
    except sqlite3.OperationalError as error:
        raise Failure(f"Cannot keep a temporary file: {error}. Set TMPDIR to a folder with room.") from None
