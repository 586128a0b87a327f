"""Writing a backup to an empty prefix, as input from which workers derive the rest.

A restore first claims the prefix for its backup. It then writes without transactions, and always in the same
order, so the nth message of a partition has the offset n. That is how a second run knows where the first one
stopped, and whether anyone else has written there.
"""

import contextlib
import dataclasses
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Final, NamedTuple

import msgspec
from aiokafka import TopicPartition

from stream_app.backup.claim import ANOTHER_PREFIX, Claim, another_backup
from stream_app.backup.file import CURRENT, INPUT_PARTS, Backup
from stream_app.backup.timestamps import check_keeps_timestamps, check_takes_timestamps, restored_timestamp
from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.kafka.cluster import Cluster, Offsets
from stream_app.kafka.reading import OnProgress, read_between
from stream_app.kafka.topics import TopicSpec
from stream_app.kafka.writing import Publisher, TimestampedMessage, publisher
from stream_app.messages import Message, partition_of, size_of
from stream_app.policy.lanes import existing_lanes, set_up_lanes
from stream_app.policy.log import PolicyLog
from stream_app.policy.model import Policy
from stream_app.policy.restores import RestoreStage
from stream_app.policy.topic import PolicyTopic
from stream_app.records.parsing import parse_record
from stream_app.records.refusal import MAX_RECORD_BYTES, Refusal
from stream_app.review.page.reviewers import Reviewer
from stream_app.routing.headers import RESTORED_HEADER, size_without_ours
from stream_app.routing.stamps import LOWEST_STAMP, MAX_AHEAD_MS, stamped
from stream_app.topology import (
    ALL_ROLES,
    COMMAND_TOPICS,
    FORWARDING,
    GUIDE,
    POLICY,
    REVIEWERS,
    TOTALS,
    VERDICT_TOPICS,
    VERDICT_TOTALS,
    VERDICTS,
    WORKS,
    Deployment,
    Topology,
    look_up,
    set_up,
    with_topics,
)
from stream_app.triage.result import Route

_COPIED: Final = (WORKS, VERDICTS, *COMMAND_TOPICS)
_WRITTEN_WHEN_IDLE: Final = (POLICY, TOTALS, VERDICT_TOTALS)
_CHUNK_BYTES: Final = 4 * 2**20
_MESSAGE_OVERHEAD_BYTES: Final = 200  # In memory.
_USUAL_LIMIT: Final = 1_048_588  # Kafka's default max.message.bytes.
_GROWTH_BYTES: Final = 4096  # Room for framing, a stamp, and new fields in `triage`.

_ByPartition = Mapping[int, list[TimestampedMessage]]


class _Placed(NamedTuple):
    """A message, and where it goes."""

    role: str
    partition: TopicPartition
    message: TimestampedMessage


@dataclasses.dataclass(frozen=True)
class _TopologyWithLimits(Topology):
    """A topology whose topics are created with at least these values of max.message.bytes, by role."""

    limits: Mapping[str, int]

    def __getitem__(self, role: str) -> TopicSpec:
        spec = super().__getitem__(role)
        limit = max(self.limits.get(role, 0), int(spec.config.get("max.message.bytes", _USUAL_LIMIT)))
        return dataclasses.replace(spec, config={**spec.config, "max.message.bytes": str(limit)})


class Restore:
    """One run of `restore`. Raises `Failure` for a backup that cannot be restored here and now."""

    def __init__(self, backup: Backup, clock: Clock) -> None:
        self._backup = backup
        self._manifest = backup.manifest
        self._now = clock.milliseconds()
        self._needs = {
            role: size + size // 40 + _GROWTH_BYTES for role, size in self._manifest.largest.items()
        }
        self.policy = backup.policy()
        if unknown := self._manifest.counts.keys() - {*INPUT_PARTS, *_COPIED}:
            raise Failure(
                f"{backup.name} holds {min(unknown)}, which this release does not know. "
                "Upgrade metacan-stream."
            )
        if self._manifest.created.timestamp() * 1000 > self._now + MAX_AHEAD_MS:
            raise Failure(
                f"{backup.name} was made at {self._manifest.created:%Y-%m-%d %H:%M} UTC, which is ahead of "
                "this machine's clock, so its verdicts would be refused. Set the clock."
            )

    async def prepare(
        self, cluster: Cluster, topology: Topology, partitions: int, replication: int | None
    ) -> Deployment:
        """Check that the prefix has no other data, create its topics, and check their settings."""
        found = await look_up(cluster, topology, *ALL_ROLES)
        used = await self._topic_in_use(found)  # Read before the claims, since a run claims before it writes.
        policies = PolicyLog(topology)
        await policies.refresh(cluster)
        if policies.restore.checksum not in (None, self._manifest.sha256):
            raise another_backup(topology)
        if used and policies.restore.stage is RestoreStage.NONE:
            raise _other_data(used)
        # A worker that started before the restore has stored the default policy, and routed nothing by it.
        if policies.policy not in (None, self.policy, None if used else Policy()):
            raise Failure(
                f"The deployment {topology.prefix} has another policy than this backup, so nothing was "
                f"written. {ANOTHER_PREFIX}"
            )

        limits = Counter(self._manifest.limits) | Counter(self._needs)
        deployment = await set_up(
            cluster, _TopologyWithLimits(topology.prefix, limits), partitions, replication
        )
        deployment = await with_topics(deployment, *VERDICT_TOPICS, replication=replication)
        await cluster.check_group(topology.verdict_group)
        for role in filter(self._manifest.counts.__contains__, COMMAND_TOPICS):
            deployment = await with_topics(deployment, role, replication=replication)
        await self._check_settings(deployment)
        if VERDICTS in self._manifest.counts:
            check_keeps_timestamps(deployment.topic(VERDICTS))
        topics = [deployment.topic(role) for role in (*_COPIED, FORWARDING) if deployment.has(role)]
        stamps = ((tp.topic, message.timestamp) for _, tp, message in self._placed(deployment))
        check_takes_timestamps(topics, stamps, self._now)
        return dataclasses.replace(deployment, topology=topology)

    async def write(self, deployment: Deployment, claim: Claim, on_progress: OnProgress) -> int:
        """Write the policy and the missing messages. Returns how many an earlier run had written."""
        total = sum(self._manifest.counts.values())
        if claim.status.stage is RestoreStage.ROUTING and await self._is_all_there(deployment):
            return total  # Others may have written since, which does no harm.
        await self._check_only_ours(deployment)
        policies = PolicyTopic(deployment)
        await policies.change_to(self.policy)
        await policies.finish_rerouting()  # No work here was routed by another policy.
        held = await _ends(deployment)
        offsets = Counter[TopicPartition]()

        def missing() -> Iterator[_Placed]:
            for done, placed in enumerate(self._placed(deployment)):
                offsets[placed.partition] += 1
                if offsets[placed.partition] > held.get(placed.partition, 0):
                    yield placed
                on_progress(done, total)

        async with contextlib.AsyncExitStack() as stack:
            senders: dict[str, Publisher] = {}
            for role, chunk in _chunks(missing()):
                if role not in senders:
                    opening = publisher(deployment.cluster.connection, deployment.topic(role))
                    senders[role] = await stack.enter_async_context(opening)
                await claim.before_writing()
                await senders[role].publish_dated(chunk)
        await claim.check()
        for tp, end in (await _ends(deployment)).items():
            if end != offsets[tp]:
                raise Failure(
                    f"Another program wrote to {tp.topic} during the restore, so older versions may have "
                    "replaced newer ones. Stop it, and restore under an empty prefix."
                )
        return sum(held.values())

    def _placed(self, deployment: Deployment) -> Iterator[_Placed]:
        """Place each message. The guide comes first, or a worker would refuse the team's own questions."""
        versions = (item for item in self._backup.items() if item.part == GUIDE)
        guide = itertools.islice(versions, self._manifest.counts.get(GUIDE, 0))
        for item in itertools.chain(guide, (item for item in self._backup.items() if item.part != GUIDE)):
            role = item.role
            message = item.message
            if item.part in INPUT_PARTS:
                message = Message(message.key, message.value, [*message.headers, (RESTORED_HEADER, b"")])
            if item.part == CURRENT:
                role, message = _as_input(message)
            elif role == REVIEWERS:
                message = _revoked(message, self._manifest.created)
            topic = deployment.topic(role)
            number = partition_of(item.address, topic.partitions) if item.address else 0
            timestamp = restored_timestamp(item, self._now, expires=topic.limit("retention.ms") < math.inf)
            dated = TimestampedMessage(message.key, message.value, message.headers, timestamp=timestamp)
            yield _Placed(role, TopicPartition(topic.name, number), dated)

    async def _topic_in_use(self, found: Deployment) -> str | None:
        """Name a topic that has messages. An idle worker's policy and checkpoints do not count."""
        partitions = found.partitions(*(role for role in ALL_ROLES if role not in _WRITTEN_WHEN_IDLE))
        for lane in (await existing_lanes(found.cluster, found.topology, self.policy.lanes)).values():
            partitions += lane.all_partitions
        ends = await found.cluster.written_ends(partitions)
        return next((tp.topic for tp, end in ends.items() if end), None)

    async def _is_all_there(self, deployment: Deployment) -> bool:
        """Whether each partition is at least as long as the backup makes it."""
        ours = Counter(tp for role, tp, _ in self._placed(deployment) if role in _COPIED)
        return ours <= Counter(await _ends(deployment))

    async def _check_only_ours(self, found: Deployment) -> None:
        """Raise `Failure` if another program has written, as each partition's last message shows."""
        ends = {tp: end for tp, end in (await _ends(found)).items() if end}
        if not ends:
            return
        ours: dict[TopicPartition, TimestampedMessage] = {}
        offsets = Counter[TopicPartition]()
        for _, tp, message in self._placed(found):
            offsets[tp] += 1
            if offsets[tp] == ends.get(tp):
                ours[tp] = message
        if longer := ends.keys() - ours.keys():
            raise _other_data(min(longer).topic)
        starts = await found.cluster.start_offsets(ends)
        lasts = {tp: max(end - 1, starts[tp]) for tp, end in ends.items()}
        for record in [each async for each in read_between(found.cluster.connection, lasts, ends)]:
            message = ours[TopicPartition(record.topic, record.partition)]
            if (record.key, record.value) != (message.key, message.value):
                raise _other_data(record.topic)

    async def _check_settings(self, deployment: Deployment) -> None:
        """Raise `Failure` if a topic, perhaps made beforehand, is too small for the backup's messages."""
        lanes = await set_up_lanes(deployment, self.policy.lanes)
        needs = [(deployment.topic(role), need) for role, need in self._needs.items() if deployment.has(role)]
        needs += [(lane, self._needs.get(Route.REVIEW, 0)) for lane in lanes.values()]
        for topic, need in needs:
            if int(limit := topic.config["max.message.bytes"]) < need:
                raise Failure(
                    f"{topic.name} has max.message.bytes={limit}, which is too small for this backup. "
                    f"Set it to {need} or more, for example with kafka-configs.sh, and restore again."
                )


def _revoked(entry: Message, at: datetime) -> Message:
    """A reviewer's entry without her link, which may have been revoked since the backup."""
    try:
        reviewer = msgspec.json.decode(entry.value or b"", type=Reviewer)
    except (ValueError, RecursionError):
        return entry
    return Message(entry.key, msgspec.json.encode(reviewer.without_link(at)), entry.headers)


def _as_input(work: Message) -> tuple[str, Message]:
    """Choose the topic that will take a current work unchanged. Returns its role, and the message for it.

    That is the input where possible, so that the deployment can start anew from it. But conversion can have
    grown a record past the limit, and an earlier release may have accepted what this one refuses or converts.
    Those go to the forwarding topic with the lowest stamp, as in `policy apply`, so a repeat does no harm.
    """
    message = work if size_without_ours(work) <= MAX_RECORD_BYTES else Message(None, work.value, work.headers)
    with contextlib.suppress(Refusal):
        if (
            size_without_ours(message) <= MAX_RECORD_BYTES
            and parse_record(work.value or b"").body == work.value
        ):
            return WORKS, message
    return FORWARDING, stamped(message, LOWEST_STAMP)


def _chunks(messages: Iterator[_Placed]) -> Iterator[tuple[str, _ByPartition]]:
    """Gather a few MiB at a time, and yield each role's share by partition."""
    for first in messages:
        shares = defaultdict[str, _ByPartition](lambda: defaultdict(list))
        size = 0
        for role, tp, message in itertools.chain([first], messages):
            shares[role][tp.partition].append(message)
            size += size_of(message) + _MESSAGE_OVERHEAD_BYTES
            if size >= _CHUNK_BYTES:
                break
        yield from shares.items()


async def _ends(deployment: Deployment) -> Offsets:
    return await deployment.cluster.written_ends(deployment.partitions(*_COPIED))


def _other_data(topic: str) -> Failure:
    return Failure(
        f"{topic} has messages that are not from this backup, so nothing was written. {ANOTHER_PREFIX}"
    )
