"""The keeper: a background process that runs the embedded Kafka for as long as any command uses it.

It has a session of its own, so Ctrl-C or `kill -9` on one command leaves the broker to the others. It
inherits the `running` lock and the claim on its port from the command that starts it.
"""

import fcntl
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Final

from stream_app.devkit.class_archive import ClassArchive
from stream_app.devkit.node import Node, free_port, single_node_config
from stream_app.engine.folders import could_lock, try_lock

_POLL_SECONDS: Final = 0.03
_STOP_SECONDS: Final = 30
_QUICK_EXIT_SECONDS: Final = 15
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


def keep(node: Node, folder: BrokerFolder, users: IO[bytes]) -> None:
    """Run Kafka until its last user leaves.

    It is restarted after a crash, unless the disk is full or it has twice in a row failed as it started.
    """
    archive = ClassArchive(node.java, node.class_path)
    jvm_options = archive.jvm_options()
    quick_exits = 0
    while quick_exits < 2:
        node.prepare(single_node_config(folder.port(), free_port()))
        kafka = node.start(*jvm_options)
        jvm_options = []  # In case it is these that a JVM fails on.
        started_at = time.monotonic()
        while kafka.poll() is None:
            if try_lock(users, fcntl.LOCK_EX):  # Held until we exit, so a newcomer waits for the stop.
                archive.keep_if_whole(_stop(kafka))
                return
            time.sleep(_POLL_SECONDS)
        if folder.is_full():
            return
        failed_by_itself = kafka.returncode > 0 and time.monotonic() - started_at < _QUICK_EXIT_SECONDS
        quick_exits = quick_exits + 1 if failed_by_itself else 0


def _stop(kafka: subprocess.Popen[bytes]) -> int:
    kafka.terminate()
    try:
        return kafka.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        kafka.kill()
        return kafka.wait()


if __name__ == "__main__":
    _, path, java, class_path, running_lock = sys.argv
    broker_folder = BrokerFolder(Path(path))
    with broker_folder.users.open("ab") as users_lock:
        keep(Node(broker_folder.path, java, class_path), broker_folder, users_lock)
        fcntl.flock(int(running_lock), fcntl.LOCK_UN)  # Before `users`, or a newcomer sees us as alive.
