"""The `reviewers report` command, which compares the reviewers' answers and pace."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Annotated, Final

from msgspec.structs import asdict
from rich.text import Text

from stream_app.accuracy.topic import read_sample
from stream_app.cli import report
from stream_app.cli.command import Option
from stream_app.cli.filters import warn_if_closed
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.report import Block, FormatOption, TableColumn, print_rows
from stream_app.cli.terminal import printable, say
from stream_app.cli.waiting import resolve_or_warn
from stream_app.review.agreement import MIN_WORKS
from stream_app.review.page.practice import practice_scores
from stream_app.review.page.reviewers import Reviewers
from stream_app.review.report import Pair, ReviewerRow, ReviewersReport, report_of
from stream_app.topology import WORKS
from stream_app.triage.wording import counted
from stream_app.verdicts.ballots import decode_ballots
from stream_app.verdicts.results import ballot_rows, read_exclusions

_PAIRS_SHOWN: Final = 5
_TABLE: Final = (
    TableColumn("name", "Reviewer"),
    TableColumn("answers", "Answers"),
    TableColumn("agreement", "Agreed", ".0%"),
    TableColumn("overruled", "Overruled"),
    TableColumn("unsure", "Unsure", ".0%"),
    TableColumn("median_seconds", "Seconds\na work", ".1f"),
)
_IF_ANY: Final = {
    "rulings": TableColumn("rulings", "Rulings"),
    "practice_answers": TableColumn("practice", "Practice"),
}
_LEGEND: Final = Text(
    "Agreed is the share of equal answers where another reviewer, who is not excluded, answered too. "
    "Overruled is out of her answers that have a ruling. "
    "The seconds are a median, without breaks. A sheet has no times.",
    "dim",
)


async def report_on(
    *,
    sample: Annotated[str | None, Option("Only this sample's works and questions.", metavar="NAME")] = None,
    form: FormatOption = "table",
    target: TargetOptions,
) -> None:
    """Compare the reviewers: their answers, agreement, rulings against them and pace. It names people."""
    async with target.existing(WORKS) as deployment:
        drawn = None if sample is None else await read_sample(deployment, sample)
        await resolve_or_warn(deployment)
        rows = await ballot_rows(deployment)
        exclusions = await read_exclusions(deployment)
        practice = await practice_scores(deployment)
        linked = await Reviewers(target.topology).refresh(deployment.cluster)
    warn_if_closed([drawn] if drawn else [])
    ballots = ((work_id, decode_ballots(row)) for work_id, row in rows.items())
    found = report_of(ballots, linked.values(), exclusions, practice, drawn)
    if form == "table" and found.rows:
        report.show(*blocks_of(found, target))
        return
    printed = (asdict(row) | {"pairs": _pairs(row.pairs)} if form == "csv" else row for row in found.rows)
    print_rows(printed, form, ReviewerRow.__struct_fields__, if_empty="Nobody has a link or an answer yet.")
    for finding in _findings(found, target):
        say(" ".join(finding), "yellow")


def blocks_of(found: ReviewersReport, target: Target) -> Iterator[Block]:
    """Build the report for a person to read: the table, the pairs, and who stands apart."""
    rows = found.rows
    used = [column for name, column in _IF_ANY.items() if any(getattr(row, name) for row in rows)]
    grid = report.tabulate(map(_shown, rows), [*_TABLE, *used])
    yield grid and report.at_full_width(grid)  # People copy the names, so none may be broken.
    yield _LEGEND
    if paired := [(row.reviewer, _lowest_pairs(row)) for row in rows if row.pairs]:
        yield report.table(["Reviewer", "Agreed with, from the least (shared works)"], [], paired)
    for row in rows:
        if row.why_excluded:
            yield Text(printable(f"{row.reviewer} is excluded: {row.why_excluded}"))
    findings = [*_findings(found, target)]
    for sentences, command in findings:
        yield Text(printable(sentences), "yellow")
        yield Text(printable(f"  {command}"), no_wrap=True)
    if paired and not findings:
        yield Text(
            f"Nobody{' else' * bool(found.apart)} stands clearly apart. To tell, it takes at least "
            f"{MIN_WORKS} works, shared with two reviewers who also share works with others."
        )


def _shown(row: ReviewerRow) -> dict[str, object]:
    overruled = f"{row.overruled:,} of {row.ruled:,}" if row.ruled else None
    practice = None if row.practice_score is None else f"{row.practice_score:.0%} of {row.practice_answers:,}"
    name = row.reviewer + " (excluded)" * row.excluded
    return asdict(row) | {"name": name, "overruled": overruled, "practice": practice}


def _pairs(pairs: Sequence[Pair]) -> str:
    return "; ".join(
        f"{each.reviewer} {each.agreement:.0%} ({counted(each.works, 'work')})" for each in pairs
    )


def _lowest_pairs(row: ReviewerRow) -> str:
    lowest = sorted(row.pairs, key=lambda each: each.agreement)[:_PAIRS_SHOWN]
    cells = [f"{each.reviewer} {each.agreement:.0%} ({each.works:,})" for each in lowest]
    if more := len(row.pairs) - len(lowest):
        cells.append(f"and {more} more in --format csv")
    return ", ".join(cells)


def _findings(found: ReviewersReport, target: Target) -> Iterator[tuple[str, str]]:
    """Point out each who stands apart and still counts, and give the command that would exclude her."""
    for row in found.rows:
        if row.stands_apart and not row.excluded:
            name = row.reviewer
            gap = found.apart[name]
            sentences = (
                f"{name} stands clearly apart. On {counted(gap.works, 'work')}, her partners agreed with her "
                f"{gap.hers:.0%} of the time, and on the same questions with others {gap.theirs:.0%}. "
                "Look at her answers first. To stop them counting, which can be reversed:"
            )
            flags = target.as_flags()
            arguments = (
                f"{flags} -- {shlex.quote(name)}" if name[0] == "-" else f" {shlex.quote(name)}{flags}"
            )
            yield sentences, f"metacan-stream reviewers exclude{arguments}"
