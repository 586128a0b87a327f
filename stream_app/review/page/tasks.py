"""What there is to review: the samples, the queues and the conflicts, as a server keeps them current."""

import asyncio
import dataclasses
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Final, NoReturn, TypeVar

from stream_app.accuracy.sample import Sample
from stream_app.accuracy.topic import SampleReader
from stream_app.catalog.live import LiveCatalog, NotReady
from stream_app.catalog.snapshot import Snapshot
from stream_app.errors import Failure
from stream_app.guide.model import Guide
from stream_app.review.page.answers import Answers
from stream_app.review.page.assignments import Task
from stream_app.review.page.bodies import Blind
from stream_app.review.page.live import PATIENCE_SECONDS, STALE_SECONDS, LiveReviewers, ReviewView
from stream_app.review.page.practice import PracticeLog
from stream_app.review.page.queues import Queue, Queues
from stream_app.review.page.reviewers import Reviewer
from stream_app.routing.routed import RoutedWork
from stream_app.topology import BALLOTS, Connect, Topology
from stream_app.triage.filters import BadFilter
from stream_app.verdicts.log import VerdictLog

log = logging.getLogger(__name__)

SAMPLE: Final = "sample/"
QUEUE: Final = "queue/"
CONFLICTS: Final = "conflicts"

_QUERY_SECONDS: Final = 10
_QUEUE_SECONDS: Final = 15  # How long a queue's list is used. On a million works it takes a while to make.
_UNTOUCHED: Final = 2000  # The unanswered works on that list. People answer far fewer in that time.

_T = TypeVar("_T")


class LiveTasks(ReviewView):
    """The tasks and every answer. They are read only once there is a reviewer. Methods raise `NotReady`."""

    def __init__(
        self, connect: Connect, topology: Topology, reviewers: LiveReviewers, catalog: LiveCatalog | None
    ) -> None:
        super().__init__(connect)
        self.answers = Answers()
        self.practice = PracticeLog(topology)
        self._reviewers = reviewers
        self._catalog = catalog
        self._verdicts = VerdictLog(topology, self.answers.clear)
        self._queue_reader = Queues(topology)
        self._sample_reader: SampleReader | None = None
        # These four are by the task's id.
        self._samples: dict[str, Sample] = {}
        self._queues: dict[str, Queue] = {}
        self._made: dict[str, tuple[Queue, float, Task]] = {}
        self._making = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._logged: set[str] = set()

    @property
    def guide(self) -> Guide:
        """The guide in force."""
        return self._verdicts.guides.guide

    async def keep_current(self) -> NoReturn:
        """Refresh until cancelled."""
        await self._reviewers.until(self._reviewers.has_any)
        await super().keep_current()

    async def ready(self, *, fresh: bool = False) -> None:
        """Raise `Unavailable` unless the view is current. With `fresh`, refresh it first."""
        if fresh or self.age_seconds >= STALE_SECONDS:
            await self.catch_up(PATIENCE_SECONDS)
        self.check_current()

    def ids(self, reviewer: Reviewer) -> list[str]:
        """Name the tasks that a reviewer can work on. While she is excluded, she can only practise."""
        ids = [task_id for task_id, sample in self._samples.items() if not sample.closed]
        ids += self._queues
        if reviewer.key in self.answers.exclusions:
            return [*filter(self.is_practice, ids)]
        return [*ids, CONFLICTS] if reviewer.adjudicator else ids

    def is_practice(self, task_id: str) -> bool | None:
        """Whether a task is a practice queue. None for a queue that is not open, and may have been one."""
        if task_id in self._queues:
            return self._queues[task_id].practice
        return None if task_id.startswith(QUEUE) else False

    async def named(self, task_id: str, reviewer: Reviewer) -> Task | None:
        """Make the task that has this id, as it is offered to a reviewer. None if it is not one of hers."""
        if task_id not in self.ids(reviewer):
            return None
        practised = self.practice.by_reviewer[reviewer.key]
        if task_id == CONFLICTS:
            ids = [each for each in self.answers.disputed if self.answers.to_rule(each, reviewer.key)]
            return Task(task_id, (), 1, len(ids), ids, {*ids}, final=True, practised=practised)
        if sample := self._samples.get(task_id):
            ids = [work.id for work in sample.works]
            task = Task(task_id, sample.design.questions, sample.design.reviewers, len(ids), ids, {*ids})
        else:
            task = await self._cached_queue_task(task_id, self._queues[task_id])
        known = [each for each in task.questions if each in self.guide.questions]  # Its topic can be lost.
        return dataclasses.replace(
            task, questions=known, for_adjudicator=reviewer.adjudicator, practised=practised
        )

    async def works(self, ids: Sequence[str], task_id: str) -> list[Blind]:
        """Describe works. A queue's are as they are now, and any that a sample has are as they were drawn."""
        samples = [self._samples[task_id]] if task_id in self._samples else self._samples.values()
        if task_id.startswith(QUEUE):
            samples = []
        wanted = {*ids}
        found = {each.id: each.routed() for sample in samples for each in sample.works if each.id in wanted}

        def look_up(snapshot: Snapshot) -> dict[str, RoutedWork]:
            current = (
                work for each in wanted - found.keys() for work in snapshot.works(snapshot.slots_of(each))
            )
            return {work.id: work for work in (*current, *map(snapshot.with_additions, found.values()))}

        try:
            works = await self._ask(look_up) if self._catalog else found
        except NotReady:  # A sample holds its own records. The catalog only adds fetched abstracts.
            if wanted - found.keys():
                raise
            works = found
        return [Blind.of(works[each]) if each in works else Blind(each) for each in ids]

    async def _refresh(self) -> None:
        deployment = await self._connect()
        cluster = deployment.cluster
        for ballots in (await cluster.topics([deployment.topology.name(BALLOTS)])).values():
            self.answers.max_row_bytes = ballots.max_message_bytes
        async for logged in self._verdicts.read(cluster):
            self.answers.follow(logged)
            if logged.exclusion:
                self._made.clear()  # The lists lack the works that were finished.
        queues = await self._queue_reader.refresh(cluster)
        self._queues = {QUEUE + name: queue for name, queue in queues.items()}
        await self.practice.refresh(cluster)
        self._sample_reader = self._sample_reader or SampleReader(deployment)
        samples = await self._sample_reader.read()
        self._samples = {SAMPLE + name: sample for name, sample in samples.items()}

    async def _cached_queue_task(self, task_id: str, queue: Queue) -> Task:
        async with self._making[task_id]:
            made_of, made_at, task = self._made.get(task_id, (None, 0, None))
            if task is None or made_of is not queue or time.monotonic() - made_at > _QUEUE_SECONDS:
                task = await self._queue_task(task_id, queue)
                self._made[task_id] = queue, time.monotonic(), task
            return task

    async def _queue_task(self, task_id: str, queue: Queue) -> Task:
        touched = [*self.answers.answered]

        def list_works(snapshot: Snapshot) -> tuple[int, list[str]]:
            works = queue.works(snapshot)
            has_ballots = snapshot.with_ids(touched)
            listed = works & has_ballots
            first = snapshot.sorted(works & ~has_ballots, queue.sort, descending=True, limit=_UNTOUCHED)
            listed[first] = True
            return int(works.sum()), [*snapshot.ids(snapshot.sorted(listed, queue.sort, descending=True))]

        size, ids = await self._ask(list_works)
        if queue.practice:
            return Task(task_id, queue.questions, queue.reviewers, size, ids, {*ids}, practice=True)
        questions = {*queue.questions}
        # Finished works are dropped here, so that no request need pass over them.
        order = [each for each in ids if not self.answers.is_finished(each, questions, queue.reviewers)]
        return Task(task_id, queue.questions, queue.reviewers, size, order, {*ids})

    async def _ask(self, question: Callable[[Snapshot], _T]) -> _T:
        if self._catalog is None:
            raise NotReady("Queues need the catalog, and this server was started with --no-catalog.")
        try:
            return await self._catalog.ask(question, _QUERY_SECONDS)
        except (NotReady, Failure, BadFilter) as problem:
            if isinstance(problem, NotReady) and problem.progress is not None:
                raise
            # The cause can name a filter, a path or a broker, none of which is for reviewers to see.
            if str(problem) not in self._logged:
                self._logged.add(str(problem))
                log.warning("Reviewers' works cannot be listed. %s", problem)
            raise NotReady("Its works cannot be listed. The server's log says why.") from None
