"""Telling a practice answer from a verdict, since both are posted to one route, and saving the former."""

from collections.abc import Iterable
from typing import Any, Final

import msgspec

from stream_app.records.refusal import Code, Refusal
from stream_app.review.page.assignments import Task
from stream_app.review.page.bodies import Yours
from stream_app.review.page.practice import PracticeAnswer
from stream_app.review.page.reviewers import Reviewer
from stream_app.review.page.sender import Sender
from stream_app.review.page.tasks import QUEUE, LiveTasks
from stream_app.verdicts.verdict import Verdict

_PRACTISED: Final = "id: this is one of your practice works, so no verdict of yours on it can count"


class _Origin(msgspec.Struct):
    """The members of a post that say where its work was offered."""

    task: str | None = None
    practice: bool | None = None
    """The page always says, since a queue can be closed or replaced while an answer waits in a browser."""


class PracticePosts:
    """Practice answers on their way in. A reviewer is shown a settled answer only once Kafka has hers."""

    def __init__(self, tasks: LiveTasks, sender: Sender) -> None:
        self._tasks = tasks
        self._log = tasks.practice
        self._sender = sender
        # By reviewer and work, the practice task that had it last.
        self._dealt: dict[tuple[str, str], str] = {}

    def note_dealt(self, who: str, work_ids: Iterable[str], task: Task | None) -> None:
        """Remember where a reviewer last met these works. None is for a verdict of hers."""
        for work_id in work_ids:
            if task and task.practice:
                self._dealt[who, work_id] = task.id
            else:
                self._dealt.pop((who, work_id), None)

    async def task_of(self, verdict: Verdict, members: dict[str, Any], who: str) -> str | None:
        """Name the practice task that a post belongs to, or return None if it is a verdict.

        Raises `Refusal` if it can be neither.
        """
        try:
            origin = msgspec.convert(members, _Origin)
        except msgspec.ValidationError as error:
            raise Refusal(Code.INVALID_FIELD, f"body: {error}") from None
        has_ballot = self._tasks.answers.has_ballot(verdict.id, who)
        if origin.practice or not has_ballot:
            await self._tasks.ready(fresh=origin.practice or self._log.exists)  # She may use two servers.
        is_practice = origin.practice
        if is_practice is None and origin.task:
            is_practice = self._tasks.is_practice(origin.task)
        earlier = next(iter(self._log.by_reviewer[who].get(verdict.id, {}).values()), None)
        task_id = self._dealt.get((who, verdict.id))
        if is_practice:
            if not self._log.exists or not (origin.task or "").startswith(QUEUE):
                raise Refusal(Code.INVALID_FIELD, "task: should be a practice queue, as queue/NAME")
            task_id = origin.task
        elif earlier and (origin.task or not has_ballot):
            if is_practice is False:
                raise Refusal(Code.INVALID_FIELD, _PRACTISED)
            task_id = task_id or QUEUE + earlier.queue
        elif is_practice is False:
            return None
        if task_id and verdict.final:
            raise Refusal(Code.INVALID_FIELD, _PRACTISED)
        return task_id

    async def save(self, verdict: Verdict, task_id: str, reviewer: Reviewer) -> Yours:
        """Store those of a post's answers that are her first, and return her answers with the settled ones.

        An answer that comes after its queue was closed is scored, but she is not shown the settled one.
        """
        settled = self._tasks.answers.to_practise(verdict.id, reviewer.key)
        task = await self._tasks.named(task_id, reviewer) if self._tasks.is_practice(task_id) else None
        asked = task.questions if task and verdict.id in task.members else ()
        if task:
            settled = {question: settled[question] for question in asked if question in settled}
        earlier = self._log.by_reviewer[reviewer.key].get(verdict.id, {})
        new = [
            PracticeAnswer(
                reviewer=reviewer.name,
                queue=task_id.removeprefix(QUEUE),
                id=verdict.id,
                question=question,
                answer=answer,
                settled=settled.get(question),
                time=verdict.time,
                guide=verdict.guide,
            )
            for question, answer in verdict.answers.items()
            if answer is not None and question not in earlier
        ]
        if new:
            await self._sender.send(verdict.id, new)
        for each in new:
            self._log.add(each)
        return Yours.in_practice(self._log.by_reviewer[reviewer.key].get(verdict.id, {}), asked)
