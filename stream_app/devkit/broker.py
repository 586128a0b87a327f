"""The embedded broker of a data folder. Its first user starts it, and it stops with its last user."""

import asyncio
import contextlib
import fcntl
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import IO, Final, NoReturn

from aiokafka.errors import KafkaError

from stream_app.devkit.jars import JarSource, OnProgress, class_path
from stream_app.devkit.keeper import BrokerFolder
from stream_app.devkit.node import HOST, claim_port, find_java
from stream_app.engine.folders import could_lock, create_folder, try_lock
from stream_app.errors import Failure, first_of
from stream_app.kafka.patches.clients import count_brokers
from stream_app.kafka.polling import poll
from stream_app.kafka.tasks import in_background

_START_SECONDS: Final = 180  # After a crash, Kafka first checks its newest segments.
_WATCH_SECONDS: Final = 0.5


@contextlib.asynccontextmanager
async def embedded_broker(
    data_dir: Path, jars: JarSource, port: int | None, on_download: OnProgress, on_start: Callable[[], None]
) -> AsyncIterator[str]:
    """Join the folder's broker, or start it on `port` or any free one. Yields its address once it serves.

    If the broker stops for good, the block is interrupted with a `Failure`.
    """
    folder = _folder(data_dir)
    create_folder(folder.path)
    try:
        async with _locked(folder.users, fcntl.LOCK_SH):
            async with _locked(folder.starting, fcntl.LOCK_EX):
                if not folder.is_running():
                    await _start_keeper(folder, jars, port, on_download, on_start)
            await _until_serving(folder)
            async with in_background(_raise_when_stopped(folder)):
                yield f"{HOST}:{folder.port()}"
    except BaseExceptionGroup as errors:
        raise first_of(errors) from None
    finally:
        await _until_stopped_or_in_use(folder)


def has_broker(data_dir: Path) -> bool:
    """Whether an embedded broker has ever been started in this folder."""
    return _folder(data_dir).port_file.exists()


async def is_serving(port: int) -> bool:
    """Whether a broker answers on this loopback port."""
    try:
        return bool(await count_brokers(HOST, port, request_timeout_ms=5000))
    except (KafkaError, OSError):
        return False


def _folder(data_dir: Path) -> BrokerFolder:
    return BrokerFolder(data_dir.absolute() / "kafka")


@contextlib.asynccontextmanager
async def _locked(path: Path, mode: int) -> AsyncIterator[IO[bytes]]:
    with path.open("ab") as file:
        while not try_lock(file, mode):
            await asyncio.sleep(0.05)
        yield file


async def _start_keeper(
    folder: BrokerFolder,
    jars: JarSource,
    port: int | None,
    on_download: OnProgress,
    on_start: Callable[[], None],
) -> None:
    java = find_java()
    if not folder.has_room():
        raise Failure(_full_disk_message(folder))
    chosen, claim = claim_port(port or folder.port())
    with claim:
        if port and chosen != port:
            raise Failure(f"Port {port} is in use. Stop what listens there, or choose another with --port.")
        jar_files = await _class_path(jars, on_download)
        on_start()
        folder.port_file.write_text(str(chosen))
        async with _locked(folder.running, fcntl.LOCK_EX) as running:
            keeper = [sys.executable, "-P", "-m", f"{__package__}.keeper"]
            if folder.log_file.exists() and folder.log_file.stat().st_size:
                folder.log_file.replace(folder.log_file.with_suffix(".previous.log"))
            folder.log_file.touch(0o600)
            with folder.log_file.open("ab") as log:
                subprocess.Popen(
                    [*keeper, folder.path, java, jar_files, str(running.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[running.fileno(), claim.fileno()],
                    start_new_session=True,
                    umask=0o077,  # Kafka's files are private even in a folder that others may read.
                )


async def _class_path(jars: JarSource, on_download: OnProgress) -> str:
    abandoned = threading.Event()

    def on_progress(done: int, total: int) -> None:
        if abandoned.is_set():  # A thread cannot be cancelled, and Ctrl-C should not wait for every jar.
            raise InterruptedError
        on_download(done, total)

    try:
        return await asyncio.to_thread(class_path, jars, on_progress)
    finally:
        abandoned.set()


async def _until_serving(folder: BrokerFolder) -> None:
    if not await poll(
        lambda: is_serving(folder.port()),
        until=lambda serves: serves or not folder.is_running(),
        seconds=_START_SECONDS,
        interval=0.03,
    ):
        raise _failure_of(folder, "did not start")


async def _raise_when_stopped(folder: BrokerFolder) -> NoReturn:
    # The file stays open, so that this still works when the process has run out of file descriptors.
    with folder.running.open("ab") as running:
        while not try_lock(running, fcntl.LOCK_SH):
            await asyncio.sleep(_WATCH_SECONDS)
    raise _failure_of(folder, "has stopped")


def _failure_of(folder: BrokerFolder, event: str) -> Failure:
    cause = _full_disk_message(folder) if folder.is_full() else f"See {folder.log_file} for the cause."
    return Failure(f"The embedded Kafka {event}. {cause}")


def _full_disk_message(folder: BrokerFolder) -> str:
    return f"The disk is full, at {folder.path}. Free some space outside that folder, and start again."


async def _until_stopped_or_in_use(folder: BrokerFolder) -> None:
    """If we were the last user, wait for Kafka to stop, so that the folder can then be moved or deleted."""
    while folder.is_running():
        if not could_lock(folder.users, fcntl.LOCK_EX) and could_lock(folder.users, fcntl.LOCK_SH):
            return
        await asyncio.sleep(0.02)
