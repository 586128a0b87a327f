"""Drawing 1,000 of a million works once the catalog is built, and estimating from their synthetic verdicts.

Routing the records, building the catalog and resolving the verdicts are not timed. Each time is of a whole
command, with its start. It needs about 6 KB of disk for each record, in TMPDIR.
"""

import json
import resource
import statistics
import subprocess
import sys
import time
from typing import Final

from benchmarks.broker import scratch_broker, send
from benchmarks.contenders import Product
from benchmarks.feed import Feed
from benchmarks.report import Report, parse_options
from stream_app.devkit.node import free_port
from stream_app.devkit.synthetic_verdicts import ERROR_RATES
from tests.support.commands import PROGRAM, environment

_SIZE: Final = 1000
_RUNS: Final = 3
_STRATA: Final = ("route", "route,lang,category:metaresearch")
_REPORTS: Final = (
    "accuracy",
    "accuracy --by year",
    "accuracy --policy default",
    "estimate",
    "estimate --by year --against 2000-2004",
    "estimate --by venue",
)


def call(product: Product, *arguments: object) -> bytes:
    command = [*map(str, (*PROGRAM, *arguments, *product.flags))]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment(), check=True
    ).stdout


def time_commands(product: Product, report: Report, what: str, commands: list[tuple], limit: float) -> None:
    times = []
    cpu = _cpu_of_children()
    for arguments in commands:
        began = time.monotonic()
        call(product, *arguments)
        times.append(time.monotonic() - began)
    cpu = (_cpu_of_children() - cpu) / len(commands)
    found = f"median {statistics.median(times):.2f} s, slowest {max(times):.2f} s, {cpu:.2f} s of CPU"
    report.target(what, found, f"{limit:g} s", max(times) < limit)


def measure(product: Product, report: Report, routed: int) -> None:
    for number, strata in enumerate(_STRATA):
        draws = [
            ("sample", "draw", f"s{number}-{seed}", "--size", _SIZE, "--strata", strata, "--seed", seed)
            for seed in range(_RUNS)
        ]
        time_commands(product, report, f"draw by {strata.replace('category:', '')}", draws, 10)
    draws = [
        ("sample", "draw", f"for-{seed}", "--size", _SIZE, "--for", "metaresearch") for seed in range(_RUNS)
    ]
    time_commands(product, report, "draw for metaresearch", draws, 10)
    extensions = [("sample", "extend", name, "--size", 2 * _SIZE) for _, _, name, *_ in draws]
    time_commands(product, report, "extend", extensions, 10)
    verdicts = call(product, "generate", "--verdicts-for", "s0-0").splitlines()
    send(product.broker.producer(), product.topology.name("verdicts"), [(None, each) for each in verdicts])
    call(product, "run", "--once", "--web-port", 0)
    for line in _REPORTS:
        time_commands(product, report, line[:35], [(*line.split(), "s0-0")] * _RUNS, 3)

    def rows(*arguments: object) -> list[dict]:
        return [*map(json.loads, call(product, *arguments, "s0-0", "--format", "jsonl").splitlines())]

    works = sum(1 / work["probability"] for work in rows("sample", "show"))
    [genre] = [
        row for row in rows("accuracy") if (row["question"], row["subject"]) == ("genre", "auto_accept")
    ]
    problems = [] if round(works) == routed else [f"the weights add up to {works:,.0f}"]
    if abs(1 - genre["estimate"] - ERROR_RATES["genre"]) > 4 * genre["se"]:
        problems.append(f"the accuracy of the genre is {genre['estimate']:.3f}")
    results = report.checked(problems)
    report.target("weights and estimates", results, "exact", results == "exact")


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> int:
    records = parse_options(__doc__, 1_000_000).records
    with scratch_broker(records * 6000) as broker:
        report = Report(records)
        product = Product(broker, "accuracy", free_port(), has_catalog=True)
        with product.deployed():
            send(broker.producer(), product.topology.name("works"), (feed := Feed()).take(range(records)))
            call(product, "run", "--once", "--web-port", 0)
            call(product, "export", "review", "--top", 1)
            measure(product, report, records - feed.invalid)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
