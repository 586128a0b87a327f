"""Keeping a child process running: starting it, passing its log on, starting it again, and stopping it."""

import asyncio
import contextlib
import json
import logging
import os
import pickle
import signal
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE
from typing import Final, NoReturn

from stream_app.errors import Failure
from stream_app.runtime import child
from stream_app.runtime.link import Link

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS: Final = 0.5
_LONGEST_PAUSE_SECONDS: Final = 30.0
_LONG_LIFE_SECONDS: Final = 60.0  # After a life this long, the next death counts as the first.
_STOP_SECONDS: Final = 10.0
_LONGEST_LINE_BYTES: Final = 2**26


@dataclass
class Child:
    """A job that runs in a process of its own, and in a new one whenever that dies."""

    name: str
    job: child.Job
    talk: Callable[[Link], Awaitable[None]]
    """The parent's side of the link. It is called for each new process, and returns when the link closes."""
    log_prefix: str = ""
    shared_fds: Sequence[int] = ()
    restarts: int = 0
    deaths_in_a_row: int = 0

    async def keep_running(self) -> NoReturn:
        """Run until cancelled, and then stop the process. Raises `Failure` if the job does."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            began = time.monotonic()
            status = await self._run_once()
            if time.monotonic() - began > _LONG_LIFE_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
                self.deaths_in_a_row = 0
            self.deaths_in_a_row += 1
            log.warning("%s %s. Starting it again in %g s.", self.name, _how_it_ended(status), pause)
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            self.restarts = self.restarts + 1

    async def _run_once(self) -> int:
        ours, theirs = socket.socketpair()
        async with Link.over(ours) as link:
            with theirs:
                process = await self._start(theirs.fileno())
            assert process.stderr
            failure = asyncio.create_task(self._pass_log_on(process.stderr))
            try:
                await self.talk(link)
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    process.terminate()
                raise
            finally:
                status = await self._ended(process)
                await failure
        message = failure.result()
        if message:
            raise Failure(message)
        return status

    async def _start(self, link_fd: int) -> asyncio.subprocess.Process:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", child.__name__, self.name),  # The name is only for `ps` to show.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # So that it runs this very code.
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=PIPE,
            pass_fds=[link_fd, *self.shared_fds],
            limit=_LONGEST_LINE_BYTES,
        )
        assert process.stdin
        process.stdin.write(pickle.dumps((link_fd, _log_levels(), pickle.dumps(self.job))))
        return process

    async def _ended(self, process: asyncio.subprocess.Process) -> int:
        """Wait for a process that is ending, and kill it if that takes too long."""
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                await process.wait()
        except TimeoutError:
            log.warning("%s did not stop in %g s, so it is killed.", self.name, _STOP_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            status = await process.wait()
        return status

    async def _pass_log_on(self, lines: asyncio.StreamReader) -> str | None:
        """Log the child's lines as our own until it ends. Returns the message of its `Failure`, if any."""
        failure = None
        async for line in lines:
            try:
                logger, level, message, traceback = json.loads(line)
            except (ValueError, TypeError):  # Python or a library wrote this line itself.
                log.warning("%s printed: %s", self.name, line.decode(errors="replace").rstrip())
                continue
            if logger == child.FAILURE:
                failure = message
            else:
                record = logging.LogRecord(logger, level, "", 0, self.log_prefix + message, None, None)
                record.exc_text = traceback
                logging.root.handle(record)
        return failure


def _log_levels() -> dict[str, int]:
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return {each.name: each.level for each in loggers if isinstance(each, logging.Logger) and each.level}


def _how_it_ended(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"failed with status {status}" if status else "was stopped"
