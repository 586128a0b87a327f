"""The routes."""

import time
from functools import partial

from aiohttp import web

from stream_app.engine.status import Status
from stream_app.records.names import venue_name
from stream_app.stats.shares import INSTITUTIONS, VENUES
from stream_app.stats.table import page_of
from stream_app.views.follower import Follower
from stream_app.views.live import LiveView
from stream_app.web.queries import parse_table_query
from stream_app.web.replies import Problem, errors_as_json, reply


class Routes:
    def __init__(self, view: LiveView, status: Status) -> None:
        self._view, self._status = view, status

    def application(self) -> web.Application:
        application = web.Application(middlewares=[errors_as_json])
        application.add_routes(
            [
                web.get("/api/summary", self.summary),
                web.get("/api/venues", partial(self.table, VENUES)),
                web.get("/api/institutions", partial(self.table, INSTITUTIONS)),
                web.get("/healthz", self.health),
                web.get("/readyz", self.readiness),
            ]
        )
        return application

    async def summary(self, request: web.Request) -> web.Response:
        figures = await self._figures()
        return reply({**figures.totals().summary(), "lag": figures.lag, "age_seconds": _age(figures)})

    async def table(self, name: str, request: web.Request) -> web.Response:
        query = parse_table_query(request.query)
        figures = await self._figures()
        total, rows = page_of(
            figures.tables[name],
            sort=query.sort,
            descending=query.order and query.order == "desc",
            search=venue_name(query.q) or "",
            offset=query.offset,
            limit=query.limit,
        )
        return reply({"total": total, "rows": rows, "age_seconds": _age(figures)})

    async def health(self, request: web.Request) -> web.Response:
        if fault := self._status.fault():
            raise Problem(503, fault)
        return reply({"status": "ok"})

    async def readiness(self, request: web.Request) -> web.Response:
        await self._figures()
        if reason := self._status.why_not_ready():
            raise Problem(503, reason)
        return reply({"status": "ready", "partitions": self._status.partitions})

    async def _figures(self) -> Follower:
        figures = await self._view.current()
        if figures.refreshed_at is None:
            raise Problem(503, "The tables are still loading.")
        return figures


def _age(figures: Follower) -> float:
    return round(time.monotonic() - (figures.refreshed_at or 0), 3)
