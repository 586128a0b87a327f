"""The HTTP server: which routes it has under `run`, `serve` and `serve --review-only`, and what they read."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NoReturn

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from stream_app.catalog.live import LiveCatalog
from stream_app.desk.live import Desk
from stream_app.errors import Failure
from stream_app.kafka.tasks import Tasks
from stream_app.policy.lanes import LaneReader
from stream_app.processes.health import LinkedWorkers, Workers
from stream_app.processes.link import Link
from stream_app.review.progress import LiveProgress
from stream_app.stats.live import Connect, LiveStats
from stream_app.topology import INSTITUTIONS, TOTALS, VENUES, Deployment, Locator, Topology
from stream_app.web.admission import bounded_routes
from stream_app.web.listening import BACKLOG, is_loopback, is_own_host, url_of
from stream_app.web.lookup import Lookup
from stream_app.web.pages import dashboard_routes, review_page_routes
from stream_app.web.replies import Problem, errors_as_json
from stream_app.web.review import ReviewRoutes
from stream_app.web.routes import Routes
from stream_app.web.samples import SampleRoutes
from stream_app.web.works import WorksRoutes

log = logging.getLogger(__name__)

_PATIENCE_SECONDS: Final = 0.5  # With the workers. Probes often give up after a second.
_MAX_URL_BYTES: Final = 2**15  # The longest name, percent-encoded, takes 12,000.
_WATCH_SECONDS: Final = 2.0


@dataclass(frozen=True)
class Site:
    """Where a server listens, where it keeps its catalog if it has one, and how reviewers reach it."""

    listener: socket.socket
    catalog_in: Path | None
    public_url: str | None = None

    @property
    def is_on_loopback(self) -> bool:
        """Whether only this machine can connect."""
        return is_loopback(self.listener.getsockname()[0])

    @property
    def is_unencrypted(self) -> bool:
        """Whether reviewers on other machines would come over plain HTTP."""
        url = URL(self.public_url or url_of(self.listener))
        return url.scheme != "https" and not (self.is_on_loopback and is_loopback(url.host or ""))


async def serve_as_child(link: Link, locator: Locator, site: Site) -> NoReturn:
    """Serve HTTP for the workers of a `run`, which is at the other end of `link`, until cancelled."""
    workers = LinkedWorkers(link, _PATIENCE_SECONDS)
    async with _one_connection(locator) as connect, aiohttp.ClientSession() as peers, Tasks() as tasks:
        tasks.start(link.read_replies())
        live = LiveStats(connect, LaneReader().marks, reports_outages=False)
        lookup = Lookup(locator, workers, live, peers)
        async with _serving(_all_routes(tasks, connect, locator.topology, site, live, workers, lookup), site):
            log.info("Live stats at %s/", url_of(site.listener))
            while True:  # So that the first probe of a silent worker finds how long it has been silent.
                await asyncio.sleep(_WATCH_SECONDS)
                await workers.health()


async def serve_alone(deployment: Deployment, site: Site) -> NoReturn:
    """Serve HTTP with no workers, until cancelled. Raises `Failure` once the deployment is deleted."""
    connect = _already_open(deployment)
    live = LiveStats(connect, LaneReader().marks, reports_outages=True)
    async with Tasks() as tasks, _serving(_all_routes(tasks, connect, deployment.topology, site, live), site):
        log.info("Live stats at %s/", url_of(site.listener))
        name = await deployment.until_deleted(TOTALS, VENUES, INSTITUTIONS)
        raise Failure(f"{name} was deleted. Start `serve` again once a worker has run.")


async def serve_review(deployment: Deployment, site: Site) -> NoReturn:
    """Serve only the review page, its routes and the health checks, until cancelled."""
    connect, topology = _already_open(deployment), deployment.topology
    async with Tasks() as tasks:
        desk = Desk(connect, topology, _catalog(tasks, connect, site, rest=0))
        tasks.start(desk.keep_current())
        review = ReviewRoutes(topology.prefix, desk, is_unencrypted=site.is_unencrypted)
        async with _serving([*review.all(), *review.health_checks(), *review_page_routes()], site):
            log.info("The review page is at %s/review", site.public_url or url_of(site.listener))
            review.warn_if_unencrypted()
            await tasks.forever()
    raise AssertionError


def _all_routes(
    tasks: Tasks,
    connect: Connect,
    topology: Topology,
    site: Site,
    live: LiveStats,
    workers: Workers | None = None,
    lookup: Lookup | None = None,
) -> list[web.RouteDef]:
    """Start keeping current what the routes read, and list the routes."""
    catalog = _catalog(tasks, connect, site, rest=1 if workers else 0)
    progress, desk = LiveProgress(connect), Desk(connect, topology, catalog)
    for each in (live, progress, desk):
        tasks.start(each.keep_current())
    return [
        *Routes(topology.prefix, live, progress, desk, workers, catalog).all(),
        *WorksRoutes(catalog, live, lookup).all(),
        *SampleRoutes(connect, rest=1 if workers else 0).all(),
        *ReviewRoutes(topology.prefix, desk, is_unencrypted=site.is_unencrypted).all(),
        *dashboard_routes(),
        *review_page_routes(),
    ]


def _catalog(tasks: Tasks, connect: Connect, site: Site, *, rest: float) -> LiveCatalog | None:
    if site.catalog_in is None:
        return None
    tasks.start((catalog := LiveCatalog(connect, site.catalog_in, rest=rest)).keep_current())
    return catalog


def _already_open(deployment: Deployment) -> Connect:
    return lambda: contextlib.nullcontext(deployment)


@contextlib.asynccontextmanager
async def _one_connection(locator: Locator) -> AsyncIterator[Connect]:
    """Share a connection that is opened at its first use, since a child may be started in an outage."""
    opened, opening = list[Deployment](), asyncio.Lock()

    @contextlib.asynccontextmanager
    async def connect() -> AsyncIterator[Deployment]:
        async with opening:
            if not opened:
                opened.append(await stack.enter_async_context(locator.connected()))
        yield opened[0]

    async with contextlib.AsyncExitStack() as stack:
        yield connect


@contextlib.asynccontextmanager
async def _serving(routes: list[web.RouteDef], site: Site) -> AsyncIterator[None]:
    application = web.Application(middlewares=[errors_as_json, bounded_routes()])
    if site.is_on_loopback:
        application.middlewares.append(_own_hosts_only(URL(site.public_url or "").raw_host))
    application.add_routes(routes)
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
        await web.SockSite(runner, site.listener, backlog=BACKLOG).start()
        yield
    finally:
        await runner.cleanup()


def _own_hosts_only(public_host: str | None) -> Middleware:
    """Refuse foreign host names, or another site's page could read us by pointing its name at loopback."""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "localhost")
        if not is_own_host(host) and host.lower().partition(":")[0] != public_host:
            known = "localhost, an IP address, or the host of its --public-url"
            raise Problem(403, f"Host: a server on loopback answers only to {known}.")
        return await handler(request)

    return admit
