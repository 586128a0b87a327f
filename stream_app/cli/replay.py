"""`replay`."""

import contextlib
from collections import Counter
from typing import Annotated

from stream_app.cli.command import option
from stream_app.cli.options import TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.pipeline.replay import Finding, replay_dead_letters
from stream_app.policy.model import Policy
from stream_app.policy.topic import PolicyTopic
from stream_app.topology import TOPICS


async def replay(
    *,
    dry_run: Annotated[bool, option("dry-run", "List what would be sent, and send nothing.")] = False,
    target: TargetOptions,
) -> None:
    """Send again the dead letters that have become valid. A new release or a raised limit can do that."""
    findings: Counter[Finding] = Counter()
    async with target.existing(*TOPICS) as deployment:
        policy = await PolicyTopic(deployment).stored() or Policy()
        letters = replay_dead_letters(deployment, policy, findings, dry_run=dry_run)
        with Progress("Replaying", beside_output=True) as progress:
            async for letter in letters:
                stamp = letter.stamp
                with contextlib.suppress(BrokenPipeError):  # `| head` must not cut the replay short.
                    print(f"{letter.work_id.decode()}\tpartition {stamp.partition}\toffset {stamp.offset}")
                progress.show(findings.total(), None, counted(findings.total(), "dead letter"))

    found = "".join(f"; {findings[finding]:,} {finding}" for finding in Finding if findings[finding])
    say(f"{counted(findings.total(), 'dead letter')}{found.replace(';', ':', 1)}.")
    if dry_run or not findings[Finding.VALID]:
        say("Nothing was sent.")
    else:
        say(f"Sent {findings[Finding.VALID]:,}. A worker routes them now, or the next `run` does.")
