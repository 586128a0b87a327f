"""The `accuracy` command, which prints what a sample's answers say about the machine's labels."""

from pathlib import Path
from typing import Annotated

import typer

from stream_app.accuracy.estimates import Estimates
from stream_app.accuracy.figures import Figure
from stream_app.accuracy.plan import DOMAIN_FIELDS, parse_domains
from stream_app.accuracy.reading import AnswerReader
from stream_app.accuracy.report import Report, report_of
from stream_app.accuracy.topic import read_sample
from stream_app.cli import report
from stream_app.cli.accuracy_tables import blocks_of
from stream_app.cli.command import Option, usage_errors
from stream_app.cli.options import POLICY_HELP, TargetOptions, TaskName, load_policy
from stream_app.cli.report import FormatOption, print_rows
from stream_app.cli.terminal import say
from stream_app.cli.waiting import resolve_waiting
from stream_app.files.rows import Format

By = Annotated[
    str | None, Option(f"Give figures by {', '.join(DOMAIN_FIELDS)}, or FILTER:VALUE.", metavar="FIELD")
]


async def accuracy(
    name: TaskName,
    *,
    by: By = None,
    policy_file: Annotated[Path | None, Option(POLICY_HELP, name="policy")] = None,
    confusion: Annotated[
        bool, Option("Add each teacher's confusion tables. jsonl and csv always have them.")
    ] = False,
    form: FormatOption = "table",
    target: TargetOptions,
) -> None:
    """Estimate how often the machine's labels are wrong, from people's answers about a sample."""
    if by and confusion:
        raise typer.BadParameter(
            "confusion tables are of the whole sample, so choose one of --confusion and --by"
        )
    policy = load_policy(policy_file) if policy_file else None
    with usage_errors("--by "):
        split = parse_domains(by) if by else None
    async with target.existing() as deployment:
        sample = await read_sample(deployment, name)
        [answered] = await AnswerReader(deployment, resolve_waiting).read(sample)
    found = report_of(answered, split, policy)
    if form == "table":
        report.show(*blocks_of(found, confusion=confusion))
    else:
        print_figures(found, form)


def print_figures(found: Report | Estimates, form: Format) -> None:
    """Print a report's rows for a program, and its cautions for a person."""
    for caution in found.cautions:
        say(caution, "yellow")
    print_rows(found.rows, form, Figure.__struct_fields__)
