"""A worker: the Faust app and the HTTP server, running side by side until they are stopped."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Final, NoReturn

from stream_app.app import create_app
from stream_app.engine.status import Status
from stream_app.errors import Failure
from stream_app.kafka.tasks import Tasks
from stream_app.policy.topic import PolicyTopic
from stream_app.topology import Deployment
from stream_app.web.listening import url_of
from stream_app.web.server import serve_http

_POLL_SECONDS: Final = 1.0


@contextlib.asynccontextmanager
async def running_worker(
    deployment: Deployment,
    policies: PolicyTopic,
    data_dir: Path,
    listener: socket.socket | None = None,
    *,
    skip_expired: bool = False,
) -> AsyncIterator[Status]:
    """Run a worker while the block runs. If the worker fails, the block is interrupted with its error.

    The worker serves HTTP on `listener`, if there is one.
    """
    app = create_app(deployment, policies, data_dir / "state", url_of(listener) if listener else None)
    triage = app.batch_agents["triage"]
    async with Tasks() as tasks:
        parts: list[asyncio.Task[None]] = [
            tasks.start(app.serve(skip_expired=skip_expired)),
            tasks.start(policies.watch()),
        ]
        if listener:
            parts.append(tasks.start(serve_http(deployment, triage, listener)))
        yield triage.status
        for part in parts:
            part.cancel()


async def work_until_stuck(deployment: Deployment, data_dir: Path) -> NoReturn:
    """Run a worker without HTTP until cancelled. Raises `Failure` if its health check would fail."""
    async with running_worker(deployment, PolicyTopic(deployment), data_dir) as status:
        while not (fault := status.why_unhealthy()):
            await asyncio.sleep(_POLL_SECONDS)
    raise Failure(fault)
