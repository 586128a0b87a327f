"""`stats`."""

import sys
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Annotated, Any, Final

import msgspec
import typer

from stream_app.cli import report
from stream_app.cli.command import option
from stream_app.cli.options import TargetOptions
from stream_app.files.csv_rows import write_csv
from stream_app.pipeline.messages import FORWARDING
from stream_app.stats import shares
from stream_app.stats.rows import COLUMNS
from stream_app.stats.table import page_of
from stream_app.views.follower import Follower, follow

_TABLE_ROWS: Final = 20


class NameTable(StrEnum):
    VENUES = shares.VENUES
    INSTITUTIONS = shares.INSTITUTIONS


class StatsFormat(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


async def stats(
    table: Annotated[
        NameTable | None, typer.Argument(help="Without one, the totals.", metavar="TABLE")
    ] = None,
    *,
    form: Annotated[StatsFormat, option("format", "jsonl and csv have every column.")] = StatsFormat.TABLE,
    top: Annotated[
        int | None,
        option("top", f"Only the N rows with most works. A table shows {_TABLE_ROWS}.", min=1, metavar="N"),
    ] = None,
    target: TargetOptions,
) -> None:
    """Print the totals, or the venue or institution table. No worker needs to be running."""
    tables = [table] if table else []
    async with (
        target.existing(shares.TOTALS, *tables, target.names.input, FORWARDING) as deployment,
        follow(deployment, *tables) as figures,
    ):
        await figures.refresh()
        if table:
            _print_table(figures, table, form, top)
        else:
            _print_totals(figures, form)
        sys.stdout.flush()


def _print_table(figures: Follower, table: str, form: StatsFormat, top: int | None) -> None:
    total, rows = page_of(
        figures.tables[table], limit=top or (_TABLE_ROWS if form is StatsFormat.TABLE else None)
    )
    if form is StatsFormat.JSONL:
        _print_jsonl(rows)
    elif form is StatsFormat.CSV:
        write_csv(sys.stdout, COLUMNS, (row.values() for row in rows))
    else:
        report.show(report.names(table, total, rows), report.lag(figures.lag), report.CAVEAT)


def _print_totals(figures: Follower, form: StatsFormat) -> None:
    totals = figures.totals()
    summary = {**totals.summary(), "lag": figures.lag}
    if form is StatsFormat.JSONL:
        _print_jsonl([summary])
    elif form is StatsFormat.CSV:
        write_csv(sys.stdout, ("figure", "value"), _flattened(summary))
    else:
        report.show(*report.totals(totals), *report.details(totals), report.lag(figures.lag), report.CAVEAT)


def _print_jsonl(rows: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)


def _flattened(figures: dict[str, Any], within: str = "") -> Iterator[tuple[str, object]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{within}{name}.")
        else:
            yield within + name, value
