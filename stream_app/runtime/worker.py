"""A worker: the Faust app, running until it is stopped, in a command's own process or in a child of it."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Final, NoReturn

from stream_app.app import create_app, create_verdict_app
from stream_app.engine.app import BatchApp
from stream_app.engine.status import Status
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.tasks import Tasks
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.health import report_health, until_stuck
from stream_app.runtime.link import Link
from stream_app.topology import Deployment, Locator
from stream_app.web.health import Health

log = logging.getLogger(__name__)

_RETRY_SECONDS: Final = 1.0


class LocalWorker:
    """A worker that runs in this process."""

    def __init__(self, app: BatchApp) -> None:
        self._statuses = [agent.status for agent in app.batch_agents.values()]

    async def health(self) -> Health:
        """Report how the worker is. It is ready or healthy only if each of its agents is."""
        statuses = self._statuses
        return Health(
            not_ready=next(filter(None, map(Status.why_not_ready, statuses)), None),
            unhealthy=next(filter(None, map(Status.why_unhealthy, statuses)), None),
            has_run=all(each.has_run for each in statuses),
            partitions=statuses[0].partitions,  # The triage agent's.
            workers=1,
            pids=[os.getpid()],
            retries=sum(each.retries for each in statuses),
        )


def running_worker(
    deployment: Deployment, policies: PolicyTopic, data_dir: Path, *, skip_expired: bool = False
) -> AbstractAsyncContextManager[LocalWorker]:
    """Run a worker while the block runs. If the worker fails, the block is interrupted with its error."""
    app = create_app(deployment, policies, data_dir / "state")
    return _running(app, policies.watch(), skip_expired=skip_expired)


async def work_until_stuck(deployment: Deployment, data_dir: Path) -> NoReturn:
    """Run a worker without HTTP until cancelled. Raises `Failure` if its health check would fail."""
    await _fail_if_stuck(running_worker(deployment, PolicyTopic(deployment), data_dir))


async def resolve_until_stuck(deployment: Deployment, state_dir: Path) -> NoReturn:
    """Like `work_until_stuck`, with only the verdict agent."""
    app = create_verdict_app(deployment, state_dir)
    app.batch_agents["resolve"].status = Status(logged_by=Status())  # Keeps rebalances out of the output.
    await _fail_if_stuck(_running(app))


async def work_as_child(link: Link, locator: Locator, data_dir: Path, *, skip_expired: bool) -> None:
    """Run a worker that answers its parent. It waits for Kafka, since it may be started in an outage."""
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


@contextlib.asynccontextmanager
async def _running(
    app: BatchApp, *background: Coroutine[Any, Any, None], skip_expired: bool = False
) -> AsyncIterator[LocalWorker]:
    async with Tasks() as tasks:
        parts = [tasks.start(part) for part in (app.serve(skip_expired=skip_expired), *background)]
        yield LocalWorker(app)
        for part in parts:
            part.cancel()


async def _fail_if_stuck(running: AbstractAsyncContextManager[LocalWorker]) -> NoReturn:
    async with running as worker:
        fault = await until_stuck(worker)
    raise Failure(fault)
