"""The routes of the stats, and those for monitoring."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Final

import prometheus_client
from aiohttp import web

from stream_app.clock import Clock
from stream_app.records.names import venue_name
from stream_app.review.page.live import LiveReviewers
from stream_app.stats.rows import Row
from stream_app.topology import INSTITUTIONS, VENUES
from stream_app.verdicts.progress import LiveProgress
from stream_app.web import replies
from stream_app.web.admission import Throttle
from stream_app.web.health import Health, Workers
from stream_app.web.live_group import LiveGroup
from stream_app.web.live_stats import LiveStats
from stream_app.web.metrics import Metrics
from stream_app.web.queries import TableQuery, parse_query
from stream_app.web.replies import Problem, reply, send_page

_WAIT_SECONDS: Final = 0.15


@dataclass
class StatsRoutes:
    """The handlers for the stats and for monitoring. Under `serve` there is a `group` and no `workers`."""

    live: LiveStats
    progress: LiveProgress
    reviewers: LiveReviewers
    workers: Workers | None
    group: LiveGroup | None
    clock: Clock
    collector: Metrics
    throttle: Throttle

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler."""
        return [
            web.get("/api/summary", self.summary),
            web.get("/api/history", self.history),
            web.get("/api/venues", partial(self.table, VENUES)),
            web.get("/api/institutions", partial(self.table, INSTITUTIONS)),
            web.get("/api/agreement", self.agreement),
            web.get("/metrics", self.metrics),
            web.get("/healthz", self.health),
            web.get("/readyz", self.readiness),
        ]

    async def summary(self, request: web.Request) -> web.Response:
        """Reply with the deployment's totals and the state of this command's workers."""
        await self.live.catch_up(_WAIT_SECONDS)  # So that a caller who has just published sees the lag.
        health = await self._health()
        stats = self.live.loaded()
        return reply(
            replies.Summary(
                **stats.totals().summary(self.live.lane_ids),
                policy_is_unfinished=self.live.policy.is_half_applied,
                lag=stats.lag,
                rate=stats.throughput.rate,
                catch_up_seconds=stats.throughput.catch_up_seconds,
                last_input=None if self.live.harvests_problem else self.live.harvests.last_input,
                verdicts=self.progress.current,
                prefix=self.live.prefix,
                worker=replies.Worker(
                    not health.not_ready, health.not_ready, [*health.partitions], health.workers
                ),
                worker_is_silent=health.is_silent,
                any_worker_is_running=self.group.has_members if self.group else True,
                age_seconds=stats.age_seconds,
            )
        )

    async def history(self, request: web.Request) -> web.Response:
        """Reply with the recent rate and lag."""
        stats = self.live.loaded()
        points = stats.throughput.history(self.clock.seconds() - time.monotonic())
        return reply(replies.History(points, stats.age_seconds))

    async def table(self, name: str, request: web.Request) -> web.StreamResponse:
        """Reply with one page of the venue or institution table."""
        query = parse_query(TableQuery, request)
        stats = self.live.loaded()

        async def select() -> tuple[replies.Page, Iterator[Row]]:
            total, rows = stats.tables[name].page(
                sort=query.sort,
                descending=query.order and query.order == "desc",
                search=venue_name(query.q) or "",
                offset=query.offset,
                limit=query.limit,
            )
            return replies.Page(total, stats.age_seconds, rows=[]), rows

        return await send_page(request, self.throttle, query.limit, select)

    async def agreement(self, request: web.Request) -> web.Response:
        """Reply with the teachers' agreement on each axis."""
        stats = self.live.loaded()
        return reply(replies.Agreements(stats.totals().agreement(), stats.age_seconds))

    async def metrics(self, request: web.Request) -> web.Response:
        """Reply with the metrics, in Prometheus's text format."""
        text = self.collector.text(await self._health())
        return web.Response(body=text, headers={"Content-Type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4})

    async def health(self, request: web.Request) -> web.Response:
        """Reply with 200, or with 503 if a worker is stuck."""
        health = await self._health()
        if health.unhealthy:
            raise Problem(503, health.unhealthy)
        return reply(replies.Healthy("ok"))

    async def readiness(self, request: web.Request) -> web.Response:
        """Reply with 200 once the workers are running and all is loaded, and otherwise with 503."""
        health = await self._health()
        if health.not_ready:
            raise Problem(503, health.not_ready)
        self.live.loaded()
        if self.reviewers.is_loading:
            raise Problem(503, "The reviewers' tokens are still loading.")
        return reply(replies.Ready("ready", [*health.partitions]))

    async def _health(self) -> Health:
        if self.workers:
            return await self.workers.health()
        return Health(not_ready=str(self.live.problem) if self.live.problem else None)
