"""Replaying the refused verdicts that have become valid, for instance once the guide has their question."""

from collections import Counter
from collections.abc import AsyncIterator

from stream_app.guide.topic import read_guide
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from stream_app.records.refusal import Refusal
from stream_app.routing.replay import Finding, valid_letters
from stream_app.routing.stamps import Stamp
from stream_app.routing.validate import forwarded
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
    now = deployment.clock.milliseconds()
    choices = (await read_guide(deployment)).choices

    def validate(message: Message, stamp: Stamp) -> Received:
        return Received(read_verdict(message, stamp.timestamp, now, choices), message, stamp)

    letters = valid_letters(deployment, VERDICT_DEAD_LETTER, VERDICTS, validate, findings)
    valid = [each async for each in letters]
    rows = await ballot_rows(deployment, {each.verdict.id for each in valid})
    max_row_bytes = deployment.topic(BALLOTS).max_message_bytes
    async with publisher(deployment.cluster.connection, deployment.topic(VERDICT_FORWARDING)) as sender:
        for each in valid:
            work_id = each.verdict.id
            try:
                message = forwarded(each.message, each.stamp, sender.topic.max_message_bytes, replayed=True)
                _, row = apply_verdict(each.verdict, rows.get(work_id), max_row_bytes)
            except Refusal:
                findings[Finding.REFUSED] += 1
                continue
            findings[Finding.VALID if row else Finding.SUPERSEDED] += 1
            if row:
                rows[work_id] = row
                if not dry_run:
                    await sender.publish([(work_id.encode(), message)])
                yield work_id, each.stamp
