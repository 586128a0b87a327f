"""The routes that the catalog answers: lists of works, counts, and one work."""

import codecs
import contextlib
import itertools
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Final, TypeVar

from aiohttp import web

from stream_app.accuracy.sample import NoSuchSample
from stream_app.catalog.columns import Mask
from stream_app.catalog.counts import count_by
from stream_app.catalog.details import Reference, details_of, listed_row
from stream_app.catalog.live import LiveCatalog, NotReady
from stream_app.catalog.snapshot import Snapshot
from stream_app.errors import Failure
from stream_app.export.formats import csv_header, renderer
from stream_app.files.rows import Format
from stream_app.policy.lanes import no_such_lane
from stream_app.routing.routed import RoutedWork
from stream_app.stats.rows import Row
from stream_app.triage.filters import Filters
from stream_app.web import replies
from stream_app.web.admission import Throttle
from stream_app.web.live_stats import LiveStats
from stream_app.web.queries import CountsQuery, WorksQuery, parse_filtered
from stream_app.web.replies import ROWS_AT_ONCE, Problem, reply, send_page, send_pieces

_QUERY_SECONDS: Final = 10
_LIST_WAIT_SECONDS: Final = 0.15  # So that a list is seldom older than the count that led to it.
_WORK_WAIT_SECONDS: Final = 1.5
_DOWNLOAD_WAIT_SECONDS: Final = 8
_BEHIND: Final = "The catalog has not caught up with Kafka, so its answer would be in doubt."
_WORKS_AT_ONCE: Final = 200
MEDIA_TYPES: Final = {
    "csv": "text/csv",
    "ris": "application/x-research-info-systems",
    "jsonl": "application/x-ndjson",
}

_T = TypeVar("_T")


class WorksRoutes:
    """The handlers. `scripts/openapi.py` documents them."""

    def __init__(self, catalog: LiveCatalog | None, live: LiveStats, *, idle_ratio: float) -> None:
        """With `--no-catalog` there is no `catalog`, and every route answers 503."""
        self._catalog_if_any = catalog
        self._live = live
        self._throttle = Throttle(idle_ratio)

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler."""
        return [
            web.get("/api/works", self.works),
            web.post("/api/works", self.works),  # For a download whose token is in a form.
            web.get("/api/counts", self.counts),
            web.get("/api/works/{id:.*}", self.work),  # An id can be a URL.
        ]

    async def works(self, request: web.Request) -> web.StreamResponse:
        """Reply with one page of the works that pass the filters, or with all of them as a file."""
        query, filters = parse_filtered(WorksQuery, request)
        if query.format:
            return await self._download(request, query, filters, query.format)
        await self._catalog.catch_up(_LIST_WAIT_SECONDS)
        age = self._catalog.age_seconds

        def page(snapshot: Snapshot) -> web.Response:
            found = self._passing(snapshot, filters)
            end = query.offset + query.limit
            slots = snapshot.sorted(found, query.sort, descending=query.descends, limit=end)[query.offset :]
            return reply(replies.Works(int(found.sum()), age, [*map(listed_row, snapshot.works(slots))]))

        return await self._ask(page)

    async def counts(self, request: web.Request) -> web.StreamResponse:
        """Reply with one page of the counts by a field, among the works that pass the filters."""
        query, filters = parse_filtered(CountsQuery, request)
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

        async with self._throttle.download() if query.limit > ROWS_AT_ONCE else contextlib.nullcontext():
            page, rows = await self._ask(count)
            if query.limit > ROWS_AT_ONCE:
                return await send_page(request, page, rows, partial(self._throttle.take, max_wait=None))
        page.rows += rows
        return reply(page)

    async def work(self, request: web.Request) -> web.Response:
        """Reply with all about one work, or with 503 unless the catalog has caught up with Kafka."""
        try:
            reference = Reference.parse(request.match_info["id"])
        except ValueError as problem:
            raise Problem(400, f"id: {problem}") from None
        is_current = await self._catalog.catch_up(_WORK_WAIT_SECONDS)
        works = await self._ask(
            lambda snapshot: reference.find(snapshot) or reference.why_not_found(snapshot)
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
        def select(snapshot: Snapshot) -> Iterator[RoutedWork]:
            found = self._passing(snapshot, filters)
            return snapshot.works(snapshot.sorted(found, query.sort, descending=query.descends))

        def next_piece() -> bytes:
            return b"".join(
                renderer(form)(work, blind=False) for work in itertools.islice(works, _WORKS_AT_ONCE)
            )

        async def pieces() -> AsyncIterator[bytes]:
            if form == "csv":
                yield (codecs.BOM_UTF8 if query.bom else b"") + csv_header(blind=False)
            while True:
                async with self._throttle.take(max_wait=None):
                    piece = await self._catalog.run(next_piece)
                if not piece:
                    return
                yield piece

        is_current = await self._catalog.catch_up(_DOWNLOAD_WAIT_SECONDS)
        async with self._throttle.download(), self._snapshot() as snapshot:
            if not is_current:  # A file cannot say how old it is.
                raise Problem(503, _BEHIND)
            async with self._throttle.take():
                works = await self._catalog.run(partial(_within_time, select, snapshot))
            return await send_pieces(request, pieces(), MEDIA_TYPES[form], file_name=f"works.{form}")

    async def _ask(self, question: Callable[[Snapshot], _T]) -> _T:
        async with self._throttle.take(), self._snapshot() as snapshot:
            return await self._catalog.run(partial(_within_time, question, snapshot))

    @contextlib.asynccontextmanager
    async def _snapshot(self) -> AsyncIterator[Snapshot]:
        try:
            async with self._catalog.snapshot() as snapshot:
                yield snapshot
        except NotReady as cause:
            raise Problem(503, str(cause), cause.progress) from None
        except NoSuchSample as unknown:
            raise Problem(400, f"sample: {unknown}") from None
        except Failure as failure:
            raise Problem(503, str(failure)) from None

    @property
    def _catalog(self) -> LiveCatalog:
        if self._catalog_if_any is None:
            raise Problem(503, "This server has no catalog, because it was started with --no-catalog.")
        return self._catalog_if_any

    def _passing(self, snapshot: Snapshot, filters: Filters) -> Mask:
        lanes = filters.wanted.get("lane")
        if lanes:
            known = {*self._live.lane_ids, *snapshot.lanes()}
            unknown = [lane for lane in lanes if lane not in known]
            if unknown:
                raise Problem(400, f"lane: {no_such_lane(unknown[0], sorted(known))}")
        return snapshot.passing(filters)


def _within_time(question: Callable[[Snapshot], _T], snapshot: Snapshot) -> _T:
    with snapshot.time_limit(_QUERY_SECONDS):
        return question(snapshot)
