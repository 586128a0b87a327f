"""The routes of the samples, with their parameters and replies."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final, Literal
from urllib.parse import quote

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace
from pydantic import Field

from stream_app.accuracy.figures import Figure, commonest, with_errors
from stream_app.accuracy.listing import ConfusionCell, DrawnWork, drawn_work, works_in
from stream_app.accuracy.live import LiveSamples
from stream_app.accuracy.plan import DOMAIN_FIELDS, Split
from stream_app.accuracy.progress import SampleProgress, Stage, progress_of
from stream_app.accuracy.request import (
    MAX_YEARS_IN_A_PERIOD,
    YEARS_IN_A_PERIOD,
    Request,
    parse_by,
    parse_request,
)
from stream_app.accuracy.sample import AnsweredSample, Intake
from stream_app.records.refusal import MAX_NAME_LENGTH, excerpt
from stream_app.records.vocabulary import AXES
from stream_app.web.admission import Throttle
from stream_app.web.queries import Bom, Offset, Query, parse_query
from stream_app.web.replies import Problem, reply, send_file

if TYPE_CHECKING:
    from stream_app.accuracy.estimates import Estimates
    from stream_app.accuracy.report import Report

_DOMAINS: Final = f"Gives figures by {', '.join(DOMAIN_FIELDS)}, or FILTER:VALUE."
_BY_IN_FILE_NAME: Final = 60  # Characters. A file system takes only so long a name.


class FiguresQuery(Query):
    """The parameters that both reports take."""

    by: str | None = Field(None, max_length=MAX_NAME_LENGTH, description=_DOMAINS)
    format: Literal["csv", "jsonl"] | None = Field(
        None, description="Downloads the rows as the command prints them."
    )
    bom: Bom = False


class EstimateQuery(FiguresQuery):
    """The parameters of `/api/samples/{name}/estimate`."""

    ask: str = Field("", description="Only these questions, with commas between them.")
    bin: int | None = Field(
        None,
        ge=1,
        le=MAX_YEARS_IN_A_PERIOD,
        description=f"The years in a period. By default {YEARS_IN_A_PERIOD}.",
    )
    against: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="Adds each share's difference from this domain's."
    )
    label: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="Only the rows of this answer. A yes is `true`."
    )
    measure: Literal["count", "share", "difference"] | None = Field(None, description="Only these rows.")
    limit: int | None = Field(
        None, ge=1, description="Only the rows of so many of the commonest domains, and of `against`."
    )

    def rows_of(self, found: "Estimates") -> list[Figure]:
        """Keep the rows that are asked for, such as those of one chart. Raises `Problem`."""
        labels = {each.label: "true" if each.label is True else str(each.label) for each in found.overall}
        if self.label not in (None, *labels.values()):
            raise Problem(400, f"label: should be one of {', '.join(labels.values())}")
        if self.measure == "difference" and not found.against:
            raise Problem(400, "measure: a difference needs `against`")
        domains = [*commonest(found.domains, self.limit or len(found.domains)), found.against]
        names = {each.name for each in domains if each}
        return [
            row
            for row in found.rows
            if self.label in (None, labels[row.label])
            and self.measure in (None, row.measure)
            and (not row.by or row.name in names)
        ]


class AccuracyQuery(FiguresQuery):
    """The parameters of `/api/samples/{name}/accuracy`."""

    errors: bool = Field(
        False,
        description="Gives the rows as the dashboard shows them: with the share of the accepted works "
        "that is wrong.",
    )


class SampleWorksQuery(Query):
    """The parameters of `/api/samples/{name}/works`."""

    stratum: str | None = Field(None, description="Only the works of the stratum with this name.")
    progress: Literal["finished", "conflict", "started", "unreviewed"] | None = Field(
        None, description="Only the works at this stage."
    )
    question: str | None = Field(None, description="An axis. With the next three, it names a confusion cell.")
    teacher: Literal["codex", "gemma"] | None = Field(None, description="Whose confusion table it is.")
    label: str | None = Field(None, description="That teacher's label at the draw.")
    answer: str | None = Field(None, description="The people's answer.")
    limit: int = Field(50, ge=0, le=1000, description="The most rows to give.")
    offset: Offset = 0

    def cell(self) -> ConfusionCell | None:
        """Return the confusion cell that is asked for, if any is. Raises `Problem`."""
        given = [part for part in (self.question, self.teacher, self.label, self.answer) if part is not None]
        if given and len(given) < len(ConfusionCell._fields):
            raise Problem(400, "question, teacher, label and answer: give all four, or none")
        if given and self.question not in AXES:
            raise Problem(400, f"question: should be one of {', '.join(AXES)}")
        return ConfusionCell(*given) if given else None


class SampleWorks(Struct):
    """The works behind a count or a confusion cell of a sample, as they were drawn, in the sample's order."""

    total: int
    rows: list[DrawnWork]


class Samples(Struct):
    """Every sample with its progress, as `sample list` gives it. The oldest comes first."""

    total: int
    rows: list[SampleProgress]


@dataclass
class SampleRoutes:
    """The handlers for the samples. They give figures, but no reviewer's name, note or own answer."""

    live: LiveSamples
    throttle: Throttle

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler. A POST is for a download whose token is in a form."""
        return [
            web.get("/api/samples", self.samples),
            web.get("/api/samples/{name}/works", self.works),
            web.get("/api/samples/{name}/accuracy", self.accuracy),
            web.post("/api/samples/{name}/accuracy", self.accuracy),
            web.get("/api/samples/{name}/estimate", self.estimate),
            web.post("/api/samples/{name}/estimate", self.estimate),
        ]

    async def samples(self, request: web.Request) -> web.Response:
        """Reply with every sample and its progress."""
        parse_query(Query, request)
        samples = await self.live.read_all()
        async with self.throttle.take():
            return reply(Samples(len(samples), [*map(progress_of, samples)]))

    async def works(self, request: web.Request) -> web.Response:
        """Reply with a page of a sample's works."""
        query = parse_query(SampleWorksQuery, request)
        cell = query.cell()
        answered = await self.live.read(request.match_info["name"], progress_only=True)
        design = answered.sample.design
        if query.stratum not in (None, *(each.name for each in design.strata)):
            raise Problem(400, f"stratum: the sample has none named {excerpt(query.stratum)}")
        if cell and cell.question not in design.questions:
            raise Problem(400, f"question: the sample does not ask about {cell.question}")
        stage = Stage(query.progress) if query.progress else None
        async with self.throttle.take():
            found = await asyncio.to_thread(works_in, answered, query.stratum, stage, cell)
            page = found[query.offset : query.offset + query.limit]
            return reply(SampleWorks(len(found), [drawn_work(answered, work) for work in page]))

    async def accuracy(self, request: web.Request) -> web.StreamResponse:
        """Reply with a sample's report, or with its rows as a file."""
        query = parse_query(AccuracyQuery, request)
        by = parse_by(query.by)
        answered = await self.live.read(request.match_info["name"])
        async with self.throttle.take():
            report = await asyncio.shield(self.live.report(_report_of, answered, by))
        if query.errors:
            report = replace(report, rows=with_errors(report.rows))
        if not query.format:
            return reply(report)
        name = _file_name("accuracy", report.sample.name, by=by)
        return await send_file(request, self.throttle, name, Figure, report.rows, query.format, bom=query.bom)

    async def estimate(self, request: web.Request) -> web.StreamResponse:
        """Reply with a sample's estimates, or with their rows as a file."""
        query = parse_query(EstimateQuery, request)
        asked = parse_request([query.ask], query.by, query.bin, query.against)
        answered = await self.live.read(request.match_info["name"])
        today = await self.live.intake(answered)
        async with self.throttle.take():
            found = await asyncio.shield(self.live.report(_estimates_of, answered, asked, today))
        rows = query.rows_of(found)
        if not query.format:
            return reply(replace(found, rows=rows))
        questions = {row.question for row in found.overall}
        question = questions.pop() if asked.ask and len(questions) == 1 else None
        name = _file_name("estimate", found.sample.name, question, query.label, query.measure, by=asked.by)
        return await send_file(request, self.throttle, name, Figure, rows, query.format, bom=query.bom)


def _file_name(*parts: str | None, by: Split | None) -> str:
    field = "by-" + quote(str(by).replace(":", "-")[:_BY_IN_FILE_NAME], safe="") if by else None
    return "-".join(filter(None, [*parts, field]))


# These two import scipy, which a server with no samples never needs, and which would hold up the event loop.
def _report_of(answered: AnsweredSample, by: Split | None) -> "Report":
    from stream_app.accuracy.report import report_of

    return report_of(answered, by)


def _estimates_of(answered: AnsweredSample, request: Request, today: Intake | None) -> "Estimates":
    from stream_app.accuracy.estimates import estimates_of

    return estimates_of(answered, request, today)
