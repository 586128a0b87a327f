"""Sends withdrawals, which take works off their routes and out of the counts."""

from collections.abc import Sequence
from typing import Final

from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from stream_app.stats.reader import count_works
from stream_app.topology import WORKS, Deployment

_AT_ONCE: Final = 10_000
_MANY_WORKS: Final = 1_000
_LARGE_SHARE: Final = 0.05


async def reason_to_confirm(deployment: Deployment, withdrawn: int) -> str | None:
    """Say why withdrawing this many works may be a mistake. None if they are few, or a small share."""
    if withdrawn <= _MANY_WORKS:
        return None
    works = await count_works(deployment.cluster, deployment.topology)
    if works is None:
        return f"This would withdraw {withdrawn:,} works, and the total cannot be read."
    if withdrawn > works * _LARGE_SHARE:
        return f"This would withdraw {withdrawn:,} works, and the routes hold {works:,}."
    return None


async def send_withdrawals(deployment: Deployment, ids: Sequence[str]) -> None:
    """Send a tombstone for each id to the input topic. Raises `Failure`."""
    async with publisher(deployment.cluster.connection, deployment.topic(WORKS)) as sender:
        for start in range(0, len(ids), _AT_ONCE):
            keys = map(str.encode, ids[start : start + _AT_ONCE])
            await sender.publish((key, Message(key, None)) for key in keys)
