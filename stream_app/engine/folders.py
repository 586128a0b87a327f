"""The folders that we make in the data folder. They hold reviewers' names and notes, so they are private.

The data folder may be one like `.` or `/tmp`, in which `state` or `kafka` belongs to something else. So the
permissions of an existing folder are changed only if everything in it is ours.
"""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Final

_OPEN_TO_OTHERS: Final = stat.S_IRWXG | stat.S_IRWXO
_BROKER_FILES: Final = (
    "data",
    "kafka.log",
    "kafka.previous.log",
    "port",
    "running.lock",
    "server.properties",
    "starting.lock",
    "users.lock",
)


def create_folder(path: Path) -> None:
    """Create a folder and its parents where they are missing. Each is private, and outlasts a power cut."""
    for folder in reversed([each for each in (path, *path.parents) if not each.is_dir()]):
        folder.mkdir(stat.S_IRWXU, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(path: Path) -> None:
    """Write a folder's list of names to disk, if its file system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_private(path: Path) -> None:
    """Take all rights from other users, unless the path is another user's or its disk has no permissions."""
    with contextlib.suppress(OSError):
        found = path.stat()
        if found.st_uid == os.geteuid() and found.st_mode & _OPEN_TO_OTHERS:
            path.chmod(stat.S_IMODE(found.st_mode) & ~_OPEN_TO_OTHERS)


def try_lock(file: IO[bytes] | int, mode: int) -> bool:
    """Take a `flock` lock if it is free. The kernel releases it when the process ends, however it ends."""
    # filelock has no shared locks, and fasteners uses lockf, which a child process does not inherit.
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def could_lock(path: Path, mode: int) -> bool:
    """Whether a lock is free now. This takes it and releases it at once."""
    with path.open("ab") as file:
        return try_lock(file, mode)


def state_folder(data_dir: Path, group: str) -> Path:
    """The folder in which the workers of a group keep their stores, each in a subfolder."""
    return data_dir / "state" / group


def is_claimed(state: Path) -> bool:
    """Whether a live worker holds a subfolder of a state folder."""
    return not all(could_lock(lock, fcntl.LOCK_SH) for lock in state.glob("worker-*.lock"))


def protect_data(data_dir: Path) -> None:
    """Make private all that any command has left in a data folder, whichever deployment it belongs to."""
    for name, find_ours in (("kafka", _broker_files), ("state", _agent_folders), ("catalog", _catalogs)):
        with contextlib.suppress(OSError):  # It is missing, or another user's.
            folder = data_dir / name
            ours = set(find_ours(folder))
            if ours and ours == set(folder.iterdir()):
                make_private(folder)
            for path in ours:
                make_private(path)


def _broker_files(folder: Path) -> Iterator[Path]:
    if (folder / "users.lock").exists():
        yield from (path for path in folder.iterdir() if path.name in _BROKER_FILES)


def _agent_folders(folder: Path) -> Iterator[Path]:
    return (lock.parent for lock in folder.glob("*/worker-*.lock"))


def _catalogs(folder: Path) -> Iterator[Path]:
    return (file.parent.parent for file in folder.glob("*/*/works-*.sqlite"))
