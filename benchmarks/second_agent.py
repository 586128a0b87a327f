"""The CPU of a worker whose verdict agent has nothing to do, against one that has no such agent.

`idle` watches the two with no input, which shows the agent's own cost.
`backlog` compares their CPU per record.
"""

import sys
import time
from typing import Final

from benchmarks.broker import scratch_broker
from benchmarks.contenders import Product
from benchmarks.pairs import compare_cpu
from benchmarks.processes import until
from benchmarks.report import parse_options
from tests.support.commands import PROGRAM

_SETTLING_SECONDS: Final = 10
_WATCHED_SECONDS: Final = 60

# As when the worker lacks the right to the verdicts' topics. No option does this.
_WITHOUT_VERDICTS: Final = """
import asyncio
from stream_app import __main__
from stream_app.cli import run
run.with_verdicts = lambda deployment, _: asyncio.sleep(0, deployment)
__main__.main()
"""


class OneAgent(Product):
    def command(self) -> list[object]:
        return [sys.executable, "-c", _WITHOUT_VERDICTS, *super().command()[len(PROGRAM) :]]


def compare_idle() -> None:
    with scratch_broker(0) as broker:
        one, two = OneAgent(broker, "one"), Product(broker, "two")
        with one.deployed(), two.deployed(), one.worker() as first, two.worker() as second:
            until(
                lambda: all(map(broker.members, ("one", "two", "two.verdicts"))), "the agents", first, second
            )
            time.sleep(_SETTLING_SECONDS)
            before = {"one agent": (first, first.cpu_seconds), "two agents": (second, second.cpu_seconds)}
            time.sleep(_WATCHED_SECONDS)
            for name, (worker, seconds) in before.items():
                worker.check_alive()
                print(f"{name}, idle: {(worker.cpu_seconds - seconds) / _WATCHED_SECONDS:.2%} of a core")


options = parse_options(__doc__, 50_000, ("idle", "backlog"))
if "idle" in options.names:
    compare_idle()
if "backlog" in options.names:
    set_ups = {"one agent": OneAgent, "two agents": Product}
    sys.exit(compare_cpu(set_ups, options.records, "CPU with both", most=1.03))
