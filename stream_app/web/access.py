"""Who may use which route. A route that is not named here needs the same rights as the dashboard."""

import asyncio
import logging
from collections import defaultdict
from typing import Final
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.review.page.live import LiveReviewers
from stream_app.review.page.reviewers import Reviewer
from stream_app.web.admission import TokenBucket
from stream_app.web.listening import host_in, is_address, is_local_host
from stream_app.web.pages import dashboard_routes, review_page_routes
from stream_app.web.replies import RETRY_SOON, Problem
from stream_app.web.site import Site

log = logging.getLogger(__name__)

REVIEWER: Final = web.RequestKey("reviewer", Reviewer)
"""The key under which a request to a route of the review page holds its authenticated reviewer."""

REQUESTS_PER_SECOND: Final = 30  # For each reviewer, after a burst of `BURST`.
BURST: Final = 300

_MONITORING: Final = ("/healthz", "/readyz", "/metrics")
_FORM_BYTES: Final = 1024
_FORM_SECONDS: Final = 10

_NO_TOKEN: Final = "Authorization: should be Bearer and the token from your link."
_BAD_TOKEN: Final = "That link is not valid, or was revoked. Ask the review's lead for a new one."
_NO_VIEWER: Final = "That is a reviewer's link, which opens only the review page."
_NO_REVIEWER: Final = "That is a viewer's link, which opens only the dashboard."
_HOST_ON_LOOPBACK: Final = "a server on loopback answers only to localhost, an IP address"
_HOST_WITH_NO_TOKEN: Final = "a server that asks for no token answers only to localhost, a loopback address"
_TOO_FAST: Final = f"A reviewer can make {REQUESTS_PER_SECOND} requests a second. Try again in a moment."
_UNENCRYPTED: Final = (
    "%s' tokens can cross the network unencrypted. Put %s behind a proxy with TLS, "
    "and give it that address as --public-url."
)


class Guard:
    """The check that every request passes before its handler."""

    def __init__(self, site: Site, reviewers: LiveReviewers, *, review_only: bool = False) -> None:
        self._site = site
        self._reviewers = reviewers
        self._always_checks_host = review_only and site.is_on_loopback
        self._open_paths = {*_MONITORING, *(route.path for route in review_page_routes())}
        self._dashboard_files = {route.path for route in dashboard_routes()}
        self._unknown_tokens = TokenBucket(2, 10)  # How often an unknown token may make us ask Kafka.
        self._allowances = defaultdict[str, TokenBucket](lambda: TokenBucket(REQUESTS_PER_SECOND, BURST))
        self._warned_of = set[str]()

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Call the handler, or raise `Problem`. This is aiohttp middleware."""
        if self._always_checks_host:
            self._check_host(request, any_address=True)
        if resource := request.match_info.route.resource:  # With none, the handler only says 404 or 405.
            await self._check(request, resource.canonical)
        return await handler(request)

    def warn_if_unencrypted(self, people: str = "Reviewers", server: str = "`serve --review-only`") -> None:
        """Warn, once for each kind of people, if the server is off loopback and has no `https` address."""
        if people not in self._warned_of and self._site.is_unencrypted:
            log.warning(_UNENCRYPTED, people, server)
        self._warned_of.add(people)

    async def _check(self, request: web.Request, path: str) -> None:
        if path in self._open_paths:
            return
        if path in ("/api/review", "/api/verdicts") or path.startswith("/api/review/"):
            request[REVIEWER] = await self._reviewer_of(request)
        elif not self._site.needs_viewer:
            self._check_host(request, any_address=False)
        elif path not in self._dashboard_files:  # They hold no data, and the page must load to read its link.
            await self._check_viewer(request)

    def _check_host(self, request: web.Request, *, any_address: bool) -> None:
        """Refuse a request with an unexpected `Host` header, which prevents DNS rebinding."""
        host = host_in(request.headers.get("Host", "localhost"))
        if not (is_local_host(host) or host == self._site.public_host or (any_address and is_address(host))):
            problem = _HOST_ON_LOOPBACK if any_address else _HOST_WITH_NO_TOKEN
            raise Problem(403, f"Host: {problem}, or the host of its --public-url.")

    async def _check_viewer(self, request: web.Request) -> None:
        if not (await self._holder_of(_bearer_token(request) or await _form_token(request))).viewer:
            raise Problem(403, _NO_VIEWER)
        self.warn_if_unencrypted("Viewers", "the server")

    async def _reviewer_of(self, request: web.Request) -> Reviewer:
        holder = await self._holder_of(_bearer_token(request))
        if holder.viewer:
            raise Problem(403, _NO_REVIEWER)
        if not self._allowances[holder.key].take():
            raise Problem(429, _TOO_FAST, RETRY_SOON)
        self.warn_if_unencrypted()
        return holder

    async def _holder_of(self, token: str) -> Reviewer:
        if not token:
            raise Problem(401, _NO_TOKEN, headers={"WWW-Authenticate": "Bearer"})
        holder = await self._reviewers.with_token(token, may_ask_kafka=self._unknown_tokens.take)
        if holder is None:
            raise Problem(401, _BAD_TOKEN, headers={"WWW-Authenticate": 'Bearer error="invalid_token"'})
        return holder


def _bearer_token(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _form_token(request: web.Request) -> str:
    """Read a token from a form, as in RFC 6750. A browser sends no header of ours with a download."""
    is_form = request.method == "POST" and request.content_type == "application/x-www-form-urlencoded"
    if not is_form or not 0 < (request.content_length or 0) <= _FORM_BYTES:
        return ""
    try:
        async with asyncio.timeout(_FORM_SECONDS):
            body = await request.read()
    except (TimeoutError, web.RequestPayloadError, ConnectionError):
        return ""
    return dict(parse_qsl(body.decode(errors="replace"))).get("access_token", "")
