"""How long a user waits for whole commands, in pairs with another installation of the product.

Each pair runs both programs in turn, with default options, the embedded Kafka and an empty data folder. They
take turns to go first. One untimed round fills the caches. The worker's CPU follows `benchmarks/timing.py`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final

import msgspec

from benchmarks.broker import scratch_broker
from benchmarks.contenders import Product
from benchmarks.feed import Feed
from benchmarks.report import Report
from benchmarks.targets import latency_percentiles
from benchmarks.timing import time_backlog
from stream_app.devkit.node import free_port
from tests.support.commands import PROGRAM, environment

_CHANGED_EVERY: Final = 20
_SHORT_RUNS: Final = 5
_STEADY_RATE: Final = 500
_LEAST_RATIOS: Final = {
    "run --once, new works": 1.5,
    "run --once, 5% changed": 1.7,
    "both, and a first export": 1,
    "stats": 1.4,
    "--help": 2,
    "--version": 2,
    "a worker's CPU, µs a record": 1,
    "median latency, ms": 0.9,
}


def _write_files(folder: Path, records: int) -> tuple[Path, Path]:
    """Write valid works, and the same works again with a twentieth of them revised."""
    feed = Feed()
    messages = list(feed.take(range(records + records // 500)))
    valid = feed.works()
    values = [value for key, value in messages if key in valid][:records]
    first = folder / "first.jsonl"
    first.write_bytes(b"\n".join(values))
    revised = (json.loads(each) | {"cited_by": 10**6} for each in values[::_CHANGED_EVERY])
    values[::_CHANGED_EVERY] = map(msgspec.json.encode, revised)
    second = folder / "second.jsonl"
    second.write_bytes(b"\n".join(values))
    return first, second


def _figures(program: Sequence[str], files: tuple[Path, Path], records: int) -> Iterator[float]:
    """Yield the seconds of each command in `_LEAST_RATIOS`."""

    def run(*arguments: object) -> tuple[float, bytes]:
        began = time.monotonic()
        env = environment(METACAN_DATA_DIR=data) | ({} if program == PROGRAM else {"PYTHONPATH": ""})
        done = subprocess.run([*program, *map(str, arguments)], capture_output=True, env=env)
        if done.returncode:
            sys.exit(f"{arguments[0]} failed: {done.stderr.decode()}")
        return time.monotonic() - began, done.stdout

    with tempfile.TemporaryDirectory(prefix="metacan-bench-") as data:
        first, second = (run("run", file, "--once")[0] for file in files)
        yield first
        yield second
        yield first + second + run("export", "review", "--top", 1)[0]
        for command in ("stats", "--help", "--version"):
            yield statistics.median(run(command)[0] for _ in range(_SHORT_RUNS))
        if (works := json.loads(run("stats", "--format", "jsonl")[1])["works"]) != records:
            sys.exit(f"{program[-1]} routed {works:,} works, not {records:,}.")


def _worker_figures(program: Sequence[str], records: int) -> Iterator[float]:
    """Yield one worker's CPU for each record of a backlog, and its median latency at a steady rate."""
    with scratch_broker(records * 5000) as broker:
        busy = Product(broker, "one-worker")
        steady = Product(broker, "latency", free_port(), has_catalog=True)
        busy.program = steady.program = program if program == PROGRAM else ("env", "PYTHONPATH=", *program)
        with busy.deployed():
            yield time_backlog(busy, Feed(), records).cpu_microseconds
        yield latency_percentiles(steady, _STEADY_RATE)[49]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the path of the other installation's metacan-stream")
    parser.add_argument("--records", type=int, default=150_000)
    parser.add_argument("--pairs", type=int, default=3)
    options = parser.parse_args()
    report = Report(options.records)
    programs = [PROGRAM, (options.other,)]
    found = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="metacan-bench-") as folder:
        for program in programs:
            next(_figures(program, _write_files(Path(folder), 5), 5))
        files = _write_files(Path(folder), options.records)
        for pair in range(options.pairs):
            for program in programs[:: -1 if pair % 2 else 1]:
                figures = [
                    *_figures(program, files, options.records),
                    *_worker_figures(program, options.records),
                ]
                for what, figure in zip(_LEAST_RATIOS, figures, strict=True):
                    found[what, program].append(figure)
    for what, least in _LEAST_RATIOS.items():
        ours, theirs = (found[what, program] for program in programs)
        ratios = [other / own for own, other in zip(ours, theirs, strict=True)]
        ratio = statistics.median(ratios)
        medians = f"{statistics.median(ours):.2f}, not {statistics.median(theirs):.2f}"
        spread = f"{ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
        report.target(what, f"{medians}: {spread}", f"{least:g}× or more", ratio >= least)


if __name__ == "__main__":
    main()
