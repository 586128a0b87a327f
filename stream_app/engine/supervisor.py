"""The supervisor, which keeps a worker in one agent's consumer group whatever goes wrong.

Every fault has the same remedy: close the producers, leave the group, join it again, fence and restore.
Joining comes before fencing, or a worker that has been replaced would fence the rightful owner.
"""

import asyncio
import logging
import time
from collections.abc import Mapping
from functools import partial
from typing import Final, NoReturn

from aiokafka.errors import KafkaError

from stream_app.engine.agent import BatchAgent
from stream_app.engine.assignment import Assignment
from stream_app.engine.checkpoint import START_ANEW
from stream_app.engine.group import GroupMember, join_group
from stream_app.engine.status import Phase
from stream_app.engine.store import OutOfFiles, StoreFault
from stream_app.errors import Denied, Failure, Unavailable
from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.connection import explain_error
from stream_app.kafka.polling import poll
from stream_app.kafka.tasks import Tasks, without_stray_cancellation
from stream_app.kafka.topics import PROPAGATION_SECONDS, check_topics

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS: Final = 0.25
_LONGEST_PAUSE_SECONDS: Final = 8.0
_HEALTHY_SECONDS: Final = 30.0  # After a membership this long, the next fault counts as a new one.
_MAX_UNEXPECTED_ERRORS: Final = 3
_PROBE_SECONDS: Final = 3.0
_JOIN_SECONDS: Final = 30.0


class Supervisor:
    """The loop that joins one agent's consumer group, and joins it again after each fault, with backoff."""

    def __init__(self, agent: BatchAgent) -> None:
        self._agent = agent
        self._status = agent.status
        self._assignment: asyncio.Task[None] | None = None
        self._unexpected_errors = 0

    async def run(self) -> NoReturn:
        """Run until cancelled. Raises `Failure` if no retry can help."""
        pause = _FIRST_PAUSE_SECONDS
        with self._agent.folder.claimed():
            while True:
                began = time.monotonic()
                error = await self._run_until_error()
                if time.monotonic() - began > _HEALTHY_SECONDS:
                    pause = _FIRST_PAUSE_SECONDS
                    self._unexpected_errors = 0
                self._report_or_raise(_most_serious(error))
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _run_until_error(self) -> BaseException:
        # In a task of its own, because a task group that fails while it is cancelled loses the cancellation.
        membership = asyncio.create_task(without_stray_cancellation(self._be_a_member()))
        try:
            await asyncio.wait([membership])
        finally:
            membership.cancel()
            [error] = await asyncio.gather(membership, return_exceptions=True)
        assert error
        return error

    async def _be_a_member(self) -> None:
        failed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        def on_assigned(member: GroupMember, partitions: set[int]) -> None:
            self._assignment = asyncio.create_task(run_assignment(member, partitions))

        async def run_assignment(member: GroupMember, partitions: set[int]) -> None:
            try:
                topics = await without_stray_cancellation(self._checked_topics())
                await without_stray_cancellation(Assignment(self._agent, member, topics, partitions).run())
            except Exception as error:
                if not failed.done():
                    failed.set_exception(error)

        topics = await self._checked_topics()
        async with join_group(self._agent, on_assigned, self._end_assignment) as member, Tasks() as tasks:
            tasks.start(member.watch())
            tasks.start(self._watch_cluster(topics))
            await failed

    async def _end_assignment(self) -> None:
        try:
            assignment = self._assignment
            if assignment:
                if not assignment.cancelling():
                    assignment.cancel()
                await asyncio.wait([assignment])
        finally:
            self._status.phase = Phase.JOINING
            self._status.partitions = []

    async def _checked_topics(self) -> dict[str, TopicInfo]:
        """Describe the agent's topics. Raises `Failure` if one is gone, or its settings would lose data."""
        specs = self._agent.specs
        names = {spec.name for spec in specs}
        describe = partial(self._agent.cluster.topics, names)
        topics = await poll(describe, until=names.issubset, seconds=PROPAGATION_SECONDS, interval=0.5)
        for spec in specs:
            if spec.name not in topics:
                advice = "Start the worker again, and it is made anew." if spec.replaceable else START_ANEW
                raise Failure(f"{spec.name} was deleted. {advice}")
        check_topics(specs, topics)
        return topics

    async def _watch_cluster(self, known: Mapping[str, TopicInfo]) -> NoReturn:
        """Raise at an outage, at a changed topic, or if the group never admits this worker.

        aiokafka retries in silence, so without these probes an idle worker would notice none of them.
        """
        status = self._status
        was_member_at = time.monotonic()
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            topics = await self._checked_topics()
            for name, topic in topics.items():
                if topic.has_changed_since(known[name]):
                    raise Unavailable(f"{name} has changed.")
            owned = [(name, number) for name in self._agent.sources for number in status.partitions]
            status.note_leaderless(
                [f"{name} partition {n}" for name, n in owned if n in topics[name].leaderless]
            )
            if status.phase in (Phase.RESTORING, Phase.RUNNING):
                was_member_at = time.monotonic()
            elif time.monotonic() - was_member_at > _JOIN_SECONDS:
                raise Unavailable(
                    f"Kafka has no coordinator for the group {self._agent.group}. With fewer than three "
                    "brokers, lower their offsets.topic.replication.factor."
                )

    def _report_or_raise(self, error: BaseException) -> None:
        """Record an error that is worth a retry, and raise any other.

        A missing ACL or too low a limit on open files is retried only once the agent has run.
        """
        if _is_fatal(error):
            raise error
        if not isinstance(error, Unavailable | KafkaError | OSError | StoreFault):
            # It may be a race inside aiokafka, which a new client cures. If it keeps coming back, it is not.
            self._unexpected_errors += 1
            log.error("An unexpected error, which is a bug.", exc_info=error)
            if self._unexpected_errors == _MAX_UNEXPECTED_ERRORS:
                raise Failure(
                    f"Stopped by a bug, which recurred: {error!r}. Nothing is lost. Please report it."
                )
        connection = self._agent.cluster.connection
        problem = error if isinstance(error, StoreFault) else explain_error(error, connection)
        if isinstance(problem, Denied | OutOfFiles) and not self._status.has_run:
            raise Failure(str(problem))
        log.debug("Leaving the group: %r", error)
        self._status.retrying(str(problem))


def _is_fatal(error: BaseException) -> bool:
    return isinstance(error, Failure) and not isinstance(error, Unavailable)


def _most_serious(error: BaseException) -> BaseException:
    """Of several errors that struck together, a fatal one if there is any, and otherwise the first."""
    if not isinstance(error, BaseExceptionGroup):
        return error
    return max(map(_most_serious, error.exceptions), key=_is_fatal)
