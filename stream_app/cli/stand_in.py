"""Waiting for the workers to handle what a command has sent, and running one meanwhile if there is none."""

import asyncio
from pathlib import Path
from typing import Final, NoReturn

from stream_app.cli.terminal import Progress, say
from stream_app.stats.reader import changelog_reader, until_drained
from stream_app.stats.totals import Totals
from stream_app.topology import AgentRoles, Deployment

_POLL_SECONDS: Final = 1.0


async def work_if_nobody_does(deployment: Deployment, data_dir: Path) -> NoReturn:
    """Run a worker once the group has none."""
    await until_nobody_works(deployment, deployment.topology.prefix)
    from stream_app.runtime.worker import work_until_stuck  # Faust would slow every command's start.

    say("No worker is running, so this command runs one until it is done.", style="dim")
    await work_until_stuck(deployment, data_dir)


async def until_nobody_works(deployment: Deployment, group: str) -> None:
    """Wait until a group has no worker. The last one may stop later, or be dead and still listed."""
    while await deployment.cluster.has_members(group):
        await asyncio.sleep(_POLL_SECONDS)


async def drain(deployment: Deployment, agent: AgentRoles, activity: str) -> Totals:
    """Wait until an agent has handled all its input, showing the progress, and return its totals."""

    def on_poll() -> None:
        done = reader.totals().outcomes.total()
        progress.show(done, done + reader.lag)

    async with changelog_reader(deployment, of=agent) as reader:
        with Progress(activity) as progress:
            await until_drained(reader, on_poll)
    return reader.totals()
