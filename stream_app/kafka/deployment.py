"""The topics of one deployment: their names, and what each is created with."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Final

from stream_app.errors import Failure
from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.partitioning import partition_of
from stream_app.kafka.topics import TopicSpec, check_topics, create_missing
from stream_app.pipeline.ledger import LEDGER
from stream_app.pipeline.messages import DEAD_LETTER, FORWARDING
from stream_app.pipeline.step import Surroundings
from stream_app.stats.shares import INSTITUTIONS, TOTALS, VENUES
from stream_app.triage.result import Route

log = logging.getLogger(__name__)

DEFAULT_PREFIX: Final = "metacan"
DEFAULT_PARTITIONS: Final = 6
TABLES: Final = (LEDGER, VENUES, INSTITUTIONS, TOTALS)

_PREFIX: Final = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_DAY_MS: Final = 24 * 60 * 60 * 1000
_MIB: Final = 2**20

_KEPT: Final = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_ROUTED: Final = {
    "cleanup.policy": "compact",
    "min.compaction.lag.ms": str(7 * _DAY_MS),
    "delete.retention.ms": str(30 * _DAY_MS),
}
# Kafka never compacts or trims the segment that it is writing, so these stay small.
_CHANGELOG: Final = {
    "cleanup.policy": "compact",
    "min.compaction.lag.ms": "0",
    "min.cleanable.dirty.ratio": "0.2",
    "segment.bytes": str(2 * _MIB),
}
_LEDGER: Final = _CHANGELOG | {"segment.bytes": str(32 * _MIB)}
_FORWARDING: Final = _KEPT | {"segment.bytes": str(64 * _MIB)}
_DEAD_LETTERS: Final = _KEPT | {"max.message.bytes": str(2 * _MIB)}


@dataclass(frozen=True)
class Names:
    """Raises ValueError for a prefix that cannot start a topic's name."""

    prefix: str

    def __post_init__(self) -> None:
        if not _PREFIX.fullmatch(self.prefix):
            raise ValueError(
                "--prefix should be up to 200 letters, digits, dots, dashes and underscores, "
                "starting with a letter or a digit"
            )

    @property
    def input(self) -> str:
        return f"{self.prefix}.works"

    @property
    def policy(self) -> str:
        return f"{self.prefix}.policy"

    @cached_property
    def of(self) -> Mapping[str, str]:
        """The topic of each route, of dead letters and forwarding, and of each table."""
        destinations = (*Route, DEAD_LETTER, FORWARDING)
        return {
            **{name: f"{self.input}.{name.replace('_', '-')}" for name in destinations},
            **{table: f"{self.prefix}.changelog.{table}" for table in TABLES},
        }

    @property
    def specs(self) -> list[TopicSpec]:
        """Every topic that is partitioned like the input, which comes first."""
        return [
            TopicSpec(self.input, _KEPT),
            TopicSpec(self.of[FORWARDING], _FORWARDING),
            TopicSpec(self.of[DEAD_LETTER], _DEAD_LETTERS, replaceable=True),
            *(TopicSpec(self.of[route], _ROUTED) for route in Route),
            *(TopicSpec(self.of[table], _LEDGER if table == LEDGER else _CHANGELOG) for table in TABLES),
        ]

    @property
    def policy_spec(self) -> TopicSpec:
        return TopicSpec(self.policy, _KEPT, keeps_everything=True)


@dataclass(frozen=True)
class Deployment:
    cluster: Cluster
    names: Names
    topics: Mapping[str, Topic]

    @property
    def input(self) -> Topic:
        return self.topics[self.names.input]

    def topic(self, destination: str) -> Topic:
        return self.topics[self.names.of[destination]]

    def surroundings(self, latest: Mapping[str, Topic] | None = None) -> Surroundings:
        """`latest` is a newer description of the topics: an administrator can change their limits."""
        room = {
            destination: (latest or self.topics)[topic].room for destination, topic in self.names.of.items()
        }
        return Surroundings(self.names.input, partial(partition_of, partitions=self.input.partitions), room)


async def set_up_input(cluster: Cluster, names: Names, partitions: int, replication: int | None) -> Topic:
    """All that a publisher needs, so that it can do without rights to any other topic."""
    topic = (await create_missing(cluster, names.specs[:1], partitions, replication))[names.input]
    if partitions not in (topic.partitions, DEFAULT_PARTITIONS):
        log.warning(
            "%s exists with %d partitions, so --partitions is not used.", topic.name, topic.partitions
        )
    return topic


async def set_up(cluster: Cluster, names: Names, partitions: int, replication: int | None) -> Deployment:
    """Create what is missing and check the rest. An existing input topic's partition count wins."""
    partitions = (await set_up_input(cluster, names, partitions, replication)).partitions
    topics = await create_missing(cluster, names.specs, partitions, replication)
    check_topics(names.specs, topics, partitions)
    topics |= await create_missing(cluster, [names.policy_spec], 1, replication)
    check_topics([names.policy_spec], topics, topics[names.policy].partitions)
    return Deployment(cluster, names, topics)


async def find(cluster: Cluster, names: Names, *destinations: str) -> Deployment:
    """For commands that only read: looks up the named topics and creates nothing."""
    wanted = [names.of.get(destination, destination) for destination in destinations]
    topics = await cluster.topics(wanted)
    if missing := [name for name in wanted if name not in topics]:
        raise Failure(
            f"Kafka at {cluster.connection} has no topic {missing[0]}. "
            "Check --prefix, or start the deployment with `metacan-stream run`."
        )
    return Deployment(cluster, names, topics)
