"""The routes of the harvests, with their parameters and replies."""

from dataclasses import dataclass
from typing import Annotated, Final, Literal

from aiohttp import web
from msgspec import Meta, Struct
from pydantic import Field

from stream_app.harvests.reader import Harvests
from stream_app.harvests.report import DayRow, HarvestReport, HarvestRow
from stream_app.records.refusal import MAX_NAME_LENGTH, Code
from stream_app.web.admission import Throttle
from stream_app.web.live_stats import LiveStats
from stream_app.web.queries import Bom, Offset, Query, among, parse_query
from stream_app.web.refusals import RefusalIndex, RefusedMessage
from stream_app.web.replies import Age, Problem, reply, send_file

_LIST_WAIT_SECONDS: Final = 0.15
_CURRENT_WAIT_SECONDS: Final = 3
_BEHIND: Final = "The server has not caught up with Kafka, so its answer would be in doubt."
_CODES: Final = [code.value for code in Code]


class ListQuery(Query):
    """The parameters that page a list, or download it."""

    limit: int = Field(50, ge=0, le=1000, description="The most rows to give.")
    offset: Offset = 0
    format: Literal["csv", "jsonl"] | None = Field(
        None, description="Downloads all the rows that match, whatever `limit` and `offset`."
    )
    bom: Bom = False


class HarvestsQuery(ListQuery):
    """The parameters of `/api/harvests`."""

    limit: int = Field(50, ge=0, le=100_000, description="The most rows to give.")
    q: str = Field("", max_length=MAX_NAME_LENGTH, description="Parts of a name, in any order and case.")
    flagged: bool = Field(False, description="Only the harvests that have a flag.")
    days: bool = Field(True, description="Whether to fill in `days`.")


class RefusalsQuery(ListQuery):
    """The parameters of `/api/harvests/{name}/refusals`."""

    code: Annotated[str, among(_CODES), Field(json_schema_extra={"enum": [*_CODES]})] | None = Field(
        None, description="Only the refusals that have this code."
    )


class HarvestList(Struct):
    """One page of the harvests, newest first, as `harvests list` gives them."""

    total: Annotated[int, Meta(description="The harvests that match `q` and `flagged`.")]
    age_seconds: Age
    rows: list[HarvestRow]
    days: Annotated[list[DayRow], Meta(description="Of all harvests: each day with messages, oldest first.")]


class Refusals(Struct):
    """One page of a harvest's refused messages, by code, file and line."""

    total: Annotated[int, Meta(description="Those that match `code`, and are on the dead-letter topic.")]
    missing: Annotated[
        int,
        Meta(description="Those that match, but that the topic no longer has. A restore brings none back."),
    ]
    age_seconds: Age
    rows: list[RefusedMessage]


@dataclass
class HarvestRoutes:
    """The handlers. The dead letters have their own throttle, since the first read of them can be long."""

    live: LiveStats
    index: RefusalIndex
    throttle: Throttle
    index_throttle: Throttle

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler. A POST is for a download whose token is in a form."""
        return [
            web.get("/api/harvests", self.harvests),
            web.post("/api/harvests", self.harvests),
            web.get("/api/harvests/{name}", self.harvest),
            web.get("/api/harvests/{name}/refusals", self.refusals),
            web.post("/api/harvests/{name}/refusals", self.refusals),
        ]

    async def harvests(self, request: web.Request) -> web.StreamResponse:
        """Reply with one page of the harvests, or with all of them as a file."""
        query = parse_query(HarvestsQuery, request)
        if query.format:  # A file cannot say how old it is.
            await self._be_current()
        else:
            await self.live.catch_up(_LIST_WAIT_SECONDS)
        parts = {*query.q.lower().split()}
        async with self.throttle.take():
            harvests = self._harvests()
            rows = [
                row
                for row in harvests.rows()
                if (row.flags or not query.flagged) and all(part in row.name.lower() for part in parts)
            ]
            if not query.format:
                page = rows[query.offset : query.offset + query.limit]
                days = harvests.days() if query.days else []
                return reply(HarvestList(len(rows), self.live.age_seconds, page, days))
        return await send_file(
            request, self.throttle, "harvests", HarvestRow, rows, query.format, bom=query.bom
        )

    async def harvest(self, request: web.Request) -> web.Response:
        """Reply with a harvest's report, or with 503 unless the server has caught up with Kafka."""
        parse_query(Query, request)
        return reply(await self._report(request))

    async def refusals(self, request: web.Request) -> web.StreamResponse:
        """Reply with one page of a harvest's refusals, or with all of them as a file."""
        query = parse_query(RefusalsQuery, request)
        report = await self._report(request)  # First, so that the topic has each letter that it counts.
        counted = report.refusals.get(query.code, 0) if query.code else report.refused
        async with self.index_throttle.take():
            await self.index.refresh()
            if not query.format:
                total = self.index.count(report.name, query.code)
                page = self.index.page(report.name, query.code, query.offset, query.limit)
                return reply(Refusals(total, max(counted - total, 0), self.live.age_seconds, page))
        rows = self.index.rows(report.name, query.code)
        name = f"refusals-{report.name}"
        return await send_file(
            request, self.index_throttle, name, RefusedMessage, rows, query.format, bom=query.bom
        )

    async def _report(self, request: web.Request) -> HarvestReport:
        await self._be_current()
        async with self.throttle.take():
            return self._harvests().report(request.match_info["name"])

    async def _be_current(self) -> None:
        if not await self.live.catch_up_with_harvests(_CURRENT_WAIT_SECONDS):
            raise Problem(503, _BEHIND)

    def _harvests(self) -> Harvests:
        self.live.loaded()
        if self.live.harvests_problem:
            raise Problem(503, str(self.live.harvests_problem))
        return self.live.harvests
