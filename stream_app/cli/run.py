"""The `run` command, which publishes files and runs workers."""

import asyncio
import contextlib
import logging
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Final, NoReturn

import typer

from stream_app.cli import report
from stream_app.cli.command import option, setting
from stream_app.cli.options import POLICY_HELP, NewTopicOptions, TargetOptions, load_policy
from stream_app.cli.publish import (
    FILES_HELP,
    AllowPartial,
    Encoding,
    Published,
    publish_files,
    read_files,
    status_of,
)
from stream_app.cli.run_report import Handled, log_activity, outcomes_of, show_summary
from stream_app.cli.serve import NoAuth, NoCatalog, PublicUrl, WebHost, WebPortOrNone
from stream_app.cli.terminal import Progress, counted
from stream_app.errors import Failure
from stream_app.harvests.publish import FEW_WORKS
from stream_app.kafka.tasks import Tasks
from stream_app.policy.adopting import adopt_policy, finish_policy_change
from stream_app.policy.lanes import existing_lanes, marks_of, set_up_lanes
from stream_app.policy.model import Policy
from stream_app.routing.decide import Outcome
from stream_app.routing.reading import entries_since, has_letter_from, ledger_ends
from stream_app.runtime.health import Workers
from stream_app.runtime.service import running_workers
from stream_app.stats.reader import ChangelogReader, changelog_reader, until_drained
from stream_app.stats.totals import Totals
from stream_app.topology import RESOLVING, WORKS, Deployment, set_up, with_verdicts
from stream_app.verdicts.progress import ReviewProgress, verdict_totals
from stream_app.web.listening import LOOPBACK, listen
from stream_app.web.local_servers import Announcement

log = logging.getLogger(__name__)

_AUTO: Final = "auto"
_POLL_SECONDS: Final = 0.1


def _workers(text: str) -> str:
    if not re.fullmatch(f"{_AUTO}|0*[1-9][0-9]{{0,8}}", text.lower()):
        raise typer.BadParameter(f"should be a whole number from 1, or {_AUTO}")
    return text.lower()


async def run(
    files: Annotated[list[str] | None, typer.Argument(help=FILES_HELP, metavar="FILE")] = None,
    *,
    once: Annotated[bool, option("once", "End when the input is drained, and print what happened.")] = False,
    allow_partial: AllowPartial = False,
    encoding: Encoding = None,
    policy_file: Annotated[Path | None, setting("policy", POLICY_HELP, metavar="FILE")] = None,
    workers: Annotated[
        str,
        setting(
            "workers", "Worker processes to run; auto for one a core.", metavar="N|auto", callback=_workers
        ),
    ] = "1",
    web_port: WebPortOrNone = None,
    web_host: WebHost = LOOPBACK,
    public_url: PublicUrl = None,
    no_auth: NoAuth = False,
    no_catalog: NoCatalog = False,
    skip_expired: Annotated[
        bool, option("skip-expired", "Go on past input that expired before it was read.")
    ] = False,
    target: TargetOptions,
    new_topics: NewTopicOptions,
) -> int:
    """Publish the files, if any, and run workers until stopped. A second run adds its workers to these."""
    policy = load_policy(policy_file) if policy_file else None
    reading = read_files(files, encoding) if files else None
    data_dir = target.embedded.data_dir
    published = Published({}, {})
    status = 0
    try:
        async with contextlib.AsyncExitStack() as stack:
            # 1. Take the port, reach Kafka, and create the topics, the policy and its lanes if missing.
            listener = None if web_port == 0 else stack.enter_context(listen(web_host, web_port))
            announced = listener and stack.enter_context(Announcement(listener, target.topology, public_url))
            cluster = await stack.enter_async_context(target.cluster())
            if announced:
                await announced.connected(cluster)
            deployment = await set_up(cluster, target.topology, new_topics.partitions, new_topics.replication)
            deployment = await with_verdicts(deployment, new_topics.replication)
            totals = await stack.enter_async_context(changelog_reader(deployment))
            await totals.refresh()
            policies = await adopt_policy(deployment, policy, has_run=bool(totals.next_offsets))
            await _prepare_lanes(deployment, await policies.current(), totals.totals())

            # 2. Note where the deployment stands, to tell later what this run did.
            before = totals.totals().outcomes
            ledger_starts = await ledger_ends(deployment)
            verdicts = None
            if deployment.has(*RESOLVING):
                verdicts = await stack.enter_async_context(verdict_totals(cluster, target.topology))
            verdicts_before = outcomes_of(verdicts)

            # 3. Publish, route, and finish any change of policy. Only --once ends this step by itself.
            count = _how_many(workers, deployment.topic(WORKS).partitions)
            async with (
                running_workers(
                    deployment,
                    policies,
                    data_dir,
                    listener,
                    count=count,
                    skip_expired=skip_expired,
                    has_catalog=not no_catalog,
                    public_url=public_url,
                    no_auth=no_auth,
                ) as running,
                Tasks() as tasks,
            ):
                rerouting = tasks.start(finish_policy_change(deployment))
                if reading:
                    works = deployment.topic(WORKS)
                    published = await publish_files(reading, cluster, works, allow_partial=allow_partial)
                    status = status_of(reading)
                if not once:
                    await log_activity(totals, verdicts)
                await _drain(totals, verdicts, running, before, rerouting)
                status |= not rerouting.result()

            # 4. Print what happened.
            outcomes = totals.totals().outcomes - before
            entries = await entries_since(deployment, ledger_starts) if outcomes.total() <= FEW_WORKS else {}
            handled = Handled(outcomes, outcomes_of(verdicts) - verdicts_before, entries, published.titles)
            await show_summary(target, deployment, handled, ReviewProgress.of(verdicts) if verdicts else None)
            if reading and outcomes[Outcome.REFUSED] and not reading.refused:
                # Only a worker knows that a valid record is too large for one of the topics.
                status |= await has_letter_from(deployment, published.offsets)
    except asyncio.CancelledError:
        if once or (reading and reading.was_cut_short):
            raise
        log.info("Stopped.")
    return 1 if reading and reading.refused else status


def _how_many(workers: str, partitions: int) -> int:
    if workers == _AUTO:
        from loky import cpu_count  # Unlike Python's own, it heeds a container's CPU limit.

        count: int = min(cpu_count(), partitions)
    elif (count := min(int(workers), partitions)) < int(workers):
        log.warning(
            "The deployment has %s, so more workers than that would have no work.",
            counted(count, "partition"),
        )
    if workers != "1":
        log.info("Starting %s.", counted(count, "worker"))
    return count


async def _prepare_lanes(deployment: Deployment, policy: Policy, totals: Totals) -> None:
    """Create the topics of empty lanes. One that has works is left deleted, as it would pass for whole."""
    topics = await existing_lanes(deployment.cluster, deployment.topology, policy.lanes)
    missing = totals.missing_from_lanes(marks_of(policy.lanes, topics))
    await set_up_lanes(deployment, policy.lanes.keys() - topics.keys() - missing.keys())
    for lane, works in missing.items():
        log.warning("%s", report.incomplete_lane(lane, works))


async def _drain(
    totals: ChangelogReader,
    verdicts: ChangelogReader | None,
    workers: Workers,
    before: Counter[str],
    rerouting: asyncio.Task[bool],
) -> None:
    def on_poll() -> None:
        done = (totals.totals().outcomes - before).total()
        progress.show(done, done + totals.lag, counted(done, "record"))

    async def watch() -> NoReturn:
        while not (health := await workers.health()).unhealthy:
            if health.has_run:
                has_run.set()
            await asyncio.sleep(1 if has_run.is_set() else _POLL_SECONDS)
        raise Failure(health.unhealthy)

    has_run = asyncio.Event()
    async with Tasks() as tasks:
        watching = tasks.start(watch())
        await has_run.wait()
        with Progress("Routing") as progress:
            while not rerouting.done():  # It goes on adding to the backlog.
                await until_drained(totals, on_poll)
            await until_drained(totals, on_poll)
        if verdicts and (await workers.health()).resolves_verdicts:
            with Progress("Resolving") as progress:
                await until_drained(
                    verdicts, lambda: progress.show(0, None, f"{verdicts.lag:,} verdicts to go")
                )
        watching.cancel()
