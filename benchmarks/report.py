"""The command line that the benchmarks share, and their output. Each line is printed once it is known."""

import argparse
import os
import platform
import sys
from collections.abc import Collection, Iterable

from benchmarks.feed import valid_records
from benchmarks.timing import Run


def parse_options(description: str | None, records: int, names: Collection[str] = ()) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=records, metavar="N", help=f"by default {records:,}")
    if names:
        parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(names)}")
    options = parser.parse_args()
    if options.records < 1000:
        parser.error("--records should be 1000 or more")
    if names:
        if unknown := [name for name in options.names if name not in names]:
            parser.error(f"there is no {unknown[0]!r}; choose from {', '.join(names)}")
        options.names = [name for name in names if name in options.names or not options.names]
    return options


class Report:
    def __init__(self, records: int) -> None:
        self._is_wrong = False
        size = sum(len(value) for _, value in valid_records(1000)) / 1000
        self.say(
            f"{records:,} synthetic records of {size / 1000:.1f} KB, "
            f"Python {platform.python_version()}, {os.cpu_count()} cores. "
            "The floor is pydantic's validation alone, sampled during each run.\n"
        )

    def say(self, line: str = "") -> None:
        print(line, flush=True)

    def target(self, what: str, found: str, wanted: str, is_met: bool) -> None:
        self.say(f"{what:36}{found:46}{wanted:18}{'met' if is_met else 'MISSED'}")

    def figure(self, what: str, found: str) -> None:
        self.say(f"{what:36}{found}")

    def run(self, what: str, run: Run, *remarks: str) -> None:
        figures = (
            f"{run.per_second:,.0f} a second, CPU {run.cpu_microseconds:.0f} µs, "
            f"broker {run.broker_microseconds:.0f} µs, floor {run.floor_microseconds:.1f} µs, "
            f"{run.peak_megabytes:.0f} MB"
        )
        self.figure(what, ", ".join([figures, *filter(None, remarks)]))

    def ratio(self, what: str, run: Run, base: Run, least: float | None) -> None:
        ratio, at_equal_floor = run.over(base)
        found = f"{ratio:.2f}× ({at_equal_floor:.2f}× at an equal floor)"
        if least is None:
            self.figure(what, found)
        else:
            self.target(what, found, f"{least:g}× or more", ratio >= least)

    def checked(self, problems: Iterable[str]) -> str:
        """One word for the results of a run. The problems go to standard error, and fail the command."""
        problems = list(problems)
        for problem in problems:
            print(f"Wrong: {problem}.", file=sys.stderr)
        self._is_wrong |= bool(problems)
        return "WRONG" if problems else "exact"

    @property
    def exit_status(self) -> int:
        """A missed target is a result, and not a failure."""
        return int(self._is_wrong)
