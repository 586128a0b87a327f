"""The routes of the samples and their accuracy. They give figures, but no reviewer's name, note or answer."""

import asyncio
import codecs
import contextlib
import io
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Annotated, Final, Literal

import msgspec
from aiohttp import web
from pydantic import Field

from stream_app.accuracy.answers import SampleProgress, progress_of
from stream_app.accuracy.live import LiveSamples
from stream_app.accuracy.plan import DOMAIN_FIELDS, parse_domains
from stream_app.accuracy.sample import NoSuchSample
from stream_app.errors import Failure
from stream_app.files.rows import write_rows
from stream_app.records.refusal import MAX_NAME_LENGTH
from stream_app.topology import Connect
from stream_app.web.admission import Throttle
from stream_app.web.queries import Bom, Query, parse_query
from stream_app.web.replies import Problem, reply, send_pieces

if TYPE_CHECKING:
    from stream_app.accuracy.report import Report

MEDIA_TYPES: Final = {"csv": "text/csv", "jsonl": "application/x-ndjson"}


class Samples(msgspec.Struct):
    """Every sample with its progress, as `sample list` gives it. The oldest comes first."""

    total: int
    rows: list[SampleProgress]


class AccuracyQuery(Query):
    """The parameters of `/api/samples/{name}/accuracy`."""

    by: Annotated[
        str | None,
        Field(
            max_length=MAX_NAME_LENGTH,
            description=f"Gives figures by {', '.join(DOMAIN_FIELDS)}, or FILTER:VALUE.",
        ),
    ] = None
    format: Annotated[
        Literal["csv", "jsonl"] | None, Field(description="Downloads the rows as `accuracy` prints them.")
    ] = None
    bom: Bom = False


class SampleRoutes:
    """The handlers. `scripts/openapi.py` documents them."""

    def __init__(self, connect: Connect, *, idle_ratio: float) -> None:
        """`idle_ratio` is as for `Throttle`."""
        self._samples = LiveSamples(connect)
        self._throttle = Throttle(idle_ratio)

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler."""
        return [
            web.get("/api/samples", self.samples),
            web.get("/api/samples/{name}/accuracy", self.accuracy),
            # For a download whose token is in a form.
            web.post("/api/samples/{name}/accuracy", self.accuracy),
        ]

    async def samples(self, request: web.Request) -> web.Response:
        """Reply with every sample and its progress."""
        parse_query(Query, request)
        with _as_problems():
            samples, resolutions = await self._samples.read_all()
        async with self._throttle.take():
            return reply(Samples(len(samples), [progress_of(each, resolutions) for each in samples]))

    async def accuracy(self, request: web.Request) -> web.StreamResponse:
        """Reply with a sample's report, or with its rows as a file."""
        query = parse_query(AccuracyQuery, request)
        try:
            by = parse_domains(query.by) if query.by else None
        except ValueError as problem:
            raise Problem(400, f"by: {problem}") from None
        with _as_problems():
            answered = await self._samples.read(request.match_info["name"])
        async with self._throttle.take():
            report = await asyncio.shield(self._samples.report(answered, by))
        if not query.format:
            return reply(report)
        file_name = f"accuracy-{report.sample.name}.{query.format}"
        return await send_pieces(request, _file_of(report, query), MEDIA_TYPES[query.format], file_name)


@contextlib.contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise Problem(404 if isinstance(failure, NoSuchSample) else 503, str(failure)) from None


async def _file_of(report: "Report", query: AccuracyQuery) -> AsyncIterator[bytes]:
    from stream_app.accuracy.figures import Figure

    out = io.BytesIO()
    if query.format == "csv" and query.bom:
        out.write(codecs.BOM_UTF8)
    write_rows(out, report.rows, query.format or "jsonl", Figure.__struct_fields__)
    yield out.getvalue()
