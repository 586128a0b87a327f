"""Keeping verdicts so that a worker accepts and refuses the same ones after a restore.

A verdict's fate follows from its bytes and its timestamp, but for two refusals. One for a work's limit of
reviewers depends on the order, so refused verdicts go last. One for a time that was ahead depends on the
clock, so such a verdict is flagged, and is restored with a timestamp under which it stays refused.
"""

from collections.abc import AsyncIterator

from stream_app.backup.file import Item
from stream_app.kafka.reading import OnProgress
from stream_app.records.refusal import Code
from stream_app.routing.stamps import MAX_AHEAD_MS, NO_TIME
from stream_app.topology import VERDICTS, Deployment
from stream_app.verdicts.log import Logged, VerdictLog
from stream_app.verdicts.verdict import read_ignoring_clock


async def verdict_items(deployment: Deployment, on_progress: OnProgress) -> AsyncIterator[Item]:
    """Yield every message of the verdicts topic. A valid one is addressed to its work's partition."""
    log = VerdictLog(deployment.topology)
    async for logged in log.read(deployment.cluster, on_progress, wait_for_transactions=True):
        yield _item(logged)
    for logged, code in log.set_aside():
        yield _item(logged, mistimed=code == Code.INVALID_FIELD)


def restored_timestamp(item: Item, now: int) -> int:
    """A verdict's own timestamp, unless that is still ahead, or could let a refused verdict in."""
    if item.mistimed:
        has_own_time = read_ignoring_clock(item.message, NO_TIME) is not None
        return 0 if has_own_time else NO_TIME
    return item.timestamp if 0 <= item.timestamp <= now + MAX_AHEAD_MS else NO_TIME


def _item(logged: Logged, *, mistimed: bool = False) -> Item:
    verdict, record = logged
    address = verdict.id.encode() if verdict else record.key
    return Item(VERDICTS, address, record.timestamp, record.message(), mistimed)
