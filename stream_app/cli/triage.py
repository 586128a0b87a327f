"""`triage`, which needs no Kafka."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from stream_app.cli import policy_report, report
from stream_app.cli.command import option, whole_variable
from stream_app.cli.policy_option import DEFAULT, POLICY_HELP, load_policy
from stream_app.cli.reading import FileReading, Files
from stream_app.cli.terminal import Progress, counted, printable, say
from stream_app.records.parsing import Record
from stream_app.triage import explanation
from stream_app.triage.decision import decide, enrich
from stream_app.triage.policy import Policy
from stream_app.triage.summary import Summary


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
) -> int:
    """Decide routes without Kafka. Prints the enriched records as JSON Lines."""
    paths = [Path(name) for name in policy] if policy else [DEFAULT]
    if summary and explain:
        raise typer.BadParameter("choose one of --summary and --explain")
    if len(paths) > (2 if summary else 1):
        raise typer.BadParameter("give --policy once, or twice with --summary")
    policies, reading = [load_policy(path) for path in paths], FileReading(files)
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
    report.show(report.heading(heading), *policy_report.summary(found))


def _print_each(reading: FileReading, policy: Policy, *, explain: bool) -> None:
    for record in _records(reading, beside_output=True):
        if explain:
            print(policy_report.explanation(record, explanation.explain(record, policy)))
        else:
            sys.stdout.buffer.write(enrich(record, decide(record, policy)) + b"\n")
    if reading.refused:
        say(f"{reading.refused:,} of {counted(reading.records, 'record')} refused.", style="yellow")
    elif not reading.records:
        say("There are no records in the input.", style="yellow")


def _records(reading: FileReading, *, beside_output: bool) -> Iterator[Record]:
    with Progress("Reading", beside_output=beside_output) as progress:
        for chunk in reading.chunks():
            yield from (found for _, found in reading.parse(chunk) if isinstance(found, Record))
            sys.stdout.flush()  # The next chunk of a pipe may be long in coming.
            reading.show(progress)
