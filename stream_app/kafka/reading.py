"""Reading committed records between given offsets, outside any consumer group."""

import contextlib
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Final

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from stream_app.errors import Failure
from stream_app.kafka import clients
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.connection import ANSWER_SECONDS, Connection, explain_error
from stream_app.kafka.patches.fetching import get_records
from stream_app.messages import KafkaRecord

_FETCH_BYTES: Final = 2**20


class Reader:
    """A consumer that is advanced step by step, each time up to offsets that the caller names."""

    def __init__(self, connection: Connection, consumer: AIOKafkaConsumer, starts: Offsets) -> None:
        self._connection, self._consumer = connection, consumer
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
                records, position = fetched.get(tp, []), await self._consumer.position(tp)
                if position >= ends[tp]:
                    records, position = [record for record in records if record.offset < ends[tp]], ends[tp]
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
            # A short wait, because a fetch of only transaction markers moves the position without ending it.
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


async def read_between(connection: Connection, starts: Offsets, ends: Offsets) -> AsyncIterator[KafkaRecord]:
    """Yield each record from `starts` up to, but not including, `ends`."""
    async with reader(connection, starts) as source:
        async for _, records in source.read_to(ends):
            for record in records:
                yield record
