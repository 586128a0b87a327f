"""The routes of the samples, with their parameters and replies."""

import asyncio
import codecs
import io
from dataclasses import dataclass
from typing import Final, Literal

from aiohttp import web
from msgspec import Struct
from pydantic import Field

from stream_app.accuracy.answers import SampleProgress, progress_of
from stream_app.accuracy.live import LiveSamples
from stream_app.accuracy.plan import DOMAIN_FIELDS, parse_domains
from stream_app.files.rows import write_rows
from stream_app.records.refusal import MAX_NAME_LENGTH
from stream_app.web.admission import Throttle
from stream_app.web.queries import Bom, Query, parse_query
from stream_app.web.replies import Problem, download_headers, reply

_DOMAINS: Final = f"Gives figures by {', '.join(DOMAIN_FIELDS)}, or FILTER:VALUE."


class AccuracyQuery(Query):
    """The parameters of `/api/samples/{name}/accuracy`."""

    by: str | None = Field(None, max_length=MAX_NAME_LENGTH, description=_DOMAINS)
    format: Literal["csv", "jsonl"] | None = Field(
        None, description="Downloads the rows as `accuracy` prints them."
    )
    bom: Bom = False


class Samples(Struct):
    """Every sample with its progress, as `sample list` gives it. The oldest comes first."""

    total: int
    rows: list[SampleProgress]


@dataclass
class SampleRoutes:
    """The handlers for the samples. They give figures, but no reviewer's name, note or answer."""

    live: LiveSamples
    throttle: Throttle

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler. A POST is for a download whose token is in a form."""
        return [
            web.get("/api/samples", self.samples),
            web.get("/api/samples/{name}/accuracy", self.accuracy),
            web.post("/api/samples/{name}/accuracy", self.accuracy),
        ]

    async def samples(self, request: web.Request) -> web.Response:
        """Reply with every sample and its progress."""
        parse_query(Query, request)
        samples, resolutions = await self.live.read_all()
        async with self.throttle.take():
            return reply(Samples(len(samples), [progress_of(each, resolutions) for each in samples]))

    async def accuracy(self, request: web.Request) -> web.Response:
        """Reply with a sample's report, or with its rows as a file."""
        query = parse_query(AccuracyQuery, request)
        try:
            by = parse_domains(query.by) if query.by else None
        except ValueError as problem:
            raise Problem(400, f"by: {problem}") from None
        answered = await self.live.read(request.match_info["name"])
        async with self.throttle.take():
            report = await asyncio.shield(self.live.report(answered, by))
        if not query.format:
            return reply(report)
        from stream_app.accuracy.figures import Figure  # It imports scipy.

        out = io.BytesIO()
        if query.format == "csv" and query.bom:
            out.write(codecs.BOM_UTF8)
        write_rows(out, report.rows, query.format, Figure.__struct_fields__)
        headers = download_headers(f"accuracy-{report.sample.name}", query.format)
        return web.Response(body=out.getvalue(), headers=headers)
