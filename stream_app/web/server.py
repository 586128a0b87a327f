"""The HTTP server: which routes it has under `run`, `serve` and `serve --review-only`, and what they read."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Final, NoReturn

from aiohttp import web
from aiohttp.typedefs import Middleware

from stream_app.accuracy.live import LiveSamples
from stream_app.catalog.live import LiveCatalog
from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.kafka.tasks import Tasks
from stream_app.review.page.service import ReviewService
from stream_app.topology import INSTITUTIONS, TOTALS, VENUES, Connect, Deployment, Locator, Topology
from stream_app.verdicts.progress import LiveProgress
from stream_app.web.access import Guard
from stream_app.web.admission import Throttle, bounded_routes
from stream_app.web.harvests import HarvestRoutes
from stream_app.web.health import Workers
from stream_app.web.listening import BACKLOG
from stream_app.web.live_group import LiveGroup
from stream_app.web.live_guide import LiveGuide
from stream_app.web.live_stats import LiveStats
from stream_app.web.metrics import Metrics
from stream_app.web.pages import dashboard_routes, review_page_routes
from stream_app.web.refusals import RefusalIndex
from stream_app.web.replies import errors_as_json
from stream_app.web.review import health_checks, review_routes
from stream_app.web.routes import StatsRoutes
from stream_app.web.samples import SampleRoutes
from stream_app.web.site import Site
from stream_app.web.works import WorksRoutes

log = logging.getLogger(__name__)

_MAX_URL_BYTES: Final = 2**15  # The longest name, percent-encoded, takes 12,000.
_WATCH_SECONDS: Final = 2.0


async def serve_beside(workers: Workers, locator: Locator, site: Site) -> NoReturn:
    """Serve HTTP for the workers of a `run`, until cancelled."""
    async with _one_connection(locator) as connect, Tasks() as tasks:
        application = whole_application(tasks, connect, locator.topology, site, workers)
        async with _serving(application, site):
            _say_where(site)
            while True:  # Keep asking, so that a probe learns for how long a worker has been silent.
                await asyncio.sleep(_WATCH_SECONDS)
                await workers.health()


async def serve_alone(deployment: Deployment, site: Site) -> NoReturn:
    """Serve HTTP with no workers, until cancelled. Raises `Failure` once the deployment is deleted."""
    async with Tasks() as tasks:
        application = whole_application(tasks, deployment.as_connected, deployment.topology, site)
        async with _serving(application, site):
            _say_where(site)
            name = await deployment.until_deleted(TOTALS, VENUES, INSTITUTIONS)
            raise Failure(f"{name} was deleted. Start `serve` again once a worker has run.")


async def serve_review(deployment: Deployment, site: Site) -> NoReturn:
    """Serve only the review page, its routes and the health checks, until cancelled."""
    connect = deployment.as_connected
    async with Tasks() as tasks:
        catalog = _catalog(tasks, connect, site, idle_ratio=0)
        service = ReviewService(connect, deployment.topology, catalog, deployment.clock)
        tasks.start(service.keep_current())
        guard = Guard(site, service.reviewers, review_only=True)
        routes = [*review_routes(service), *health_checks(service), *review_page_routes()]
        async with _serving(_application(routes, guard.admit), site):
            log.info("The review page is at %s/review", site.url)
            guard.warn_if_unencrypted()
            await tasks.forever()
    raise AssertionError


def whole_application(
    tasks: Tasks, connect: Connect, topology: Topology, site: Site, workers: Workers | None = None
) -> web.Application:
    """Build the application that has every route. What the routes read is kept current in `tasks`."""
    idle_ratio = 1 if workers else 0  # Beside workers, costly requests get half a core.
    clock = Clock()
    live = LiveStats(connect, topology, reports_outages=workers is None)
    catalog = _catalog(tasks, connect, site, idle_ratio=idle_ratio)
    progress = LiveProgress(connect)
    service = ReviewService(connect, topology, catalog, clock)
    metrics = Metrics(live, progress, catalog, clock)
    group = None if workers else LiveGroup(connect, topology)
    for each in (live, progress, service, group):
        if each:
            tasks.start(each.keep_current())
    stats = StatsRoutes(
        live, progress, service.reviewers, workers, group, clock, metrics, Throttle(idle_ratio)
    )
    refusals = RefusalIndex(connect, topology)
    routes = [
        *stats.all(),
        *HarvestRoutes(live, refusals, Throttle(idle_ratio), Throttle(idle_ratio)).all(),
        *WorksRoutes(catalog, live, LiveGuide(connect, topology), Throttle(idle_ratio)).all(),
        *SampleRoutes(LiveSamples(connect), Throttle(idle_ratio)).all(),
        *review_routes(service),
        *dashboard_routes(),
        *review_page_routes(),
    ]
    application = _application(routes, Guard(site, service.reviewers).admit, live.refuse_during_restore)
    application.on_cleanup.append(refusals.close)
    return application


def _application(routes: list[web.AbstractRouteDef], *checks: Middleware) -> web.Application:
    # The checks come first, so that a stranger's requests take no place in a route's queue.
    application = web.Application(
        middlewares=[errors_as_json, *checks, bounded_routes()],
        handler_args={"max_line_size": _MAX_URL_BYTES},
    )
    application.add_routes(routes)
    return application


def _catalog(tasks: Tasks, connect: Connect, site: Site, *, idle_ratio: float) -> LiveCatalog | None:
    if site.catalog_in is None:
        return None
    catalog = LiveCatalog(connect, site.catalog_in, idle_ratio=idle_ratio)
    tasks.start(catalog.keep_current_once_asked() if site.defers_catalog else catalog.keep_current())
    return catalog


@contextlib.asynccontextmanager
async def _one_connection(locator: Locator) -> AsyncIterator[Connect]:
    """Share a connection that is opened at its first use, since a child may be started in an outage."""
    opened = list[Deployment]()
    opening = asyncio.Lock()

    async def connect() -> Deployment:
        async with opening:
            if not opened:
                opened.append(await stack.enter_async_context(locator.connected()))
        return opened[0]

    async with contextlib.AsyncExitStack() as stack:
        yield connect


@contextlib.asynccontextmanager
async def _serving(application: web.Application, site: Site) -> AsyncIterator[None]:
    # A request whose client has left is cancelled, and so gives up its place in the queue.
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5, handler_cancellation=True)
    await runner.setup()
    try:
        await web.SockSite(runner, site.listener, backlog=BACKLOG).start()
        yield
    finally:
        await runner.cleanup()


def _say_where(site: Site) -> None:
    """Log the dashboard's address, and how to get in."""
    if site.needs_viewer:
        how = " need a viewer's link. `metacan-stream reviewers add NAME --viewer` prints one."
    elif site.is_on_loopback and not site.public_url:
        how = ""
    else:
        how = " are open to all who can reach the server, under localhost or the host of its --public-url."
    log.info("Live stats at %s/%s", site.url, how)
