"""A queue: the works under some filters, which the review page offers by priority or by a score."""

from collections.abc import Set
from datetime import datetime
from typing import TYPE_CHECKING, Final

import msgspec

from stream_app.errors import Failure
from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import ReviewStatus
from stream_app.review.page.answers import Settled
from stream_app.review.page.register import Register
from stream_app.topology import QUEUES, Deployment, Topology
from stream_app.triage.filters import Filters, Wanted, suggestion

if TYPE_CHECKING:
    from stream_app.catalog.columns import Mask
    from stream_app.catalog.snapshot import Snapshot

MAX_IDS: Final = 100_000  # In a queue's lists, which must fit one message.


class Queue(msgspec.Struct, frozen=True):
    """An open queue, as it is stored. Reviewers see only its name and its questions."""

    name: str
    opened: datetime
    questions: list[str]
    reviewers: int
    """How many should answer about each work."""
    filters: dict[str, list[str]]
    """The filters as they were typed."""
    included: frozenset[str] | None = None
    excluded: frozenset[str] = frozenset()
    practice: bool = False
    """Whether it offers everyone its settled works, for answers that are no verdicts."""
    sort: str = "priority"
    """Or one of `SCORE_SORTS`."""

    @property
    def wanted(self) -> Wanted:
        """Its filters and ids. The `status` filter is left out, since `new_queue` turned it into ids."""
        return Wanted(Filters(**self.filters | {"status": []}), self.included, self.excluded)

    def works(self, snapshot: "Snapshot") -> "Mask":
        """Find its works. Practice leaves out the retitled, whose settled answers are about another title."""
        works = snapshot.wanted(self.wanted)
        return works & ~snapshot.having("retitled", [True]) if self.practice else works

    def count(self, snapshot: "Snapshot") -> tuple[int, int, int]:
        """Count its works, those with no answer at all, and those that lack one to a question of its own."""
        works = self.works(snapshot)
        unreviewed = works & snapshot.passing(Filters(status=[ReviewStatus.UNREVIEWED]))
        unanswered = works & ~snapshot.answered(self.questions)
        return int(works.sum()), int(unreviewed.sum()), int(unanswered.sum())

    def count_settled(self, snapshot: "Snapshot", settled: Settled) -> int:
        """Count its works that have one of these settled answers to a question that it asks."""
        ids = [work_id for work_id, answers in settled.items() if answers.keys() & self.questions]
        return int((self.works(snapshot) & snapshot.with_ids(ids)).sum())


def new_queue(
    snapshot: "Snapshot",
    name: str,
    wanted: Wanted,
    questions: list[str],
    reviewers: int,
    now: datetime,
    sort: str | None = None,
    *,
    practice: bool = False,
) -> Queue:
    """Make a queue of the wanted works. Raises `Failure` if that takes too long a list of ids."""
    included, excluded = _listed_ids(snapshot, wanted)
    ids = len(included or ()) + len(excluded)
    if ids > MAX_IDS:
        raise Failure(f"--include, --exclude and --status name {ids:,} works. The limit is {MAX_IDS:,}.")
    return Queue(
        name=name,
        opened=now.replace(microsecond=0),
        questions=questions,
        reviewers=reviewers,
        filters={key: [*map(str, texts)] for key, texts in wanted.filters.given.items()},
        included=None if included is None else frozenset(included),
        excluded=frozenset(excluded),
        practice=practice,
        sort=sort or "priority",
    )


def _listed_ids(snapshot: "Snapshot", wanted: Wanted) -> tuple[Set[str] | None, Set[str]]:
    """List the ids to include and exclude. `status` becomes ids, or a work's first answer would drop it."""
    included = None if wanted.included is None else snapshot.ids_of(wanted.included)
    excluded = snapshot.ids_of(wanted.excluded)
    statuses = wanted.filters.wanted.get("status")
    if not statuses:
        return included, excluded
    if ReviewStatus.UNREVIEWED not in statuses:
        return {*snapshot.ids(snapshot.in_topic_order(snapshot.wanted(wanted)))}, set()
    of_any_status = snapshot.passing(Filters(**wanted.filters.given | {"status": []}))
    others = of_any_status & ~snapshot.having("status", statuses)
    return included, {*excluded, *snapshot.ids(snapshot.in_topic_order(others))}


class Queues(Register[Queue]):
    """A deployment's open queues, by name."""

    def __init__(self, topology: Topology) -> None:
        super().__init__(topology, QUEUES, Queue)

    async def check_unused(self, deployment: Deployment, name: str) -> None:
        """Raise `Failure` if a queue of this name is open."""
        if name in await self.refresh(deployment.cluster):
            raise Failure(f"The queue {name} is open already. To change it, `queue close` it first.")

    async def close(self, deployment: Deployment, name: str) -> None:
        """Close a queue. Raises `Failure` if it is not open."""
        if name not in await self.refresh(deployment.cluster):
            hint = suggestion(name, self.by_key) if self.by_key else "None is open."
            raise Failure(f"There is no open queue named {excerpt(name)}. {hint}")
        await self.put(deployment, name, None)
