"""The program that a child process runs. `runtime.parent` starts it, and sends its job on standard input.

The job holds credentials, which arguments would show to every user of the machine. Standard input then stays
open, and its end tells the child that the parent has died. The log goes to the parent on standard error.
"""

import asyncio
import contextlib
import json
import logging
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, Final

from stream_app.errors import Failure, describe_os_error, first_of
from stream_app.runtime.link import Link
from stream_app.runtime.tuning import tune_process

Job = Callable[[Link], Coroutine[Any, Any, Any]]
"""What a child does. It is pickled, so it is a module's function or a `partial` of one."""

FAILURE: Final = "failure"  # In place of a logger's name, this marks an error that ends the whole command.

_ORPHAN_SECONDS: Final = 3.0  # Enough to finish a commit and leave the group.


class _AsJson(logging.Formatter):
    """Writes a log record as the one line that the parent reads."""

    def format(self, record: logging.LogRecord) -> str:
        traceback = self.formatException(record.exc_info) if record.exc_info else None
        return json.dumps([record.name, record.levelno, record.getMessage(), traceback])


def _main() -> None:
    for number in (signal.SIGINT, signal.SIGHUP):  # A terminal sends these to all, and the parent decides.
        signal.signal(number, signal.SIG_IGN)
    link_fd, levels, pickled_job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    _log_to_the_parent(levels)
    try:
        job = pickle.loads(pickled_job)  # This imports for a second, so the thread above comes first.
        tune_process()
        asyncio.run(_until_terminated(job, socket.socket(fileno=link_fd)))
    except Exception as errors:
        error = first_of(errors)
        if isinstance(error, Failure | OSError):
            message = describe_os_error(error) if isinstance(error, OSError) else error
            logging.getLogger(FAILURE).critical("%s", message)
        else:
            logging.getLogger("stream_app").exception("An unexpected error, which is a bug.")
        sys.exit(1)


def _log_to_the_parent(levels: dict[str, int]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_AsJson())
    logging.root.addHandler(handler)
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)


async def _until_terminated(job: Job, end: socket.socket) -> None:
    async with Link.over(end) as link:
        task = asyncio.create_task(job(link))
        asyncio.get_running_loop().add_signal_handler(
            signal.SIGTERM, lambda: task.cancelling() or task.cancel()
        )
        with contextlib.suppress(asyncio.CancelledError):
            await task


def _end_with_the_parent() -> None:
    """Wait until the parent is gone, and then stop. This is a thread, since the event loop may be stuck."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    _main()
