"""The works that are on a route now."""

import contextlib
import heapq
from collections.abc import AsyncGenerator, AsyncIterator, Callable

import msgspec

from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.reading import KafkaRecord
from stream_app.views.latest import latest_places
from stream_app.views.snapshot import snapshot_of

OnProgress = Callable[[int, int], None]  # Offsets read, and offsets to read.


class _Priority(msgspec.Struct):
    priority: float | None


class _Routed(msgspec.Struct):
    triage: _Priority


async def current_works(
    cluster: Cluster, topic: Topic, on_progress: OnProgress
) -> AsyncGenerator[KafkaRecord, None]:
    """The latest record of each work, without those that have left. Each has a key and a value.

    The topic is read twice, first to find those records, so that memory holds not even their ids.
    """
    snapshot = await snapshot_of(cluster, topic)
    size = snapshot.size
    with latest_places() as latest:
        async for place, record in snapshot.read():
            if record.key:
                latest.note(record.key, place)
            on_progress(place, 2 * size)
        places, wanted = latest.ascending(), -1
        async with contextlib.aclosing(snapshot.read()) as records:
            async for place, record in records:
                while wanted < place:
                    wanted = next(places, size)
                if place == wanted and record.value:
                    yield record
                on_progress(size + place, 2 * size)


async def highest_priorities(works: AsyncIterator[KafkaRecord], count: int) -> list[bytes]:
    """Highest first. Ties, and works without a priority, go by the number in their id."""
    decode = msgspec.json.Decoder(_Routed).decode
    kept: list[tuple[float, int, bytes]] = []
    async for record in works:
        work_id, value = record.key or b"", record.value or b""
        entry = (decode(value).triage.priority or 0.0, -int(work_id[1:]), value)
        if len(kept) < count:
            heapq.heappush(kept, entry)
        else:
            heapq.heappushpop(kept, entry)
    return [value for *_, value in sorted(kept, reverse=True)]
