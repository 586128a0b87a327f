"""CPU per record of this checkout against an earlier commit, in alternating runs on one broker.

The commit is $AGAINST, by default the first release. Its code runs with this checkout's libraries.
"""

import os
import statistics
import sys
from typing import Final

from benchmarks.broker import scratch_broker
from benchmarks.checks import check_counts, check_routes
from benchmarks.contenders import FIRST_RELEASE, Checkout
from benchmarks.feed import Feed
from benchmarks.report import Report, parse_options
from benchmarks.timing import Run, time_backlog

PAIRS: Final = 16  # Many short runs, because a shared machine changes its speed from one minute to the next.


def main() -> int:
    records, commit = parse_options(__doc__, 50_000).records, os.environ.get("AGAINST", FIRST_RELEASE)
    with scratch_broker(records * 5000) as broker:
        code = {commit: commit, "now": None}
        report, runs = Report(records), {name: list[Run]() for name in code}
        for pair in range(PAIRS):
            for name in list(code)[:: -1 if pair % 2 else 1]:  # Each goes first in half of the pairs.
                contender = Checkout(broker, f"run{sum(map(len, runs.values())):02}", code[name])
                feed = Feed()
                with contender.deployed():
                    runs[name].append(time_backlog(contender, feed, records))
                    results = report.checked([*check_routes(contender, feed), *check_counts(contender, feed)])
                report.run(name, runs[name][-1], results)
    pairs = zip(runs["now"], runs[commit], strict=True)
    ratios = [now.cpu_microseconds / then.cpu_microseconds for now, then in pairs]
    median = statistics.median(ratios)
    report.say()
    found = f"{median:.2f}× at the median, {min(ratios):.2f} to {max(ratios):.2f}"
    report.target(f"CPU per record against {commit}", found, "1× or less", median <= 1)
    return report.exit_status


sys.exit(main())
