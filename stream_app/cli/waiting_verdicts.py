"""Making every verdict count before a command reads or reports what people have decided."""

import asyncio
import tempfile
import time
from pathlib import Path
from typing import Final, NoReturn

from stream_app.cli.stand_in import until_nobody_works
from stream_app.cli.terminal import Progress, counted, say
from stream_app.errors import Denied, Failure, first_of
from stream_app.kafka.tasks import Tasks
from stream_app.kafka.topics import NotCreated
from stream_app.topology import (
    BALLOTS,
    REVIEWED,
    VERDICT_FORWARDING,
    VERDICT_TOPICS,
    VERDICTS,
    Deployment,
    with_topics,
)
from stream_app.verdicts.backlog import CANNOT_TELL, Backlog
from stream_app.verdicts.losses import WHAT_TO_DO, lost_topic

_POLL_SECONDS: Final = 0.1
_PATIENCE_SECONDS: Final = 120  # Time for a worker to restore its ballots.
_BLIND_PATIENCE_SECONDS: Final = 20  # If we cannot see the workers. Time for them to replace a dead one.
_UNRESOLVED: Final = "Some verdicts do not count yet, since no worker has resolved them."
_START_ONE: Final = "They are kept. Have someone start `metacan-stream run`, and run this command again."


class Unresolved(Failure):
    """Some verdicts are waiting, and this command could not have them resolved."""


async def count_every_verdict(deployment: Deployment) -> None:
    """Have the waiting verdicts resolved, or warn that we cannot see them. Raises `Failure`."""
    await check_verdict_topics(deployment)
    if doubt := await resolve_waiting(deployment):
        say(doubt, "yellow")


async def check_verdict_topics(deployment: Deployment) -> None:
    """Raise `Failure` if a topic was deleted that the resolutions rest on."""
    roles = VERDICTS, VERDICT_FORWARDING, BALLOTS, REVIEWED
    if lost := await lost_topic(deployment.cluster, deployment.topology, *roles):
        raise Failure(f"{lost} was deleted, so verdicts may be missing. {WHAT_TO_DO}")


async def resolve_waiting(deployment: Deployment) -> str | None:
    """Wait until the verdicts that were sent by now are resolved, and stand in if no worker is running.

    Returns a caution if we lack the rights to tell whether any are waiting. Raises `Unresolved`.
    """
    backlog = Backlog(deployment.cluster, deployment.topology)
    waiting = await backlog.count()
    if waiting:
        await _work_off(deployment, backlog)
    return CANNOT_TELL if waiting is None else None


async def _work_off(deployment: Deployment, backlog: Backlog) -> None:
    try:
        await deployment.cluster.check_group(deployment.topology.verdict_group)
    except Denied as denial:
        if not await _drains(backlog, _BLIND_PATIENCE_SECONDS):
            cause = f"This command may not resolve them itself. {denial}"
            raise Unresolved(f"{_UNRESOLVED} {cause} {_START_ONE}") from None
        return
    try:
        async with Tasks() as tasks:
            stand_in = tasks.start(_resolve_if_nobody_does(deployment))
            has_drained = await _drains(backlog, _PATIENCE_SECONDS)
            stand_in.cancel()
    except ExceptionGroup as errors:
        if not isinstance(problem := first_of(errors), Failure):
            raise
        raise Unresolved(f"{_UNRESOLVED} {problem}") from None
    if not has_drained:
        raise Unresolved(
            f"{_UNRESOLVED} The workers made no progress for {_PATIENCE_SECONDS} s. See their log."
        )


async def _drains(backlog: Backlog, patience: float) -> bool:
    """Wait until the backlog is empty, or has not changed for `patience` seconds."""
    before, changed_at = 0, time.monotonic()
    with Progress("Resolving") as progress:
        while left := await backlog.left():
            if left != before:
                before, changed_at = left, time.monotonic()
            elif time.monotonic() - changed_at > patience:
                return False
            progress.show(0, None, f"{counted(left, 'verdict')} to go")
            await asyncio.sleep(_POLL_SECONDS)
    return True


async def _resolve_if_nobody_does(deployment: Deployment) -> NoReturn:
    await until_nobody_works(deployment, deployment.topology.verdict_group)
    from stream_app.runtime.worker import resolve_until_stuck  # Faust would slow every command's start.

    say("No worker is running, so this command resolves the waiting verdicts.", style="dim")
    try:
        deployment = await with_topics(deployment, *VERDICT_TOPICS)
        # Not the data folder: a reader may have none, and should be left with no copy of names and notes.
        with tempfile.TemporaryDirectory(prefix="metacan-ballots-") as folder:
            await resolve_until_stuck(deployment, Path(folder))
    except (Denied, NotCreated) as denial:
        raise Failure(f"{denial} {_START_ONE}") from None
