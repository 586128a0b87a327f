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
from stream_app.cli.command import option, whole_variable
from stream_app.cli.options import DEFAULT_POLICY, POLICY_HELP, load_policy
from stream_app.cli.publish import Encoding, Files, read_files, show_progress
from stream_app.cli.report import ROUTE_STYLES, Block
from stream_app.cli.terminal import Progress, counted, printable, say, shortened
from stream_app.ingest.files import FileReading
from stream_app.policy.model import Policy
from stream_app.records.parsing import Record
from stream_app.triage.explanation import explain as explain_record
from stream_app.triage.result import Route
from stream_app.triage.rules import ROUTE_OF_REASON, enrich, triage_record
from stream_app.triage.summary import Counts, Summary

_TITLE_LENGTH: Final = 100
_LEGEND: Final = Text(
    "A work can have several reasons. Review counts those on that route,\n"
    "and Alone those that this rule and no other sends there.",
    "dim",
)


def triage(
    files: Files,
    *,
    summary: Annotated[bool, option("summary", "Print counts by route and reason instead.")] = False,
    explain: Annotated[bool, option("explain", "Say instead why each work goes where it does.")] = False,
    policy: Annotated[
        list[str] | None,
        option(
            "policy",
            f"{POLICY_HELP} Given twice, --summary shows what moves where.",
            metavar="FILE",
            callback=whole_variable,
        ),
    ] = None,
    encoding: Encoding = None,
) -> int:
    """Decide routes without Kafka. Prints the enriched records as JSON Lines."""
    paths = [Path(name) for name in policy] if policy else [DEFAULT_POLICY]
    if summary and explain:
        raise typer.BadParameter("choose one of --summary and --explain")
    if len(paths) > (2 if summary else 1):
        raise typer.BadParameter("give --policy once, or twice with --summary")
    policies, reading = [load_policy(path) for path in paths], read_files(files, encoding)
    if summary:
        _summarise(reading, paths, policies)
    else:
        _print_each(reading, policies[0], explain=explain)
    return 1 if reading.refused else 0


def _summarise(reading: FileReading, paths: Sequence[Path], policies: Sequence[Policy]) -> None:
    found = Summary(policies)
    for record in _records(reading, beside_output=False):
        found.add(record)
    names = [f"{policy.id} ({printable(str(path))})" for policy, path in zip(policies, paths, strict=True)]
    under = f"policy {names[0]}" if len(names) == 1 else f"two policies\nA: {names[0]}\nB: {names[1]}"
    heading = f"{counted(reading.records, 'record')}, {reading.refused:,} refused, under {under}"
    first, *others = found.counts
    if others:
        tables = [_two_sets_of_routes(first, *others), report.moves(found.moves, "Why")]
    else:
        tables = [report.routes(first.routes)]
    report.show(report.heading(heading), *tables, _reasons(found.counts), report.CAVEAT)


def _print_each(reading: FileReading, policy: Policy, *, explain: bool) -> None:
    for record in _records(reading, beside_output=True):
        if explain:
            print(_explanation(record, policy))
        else:
            sys.stdout.buffer.write(enrich(record, triage_record(record, policy)) + b"\n")
    if reading.refused:
        say(f"{reading.refused:,} of {counted(reading.records, 'record')} refused.", style="yellow")
    elif not reading.records:
        say("There are no records in the input.", style="yellow")


def _records(reading: FileReading, *, beside_output: bool) -> Iterator[Record]:
    with Progress("Reading", beside_output=beside_output) as progress:
        for batch in reading.batches():
            yield from (found for _, found in reading.validate(batch) if isinstance(found, Record))
            sys.stdout.flush()  # The next batch of a pipe may be long in coming.
            show_progress(progress, reading)


def _two_sets_of_routes(first: Counts, second: Counts) -> Block:
    grid = report.table(["Route"], ["Works A", "Works B", "Change"])
    for route in Route:
        before, after = first.routes[route], second.routes[route]
        change = f"{after - before:+,}" if after != before else "0"
        grid.add_row(Text(route, ROUTE_STYLES[route]), f"{before:,}", f"{after:,}", change)
    return grid


def _reasons(counts: Sequence[Counts]) -> Block:
    suffixes = [" A", " B"] if len(counts) > 1 else [""]
    columns = [column + suffix for column in ("Works", "Review", "Alone") for suffix in suffixes]
    grid = report.table(["Reason"], columns)
    for reason, route in ROUTE_OF_REASON.items():
        if any(each.reasons[reason] for each in counts):
            grid.add_row(
                Text(reason, ROUTE_STYLES[route]),
                *(f"{each.reasons[reason]:,}" for each in counts),
                *(f"{each.on_review[reason]:,}" for each in counts if route is Route.REVIEW),
                *(f"{each.alone[reason]:,}" for each in counts if route is Route.REVIEW),
            )
    return Group(grid, _LEGEND) if grid.rows else None


def _explanation(record: Record, policy: Policy) -> str:
    """Explain a route in plain text, as there may be millions. Lines are not wrapped in a pipe, for grep."""
    found = explain_record(record, policy)
    title = shortened(" ".join((record.work.title or "").split()), _TITLE_LENGTH)
    points = (f"  - {name}: {why}" for name, why in found.points)
    lines = map(printable, (f"{record.id} {title}".rstrip(), f"  {found.verdict}", *points))
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns
        return "\n".join(textwrap.fill(line, width, subsequent_indent="    ") for line in lines) + "\n"
    return "\n".join(lines) + "\n"
