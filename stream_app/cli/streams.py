"""Standard output and error when they are closed, or their reader has gone."""

import io
import os
import select
import sys
from typing import Any, Final

_STANDARD_ERROR: Final = 2


class _BestEffort(io.FileIO):
    """A file that drops what it cannot write."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def tolerate_lost_messages() -> None:
    """Let a command do its work even if standard error is closed, or its reader has gone."""
    if sys.stderr is None:
        discard(_STANDARD_ERROR)  # Otherwise messages would go to the next file that is opened.
    file = _BestEffort(_STANDARD_ERROR, "w", closefd=False)
    encoding = sys.stderr.encoding if sys.stderr else "utf-8"
    sys.stderr = io.TextIOWrapper(io.BufferedWriter(file), encoding, "backslashreplace", line_buffering=True)


def is_unread(descriptor: int) -> bool:
    """Whether this is a pipe whose reader has gone, as `head` does when it has seen enough."""
    poller = select.poll()
    poller.register(descriptor, select.POLLERR | select.POLLHUP)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))


def discard(descriptor: int) -> None:
    """Send whatever is written to a file descriptor from now on to the null device."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
