"""How many workers a machine or a container has room for, and how many a backlog is worth."""

import contextlib
import os
from pathlib import Path, PurePosixPath
from typing import Final

_MIB: Final = 2**20
_WORKER_BYTES: Final = 350 * _MIB
_COMMAND_BYTES: Final = 500 * _MIB  # With its HTTP server.
_KAFKA_BYTES: Final = 500 * _MIB
_MESSAGES_A_WORKER: Final = 20_000  # With fewer, a process saves less time than it takes to start.
_RESTORES_A_MESSAGE: Final = 10  # The works that a worker restores in the time that it takes for a message.


def cores() -> int:
    """The number of cores that this process may use."""
    from loky import cpu_count  # Unlike Python's own, it heeds a container's CPU limit.

    return int(cpu_count())


def memory_limit(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or the lowest limit of this process's control groups if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # Versions 1 and 2.
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):  # With no limit, it is missing or says "max".
                limits.append(int((root / "sys/fs/cgroup" / controllers / folder / name).read_text()))
    return min(limits)


def room_for_workers(cores: int, memory: int, *, beside_kafka: bool) -> int:
    """One worker for each core, as far as the memory goes, and at least one."""
    left = memory - _COMMAND_BYTES - (_KAFKA_BYTES if beside_kafka else 0)
    return max(1, min(cores, left // _WORKER_BYTES))


def workers_for(backlog: int, works: int) -> int:
    """The number of workers that pay off for these waiting messages, if they must first restore the works."""
    return max(1, (backlog - works // _RESTORES_A_MESSAGE) // _MESSAGES_A_WORKER)
