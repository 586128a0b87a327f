"""Keeps a worker in its group, whatever goes wrong.

There is one remedy for every fault: drop the producers and the membership, join again, fence and
restore. Joining comes first, or a fenced worker would fence the partition's rightful owner.
"""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any, Final, NoReturn

from aiokafka import TopicPartition

from stream_app.engine.member import Member, join_group
from stream_app.engine.resuming import START_ANEW
from stream_app.engine.status import Phase
from stream_app.engine.store import StoreFault
from stream_app.engine.tenure import Context, Tenure
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Topic
from stream_app.kafka.problems import Denied, explain
from stream_app.kafka.topics import check_topics

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS: Final = 0.25
_LONGEST_PAUSE_SECONDS: Final = 8.0
_PROBE_SECONDS: Final = 3.0


class Supervisor:
    def __init__(self, context: Context, assignor: Any) -> None:
        self._context, self._assignor = context, assignor
        self._tenure: asyncio.Task[None] | None = None

    async def run(self) -> NoReturn:
        """Until cancelled. Raises `Failure` for what no retry can mend."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            began = time.monotonic()
            try:
                await self._be_a_member()
            except Exception as error:
                self._take_note(_root_of(error))
            if time.monotonic() - began > 4 * _LONGEST_PAUSE_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _be_a_member(self) -> None:
        context = self._context
        failed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        def on_assigned(member: Member, assigned: set[TopicPartition]) -> None:
            self._tenure = asyncio.create_task(hold(member, assigned))

        async def hold(member: Member, assigned: set[TopicPartition]) -> None:
            try:
                await Tenure(context, member, await self._checked_topics()).hold(assigned)
            except Exception as error:
                if not failed.done():
                    failed.set_exception(error)

        topics = await self._checked_topics()
        async with (
            join_group(
                context.cluster.connection, context.layout, self._assignor, on_assigned, self._end_tenure
            ) as member,
            asyncio.TaskGroup() as tasks,
        ):
            tasks.create_task(member.watch())
            tasks.create_task(self._probe(topics))
            await failed

    async def _end_tenure(self) -> None:
        self._context.status.phase, self._context.status.partitions = Phase.JOINING, []
        if tenure := self._tenure:
            if not tenure.cancelling():
                tenure.cancel()
            await asyncio.wait([tenure])

    async def _checked_topics(self) -> dict[str, Topic]:
        specs = self._context.layout.specs
        topics = await self._context.cluster.topics([spec.name for spec in specs])
        for spec in specs:
            if spec.name not in topics:
                # A broker that has just started may not know it yet.
                raise Unavailable(f"Kafka has no topic {spec.name}. Was it deleted? {START_ANEW}")
        check_topics(specs, topics, topics[specs[0].name].partitions)
        return topics

    async def _probe(self, known: Mapping[str, Topic]) -> None:
        """aiokafka retries in silence, so an idle worker would not notice an outage or a changed topic."""
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            for name, topic in (await self._checked_topics()).items():
                if (topic.id, topic.partitions, topic.room) != (
                    known[name].id,
                    known[name].partitions,
                    known[name].room,
                ):
                    raise Unavailable(f"{name} has changed.")

    def _take_note(self, error: BaseException) -> None:
        """Raises what no retry can mend, and a denial that meets a worker which has never run."""
        status = self._context.status
        if isinstance(error, Failure) and not isinstance(error, Unavailable):
            raise error
        problem = error if isinstance(error, StoreFault) else explain(error, self._context.cluster.connection)
        if isinstance(problem, Denied) and not status.has_run.is_set():
            raise problem
        log.debug("Leaving the group", exc_info=error)
        status.retrying(str(problem))


def _root_of(error: BaseException) -> BaseException:
    """Of errors that struck together, one that no retry can mend comes first."""
    if not isinstance(error, BaseExceptionGroup):
        return error
    roots = [_root_of(member) for member in error.exceptions]
    return min(roots, key=lambda root: not isinstance(root, Failure) or isinstance(root, Unavailable))
