"""The `queue` commands, which offer works on the review page by priority."""

import shlex
import sys
from collections.abc import Set
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Final

import msgspec
import typer
from rich.text import Text

from stream_app.cli import report
from stream_app.cli.catalog import QUERY_SECONDS, ask_catalog, warn_of_unmatched
from stream_app.cli.command import option
from stream_app.cli.filters import FilterOptions, check_filters, warn_if_half_applied
from stream_app.cli.options import TargetOptions
from stream_app.cli.stats import StatsFormat
from stream_app.cli.terminal import counted, printable, say
from stream_app.cli.waiting_verdicts import count_every_verdict
from stream_app.errors import Failure
from stream_app.export.csv_rows import write_csv
from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import ReviewStatus
from stream_app.review.page.queues import MAX_IDS, Queue, Queues
from stream_app.topology import WORKS
from stream_app.triage.filters import Filters, Wanted, sample_name, suggestion
from stream_app.triage.result import Route
from stream_app.verdicts.questions import parse_questions
from stream_app.verdicts.verdict import MAX_REVIEWERS

if TYPE_CHECKING:
    from stream_app.catalog.snapshot import Snapshot

_COLUMNS: Final = ("name", "opened", "works", "unreviewed", "reviewers", "questions", "filters")


def _name(text: str) -> str:
    try:
        return sample_name(text)
    except ValueError as problem:
        raise typer.BadParameter(str(problem)) from None


Name = Annotated[
    str,
    typer.Argument(help="Reviewers see it, so it should give no label away.", metavar="NAME", callback=_name),
]


async def open_queue(
    name: Name,
    *,
    ask: Annotated[list[str], option("ask", "The questions for people.", metavar="QUESTION,…")] = ["all"],  # noqa: B006
    reviewers: Annotated[
        int, option("reviewers", "How many answer about each work.", min=1, max=MAX_REVIEWERS, metavar="N")
    ] = 2,
    wanted: FilterOptions,
    target: TargetOptions,
) -> None:
    """Offer the works under some filters on the review page, the highest priority first."""
    try:
        questions = parse_questions(ask)
    except ValueError as problem:
        raise typer.BadParameter(f"--ask {problem}") from None
    if not questions:
        raise typer.BadParameter("--ask should name at least one question")

    async def lay_out(snapshot: "Snapshot") -> tuple[int, Set[str] | None, Set[str]]:
        with snapshot.time_limit(QUERY_SECONDS):
            warn_of_unmatched(snapshot.unmatched(wanted.filters, snapshot.passing(Filters())))
            return int(snapshot.wanted(wanted).sum()), *_ids_with_status_settled(snapshot, wanted)

    async with target.existing(WORKS, Route.REVIEW) as deployment:
        await (queues := Queues(target.topology)).refresh(deployment.cluster)
        if name in queues.entries:
            raise Failure(f"The queue {name} is open already. To change it, `queue close` it first.")
        await warn_if_half_applied(deployment.cluster, target.topology)
        await check_filters(deployment, wanted)
        works, included, excluded = await ask_catalog(deployment, target.embedded.data_dir, lay_out)
        if (ids := len(included or ()) + len(excluded)) > MAX_IDS:
            raise Failure(f"--include, --exclude and --status name {ids:,} works. The limit is {MAX_IDS:,}.")
        filters = {key: [*map(str, texts)] for key, texts in wanted.filters.given.items()}
        now, kept = (
            datetime.now(UTC).replace(microsecond=0),
            None if included is None else frozenset(included),
        )
        await queues.put(
            deployment, name, Queue(name, now, questions, reviewers, filters, kept, frozenset(excluded))
        )
    asking = f"{counted(len(questions), 'question')} for {counted(reviewers, 'reviewer')} each"
    say(
        f"Opened the queue {name}, with {counted(works, 'work')} now and {asking}.", "" if works else "yellow"
    )


async def list_queues(
    *,
    form: Annotated[StatsFormat, option("format", "For people, or for programs.")] = "table",
    target: TargetOptions,
) -> None:
    """List the open queues, with their filters and how many of their works nobody has answered."""

    async def count(snapshot: "Snapshot") -> list[tuple[int, int]]:
        with snapshot.time_limit(QUERY_SECONDS):
            unreviewed = snapshot.passing(Filters(status=[ReviewStatus.UNREVIEWED]))
            masks = (snapshot.wanted(each.wanted) for each in found)
            return [(int(works.sum()), int((works & unreviewed).sum())) for works in masks]

    async with target.existing(Route.REVIEW) as deployment:
        await (queues := Queues(target.topology)).refresh(deployment.cluster)
        found = [*queues.entries.values()]
        if found:
            await count_every_verdict(deployment)
        counts = await ask_catalog(deployment, target.embedded.data_dir, count) if found else []
    rows = [
        (
            each.name,
            msgspec.to_builtins(each.opened),
            *works,
            each.reviewers,
            each.questions,
            _filters_of(each),
        )
        for each, works in zip(found, counts, strict=True)
    ]
    if form == "jsonl":
        sys.stdout.buffer.write(
            msgspec.json.Encoder().encode_lines(dict(zip(_COLUMNS, row, strict=True)) for row in rows)
        )
    elif form == "csv":
        write_csv(sys.stdout, _COLUMNS, ((*row[:5], ",".join(row[5]), row[6]) for row in rows))
    else:
        grid = report.table(["Queue", "Filters", "Questions"], ["Reviewers", "Works", "Unreviewed"])
        for name, _, works, unreviewed, reviewers, questions, filters in rows:
            texts = name, Text(printable(filters) or "none"), ", ".join(questions)
            grid.add_row(*texts, f"{reviewers}", f"{works:,}", f"{unreviewed:,}")
        report.show(grid if rows else Text("No queue is open. `metacan-stream queue open` opens one."))


async def close(name: Name, *, target: TargetOptions) -> None:
    """Take a queue off the review page. Its verdicts stay."""
    async with target.existing(WORKS) as deployment:
        await (queues := Queues(target.topology)).refresh(deployment.cluster)
        if name not in queues.entries:
            hint = suggestion(name, queues.entries) if queues.entries else "None is open."
            raise Failure(f"There is no open queue named {excerpt(name)}. {hint}")
        await queues.put(deployment, name, None)
    say(f"Closed the queue {name}. Its verdicts stay.")


def _ids_with_status_settled(snapshot: "Snapshot", wanted: Wanted) -> tuple[Set[str] | None, Set[str]]:
    """The ids to include and to exclude. Under a live `status`, a work would leave at its first answer."""
    if not (statuses := wanted.filters.wanted.get("status")):
        return wanted.included, wanted.excluded
    works = snapshot.wanted(wanted)
    if ReviewStatus.UNREVIEWED not in statuses:
        return {*snapshot.ids(snapshot.in_topic_order(works))}, set()
    others = snapshot.passing(Filters(**wanted.filters.given | {"status": []})) & ~snapshot.having(
        "status", statuses
    )
    return wanted.included, {*wanted.excluded, *snapshot.ids(snapshot.in_topic_order(others))}


def _filters_of(queue: Queue) -> str:
    flags = [
        f"--{name.replace('_', '-')} {shlex.quote(text)}"
        for name, texts in queue.filters.items()
        for text in texts
    ]
    lists = {"among": queue.included, "without": queue.excluded or None}
    return " ".join(
        [*flags, *(f"({how} {counted(len(ids), 'id')})" for how, ids in lists.items() if ids is not None)]
    )
