"""The routes."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from functools import partial
from typing import Final

import prometheus_client
from aiohttp import web
from pydantic import ValidationError

from stream_app.engine.status import Status
from stream_app.records.names import canonical_id, venue_name
from stream_app.records.refusal import excerpt
from stream_app.stats.live import LiveView, age_of
from stream_app.stats.reader import ChangelogReader
from stream_app.stats.rows import COLUMNS
from stream_app.topology import INSTITUTIONS, VENUES
from stream_app.web import shapes
from stream_app.web.lookup import ASKED_BY_PEER, Lookup
from stream_app.web.metrics import registry_of
from stream_app.web.replies import Problem, page_reply, reply
from stream_app.web.shapes import TableQuery

_PATIENCE_SECONDS: Final = 0.15


class Routes:
    def __init__(self, prefix: str, view: LiveView, status: Status, lookup: Lookup) -> None:
        self._prefix, self._view, self._status, self._lookup = prefix, view, status, lookup
        self._registry = registry_of(prefix, status, view)

    def all(self) -> list[web.RouteDef]:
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
        with contextlib.suppress(TimeoutError):  # So that a caller who has just published sees the lag.
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._view.no_older_than(0)
        figures, problem = self._figures(), self._status.why_not_ready()
        return reply(
            shapes.Summary(
                **figures.totals().summary(),
                lag=figures.lag,
                rate=figures.pace.rate,
                catch_up_seconds=figures.pace.catch_up_seconds,
                prefix=self._prefix,
                worker=shapes.Worker(problem is None, problem, self._status.partitions),
                age_seconds=age_of(figures),
            )
        )

    async def history(self, request: web.Request) -> web.Response:
        figures = self._figures()
        return reply(shapes.History(figures.pace.history(time.time() - time.monotonic()), age_of(figures)))

    async def table(self, name: str, request: web.Request) -> web.Response:
        query, figures = parse_table_query(request.query), self._figures()
        total, rows = figures.tables[name].page(
            sort=query.sort,
            descending=query.order and query.order == "desc",
            search=venue_name(query.q) or "",
            offset=query.offset,
            limit=query.limit,
        )
        return page_reply(total, rows, age_of(figures))

    async def agreement(self, request: web.Request) -> web.Response:
        figures = self._figures()
        return reply(shapes.Agreements(figures.totals().agreement(), age_of(figures)))

    async def work(self, request: web.Request) -> web.Response:
        given = request.match_info["id"]
        if (work_id := canonical_id(given)) is None:
            raise Problem(400, f"id: should be W and digits, such as W123, and is {excerpt(given)}")
        return reply(await self._lookup.find(work_id, request.headers.get(ASKED_BY_PEER)))

    async def metrics(self, request: web.Request) -> web.Response:
        return web.Response(
            body=prometheus_client.generate_latest(self._registry),
            headers={"Content-Type": prometheus_client.CONTENT_TYPE_PLAIN_0_0_4},
        )

    async def health(self, request: web.Request) -> web.Response:
        if fault := self._status.why_unhealthy():
            raise Problem(503, fault)
        return reply(shapes.Healthy("ok"))

    async def readiness(self, request: web.Request) -> web.Response:
        if reason := self._status.why_not_ready():
            raise Problem(503, reason)
        self._figures()
        return reply(shapes.Ready("ready", self._status.partitions))

    def _figures(self) -> ChangelogReader:
        if self._view.figures is None:
            raise Problem(503, "The tables are still loading.")
        return self._view.figures


# The parameters of the table routes.


def parse_table_query(parameters: Mapping[str, str]) -> TableQuery:
    try:
        query = TableQuery.model_validate(dict(parameters))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        if error["type"] == "extra_forbidden":
            known = ", ".join(TableQuery.model_fields)
            raise Problem(400, f"{excerpt(error['loc'][0])} is not a parameter; there are {known}") from None
        raise Problem(400, f"{error['loc'][0]}: {error['msg'].removeprefix('Input ')}") from None
    if query.sort not in COLUMNS:
        raise Problem(400, f"sort: should be one of {', '.join(COLUMNS)}")
    return query
