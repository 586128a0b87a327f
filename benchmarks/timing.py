"""The timing rule, which is the same for every contender.

A contender first drains some untimed records, to start up and warm up. Meanwhile the timed ones are
published in a transaction, which hides them. The clock starts when that commits and the whole backlog
appears at once. It stops when the contender has committed its offsets past the last record, on the input
and on every topic through which it passes records to itself. CPU is counted over the same span.
"""

import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from benchmarks.broker import Offsets, send
from benchmarks.contenders import Contender
from benchmarks.feed import Feed
from benchmarks.floor import Floor
from benchmarks.processes import POLL_SECONDS, Process, until

_STALL_SECONDS: Final = 60
_IN_TRANSIT: Final = re.compile(r"\.forwarding$|-repartition$|^repartition__")  # Ours, Kafka's and Quix's.


@dataclass(frozen=True)
class Run:
    per_second: float
    cpu_microseconds: float  # For each record, as are the next two.
    broker_microseconds: float
    floor_microseconds: float
    peak_megabytes: float  # Of all its processes together.

    def over(self, other: "Run") -> tuple[float, float]:
        """The ratio of the rates: as measured, and as if the machine had been as fast for both."""
        ratio = self.per_second / other.per_second
        return ratio, ratio * self.floor_microseconds / other.floor_microseconds


def time_backlog(
    contender: Contender,
    feed: Feed,
    records: int,
    *,
    keyed: bool = True,
) -> Run:
    broker = contender.broker
    topic = contender.topology.name("works")
    producer = broker.producer({"transactional.id": "feed", "transaction.timeout.ms": 900_000})

    def publish_hidden(numbers: range) -> Offsets:
        producer.begin_transaction()
        messages = feed.take(numbers)
        send(producer, topic, messages if keyed else ((None, value) for _, value in messages))
        return broker.ends([topic])

    with contender.worker() as worker:
        producer.init_transactions(60)
        warm_up = publish_hidden(range(records, records + int(records * contender.warm_up_share) + 1000))
        until(lambda: broker.members(contender.name) == contender.members, "every worker to join", worker)
        producer.commit_transaction(60)
        backlog = publish_hidden(range(records))
        for _ in progress(contender, warm_up, worker):
            pass

        floor = Floor()
        measured = [worker, broker.process]
        with contender.clients():
            cpu_before = [process.cpu_seconds for process in measured]
            began = time.monotonic()
            producer.commit_transaction(60)
            for _ in progress(contender, backlog, worker):
                floor.sample_if_due()
            seconds = time.monotonic() - began
            own, brokers = (
                (process.cpu_seconds - before) / records * 1e6
                for process, before in zip(measured, cpu_before, strict=True)
            )
        return Run(records / seconds, own, brokers, floor.microseconds, worker.peak_megabytes)


def progress(contender: Contender, ends: Offsets, worker: Process) -> Iterator[int]:
    """Until all of the input before `ends` is done, yields the sum of the offsets committed on it, if any."""
    broker = contender.broker
    last = None
    moved_at = time.monotonic()
    with broker.watching(contender.name) as committed:
        while True:
            read = committed([contender.topology.name("works")])
            passed_on = None
            if read:
                yield sum(read.values())
            if all(read.get(tp, 0) >= end for tp, end in ends.items()):
                own = list(filter(_IN_TRANSIT.search, broker.topics(contender.name)))
                own_ends = broker.ends(own)
                passed_on = committed(own)
                # The last offset of each is a transaction's marker, which need not be committed.
                if all(passed_on.get(tp, 0) >= end - 1 for tp, end in own_ends.items()):
                    return
            for process in (worker, broker.process):
                process.check_alive()
            if (read, passed_on) != last:
                last = (read, passed_on)
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > _STALL_SECONDS:
                sys.exit(f"{contender.name} committed nothing for a minute. {worker.last_words}")
            time.sleep(POLL_SECONDS)
