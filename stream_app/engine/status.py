"""What a worker is doing, for its log and its health checks."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping
from enum import StrEnum
from typing import Final

log = logging.getLogger(__name__)

_STUCK_SECONDS: Final = 60
_STALLED_SECONDS: Final = 120  # Longer than a dead worker's open transaction can hold input back.
_REMINDER_SECONDS: Final = 60


class Phase(StrEnum):
    JOINING = "joining"
    RESTORING = "restoring"
    RUNNING = "running"
    RETRYING = "retrying"


class Status:
    def __init__(self) -> None:
        self.phase = Phase.JOINING
        self.partitions: list[int] = []
        self.trouble: str | None = None
        """Why it is retrying. It stays set until the worker runs again."""
        self.halted: dict[int, str] = {}
        """Partitions that a bug of ours has stopped."""
        self.leaderless: list[str] = []
        """Partitions of ours that Kafka cannot serve now. The others carry on."""
        self.with_agent_since: dict[int, float] = {}
        self.retries = 0
        self.has_run = asyncio.Event()
        self._waiting: dict[tuple[int, int], float] = {}  # Since when a partition has been at a position.
        self._stalled: list[int] = []
        self._announced: list[int] | None = None
        self._warning, self._warned_at = "", -math.inf

    def running(self) -> None:
        self.phase, self.trouble = Phase.RUNNING, None
        self.note_waiting({})
        self.has_run.set()
        if self.partitions == self._announced:
            return
        self._announced = self.partitions
        if self.partitions:
            log.info("Working on partitions %s.", ", ".join(map(str, self.partitions)))
        else:
            log.info("Standing by: other workers have every partition.")

    def retrying(self, problem: str) -> None:
        """One line when trouble starts, and a reminder each minute for as long as it lasts or recurs."""
        is_news = self.trouble is None and problem != self._warning
        if is_news or time.monotonic() - self._warned_at > _REMINDER_SECONDS:
            log.warning("%s. Trying again.", problem.removesuffix("."))
            self._warning, self._warned_at, self._announced = problem, time.monotonic(), None
        self.phase, self.trouble = Phase.RETRYING, problem
        self.retries += 1

    def note_leaderless(self, partitions: list[str]) -> None:
        was, self.leaderless = self.leaderless, partitions
        if partitions and not was:
            log.warning("%s", self._waiting_for_leaders())

    def note_waiting(self, positions: Mapping[int, int]) -> None:
        """The partitions that have unread input, and how far each has got, as Kafka has just said."""
        now = time.monotonic()
        self._waiting = {
            (number, position): self._waiting.get((number, position), now)
            for number, position in positions.items()
            if self.works_on(number) and not self.leaderless
        }
        self._stalled = [
            number for (number, _), since in self._waiting.items() if now - since > _STALLED_SECONDS
        ]

    def works_on(self, partition: int) -> bool:
        """It is ours, and restored."""
        return self.phase is Phase.RUNNING and partition in self.partitions

    def why_not_ready(self) -> str | None:
        if self.phase is not Phase.RUNNING:
            return self.trouble or f"The worker is {self.phase}."
        return self.fault() or (self._waiting_for_leaders() if self.leaderless else None)

    def _waiting_for_leaders(self) -> str:
        return f"Waiting for Kafka to elect a leader for {', '.join(self.leaderless)}."

    def fault(self) -> str | None:
        """What a restart or a new release must mend. An outage or a long restore is neither."""
        for number, since in self.with_agent_since.items():
            if time.monotonic() - since > _STUCK_SECONDS:
                return f"A batch of partition {number} has been stuck for over {_STUCK_SECONDS} s."
        if self.halted:
            return next(iter(self.halted.values()))
        for number in filter(self.works_on, self._stalled):
            return f"Partition {number} has input waiting, and has not moved for over {_STALLED_SECONDS} s."
        return None
