"""The output of `run`: a log line every few seconds, and with `--once` a summary at the end."""

import asyncio
import logging
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Final, NoReturn

from rich.text import Text

from stream_app.cli import report
from stream_app.cli.harvesting import Harvest
from stream_app.cli.harvests import report_blocks
from stream_app.cli.options import Target
from stream_app.cli.report import Block
from stream_app.cli.terminal import printable, tally
from stream_app.harvests.reader import Harvests
from stream_app.policy.lanes import lane_ids_of
from stream_app.records.vocabulary import ReviewStatus
from stream_app.routing.changes import Outcome
from stream_app.routing.ledger import LedgerEntry
from stream_app.runtime.run import Run
from stream_app.stats.reader import changelog_reader
from stream_app.stats.totals import Incident
from stream_app.topology import INSTITUTIONS, VENUES, Deployment
from stream_app.triage.wording import counted
from stream_app.verdicts.progress import ReviewProgress
from stream_app.verdicts.stages import OUTCOMES

log = logging.getLogger(__name__)

_ACTIVITY_SECONDS: Final = 10
_TOP_ROWS: Final = 5
_TITLE_LENGTH: Final = 70
_ALWAYS_SHOWN: Final = (Outcome.NEW, Outcome.KNOWN, Outcome.REVISED, Outcome.REFUSED)


async def log_activity(run: Run) -> NoReturn:
    """Log what the whole deployment has handled, every few seconds in which it handled anything."""
    while True:
        before = run.records.totals()
        handled_before = run.handled()
        await asyncio.sleep(_ACTIVITY_SECONDS)
        await run.refresh()
        now = run.records.totals()
        handled = run.handled().since(handled_before)
        if handled.verdicts:
            log.info("%s.", _describe_verdicts(handled.verdicts))
        if handled.records:
            log.info("%s. Lag %s.", _describe(handled.records), f"{run.records.lag:,}")
        lost = (now.incidents - before.incidents)[Incident.PREDICTION_LOST]
        if lost:
            log.warning("%s lost a prediction to a version that has none.", counted(lost, "work"))
        if now.unordered > before.unordered:
            log.warning("%s", report.unordered(now.unordered - before.unordered))


def _describe(outcomes: Counter[str]) -> str:
    shown = (outcome for outcome in Outcome if outcomes[outcome] or outcome in _ALWAYS_SHOWN)
    return f"{counted(outcomes.total(), 'record')}: {tally(outcomes, shown)}"


def _describe_verdicts(outcomes: Counter[str]) -> str:
    return f"{counted(outcomes.total(), 'verdict')}: {tally(outcomes, OUTCOMES)}"


async def show_summary(target: Target, run: Run, harvest: Harvest | None) -> None:
    """Print what a run has handled, the deployment's totals, what to try next, and its harvest's report."""
    deployment = run.deployment
    handled = run.handled()
    progress = ReviewProgress.of(run.verdicts)
    names = () if handled.verdicts and not handled.records else (VENUES, INSTITUTIONS)
    async with changelog_reader(deployment, *names) as stats:
        await stats.refresh()
    totals = stats.totals()
    tables = [(table, *stats.tables[table].page(limit=_TOP_ROWS)) for table in names]
    lane_ids = await lane_ids_of(deployment)
    verdicts = f"; and {_describe_verdicts(handled.verdicts)}" if handled.verdicts else ""
    report.show(
        report.heading(f"This run: {_describe(handled.records)}{verdicts}"),
        _works(await run.changed_works(), harvest.titles if harvest else {}),
        *report.totals(totals, lane_ids),
        *(
            report.name_table(table.removesuffix("s"), total, list(rows))
            for table, total, rows in tables
            if total
        ),
        report.CAVEAT if totals.all_works.works else None,
        *report.review(progress),
        _next_steps(target, progress, has_dead_letters=bool(totals.dead_letter_codes)),
        *(await _harvest_report(deployment, harvest) if harvest else ()),
    )


async def _harvest_report(deployment: Deployment, harvest: Harvest) -> list[Block]:
    harvests = await Harvests(deployment.topology).refresh(deployment.cluster)
    found = harvests.report_or_empty(harvest.name, 0)
    is_short = found.messages < harvest.sent
    pooled = Text("Today has had too many harvests, so more of this one is counted under the day.", "yellow")
    return [*report_blocks(found), pooled if is_short else None]


def _works(entries: Mapping[str, LedgerEntry], titles: Mapping[str, str | None]) -> Block:
    grid = report.empty_table(["Work", "Route", "Reasons"], ["Priority"])
    _, route_column, reasons_column, _ = grid.columns
    route_column.no_wrap = reasons_column.no_wrap = True
    in_file_order = [work_id for work_id in {**titles, **entries} if work_id in entries]
    for work_id in in_file_order:
        title = Text(printable(" ".join((titles.get(work_id) or "").split())), "dim")
        title.truncate(_TITLE_LENGTH, overflow="ellipsis")
        work = Text.assemble(work_id, " ", title)
        version = entries[work_id].version
        if version:
            route = report.coloured(version.facts.route)
            priority = "" if version.priority is None else f"{version.priority:.2f}"
            grid.add_row(work, route, "\n".join(version.facts.reasons), priority)
        else:
            grid.add_row(work, Text("withdrawn", "dim"))
    return grid if grid.rows else None


def _next_steps(target: Target, progress: ReviewProgress, *, has_dead_letters: bool) -> Block:
    program = _program()
    where = target.as_flags()
    synthetic = f"{program} run - --prefix synthetic{target.as_flags(prefix=False)}"
    refused = progress.dead_letter_codes
    conflicts = progress.works[ReviewStatus.CONFLICT]
    unreviewed = " --status unreviewed" if any(progress.works.values()) else ""
    steps = {
        "Why records were refused": f"{program} export dead_letter{where}" if has_dead_letters else None,
        "Why verdicts were refused": refused and f"{program} export dead_letter --verdicts{where}",
        "The conflicts to rule on": conflicts and f"{program} verdicts conflicts{where} > conflicts.csv",
        "The works to review first": f"{program} export review{unreviewed} --top 10{where}",
        "Works by year": f"{program} stats --by year{where}",
        "Works by venue": f"{program} stats venues{where}",
        "A larger, synthetic load, with live stats": f"{program} generate 50000 | {synthetic}",
    }
    lines = [
        Text.assemble((f"  # {why}\n", "dim"), f"  {printable(str(how))}")
        for why, how in steps.items()
        if how
    ]
    return Text("\n", no_wrap=True).join([report.heading("Try next"), *lines])  # Someone will paste them.


def _program() -> str:
    """Return the command as this user can type it, since `make run` does not put it on PATH."""
    called = Path(sys.argv[0])
    if called.name == "__main__.py":
        return f"{shlex.quote(sys.executable)} -m stream_app"
    on_path = shutil.which(called.name)
    is_on_path = on_path and called.exists() and called.samefile(on_path)
    return called.name if is_on_path else shlex.quote(sys.argv[0])
