"""The `policy` commands, which print and change a deployment's policy."""

import sys
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Annotated, Final

import typer

from stream_app.cli import report
from stream_app.cli.command import Option, if_interrupted
from stream_app.cli.filters import warn_if_half_applied
from stream_app.cli.options import POLICY_HELP, Target, TargetOptions, load_policy
from stream_app.cli.terminal import Progress, say
from stream_app.policy.adopting import policy_in_force
from stream_app.policy.apply import PolicyChange, preview, store_policy
from stream_app.policy.file import as_toml
from stream_app.policy.lanes import check_keeps_lanes, existing_lanes
from stream_app.policy.log import stored_policy
from stream_app.policy.model import Policy
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.temporary_worker import worker_if_none
from stream_app.stats.reader import changelog_reader
from stream_app.topology import HARVESTS, HISTORY, POLICY, TRIAGE_TOPICS, with_topics
from stream_app.triage.result import Route
from stream_app.triage.wording import counted

_ROUTING_TOPICS: Final = [role for role in TRIAGE_TOPICS if role not in (POLICY, HARVESTS, HISTORY)]
_UNFINISHED: Final = (
    "Some works may still be routed by the old policy. Run the same command again to finish, "
    "or else the next `run` does."
)


async def show(target: TargetOptions) -> None:
    """Print the deployment's policy as a commented file to start from. With no deployment, the default."""
    stored = None
    if target.has_kafka:
        async with target.cluster() as cluster:
            stored = await policy_in_force(cluster, target.topology)
            await warn_if_half_applied(cluster, target.topology)
    policy = stored or Policy()
    sys.stdout.write(as_toml(policy))
    whose = "The deployment routes by policy" if stored else "No deployment is here, so this is the default,"
    say(f"{whose} {policy.id}.", style="dim")


async def apply(
    file: Annotated[Path, typer.Argument(help=POLICY_HELP, metavar="FILE")],
    *,
    dry_run: Annotated[bool, Option("Print what would move, and change nothing.")] = False,
    remove_lane: Annotated[
        list[str] | None, Option("Remove this lane, which the file lacks.", metavar="NAME")
    ] = None,
    target: TargetOptions,
) -> int:
    """Change the deployment's policy, and route the known works anew. Workers can keep running."""
    policy = load_policy(file)
    removed = {*(remove_lane or ())}
    if both := removed & policy.lanes.keys():
        raise typer.BadParameter(f"{file} has the lane {min(both)}, so --remove-lane cannot remove it")
    if dry_run:
        await _preview(policy, removed, target)
        return 0
    async with target.existing(*_ROUTING_TOPICS) as found, changelog_reader(found) as totals:
        deployment = await with_topics(found, POLICY)  # It may have been lost.
        deployment = await with_topics(deployment, HARVESTS, HISTORY)  # Format 1 had neither.
        await totals.refresh()
        stored = await PolicyTopic(deployment).stored()
        check_keeps_lanes(policy, stored.lanes if stored else totals.totals().lanes({}), removed)
        if stored is None:  # Without a policy, a worker would fail at the first input that is waiting.
            await store_policy(deployment, policy)
        with if_interrupted(_UNFINISHED), Progress("Applying") as progress:
            async with worker_if_none(deployment, target.embedded.data_dir):
                change = PolicyChange(deployment, totals, policy, partial(progress.show, 0, None))
                applied = await change.run()
    works = totals.totals().all_works
    report.show(
        report.heading(f"Policy {policy.id} is in force: {counted(applied.sent, 'work')} sent through again"),
        report.moves(applied.moves),
        report.routes({route: getattr(works, route) for route in Route}),
        *report.lanes(totals.totals(), applied.lane_ids),
        report.CAVEAT if works.works else None,
    )
    if applied.left_behind:
        say(applied.what_is_left(target.topology), "yellow")
    return 1 if applied.left_behind or totals.totals().missing_from_lanes(applied.lane_ids) else 0


async def _preview(policy: Policy, removed: Collection[str], target: Target) -> None:
    async with target.existing(*Route) as deployment:
        stored = await stored_policy(deployment.cluster, deployment.topology)
        topics = await existing_lanes(deployment.cluster, deployment.topology, policy.lanes)
        with Progress("Reading") as progress:
            changes = await preview(deployment, policy, progress.show_step)
    works = counted(changes.before.total(), "work")
    new = [target.topology.lane(lane).name for lane in policy.lanes if lane not in topics]
    lanes = stored.lanes if stored else changes.stay + changes.leave
    under = f" under policy {stored.id}" if stored else ""
    report.show(
        report.heading(f"What policy {policy.id} would do to the {works}{under}"),
        *report.changes(changes, {*lanes, *policy.lanes}, "Now", "Then"),
        f"It would create and fill {', '.join(new)}." if new else None,
        report.CAVEAT if changes.before else None,
    )
    check_keeps_lanes(policy, lanes, removed)
    say("Nothing was changed.")
