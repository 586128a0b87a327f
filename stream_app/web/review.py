"""The routes of the review page. Each needs a reviewer's token, and none gives a machine's label."""

import asyncio
import heapq
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Set
from datetime import UTC, datetime
from typing import Any, Final, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.catalog.live import NotReady
from stream_app.errors import Failure, Unavailable
from stream_app.messages import Message
from stream_app.records.refusal import Refusal, excerpt
from stream_app.review.page.live import Desk
from stream_app.review.page.reviewers import Reviewer
from stream_app.review.page.sharing import Task
from stream_app.review.page.tasks import CONFLICTS, Blind
from stream_app.triage.filters import BadFilter
from stream_app.verdicts.ballots import Ballot, Ballots
from stream_app.verdicts.questions import WORDINGS
from stream_app.verdicts.verdict import EPOCH, MICROSECOND, QUESTIONS, Verdict, read_verdict, reviewer_key
from stream_app.web import replies
from stream_app.web import review_bodies as bodies
from stream_app.web.access import REVIEWER
from stream_app.web.admission import Allowance
from stream_app.web.queries import AnswersQuery, parse_query
from stream_app.web.replies import Problem, reply

log = logging.getLogger(__name__)

MAX_BODY_BYTES: Final = 32 * 1024
REQUESTS_PER_SECOND: Final = 30  # For each reviewer, after a burst of `BURST`.
BURST: Final = 300

_BODY_SECONDS: Final = 10
_UNENCRYPTED: Final = (
    "Reviewers' tokens can cross the network unencrypted. Put `serve --review-only` behind a proxy with TLS, "
    "and give it that address as --public-url."
)

_Body = TypeVar("_Body")


class ReviewRoutes:
    """The handlers. `scripts/openapi.py` documents them."""

    def __init__(self, prefix: str, desk: Desk, *, is_unencrypted: bool) -> None:
        """If `is_unencrypted`, the first reviewer to come causes a warning."""
        self._prefix, self._desk, self._is_unencrypted = prefix, desk, is_unencrypted
        self._allowances = defaultdict[str, Allowance](lambda: Allowance(REQUESTS_PER_SECOND, BURST))
        self._broken_tasks: set[str] = set()

    def all(self) -> list[web.RouteDef]:
        """List each path with its handler."""
        return [
            web.get("/api/review", self._guarded(self.overview)),
            web.post("/api/review/next", self._guarded(self.next_works)),
            web.get("/api/review/answers", self._guarded(self.earlier_answers)),
            web.post("/api/verdicts", self._guarded(self.save)),
        ]

    def health_checks(self) -> list[web.RouteDef]:
        """List the checks of a server that has no other routes."""

        async def health(request: web.Request) -> web.Response:
            return reply(replies.Healthy("ok"))

        async def readiness(request: web.Request) -> web.Response:
            if problem := self._desk.problem:
                raise Problem(503, problem)
            return reply(replies.Ready("ready", []))

        return [web.get("/healthz", health), web.get("/readyz", readiness)]

    def warn_if_unencrypted(self) -> None:
        """Warn, once, if the server is off loopback and has no `https` address."""
        if self._is_unencrypted:
            self._is_unencrypted = False
            log.warning(_UNENCRYPTED)

    async def overview(self, request: web.Request, reviewer: Reviewer) -> bodies.Overview:
        """Reply with who she is, what there is to do, and the questions' wording."""
        await self._desk.ready(fresh=True)
        tasks: list[bodies.TaskProgress | bodies.Unready] = []
        for task_id in [*self._desk.tasks.ids(), *[CONFLICTS] * reviewer.adjudicator]:
            try:
                tasks.append(self._progress(await self._task(task_id, reviewer), reviewer))
            except Problem as problem:
                tasks.append(bodies.Unready(task_id, str(problem)))
        questions = {name: bodies.Question(*wording) for name, wording in WORDINGS.items()}
        return bodies.Overview(self._prefix, reviewer.name, reviewer.adjudicator, tasks, questions, _now())

    async def next_works(self, request: web.Request, reviewer: Reviewer) -> bodies.Dealt:
        """Reply with her next works of a task, and hold them for her."""
        asked = _decoded(await _body_of(request), bodies.Asked)
        await self._desk.ready()
        task, sharing = await self._task(asked.task, reviewer), self._desk.sharing
        skipped = sharing.skipped(task, reviewer.key)
        if asked.unskip:
            skipped.clear()
        skipped.update(filter(task.members.__contains__, asked.skip))
        ids = sharing.deal(task, reviewer.key, time.monotonic(), shown=asked.shown, passed={*asked.passed})
        works = await self._works([(work_id, task.final) for work_id in ids], task, reviewer)
        return bodies.Dealt(works, self._progress(task, reviewer), len(skipped), _now())

    async def earlier_answers(self, request: web.Request, reviewer: Reviewer) -> bodies.Earlier:
        """Reply with the works that she has answered, the latest first."""
        query = parse_query(AnswersQuery, request)
        await self._desk.ready()
        task = await self._task(query.task, reviewer) if query.task else None

        def is_listed(work_id: str, final: bool) -> bool:
            if task:
                return final == task.final and (final or work_id in task.members)
            return reviewer.adjudicator or not final

        times = {
            key: at for key, at in self._desk.answers.by_reviewer[reviewer.key].items() if is_listed(*key)
        }
        page = heapq.nlargest(query.offset + query.limit, times, key=times.__getitem__)[query.offset :]
        return bodies.Earlier(len(times), await self._works(page, task, reviewer), _now())

    async def save(self, request: web.Request, reviewer: Reviewer) -> bodies.Saved:
        """Reply once Kafka has a verdict, with her answers as they now stand."""
        members = _decoded(await _body_of(request), dict[str, Any])
        if reviewer_key(str(members.get("reviewer", reviewer.name))) != reviewer.key:
            raise Problem(403, "reviewer: a token writes only as its own reviewer. Leave that member out.")
        if members.get("final") is True and not reviewer.adjudicator:
            raise Problem(403, "final: only an adjudicator can rule.")
        await self._desk.ready()
        try:
            verdict = self._verdict(members | {"reviewer": reviewer.name})
            await self._desk.save(verdict)
        except Refusal as refusal:
            raise Problem(400, refusal.message) from None
        ballot = self._desk.answers.ballots(verdict.id).of(reviewer.name, final=verdict.final)
        return bodies.Saved(verdict.id, verdict.time, _shown(ballot), _now())

    def _verdict(self, members: dict[str, Any]) -> Verdict:
        """Validate as the agent does. With no `time` it is later than any answer of hers that it replaces."""
        now = int(time.time() * 1000)
        verdict = read_verdict(Message(None, msgspec.json.encode(members)), now, now)
        ballot = self._desk.answers.ballots(verdict.id).of(verdict.reviewer, final=verdict.final)
        if members.get("time") is None and ballot and ballot.time >= verdict.microseconds:
            members = members | {"time": EPOCH + (ballot.time + 1) * MICROSECOND}
            return read_verdict(Message(None, msgspec.json.encode(members)), now, now)
        return verdict

    def _guarded(self, handler: Callable[[web.Request, Reviewer], Awaitable[object]]) -> Handler:
        async def guarded(request: web.Request) -> web.Response:
            try:
                return reply(await handler(request, self._reviewer_of(request)))
            except (Unavailable, NotReady) as problem:
                raise Problem(503, str(problem)) from None

        return guarded

    def _reviewer_of(self, request: web.Request) -> Reviewer:
        reviewer = request[REVIEWER]
        if not self._allowances[reviewer.key].take():
            limit = f"A reviewer can make {REQUESTS_PER_SECOND} requests a second. Try again in a moment."
            raise Problem(429, limit, headers={"Retry-After": "1"})
        self.warn_if_unencrypted()
        return reviewer

    async def _task(self, task_id: str, reviewer: Reviewer) -> Task:
        if task_id == CONFLICTS and not reviewer.adjudicator:
            raise Problem(403, "Only an adjudicator can see the conflicts.")
        try:
            task = await self._desk.tasks.named(task_id, reviewer)
        except NotReady as problem:
            raise Problem(503, str(problem)) from None
        except (Failure, BadFilter) as problem:  # Its text can name a filter, which reviewers must not see.
            if task_id not in self._broken_tasks:
                self._broken_tasks.add(task_id)
                log.warning("The works of %s cannot be listed. %s", task_id, problem)
            raise Problem(503, "Its works cannot be listed. The server's log says why.") from None
        if task is None:
            raise Problem(404, f"There is no task {excerpt(task_id)}. A queue may have been closed.")
        return task

    def _progress(self, task: Task, reviewer: Reviewer) -> bodies.TaskProgress:
        return bodies.TaskProgress(
            task.id, [*task.questions], task.size, *self._desk.sharing.progress(task, reviewer.key)
        )

    async def _works(
        self, wanted: list[tuple[str, bool]], task: Task | None, reviewer: Reviewer
    ) -> list[bodies.Offered]:
        """`wanted` has each work's id, and whether it is to be ruled on."""
        works = await self._desk.tasks.works([work_id for work_id, _ in wanted], task.id if task else None)
        asked = task.questions if task else ()
        return [
            self._offered(work, asked, reviewer, final=final)
            for work, (_, final) in zip(works, wanted, strict=True)
        ]

    def _offered(
        self, work: Blind, asked: Iterable[str], reviewer: Reviewer, *, final: bool
    ) -> bodies.Offered:
        ballots = self._desk.answers.ballots(work.id)
        hers, others = ballots.of(reviewer.name, final=final), None
        if final:
            asked = self._desk.answers.to_rule(work.id, reviewer.key)
            others = _theirs(ballots, self._desk.answers.open_to(work.id, reviewer.key))
        if final or not asked:
            asked = filter({*asked, *(hers.answers if hers else ())}.__contains__, QUESTIONS)
        return bodies.Offered(work, [*asked], final, _shown(hers), others)


def _theirs(ballots: Ballots, questions: Set[str]) -> list[bodies.Theirs]:
    """The reviewers' answers to these questions, and the notes of those who answered these or none at all."""
    found = []
    for ballot in ballots.each:
        answers = {question: answer for question, answer in ballot.standing.items() if question in questions}
        has_only_a_note = bool(questions and ballot.note_text) and not ballot.standing
        if (answers or has_only_a_note) and not ballot.final:
            found.append(bodies.Theirs(ballot.reviewer, answers, ballot.note_text, ballot.synthetic))
    return found


def _shown(ballot: Ballot | None) -> bodies.Yours:
    return bodies.Yours(ballot.standing, ballot.note_text, ballot.changed_at) if ballot else bodies.Yours({})


async def _body_of(request: web.Request) -> bytes:
    too_large = Problem(413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes.")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            return await request.clone(client_max_size=MAX_BODY_BYTES + 1).read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        raise Problem(408, f"The body did not arrive within {_BODY_SECONDS} s.") from None
    except (web.RequestPayloadError, ConnectionError):
        raise Problem(400, "The body is cut short, or is not encoded as its headers say.") from None


def _decoded(body: bytes, kind: type[_Body]) -> _Body:
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise Problem(400, f"body: {error}") from None


def _now() -> datetime:
    return datetime.now(UTC)
