"""Looking up one work. Only the worker that owns the work's partition has its ledger row."""

import asyncio
from typing import Final

import aiohttp
import msgspec
from aiokafka import TopicPartition
from yarl import URL

from stream_app.engine.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.messages import partition_of
from stream_app.routing.ledger import decode_entry
from stream_app.runtime.health import Workers
from stream_app.stats.live import LiveStats
from stream_app.topology import LEDGER, TOTALS, Locator
from stream_app.web.replies import Decision, Error, Problem

# This header marks a request from another server, which is never passed on again. It holds the id of the
# ledger's topic, because the owner's address may lead to a worker of another deployment.
ASKED_BY_PEER: Final = "Metacan-Ledger"

_FRESH_SECONDS: Final = 2.0
_PATIENCE_SECONDS: Final = 2.0
_PEER_TIMEOUT: Final = aiohttp.ClientTimeout(total=5)
_POLL_SECONDS: Final = 0.02


class Lookup:
    """Finds a work in the ledger of one of this command's workers, or asks the server of its owner."""

    def __init__(
        self, locator: Locator, workers: Workers, live: LiveStats, peers: aiohttp.ClientSession
    ) -> None:
        self._workers = workers
        self._live = live
        self._peers = peers
        self._ledger = locator.topics[locator.topology.name(LEDGER)]

    async def find(self, work_id: str, asked_for_ledger: str | None) -> Decision:
        """Return where a work is now. `asked_for_ledger` is the request's `ASKED_BY_PEER` header.

        Raises `Problem`: 404 only if the work is known to be on no route, and 503 in any doubt.
        """
        if asked_for_ledger not in (None, self._ledger.id):
            raise Problem(503, "The owner's address leads to another deployment. Check its --web-host.")
        partition = partition_of(work_id.encode(), self._ledger.partitions)
        health = await self._workers.health()
        if partition in health.partitions:
            return await self._read(work_id, partition)
        if health.owners is None:
            raise Problem(503, f"Partition {partition} has no known owner. {health.not_ready}")
        if asked_for_ledger:
            raise Problem(503, f"Partition {partition} is moving, or its owner's --web-host leads elsewhere.")
        if url := health.owners.get(partition):
            return await self._ask(URL(url), work_id, partition)
        raise Problem(503, f"The owner of partition {partition} serves no HTTP.")

    async def _read(self, work_id: str, partition: int) -> Decision:
        """Read a work from our own ledger, once our checkpoint is as new as one freshly read from Kafka.

        The check is needed because a worker that was paused or cut off still takes itself for the owner.
        """
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._live.no_older_than(_FRESH_SECONDS)
                keys = [(TOTALS, CHECKPOINT_KEY), (LEDGER, work_id.encode())]
                while not (rows := await self._workers.rows(partition, keys)) or self._is_behind(
                    partition, rows[0]
                ):
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            problem = (
                await self._workers.health()
            ).not_ready or "Kafka has not confirmed that its rows are current."
            raise Problem(503, f"The owner of partition {partition} cannot answer yet. {problem}") from None
        _, row = rows
        if row is None:
            raise Problem(404, f"{work_id} is unknown.")
        entry = decode_entry(row)
        if entry.version is None:
            raise Problem(404, f"{work_id} was withdrawn.")
        facts = entry.version.facts
        lanes = tuple(lane for lane, _ in facts.lanes)
        return Decision(work_id, facts.route, facts.reasons, entry.version.priority, entry.revision, lanes)

    def _is_behind(self, partition: int, checkpoint: bytes | None) -> bool:
        stats = self._live.reader
        return (
            stats is None
            or checkpoint is None
            or any(
                offset < stats.next_offsets.get(TopicPartition(topic, partition), 0)
                for topic, offset in decode_checkpoint(checkpoint).offsets.items()
            )
        )

    async def _ask(self, announced: URL, work_id: str, partition: int) -> Decision:
        """Ask the owner with the key that it announced. A viewer's token could end up at a wrong address."""
        url = str(announced.with_user(None))
        try:
            async with self._peers.get(
                f"{url.rstrip('/')}/api/works/{work_id}",
                headers={ASKED_BY_PEER: self._ledger.id, "Authorization": f"Bearer {announced.password}"},
                timeout=_PEER_TIMEOUT,
                allow_redirects=False,
            ) as response:
                body = await response.read()
            if response.status == 200:
                return msgspec.json.decode(body, type=Decision)
            if response.status in (401, 403):
                raise Problem(503, f"{url} is not the owner of partition {partition}. Check its --web-host.")
            error = msgspec.json.decode(body, type=Error).error
            raise Problem(404 if response.status == 404 and error.startswith(work_id) else 503, error)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
            raise Problem(503, f"The owner of partition {partition} does not answer at {url}.") from None
