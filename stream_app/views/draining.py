"""Waiting until the deployment's workers, this one or others, have dealt with the input."""

import asyncio
from collections.abc import Callable
from typing import Final

from stream_app.errors import Unavailable
from stream_app.views.follower import Follower

_POLL_SECONDS: Final = 0.1
_LONG_BACKLOG: Final = 10_000  # While this much is left, asking often would only slow the worker.


async def until_drained(follower: Follower, on_poll: Callable[[], None]) -> None:
    """What is in the input now, and then what that sent to other partitions. It outwaits an outage."""
    for ends_now in (follower.input_ends, follower.forwarding_ends):
        ends = None
        while ends is None or follower.left_before(ends):
            await asyncio.sleep(_POLL_SECONDS if follower.lag < _LONG_BACKLOG else 5 * _POLL_SECONDS)
            try:
                ends = ends or await ends_now()
                await follower.refresh()
            except Unavailable:
                pass  # The worker reports it.
            on_poll()
