import asyncio
import inspect
import time


async def until(condition, what, seconds=60):
    """Poll `condition`, which may be async, and return its first true value."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"waited {seconds} s for {what() if callable(what) else what}"
        await asyncio.sleep(0.1)
