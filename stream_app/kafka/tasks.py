"""A task group in which no task can end unnoticed."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from stream_app.errors import Unavailable

_T = TypeVar("_T")


class Tasks(asyncio.TaskGroup):
    """aiokafka can let the cancellation of one of its own futures escape to its caller.

    A plain group takes that for a task that was stopped on purpose, and carries on without it.
    """

    def start(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        task = self.create_task(unless_asked_to_stop(work))
        task.add_done_callback(lambda _: work.close())  # In case it was cancelled before it began.
        return task


async def unless_asked_to_stop(work: Coroutine[Any, Any, _T]) -> _T:
    """Turns a cancellation that nobody requested into `Unavailable`."""
    try:
        return await work
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise Unavailable("A Kafka client gave up on a request.") from None
