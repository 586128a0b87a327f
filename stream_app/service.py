"""The processes of `run`: its workers, and its HTTP server.

One worker runs in the command's own process, and several run in a child each. The server is always a child,
so that no request can take a worker's time. It keeps the catalog, and asks the command's process about the
workers.
"""

import contextlib
import socket
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from stream_app.kafka.tasks import Tasks
from stream_app.policy.topic import PolicyTopic
from stream_app.processes.health import ChildWorker, SeveralWorkers, Workers
from stream_app.processes.link import Link
from stream_app.processes.parent import Child
from stream_app.topology import Deployment, Locator
from stream_app.web.listening import url_of


@contextlib.asynccontextmanager
async def running_workers(
    deployment: Deployment,
    policies: PolicyTopic,
    data_dir: Path,
    listener: socket.socket | None,
    *,
    count: int,
    skip_expired: bool,
    has_catalog: bool,
) -> AsyncIterator[Workers]:
    """Run workers while the block runs, and a server if there is a `listener`. A `Failure` interrupts it."""
    locator, children = deployment.locator, list[Child]()
    async with contextlib.AsyncExitStack() as stack:
        if count == 1:
            from stream_app.worker import running_worker  # Each process imports only what it runs.

            url = url_of(listener) if listener else None
            worker = running_worker(deployment, policies, data_dir, url, skip_expired=skip_expired)
            workers: Workers = await stack.enter_async_context(worker)
        else:
            each = []
            for number in range(1, count + 1):
                # Faust's assignor keeps one worker for each URL, so a user name tells them apart.
                url = url_of(listener, user=f"worker-{number}") if listener else None
                each.append(
                    ChildWorker(f"Worker {number}", partial(_work, locator, data_dir, url, skip_expired))
                )
            workers, children = SeveralWorkers(each), [worker.child for worker in each]
        if listener:
            fd = listener.fileno()
            answer = partial(Link.answer_calls, target=workers)
            serve = partial(_serve, locator, fd, data_dir if has_catalog else None)
            children.append(Child("The HTTP server", serve, answer, shared_fds=[fd]))
        async with Tasks() as tasks:
            parts = [tasks.start(child.keep_running()) for child in children]
            yield workers
            for part in parts:
                part.cancel()


async def _work(locator: Locator, data_dir: Path, url: str | None, skip_expired: bool, link: Link) -> None:
    from stream_app.worker import work_as_child

    await work_as_child(link, locator, data_dir, url, skip_expired=skip_expired)


async def _serve(locator: Locator, listener_fd: int, catalog_in: Path | None, link: Link) -> None:
    from stream_app.web.server import Site, serve_as_child

    await serve_as_child(link, locator, Site(socket.socket(fileno=listener_fd), catalog_in))
