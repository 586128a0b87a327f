"""The `export` command, which prints the works on a route or on all of them, or the dead letters."""

import asyncio
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Final, Literal

import typer

from stream_app.accuracy.sample import Sample
from stream_app.cli import report
from stream_app.cli.catalog import QUERY_SECONDS, ask_catalog, warn_of_unknown, warn_of_unmatched
from stream_app.cli.command import Option
from stream_app.cli.filters import (
    FilterOptions,
    Sort,
    check_filters,
    check_letter_filters,
    samples_in,
    smallest_topic,
    warn_if_half_applied,
)
from stream_app.cli.guide import asked, guide_or_default
from stream_app.cli.options import ALL, DestinationOrAll, OfVerdicts, Target, TargetOptions, role_of
from stream_app.cli.terminal import Progress, say
from stream_app.errors import Denied
from stream_app.export.batches import SHEET_FORMATS, MissingAbstracts, write_batch, write_letters
from stream_app.files.rows import Format
from stream_app.guide.model import Guide, default_guide
from stream_app.policy.lanes import count_missing
from stream_app.routing.routed import RoutedWork
from stream_app.topology import DEAD_LETTER, Deployment, find
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route
from stream_app.triage.wording import counted

if TYPE_CHECKING:
    from stream_app.catalog.columns import Slots
    from stream_app.catalog.snapshot import Snapshot

_WORKS_AT_ONCE: Final = 200


async def export(
    route: DestinationOrAll,
    *,
    form: Annotated[
        Literal["jsonl", "csv", "ris", "xlsx"],
        Option("Screening tools take csv and ris, and people xlsx.", name="format"),
    ] = "jsonl",
    ask: Annotated[
        list[str] | None,
        Option("Add an empty column for each of these questions, or for all.", metavar="QUESTION,…"),
    ] = None,
    top: Annotated[
        int | None, Option("Only N works, by priority or --sort; or N dead letters.", min=1)
    ] = None,
    sort: Sort = None,
    wanted: FilterOptions,
    blind: Annotated[
        bool, Option("Leave out the machine's labels and reasons, and shuffle the works.")
    ] = False,
    verdicts: OfVerdicts = False,
    target: TargetOptions,
) -> int:
    """Print the works that are on a route, in a lane or anywhere now, or the dead letters."""
    role = role_of(route, verdicts=verdicts)
    if route == DEAD_LETTER:
        check_letter_filters(wanted, verdicts=verdicts)
        if blind or ask or sort or form not in ("jsonl", "csv"):
            raise typer.BadParameter(
                "dead letters are not works: they take only --harvest, --top and --format jsonl or csv"
            )
        async with target.existing(role) as deployment:
            count = await write_letters(sys.stdout.buffer, deployment, role, form, wanted.filters, top)
        say(f"Exported {counted(count, 'dead letter')} from {deployment.topic(role).name}.")
        if wanted and not count:
            say("No dead letter has that harvest. `metacan-stream harvests list` lists them.", "yellow")
        return 0
    if wanted.lanes and route not in (Route.REVIEW, ALL):
        raise typer.BadParameter("only works in review are in a lane")
    if ask and form not in SHEET_FORMATS:
        raise typer.BadParameter("--ask adds columns, so it needs --format xlsx or csv")
    if sort and blind and "sample" in wanted.filters.wanted:
        raise typer.BadParameter("a sample's blind sheet is in random order, so it takes no --sort")
    check_output(form)
    async with target.existing() as deployment:
        is_sample_sheet = blind and form in SHEET_FORMATS and "sample" in wanted.filters.wanted
        guide = await guide_or_default(deployment) if ask or is_sample_sheet else default_guide()
        job = _Export(target, route, wanted, form, asked(guide, ask or ()), guide, top, sort, blind)
        is_half_applied = await warn_if_half_applied(deployment.cluster, target.topology)
        status = 1 if is_half_applied and wanted.lanes else 0  # A new lane still lacks works.
        try:
            await find(deployment.cluster, target.topology, Route.REVIEW if route == ALL else route)
            await check_filters(deployment, wanted)
            samples = await samples_in(deployment, wanted) if blind else []
            printing = partial(job.print_sheet, samples) if samples else job.print
            routes = Route if route == ALL else [route]
            await ask_catalog(deployment, target, printing, routes=routes)
        except Denied:
            if (route == ALL and not job.lane) or "sample" in wanted.filters.wanted:
                raise
            return await _from_its_own_topic(deployment, job) or status
    return status


def check_output(form: Format) -> None:
    """Refuse to print a workbook to a terminal."""
    if form == "xlsx" and sys.stdout.isatty():
        raise typer.BadParameter("a workbook is not text. Send it to a file, as with > batch.xlsx")


async def _from_its_own_topic(deployment: Deployment, job: "_Export") -> int:
    """Export for a team that may read only one route or lane, from a catalog of just that topic."""
    topic, _ = await smallest_topic(deployment, job.route, job.wanted)
    # Counted before the export, since a lane that is refilled meanwhile would seem to have been complete.
    missing = await count_missing(deployment.cluster, deployment.topology, job.lane, topic) if job.lane else 0
    await ask_catalog(deployment, job.target, job.print, only=topic.name, routes=())
    if job.lane and missing:
        say(report.incomplete_lane(job.lane, missing), "yellow")
    return 1 if missing else 0


@dataclass(frozen=True)
class _Export:
    """The options of one export of works, and the methods that print it."""

    target: Target
    route: str
    wanted: Wanted
    form: Format
    questions: Sequence[str]
    guide: Guide
    top: int | None
    sort: str | None
    blind: bool

    @property
    def lane(self) -> str | None:
        """The lane that is exported, if there is just one."""
        return self.wanted.lanes[0] if len(self.wanted.lanes) == 1 else None

    async def print(self, snapshot: "Snapshot") -> None:
        """Print the works, and then a summary."""
        from stream_app.export.selection import scope_of, select

        scope, topics = scope_of(self.target.topology, None if self.route == ALL else self.route, self.lane)
        with snapshot.time_limit(QUERY_SECONDS):
            selected = select(snapshot, scope, self.wanted, self.top, sort=self.sort, shuffle=self.blind)
        total = len(selected.slots)
        await self._check(snapshot, selected.slots)
        abstracts = await self._write(snapshot.works(selected.slots), total, self.questions)
        say(f"Exported {counted(total, 'work')} from {topics[0] if len(topics) == 1 else 'all routes'}.")
        left_out = {
            "outside the filters": selected.filtered_out,
            "exported earlier": selected.excluded,
            "below --top": selected.below_top,
        }
        if causes := [f"{count:,} {cause}" for cause, count in left_out.items() if count]:
            say(f"Left out: {', '.join(causes)}.")
        _say_missing(abstracts, total)
        warn_of_unmatched(selected.unmatched, " on this route" * (self.route != ALL))
        warn_of_unknown(snapshot, self.wanted)
        if foreign := sum(each.foreign for name, each in snapshot.state.sources.items() if name in topics):
            say(f"Skipped {counted(foreign, 'message')} that no worker wrote.", style="yellow")

    async def print_sheet(self, samples: Sequence[Sample], snapshot: "Snapshot") -> None:
        """Print the works of samples as they were drawn. `top` keeps the first, which are a random part."""
        from stream_app.accuracy.drawing import sheet_of

        scope = Filters() if self.route == ALL else Filters(route=[self.route])
        works = sheet_of(snapshot, samples, scope, self.wanted)[: self.top]
        theirs = dict.fromkeys(question for sample in samples for question in sample.design.questions)
        abstracts = await self._write(works, len(works), self.questions or [*theirs])
        drawn = len({work.id for sample in samples for work in sample.works})
        say(f"Exported {len(works):,} of the sample's {counted(drawn, 'work')}, as they were drawn.")
        warn_of_unknown(snapshot, self.wanted)
        _say_missing(abstracts, len(works))

    async def _check(self, snapshot: "Snapshot", slots: "Slots") -> None:
        """Raise before anything is printed if the works are too many, or the catalog is damaged."""
        if self.form == "xlsx":
            from stream_app.files.workbook_writer import check_rows

            check_rows(len(slots))
        with Progress("Checking the catalog") as progress:
            for start in range(0, len(slots), _WORKS_AT_ONCE):
                snapshot.check(slots[start : start + _WORKS_AT_ONCE])
                progress.show(start, len(slots))
                await asyncio.sleep(0)  # For Ctrl-C.

    async def _write(
        self, works: Iterable[RoutedWork], total: int, questions: Sequence[str]
    ) -> MissingAbstracts:
        missing = MissingAbstracts()
        if self.form != "jsonl":  # Abstracts matter only in the formats that people screen.
            works = missing.count_in(works)
        with Progress("Exporting", beside_output=True) as progress:
            tracked = progress.track(works, total)
            await write_batch(sys.stdout.buffer, tracked, self.form, questions, self.guide, blind=self.blind)
        return missing


def _say_missing(abstracts: MissingAbstracts, exported: int) -> None:
    if abstracts.works:
        line = f"Works with no abstract: {abstracts.works:,} of {exported:,}."
        if abstracts.fetchable:
            line += (
                f" For {abstracts.fetchable:,}, `has_abstract` is true, but the record came without the text."
            )
            line += " `metacan-stream abstracts fetch` gets it from OpenAlex."
        say(line)
