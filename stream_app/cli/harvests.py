"""The `harvests` commands, which print what came in and what it changed, and undo a harvest."""

import asyncio
from collections.abc import Iterator
from typing import Annotated, Final

import typer
from rich.text import Text

from stream_app.cli import report
from stream_app.cli.command import Option, if_interrupted, usage_errors
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.report import Block, FormatOption, TableColumn
from stream_app.cli.terminal import Progress, printable, say
from stream_app.cli.waiting import drain
from stream_app.files.rows import Format
from stream_app.files.scratch import scratch_database
from stream_app.harvests.reader import Harvests
from stream_app.harvests.rehearsal import rehearse
from stream_app.harvests.report import FLAG_MEANINGS, Flag, HarvestReport, HarvestRow
from stream_app.harvests.undo import Findings, Undo, check_can_undo, undo_name
from stream_app.kafka.writing import publisher
from stream_app.runtime.temporary_worker import worker_if_none
from stream_app.stats.harvest_rows import HarvestOutcome
from stream_app.stats.reader import changelog_reader
from stream_app.topology import ROUTING, TRIAGE_TOPICS, WORKS, Deployment, look_up
from stream_app.triage.filters import sample_name
from stream_app.triage.wording import counted

_COLUMNS: Final = HarvestRow.__struct_fields__
_COUNTS: Final = (*HarvestOutcome, "relabelled", "moved")
_TABLE: Final = [
    TableColumn("name", "Harvest"),
    TableColumn("last", "Last (UTC)"),
    *(TableColumn(name, name.capitalize()) for name in (*HarvestOutcome, "moved")),
]
_TABLE_ROWS: Final = 50
_TABLE_FILES: Final = 10
_UNFINISHED: Final = "The undo is not finished. Run the same command again to finish it."

Name = Annotated[
    str,
    typer.Argument(help="As `harvests list` has it.", metavar="NAME", callback=usage_errors()(sample_name)),
]


async def list_harvests(*, form: FormatOption = "table", target: TargetOptions) -> None:
    """List the harvests, newest first, with what became of their messages. A table has the latest 50."""
    async with target.existing(WORKS) as deployment:
        rows = [*(await _read(deployment)).rows()]
    shown = rows[:_TABLE_ROWS]
    grid = report.tabulate(shown, _TABLE) if form == "table" else None
    if grid is None:
        report.print_rows(rows, form, _COLUMNS, if_empty="No harvest has come in yet.")
        return
    flagged = [f"{row.name} is flagged: {', '.join(row.flags)}" for row in shown if row.flags]
    report.show(report.at_full_width(grid), Text("\n".join(flagged), "yellow") if flagged else None)
    if len(shown) < len(rows):
        say(f"These are the latest of {len(rows):,} harvests. --format csv prints them all.")


async def show(name: Name, *, form: FormatOption = "table", target: TargetOptions) -> None:
    """Print a harvest's report: its outcomes, changed labels, moves, refusals, files and flags."""
    async with target.existing(WORKS) as deployment:
        found = (await _read(deployment)).report(name)
    print_report(found, form)


async def undo(
    name: Name,
    *,
    dry_run: Annotated[bool, Option("Print the report that the undo would have, and send nothing.")] = False,
    form: FormatOption = "table",
    target: TargetOptions,
) -> int:
    """Put back what a harvest changed, except for works that have changed since.

    The undo is a harvest too, named undo-NAME. If it is interrupted, run it again.
    """
    async with target.existing(*TRIAGE_TOPICS) as deployment:
        harvests = await Harvests(target.topology).refresh(deployment.cluster)
        await check_can_undo(deployment, harvests, name)
        if dry_run:
            findings = await _undo(deployment, harvests, name, dry_run=True)
        else:
            findings = await _undo_and_wait(deployment, harvests, name, target)
        result = harvests.report_or_empty(undo_name(name), deployment.clock.milliseconds())
    print_report(result, form, is_dry_run=dry_run)
    if form == "table":
        print(f"\n{_in_words(findings, dry_run=dry_run)}")
    else:
        say(_in_words(findings, dry_run=dry_run))
    if findings.failed:
        say(
            f"{counted(findings.failed, 'work')} cannot be put back: the version from before is not in the "
            f"input, or is refused now. `export all --harvest {name}` lists what is left of the harvest.",
            "red",
        )
    if dry_run:
        say("Nothing was sent.")
    return int(findings.failed > 0)


def _in_words(findings: Findings, *, dry_run: bool) -> str:
    put, leave = ("Would put", "Would leave") if dry_run else ("Put", "Left")
    changed = findings.changed_since
    sentences = [f"{put} back {counted(findings.sent, 'work')}."]
    if changed:
        sentences.append(f"{leave} alone {counted(changed, 'work')} that changed since.")
    if findings.undone_earlier:
        sentences.append(f"An earlier run had put back {counted(findings.undone_earlier, 'work')}.")
    return " ".join(sentences)


async def _undo_and_wait(deployment: Deployment, harvests: Harvests, name: str, target: Target) -> Findings:
    async def result() -> HarvestReport:
        await drain(deployment, ROUTING, "Routing")
        await harvests.refresh(deployment.cluster)
        return harvests.report_or_empty(undo_name(name), 0)

    with if_interrupted(_UNFINISHED):
        async with worker_if_none(deployment, target.embedded.data_dir):
            before = await result()
            findings = await _undo(deployment, harvests, name, dry_run=False)
            after = await result()
    findings.settle(stale=after.stale - before.stale, refused=after.refused - before.refused)
    return findings


async def _undo(deployment: Deployment, harvests: Harvests, name: str, *, dry_run: bool) -> Findings:
    cluster = deployment.cluster
    with scratch_database() as database, Progress("Undoing") as progress:
        if not dry_run:
            harvests.report(name)  # An unknown name is refused before the long read.
        rehearsal = await rehearse(
            cluster, deployment.topology, database, progress.show_step, with_history=True
        )
        job = Undo(rehearsal, name)
        works = await job.plan(lambda done: progress.show(0, None, f"{counted(done, 'work')} found"))
        messages = job.messages(lambda done: progress.show(done, works, "sending"))
        if dry_run:
            await rehearsal.try_out(messages)
            harvests.imagine(dict(rehearsal.harvests.items()), ())
            harvests.report(name)  # Its messages may all have been waiting.
        else:
            async with publisher(cluster.connection, deployment.topic(WORKS)) as sender:
                await sender.publish_all(messages)
    return job.findings


async def _read(deployment: Deployment) -> Harvests:
    """Read the harvests, and warn if some input is not counted yet."""
    reading = Harvests(deployment.topology).refresh(deployment.cluster)
    is_waiting, harvests = await asyncio.gather(_has_waiting_input(deployment), reading)
    if is_waiting:
        say("Some input is waiting for a worker, and is not counted yet.", "yellow")
    return harvests


async def _has_waiting_input(deployment: Deployment) -> bool:
    routing = await look_up(deployment.cluster, deployment.topology, *ROUTING)
    if not routing.has(*ROUTING):
        return True
    async with changelog_reader(routing) as totals:
        await totals.refresh()
    return totals.lag > 0


def print_report(found: HarvestReport, form: Format, *, is_dry_run: bool = False) -> None:
    """Print a harvest's report. CSV has only its row."""
    if form == "table":
        report.show(*report_blocks(found, is_dry_run=is_dry_run))
    else:
        report.print_rows([found], form, _COLUMNS)


def report_blocks(found: HarvestReport, *, is_dry_run: bool = False) -> Iterator[Block]:
    """Build the blocks of a harvest's report."""
    title = f"Harvest {found.name}{' would have' if is_dry_run else ':'} {counted(found.messages, 'message')}"
    if found.messages and not is_dry_run:
        until = f"{found.last:%H:%M:%S}" if found.last.date() == found.first.date() else f"{found.last:%F %T}"
        title += f", {found.first:%F %T}{'' if found.last == found.first else f' to {until}'} UTC"
    yield report.heading(title)
    if found.messages:
        counts = [[getattr(found, name) for name in _COUNTS]]
        yield report.table([], [name.capitalize() for name in _COUNTS], counts)
    if found.moves:
        yield report.moves(
            {(old, new): works for old, to in found.moves.items() for new, works in to.items()}
        )
    yield report.counts("Relabelled on", "Works", found.changes)
    yield report.counts("Refused as", "Messages", found.refusals)
    files = found.files[:_TABLE_FILES]
    heading = "File" if files == found.files else f"File (first {len(files)} of {len(found.files):,})"
    yield report.table([heading], ["Records"], ((file.name, file.records) for file in files))
    for flag in found.flags:
        models = f" It brings {', '.join(found.new_model_versions)}." if flag is Flag.NEW_MODEL else ""
        yield Text(printable(f"Flag {flag}: {FLAG_MEANINGS[flag]}{models}"), "yellow")
