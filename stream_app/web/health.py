"""What the server needs to know of the workers that run beside it. `runtime` provides it."""

from collections.abc import Sequence
from typing import Protocol

import msgspec


class Health(msgspec.Struct, frozen=True):
    """The state of a command's workers at one moment. The defaults describe a command that has none."""

    not_ready: str | None = None
    """Why `/readyz` fails."""
    unhealthy: str | None = None
    """Why `/healthz` fails."""
    is_silent: bool = False
    """Whether a worker has stopped answering. The other fields then hold its last answer."""
    has_run: bool = False
    """Whether every agent has joined its group and restored its partitions at least once."""
    partitions: Sequence[int] = ()
    workers: int = 0
    pids: Sequence[int] = ()
    retries: int = 0
    restarts: int = 0


class Workers(Protocol):
    """One worker or several, in this process or in others."""

    async def health(self) -> Health:
        """Report how the workers are. This returns promptly even if they are stuck."""
