"""The processes under measurement: starting them, what they use, and waiting on them."""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Final, TypeVar

import psutil

from tests.support.commands import environment

POLL_SECONDS: Final = 0.1

_Value = TypeVar("_Value")


class Process:
    def __init__(self, popen: subprocess.Popen[bytes], log: Path) -> None:
        self.popen = popen
        self._log = log
        self._usage = psutil.Process(popen.pid)

    @property
    def cpu_seconds(self) -> float:
        """The CPU time of all its threads and children."""
        return sum(sum(each.cpu_times()[:2]) for each in self._family)

    @property
    def peak_megabytes(self) -> float:
        """The peak memory of the process and its children together."""
        return sum(map(_peak_megabytes, self._family))

    @property
    def own_peak_megabytes(self) -> float:
        """The peak memory without its children. One worker runs in this process, and HTTP in a child."""
        return _peak_megabytes(self._usage)

    @property
    def _family(self) -> list[psutil.Process]:
        return [self._usage, *self._usage.children(recursive=True)]

    @property
    def last_words(self) -> str:
        return f"{self._log.name} ends:\n{self._log.read_text(errors='replace')[-3000:]}"

    def check_alive(self) -> None:
        if self.popen.poll() is not None:
            sys.exit(f"A process ended with status {self.popen.returncode}. {self.last_words}")

    def stop(self) -> None:
        self.popen.terminate()
        self.popen.wait(60)


def _peak_megabytes(process: psutil.Process) -> float:
    """The peak resident memory, or 0 once it has ended. Where there is no /proc, the present memory."""
    if sys.platform != "linux":
        return process.memory_info().rss / 1e6
    # Not `ru_maxrss`, which starts from the parent's size.
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(peak[1]) * 1024 / 1e6 if peak else 0


@contextlib.contextmanager
def running(command: Sequence[object], log: Path) -> Iterator[Process]:
    """Start a command, and kill it at the end of the block unless it has ended."""
    with log.open("ab") as output:
        popen = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment()
        )
    try:
        yield Process(popen, log)
    finally:
        popen.kill()
        popen.wait()


def within(seconds: float, condition: Callable[[], _Value], *needed: Process) -> _Value | None:
    """The first true value of `condition`, or None if there was none in time."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        for process in needed:
            process.check_alive()
        if time.monotonic() > deadline:
            return None
        time.sleep(POLL_SECONDS)
    return value


def until(condition: Callable[[], object], what: str, *needed: Process) -> None:
    if not within(120, condition, *needed):
        sys.exit("\n".join([f"Waited 2 minutes for {what}.", *(process.last_words for process in needed)]))
