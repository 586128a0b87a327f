"""What can be asked of a command's workers, whether they run in this process, in another, or in several."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import Final, Protocol, cast

import msgspec
from msgspec.structs import replace

from stream_app.runtime.child import Job
from stream_app.runtime.link import Link
from stream_app.runtime.parent import Child

_NOT_READY_SECONDS: Final = 3
_STUCK_SECONDS: Final = 15  # By now Kafka has given the worker's partitions away.
_MAX_DEATHS_IN_A_ROW: Final = 5
_CHILD_PATIENCE_SECONDS: Final = 0.25

Keys = Sequence[tuple[str, bytes]]
"""For each row that is wanted, its table and its key."""
Rows = list[bytes | None] | None
"""For each key, its committed value if it has one. None unless the partition is ours and restored."""


class Health(msgspec.Struct, frozen=True):
    """The state of a command's workers at one moment. The defaults describe a command that has none."""

    not_ready: str | None = None
    """Why `/readyz` fails."""
    unhealthy: str | None = None
    """Why `/healthz` fails."""
    is_silent: bool = False
    """Whether a worker has stopped answering, so that the rest is what it last said."""
    has_run: bool = False
    resolves_verdicts: bool = False
    """False where the worker lacks a right that its verdict agent needs."""
    partitions: Sequence[int] = ()
    owners: Mapping[int, str] | None = None
    """The URL of each partition's owner, if it serves HTTP. None while partitions are being assigned."""
    workers: int = 0
    pids: Sequence[int] = ()
    retries: int = 0
    restarts: int = 0


class Workers(Protocol):
    """One worker or several. Neither method waits for long, whatever state they are in."""

    async def health(self) -> Health:
        """Report how the workers are."""

    async def rows(self, partition: int, keys: Keys) -> Rows:
        """Read rows of one partition, all as of the same commit."""


STARTING: Final = Health(not_ready="The worker is starting.", workers=1)


class LinkedWorkers:
    """The workers at the other end of a link, which get `patience` seconds to answer a question."""

    def __init__(self, link: Link, patience: float) -> None:
        self._link = link
        self._patience = patience
        self._question = link.call("health")
        self._asked_at = time.monotonic()
        self.latest = STARTING

    async def health(self) -> Health:
        """Ask, or share the question that is under way. With no answer, go by the latest and its age."""
        if self._question.done():
            self.latest = self._question.result()
            self._question = self._link.call("health")
            self._asked_at = time.monotonic()
        question = self._question
        await asyncio.wait([question], timeout=self._asked_at + self._patience - time.monotonic())
        if question.done():
            self.latest = question.result()
        silence = time.monotonic() - self._asked_at
        if question.done() or self.latest is STARTING or silence < _NOT_READY_SECONDS:
            return self.latest
        problem = f"The worker's process has not answered for {silence:.0f} s."
        return replace(
            self.latest,
            not_ready=problem,
            unhealthy=problem if silence > _STUCK_SECONDS else None,
            is_silent=True,
        )

    async def rows(self, partition: int, keys: Keys) -> Rows:
        """Ask for rows. No answer in time counts as a partition that cannot be read just now."""
        try:
            async with asyncio.timeout(self._patience):
                return cast(Rows, await self._link.call("rows", partition, keys))
        except TimeoutError:
            return None


class ChildWorker:
    """One worker in a child process, through all its restarts. `child` keeps it running."""

    def __init__(self, name: str, job: Job) -> None:
        self.child = Child(name, job, self._talk, log_prefix=f"{name}: ")
        self._linked: LinkedWorkers | None = None
        self._earlier_retries = 0

    async def health(self) -> Health:
        """Report how the worker is. One that keeps dying is unhealthy until it has got through its start."""
        linked = self._linked
        found = await linked.health() if linked else STARTING
        if linked is not self._linked:  # It died meanwhile.
            found = STARTING
        if not found.has_run and (deaths := self.child.deaths_in_a_row) >= _MAX_DEATHS_IN_A_ROW:
            problem = f"Its process has died {deaths} times in a row. The log says how."
            found = replace(found, not_ready=problem, unhealthy=problem)
        return replace(
            found,
            not_ready=found.not_ready and self.child.log_prefix + found.not_ready,
            unhealthy=found.unhealthy and self.child.log_prefix + found.unhealthy,
            retries=self._earlier_retries + found.retries,
            restarts=self.child.restarts,
        )

    async def rows(self, partition: int, keys: Keys) -> Rows:
        """Read rows, if the worker last said that it owns the partition."""
        if self._linked and partition in self._linked.latest.partitions:
            return await self._linked.rows(partition, keys)
        return None

    async def _talk(self, link: Link) -> None:
        linked = self._linked = LinkedWorkers(link, _CHILD_PATIENCE_SECONDS)
        try:
            await link.read_replies()
        finally:
            self._linked = None
            self._earlier_retries = self._earlier_retries + linked.latest.retries


class SeveralWorkers:
    """Several workers as one, which is ready or healthy only if each of them is."""

    def __init__(self, workers: Sequence[Workers]) -> None:
        self._workers = workers

    async def health(self) -> Health:
        """Ask every worker, and add the answers up."""
        found = await asyncio.gather(*(worker.health() for worker in self._workers))
        return Health(
            not_ready=next((each.not_ready for each in found if each.not_ready), None),
            unhealthy=next((each.unhealthy for each in found if each.unhealthy), None),
            is_silent=any(each.is_silent for each in found),
            has_run=all(each.has_run for each in found),
            resolves_verdicts=any(each.resolves_verdicts for each in found),
            partitions=sorted({number for each in found for number in each.partitions}),
            owners=next((each.owners for each in found if not each.not_ready), None),
            workers=len(found),
            pids=[pid for each in found for pid in each.pids],
            retries=sum(each.retries for each in found),
            restarts=sum(each.restarts for each in found),
        )

    async def rows(self, partition: int, keys: Keys) -> Rows:
        """Read rows from the worker that owns the partition. Two claim it while a replaced one is paused."""
        found = await asyncio.gather(*(worker.rows(partition, keys) for worker in self._workers))
        return next(filter(None, found), None)
