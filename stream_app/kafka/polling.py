"""Waiting for a change that can only be found by asking again."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

_T = TypeVar("_T")


async def poll(
    ask: Callable[[], Awaitable[_T]], *, until: Callable[[_T], bool], seconds: float, interval: float = 0.05
) -> _T:
    """Call `ask` until `until` accepts its answer, or `seconds` have passed. Returns the last answer."""
    deadline = time.monotonic() + seconds
    while not until(answer := await ask()) and time.monotonic() < deadline:
        await asyncio.sleep(interval)
    return answer
