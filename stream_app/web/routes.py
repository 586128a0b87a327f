"""The HTTP routes. Each handler parses its request, asks a feature, and replies."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Annotated, Final, Literal

import prometheus_client
from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stream_app.processes.health import Health, Workers
from stream_app.records.names import canonical_id, venue_name
from stream_app.records.refusal import MAX_NAME_LENGTH, excerpt
from stream_app.stats.live import LiveStats
from stream_app.stats.reader import ChangelogReader
from stream_app.stats.rows import COLUMNS, Row
from stream_app.topology import INSTITUTIONS, VENUES
from stream_app.web import replies
from stream_app.web.admission import Turns
from stream_app.web.lookup import ASKED_BY_PEER, Lookup
from stream_app.web.metrics import Metrics
from stream_app.web.replies import ROWS_AT_ONCE, Problem, reply, send_page

_PATIENCE_SECONDS: Final = 0.15
_SORT: Final = "A column. A rate or a mean ranks by its 95% interval, with the smallest rows and nulls last."


class Routes:
    """The handlers of every route except the dashboard's files. `scripts/openapi.py` documents them."""

    def __init__(self, prefix: str, live: LiveStats, workers: Workers | None, lookup: Lookup | None) -> None:
        """Under `serve` there are no `workers`, and there is no `lookup`."""
        self._prefix, self._live, self._workers, self._lookup = prefix, live, workers, lookup
        self._metrics = Metrics(prefix)
        self._turns = Turns(rest=1 if workers else 0)  # Beside workers, readers get half a core.

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler."""
        return [
            web.get("/api/summary", self.summary),
            web.get("/api/history", self.history),
            web.get("/api/venues", partial(self.table, VENUES)),
            web.get("/api/institutions", partial(self.table, INSTITUTIONS)),
            web.get("/api/agreement", self.agreement),
            web.get("/api/works/{id:.*}", self.work),  # An id can be a URL.
            web.get("/metrics", self.metrics),
            web.get("/healthz", self.health),
            web.get("/readyz", self.readiness),
        ]

    async def summary(self, request: web.Request) -> web.Response:
        """Reply with the deployment's totals and the state of this command's workers."""
        with contextlib.suppress(TimeoutError):  # So that a caller who has just published sees the lag.
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._live.no_older_than(0)
        health, stats = await self._health(), self._stats()
        return reply(
            replies.Summary(
                **stats.totals().summary(self._live.marks),
                lag=stats.lag,
                rate=stats.throughput.rate,
                catch_up_seconds=stats.throughput.catch_up_seconds,
                prefix=self._prefix,
                worker=replies.Worker(
                    not health.not_ready, health.not_ready, [*health.partitions], health.workers
                ),
                age_seconds=stats.age_seconds,
            )
        )

    async def history(self, request: web.Request) -> web.Response:
        """Reply with the recent rate and lag."""
        stats = self._stats()
        return reply(
            replies.History(stats.throughput.history(time.time() - time.monotonic()), stats.age_seconds)
        )

    async def table(self, name: str, request: web.Request) -> web.Response:
        """Reply with one page of the venue or institution table."""
        query, stats = _parse_table_query(request.query), self._stats()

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
            async with self._turns.take():
                page, rows = select()
                page.rows += rows
                return reply(page)
        async with self._turns.download():
            async with self._turns.take():
                page, rows = select()
            return await send_page(request, page, rows, partial(self._turns.take, max_wait=None))

    async def agreement(self, request: web.Request) -> web.Response:
        """Reply with the teachers' agreement on each axis."""
        stats = self._stats()
        return reply(replies.Agreements(stats.totals().agreement(), stats.age_seconds))

    async def work(self, request: web.Request) -> web.Response:
        """Reply with one work's route and reasons."""
        given = request.match_info["id"]
        if (work_id := canonical_id(given)) is None:
            raise Problem(400, f"id: should be W and digits, such as W123, and is {excerpt(given)}")
        if self._lookup is None:
            raise Problem(
                503, "`serve` runs no worker, so it cannot look a work up. Ask the server of a `run`."
            )
        return reply(await self._lookup.find(work_id, request.headers.get(ASKED_BY_PEER)))

    async def metrics(self, request: web.Request) -> web.Response:
        """Reply with the metrics, in Prometheus's text format."""
        return web.Response(
            body=self._metrics.text(await self._health(), self._live.reader, self._live.marks),
            headers={"Content-Type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4},
        )

    async def health(self, request: web.Request) -> web.Response:
        """Reply with 200, or with 503 if a worker is stuck."""
        if fault := (await self._health()).unhealthy:
            raise Problem(503, fault)
        return reply(replies.Healthy("ok"))

    async def readiness(self, request: web.Request) -> web.Response:
        """Reply with 200 once the workers are running and the stats are loaded, and otherwise with 503."""
        health = await self._health()
        if health.not_ready:
            raise Problem(503, health.not_ready)
        self._stats()
        return reply(replies.Ready("ready", [*health.partitions]))

    async def _health(self) -> Health:
        return await self._workers.health() if self._workers else Health(not_ready=self._live.problem)

    def _stats(self) -> ChangelogReader:
        if self._live.reader is None:
            raise Problem(503, "The tables are still loading.")
        return self._live.reader


class TableQuery(BaseModel):
    """The query parameters of `/api/venues` and `/api/institutions`."""

    model_config = ConfigDict(extra="forbid")

    sort: Annotated[str, Field(description=_SORT, json_schema_extra={"enum": [*COLUMNS]})] = "works"
    order: Annotated[
        Literal["asc", "desc"] | None, Field(description="By default names ascend and figures descend.")
    ] = None
    q: Annotated[
        str, Field(max_length=MAX_NAME_LENGTH, description="Words of a name, in any order and spelling.")
    ] = ""
    limit: Annotated[int, Field(ge=0, le=100_000, description="The most rows to give.")] = 50
    offset: Annotated[int, Field(ge=0, le=10**9, description="The rows to pass over.")] = 0


def _parse_table_query(parameters: Mapping[str, str]) -> TableQuery:
    try:
        query = TableQuery.model_validate(dict(parameters))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name, *_ = error["loc"]
        if error["type"] == "extra_forbidden":
            known = ", ".join(TableQuery.model_fields)
            raise Problem(400, f"{excerpt(name)} is not a parameter; there are {known}") from None
        raise Problem(400, f"{name}: {error['msg'].removeprefix('Input ')}") from None
    if query.sort not in COLUMNS:
        raise Problem(400, f"sort: should be one of {', '.join(COLUMNS)}")
    return query
