"""The `export` command, which prints the works on a route or on all of them, or the dead letters."""

import asyncio
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Final

import typer

from stream_app.accuracy.sample import Sample
from stream_app.cli import report
from stream_app.cli.catalog import QUERY_SECONDS, ask_catalog, warn_of_unmatched
from stream_app.cli.command import option
from stream_app.cli.filters import (
    FilterOptions,
    check_filters,
    samples_in,
    smallest_topic,
    warn_if_half_applied,
)
from stream_app.cli.options import ALL, DestinationOrAll, OfVerdicts, Target, TargetOptions, role_of
from stream_app.cli.terminal import Progress, counted, say
from stream_app.errors import Denied
from stream_app.export.batches import BatchFormat, write_batch
from stream_app.export.formats import ExportFormat, write_letters
from stream_app.export.limits import check_rows
from stream_app.policy.lanes import lacking
from stream_app.records.text import plain_text
from stream_app.routing.route import RoutedWork
from stream_app.topology import DEAD_LETTER, Deployment, find
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route
from stream_app.verdicts.questions import parse_questions

if TYPE_CHECKING:
    from stream_app.catalog.snapshot import Snapshot
    from stream_app.export.selection import Selection

_WORKS_AT_ONCE: Final = 200


async def export(
    route: DestinationOrAll,
    *,
    form: Annotated[
        BatchFormat,
        option("format", "Screening tools take csv and ris, and people xlsx.", case_sensitive=False),
    ] = BatchFormat.JSONL,
    ask: Annotated[
        list[str] | None,
        option("ask", "Add an empty column for each of these questions, or for all.", metavar="QUESTION,…"),
    ] = None,
    top: Annotated[
        int | None,
        option("top", "Only N works, highest priority first; or N dead letters.", min=1, metavar="N"),
    ] = None,
    wanted: FilterOptions,
    blind: Annotated[
        bool, option("blind", "Leave out the machine's labels and reasons, and shuffle the works.")
    ] = False,
    verdicts: OfVerdicts = False,
    target: TargetOptions,
) -> int:
    """Print the works that are on a route, in a lane or anywhere now, or the dead letters."""
    role = role_of(route, verdicts=verdicts)
    if route == DEAD_LETTER:
        if wanted or blind or ask or form not in (BatchFormat.JSONL, BatchFormat.CSV):
            raise typer.BadParameter(
                "dead letters are not works: they take only --top and --format jsonl or csv"
            )
        async with target.existing(role) as deployment:
            count = await write_letters(sys.stdout.buffer, deployment, role, ExportFormat(form), top)
        sys.stdout.flush()
        say(f"Exported {counted(count, 'dead letter')} from {deployment.topic(role).name}.")
        return 0
    if wanted.lanes and route not in (Route.REVIEW, ALL):
        raise typer.BadParameter("only works in review are in a lane")
    if ask and not form.has_columns:
        raise typer.BadParameter("--ask adds columns, so it needs --format xlsx or csv")
    check_output(form)
    try:
        job = _Export(target, route, wanted, form, parse_questions(ask or ()), top, blind)
    except ValueError as problem:
        raise typer.BadParameter(f"--ask: {problem}") from None
    async with target.existing() as deployment:
        is_half_applied = await warn_if_half_applied(deployment.cluster, target.topology)
        status = 1 if is_half_applied and wanted.lanes else 0  # A new lane still lacks works.
        try:
            await find(deployment.cluster, target.topology, Route.REVIEW if route == ALL else route)
            await check_filters(deployment, wanted)
            samples = await samples_in(deployment, wanted) if blind else []
            printing = partial(job.print_sheet, samples) if samples else job.print
            routes = Route if route == ALL else [route]
            await ask_catalog(deployment, target.embedded.data_dir, printing, routes=routes)
        except Denied:
            if (route == ALL and not job.lane) or "sample" in wanted.filters.wanted:
                raise
            return await _from_its_own_topic(deployment, job) or status
    return status


def check_output(form: str) -> None:
    """Refuse to print a workbook to a terminal."""
    if form == BatchFormat.XLSX and sys.stdout.isatty():
        raise typer.BadParameter("a workbook is not text. Send it to a file, as with > batch.xlsx")


async def _from_its_own_topic(deployment: Deployment, job: "_Export") -> int:
    """Export for a team that may read only one route or lane, from a catalog of just that topic."""
    topic, _ = await smallest_topic(deployment, job.route, job.wanted)
    # Asked first, since a lane that is filled during the export is no longer seen to lack anything.
    missing = await lacking(deployment.cluster, deployment.topology, job.lane, topic) if job.lane else 0
    await ask_catalog(deployment, job.target.embedded.data_dir, job.print, only=topic.name, routes=())
    if job.lane and missing:
        say(report.incomplete_lane(job.lane, missing), "yellow")
    return 1 if missing else 0


@dataclass(frozen=True)
class _Export:
    """What an export of works was asked for."""

    target: Target
    route: str
    wanted: Wanted
    form: BatchFormat
    questions: Sequence[str]
    top: int | None
    blind: bool

    @property
    def lane(self) -> str | None:
        """The lane that is exported, if there is just one."""
        return self.wanted.lanes[0] if len(self.wanted.lanes) == 1 else None

    async def print(self, snapshot: "Snapshot") -> None:
        """Print the works, and then a summary."""
        from stream_app.export.selection import select

        topology = self.target.topology
        if self.lane:
            scope, topics = Filters(lane=[self.lane]), [topology.lane(self.lane).name]
        elif self.route == ALL:
            scope, topics = Filters(), [*map(topology.name, Route)]
        else:
            scope, topics = Filters(route=[self.route]), [topology.name(self.route)]
        with snapshot.time_limit(QUERY_SECONDS):
            selection = select(snapshot, scope, self.wanted, self.top, shuffle=self.blind)
        abstracts = await self._write(snapshot, selection)
        source = topics[0] if len(topics) == 1 else "all routes"
        say(f"Exported {counted(len(selection.slots), 'work')} from {source}.")
        _say_what_is_missing(selection, abstracts)
        warn_of_unmatched(selection.unmatched, " on this route" * (self.route != ALL))
        if foreign := sum(each.foreign for name, each in snapshot.state.sources.items() if name in topics):
            say(f"Skipped {counted(foreign, 'message')} that no worker wrote.", style="yellow")

    async def print_sheet(self, samples: Sequence[Sample], snapshot: "Snapshot") -> None:
        """Print the works of samples as they were drawn. `top` keeps the first, which are a random part."""
        from stream_app.accuracy.drawing import sheet_of

        scope = Filters() if self.route == ALL else Filters(route=[self.route])
        works = sheet_of(snapshot, samples, scope, self.wanted)[: self.top]
        asked = dict.fromkeys(question for sample in samples for question in sample.design.questions)
        abstracts = await self._print_works(works, len(works), self.questions or [*asked])
        drawn = len({work.id for sample in samples for work in sample.works})
        say(f"Exported {len(works):,} of the sample's {counted(drawn, 'work')}, as they were drawn.")
        _say_what_lacks_an_abstract(len(works), abstracts)

    async def _write(self, snapshot: "Snapshot", selection: "Selection") -> Counter[bool]:
        """Returns the works that have no abstract, by whether OpenAlex may still have one for them."""
        slots = selection.slots
        if self.form is BatchFormat.XLSX:
            check_rows(len(slots))
        with Progress("Checking the catalog") as progress:
            for start in range(0, len(slots), _WORKS_AT_ONCE):  # Damage must show before a work is printed.
                snapshot.check(slots[start : start + _WORKS_AT_ONCE])
                progress.show(start, len(slots))
                await asyncio.sleep(0)  # For Ctrl-C.
        return await self._print_works(snapshot.works(slots), len(slots), self.questions)

    async def _print_works(
        self, works: Iterable[RoutedWork], total: int, questions: Sequence[str]
    ) -> Counter[bool]:
        without_abstract = Counter[bool]()

        def watched() -> Iterator[RoutedWork]:
            for done, work in enumerate(works):
                if not plain_text(work.fields.abstract):
                    without_abstract[bool(work.fields.has_abstract) and work.fetched_abstract is None] += 1
                progress.show(done, total)
                yield work

        with Progress("Exporting", beside_output=True) as progress:
            await write_batch(sys.stdout.buffer, watched(), self.form, questions, blind=self.blind)
        return without_abstract


def _say_what_is_missing(selection: "Selection", without_abstract: Counter[bool]) -> None:
    left = {
        "outside the filters": selection.filtered_out,
        "exported earlier": selection.excluded,
        "below --top": selection.below_top,
    }
    if reasons := [f"{count:,} {reason}" for reason, count in left.items() if count]:
        say(f"Left out: {', '.join(reasons)}.")
    _say_what_lacks_an_abstract(len(selection.slots), without_abstract)


def _say_what_lacks_an_abstract(exported: int, without_abstract: Counter[bool]) -> None:
    if exported:
        line = f"Works with no abstract: {without_abstract.total():,} of {exported:,}."
        if missed := without_abstract[True]:
            line += f" For {missed:,}, `has_abstract` is true, but the record came without the text."
            line += " `metacan-stream abstracts fetch` gets it from OpenAlex."
        say(line)
