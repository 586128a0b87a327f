"""The `queue` commands, which offer works on the review page by priority."""

import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Final

from stream_app.cli.catalog import query_catalog
from stream_app.cli.filters import FilterOptions, check_filters, warn_if_half_applied
from stream_app.cli.guide import asked, guide_or_default
from stream_app.cli.options import ALL_QUESTIONS, Ask, ReviewerCount, TargetOptions, TaskName
from stream_app.cli.report import FormatOption, TableColumn, print_rows
from stream_app.cli.terminal import counted, say
from stream_app.cli.waiting import resolve_or_warn
from stream_app.review.page.queues import Queue, Queues, new_queue
from stream_app.topology import WORKS
from stream_app.triage.result import Route

if TYPE_CHECKING:
    from stream_app.catalog.snapshot import Snapshot

_COLUMNS: Final = ("name", "opened", "works", "unreviewed", "reviewers", "questions", "filters")
_TABLE: Final = (
    TableColumn("name", "Queue"),
    TableColumn("filters", "Filters"),
    TableColumn("questions", "Questions"),
    TableColumn("reviewers", "Reviewers"),
    TableColumn("works", "Works"),
    TableColumn("unreviewed", "Unreviewed"),
)


async def open_queue(
    name: TaskName,
    *,
    ask: Ask = ALL_QUESTIONS,
    reviewers: ReviewerCount = 2,
    wanted: FilterOptions,
    target: TargetOptions,
) -> None:
    """Offer the works under some filters on the review page, the highest priority first."""

    def make(snapshot: "Snapshot") -> tuple[Queue, int]:
        queue = new_queue(snapshot, name, wanted, questions, reviewers, deployment.clock.now())
        return queue, int(snapshot.wanted(wanted).sum())

    queues = Queues(target.topology)
    async with target.existing(WORKS, Route.REVIEW) as deployment:
        questions = asked(await guide_or_default(deployment), ask)
        await queues.check_unused(deployment, name)
        await warn_if_half_applied(deployment.cluster, target.topology)
        await check_filters(deployment, wanted)
        queue, works = await query_catalog(deployment, target, make, wanted)
        await queues.put(deployment, name, queue)
    asking = f"{counted(len(questions), 'question')} for {counted(reviewers, 'reviewer')} each"
    say(
        f"Opened the queue {name}, with {counted(works, 'work')} now and {asking}.", "" if works else "yellow"
    )


async def list_queues(*, form: FormatOption = "table", target: TargetOptions) -> None:
    """List the open queues, with their filters and how many of their works nobody has answered."""
    rows = []
    async with target.existing(Route.REVIEW) as deployment:
        queues = await Queues(target.topology).refresh(deployment.cluster)
        if queues:
            await resolve_or_warn(deployment)
            rows = await query_catalog(
                deployment, target, lambda snapshot: [_row(queue, snapshot) for queue in queues.values()]
            )
    none_open = "No queue is open. `metacan-stream queue open` opens one."
    print_rows(rows, form, _COLUMNS, table=_TABLE, if_empty=none_open)


async def close(name: TaskName, *, target: TargetOptions) -> None:
    """Take a queue off the review page. Its verdicts stay."""
    async with target.existing(WORKS) as deployment:
        await Queues(target.topology).close(deployment, name)
    say(f"Closed the queue {name}. Its verdicts stay.")


def _row(queue: Queue, snapshot: "Snapshot") -> dict[str, object]:
    filters = [_as_options(queue.filters)]
    if queue.included is not None:
        filters.append(f"(among {counted(len(queue.included), 'id')})")
    if queue.excluded:
        filters.append(f"(without {counted(len(queue.excluded), 'id')})")
    described = " ".join(filters).strip()
    values = queue.name, queue.opened, *queue.count(snapshot), queue.reviewers, queue.questions, described
    return dict(zip(_COLUMNS, values, strict=True))


def _as_options(filters: Mapping[str, Sequence[str]]) -> str:
    """Write stored filters as the options that they were."""
    return " ".join(
        f"--{name.replace('_', '-')} {shlex.quote(value)}"
        for name, values in filters.items()
        for value in values
    )
