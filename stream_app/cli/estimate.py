"""The `estimate` command, which prints how many works have each answer, judging by a sample."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Annotated

from rich.console import Group
from rich.table import Table
from rich.text import Text

from stream_app.accuracy.estimates import Estimates, estimates_of
from stream_app.accuracy.figures import Figure, answer_words, numbers_of, points_of
from stream_app.accuracy.flow import read_intake
from stream_app.accuracy.plan import Split
from stream_app.accuracy.reading import AnswerReader
from stream_app.accuracy.request import MAX_YEARS_IN_A_PERIOD, YEARS_IN_A_PERIOD, parse_request
from stream_app.accuracy.topic import read_sample
from stream_app.cli import report
from stream_app.cli.accuracy import By, print_figures
from stream_app.cli.accuracy_tables import domain_cell, domains_in_tables, method, opening, percentages
from stream_app.cli.command import Option, usage_errors
from stream_app.cli.options import TargetOptions, TaskName
from stream_app.cli.report import Block, FormatOption
from stream_app.cli.terminal import printable
from stream_app.cli.waiting import resolve_waiting
from stream_app.triage.wording import question_title, title

_Line = dict[str, Figure]  # One answer's figures in one domain, by measure.


async def estimate(
    name: TaskName,
    *,
    ask: Annotated[list[str] | None, Option("Only these of its questions.", metavar="QUESTION,…")] = None,
    by: By = None,
    years: Annotated[
        int | None,
        Option(
            f"With --by year, the length of a period. By default {YEARS_IN_A_PERIOD}.",
            name="bin",
            metavar="YEARS",
            min=1,
            max=MAX_YEARS_IN_A_PERIOD,
        ),
    ] = None,
    against: Annotated[
        str | None, Option("Add each share's difference from this period's or value's.", metavar="VALUE")
    ] = None,
    form: FormatOption = "table",
    target: TargetOptions,
) -> None:
    """Estimate the number and the share of works with each answer, from people's answers about a sample."""
    with usage_errors("--"):
        request = parse_request(ask or (), by, years, against)
    async with target.existing() as deployment:
        sample = await read_sample(deployment, name)
        [answered] = await AnswerReader(deployment, resolve_waiting).read(sample)
        today = None if sample.design.intake else await read_intake(deployment)
    with usage_errors("--"):
        found = estimates_of(answered, request, today)
    if form == "table":
        report.show(*blocks_of(found))
    else:
        print_figures(found, form)


def blocks_of(found: Estimates) -> Iterator[Block]:
    """Build the whole report. It leads with the answer, and ends with the method and the flow."""
    yield from opening(found)
    yield Text(printable(found.scope))
    overall = _lines(found.overall)
    if found.by:
        titles, rest = domains_in_tables(found.domains, found.by, found.against)
        field = title(Split.stored_as(found.by).field)
        lines = _lines(found.rows)
        for (answer, _), whole in overall.items():
            by_domain = [(domain_cell(text), lines[answer, name]) for name, text in titles.items()]
            yield Group(report.heading(answer), _table(field, [("All works", whole), *by_domain]))
            if found.against:
                yield _differences(field, domain_cell(found.against.title), by_domain)
        yield rest
    else:
        yield _table("Answer", [(answer, line) for (answer, _), line in overall.items()])
    yield method(found)
    yield report.table(["Flow"], ["Number"], found.flow.steps())


def _lines(rows: Iterable[Figure]) -> dict[tuple[str, str | None], _Line]:
    """Gather figures by their answer, in words, and their domain."""
    lines = defaultdict[tuple[str, str | None], _Line](dict)
    for row in rows:
        lines[f"{question_title(str(row.question))}: {answer_words(row)}", row.name][row.measure] = row
    return lines


def _table(heading: str, lines: Iterable[tuple[str, _Line]]) -> Table:
    grid = report.empty_table([heading], ["Works", "Share in %", "Answered"])
    for name, line in lines:
        works = Text(f"{line['share'].works:,}", "yellow" if line["share"].note else "dim")
        grid.add_row(Text(name), _count(line["count"]), percentages(line["share"]), works)
    return grid


def _differences(heading: str, against: str, lines: Iterable[tuple[str, _Line]]) -> Block:
    points = ((name, *points_of(line["difference"])) for name, line in lines if "difference" in line)
    grid = report.table([heading], ["Points", "From", "To"], points)
    return Group(Text(f"The share's difference from that of “{against}”:"), grid) if grid else None


def _count(row: Figure) -> Text:
    value, low, high = numbers_of(row)
    span = "exact" if row.low == row.high else f"{low}–{high}"
    return Text(f"{'–' if row.estimate is None else value} ({span})")
