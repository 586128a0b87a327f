"""The `replay` command, which sends dead letters again."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator
from typing import Annotated, Final

from stream_app.cli.command import Option
from stream_app.cli.options import OfVerdicts, TargetOptions
from stream_app.cli.terminal import Progress, say
from stream_app.policy.lanes import existing_lanes
from stream_app.policy.model import Policy
from stream_app.policy.topic import PolicyTopic
from stream_app.routing.replay import Finding, replay_dead_letters
from stream_app.routing.stamps import Stamp
from stream_app.topology import DEAD_LETTER, FORWARDING, LEDGER, POLICY, VERDICT_TOPICS, WORKS, Deployment
from stream_app.triage.result import Route
from stream_app.triage.wording import counted
from stream_app.verdicts.replay import replay_verdicts

_RECORD_TOPICS: Final = (WORKS, FORWARDING, DEAD_LETTER, *Route, LEDGER, POLICY)


async def replay(
    *,
    dry_run: Annotated[bool, Option("List what would be sent, and send nothing.")] = False,
    verdicts: OfVerdicts = False,
    target: TargetOptions,
) -> None:
    """Send again the dead letters that have become valid. A new release or a raised limit can do that."""
    findings: Counter[Finding] = Counter()
    topics, replayed = (VERDICT_TOPICS, replay_verdicts) if verdicts else (_RECORD_TOPICS, _replay_records)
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
