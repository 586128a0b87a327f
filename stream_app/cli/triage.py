"""The `triage` command, which decides routes without Kafka, and its reports on what a policy does."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Final

import typer
from rich.console import Group
from rich.text import Text

from stream_app.cli import report
from stream_app.cli.command import Option
from stream_app.cli.filters import FilterOptions
from stream_app.cli.options import DEFAULT_POLICY, POLICY_HELP, load_policy
from stream_app.cli.record_files import Encoding, Files, read_files, show_progress, status_of
from stream_app.cli.report import Block
from stream_app.cli.terminal import Progress, printable, say, shortened
from stream_app.harvests.files import FileReading
from stream_app.policy.lanes import no_such_lane
from stream_app.policy.model import Policy
from stream_app.records.parsing import Record
from stream_app.triage.explanation import explain as explain_record
from stream_app.triage.filters import FILTERS, Origin, Wanted
from stream_app.triage.result import Route, Triage
from stream_app.triage.rules import ROUTE_OF_REASON, enrich, triage_record
from stream_app.triage.summary import Changes, TriageCounts
from stream_app.triage.wording import counted

_TITLE_LENGTH: Final = 100
_LEGEND: Final = Text(
    "A work can have several reasons. Review counts those on that route,\n"
    "and Alone those that this rule and no other sends there.",
    "dim",
)

_Triaged = Iterator[tuple[Record, list[Triage]]]


def triage(
    files: Files,
    *,
    summary: Annotated[bool, Option("Print counts by route, lane and reason instead.")] = False,
    explain: Annotated[bool, Option("Say instead why each work goes where it does.")] = False,
    policy: Annotated[
        list[str] | None,
        Option(f"{POLICY_HELP} Given twice, --summary shows what moves where.", metavar="FILE"),
    ] = None,
    wanted: FilterOptions,
    encoding: Encoding = None,
) -> int:
    """Decide routes without Kafka. Prints the enriched records as JSON Lines."""
    paths = [Path(name) for name in policy] if policy else [DEFAULT_POLICY]
    if summary and explain:
        raise typer.BadParameter("choose one of --summary and --explain")
    for name in wanted.filters.wanted:
        if FILTERS[name].origin is not Origin.RECORD or name == "moved_from":
            flag = f"--{FILTERS[name].option}"
            raise typer.BadParameter(f"{flag} is for works that are on a route, and these are on none yet")
    if len(paths) > (2 if summary else 1):
        raise typer.BadParameter("give --policy once, or twice with --summary")
    policies = [load_policy(path) for path in paths]
    reading = read_files(files, encoding)
    lanes = sorted({lane for each in policies for lane in each.lanes})
    if unknown := [lane for lane in wanted.lanes if lane not in lanes]:
        raise typer.BadParameter(no_such_lane(unknown[0], lanes))
    triaged = _triaged(reading, policies, wanted, beside_output=not summary)
    if summary:
        names = [f"{each.id} ({printable(str(path))})" for each, path in zip(policies, paths, strict=True)]
        _summarise(reading, triaged, names, lanes, is_filtered=bool(wanted))
    else:
        _print_each(reading, triaged, policies[0], explain=explain)
    return status_of(reading)


def _triaged(
    reading: FileReading, policies: Sequence[Policy], wanted: Wanted, *, beside_output: bool
) -> _Triaged:
    """Yield each record that is wanted under any of the policies, with what each of them decides."""
    with Progress("Reading", beside_output=beside_output) as progress:
        for batch in reading.batches():
            for record in (found for _, found in reading.validate(batch) if isinstance(found, Record)):
                decisions = [triage_record(record, policy) for policy in policies]
                if any(wanted.admit(record.id, record.work, decision) for decision in decisions):
                    yield record, decisions
            sys.stdout.flush()  # The next batch of a pipe may be long in coming.
            show_progress(progress, reading)


def _summarise(
    reading: FileReading, triaged: _Triaged, names: Sequence[str], lanes: Sequence[str], *, is_filtered: bool
) -> None:
    counts = [TriageCounts() for _ in names]
    changes = Changes()
    for _, decisions in triaged:
        for each, decision in zip(counts, decisions, strict=True):
            each.add(decision)
        changes.add(decisions[0], decisions[-1])
    heading = f"{counted(reading.records, 'record')}, {reading.refused:,} refused, "
    heading += f"{changes.before.total():,} within the filters, " if is_filtered else ""
    if len(names) == 1:
        heading += f"under policy {names[0]}"
        in_lanes = {lane: counts[0].lanes[lane] for lane in lanes}
        tables = [report.routes(counts[0].routes), report.counts("Lane", "Works", in_lanes)]
    else:
        heading += f"under two policies\nA: {names[0]}\nB: {names[1]}"
        tables = [*report.changes(changes, lanes, "Works A", "Works B")]
    report.show(report.heading(heading), *tables, _reasons(counts), report.CAVEAT)


def _print_each(reading: FileReading, triaged: _Triaged, policy: Policy, *, explain: bool) -> None:
    for record, (decision,) in triaged:
        if explain:
            print(_explanation(record, policy, decision))
        else:
            sys.stdout.buffer.write(enrich(record, decision) + b"\n")
    if reading.refused:
        say(f"{reading.refused:,} of {counted(reading.records, 'record')} refused.", style="yellow")
    elif not reading.records:
        say("There are no records in the input.", style="yellow")


def _reasons(counts: Sequence[TriageCounts]) -> Block:
    suffixes = [" A", " B"] if len(counts) > 1 else [""]
    columns = [column + suffix for column in ("Works", "Review", "Alone") for suffix in suffixes]
    grid = report.empty_table(["Reason"], columns)
    for reason, route in ROUTE_OF_REASON.items():
        if any(each.reasons[reason] for each in counts):
            grid.add_row(
                report.coloured(reason),
                *(f"{each.reasons[reason]:,}" for each in counts),
                *(f"{each.on_review[reason]:,}" for each in counts if route is Route.REVIEW),
                *(f"{each.alone[reason]:,}" for each in counts if route is Route.REVIEW),
            )
    return Group(grid, _LEGEND) if grid.rows else None


def _explanation(record: Record, policy: Policy, decision: Triage) -> str:
    """Explain a route in plain text, as there may be millions. Lines are not wrapped in a pipe, for grep."""
    found = explain_record(record, policy, decision)
    title = shortened(" ".join((record.work.title or "").split()), _TITLE_LENGTH)
    points = (f"  - {point.title}: {point.why}" for point in found.points)
    lines = map(printable, (f"{record.id} {title}".rstrip(), f"  {found.verdict}", *points))
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns
        return "\n".join(textwrap.fill(line, width, subsequent_indent="    ") for line in lines) + "\n"
    return "\n".join(lines) + "\n"
