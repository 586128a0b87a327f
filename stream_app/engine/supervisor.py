"""Keeps a worker in its group, whatever goes wrong.

There is one remedy for every fault: drop the producers and the membership, join again, fence and
restore. Joining comes first, or a fenced worker would fence the partition's rightful owner.
"""

import asyncio
import logging
import time
from typing import Any, Final, NoReturn

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from stream_app.engine.member import Member, join_group
from stream_app.engine.status import Phase
from stream_app.engine.store import StoreFault
from stream_app.engine.tenure import Context, Tenure
from stream_app.engine.watching import checked_topics, watch_cluster
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.problems import Denied, explain
from stream_app.kafka.tasks import Tasks, unless_asked_to_stop

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS: Final = 0.25
_LONGEST_PAUSE_SECONDS: Final = 8.0
_HEALTHY_SECONDS: Final = 30.0  # After a membership this long, the next fault is a new one.
_MAX_SURPRISES: Final = 3


class Supervisor:
    def __init__(self, context: Context, assignor: Any) -> None:
        self._context, self._assignor = context, assignor
        self._tenure: asyncio.Task[None] | None = None
        self._surprises = 0

    async def run(self) -> NoReturn:
        """Until cancelled. Raises `Failure` for what no retry can mend."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            began = time.monotonic()
            error = await self._until_it_fails()
            if time.monotonic() - began > _HEALTHY_SECONDS:
                pause, self._surprises = _FIRST_PAUSE_SECONDS, 0
            self._take_note(_root_of(error))
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _until_it_fails(self) -> BaseException:
        """In a task of its own: a task group that fails as it is cancelled reports only the failure."""
        membership = asyncio.create_task(unless_asked_to_stop(self._be_a_member()))
        try:
            await asyncio.wait([membership])
        finally:
            membership.cancel()
            [error] = await asyncio.gather(membership, return_exceptions=True)
        assert error
        return error

    async def _be_a_member(self) -> None:
        context = self._context
        failed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        def on_assigned(member: Member, assigned: set[TopicPartition]) -> None:
            self._tenure = asyncio.create_task(hold(member, assigned))

        async def hold(member: Member, assigned: set[TopicPartition]) -> None:
            try:
                topics = await unless_asked_to_stop(checked_topics(context))
                await unless_asked_to_stop(Tenure(context, member, topics).hold(assigned))
            except Exception as error:
                if not failed.done():
                    failed.set_exception(error)

        topics = await checked_topics(context)
        joining = join_group(
            context.cluster.connection, context.layout, self._assignor, on_assigned, self._end_tenure
        )
        async with joining as member, Tasks() as tasks:
            tasks.start(member.watch())
            tasks.start(watch_cluster(context, topics))
            await failed

    async def _end_tenure(self) -> None:
        try:
            if tenure := self._tenure:
                if not tenure.cancelling():
                    tenure.cancel()
                await asyncio.wait([tenure])
        finally:
            self._context.status.phase, self._context.status.partitions = Phase.JOINING, []

    def _take_note(self, error: BaseException) -> None:
        """Raises what no retry can mend, and a denial that meets a worker which has never run."""
        status = self._context.status
        if isinstance(error, Failure) and not isinstance(error, Unavailable):
            raise error
        if not isinstance(error, Unavailable | KafkaError | OSError | StoreFault):
            # Perhaps a race inside aiokafka, which a new client cures. If it comes back, it is not.
            self._surprises += 1
            log.error("An unexpected error, which is a bug.", exc_info=error)
            if self._surprises == _MAX_SURPRISES:
                raise Failure(
                    f"Stopped by a bug, which recurred: {error!r}. Nothing is lost. Please report it."
                )
        problem = error if isinstance(error, StoreFault) else explain(error, self._context.cluster.connection)
        if isinstance(problem, Denied) and not status.has_run.is_set():
            raise problem
        log.debug("Leaving the group: %r", error)
        status.retrying(str(problem))


def _root_of(error: BaseException) -> BaseException:
    """Of errors that struck together, one that no retry can mend comes first."""
    if not isinstance(error, BaseExceptionGroup):
        return error
    roots = [_root_of(member) for member in error.exceptions]
    return min(roots, key=lambda root: not isinstance(root, Failure) or isinstance(root, Unavailable))
