"""The process that runs the embedded Kafka for as long as any command uses it.

It is nobody's child in a terminal's sense, so Ctrl-C or `kill -9` on one command leaves the broker
to the others. It inherits the `running` lock from the command that starts it.
"""

import fcntl
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, Final

from stream_app.kafka.embedded.folder import BrokerFolder
from stream_app.kafka.embedded.node import Node, free_port, single_node_config
from stream_app.locks import try_lock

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
