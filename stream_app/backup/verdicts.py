"""Keeping verdicts so that a worker accepts and refuses the same ones after a restore.

A verdict's fate follows from its bytes and its timestamp, but for two refusals. One of a reviewer too many
depends on the order, so such verdicts go last. One for a time that was ahead depends on the clock, so such a
verdict is marked, and is restored with a timestamp under which it stays refused.
"""

import copy
from collections.abc import AsyncIterator

from stream_app.backup.file import Item
from stream_app.kafka.snapshot import OnProgress, read_to_present, whole_snapshot_of
from stream_app.records.refusal import Code, Refusal
from stream_app.routing.reading import dead_letters
from stream_app.routing.stamps import MAX_AHEAD_MS, NO_TIME, Stamp
from stream_app.topology import BALLOTS, VERDICT_DEAD_LETTER, VERDICTS, Deployment
from stream_app.verdicts.ballots import Ballots, decode_ballots
from stream_app.verdicts.verdict import MAX_REVIEWERS, valid_some_day


async def verdict_items(deployment: Deployment, on_progress: OnProgress) -> AsyncIterator[Item]:
    """Yield every message of the verdicts topic. A valid one is addressed to its work's partition."""
    mistimed = await _mistimed(deployment)
    ballots = await _ballots(deployment, {*mistimed.values()}, on_progress)
    snapshot = await whole_snapshot_of(deployment.cluster, deployment.topic(VERDICTS))
    size, last = snapshot.size, list[Item]()
    async for place, record in snapshot.read():
        verdict = valid_some_day(message := record.message(), record.timestamp)
        item = Item(VERDICTS, verdict.id.encode() if verdict else record.key, record.timestamp, message)
        try:
            if verdict and verdict.id in ballots:
                is_missing = copy.deepcopy(ballots[verdict.id]).cast(verdict)  # It may have been replayed.
                item.mistimed = (
                    is_missing and Stamp(record.timestamp, record.partition, record.offset) in mistimed
                )
        except Refusal:
            last.append(item)
        else:
            yield item
        on_progress(place, size)
    for item in last:
        yield item


def restored_timestamp(item: Item, now: int) -> int:
    """A verdict's own timestamp, unless that is still ahead, or could let a refused verdict in."""
    if item.mistimed:
        return 0 if valid_some_day(item.message, NO_TIME) else NO_TIME  # By whether it has a `time`.
    return item.timestamp if 0 <= item.timestamp <= now + MAX_AHEAD_MS else NO_TIME


async def _mistimed(deployment: Deployment) -> dict[Stamp, str]:
    """Find the dead letters that the passing of time makes valid, each with the id of its work."""
    if not deployment.has(VERDICT_DEAD_LETTER):
        return {}
    return {
        letter.stamp: verdict.id
        async for letter in dead_letters(deployment, VERDICT_DEAD_LETTER)
        if letter.code == Code.INVALID_FIELD
        and (verdict := valid_some_day(letter.original, letter.stamp.timestamp))
    }


async def _ballots(deployment: Deployment, ids: set[str], on_progress: OnProgress) -> dict[str, Ballots]:
    """The ballots of these works, and of those that may have no room for another reviewer."""
    found = {work_id: Ballots() for work_id in ids}
    if deployment.has(BALLOTS):
        async for row in read_to_present(deployment.cluster, deployment.topic(BALLOTS), {}, on_progress):
            if row.key and row.value:
                work_id, ballots = row.key.decode(), decode_ballots(row.value)
                if work_id in ids or len(ballots.each) >= MAX_REVIEWERS:
                    found[work_id] = ballots
    return found
