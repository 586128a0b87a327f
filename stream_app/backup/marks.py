"""The marks that a restore leaves on the policy topic. They say how far it got, and which run may write.

A restore writes without transactions, so Kafka cannot fence an earlier run. Each run therefore claims the
prefix, and the latest claim holds. A run checks its claim before every write, and a new run waits until the
one before it has let go, or has been silent for as long as a worker may be.
"""

import asyncio
import contextlib
import time
import uuid
from collections.abc import AsyncIterator, Callable
from enum import IntEnum
from typing import Final

from stream_app.errors import Denied, Failure
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from stream_app.topology import POLICY, Deployment, Topology

_SILENCE_SECONDS: Final = 10.0
_RELEASE_SECONDS: Final = 2.0
_POLL_SECONDS: Final = 0.1
_RUN_HEADER: Final = "metacan.run"

HALF_RESTORED: Final = (
    "This deployment is only partly restored. If `metacan-stream restore` is not running now, "
    "run it again with the same file to finish it."
)


class RestoreStage(IntEnum):
    """How far the restore of a prefix has got. It goes back only if a later run finds messages missing."""

    NONE = 0
    WRITING = 1
    ROUTING = 2
    FINISHED = 3


# Each mark's value is the backup's checksum. Readers of the policy pass over these keys.
_CLAIMED: Final = b"restore-claimed"
_RELEASED: Final = b"restore-released"
_WRITING: Final = b"restore-writing"
_WRITTEN: Final = b"restore-written"
_FINISHED: Final = b"restored"
_STAGES: Final = {
    _CLAIMED: RestoreStage.WRITING,
    _RELEASED: RestoreStage.WRITING,
    _WRITING: RestoreStage.WRITING,
    _WRITTEN: RestoreStage.ROUTING,
    _FINISHED: RestoreStage.FINISHED,
}


class RestoreMarks:
    """What the marks of one prefix said at the last `refresh`."""

    def __init__(self, topology: Topology) -> None:
        self._follower = Follower(topology.name(POLICY), self._forget)
        self._forget()

    def _forget(self) -> None:
        self.stage = RestoreStage.NONE
        self.checksum: str | None = None
        """That of the first backup to be restored here. The marks of any other do not count."""
        self.claims: list[bytes | None] = []
        """The runs that have claimed the prefix, in their order."""
        self.released: set[bytes | None] = set()

    async def refresh(self, cluster: Cluster) -> None:
        """Read the marks that are new."""
        async for record in self._follower.read(cluster):
            if record.key not in _STAGES:
                continue
            checksum = (record.value or b"").decode(errors="replace")
            self.checksum = self.checksum or checksum
            if checksum != self.checksum:
                continue
            stage = _STAGES[record.key]
            self.stage = stage if record.key == _WRITING else max(self.stage, stage)
            run = dict(record.headers).get(_RUN_HEADER)
            if record.key == _CLAIMED:
                self.claims.append(run)
            elif record.key != _WRITING:
                self.released.add(run)

    async def is_unfinished(self, cluster: Cluster) -> bool:
        """Whether a restore has begun here and not finished, as far as we have the right to tell."""
        with contextlib.suppress(Denied):
            await self.refresh(cluster)
        return self.stage in (RestoreStage.WRITING, RestoreStage.ROUTING)


class Claim:
    """One run's right to write a backup to a prefix."""

    def __init__(self, deployment: Deployment, checksum: str) -> None:
        self._deployment = deployment
        self._checksum = checksum
        self._run = uuid.uuid4().hex.encode()
        self.marks = RestoreMarks(deployment.topology)

    @contextlib.asynccontextmanager
    async def held(self, on_wait: Callable[[], None]) -> AsyncIterator[None]:
        """Hold the prefix while the block writes. If the block succeeds, the backup is marked as written."""
        await self._mark(_CLAIMED)
        await self._wait_for_earlier_runs(on_wait)
        try:
            yield
        except BaseException:
            with contextlib.suppress(Failure, TimeoutError):  # This only spares the next run its wait.
                async with asyncio.timeout(_RELEASE_SECONDS):
                    await self._mark(_RELEASED)
            raise
        await self._mark(_WRITTEN)

    async def check(self) -> None:
        """Raise `Failure` if another run has claimed the prefix."""
        await self.marks.refresh(self._deployment.cluster)
        if self.marks.checksum != self._checksum:
            raise another_backup(self._deployment.topology)
        if self.marks.claims[-1] != self._run:
            raise Failure("Another `restore` of this backup has taken over, and it finishes the work.")

    async def before_writing(self) -> None:
        """Check the claim, and see to it that the deployment does not pass for whole meanwhile."""
        await self.check()
        if self.marks.stage is not RestoreStage.WRITING:
            await self._mark(_WRITING)

    async def finish(self) -> None:
        """Mark the deployment as whole."""
        await self._mark(_FINISHED)

    async def _wait_for_earlier_runs(self, on_wait: Callable[[], None]) -> None:
        deadline = time.monotonic() + _SILENCE_SECONDS
        await self.check()
        if self._is_contested():
            on_wait()
        while self._is_contested() and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            await self.check()

    def _is_contested(self) -> bool:
        """Whether the run before this one may still write. That run has waited for any earlier ones."""
        return not self.marks.released.issuperset(self.marks.claims[-2:-1])

    async def _mark(self, key: bytes) -> None:
        mark = Message(key, self._checksum.encode(), [(_RUN_HEADER, self._run)])
        async with publisher(self._deployment.cluster.connection, self._deployment.topic(POLICY)) as sender:
            await sender.publish([(None, mark)])


def another_backup(topology: Topology) -> Failure:
    """The error for a prefix that belongs to the restore of a different file."""
    return Failure(
        f"Another backup was restored under the prefix {topology.prefix}, so nothing was written. "
        "Choose another --prefix, or delete that deployment's topics."
    )
