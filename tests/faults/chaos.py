"""The long fault run: `make chaos`, or `python -m tests.faults.chaos --faults 100 --seed 1`."""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.faults.harness import FAULTS, Harness
from tests.support.brokers import Broker
from tests.support.site import Site

HANDOVER_SECONDS = {"SIGTERM": 5, "SIGKILL": 30, "killed child": 30, "killed parent": 30}


async def chaos(folder, faults, seed, compact):
    broker = Broker(folder / "kafka")
    await broker.start()
    site = Site(broker.address, folder / "data", partitions=6)
    harness = Harness(site, [broker], seed)
    began = time.monotonic()
    if compact:
        harness.compact_eagerly()
    rounds = (harness.random.sample(list(FAULTS), len(FAULTS)) for _ in range(faults))
    plan = [name for shuffled in rounds for name in shuffled][:faults]
    try:
        async with harness.under_load(lull_seconds=0):
            for number, name in enumerate(plan, 1):
                print(
                    f"{time.monotonic() - began:5.0f} s  {number}/{faults}  {name.replace('_', ' ')}",
                    flush=True,
                )
                await harness.strike(name)
            print("Checking every message and row…", flush=True)
    finally:
        site.close()
        broker.kill()

    kinds = ", ".join(f"{count:,} {kind}" for kind, count in harness.feed.sent.items())
    print(f"\nThe promise held through {faults} faults (seed {seed}).\nMessages: {kinds}.")
    print(f"Verdicts: {harness.feed.verdicts.sent:,}.")
    if compact:
        print(f"Restores from nothing read past up to {harness.emptied_markers} emptied markers.")
        if not harness.emptied_markers:
            sys.exit("So compaction was not put to the test. Give more --faults.")
    print("Seconds until every partition was worked on again:")
    for what, seconds in harness.seconds.items():
        median = statistics.median(seconds)
        print(f"  {what:13} median {median:4.1f}, worst {max(seconds):4.1f}, of {len(seconds)}")
    slow = [what for what, limit in HANDOVER_SECONDS.items() if max(harness.seconds[what] or [0]) >= limit]
    if slow:
        sys.exit(f"A handover was too slow after {' and '.join(slow)}. The limits: {HANDOVER_SECONDS}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=72)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--compact", action="store_true", help="Kafka compacts within a second")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="metacan-chaos-") as scratch:
        asyncio.run(chaos(Path(scratch), arguments.faults, arguments.seed, arguments.compact))
