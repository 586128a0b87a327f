"""A temporary worker, which a command runs when it needs input handled and the deployment has no worker."""

import asyncio
import contextlib
import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Final, NoReturn

from stream_app.errors import Denied, Failure, first_of
from stream_app.kafka.tasks import in_background
from stream_app.kafka.topics import NotCreated
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.health import fail_if_stuck
from stream_app.topology import VERDICT_TOPICS, Deployment, with_topics
from stream_app.verdicts.backlog import Backlog

log = logging.getLogger(__name__)

_GROUP_POLL_SECONDS: Final = 1.0
_BACKLOG_POLL_SECONDS: Final = 0.1
_PATIENCE_SECONDS: Final = 120  # Time for a worker to restore its ballots.
_BLIND_PATIENCE_SECONDS: Final = 20  # Without the right to describe the group. Enough for a rebalance.
_UNRESOLVED: Final = "Some verdicts do not count yet, since no worker has resolved them."
_START_ONE: Final = "They are kept. Have someone start `metacan-stream run`, and run this command again."


def worker_if_none(deployment: Deployment, data_dir: Path) -> contextlib.AbstractAsyncContextManager[None]:
    """Run a worker during the block, from the moment that the deployment has no other."""

    async def work() -> NoReturn:
        await _until_empty(deployment, deployment.topology.prefix)
        from stream_app.runtime.worker import running_worker  # Faust would slow every command's start.

        log.info("No worker is running, so this command runs one until it is done.")
        async with running_worker(deployment, PolicyTopic(deployment), data_dir) as worker:
            await fail_if_stuck(worker)

    return in_background(work())


async def resolve_backlog(
    deployment: Deployment, backlog: Backlog, on_progress: Callable[[int], None]
) -> None:
    """Wait until a backlog is resolved, and run the verdict agent if no worker does. Raises `Failure`.

    `on_progress` is given the number of verdicts that are left.
    """
    try:
        await deployment.cluster.check_group(deployment.topology.verdict_group)
    except Denied as denial:
        if not await _drains(backlog, _BLIND_PATIENCE_SECONDS, on_progress):
            cause = f"This command may not resolve them itself. {denial}"
            raise Failure(f"{_UNRESOLVED} {cause} {_START_ONE}") from None
        return
    try:
        async with in_background(_resolve_if_nobody_does(deployment)):
            has_drained = await _drains(backlog, _PATIENCE_SECONDS, on_progress)
    except ExceptionGroup as errors:
        problem = first_of(errors)
        if not isinstance(problem, Failure):
            raise
        raise Failure(f"{_UNRESOLVED} {problem}") from None
    if not has_drained:
        raise Failure(f"{_UNRESOLVED} The workers made no progress for {_PATIENCE_SECONDS} s. See their log.")


async def _drains(backlog: Backlog, patience: float, on_progress: Callable[[int], None]) -> bool:
    """Wait until the backlog is empty. Returns False once it has not changed for `patience` seconds."""
    before = 0
    changed_at = time.monotonic()
    while left := await backlog.left():
        if left != before:
            before = left
            changed_at = time.monotonic()
        elif time.monotonic() - changed_at > patience:
            return False
        on_progress(left)
        await asyncio.sleep(_BACKLOG_POLL_SECONDS)
    return True


async def _resolve_if_nobody_does(deployment: Deployment) -> NoReturn:
    await _until_empty(deployment, deployment.topology.verdict_group)
    from stream_app.runtime.worker import resolve_until_stuck  # Faust would slow every command's start.

    log.info("No worker is running, so this command resolves the waiting verdicts.")
    try:
        deployment = await with_topics(deployment, *VERDICT_TOPICS)
        # Not the data folder: a reader may have none, and should be left with no copy of names and notes.
        with tempfile.TemporaryDirectory(prefix="metacan-ballots-") as folder:
            await resolve_until_stuck(deployment, Path(folder))
    except (Denied, NotCreated) as denial:
        raise Failure(f"{denial} {_START_ONE}") from None


async def _until_empty(deployment: Deployment, group: str) -> None:
    """Wait until a group has no worker. The last one may stop later, or be dead and still listed."""
    while await deployment.cluster.has_members(group):
        await asyncio.sleep(_GROUP_POLL_SECONDS)
