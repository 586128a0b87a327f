"""The processes of `run`: its workers, and its HTTP server.

One worker runs in the command's own process, and several run in a child each. The server is always a child,
so that no request can take a worker's time. It keeps the catalog, and asks the command's process about the
workers.
"""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import Final

from stream_app.errors import Unavailable
from stream_app.kafka.tasks import in_background
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.child import Child, Link
from stream_app.runtime.health import ChildWorker, LinkedWorkers, SeveralWorkers, report_health
from stream_app.topology import Deployment, Locator
from stream_app.web.health import Workers
from stream_app.web.site import Site

log = logging.getLogger(__name__)

_RETRY_SECONDS: Final = 1.0
_HEALTH_TIMEOUT_SECONDS: Final = 0.5  # Probes often give up after a second.


@contextlib.asynccontextmanager
async def running_workers(
    deployment: Deployment,
    policies: PolicyTopic,
    data_dir: Path,
    site: Site | None,
    *,
    count: int,
    skip_expired: bool,
    niceness: int = 0,
) -> AsyncIterator[Workers]:
    """Run workers while the block runs, and a server if there is a `site`. A `Failure` interrupts it.

    `niceness` lowers the priority of the workers that are children.
    """
    children: list[Child] = []
    async with contextlib.AsyncExitStack() as stack:
        if count == 1:
            from stream_app.runtime.worker import running_worker  # Each process imports only what it runs.

            worker = running_worker(deployment, policies, data_dir, skip_expired=skip_expired)
            workers: Workers = await stack.enter_async_context(worker)
        else:
            job = partial(_work, deployment.locator, data_dir, skip_expired, niceness)
            several = [ChildWorker(f"Worker {number}", job) for number in range(1, count + 1)]
            workers = SeveralWorkers(several)
            children += [worker.child for worker in several]
        if site:
            children.append(_server(deployment.locator, site, workers))
        async with in_background(*(child.keep_running() for child in children)):
            yield workers


def _server(locator: Locator, site: Site, workers: Workers) -> Child:
    # A socket cannot be pickled, so the child inherits its descriptor and builds the site again.
    fd = site.listener.fileno()
    site_at = partial(Site, **{name: value for name, value in vars(site).items() if name != "listener"})
    job = partial(_serve, locator, fd, site_at)
    return Child("The HTTP server", job, partial(report_health, workers), shared_fds=[fd])


async def _work(locator: Locator, data_dir: Path, skip_expired: bool, niceness: int, link: Link) -> None:
    """Run a worker that answers its parent. It waits for Kafka, since it may be started in an outage."""
    os.nice(niceness)
    from stream_app.runtime.worker import running_worker

    async with contextlib.AsyncExitStack() as stack:
        deployment = None
        level = logging.WARNING
        while deployment is None:
            try:
                deployment = await stack.enter_async_context(locator.connected())
            except Unavailable as problem:
                log.log(level, "%s Trying again.", problem)
                level = logging.DEBUG
                await asyncio.sleep(_RETRY_SECONDS)
        policies = PolicyTopic(deployment)
        async with running_worker(deployment, policies, data_dir, skip_expired=skip_expired) as worker:
            await report_health(worker, link)


async def _serve(locator: Locator, fd: int, site_at: Callable[[socket.socket], Site], link: Link) -> None:
    from stream_app.web.server import serve_beside

    workers = LinkedWorkers(link, _HEALTH_TIMEOUT_SECONDS)
    async with in_background(workers.read_answers()):
        await serve_beside(workers, locator, site_at(socket.socket(fileno=fd)))
