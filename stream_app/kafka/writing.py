"""Writing to Kafka: many messages to one partition, a transaction, and a publisher for commands."""

import asyncio
import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Final, TypeVar

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from stream_app.clock import Clock
from stream_app.errors import first_of
from stream_app.kafka import clients
from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.connection import Connection, explain_error
from stream_app.kafka.patches.producing import in_batches, keep_metadata_of, transaction_error
from stream_app.kafka.tasks import in_background
from stream_app.messages import Message, partition_of

_BATCH_BYTES: Final = 2**20
_SEND_SECONDS: Final = 30.0  # Long enough for a broker's restart or a change of leader.
_WAITING_BATCHES: Final = 4
_BULK_BATCHES: Final = 32
_QUICK_SECONDS: Final = 2.0  # After a slower send, a larger one might not end within `_SEND_SECONDS`.

_T = TypeVar("_T")

PartitionedMessage = tuple[bytes | int | None, Message]
"""A message with its address: a partition, or a partitioning key that may differ from the message's key."""


def partition_for(address: bytes | int | None, partitions: int) -> int:
    """The partition of a `PartitionedMessage`. One with no address goes to the first."""
    return partition_of(address, partitions) if isinstance(address, bytes) else address or 0


class TimestampedMessage(Message, kw_only=True, gc=False):
    """A message with its own timestamp, in milliseconds. -1 means none."""

    timestamp: int


async def send(
    producer: AIOKafkaProducer,
    topic: TopicInfo,
    partition: int,
    messages: Iterable[Message],
    timestamps: Sequence[int] = (),
) -> int:
    """Send messages to one partition. Returns the offset after the last, once Kafka has them all."""
    max_bytes = min(topic.max_message_bytes, _BATCH_BYTES)  # aiokafka never splits a batch that is refused.
    now_ms = Clock().milliseconds()  # Not the input's time: a broker refuses one from a fast clock.
    keep_metadata_of(producer, topic.name)
    end = 0
    for batch in in_batches(producer, messages, max_bytes, timestamps or now_ms):
        acknowledged = await producer.send_batch(batch, topic.name, partition=partition)
        # Each is awaited, because aiokafka would commit a transaction in which a send had failed.
        end = (await acknowledged).offset + batch.record_count()
    return end


@contextlib.asynccontextmanager
async def transaction_of(producer: AIOKafkaProducer) -> AsyncIterator[None]:
    """Run the block in a transaction, and commit it.

    After an error, close the producer. The next one with its transactional id aborts the transaction.
    """
    await producer.begin_transaction()
    try:
        yield
    except Exception:
        if cause := transaction_error(producer):
            raise cause from cause.__cause__
        raise
    await producer.commit_transaction()


class Publisher:
    """Sends messages to one topic, outside any transaction, and keeps count of them."""

    def __init__(self, connection: Connection, producer: AIOKafkaProducer, topic: TopicInfo) -> None:
        self._connection = connection
        self._producer = producer
        self.topic = topic
        self.sent = 0
        self.offsets: dict[int, range] = {}
        """For each partition, the offsets from our first message to our last. Others' may lie between."""

    async def publish(self, records: Iterable[PartitionedMessage]) -> None:
        """Send each message to its partition, and await all."""
        by_partition: defaultdict[int, list[Message]] = defaultdict(list)
        for address, message in records:
            by_partition[partition_for(address, self.topic.partitions)].append(message)
        ends = await self._answers(
            send(self._producer, self.topic, number, messages) for number, messages in by_partition.items()
        )
        for (number, messages), end in zip(by_partition.items(), ends, strict=True):
            self.sent += len(messages)
            start = self.offsets[number].start if number in self.offsets else end - len(messages)
            self.offsets[number] = range(start, end)

    async def publish_dated(self, by_partition: Mapping[int, Sequence[TimestampedMessage]]) -> None:
        """Send messages with their own timestamps to these partitions, uncounted, and await all."""

        async def send_to(number: int) -> None:
            # In a batch that starts with no timestamp, aiokafka would give those messages the next one's.
            for _, run in itertools.groupby(by_partition[number], lambda message: message.timestamp < 0):
                alike = list(run)
                await send(self._producer, self.topic, number, alike, [each.timestamp for each in alike])

        await self._answers(map(send_to, by_partition))

    async def _answers(self, sends: Iterable[Awaitable[_T]]) -> list[_T]:
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                return await asyncio.gather(*sends)
        except (KafkaError, TimeoutError) as error:
            raise explain_error(error, self._connection) from None

    async def publish_all(
        self,
        batches: AsyncIterable[list[PartitionedMessage]],
        after_each: Callable[[], Awaitable[None]] | None = None,
        *,
        in_bulk: bool = False,
    ) -> None:
        """Publish batches in order. Those that arrive during a send go together in the next one.

        `in_bulk` also holds batches back until there are many, since a request costs the broker about the
        same whatever its size. It suits only a source that never pauses, and that can be read again.
        `after_each` is awaited after each send, even of an empty batch.
        """
        waiting = asyncio.Queue[list[PartitionedMessage]](_BULK_BATCHES if in_bulk else _WAITING_BATCHES)
        is_due = asyncio.Event()
        has_ended = False

        async def keep_sending() -> None:
            most = _WAITING_BATCHES
            while await is_due.wait():
                taken = [
                    await waiting.get(),
                    *(waiting.get_nowait() for _ in range(min(waiting.qsize(), most))),
                ]
                if in_bulk and not has_ended:
                    is_due.clear()
                began = time.monotonic()
                await self.publish(itertools.chain.from_iterable(taken))
                was_quick = time.monotonic() - began < _QUICK_SECONDS
                most = min(2 * most, _BULK_BATCHES) if was_quick else _WAITING_BATCHES
                if after_each:
                    await after_each()
                for _ in taken:
                    waiting.task_done()

        try:
            async with in_background(keep_sending()):
                async for batch in batches:
                    await waiting.put(batch)
                    if waiting.full() or not in_bulk:
                        is_due.set()
                has_ended = True
                is_due.set()
                await waiting.join()
        except ExceptionGroup as errors:
            raise first_of(errors) from None


@contextlib.asynccontextmanager
async def publisher(connection: Connection, topic: TopicInfo) -> AsyncIterator[Publisher]:
    """Open a `Publisher` for this topic."""
    async with clients.producer(connection) as producer:
        yield Publisher(connection, producer, topic)
