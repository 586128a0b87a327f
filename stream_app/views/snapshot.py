"""A topic as it was at one moment, to be read as often as needed."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass

from stream_app.kafka.cluster import Cluster, Offsets, Topic
from stream_app.kafka.connection import Connection
from stream_app.kafka.reading import KafkaRecord, reader


@dataclass(frozen=True)
class Snapshot:
    connection: Connection
    starts: Offsets
    ends: Offsets

    @property
    def size(self) -> int:
        """In offsets, so transaction markers count."""
        return sum(self.ends[tp] - self.starts[tp] for tp in self.ends)

    async def read(self) -> AsyncGenerator[tuple[int, KafkaRecord], None]:
        """One partition after another. Each record comes with its place, which rises from 0 to `size`."""
        before = 0
        async with reader(self.connection, self.starts) as source:
            for tp in sorted(self.ends):
                start, end = self.starts[tp], self.ends[tp]
                async for _, records in source.read_to({tp: end}):
                    for record in records:
                        yield before + record.offset - start, record
                before += end - start


async def snapshot_of(cluster: Cluster, topic: Topic) -> Snapshot:
    ends = await cluster.settled_ends(topic.all_partitions)
    return Snapshot(cluster.connection, await cluster.start_offsets(topic.all_partitions), ends)
