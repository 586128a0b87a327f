"""A worker: the Faust app, running until it is stopped, in a command's own process or in a child of it."""

import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NoReturn

from stream_app.app import create_app, create_verdict_app
from stream_app.engine.app import BatchApp
from stream_app.engine.status import Status
from stream_app.kafka.tasks import in_background
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.health import fail_if_stuck
from stream_app.topology import Deployment
from stream_app.web.health import Health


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


@contextlib.asynccontextmanager
async def running_worker(
    deployment: Deployment, policies: PolicyTopic, data_dir: Path, *, skip_expired: bool = False
) -> AsyncIterator[LocalWorker]:
    """Run a worker while the block runs. If the worker fails, the block is interrupted with its error."""
    app = create_app(deployment, policies, data_dir)
    async with in_background(app.serve(skip_expired=skip_expired), policies.watch()):
        yield LocalWorker(app)


async def resolve_until_stuck(deployment: Deployment, data_dir: Path) -> NoReturn:
    """Run only the verdict agent, until cancelled. Raises `Failure` if its health check would fail."""
    app = create_verdict_app(deployment, data_dir)
    app.batch_agents["resolve"].status = Status(logged_by=Status())  # Keeps rebalances out of the output.
    async with in_background(app.serve()):
        await fail_if_stuck(LocalWorker(app))
