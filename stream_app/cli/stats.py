"""`stats`."""

import asyncio
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any, Final

import msgspec
import typer
from rich.text import Text

from stream_app.cli import report
from stream_app.cli.command import Options, option
from stream_app.cli.options import TargetOptions
from stream_app.cli.report import Block, figure
from stream_app.cli.terminal import counted, printable
from stream_app.export.text import write_csv
from stream_app.records.names import venue_name
from stream_app.stats.pace import TREND_SECONDS, Pace
from stream_app.stats.reader import ChangelogReader, follow
from stream_app.stats.rows import COLUMNS, FIGURES, Ratio
from stream_app.stats.table import ENOUGH_WORKS
from stream_app.stats.totals import Agreement, Totals
from stream_app.topology import FORWARDING, INSTITUTIONS, TOTALS, VENUES, WORKS

_TABLE_ROWS: Final = 20


class Subject(StrEnum):
    VENUES = VENUES
    INSTITUTIONS = INSTITUTIONS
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
        target.existing(TOTALS, *tables, WORKS, FORWARDING) as deployment,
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


def _print_table(figures: ChangelogReader, table: str, form: StatsFormat, selection: Selection) -> None:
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
        columns = columns_to_show(selection.sort)
        _show(figures, report.names(table, total, list(rows), columns), ranking(selection.sort))


def _print_agreement(figures: ChangelogReader, form: StatsFormat) -> None:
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
        overview = agreement(axes) or Text("No work has a prediction yet.")
        _show(figures, overview, *confusion(axes))


def _print_totals(figures: ChangelogReader, form: StatsFormat) -> None:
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
            agreement(totals.agreement()),
            *details(totals),
        )


def _show(figures: ChangelogReader, *blocks: report.Block) -> None:
    report.show(*blocks, lag(figures.lag, figures.pace), report.CAVEAT)


def _print_jsonl(rows: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)


def _flattened(figures: dict[str, Any], within: str = "") -> Iterator[tuple[str, object]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{within}{name}.")
        else:
            yield within + name, value


# What only `stats` shows: agreement, model versions, the pace of work, and as many columns as fit.

# Each group of columns, and the terminal width from which it is shown.
_MORE_COLUMNS: Final = (
    (90, ("review_rate_low", "review_rate_high")),
    (115, ("domain_agreement", "study_design_agreement", "genre_agreement")),
    (140, ("mean_disagreement", "mean_uncertainty", "mean_spread")),
    (160, ("retracted", "citations")),
)


def columns_to_show(sort: str) -> list[str]:
    shown = {*report.MAIN_COLUMNS, sort}
    for least_width, group in _MORE_COLUMNS:
        if report.width() >= least_width:
            shown.update(group)
    return [column for column in FIGURES if column in shown]


def ranking(sort: str) -> Block:
    if not isinstance(FIGURES.get(sort), Ratio):
        return None
    return Text(f"Ranked by the 95% interval. Rows with fewer than {ENOUGH_WORKS} works come last.", "dim")


def agreement(axes: Mapping[str, Agreement]) -> Block:
    grid = report.table(["Teachers on"], ["Works", "Agree", "Kappa", "AC1"])
    for axis, found in axes.items():
        if found.works:
            figures = figure(found.agreement, ".1%"), figure(found.kappa, ".3f"), figure(found.ac1, ".3f")
            grid.add_row(axis, f"{found.works:,}", *figures)
    return grid if grid.rows else None


def confusion(axes: Mapping[str, Agreement]) -> Iterable[Block]:
    """Labels are numbered, since they are too long to head a column. Those that no work has are left out."""
    for axis, found in axes.items():
        cells = found.confusion
        used = [at for at, row in enumerate(cells) if any(row) or any(other[at] for other in cells)]
        numbers = {at: str(number) for number, at in enumerate(used, 1)}
        grid = report.table([f"{axis}: Codex ↓ Gemma →"], list(numbers.values()))
        for codex in used:
            grid.add_row(
                Text(f"{numbers[codex]:>2} {printable(found.labels[codex])}"),
                *(_cell(cells[codex][gemma], agreed=codex == gemma) for gemma in used),
            )
        yield report.at_full_width(grid) if used else None


def _cell(works: int, *, agreed: bool) -> Text:
    return Text(f"{works:,}", "bold" if agreed else "") if works else Text("·", "dim")


def details(figures: Totals) -> Iterable[Block]:
    yield report.counts("Model version", "Works", figures.model_versions)
    if stale := figures.outcomes["stale"]:
        yield Text(f"{counted(stale, 'stale version')} arrived after a newer one, and changed nothing.")


def lag(messages: int, pace: Pace) -> Block:
    if not messages:
        return None
    sentences = [f"Not counted yet: about {counted(messages, 'message')} of input."]
    if pace.rate is not None:
        sentences.append(f"Handling {pace.rate:,.0f} a second." if pace.rate else "None is being handled.")
    if pace.catch_up_seconds:
        sentences.append(f"Caught up in about {timedelta(seconds=max(round(pace.catch_up_seconds), 1))}.")
    elif pace.rate:
        sentences.append("The lag is not shrinking.")
    return Text(" ".join(sentences), "yellow")
