"""How the server stays responsive in a flood, and leaves the workers their share of the machine.

Each route holds a bounded number of requests, so a flood on one shuts no other out. Costly work is done one
piece at a time, and the event loop answers cheap requests in between.
"""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator
from typing import Final

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

MAX_REQUESTS: Final = 64  # In progress at once, on one route.
MAX_WAIT_SECONDS: Final = 5
MAX_DOWNLOADS: Final = 4  # Each holds a copy of its rows.

_NEVER_REFUSED: Final = ("/healthz", "/readyz")


class Busy(Exception):
    """The server has no room for a request just now."""


def bounded_routes() -> Middleware:
    """Build the middleware that refuses a request to a route that already has `MAX_REQUESTS` in progress."""
    in_progress = Counter[object]()

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        route = request.match_info.route.resource
        if in_progress[route] >= MAX_REQUESTS and request.path not in _NEVER_REFUSED:
            raise Busy
        in_progress[route] += 1
        try:
            return await handler(request)
        finally:
            in_progress[route] -= 1

    return admit


class TokenBucket:
    """A token bucket, which limits how often one client may do something."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._left = float(burst)
        self._counted_at = time.monotonic()

    def take(self) -> bool:
        """Take a token, and return whether there was one."""
        now = time.monotonic()
        self._left = min(self._left + (now - self._counted_at) * self._per_second, self._burst)
        self._counted_at = now
        is_allowed = self._left >= 1
        self._left -= is_allowed
        return is_allowed


class Throttle:
    """Runs costly work one block at a time. After each, it sleeps `idle_ratio` times its CPU time."""

    def __init__(self, idle_ratio: float) -> None:
        self._idle_ratio = idle_ratio
        self._paused_until = 0.0
        self._running = asyncio.Semaphore(1)
        self._downloads = asyncio.Semaphore(MAX_DOWNLOADS)

    @contextlib.asynccontextmanager
    async def take(self, max_wait: float | None = MAX_WAIT_SECONDS) -> AsyncIterator[None]:
        """Run a block after those that are queued. Raises `Busy` if it cannot start within `max_wait`."""
        async with _holding(self._running, max_wait):
            await asyncio.sleep(self._paused_until - time.monotonic())
            began = time.process_time()
            try:
                yield
            finally:
                self._paused_until = time.monotonic() + self._idle_ratio * (time.process_time() - began)

    def download(self) -> contextlib.AbstractAsyncContextManager[None]:
        """Hold one of the few places for a long reply. Raises `Busy` if none comes free in time."""
        return _holding(self._downloads, MAX_WAIT_SECONDS)


@contextlib.asynccontextmanager
async def _holding(places: asyncio.Semaphore, max_wait: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(max_wait):
            await places.acquire()
    except TimeoutError:
        raise Busy from None
    try:
        yield
    finally:
        places.release()
