"""The `sample` commands that follow a sample's review, and close it."""

import sys
from collections.abc import Iterable
from typing import Final

from rich.text import Text

from stream_app.accuracy.descriptions import allocation_of, conditions_of, lists_of, strata_of
from stream_app.accuracy.progress import SampleProgress, Stage, StageCounts, progress_of, stage_of
from stream_app.accuracy.reading import AnswerReader
from stream_app.accuracy.sample import AnsweredSample, Sample
from stream_app.accuracy.topic import SampleReader, check_can_close, read_sample, store_closing
from stream_app.cli import report
from stream_app.cli.confirming import Yes, confirm
from stream_app.cli.options import TargetOptions, TaskName
from stream_app.cli.report import Block, FormatOption, print_rows
from stream_app.cli.terminal import say
from stream_app.cli.waiting import resolve_waiting
from stream_app.export.answers import spelled
from stream_app.files.rows import values_in
from stream_app.records.vocabulary import ReviewStatus
from stream_app.topology import Deployment, find
from stream_app.triage.result import Route
from stream_app.triage.wording import counted, question_title
from stream_app.verdicts.results import read_exclusions

_LIST_COLUMNS: Final = (
    *StageCounts.__struct_fields__,
    "time",
    "seed",
    "reviewers",
    "synthetic",
    "questions",
    "closed",
    "undecided",
)
_WORK_COLUMNS: Final = ("id", "stratum", "probability", "population", "route", "progress")
_LEGEND: Final = Text(
    "A work is finished once each question has a ruling, or the same answer from enough reviewers.", "dim"
)


async def list_samples(*, form: FormatOption = "table", target: TargetOptions) -> None:
    """List the samples, with the progress of each."""
    async with target.existing() as deployment:
        samples = await SampleReader(deployment).read()
        if not samples:
            await find(deployment.cluster, deployment.topology, Route.REVIEW)  # The prefix may be wrong.
        rows = [*map(progress_of, await _with_progress(deployment, *samples.values()))]
    if form == "table" and rows:
        names = [f"{row.name}{_state(row)}{' (synthetic answers)' * row.synthetic}" for row in rows]
        report.show(_progress("Sample", zip(names, rows, strict=True)), _LEGEND)
    else:
        none_yet = "There is no sample yet. `metacan-stream sample draw` draws one."
        print_rows(rows, form, _LIST_COLUMNS, if_empty=none_yet)


async def show(name: TaskName, *, form: FormatOption = "table", target: TargetOptions) -> None:
    """Print a sample's design and progress. With jsonl or csv, list its works, probabilities and answers."""
    async with target.existing() as deployment:
        sample = await read_sample(deployment, name)
        [answered] = await _with_progress(deployment, sample)
    progress = progress_of(answered)
    if form == "table":
        strata = _progress("Stratum", ((each.title, each) for each in progress.strata))
        report.show(*_design(progress), strata, _LEGEND)
        return
    populations = {stratum.name: stratum.population for stratum in sample.design.strata}
    rows = []
    for work in sample.works:
        given = answered.answers.works.get(work.id)
        stage = stage_of(given, sample.design)
        values = work.id, work.stratum, work.probability, populations[work.stratum], work.route, stage
        row: dict[str, object] = dict(zip(_WORK_COLUMNS, values, strict=True))
        for question in sample.design.questions:
            resolved = given.resolved.get(question) if given else None
            answer = resolved.answer if resolved else None
            row[f"{question}_answer"] = spelled(answer) if form == "csv" else answer
            row[f"{question}_status"] = resolved.status if resolved else ReviewStatus.UNREVIEWED
        rows.append(row)
    print_rows(rows, form, [*rows[0]])


async def close(name: TaskName, *, yes: Yes = False, target: TargetOptions) -> None:
    """Freeze a sample's answers for good, so that no later verdict or exclusion changes its figures.

    This also takes it off the review page. On a terminal, it asks first if the sample is unfinished.
    """
    async with target.existing() as deployment:
        sample = await read_sample(deployment, name)
        if sample.closed:
            say(f"The sample {name} was closed already, on {sample.closed.time:%Y-%m-%d}. Nothing changed.")
            return
        reader = AnswerReader(deployment, resolve_waiting)
        [answered] = await reader.read(sample)
        check_can_close(answered)
        if (unfinished := _unfinished(progress_of(answered))) and sys.stderr.isatty() and not yes:
            await confirm(f"{unfinished} Closing is final.", f"The sample {name} stays open.")
        exclusions = None
        while exclusions != (latest := (await read_exclusions(deployment)).row()):
            exclusions = latest  # One that comes during a read may have reached only some of the works.
            [answered] = await reader.read(sample)
            await resolve_waiting(deployment)
        if not await store_closing(deployment, answered):
            say(f"Another command has just closed the sample {name}. Nothing changed.")
            return
    if unfinished := _unfinished(progress_of(answered)):
        say(f"{unfinished} Its report will say so.", "yellow")
    say(f"The sample {name} is closed. That is final: no later verdict or exclusion changes its figures.")


async def _with_progress(deployment: Deployment, *samples: Sample) -> list[AnsweredSample]:
    answered = await AnswerReader(deployment, resolve_waiting).read(*samples, progress_only=True)
    for caution in {each.left_out for each in answered if each.left_out}:
        say(caution, "yellow")
    return answered


def _unfinished(progress: SampleProgress) -> str | None:
    if progress.is_finished:
        return None
    return (
        f"{progress.name} is unfinished on {progress.size - progress.finished:,} of its "
        f"{counted(progress.size, 'work')}: {progress.conflict:,} in conflict, {progress.started:,} started "
        f"and {progress.unreviewed:,} unreviewed."
    )


def _state(progress: SampleProgress) -> str:
    state = f"closed {progress.closed:%Y-%m-%d}" if progress.closed else "finished" * progress.is_finished
    notes = ", ".join(filter(None, [state, f"{progress.undecided:,} unsure" * bool(progress.undecided)]))
    return f" ({notes})" if notes else ""


def _design(progress: SampleProgress) -> Iterable[Block]:
    synthetic = ", with synthetic answers" * progress.synthetic
    finished = f"{progress.finished:,} of {progress.size:,} works finished"
    unsure = f", though people could not judge {progress.undecided:,}" * bool(progress.undecided)
    yield report.heading(f"{progress.name}: {finished}{synthetic}{unsure}")
    yield Text("The sample is finished.", "green") if progress.is_finished else None
    conditions = conditions_of(progress.filters)
    filters = [f"Works that had {conditions}."] if conditions else []
    allocation = allocation_of(progress.allocation, progress.heads)
    facts = {
        "Drawn": f"{progress.time:%Y-%m-%d %H:%M} UTC, from {counted(progress.population, 'work')}",
        "Filters": " ".join([*filters, *lists_of(progress.filters)]) or "none",
        "Strata": f"by {strata_of(progress.stratified_by)}, with {allocation}",
        "Seed": str(progress.seed),
        "Questions": "; ".join(map(question_title, progress.questions)),
        "Reviewers": f"{progress.reviewers} for each work",
    }
    if progress.extended:
        facts["Extended"] = "; ".join(f"{time:%Y-%m-%d %H:%M} UTC" for time in progress.extended)
    if progress.closed:
        how = "so its answers are final" if progress.is_finished else "unfinished, and its answers are final"
        facts["Closed"] = f"{progress.closed:%Y-%m-%d %H:%M} UTC, {how}"
    yield report.pairs(facts)


def _progress(what: str, named: Iterable[tuple[str, StageCounts]]) -> Block:
    rows = ((name, each.population, each.size, *values_in(each, Stage)) for name, each in named)
    return report.table([what], ["Works", "Drawn", *map(str.title, Stage)], rows)
