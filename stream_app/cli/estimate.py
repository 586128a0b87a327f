"""The `estimate` command, which prints how many works have each answer, judging by a sample."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Final

from rich.text import Text

from stream_app.accuracy.figures import Figure, answer_words, numbers_of, points_of
from stream_app.accuracy.flow import Flow, read_intake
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
from stream_app.triage.wording import title

if TYPE_CHECKING:
    from stream_app.accuracy.estimates import Estimates

_ALL: Final = ""  # Stands for all the works. No domain has this name.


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
    from stream_app.accuracy.estimates import estimates_of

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


def blocks_of(found: "Estimates") -> Iterator[Block]:
    """Build the whole report. It leads with the answer, and ends with the method and the flow."""
    yield from opening(found)
    yield Text(printable(found.scope))
    titles, rest = domains_in_tables(found.domains, found.by, found.against)
    lines = defaultdict[tuple[str, str], dict[str | None, dict[str, Figure]]](lambda: defaultdict(dict))
    for row in (*found.overall, *(found.rows if found.by else ())):
        if not row.by or row.name in titles:
            lines[title(str(row.question)), answer_words(row)][row.name if row.by else _ALL][row.measure] = (
                row
            )
    by = [title(Split.stored_as(found.by).field)] if found.by else []
    against = [f"Points from\n{domain_cell(found.against.title)}"] if found.against else []
    grid = report.empty_table(["Answer", *by], ["Works", "Share in %", *against, "Answered"])
    for (question, answer), domains in lines.items():
        for name, line in domains.items():
            heading = Text(printable(f"{question}: {answer}") if name == _ALL else "")
            domain = [Text("All works" if name == _ALL else domain_cell(titles[name]))] if by else []
            difference = [_difference(line.get("difference"))] if against else []
            works = Text(f"{line['share'].works:,}", "yellow" if line["share"].note else "dim")
            grid.add_row(
                heading, *domain, _count(line["count"]), percentages(line["share"]), *difference, works
            )
    yield grid
    yield rest
    yield method(found)
    yield _flow(found.flow)


def _count(row: Figure) -> Text:
    value, low, high = numbers_of(row)
    span = "exact" if row.low == row.high else f"{low}–{high}"
    return Text(f"{'–' if row.estimate is None else value} ({span})")


def _difference(row: Figure | None) -> Text:
    if row is None:
        return Text("")
    value, low, high = points_of(row)
    return Text(f"{value} ({low} to {high})")


def _flow(flow: Flow) -> Block:
    today = " by today" * flow.is_of_today
    steps = {
        f"Records received{today}, without repeats": flow.received,
        "  refused": flow.refused,
        "  withdrawn": flow.withdrawn,
        "  left out by the filters": flow.filtered_out or None,
        "Works in the frame": flow.frame,
        "Drawn": flow.drawn,
        "Answered": flow.answered,
        "  in conflict": flow.conflict,
        "  undecided": flow.undecided,
    }
    return report.table(["Flow"], ["Number"], (each for each in steps.items() if each[1] is not None))
