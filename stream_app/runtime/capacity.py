"""How many workers a machine or a container has room for, and how many a backlog is worth."""

import contextlib
import os
from pathlib import Path, PurePosixPath
from typing import Final

_MIB: Final = 2**20
_WORKER_BYTES: Final = 350 * _MIB
_OTHER_BYTES: Final = 1024 * _MIB  # The command itself, its HTTP server and the embedded Kafka.
_MESSAGES_A_WORKER: Final = 20_000  # With fewer, a process saves less time than it takes to start.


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


def room_for_workers(cores: int, memory: int) -> int:
    """One worker for each core, as far as the memory goes, and at least one."""
    return max(1, min(cores, (memory - _OTHER_BYTES) // _WORKER_BYTES))


def workers_for(backlog: int) -> int:
    """The number of workers that pay off for this many waiting messages."""
    return max(1, backlog // _MESSAGES_A_WORKER)
