"""Seconds to import synthetic verdicts and resolve them: `python -m benchmarks.verdicts`.

Two reviewers each answer two questions about every work. `jsonl` is one file of verdicts with their times,
and `csv` is one sheet with a column of reviewers. No worker is running, so the import starts one
and resolves them itself.
"""

import csv
import json
import os
import platform
import resource
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from random import Random
from typing import Any, Final

from benchmarks.broker import Broker, scratch_broker
from benchmarks.processes import running
from benchmarks.report import Report, parse_options
from stream_app.topology import REVIEWED, VERDICTS, Topology

TARGET_SECONDS: Final = 30  # For 100,000.

Verdict = dict[str, Any]


class VerdictReport(Report):
    def __init__(self, count: int) -> None:
        self._is_wrong = False
        self.say(
            f"{count:,} synthetic verdicts, Python {platform.python_version()}, {os.cpu_count()} cores.\n"
        )


def synthetic_verdicts(count: int) -> Iterator[Verdict]:
    random = Random(0)
    for number in range(count):
        genre = random.choices(["empirical", "review"], [9, 1])[0]
        answers = {"metaresearch": random.random() < 0.1, "genre": genre}
        whose = {"id": f"W{900_000_000_000 + number // 2}", "reviewer": f"r{number % 2 + 1}"}
        yield whose | {"answers": answers, "time": "2026-01-12T15:04:05Z", "synthetic": True}


def write(path: Path, verdicts: Iterable[Verdict]) -> None:
    with path.open("w", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(f"{json.dumps(verdict)}\n" for verdict in verdicts)
            return
        rows = csv.writer(file)
        rows.writerow(["key", "title", "reviewer", "metaresearch", "genre"])
        rows.writerows([v["id"], "A synthetic work", v["reviewer"], *v["answers"].values()] for v in verdicts)


def problems(broker: Broker, topology: Topology, verdicts: list[Verdict]) -> Iterator[str]:
    given: dict[str, list[Any]] = {}
    for verdict in verdicts:
        given.setdefault(verdict["id"], []).append(verdict["answers"])
    found = {each.key().decode(): each.value() for each in broker.read([topology.name(REVIEWED)])}
    wrong = len(found.keys() ^ given.keys())
    for work_id in found.keys() & given.keys():
        first = given[work_id][0]
        last = given[work_id][-1]
        expected = {
            question: answer if last[question] == answer else None for question, answer in first.items()
        }
        answers = json.loads(found[work_id])["answers"]
        wrong += expected != {question: each["answer"] for question, each in answers.items()}
    if wrong:
        yield f"{wrong:,} works have another resolution than their verdicts give"
    if (sent := sum(broker.ends([topology.name(VERDICTS)]).values())) != len(verdicts):
        yield f"the topic has {sent:,} verdicts, and not {len(verdicts):,}"


def timed(broker: Broker, prefix: str, *arguments: object) -> tuple[float, float]:
    """The seconds and the CPU seconds that a command takes."""
    flags = ["--broker", broker.address, "--prefix", prefix, "--data-dir", broker.scratch / prefix]
    began = time.monotonic()
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with running([sys.executable, "-m", "stream_app", *arguments, *flags], broker.scratch / "log") as process:
        if process.popen.wait(1800):
            process.check_alive()
    return time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def main() -> int:
    options = parse_options(__doc__, 100_000, ("jsonl", "csv"))
    verdicts = [*synthetic_verdicts(options.records)]
    report = VerdictReport(options.records)
    with scratch_broker(2_000 * options.records) as broker:
        for form in options.names:
            write(file := broker.scratch / f"verdicts.{form}", verdicts)
            timed(broker, form, "run", "--once", "--web-port", 0)  # This creates the deployment.
            steps = ("import", "import again")
            times = {step: timed(broker, form, "verdicts", "import", file) for step in steps}
            for step, (seconds, cpu) in times.items():
                report.figure(f"{form}: {step}", f"{seconds:.1f} s, CPU {cpu:.1f} s")
            total = times["import"][0]
            most = TARGET_SECONDS * options.records / 100_000
            result = report.checked(problems(broker, Topology(form), verdicts))
            found = f"{total:.1f} s, {result}, load {os.getloadavg()[0]:.1f}"
            report.target(f"{form}: imported and resolved", found, f"{most:g} s or less", total <= most)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
