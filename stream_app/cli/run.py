"""`run`."""

import asyncio
import contextlib
import logging
from collections import Counter
from typing import Annotated, Final, NoReturn

import typer

from stream_app.cli.command import option
from stream_app.cli.options import NewTopicOptions, TargetOptions
from stream_app.cli.policy_option import PolicyOption
from stream_app.cli.publish import FEW_WORKS, AllowPartial, Published, publish_files
from stream_app.cli.reading import FILES_HELP, FileReading
from stream_app.cli.run_report import describe, show_run
from stream_app.cli.terminal import Progress, counted
from stream_app.engine.status import Status
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.deployment import Deployment, set_up
from stream_app.kafka.policy_log import PolicyLog
from stream_app.pipeline.messages import DEAD_LETTER
from stream_app.pipeline.step import Outcome
from stream_app.stats.shares import INSTITUTIONS, VENUES
from stream_app.triage.policy import Policy
from stream_app.views.dead_letters import has_letter_from
from stream_app.views.draining import until_drained
from stream_app.views.follower import Follower, follow
from stream_app.views.ledger import entries_since, ledger_ends
from stream_app.web.listening import DEFAULT_PORT, listen

log = logging.getLogger(__name__)

_ACTIVITY_SECONDS: Final = 10


async def run(
    files: Annotated[list[str] | None, typer.Argument(help=FILES_HELP, metavar="FILE")] = None,
    *,
    once: Annotated[bool, option("once", "End when the input is drained, and print what happened.")] = False,
    allow_partial: AllowPartial = False,
    policy: PolicyOption,
    web_port: Annotated[
        int | None,
        option(
            "web-port",
            f"Serve HTTP here; 0 for none. By default {DEFAULT_PORT}, or the next free port.",
            min=0,
            max=65535,
            metavar="PORT",
        ),
    ] = None,
    web_host: Annotated[
        str, option("web-host", "The address to serve HTTP on.", metavar="HOST")
    ] = "127.0.0.1",
    skip_expired: Annotated[
        bool, option("skip-expired", "Go on past input that expired before it was read.")
    ] = False,
    target: TargetOptions,
    new_topics: NewTopicOptions,
) -> int:
    """Publish the files, if any, and run a worker until stopped. A second run is a second worker."""
    from stream_app.cli.worker import running_worker  # Faust and aiohttp would slow every command's start.

    reading = FileReading(files) if files else None
    try:
        async with contextlib.AsyncExitStack() as stack:
            listener = None if web_port == 0 else stack.enter_context(listen(web_host, web_port))
            cluster = await stack.enter_async_context(target.cluster())
            deployment = await set_up(cluster, target.names, new_topics.partitions, new_topics.replication)
            policies = await _policy_log(deployment, policy)
            totals = await stack.enter_async_context(follow(deployment))
            await totals.refresh()
            before, ledger_starts = totals.totals().outcomes, await ledger_ends(deployment)

            data_dir = target.embedded.data_dir
            async with running_worker(
                deployment, policies, data_dir, listener, skip_expired=skip_expired
            ) as status:
                published = Published()
                if reading:
                    published = await publish_files(
                        reading, cluster, deployment.input, allow_partial=allow_partial
                    )
                if not once:
                    await _log_activity(totals)
                await _drain(totals, status, before)

            outcomes = totals.totals().outcomes - before
            entries = await entries_since(deployment, ledger_starts) if outcomes.total() <= FEW_WORKS else {}
            figures = await stack.enter_async_context(follow(deployment, VENUES, INSTITUTIONS))
            await figures.refresh()
            show_run(target, outcomes, entries, published.titles, figures)
            if reading and outcomes[Outcome.REFUSED] and not reading.refused:
                # Only a worker knows that a valid record is too large for one of the topics.
                return int(await has_letter_from(cluster, deployment.topic(DEAD_LETTER), published.offsets))
    except asyncio.CancelledError:
        if once or (reading and reading.was_cut_short):
            raise
        log.info("Stopped.")
    return 1 if reading and reading.refused else 0


async def _policy_log(deployment: Deployment, given: Policy | None) -> PolicyLog:
    policies = PolicyLog(deployment)
    policy = await policies.adopt(given or Policy())
    if given and given.id != policy.id:
        raise Failure(
            f"This deployment routes by policy {policy.id}, and the file is policy {given.id}. "
            "Leave out --policy to keep it, or change it with `metacan-stream policy apply FILE`."
        )
    return policies


async def _drain(totals: Follower, status: Status, before: Counter[str]) -> None:
    def on_poll() -> None:
        if fault := status.fault():
            raise Failure(fault)
        done = (totals.totals().outcomes - before).total()
        progress.show(done, done + totals.lag, counted(done, "record"))

    await status.has_run.wait()
    with Progress("Routing") as progress:
        await until_drained(totals, on_poll)


async def _log_activity(totals: Follower) -> NoReturn:
    """For the whole deployment, and only when something happened."""
    while True:
        before = totals.totals().outcomes
        await asyncio.sleep(_ACTIVITY_SECONDS)
        with contextlib.suppress(Unavailable):
            await totals.refresh()
        if outcomes := totals.totals().outcomes - before:
            log.info("%s. Lag %s.", describe(outcomes), f"{totals.lag:,}")
