"""The catalog of a million works: building it, exporting from it, asking it over HTTP, and following a feed.

A worker routes the records first, under two lanes, and resolves synthetic verdicts, which is not timed. Each
query is timed once, so that no cache but the system's can help it. It needs about 6 KB of disk for each
record, in TMPDIR.
"""

import itertools
import resource
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from random import Random
from typing import Final
from urllib.parse import urlencode

from benchmarks.broker import scratch_broker, send
from benchmarks.compaction import megabytes
from benchmarks.contenders import Product
from benchmarks.feed import Feed, id_of
from benchmarks.floor import Floor
from benchmarks.processes import running, until
from benchmarks.report import Report, parse_options
from stream_app.devkit.node import free_port
from stream_app.triage.filters import COUNTED_BY
from tests.support.commands import PROGRAM, environment, http
from tests.support.records import encoded, work

_LANES: Final = (
    '[lanes.french]\nlang = "fr"\n[lanes.integrity]\ncategory = ["research_integrity", "metaresearch"]'
)
# Each filter with its commonest value, or near it. Nearly every synthetic title has "synthetic study".
_FILTERS: Final = {
    "reason": "study_design_differs",
    "venue": "Synthetic Journal of Arts & Letters 1",
    "institution": "Université synthétique 1, Research Wing",
    "year": "2010-",
    "funder": "Synthetic Research Council 1",
    "lang": "en",
    "type": "article",
    "field": "Medicine",
    "category": "about_ca_topic",
    "pair": "genre:empirical:empirical",
    "label": "metaresearch=no",
    "min_priority": "0.1",
    "route": "review",
    "lane": "french",
    "search": "synthetic study",
    "since": "2020-01-01",
    "status": "single",
    "answer": "genre=review",
    "retitled": "no",
}
_OTHER_PAGES: Final = (
    *("", "q=salmon", "q=boreal+sante+cohort", "sort=year", "sort=citations", "sort=id", "route=auto_accept"),
    *("offset=100000", "lang=fr&year=2020-&reason=genre_differs&q=salmon"),
    *("sort=score:metaresearch", "sort=score:metaresearch&label=genre=empirical&offset=100000"),
)
_JUDGED: Final = 20  # One work in so many has a verdict.
_FEED_PER_SECOND: Final = 200
_PROBES: Final = 20


class Measures:
    def __init__(self, product: Product, records: int, report: Report) -> None:
        self._product = product
        self._records = records
        self._report = report

    def take(self) -> None:
        product = self._product
        self._build()
        self._export()
        serve = [*PROGRAM, "serve", "--web-port", product.port, *product.flags]
        with running(serve, product.folder / "serve.log") as server:
            until(lambda: product.is_ready() and http(product.port, "/api/works")[0] == 200, "a list", server)
            self._ask()
            self._report.figure("the server's peak memory", f"{server.peak_megabytes:.0f} MB")
            self._compare_with_the_stats()
        self._follow()

    def _build(self) -> None:
        floor = Floor()
        began = time.monotonic()
        cpu = _cpu_of_children()
        peak = 0.0
        command = [*PROGRAM, "export", "review", "--top", 1, *self._product.flags]
        with running(command, self._product.folder / "build.log") as builder:
            while builder.popen.poll() is None:
                peak = max(peak, builder.own_peak_megabytes)
                floor.sample_if_due()
                time.sleep(0.1)
            self._report.checked([builder.last_words] if builder.popen.returncode else [])
        cpu = (_cpu_of_children() - cpu) / self._records * 1e6
        found = f"{cpu:.0f} µs, {time.monotonic() - began:.0f} s in all (floor {floor.microseconds:.1f} µs)"
        self._report.target("building: CPU for a work", found, "50 µs", cpu <= 50)
        size = megabytes(self._product.folder / "catalog", "**/works-*") * 1000 / self._records
        self._report.target("  disk for a work", f"{size:.2f} KB", "1.5 KB", size <= 1.5)
        self._report.target("  peak memory", f"{peak:.0f} MB", "300 MB", peak <= 300)

    def _export(self) -> None:
        times = {}
        for name, value in _FILTERS.items():
            arguments = ["export", "review", "--top", "1000", f"--{name.replace('_', '-')}", value]
            began = time.monotonic()
            done = subprocess.run(
                [*PROGRAM, *arguments, *self._product.flags], capture_output=True, env=environment()
            )
            times[name] = time.monotonic() - began
            self._report.checked(
                [] if done.stdout and not done.returncode else [f"--{name} exported nothing"]
            )
        self._show("export review --top 1000", times, 2)

    def _ask(self) -> None:
        filters = [urlencode({"q" if name == "search" else name: value}) for name, value in _FILTERS.items()]
        pages = {query: self._time(f"/api/works?{query}") for query in (*filters, *_OTHER_PAGES)}
        self._show("a page of works", pages, 0.3)
        queries = (f"by={field}&{query}" for field in COUNTED_BY for query in ("", *filters))
        self._show("counts", {query: self._time(f"/api/counts?{query}") for query in queries}, 1.5)

    def _time(self, path: str) -> float:
        began = time.monotonic()
        status, _ = http(self._product.port, path)
        seconds = time.monotonic() - began
        self._report.checked([] if status == 200 else [f"{path} answered {status}"])
        time.sleep(
            0.1
        )  # The server asks Kafka no more often, and a request that comes sooner waits for that.
        return seconds

    def _compare_with_the_stats(self) -> None:
        problems = []
        for field in ("venue", "institution"):
            paths = (f"/api/counts?by={field}&limit=100000", f"/api/{field}s?limit=100000")
            counted, kept = (http(self._product.port, path)[1]["rows"] for path in paths)
            problems += [] if counted == kept else [f"the counts by {field} are not those of the stats"]
        results = self._report.checked(problems)
        self._report.target("counts against the stats", results, "exact", results == "exact")

    def _follow(self) -> None:
        """Under a feed of which half revises works at random, which costs the catalog the most."""
        product = self._product
        ended = threading.Event()
        delays = {}
        with product.ready_worker() as worker:
            until(lambda: http(product.port, "/api/works")[0] == 200, "a list", worker)
            (feeder := threading.Thread(target=self._feed, args=[ended])).start()
            producer = product.broker.producer()
            try:
                for number in range(_PROBES):
                    word = f"probe{time.time_ns()}"
                    probe = work(f"W{time.time_ns()}", title=f"A synthetic {word}")
                    send(producer, product.topology.name("works"), [(probe["id"].encode(), encoded(probe))])
                    delays[f"probe {number}"] = self._until_listed(word)
            finally:
                ended.set()
                feeder.join()
        self._show("from routed to listed", delays, 3)

    def _until_listed(self, word: str) -> float:
        deadline = time.monotonic() + 120
        while not (rows := (http(self._product.port, f"/api/works?q={word}")[1] or {}).get("rows")):
            if time.monotonic() > deadline:
                sys.exit("A routed work was not listed within 2 minutes.")
            time.sleep(0.2)
        return time.time() - datetime.fromisoformat(rows[0]["since"]).timestamp()

    def _feed(self, ended: threading.Event) -> None:
        producer = self._product.broker.producer()
        random = Random(0)
        half = _FEED_PER_SECOND // 2
        new = Feed().take(range(self._records, 2 * self._records))
        due = time.monotonic()
        while not ended.wait((due := due + 1) - time.monotonic()):
            messages = [*itertools.islice(new, 2 * half)]
            for at in range(half):
                old = messages[at][0]
                key = id_of(random.randrange(self._records))
                messages[at] = key, messages[at][1].replace(old, key)
            send(producer, self._product.topology.name("works"), messages)

    def _show(self, what: str, times: Mapping[str, float], limit: float) -> None:
        slowest = max(times, key=times.__getitem__)
        over = sum(each > limit for each in times.values())
        found = f"median {statistics.median(times.values()):.2f} s, slowest {times[slowest]:.2f} s"
        self._report.target(what, found, f"{limit:g} s", not over)
        floor = Floor().microseconds
        self._report.figure("", f"{over} of {len(times)} over; slowest: {slowest} (floor {floor:.1f} µs)")


def _verdicts(records: int) -> Iterator[tuple[bytes, bytes]]:
    given = {"reviewer": "r1", "synthetic": True, "answers": {"metaresearch": True, "genre": "review"}}
    for work_id in map(id_of, range(0, records, _JUDGED)):
        yield work_id, encoded({"id": work_id.decode(), **given})


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> int:
    records = parse_options(__doc__, 1_000_000).records
    with scratch_broker(records * 6000) as broker:
        report = Report(records)
        product = Product(broker, "catalog", free_port(), has_catalog=True)
        with product.deployed():
            send(broker.producer(), product.topology.name("works"), Feed().take(range(records)))
            (policy := product.folder / "policy.toml").write_text(_LANES)
            route = [*PROGRAM, "run", "--once", "--web-port", "0", "--policy", policy, *product.flags]
            subprocess.run(route, capture_output=True, env=environment(), check=True)
            send(broker.producer(), product.topology.name("verdicts"), _verdicts(records))
            subprocess.run(route, capture_output=True, env=environment(), check=True)
            Measures(product, records, report).take()
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
