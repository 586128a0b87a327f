"""The processes of `run`: its workers, and its HTTP server.

One worker runs in the command's own process, and several run in a child each. The server is always a child,
so that no request can take a worker's time. It keeps the catalog, and asks the command's process about the
workers.
"""

import contextlib
import secrets
import socket
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path

from yarl import URL

from stream_app.kafka.tasks import Tasks
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.health import ChildWorker, SeveralWorkers, Workers
from stream_app.runtime.link import Link
from stream_app.runtime.parent import Child
from stream_app.topology import Deployment, Locator
from stream_app.web.listening import url_of
from stream_app.web.site import Site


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
    public_url: str | None = None,
    no_auth: bool = False,
) -> AsyncIterator[Workers]:
    """Run workers while the block runs, and a server if there is a `listener`. A `Failure` interrupts it."""
    locator = deployment.locator
    children = list[Child]()
    peer_key = secrets.token_urlsafe()
    async with contextlib.AsyncExitStack() as stack:
        if count == 1:
            from stream_app.runtime.worker import running_worker  # Each process imports only what it runs.

            url = _announced_url(listener, 1, peer_key)
            worker = running_worker(deployment, policies, data_dir, url, skip_expired=skip_expired)
            workers: Workers = await stack.enter_async_context(worker)
        else:
            each = []
            for number in range(1, count + 1):
                url = _announced_url(listener, number, peer_key)
                each.append(
                    ChildWorker(f"Worker {number}", partial(_work, locator, data_dir, url, skip_expired))
                )
            workers = SeveralWorkers(each)
            children = [worker.child for worker in each]
        if listener:
            fd = listener.fileno()
            answer = partial(Link.answer_calls, target=workers)
            catalog_in = data_dir if has_catalog else None
            site_at = partial(Site, catalog_in=catalog_in, public_url=public_url, no_auth=no_auth)
            serve = partial(_serve, locator, fd, site_at, peer_key)
            children.append(Child("The HTTP server", serve, answer, shared_fds=[fd]))
        async with Tasks() as tasks:
            parts = [tasks.start(child.keep_running()) for child in children]
            yield workers
            for part in parts:
                part.cancel()


def _announced_url(listener: socket.socket | None, number: int, peer_key: str) -> str | None:
    """Build the URL that a worker gives to its consumer group, at which other servers look its works up.

    Faust's assignor keeps one worker for each URL, so the user name tells a command's workers apart. The
    password lets the group's members in without a viewer's token.
    """
    if listener is None:
        return None
    return str(URL(url_of(listener)).with_user(f"worker-{number}").with_password(peer_key))


async def _work(locator: Locator, data_dir: Path, url: str | None, skip_expired: bool, link: Link) -> None:
    from stream_app.runtime.worker import work_as_child

    await work_as_child(link, locator, data_dir, url, skip_expired=skip_expired)


async def _serve(
    locator: Locator, listener_fd: int, site_at: Callable[[socket.socket], Site], peer_key: str, link: Link
) -> None:
    from stream_app.web.server import serve_as_child

    await serve_as_child(link, locator, site_at(socket.socket(fileno=listener_fd)), peer_key)
