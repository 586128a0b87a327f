"""The routes of the stats, the metrics and the health checks."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Final

import prometheus_client
from aiohttp import web

from stream_app.catalog.live import LiveCatalog
from stream_app.clock import Clock
from stream_app.records.names import venue_name
from stream_app.review.page.live import LiveReviewers
from stream_app.stats.reader import ChangelogReader
from stream_app.stats.rows import Row
from stream_app.topology import INSTITUTIONS, VENUES
from stream_app.verdicts.progress import LiveProgress
from stream_app.web import replies
from stream_app.web.admission import Throttle
from stream_app.web.health import Health, Workers
from stream_app.web.live_stats import LiveStats
from stream_app.web.metrics import Metrics
from stream_app.web.queries import TableQuery, parse_query
from stream_app.web.replies import ROWS_AT_ONCE, Problem, reply, send_page

_WAIT_SECONDS: Final = 0.15


class Routes:
    """The handlers. `scripts/openapi.py` documents them."""

    def __init__(
        self,
        prefix: str,
        live: LiveStats,
        progress: LiveProgress,
        reviewers: LiveReviewers,
        workers: Workers | None,
        catalog: LiveCatalog | None,
        clock: Clock,
    ) -> None:
        """Under `serve` there are no `workers`, and with `--no-catalog` there is no `catalog`."""
        self._prefix = prefix
        self._live = live
        self._clock = clock
        self._workers = workers
        self._catalog = catalog
        self._progress = progress
        self._reviewers = reviewers
        self._metrics = Metrics(prefix)
        self._throttle = Throttle(idle_ratio=1 if workers else 0)  # Beside workers, readers get half a core.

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
        await self._live.catch_up(_WAIT_SECONDS)  # So that a caller who has just published sees the lag.
        health = await self._health()
        stats = self._stats()
        return reply(
            replies.Summary(
                **stats.totals().summary(self._live.lane_ids),
                policy_is_unfinished=self._live.policy.is_half_applied,
                lag=stats.lag,
                rate=stats.throughput.rate,
                catch_up_seconds=stats.throughput.catch_up_seconds,
                verdicts=self._progress.current,
                prefix=self._prefix,
                worker=replies.Worker(
                    not health.not_ready, health.not_ready, [*health.partitions], health.workers
                ),
                worker_is_silent=health.is_silent,
                age_seconds=stats.age_seconds,
            )
        )

    async def history(self, request: web.Request) -> web.Response:
        """Reply with the recent rate and lag."""
        stats = self._stats()
        return reply(
            replies.History(
                stats.throughput.history(self._clock.seconds() - time.monotonic()), stats.age_seconds
            )
        )

    async def table(self, name: str, request: web.Request) -> web.StreamResponse:
        """Reply with one page of the venue or institution table."""
        query = parse_query(TableQuery, request)
        stats = self._stats()

        def select() -> tuple[replies.Page, Iterator[Row]]:
            total, rows = stats.tables[name].page(
                sort=query.sort,
                descending=query.order and query.order == "desc",
                search=venue_name(query.q) or "",
                offset=query.offset,
                limit=query.limit,
            )
            return replies.Page(total, stats.age_seconds, rows=[]), rows

        if query.limit <= ROWS_AT_ONCE:
            async with self._throttle.take():
                page, rows = select()
                page.rows += rows
                return reply(page)
        async with self._throttle.download():
            async with self._throttle.take():
                page, rows = select()
            return await send_page(request, page, rows, partial(self._throttle.take, max_wait=None))

    async def agreement(self, request: web.Request) -> web.Response:
        """Reply with the teachers' agreement on each axis."""
        stats = self._stats()
        return reply(replies.Agreements(stats.totals().agreement(), stats.age_seconds))

    async def metrics(self, request: web.Request) -> web.Response:
        """Reply with the metrics, in Prometheus's text format."""
        health = await self._health()
        age = self._catalog.age_seconds if self._catalog and self._catalog.is_loaded else None
        return web.Response(
            body=self._metrics.text(health, self._live, self._progress.current, age),
            headers={"Content-Type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4},
        )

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
        self._stats()
        if self._reviewers.is_loading:
            raise Problem(503, "The reviewers' tokens are still loading.")
        return reply(replies.Ready("ready", [*health.partitions]))

    async def _health(self) -> Health:
        if self._workers:
            return await self._workers.health()
        return Health(not_ready=str(self._live.problem) if self._live.problem else None)

    def _stats(self) -> ChangelogReader:
        if self._live.reader is None:
            raise Problem(503, "The tables are still loading.")
        return self._live.reader
