"""Reading the verdicts topic as the workers took it, though some of its verdicts may be waiting for one."""

import time
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.following import Follower
from stream_app.messages import KafkaRecord
from stream_app.records.refusal import Refusal
from stream_app.routing.dead_letters import read_dead_letter
from stream_app.routing.stamps import MAX_AHEAD_MS, Stamp
from stream_app.topology import BALLOTS, VERDICT_DEAD_LETTER, VERDICTS, Topology
from stream_app.verdicts.ballots import is_cast
from stream_app.verdicts.verdict import Verdict, read_verdict, valid_some_day


class Logged(NamedTuple):
    """A verdict, and the message that it came in."""

    verdict: Verdict
    record: KafkaRecord


class VerdictLog:
    """A reader of the verdicts that count, or will. It goes on from where it stopped.

    A message alone does not tell its fate. A worker may have refused it by its own clock or for lack of room,
    and `replay` may have sent it again since. So such a verdict is set aside until the ballots have it.
    """

    def __init__(self, topology: Topology, start_over: Callable[[], None]) -> None:
        """`start_over` is called if what was yielded is void, as when a worker has refused some of it."""
        self._topology, self._start_over = topology, start_over
        self._refused: set[Stamp] = set()
        self._letters = Follower(topology.name(VERDICT_DEAD_LETTER), lambda: None)
        self._verdicts = Follower(topology.name(VERDICTS), self._forget)
        self._last_offsets: dict[int, int] = {}
        self._set_aside: dict[str, dict[Stamp, Logged]] = {}  # By work.
        self._ballots: Follower | None = None

    @property
    def topic(self) -> TopicInfo | None:
        """The verdicts topic as of the last read, if it exists."""
        return self._verdicts.topic

    async def read(self, cluster: Cluster) -> AsyncIterator[Logged]:
        """Yield the verdicts that have come to count since the last read. Some can come twice."""
        await self._read_refusals(cluster)
        async for record in self._verdicts.read(cluster):
            self._last_offsets[record.partition] = record.offset
            if verdict := self._unless_set_aside(record):
                yield Logged(verdict, record)
        if self._set_aside:
            self._ballots = self._ballots or Follower(self._topology.name(BALLOTS), lambda: None)
            async for row in self._ballots.read(cluster):
                of_work = self._set_aside.get((row.key or b"").decode(errors="replace"), {})
                for stamp in [stamp for stamp, each in of_work.items() if is_cast(each.verdict, row.value)]:
                    yield of_work.pop(stamp)

    async def _read_refusals(self, cluster: Cluster) -> None:
        async for record in self._letters.read(cluster):
            letter = read_dead_letter(record.message())
            if letter is None or letter.stamp in self._refused:
                continue
            stamp = letter.stamp
            self._refused.add(stamp)
            was_read = stamp.offset <= self._last_offsets.get(stamp.partition, -1)
            if was_read and (letter.truncated or valid_some_day(letter.original, stamp.timestamp)):
                self._verdicts = Follower(self._topology.name(VERDICTS), self._forget)
                self._forget()

    def _unless_set_aside(self, record: KafkaRecord) -> Verdict | None:
        verdict = valid_some_day(record.message(), record.timestamp)
        if verdict is None:
            return None
        stamp = Stamp(record.timestamp, record.partition, record.offset)
        if stamp not in self._refused and not _is_ahead(record):
            return verdict
        self._set_aside.setdefault(verdict.id, {})[stamp] = Logged(verdict, record)
        self._ballots = None  # Its work's row may have been passed over.
        return None

    def _forget(self) -> None:
        self._last_offsets.clear()
        self._set_aside.clear()
        self._start_over()


def _is_ahead(record: KafkaRecord) -> bool:
    """Whether a worker would refuse a valid verdict now, for its time."""
    now = int(time.time() * 1000)
    if 0 <= record.timestamp <= now + MAX_AHEAD_MS:
        return False
    try:
        read_verdict(record.message(), record.timestamp, now)
    except Refusal:
        return True
    return False
