"""The product against Kafka Streams and Quix Streams, in turn, on one broker and input.

Each validates every record, routes it with its reasons or makes it a dead letter, and counts works by
venue, institution and route in changelogged tables, exactly once. `benchmarks/timing.py` has the timing
rule, and `benchmarks/feed.py` says how the input is made. What differs:

- Kafka Streams keeps a ledger as the product does, except in `no-ledger`. Quix Streams keeps none, so it
  would count a re-sent or revised work twice.
- The peers' rows hold 3 counts and ours 15 sums. They keep no totals, no harvests and no history.
- Both peers group by name through a repartition topic, as their manuals teach. The product adds up each
  partition's share instead. `streams-shares` is Kafka Streams doing that too. Quix has no public way to.
- Quix Streams calls the product's own validation and triage. Kafka Streams has a port of them, which
  gives no warnings, knows one model version, and does not decode HTML entities in names.
- The JVM gets half as many records again to warm up on. Its memory follows from -Xmx1g.
- The peers commit once a second, so they may wait that long after their last record, or twice that
  with a repartition topic. Only `serving` and `searched` serve HTTP.
"""

import sys
from collections.abc import Callable
from functools import partial

from benchmarks.broker import Broker, scratch_broker
from benchmarks.checks import check_counts, check_routes
from benchmarks.contenders import Contender, Product
from benchmarks.feed import Feed
from benchmarks.peers.contenders import KafkaStreams, QuixStreams
from benchmarks.readers import Served, searchers
from benchmarks.report import Report, parse_options
from benchmarks.timing import Run, time_backlog

# In the order of running. The machine's speed drifts, so those that are compared stand close together.
CONTENDERS: dict[str, Callable[[Broker, str], Contender]] = {
    "quix-streams": QuixStreams,
    "one-worker": Product,
    "kafka-streams": KafkaStreams,
    "no-ledger": partial(KafkaStreams, has_ledger=False),
    "two-workers": partial(Product, workers=2),
    "two-threads": partial(KafkaStreams, threads=2),
    "streams-shares": partial(KafkaStreams, counting="shares"),
    "serving": partial(Served, readers=[]),
    "searched": partial(Served, readers=searchers(32)),
}
LEAST_RATIOS = {
    ("one-worker", "kafka-streams"): 0.75,
    ("one-worker", "no-ledger"): None,
    ("one-worker", "quix-streams"): 1.5,
    ("two-workers", "kafka-streams"): 1.0,
    ("two-workers", "two-threads"): None,
    ("searched", "serving"): 0.5,
}
ROW = "{:16}{:>10}{:>8}{:>11}{:>9}{:>10}{:>11}  {}"


def main() -> int:
    options = parse_options(__doc__, 400_000, CONTENDERS)
    runs: dict[str, Run] = {}
    with scratch_broker(options.records * 5000 * len(options.names)) as broker:
        contenders = [CONTENDERS[name](broker, name) for name in options.names]  # Installs the peers.
        report = Report(options.records)
        headings = ("records/s", "CPU µs", "broker µs", "peak MB", "floor µs", "CPU/floor")
        report.say(ROW.format("", *headings, "results"))
        for contender in contenders:
            feed = Feed()
            with contender.deployed():
                run = runs[contender.name] = time_backlog(contender, feed, options.records)
                results = report.checked([*check_routes(contender, feed), *check_counts(contender, feed)])
            report.say(
                ROW.format(contender.name, *_cells(run), "; ".join(filter(None, [results, contender.remark])))
            )
    report.say()
    for (name, base), least in LEAST_RATIOS.items():
        if {name, base} <= runs.keys():
            report.ratio(f"{name} ÷ {base}", runs[name], runs[base], least)
    return report.exit_status


def _cells(run: Run) -> list[str]:
    whole = (run.per_second, run.cpu_microseconds, run.broker_microseconds, run.peak_megabytes)
    return [
        *(f"{figure:,.0f}" for figure in whole),
        f"{run.floor_microseconds:.1f}",
        f"{run.cpu_microseconds / run.floor_microseconds:.1f}×",
    ]


sys.exit(main())
