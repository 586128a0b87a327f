"""Creating topics, checking that their settings lose no data, and trimming one that has been read."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final, NoReturn

from aiokafka.admin import NewTopic

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.connection import ANSWER_SECONDS

log = logging.getLogger(__name__)

_TRIM_SECONDS: Final = 10.0
_MAX_DEFAULT_REPLICATION: Final = 3
_MIN_MESSAGE_BYTES: Final = 8 * 1024  # Any stats row fits in this, and any dead letter's explanation.


@dataclass(frozen=True)
class TopicSpec:
    """A topic that is needed, and what is required of it."""

    name: str
    config: Mapping[str, str]
    """The settings that it is created with. An existing topic must have the same `cleanup.policy`."""
    keeps_everything: bool = False
    """Whether expiry by age or size would lose data that exists nowhere else."""
    replaceable: bool = False
    """Whether an operator may delete it and have it created again, without harm to the counts."""


async def create_missing(
    cluster: Cluster, specs: Sequence[TopicSpec], partitions: int, replication: int | None
) -> dict[str, TopicInfo]:
    """Create the topics that do not exist, and describe all of them. An existing topic is never altered."""
    names = [spec.name for spec in specs]
    topics = await cluster.topics(names)
    if missing := [spec for spec in specs if spec.name not in topics]:
        replicas = replication or min(await cluster.broker_count(), _MAX_DEFAULT_REPLICATION)
        # With three replicas a write waits for two, so losing a leader loses nothing that was committed.
        durability = {"min.insync.replicas": "2"} if replicas >= 3 else {}
        await cluster.create(
            [
                NewTopic(spec.name, partitions, replicas, None, {**durability, **spec.config})
                for spec in missing
            ]
        )
    deadline = asyncio.get_running_loop().time() + ANSWER_SECONDS
    while len(topics) < len(names):
        if asyncio.get_running_loop().time() > deadline:
            raise Unavailable(f"Kafka at {cluster.connection} does not list the topics that it just created.")
        await asyncio.sleep(0.05)
        topics = await cluster.topics(names)
    return topics


def check_topics(specs: Sequence[TopicSpec], topics: Mapping[str, TopicInfo]) -> None:
    """Raise `Failure` unless all topics have the first one's partition count, and settings that suit them."""
    first = topics[specs[0].name]
    for spec in specs:
        topic = topics[spec.name]
        if topic.partitions != first.partitions:
            raise Failure(
                f"{spec.name} has {topic.partitions} partitions, but {first.name} has {first.partitions}. "
                "They must match, and cannot change once works are counted: see “Starting anew” in "
                "docs/operations.md."
            )
        _check_config(spec, topic)


def _check_config(spec: TopicSpec, topic: TopicInfo) -> None:
    def needs(setting: str, value: object, because: str) -> Failure:
        return Failure(
            f"{topic.name} has {setting}={topic.config[setting]}, {because}. "
            f"Set {setting}={value} on it, for example with kafka-configs.sh."
        )

    wanted = spec.config["cleanup.policy"]
    if topic.config["cleanup.policy"] != wanted:
        raise needs("cleanup.policy", wanted, "under which Kafka would drop messages that are still needed")
    for setting in ("retention.ms", "retention.bytes"):
        if spec.keeps_everything and topic.config[setting] != "-1":
            raise needs(setting, -1, "but it must keep its messages")
    if int(topic.config["max.message.bytes"]) < _MIN_MESSAGE_BYTES:
        raise needs("max.message.bytes", spec.config.get("max.message.bytes", 2**20), "which is too small")


async def keep_trimmed(cluster: Cluster, topic: str, next_offsets: Offsets) -> NoReturn:
    """Every few seconds, delete the topic's records before `next_offsets`, which the caller keeps current."""
    trimmed: Offsets = {}
    warned = False
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        due = {tp: at for tp, at in next_offsets.items() if tp.topic == topic and at > trimmed.get(tp, 0)}
        try:
            if due:
                await cluster.trim(due)
            trimmed |= due
        except Unavailable as problem:
            if not warned:
                log.warning("%s is not being trimmed, which only costs disk. %s", topic, problem)
            warned = True
