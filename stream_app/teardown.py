"""Deleting a deployment: finding what is its own, what would be lost with it, and removing that.

Everything is found by its whole name, and never by how the name starts. Two prefixes can still give the same
name, as `a` and `a.verdicts` do for a group. Such a name is left to the other deployment.
"""

import contextlib
import dataclasses
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Final

from stream_app.catalog.following import catalog_folder
from stream_app.engine.folders import is_claimed, state_folder
from stream_app.errors import Failure
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.reading import span_of
from stream_app.policy.log import decode_policy, policy_log
from stream_app.topology import ALL_ROLES, BALLOTS, POLICY, VERDICTS, Topology, look_up
from stream_app.verdicts.exclusions import EXCLUSIONS_KEY

NOTHING_DELETED: Final = "Nothing was deleted."


@dataclasses.dataclass(frozen=True)
class Teardown:
    """The topics, the groups and the local caches that belong to one deployment alone."""

    cluster: Cluster
    topology: Topology
    topics: list[str]
    groups: list[str]
    folders: list[Path]
    left_alone: list[str]
    """The other topics whose names start with the prefix and a dot."""

    async def check_is_allowed(self) -> None:
        """Raise `Failure` while a worker runs, or if our ACLs would let us delete only a part."""
        if denied := await self.cluster.undeletable(self.topics):
            raise Failure(
                f"This command needs the right Delete on every topic, and lacks it on {denied[0]}. "
                + NOTHING_DELETED
            )
        for group in self.groups:
            if await self.cluster.has_members(group):
                raise Failure(
                    f"A worker of {self.topology.prefix} is running. Stop it first. If it was killed, Kafka "
                    f"takes 10 s to notice. {NOTHING_DELETED}"
                )

    async def count_verdicts(self) -> int:
        """Count the verdicts that were sent. If their topic has none, count the ballots, the last copy."""
        deployment = await look_up(self.cluster, self.topology, VERDICTS, BALLOTS)
        for role in (VERDICTS, BALLOTS):
            if self.topology.name(role) in self.topics and deployment.has(role):
                count = 0
                async for record in (await span_of(self.cluster, deployment.topic(role))).read():
                    count += record.key != EXCLUSIONS_KEY
                if count:
                    return count
        return 0

    async def carry_out(self) -> None:
        """Delete it all. If this is interrupted, a second teardown finds the rest."""
        await self.check_is_allowed()
        for group in self.groups:  # First, since Kafka refuses this if a worker has joined meanwhile.
            await self.cluster.delete_group(group)
        for folder in self.folders:
            shutil.rmtree(folder)
        policy = {self.topology.name(POLICY)}.intersection(self.topics)
        await self.cluster.delete({*self.topics} - policy)
        await self.cluster.delete(policy)  # Last, since it names the lanes.


async def plan_teardown(cluster: Cluster, topology: Topology, data_dir: Path) -> Teardown:
    """Find what a deployment has in Kafka, and in this data folder."""
    listed = await cluster.topic_names()
    names = await _topic_names(cluster, topology)
    groups = {topology.prefix, topology.verdict_group}
    catalogs = {topology.prefix, *names}  # That of a single route or lane is named after its topic.
    for other in _relatives(topology, listed - names):
        theirs = await _topic_names(cluster, other)
        names -= theirs
        groups -= {other.prefix, other.verdict_group}
        catalogs -= {other.prefix, *theirs}
    # A live worker's folder is that of the same prefix on another cluster.
    folders = [each for group in groups if not is_claimed(each := state_folder(data_dir, group))]
    cluster_id = await cluster.id()
    folders += [catalog_folder(data_dir, cluster_id, name) for name in catalogs]
    topics = sorted(await cluster.topics(names))  # Unlike the listing, this says if an ACL hides one.
    left_alone = sorted(name for name in listed - names if name.startswith(f"{topology.prefix}."))
    return Teardown(
        cluster, topology, topics, sorted(groups), sorted(filter(Path.is_dir, folders)), left_alone
    )


async def _topic_names(cluster: Cluster, topology: Topology) -> set[str]:
    """Name the topic of every role, and that of every lane that the deployment has ever had."""
    history = (await policy_log(cluster, topology)).history
    lanes = {lane for stored in history for lane in decode_policy(stored, topology.name(POLICY)).lanes}
    return {*map(topology.name, ALL_ROLES), *(topology.lane(lane).name for lane in lanes)}


def _relatives(topology: Topology, topics: Collection[str]) -> list[Topology]:
    """Find the deployments, among these topics, whose prefix extends this one or is extended by it."""
    prefix = topology.prefix
    endings = [topology.name(role).removeprefix(prefix) for role in ALL_ROLES]
    found = []
    for other in {name.removesuffix(end) for name in topics for end in endings if name.endswith(end)}:
        if other.startswith(f"{prefix}.") or prefix.startswith(f"{other}."):
            with contextlib.suppress(ValueError):  # It is too long for a prefix.
                found.append(Topology(other))
    return found
