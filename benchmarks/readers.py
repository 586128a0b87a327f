"""The product with HTTP on, and the clients that ask it for stats while it is timed."""

import contextlib
import functools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from random import Random
from typing import Final

from benchmarks.broker import Broker
from benchmarks.contenders import Product
from stream_app.devkit.node import free_port
from tests.support.commands import http

Reader = tuple[Callable[[], str], float]  # Its next path, and the seconds from one request to the next.

_DASHBOARD: Final = {"/api/summary": 1, "/api/history": 2, "/api/counts?by=reason": 2}


def one_dashboard() -> list[Reader]:
    return [(functools.partial(str, path), seconds) for path, seconds in _DASHBOARD.items()]


def searchers(count: int) -> list[Reader]:
    """Each asks again as soon as it has an answer, even a 503, and with other words each time."""
    random = Random(0)
    return [(lambda: f"/api/venues?q=letters+{random.randrange(10, 10_000)}", 0)] * count


class Served(Product):
    def __init__(
        self, broker: Broker, name: str, readers: list[Reader], *, has_catalog: bool = False
    ) -> None:
        super().__init__(broker, name, free_port(), has_catalog=has_catalog)
        self._readers = readers

    @contextlib.contextmanager
    def clients(self) -> Iterator[None]:
        ended = threading.Event()
        statuses: list[int | None] = []
        began = time.monotonic()

        def keep_asking(next_path: Callable[[], str], seconds: float) -> None:
            due = 0.0
            while not ended.wait(due - time.monotonic()):
                due = time.monotonic() + seconds
                statuses.append(http(self.port, next_path())[0])

        threads = [threading.Thread(target=keep_asking, args=reader) for reader in self._readers]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            ended.set()
            for thread in threads:
                thread.join()
        seconds = time.monotonic() - began
        self.remark = ", ".join(
            f"{times / seconds:.1f} a second got {status or 'no answer'}"
            for status, times in Counter(statuses).most_common()
        )
