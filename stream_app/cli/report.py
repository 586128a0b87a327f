"""What commands print on standard output: rows in any format, and the tables that reports are made of."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Final, Literal, NamedTuple, TypeVar

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from stream_app.cli.command import Option
from stream_app.cli.streams import discard
from stream_app.cli.terminal import printable
from stream_app.files.rows import AnyRow, Format, values_in, write_rows
from stream_app.routing.changes import Outcome
from stream_app.stats.rows import Row
from stream_app.stats.totals import LaneIds, Totals, largest_first
from stream_app.topology import REFILL_LANE
from stream_app.triage.result import Route
from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.triage.summary import Changes
from stream_app.triage.wording import counted
from stream_app.verdicts.progress import ReviewProgress

CAVEAT: Final = Text(
    "These count unvalidated machine labels. They are not facts about research.", style="dim"
)
_ROUTE_STYLES: Final[Mapping[str, str]] = {
    Route.REVIEW: "yellow",
    Route.AUTO_ACCEPT: "green",
    Route.INSUFFICIENT_PAYLOAD: "blue",
}
# The heading and the format of each column of a stats row.
_COLUMN_FORMATS: Final[Mapping[str, tuple[str, str]]] = {
    "works": ("Works", ","),
    "review": ("Review", ","),
    "auto_accept": ("Accept", ","),
    "insufficient_payload": ("Insuff.", ","),
    "review_rate": ("Review %", ".0%"),
    "review_rate_low": ("95%\nfrom", ".0%"),
    "review_rate_high": ("95%\nto", ".0%"),
    "domain_agreement": ("Domain\nagreed", ".0%"),
    "study_design_agreement": ("Design\nagreed", ".0%"),
    "genre_agreement": ("Genre\nagreed", ".0%"),
    "mean_disagreement": ("Mean\ndisagr.", ".2f"),
    "mean_uncertainty": ("Mean\nuncert.", ".2f"),
    "mean_spread": ("Mean\nspread", ".2f"),
    "retracted": ("Retracted", ","),
    "citations": ("Citations", ","),
}
MAIN_COLUMNS: Final = ("works", *Route, "review_rate")
_PIPE_WIDTH: Final = 120


class TableColumn(NamedTuple):
    """A column of a table: its name in the rows, its heading, and a format such as `.1%` for its values."""

    name: str
    heading: str
    spec: str = ""


Block = RenderableType | None
_Move = TypeVar("_Move", bound=tuple[str, ...])
FormatOption = Annotated[
    Literal["table", "jsonl", "csv"], Option("jsonl and csv have every column.", name="format")
]


def show(*blocks: Block) -> None:
    """Print blocks with a blank line between them. None is left out, and `no_wrap` text stays whole."""
    console = _Console(width=width(), markup=False, highlight=False, emoji=False)
    if sys.stdout.isatty():
        console.print()
    for index, block in enumerate(block for block in blocks if block is not None):
        if index:
            console.print()
        console.print(block, crop=False, soft_wrap=isinstance(block, Text) and block.no_wrap)


def print_rows(
    rows: Iterable[AnyRow],
    form: Format,
    columns: Sequence[str] = (),
    *,
    table: Sequence[TableColumn] = (),
    if_empty: str = "There are none.",
) -> None:
    """Print rows. JSON Lines has each whole row, and CSV has the `columns`.

    A table has those too, unless `table` gives it others. Without rows it is the sentence `if_empty`.
    """
    if form == "table":
        shown = table or [TableColumn(name, name.replace("_", " ").capitalize()) for name in columns]
        show(tabulate(rows, shown) or Text(if_empty))
    else:
        write_rows(sys.stdout.buffer, rows, form, columns)


def width() -> int:
    """Return the terminal's width, or a fixed width if there is no terminal."""
    return shutil.get_terminal_size((_PIPE_WIDTH, 0)).columns


def heading(text: str) -> Text:
    """Build a heading."""
    return Text(text, style="bold")


def coloured(name: str) -> Text:
    """Show a route's name in its colour, or a reason in the colour of its route."""
    return Text(name, _ROUTE_STYLES.get(ROUTE_OF_REASON.get(name, name), ""))


def empty_table(text_columns: Sequence[str], number_columns: Sequence[str] = ()) -> Table:
    """Build an empty table, in which long text wraps and a number is never cut."""
    grid = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, caption_justify="left"
    )
    for name in text_columns:
        grid.add_column(name, overflow="fold")
    for name in number_columns:
        grid.add_column(name, justify="right", no_wrap=True)
    return grid


def table(
    text_columns: Sequence[str], number_columns: Sequence[str], rows: Iterable[Iterable[object]]
) -> Table | None:
    """Build a table of these cells, or None if there are no rows. Each cell is formatted by its type."""
    grid = empty_table(text_columns, number_columns)
    for row in rows:
        grid.add_row(*map(_cell, row))
    return grid if grid.rows else None


def pairs(values: Mapping[str, object]) -> Table:
    """Build a list of names and their values."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in values.items():
        grid.add_row(_cell(name), _cell(value))
    return grid


def tabulate(rows: Iterable[AnyRow], columns: Sequence[TableColumn]) -> Table | None:
    """Build a table of rows, or None if there are none. Columns of numbers are aligned to the right."""
    lines = [values_in(row, (column.name for column in columns)) for row in rows]
    grid = empty_table([])
    for at, column in enumerate(columns):
        if all(line[at] is None or type(line[at]) in (int, float) for line in lines):
            grid.add_column(column.heading, justify="right", no_wrap=True)
        else:
            grid.add_column(column.heading, overflow="fold")
    for line in lines:
        grid.add_row(*(_cell(value, column.spec) for value, column in zip(line, columns, strict=True)))
    return grid if lines else None


def confusion_matrix(corner: str, labels: Iterable[str], cells: Mapping[tuple[str, str], str]) -> Table:
    """Build a square table of those `labels` that have a cell. The rows' numbers head the columns."""
    used = [label for label in labels if any(label in pair for pair in cells)]
    grid = empty_table([corner], [str(at + 1) for at in range(len(used))])
    for number, label in enumerate(used, 1):
        texts = (
            Text(cells[label, other], "bold" * (label == other))
            if (label, other) in cells
            else Text("·", "dim")
            for other in used
        )
        grid.add_row(Text(f"{number:>2} {printable(label)}"), *texts)
    return at_full_width(grid)


def at_full_width(grid: Table) -> Table:
    """Let a table run past the edge of a narrow terminal, which would otherwise break its cells."""
    grid.width = Console(width=sys.maxsize).measure(grid).maximum
    return grid


def totals(found: Totals, topic_ids: LaneIds) -> Iterable[Block]:
    """Build the blocks that show a deployment's totals."""
    letters = counted(found.dead_letter_codes.total(), "dead letter")
    yield heading(f"In all: {counted(found.all_works.works, 'work')}, {letters}")
    yield routes({route: getattr(found.all_works, route) for route in Route})
    yield from lanes(found, topic_ids)
    reasons = ((coloured(each), found.reasons[each]) for each in ROUTE_OF_REASON if found.reasons.get(each))
    yield table(["Reason (a work can have several)"], ["Works"], reasons)
    yield counts("Dead-letter code", "Messages", found.dead_letter_codes)
    yield counts("Warning", "Works", found.warnings)
    yield Text(unordered(found.unordered), "yellow") if found.unordered else None


def lanes(found: Totals, topic_ids: LaneIds) -> Iterable[Block]:
    """Build the table of a deployment's lanes, and a warning for each that lacks works."""
    yield counts("Lane", "Works", found.lanes(topic_ids))
    for lane, missing in found.missing_from_lanes(topic_ids).items():
        yield Text(incomplete_lane(lane, missing), "yellow")


def review(progress: ReviewProgress | None) -> Iterable[Block]:
    """Build the blocks that show what people have reviewed. There are none before the first verdict."""
    if not progress or not (any(progress.messages.values()) or progress.lag):
        return
    works = sum(progress.works.values())
    refused = progress.messages[Outcome.REFUSED]
    yield heading(f"Reviewed by people: {counted(works, 'work')}, {counted(refused, 'refused verdict')}")
    yield counts("Review status", "Works", {name: count for name, count in progress.works.items() if count})
    if progress.synthetic:
        yield Text(f"The answers on {counted(progress.synthetic, 'work')} are synthetic.", "yellow")
    if progress.lag:
        yield Text(f"Not resolved yet: about {counted(progress.lag, 'verdict')}.", "yellow")


def incomplete_lane(lane: str, missing: int) -> str:
    """Tell the operator of a lane whose topic was deleted, and how to mend it."""
    return f"The lane {lane} lacks {counted(missing, 'work')}, since its topic was deleted. {REFILL_LANE}"


def changes(found: Changes, lane_names: Iterable[str], before: str, after: str) -> Iterable[Block]:
    """Build the blocks that compare two policies. `before` and `after` are the headings of their columns."""
    by_route = []
    for route in Route:
        old = found.before[route]
        new = found.after[route]
        by_route.append((coloured(route), old, new, f"{new - old:+,}" if new != old else "0"))
    yield table(["Route"], [before, after, "Change"], by_route)
    yield moves(found.moves, "Why")
    by_lane = []
    for lane in sorted({*lane_names, *found.leave}):
        stay = found.stay[lane]
        join = found.join[lane]
        leave = found.leave[lane]
        by_lane.append((lane, stay + leave, join, leave, stay + join))
    yield table(["Lane"], [before, "Join", "Leave", after], by_lane)


def unordered(versions: int) -> str:
    """Tell the operator of versions whose order was not known, and how to avoid them."""
    return (
        f"{counted(versions, 'version')} replaced another that may have been newer: the two came on "
        "different partitions, in the same millisecond or with a clock over an hour ahead. "
        "Key every message by its id."
    )


def routes(works: Mapping[str, int]) -> Block:
    """Build the table of works by route, or None if there are no works."""
    whole = sum(works.values())
    rows = ((coloured(route), works[route], f"{works[route] / whole:.1%}") for route in Route)
    return table(["Route"], ["Works", "Share"], rows) if whole else None


def moves(works: Mapping[_Move, int], *further_columns: str) -> Block:
    """Tabulate changes of route. Each key is the old route, the new one, and a cell per further column."""
    commonest_first = sorted(works, key=lambda move: (-works[move], move))
    rows = ((*map(coloured, move), works[move]) for move in commonest_first)
    grid = table(["From", "To", *further_columns], ["Works"], rows)
    total = Text(f"A change of route for {counted(sum(works.values()), 'work')}:")
    return Group(total, grid) if grid else Text("No work changes its route.")


def counts(what: str, unit: str, numbers: Mapping[str, int]) -> Block:
    """Build a table of counts by name, with the largest first, or None if there are none."""
    return table([what], [unit], largest_first(numbers).items())


def name_table(noun: str, total: int, rows: Sequence[Row], columns: Sequence[str] = MAIN_COLUMNS) -> Block:
    """Build the table of these rows, out of `total` in all. `noun` says what each is, such as venue."""
    if not rows:
        return Text(f"No {noun} has a work yet.")
    title = noun.capitalize() + (f" (top {len(rows):,} of {total:,})" if len(rows) < total else "")
    named = (row | {"name": Text(f"(no {noun})", "dim")} if row["name"] is None else row for row in rows)
    figures = (TableColumn(column, *_COLUMN_FORMATS[column]) for column in columns)
    return tabulate(named, [TableColumn("name", title), *figures])


def _cell(value: object, spec: str = "") -> Text:
    match value:
        case None:
            return Text("–")
        case Text():
            return value
        case bool():
            return Text("yes" if value else "no")
        case int():
            return Text(format(value, spec or ","))
        case float():
            return Text(format(value, spec or ",.3f"))
        case datetime():
            return Text(format(value, spec or "%Y-%m-%d %H:%M"))
        case list() | tuple():
            return Text(printable(", ".join(map(str, value))))
    return Text(printable(str(value)))


class _Console(Console):
    """A console that lets the command go on to its own exit status after `| head`. Rich would exit."""

    def on_broken_pipe(self) -> None:
        discard(sys.stdout.fileno())
