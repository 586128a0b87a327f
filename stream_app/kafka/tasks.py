"""Task groups that notice aiokafka's stray cancellations.

aiokafka sometimes lets the cancellation of one of its own futures escape to its caller. A plain task
group takes that for a task that was stopped on purpose, and carries on without it.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import Any, NoReturn, TypeVar

from stream_app.errors import Unavailable

_T = TypeVar("_T")


class Tasks(asyncio.TaskGroup):
    """A task group that fails if one of its tasks ends with a stray cancellation."""

    def start(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        """Run a coroutine as a task of this group."""
        task = self.create_task(without_stray_cancellation(work))
        task.add_done_callback(lambda _: work.close())  # In case it was cancelled before it began.
        return task

    async def forever(self) -> NoReturn:
        """Wait until a task fails or the group is cancelled. End a block of endless tasks with this.

        If a task fails once the block has been left, asyncio leaves the owner marked as being cancelled.
        A stray cancellation during its clean-up would then pass for a real one, and hide the failure.
        """
        while True:
            await asyncio.Future()


@contextlib.asynccontextmanager
async def in_background(*work: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run coroutines while the block runs. If one fails, the block is interrupted with a group of errors."""
    async with Tasks() as tasks:
        started = [tasks.start(each) for each in work]
        yield
        for task in started:
            task.cancel()


async def without_stray_cancellation(work: Coroutine[Any, Any, _T]) -> _T:
    """Await a coroutine, and raise `Unavailable` in place of a cancellation that nobody asked for."""
    try:
        return await work
    except asyncio.CancelledError:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        raise Unavailable("A Kafka client gave up on a request.") from None
