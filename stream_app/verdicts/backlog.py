"""Telling whether the resolutions lack verdicts, because some wait for a worker or a topic was deleted."""

from typing import Final

from stream_app.engine.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.errors import Denied, Failure
from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.following import Follower
from stream_app.stats.deleted_topics import deleted_topic
from stream_app.topology import (
    BALLOTS,
    RESOLVING,
    REVIEWED,
    VERDICT_FORWARDING,
    VERDICT_TOTALS,
    VERDICTS,
    Deployment,
    Topology,
)

IF_DELETED: Final = "See “If a topic is deleted” in docs/operations.md."
CANNOT_TELL: Final = (
    "Verdicts that no worker has resolved yet would be left out, and we lack the rights to tell if there "
    "are any. See “ACLs” in docs/clusters.md."
)
_WAITING: Final = "Some verdicts are left out, since no worker has resolved them yet. `run` resolves them."


class Backlog:
    """The verdicts that no worker has accepted or refused yet, by the verdict agent's checkpoints."""

    def __init__(self, cluster: Cluster, topology: Topology) -> None:
        self._cluster = cluster
        self._topology = topology
        self._checkpoints: dict[int, bytes] = {}
        self._totals = Follower(topology.name(VERDICT_TOTALS), self._checkpoints.clear)
        self._ends: dict[str, tuple[TopicInfo, Offsets] | None] = {}  # By role.

    async def count(self) -> int | None:
        """Count the waiting verdicts, or return None if an ACL is missing. Only zero is exact."""
        self._ends.clear()
        try:
            return await self.left()
        except Denied:
            return None

    async def left(self) -> int:
        """Count what is left of those that `count` found."""
        # The end of the forwarding topic is taken second, when all that was misplaced has reached it.
        for role in (VERDICTS, VERDICT_FORWARDING):
            if role not in self._ends:
                self._ends[role] = await self._ends_of(role)
            ends = self._ends[role]
            if ends and (left := await self._left_before(*ends)):
                return left
        return 0

    async def why_left_out(self) -> str | None:
        """Say why resolutions that are read after this call may lack some verdicts, or return None."""
        waiting = await self.count()
        if waiting is None:
            return CANNOT_TELL
        return _WAITING if waiting else None

    async def _ends_of(self, role: str) -> tuple[TopicInfo, Offsets] | None:
        name = self._topology.name(role)
        topic = (await self._cluster.topics([name])).get(name)
        # With open transactions, since committed verdicts can lie behind one.
        return (topic, await self._cluster.written_ends(topic.all_partitions)) if topic else None

    async def _left_before(self, topic: TopicInfo, ends: Offsets) -> int:
        if not any(ends.values()):
            return 0
        async for row in self._totals.read(self._cluster):
            if row.key == CHECKPOINT_KEY and row.value:
                self._checkpoints[row.partition] = row.value
        handled = {}
        for partition, value in self._checkpoints.items():
            checkpoint = decode_checkpoint(value)
            if checkpoint.topic_ids.get(topic.name) == topic.id:
                handled[partition] = checkpoint.offsets[topic.name]
        return sum(max(end - handled.get(tp.partition, 0), 0) for tp, end in ends.items())


async def check_verdict_topics(deployment: Deployment) -> None:
    """Raise `Failure` if a topic was deleted that the resolutions depend on."""
    roles = VERDICTS, VERDICT_FORWARDING, BALLOTS, REVIEWED
    if deleted := await deleted_topic(deployment.cluster, deployment.topology, RESOLVING, *roles):
        raise Failure(f"{deleted} was deleted, so verdicts may be missing. {IF_DELETED}")
