"""Following a topic from its start, and finding the latest value of each of its keys."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Callable, Collection, Iterator
from typing import Final, Generic, TypeVar

from aiokafka import TopicPartition

from stream_app.errors import Failure
from stream_app.files.scratch import scratch_database
from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.reading import OnProgress, Span, ends_after_transactions, reader, unreported
from stream_app.messages import KafkaRecord, partition_of

_SHORT_PASS_SECONDS: Final = 2.0
_MAX_PASSES: Final = 5  # A writer may be as fast as the reader.

_Value = TypeVar("_Value")


def passes_until_short() -> Iterator[None]:
    """Yield once for each pass that it takes to read a compacted topic up to its end.

    During a long pass, Kafka can drop a record in favour of a newer one that lies beyond the end of the pass.
    The next pass finds that one.
    """
    for _ in range(_MAX_PASSES):
        began = time.monotonic()
        yield
        if time.monotonic() - began < _SHORT_PASS_SECONDS:
            return


class Follower:
    """A reader of one topic that goes on from where it stopped. A missing topic is an empty one.

    If the topic is deleted or trimmed, or may have dropped a tombstone that was not read, the follower calls
    `start_over` and reads from the start. With `keys`, it reads only the partitions that own them.
    """

    def __init__(
        self,
        topic: str | TopicInfo,
        start_over: Callable[[], None] = lambda: None,
        keys: Collection[str] | None = None,
    ) -> None:
        """Give a `TopicInfo` for a topic that is known to exist, even if a broker does not list it yet."""
        self._name = topic if isinstance(topic, str) else topic.name
        self._if_unlisted = None if isinstance(topic, str) else topic
        self._start_over = start_over
        self._keys = keys
        self._read_at: float | None = None  # Not by the monotonic clock, which stops while a laptop sleeps.
        self.topic: TopicInfo | None = None
        """As of the last read."""
        self.starts: Offsets = {}
        self.positions: Offsets = {}

    async def read(
        self, cluster: Cluster, on_progress: OnProgress = unreported, *, wait_for_transactions: bool = False
    ) -> AsyncGenerator[KafkaRecord, None]:
        """Yield what was committed since the last read. After an error, some records can come again.

        A transaction that stays open hides the records after it, unless `wait_for_transactions` is set.
        """
        now = cluster.clock.seconds()
        known = self.topic
        topic = (await cluster.topics([self._name])).get(self._name, self._if_unlisted)
        unread_for = abs(now - (self._read_at or now))
        if known and (not topic or topic.id != known.id or unread_for > topic.tombstone_seconds):
            self.rewind()
        self.topic = topic
        if topic and await self.is_behind(cluster):
            for _ in passes_until_short():
                span = await self._unread(cluster, topic, wait_for_transactions)
                if not span.size:
                    break
                async with reader(cluster.connection, span.starts) as source:
                    async for tp, records in source.read_to(span.ends):
                        for record in records:
                            yield record
                        self.positions[tp] = source.positions[tp]
                        on_progress(span.done_at(self.positions), span.size)
                        await asyncio.sleep(0)  # A server goes on answering during a long read.
                if not topic.is_compacted:
                    break
        self._read_at = now

    async def is_behind(self, cluster: Cluster) -> bool:
        """Whether there may be more to read. It takes one request, and can miss a topic that was replaced."""
        if self.topic is None:
            return True
        ends = await cluster.written_ends(self._partitions(self.topic))
        return any(end != self.positions.get(tp, 0) for tp, end in ends.items())

    def rewind(self) -> None:
        """Call `start_over`, and have the next read begin at the start."""
        self.starts = {}
        self.positions = {}
        self._read_at = None
        self._start_over()

    def _partitions(self, topic: TopicInfo) -> list[TopicPartition]:
        if self._keys is None:
            return topic.all_partitions
        owners = {partition_of(key.encode(), topic.partitions) for key in self._keys}
        return [tp for tp in topic.all_partitions if tp.partition in owners]

    async def _unread(self, cluster: Cluster, topic: TopicInfo, wait_for_transactions: bool) -> Span:
        partitions = self._partitions(topic)
        starts = await cluster.start_offsets(partitions)
        if wait_for_transactions:
            ends = await ends_after_transactions(cluster, partitions)
        elif topic.is_compacted:  # Workers write these, and a commit reaches the partitions one by one.
            ends = await cluster.settled_ends(partitions)
        else:
            ends = await cluster.committed_ends(partitions)
        if any(starts[tp] != self.starts[tp] or ends[tp] < at for tp, at in self.positions.items()):
            self.rewind()
        self._read_at = self._read_at or cluster.clock.seconds()  # In case this read is cut short.
        self.starts = starts
        self.positions = starts | self.positions
        return Span(cluster.connection, dict(self.positions), ends)


class LatestValues(Generic[_Value]):
    """The latest value of each key of a topic, in memory, as of the last `refresh`.

    A tombstone removes its key, and so does a value for which `decode` returns None or raises ValueError.
    """

    def __init__(
        self, name: str, decode: Callable[[bytes], _Value | None], keys: Collection[str] | None = None
    ) -> None:
        """With `keys`, only those are kept."""
        self._decode = decode
        self._keys = None if keys is None else {*keys}
        self.by_key: dict[str, _Value] = {}
        self.follower = Follower(name, self.by_key.clear, self._keys)

    def add_keys(self, keys: Collection[str]) -> None:
        """Keep these keys too. If any is new, the next refresh reads from the start."""
        if self._keys is not None and not self._keys.issuperset(keys):
            self._keys.update(keys)
            self.follower.rewind()

    async def refresh(self, cluster: Cluster) -> dict[str, _Value]:
        """Read what is new, and return `by_key`."""
        async for record in self.follower.read(cluster):
            key = (record.key or b"").decode(errors="replace")
            if self._keys is None or key in self._keys:
                self.by_key.pop(key, None)
                with contextlib.suppress(ValueError, RecursionError):
                    if record.value and (value := self._decode(record.value)) is not None:
                        self.by_key[key] = value
        return self.by_key


async def table_rows(
    cluster: Cluster, changelog: str, keys: Collection[str] | None = None
) -> dict[str, bytes]:
    """Read some or all rows of a table from its changelog. Raises `Failure` if that was trimmed."""
    rows = LatestValues(changelog, bytes, keys)
    await rows.refresh(cluster)
    if any(rows.follower.starts.values()):
        raise Failure(f"Kafka has deleted the oldest messages of {changelog}, so rows may be missing.")
    return rows.by_key


async def latest_records(
    cluster: Cluster, topic: TopicInfo, on_progress: OnProgress = unreported
) -> AsyncGenerator[KafkaRecord, None]:
    """Yield the latest record of each key, unless it is a tombstone, for a topic too large for memory.

    The topic is read twice, first to find the offsets of those records.
    """
    follower = Follower(topic)
    with scratch_database() as database:
        database.execute("CREATE TABLE seen (key, part, at)")
        async for record in follower.read(cluster, lambda done, size: on_progress(done, 2 * size)):
            if record.key:
                database.execute(
                    "INSERT INTO seen VALUES (?, ?, ?)", (record.key, record.partition, record.offset)
                )
        latest = database.execute("SELECT part, max(at) FROM seen GROUP BY key, part ORDER BY 1, 2")
        wanted = latest.fetchone()
        span = Span(cluster.connection, follower.starts, follower.positions)
        async with contextlib.aclosing(
            span.read(lambda done, size: on_progress(size + done, 2 * size))
        ) as records:
            async for record in records:
                while wanted and wanted < (record.partition, record.offset):
                    wanted = latest.fetchone()
                if wanted == (record.partition, record.offset) and record.value:
                    yield record
