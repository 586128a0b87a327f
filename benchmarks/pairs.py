"""Comparing the CPU per record of two set-ups, in alternating runs on one broker."""

import statistics
from collections.abc import Callable, Mapping
from typing import Final

from benchmarks.broker import Broker, scratch_broker
from benchmarks.checks import check_counts, check_routes
from benchmarks.contenders import Product
from benchmarks.feed import Feed
from benchmarks.report import Report
from benchmarks.timing import Run, time_backlog

PAIRS: Final = 16  # Many short runs, because a shared machine changes its speed from one minute to the next.


def compare_cpu(
    set_ups: Mapping[str, Callable[[Broker, str], Product]], records: int, what: str, most: float
) -> int:
    """Report the second set-up's CPU as a multiple of the first's, and return the exit status."""
    with scratch_broker(records * 5000) as broker:
        report, runs = Report(records), {name: list[Run]() for name in set_ups}
        for pair in range(PAIRS):
            for name in list(set_ups)[:: -1 if pair % 2 else 1]:  # Each goes first in half of the pairs.
                contender, feed = set_ups[name](broker, f"run{sum(map(len, runs.values())):02}"), Feed()
                with contender.deployed():
                    runs[name].append(time_backlog(contender, feed, records))
                    results = report.checked([*check_routes(contender, feed), *check_counts(contender, feed)])
                    report.run(name, runs[name][-1], results, contender.remark)
    ratios = [one.cpu_microseconds / base.cpu_microseconds for base, one in zip(*runs.values(), strict=True)]
    median = statistics.median(ratios)
    report.say()
    found = f"{median:.2f}× at the median, {min(ratios):.2f} to {max(ratios):.2f}"
    report.target(what, found, f"{most:g}× or less", median <= most)
    return report.exit_status
