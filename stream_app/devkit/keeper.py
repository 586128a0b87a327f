"""The keeper: a background process that runs the embedded Kafka for as long as any command uses it.

It has a session of its own, so Ctrl-C or `kill -9` on one command leaves the broker to the others. It
inherits the `running` lock and the claim on its port from the command that starts it.
"""

import fcntl
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Final

from stream_app.devkit.folder import BrokerFolder, try_lock
from stream_app.devkit.node import Node, free_port, single_node_config

_STOP_SECONDS: Final = 30
_QUICK_EXIT_SECONDS: Final = 15


def keep(node: Node, folder: BrokerFolder, users: IO[bytes]) -> None:
    """Run Kafka until its last user leaves.

    It is restarted after a crash, unless the disk is full or it has twice in a row failed as it started.
    """
    quick_exits = 0
    while quick_exits < 2:
        node.prepare(single_node_config(folder.port(), free_port()))
        kafka = node.start()
        started_at = time.monotonic()
        while kafka.poll() is None:
            if try_lock(users, fcntl.LOCK_EX):  # Held until we exit, so a newcomer waits for the stop.
                _stop(kafka)
                return
            time.sleep(0.1)
        if folder.is_full():
            return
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
        fcntl.flock(int(running_lock), fcntl.LOCK_UN)  # Before `users`, or a newcomer sees us as alive.
