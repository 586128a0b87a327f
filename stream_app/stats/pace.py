"""The pace at which a server refreshes what it reads from Kafka."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Final

_REFRESH_SECONDS: Final = 1.0
_LEAST_GAP_SECONDS: Final = 0.1  # However many requests come, Kafka is asked no more often.


class Pace:
    """A round every second, and sooner when a request is waiting for one."""

    def __init__(self) -> None:
        self._asked = asyncio.Event()
        self._ended = asyncio.Condition()

    async def rounds(self) -> AsyncIterator[None]:
        """Yield whenever a round is due, without end."""
        while True:
            due = time.monotonic() + _REFRESH_SECONDS
            self._asked.clear()
            yield
            async with self._ended:
                self._ended.notify_all()
            await asyncio.sleep(_LEAST_GAP_SECONDS)
            with contextlib.suppress(TimeoutError):  # Not `wait_for`: in 3.11 it can lose a cancellation.
                async with asyncio.timeout(due - time.monotonic()):
                    await self._asked.wait()

    async def until(self, is_fresh: Callable[[], bool]) -> None:
        """Ask for a round unless this holds already, and wait until it does. There is no timeout."""
        if not is_fresh():
            self._asked.set()
            async with self._ended:
                await self._ended.wait_for(is_fresh)
