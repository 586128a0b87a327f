"""Keeps a follower current while a server answers from it."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from typing import Final, NoReturn

from stream_app.errors import Unavailable
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.stats.reader import ChangelogReader, follow
from stream_app.topology import INSTITUTIONS, VENUES, Deployment

log = logging.getLogger(__name__)

_PERIOD_SECONDS: Final = 1.0
_LEAST_GAP_SECONDS: Final = 0.1  # However many requests come, Kafka is asked no more often.


class LiveView:
    def __init__(self, deployment: Deployment, on_waiting: Callable[[Mapping[int, int]], None]) -> None:
        """`on_waiting` gets `ChangelogReader.waiting` after each refresh; nothing if that failed."""
        self._deployment, self._on_waiting = deployment, on_waiting
        self._asked = asyncio.Event()
        self._refreshed = asyncio.Condition()
        self.figures: ChangelogReader | None = None
        """None until the tables are whole."""

    async def no_older_than(self, seconds: float) -> None:
        """Asks for a refresh if that takes one, and waits for it however long Kafka is away."""
        since = time.monotonic() - seconds

        def is_fresh() -> bool:
            return self.figures is not None and (self.figures.refreshed_at or 0) >= since

        if not is_fresh():
            self._asked.set()
            async with self._refreshed:
                await self._refreshed.wait_for(is_fresh)

    async def keep_current(self) -> NoReturn:
        async with contextlib.AsyncExitStack() as stack:
            follower: ChangelogReader | None = None
            while True:
                due = time.monotonic() + _PERIOD_SECONDS
                self._asked.clear()
                try:
                    follower = follower or await stack.enter_async_context(
                        follow(self._deployment, VENUES, INSTITUTIONS)
                    )
                    await without_stray_cancellation(follower.refresh())
                except Unavailable as problem:  # The worker reports the outage, and replies show their age.
                    log.debug("The figures were not refreshed: %s", problem)
                    self._on_waiting({})
                else:
                    self.figures = follower
                    self._on_waiting(follower.waiting())
                async with self._refreshed:
                    self._refreshed.notify_all()
                await asyncio.sleep(_LEAST_GAP_SECONDS)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(
                        due - time.monotonic()
                    ):  # 3.11's `wait_for` can lose a cancel.
                        await self._asked.wait()


def age_of(figures: ChangelogReader) -> float:
    return round(time.monotonic() - (figures.refreshed_at or 0), 3)
