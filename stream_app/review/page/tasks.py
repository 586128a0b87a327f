"""What there is to review, as tasks, and what a reviewer is shown of each work."""

import asyncio
import dataclasses
import math
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Final, TypeVar

from msgspec import Meta, Struct

from stream_app.accuracy.sample import Sample
from stream_app.catalog.live import LiveCatalog, NotReady
from stream_app.catalog.snapshot import Snapshot
from stream_app.records.names import venue_name
from stream_app.records.text import author_names, bare_doi, plain_text
from stream_app.review.page.answers import Answers
from stream_app.review.page.assignments import Task
from stream_app.review.page.queues import Queue
from stream_app.review.page.reviewers import Reviewer
from stream_app.routing.routed import RoutedWork

SAMPLE: Final = "sample/"
QUEUE: Final = "queue/"
CONFLICTS: Final = "conflicts"

_QUERY_SECONDS: Final = 10
_QUEUE_SECONDS: Final = 15  # How long a queue's list is used. On a million works it takes a while to make.
_UNTOUCHED: Final = 2000  # Far more than people can answer in that time.

_T = TypeVar("_T")


class Blind(Struct, frozen=True):
    """All that a reviewer sees of a work. Nothing of the machine's judgement may be added here."""

    id: str
    title: str | None = None
    abstract: str | None = None
    authors: list[str] = []
    venue: str | None = None
    year: int | None = None
    doi: str | None = None
    synthetic: Annotated[bool, Meta(description="Whether the record is made up.")] = False

    @classmethod
    def of(cls, work: RoutedWork) -> "Blind":
        """Describe a work in plain text."""
        fields = work.fields
        return cls(
            id=work.id,
            title=plain_text(fields.title) or None,
            abstract=plain_text(fields.abstract) or None,
            authors=author_names(fields.authors),
            venue=venue_name(fields.venue),
            year=None if fields.year is None else int(fields.year),
            doi=bare_doi(fields.doi) or None,
            synthetic=work.is_synthetic,
        )


class TaskList:
    """The samples, the queues and the conflicts, each as a `Task`. Its methods raise `NotReady`."""

    def __init__(self, answers: Answers, queues: Mapping[str, Queue], catalog: LiveCatalog | None) -> None:
        self._answers = answers
        self._queues = queues
        self._catalog = catalog
        self._made: dict[str, tuple[Queue, float, Task]] = {}
        self._making = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self.samples: Mapping[str, Sample] = {}

    def ids(self, reviewer: Reviewer) -> list[str]:
        """Name the tasks that a reviewer can work on."""
        ids = [*(SAMPLE + name for name in self.samples), *(QUEUE + name for name in self._queues)]
        return [*ids, CONFLICTS] if reviewer.adjudicator else ids

    async def named(self, task_id: str, reviewer: Reviewer) -> Task | None:
        """Make the task that has this id, if there is one, as it is offered to a reviewer."""
        if task_id == CONFLICTS:
            ids = [each for each in self._answers.disputed if self._answers.to_rule(each, reviewer.key)]
            return Task(task_id, (), 1, len(ids), ids, {*ids}, final=True)
        task = await self._sample_or_queue(task_id)
        return task and dataclasses.replace(task, for_adjudicator=reviewer.adjudicator)

    async def _sample_or_queue(self, task_id: str) -> Task | None:
        if sample := self._sample_of(task_id):
            ids = [work.id for work in sample.works]
            return Task(task_id, sample.design.questions, sample.design.reviewers, len(ids), ids, {*ids})
        if task_id.startswith(QUEUE) and (queue := self._queues.get(task_id.removeprefix(QUEUE))):
            async with self._making[queue.name]:
                made_of, made_at, task = self._made.get(queue.name, (None, -math.inf, None))
                if task is None or made_of is not queue or time.monotonic() - made_at > _QUEUE_SECONDS:
                    task = await self._of_queue(task_id, queue)
                    self._made[queue.name] = queue, time.monotonic(), task
                return task
        return None

    async def works(self, ids: Sequence[str], task_id: str | None) -> list[Blind]:
        """Describe works. A queue's are as they are now, and any that a sample has are as they were drawn."""
        own = self._sample_of(task_id or "")
        samples = [own] if own else self.samples.values()
        wanted = {*ids}
        if (task_id or "").startswith(QUEUE):
            samples = []
        found = {each.id: each.routed() for sample in samples for each in sample.works if each.id in wanted}

        def look_up(snapshot: Snapshot) -> dict[str, RoutedWork]:
            current = (
                work for each in wanted - found.keys() for work in snapshot.works(snapshot.slots_of(each))
            )
            return {work.id: work for work in (*current, *map(snapshot.completed, found.values()))}

        try:
            works = await self._ask(look_up) if self._catalog else found
        except NotReady:  # A sample holds its own records. The catalog only adds fetched abstracts.
            if wanted - found.keys():
                raise
            works = found
        return [Blind.of(works[each]) if each in works else Blind(each) for each in ids]

    def _sample_of(self, task_id: str) -> Sample | None:
        return self.samples.get(task_id.removeprefix(SAMPLE)) if task_id.startswith(SAMPLE) else None

    async def _of_queue(self, task_id: str, queue: Queue) -> Task:
        touched = [*self._answers.answered]

        def list_works(snapshot: Snapshot) -> tuple[int, list[str]]:
            works = snapshot.wanted(queue.wanted)
            has_ballots = snapshot.named(touched)
            listed = works & has_ballots
            first = snapshot.sorted(works & ~has_ballots, "priority", descending=True, limit=_UNTOUCHED)
            listed[first] = True
            return int(works.sum()), [*snapshot.ids(snapshot.sorted(listed, "priority", descending=True))]

        size, ids = await self._ask(list_works)
        questions = {*queue.questions}
        # Finished works are dropped here, so that no request need pass over them.
        order = [each for each in ids if not self._answers.is_finished(each, questions, queue.reviewers)]
        return Task(task_id, queue.questions, queue.reviewers, size, order, {*ids})

    async def _ask(self, question: Callable[[Snapshot], _T]) -> _T:
        if self._catalog is None:
            raise NotReady("Queues need the catalog, and this server was started with --no-catalog.")
        return await self._catalog.ask(question, _QUERY_SECONDS)
