"""The embedded broker's folder, and the file locks through which processes share that broker."""

import fcntl
import shutil
from pathlib import Path
from typing import IO, Final

_MIN_FREE_BYTES: Final = 8 * 2**20
_LOG_END_BYTES: Final = 2**16
_FULL_DISK: Final = (b"No space left on device", b"Disk quota exceeded", b"File too large")


class BrokerFolder:
    """The files through which the commands and the keeper share one broker."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.users = path / "users.lock"  # Each command holds it shared. Kafka stops once nobody does.
        self.starting = path / "starting.lock"  # Held by the command that is deciding to start a keeper.
        self.running = path / "running.lock"  # Held by the keeper for as long as it lives.
        self.port_file = path / "port"  # Outlives the broker, so the next start can have the same address.
        self.log_file = path / "kafka.log"

    def port(self) -> int:
        """Return the port that the broker has or last had, or 0 if there is none."""
        text = self.port_file.read_text() if self.port_file.exists() else ""
        return int(text) if text.isdigit() else 0

    def is_running(self) -> bool:
        """Whether a keeper is alive."""
        return self.running.exists() and not could_lock(self.running, fcntl.LOCK_SH)

    def has_room(self) -> bool:
        """Whether the disk has space for Kafka to start."""
        return shutil.disk_usage(self.path).free >= _MIN_FREE_BYTES

    def is_full(self) -> bool:
        """Whether the disk is full. A quota does not show as lack of space, so Kafka's log counts too."""
        with self.log_file.open("rb") as log:
            log.seek(max(self.log_file.stat().st_size - _LOG_END_BYTES, 0))
            end = log.read()
        return not self.has_room() or any(sign in end for sign in _FULL_DISK)


def try_lock(file: IO[bytes], mode: int) -> bool:
    """Take a `flock` lock if it is free. The kernel releases it when the process ends, however it ends."""
    # filelock has no shared locks, and fasteners uses lockf, which a child process does not inherit.
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def could_lock(path: Path, mode: int) -> bool:
    """Whether a lock is free now. It is not kept."""
    with path.open("ab") as file:
        return try_lock(file, mode)
