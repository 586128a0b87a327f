"""A backup of routed works, and its restore: the time, the size and the memory.

The restore's figures include routing the works again. It needs about 8 KB of disk for each record, in TMPDIR.
"""

import resource
import subprocess
import sys
import time

from benchmarks.broker import scratch_broker, send
from benchmarks.contenders import Product
from benchmarks.feed import Feed
from benchmarks.processes import POLL_SECONDS, running
from benchmarks.report import Report, parse_options
from tests.support.commands import PROGRAM, environment


def _timed(product: Product, *arguments: object) -> str:
    began = time.monotonic()
    cpu = _cpu_of_children()
    peak = 0.0
    with running([*PROGRAM, *arguments, *product.flags], product.folder / "command.log") as command:
        while command.popen.poll() is None:
            peak = max(peak, command.own_peak_megabytes)
            time.sleep(POLL_SECONDS)
        if command.popen.returncode:
            sys.exit(command.last_words)
    return f"{time.monotonic() - began:.1f} s, CPU {_cpu_of_children() - cpu:.1f} s, {peak:.0f} MB"


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> int:
    records = parse_options(__doc__, 200_000).records
    with scratch_broker(records * 8000) as broker:
        report = Report(records)
        old = Product(broker, "old")
        new = Product(broker, "new")
        with old.deployed(), new.deployed():
            send(broker.producer(), old.topology.name("works"), Feed().take(range(records)))
            route = [*PROGRAM, "run", "--once", "--web-port", "0", *old.flags]
            subprocess.run(route, capture_output=True, env=environment(), check=True)
            report.figure("backup", _timed(old, "backup", file := old.folder / "backup"))
            report.figure("its file", f"{file.stat().st_size / 1e6:.0f} MB")
            report.figure("restore", _timed(new, "restore", file))
            differ = ["the restored tables differ"] * (new.tables() != old.tables())
            report.figure("the restored tables", report.checked(differ))
    return report.exit_status


if __name__ == "__main__":
    sys.exit(main())
