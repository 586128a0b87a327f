"""Making and checking a set of topics that share one partition count."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from aiokafka.admin import NewTopic

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.connection import ANSWER_SECONDS

_MAX_DEFAULT_REPLICATION: Final = 3
_MIN_MESSAGE_BYTES: Final = 8 * 1024  # Any stats row fits in this, and any dead letter's explanation.


@dataclass(frozen=True)
class TopicSpec:
    name: str
    config: Mapping[str, str]
    """What it is created with. An existing topic must have the same `cleanup.policy`."""
    keeps_everything: bool = False
    """Whether expiry by age or size would lose data that exists nowhere else."""
    replaceable: bool = False
    """Whether an operator may delete it and let it be made anew, without harm to the counts."""


async def create_missing(
    cluster: Cluster, specs: Sequence[TopicSpec], partitions: int, replication: int | None
) -> dict[str, Topic]:
    """Returns all of them, once the cluster reports them. A topic that exists is never altered."""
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


def check_topics(specs: Sequence[TopicSpec], topics: Mapping[str, Topic], partitions: int) -> None:
    """Raises `Failure` for a topic on which the promise could not be kept."""
    for spec in specs:
        topic = topics[spec.name]
        if topic.partitions != partitions:
            raise Failure(
                f"{spec.name} has {topic.partitions} partitions, but {specs[0].name} has {partitions}. "
                "They must match, and cannot change once works are counted: see “Starting anew” in "
                "docs/operations.md."
            )
        _check_config(spec, topic)


def _check_config(spec: TopicSpec, topic: Topic) -> None:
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
