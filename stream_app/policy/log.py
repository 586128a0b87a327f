"""Reading the policy topic: the policy in force, the earlier ones, and whether a change is unfinished.

The first message is the policy that the first `run` proposed. Each later policy was applied, and the last one
is in force. A `rerouting` message follows each change, and a `rerouted` one once every work is routed by it.
"""

import contextlib
import functools
from enum import Enum, auto
from typing import Final

from stream_app.errors import Denied, Failure
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.following import Follower
from stream_app.messages import KafkaRecord
from stream_app.policy.model import Policy
from stream_app.policy.restores import RestoreStatus
from stream_app.topology import POLICY, Topology

INITIAL: Final = b"initial"  # Only the first message with this key counts, as two first runs can race.
APPLIED: Final = b"applied"
REROUTING: Final = b"rerouting"
REROUTED: Final = b"rerouted"  # Its value is the number of the change that is finished.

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
    """No `rerouting` message follows the change, so only the routes can tell."""


class PolicyLog:
    """What the policy topic said at the last refresh. A missing topic has no policy."""

    def __init__(self, topology: Topology, topic: TopicInfo | None = None) -> None:
        self._name = topology.name(POLICY)
        self._follower = Follower(topic or self._name, self._clear)
        self._clear()

    def _clear(self) -> None:
        self.history: list[bytes] = []
        """Each policy that has been in force, as JSON. A change and its undoing are both here."""
        self.rerouting = Rerouting.FINISHED
        self.restore = RestoreStatus()

    @property
    def policy(self) -> Policy | None:
        """The policy in force, if any. Raises `Failure` if this release cannot read it."""
        return decode_policy(self.history[-1], self._name) if self.history else None

    @property
    def is_half_applied(self) -> bool:
        """Whether a `policy apply` is running, or was left unfinished."""
        return self.rerouting is Rerouting.UNFINISHED

    async def refresh(self, cluster: Cluster) -> None:
        """Read what is new."""
        async for record in self._follower.read(cluster):
            self._apply(record)
            self.restore.apply(record)

    async def refresh_if_allowed(self, cluster: Cluster) -> None:
        """Like `refresh`, for a reader whose ACLs need not cover the policy."""
        with contextlib.suppress(Denied):
            await self.refresh(cluster)

    def _apply(self, record: KafkaRecord) -> None:
        is_policy = record.key == APPLIED or (record.key == INITIAL and not self.history)
        if is_policy and record.value and [record.value] != self.history[-1:]:
            self.history.append(record.value)
            self.rerouting = Rerouting.UNKNOWN if record.key == APPLIED else Rerouting.FINISHED
        elif record.key == REROUTING:
            self.rerouting = Rerouting.UNFINISHED
        elif record.key == REROUTED and record.value == b"%d" % len(self.history):
            self.rerouting = Rerouting.FINISHED


@functools.lru_cache(maxsize=8)  # A worker asks for the policy at each batch.
def decode_policy(stored: bytes | str, source: str) -> Policy:
    """Decode a policy that was stored as JSON in `source`. Raises `Failure` if this release cannot."""
    try:
        return Policy.model_validate_json(stored)
    except ValueError:
        raise Failure(
            f"{source} holds a policy that this release cannot read. Upgrade metacan-stream."
        ) from None


async def policy_log(cluster: Cluster, topology: Topology) -> PolicyLog:
    """Read the policy topic once. It seems empty if our ACLs do not cover it."""
    found = PolicyLog(topology)
    await found.refresh_if_allowed(cluster)
    return found


async def stored_policy(cluster: Cluster, topology: Topology) -> Policy | None:
    """Read the policy in force, if there is one. Raises `Denied` if an ACL is missing."""
    found = PolicyLog(topology)
    await found.refresh(cluster)
    return found.policy


async def policy_with_id(cluster: Cluster, topology: Topology, policy_id: str) -> Policy | None:
    """Find a policy that a deployment has or once had. Returns None if we may not or cannot read it."""
    if policy_id == Policy().id:
        return Policy()
    with contextlib.suppress(Failure):
        for stored in reversed((await policy_log(cluster, topology)).history):
            with contextlib.suppress(ValueError):
                policy = Policy.model_validate_json(stored)
                if policy.id == policy_id:
                    return policy
    return None
