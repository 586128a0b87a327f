"""The routes of the review page. Each needs a reviewer's token, and none gives a machine's label."""

import asyncio
from typing import Any, Final, TypeVar

import msgspec
from aiohttp import web

from stream_app.review.page import bodies
from stream_app.review.page.service import ReviewService
from stream_app.web.access import REVIEWER
from stream_app.web.queries import AnswersQuery, parse_query
from stream_app.web.replies import Healthy, Problem, Ready, reply

MAX_BODY_BYTES: Final = 32 * 1024

_BODY_SECONDS: Final = 10

_Body = TypeVar("_Body")


def review_routes(service: ReviewService) -> web.RouteTableDef:
    """Build a route for each of the service's operations."""
    routes = web.RouteTableDef()

    @routes.get("/api/review")
    async def overview(request: web.Request) -> web.Response:
        return reply(await service.overview(request[REVIEWER]))

    @routes.post("/api/review/next")
    async def next_works(request: web.Request) -> web.Response:
        return reply(await service.next_works(request[REVIEWER], await _body_of(request, bodies.Asked)))

    @routes.get("/api/review/answers")
    async def earlier_answers(request: web.Request) -> web.Response:
        query = parse_query(AnswersQuery, request)
        return reply(await service.earlier_answers(request[REVIEWER], query.task, query.offset, query.limit))

    @routes.post("/api/verdicts")
    async def save(request: web.Request) -> web.Response:
        result = await service.save(request[REVIEWER], await _body_of(request, dict[str, Any]))
        return reply(result, 409 if isinstance(result, bodies.Outdated) else 200)

    return routes


def health_checks(service: ReviewService) -> list[web.RouteDef]:
    """Build the checks of a server that has no other routes."""

    async def health(request: web.Request) -> web.Response:
        return reply(Healthy("ok"))

    async def readiness(request: web.Request) -> web.Response:
        service.check_ready()
        return reply(Ready("ready", []))

    return [web.get("/healthz", health), web.get("/readyz", readiness)]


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
