"""What a worker does with its assigned partitions: open each one, then fetch, process and commit in turn."""

import asyncio
import contextlib
import logging
import time
from collections import ChainMap, Counter
from collections.abc import Awaitable, Collection, Mapping
from typing import Final, NoReturn

from stream_app.engine.agent import BatchAgent
from stream_app.engine.batch import Batch
from stream_app.engine.group import GroupMember
from stream_app.engine.late_topics import LateTopics
from stream_app.engine.partition import Partition, open_partition
from stream_app.engine.status import Phase
from stream_app.engine.store import StoreFault
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.tasks import Tasks

log = logging.getLogger(__name__)

_MIB: Final = 2**20
_MAX_INPUT_BYTES: Final = 48 * _MIB  # Decompressed input in memory, over all of an agent's partitions.
_MAX_BATCH_BYTES: Final = 8 * _MIB
# A transaction costs about the same whatever its size. Without a gap, even a modest feed would keep the
# worker and the broker busy, and its records would be visible later.
_BATCH_GAP_SECONDS: Final = 0.1
_HANDOVER_SECONDS: Final = 2.0  # How long a commit that is under way may delay a rebalance or a stop.
_PROGRESS_SECONDS: Final = 2.0


class Assignment:
    """The partitions that one rebalance gave to this worker. Only their local stores survive the next one."""

    def __init__(
        self, agent: BatchAgent, member: GroupMember, topics: Mapping[str, TopicInfo], owned: Collection[int]
    ) -> None:
        self._agent = agent
        self._member = member
        self._late = LateTopics(agent.cluster, topics[agent.sources[0]])
        self._topics = ChainMap(dict(topics), self._late.found)
        self._owned = sorted(owned)
        self._unopened = set(owned)

    async def run(self) -> None:
        """Work on every partition, each in its own task, until cancelled or until one of them fails."""
        agent = self._agent
        agent.status.phase = Phase.RESTORING
        agent.status.partitions = self._owned
        agent.status.halted.clear()
        agent.next_offsets.clear()
        agent.folder.keep_only(self._owned)
        async with self._member.reporting(agent.next_offsets) as keep_reporting, Tasks() as tasks:
            for number in self._owned:
                tasks.start(self._work_on(number))
            for task in (keep_reporting, self._watch_progress, self._late.watch, *agent.while_assigned):
                tasks.start(task())
            if not self._owned:
                agent.status.running()
            await tasks.forever()

    async def _work_on(self, number: int) -> None:
        async with open_partition(self._agent, number, self._topics) as partition:
            self._unopened.remove(number)
            if not self._unopened:
                self._agent.status.running()
            self._member.seek(partition.next_offsets)
            while await self._handle_a_batch(partition):
                pass

    async def _watch_progress(self) -> NoReturn:
        """Tell the status which partitions have input waiting, so that it can notice one that has stalled."""
        agent = self._agent
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            ends = {}
            with contextlib.suppress(Unavailable):  # The supervisor reports an outage.
                ends = await agent.cluster.committed_ends(list(agent.next_offsets))
            positions = Counter[int]()
            for tp, offset in agent.next_offsets.items():
                positions[tp.partition] += offset
            waiting = {tp.partition for tp, end in ends.items() if end > agent.next_offsets[tp]}
            agent.status.note_waiting({number: positions[number] for number in waiting})
            agent.status.log_health()

    async def _handle_a_batch(self, partition: Partition) -> bool:
        """Fetch a batch, wait for the agent, and commit. Returns False if a bug has halted the partition."""
        max_bytes = min(_MAX_INPUT_BYTES // len(self._owned), _MAX_BATCH_BYTES)
        records, next_offsets = await self._member.fetch(partition.next_offsets, max_bytes)
        transaction = partition.new_transaction(next_offsets)
        batch = Batch(self._agent.group, records, transaction, self._late)
        del records  # So that they are freed when the agent is done, well before the commit ends.
        try:
            await self._pass_to_agent(batch)
        except (StoreFault, Failure):
            raise
        except Exception as bug:
            self._halt(partition, bug)
            return False
        await _with_grace(partition.commit(transaction))
        await asyncio.sleep(batch.fetched_at + _BATCH_GAP_SECONDS - time.monotonic())
        return True

    async def _pass_to_agent(self, batch: Batch) -> None:
        waiting = self._agent.status.with_agent_since
        waiting[batch.partition] = time.monotonic()
        try:
            await self._agent.deliver(batch, self._agent.sources[0])
            await batch.handled
        finally:
            batch.handled.cancel()
            del waiting[batch.partition]

    def _halt(self, partition: Partition, bug: Exception) -> None:
        """Stop one partition after a bug. Its records may be valid, so they are not skipped or refused."""
        at = " and ".join(f"{tp.topic} offset {offset}" for tp, offset in partition.next_offsets.items())
        message = (
            f"A bug in metacan-stream stopped partition {partition.number} at {at}: {bug!r}. "
            "Nothing is lost: a release that mends it carries on from there."
        )
        self._agent.status.halted[partition.number] = message
        log.error("%s", message, exc_info=bug)


async def _with_grace(commit: Awaitable[None]) -> None:
    """Await a commit and, if cancelled, give it a moment to finish.

    Cutting it short is safe, but the open transaction would hold readers back until the next owner's fence.
    """
    task = asyncio.ensure_future(commit)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with contextlib.suppress(Exception):
            await asyncio.wait_for(task, _HANDOVER_SECONDS)
        raise
