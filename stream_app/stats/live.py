"""The stats tables as a server holds them: loaded once, and then refreshed every second."""

import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Final, NamedTuple

from stream_app.errors import Unavailable
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.stats.pace import Pace
from stream_app.stats.reader import ChangelogReader, changelog_reader
from stream_app.stats.totals import Marks
from stream_app.topology import INSTITUTIONS, VENUES, Deployment, Topology

log = logging.getLogger(__name__)

_POLICY_SECONDS: Final = 3.0

Connect = Callable[[], contextlib.AbstractAsyncContextManager[Deployment]]


class PolicyState(NamedTuple):
    """What the figures need to know of the policy in force."""

    marks: Marks
    """Its lanes."""
    is_unfinished: bool
    """Whether some works are still routed by an earlier policy."""
    is_half_restored: bool = False
    """Whether a restore, whose marks are on the same topic, has not finished."""


ReadPolicy = Callable[[Cluster, Topology], Awaitable[PolicyState]]


class LiveStats:
    """A `ChangelogReader` of all the stats tables that is kept current, for a server to answer from."""

    def __init__(self, connect: Connect, read_policy: ReadPolicy, *, reports_outages: bool) -> None:
        """Leave `reports_outages` off where a worker of the same command logs them."""
        self._connect, self._level = connect, logging.WARNING if reports_outages else logging.DEBUG
        self._read_policy = read_policy
        self._policy_due = -math.inf
        self._pace = Pace()
        self.reader: ChangelogReader | None = None
        """None until the tables have been loaded."""
        self.policy = PolicyState({}, is_unfinished=False)
        """As of a few seconds ago."""
        self.problem: str | None = None
        """Why the latest refresh failed, if it did."""

    async def no_older_than(self, seconds: float) -> None:
        """Wait until the tables are at most this old, asking for a refresh if needed. There is no timeout."""
        since = time.monotonic() - seconds
        await self._pace.until(lambda: self.reader is not None and (self.reader.refreshed_at or 0) >= since)

    async def keep_current(self) -> None:
        """Refresh every second, and sooner when asked, until cancelled."""
        async with contextlib.AsyncExitStack() as stack:
            deployment: Deployment | None = None
            reader: ChangelogReader | None = None
            async for _ in self._pace.rounds():
                try:
                    deployment = deployment or await stack.enter_async_context(self._connect())
                    reader = reader or await stack.enter_async_context(
                        changelog_reader(deployment, VENUES, INSTITUTIONS)
                    )
                    await without_stray_cancellation(reader.refresh())
                    await without_stray_cancellation(self._refresh_policy(deployment))
                except Unavailable as problem:
                    if not self.problem:
                        log.log(self._level, "The figures are not being refreshed. %s", problem)
                    self.problem = str(problem)
                else:
                    if self.problem:
                        log.log(min(self._level, logging.INFO), "The figures are current again.")
                    self.reader, self.problem = reader, None

    async def _refresh_policy(self, deployment: Deployment) -> None:
        if self.policy.is_half_restored or time.monotonic() > self._policy_due:
            self.policy = await self._read_policy(deployment.cluster, deployment.topology)
            self._policy_due = time.monotonic() + _POLICY_SECONDS
