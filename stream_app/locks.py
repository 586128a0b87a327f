"""`flock` locks, which the kernel releases when a process ends, however it ends."""

import fcntl
from pathlib import Path
from typing import IO


def try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def could_lock(path: Path, mode: int) -> bool:
    with path.open("ab") as file:
        return try_lock(file, mode)
