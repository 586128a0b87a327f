"""What a worker is doing, for its health checks."""

import asyncio
import time
from enum import StrEnum
from typing import Final

_STUCK_SECONDS: Final = 60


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
        self.with_agent_since: dict[int, float] = {}
        self.has_run = asyncio.Event()

    def fault(self) -> str | None:
        """What a restart or a new release must mend. An outage or a long restore is neither."""
        for number, since in self.with_agent_since.items():
            if time.monotonic() - since > _STUCK_SECONDS:
                return f"A batch of partition {number} has been stuck for over {_STUCK_SECONDS} s."
        return next(iter(self.halted.values()), None)
