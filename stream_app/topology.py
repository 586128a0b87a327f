"""Every topic of a deployment, with its settings, and how the topics are created or found.

Code refers to a topic by its role, such as `LEDGER` or a `Route`. Its name starts with the user's prefix.
"""

import asyncio
import contextlib
import dataclasses
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Final, NamedTuple

from aiokafka import TopicPartition

from stream_app.clock import Clock
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster, TopicInfo, connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.topics import TopicSpec, check_topics, create_missing, end_inherited_expiry
from stream_app.triage.result import Route

log = logging.getLogger(__name__)

DEFAULT_PREFIX: Final = "metacan"
DEFAULT_PARTITIONS: Final = 6

WORKS: Final = "works"
FORWARDING: Final = "forwarding"
DEAD_LETTER: Final = "dead_letter"
POLICY: Final = "policy"
HISTORY: Final = "history"
HARVEST_LOG: Final = "harvest_log"
VERDICTS: Final = "verdicts"
VERDICT_FORWARDING: Final = "verdict_forwarding"
VERDICT_DEAD_LETTER: Final = "verdict_dead_letter"
REVIEWED: Final = "reviewed"
ABSTRACTS: Final = "abstracts"
SAMPLES: Final = "samples"
QUEUES: Final = "queues"
REVIEWERS: Final = "reviewers"
GUIDE: Final = "guide"
PRACTICE: Final = "practice"
# A table's name is also the role of its changelog, and is stored in the state folder.
LEDGER: Final = "ledger"
VENUES: Final = "venues"
INSTITUTIONS: Final = "institutions"
TOTALS: Final = "totals"
HARVESTS: Final = "harvests"
BALLOTS: Final = "ballots"
VERDICT_TOTALS: Final = "verdict_totals"

REFILL_LANE: Final = (
    "`metacan-stream policy apply FILE` creates the topic and fills it. `policy show` prints the file."
)

_PREFIX: Final = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_DAY_MS: Final = 24 * 60 * 60 * 1000
_MIB: Final = 2**20
_WATCH_SECONDS: Final = 5.0

_NO_EXPIRY: Final = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_ROUTED: Final = {
    "cleanup.policy": "compact",
    "min.compaction.lag.ms": str(7 * _DAY_MS),
    "delete.retention.ms": str(30 * _DAY_MS),
}
# Kafka never compacts or trims the segment that it is writing, so internal topics have small segments.
_CHANGELOG: Final = {
    "cleanup.policy": "compact",
    "min.compaction.lag.ms": "0",
    "min.cleanable.dirty.ratio": "0.2",
    "segment.bytes": str(2 * _MIB),
}

_FORWARDING: Final = _NO_EXPIRY | {"segment.bytes": str(64 * _MIB)}
# Room for the largest record, and what we add to it.
_LARGE_MESSAGES: Final = {"max.message.bytes": str(2 * _MIB)}
_DEAD_LETTER: Final = _NO_EXPIRY | _LARGE_MESSAGES

TRIAGE_TOPICS: Final[Mapping[str, TopicSpec]] = {
    WORKS: TopicSpec("works", _NO_EXPIRY),
    FORWARDING: TopicSpec("works.forwarding", _FORWARDING),
    DEAD_LETTER: TopicSpec("works.dead-letter", _DEAD_LETTER, replaceable=True),
    Route.REVIEW: TopicSpec("works.review", _ROUTED),
    Route.AUTO_ACCEPT: TopicSpec("works.auto-accept", _ROUTED),
    Route.INSUFFICIENT_PAYLOAD: TopicSpec("works.insufficient-payload", _ROUTED),
    LEDGER: TopicSpec("changelog.ledger", _CHANGELOG | {"segment.bytes": str(32 * _MIB)}),
    VENUES: TopicSpec("changelog.venues", _CHANGELOG),
    INSTITUTIONS: TopicSpec("changelog.institutions", _CHANGELOG),
    TOTALS: TopicSpec("changelog.totals", _CHANGELOG),
    HARVESTS: TopicSpec("changelog.harvests", _CHANGELOG),
    HISTORY: TopicSpec("works.history", _NO_EXPIRY | _LARGE_MESSAGES),
    POLICY: TopicSpec("policy", _NO_EXPIRY, keeps_everything=True),
}
# Reviewers' names and notes are only under `verdicts`, so that one prefix of an ACL can guard them.
VERDICT_TOPICS: Final[Mapping[str, TopicSpec]] = {
    VERDICTS: TopicSpec("verdicts", _NO_EXPIRY, keeps_everything=True),
    VERDICT_FORWARDING: TopicSpec("verdicts.forwarding", _FORWARDING),
    VERDICT_DEAD_LETTER: TopicSpec("verdicts.dead-letter", _DEAD_LETTER, replaceable=True),
    BALLOTS: TopicSpec("verdicts.ballots", _CHANGELOG),
    REVIEWED: TopicSpec("works.reviewed", _ROUTED),
    VERDICT_TOTALS: TopicSpec("changelog.verdicts", _CHANGELOG),
}
# No agent writes these. The command that first writes to one creates it.
COMMAND_TOPICS: Final[Mapping[str, TopicSpec]] = {
    GUIDE: TopicSpec("works.guide", _NO_EXPIRY, keeps_everything=True),
    ABSTRACTS: TopicSpec("works.abstracts", {"cleanup.policy": "compact"}),
    HARVEST_LOG: TopicSpec("works.harvests", _NO_EXPIRY, keeps_everything=True),
    SAMPLES: TopicSpec("samples", _NO_EXPIRY | _LARGE_MESSAGES, keeps_everything=True),
    QUEUES: TopicSpec("queues", _NO_EXPIRY | _LARGE_MESSAGES, keeps_everything=True),
    REVIEWERS: TopicSpec("verdicts.reviewers", _NO_EXPIRY, keeps_everything=True),
    PRACTICE: TopicSpec("verdicts.practice", _NO_EXPIRY, keeps_everything=True),
}
_TOPICS: Final = {**TRIAGE_TOPICS, **VERDICT_TOPICS, **COMMAND_TOPICS}
ALL_ROLES: Final = tuple(_TOPICS)
# These need a total order.
_SINGLE_PARTITION: Final = (POLICY, GUIDE, HARVEST_LOG, SAMPLES, QUEUES, REVIEWERS, PRACTICE)


class AgentRoles(NamedTuple):
    """The topics that give an agent's lag: its two sources, and the changelog of its checkpoints."""

    input: str
    forwarding: str
    totals: str


ROUTING: Final = AgentRoles(WORKS, FORWARDING, TOTALS)
RESOLVING: Final = AgentRoles(VERDICTS, VERDICT_FORWARDING, VERDICT_TOTALS)


@dataclasses.dataclass(frozen=True)
class Topology:
    """The topics under one prefix, by role. Raises ValueError for a prefix that no topic can have."""

    prefix: str

    def __post_init__(self) -> None:
        if not _PREFIX.fullmatch(self.prefix):
            raise ValueError(
                "a prefix should be up to 200 letters, digits, dots, dashes and underscores, "
                "starting with a letter or a digit"
            )

    def __getitem__(self, role: str) -> TopicSpec:
        return dataclasses.replace(_TOPICS[role], name=self.name(role))

    def name(self, role: str) -> str:
        """The full name of the topic that has this role."""
        return f"{self.prefix}.{_TOPICS[role].name}"

    @property
    def verdict_group(self) -> str:
        """The consumer group of the verdict agent. That of the triage agent is the prefix itself."""
        return f"{self.prefix}.verdicts"

    def lane(self, name: str) -> TopicSpec:
        """The topic of a lane. The policy says which there are."""
        advice = f"Stop any consumer that makes the broker create it, and delete it. Then {REFILL_LANE}"
        return TopicSpec(f"{self.name(Route.REVIEW)}.{name}", _ROUTED, if_mismatched=advice)


@dataclasses.dataclass(frozen=True)
class Deployment:
    """A topology on a cluster, with Kafka's description of the topics that a command has asked for."""

    cluster: Cluster
    topology: Topology
    topics: Mapping[str, TopicInfo]

    def topic(self, role: str) -> TopicInfo:
        """Kafka's description of the topic that has this role."""
        return self.topics[self.topology.name(role)]

    def has(self, *roles: str) -> bool:
        """Whether the topics with these roles were asked for, and exist."""
        return all(self.topology.name(role) in self.topics for role in roles)

    def partitions(self, *roles: str) -> list[TopicPartition]:
        """Every partition of those of these topics that it has."""
        return [tp for role in filter(self.has, roles) for tp in self.topic(role).all_partitions]

    @property
    def clock(self) -> Clock:
        """The clock of its cluster."""
        return self.cluster.clock

    @property
    def locator(self) -> "Locator":
        """What another process needs to reach this deployment."""
        return Locator(self.cluster.connection, self.topology, self.topics)

    async def as_connected(self) -> "Deployment":
        """Return this deployment. The method serves as a `Connect` where the connection is already open."""
        return self

    async def until_deleted(self, *roles: str) -> str:
        """Wait until one of these topics is deleted, even if another takes its name, and return the name."""
        ids = {topic.name: topic.id for topic in map(self.topic, roles)}
        missing = set[str]()
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with contextlib.suppress(Unavailable):
                now = await without_stray_cancellation(self.cluster.topics(ids))
                before = missing
                missing = {name for name in ids if name not in now or now[name].id != ids[name]}
                if before & missing:  # Twice in a row, as a broker may not have heard of a new topic yet.
                    return min(before & missing)


Connect = Callable[[], Awaitable[Deployment]]
"""A function that returns a server's shared connection. It raises `Unavailable` while Kafka is down."""


@dataclasses.dataclass(frozen=True)
class Locator:
    """A deployment without its open connections, which can therefore be sent to a child process."""

    connection: Connection
    topology: Topology
    topics: Mapping[str, TopicInfo]

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[Deployment]:
        """Connect for as long as the block runs. Raises `Unavailable` if no broker answers."""
        async with connect(self.connection) as cluster:
            yield Deployment(cluster, self.topology, self.topics)


async def set_up_input(
    cluster: Cluster, topology: Topology, partitions: int, replication: int | None
) -> TopicInfo:
    """Create the input topic, or lift a retention limit that it inherits. This touches no other topic."""
    spec = topology[WORKS]
    topics = await create_missing(cluster, [spec], partitions, replication)
    _warn_of_partitions(topics[spec.name], partitions)
    return (await end_inherited_expiry(cluster, [spec], topics))[spec.name]


def _warn_of_partitions(topic: TopicInfo, partitions: int) -> None:
    """Warn if the input has another partition count than the user expects, as when a broker made it."""
    if topic.partitions == 1 < partitions and "retention.ms" not in topic.own_settings:
        log.warning(
            "%s has one partition, so only one worker can ever work. For more, stop the workers, run "
            "kafka-topics.sh --alter --topic %s --partitions %d, and follow “Starting anew” in "
            "docs/operations.md. To keep one, give --partitions 1.",
            topic.name,
            topic.name,
            partitions,
        )
    elif partitions not in (topic.partitions, DEFAULT_PARTITIONS):
        log.warning(
            "%s exists with %d partitions, so --partitions is not used.", topic.name, topic.partitions
        )


async def set_up(
    cluster: Cluster, topology: Topology, partitions: int, replication: int | None
) -> Deployment:
    """Create the topics that routing needs, or check them. An existing input's partition count is used."""
    partitions = (await set_up_input(cluster, topology, partitions, replication)).partitions
    copartitioned = [topology[role] for role in TRIAGE_TOPICS if role != POLICY]
    topics: dict[str, TopicInfo] = {}
    for specs, count in ((copartitioned, partitions), ([topology[POLICY]], 1)):
        topics |= await create_missing(cluster, specs, count, replication)
        others = [spec for spec in specs if spec.name != topology.name(WORKS)]
        topics = await end_inherited_expiry(cluster, others, topics)
        check_topics(specs, topics)
    return Deployment(cluster, topology, topics)


async def with_topics(deployment: Deployment, *roles: str, replication: int | None = None) -> Deployment:
    """Return the deployment with these topics too, creating those that are missing and checking the rest.

    New topics get the partition count of the first role's topic. If that is new too, they get the count of
    the input topic, which the deployment must then have.
    Roles whose topics have a single partition need a call of their own.
    """
    cluster = deployment.cluster
    specs = [deployment.topology[role] for role in roles]
    model = (await cluster.topics([specs[0].name])).get(specs[0].name) or deployment.topic(WORKS)
    partitions = 1 if roles[0] in _SINGLE_PARTITION else model.partitions
    topics = await create_missing(cluster, specs, partitions, replication or model.replicas)
    topics = await end_inherited_expiry(cluster, specs, topics)
    check_topics(specs, topics)
    return dataclasses.replace(deployment, topics={**deployment.topics, **topics})


async def look_up(cluster: Cluster, topology: Topology, *roles: str) -> Deployment:
    """Describe those of the topics with these roles that exist, and create none."""
    return Deployment(cluster, topology, await cluster.topics([*map(topology.name, roles)]))


async def find(cluster: Cluster, topology: Topology, *roles: str) -> Deployment:
    """Like `look_up`, but raises `Failure` if one of the topics is missing."""
    found = await look_up(cluster, topology, *roles)
    missing = [role for role in roles if not found.has(role)]
    if missing:
        raise Failure(
            f"Kafka at {cluster.connection} has no topic {topology.name(missing[0])}. "
            "Check --prefix, or start the deployment with `metacan-stream run`."
        )
    return found
