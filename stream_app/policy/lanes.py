"""The topics of a policy's lanes: creating them, finding them, and telling when one lacks works.

The ledger notes the id of the topic on which each copy was written. So if a lane's topic is deleted, routing
goes on, the totals show exactly how many works it lacks, and `policy apply` can send those again.
"""

import contextlib
import dataclasses
from collections.abc import Collection, Iterable, Mapping
from typing import Final

from stream_app.errors import Denied, Failure
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.topics import check_topic, create_missing
from stream_app.policy.model import Policy
from stream_app.policy.topic import PolicyTopic, Rerouting
from stream_app.stats.live import PolicyState
from stream_app.stats.reader import changelog_reader
from stream_app.stats.rows import NO_TOPIC, mark_of
from stream_app.stats.totals import Marks
from stream_app.topology import FORWARDING, POLICY, REFILL_LANE, TOTALS, WORKS, Deployment, Topology, find
from stream_app.triage.filters import suggestion
from stream_app.triage.result import Route

_OF_ITS_REPLICAS: Final = ".throttled.replicas"  # Such settings describe one topic's move between brokers.


class LaneDeleted(Failure):
    """The policy has a lane whose topic is gone."""


async def set_up_lanes(deployment: Deployment, lanes: Iterable[str]) -> dict[str, TopicInfo]:
    """Create the missing topics of these lanes, each like the review topic, and check the others."""
    review = deployment.topic(Route.REVIEW)
    own = {name: review.config[name] for name in review.own_settings if not name.endswith(_OF_ITS_REPLICAS)}
    specs = {
        lane: dataclasses.replace(deployment.topology.lane(lane), config={"cleanup.policy": "compact"} | own)
        for lane in lanes
    }
    if not specs:
        return {}
    topics = await create_missing(deployment.cluster, [*specs.values()], review.partitions, review.replicas)
    for spec in specs.values():
        check_topic(spec, topics[spec.name], review)
    return {lane: topics[spec.name] for lane, spec in specs.items()}


async def existing_lanes(
    cluster: Cluster, topology: Topology, lanes: Collection[str]
) -> dict[str, TopicInfo]:
    """Describe the topics of those of these lanes that have one."""
    names = {lane: topology.lane(lane).name for lane in lanes}
    topics = await cluster.topics(names.values()) if names else {}
    return {lane: topics[name] for lane, name in names.items() if name in topics}


class LaneReader:
    """Reads which lanes the stored policy has. One that is kept reads the policy only when it has changed."""

    def __init__(self) -> None:
        self._policies: dict[str, PolicyTopic] = {}  # By the topic's id.
        self._is_unfinished = False

    async def names(self, cluster: Cluster, topology: Topology) -> Collection[str] | None:
        """Return the lanes' names, or None if there is no policy that our ACLs let us read."""
        with contextlib.suppress(Denied):
            for topic in (await cluster.topics([topology.name(POLICY)])).values():
                new = PolicyTopic(Deployment(cluster, topology, {topic.name: topic}))
                policies = self._policies.setdefault(topic.id, new)
                policy = await policies.stored()
                self._is_unfinished = policies.rerouting is Rerouting.UNFINISHED
                return policy.lanes if policy else None
        return None

    async def marks(self, cluster: Cluster, topology: Topology) -> Marks:
        """Return each lane with its topic's mark, as far as our ACLs let us know them."""
        names = await self.names(cluster, topology) or ()
        with contextlib.suppress(Denied):
            return marks_of(names, await existing_lanes(cluster, topology, names))
        return dict.fromkeys(names)

    async def state(self, cluster: Cluster, topology: Topology) -> PolicyState:
        """Return the lanes' marks, and whether a change of the policy is unfinished."""
        return PolicyState(await self.marks(cluster, topology), self._is_unfinished)


def check_keeps_lanes(policy: Policy, lanes: Iterable[str], removed: Collection[str]) -> None:
    """Raise `Failure` if a policy lacks one of the deployment's lanes, other than those to be removed."""
    if dropped := sorted({*lanes} - policy.lanes.keys() - {*removed}):
        flags = " ".join(f"--remove-lane {lane}" for lane in dropped)
        noun, them = ("lane", "it") if len(dropped) == 1 else ("lanes", "them")
        raise Failure(
            f"The file lacks the deployment's {noun} {', '.join(dropped)}, so nothing was changed. "
            f"To keep {them}, start from `policy show`. To remove {them}, add {flags}."
        )


def marks_of(lanes: Iterable[str], topics: Mapping[str, TopicInfo]) -> Marks:
    """Give each lane the mark of its topic, or `NO_TOPIC`."""
    return {lane: mark_of(topics[lane].id) if lane in topics else NO_TOPIC for lane in lanes}


async def find_lane(cluster: Cluster, topology: Topology, lane: str) -> TopicInfo:
    """Describe a lane's topic for a reader, who needs no right to any other topic. Raises `Failure`."""
    known = await LaneReader().names(cluster, topology)
    if known is None or lane in known:  # A lane that was removed still has its topic.
        if topic := (await existing_lanes(cluster, topology, [lane])).get(lane):
            return topic
        if known:
            raise LaneDeleted(f"{topology.lane(lane).name} was deleted. {REFILL_LANE}")
    raise Failure(no_such_lane(lane, known or ()))


async def lacking(cluster: Cluster, topology: Topology, lane: str, topic: TopicInfo) -> int:
    """Count the works that a lane's topic lacks. It is 0 for a reader who may not read the totals."""
    with contextlib.suppress(Denied):
        async with changelog_reader(await find(cluster, topology, TOTALS, WORKS, FORWARDING)) as reader:
            await reader.refresh()
            return reader.totals().missing_from_lanes({lane: mark_of(topic.id)}).get(lane, 0)
    return 0


def no_such_lane(lane: str, known: Collection[str]) -> str:
    """The message for a lane that is not among a policy's."""
    hint = suggestion(lane, known) if known else "docs/lanes.md says how to add one."
    return f"There is no lane {lane}. {hint}"
