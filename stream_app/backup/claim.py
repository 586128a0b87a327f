"""The claim that gives one run of `restore` the right to write to a prefix.

A restore writes without transactions, so Kafka cannot fence an earlier run. Each run therefore claims the
prefix on the policy topic, and the latest claim holds. A run checks its claim before every write. A new run
waits until the one before it has released its claim, or has been silent for as long as a worker may be.
A run that is suspended for longer in the middle of a write can repeat one chunk of messages when it wakes.
"""

import asyncio
import contextlib
import operator
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Final

from stream_app.errors import Failure
from stream_app.kafka.polling import poll
from stream_app.messages import Message
from stream_app.policy import restores
from stream_app.policy.restores import RestoreStage, RestoreStatus
from stream_app.policy.topic import PolicyTopic
from stream_app.topology import Deployment, Topology

ANOTHER_PREFIX: Final = "Choose another --prefix, or delete that deployment with `metacan-stream destroy`."

_SILENCE_SECONDS: Final = 10.0
_RELEASE_SECONDS: Final = 2.0


class Claim:
    """One run's right to write a backup to a prefix."""

    def __init__(self, deployment: Deployment, checksum: str) -> None:
        self._deployment = deployment
        self._checksum = checksum
        self._run = uuid.uuid4().hex.encode()
        self._topic = PolicyTopic(deployment)

    @property
    def status(self) -> RestoreStatus:
        """How far the restore had got at the last `check`."""
        return self._topic.restore

    @contextlib.asynccontextmanager
    async def held(self, on_wait: Callable[[], None]) -> AsyncIterator[None]:
        """Hold the prefix while the block writes. If the block succeeds, the backup counts as written."""
        await self._announce(restores.CLAIMED)
        await self._wait_for_earlier_runs(on_wait)
        try:
            yield
        except BaseException:
            with contextlib.suppress(Failure, TimeoutError):  # This only spares the next run its wait.
                async with asyncio.timeout(_RELEASE_SECONDS):
                    await self._announce(restores.RELEASED)
            raise
        await self._announce(restores.WRITTEN)

    async def check(self) -> None:
        """Raise `Failure` if another run has claimed the prefix."""
        await self._topic.refresh(self._deployment.cluster)
        if self.status.checksum != self._checksum:
            raise another_backup(self._deployment.topology)
        if self.status.claims[-1] != self._run:
            raise Failure("Another `restore` of this backup has taken over, and it finishes the work.")

    async def before_writing(self) -> None:
        """Check the claim, and make sure that other commands see the restore as unfinished."""
        await self.check()
        if self.status.stage is not RestoreStage.WRITING:
            await self._announce(restores.WRITING)

    async def finish(self) -> None:
        """Write to the policy topic that the restore has finished."""
        await self._announce(restores.FINISHED)

    async def _wait_for_earlier_runs(self, on_wait: Callable[[], None]) -> None:
        if await self._is_contested():
            on_wait()
            await poll(self._is_contested, until=operator.not_, seconds=_SILENCE_SECONDS, interval=0.1)

    async def _is_contested(self) -> bool:
        """Whether the run before this one may still write. That run has waited for any earlier ones."""
        await self.check()
        return not self.status.released.issuperset(self.status.claims[-2:-1])

    async def _announce(self, key: bytes) -> None:
        await self._topic.append(Message(key, self._checksum.encode(), [(restores.RUN_HEADER, self._run)]))


def another_backup(topology: Topology) -> Failure:
    """The error for a prefix that belongs to the restore of a different file."""
    return Failure(
        f"Another backup was restored under the prefix {topology.prefix}, so nothing was written. "
        + ANOTHER_PREFIX
    )
