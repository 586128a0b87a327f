"""Deleting a deployment: finding what is its own, what would be lost with it, and removing that.

Everything is found by its whole name, and never by how the name starts. Two prefixes can still give the same
name, as `a` and `a.verdicts` do for a group. Such a name is left to the other deployment.
"""

import contextlib
import dataclasses
import shutil
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import Final

from stream_app.catalog.following import catalog_folder
from stream_app.engine.folders import is_claimed, state_folder
from stream_app.errors import Failure
from stream_app.files.json_values import members_of
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.policy.log import policy_log
from stream_app.topology import ALL_ROLES, BALLOTS, POLICY, VERDICTS, Topology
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
        """Count the verdicts that were sent. If their topic has lost some, count the works with ballots."""
        sent = 0
        async for _ in self._keys_in(VERDICTS):
            sent += 1
        judged = {key async for key in self._keys_in(BALLOTS)}
        return max(sent, len(judged))

    async def _keys_in(self, role: str) -> AsyncIterator[bytes | None]:
        name = self.topology.name(role)
        if name in self.topics:
            # A producer's open transaction would hide the verdicts after it.
            async for record in Follower(name).read(self.cluster, wait_for_transactions=role == VERDICTS):
                if record.key != EXCLUSIONS_KEY:
                    yield record.key

    async def carry_out(self) -> None:
        """Delete it all. If this is interrupted, a second teardown finds the rest."""
        await self.check_is_allowed()
        for group in self.groups:  # First, since Kafka refuses this if a worker has joined meanwhile.
            await self.cluster.delete_group(group)
        for folder in filter(_is_removable, self.folders):  # A worker may have claimed one meanwhile.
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
    states = (state_folder(data_dir, group) for group in groups)
    folders = [each for each in states if any(each.glob("worker-*.lock"))]  # Else no worker made it.
    cluster_id = await cluster.id()
    folders += [catalog_folder(data_dir, cluster_id, name) for name in catalogs]
    topics = sorted(await cluster.topics(names))  # Unlike the listing, this says if an ACL hides one.
    left_alone = sorted(name for name in listed - names if name.startswith(f"{topology.prefix}."))
    return Teardown(
        cluster, topology, topics, sorted(groups), sorted(filter(_is_removable, folders)), left_alone
    )


def _is_removable(folder: Path) -> bool:
    """Whether it is a folder, and neither a user's link nor in use for the same prefix on another cluster."""
    return folder.is_dir() and not folder.is_symlink() and not is_claimed(folder)


async def _topic_names(cluster: Cluster, topology: Topology) -> set[str]:
    """Name the topic of every role, and that of every lane that the deployment has ever had."""
    history = (await policy_log(cluster, topology)).history
    # Only the names are read, so that a policy which this release cannot use does not stand in the way.
    lanes = {
        lane for stored in history for lane in members_of((members_of(stored) or {}).get("lanes", b"")) or ()
    }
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
