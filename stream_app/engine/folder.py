"""A worker's state folder. Workers on one machine each take their own."""

import contextlib
import fcntl
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path

from stream_app.engine.store import Store
from stream_app.locks import try_lock


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.stores: dict[int, Store] = {}

    def keep_only(self, partitions: Collection[int]) -> None:
        """A partition that leaves keeps its files, so it catches up quickly if it comes back."""
        for number in self.stores.keys() - partitions:
            self.stores.pop(number).close()
        for number in partitions:
            self.stores.setdefault(number, Store(self.path / f"partition-{number}"))


@contextlib.contextmanager
def claim_folder(parent: Path) -> Iterator[StateFolder]:
    """The first `worker-N` that no live worker holds, so a restart finds its own files again."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        with (parent / f"worker-{number}.lock").open("ab") as lock:
            if try_lock(lock, fcntl.LOCK_EX):
                folder = StateFolder(parent / f"worker-{number}")
                try:
                    yield folder
                finally:
                    folder.keep_only(())
                return
