"""The commands `verdicts export` and `verdicts conflicts`, which print what people have decided."""

import dataclasses
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from stream_app.cli.catalog import QUERY_SECONDS, ask_catalog, warn_of_unmatched
from stream_app.cli.command import option
from stream_app.cli.export import check_output
from stream_app.cli.filters import FilterOptions, check_lanes
from stream_app.cli.options import TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.cli.waiting_verdicts import Unresolved, count_every_verdict
from stream_app.errors import Failure
from stream_app.export.tables import TableFormat
from stream_app.records.vocabulary import ReviewStatus
from stream_app.topology import BALLOTS, REVIEWED, VERDICT_FORWARDING, VERDICTS, Deployment, look_up
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route
from stream_app.verdicts.losses import WHAT_TO_DO, lost_topic
from stream_app.verdicts.results import ballot_rows

if TYPE_CHECKING:
    from stream_app.catalog.snapshot import Snapshot
    from stream_app.review.results import Reviewed


class ResultFormat(StrEnum):
    """A format that `verdicts export` can write."""

    JSONL = "jsonl"
    CSV = "csv"
    XLSX = "xlsx"


async def export(
    *,
    form: Annotated[
        ResultFormat, option("format", "Spreadsheets take csv and xlsx.", case_sensitive=False)
    ] = ResultFormat.JSONL,
    each: Annotated[bool, option("each", "Every reviewer's answers, with names and notes.")] = False,
    wanted: FilterOptions,
    target: TargetOptions,
) -> int:
    """Print what people have decided about each work, beside the teachers' labels."""
    from stream_app.review.results import write_each, write_resolutions

    check_output(form)
    as_table = None if form is ResultFormat.JSONL else TableFormat(form)
    write = partial(write_each if each else write_resolutions, form=as_table)
    status = 0
    async with target.existing(Route.REVIEW) as deployment:
        if each:
            status = await _prepare_rescue(deployment)
        else:
            await count_every_verdict(deployment)
        count = await _print(write, wanted, deployment, target.embedded.data_dir)
    say(f"Exported {counted(count, ('answer' if as_table else 'verdict') if each else 'resolution')}.")
    return status


async def conflicts(
    *,
    form: Annotated[
        TableFormat, option("format", "An xlsx sheet has drop-down answers.", case_sensitive=False)
    ] = TableFormat.CSV,
    wanted: FilterOptions,
    target: TargetOptions,
) -> None:
    """Print the adjudicator's sheet: the works on which reviewers differ, with a column for each ruling."""
    from stream_app.review.results import write_conflicts

    check_output(form)
    filters = Filters(**{"status": [ReviewStatus.CONFLICT], **wanted.filters.given})
    wanted = dataclasses.replace(wanted, filters=filters)
    async with target.existing(Route.REVIEW) as deployment:
        await count_every_verdict(deployment)
        count = await _print(
            partial(write_conflicts, form=form), wanted, deployment, target.embedded.data_dir
        )
    advice = " `metacan-stream verdicts import FILE --final --reviewer NAME` takes the rulings back."
    say(f"Exported {counted(count, 'work')} to adjudicate.{advice * bool(count)}")


async def _prepare_rescue(deployment: Deployment) -> int:
    """Resolve what can be, and return the exit status. The ballots may be the last copy, so go on."""
    cluster, topology = deployment.cluster, deployment.topology
    if lost := await lost_topic(cluster, topology, BALLOTS):
        raise Failure(f"{lost} was deleted, so there are no results. {WHAT_TO_DO}")
    if lost := await lost_topic(cluster, topology, VERDICTS, VERDICT_FORWARDING, REVIEWED):
        say(
            f"{lost} was deleted, so these are the answers that were resolved by then. {WHAT_TO_DO}", "yellow"
        )
        return 0
    try:
        await count_every_verdict(deployment)
    except Unresolved as problem:
        say(str(problem), "red")
        return 1
    return 0


async def _print(
    write: Callable[..., Awaitable[int]], wanted: Wanted, deployment: Deployment, data_dir: Path
) -> int:
    from stream_app.review.results import Results

    async def answer(snapshot: "Snapshot") -> int:
        with snapshot.time_limit(QUERY_SECONDS):
            results = Results(rows, snapshot, wanted)

        def watch(works: Iterable["Reviewed"]) -> Iterator["Reviewed"]:
            for done, work in enumerate(works):
                progress.show(done, len(results.resolutions))
                yield work

        with Progress("Exporting", beside_output=True) as progress:
            count = await write(sys.stdout.buffer, results, watch=watch)
        warn_of_unmatched(results.unmatched)
        if unknown := results.unknown:
            say(f"Unknown or withdrawn: {counted(len(unknown), 'work')}, such as {unknown[0]}.", "yellow")
        if synthetic := sum(each.synthetic for each in results.resolutions.values() if each):
            say(f"The verdicts on {counted(synthetic, 'work')} are synthetic, wholly or in part.", "yellow")
        return count

    cluster, topology = deployment.cluster, deployment.topology
    await check_lanes(deployment, wanted)
    kept = await look_up(cluster, topology, BALLOTS)
    rows = await ballot_rows(kept) if kept.has(BALLOTS) else {}
    return await ask_catalog(deployment, data_dir, answer, routes=())  # A verdict needs no work.
