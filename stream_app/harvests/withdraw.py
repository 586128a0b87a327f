"""Withdrawals, which take works off their routes and out of the counts."""

from collections.abc import Sequence
from typing import Final

from stream_app.kafka.writing import PartitionedMessage, publisher
from stream_app.messages import Message
from stream_app.routing.headers import harvesters_headers
from stream_app.routing.stamps import Stamp, placed_after
from stream_app.topology import WORKS, Deployment

MANY_WORKS: Final = 1_000

_AT_ONCE: Final = 10_000
_LARGE_SHARE: Final = 0.05


def reason_to_confirm(withdrawn: int, works: int | None) -> str | None:
    """Say why withdrawing this many of the works may be a mistake. None if they are few, or a small share."""
    if withdrawn <= MANY_WORKS:
        return None
    if works is None:
        return f"This would withdraw {withdrawn:,} works, and the total cannot be read."
    if withdrawn > works * _LARGE_SHARE:
        return f"This would withdraw {withdrawn:,} works, and the routes hold {works:,}."
    return None


async def send_withdrawals(deployment: Deployment, ids: Sequence[str], harvest: str) -> None:
    """Send a tombstone for each id to the input topic. Raises `Failure`."""
    headers = harvesters_headers((), harvest)
    async with publisher(deployment.cluster.connection, deployment.topic(WORKS)) as sender:
        for start in range(0, len(ids), _AT_ONCE):
            keys = map(str.encode, ids[start : start + _AT_ONCE])
            await sender.publish((key, Message(key, None, headers)) for key in keys)


def withdrawal_after(work_id: bytes, latest: Stamp, harvest: str) -> PartitionedMessage:
    """A withdrawal that has no effect if the work has had another message since the one stamped `latest`."""
    tombstone = Message(work_id, None, harvesters_headers((), harvest))
    if latest.partition < 0:  # A restore passed it by the input, so any message of the input is newer.
        return work_id, tombstone
    return latest.partition, placed_after(tombstone, latest)
