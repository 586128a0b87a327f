"""How many records a second one worker handles, with every guarantee on.

Publishes synthetic records to an embedded broker in a scratch folder, then times `run --once` from
the moment that it has its partitions until its last transaction. CPU and memory cover the whole process.
"""

import argparse
import asyncio
import itertools
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.deployment import Names, find
from stream_app.kafka.embedded.node import HOST, free_port
from stream_app.kafka.reading import read_between
from stream_app.records.work import Work
from stream_app.stats.shares import TOTALS

PROGRAM = (sys.executable, "-m", "stream_app")


@dataclass(frozen=True)
class Run:
    per_second: float
    cpu_microseconds: float
    peak_megabytes: float
    floor_microseconds: float


def validation_floor(records: Path) -> float:
    """Microseconds for pydantic's validation alone. It shows how fast the machine is at this moment."""
    with records.open("rb") as file:
        lines = list(itertools.islice(file, 20_000))
    began = time.process_time()
    for line in lines:
        Work.model_validate_json(line)
    return (time.process_time() - began) / len(lines) * 1e6


def wait_for_line(process: subprocess.Popen[str], text: str) -> None:
    assert process.stderr
    lines = []
    for line in process.stderr:
        if text in line:
            return
        lines.append(line)
    sys.exit("".join(lines))


async def time_of_last_transaction(address: str, prefix: str) -> float:
    """Each one writes a checkpoint to the totals changelog."""
    async with connect(Connection((address,))) as cluster:
        partitions = (await find(cluster, Names(prefix), TOTALS)).topic(TOTALS).all_partitions
        ends = await cluster.committed_ends(partitions)
        rows = read_between(cluster.connection, dict.fromkeys(ends, 0), ends)
        return max([row.timestamp async for row in rows]) / 1000


def measure(records: Path, count: int, address: str, prefix: str, http: bool) -> Run:
    flags = ["--broker", address, "--prefix", prefix, "--data-dir", str(records.parent)]
    subprocess.run([*PROGRAM, "publish", records, *flags], check=True, stderr=subprocess.DEVNULL)
    floor_before = validation_floor(records)
    command = [*PROGRAM, "run", "--once", "--web-port", str(free_port() if http else 0), *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as worker:
        wait_for_line(worker, "Working on partitions")
        began = time.time()
        _, _, usage = os.wait4(worker.pid, 0)
    seconds = asyncio.run(time_of_last_transaction(address, prefix)) - began
    floor = (floor_before + validation_floor(records)) / 2

    totals = json.loads(
        subprocess.check_output([*PROGRAM, "stats", "--format", "jsonl", *flags], stderr=subprocess.DEVNULL)
    )
    if (totals["works"], totals["dead_letters"], totals["lag"]) != (count, 0, 0):
        sys.exit(f"The worker did not count {count} works: {totals}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(count / seconds, (usage.ru_utime + usage.ru_stime) / count * 1e6, peak_bytes / 1e6, floor)


def show(label: str, run: Run) -> None:
    print(
        f"{label:8}{run.per_second:11,.0f}{run.cpu_microseconds:15.0f}{run.peak_megabytes:9.0f}{run.floor_microseconds:18.0f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000, help="about 8 KB of scratch disk each")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--http", action="store_true", help="with the HTTP server following the tables")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="metacan-bench-") as scratch:
        records = Path(scratch, "works.jsonl")
        with records.open("wb") as file:
            subprocess.run([*PROGRAM, "generate", str(options.records)], stdout=file, check=True)
        print(f"{options.records:,} records, Python {platform.python_version()}, {os.cpu_count()} cores")
        print(f"{'':8}{'records/s':>11}{'CPU µs/record':>15}{'peak MB':>9}{'validation µs':>18}")

        port = free_port()
        command = [*PROGRAM, "broker", "--port", str(port), "--data-dir", scratch]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as broker:
            try:
                wait_for_line(broker, "Kafka at")
                runs = []
                for number in range(1, options.runs + 1):
                    runs.append(
                        measure(records, options.records, f"{HOST}:{port}", f"run{number}", options.http)
                    )
                    show(f"run {number}", runs[-1])
            finally:
                broker.terminate()
    show("median", Run(*map(statistics.median, zip(*(vars(run).values() for run in runs), strict=True))))


if __name__ == "__main__":
    main()
