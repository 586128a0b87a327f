"""Reading a stretch of committed records, outside any consumer group."""

import contextlib
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Final

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from stream_app.errors import Failure
from stream_app.kafka import clients
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.connection import ANSWER_SECONDS, Connection
from stream_app.kafka.light_records import KafkaRecord as KafkaRecord
from stream_app.kafka.light_records import fetch
from stream_app.kafka.problems import explain

_FETCH_BYTES: Final = 2**20


class Reader:
    def __init__(self, connection: Connection, consumer: AIOKafkaConsumer, starts: Offsets) -> None:
        self._connection, self._consumer = connection, consumer
        self.positions = dict(starts)
        """The next offset of each partition. It covers the records that were last yielded."""
        consumer.assign(list(starts))
        for tp, offset in starts.items():
            self._rest_at(tp, offset)

    async def read_to(
        self, ends: Mapping[TopicPartition, int], *, chunk: int = 500
    ) -> AsyncIterator[tuple[TopicPartition, Sequence[KafkaRecord]]]:
        """Yields the records before `ends`, at most `chunk` at a time. A list is empty where only the
        position moved, past transaction markers or aborted records."""
        behind = [tp for tp, end in ends.items() if self.positions[tp] < end]
        self._consumer.resume(*behind)
        moved_at = time.monotonic()
        while behind:
            fetched = await self._fetch(behind, chunk)
            for tp in list(behind):
                records, position = fetched.get(tp, []), await self._consumer.position(tp)
                if position >= ends[tp]:
                    records, position = [record for record in records if record.offset < ends[tp]], ends[tp]
                    behind.remove(tp)
                    self._rest_at(tp, position)
                if position != self.positions[tp]:
                    self.positions[tp] = position
                    yield tp, records
                    moved_at = time.monotonic()
            if time.monotonic() - moved_at > ANSWER_SECONDS:
                await clients.bootstrap_again(self._connection, self._consumer)
                raise explain(TimeoutError(), self._connection)

    async def _fetch(
        self, partitions: list[TopicPartition], chunk: int
    ) -> dict[TopicPartition, list[KafkaRecord]]:
        try:
            # Brief, because a fetch of nothing but markers moves the position without ending the wait.
            return await fetch(self._consumer, partitions, wait_ms=20, at_most=chunk)
        except errors.OffsetOutOfRangeError as error:
            [(tp, offset)] = error.args[0].items()
            raise OutOfRange(f"{tp.topic} partition {tp.partition} no longer has offset {offset}.") from None
        except errors.KafkaError as error:
            raise explain(error, self._connection) from None

    def _rest_at(self, tp: TopicPartition, offset: int) -> None:
        self._consumer.seek(tp, offset)
        self._consumer.pause(tp)


class OutOfRange(Failure):
    """Records were deleted before we read them."""


@contextlib.asynccontextmanager
async def reader(connection: Connection, starts: Offsets) -> AsyncIterator[Reader]:
    async with clients.consumer(
        connection, fetch_max_wait_ms=50, max_partition_fetch_bytes=_FETCH_BYTES
    ) as consumer:
        yield Reader(connection, consumer, starts)


async def read_between(connection: Connection, starts: Offsets, ends: Offsets) -> AsyncIterator[KafkaRecord]:
    async with reader(connection, starts) as source:
        async for _, records in source.read_to(ends):
            for record in records:
                yield record
