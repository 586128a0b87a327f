"""The `queue` commands, which offer works on the review page."""

import shlex
from typing import TYPE_CHECKING, Annotated, Final

from stream_app.cli.catalog import query_catalog
from stream_app.cli.command import Option
from stream_app.cli.filters import FilterOptions, Sort, check_filters, warn_if_half_applied
from stream_app.cli.guide import asked, guide_or_default
from stream_app.cli.options import ALL_QUESTIONS, Ask, ReviewerCount, TargetOptions, TaskName
from stream_app.cli.report import FormatOption, TableColumn, print_rows
from stream_app.cli.terminal import say
from stream_app.cli.waiting import resolve_or_warn
from stream_app.review.page.answers import Settled, read_settled
from stream_app.review.page.queues import Queue, Queues, new_queue
from stream_app.topology import PRACTICE, WORKS, with_topics
from stream_app.triage.result import Route
from stream_app.triage.wording import counted

if TYPE_CHECKING:
    from stream_app.catalog.snapshot import Snapshot

_COLUMNS: Final = (
    *("name", "opened", "works", "unreviewed", "reviewers", "questions", "filters"),
    *("sort", "practice", "unanswered"),
)
_TABLE: Final = (
    TableColumn("name", "Queue"),
    TableColumn("options", "Options"),
    TableColumn("questions", "Questions"),
    TableColumn("reviewers", "Reviewers"),
    TableColumn("works", "Works"),
    TableColumn("unanswered", "Unanswered"),
)


async def open_queue(
    name: TaskName,
    *,
    ask: Ask = ALL_QUESTIONS,
    reviewers: ReviewerCount = 2,
    practice: Annotated[
        bool,
        Option("Offer everyone the works with settled answers, and show those. Its answers are no verdicts."),
    ] = False,
    sort: Sort = None,
    wanted: FilterOptions,
    target: TargetOptions,
) -> None:
    """Offer the works under some filters on the review page, by priority or --sort."""

    def make(snapshot: "Snapshot") -> tuple[Queue, int]:
        now = deployment.clock.now()
        queue = new_queue(snapshot, name, wanted, questions, reviewers, now, sort, practice=practice)
        works = queue.count_settled(snapshot, settled) if practice else int(snapshot.wanted(wanted).sum())
        return queue, works

    queues = Queues(target.topology)
    async with target.existing(WORKS, Route.REVIEW) as deployment:
        questions = asked(await guide_or_default(deployment), ask)
        await queues.check_unused(deployment, name)
        await warn_if_half_applied(deployment.cluster, target.topology)
        # For practice, the resolutions tell which works are retitled.
        await check_filters(deployment, wanted, reads_answers=practice)
        settled = await read_settled(deployment) if practice else {}
        queue, works = await query_catalog(deployment, target, make, wanted)
        if practice:
            await with_topics(deployment, PRACTICE)  # A server creates no topic.
        await queues.put(deployment, name, queue)
    asking = counted(len(questions), "question")
    if practice:
        opened = f"practice queue {name}, with {counted(works, 'settled work')} now and {asking}"
    else:
        opened = f"queue {name}, with {counted(works, 'work')} now and {asking}"
        opened += f" for {counted(reviewers, 'reviewer')} each"
    say(f"Opened the {opened}.", "" if works else "yellow")
    if practice and not works:
        say("A work is offered once its reviewers agree on an answer, or an adjudicator rules.", "yellow")


async def list_queues(*, form: FormatOption = "table", target: TargetOptions) -> None:
    """List the open queues, with how many of their works lack an answer to a question that they ask."""
    rows = []
    async with target.existing(Route.REVIEW) as deployment:
        queues = await Queues(target.topology).refresh(deployment.cluster)
        if queues:
            await resolve_or_warn(deployment)
            has_practice = any(queue.practice for queue in queues.values())
            settled = await read_settled(deployment) if has_practice else {}
            rows = await query_catalog(
                deployment,
                target,
                lambda snapshot: [_row(queue, snapshot, settled) for queue in queues.values()],
            )
    none_open = "No queue is open. `metacan-stream queue open` opens one."
    if form == "table":
        rows = [row | {"options": _options_of(queues[str(row["name"])])} for row in rows]
    print_rows(rows, form, _COLUMNS, table=_TABLE, if_empty=none_open)


async def close(name: TaskName, *, target: TargetOptions) -> None:
    """Take a queue off the review page. Its verdicts stay."""
    async with target.existing(WORKS) as deployment:
        await Queues(target.topology).close(deployment, name)
    say(f"Closed the queue {name}. Its verdicts stay.")


def _row(queue: Queue, snapshot: "Snapshot", settled: Settled) -> dict[str, object]:
    works, unreviewed, unanswered = (
        (queue.count_settled(snapshot, settled), 0, 0) if queue.practice else queue.count(snapshot)
    )
    return {
        "name": queue.name,
        "opened": queue.opened,
        "works": works,
        "unreviewed": unreviewed,
        "reviewers": None if queue.practice else queue.reviewers,
        "questions": queue.questions,
        "filters": _filters_of(queue),
        "sort": queue.sort,
        "practice": queue.practice,
        "unanswered": unanswered,
    }


def _options_of(queue: Queue) -> str:
    sort = "" if queue.sort == "priority" else f"--sort {queue.sort}"
    return " ".join(filter(None, [_filters_of(queue), sort, "--practice" * queue.practice]))


def _filters_of(queue: Queue) -> str:
    """Write stored filters as the options that they were."""
    parts = [
        f"--{name.replace('_', '-')} {shlex.quote(value)}"
        for name, values in queue.filters.items()
        for value in values
    ]
    if queue.included is not None:
        parts.append(f"(among {counted(len(queue.included), 'id')})")
    if queue.excluded:
        parts.append(f"(without {counted(len(queue.excluded), 'id')})")
    return " ".join(parts)
