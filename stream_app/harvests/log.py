"""The harvest log: what commands know of harvests, and workers cannot derive from the input.

It has each file that was taken, and the counts that a restore brought.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Final

import msgspec

from stream_app.errors import Denied, Failure
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.kafka.topics import NotCreated
from stream_app.kafka.writing import Publisher, publisher
from stream_app.messages import Message
from stream_app.stats.harvest_rows import Share
from stream_app.topology import HARVEST_LOG, Deployment, Topology, with_topics


class TakenFile(msgspec.Struct, tag="file", frozen=True, omit_defaults=True):
    """A file whose records were sent, or that a user has marked as taken."""

    sha256: str
    name: str
    harvest: str
    time: int  # In milliseconds since 1970.
    records: int = 0
    is_alias: bool = False
    """Whether its content is another entry's, packed or unpacked. Reports leave those out."""
    damage: str | None = None
    """Why it could not be read to its end."""
    encoding: str | None = None
    """What `--encoding` named for a file with `damage`. Another one may read more of it."""


class RestoredCounts(msgspec.Struct, tag="counts", frozen=True):
    """A harvest's counts for one day, as a backup had them."""

    harvest: str
    day: str
    share: Share


class AllKnown(msgspec.Struct, tag="all_known", frozen=True):
    """Says that no file is missing from the log. Releases with format 1 took files, and remembered none."""


LogEntry = TakenFile | RestoredCounts | AllKnown

_decode: Final = msgspec.json.Decoder(LogEntry).decode


def as_message(entry: LogEntry) -> Message:
    """Encode an entry. A file's key is its digest, by which `backup` notices that it was lost."""
    return Message(
        entry.sha256.encode() if isinstance(entry, TakenFile) else None, msgspec.json.encode(entry)
    )


class LogWriter:
    """Appends to the log, and creates it if need be. A client that may only publish gets a `refusal`."""

    def __init__(self, deployment: Deployment) -> None:
        """The deployment must have its input topic."""
        self._deployment = deployment
        self._resources = contextlib.AsyncExitStack()
        self._sender: Publisher | None = None
        self.refusal: Failure | None = None

    async def append(self, entries: Sequence[LogEntry]) -> None:
        """Write entries, and wait until Kafka has them."""
        if not entries or self.refusal:
            return
        try:
            if self._sender is None:
                deployment = await with_topics(self._deployment, HARVEST_LOG)
                opening = publisher(deployment.cluster.connection, deployment.topic(HARVEST_LOG))
                self._sender = await self._resources.enter_async_context(opening)
            await self._sender.publish((None, as_message(entry)) for entry in entries)
        except (Denied, NotCreated) as refusal:
            self.refusal = refusal

    async def aclose(self) -> None:
        """Close the producer, if one was opened."""
        await self._resources.aclose()


class HarvestLog:
    """What the log said at the last refresh. A missing topic is an empty log."""

    def __init__(self, topology: Topology) -> None:
        self._follower = Follower(topology.name(HARVEST_LOG), self._clear)
        self._clear()

    def _clear(self) -> None:
        self.taken: dict[str, TakenFile] = {}
        """The latest entry for each digest."""
        self.files: defaultdict[str, dict[str, TakenFile]] = defaultdict(dict)
        """The files of each harvest, by digest."""
        self.in_order: dict[int, TakenFile] = {}
        """The same files, by offset."""
        self._restored: dict[int, RestoredCounts] = {}  # By offset, as a record can be read twice.
        self.knows_all_files = False

    @property
    def restored(self) -> Iterable[RestoredCounts]:
        """The counts that restores have brought. Several can be of one harvest and day."""
        return self._restored.values()

    async def refresh(self, cluster: Cluster) -> bool:
        """Read what is new, and return whether anything is."""
        before = dict(self._follower.positions)
        async for record in self._follower.read(cluster):
            with contextlib.suppress(ValueError, RecursionError):  # No command wrote it.
                self.add(_decode(record.value or b""), record.offset)
        return self._follower.positions != before

    def add(self, entry: LogEntry, offset: int = -1) -> None:
        """Take in an entry. This writes nothing."""
        match entry:
            case TakenFile():
                self.taken[entry.sha256] = entry
                if not entry.is_alias:
                    self.files[entry.harvest][entry.sha256] = self.in_order[offset] = entry
            case RestoredCounts():
                self._restored[offset] = entry
            case AllKnown():
                self.knows_all_files = True
