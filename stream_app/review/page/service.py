"""What a reviewer can do on the review page. No reply has a machine's label."""

import contextlib
import heapq
import time
from collections.abc import Iterable, Set
from typing import Any, NoReturn

import msgspec

from stream_app.catalog.live import LiveCatalog, NotReady
from stream_app.clock import Clock
from stream_app.errors import Unavailable
from stream_app.kafka.tasks import Tasks
from stream_app.messages import Message
from stream_app.records.refusal import Refusal, excerpt
from stream_app.records.vocabulary import Answer, in_usual_order
from stream_app.review.page import bodies
from stream_app.review.page.assignments import Assignments, Task
from stream_app.review.page.live import PATIENCE_SECONDS, LiveReviewers
from stream_app.review.page.practice_posts import PracticePosts
from stream_app.review.page.reviewers import Reviewer
from stream_app.review.page.sender import Sender
from stream_app.review.page.tasks import CONFLICTS, LiveTasks
from stream_app.topology import PRACTICE, VERDICTS, Connect, Topology
from stream_app.verdicts.ballots import Ballot, Ballots
from stream_app.verdicts.verdict import Verdict, date_of, read_verdict, reviewer_key


class NotAllowed(Exception):
    """The reviewer's role does not cover what she asked for."""


class NoSuchTask(Exception):
    """No sample or open queue has that name."""


class ReviewService:
    """The review page's operations. Each raises `Unavailable` or `NotReady` while it cannot be done."""

    def __init__(
        self, connect: Connect, topology: Topology, catalog: LiveCatalog | None, clock: Clock
    ) -> None:
        self._clock = clock
        self.reviewers = LiveReviewers(connect, topology)
        self._prefix = topology.prefix
        self._tasks = LiveTasks(connect, topology, self.reviewers, catalog)
        self._answers = self._tasks.answers
        self._assignments = Assignments(self._answers)
        self._sender = Sender(connect, VERDICTS)
        self._practice_sender = Sender(connect, PRACTICE)
        self._practice = PracticePosts(self._tasks, self._practice_sender)

    async def keep_current(self) -> NoReturn:
        """Follow Kafka until cancelled."""
        async with (
            contextlib.aclosing(self._sender),
            contextlib.aclosing(self._practice_sender),
            Tasks() as tasks,
        ):
            tasks.start(self.reviewers.keep_current())
            await self._tasks.keep_current()
        raise AssertionError

    def check_ready(self) -> None:
        """Raise `Unavailable` if reviewers cannot work now."""
        self.reviewers.check_current()
        if self.reviewers.has_any():
            self._tasks.check_current()

    async def overview(self, reviewer: Reviewer) -> bodies.Overview:
        """Return the reviewer's name and role, her tasks, and the wording of the questions."""
        await self._tasks.ready(fresh=True)
        tasks: list[bodies.TaskProgress | bodies.Unready] = []
        for task_id in self._tasks.ids(reviewer):
            try:
                tasks.append(self._assignments.progress(await self._task(task_id, reviewer), reviewer.key))
            except (NotReady, NoSuchTask) as problem:
                tasks.append(bodies.Unready(task_id, str(problem)))
        guide = self._tasks.guide
        questions = {name: bodies.Question.of(question) for name, question in guide.questions.items()}
        return bodies.Overview(
            self._prefix,
            reviewer.name,
            reviewer.adjudicator,
            tasks,
            questions,
            self._clock.now(),
            guide.version,
        )

    async def next_works(self, reviewer: Reviewer, asked: bodies.Asked) -> bodies.Dealt:
        """Give a reviewer the next works of a task, and hold them for her."""
        # She may have practised on another server.
        await self._tasks.ready(fresh=self._tasks.practice.exists)
        task = await self._task(asked.task, reviewer)
        skipped = self._assignments.skipped(task, reviewer.key)
        if asked.unskip:
            skipped.clear()
        skipped.difference_update(asked.shown)  # The page undoes a skip that was a note's first letter.
        skipped.update(filter(task.members.__contains__, asked.skip))
        ids = self._assignments.assign(
            task, reviewer.key, time.monotonic(), shown=asked.shown, passed={*asked.passed}, leave=asked.leave
        )
        self._practice.note_dealt(reviewer.key, ids, task)
        works = await self._works([(work_id, task.final) for work_id in ids], task, reviewer)
        progress = self._assignments.progress(task, reviewer.key)
        return bodies.Dealt(works, progress, len(skipped), self._clock.now(), self._tasks.guide.version)

    async def earlier_answers(
        self, reviewer: Reviewer, task_id: str | None, offset: int, limit: int
    ) -> bodies.Earlier:
        """List a page of the works that a reviewer has answered, the latest first."""
        await self._tasks.ready()
        task = await self._task(task_id, reviewer) if task_id else None
        may_rule = CONFLICTS in self._tasks.ids(reviewer)

        def is_listed(work_id: str, final: bool) -> bool:
            if task:
                return not task.practice and final == task.final and (final or work_id in task.members)
            return not final or may_rule

        times = {key: at for key, at in self._answers.by_reviewer[reviewer.key].items() if is_listed(*key)}
        page = heapq.nlargest(offset + limit, times, key=times.__getitem__)[offset:]
        works = await self._works(page, task, reviewer)
        return bodies.Earlier(len(times), works, self._clock.now(), self._tasks.guide.version)

    async def save(self, reviewer: Reviewer, members: dict[str, Any]) -> bodies.Saved | bodies.Outdated:
        """Send a verdict or a practice answer to Kafka. Raises `Refusal` if a worker would refuse it."""
        if reviewer_key(str(members.get("reviewer", reviewer.name))) != reviewer.key:
            raise NotAllowed("reviewer: a token writes only as its own reviewer. Leave that member out.")
        if members.get("final") is True and not reviewer.adjudicator:
            raise NotAllowed("final: only an adjudicator can rule.")
        seen = members.get("seen") if members.get("final") is True else None
        await self._tasks.ready(fresh=seen is not None)
        verdict = await self._checked(members | {"reviewer": reviewer.name})
        if task_id := await self._practice.task_of(verdict, members, reviewer.key):
            yours = await self._practice.save(verdict, task_id, reviewer)
            return bodies.Saved(verdict.id, verdict.time, yours, [], self._clock.now(), practice=True)
        is_new = self._answers.check(verdict)
        if is_new and seen is not None:
            seen_now = self._seen_now(verdict, reviewer)
            if seen != seen_now:
                return bodies.Outdated("seen: the reviewers' answers have changed.", seen_now)
        ruled = self._ruled_corrections(verdict)
        await self._sender.send(verdict.id, [verdict])
        self._answers.cast(verdict)
        self._practice.note_dealt(reviewer.key, [verdict.id], None)
        ballot = self._answers.ballots(verdict.id).of(reviewer.name, final=verdict.final)
        return bodies.Saved(verdict.id, verdict.time, _her_answers(ballot), ruled, self._clock.now())

    def _seen_now(self, ruling: Verdict, adjudicator: Reviewer) -> dict[str, list[Answer]]:
        """The reviewers' answers to each question of a ruling, as far as its adjudicator may see them."""
        visible = self._answers.open_to(ruling.id, adjudicator.key)
        theirs = _their_answers(self._answers.ballots(ruling.id), visible)
        return {
            question: [each.answers[question] for each in theirs if question in each.answers]
            for question in ruling.answers
        }

    def _ruled_corrections(self, verdict: Verdict) -> list[str]:
        """The questions with a ruling that a verdict answers again. A first answer is told of no ruling."""
        hers = self._answers.ballots(verdict.id).of(verdict.reviewer, final=False)
        corrected = verdict.answers.keys() & hers.answers.keys() if hers and not verdict.final else set()
        return sorted(corrected - self._answers.unruled(verdict.id, corrected))

    async def _checked(self, members: dict[str, Any]) -> Verdict:
        """Validate a verdict. Before it is refused, the guide is read anew."""
        with contextlib.suppress(Refusal):
            return self._verdict(members)
        if not await self._tasks.catch_up(PATIENCE_SECONDS):
            raise Unavailable("Kafka does not answer.")
        return self._verdict(members)

    def _verdict(self, members: dict[str, Any]) -> Verdict:
        """Validate a verdict as the agent does. With no `time`, it gets one after the answers it replaces."""
        now = self._clock.milliseconds()
        verdict = read_verdict(
            Message(None, msgspec.json.encode(members)), now, now, self._tasks.guide.choices
        )
        ballot = self._answers.ballots(verdict.id).of(verdict.reviewer, final=verdict.final)
        if members.get("time") is None and ballot and ballot.time >= verdict.microseconds:
            return self._verdict(members | {"time": date_of(ballot.time + 1)})
        return verdict

    async def _task(self, task_id: str, reviewer: Reviewer) -> Task:
        if task_id == CONFLICTS and not reviewer.adjudicator:
            raise NotAllowed("Only an adjudicator can see the conflicts.")
        task = await self._tasks.named(task_id, reviewer)
        if task is None:
            raise NoSuchTask(f"There is no task {excerpt(task_id)}. A queue may have been closed.")
        return task

    async def _works(
        self, wanted: list[tuple[str, bool]], task: Task | None, reviewer: Reviewer
    ) -> list[bodies.Offered]:
        """Describe works for a reviewer. `wanted` has each work's id, and whether it is to be ruled on."""
        works = await self._tasks.works([work_id for work_id, _ in wanted], task.id if task else "")
        return [
            self._offered(work, task, reviewer, final=final)
            for work, (_, final) in zip(works, wanted, strict=True)
        ]

    def _offered(
        self, work: bodies.Blind, task: Task | None, reviewer: Reviewer, *, final: bool
    ) -> bodies.Offered:
        if task and task.practice:
            questions = self._assignments.to_practise(task, work.id, reviewer.key)
            yours = bodies.Yours.in_practice(task.practised.get(work.id, {}), questions)
            return bodies.Offered(work, questions, final, yours, task=task.id, practice=True)
        asked: Iterable[str] = task.questions if task else ()
        ballots = self._answers.ballots(work.id)
        hers = ballots.of(reviewer.name, final=final)
        others = None
        challenged = {}
        if final:
            asked = self._answers.to_rule(work.id, reviewer.key)
            others = _their_answers(ballots, self._answers.open_to(work.id, reviewer.key))
            rulings = self._answers.challenged.get(work.id, {})
            challenged = {question: rulings[question] for question in asked if question in rulings}
        if final or not asked:
            asked = filter(
                self._tasks.guide.questions.__contains__,
                in_usual_order([*asked, *(hers.answers if hers else ())]),
            )
        return bodies.Offered(
            work, [*asked], final, _her_answers(hers), others, challenged, task.id if task else None
        )


def _their_answers(ballots: Ballots, questions: Set[str]) -> list[bodies.Theirs]:
    """The reviewers' answers to these questions, and the notes of those who answered these or none at all."""
    found = []
    for ballot in ballots.counted:
        answers = {question: answer for question, answer in ballot.standing.items() if question in questions}
        has_only_a_note = bool(questions and ballot.note_text) and not ballot.standing
        if (answers or has_only_a_note) and not ballot.final:
            found.append(bodies.Theirs(ballot.reviewer, answers, ballot.note_text, ballot.synthetic))
    return found


def _her_answers(ballot: Ballot | None) -> bodies.Yours:
    return bodies.Yours(ballot.standing, ballot.note_text, ballot.changed_at) if ballot else bodies.Yours({})
