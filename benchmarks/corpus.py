"""One worker with default settings, HTTP on, against a backlog the size of the whole corpus.

All of it is published before the worker starts: 4.3 million records from about 85,000 venues, made as
`benchmarks/feed.py` says. The clock starts when the worker has opened a partition. Then come the recount,
the HTTP tables, two restarts and `stats`. It needs about 4 KB of disk for each record, in TMPDIR.
"""

import shutil
import statistics
import sys
import time
from typing import Final

from benchmarks.broker import scratch_broker, send
from benchmarks.checks import check_counts
from benchmarks.compaction import is_compacted, megabytes
from benchmarks.contenders import Product
from benchmarks.feed import TABLES, Feed
from benchmarks.floor import Floor
from benchmarks.processes import Process, within
from benchmarks.report import Report, parse_options
from benchmarks.timing import Run, progress
from stream_app.devkit.node import free_port
from tests.support.commands import http

_RESTART_SECONDS: Final = 180
_COMPACTION_SECONDS: Final = 120
_QUERIES: Final = (
    "/api/venues",
    "/api/venues?sort=review_rate",
    "/api/venues?sort=name&offset=5000",
    "/api/venues?q=letters+12",
    "/api/institutions",
)


class Corpus:
    def __init__(self, product: Product, records: int, report: Report) -> None:
        self._product = product
        self._broker = product.broker
        self._records = records
        self._report = report
        self._feed = Feed()
        self._state = product.folder / "state"

    def measure(self) -> None:
        self._publish()
        with self._product.worker() as worker:
            self._drain(worker)
            self._recount()
            self._ask_for_tables(worker)
            self._show_memory(worker)
            worker.stop()
        self._show_disk()
        self._restart("restart with its folder", 10)
        shutil.rmtree(self._state)
        self._restart("restart without it", 60)
        self._time_stats()

    def _publish(self) -> None:
        began = time.monotonic()
        send(
            self._broker.producer(),
            self._product.topology.name("works"),
            self._feed.take(range(self._records)),
        )
        self._report.figure("backlog published", f"in {time.monotonic() - began:.0f} s")

    def _drain(self, worker: Process) -> None:
        """Time the backlog in tenths. Each ends with the first commit past its boundary."""
        ends = self._broker.ends([self._product.topology.name("works")])
        tenths = []
        floor = Floor()
        start = None
        first = None
        for done in progress(self._product, ends, worker):
            now = (done, time.monotonic(), worker.cpu_seconds, self._broker.process.cpu_seconds)
            first = first or now
            start = start or now
            floor.sample_if_due()
            if done > start[0] and done * 10 >= (len(tenths) + 1) * self._records:
                tenths.append(_run_between(start, now, floor.microseconds, worker.peak_megabytes))
                self._report.run(f"to {done:,}", tenths[-1])
                floor = Floor()
                start = now
        if not tenths:
            sys.exit("It was over too soon to be timed. Give more --records.")
        floors = statistics.mean(tenth.floor_microseconds for tenth in tenths)
        self._report.run("the whole backlog", _run_between(first, now, floors, worker.peak_megabytes))
        self._report.ratio("last tenth against first", tenths[-1], tenths[0], 0.85)

    def _recount(self) -> None:
        results = self._report.checked(check_counts(self._product, self._feed))
        venues, institutions = (len({name for name, _ in self._feed.tables[table]}) for table in TABLES)
        found = f"{venues:,} venues, {institutions:,} institutions: {results}"
        self._report.target("counts by route", found, "exact", results == "exact")

    def _ask_for_tables(self, worker: Process) -> None:
        """Time the queries. The first answer counts too, as it is the one that no cache has."""
        if not within(_RESTART_SECONDS, self._is_current, worker):
            self._report.checked([f"/api/summary still had a lag after {_RESTART_SECONDS} s"])
        for path in _QUERIES:
            times = []
            for _ in range(5):
                began = time.monotonic()
                status, _ = http(self._product.port, path)
                times.append(1000 * (time.monotonic() - began))
                self._report.checked([] if status == 200 else [f"{path} answered {status}"])
            found = f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"
            self._report.target(path, found, "under 200 ms", max(times) < 200)

    def _is_current(self) -> bool:
        status, summary = http(self._product.port, "/api/summary")
        return status == 200 and summary["lag"] == 0

    def _show_memory(self, worker: Process) -> None:
        own = worker.own_peak_megabytes
        whole = worker.peak_megabytes
        self._report.target("  the worker's peak memory", f"{own:.0f} MB", "under 450 MB", own < 450)
        self._report.figure("  the HTTP server's", f"{whole - own:.0f} MB")

    def _show_disk(self) -> None:
        topology = self._product.topology
        patterns = {
            "input": f"{topology.name('works')}-*",
            "routes": f"{topology.name('works')}.*",
            "changelogs": "*.changelog.*",
        }
        sizes = {what: megabytes(self._broker.logs, f"{folders}/*.log") for what, folders in patterns.items()}
        sizes["the worker's folder"] = megabytes(self._state, "**/*")
        self._report.figure("disk", ", ".join(f"{what} {size:,.0f} MB" for what, size in sizes.items()))

    def _restart(self, what: str, limit: int) -> None:
        """Time a worker from the start of its process to the first 200 from /readyz."""
        floor = Floor()
        began = time.monotonic()

        def is_ready() -> bool:
            floor.sample_if_due()
            return self._product.is_ready()

        with self._product.worker() as worker:
            outcome = "ready in" if within(_RESTART_SECONDS, is_ready, worker) else "not ready after"
            seconds = time.monotonic() - began
            found = f"{outcome} {seconds:.1f} s (floor {floor.microseconds:.1f} µs)"
            self._report.target(what, found, f"under {limit} s", seconds < limit)
            self._show_memory(worker)
            worker.stop()

    def _time_stats(self) -> None:
        topology = self._product.topology
        logs = self._broker.logs
        began = time.monotonic()
        topics = [topology[table] for table in (*TABLES, "totals")]
        caught_up = within(_COMPACTION_SECONDS, lambda: all(is_compacted(logs, topic) for topic in topics))
        size = sum(megabytes(logs, f"{topic.name}-*/*.log") for topic in topics)
        found = f"caught up after a further {time.monotonic() - began:.0f} s, at {size:.0f} MB"
        self._report.figure("compaction of the stats changelogs", found if caught_up else f"NOT {found}")
        for arguments in ((), ("venues",)):
            began = time.monotonic()
            self._product.stats(*arguments)
            seconds = time.monotonic() - began
            found = f"{seconds:.1f} s (floor {Floor().microseconds:.1f} µs)"
            self._report.target(" ".join(("stats", *arguments)), found, "under 10 s", seconds < 10)


def _run_between(start: tuple[float, ...], end: tuple[float, ...], floor: float, peak: float) -> Run:
    records, seconds, cpu, brokers = (after - before for before, after in zip(start, end, strict=True))
    return Run(records / seconds, cpu / records * 1e6, brokers / records * 1e6, floor, peak)


def main() -> int:
    records = parse_options(__doc__, 4_300_000).records
    with scratch_broker(records * 4000) as broker:
        report = Report(records)
        product = Product(broker, "corpus", free_port())
        with product.deployed():
            Corpus(product, records, report).measure()
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
