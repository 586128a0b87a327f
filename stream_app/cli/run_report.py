"""What `run` says of its work: a line now and then, and with `--once` a summary at the end."""

import asyncio
import contextlib
import logging
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Final, NamedTuple, NoReturn

from rich.text import Text

from stream_app.cli import report
from stream_app.cli.options import Target
from stream_app.cli.report import Block
from stream_app.cli.terminal import counted, printable
from stream_app.errors import Unavailable
from stream_app.policy.lanes import LaneReader
from stream_app.records.vocabulary import ReviewStatus
from stream_app.routing.decide import Outcome
from stream_app.routing.ledger import Entry
from stream_app.stats.reader import ChangelogReader, changelog_reader
from stream_app.stats.totals import Incident
from stream_app.topology import INSTITUTIONS, VENUES, Deployment
from stream_app.verdicts.progress import ReviewProgress
from stream_app.verdicts.stages import OUTCOMES

log = logging.getLogger(__name__)

_ACTIVITY_SECONDS: Final = 10
_TOP_ROWS: Final = 5
_TITLE_LENGTH: Final = 70
_ALWAYS_SHOWN: Final = (Outcome.NEW, Outcome.KNOWN, Outcome.REVISED, Outcome.REFUSED)


class Handled(NamedTuple):
    """What one run has handled, by outcome. If it changed only a few works, it lists their ledger entries."""

    records: Counter[str]
    verdicts: Counter[str]
    entries: Mapping[str, Entry]
    titles: Mapping[str, str | None]


async def log_activity(totals: ChangelogReader, verdicts: ChangelogReader | None) -> NoReturn:
    """Log what the whole deployment has handled, every few seconds in which it handled anything."""
    while True:
        before = totals.totals()
        verdicts_before = outcomes_of(verdicts)
        await asyncio.sleep(_ACTIVITY_SECONDS)
        for reader in filter(None, (totals, verdicts)):
            with contextlib.suppress(Unavailable):
                await reader.refresh()
        if resolved := outcomes_of(verdicts) - verdicts_before:
            log.info("%s.", _describe_verdicts(resolved))
        now = totals.totals()
        if outcomes := now.outcomes - before.outcomes:
            log.info("%s. Lag %s.", _describe(outcomes), f"{totals.lag:,}")
        if lost := (now.incidents - before.incidents)[Incident.PREDICTION_LOST]:
            log.warning("%s lost a prediction to a version that has none.", counted(lost, "work"))
        if now.unordered > before.unordered:
            log.warning("%s", report.unordered(now.unordered - before.unordered))


def _describe(outcomes: Counter[str]) -> str:
    parts = [
        f"{outcomes[outcome]:,} {outcome}"
        for outcome in Outcome
        if outcomes[outcome] or outcome in _ALWAYS_SHOWN
    ]
    return f"{counted(outcomes.total(), 'record')}: {', '.join(parts)}"


def outcomes_of(verdicts: ChangelogReader | None) -> Counter[str]:
    """Count what has become of the verdicts so far. There are none without the right to them."""
    return verdicts.totals().outcomes if verdicts else Counter()


def _describe_verdicts(outcomes: Counter[str]) -> str:
    parts = (f"{outcomes[outcome]:,} {outcome}" for outcome in OUTCOMES)
    return f"{counted(outcomes.total(), 'verdict')}: {', '.join(parts)}"


async def show_summary(
    target: Target,
    deployment: Deployment,
    handled: Handled,
    progress: ReviewProgress | None,
) -> None:
    """Print what a run has handled, the deployment's totals, and what to try next."""
    async with changelog_reader(deployment, VENUES, INSTITUTIONS) as stats:
        await stats.refresh()
        totals = stats.totals()
        marks = await LaneReader().marks(deployment.cluster, deployment.topology)
        tables = [(table, *stats.tables[table].page(limit=_TOP_ROWS)) for table in (VENUES, INSTITUTIONS)]
    verdicts = f"; and {_describe_verdicts(handled.verdicts)}" if handled.verdicts else ""
    report.show(
        report.heading(f"This run: {_describe(handled.records)}{verdicts}"),
        _works(handled.entries, handled.titles),
        *report.totals(totals, marks),
        *(report.name_table(table, total, list(rows)) for table, total, rows in tables if total),
        report.CAVEAT if totals.all_works.works else None,
        *report.review(progress),
        _next_steps(target, progress, has_dead_letters=bool(totals.dead_letter_codes)),
    )


def _works(entries: Mapping[str, Entry], titles: Mapping[str, str | None]) -> Block:
    grid = report.table(["Work", "Route", "Reasons"], ["Priority"])
    _, route_column, reasons_column, _ = grid.columns
    route_column.no_wrap = reasons_column.no_wrap = True
    in_file_order = [work_id for work_id in {**titles, **entries} if work_id in entries]
    for work_id in in_file_order:
        title = Text(printable(" ".join((titles.get(work_id) or "").split())), "dim")
        title.truncate(_TITLE_LENGTH, overflow="ellipsis")
        work = Text.assemble(work_id, " ", title)
        if version := entries[work_id].version:
            route = Text(version.facts.route, report.ROUTE_STYLES[version.facts.route])
            priority = "" if version.priority is None else f"{version.priority:.2f}"
            grid.add_row(work, route, "\n".join(version.facts.reasons), priority)
        else:
            grid.add_row(work, Text("withdrawn", "dim"))
    return grid if grid.rows else None


def _next_steps(target: Target, progress: ReviewProgress | None, *, has_dead_letters: bool) -> Block:
    program = _program()
    where = target.as_flags()
    synthetic = f"{program} run - --prefix synthetic{target.as_flags(prefix=False)}"
    refused = progress and progress.dead_letter_codes
    conflicts = progress and progress.works[ReviewStatus.CONFLICT]
    unreviewed = " --status unreviewed" if progress and any(progress.works.values()) else ""
    steps = {
        "Why records were refused": f"{program} export dead_letter{where}" if has_dead_letters else None,
        "Why verdicts were refused": refused and f"{program} export dead_letter --verdicts{where}",
        "The conflicts to rule on": conflicts and f"{program} verdicts conflicts{where} > conflicts.csv",
        "The works to review first": f"{program} export review{unreviewed} --top 10{where}",
        "Works by year": f"{program} stats --by year{where}",
        "More venues": f"{program} stats venues{where}",
        "A larger, synthetic load, with live stats": f"{program} generate 50000 | {synthetic}",
    }
    lines = [
        Text.assemble((f"  # {why}\n", "dim"), f"  {printable(str(how))}")
        for why, how in steps.items()
        if how
    ]
    return report.Unwrapped(Text("\n").join([report.heading("Try next"), *lines]))


def _program() -> str:
    """Return the command as this user can type it, since `make run` does not put it on PATH."""
    called = Path(sys.argv[0])
    if called.name == "__main__.py":
        return f"{shlex.quote(sys.executable)} -m stream_app"
    on_path = shutil.which(called.name)
    is_on_path = on_path and called.exists() and called.samefile(on_path)
    return called.name if is_on_path else shlex.quote(sys.argv[0])
