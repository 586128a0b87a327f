"""The commands that administer a deployment: `policy show`, `policy apply` and `replay`."""

import asyncio
import contextlib
import sys
from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Annotated, Final

import typer

from stream_app.cli import report
from stream_app.cli.command import option
from stream_app.cli.options import POLICY_HELP, OfVerdicts, Target, TargetOptions, load_policy
from stream_app.cli.stand_in import work_if_nobody_does
from stream_app.cli.terminal import Progress, counted, say
from stream_app.errors import Unavailable
from stream_app.kafka.tasks import Tasks
from stream_app.pipeline.replay import Finding, replay_dead_letters
from stream_app.pipeline.stamps import Stamp
from stream_app.policy.apply import Applied, PolicyChange
from stream_app.policy.file import as_toml
from stream_app.policy.lanes import existing_lanes
from stream_app.policy.model import Policy
from stream_app.policy.preview import preview
from stream_app.policy.topic import PolicyTopic, stored_policy
from stream_app.review.replay import replay_verdicts
from stream_app.stats.reader import ChangelogReader, changelog_reader
from stream_app.topology import FORWARDING, POLICY, TRIAGE_TOPICS, VERDICT_TOPICS, Deployment
from stream_app.triage.result import Route

_UNFINISHED: Final = "Some works may still be routed by the old policy. Run the same command again to finish."


async def show(target: TargetOptions) -> None:
    """Print the deployment's policy as a commented file to start from. With no deployment, the default."""
    stored = None
    if target.has_kafka:
        async with target.cluster() as cluster:
            stored = await stored_policy(cluster, target.topology)
    policy = stored or Policy()
    sys.stdout.write(as_toml(policy))
    whose = "The deployment routes by policy" if stored else "No deployment is here, so this is the default,"
    say(f"{whose} {policy.id}.", style="dim")


async def apply(
    file: Annotated[Path, typer.Argument(help=POLICY_HELP, metavar="FILE")],
    *,
    dry_run: Annotated[bool, option("dry-run", "Print what would move, and change nothing.")] = False,
    target: TargetOptions,
) -> int:
    """Change the deployment's policy, and route the known works anew. Workers can keep running."""
    policy = load_policy(file)
    if dry_run:
        await _preview(policy, target)
        return 0
    async with target.existing(*TRIAGE_TOPICS) as deployment, changelog_reader(deployment) as totals:
        await totals.refresh()
        try:
            applied = await _apply(policy, deployment, totals, target.embedded.data_dir)
        except* (asyncio.CancelledError, Unavailable):
            say(_UNFINISHED, "yellow")
            raise
    works = totals.totals().all_works
    report.show(
        report.heading(f"Policy {policy.id} is in force: {counted(applied.sent, 'work')} sent through again"),
        report.moves(applied.moves),
        report.routes({route: getattr(works, route) for route in Route}),
        *report.lanes(totals.totals(), applied.marks),
        report.CAVEAT if works.works else None,
    )
    if applied.left_behind:
        say(
            f"The old policy still routes {counted(applied.left_behind, 'work')}: too large for "
            f"{target.topology.name(FORWARDING)}, or refused for the cause that `export dead_letter` gives. "
            "Mend that, and apply the policy again.",
            "yellow",
        )
    return 1 if applied.left_behind or totals.totals().missing_from_lanes(applied.marks) else 0


async def replay(
    *,
    dry_run: Annotated[bool, option("dry-run", "List what would be sent, and send nothing.")] = False,
    verdicts: OfVerdicts = False,
    target: TargetOptions,
) -> None:
    """Send again the dead letters that have become valid. A new release or a raised limit can do that."""
    findings: Counter[Finding] = Counter()
    topics, replayed = (VERDICT_TOPICS, replay_verdicts) if verdicts else (TRIAGE_TOPICS, _replay_records)
    async with target.existing(*topics) as deployment:
        with Progress("Replaying", beside_output=True) as progress:
            async for work_id, stamp in replayed(deployment, findings, dry_run=dry_run):
                with contextlib.suppress(BrokenPipeError):  # `| head` must not cut the replay short.
                    print(f"{work_id}\tpartition {stamp.partition}\toffset {stamp.offset}")
                progress.show(findings.total(), None, counted(findings.total(), "dead letter"))

    found = "".join(f"; {findings[finding]:,} {finding}" for finding in Finding if findings[finding])
    say(f"{counted(findings.total(), 'dead letter')}{found.replace(';', ':', 1)}.")
    if dry_run or not findings[Finding.VALID]:
        say("Nothing was sent.")
    else:
        verb = "resolves" if verdicts else "routes"
        say(f"Sent {findings[Finding.VALID]:,}. A worker {verb} them now, or the next `run` does.")


async def _replay_records(
    deployment: Deployment, findings: Counter[Finding], *, dry_run: bool
) -> AsyncIterator[tuple[str, Stamp]]:
    policy = await PolicyTopic(deployment).stored() or Policy()
    lanes = await existing_lanes(deployment.cluster, deployment.topology, policy.lanes)
    async for letter in replay_dead_letters(deployment, policy, lanes, findings, dry_run=dry_run):
        yield letter.work_id.decode(), letter.stamp


async def _preview(policy: Policy, target: Target) -> None:
    async with target.existing(*Route, POLICY) as deployment:
        stored = await PolicyTopic(deployment).stored() or Policy()
        topics = await existing_lanes(deployment.cluster, deployment.topology, policy.lanes)
        with Progress("Reading") as progress:
            changes = await preview(deployment, policy, progress.show)
    works = counted(changes.before.total(), "work")
    new = [target.topology.lane(lane).name for lane in policy.lanes if lane not in topics]
    report.show(
        report.heading(f"What policy {policy.id} would do to the {works} under policy {stored.id}"),
        *report.changes(changes, {*stored.lanes, *policy.lanes}, "Now", "Then"),
        f"It would create and fill {', '.join(new)}." if new else None,
        report.CAVEAT if changes.before else None,
    )
    say("Nothing was changed.")


async def _apply(policy: Policy, deployment: Deployment, totals: ChangelogReader, data_dir: Path) -> Applied:
    with Progress("Applying") as progress:
        async with Tasks() as tasks:
            stand_in = tasks.start(work_if_nobody_does(deployment, data_dir))
            applied = await PolicyChange(deployment, totals, policy, partial(progress.show, 0, None)).run()
            stand_in.cancel()
    return applied
