"""`replay`."""

import contextlib
from collections import Counter
from typing import Annotated

from stream_app.cli.command import option
from stream_app.cli.options import TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.kafka.policy_log import PolicyLog
from stream_app.kafka.publishing import publisher
from stream_app.pipeline.messages import FORWARDING, stamped
from stream_app.triage.policy import Policy
from stream_app.views.replaying import Verdict, replayable


async def replay(
    *,
    dry_run: Annotated[bool, option("dry-run", "List what would be sent, and send nothing.")] = False,
    target: TargetOptions,
) -> None:
    """Send again the dead letters that have become valid. A new release or a raised limit can do that."""
    names = target.names
    verdicts: Counter[Verdict] = Counter()
    async with (
        target.existing(names.input, names.policy, *names.of) as deployment,
        publisher(deployment.cluster.connection, deployment.topic(FORWARDING)) as sender,
    ):
        policy = await PolicyLog(deployment).stored() or Policy()
        with Progress("Replaying", beside_output=True) as progress:
            async for letter in replayable(deployment, policy, verdicts):
                if not dry_run:
                    await sender.publish(
                        [(letter.work_id, stamped(letter.message, letter.stamp, replayed=True))]
                    )
                stamp = letter.stamp
                with contextlib.suppress(BrokenPipeError):  # `| head` must not cut the replay short.
                    print(f"{letter.work_id.decode()}\tpartition {stamp.partition}\toffset {stamp.offset}")
                progress.show(verdicts.total(), None, counted(verdicts.total(), "dead letter"))

    found = "".join(f"; {verdicts[verdict]:,} {verdict}" for verdict in Verdict if verdicts[verdict])
    say(f"{counted(verdicts.total(), 'dead letter')}{found.replace(';', ':', 1)}.")
    if dry_run or not verdicts[Verdict.VALID]:
        say("Nothing was sent.")
    else:
        say(f"Sent {verdicts[Verdict.VALID]:,}. A worker routes them now, or the next `run` does.")
