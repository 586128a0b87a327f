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
from stream_app.policy.log import PolicyLog, policy_log
from stream_app.policy.model import Policy
from stream_app.stats.reader import changelog_reader
from stream_app.stats.rows import NO_TOPIC, short_topic_id
from stream_app.stats.totals import LaneIds
from stream_app.topology import FORWARDING, REFILL_LANE, TOTALS, WORKS, Deployment, Topology, find
from stream_app.triage.filters import suggestion
from stream_app.triage.result import Route

_THROTTLE_SETTINGS: Final = ".throttled.replicas"  # Such settings describe one topic's move between brokers.


class LaneDeleted(Failure):
    """The policy has a lane whose topic is gone."""


async def set_up_lanes(deployment: Deployment, lanes: Iterable[str]) -> dict[str, TopicInfo]:
    """Create the missing topics of these lanes, each like the review topic, and check the others."""
    review = deployment.topic(Route.REVIEW)
    own = {name: review.config[name] for name in review.own_settings if not name.endswith(_THROTTLE_SETTINGS)}
    specs = {
        lane: dataclasses.replace(deployment.topology.lane(lane), config={"cleanup.policy": "compact"} | own)
        for lane in lanes
    }
    topics = await create_missing(deployment.cluster, [*specs.values()], review.partitions, review.replicas)
    for spec in specs.values():
        check_topic(spec, topics[spec.name], review)
    return {lane: topics[spec.name] for lane, spec in specs.items()}


async def existing_lanes(
    cluster: Cluster, topology: Topology, lanes: Collection[str]
) -> dict[str, TopicInfo]:
    """Describe the topics of those of these lanes that have one."""
    names = {lane: topology.lane(lane).name for lane in lanes}
    topics = await cluster.topics(names.values())
    return {lane: topics[name] for lane, name in names.items() if name in topics}


async def lane_ids_of(deployment: Deployment, policies: PolicyLog | None = None) -> LaneIds:
    """Find the stored policy's lanes and their topics' ids, as far as our ACLs let us know them."""
    policies = policies or await policy_log(deployment.cluster, deployment.topology)
    lanes = policies.policy.lanes if policies.policy else {}
    try:
        topics = await existing_lanes(deployment.cluster, deployment.topology, lanes)
    except Denied:
        return dict.fromkeys(lanes)
    return lane_ids_among(lanes, topics)


def lane_ids_among(lanes: Iterable[str], topics: Mapping[str, TopicInfo]) -> LaneIds:
    """Give each lane the short id of its topic, or `NO_TOPIC` if `topics` has none for it."""
    return {lane: short_topic_id(topics[lane].id) if lane in topics else NO_TOPIC for lane in lanes}


def check_keeps_lanes(policy: Policy, lanes: Iterable[str], removed: Collection[str]) -> None:
    """Raise `Failure` if a policy lacks one of the deployment's lanes, other than those to be removed."""
    if dropped := sorted({*lanes} - policy.lanes.keys() - {*removed}):
        flags = " ".join(f"--remove-lane {lane}" for lane in dropped)
        noun, them = ("lane", "it") if len(dropped) == 1 else ("lanes", "them")
        raise Failure(
            f"The file lacks the deployment's {noun} {', '.join(dropped)}, so nothing was changed. "
            f"To keep {them}, start from `policy show`. To remove {them}, add {flags}."
        )


async def find_lane(cluster: Cluster, topology: Topology, lane: str) -> TopicInfo:
    """Describe a lane's topic for a reader, who needs no right to any other topic. Raises `Failure`."""
    policy = (await policy_log(cluster, topology)).policy
    known = policy.lanes if policy else None
    if known is None or lane in known:  # A lane that was removed still has its topic.
        if topic := (await existing_lanes(cluster, topology, [lane])).get(lane):
            return topic
        if known:
            raise LaneDeleted(f"{topology.lane(lane).name} was deleted. {REFILL_LANE}")
    raise Failure(no_such_lane(lane, known or ()))


async def count_missing(cluster: Cluster, topology: Topology, lane: str, topic: TopicInfo) -> int:
    """Count the works that a lane's topic lacks. It is 0 for a reader who may not read the totals."""
    with contextlib.suppress(Denied):
        async with changelog_reader(await find(cluster, topology, TOTALS, WORKS, FORWARDING)) as reader:
            await reader.refresh()
            return reader.totals().missing_from_lanes({lane: short_topic_id(topic.id)}).get(lane, 0)
    return 0


def no_such_lane(lane: str, known: Collection[str]) -> str:
    """The message for a lane that is not among a policy's."""
    hint = suggestion(lane, known) if known else "“Lanes” in docs/policy.md says how to add one."
    return f"There is no lane {lane}. {hint}"
