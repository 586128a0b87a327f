"""Assigning a task's works, so that each gets as many different reviewers as were asked for."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import Final

from stream_app.review.page.answers import Answers
from stream_app.review.page.bodies import Score, TaskProgress
from stream_app.review.page.practice import Practised, answers_in, score_of

WORKS_AT_ONCE: Final = 3  # The work that is shown, and two that the page has loaded.
HOLD_SECONDS: Final = 10 * 60


@dataclass(frozen=True)
class Task:
    """A list of works to assign to reviewers: a sample, a queue or the conflicts."""

    id: str
    questions: Sequence[str]
    reviewers: int
    size: int
    order: Sequence[str]
    """The works that may still need a reviewer. Of a queue's untouched works, only the first are here."""
    members: Set[str]
    """Those of `order`, and all the task's other works that have an answer."""
    final: bool = False
    """Whether the answers are rulings."""
    for_adjudicator: bool = False
    """Whether it is offered to someone who can see the conflicts."""
    practice: bool = False
    """Whether it is a practice queue, which offers everyone those of its works that are settled."""
    practised: Practised = field(default_factory=dict)
    """The practice answers of the reviewer to whom it is offered. No real task gives her those works."""


@dataclass
class _Lease:
    """The works of one task that are held for one reviewer."""

    works: list[str] = field(default_factory=list)
    until: float = 0
    skipped: set[str] = field(default_factory=set)


class Assignments:
    """The works that are held for each reviewer. This is only in memory, but a restart loses no answer."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._leases = defaultdict[str, defaultdict[str, _Lease]](lambda: defaultdict(_Lease))

    def skipped(self, task: Task, who: str) -> set[str]:
        """The works that a reviewer has skipped, and so is not given. The caller may change the set."""
        lease = self._leases[task.id][who]
        lease.skipped = {each for each in lease.skipped if self._needs(task, each, who, set())}
        return lease.skipped

    def assign(
        self,
        task: Task,
        who: str,
        now: float,
        *,
        shown: Sequence[str] = (),
        passed: Collection[str] = (),
        leave: bool = False,
    ) -> list[str]:
        """Give a reviewer her next works, and hold them for her.

        She keeps those that are `shown`, if they still need her. Those that she has `passed` stay held,
        because her answers may be on their way. If she is about to `leave`, only those do.
        """
        leases = self._leases[task.id]
        holders = defaultdict[str, set[str]](set)
        lease = leases[who]
        for other, theirs in leases.items():
            if other != who and theirs.until > now and other not in self._answers.exclusions:
                for work_id in theirs.works:
                    holders[work_id].add(other)
        seen = {*passed, *lease.skipped}

        def needing_her() -> Iterator[str]:
            for work_id in itertools.chain(shown, lease.works, self._in_order(task, who)):
                if work_id not in seen and self._needs(task, work_id, who, holders.get(work_id, set())):
                    yield work_id
                seen.add(work_id)

        assigned = [] if leave else [*itertools.islice(needing_her(), WORKS_AT_ONCE)]
        lease.works = [
            *assigned,
            *(each for each in lease.works if each in passed and each not in lease.skipped),
        ]
        lease.until = now + HOLD_SECONDS
        return assigned

    def progress(self, task: Task, who: str) -> TaskProgress:
        """Count a task's works, as one reviewer sees them."""
        if task.practice:
            return self._practice_progress(task, who)
        own = [work_id for work_id, final in self._answers.by_reviewer[who] if final == task.final]
        if task.final:
            left = sum(self._needs(task, each, who, set()) for each in task.order)
            return TaskProgress(task.id, [], task.size, finished=len(own), yours=len(own), left=left)
        questions = {*task.questions}
        started = self._started(task)
        unfinished = [
            each for each in started if not self._answers.is_finished(each, questions, task.reviewers)
        ]
        finished = len(task.members) - len(task.order) + len(started) - len(unfinished)
        waiting_for_others = sum(not self._needs(task, each, who, set()) for each in unfinished)
        answered = self._answers.answered
        yours = sum(each in task.members and questions <= answered[each].get(who, set()) for each in own)
        left = task.size - finished - waiting_for_others
        return TaskProgress(task.id, [*task.questions], task.size, finished, yours, left)

    def to_practise(self, task: Task, work_id: str, who: str) -> list[str]:
        """The questions that a practice queue asks a reviewer about a work."""
        settled = self._answers.to_practise(work_id, who) if work_id in task.members else {}
        return [question for question in task.questions if question in settled]

    def _practice_progress(self, task: Task, who: str) -> TaskProgress:
        works = [each for each in task.order if self.to_practise(task, each, who)]
        left = sum(self._needs(task, each, who, set()) for each in works)
        done = len(works) - left
        name = task.id.partition("/")[2]
        score = Score(*score_of(each for each in answers_in(task.practised) if each.queue == name))
        return TaskProgress(task.id, [*task.questions], len(works), done, done, left, score)

    def _in_order(self, task: Task, who: str) -> Iterator[str]:
        """The works that she has begun, then those that others have, and then the rest."""
        if task.practice:
            yield from task.practised
        elif not task.final:
            started = self._started(task)
            yield from (each for each in started if self._answers.answered[each].get(who))
            yield from (each for each in started if any(self._answers.answered[each].values()))
        yield from task.order

    def _started(self, task: Task) -> list[str]:
        return [*filter(self._answers.answered.__contains__, task.order)]

    def _needs(self, task: Task, work_id: str, who: str, holders: set[str]) -> bool:
        if task.practice:
            given = task.practised.get(work_id, {})
            return any(question not in given for question in self.to_practise(task, work_id, who))
        if work_id in task.practised:
            return False
        if task.final:
            return bool(self._answers.to_rule(work_id, who)) and not holders
        questions = {*task.questions}
        if work_id not in task.members or not self._answers.unruled(work_id, questions):
            return False
        done = self._answers.finished_by(work_id, questions)
        return who not in done and len(done | holders) < task.reviewers and self._is_blind(task, work_id, who)

    def _is_blind(self, task: Task, work_id: str, who: str) -> bool:
        """Whether a reviewer cannot have seen others' answers to the questions that she has yet to answer."""
        if not task.for_adjudicator and (work_id, True) not in self._answers.by_reviewer[who]:
            return True
        seen = self._answers.open_to(work_id, who).intersection(task.questions)
        return seen <= self._answers.answered.get(work_id, {}).get(who, set())
