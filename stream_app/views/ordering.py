"""The orders in which works are exported."""

import hashlib
import heapq
from collections.abc import AsyncGenerator, AsyncIterator

from stream_app.pipeline.routed_work import RoutedWork, read_routed
from stream_app.views.scratch import scratch


async def highest_priorities(
    works: AsyncIterator[RoutedWork], count: int
) -> AsyncGenerator[RoutedWork, None]:
    """Highest first. Ties, and works without a priority, go by the number in their id."""
    kept: list[tuple[float, int, bytes]] = []
    async for work in works:
        entry = (work.fields.triage.priority or 0.0, -int(work.id[1:]), work.value)
        if len(kept) < count:
            heapq.heappush(kept, entry)
        else:
            heapq.heappushpop(kept, entry)
    for work in filter(None, (read_routed(value) for *_, value in sorted(kept, reverse=True))):
        yield work


async def shuffled(works: AsyncIterator[RoutedWork]) -> AsyncGenerator[RoutedWork, None]:
    """In an order that depends on the ids alone, so that it repeats and tells nothing."""
    with scratch() as table:
        async for work in works:
            # Not the audit's hash, which would put the audit sample first.
            table.add(hashlib.blake2b(work.id.encode(), digest_size=8).digest(), work.value)
        for work in filter(None, map(read_routed, table.column("SELECT value FROM pairs ORDER BY key"))):
            yield work
