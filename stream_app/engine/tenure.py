"""What a worker does with one assignment: open each partition, then fetch, process and commit."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Final, Protocol

from aiokafka import TopicPartition

from stream_app.engine.batch import Batch, Transaction
from stream_app.engine.folder import StateFolder
from stream_app.engine.layout import Layout
from stream_app.engine.member import Member
from stream_app.engine.partition import Partition, open_partition
from stream_app.engine.status import Phase, Status
from stream_app.engine.store import StoreFault
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster, Offsets, Topic
from stream_app.kafka.tasks import Tasks

log = logging.getLogger(__name__)

_MIB: Final = 2**20
_BYTES_IN_HAND: Final = 48 * _MIB  # Decompressed input, over all partitions.
_MAX_BATCH_BYTES: Final = 8 * _MIB
# Under a steady feed, back-to-back transactions would fill the worker and the broker, and so come later.
_BATCH_GAP_SECONDS: Final = 0.1
_HANDOVER_SECONDS: Final = 2.0  # How long a commit under way may delay a rebalance or a stop.
_TRIM_SECONDS: Final = 10.0


class Agents(Protocol):
    """The Faust side, as the engine sees it."""

    async def assign(self, partitions: set[TopicPartition]) -> None: ...
    async def deliver(self, batch: Batch) -> None: ...


@dataclass(frozen=True)
class Context:
    """What stays the same from one assignment to the next."""

    cluster: Cluster
    layout: Layout
    folder: StateFolder
    agents: Agents
    status: Status
    skip_expired: bool


class Tenure:
    """Runs until it is cancelled or fails. Nothing of it is used again, except the stores."""

    def __init__(self, context: Context, member: Member, topics: Mapping[str, Topic]) -> None:
        self._context, self._member, self._topics = context, member, topics
        self._open: dict[int, Partition] = {}

    async def hold(self, assigned: set[TopicPartition]) -> None:
        context, status = self._context, self._context.status
        status.partitions = sorted({tp.partition for tp in assigned})
        status.phase = Phase.RESTORING
        status.halted.clear()
        context.folder.keep_only(status.partitions)
        await context.agents.assign(assigned)
        group_offsets = self._member.group_offsets(self._next_offsets)
        try:
            async with Tasks() as tasks:
                for number in status.partitions:
                    tasks.start(self._serve(number))
                tasks.start(group_offsets.keep_telling())
                self._report_once_all_are_open()
                await self._trim_from_time_to_time()
        finally:
            await group_offsets.tell_the_rest()

    def _next_offsets(self) -> Offsets:
        return {tp: at for partition in self._open.values() for tp, at in partition.next_offsets.items()}

    async def _serve(self, number: int) -> None:
        context = self._context
        store, skip_expired = context.folder.stores[number], context.skip_expired
        async with open_partition(
            number, context.cluster, context.layout, self._topics, store, skip_expired=skip_expired
        ) as partition:
            self._open[number] = partition
            self._report_once_all_are_open()
            self._member.intake.start_at(partition.next_offsets)
            while await self._take_a_batch(partition):
                pass

    async def _take_a_batch(self, partition: Partition) -> bool:
        """Returns False if the partition has halted."""
        budget = min(_BYTES_IN_HAND // len(self._context.status.partitions), _MAX_BATCH_BYTES)
        records, next_offsets = await self._member.intake.batch(partition.next_offsets, budget)
        batch = Batch(partition.number, records, partition.store, self._topics)
        del records  # The agent frees them, well before the commit ends.
        try:
            transaction = await self._process(batch)
        except (StoreFault, Failure):
            raise
        except Exception as bug:
            self._halt(partition, bug)
            return False
        await _with_grace(partition.commit(transaction, next_offsets))
        await asyncio.sleep(batch.fetched_at + _BATCH_GAP_SECONDS - time.monotonic())
        return True

    async def _process(self, batch: Batch) -> Transaction:
        waiting = self._context.status.with_agent_since
        waiting[batch.partition] = time.monotonic()
        try:
            await self._context.agents.deliver(batch)
            return await batch.result
        finally:
            batch.result.cancel()
            del waiting[batch.partition]

    def _halt(self, partition: Partition, bug: Exception) -> None:
        """Skipping the batch would lose records, and refusing it would blame them for our mistake."""
        at = " and ".join(f"{tp.topic} offset {offset}" for tp, offset in partition.next_offsets.items())
        message = (
            f"A bug in metacan-stream stopped partition {partition.number} at {at}: {bug!r}. "
            "Nothing is lost: a release that mends it carries on from there."
        )
        self._context.status.halted[partition.number] = message
        log.error("%s", message, exc_info=bug)

    def _report_once_all_are_open(self) -> None:
        if len(self._open) == len(self._context.status.partitions):
            self._context.status.running()

    async def _trim_from_time_to_time(self) -> None:
        cluster, topic = self._context.cluster, self._context.layout.trimmed
        trimmed: dict[TopicPartition, int] = {}
        warned = False
        while True:
            await asyncio.sleep(_TRIM_SECONDS)
            read = self._next_offsets()
            due = {tp: at for tp, at in read.items() if tp.topic == topic and at > trimmed.get(tp, 0)}
            try:
                if due:
                    await cluster.trim(due)
                trimmed |= due
            except Unavailable as problem:
                if not warned:
                    log.warning("%s is not being trimmed, which only costs disk. %s", topic, problem)
                warned = True


async def _with_grace(commit: Awaitable[None]) -> None:
    """Cutting a commit short is safe, but it would hold readers back until the next owner's fence."""
    task = asyncio.ensure_future(commit)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(task, _HANDOVER_SECONDS)
        raise
