"""Sending records into a deployment."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Final

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from stream_app.kafka import clients
from stream_app.kafka.cluster import Topic
from stream_app.kafka.connection import Connection
from stream_app.kafka.partitioning import partition_of
from stream_app.kafka.problems import explain
from stream_app.kafka.writing import Outgoing, send

_SEND_SECONDS: Final = 30.0  # Long enough for a broker's restart or a change of leader.


class Publisher:
    def __init__(self, connection: Connection, producer: AIOKafkaProducer, topic: Topic) -> None:
        self._connection, self._producer, self.topic = connection, producer, topic

    async def publish(self, records: Iterable[tuple[bytes | None, Outgoing]]) -> None:
        """Send each (id, message) to the partition that owns the id. Returns once Kafka has them all."""
        by_partition: defaultdict[int, list[Outgoing]] = defaultdict(list)
        for work_id, message in records:
            by_partition[partition_of(work_id, self.topic.partitions) if work_id else 0].append(message)
        sends = [send(self._producer, self.topic, number, batch) for number, batch in by_partition.items()]
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await asyncio.gather(*sends)
        except (KafkaError, TimeoutError) as error:
            raise explain(error, self._connection) from None


@contextlib.asynccontextmanager
async def publisher(connection: Connection, topic: Topic) -> AsyncIterator[Publisher]:
    async with clients.producer(connection) as producer:
        yield Publisher(connection, producer, topic)
