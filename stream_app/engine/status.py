"""What an agent is doing, for the worker's log and its health checks."""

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
_RECURRING_SECONDS: Final = 45  # Longer than it takes to fail, wait, join and fail again.


class Phase(StrEnum):
    """The step that an agent has reached. After a rebalance or a fault it goes through them again."""

    JOINING = "joining"
    RESTORING = "restoring"
    RUNNING = "running"
    RETRYING = "retrying"


class Status:
    """The state of one agent in this worker. The engine updates it, and the health checks read it."""

    def __init__(self, logged_by: "Status | None" = None) -> None:
        """`logged_by` is the status of another agent, which logs the rebalances and outages for both."""
        self._logged_by = logged_by
        self._failed_at = -math.inf
        self.phase = Phase.JOINING
        self.partitions: list[int] = []
        self.halted: dict[int, str] = {}
        """The partitions that a bug of ours has stopped, each with its message."""
        self.with_agent_since: dict[int, float] = {}
        """For each partition whose batch the agent is handling, when that began."""
        self.retries = 0
        self.has_run = False
        self._problem: str | None = None  # The cause of the latest retry, until the agent runs again.
        self._leaderless: list[str] = []
        self._waiting_since: dict[tuple[int, int], float] = {}  # By partition and position.
        self._stalled: list[int] = []
        self._stuck: str | None = None  # What `log_health` last found.
        self._announced: list[int] | None = None
        self._warning = ""
        self._warned_at = -math.inf

    def running(self) -> None:
        """Record that every assigned partition is restored, and log them if they have changed."""
        self.phase = Phase.RUNNING
        self._problem = None
        self.note_waiting({})
        self.has_run = True
        if self._logged_by or self.partitions == self._announced:
            return
        self._announced = self.partitions
        if self.partitions:
            log.info("Working on partitions %s.", ", ".join(map(str, self.partitions)))
        else:
            log.info("Standing by: other workers have every partition.")

    def retrying(self, problem: str) -> None:
        """Record a fault. It is logged when it starts, and then once a minute while it lasts or recurs."""
        now = time.monotonic()
        is_news = self._problem is None and problem != self._warning
        # The second agent logs a fault only if it recurs while the first agent runs normally.
        is_own = self._logged_by is None or (
            self._logged_by.phase is Phase.RUNNING and now - self._failed_at < _RECURRING_SECONDS
        )
        if is_own and (is_news or now - self._warned_at > _REMINDER_SECONDS):
            log.warning("%s. Trying again.", problem.removesuffix("."))
            self._warning = problem
            self._warned_at = now
            self._announced = None
        self.phase = Phase.RETRYING
        self._problem = problem
        self._failed_at = now
        self.retries += 1

    def note_leaderless(self, partitions: list[str]) -> None:
        """Record which of the owned partitions have no leader in Kafka. The others carry on."""
        before = self._leaderless
        self._leaderless = partitions
        if partitions and not before and not self._logged_by:
            log.warning("%s", self._waiting_for_leaders())

    def note_waiting(self, positions: Mapping[int, int]) -> None:
        """Record the position of each partition that has unread input, to notice one that does not move."""
        now = time.monotonic()
        self._waiting_since = {
            (number, position): self._waiting_since.get((number, position), now)
            for number, position in positions.items()
            if self.works_on(number) and not self._leaderless
        }
        self._stalled = [
            number for (number, _), since in self._waiting_since.items() if now - since > _STALLED_SECONDS
        ]

    def log_health(self) -> None:
        """Warn once when the worker gets stuck, and say when it moves again. A halt has its own message."""
        before = self._stuck
        self._stuck = None if self.halted else self.why_unhealthy()
        if self._stuck and self._stuck != before:
            log.warning("%s If that lasts, restart this worker.", self._stuck)
        elif before and not self.why_unhealthy():
            log.info("The worker is no longer stuck.")

    def works_on(self, partition: int) -> bool:
        """Whether this worker owns the partition and has restored its tables."""
        return self.phase is Phase.RUNNING and partition in self.partitions

    def why_not_ready(self) -> str | None:
        """The reason why `/readyz` fails, or None."""
        if self.phase is not Phase.RUNNING:
            return self._problem or f"The worker is {self.phase}."
        return self.why_unhealthy() or (self._waiting_for_leaders() if self._leaderless else None)

    def why_unhealthy(self) -> str | None:
        """The reason why `/healthz` fails, or None. An outage or a long restore does not fail it."""
        for number, since in self.with_agent_since.items():
            if time.monotonic() - since > _STUCK_SECONDS:
                return f"A batch of partition {number} has been stuck for over {_STUCK_SECONDS} s."
        if self.halted:
            return next(iter(self.halted.values()))
        for number in filter(self.works_on, self._stalled):
            return f"Partition {number} has input waiting, and has not moved for over {_STALLED_SECONDS} s."
        return None

    def _waiting_for_leaders(self) -> str:
        return f"Waiting for Kafka to elect a leader for {', '.join(self._leaderless)}."
