"""The health of workers that run in other processes, and of several workers taken together."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from typing import Final, NoReturn

from msgspec.structs import replace

from stream_app.errors import Failure
from stream_app.runtime.child import Child, Job, Link
from stream_app.web.health import Health, Workers

_NOT_READY_SECONDS: Final = 3
_STUCK_SECONDS: Final = 15  # By now Kafka has given the worker's partitions away.
_MAX_DEATHS_IN_A_ROW: Final = 5
_CHILD_TIMEOUT_SECONDS: Final = 0.25
_POLL_SECONDS: Final = 1.0

STARTING: Final = Health(not_ready="The worker is starting.", workers=1)


async def fail_if_stuck(workers: Workers) -> NoReturn:
    """Wait until the workers' health check fails, and raise `Failure` with the reason."""
    while not (fault := (await workers.health()).unhealthy):
        await asyncio.sleep(_POLL_SECONDS)
    raise Failure(fault)


async def report_health(workers: Workers, link: Link) -> None:
    """Answer each health request that a `LinkedWorkers` sends over the link, until it closes."""
    async for _ in link.received():
        link.send(await workers.health())


class LinkedWorkers:
    """A proxy for the health of workers in another process, which get `timeout` seconds to answer.

    At most one request is unanswered at a time, so its age is the time for which they have been silent.
    """

    def __init__(self, link: Link, timeout: float) -> None:
        self._link = link
        self._timeout = timeout
        self._answered = asyncio.Event()
        self.latest = STARTING
        self._ask()

    async def read_answers(self) -> None:
        """Receive the answers until the link closes. `health` needs this to be running."""
        async for health in self._link.received():
            self.latest = health
            self._answered.set()

    async def health(self) -> Health:
        """Report how the workers are. If they do not answer in time, use their last answer and its age."""
        if self._answered.is_set():
            self._ask()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._asked_at + self._timeout - time.monotonic()):
                await self._answered.wait()
        silence = time.monotonic() - self._asked_at
        if self._answered.is_set() or self.latest is STARTING or silence < _NOT_READY_SECONDS:
            return self.latest
        problem = f"The worker's process has not answered for {silence:.0f} s."
        unhealthy = problem if silence > _STUCK_SECONDS else None
        return replace(self.latest, not_ready=problem, unhealthy=unhealthy, is_silent=True)

    def _ask(self) -> None:
        self._answered.clear()
        self._asked_at = time.monotonic()
        self._link.send(None)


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
        deaths = self.child.deaths_in_a_row
        if not found.has_run and deaths >= _MAX_DEATHS_IN_A_ROW:
            problem = f"Its process has died {deaths} times in a row. The log says how."
            found = replace(found, not_ready=problem, unhealthy=problem)
        return replace(
            found,
            not_ready=found.not_ready and self.child.log_prefix + found.not_ready,
            unhealthy=found.unhealthy and self.child.log_prefix + found.unhealthy,
            retries=self._earlier_retries + found.retries,
            restarts=self.child.restarts,
        )

    async def _talk(self, link: Link) -> None:
        linked = self._linked = LinkedWorkers(link, _CHILD_TIMEOUT_SECONDS)
        try:
            await linked.read_answers()
        finally:
            self._linked = None
            self._earlier_retries += linked.latest.retries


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
            partitions=sorted({number for each in found for number in each.partitions}),
            workers=len(found),
            pids=[pid for each in found for pid in each.pids],
            retries=sum(each.retries for each in found),
            restarts=sum(each.restarts for each in found),
        )
