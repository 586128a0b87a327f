"""Looking up one work. Only the worker that owns the work's partition has its ledger row."""

import asyncio
from typing import Final

import aiohttp
import msgspec
from aiokafka import TopicPartition

from stream_app.engine.agent import BatchAgent
from stream_app.engine.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.engine.status import Phase
from stream_app.engine.store import StoreFault
from stream_app.messages import partition_of
from stream_app.pipeline.ledger import decode_entry
from stream_app.stats.reader import LiveStats
from stream_app.topology import LEDGER, TOTALS, Deployment
from stream_app.web.replies import Decision, Error, Problem

# This header marks a request from another worker, which is never passed on again. It holds the id of the
# ledger's topic, because the owner's address may lead to a worker of another deployment.
ASKED_BY_PEER: Final = "Metacan-Ledger"

_FRESH_SECONDS: Final = 2.0
_PATIENCE_SECONDS: Final = 2.0
_PEER_TIMEOUT: Final = aiohttp.ClientTimeout(total=5)
_POLL_SECONDS: Final = 0.02


class Lookup:
    """Finds a work in this worker's ledger, or asks the worker that owns it."""

    def __init__(
        self, deployment: Deployment, agent: BatchAgent, live: LiveStats, peers: aiohttp.ClientSession
    ) -> None:
        self._agent, self._live, self._peers = agent, live, peers
        self._ledger = deployment.topic(LEDGER)

    async def find(self, work_id: str, asked_for_ledger: str | None) -> Decision:
        """Return where a work is now. `asked_for_ledger` is the request's `ASKED_BY_PEER` header.

        Raises `Problem`: 404 only if the work is known to be on no route, and 503 in any doubt.
        """
        if asked_for_ledger not in (None, self._ledger.id):
            raise Problem(503, "The owner's address leads to another deployment. Check its --web-host.")
        partition, status = partition_of(work_id.encode(), self._ledger.partitions), self._agent.status
        if partition in status.partitions:
            return await self._read(work_id, partition)
        if status.phase in (Phase.JOINING, Phase.RETRYING):  # The last assignment no longer holds.
            raise Problem(503, f"Partition {partition} has no known owner. {status.why_not_ready()}")
        if asked_for_ledger:
            raise Problem(503, f"Partition {partition} is moving, or its owner's --web-host leads elsewhere.")
        if url := self._agent.url_of_owner(partition):
            return await self._ask(url, work_id, partition)
        raise Problem(503, f"The owner of partition {partition} serves no HTTP.")

    async def _read(self, work_id: str, partition: int) -> Decision:
        """Read a work from our own ledger, once our checkpoint is as new as one freshly read from Kafka.

        The check is needed because a worker that was paused or cut off still takes itself for the owner.
        """
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._live.no_older_than(_FRESH_SECONDS)
                while not self._is_current(partition):
                    await asyncio.sleep(_POLL_SECONDS)
            row = self._agent.committed_row(LEDGER, partition, work_id.encode())
        except TimeoutError:
            problem = (
                self._agent.status.why_not_ready() or "Kafka has not confirmed that its rows are current."
            )
            raise Problem(503, f"The owner of partition {partition} cannot answer yet. {problem}") from None
        except StoreFault as fault:
            raise Problem(503, str(fault)) from None
        if row is None:
            raise Problem(404, f"{work_id} is unknown.")
        entry = decode_entry(row)
        if entry.version is None:
            raise Problem(404, f"{work_id} was withdrawn.")
        facts = entry.version.facts
        return Decision(work_id, facts.route, facts.reasons, entry.version.priority, entry.revision)

    def _is_current(self, partition: int) -> bool:
        stats = self._live.reader
        if stats is None or not self._agent.status.works_on(partition):
            return False
        held = self._agent.committed_row(TOTALS, partition, CHECKPOINT_KEY)
        return held is not None and all(
            offset >= stats.next_offsets.get(TopicPartition(topic, partition), 0)
            for topic, offset in decode_checkpoint(held).offsets.items()
        )

    async def _ask(self, url: str, work_id: str, partition: int) -> Decision:
        try:
            async with self._peers.get(
                f"{url.rstrip('/')}/api/works/{work_id}",
                headers={ASKED_BY_PEER: self._ledger.id},
                timeout=_PEER_TIMEOUT,
                allow_redirects=False,
            ) as response:
                body = await response.read()
            if response.status == 200:
                return msgspec.json.decode(body, type=Decision)
            error = msgspec.json.decode(body, type=Error).error
            raise Problem(404 if response.status == 404 and error.startswith(work_id) else 503, error)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
            raise Problem(503, f"The owner of partition {partition} does not answer at {url}.") from None
