"""CPU per record with five lanes that together copy about a fifth of the review works, against none."""

import statistics
import sys
from typing import Final

from benchmarks.broker import scratch_broker
from benchmarks.checks import check_counts, check_routes
from benchmarks.contenders import Product
from benchmarks.feed import Feed
from benchmarks.report import Report, parse_options
from benchmarks.timing import time_backlog

PAIRS: Final = 16  # Many short runs, because a shared machine changes its speed from one minute to the next.
MAX_RATIO: Final = 1.15
LANES: Final = {
    "french": 'lang = ["fr"]',
    "integrity": 'category = ["research_integrity", "metaresearch"]',
    "campus": 'institution = ["Université synthétique 2, Research Wing"]\nyear = ["2015-"]',
    "funded": 'funder = ["Synthetic Research Council 1", "Synthetic Research Council 2"]',
    "designs": 'pair = ["study_design:observational:design_other"]\nmin_priority = 0.1',
}


class WithLanes(Product):
    def command(self) -> list[object]:
        policy = self.folder / "policy.toml"
        policy.write_text("".join(f"[lanes.{name}]\n{filters}\n" for name, filters in LANES.items()))
        return [*super().command(), "--policy", policy]

    @property
    def remark(self) -> str:
        copies = sum(1 for _ in self.broker.read([self.topology.lane(name).name for name in LANES]))
        return f"copied {copies / sum(1 for _ in self.broker.read(self.routed[:1])):.0%} of review"


def cpu_per_record(product: Product, records: int, report: Report) -> float:
    feed = Feed()
    with product.deployed():
        run = time_backlog(product, feed, records)
        results = report.checked([*check_routes(product, feed), *check_counts(product, feed)])
        report.run(product.name, run, results, product.remark)
    return run.cpu_microseconds


def main() -> int:
    records = parse_options(__doc__, 50_000).records
    ratios = []
    with scratch_broker(records * 5000) as broker:
        report = Report(records)
        for pair in range(PAIRS):
            without = Product(broker, f"no-lanes-{pair:02}")
            with_lanes = WithLanes(broker, f"five-lanes-{pair:02}")
            in_turn = (with_lanes, without) if pair % 2 else (without, with_lanes)
            cpu = {product: cpu_per_record(product, records, report) for product in in_turn}
            ratios.append(cpu[with_lanes] / cpu[without])
    median = statistics.median(ratios)
    found = f"{median:.2f}× at the median, {min(ratios):.2f} to {max(ratios):.2f}"
    report.say()
    report.target("CPU with lanes", found, f"{MAX_RATIO:g}× or less", median <= MAX_RATIO)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
