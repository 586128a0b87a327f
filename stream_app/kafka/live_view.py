"""The loop that keeps a server's view of Kafka current."""

import asyncio
import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Final, NoReturn

from stream_app.errors import Denied, Failure, Unavailable
from stream_app.kafka.tasks import without_stray_cancellation

_REFRESH_SECONDS: Final = 1.0
_LEAST_GAP_SECONDS: Final = 0.1  # However many requests come, Kafka is asked no more often.
_RETRY_SECONDS: Final = 10.0  # After a problem that is not likely to pass by itself.


class LiveView(ABC):
    """A server's copy of some data in Kafka, refreshed every second and sooner when a request waits."""

    survives: ClassVar[type[Exception]] = Failure
    """The errors after which the view tries again. Any other ends `keep_current`."""

    def __init__(self) -> None:
        self._asked = asyncio.Event()
        self._attempted = asyncio.Condition()
        self._refreshed_at = -math.inf
        self._resources = contextlib.AsyncExitStack()
        """For what stays open between refreshes. It is closed when `keep_current` ends."""
        self.problem: Exception | None = None
        """Why the latest refresh failed, if it did."""

    @abstractmethod
    async def _refresh(self) -> None:
        """Read all that is committed by now."""

    def _problem_changes(self, problem: Exception | None) -> None:  # noqa: B027
        """A hook that is called when refreshes begin to fail, fail in another way, or succeed again."""

    @property
    def age_seconds(self) -> float:
        """The time since the last successful refresh began. It is infinite before the first one."""
        return round(time.monotonic() - self._refreshed_at, 3)

    @property
    def is_loaded(self) -> bool:
        """Whether a refresh has ever succeeded."""
        return self._refreshed_at > -math.inf

    async def keep_current(self) -> NoReturn:
        """Refresh until cancelled."""
        async with self._resources:
            while True:
                began = time.monotonic()
                self._asked.clear()
                await self._attempt(began)
                async with self._attempted:
                    self._attempted.notify_all()
                is_lasting = self.problem and not is_outage(self.problem)
                await asyncio.sleep(_RETRY_SECONDS if is_lasting else _LEAST_GAP_SECONDS)
                with contextlib.suppress(TimeoutError):  # Not `wait_for`: in 3.11 it can lose a cancellation.
                    async with asyncio.timeout(began + _REFRESH_SECONDS - time.monotonic()):
                        await self._asked.wait()
        raise AssertionError

    async def catch_up(self, patience: float) -> bool:
        """Wait at most `patience` seconds for all that was committed before now. Returns whether it came."""
        now = time.monotonic()
        self._asked.set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self.until(lambda: self._refreshed_at >= now)
        return self._refreshed_at >= now

    async def until(self, condition: Callable[[], bool]) -> None:
        """Wait until a condition holds. It is checked after each refresh."""
        async with self._attempted:
            await self._attempted.wait_for(condition)

    async def _attempt(self, began: float) -> None:
        problem = None
        try:
            await without_stray_cancellation(self._refresh())
            self._refreshed_at = began
        except self.survives as error:
            problem = error
        if type(problem) is not type(self.problem):
            self._problem_changes(problem)
        self.problem = problem


def is_outage(problem: Exception) -> bool:
    """Whether Kafka only failed to answer."""
    return isinstance(problem, Unavailable) and not isinstance(problem, Denied)
