"""Fault points: named places in the engine at which a test can make a worker crash or fail.

A test arms a point from inside the worker's process. No option or variable does, so in production a
point costs one look-up in an empty dictionary.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, Final


class FaultPoint(Enum):
    """A place in the life of a partition. Each comment names the value that an armed action receives."""

    BEFORE_RESTORE = auto()  # The agent's group. The partition's last owner has been fenced.
    ROWS_RESTORED = auto()  # The table's name. Some of its rows have just been written to the disk.
    IN_AGENT = auto()  # The records that the agent is about to handle.
    BEFORE_TRANSACTION = auto()  # The `Transaction`, of which nothing has been sent.
    BEFORE_SEND = auto()  # The topic's name. The transaction is open.
    AFTER_SEND = auto()  # The topic's name. Kafka has the messages, and the transaction is still open.
    AFTER_COMMIT = auto()  # The `Transaction`. Kafka has committed it, and the disk does not have it yet.
    BEFORE_REPORT = auto()  # The offsets that are about to be copied to the group's.


armed: Final[dict[FaultPoint, Callable[[Any], object]]] = {}


def reach(point: FaultPoint, detail: object) -> None:
    """Run the action that a test has armed at this point, if there is one."""
    if armed and point in armed:
        armed[point](detail)
