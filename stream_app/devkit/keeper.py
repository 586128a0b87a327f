"""The files through which commands share one broker."""

import fcntl
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Final

from stream_app.devkit.node import Node, free_port, single_node_config


@dataclass(frozen=True)
class BrokerFolder:
    path: Path

    @property
    def users(self) -> Path:
        """Each command holds this shared. The keeper stops Kafka when it can take it exclusively."""
        return self.path / "users.lock"

    @property
    def starting(self) -> Path:
        """Held by the one command that is deciding whether to start a keeper."""
        return self.path / "starting.lock"

    @property
    def running(self) -> Path:
        """Held by the keeper for as long as it lives."""
        return self.path / "running.lock"

    @property
    def port_file(self) -> Path:
        """Outlives the broker, so that the next start has the same address if it can."""
        return self.path / "port"

    def port(self) -> int:
        text = self.port_file.read_text() if self.port_file.exists() else ""
        return int(text) if text.isdigit() else 0


# `flock` locks, which the kernel releases when a process ends, however it ends.


def try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def could_lock(path: Path, mode: int) -> bool:
    with path.open("ab") as file:
        return try_lock(file, mode)


# The process that runs the embedded Kafka for as long as any command uses it.
#
# It is nobody's child in a terminal's sense, so Ctrl-C or `kill -9` on one command leaves the broker
# to the others. It inherits the `running` lock from the command that starts it.

_STOP_SECONDS: Final = 30
_QUICK_EXIT_SECONDS: Final = 15


def keep(node: Node, folder: BrokerFolder, users: IO[bytes]) -> None:
    """Restarts a Kafka that crashed, but gives up on one that twice fails to stay up."""
    quick_exits = 0
    while quick_exits < 2:
        node.prepare(single_node_config(folder.port(), free_port()))
        kafka, started_at = node.start(), time.monotonic()
        while kafka.poll() is None:
            if try_lock(users, fcntl.LOCK_EX):  # Held until we exit, so a newcomer waits for the stop.
                _stop(kafka)
                return
            time.sleep(0.1)
        failed_by_itself = kafka.returncode > 0 and time.monotonic() - started_at < _QUICK_EXIT_SECONDS
        quick_exits = quick_exits + 1 if failed_by_itself else 0


def _stop(kafka: subprocess.Popen[bytes]) -> None:
    kafka.terminate()
    try:
        kafka.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        kafka.kill()
        kafka.wait()


if __name__ == "__main__":
    _, path, java, class_path, running_lock = sys.argv
    broker_folder = BrokerFolder(Path(path))
    with broker_folder.users.open("ab") as users_lock:
        keep(Node(broker_folder.path, java, class_path), broker_folder, users_lock)
        fcntl.flock(int(running_lock), fcntl.LOCK_UN)  # First, or a newcomer would take us for alive.
