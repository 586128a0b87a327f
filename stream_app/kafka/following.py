"""Keeping a copy of a topic in memory, for a topic that may not exist yet."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.reading import reader
from stream_app.messages import KafkaRecord


class Follower:
    """A reader of one topic that goes on from where it stopped. A missing topic is an empty one."""

    def __init__(self, name: str, start_over: Callable[[], None]) -> None:
        """`start_over` is called if the topic was deleted, or may have dropped a tombstone that we missed."""
        self._name, self._start_over, self._read_at = name, start_over, time.time()
        self._positions: Offsets = {}
        self.topic: TopicInfo | None = None
        """As of the last read."""

    async def read(self, cluster: Cluster, *, settle: bool = False) -> AsyncIterator[KafkaRecord]:
        """Yield what was committed since the last read. After an error, some records can come again.

        With `settle`, it first waits a little for a commit that has not reached every partition yet.
        """
        topic, now = (await cluster.topics([self._name])).get(self._name), time.time()
        if self.topic and (
            topic is None or topic.id != self.topic.id or abs(now - self._read_at) > topic.tombstone_seconds
        ):
            self._positions, self._read_at = {}, now
            self._start_over()
        self.topic = topic
        find_ends = cluster.settled_ends if settle else cluster.committed_ends
        if topic and (ends := await find_ends(topic.all_partitions)) != self._positions:
            self._positions = await cluster.start_offsets(topic.all_partitions) | self._positions
            async with reader(cluster.connection, self._positions) as source:
                async for tp, records in source.read_to(ends):
                    for record in records:
                        yield record
                    self._positions[tp] = source.positions[tp]
                    await asyncio.sleep(0)  # A server goes on answering during a long read.
        self._read_at = now
