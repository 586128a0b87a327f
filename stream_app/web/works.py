"""The routes of the catalog: lists of works, counts and one work, and the guide for their filters."""

import codecs
import itertools
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Final

from aiohttp import web

from stream_app.accuracy.sample import NoSuchSample
from stream_app.catalog.columns import Mask
from stream_app.catalog.counts import count_by
from stream_app.catalog.details import details_of, listed_row, why_not_found, works_named
from stream_app.catalog.live import LiveCatalog
from stream_app.catalog.snapshot import Snapshot
from stream_app.export.formats import csv_header, renderer
from stream_app.files.rows import Format
from stream_app.policy.lanes import no_such_lane
from stream_app.records.references import parse_reference
from stream_app.routing.routed import RoutedWork
from stream_app.stats.rows import Row
from stream_app.triage.filters import Filters
from stream_app.web import replies
from stream_app.web.admission import Throttle
from stream_app.web.live_guide import LiveGuide
from stream_app.web.live_stats import LiveStats
from stream_app.web.queries import CountsQuery, WorksQuery, parse_filtered
from stream_app.web.replies import Problem, download_headers, reply, send_page, send_pieces

_QUERY_SECONDS: Final = 10
_LIST_WAIT_SECONDS: Final = 0.15  # So that a list is seldom older than the count that led to it.
_WORK_WAIT_SECONDS: Final = 1.5
_DOWNLOAD_WAIT_SECONDS: Final = 8
_BEHIND: Final = "The catalog has not caught up with Kafka, so its answer would be in doubt."
_WORKS_AT_ONCE: Final = 200


@dataclass
class WorksRoutes:
    """The handlers. With `--no-catalog` there is no catalog, and its routes answer 503."""

    catalog_if_any: LiveCatalog | None
    live: LiveStats
    guide: LiveGuide
    throttle: Throttle

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler."""
        return [
            web.get("/api/works", self.works),
            web.post("/api/works", self.works),  # For a download whose token is in a form.
            web.get("/api/counts", self.counts),
            web.get("/api/guide", self.questions),
            web.get("/api/works/{id:.*}", self.work),  # An id can be a URL.
        ]

    async def works(self, request: web.Request) -> web.StreamResponse:
        """Reply with one page of the works that pass the filters, or with all of them as a file."""
        query, filters = await parse_filtered(WorksQuery, request, self.guide)
        if query.format:
            return await self._download(request, query, filters, query.format)
        await self._catalog.catch_up(_LIST_WAIT_SECONDS)
        age = self._catalog.age_seconds

        def page(snapshot: Snapshot) -> web.Response:
            found = self._passing(snapshot, filters)
            end = query.offset + query.limit
            slots = snapshot.sorted(found, query.sort, descending=query.descends, limit=end)[query.offset :]
            rows = [listed_row(work, query.sort) for work in snapshot.works(slots)]
            return reply(replies.Works(int(found.sum()), age, rows))

        async with self.throttle.take():
            return await self._catalog.ask(page, _QUERY_SECONDS)

    async def counts(self, request: web.Request) -> web.StreamResponse:
        """Reply with one page of the counts by a field, among the works that pass the filters."""
        query, filters = await parse_filtered(CountsQuery, request, self.guide)
        await self._catalog.catch_up(_LIST_WAIT_SECONDS)
        age = self._catalog.age_seconds

        def count(snapshot: Snapshot) -> tuple[replies.Counts, Iterator[Row]]:
            found = self._passing(snapshot, filters)
            total, rows = count_by(
                snapshot,
                query.by,
                found,
                sort=query.sort,
                descending=query.order and query.order == "desc",
                offset=query.offset,
                limit=query.limit,
            )
            return replies.Counts(total, int(found.sum()), age, rows=[]), rows

        select = partial(self._catalog.ask, count, _QUERY_SECONDS)
        return await send_page(request, self.throttle, query.limit, select)

    async def questions(self, request: web.Request) -> web.Response:
        """Reply with the guide, which has the questions and labels that the `answer` filter takes."""
        return reply(await self.guide.read())

    async def work(self, request: web.Request) -> web.Response:
        """Reply with all about one work, or with 503 unless the catalog has caught up with Kafka."""
        try:
            reference = parse_reference(request.match_info["id"])
        except ValueError as problem:
            raise Problem(400, f"id: {problem}") from None
        is_current = await self._catalog.catch_up(_WORK_WAIT_SECONDS)
        async with self.throttle.take():
            works = await self._catalog.ask(
                lambda snapshot: works_named(snapshot, reference) or why_not_found(snapshot, reference),
                _QUERY_SECONDS,
            )
        if not is_current:
            raise Problem(503, _BEHIND)
        if isinstance(works, str):
            raise Problem(404, works)
        first, *others = works
        policy = await self._catalog.policy(first.fields.triage.policy)
        return reply(details_of(first, policy, [other.id for other in others]))

    async def _download(
        self, request: web.Request, query: WorksQuery, filters: Filters, form: Format
    ) -> web.StreamResponse:
        def select() -> Iterator[RoutedWork]:
            with snapshot.time_limit(_QUERY_SECONDS):
                found = self._passing(snapshot, filters)
                return snapshot.works(snapshot.sorted(found, query.sort, descending=query.descends))

        def next_piece() -> bytes:
            some = itertools.islice(works, _WORKS_AT_ONCE)
            return b"".join(renderer(form)(work, blind=False) for work in some)

        async def pieces() -> AsyncIterator[bytes]:
            if form == "csv":
                yield (codecs.BOM_UTF8 if query.bom else b"") + csv_header(blind=False)
            while piece := await self._catalog.run(next_piece):
                yield piece

        is_current = await self._catalog.catch_up(_DOWNLOAD_WAIT_SECONDS)
        async with self.throttle.download(), self._catalog.snapshot() as snapshot:
            if not is_current:  # A file cannot say how old it is.
                raise Problem(503, _BEHIND)
            async with self.throttle.take():
                works = await self._catalog.run(select)
            return await send_pieces(request, self.throttle, pieces(), download_headers("works", form))

    @property
    def _catalog(self) -> LiveCatalog:
        if self.catalog_if_any is None:
            raise Problem(503, "This server has no catalog, because it was started with --no-catalog.")
        return self.catalog_if_any

    def _passing(self, snapshot: Snapshot, filters: Filters) -> Mask:
        lanes = filters.wanted.get("lane")
        if lanes:
            known = {*self.live.lane_ids, *snapshot.lanes()}
            unknown = [lane for lane in lanes if lane not in known]
            if unknown:
                raise Problem(400, f"lane: {no_such_lane(unknown[0], sorted(known))}")
        try:
            return snapshot.passing(filters)
        except NoSuchSample as problem:
            raise Problem(400, f"sample: {problem}") from None
