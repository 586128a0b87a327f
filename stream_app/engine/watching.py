"""Keeping an eye on the cluster. aiokafka retries in silence, so an idle worker would notice nothing."""

import asyncio
import time
from collections.abc import Mapping
from typing import Final, NoReturn

from stream_app.engine.resuming import START_ANEW
from stream_app.engine.status import Phase
from stream_app.engine.tenure import Context
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Topic
from stream_app.kafka.topics import check_topics

_PROBE_SECONDS: Final = 3.0
_SPREAD_SECONDS: Final = 5.0  # For news of a topic to reach every broker.
_JOIN_SECONDS: Final = 30.0


async def checked_topics(context: Context) -> dict[str, Topic]:
    """Raises `Failure` if one is gone, or no longer fit for its job."""
    specs, began = context.layout.specs, time.monotonic()
    while True:
        topics = await context.cluster.topics([spec.name for spec in specs])
        missing = next((spec for spec in specs if spec.name not in topics), None)
        if missing is None:
            check_topics(specs, topics, topics[specs[0].name].partitions)
            return topics
        if time.monotonic() - began > _SPREAD_SECONDS:
            advice = "Start the worker again, and it is made anew." if missing.replaceable else START_ANEW
            raise Failure(f"{missing.name} was deleted. {advice}")
        await asyncio.sleep(0.5)


async def watch_cluster(context: Context, known: Mapping[str, Topic]) -> NoReturn:
    """Raises at an outage, at a changed topic, or if the group never takes the worker in."""
    status, was_member_at = context.status, time.monotonic()
    while True:
        await asyncio.sleep(_PROBE_SECONDS)
        topics = await checked_topics(context)
        for name, topic in topics.items():
            if (topic.id, topic.partitions, topic.room) != (
                known[name].id,
                known[name].partitions,
                known[name].room,
            ):
                raise Unavailable(f"{name} has changed.")
        status.note_leaderless(
            [
                f"{name} partition {number}"
                for name in context.layout.sources
                for number in status.partitions
                if number in topics[name].leaderless
            ]
        )
        if status.phase in (Phase.RESTORING, Phase.RUNNING):
            was_member_at = time.monotonic()
        elif time.monotonic() - was_member_at > _JOIN_SECONDS:
            raise Unavailable(
                f"Kafka has no coordinator for the group {context.layout.group}. With fewer than three "
                "brokers, lower their offsets.topic.replication.factor."
            )
