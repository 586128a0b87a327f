"""The blocks that reports are made of, for a person to read on standard output."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from stream_app.cli.terminal import counted, printable
from stream_app.stats.rows import Row
from stream_app.stats.totals import Totals
from stream_app.triage.result import Route
from stream_app.triage.rules import ROUTE_OF_REASON


@dataclass(frozen=True)
class Unwrapped:
    """Lines that must stay whole, because someone will paste them."""

    text: Text


Block = RenderableType | Unwrapped | None

CAVEAT: Final = Text(
    "These count unvalidated machine labels. They are not facts about research.", style="dim"
)
ROUTE_STYLES: Final[Mapping[str, str]] = {
    Route.REVIEW: "yellow",
    Route.AUTO_ACCEPT: "green",
    Route.INSUFFICIENT_PAYLOAD: "blue",
}
# The heading and the format of each column of a stats row.
COLUMN_LOOKS: Final[Mapping[str, tuple[str, str]]] = {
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


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def width() -> int:
    return shutil.get_terminal_size((_PIPE_WIDTH, 0)).columns


def show(*blocks: Block) -> None:
    console = _Console(width=width(), markup=False, highlight=False, emoji=False)
    if sys.stdout.isatty():
        console.print()
    for index, block in enumerate(block for block in blocks if block is not None):
        if index:
            console.print()
        if isinstance(block, Unwrapped):
            console.print(block.text, soft_wrap=True)
        else:
            console.print(block, crop=False)


def heading(text: str) -> Text:
    return Text(text, style="bold")


def table(text_columns: Sequence[str], number_columns: Sequence[str] = ()) -> Table:
    """Long text wraps, and a number is never cut."""
    grid = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, caption_justify="left"
    )
    for name in text_columns:
        grid.add_column(name, overflow="fold")
    for name in number_columns:
        grid.add_column(name, justify="right", no_wrap=True)
    return grid


def at_full_width(grid: Table) -> Table:
    """For a table of so many numbers that a narrow terminal would cut them. Its lines run over instead."""
    grid.width = Console(width=sys.maxsize).measure(grid).maximum
    return grid


def totals(figures: Totals) -> Iterable[Block]:
    letters = counted(figures.dead_letter_codes.total(), "dead letter")
    yield heading(f"In all: {counted(figures.all_works.works, 'work')}, {letters}")
    yield routes({route: getattr(figures.all_works, route) for route in Route})
    yield reasons(figures.reasons)
    yield counts("Dead-letter code", "Messages", figures.dead_letter_codes)
    yield counts("Warning", "Works", figures.warnings)


def routes(works: Mapping[str, int]) -> Block:
    if not (whole := sum(works.values())):
        return None
    grid = table(["Route"], ["Works", "Share"])
    for route in Route:
        count = works.get(route, 0)
        grid.add_row(Text(route, ROUTE_STYLES[route]), f"{count:,}", f"{count / whole:.1%}")
    return grid


def reasons(works: Mapping[str, int]) -> Block:
    grid = table(["Reason (a work can have several)"], ["Works"])
    for reason, route in ROUTE_OF_REASON.items():
        if works.get(reason):
            grid.add_row(Text(reason, ROUTE_STYLES[route]), f"{works[reason]:,}")
    return grid if grid.rows else None


def counts(what: str, unit: str, numbers: Mapping[str, int]) -> Block:
    grid = table([what], [unit])
    for name, number in sorted(numbers.items(), key=lambda item: (-item[1], item[0])):
        grid.add_row(Text(printable(name)), f"{number:,}")
    return grid if grid.rows else None


def names(table_name: str, total: int, rows: Sequence[Row], columns: Sequence[str] = MAIN_COLUMNS) -> Block:
    noun = table_name.removesuffix("s")
    if not rows:
        return Text(f"No {noun} has a work yet.")
    title = noun.capitalize() + (f" (top {len(rows):,} of {total:,})" if len(rows) < total else "")
    grid = table([title], [COLUMN_LOOKS[column][0] for column in columns])
    for row in rows:
        grid.add_row(
            Text(f"(no {noun})", "dim") if row["name"] is None else Text(printable(row["name"])),
            *(figure(row[column], COLUMN_LOOKS[column][1]) for column in columns),
        )
    return grid


def figure(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)
