"""Sending records into a deployment."""

import asyncio
import contextlib
import itertools
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Final

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from stream_app.kafka import clients
from stream_app.kafka.cluster import Topic
from stream_app.kafka.connection import Connection
from stream_app.kafka.partitioning import partition_of
from stream_app.kafka.problems import explain
from stream_app.kafka.tasks import Tasks
from stream_app.kafka.writing import Outgoing, send

_SEND_SECONDS: Final = 30.0  # Long enough for a broker's restart or a change of leader.
_WAITING_BATCHES: Final = 4

Addressed = tuple[bytes | None, Outgoing]  # A work's id, and the message about it.


class Publisher:
    def __init__(self, connection: Connection, producer: AIOKafkaProducer, topic: Topic) -> None:
        self._connection, self._producer, self.topic = connection, producer, topic
        self.sent = 0
        self.offsets: dict[int, range] = {}
        """By partition, from our first message to our last. Other producers' may lie between."""

    async def publish(self, records: Iterable[Addressed]) -> None:
        """Send each (id, message) to the partition that owns the id. Returns once Kafka has them all."""
        by_partition: defaultdict[int, list[Outgoing]] = defaultdict(list)
        for work_id, message in records:
            by_partition[partition_of(work_id, self.topic.partitions) if work_id else 0].append(message)
        sends = [send(self._producer, self.topic, number, batch) for number, batch in by_partition.items()]
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                ends = await asyncio.gather(*sends)
        except (KafkaError, TimeoutError) as error:
            raise explain(error, self._connection) from None
        for (number, messages), end in zip(by_partition.items(), ends, strict=True):
            self.sent += len(messages)
            start = self.offsets[number].start if number in self.offsets else end - len(messages)
            self.offsets[number] = range(start, end)

    async def publish_all(self, batches: AsyncIterable[list[Addressed]]) -> None:
        """In order. The next batches are made while Kafka takes the last, and then go together."""
        waiting: asyncio.Queue[list[Addressed]] = asyncio.Queue(_WAITING_BATCHES)

        async def keep_sending() -> None:
            while True:
                taken = [await waiting.get(), *(waiting.get_nowait() for _ in range(waiting.qsize()))]
                await self.publish(itertools.chain.from_iterable(taken))
                for _ in taken:
                    waiting.task_done()

        try:
            async with Tasks() as tasks:
                sending = tasks.start(keep_sending())
                async for batch in batches:
                    await waiting.put(batch)
                await waiting.join()
                sending.cancel()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None


@contextlib.asynccontextmanager
async def publisher(connection: Connection, topic: Topic) -> AsyncIterator[Publisher]:
    async with clients.producer(connection) as producer:
        yield Publisher(connection, producer, topic)
