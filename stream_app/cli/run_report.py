"""What `run --once` prints at its end."""

import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from rich.text import Text

from stream_app.cli import report
from stream_app.cli.report import Block
from stream_app.cli.target import Target
from stream_app.cli.terminal import counted, printable
from stream_app.pipeline.ledger import Entry
from stream_app.pipeline.step import Outcome
from stream_app.stats.shares import INSTITUTIONS, VENUES
from stream_app.views.follower import Follower

_TOP_ROWS: Final = 5
_TITLE_LENGTH: Final = 70
_ALWAYS_SHOWN: Final = (Outcome.NEW, Outcome.KNOWN, Outcome.REVISED, Outcome.REFUSED)


def describe(outcomes: Counter[str]) -> str:
    parts = [
        f"{outcomes[outcome]:,} {outcome}"
        for outcome in Outcome
        if outcomes[outcome] or outcome in _ALWAYS_SHOWN
    ]
    return f"{counted(outcomes.total(), 'record')}: {', '.join(parts)}"


def show_run(
    target: Target,
    outcomes: Counter[str],
    entries: Mapping[str, Entry],
    titles: Mapping[str, str | None],
    figures: Follower,
) -> None:
    totals = figures.totals()
    tables = [(table, *figures.tables[table].page(limit=_TOP_ROWS)) for table in (VENUES, INSTITUTIONS)]
    report.show(
        report.heading(f"This run: {describe(outcomes)}"),
        _works(entries, titles),
        *report.totals(totals),
        *(report.names(table, total, list(rows)) for table, total, rows in tables if total),
        report.CAVEAT if totals.all_works.works else None,
        _next_steps(target, has_dead_letters=bool(totals.dead_letter_codes)),
    )


def _works(entries: Mapping[str, Entry], titles: Mapping[str, str | None]) -> Block:
    grid = report.table(["Work", "Route", "Reasons"], ["Priority"])
    grid.columns[1].no_wrap = grid.columns[2].no_wrap = True
    in_file_order = [work_id for work_id in {**titles, **entries} if work_id in entries]
    for work_id in in_file_order:
        title = Text(printable(" ".join((titles.get(work_id) or "").split())), "dim")
        title.truncate(_TITLE_LENGTH, overflow="ellipsis")
        work = Text.assemble(work_id, " ", title)
        if version := entries[work_id].version:
            route, priority = version.facts.route, version.priority
            reasons = "\n".join(version.facts.reasons)
            grid.add_row(
                work,
                Text(route, report.ROUTE_STYLES[route]),
                reasons,
                "" if priority is None else f"{priority:.2f}",
            )
        else:
            grid.add_row(work, Text("withdrawn", "dim"))
    return grid if grid.rows else None


def _next_steps(target: Target, *, has_dead_letters: bool) -> Block:
    program, where = _program(), target.as_flags()
    synthetic = f"{program} run - --prefix synthetic{target.as_flags(prefix=False)}"
    steps = {
        "Why records were refused": f"{program} export dead_letter{where}" if has_dead_letters else None,
        "The works to review first": f"{program} export review --top 10{where}",
        "More venues": f"{program} stats venues{where}",
        "A larger, synthetic load, with live stats": f"{program} generate 50000 | {synthetic}",
    }
    lines = [
        Text.assemble((f"  # {why}\n", "dim"), f"  {printable(how)}") for why, how in steps.items() if how
    ]
    return report.Unwrapped(Text("\n").join([report.heading("Try next"), *lines]))


def _program() -> str:
    """The command as this user can type it: `make run` does not put it on PATH."""
    called = Path(sys.argv[0])
    if called.name == "__main__.py":
        return f"{shlex.quote(sys.executable)} -m stream_app"
    on_path = shutil.which(called.name)
    return (
        called.name if on_path and called.exists() and called.samefile(on_path) else shlex.quote(sys.argv[0])
    )
