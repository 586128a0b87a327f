"""The HTTP server, which serves the routes and the dashboard's files."""

import asyncio
import contextlib
import ipaddress
import logging
import socket
from collections.abc import AsyncIterator
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Final, NoReturn

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from stream_app.catalog.live import LiveCatalog
from stream_app.errors import Failure
from stream_app.kafka.tasks import Tasks
from stream_app.policy.lanes import LaneReader
from stream_app.processes.health import LinkedWorkers
from stream_app.processes.link import Link
from stream_app.review.progress import LiveProgress
from stream_app.stats.live import LiveStats
from stream_app.topology import INSTITUTIONS, TOTALS, VENUES, Deployment, Locator
from stream_app.web.admission import bounded_routes
from stream_app.web.listening import BACKLOG, is_own_host, url_of
from stream_app.web.lookup import Lookup
from stream_app.web.replies import Problem, errors_as_json
from stream_app.web.routes import Routes
from stream_app.web.works import WorksRoutes

log = logging.getLogger(__name__)

_PATIENCE_SECONDS: Final = 0.5  # With the workers. Probes often give up after a second.
_MAX_URL_BYTES: Final = 2**15  # The longest name, percent-encoded, takes 12,000.
_WATCH_SECONDS: Final = 2.0
# Not `mimetypes`, which follows the machine's settings: a browser refuses a module of the wrong type.
_TYPES: Final = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_CONTENT_SECURITY_POLICY: Final = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # With no policy allowed, no string can become markup.
    "trusted-types 'none'",
)
_HEADERS: Final = {
    "Content-Security-Policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


async def serve_as_child(
    link: Link, locator: Locator, listener: socket.socket, catalog_in: Path | None
) -> NoReturn:
    """Serve HTTP for the workers of a `run`, which is at the other end of `link`, until cancelled."""
    workers = LinkedWorkers(link, _PATIENCE_SECONDS)
    live = LiveStats(locator.connected, LaneReader().marks, reports_outages=False)
    catalog = LiveCatalog(locator.connected, catalog_in, rest=1) if catalog_in else None
    review = LiveProgress(locator.connected)
    async with aiohttp.ClientSession() as peers:
        routes = Routes(locator.topology.prefix, live, review, workers, catalog)
        works = WorksRoutes(catalog, live, Lookup(locator, workers, live, peers))
        async with Tasks() as tasks, _serving([*routes.all(), *works.all()], listener):
            tasks.start(link.read_replies())
            tasks.start(live.keep_current())
            tasks.start(review.keep_current())
            if catalog:
                tasks.start(catalog.keep_current())
            while True:  # So that the first probe of a silent worker finds how long it has been silent.
                await asyncio.sleep(_WATCH_SECONDS)
                await workers.health()


async def serve_alone(deployment: Deployment, listener: socket.socket, catalog_in: Path | None) -> NoReturn:
    """Serve HTTP with no workers, until cancelled. Raises `Failure` once the deployment is deleted."""

    def connect() -> contextlib.nullcontext[Deployment]:
        return contextlib.nullcontext(deployment)

    live = LiveStats(connect, LaneReader().marks, reports_outages=True)
    catalog = LiveCatalog(connect, catalog_in, rest=0) if catalog_in else None
    review = LiveProgress(connect)
    routes = Routes(deployment.topology.prefix, live, review, None, catalog)
    async with Tasks() as tasks, _serving([*routes.all(), *WorksRoutes(catalog, live, None).all()], listener):
        tasks.start(live.keep_current())
        tasks.start(review.keep_current())
        if catalog:
            tasks.start(catalog.keep_current())
        name = await deployment.until_deleted(TOTALS, VENUES, INSTITUTIONS)
        raise Failure(f"{name} was deleted. Start `serve` again once a worker has run.")


@contextlib.asynccontextmanager
async def _serving(routes: list[web.RouteDef], listener: socket.socket) -> AsyncIterator[None]:
    host, *_ = listener.getsockname()
    application = web.Application(middlewares=[errors_as_json, bounded_routes()])
    if ipaddress.ip_address(host).is_loopback:
        application.middlewares.append(_own_hosts_only)
    application.add_routes([*routes, *dashboard_routes()])
    # A request whose client has left is cancelled, and so gives up its place in the queue.
    runner = web.AppRunner(
        application,
        access_log=None,
        shutdown_timeout=0.5,
        handler_cancellation=True,
        max_line_size=_MAX_URL_BYTES,
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=BACKLOG).start()
        log.info("Live stats at %s/", url_of(listener))
        yield
    finally:
        await runner.cleanup()


@web.middleware
async def _own_hosts_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse foreign host names, or another site's page could read us by pointing its name at loopback."""
    if not is_own_host(request.headers.get("Host", "localhost")):
        raise Problem(403, "Host: a server on loopback answers only to localhost or an IP address.")
    return await handler(request)


def dashboard_routes() -> list[web.RouteDef]:
    """Build one route for each of the dashboard's files, so that no request can name a path on the disk."""
    return [
        _route("/" if file.name == "index.html" else f"/static/{file.name}", file.read_bytes(), content_type)
        for file in files("stream_app.web").joinpath("static").iterdir()
        if (content_type := _TYPES.get(PurePath(file.name).suffix))
    ]


def _route(path: str, body: bytes, content_type: str) -> web.RouteDef:
    async def serve(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    return web.get(path, serve)
