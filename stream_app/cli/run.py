"""The `run` command, which publishes files and runs workers."""

import asyncio
import contextlib
import logging
import re
from pathlib import Path
from typing import Annotated, Final

import typer

from stream_app.cli import report
from stream_app.cli.command import Option, Setting
from stream_app.cli.harvesting import Harvest, HarvestOptions, opened_harvest
from stream_app.cli.options import POLICY_HELP, NewTopicOptions, Target, TargetOptions, load_policy
from stream_app.cli.record_files import FILES_HELP
from stream_app.cli.run_report import log_activity, show_summary
from stream_app.cli.serve import NoAuth, NoCatalog, PublicUrl, WebHost, WebPortOrNone
from stream_app.cli.terminal import Progress
from stream_app.harvests.sources import check_paths
from stream_app.routing.changes import Outcome
from stream_app.routing.read_back import has_letter_from
from stream_app.runtime import capacity
from stream_app.runtime.run import Run, prepared_run, watched
from stream_app.stats.reader import until_drained
from stream_app.topology import WORKS
from stream_app.triage.wording import counted
from stream_app.web.listening import LOOPBACK, listen
from stream_app.web.local_servers import Announcement
from stream_app.web.site import Site

log = logging.getLogger(__name__)

_AUTO: Final = "auto"
_BEHIND_PUBLISHING: Final = 10  # The niceness that the `nice` command gives.
_WORKERS_HELP: Final = (
    "Worker processes to run; auto for one a core. By default one, or with --once as many as pay off."
)


def _workers(text: str | None) -> str | None:
    if text is None:
        return None
    if not re.fullmatch(f"{_AUTO}|0*[1-9][0-9]{{0,8}}", text.lower()):
        raise typer.BadParameter(f"should be a whole number from 1, or {_AUTO}")
    return text.lower()


async def run(
    files: Annotated[list[str] | None, typer.Argument(help=FILES_HELP, metavar="FILE")] = None,
    *,
    once: Annotated[bool, Option("End when the input is drained, and print what happened.")] = False,
    options: HarvestOptions,
    policy_file: Annotated[Path | None, Setting(POLICY_HELP, name="policy")] = None,
    workers: Annotated[str | None, Setting(_WORKERS_HELP, metavar="N|auto", callback=_workers)] = None,
    web_port: WebPortOrNone = None,
    web_host: WebHost = LOOPBACK,
    public_url: PublicUrl = None,
    no_auth: NoAuth = False,
    no_catalog: NoCatalog = False,
    skip_expired: Annotated[bool, Option("Go on past input that expired before it was read.")] = False,
    target: TargetOptions,
    new_topics: NewTopicOptions,
) -> int:
    """Publish the files, if any, and run workers until stopped. A second run adds its workers to these."""
    policy = load_policy(policy_file) if policy_file else None
    if options.complete and not files:
        raise typer.BadParameter("--complete needs the files that hold every work")
    check_paths(files or (), options.encoding)
    harvest = None
    data_dir = target.embedded.data_dir
    status = 0
    try:
        async with contextlib.AsyncExitStack() as stack:
            # The port is taken first, so that a busy one is reported before Kafka is started.
            listener = None if web_port == 0 else stack.enter_context(listen(web_host, web_port))
            announced = listener and stack.enter_context(Announcement(listener, target.topology, public_url))
            cluster = await stack.enter_async_context(target.cluster())
            if announced:
                await announced.connected(cluster)
            if files:
                harvest = await stack.enter_async_context(
                    opened_harvest(files, options, cluster, target.topology)
                )
                await harvest.check_for_forgotten_files()
            this_run = await stack.enter_async_context(
                prepared_run(cluster, target.topology, policy, new_topics.partitions, new_topics.replication)
            )
            for lane, missing in this_run.incomplete_lanes.items():
                log.warning("%s", report.incomplete_lane(lane, missing))

            works = this_run.deployment.topic(WORKS)
            if workers:
                count = _as_asked(workers, works.partitions)
            else:
                count = await _that_pay_off(this_run, harvest, target) if once else 1
            if count > 1 or workers == _AUTO:
                log.info("Starting %s.", counted(count, "worker"))
            # With no core to spare, the end comes sooner if the catalog is left for later, and if publishing
            # goes first, so that the workers have a backlog and commit few, large transactions.
            is_crowded = once and count > 1 and count >= capacity.cores()
            niceness = _BEHIND_PUBLISHING if is_crowded and harvest else 0
            catalog_in = None if no_catalog else data_dir
            site = Site(listener, catalog_in, public_url, no_auth, is_crowded) if listener else None
            working = this_run.working(
                data_dir, site, count=count, skip_expired=skip_expired, niceness=niceness
            )
            async with working as running:
                if harvest:
                    await harvest.send(works)
                    status = harvest.status()
                if not once:
                    await log_activity(this_run)  # Until the command is stopped.
                async with watched(running):
                    status |= not await _drain(this_run)

            await show_summary(target, this_run, harvest)
            if harvest and this_run.handled().records[Outcome.REFUSED] and not harvest.has_refusals:
                # Only a worker knows that a valid record is too large for one of the topics.
                status |= await has_letter_from(this_run.deployment, harvest.offsets)
    except asyncio.CancelledError:
        if once or (files and (harvest is None or harvest.was_cut_short)):
            raise
        log.info("Stopped.")
    return 1 if harvest and harvest.has_refusals else status


def _as_asked(workers: str, partitions: int) -> int:
    if workers == _AUTO:
        return min(capacity.cores(), partitions)
    if int(workers) > partitions:
        log.warning(
            "The deployment has %s, so more workers than that would have no work.",
            counted(partitions, "partition"),
        )
    return min(int(workers), partitions)


async def _that_pay_off(this_run: Run, harvest: Harvest | None, target: Target) -> int:
    """Choose the number of workers for the messages that are waiting or about to be sent."""
    records = this_run.records
    backlog = records.lag + this_run.verdicts.lag + (await harvest.expected_records() if harvest else 0)
    count = capacity.workers_for(backlog, records.totals().all_works.works)
    deployment = this_run.deployment
    # More would take most of the partitions from a service that is running, only to give them back.
    if count == 1 or (records.next_offsets and await deployment.cluster.has_members(target.topology.prefix)):
        return 1
    is_embedded = target.connection is None
    room = capacity.room_for_workers(capacity.cores(), capacity.memory_limit(), beside_kafka=is_embedded)
    return min(count, room, deployment.topic(WORKS).partitions)


async def _drain(this_run: Run) -> bool:
    """Show the progress until nothing is waiting. Returns False if some works kept an old policy."""

    def show_records() -> None:
        done = this_run.handled().records.total()
        progress.show(done, done + this_run.records.lag, counted(done, "record"))

    def show_verdicts() -> None:
        progress.show(0, None, f"{this_run.verdicts.lag:,} verdicts to go")

    with Progress("Routing") as progress:
        is_all_rerouted = await this_run.until_routed(show_records)
    with Progress("Resolving") as progress:
        await until_drained(this_run.verdicts, show_verdicts)
    return is_all_rerouted
