"""Waiting, with a progress bar, until the workers have handled what was sent."""

from stream_app.cli.terminal import Progress, say
from stream_app.runtime.temporary_worker import resolve_backlog
from stream_app.stats.reader import changelog_reader, until_drained
from stream_app.stats.totals import Totals
from stream_app.topology import AgentRoles, Deployment
from stream_app.triage.wording import counted
from stream_app.verdicts.backlog import CANNOT_TELL, Backlog, check_verdict_topics


async def drain(deployment: Deployment, agent: AgentRoles, activity: str) -> Totals:
    """Wait until an agent has handled all its input, and return its totals."""

    def on_poll() -> None:
        done = reader.totals().outcomes.total()
        progress.show(done, done + reader.lag)

    async with changelog_reader(deployment, of=agent) as reader:
        with Progress(activity) as progress:
            await until_drained(reader, on_poll)
    return reader.totals()


async def resolve_or_warn(deployment: Deployment) -> None:
    """Like `resolve_waiting`, but print its caution as a warning. Raises `Failure`."""
    if caution := await resolve_waiting(deployment):
        say(caution, "yellow")


async def resolve_waiting(deployment: Deployment) -> str | None:
    """Wait until every verdict sent so far is resolved. Raises `Failure` if that cannot be done.

    Returns a caution if we lack the rights to tell whether any are waiting.
    """
    await check_verdict_topics(deployment)
    backlog = Backlog(deployment.cluster, deployment.topology)
    waiting = await backlog.count()
    if waiting:
        with Progress("Resolving") as progress:
            await resolve_backlog(
                deployment, backlog, lambda left: progress.show(0, None, f"{counted(left, 'verdict')} to go")
            )
    return CANNOT_TELL if waiting is None else None
