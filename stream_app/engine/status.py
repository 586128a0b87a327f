"""What a worker is doing, for its log and its health checks."""

import asyncio
import logging
import math
import time
from enum import StrEnum
from typing import Final

log = logging.getLogger(__name__)

_STUCK_SECONDS: Final = 60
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
        self.has_run = asyncio.Event()
        self._announced: list[int] | None = None
        self._warning, self._warned_at = "", -math.inf

    def running(self) -> None:
        self.phase, self.trouble = Phase.RUNNING, None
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

    def note_leaderless(self, partitions: list[str]) -> None:
        was, self.leaderless = self.leaderless, partitions
        if partitions and not was:
            log.warning("%s", self._waiting_for_leaders())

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
        return next(iter(self.halted.values()), None)
