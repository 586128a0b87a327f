"""Telling whether verdicts are waiting for a worker, by whichever topics we have the right to read."""

import contextlib
import time
from collections import Counter, defaultdict
from typing import Final

from stream_app.engine.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.errors import Denied
from stream_app.kafka.cluster import Cluster, Offsets, TopicInfo
from stream_app.kafka.following import Follower
from stream_app.kafka.snapshot import snapshot_of
from stream_app.messages import Message
from stream_app.records.refusal import Refusal
from stream_app.routing.dead_letters import read_dead_letter
from stream_app.routing.stamps import Stamp, unstamped
from stream_app.topology import (
    BALLOTS,
    VERDICT_DEAD_LETTER,
    VERDICT_FORWARDING,
    VERDICT_TOTALS,
    VERDICTS,
    Topology,
)
from stream_app.verdicts.ballots import is_cast
from stream_app.verdicts.verdict import Verdict, read_verdict

CANNOT_TELL: Final = (
    "Verdicts that no worker has resolved yet would be left out, and we lack the rights to tell if there "
    "are any. See “ACLs” in docs/clusters.md."
)
_WAITING: Final = "Some verdicts are left out, since no worker has resolved them yet. `run` resolves them."


class Backlog:
    """The verdicts that no worker has accepted or refused yet. It can be counted again and again."""

    def __init__(self, cluster: Cluster, topology: Topology) -> None:
        self._cluster, self._topology = cluster, topology
        self._checkpoints = _ByCheckpoints(cluster, topology)
        self._counter: _ByCheckpoints | _ByBallots = self._checkpoints

    async def count(self) -> int | None:
        """Count those that were sent by now, or return None without the rights to. Only zero is exact."""
        for counter in (self._checkpoints, _ByBallots(self._cluster, self._topology)):
            with contextlib.suppress(Denied):
                await counter.start()
                self._counter = counter
                return await self.left()
        return None

    async def left(self) -> int:
        """Count what is left of those that `count` found."""
        return await self._counter.left()

    async def why_left_out(self) -> str | None:
        """Say why resolutions that are read after this call may lack some verdicts, or return None."""
        waiting = await self.count()
        if waiting is None:
            return CANNOT_TELL
        return _WAITING if waiting else None


class _ByCheckpoints:
    """Compares the ends of the verdict agent's input with its checkpoints."""

    def __init__(self, cluster: Cluster, topology: Topology) -> None:
        self._cluster, self._topology = cluster, topology
        self._checkpoints: dict[int, bytes] = {}
        self._totals = Follower(topology.name(VERDICT_TOTALS), self._checkpoints.clear)
        self._ends: dict[str, tuple[TopicInfo, Offsets] | None] = {}  # By role.

    async def start(self) -> None:
        self._ends.clear()

    async def left(self) -> int:
        """The end of the forwarding topic is taken second, when all that was misplaced has reached it."""
        for role in (VERDICTS, VERDICT_FORWARDING):
            if role not in self._ends:
                self._ends[role] = await self._ends_of(role)
            if (ends := self._ends[role]) and (left := await self._left_before(*ends)):
                return left
        return 0

    async def _ends_of(self, role: str) -> tuple[TopicInfo, Offsets] | None:
        name = self._topology.name(role)
        topic = (await self._cluster.topics([name])).get(name)
        # With open transactions, since committed verdicts can lie behind one.
        return (topic, await self._cluster.written_ends(topic.all_partitions)) if topic else None

    async def _left_before(self, topic: TopicInfo, ends: Offsets) -> int:
        if not any(ends.values()):
            return 0
        async for row in self._totals.read(self._cluster):
            if row.key == CHECKPOINT_KEY and row.value:
                self._checkpoints[row.partition] = row.value
        handled = Counter[int]()
        for partition, value in self._checkpoints.items():
            checkpoint = decode_checkpoint(value)
            if checkpoint.topic_ids.get(topic.name) == topic.id:
                handled[partition] = checkpoint.offsets[topic.name]
        return sum(max(end - handled[tp.partition], 0) for tp, end in ends.items())


class _ByBallots:
    """Looks for each verdict in the ballots and the dead letters. Slower, but it needs no changelog."""

    def __init__(self, cluster: Cluster, topology: Topology) -> None:
        self._cluster, self._topology = cluster, topology
        self._ballots = Follower(topology.name(BALLOTS), lambda: None)
        self._letters = Follower(topology.name(VERDICT_DEAD_LETTER), lambda: None)
        self._uncast = defaultdict[bytes | None, dict[Stamp, Verdict]](dict)  # By work.
        self._attempts = Counter[Stamp]()  # How often each was sent or replayed, less its refusals.

    async def start(self) -> None:
        inputs, forwarding = map(self._topology.name, (VERDICTS, VERDICT_FORWARDING))
        for topic in (await self._cluster.topics([inputs, forwarding])).values():
            async for _, record in (await snapshot_of(self._cluster, topic)).read():
                if topic.name == inputs:
                    self._expect(record.message(), Stamp(record.timestamp, record.partition, record.offset))
                    continue
                message, stamp, is_replayed = unstamped(record)
                if is_replayed:
                    self._expect(message, stamp)

    async def left(self) -> int:
        async for row in self._ballots.read(self._cluster):
            verdicts = self._uncast.pop(row.key, {})
            if uncast := {stamp: each for stamp, each in verdicts.items() if not is_cast(each, row.value)}:
                self._uncast[row.key] = uncast
        async for record in self._letters.read(self._cluster):
            if letter := read_dead_letter(record.message()):
                self._attempts[letter.stamp] -= 1
        return sum(self._attempts[stamp] > 0 for verdicts in self._uncast.values() for stamp in verdicts)

    def _expect(self, message: Message, stamp: Stamp) -> None:
        with contextlib.suppress(Refusal):
            verdict = read_verdict(message, stamp.timestamp, int(time.time() * 1000))
            self._uncast[verdict.id.encode()][stamp] = verdict
            self._attempts[stamp] += 1
