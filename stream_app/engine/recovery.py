"""Recovery: restoring a partition's tables from their changelogs, and finding where its input resumes."""

import logging
import time
from collections.abc import Mapping
from typing import Final

from aiokafka import TopicPartition

from stream_app.engine.agent import BatchAgent
from stream_app.engine.checkpoint import (
    CHECKPOINT_KEY,
    START_ANEW,
    STORED_FORMAT,
    Checkpoint,
    decode_checkpoint,
)
from stream_app.engine.faults import FaultPoint, reach
from stream_app.engine.store import PartitionStore, Position
from stream_app.errors import Failure
from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.reading import OutOfRange, reader

log = logging.getLogger(__name__)

_REPORT_SECONDS: Final = 5.0


async def restore(
    agent: BatchAgent, number: int, topics: Mapping[str, TopicInfo], store: PartitionStore
) -> None:
    """Bring the store up to the end of each changelog, which is final once the last owner is fenced."""
    reach(FaultPoint.BEFORE_RESTORE, agent.group)
    tables = {TopicPartition(changelog, number): table for table, changelog in agent.changelogs.items()}
    ends = await agent.cluster.written_ends(tables)
    store.open()
    for tp, table in tables.items():
        held = store.positions.get(table)
        if held and (held.topic_id != topics[tp.topic].id or held.offset > ends[tp]):
            log.warning(
                "%s is not a copy of this cluster's %s, so it is restored anew.", store.path, tp.topic
            )
            store.clear()
    starts = {tp: held.offset if (held := store.positions.get(table)) else 0 for tp, table in tables.items()}

    reported_at = time.monotonic()
    async with reader(agent.cluster.connection, starts) as changes:
        try:
            async for tp, records in changes.read_to(ends, chunk=5000):
                table = tables[tp]
                rows = (
                    (row.key, row.value) for row in records if row.key is not None and row.value is not None
                )
                store.write({table: rows}, {table: Position(topics[tp.topic].id, changes.positions[tp])})
                reach(FaultPoint.ROWS_RESTORED, table)
                if time.monotonic() - reported_at > _REPORT_SECONDS:
                    reported_at = time.monotonic()
                    done = sum(changes.positions.values()) / sum(ends.values())
                    log.info("Restoring partition %d: %.0f%%", number, 100 * done)
        except OutOfRange as gap:
            raise Failure(
                f"{gap} The tables cannot be restored without it: see “Starting anew” in docs/operations.md."
            ) from None


def stored_checkpoint(agent: BatchAgent, store: PartitionStore) -> Checkpoint | None:
    """The checkpoint in a restored store, or None if the partition is new."""
    value = store.get(agent.checkpoint_table, CHECKPOINT_KEY)
    if value is None and any(next(store.keys(table), None) is not None for table in agent.changelogs):
        changelog = agent.changelogs[agent.checkpoint_table]
        raise Failure(f"{changelog} was emptied or made anew, but other tables have rows. {START_ANEW}")
    return decode_checkpoint(value) if value else None


async def resume_from(
    agent: BatchAgent, number: int, topics: Mapping[str, TopicInfo], stored: Checkpoint | None
) -> Checkpoint:
    """The checkpoint to go on from. Raises `Failure` if going on would lose input or miscount it.

    It is the stored one, unless the partition or a source is new, or expired input is to be skipped.
    """
    partitions = topics[agent.sources[0]].partitions
    topic_ids = {spec.name: topics[spec.name].id for spec in agent.specs if not spec.replaceable}
    if stored:
        _check_same_topics(stored, partitions, topic_ids)

    sources = [TopicPartition(topic, number) for topic in agent.sources]
    starts = await agent.cluster.start_offsets(sources)
    ends = await agent.cluster.written_ends(sources)
    known = stored.offsets if stored else {}
    offsets = {}
    for tp in sources:
        where = f"{tp.topic} partition {number}"
        offset = known.get(tp.topic, 0)
        if offset > ends[tp]:
            raise Failure(f"Kafka lost data: {where} ends at {ends[tp]}, not {offset}. {START_ANEW}")
        if offset < starts[tp]:
            loss = f"Offsets {offset} to {starts[tp] - 1} of {where} expired before they were read."
            if tp.topic in known and not agent.skip_expired:
                raise Failure(
                    f"{loss} Run once with --skip-expired to go on, and publish those records with --again."
                )
            log.warning("%s Going on from %d.", loss, starts[tp])
        offsets[tp.topic] = max(offset, starts[tp])
    return Checkpoint(stored.format if stored else STORED_FORMAT, partitions, offsets, topic_ids)


def _check_same_topics(stored: Checkpoint, partitions: int, topic_ids: Mapping[str, str]) -> None:
    if stored.partitions != partitions:
        raise Failure(
            f"The works were counted on {stored.partitions} partitions, and there are now {partitions}, "
            f"so most works would be counted twice. {START_ANEW}"
        )
    for name, topic_id in topic_ids.items():
        if stored.topic_ids.get(name, topic_id) != topic_id:
            raise Failure(
                f"{name} was deleted and made anew, so the tables no longer describe it. {START_ANEW}"
            )
