"""CPU per record of a worker whose verdict agent has nothing to do, against one that has no such agent."""

import sys
from typing import Final

from benchmarks.contenders import Product
from benchmarks.pairs import compare_cpu
from benchmarks.report import parse_options
from tests.support.commands import PROGRAM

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


records = parse_options(__doc__, 50_000).records
sys.exit(compare_cpu({"one agent": OneAgent, "two agents": Product}, records, "CPU with both", most=1.03))
