"""Keeping a copy of a topic in memory, for a topic that may not exist yet."""

import asyncio
from collections.abc import AsyncIterator, Callable

from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.reading import reader
from stream_app.messages import KafkaRecord


class Follower:
    """A reader of one topic that goes on from where it stopped. A missing topic is an empty one."""

    def __init__(self, name: str, on_deleted: Callable[[], None]) -> None:
        """`on_deleted` is called when what was read is gone, even if another topic has taken its name."""
        self._name, self._on_deleted = name, on_deleted
        self._positions: Offsets = {}
        self.topic: TopicInfo | None = None
        """As of the last read."""

    async def read(self, cluster: Cluster) -> AsyncIterator[KafkaRecord]:
        """Yield what was committed since the last read. After an error, some records can come again."""
        topic = (await cluster.topics([self._name])).get(self._name)
        if self.topic and (topic is None or topic.id != self.topic.id):
            self._positions = {}
            self._on_deleted()
        self.topic = topic
        if topic is None or (ends := await cluster.committed_ends(topic.all_partitions)) == self._positions:
            return
        self._positions = await cluster.start_offsets(topic.all_partitions) | self._positions
        async with reader(cluster.connection, self._positions) as source:
            async for tp, records in source.read_to(ends):
                for record in records:
                    yield record
                self._positions[tp] = source.positions[tp]
                await asyncio.sleep(0)  # A server goes on answering during a long read.
