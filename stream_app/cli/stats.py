"""`stats`."""

import asyncio
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Final

import msgspec
import typer
from rich.text import Text

from stream_app.cli import report, stats_report
from stream_app.cli.command import Options, option
from stream_app.cli.options import TargetOptions
from stream_app.cli.terminal import printable
from stream_app.files.csv_rows import write_csv
from stream_app.pipeline.messages import FORWARDING
from stream_app.records.names import venue_name
from stream_app.stats import shares
from stream_app.stats.pace import TREND_SECONDS
from stream_app.stats.rows import COLUMNS
from stream_app.views.follower import Follower, follow

_TABLE_ROWS: Final = 20


class Subject(StrEnum):
    VENUES = shares.VENUES
    INSTITUTIONS = shares.INSTITUTIONS
    AGREEMENT = "agreement"


class StatsFormat(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


class Order(StrEnum):
    ASC = "asc"
    DESC = "desc"


@dataclass(frozen=True)
class Selection:
    top: int | None = None
    sort: str = "works"
    order: Order | None = None
    search: str = ""


def _selection(
    top: Annotated[
        int | None, option("top", f"Only the first N rows. A table shows {_TABLE_ROWS}.", min=1, metavar="N")
    ] = None,
    sort: Annotated[str, option("sort", f"{', '.join(COLUMNS)}.", metavar="COLUMN")] = "works",
    order: Annotated[Order | None, option("order", "By default names ascend and figures descend.")] = None,
    search: Annotated[
        str, option("search", "Part of a name. Case and accents do not count.", metavar="TEXT")
    ] = "",
) -> Selection:
    if sort not in COLUMNS:
        raise ValueError(f"--sort should be one of {', '.join(COLUMNS)}")
    return Selection(top, sort, order, venue_name(search) or "")


async def stats(
    subject: Annotated[
        Subject | None,
        typer.Argument(help="Without one, the totals.", metavar="TABLE"),
    ] = None,
    *,
    form: Annotated[StatsFormat, option("format", "jsonl and csv have every column.")] = StatsFormat.TABLE,
    selection: Annotated[Selection, Options(_selection)],
    target: TargetOptions,
) -> None:
    """Print totals, venues, institutions or the teachers' agreement. Needs no worker."""
    tables = [subject] if subject and subject is not Subject.AGREEMENT else []
    if not tables and selection != Selection(selection.top):
        raise typer.BadParameter("--sort, --order and --search need venues or institutions")
    async with (
        target.existing(shares.TOTALS, *tables, target.names.input, FORWARDING) as deployment,
        follow(deployment, *tables) as figures,
    ):
        await figures.refresh()
        if subject is None:
            if figures.lag:  # A rate takes two looks.
                await asyncio.sleep(TREND_SECONDS)
                await figures.refresh()
            _print_totals(figures, form)
        elif subject is Subject.AGREEMENT:
            _print_agreement(figures, form)
        else:
            _print_table(figures, subject, form, selection)
        sys.stdout.flush()


def _print_table(figures: Follower, table: str, form: StatsFormat, selection: Selection) -> None:
    total, rows = figures.tables[table].page(
        sort=selection.sort,
        descending=selection.order is Order.DESC if selection.order else None,
        search=selection.search,
        limit=selection.top or (_TABLE_ROWS if form is StatsFormat.TABLE else None),
    )
    if form is StatsFormat.JSONL:
        _print_jsonl(rows)
    elif form is StatsFormat.CSV:
        write_csv(sys.stdout, COLUMNS, (row.values() for row in rows))
    elif selection.search and not total:
        _show(figures, Text(f"No name has “{printable(selection.search)}” in it."))
    else:
        columns = stats_report.columns_to_show(selection.sort)
        _show(figures, report.names(table, total, list(rows), columns), stats_report.ranking(selection.sort))


def _print_agreement(figures: Follower, form: StatsFormat) -> None:
    axes = figures.totals().agreement()
    if form is StatsFormat.JSONL:
        _print_jsonl({"axis": axis, **msgspec.structs.asdict(found)} for axis, found in axes.items())
    elif form is StatsFormat.CSV:
        rows = (
            (axis, found.works, found.agreement, found.kappa, found.ac1, codex, gemma, works)
            for axis, found in axes.items()
            for codex, row in zip(found.labels, found.confusion, strict=True)
            for gemma, works in zip(found.labels, row, strict=True)
        )
        write_csv(sys.stdout, ("axis", "works", "agreement", "kappa", "ac1", "codex", "gemma", "cell"), rows)
    else:
        overview = stats_report.agreement(axes) or Text("No work has a prediction yet.")
        _show(figures, overview, *stats_report.confusion(axes))


def _print_totals(figures: Follower, form: StatsFormat) -> None:
    totals, pace = figures.totals(), figures.pace
    summary = totals.summary() | {
        "lag": figures.lag,
        "rate": pace.rate,
        "catch_up_seconds": pace.catch_up_seconds,
    }
    if form is StatsFormat.JSONL:
        _print_jsonl([summary])
    elif form is StatsFormat.CSV:
        write_csv(sys.stdout, ("figure", "value"), _flattened(summary))
    else:
        _show(
            figures,
            *report.totals(totals),
            stats_report.agreement(totals.agreement()),
            *stats_report.details(totals),
        )


def _show(figures: Follower, *blocks: report.Block) -> None:
    report.show(*blocks, stats_report.lag(figures.lag, figures.pace), report.CAVEAT)


def _print_jsonl(rows: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)


def _flattened(figures: dict[str, Any], within: str = "") -> Iterator[tuple[str, object]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{within}{name}.")
        else:
            yield within + name, value
