"""Bringing a partition's store up to the end of its changelogs."""

import logging
import time
from collections.abc import Mapping
from typing import Final

from aiokafka import TopicPartition

from stream_app.engine.store import Position, Store
from stream_app.errors import Failure
from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.reading import OutOfRange, reader

log = logging.getLogger(__name__)

_REPORT_SECONDS: Final = 5.0


async def restore(cluster: Cluster, store: Store, changelogs: Mapping[str, Topic], number: int) -> None:
    """Call this after fencing the last owner: only then is the end of a changelog final."""
    tables = {TopicPartition(topic.name, number): table for table, topic in changelogs.items()}
    ends = await cluster.written_ends(tables)
    store.open()
    for tp, table in tables.items():
        held = store.positions.get(table)
        if held and (held.topic_id != changelogs[table].id or held.offset > ends[tp]):
            log.warning(
                "%s is not a copy of this cluster's %s, so it is restored anew.", store.path, tp.topic
            )
            store.clear()
    starts = {tp: held.offset if (held := store.positions.get(table)) else 0 for tp, table in tables.items()}

    reported_at = time.monotonic()
    async with reader(cluster.connection, starts) as changes:
        try:
            async for tp, records in changes.read_to(ends, chunk=5000):
                table = tables[tp]
                rows = ((row.key, row.value) for row in records if row.key is not None and row.value)
                store.write({table: rows}, {table: Position(changelogs[table].id, changes.positions[tp])})
                if time.monotonic() - reported_at > _REPORT_SECONDS:
                    reported_at = time.monotonic()
                    done = sum(changes.positions.values()) / sum(ends.values())
                    log.info("Restoring partition %d: %.0f%%", number, 100 * done)
        except OutOfRange as gap:
            raise Failure(
                f"{gap} The tables cannot be restored without it: see “Starting anew” in docs/operations.md."
            ) from None
