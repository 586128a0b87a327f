"""The routes of the samples and their accuracy. They give figures, but no reviewer's name, note or answer."""

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Annotated, Final, Literal

import msgspec
from aiohttp import web
from pydantic import Field

from stream_app.accuracy.answers import AnswerReader, SampleProgress, progress_of
from stream_app.accuracy.plan import DOMAIN_FIELDS, Split, parse_domains
from stream_app.accuracy.sample import NoSuchSample, Sample
from stream_app.accuracy.topic import SampleReader, named
from stream_app.errors import Failure
from stream_app.export.csv_rows import write_csv
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.records.refusal import MAX_NAME_LENGTH
from stream_app.stats.live import Connect
from stream_app.verdicts.ballots import Ballots
from stream_app.verdicts.resolution import Resolution
from stream_app.web.admission import Turns
from stream_app.web.queries import Bom, Query, parse_query
from stream_app.web.replies import Problem, reply, send_pieces

if TYPE_CHECKING:
    from stream_app.accuracy.report import Report

MEDIA_TYPES: Final = {"csv": "text/csv", "jsonl": "application/x-ndjson"}

_PATIENCE_SECONDS: Final = 8
_KEPT_REPORTS: Final = 4

_Answers = tuple[dict[str, Resolution], dict[str, Ballots] | None, str | None]
"""The resolutions, the ballots, and why they may lack some verdicts."""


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

    def __init__(self, connect: Connect, *, rest: float) -> None:
        """`connect` must give a connection that stays open. `rest` is as for `Turns`."""
        self._connect, self._turns, self._lock = connect, Turns(rest), asyncio.Lock()
        self._readers: tuple[SampleReader, AnswerReader] | None = None
        self._reports: dict[tuple[str, Split | None], tuple[_Answers, Report]] = {}

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler."""
        return [
            web.get("/api/samples", self.samples),
            web.get("/api/samples/{name}/accuracy", self.accuracy),
            web.post(
                "/api/samples/{name}/accuracy", self.accuracy
            ),  # For a download whose token is in a form.
        ]

    async def samples(self, request: web.Request) -> web.Response:
        """Reply with every sample and its progress."""
        parse_query(Query, request)
        async with self._reading() as (samples, answers):
            resolutions = await answers.resolutions(samples.values()) if samples else {}
        async with self._turns.take():
            return reply(Samples(len(samples), [progress_of(each, resolutions) for each in samples.values()]))

    async def accuracy(self, request: web.Request) -> web.StreamResponse:
        """Reply with a sample's report, or with its rows as a file."""
        query = parse_query(AccuracyQuery, request)
        try:
            by = parse_domains(query.by) if query.by else None
        except ValueError as problem:
            raise Problem(400, f"by: {problem}") from None
        async with self._reading() as (samples, answers):
            sample = named(samples, request.match_info["name"])
            left_out = await answers.why_left_out()
            given = await answers.resolutions([sample]), await answers.ballots(sample), left_out
        async with self._turns.take():
            report = await asyncio.shield(self._report(sample, given, by))
        if not query.format:
            return reply(report)
        file_name = f"accuracy-{sample.design.name}.{query.format}"
        return await send_pieces(request, _file_of(report, query), MEDIA_TYPES[query.format], file_name)

    @contextlib.asynccontextmanager
    async def _reading(self) -> AsyncIterator[tuple[Mapping[str, Sample], AnswerReader]]:
        """Read from Kafka, one request at a time. One that is cut short leaves less for the next to read."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._lock, self._connect() as deployment:
                self._readers = self._readers or (SampleReader(deployment), AnswerReader(deployment))
                yield await without_stray_cancellation(self._readers[0].read()), self._readers[1]
        except NoSuchSample as unknown:
            raise Problem(404, str(unknown)) from None
        except Failure as failure:
            raise Problem(503, str(failure)) from None
        except TimeoutError:
            raise Problem(503, "The samples and their answers are still being read from Kafka.") from None

    async def _report(self, sample: Sample, answers: _Answers, by: Split | None) -> "Report":
        """Make a report, unless the last one is from the same answers, as it mostly is for an open page."""
        key = sample.design.draw, by
        if (kept := self._reports.get(key)) is None or kept[0] != answers:
            kept = answers, await asyncio.to_thread(_report_of, sample, answers, by)
        self._reports.pop(key, None)
        self._reports = dict([*self._reports.items(), (key, kept)][-_KEPT_REPORTS:])
        return kept[1]


def _report_of(sample: Sample, answers: _Answers, by: Split | None) -> "Report":
    from stream_app.accuracy.labels import Labels
    from stream_app.accuracy.report import (
        report_of,  # With scipy, which a server with no samples never needs.
    )

    resolutions, ballots, left_out = answers
    return report_of(Labels(sample), resolutions, ballots, by, left_out=left_out)


async def _file_of(report: "Report", query: AccuracyQuery) -> AsyncIterator[bytes]:
    if query.format == "jsonl":
        yield msgspec.json.Encoder().encode_lines(report.rows)
    else:
        write_csv(text := io.StringIO(), *report.as_table())
        yield text.getvalue().encode("utf-8-sig" if query.bom else "utf-8")
