"""A worker: the Faust app, running until it is stopped, in a command's own process or in a child of it."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Final, NoReturn

from stream_app.app import create_app, create_verdict_app
from stream_app.engine.agent import BatchAgent
from stream_app.engine.status import Phase, Status
from stream_app.engine.store import StoreFault
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.tasks import Tasks
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.health import Health, Keys, Rows
from stream_app.runtime.link import Link
from stream_app.topology import Deployment, Locator

log = logging.getLogger(__name__)

_POLL_SECONDS: Final = 1.0


class Worker:
    """A worker that runs in this process, as `processes.health.Workers` describes it."""

    def __init__(self, agents: Mapping[str, BatchAgent]) -> None:
        self._agent = agents["triage"]
        self._status = agents["triage"].status
        self._statuses = [agent.status for agent in agents.values()]

    async def health(self) -> Health:
        """Report how the worker is. It is ready or healthy only if each agent that may run is."""
        status = self._status
        allowed = [each for each in self._statuses if each.phase is not Phase.DENIED]
        return Health(
            not_ready=next(filter(None, map(Status.why_not_ready, allowed)), None),
            unhealthy=next(filter(None, map(Status.why_unhealthy, allowed)), None),
            has_run=all(each.has_run for each in allowed),
            resolves_verdicts=len(allowed) > 1,
            partitions=status.partitions,
            owners=None if status.phase in (Phase.JOINING, Phase.RETRYING) else self._agent.urls_of_owners(),
            workers=1,
            pids=[os.getpid()],
            retries=sum(each.retries for each in allowed),
        )

    async def rows(self, partition: int, keys: Keys) -> Rows:
        """Read rows of one partition, all as of the same commit."""
        if self._status.works_on(partition):
            with contextlib.suppress(StoreFault):  # The agent meets it too, and reports it.
                return [self._agent.folder.stores[partition].get(table, key) for table, key in keys]
        return None


@contextlib.asynccontextmanager
async def running_worker(
    deployment: Deployment,
    policies: PolicyTopic,
    data_dir: Path,
    url: str | None = None,
    *,
    skip_expired: bool = False,
) -> AsyncIterator[Worker]:
    """Run a worker while the block runs. If the worker fails, the block is interrupted with its error.

    `url` is where the other workers' servers can look up its works, if anywhere.
    """
    app = create_app(deployment, policies, data_dir / "state", url)
    async with Tasks() as tasks:
        parts = [tasks.start(app.serve(skip_expired=skip_expired)), tasks.start(policies.watch())]
        yield Worker(app.batch_agents)
        for part in parts:
            part.cancel()


async def work_until_stuck(deployment: Deployment, data_dir: Path) -> NoReturn:
    """Run a worker without HTTP until cancelled. Raises `Failure` if its health check would fail."""
    async with running_worker(deployment, PolicyTopic(deployment), data_dir) as worker:
        while not (fault := (await worker.health()).unhealthy):
            await asyncio.sleep(_POLL_SECONDS)
    raise Failure(fault)


async def resolve_until_stuck(deployment: Deployment, state_dir: Path) -> NoReturn:
    """Run only the verdict agent until cancelled. Raises `Failure` if its health check would fail."""
    app = create_verdict_app(deployment, state_dir)
    [agent] = app.batch_agents.values()
    agent.status = Status(speaker=Status())  # Its partitions are no news to the user of a command.
    async with Tasks() as tasks:
        serving = tasks.start(app.serve())
        while not (fault := agent.status.why_unhealthy()):
            await asyncio.sleep(_POLL_SECONDS)
        serving.cancel()
    raise Failure(fault)


async def work_as_child(
    link: Link, locator: Locator, data_dir: Path, url: str | None, *, skip_expired: bool
) -> None:
    """Run a worker that answers its parent. It waits for Kafka, since it may be started in an outage."""
    async with contextlib.AsyncExitStack() as stack:
        deployment = None
        has_warned = False
        while deployment is None:
            try:
                deployment = await stack.enter_async_context(locator.connected())
            except Unavailable as problem:
                log.log(logging.DEBUG if has_warned else logging.WARNING, "%s Trying again.", problem)
                has_warned = True
                await asyncio.sleep(_POLL_SECONDS)
        policies = PolicyTopic(deployment)
        async with running_worker(deployment, policies, data_dir, url, skip_expired=skip_expired) as worker:
            await link.answer_calls(worker)
