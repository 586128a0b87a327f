"""`labels` in each format, on a tenth of the works and then on all, with 14 questions and a built catalog.

Each time is of a whole command, which writes to a file. It needs about 8 KB of disk for each record, in
TMPDIR.
"""

import subprocess
import sys
import time
from typing import Final

from benchmarks.accuracy import call
from benchmarks.broker import scratch_broker, send
from benchmarks.contenders import Product
from benchmarks.feed import Feed
from benchmarks.floor import Floor
from benchmarks.processes import POLL_SECONDS, Process
from benchmarks.report import Report, parse_options
from stream_app.devkit.node import free_port
from tests.support.commands import PROGRAM, environment

_FORMATS: Final = ("jsonl", "csv", "parquet")


def measure(product: Product, report: Report, works: int) -> None:
    sample = f"of-{works}"
    call(product, "sample", "draw", sample, "--size", 2000, "--for", "about_ca_topic")
    verdicts = call(product, "generate", "--verdicts-for", sample, "--error-rate", 0.01).splitlines()
    send(product.broker.producer(), product.topology.name("verdicts"), [(None, each) for each in verdicts])
    call(product, "accuracy", sample)
    call(product, "export", "review", "--top", 1)
    log = product.folder / "labels.log"
    for options in ((), ("--certify", sample, "--datasheet", product.folder / "labels.md")):
        for form in _FORMATS:
            command = [*map(str, (*PROGRAM, "labels", "--format", form, *options, *product.flags))]
            began = time.monotonic()
            peak = 0.0
            with (product.folder / "labels").open("wb") as out, log.open("wb") as err:
                process = Process(subprocess.Popen(command, stdout=out, stderr=err, env=environment()), log)
                while process.popen.poll() is None:
                    peak = max(peak, process.own_peak_megabytes)
                    time.sleep(POLL_SECONDS)
            seconds = time.monotonic() - began
            report.checked([] if f"labels of {works:,} works" in log.read_text() else [process.last_words])
            what = f"{works:,}, {form}{', certified' * bool(options)}"
            found = f"{seconds:.1f} s, {peak:.0f} MB (floor {Floor().microseconds:.1f} µs)"
            report.target(what, found, "60 s, 500 MB", seconds <= 60 and peak <= 500)


def main() -> int:
    records = parse_options(__doc__, 1_000_000).records
    with scratch_broker(records * 8000) as broker:
        report = Report(records)
        product = Product(broker, "labels", free_port(), has_catalog=True)
        feed = Feed()
        with product.deployed():
            for part in (range(records // 10), range(records // 10, records)):
                send(broker.producer(), product.topology.name("works"), feed.take(part))
                call(product, "run", "--once", "--web-port", 0)
                measure(product, report, part.stop - feed.invalid)
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
