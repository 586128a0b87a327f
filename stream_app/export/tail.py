"""The last messages of a topic, and then each new one."""

import asyncio
import heapq
import logging
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from typing import Final

from aiokafka import TopicPartition

from stream_app.errors import Denied, Failure, Unavailable
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.reading import reader
from stream_app.kafka.snapshot import Snapshot, snapshot_of
from stream_app.messages import KafkaRecord

log = logging.getLogger(__name__)

_POLL_SECONDS: Final = 0.2


async def tail_of(
    cluster: Cluster, topic: TopicInfo, last: int | None
) -> AsyncGenerator[Sequence[KafkaRecord], None]:
    """From the `last` messages on, or from the start. An outage delays messages, and loses none."""
    past = await snapshot_of(cluster, topic)
    async with reader(cluster.connection, past.starts if last is None else past.ends) as source:
        log.info("Following %s. Ctrl-C stops.", topic.name)
        if last:
            partitions = [await _last_of(past, tp, last) for tp in topic.all_partitions]
            # A merge keeps each partition's order, whatever its workers' clocks said.
            yield deque(heapq.merge(*partitions, key=lambda record: record.timestamp), maxlen=last)
        is_out = False
        while True:
            try:
                if is_out:
                    await _check_unchanged(cluster, topic)
                ends = await cluster.committed_ends(topic.all_partitions)
                if is_out:
                    log.info("Kafka is back.")
                    is_out = False
                if any(end < source.positions[tp] for tp, end in ends.items()):
                    await _check_unchanged(cluster, topic)
                async for _, records in source.read_to(ends):
                    yield records
            except Denied:
                raise
            except Unavailable as problem:
                if not is_out:
                    log.warning("%s Waiting for it.", problem)
                is_out = True
            await asyncio.sleep(_POLL_SECONDS)


async def _last_of(past: Snapshot, tp: TopicPartition, count: int) -> deque[KafkaRecord]:
    """Markers, aborted records and compaction take up offsets too, so it may have to look further back."""
    span = 2 * count
    while True:
        start = max(past.starts[tp], past.ends[tp] - span)
        records = deque[KafkaRecord](maxlen=count)
        async for _, record in Snapshot(past.connection, {tp: start}, {tp: past.ends[tp]}).read():
            records.append(record)
        if len(records) == count or start == past.starts[tp]:
            return records
        span *= 8


async def _check_unchanged(cluster: Cluster, topic: TopicInfo) -> None:
    now = (await cluster.topics([topic.name])).get(topic.name)
    if now is None or now.id != topic.id:
        raise Failure(f"{topic.name} was deleted while it was being followed.")
