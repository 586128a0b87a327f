"""The works that are on a route now."""

import heapq
from collections.abc import AsyncIterator, Callable

import msgspec

from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.reading import read_between

OnProgress = Callable[[int, int], None]  # Offsets read, and offsets to read.


class _Priority(msgspec.Struct):
    priority: float | None


class _Routed(msgspec.Struct):
    triage: _Priority


async def current_works(
    cluster: Cluster, topic: Topic, on_progress: OnProgress
) -> AsyncIterator[tuple[bytes, bytes]]:
    """The id and latest version of each work, without those that have left.

    Each partition is read twice, so that memory holds one partition's ids and no records.
    """
    ends = await cluster.settled_ends(topic.all_partitions)
    starts = await cluster.start_offsets(topic.all_partitions)
    done, total = 0, 2 * sum(ends[tp] - starts[tp] for tp in ends)
    for tp in topic.all_partitions:
        start, end = starts[tp], ends[tp]
        latest: dict[bytes | None, int] = {}
        async for record in read_between(cluster.connection, {tp: start}, {tp: end}):
            latest[record.key] = record.offset
            on_progress(done + record.offset - start, total)
        done += end - start
        async for record in read_between(cluster.connection, {tp: start}, {tp: end}):
            if record.key and record.value and latest[record.key] == record.offset:
                yield record.key, record.value
            on_progress(done + record.offset - start, total)
        done += end - start


async def highest_priorities(works: AsyncIterator[tuple[bytes, bytes]], count: int) -> list[bytes]:
    """Highest first. Ties, and works without a priority, go by the number in their id."""
    decode = msgspec.json.Decoder(_Routed).decode
    kept: list[tuple[float, int, bytes]] = []
    async for work_id, value in works:
        entry = (decode(value).triage.priority or 0.0, -int(work_id[1:]), value)
        if len(kept) < count:
            heapq.heappush(kept, entry)
        else:
            heapq.heappushpop(kept, entry)
    return [value for *_, value in sorted(kept, reverse=True)]
