"""Where a restored partition carries on, and the reasons why it must not."""

import logging
from collections.abc import Mapping
from typing import Final

from aiokafka import TopicPartition

from stream_app.engine.layout import Layout
from stream_app.engine.store import Store
from stream_app.errors import Failure
from stream_app.kafka.checkpoint import CHECKPOINT_KEY, STORED_FORMAT, Checkpoint, decode_checkpoint
from stream_app.kafka.cluster import Cluster, Topic

log = logging.getLogger(__name__)

START_ANEW: Final = "See “Starting anew” in docs/operations.md."


def stored_checkpoint(store: Store, layout: Layout) -> Checkpoint | None:
    value = store.get(layout.checkpoint_table, CHECKPOINT_KEY)
    if value is None and any(next(store.keys(table), None) is not None for table in layout.changelogs):
        changelog = layout.changelogs[layout.checkpoint_table]
        raise Failure(f"{changelog} was emptied or made anew, but other tables have rows. {START_ANEW}")
    return decode_checkpoint(value) if value else None


async def resume_from(
    stored: Checkpoint | None,
    cluster: Cluster,
    layout: Layout,
    topics: Mapping[str, Topic],
    number: int,
    *,
    skip_expired: bool,
) -> Checkpoint:
    """`stored` itself, unless there is none yet or expired input is to be skipped."""
    partitions = topics[layout.specs[0].name].partitions
    topic_ids = {spec.name: topics[spec.name].id for spec in layout.specs if not spec.replaceable}
    if stored:
        _check_same_topics(stored, partitions, topic_ids)

    sources = [TopicPartition(topic, number) for topic in layout.sources]
    starts, ends = await cluster.start_offsets(sources), await cluster.written_ends(sources)
    offsets = {}
    for tp in sources:
        where = f"{tp.topic} partition {number}"
        offset = stored.offsets[tp.topic] if stored else 0
        if offset > ends[tp]:
            raise Failure(f"Kafka lost data: {where} ends at {ends[tp]}, not {offset}. {START_ANEW}")
        if offset < starts[tp]:
            loss = f"Offsets {offset} to {starts[tp] - 1} of {where} expired before they were read."
            if stored and not skip_expired:
                raise Failure(
                    f"{loss} Run once with --skip-expired to go on, and publish those records again."
                )
            log.warning("%s Going on from %d.", loss, starts[tp])
        offsets[tp.topic] = max(offset, starts[tp])
    return Checkpoint(STORED_FORMAT, partitions, offsets, topic_ids)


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
