"""Waiting for a condition, which tests do in place of sleeping."""

import asyncio
import inspect
import time


async def until(condition, what, seconds=60):
    """Poll `condition`, which may be async, and return its first true value.

    Fails after `seconds`, naming `what` was awaited. If that is a function, it is called only then.
    """
    began = time.monotonic()
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        waited = time.monotonic() - began
        assert waited < seconds, f"waited {seconds} s for {what() if callable(what) else what}"
        await asyncio.sleep(min(0.1 + waited / 10, 0.5))  # Most looks cost a server and the broker some CPU.
