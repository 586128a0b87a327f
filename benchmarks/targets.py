"""What one worker is held to, apart from the peers and the corpus: each figure beside its target.

`benchmarks/timing.py` has the timing rule, and `benchmarks/feed.py` says how the input is made. Ratios are
to `one-worker`, which has HTTP off and is measured whenever one of them is asked for.
"""

import statistics
import sys
import time
from functools import cached_property
from typing import Any, Final

from benchmarks.broker import Broker, scratch_broker, send
from benchmarks.checks import check_counts
from benchmarks.contenders import Product
from benchmarks.feed import Feed, valid_records
from benchmarks.floor import Floor
from benchmarks.processes import POLL_SECONDS, running
from benchmarks.readers import Served, one_dashboard
from benchmarks.report import Report, parse_options
from benchmarks.timing import Run, progress, time_backlog
from stream_app.devkit.node import free_port
from tests.support.commands import PROGRAM

_STEADY_RATE: Final = 1000
_SETTLING_SECONDS: Final = 3
_WATCHED_SECONDS: Final = 20


class Targets:
    def __init__(self, broker: Broker, records: int, report: Report) -> None:
        self._broker = broker
        self._records = records
        self._report = report

    def one_worker(self) -> Run:
        return self._base

    def no_keys(self) -> None:
        self._against_base(Product(self._broker, "no-keys"), 0.7, keyed=False)

    def http_polled(self) -> None:
        self._against_base(Served(self._broker, "http-polled", one_dashboard(), has_catalog=True), 0.9)

    def latency(self) -> None:
        """The latency with HTTP on. It counts from when a record was due, so a slow sender hides nothing."""
        cuts = latency_percentiles(
            Product(self._broker, "latency", free_port(), has_catalog=True), _STEADY_RATE
        )
        found = f"p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms (floor {Floor().microseconds:.1f} µs)"
        self._report.target(
            f"latency at {_STEADY_RATE:,} a second", found, "p99 under 250 ms", cuts[98] < 250
        )

    def idle(self) -> None:
        """The CPU of an idle worker with HTTP on, after some work."""
        product = Product(self._broker, "idle", free_port(), has_catalog=True)
        with product.deployed(), product.ready_worker() as worker:
            send(self._broker.producer(), product.topology.name("works"), valid_records(1000))
            for _ in progress(product, self._broker.ends([product.topology.name("works")]), worker):
                pass
            time.sleep(_SETTLING_SECONDS)
            before = worker.cpu_seconds
            time.sleep(_WATCHED_SECONDS)
            worker.check_alive()
            share = (worker.cpu_seconds - before) / _WATCHED_SECONDS
        found = f"{share:.1%} of a core (floor {Floor().microseconds:.1f} µs)"
        self._report.target("idle", found, "under 2%", share < 0.02)

    def publish(self) -> None:
        """The rate of `publish` on a file of JSON Lines, with its start-up."""
        base = self._base
        broker = self._broker
        product = Product(self._broker, "publish")
        feed = Feed()
        file = product.folder / "works.jsonl"
        peaks = []
        floor = Floor()
        with product.deployed():
            with file.open("wb") as lines:
                lines.writelines(value + b"\n" for _, value in feed.take(range(self._records)))
            broker_before = broker.process.cpu_seconds
            began = time.monotonic()
            with running([*PROGRAM, "publish", file, *product.flags], product.folder / "log") as process:
                while process.popen.poll() is None:
                    cpu = process.cpu_seconds
                    peaks.append(process.peak_megabytes)
                    floor.sample_if_due()
                    time.sleep(POLL_SECONDS)
            seconds = time.monotonic() - began
            brokers = broker.process.cpu_seconds - broker_before
            sent = sum(broker.ends([product.topology.name("works")]).values())
        each = 1e6 / self._records
        run = Run(self._records / seconds, cpu * each, brokers * each, floor.microseconds, max(peaks))
        problems = [f"{sent:,} records were published. {process.last_words}"] if sent != self._records else []
        self._report.run("publish", run, self._report.checked(problems))
        self._report.ratio("  against one worker", run, base, 2)
        half = peaks[len(peaks) // 2]
        found = f"{half:.0f} MB halfway, {run.peak_megabytes:.0f} MB at the end"
        self._report.target("  peak memory", found, "within 10%", run.peak_megabytes <= 1.1 * half)

    @cached_property
    def _base(self) -> Run:
        return self._backlog(Product(self._broker, "one-worker"))

    def _against_base(self, product: Product, least: float, **how: Any) -> None:
        base = self._base
        self._report.ratio("  against one worker", self._backlog(product, **how), base, least)

    def _backlog(self, product: Product, **how: Any) -> Run:
        feed = Feed()
        with product.deployed():
            run = time_backlog(product, feed, self._records, **how)
            self._report.run(
                product.name, run, self._report.checked(check_counts(product, feed)), product.remark
            )
        return run


def latency_percentiles(product: Product, rate: int) -> list[float]:
    """The 1st to the 99th percentile of the latency at a steady rate, in milliseconds."""
    with product.deployed(), product.ready_worker():
        delays = _delays(product, rate)[_SETTLING_SECONDS * rate :]
    return [1000 * seconds for seconds in statistics.quantiles(delays, n=100)]


def _delays(product: Product, rate: int) -> list[float]:
    """Sends at a steady rate. Returns the seconds until a `read_committed` reader had each record."""
    records = valid_records((_SETTLING_SECONDS + _WATCHED_SECONDS) * rate)
    producer = product.broker.producer({"linger.ms": 5})  # librdkafka's default.
    seen_at: dict[bytes, float] = {}
    with product.broker.reader(product.routed, {}) as consumer:
        sent = 0
        began = time.monotonic()
        while len(seen_at) < len(records):
            elapsed = time.monotonic() - began
            if elapsed > len(records) / rate + 120:
                sys.exit(f"Only {len(seen_at):,} of {len(records):,} records were routed.")
            for key, value in records[sent : int(elapsed * rate) + 1]:
                producer.produce(product.topology.name("works"), value, key)
                sent += 1
            for message in consumer.consume(1000, 0.002):
                if not message.error():
                    seen_at.setdefault(message.key(), time.monotonic() - began)
    producer.flush()
    return [seen_at[key] - number / rate for number, (key, _) in enumerate(records)]


def main() -> int:
    names = ("one-worker", "no-keys", "http-polled", "publish", "latency", "idle")
    options = parse_options(__doc__, 400_000, names)
    with scratch_broker(options.records * 4000 * (len(options.names) + 1)) as broker:
        report = Report(options.records)
        targets = Targets(broker, options.records, report)
        for name in options.names:
            getattr(targets, name.replace("-", "_"))()
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
