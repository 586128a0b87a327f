"""Child processes: `Child` keeps one running, and this module is also the program that it runs.

The job is sent on standard input, since it holds credentials that arguments would show to every user of the
machine. The end of that input tells the child that its parent has died. The log comes back on standard error.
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
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE
from typing import Any, Final, NoReturn, Self

from stream_app.errors import Failure, describe_os_error, first_of
from stream_app.runtime.tuning import tune_process

log = logging.getLogger(__name__)

Job = Callable[["Link"], Coroutine[Any, Any, Any]]
"""What a child does. It is pickled, so it is a module's function or a `partial` of one."""

_FIRST_PAUSE_SECONDS: Final = 0.5
_LONGEST_PAUSE_SECONDS: Final = 30.0
_LONG_LIFE_SECONDS: Final = 60.0  # A child that has run this long resets the backoff.
_STOP_SECONDS: Final = 10.0
_LONGEST_LINE_BYTES: Final = 2**26
_ORPHAN_SECONDS: Final = 3.0  # Enough to finish a commit and leave the group.
_LENGTH_BYTES: Final = 4
_FAILURE: Final = "failure"  # In place of a logger's name, this marks an error that ends the whole command.


@dataclass(frozen=True)
class Link:
    """One end of a socket pair that only a parent and its child hold. It carries Python objects."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    @contextlib.asynccontextmanager
    async def over(cls, end: socket.socket) -> AsyncIterator[Self]:
        """Use this socket while the block runs, and then close it."""
        reader, writer = await asyncio.open_connection(sock=end)
        try:
            yield cls(reader, writer)
        finally:
            writer.transport.abort()

    def send(self, message: object) -> None:
        """Send an object without waiting. It is lost if the other end has closed."""
        pickled = pickle.dumps(message)
        self.writer.write(len(pickled).to_bytes(_LENGTH_BYTES) + pickled)

    async def received(self) -> AsyncIterator[Any]:
        """Yield each object that arrives, until the other end closes."""
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = int.from_bytes(await self.reader.readexactly(_LENGTH_BYTES))
                yield pickle.loads(await self.reader.readexactly(length))


@dataclass
class Child:
    """A job that runs in a process of its own, and in a new one whenever that dies."""

    name: str
    job: Job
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
            self.restarts += 1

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
            *(sys.executable, "-P", "-m", __name__, self.name),  # The name is only for `ps` to show.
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
            if logger == _FAILURE:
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


class _AsJson(logging.Formatter):
    """Writes a log record as the one line that the parent reads."""

    def format(self, record: logging.LogRecord) -> str:
        traceback = self.formatException(record.exc_info) if record.exc_info else None
        return json.dumps([record.name, record.levelno, record.getMessage(), traceback])


def _main() -> None:
    """The child's program: run the job that the parent sends."""
    for number in (signal.SIGINT, signal.SIGHUP):  # A terminal sends these to all, and the parent decides.
        signal.signal(number, signal.SIG_IGN)
    link_fd, levels, pickled_job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    _log_to_the_parent(levels)
    try:
        job = pickle.loads(pickled_job)  # Its imports take a second, so the thread above starts first.
        tune_process()
        asyncio.run(_until_terminated(job, socket.socket(fileno=link_fd)))
    except Exception as errors:
        error = first_of(errors)
        if isinstance(error, Failure | OSError):
            message = describe_os_error(error) if isinstance(error, OSError) else error
            logging.getLogger(_FAILURE).critical("%s", message)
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
