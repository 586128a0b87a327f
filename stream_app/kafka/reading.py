"""Reading committed records between given offsets, outside any consumer group."""

import contextlib
import itertools
import operator
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from stream_app.errors import Failure, Unavailable
from stream_app.kafka import clients
from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.connection import ANSWER_SECONDS, Connection, explain_error
from stream_app.kafka.patches.fetching import get_records
from stream_app.kafka.polling import poll
from stream_app.messages import KafkaRecord

OnProgress = Callable[[int, int], object]  # Receives how much is done, and how much there is in all.
OnStep = Callable[[str, int, int], object]  # The same, after the name of what is being read.

_FETCH_BYTES: Final = 2**20
_NEAR: Final = 1000  # Reading this many records costs about as much as a new fetch.
_TRANSACTION_SECONDS: Final = 120  # Kafka aborts a dead worker's after 40 s.


def unreported(done: int, total: int) -> None:
    """The `OnProgress` of a caller that shows no progress."""


class Reader:
    """A consumer that is advanced step by step, each time up to offsets that the caller names."""

    def __init__(self, connection: Connection, consumer: AIOKafkaConsumer, starts: Offsets) -> None:
        self._connection = connection
        self._consumer = consumer
        self.positions: Offsets = {}
        """The next offset to read in each partition, past the records that were last yielded."""
        consumer.assign(list(starts))
        self.seek(starts)

    def seek(self, offsets: Offsets) -> None:
        """Go on from these offsets."""
        self.positions |= offsets
        for tp, offset in offsets.items():
            self._pause_at(tp, offset)

    async def read_to(
        self, ends: Mapping[TopicPartition, int], *, chunk: int = 500
    ) -> AsyncIterator[tuple[TopicPartition, Sequence[KafkaRecord]]]:
        """Yield the records before `ends`, at most `chunk` at a time.

        A chunk is empty where the position moved only past transaction markers or aborted records.
        Raises `OutOfRange`, or `Unavailable` if Kafka sends nothing for `ANSWER_SECONDS`.
        """
        behind = [tp for tp, end in ends.items() if self.positions[tp] < end]
        self._consumer.resume(*behind)
        moved_at = time.monotonic()
        while behind:
            fetched = await self._fetch(behind, chunk)
            for tp in list(behind):
                records = fetched.get(tp, [])
                position = await self._consumer.position(tp)
                if position >= ends[tp]:
                    position = ends[tp]
                    records = [record for record in records if record.offset < position]
                    behind.remove(tp)
                    self._pause_at(tp, position)
                if position != self.positions[tp]:
                    self.positions[tp] = position
                    yield tp, records
                    moved_at = time.monotonic()
            if time.monotonic() - moved_at > ANSWER_SECONDS:
                await clients.bootstrap_again(self._connection, self._consumer)
                raise explain_error(TimeoutError(), self._connection)

    async def _fetch(
        self, partitions: list[TopicPartition], chunk: int
    ) -> dict[TopicPartition, list[KafkaRecord]]:
        try:
            # The wait is short, because transaction markers move the position but do not end the wait.
            return await get_records(self._consumer, partitions, wait_ms=20, max_records=chunk)
        except errors.OffsetOutOfRangeError as error:
            [(tp, offset)] = error.args[0].items()
            raise OutOfRange(f"{tp.topic} partition {tp.partition} no longer has offset {offset}.") from None
        except errors.KafkaError as error:
            raise explain_error(error, self._connection) from None

    def _pause_at(self, tp: TopicPartition, offset: int) -> None:
        self._consumer.seek(tp, offset)
        self._consumer.pause(tp)


class OutOfRange(Failure):
    """The records that were to be read next have been deleted."""


@contextlib.asynccontextmanager
async def reader(connection: Connection, starts: Offsets) -> AsyncIterator[Reader]:
    """Open a `Reader` at these offsets."""
    async with clients.consumer(
        connection, fetch_max_wait_ms=50, max_partition_fetch_bytes=_FETCH_BYTES
    ) as consumer:
        yield Reader(connection, consumer, starts)


@dataclass(frozen=True)
class Span:
    """The records from `starts` up to, but not including, `ends`. It can be read any number of times."""

    connection: Connection
    starts: Offsets
    ends: Offsets

    @property
    def size(self) -> int:
        """The number of offsets, which counts transaction markers too."""
        return self.done_at(self.ends)

    def done_at(self, positions: Offsets) -> int:
        """Count the offsets that lie before these positions."""
        return sum(min(positions[tp], end) - self.starts[tp] for tp, end in self.ends.items())

    async def read(self, on_progress: OnProgress = unreported) -> AsyncGenerator[KafkaRecord, None]:
        """Yield the records, one partition after another."""
        if not self.size:
            return
        async with reader(self.connection, self.starts) as source:
            for tp in sorted(self.ends):
                async for _, records in source.read_to({tp: self.ends[tp]}):
                    for record in records:
                        yield record
                    on_progress(self.done_at(source.positions), self.size)


def read_between(connection: Connection, starts: Offsets, ends: Offsets) -> AsyncGenerator[KafkaRecord, None]:
    """Yield each record of the `Span` between these offsets."""
    return Span(connection, starts, ends).read()


async def read_at(
    connection: Connection, offsets: Mapping[TopicPartition, Collection[int]]
) -> AsyncGenerator[KafkaRecord, None]:
    """Yield the records at these offsets that Kafka still has. Offsets that lie close are read in one go."""
    if not offsets:
        return
    async with reader(connection, dict.fromkeys(offsets, 0)) as source:
        for tp, some in offsets.items():
            wanted = {*some}
            for start, end in _runs(sorted(wanted)):
                source.seek({tp: start})
                with contextlib.suppress(OutOfRange):
                    async for _, records in source.read_to({tp: end}):
                        for record in records:
                            if record.offset in wanted:
                                yield record


def _runs(offsets: Sequence[int]) -> Iterator[tuple[int, int]]:
    starts = [index for index, at in enumerate(offsets) if not index or at - offsets[index - 1] > _NEAR]
    for first, after in itertools.pairwise([*starts, len(offsets)]):
        yield offsets[first], offsets[after - 1] + 1


async def span_of(cluster: Cluster, topic: TopicInfo) -> Span:
    """Find the span of all that is committed to a topic now."""
    ends = await cluster.settled_ends(topic.all_partitions)
    return Span(cluster.connection, await cluster.start_offsets(topic.all_partitions), ends)


async def ends_after_transactions(cluster: Cluster, partitions: Collection[TopicPartition]) -> Offsets:
    """Return the partitions' present ends, once no open transaction hides a record before them.

    Raises `Unavailable` if one stays open.
    """
    ends = await cluster.written_ends(partitions)

    async def hidden() -> list[TopicPartition]:
        return [tp for tp, end in (await cluster.committed_ends(ends)).items() if end < ends[tp]]

    if stuck := await poll(hidden, until=operator.not_, seconds=_TRANSACTION_SECONDS):
        raise Unavailable(
            f"A transaction on {stuck[0].topic} has been open for {_TRANSACTION_SECONDS} s, and hides what "
            "was written after it. Try again once its producer has ended it."
        )
    return ends
