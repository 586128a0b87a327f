"""The routes of the review page. Each needs a reviewer's token, and none gives a machine's label."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, Final, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.catalog.live import NotReady
from stream_app.errors import Unavailable
from stream_app.records.refusal import Refusal
from stream_app.review.page import bodies
from stream_app.review.page.reviewers import Reviewer
from stream_app.review.page.service import NoSuchTask, NotAllowed, ReviewService
from stream_app.web import replies
from stream_app.web.access import REVIEWER
from stream_app.web.admission import TokenBucket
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

    def __init__(self, service: ReviewService, *, is_unencrypted: bool) -> None:
        """If `is_unencrypted`, the first reviewer to come causes a warning."""
        self._service = service
        self._is_unencrypted = is_unencrypted
        self._allowances = defaultdict[str, TokenBucket](lambda: TokenBucket(REQUESTS_PER_SECOND, BURST))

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
            try:
                self._service.check_ready()
            except Unavailable as problem:
                raise Problem(503, str(problem)) from None
            return reply(replies.Ready("ready", []))

        return [web.get("/healthz", health), web.get("/readyz", readiness)]

    def warn_if_unencrypted(self) -> None:
        """Warn, once, if the server is off loopback and has no `https` address."""
        if self._is_unencrypted:
            self._is_unencrypted = False
            log.warning(_UNENCRYPTED)

    async def overview(self, request: web.Request, reviewer: Reviewer) -> bodies.Overview:
        """Reply with who she is, what there is to do, and the questions' wording."""
        return await self._service.overview(reviewer)

    async def next_works(self, request: web.Request, reviewer: Reviewer) -> bodies.Dealt:
        """Reply with her next works of a task, and hold them for her."""
        return await self._service.next_works(reviewer, await _body_of(request, bodies.Asked))

    async def earlier_answers(self, request: web.Request, reviewer: Reviewer) -> bodies.Earlier:
        """Reply with the works that she has answered, the latest first."""
        query = parse_query(AnswersQuery, request)
        return await self._service.earlier_answers(reviewer, query.task, query.offset, query.limit)

    async def save(self, request: web.Request, reviewer: Reviewer) -> bodies.Saved:
        """Reply once Kafka has a verdict, with her answers as they now stand."""
        return await self._service.save(reviewer, await _body_of(request, dict[str, Any]))

    def _guarded(self, handler: Callable[[web.Request, Reviewer], Awaitable[object]]) -> Handler:
        async def guarded(request: web.Request) -> web.Response:
            try:
                return reply(await handler(request, self._reviewer_of(request)))
            except Refusal as refusal:
                raise Problem(400, refusal.message) from None
            except NotAllowed as problem:
                raise Problem(403, str(problem)) from None
            except NoSuchTask as problem:
                raise Problem(404, str(problem)) from None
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


async def _body_of(request: web.Request, kind: type[_Body]) -> _Body:
    too_large = Problem(413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes.")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            body = await request.clone(client_max_size=MAX_BODY_BYTES + 1).read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        raise Problem(408, f"The body did not arrive within {_BODY_SECONDS} s.") from None
    except (web.RequestPayloadError, ConnectionError):
        raise Problem(400, "The body is cut short, or is not encoded as its headers say.") from None
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise Problem(400, f"body: {error}") from None
