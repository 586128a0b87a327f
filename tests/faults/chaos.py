"""The long fault run: `make chaos`, or `python -m tests.faults.chaos --parts 25 --at-once 4`.

Each part has a broker and a deployment of its own, and strikes every fault twice, in an order that follows
from its seed. In every third part, Kafka compacts within a second.
"""

import argparse
import asyncio
import multiprocessing
import statistics
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.faults.harness import FAULTS, Harness
from tests.support import commands
from tests.support.brokers import Broker
from tests.support.forking import Forker
from tests.support.site import Site

ROUNDS = 2
EMPTIED = "emptied transaction markers under a restore"
HANDOVER_SECONDS = {"SIGTERM": 5, "SIGKILL": 30, "killed child": 30, "killed parent": 30}


async def strike_all(folder, seed, lull_seconds):
    broker = Broker(folder / "kafka")
    await broker.start()
    site = Site(broker.address, folder / "data", partitions=6)
    harness = Harness(site, [broker], seed)
    began = time.monotonic()
    if seed % 3 == 0:
        harness.compact_eagerly()
    plan = [name for _ in range(ROUNDS) for name in harness.random.sample(list(FAULTS), len(FAULTS))]
    try:
        async with harness.under_load(lull_seconds=lull_seconds):
            for number, name in enumerate(plan, 1):
                seconds = time.monotonic() - began
                print(f"seed {seed}  {seconds:4.0f} s  {number}/{len(plan)}  {name}", flush=True)
                await harness.strike(name)
    finally:
        site.close()
        broker.kill()
    feed = harness.feed
    counts = Counter(faults=len(plan), verdicts=feed.verdicts.sent, exclusions=feed.verdicts.exclusions)
    counts.update({"messages about works": feed.sent.total(), "harvests": len(feed.timestamps)})
    counts[EMPTIED] = harness.emptied_markers
    return counts, harness.seconds


def run_part(seed, is_alone):
    """Return a part's counts and handover times, or None if it failed."""
    if not is_alone:  # The parts share the cores, so spare them the imports, and feed less between faults.
        commands.forker = commands.forker or Forker(commands.environment())
    with tempfile.TemporaryDirectory(prefix="metacan-chaos-") as scratch:
        try:
            result = asyncio.run(strike_all(Path(scratch), seed, 0 if is_alone else 2))
        except Exception:
            print(f"seed {seed}  FAILED\n{traceback.format_exc()}", flush=True)
            return None
    print(f"seed {seed}  held: {dict(result[0])}", flush=True)
    return result


def check_handovers(parts):
    seconds = defaultdict(list)
    for _, of_part in parts:
        for what, some in of_part.items():
            seconds[what] += some
    print("Seconds until every partition was worked on again:")
    for what, some in seconds.items():
        print(f"  {what:13} median {statistics.median(some):4.1f}, worst {max(some):4.1f}, of {len(some)}")
    if slow := [what for what, limit in HANDOVER_SECONDS.items() if max(seconds[what]) >= limit]:
        sys.exit(f"A handover was too slow after {' and '.join(slow)}. The limits: {HANDOVER_SECONDS}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1, help="of the first part; the others count up")
    parser.add_argument("--at-once", type=int, default=1, help="with more than 1, handovers are not timed")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.parts)
    is_alone = options.at_once == 1
    with ProcessPoolExecutor(options.at_once, multiprocessing.get_context("spawn")) as pool:
        parts = dict(zip(seeds, pool.map(run_part, seeds, [is_alone] * len(seeds)), strict=True))
    if failed := [seed for seed, part in parts.items() if part is None]:
        sys.exit(f"The parts with these seeds failed: {failed}")
    total = sum((counts for counts, _ in parts.values()), Counter())
    print(f"\nThe promise held: {', '.join(f'{count:,} {kind}' for kind, count in total.items())}.")
    if not total[EMPTIED] and any(seed % 3 == 0 for seed in seeds):  # In any one part, that takes luck.
        sys.exit("But compaction left no empty marker for a restore to meet. Run more parts.")
    if is_alone:
        check_handovers(parts.values())


if __name__ == "__main__":
    main()
