"""The desk of one server: it keeps the tokens, the answers and the tasks current, and saves verdicts."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any, Final

import msgspec

from stream_app.accuracy.topic import SampleReader
from stream_app.catalog.live import LiveCatalog
from stream_app.errors import Denied, Failure, Unavailable
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.writing import Publisher, publisher
from stream_app.messages import Message
from stream_app.review.page.answers import Answers
from stream_app.review.page.queues import Queues
from stream_app.review.page.reviewers import Reviewer, Reviewers
from stream_app.review.page.sharing import Sharing
from stream_app.review.page.tasks import Tasks
from stream_app.stats.live import Connect
from stream_app.stats.pace import Pace
from stream_app.topology import BALLOTS, VERDICTS, Deployment, Topology
from stream_app.verdicts.log import VerdictLog
from stream_app.verdicts.verdict import Verdict

log = logging.getLogger(__name__)

STALE_SECONDS: Final = 10  # Older tokens admit nobody, or a server that is cut off would miss a revocation.
SAVE_SECONDS: Final = 8

_PATIENCE_SECONDS: Final = 2
_DENIED_SECONDS: Final = 10


class Desk:
    """All that the review page's routes need. Only the reviewers are read until there is one."""

    def __init__(self, connect: Connect, topology: Topology, catalog: LiveCatalog | None) -> None:
        self._connect, self._topology = connect, topology
        self._reviewers, self._queues = Reviewers(topology), Queues(topology)
        self._samples: SampleReader | None = None
        self.answers = Answers()
        self._verdicts = VerdictLog(topology, self.answers.clear)
        self.tasks, self.sharing = Tasks(self.answers, self._queues.entries, catalog), Sharing(self.answers)
        self._access, self._work = _Copy(self._read_access), _Copy(self._read_work)
        self._publisher: Publisher | None = None
        self._publishing, self._opening = contextlib.AsyncExitStack(), asyncio.Lock()
        self._logged = ""

    def is_loading(self) -> bool:
        """Whether the tokens have yet to be read, though we have the right to."""
        return self._access.read_at == -math.inf and not isinstance(self._access.problem, Denied)

    @property
    def problem(self) -> str | None:
        """Why reviewers cannot work now, if they cannot."""
        for copy in (self._access, self._work) if self._reviewers.entries else (self._access,):
            if problem := copy.why_stale():
                self._log_once(copy.problem)
                return problem
        return None

    async def keep_current(self) -> None:
        """Refresh every second, and sooner when asked, until cancelled."""
        async with self._publishing, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._access.keep_current())
            await self._access.until(lambda: bool(self._reviewers.entries))
            await self._work.keep_current()

    async def reviewer(self, token: str, *, may_ask_kafka: Callable[[], bool]) -> Reviewer | None:
        """Find whose token this is. An unknown one may be brand new. Raises `Unavailable`."""
        if self._reviewers.with_token(token) is None and may_ask_kafka():
            await self._access.refreshed()
        if problem := self._access.why_stale():
            self._log_once(self._access.problem)
            raise Unavailable(problem)
        return self._reviewers.with_token(token)

    async def ready(self, *, fresh: bool = False) -> None:
        """Raise `Unavailable` unless the answers and the tasks are current. With `fresh`, read them first."""
        if fresh or self._work.why_stale():
            await self._work.refreshed()
        if problem := self._work.why_stale():
            self._log_once(self._work.problem)
            raise Unavailable(problem)

    async def save(self, verdict: Verdict) -> None:
        """Return once Kafka has a verdict that the agent will accept. Raises `Refusal` or `Unavailable`."""
        self.answers.check(verdict)
        key, sender = verdict.id.encode(), None
        try:
            async with asyncio.timeout(SAVE_SECONDS):
                sender = await self._open_publisher()
                await without_stray_cancellation(
                    sender.publish([(key, Message(key, msgspec.json.encode(verdict)))])
                )
        except (Failure, TimeoutError) as error:
            await self._close_publisher(sender)  # After an error an idempotent producer may never recover.
            self._log_once(error)
            raise Unavailable("Kafka did not take the verdict. Send it again.") from None
        self.answers.take(verdict)
        self._logged = ""  # The next outage is news.

    def _log_once(self, cause: Exception | None) -> None:
        """The cause is for the operator. A server on which nobody reviews says nothing."""
        if cause and (text := str(cause) or "Kafka does not answer.") != self._logged:
            self._logged = text
            log.warning("Reviewers cannot work. %s", text)

    async def _open_publisher(self) -> Publisher:
        async with self._opening:
            if (topic := self._verdicts.topic) is None:
                raise Denied(f"{self._topology.name(VERDICTS)} is missing. `metacan-stream run` creates it.")
            if self._publisher is None:
                async with self._connect() as deployment:
                    opened = publisher(deployment.cluster.connection, topic)
                    self._publisher = await self._publishing.enter_async_context(opened)
            return self._publisher

    async def _close_publisher(self, failed: Publisher | None) -> None:
        async with self._opening:
            if failed and failed is self._publisher:
                self._publisher = None
                await self._publishing.aclose()

    async def _read_access(self) -> None:
        async with self._connect() as deployment:
            await self._reviewers.refresh(deployment.cluster)

    async def _read_work(self) -> None:
        async with self._connect() as deployment:
            await self._read_verdicts(deployment)
            await self._queues.refresh(deployment.cluster)
            self._samples = self._samples or SampleReader(deployment)
            self.tasks.samples = await self._samples.read()

    async def _read_verdicts(self, deployment: Deployment) -> None:
        for ballots in (await deployment.cluster.topics([self._topology.name(BALLOTS)])).values():
            self.answers.max_row_bytes = ballots.max_message_bytes
        async for logged in self._verdicts.read(deployment.cluster):
            self.answers.take(logged.verdict)


class _Copy:
    """Something that is read from Kafka again and again, and how old it is."""

    def __init__(self, read: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._read, self._pace = read, Pace()
        self.read_at = -math.inf
        self.problem: Failure | None = None

    def why_stale(self) -> str | None:
        """For anyone to read, so it says nothing about the cluster."""
        if time.monotonic() - self.read_at < STALE_SECONDS:
            return None
        if isinstance(self.problem, Denied):
            return "This server lacks a right in Kafka that the review page needs."
        is_loading = self.read_at == -math.inf and not self.problem
        return (
            "The reviewers and their answers are still loading." if is_loading else "Kafka does not answer."
        )

    async def until(self, condition: Callable[[], bool]) -> None:
        await self._pace.until(condition)

    async def refreshed(self) -> None:
        """Wait a little for a read that begins after this call."""
        now = time.monotonic()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self.until(lambda: self.read_at >= now)

    async def keep_current(self) -> None:
        async for _ in self._pace.rounds():
            began = time.monotonic()
            try:
                await without_stray_cancellation(self._read())
            except Failure as problem:
                self.problem = problem
                await asyncio.sleep(_DENIED_SECONDS if isinstance(problem, Denied) else 0)
            else:
                self.read_at, self.problem = began, None
