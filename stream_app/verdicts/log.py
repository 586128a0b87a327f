"""Reading the verdicts topic without the verdicts that workers have refused, or would refuse.

The review page, `verdicts import` and `backup` all read it this way, so none needs a worker to be running.
"""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import NamedTuple

from stream_app.clock import Clock
from stream_app.errors import Denied
from stream_app.guide.topic import GuideReader
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.following import Follower
from stream_app.kafka.reading import OnProgress, unreported
from stream_app.messages import KafkaRecord
from stream_app.records.refusal import Code, Refusal
from stream_app.records.vocabulary import Choices
from stream_app.routing.dead_letters import read_dead_letter
from stream_app.routing.stamps import MAX_AHEAD_MS, Stamp
from stream_app.topology import BALLOTS, VERDICT_DEAD_LETTER, VERDICTS, Topology
from stream_app.verdicts.ballots import is_cast
from stream_app.verdicts.exclusions import Exclusion, read_exclusion
from stream_app.verdicts.verdict import (
    REFUSED_HEADER,
    Verdict,
    check_answers,
    read_ignoring_clock,
    read_verdict,
)


class Logged(NamedTuple):
    """A message of the verdicts topic, with its verdict or its exclusion if it is a valid one."""

    verdict: Verdict | None
    record: KafkaRecord
    exclusion: Exclusion | None = None


class VerdictLog:
    """A reader of the verdicts topic that goes on from where it stopped.

    A valid message alone does not tell whether it counts. A worker may have refused it for its time, by an
    earlier guide or for the work's limit of reviewers, and `replay` may have sent it again since. So a
    verdict that is a dead letter, or that a worker would refuse now, is set aside until the ballots have it.
    """

    def __init__(
        self,
        topology: Topology,
        start_over: Callable[[], None] = lambda: None,
        existing: Mapping[str, TopicInfo] | None = None,
    ) -> None:
        """`start_over` tells the caller to discard all that was yielded, as after a worker's refusal.

        If the verdicts topic is among the `existing` ones, its absence is an error.
        """
        name = topology.name(VERDICTS)
        self._start_over = start_over
        self._refusals: dict[Stamp, tuple[str, str]] = {}  # The code and the message of each dead letter.
        self.guides = GuideReader(topology)
        """The guide, as of the last read."""
        self._set_aside: dict[str, dict[Stamp, Logged]] = {}  # By work.
        self._letters = Follower(topology.name(VERDICT_DEAD_LETTER))
        self._verdicts = Follower((existing or {}).get(name, name), self._clear)
        self._ballots = Follower(topology.name(BALLOTS))

    async def read(
        self, cluster: Cluster, on_progress: OnProgress = unreported, *, wait_for_transactions: bool = False
    ) -> AsyncIterator[Logged]:
        """Yield each message that is new and not set aside, and each that the ballots have since taken."""
        await self._read_refusals(cluster)
        with contextlib.suppress(Denied):  # The ballots then tell which of the team's own questions count.
            await self.guides.refresh(cluster)
        choices = self.guides.guide.choices
        records = self._verdicts.read(cluster, on_progress, wait_for_transactions=wait_for_transactions)
        async for record in records:
            stamp = Stamp.of(record)
            logged = _logged(record)
            if logged.exclusion and stamp in self._refusals:
                logged = Logged(None, record)
            verdict = logged.verdict
            if verdict and (stamp in self._refusals or _is_refused(verdict, record, cluster.clock, choices)):
                self._set_aside.setdefault(verdict.id, {})[stamp] = logged
                self._ballots.rewind()  # Its work's row may have been passed over.
            else:
                yield logged
        if self._set_aside:
            async for row in self._ballots.read(cluster, wait_for_transactions=wait_for_transactions):
                of_work = self._set_aside.get((row.key or b"").decode(errors="replace"), {})
                for stamp, logged in [*of_work.items()]:
                    if logged.verdict and is_cast(logged.verdict, row.value):
                        yield of_work.pop(stamp)

    def set_aside(self) -> Iterator[tuple[Logged, str, str]]:
        """Yield each verdict that does not count, with its dead letter's code and message, if it has one."""
        for of_work in self._set_aside.values():
            for stamp, logged in of_work.items():
                yield logged, *self._refusals.get(stamp, ("", ""))

    async def _read_refusals(self, cluster: Cluster) -> None:
        async for record in self._letters.read(cluster):
            letter = read_dead_letter(record.message())
            if letter is None or letter.stamp in self._refusals:
                continue
            stamp = letter.stamp
            self._refusals[stamp] = (letter.code, letter.message)
            was_read = any(
                tp.partition == stamp.partition and stamp.offset < position
                for tp, position in self._verdicts.positions.items()
            )
            may_have_counted = letter.truncated or letter.code == Code.TOO_LARGE
            if was_read and (may_have_counted or read_ignoring_clock(letter.original, stamp.timestamp)):
                self._verdicts.rewind()

    def _clear(self) -> None:
        self._set_aside.clear()
        self._start_over()


def _logged(record: KafkaRecord) -> Logged:
    try:
        exclusion = read_exclusion(record.message())
    except Refusal:
        return Logged(None, record)
    verdict = None if exclusion else read_ignoring_clock(record.message(), record.timestamp)
    return Logged(verdict, record, exclusion)


def _is_refused(verdict: Verdict, record: KafkaRecord, clock: Clock, choices: Choices) -> bool:
    """Whether a worker would refuse a verdict now, for its time or by the guide."""
    now = clock.milliseconds()
    try:
        check_answers(verdict.answers, choices)
        if not 0 <= record.timestamp <= now + MAX_AHEAD_MS:
            read_verdict(record.message(), record.timestamp, now, choices)
    except Refusal:
        return True
    return REFUSED_HEADER in dict(record.headers)
