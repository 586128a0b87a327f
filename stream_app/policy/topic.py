"""The topic that stores a deployment's policy, so that every worker routes alike.

Its first message is the policy that the first `run` proposed. Each later one is a policy that was applied,
and the last one is in force. A mark follows each change, and another once the known works are routed by it.
"""

import contextlib
import logging
import math
import time
from enum import Enum, auto
from typing import Final, NoReturn

from aiokafka import TopicPartition

from stream_app.errors import Denied, Failure
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.reading import read_between
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from stream_app.policy.model import Policy
from stream_app.topology import POLICY, Deployment, Topology, look_up
from stream_app.triage.lanes import lanes_of

log = logging.getLogger(__name__)

_INITIAL: Final = b"initial"  # Only the first message with this key counts, as two first runs can race.
_APPLIED: Final = b"applied"
_REROUTING: Final = b"rerouting"
_REROUTED: Final = b"rerouted"  # Its value is the number of the change that is finished.

IF_LOST: Final = (
    "Give the same policy again with `run --policy FILE`, where FILE may be a backup. "
    "Or route every work by another with `policy apply FILE`."
)
HALF_APPLIED: Final = (
    "A `policy apply` has not finished, so some works are still routed by an earlier policy. "
    "If it is not running now, `metacan-stream run --once` finishes it."
)


class Rerouting(Enum):
    """Whether the known works have been routed by the policy in force."""

    FINISHED = auto()
    UNFINISHED = auto()
    UNKNOWN = auto()
    """The change was stored without marks, so only the routes can tell."""


class PolicyTopic:
    """A reader and writer of the policy topic, which remembers the last policy that it read."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._cluster, self._topic = (
            deployment,
            deployment.cluster,
            deployment.topic(POLICY),
        )
        self._partition = TopicPartition(self._topic.name, 0)
        self._end = 0
        self._policy: Policy | None = None
        self._in_use: Policy | None = None
        self._asked_at = -math.inf
        self.history: list[bytes] = []
        """Each policy that had been in force by the last read, as JSON."""
        self.rerouting = Rerouting.FINISHED
        """As of the last read."""

    @property
    def changes(self) -> int:
        """How often the policy had changed at the last read. A change and its undoing count as two."""
        return len(self.history)

    async def stored(self) -> Policy | None:
        """Read the policy now in force, if any. This takes one request, unless the topic has grown."""
        end = (await self._cluster.written_ends([self._partition]))[self._partition]
        if end != self._end:
            await self._read_to(end)
        return self._policy

    async def current(self, as_of: float = math.inf) -> Policy:
        """Return the policy for a worker to route by, as read after the monotonic time `as_of`.

        Logs each change once. Raises `Failure` if the topic has been emptied.
        """
        if self._in_use and self._asked_at > as_of:
            return self._in_use
        asked_at = time.monotonic()
        policy = await without_stray_cancellation(self.stored())
        if policy is None:
            raise Failure(f"{self._topic.name} was emptied. {IF_LOST}")
        if self._in_use and self._in_use.id != policy.id:
            log.info("Routing by policy %s from now on, in place of %s.", policy.id, self._in_use.id)
        self._in_use, self._asked_at = policy, asked_at
        return policy

    async def adopt(self, proposed: Policy) -> Policy:
        """Return the stored policy. If there is none yet, propose one first. The first proposal wins."""
        if await self.stored() is None:
            await self._append(Message(_INITIAL, proposed.model_dump_json().encode()))
        return await self.current()

    async def change_to(self, policy: Policy) -> None:
        """Store a new policy. Every batch that a worker fetches afterwards meets it, or a later one."""
        if await self.stored() != policy:
            await self._append(Message(_APPLIED, policy.model_dump_json().encode()), Message(_REROUTING, b""))
            await self.stored()

    async def mark_rerouted(self) -> None:
        """Note that every work is routed by the policy that was last read, whatever has come since."""
        if self.rerouting is not Rerouting.FINISHED:
            await self._append(Message(_REROUTED, b"%d" % self.changes))

    async def watch(self) -> NoReturn:
        """Raise `Failure` once the topic is deleted. `stored` would miss a new topic of the same length."""
        name = await self._deployment.until_deleted(POLICY)
        raise Failure(f"{name} was deleted. {IF_LOST}")

    async def _append(self, *messages: Message) -> None:
        async with publisher(self._cluster.connection, self._topic) as sender:
            await sender.publish((None, message) for message in messages)

    async def _read_to(self, end: int) -> None:
        starts = await self._cluster.start_offsets([self._partition])
        latest, history = None, []
        rerouting = Rerouting.FINISHED
        async for entry in read_between(self._cluster.connection, starts, {self._partition: end}):
            if (entry.key == _APPLIED or (entry.key == _INITIAL and not latest)) and entry.value != latest:
                history.append((latest := entry.value) or b"")
                rerouting = Rerouting.UNKNOWN if entry.key == _APPLIED else Rerouting.FINISHED
            elif entry.key == _REROUTING:
                rerouting = Rerouting.UNFINISHED
            elif entry.key == _REROUTED and entry.value == b"%d" % len(history):
                rerouting = Rerouting.FINISHED
        policy = decode_policy(latest, self._topic.name) if latest else None
        self._policy, self._end, self.history = policy, end, history
        self.rerouting = rerouting


def decode_policy(stored: bytes | str, source: str) -> Policy:
    """Decode a policy that was stored as JSON in `source`. Raises `Failure` if this release cannot."""
    try:
        policy = Policy.model_validate_json(stored)
        lanes_of(policy)
    except ValueError:
        raise Failure(
            f"{source} holds a policy that this release cannot read. Upgrade metacan-stream."
        ) from None
    return policy


async def _existing(cluster: Cluster, topology: Topology) -> PolicyTopic | None:
    """Find the policy topic of a deployment that may not exist. This creates no topic."""
    found = await look_up(cluster, topology, POLICY)
    return PolicyTopic(found) if found.has(POLICY) else None


async def stored_policy(cluster: Cluster, topology: Topology) -> Policy | None:
    """Read the policy in force, if there is one."""
    policies = await _existing(cluster, topology)
    return await policies.stored() if policies else None


async def is_half_applied(cluster: Cluster, topology: Topology) -> bool:
    """Whether a `policy apply` is running or was left unfinished, as far as we have the right to tell."""
    with contextlib.suppress(Denied):
        if policies := await _existing(cluster, topology):
            await policies.stored()
            return policies.rerouting is Rerouting.UNFINISHED
    return False


async def policy_with_id(cluster: Cluster, topology: Topology, policy_id: str) -> Policy | None:
    """Find a policy that a deployment has or once had. Returns None if we may not or cannot read it."""
    if policy_id == Policy().id:
        return Policy()
    with contextlib.suppress(Failure):
        if topic := await _existing(cluster, topology):
            await topic.stored()
            for stored in reversed(topic.history):
                with contextlib.suppress(ValueError):
                    if (policy := Policy.model_validate_json(stored)).id == policy_id:
                        return policy
    return None
