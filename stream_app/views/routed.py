"""The works that are on a route now."""

import contextlib
from collections.abc import AsyncGenerator, Callable

from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.reading import KafkaRecord
from stream_app.views.scratch import scratch
from stream_app.views.snapshot import snapshot_of

OnProgress = Callable[[int, int], None]  # Offsets read, and offsets to read.


async def current_works(
    cluster: Cluster, topic: Topic, on_progress: OnProgress
) -> AsyncGenerator[KafkaRecord, None]:
    """The latest record of each work, without those that have left. Each has a key and a value.

    The topic is read twice, first to find those records, so that memory holds not even their ids.
    """
    snapshot = await snapshot_of(cluster, topic)
    size = snapshot.size
    with scratch() as seen:
        async for place, record in snapshot.read():
            if record.key:
                seen.add(record.key, place)
            on_progress(place, 2 * size)
        latest, wanted = seen.column("SELECT max(value) FROM pairs GROUP BY key ORDER BY 1"), -1
        async with contextlib.aclosing(snapshot.read()) as records:
            async for place, record in records:
                while wanted < place:
                    wanted = next(latest, size)
                if place == wanted and record.value:
                    yield record
                on_progress(size + place, 2 * size)
