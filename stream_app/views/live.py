"""Keeps a follower current while a server answers from it."""

import asyncio
import contextlib
import logging
import time
from typing import Final, NoReturn

from stream_app.errors import Unavailable
from stream_app.kafka.tasks import unless_asked_to_stop
from stream_app.views.follower import Follower

log = logging.getLogger(__name__)

_UNASKED_SECONDS: Final = 0.9
_LEAST_GAP_SECONDS: Final = 0.1  # However many requests come, Kafka is asked no more often.
_PATIENCE_SECONDS: Final = 0.15


class LiveView:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._asked = asyncio.Event()
        self._refreshed = asyncio.Condition()

    async def current(self) -> Follower:
        """Waits a moment for a refresh, so that a caller who has just published sees the lag."""
        asked_at = time.monotonic()
        self._asked.set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS), self._refreshed:
                await self._refreshed.wait_for(lambda: (self._follower.refreshed_at or 0) >= asked_at)
        return self._follower

    async def keep_current(self) -> NoReturn:
        while True:
            self._asked.clear()
            try:
                await unless_asked_to_stop(self._follower.refresh())
            except Unavailable as problem:  # The worker reports the outage, and replies show their age.
                log.debug("The figures were not refreshed: %s", problem)
            async with self._refreshed:
                self._refreshed.notify_all()
            await asyncio.sleep(_LEAST_GAP_SECONDS)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_UNASKED_SECONDS):  # Python 3.11's `wait_for` can lose a cancel.
                    await self._asked.wait()
