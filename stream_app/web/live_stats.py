"""The stats tables, the harvests and the state of the policy, as a server holds them."""

import logging
import math
import time
from typing import Final

from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.errors import Failure, Unavailable
from stream_app.harvests.reader import Harvests
from stream_app.kafka.live_view import LiveView, is_outage
from stream_app.policy.lanes import lane_ids_of
from stream_app.policy.log import PolicyLog
from stream_app.policy.restores import HALF_RESTORED
from stream_app.stats.reader import ChangelogReader, changelog_reader
from stream_app.stats.totals import LaneIds, Totals
from stream_app.topology import INSTITUTIONS, VENUES, Connect, Deployment, Topology
from stream_app.web.replies import Problem

log = logging.getLogger(__name__)

_POLICY_SECONDS: Final = 3.0
_PATIENCE_SECONDS: Final = 1.0


class LiveStats(LiveView):
    """All the stats tables, kept current for a server to answer from."""

    survives = Unavailable

    def __init__(self, connect: Connect, topology: Topology, *, reports_outages: bool) -> None:
        """Leave `reports_outages` off where a worker of the same command logs them."""
        super().__init__()
        self.prefix = topology.prefix
        self._connect = connect
        self._level = logging.WARNING if reports_outages else logging.DEBUG
        self._reader: ChangelogReader | None = None
        self._policy_due = -math.inf
        self.policy = PolicyLog(topology)
        """As of a few seconds ago, like `lane_ids`."""
        self.lane_ids: LaneIds = {}
        self.harvests = Harvests(topology)
        """Their counts are as current as the tables, and their files as the policy."""
        self.harvests_problem: Failure | None = None
        """Why `harvests` cannot be trusted, such as a missing ACL. The other figures do not depend on it."""
        self._totals_at_harvests: Totals | None = None
        self._log_asked_at = -math.inf

    @property
    def reader(self) -> ChangelogReader | None:
        """The tables, or None until they have been loaded."""
        return self._reader if self.is_loaded else None

    def loaded(self) -> ChangelogReader:
        """Return the tables. Raises `Problem` until they have been loaded."""
        if self.reader is None:
            raise Problem(503, "The tables are still loading.")
        return self.reader

    async def catch_up_with_harvests(self, patience: float) -> bool:
        """Like `catch_up`, but also for the harvests' files."""
        self._log_asked_at = time.monotonic()
        return await self.catch_up(patience)

    @web.middleware
    async def refuse_during_restore(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Answer the API's routes with 503 until a restore has finished."""
        if self.policy.restore.is_unfinished and request.path.startswith("/api/"):
            await self.catch_up(_PATIENCE_SECONDS)  # It may have finished a moment ago.
            if self.policy.restore.is_unfinished:
                raise Problem(503, HALF_RESTORED)
        return await handler(request)

    async def _refresh(self) -> None:
        deployment = await self._connect()
        if self._reader is None:
            opening = changelog_reader(deployment, VENUES, INSTITUTIONS)
            self._reader = await self._resources.enter_async_context(opening)
        await self._reader.refresh()
        is_due = self.policy.restore.is_unfinished or time.monotonic() > self._policy_due
        totals = self._reader.totals()  # It is the same object until a worker commits.
        has_changed = totals is not self._totals_at_harvests
        if has_changed or is_due or self._log_asked_at > self._refreshed_at:
            await self._refresh_harvests(deployment, whole=has_changed or self.harvests_problem is not None)
            self._totals_at_harvests = totals
        if is_due:
            await self._refresh_policy(deployment)

    async def _refresh_harvests(self, deployment: Deployment, *, whole: bool) -> None:
        try:
            await (self.harvests.refresh if whole else self.harvests.refresh_log)(deployment.cluster)
            self.harvests_problem = None
        except Failure as problem:
            if is_outage(problem):
                raise
            self.harvests_problem = problem

    async def _refresh_policy(self, deployment: Deployment) -> None:
        await self.policy.refresh_if_allowed(deployment.cluster)
        self.lane_ids = await lane_ids_of(deployment, self.policy)
        self._policy_due = time.monotonic() + _POLICY_SECONDS

    def _problem_changes(self, problem: Exception | None) -> None:
        if problem:
            log.log(self._level, "The figures are not being refreshed. %s", problem)
        else:
            log.log(min(self._level, logging.INFO), "The figures are current again.")
