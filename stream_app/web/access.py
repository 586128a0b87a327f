"""Who may use which route. A route that is not named here needs the same rights as the dashboard."""

import asyncio
import logging
from collections.abc import Iterable
from typing import Final
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from stream_app.errors import Unavailable
from stream_app.review.page.live import LiveReviewers
from stream_app.review.page.reviewers import Reviewer
from stream_app.web.admission import TokenBucket
from stream_app.web.listening import host_in, is_address, is_loopback
from stream_app.web.pages import dashboard_routes, review_page_routes
from stream_app.web.replies import Problem
from stream_app.web.site import Site

log = logging.getLogger(__name__)

REVIEWER: Final = web.RequestKey("reviewer", Reviewer)
"""The key under which a request to a route of the review page holds its authenticated reviewer."""

_MONITORING: Final = ("/healthz", "/readyz", "/metrics")
_FORM_BYTES: Final = 1024
_FORM_SECONDS: Final = 10

_NO_TOKEN: Final = "Authorization: should be Bearer and the token from your link."
_BAD_TOKEN: Final = "That link is not valid, or was revoked. Ask the review's lead for a new one."
_NO_VIEWER: Final = "That is a reviewer's link, which opens only the review page."
_NO_REVIEWER: Final = "That is a viewer's link, which opens only the dashboard."
_UNENCRYPTED: Final = (
    "Viewers' tokens can cross the network unencrypted. Put the server behind a proxy with TLS, "
    "and give it that address as --public-url."
)


class Guard:
    """The check that every request passes before its handler."""

    def __init__(self, site: Site, reviewers: LiveReviewers) -> None:
        self._site = site
        self._reviewers = reviewers
        self._open_paths = {*_MONITORING, *_paths_of(review_page_routes())}
        self._dashboard_files = _paths_of(dashboard_routes())
        self._unknown_tokens = TokenBucket(2, 10)  # How often an unknown token may make us ask Kafka.
        self._must_warn = site.is_unencrypted

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Call the handler, or raise `Problem`. This is aiohttp middleware."""
        if resource := request.match_info.route.resource:  # With none, the handler only says 404 or 405.
            await self._check(request, resource.canonical)
        return await handler(request)

    async def _check(self, request: web.Request, path: str) -> None:
        if path in self._open_paths:
            return
        if path in ("/api/review", "/api/verdicts") or path.startswith("/api/review/"):
            holder = await self._holder_of(_bearer_token(request))
            if holder.viewer:
                raise Problem(403, _NO_REVIEWER)
            request[REVIEWER] = holder
        elif not self._site.needs_viewer:
            self._check_host(request)
        elif path not in self._dashboard_files:  # They hold no data, and the page must load to read its link.
            await self._check_viewer(request)

    def _check_host(self, request: web.Request) -> None:
        """Refuse other hosts, or another site's page could read us by pointing its name at our address."""
        host = _host_of(request)
        if not is_loopback(host) and host != self._site.public_host:
            known = "localhost, a loopback address, or the host of its --public-url"
            raise Problem(403, f"Host: a server that asks for no token answers only to {known}.")

    async def _check_viewer(self, request: web.Request) -> None:
        if not (await self._holder_of(_bearer_token(request) or await _form_token(request))).viewer:
            raise Problem(403, _NO_VIEWER)
        if self._must_warn:
            self._must_warn = False
            log.warning(_UNENCRYPTED)

    async def _holder_of(self, token: str) -> Reviewer:
        if not token:
            raise Problem(401, _NO_TOKEN, headers={"WWW-Authenticate": "Bearer"})
        try:
            holder = await self._reviewers.with_token(token, may_ask_kafka=self._unknown_tokens.take)
        except Unavailable as problem:
            raise Problem(503, str(problem)) from None
        if holder is None:
            raise Problem(401, _BAD_TOKEN, headers={"WWW-Authenticate": 'Bearer error="invalid_token"'})
        return holder


def own_hosts_only(site: Site) -> Middleware:
    """Build the middleware with which `--review-only` on loopback refuses names that a stranger controls."""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = _host_of(request)
        if not (is_loopback(host) or is_address(host) or host == site.public_host):
            known = "localhost, an IP address, or the host of its --public-url"
            raise Problem(403, f"Host: a server on loopback answers only to {known}.")
        return await handler(request)

    return admit


def _paths_of(routes: Iterable[web.RouteDef]) -> set[str]:
    return {route.path for route in routes}


def _host_of(request: web.Request) -> str:
    return host_in(request.headers.get("Host", "localhost"))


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
