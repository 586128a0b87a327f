"""Replaying the refused verdicts that have become valid, for instance once a release knows a new label."""

from collections import Counter
from collections.abc import AsyncIterator

from stream_app.kafka.writing import publisher
from stream_app.messages import size_of
from stream_app.records.refusal import Refusal
from stream_app.routing.dead_letters import check_fits
from stream_app.routing.decide import Outcome
from stream_app.routing.read_back import dead_letters
from stream_app.routing.replay import Finding, original_of
from stream_app.routing.stamps import Stamp, stamped
from stream_app.topology import BALLOTS, VERDICT_DEAD_LETTER, VERDICT_FORWARDING, VERDICTS, Deployment
from stream_app.verdicts.results import ballot_rows
from stream_app.verdicts.stages import Received, apply_verdict
from stream_app.verdicts.verdict import read_verdict


async def replay_verdicts(
    deployment: Deployment, findings: Counter[Finding], *, dry_run: bool
) -> AsyncIterator[tuple[str, Stamp]]:
    """Send each letter that would now change a ballot, and yield its work and its stamp.

    It goes to the forwarding topic under its original stamp, so it keeps its time and undoes no correction.
    `findings` counts every letter.
    """
    valid = [each async for each in _valid_letters(deployment, findings)]
    rows = await ballot_rows(deployment, {each.verdict.id for each in valid})
    async with publisher(deployment.cluster.connection, deployment.topic(VERDICT_FORWARDING)) as sender:
        for each in valid:
            work_id = each.verdict.id
            message = stamped(each.message, each.stamp, replayed=True)
            try:
                check_fits(size_of(message), sender.topic.max_message_bytes, "forwarding")
                limit = deployment.topic(BALLOTS).max_message_bytes
                result, row = apply_verdict(each.verdict, rows.get(work_id), limit)
            except Refusal:
                findings[Finding.REFUSED] += 1
                continue
            findings[Finding.VALID if result.outcome is Outcome.NEW else Finding.SUPERSEDED] += 1
            if row:
                rows[work_id] = row
                if not dry_run:
                    await sender.publish([(work_id.encode(), message)])
                yield work_id, each.stamp


async def _valid_letters(deployment: Deployment, findings: Counter[Finding]) -> AsyncIterator[Received]:
    now = deployment.clock.milliseconds()
    async for letter in dead_letters(deployment, VERDICT_DEAD_LETTER):
        original = await original_of(letter, deployment, VERDICTS)
        if original is None:
            findings[Finding.GONE] += 1
            continue
        try:
            verdict = read_verdict(original, letter.stamp.timestamp, now)
        except Refusal:
            findings[Finding.REFUSED] += 1
        else:
            yield Received(verdict, original, letter.stamp)
