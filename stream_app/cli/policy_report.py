"""Reports on what a policy does: its counts, its moves, and its reasons for one work."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, TypeVar

from rich.console import Group
from rich.text import Text

from stream_app.cli import report
from stream_app.cli.report import ROUTE_STYLES, Block
from stream_app.cli.terminal import counted, printable, shortened
from stream_app.records.parsing import Record
from stream_app.triage.explanation import Explanation
from stream_app.triage.result import Route
from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.triage.summary import Counts, Summary

_Move = TypeVar("_Move", bound=tuple[str, ...])

_TITLE_LENGTH: Final = 100
_KEY: Final = Text(
    "A work can have several reasons. Review counts those on that route,\n"
    "and Alone those that this rule and no other sends there.",
    "dim",
)


def summary(found: Summary) -> Iterator[Block]:
    if len(found.counts) == 1:
        yield report.routes(found.counts[0].routes)
        yield from _reasons(found.counts, [""])
    else:
        yield _two_sets_of_routes(*found.counts)
        yield moves(found.moves, "Why")
        yield from _reasons(found.counts, [" A", " B"])
    yield report.CAVEAT


def moves(works: Mapping[_Move, int], *further_columns: str) -> Block:
    """Each key is the old route, the new route, and a cell for each further column."""
    if not works:
        return Text("No work changes its route.")
    grid = report.table(["From", "To", *further_columns], ["Works"])
    for move, count in sorted(works.items(), key=lambda item: (-item[1], item[0])):
        grid.add_row(*(Text(cell, ROUTE_STYLES.get(cell, "")) for cell in move), f"{count:,}")
    return Group(Text(f"A change of route for {counted(sum(works.values()), 'work')}:"), grid)


def _two_sets_of_routes(first: Counts, second: Counts) -> Block:
    grid = report.table(["Route"], ["Works A", "Works B", "Change"])
    for route in Route:
        before, after = first.routes[route], second.routes[route]
        change = f"{after - before:+,}" if after != before else "0"
        grid.add_row(Text(route, ROUTE_STYLES[route]), f"{before:,}", f"{after:,}", change)
    return grid


def _reasons(counts: Sequence[Counts], suffixes: Sequence[str]) -> Iterator[Block]:
    columns = [column + suffix for column in ("Works", "Review", "Alone") for suffix in suffixes]
    grid = report.table(["Reason"], columns)
    for reason, route in ROUTE_OF_REASON.items():
        if any(each.reasons[reason] for each in counts):
            grid.add_row(
                Text(reason, ROUTE_STYLES[route]),
                *(f"{each.reasons[reason]:,}" for each in counts),
                *(f"{each.on_review[reason]:,}" for each in counts if route is Route.REVIEW),
                *(f"{each.alone[reason]:,}" for each in counts if route is Route.REVIEW),
            )
    if grid.rows:
        yield Group(grid, _KEY)


def explanation(record: Record, found: Explanation) -> str:
    """Plain text, since there may be millions. In a pipe each point stays on one line, for grep."""
    title = shortened(" ".join((record.work.title or "").split()), _TITLE_LENGTH)
    points = (f"  - {name}: {why}" for name, why in found.points)
    lines = map(printable, (f"{record.id} {title}".rstrip(), f"  {found.verdict}", *points))
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns
        return "\n".join(textwrap.fill(line, width, subsequent_indent="    ") for line in lines) + "\n"
    return "\n".join(lines) + "\n"
