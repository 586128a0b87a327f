"""The `stats` command, which prints the stats or the catalog's counts as a report, JSON Lines or CSV."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any, Final, Literal

import msgspec
import typer
from rich.text import Text

from stream_app.cli import report
from stream_app.cli.catalog import QUERY_SECONDS, ask_catalog, warn_of_unmatched
from stream_app.cli.command import Options, given_options, option
from stream_app.cli.filters import check_filters, parse_filters, warn_if_half_applied
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.report import Block, figure
from stream_app.cli.terminal import counted, printable
from stream_app.cli.waiting_verdicts import count_every_verdict
from stream_app.export.csv_rows import write_csv
from stream_app.policy.lanes import LaneReader
from stream_app.records.names import clean_text
from stream_app.stats.reader import ChangelogReader, changelog_reader
from stream_app.stats.rows import COLUMNS, FIGURES, Ratio, Row
from stream_app.stats.table import ENOUGH_WORKS
from stream_app.stats.totals import Agreement, Marks, Totals
from stream_app.topology import FORWARDING, INSTITUTIONS, TOTALS, VENUES, WORKS
from stream_app.triage.filters import COUNTED_BY, Filters, Wanted, counted_by
from stream_app.triage.result import Route
from stream_app.verdicts.progress import ReviewProgress, review_progress

StatsFormat = Literal["table", "jsonl", "csv"]

_TABLE_ROWS: Final = 20
_SEVERAL: Final = ("funder", "institution", "reason", "category", "lane", "warning", "sample")
# Each group of columns, and the terminal width from which it is shown.
_MORE_COLUMNS: Final = (
    (90, ("review_rate_low", "review_rate_high")),
    (115, ("domain_agreement", "study_design_agreement", "genre_agreement")),
    (140, ("mean_disagreement", "mean_uncertainty", "mean_spread")),
    (160, ("retracted", "citations")),
)


class Subject(StrEnum):
    """What `stats` can print besides the totals."""

    VENUES = VENUES
    INSTITUTIONS = INSTITUTIONS
    AGREEMENT = "agreement"


@dataclass
class Selection:
    """The options that order the rows of a table, and cut it short."""

    top: Annotated[
        int | None, option("top", f"Only the first N rows. A table shows {_TABLE_ROWS}.", min=1, metavar="N")
    ] = None
    sort: Annotated[str, option("sort", f"{', '.join(COLUMNS)}.", metavar="COLUMN")] = "works"
    order: Annotated[
        Literal["asc", "desc"] | None, option("order", "By default names ascend and figures descend.")
    ] = None

    def __post_init__(self) -> None:
        if self.sort not in COLUMNS:
            raise ValueError(f"--sort should be one of {', '.join(COLUMNS)}")

    @property
    def descending(self) -> bool | None:
        """The order, or None for the column's own."""
        return self.order == "desc" if self.order else None

    def limit(self, form: StatsFormat) -> int | None:
        """The most rows to print."""
        return self.top or (_TABLE_ROWS if form == "table" else None)


async def stats(
    context: typer.Context,
    subject: Annotated[
        Subject | None, typer.Argument(help="Without one, the totals.", metavar="TABLE")
    ] = None,
    *,
    by: Annotated[
        str | None, option("by", f"Count by {', '.join(COUNTED_BY)}, under any filters.", metavar="FIELD")
    ] = None,
    form: Annotated[StatsFormat, option("format", "jsonl and csv have every column.")] = "table",
    selection: Annotated[Selection, Options(Selection)],
    filters: Annotated[Callable[[], Wanted], Options(parse_filters, lazy=True)],
    search: Annotated[
        list[str],
        option("search", "Words of a name; with --by, of a title.", metavar="TEXT"),
    ] = [""],  # noqa: B006 (typer only reads it)
    target: TargetOptions,
) -> None:
    """Print totals, venues, institutions, the teachers' agreement, or counts by a field. Needs no worker."""
    if by and subject:
        raise typer.BadParameter(f"choose one of {subject} and --by")
    if by:
        await _print_counts(target, by, filters(), form, selection)
        return
    if given := [flag for flag in given_options(context, parse_filters) if flag != "--search"]:
        raise typer.BadParameter(f"{given[0]} needs --by, as in `stats --by venue`")
    tables = [subject] if subject and subject is not Subject.AGREEMENT else []
    words = clean_text(search[-1])
    if not tables and (words or selection != Selection(selection.top)):
        raise typer.BadParameter("--sort, --order and --search need venues or institutions, or --by")
    async with (
        target.existing(TOTALS, *tables, WORKS, FORWARDING) as deployment,
        changelog_reader(deployment, *tables) as reader,
    ):
        await warn_if_half_applied(deployment.cluster, target.topology)
        await reader.refresh()
        if subject is None:
            await reader.measure_throughput()
            marks = await LaneReader().marks(deployment.cluster, target.topology)
            _print_totals(reader, marks, await review_progress(deployment.cluster, target.topology), form)
        elif subject is Subject.AGREEMENT:
            _print_agreement(reader, form)
        else:
            _print_table(reader, subject, form, selection, words)
        sys.stdout.flush()


def _print_table(
    reader: ChangelogReader, table: str, form: StatsFormat, selection: Selection, search: str
) -> None:
    total, rows = reader.tables[table].page(
        sort=selection.sort, descending=selection.descending, search=search, limit=selection.limit(form)
    )
    if form != "table":
        _print_rows(rows, form)
    elif search and not total:
        _show(reader, Text(f"No name has “{printable(search)}” in it."))
    else:
        columns = _columns_to_show(selection.sort)
        _show(reader, report.name_table(table, total, list(rows), columns), _ranking_note(selection.sort))


async def _print_counts(
    target: Target, by: str, wanted: Wanted, form: StatsFormat, selection: Selection
) -> None:
    from stream_app.catalog.counts import count_by
    from stream_app.catalog.snapshot import Snapshot

    try:
        field = counted_by(by)
    except ValueError as problem:
        raise typer.BadParameter(f"--by {problem}") from None

    async def count(snapshot: Snapshot) -> tuple[int, int, Iterator[Row]]:
        with snapshot.time_limit(QUERY_SECONDS):
            works, limit = snapshot.wanted(wanted), selection.limit(form)
            total, rows = count_by(
                snapshot, field, works, sort=selection.sort, descending=selection.descending, limit=limit
            )
            warn_of_unmatched(snapshot.unmatched(wanted.filters, snapshot.passing(Filters())))
        return int(works.sum()), total, rows

    async with target.existing(Route.REVIEW) as deployment:
        await warn_if_half_applied(deployment.cluster, target.topology)
        await check_filters(deployment, wanted)
        if field == "status" and "status" not in wanted.filters.given:
            await count_every_verdict(deployment)
        works, total, rows = await ask_catalog(deployment, target.embedded.data_dir, count)
    if form != "table":
        _print_rows(rows, form)
        return
    noun, columns = (
        "language" if field == "lang" else field.replace("_", " "),
        _columns_to_show(selection.sort),
    )
    report.show(
        report.heading(f"{counted(works, 'work')}{' within the filters' * bool(wanted)}"),
        report.name_table(noun, total, list(rows), columns) if works else None,
        Text(f"A work counts once for each {noun} that it has.", "dim")
        if total and field in _SEVERAL
        else None,
        _ranking_note(selection.sort),
        report.CAVEAT,
    )


def _print_rows(rows: Iterable[Row], form: StatsFormat) -> None:
    if form == "jsonl":
        _print_jsonl(rows)
    else:
        write_csv(sys.stdout, COLUMNS, (row.values() for row in rows))


def _print_agreement(reader: ChangelogReader, form: StatsFormat) -> None:
    axes = reader.totals().agreement()
    if form == "jsonl":
        _print_jsonl({"axis": axis, **msgspec.structs.asdict(found)} for axis, found in axes.items())
    elif form == "csv":
        rows = (
            (axis, found.works, found.agreement, found.kappa, found.ac1, codex, gemma, works)
            for axis, found in axes.items()
            for codex, row in zip(found.labels, found.confusion, strict=True)
            for gemma, works in zip(found.labels, row, strict=True)
        )
        write_csv(sys.stdout, ("axis", "works", "agreement", "kappa", "ac1", "codex", "gemma", "cell"), rows)
    else:
        overview = _agreement(axes) or Text("No work has a prediction yet.")
        _show(reader, overview, *_confusion(axes))


def _print_totals(
    reader: ChangelogReader, marks: Marks, progress: ReviewProgress | None, form: StatsFormat
) -> None:
    totals, throughput = reader.totals(), reader.throughput
    backlog = {"lag": reader.lag, "rate": throughput.rate, "catch_up_seconds": throughput.catch_up_seconds}
    figures = totals.summary(marks) | backlog | {"verdicts": msgspec.to_builtins(progress)}
    if form == "jsonl":
        _print_jsonl([figures])
    elif form == "csv":
        write_csv(sys.stdout, ("figure", "value"), _flattened(figures))
    else:
        teachers = _agreement(totals.agreement())
        _show(reader, *report.totals(totals, marks), teachers, *_details(totals), *report.review(progress))


def _show(reader: ChangelogReader, *blocks: report.Block) -> None:
    report.show(*blocks, _lag(reader), report.CAVEAT)


def _print_jsonl(rows: Iterable[object]) -> None:
    sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)


def _flattened(values: dict[str, Any], within: str = "") -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{within}{name}.")
        else:
            yield within + name, value


def _columns_to_show(sort: str) -> list[str]:
    shown = {*report.MAIN_COLUMNS, sort}
    for least_width, group in _MORE_COLUMNS:
        if report.width() >= least_width:
            shown.update(group)
    return [column for column in FIGURES if column in shown]


def _ranking_note(sort: str) -> Block:
    if not isinstance(FIGURES.get(sort), Ratio):
        return None
    return Text(f"Ranked by the 95% interval. Rows with fewer than {ENOUGH_WORKS} works come last.", "dim")


def _agreement(axes: Mapping[str, Agreement]) -> Block:
    grid = report.table(["Teachers on"], ["Works", "Agree", "Kappa", "AC1"])
    for axis, found in axes.items():
        if found.works:
            cells = figure(found.agreement, ".1%"), figure(found.kappa, ".3f"), figure(found.ac1, ".3f")
            grid.add_row(axis, f"{found.works:,}", *cells)
    return grid if grid.rows else None


def _confusion(axes: Mapping[str, Agreement]) -> Iterable[Block]:
    """Build each axis's confusion matrix from the labels in use. Numbers stand in for them as headings."""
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


def _details(totals: Totals) -> Iterable[Block]:
    yield report.counts("Model version", "Works", totals.model_versions)
    if stale := totals.outcomes["stale"]:
        yield Text(f"{counted(stale, 'stale version')} arrived after a newer one, and changed nothing.")


def _lag(reader: ChangelogReader) -> Block:
    messages, rate, seconds = reader.lag, reader.throughput.rate, reader.throughput.catch_up_seconds
    if not messages:
        return None
    sentences = [f"Not counted yet: about {counted(messages, 'message')} of input."]
    if rate is not None:
        sentences.append(f"Handling {rate:,.0f} a second." if rate else "None is being handled.")
    if seconds:
        sentences.append(f"Caught up in about {timedelta(seconds=max(round(seconds), 1))}.")
    elif rate:
        sentences.append("The lag is not shrinking.")
    return Text(" ".join(sentences), "yellow")
