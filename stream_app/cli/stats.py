"""The `stats` command, which prints the stats or the catalog's counts as a report, JSON Lines or CSV."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Final, Literal

import msgspec
import typer
from rich.text import Text

from stream_app.cli import report
from stream_app.cli.catalog import query_catalog
from stream_app.cli.command import Option, OptionGroup, usage_errors
from stream_app.cli.filters import check_filters, parse_filters, warn_if_half_applied
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.report import Block, FormatOption, TableColumn, print_rows
from stream_app.cli.terminal import printable
from stream_app.files.rows import Format
from stream_app.policy.lanes import lane_ids_of
from stream_app.records.names import clean_text
from stream_app.stats.reader import ChangelogReader, changelog_reader
from stream_app.stats.rows import COLUMNS, FIGURES, Ratio, Row
from stream_app.stats.table import ENOUGH_WORKS
from stream_app.stats.totals import Agreement, LaneIds
from stream_app.topology import FORWARDING, TOTALS, WORKS
from stream_app.triage.filters import COUNTED_BY, FILTERS, FROM_VERDICTS, Wanted, counted_by
from stream_app.triage.result import Route
from stream_app.triage.wording import counted
from stream_app.verdicts.progress import ReviewProgress, review_progress

_TABLE_ROWS: Final = 20
# Each group of columns, and the terminal width from which it is shown.
_MORE_COLUMNS: Final = (
    (90, ("review_rate_low", "review_rate_high")),
    (115, ("domain_agreement", "study_design_agreement", "genre_agreement")),
    (140, ("mean_disagreement", "mean_uncertainty", "mean_spread")),
    (160, ("retracted", "citations")),
)
_AGREEMENT_COLUMNS: Final = (
    TableColumn("axis", "Teachers on"),
    TableColumn("works", "Works"),
    TableColumn("agreement", "Agree", ".1%"),
    TableColumn("kappa", "Kappa"),
    TableColumn("ac1", "AC1"),
)


@dataclass
class RowOrder:
    """The options that order the rows of a table, and cut it short."""

    top: Annotated[int | None, Option(f"Only the first N rows. A table shows {_TABLE_ROWS}.", min=1)] = None
    sort: Annotated[str, Option(f"{', '.join(COLUMNS)}.", metavar="COLUMN")] = "works"
    order: Annotated[
        Literal["asc", "desc"] | None, Option("By default names ascend and figures descend.")
    ] = None

    def __post_init__(self) -> None:
        if self.sort not in COLUMNS:
            raise ValueError(f"--sort should be one of {', '.join(COLUMNS)}")

    @property
    def descending(self) -> bool | None:
        """The order, or None for the column's own."""
        return self.order == "desc" if self.order else None

    def limit(self, form: Format) -> int | None:
        """The most rows to print."""
        return self.top or (_TABLE_ROWS if form == "table" else None)


async def stats(
    context: typer.Context,
    subject: Annotated[
        Literal["venues", "institutions", "agreement"] | None,
        typer.Argument(help="Without one, the totals.", metavar="TABLE"),
    ] = None,
    *,
    by: Annotated[
        str | None, Option(f"Count by {', '.join(COUNTED_BY)}, under any filters.", metavar="FIELD")
    ] = None,
    form: FormatOption = "table",
    order: Annotated[RowOrder, OptionGroup(RowOrder)],
    filters: Annotated[Callable[[], Wanted], OptionGroup(parse_filters, lazy=True)],
    search: Annotated[list[str], Option("Words of a name; with --by, of a title.", metavar="TEXT")] = [""],  # noqa: B006 (typer only reads it)
    target: TargetOptions,
) -> None:
    """Print totals, venues, institutions, the teachers' agreement, or counts by a field. Needs no worker."""
    if by and subject:
        raise typer.BadParameter(f"choose one of {subject} and --by")
    if by:
        await _print_counts(target, by, filters(), form, order)
        return
    names = inspect.signature(parse_filters).parameters.keys() - {"search"}
    given = [
        each.opts[0] for each in context.command.params if each.name in names and context.params[each.name]
    ]
    if given:
        raise typer.BadParameter(f"{given[0]} needs --by, as in `stats --by venue`")
    tables = [subject] if subject and subject != "agreement" else []
    words = clean_text(search[-1])
    if not tables and (words or order != RowOrder(order.top)):
        raise typer.BadParameter("--sort, --order and --search need venues or institutions, or --by")
    async with (
        target.existing(TOTALS, *tables, WORKS, FORWARDING) as deployment,
        changelog_reader(deployment, *tables) as reader,
    ):
        await warn_if_half_applied(deployment.cluster, target.topology)
        await reader.refresh()
        if subject is None:
            await reader.measure_throughput()
            topic_ids = await lane_ids_of(deployment)
            _print_totals(reader, topic_ids, await review_progress(deployment.cluster, target.topology), form)
        elif subject == "agreement":
            _print_agreement(reader, form)
        else:
            _print_table(reader, subject, form, order, words)
        sys.stdout.flush()


def _print_table(reader: ChangelogReader, table: str, form: Format, order: RowOrder, search: str) -> None:
    total, rows = reader.tables[table].page(
        sort=order.sort, descending=order.descending, search=search, limit=order.limit(form)
    )
    if form != "table":
        print_rows(rows, form, COLUMNS)
    elif search and not total:
        _show(reader, Text(f"No name has “{printable(search)}” in it."))
    else:
        columns = _columns_to_show(order.sort)
        _show(
            reader,
            report.name_table(table.removesuffix("s"), total, list(rows), columns),
            _ranking_note(order.sort),
        )


async def _print_counts(target: Target, by: str, wanted: Wanted, form: Format, order: RowOrder) -> None:
    from stream_app.catalog.counts import count_by
    from stream_app.catalog.snapshot import Snapshot

    with usage_errors("--by "):
        field = counted_by(by)

    def count(snapshot: Snapshot) -> tuple[int, int, Iterator[Row]]:
        works = snapshot.wanted(wanted)
        total, rows = count_by(
            snapshot, field, works, sort=order.sort, descending=order.descending, limit=order.limit(form)
        )
        return int(works.sum()), total, rows

    async with target.existing(Route.REVIEW) as deployment:
        await warn_if_half_applied(deployment.cluster, target.topology)
        await check_filters(deployment, wanted, reads_answers=field in FROM_VERDICTS)
        works, total, rows = await query_catalog(deployment, target, count, wanted)
    if form != "table":
        print_rows(rows, form, COLUMNS)
        return
    noun = "language" if field == "lang" else field.replace("_", " ")
    report.show(
        report.heading(f"{counted(works, 'work')}{' within the filters' * bool(wanted)}"),
        report.name_table(noun, total, list(rows), _columns_to_show(order.sort)) if works else None,
        Text(f"A work counts once for each {noun} that it has.", "dim")
        if total and FILTERS[field].is_multivalued
        else None,
        _ranking_note(order.sort),
        report.CAVEAT,
    )


def _print_agreement(reader: ChangelogReader, form: Format) -> None:
    axes = reader.totals().agreement()
    if form == "table":
        _show(reader, _agreement(axes) or Text("No work has a prediction yet."), *_confusion(axes))
    elif form == "jsonl":
        print_rows(_axis_rows(axes), form)
    else:
        cells = (
            axis | {"codex": codex, "gemma": gemma, "cell": works}
            for axis in _axis_rows(axes)
            for codex, row in zip(axis["labels"], axis["confusion"], strict=True)
            for gemma, works in zip(axis["labels"], row, strict=True)
        )
        print_rows(cells, form, ("axis", "works", "agreement", "kappa", "ac1", "codex", "gemma", "cell"))


def _print_totals(
    reader: ChangelogReader, topic_ids: LaneIds, progress: ReviewProgress | None, form: Format
) -> None:
    totals = reader.totals()
    throughput = reader.throughput
    backlog = {"lag": reader.lag, "rate": throughput.rate, "catch_up_seconds": throughput.catch_up_seconds}
    figures = totals.summary(topic_ids) | backlog | {"verdicts": msgspec.to_builtins(progress)}
    if form != "table":
        print_rows([figures] if form == "jsonl" else _flattened(figures), form, ("figure", "value"))
        return
    stale = totals.outcomes["stale"]
    _show(
        reader,
        *report.totals(totals, topic_ids),
        _agreement(totals.agreement()),
        report.counts("Model version", "Works", totals.model_versions),
        f"{counted(stale, 'stale version')} arrived after a newer one, and changed nothing."
        if stale
        else None,
        *report.review(progress),
    )


def _show(reader: ChangelogReader, *blocks: report.Block) -> None:
    report.show(*blocks, _lag(reader), report.CAVEAT)


def _axis_rows(axes: Mapping[str, Agreement]) -> list[dict[str, Any]]:
    return [{"axis": axis, **msgspec.structs.asdict(found)} for axis, found in axes.items()]


def _flattened(values: dict[str, Any], within: str = "") -> Iterator[dict[str, object]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{within}{name}.")
        else:
            yield {"figure": within + name, "value": value}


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
    return report.tabulate((row for row in _axis_rows(axes) if row["works"]), _AGREEMENT_COLUMNS)


def _confusion(axes: Mapping[str, Agreement]) -> Iterable[Block]:
    """Build each axis's confusion matrix, of the labels that are in use."""
    for axis, found in axes.items():
        cells = {
            (codex, gemma): f"{works:,}"
            for codex, row in zip(found.labels, found.confusion, strict=True)
            for gemma, works in zip(found.labels, row, strict=True)
            if works
        }
        if cells:
            yield report.confusion_matrix(f"{axis}: Codex ↓ Gemma →", found.labels, cells)


def _lag(reader: ChangelogReader) -> Block:
    if not reader.lag:
        return None
    rate = reader.throughput.rate
    seconds = reader.throughput.catch_up_seconds
    sentences = [f"Not counted yet: about {counted(reader.lag, 'message')} of input."]
    if rate is not None:
        sentences.append(f"Handling {rate:,.0f} a second." if rate else "None is being handled.")
    if seconds:
        sentences.append(f"Caught up in about {timedelta(seconds=max(round(seconds), 1))}.")
    elif rate:
        sentences.append("The lag is not shrinking.")
    return Text(" ".join(sentences), "yellow")
