"""The commands `verdicts export` and `verdicts conflicts`, which print what people have decided."""

import dataclasses
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Literal

from stream_app.catalog.snapshot import Snapshot
from stream_app.cli.catalog import QUERY_SECONDS, ask_catalog, warn_of_unknown, warn_of_unmatched
from stream_app.cli.command import Option
from stream_app.cli.export import check_output
from stream_app.cli.filters import FilterOptions, check_answers, check_lanes, samples_in, warn_if_closed
from stream_app.cli.guide import guide_or_default
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.terminal import Progress, say
from stream_app.cli.waiting import resolve_or_warn
from stream_app.errors import Failure
from stream_app.files.rows import Format
from stream_app.records.vocabulary import ReviewStatus
from stream_app.review.results import Results, write_conflicts, write_each, write_resolutions
from stream_app.stats.deleted_topics import deleted_topic
from stream_app.topology import BALLOTS, RESOLVING, REVIEWED, VERDICT_FORWARDING, VERDICTS, Deployment
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route
from stream_app.triage.wording import counted
from stream_app.verdicts.backlog import IF_DELETED
from stream_app.verdicts.results import ballot_rows


async def export(
    *,
    form: Annotated[
        Literal["jsonl", "csv", "xlsx"], Option("Spreadsheets take csv and xlsx.", name="format")
    ] = "jsonl",
    each: Annotated[bool, Option("Every reviewer's answers, with names and notes.")] = False,
    wanted: FilterOptions,
    target: TargetOptions,
) -> int:
    """Print what people have decided about each work, beside the teachers' labels."""
    check_output(form)
    write = write_each if each else write_resolutions
    status = 0
    async with target.existing(Route.REVIEW) as deployment:
        if each:
            status = await _resolve_if_possible(deployment)
        else:
            await resolve_or_warn(deployment)
        count = await _print(write, form, wanted, deployment, target)
    noun = "resolution" if not each else "verdict" if form == "jsonl" else "answer"
    say(f"Exported {counted(count, noun)}.")
    return status


async def conflicts(
    *,
    form: Annotated[
        Literal["csv", "xlsx"], Option("An xlsx sheet has drop-down answers.", name="format")
    ] = "csv",
    wanted: FilterOptions,
    target: TargetOptions,
) -> None:
    """Print the adjudicator's sheet: the works on which reviewers differ, with a column for each ruling."""
    check_output(form)
    filters = Filters(**{"status": [ReviewStatus.CONFLICT], **wanted.filters.given})
    wanted = dataclasses.replace(wanted, filters=filters)
    async with target.existing(Route.REVIEW) as deployment:
        await resolve_or_warn(deployment)
        write = partial(write_conflicts, guide=await guide_or_default(deployment))
        count = await _print(write, form, wanted, deployment, target, to_rule=True)
    advice = " `metacan-stream verdicts import FILE --final --reviewer NAME` takes the rulings back."
    say(f"Exported {counted(count, 'work')} to adjudicate.{advice * bool(count)}")


async def _resolve_if_possible(deployment: Deployment) -> int:
    """Have the waiting verdicts resolved, and return the exit status.

    Only the loss of the ballots stops the export, since they may be the last copy of the answers.
    """
    cluster = deployment.cluster
    topology = deployment.topology
    if lost := await deleted_topic(cluster, topology, RESOLVING, BALLOTS):
        raise Failure(f"{lost} was deleted, so there are no results. {IF_DELETED}")
    if lost := await deleted_topic(cluster, topology, RESOLVING, VERDICTS, VERDICT_FORWARDING, REVIEWED):
        say(
            f"{lost} was deleted, so these are the answers that were resolved by then. {IF_DELETED}", "yellow"
        )
        return 0
    try:
        await resolve_or_warn(deployment)
    except Failure as problem:
        say(str(problem), "red")
        return 1
    return 0


async def _print(
    write: Callable[..., Awaitable[int]],
    form: Format,
    wanted: Wanted,
    deployment: Deployment,
    target: Target,
    *,
    to_rule: bool = False,
) -> int:
    async def answer(snapshot: Snapshot) -> int:
        with snapshot.time_limit(QUERY_SECONDS):
            results = Results(rows, snapshot, wanted, to_rule=to_rule)

        with Progress("Exporting", beside_output=True) as progress:
            works = progress.track(results, len(results.resolutions))
            count = await write(sys.stdout.buffer, works, form, results)
        warn_of_unmatched(results.unmatched)
        warn_of_unknown(snapshot, wanted)
        if unknown := results.unknown:
            say(f"Unknown or withdrawn: {counted(len(unknown), 'work')}, such as {unknown[0]}.", "yellow")
        if challenged := sorted(results.challenged.keys() & results.resolutions.keys()):
            which = f"{counted(len(challenged), 'work')}, such as {challenged[0]}"
            say(f"The reviewers have since agreed against the ruling on {which}.", "yellow")
        if synthetic := sum(each.synthetic for each in results.resolutions.values() if each):
            say(f"The verdicts on {counted(synthetic, 'work')} are synthetic, wholly or in part.", "yellow")
        return count

    await check_answers(deployment, wanted)
    await check_lanes(deployment, wanted)
    warn_if_closed(await samples_in(deployment, wanted))
    rows = await ballot_rows(deployment)
    return await ask_catalog(deployment, target, answer, routes=())  # A verdict needs no work.
