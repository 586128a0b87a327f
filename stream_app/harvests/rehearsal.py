"""A rehearsal: a private copy of the ledger, on which messages are decided as a worker would decide them.

It tells what a harvest would do, and what the deployment will hold once its waiting input is routed. It
writes nothing to Kafka, needs no worker, and keeps its rows on disk.
"""

import itertools
import sqlite3
import sys
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping
from functools import partial
from typing import Final, TypeVar

from stream_app.errors import Failure
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.kafka.reading import OnStep
from stream_app.kafka.writing import PartitionedMessage, partition_for
from stream_app.policy.lanes import existing_lanes
from stream_app.policy.log import stored_policy
from stream_app.policy.model import Policy
from stream_app.records.refusal import Refusal
from stream_app.routing.changes import Change, DecisionContext
from stream_app.routing.count import count_harvests
from stream_app.routing.dead_letters import Refused
from stream_app.routing.decide import decide
from stream_app.routing.harvests import HarvestTally
from stream_app.routing.migration import migrate, routed_records
from stream_app.routing.read_back import input_at
from stream_app.routing.stamps import Stamp
from stream_app.routing.validate import Arrival, admit
from stream_app.routing.waiting import Waiting, WaitingInput
from stream_app.topology import HISTORY, LEDGER, TRIAGE_TOPICS, WORKS, Deployment, Topology, look_up
from stream_app.triage.result import Route

_T = TypeVar("_T")
_AT_ONCE: Final = 100
_AFTER_ANY_OFFSET: Final = 2**62


class ScratchTable:
    """A table of bytes in a scratch database, which the stages can use in place of a worker's."""

    max_message_bytes = sys.maxsize

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database = database
        self._name = name
        database.execute(f"CREATE TABLE {name} (id PRIMARY KEY, row) WITHOUT ROWID")

    def get(self, key: bytes) -> bytes | None:
        """The value of one key, or None if there is no row."""
        found = self._database.execute(f"SELECT row FROM {self._name} WHERE id = ?", [key]).fetchone()
        return found[0] if found else None

    def get_many(self, keys: list[bytes]) -> list[bytes | None]:
        """The value of each key, or None where there is no row."""
        return list(map(self.get, keys))

    def update(self, rows: Mapping[bytes, bytes], /) -> None:
        """Write rows."""
        self._database.executemany(f"REPLACE INTO {self._name} VALUES (?, ?)", rows.items())

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield every row."""
        return self._database.execute(f"SELECT * FROM {self._name}")


class Rehearsal:
    """The tables `ledger` and `history` in a scratch database, with what was counted on them."""

    def __init__(
        self, deployment: Deployment, context: DecisionContext, database: sqlite3.Connection
    ) -> None:
        self.deployment = deployment
        self.context = context
        self.database = database
        self.ledger = ScratchTable(database, "ledger")
        self.harvests = ScratchTable(database, "harvests")
        database.execute("CREATE TABLE history (id, row)")
        self._offsets = itertools.count(_AFTER_ANY_OFFSET)

    async def try_out(self, batches: AsyncIterable[list[PartitionedMessage]]) -> None:
        """Decide on messages as if they were sent now."""
        partitions = self.deployment.topic(WORKS).partitions if self.deployment.has(WORKS) else 1

        async def as_input() -> AsyncIterator[Waiting]:
            async for batch in batches:
                for address, message in batch:
                    place = (partition_for(address, partitions), next(self._offsets))
                    yield message, Stamp(self.deployment.clock.milliseconds(), *place), False

        await self._decide(as_input())

    async def load(self, on_step: OnStep, *, with_history: bool) -> None:
        """Copy the ledger, and decide on the waiting input. Raises `Failure` if a topic was trimmed."""
        waiting = WaitingInput(self.deployment, self.database)
        await waiting.find()
        async for rows in self._rows_of(LEDGER, on_step):
            self.ledger.update(dict(rows))
        if with_history:
            async for rows in self._rows_of(HISTORY, on_step):
                self.database.executemany("INSERT INTO history VALUES (?, ?)", rows)
        for partition in waiting.unmigrated:
            async for records in routed_records(self.deployment, partition):
                with HarvestTally(self.harvests) as tally:
                    migrate(records, self.ledger, tally, self.context.now)
        await self._decide(waiting.read(partial(on_step, "waiting input")))

    async def _rows_of(self, role: str, on_step: OnStep) -> AsyncIterator[list[tuple[bytes, bytes]]]:
        name = self.deployment.topology.name(role)
        follower = Follower(name)
        records = follower.read(self.deployment.cluster, partial(on_step, role), wait_for_transactions=True)
        async for chunk in _chunked(records):
            yield [(each.key, each.value) for each in chunk if each.key and each.value]
        if any(follower.starts.values()):
            raise Failure(
                f"Kafka has deleted the oldest messages of {name}, so works may be missing from it."
            )

    async def _decide(self, messages: AsyncIterable[Waiting]) -> None:
        slices = (map(_validated, chunk) async for chunk in _chunked(messages))
        async for decisions in decide(slices, self.ledger, self.context, partial(input_at, self.deployment)):
            with HarvestTally(self.harvests) as tally:
                count_harvests(decisions, tally)
            replaced = (each.history for each in decisions if isinstance(each, Change) and each.history)
            rows = ((each.key, each.value) for each in replaced)
            self.database.executemany("INSERT INTO history VALUES (?, ?)", rows)


async def rehearse(
    cluster: Cluster,
    topology: Topology,
    database: sqlite3.Connection,
    on_step: OnStep,
    *,
    with_history: bool = False,
) -> Rehearsal:
    """Start a rehearsal from all that has been sent so far. A deployment that does not exist is empty."""
    deployment = await look_up(cluster, topology, *TRIAGE_TOPICS)
    policy = await stored_policy(cluster, topology) or Policy()

    def limit(role: str) -> int:
        return deployment.topic(role).max_message_bytes if deployment.has(role) else sys.maxsize

    context = DecisionContext(
        policy,
        now=cluster.clock.milliseconds(),
        max_row_bytes=min(limit(LEDGER), limit(HISTORY)),
        max_routed_bytes={route: limit(route) for route in Route},
        lanes=await existing_lanes(cluster, topology, policy.lanes),
    )
    rehearsal = Rehearsal(deployment, context, database)
    await rehearsal.load(on_step, with_history=with_history)
    return rehearsal


def _validated(waiting: Waiting) -> Arrival | Refused:
    message, stamp, replayed = waiting
    try:
        return admit(message, stamp, replayed=replayed)
    except Refusal as refusal:
        return Refused(message, stamp, refusal.code, refusal.message, replayed)


async def _chunked(items: AsyncIterable[_T]) -> AsyncIterator[list[_T]]:
    chunk = []
    async for item in items:
        chunk.append(item)
        if len(chunk) == _AT_ONCE:
            yield chunk
            chunk = []
    yield chunk
