"""CPU per record of this checkout against an earlier commit, in alternating runs on one broker.

The commit is $AGAINST, by default the first release. Its code runs with this checkout's libraries.
"""

import os
import statistics
import sys
from pathlib import Path
from typing import Final

from benchmarks.broker import Broker, scratch_broker
from benchmarks.checks import check_counts, check_routes
from benchmarks.contenders import Product
from benchmarks.feed import Feed
from benchmarks.report import Report, parse_options
from benchmarks.timing import Run, time_backlog
from tests.releases.installing import unpack
from tests.support.records import ROOT

PAIRS: Final = 16  # Many short runs, because a shared machine changes its speed from one minute to the next.


class Checkout(Product):
    """The product as it is in one folder."""

    def __init__(self, broker: Broker, name: str, code: Path) -> None:
        super().__init__(broker, name)
        self._code = code

    def command(self) -> list[object]:
        python, *arguments = super().command()
        return ["env", f"PYTHONPATH={self._code}", python, "-P", *arguments]


def main() -> int:
    records, commit = parse_options(__doc__, 50_000).records, os.environ.get("AGAINST", "6bf5b3d")
    with scratch_broker(records * 5000) as broker:
        code = {commit: broker.scratch / "earlier", "now": ROOT}
        unpack(commit, code[commit])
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
