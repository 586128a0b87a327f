"""The policy topic as workers and `policy apply` use it, so that every worker routes alike."""

import asyncio
import logging
import math
import time
from typing import NoReturn

from stream_app.errors import Failure
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from stream_app.policy.log import APPLIED, IF_LOST, INITIAL, REROUTED, REROUTING, PolicyLog, Rerouting
from stream_app.policy.model import Policy
from stream_app.topology import POLICY, Deployment

log = logging.getLogger(__name__)


class PolicyTopic(PolicyLog):
    """A reader and writer of a policy topic that exists. Several tasks may share it."""

    def __init__(self, deployment: Deployment) -> None:
        super().__init__(deployment.topology, deployment.topic(POLICY))
        self._deployment = deployment
        self._reading = asyncio.Lock()
        self._in_use: Policy | None = None
        self._asked_at = -math.inf

    async def stored(self) -> Policy | None:
        """Read the policy now in force, if any. This takes one request, unless the topic has grown."""
        if await self._follower.is_behind(self._deployment.cluster):
            async with self._reading:
                await self.refresh(self._deployment.cluster)
        return self.policy

    async def current(self, as_of: float = math.inf) -> Policy:
        """Return the policy for a worker to route by, as read after the monotonic time `as_of`.

        Logs each change once. Raises `Failure` if the topic has been emptied.
        """
        if self._in_use and self._asked_at > as_of:
            return self._in_use
        asked_at = time.monotonic()
        policy = await without_stray_cancellation(self.stored())
        if policy is None:
            raise Failure(f"{self._name} was emptied. {IF_LOST}")
        if self._in_use and self._in_use.id != policy.id:
            log.info("Routing by policy %s from now on, in place of %s.", policy.id, self._in_use.id)
        self._in_use = policy
        self._asked_at = asked_at
        return policy

    async def adopt(self, proposed: Policy) -> Policy:
        """Return the stored policy. If there is none yet, propose one first. The first proposal wins."""
        if await self.stored() is None:
            await self.append(Message(INITIAL, proposed.model_dump_json().encode()))
        return await self.current()

    async def change_to(self, policy: Policy) -> None:
        """Store a new policy. Every batch that is fetched afterwards is routed by it, or a later one."""
        if await self.stored() != policy:
            await self.append(Message(APPLIED, policy.model_dump_json().encode()), Message(REROUTING, b""))
            await self.stored()

    async def finish_rerouting(self) -> None:
        """Record that every work is routed by the policy that was last read, but not by any later one."""
        if self.rerouting is not Rerouting.FINISHED:
            await self.append(Message(REROUTED, b"%d" % len(self.history)))

    async def watch(self) -> NoReturn:
        """Raise `Failure` once the topic is deleted. `stored` would miss a new topic of the same length."""
        name = await self._deployment.until_deleted(POLICY)
        raise Failure(f"{name} was deleted. {IF_LOST}")

    async def append(self, *messages: Message) -> None:
        """Write messages to the topic."""
        async with publisher(self._deployment.cluster.connection, self._deployment.topic(POLICY)) as sender:
            await sender.publish((None, message) for message in messages)
