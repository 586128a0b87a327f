"""What is timed: the product here, and others like it in `peers`."""

import contextlib
import json
import subprocess
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from benchmarks.broker import Broker
from benchmarks.feed import ROUTES, TABLES, Counts
from benchmarks.processes import Process, running, until
from stream_app.topology import Topology
from tests.support.commands import PROGRAM, environment, http


class Contender(ABC):
    """One deployment. Its name is its consumer group's, and is in the name of each of its topics."""

    warm_up_share = 0.025
    """The untimed records that it gets first, as a share of the timed ones."""
    members = 1
    """The number of members of its consumer group."""
    remark = ""
    """Something to print beside its figures, such as what its clients saw."""

    def __init__(self, broker: Broker, name: str) -> None:
        self.broker = broker
        self.name = name
        self.topology = Topology(name)
        self.folder = broker.scratch / name
        self.routed = [self.topology.name(route) for route in ROUTES]
        self.dead_letters = self.topology.name("dead_letter")

    @abstractmethod
    def command(self) -> list[object]: ...

    @abstractmethod
    def tables(self) -> dict[str, Counts]:
        """Its counts by venue and by institution, as Kafka holds them."""

    @contextlib.contextmanager
    def deployed(self) -> Iterator[None]:
        self.broker.create([self.topology[role] for role in ("works", "dead_letter", *ROUTES)])
        self.folder.mkdir()
        yield
        self.broker.delete(self.name)

    def clients(self) -> contextlib.AbstractContextManager[None]:
        """Run the HTTP clients that use it while it is timed. By default there are none."""
        return contextlib.nullcontext()

    def worker(self) -> contextlib.AbstractContextManager[Process]:
        return running(self.command(), self.folder / f"{self.name}.log")


class Product(Contender):
    """The service with its default settings, but with HTTP and the catalog off unless they are asked for."""

    program: Sequence[str] = PROGRAM

    def __init__(
        self, broker: Broker, name: str, port: int = 0, workers: int = 1, *, has_catalog: bool = False
    ) -> None:
        super().__init__(broker, name)
        self.port = port
        self.members = workers
        self._has_catalog = has_catalog
        self.flags = ["--broker", broker.address, "--prefix", name, "--data-dir", str(self.folder)]

    def command(self) -> list[object]:
        workers = ["--workers", self.members] if self.members > 1 else []
        catalog = ["--no-catalog"] if self.port and not self._has_catalog else []
        return [*self.program, "run", "--web-port", self.port, *catalog, *workers, *self.flags]

    def is_ready(self) -> bool:
        return http(self.port, "/readyz")[0] == 200

    @contextlib.contextmanager
    def ready_worker(self) -> Iterator[Process]:
        with self.worker() as worker:
            until(self.is_ready, "/readyz", worker)
            yield worker

    def stats(self, *arguments: str) -> bytes:
        command = [*PROGRAM, "stats", *arguments, *self.flags]
        done = subprocess.run(command, capture_output=True, env=environment())
        if done.returncode:
            sys.exit(f"stats failed: {done.stderr.decode()}")
        return done.stdout

    def tables(self) -> dict[str, Counts]:
        with ThreadPoolExecutor() as threads:
            return dict(zip(TABLES, threads.map(self._table, TABLES), strict=True))

    def _table(self, table: str) -> Counts:
        counts: Counts = Counter()
        for row in map(json.loads, self.stats(table, "--format", "jsonl").splitlines()):
            for route in ROUTES:
                counts[(row["name"] or "").encode(), route] += row[route]
        return counts
