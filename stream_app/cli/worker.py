"""A running worker: the Faust app, and the HTTP server beside it."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from pathlib import Path

from stream_app.app import create_app
from stream_app.engine.folder import claim_folder
from stream_app.engine.status import Status
from stream_app.kafka.deployment import Deployment
from stream_app.kafka.policy_log import PolicyLog
from stream_app.kafka.tasks import Tasks
from stream_app.web.listening import url_of
from stream_app.web.server import serve_http


@contextlib.asynccontextmanager
async def running_worker(
    deployment: Deployment,
    policies: PolicyLog,
    data_dir: Path,
    listener: socket.socket | None,
    *,
    skip_expired: bool,
) -> AsyncIterator[Status]:
    """A failure of the worker interrupts the block, and is raised from it."""
    with claim_folder(data_dir / "state" / deployment.names.prefix) as folder:
        app = create_app(deployment, policies, folder, url_of(listener) if listener else None)
        async with Tasks() as tasks:
            parts: list[asyncio.Task[None]] = [
                tasks.start(app.serve(skip_expired=skip_expired)),
                tasks.start(policies.watch()),
            ]
            if listener:
                parts.append(tasks.start(serve_http(deployment, app, listener)))
            yield app.status
            for part in parts:
                part.cancel()
