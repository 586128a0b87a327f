"""The settings of the interpreter and of the system that every process of ours starts with."""

import contextlib
import gc
import os
import resource
from typing import Final

_OPEN_FILES: Final = 8192


def tune_process() -> None:
    """Apply these settings to this process."""
    # A batch makes many short-lived containers and no cycles, so collections can be rare.
    gc.freeze()
    gc.set_threshold(50_000)

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Or importing numpy starts a thread for each core.

    # macOS starts with a soft limit of 256 open files, which a worker can outgrow.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_FILES else _OPEN_FILES, hard)
            )
