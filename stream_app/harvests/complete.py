"""A complete harvest: its files list every work, so the works that they lack are withdrawn."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from typing import Final, TypeVar

from stream_app.harvests.files import FileBatch
from stream_app.harvests.rehearsal import Rehearsal
from stream_app.harvests.withdraw import withdrawal_after
from stream_app.kafka.cluster import Cluster, Offsets
from stream_app.kafka.writing import PartitionedMessage
from stream_app.routing.ledger import LedgerEntry, decode_entry
from stream_app.topology import WORKS, Topology, look_up

_T = TypeVar("_T")
_AT_ONCE: Final = 10_000
_EXAMPLES: Final = 6


@dataclass
class Comparison:
    """How the works that the files list differ from those on the routes."""

    works: int = 0
    """Those on the routes."""
    lacking: int = 0
    """Those that the files lack, which are to be withdrawn."""
    spared: int = 0
    """Those that the files lack too, but that were sent after the harvest began."""
    absent: int = 0
    """The listed works that are on no route."""
    absent_ids: list[str] = field(default_factory=list)
    """The first few of them."""


class Listing:
    """The ids in a harvest's files, in a scratch database, and the moment at which the harvest began."""

    def __init__(self, database: sqlite3.Connection, began: int, input_ends: Offsets) -> None:
        self._database = database
        self._began = began
        self._ends = {tp.partition: end for tp, end in input_ends.items()}
        database.execute("CREATE TABLE listed (id PRIMARY KEY) WITHOUT ROWID")
        database.execute("CREATE TABLE lacking (id, row)")
        self._doubt: str | None = None

    @property
    def doubt(self) -> str | None:
        """Why the files may not list all their works, if there is a cause."""
        is_empty = not self._database.execute("SELECT 1 FROM listed LIMIT 1").fetchall()
        return self._doubt or ("the files list no work" if is_empty else None)

    def add(self, batch: FileBatch) -> None:
        """Note the id of each row, even of one that is refused or held back."""
        if batch.is_truncated:
            self.doubt_because(f"{batch.source} is truncated")
        ids = []
        for raw in batch.records:
            if work_id := raw.listed_id():
                ids.append((work_id.encode(),))
            else:
                cause = "no id can be read" if raw.value or not raw.problem else raw.problem.message
                self.doubt_because(f"at {batch.source}:{raw.place}, {cause}")
        self._database.executemany("INSERT OR IGNORE INTO listed VALUES (?)", ids)

    def doubt_because(self, cause: str) -> None:
        """Note that some works may be unlisted by mistake. The first cause is kept."""
        self._doubt = self._doubt or cause

    async def compare(self, rehearsal: Rehearsal) -> Comparison:
        """Find the works to withdraw. The rehearsal must have had the harvest's own records."""
        execute = self._database.execute
        found = Comparison()
        async for work_id, row in _unhurried(rehearsal.ledger.items()):
            entry = decode_entry(row)
            found.works += entry.version is not None
            if entry.version is None or execute("SELECT 1 FROM listed WHERE id = ?", [work_id]).fetchall():
                continue
            if self._came_since(entry):
                found.spared += 1
            else:
                found.lacking += 1
                execute("INSERT INTO lacking VALUES (?, ?)", (work_id, row))
        async for (work_id,) in _unhurried(execute("SELECT id FROM listed")):
            held = rehearsal.ledger.get(work_id)
            if held is None or decode_entry(held).version is None:
                found.absent += 1
                if found.absent <= _EXAMPLES:
                    found.absent_ids.append(work_id.decode())
        return found

    async def withdrawals(self, harvest: str) -> AsyncIterator[list[PartitionedMessage]]:
        """Yield the withdrawals that `compare` found. One has no effect if its work is sent meanwhile."""
        rows = self._database.execute("SELECT * FROM lacking")
        while some := rows.fetchmany(_AT_ONCE):
            yield [withdrawal_after(work_id, decode_entry(row).stamp, harvest) for work_id, row in some]

    def _came_since(self, entry: LedgerEntry) -> bool:
        stamp = (entry.version and entry.version.source) or entry.stamp
        is_input = stamp.partition >= 0
        return stamp.timestamp > self._began or (
            is_input and stamp.offset >= self._ends.get(stamp.partition, 0)
        )


async def _unhurried(rows: Iterable[_T]) -> AsyncIterator[_T]:
    """Yield rows, and now and then let the event loop run, since `run` has a worker on it."""
    for index, row in enumerate(rows):
        yield row
        if index % _AT_ONCE == 0:
            await asyncio.sleep(0)


async def start_listing(
    cluster: Cluster, topology: Topology, database: sqlite3.Connection, began: int
) -> Listing:
    """Note where the input ends as a complete harvest begins, and return its empty listing."""
    deployment = await look_up(cluster, topology, WORKS)
    return Listing(database, began, await cluster.committed_ends(deployment.partitions(WORKS)))
