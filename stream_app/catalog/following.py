"""Following the routed topics: catching the catalog up, and rebuilding it when that cannot be done."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final, TypeVar

from stream_app.catalog.additions import ADDITIONS
from stream_app.catalog.indexing import Indexer
from stream_app.catalog.snapshot import Snapshot
from stream_app.catalog.store import CatalogFolder, Missing, State, TopicOffsets, check_sqlite, read_state
from stream_app.errors import Denied
from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.reading import OnProgress, Reader, Span, reader, unreported
from stream_app.messages import KafkaRecord
from stream_app.topology import ABSTRACTS, Topology
from stream_app.triage.result import Route

log = logging.getLogger(__name__)

_STEP_MESSAGES: Final = 1000  # A query waits for one step at most.
_STEP_BYTES: Final = 8 * 2**20
_COMMIT_MESSAGES: Final = 25_000  # Each commit writes much of the index of ids again.
_NOTE_SECONDS: Final = 3600  # How often an idle catalog notes that it has missed nothing.
_LOOK_SECONDS: Final = 5  # How often an idle one asks whether its topics are still the same.
_RETRIES: Final = 2

_T = TypeVar("_T")


@dataclass(frozen=True)
class _KafkaOffsets:
    """Kafka's state at one moment: the followed topics that exist, with their start and end offsets."""

    time: float
    topics: Mapping[str, TopicInfo]
    starts: Offsets
    ends: Offsets
    denied: Collection[str]
    """The topics that we may not look at. Another user of the catalog may have read them."""

    def positions(self, state: State | None) -> Offsets:
        """Where a catalog of these topics has to read next."""
        sources = state.sources if state else {}
        return {
            tp: sources[tp.topic].positions[tp.partition] if tp.topic in sources else start
            for tp, start in self.starts.items()
        }

    def listed(self, offsets: Offsets, topic: str) -> list[int]:
        """One topic's offsets, by partition."""
        return [offsets[tp] for tp in self.topics[topic].all_partitions]

    def outdated(self, state: State) -> set[str]:
        """The topics from which Kafka may have dropped a tombstone that a catalog has not read."""
        positions = self.positions(state)
        behind = {tp.topic for tp, end in self.ends.items() if positions[tp] < end}
        age = abs(self.time - state.read_at)
        return {name for name in behind & state.sources.keys() if age > self.topics[name].tombstone_seconds}


class Catalog:
    """One process's handle on a catalog, which other processes may be using too."""

    def __init__(self, cluster: Cluster, sources: Mapping[str, str], folder: Path, idle_ratio: float) -> None:
        self._cluster = cluster
        self._sources = sources
        self._idle_ratio = idle_ratio
        self._reading = contextlib.AsyncExitStack()
        self._reader: tuple[set[str], Reader] | None = None  # With the ids of its topics.
        self._reached: _KafkaOffsets | None = None  # By this process's last catch-up.
        self._denied: dict[str, Denied] = {}  # By role.
        self.store = CatalogFolder(folder)

    async def catch_up(self, on_progress: OnProgress) -> None:
        """Index all that was committed before this call, or wait for another process that is doing so.

        A catalog that turns out to be damaged is built anew.
        """
        await _retried_if_missing(partial(self._catch_up, on_progress))

    async def _catch_up(self, on_progress: OnProgress) -> None:
        last = self._reached
        self._reached = None  # After a failure, nothing is taken for granted.
        is_recent = last is not None and 0 <= self._cluster.clock.seconds() - last.time < _LOOK_SECONDS
        if last and is_recent and await self._cluster.written_ends(last.ends) == last.ends:
            self._reached = last  # This keeps an idle server to one request a second.
            return
        state, kafka = await self._compare()
        if not _is_current(state, kafka):
            async with self.store.locked(partial(self._report_waiting, kafka, on_progress)):
                if await self._stored() != state:
                    state, kafka = await self._compare()
                await self._advance(state, kafka, on_progress)
        self._reached = kafka

    @contextlib.asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Snapshot]:
        """Read the catalog as it is now. Raises `Missing` if it is not built, or turns out to be damaged."""
        try:
            async with self.store.opened() as database:
                snapshot = await self.store.run(Snapshot, database, self._denied)
                if not snapshot.state.is_built:
                    raise Missing("The catalog is being built.")
                yield snapshot
        except Missing:
            self._reached = None
            raise

    async def ask(self, question: Callable[[Snapshot], Awaitable[_T]], on_progress: OnProgress) -> _T:
        """Catch up and then ask. If the catalog turns out to be damaged, build it anew and ask again."""

        async def attempt() -> _T:
            await self._catch_up(on_progress)
            async with self.snapshot() as snapshot:
                return await question(snapshot)

        return await _retried_if_missing(attempt)

    async def aclose(self) -> None:
        """Close the connection that reads the topics."""
        self._reader = None
        await self._reading.aclose()

    async def _stored(self) -> State | None:
        with contextlib.suppress(Missing):
            async with self.store.opened() as database:
                return await self.store.run(read_state, database)
        return None

    async def _compare(self) -> tuple[State | None, _KafkaOffsets]:
        """Read the catalog's offsets, then Kafka's. In that order, Kafka's are lower only if it lost data."""
        state = await self._stored()
        now = self._cluster.clock.seconds()
        topics, self._denied = await self._topics()
        denied = [name for name, role in self._sources.items() if role in self._denied]
        partitions = [tp for topic in topics.values() for tp in topic.all_partitions]
        starts = await self._cluster.start_offsets(partitions)
        ends = await self._cluster.settled_ends(partitions)
        return state, _KafkaOffsets(now, topics, starts, ends, denied)

    async def _topics(self) -> tuple[dict[str, TopicInfo], dict[str, Denied]]:
        """Describe the topics that exist, and say which of the additions we have no right to."""
        with contextlib.suppress(Denied):
            return await self._cluster.topics(self._sources), {}
        topics: dict[str, TopicInfo] = {}
        denied = {}
        for name, role in self._sources.items():
            try:
                topics |= await self._cluster.topics([name])
            except Denied as denial:
                if role not in ADDITIONS:
                    raise
                denied[role] = denial
        return topics, denied

    async def _report_waiting(self, kafka: _KafkaOffsets, report: OnProgress) -> None:
        """Report the progress of the process that has the lock."""
        state = await self._stored()
        positions = kafka.positions(None if state and _other_topics(state, kafka) else state)
        whole = Span(self._cluster.connection, kafka.starts, kafka.ends)
        report(whole.done_at(positions), whole.size)

    async def _advance(self, state: State | None, kafka: _KafkaOffsets, report: OnProgress) -> None:
        if state and (cause := _why_rebuild(state, kafka, self._sources)):
            log.info("The catalog is built again, because %s.", cause)
            state = None
        if state is None:
            state = State({}, kafka.time)
            await self.store.run(self.store.start_anew, state)
        async with self.store.opened() as database:
            indexer = Indexer(database, self._sources)
            for name in kafka.outdated(state):  # Only the abstracts, as any other topic caused a rebuild.
                await self.store.run(indexer.forget_abstracts)
                del state.sources[name]
            await self._read(indexer, state, kafka, report)
            if moves := await self.store.run(indexer.moves):
                await self._finish_moves(moves, indexer, state, kafka)
            if state.sources.keys().isdisjoint(kafka.denied):  # Otherwise we have not read all that is new.
                state.read_at = kafka.time
            state.is_built = True
            await self.store.run(indexer.commit, state)

    async def _finish_moves(
        self, moves: set[tuple[str, int]], indexer: Indexer, state: State, kafka: _KafkaOffsets
    ) -> None:
        """Read on for works whose tombstone has come, but not yet their record on the new route."""
        written = await self._cluster.written_ends(kafka.ends)
        _, later = await self._compare()
        if not _other_topics(state, later):
            await self._read(indexer, state, later, unreported)
            if all(later.ends[tp] >= end for tp, end in written.items()):  # No open transaction hides one.
                await self.store.run(indexer.give_up_on, moves)

    async def _read(self, indexer: Indexer, state: State, kafka: _KafkaOffsets, report: OnProgress) -> None:
        """Apply the messages up to Kafka's ends, and note in `state` how far that is."""
        positions = kafka.positions(state)
        span = Span(self._cluster.connection, positions if state.is_built else kafka.starts, kafka.ends)
        uncommitted = 0
        for name, topic in kafka.topics.items():
            starts = kafka.listed(kafka.starts, name)
            state.sources.setdefault(name, TopicOffsets(topic.id, starts, starts))
        if positions == kafka.ends:
            return
        source = await self._reader_at(kafka, positions)
        async for messages in _in_steps(source, kafka.ends):
            began = time.process_time()
            await self.store.run(indexer.apply, messages)
            for name in kafka.topics:
                state.sources[name].positions = kafka.listed(source.positions, name)
            uncommitted += len(messages)
            if uncommitted >= _COMMIT_MESSAGES:
                await self.store.run(indexer.commit, state)
                uncommitted = 0
            report(span.done_at(source.positions), span.size)
            await asyncio.sleep(self._idle_ratio * (time.process_time() - began))

    async def _reader_at(self, kafka: _KafkaOffsets, positions: Offsets) -> Reader:
        ids = {topic.id for topic in kafka.topics.values()}
        if self._reader is None or self._reader[0] != ids or self._reader[1].positions.keys() != {*positions}:
            await self.aclose()
            opening = reader(self._cluster.connection, positions)
            self._reader = ids, await self._reading.enter_async_context(opening)
        self._reader[1].seek(positions)
        return self._reader[1]


@contextlib.asynccontextmanager
async def open_catalog(
    cluster: Cluster, topology: Topology, data_dir: Path, only: str | None = None, idle_ratio: float = 0
) -> AsyncIterator[Catalog]:
    """Open the catalog of a deployment's routes, or of `only` one topic. Nothing is read or made yet.

    While it catches up, it sleeps `idle_ratio` times as long as it works, to leave the workers their CPU.
    Raises `Failure` if SQLite is too old.
    """
    check_sqlite()
    sources = {only: only} if only else {topology.name(route): route.value for route in Route}
    sources |= {topology.name(role): role for role in ADDITIONS}
    folder = catalog_folder(data_dir, await cluster.id(), only or topology.prefix)
    async with contextlib.aclosing(Catalog(cluster, sources, folder, idle_ratio)) as catalog:
        yield catalog


def catalog_folder(data_dir: Path, cluster_id: str, name: str) -> Path:
    """The folder of the catalog of a prefix, or of one topic."""
    return data_dir / "catalog" / "".join(filter(str.isalnum, cluster_id)) / name


async def _retried_if_missing(attempt: Callable[[], Awaitable[_T]]) -> _T:
    for _ in range(_RETRIES):
        with contextlib.suppress(Missing):
            return await attempt()
    return await attempt()


def _is_current(state: State | None, kafka: _KafkaOffsets) -> bool:
    note_seconds = min([_NOTE_SECONDS, *(topic.tombstone_seconds / 2 for topic in kafka.topics.values())])
    return (
        state is not None
        and state.is_built
        and not state.has_moves
        and 0 <= kafka.time - state.read_at < note_seconds
        and not _other_topics(state, kafka)
        and kafka.positions(state) == kafka.ends
    )


def _other_topics(state: State, kafka: _KafkaOffsets) -> str | None:
    """Say how the topics differ from those that the catalog was read from, if they do."""
    for name, source in state.sources.items():
        if name in kafka.denied:
            continue
        if name not in kafka.topics or kafka.topics[name].id != source.topic_id:
            return f"{name} was deleted"
        if kafka.listed(kafka.starts, name) != source.starts:
            return f"{name} was trimmed, or has other partitions"
    return None


def _why_rebuild(state: State, kafka: _KafkaOffsets, roles: Mapping[str, str]) -> str | None:
    """Say why the catalog cannot go on from where it is."""
    if difference := _other_topics(state, kafka):
        return difference
    positions = kafka.positions(state)
    if lost := [tp.topic for tp, end in kafka.ends.items() if positions[tp] > end]:
        return f"{lost[0]} has lost messages"
    # The abstracts keep their tombstones for only a day by default, so that topic is read again by itself.
    if any(roles[name] != ABSTRACTS for name in kafka.outdated(state)):
        return "it was not used for longer than Kafka keeps tombstones"
    return None


async def _in_steps(source: Reader, ends: Offsets) -> AsyncIterator[list[KafkaRecord]]:
    """Gather what is read into steps. When one is yielded, the reader's positions are just past it."""
    step: list[KafkaRecord] = []
    size = 0
    async for _, records in source.read_to(ends):
        step += records
        size += sum(len(record.value or b"") for record in records)
        if len(step) >= _STEP_MESSAGES or size >= _STEP_BYTES:
            yield step
            step = []
            size = 0
    yield step
