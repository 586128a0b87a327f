"""A seeded stream of new, re-sent, revised, withdrawn, mis-keyed and invalid messages, and of verdicts."""

import asyncio
import itertools
import time
from collections import Counter, defaultdict
from random import Random

import confluent_kafka as kafka
from aiokafka.partitioner import murmur2

from stream_app.devkit.synthetic import synthetic_works
from tests.faults.verdict_feed import VerdictFeed
from tests.support.clients import QUIET
from tests.support.records import encoded

KINDS = {"new": 35, "re-sent": 15, "revised": 35, "withdrawn": 8, "invalid": 7}


class Feed:
    """A harvester that remembers all that it has sent.

    Timestamps rise with every message, so the last one sent about a work is its newest.
    """

    def __init__(self, site, seed):
        self._site = site
        self._random = Random(seed)
        self._bodies = list(synthetic_works(500, seed))
        self._producer = kafka.Producer(
            {"bootstrap.servers": site.address, "enable.idempotence": True, "message.timeout.ms": 0, **QUIET}
        )
        # Not as far back as a day: a restarted broker would forget this producer, and store a retry twice.
        self._clock = itertools.count(int(time.time() * 1000) - 3600 * 1000)
        self._ids = []
        self._failures = []
        self.sent = Counter()
        self.rerouted = 0
        """The messages that `policy apply` has added."""
        self.versions = defaultdict(list)
        """For each work, every record or withdrawal (None) that was sent, in order."""
        self.scattered = set()
        """Works whose messages take different ways to their owner, and so can overtake each other."""
        self.invalid = []
        self.verdicts = VerdictFeed(seed)

    async def run(self, per_second):
        while True:
            self.send(per_second // 10)
            await asyncio.sleep(0.1)

    def send(self, count):
        for kind in self._random.choices(list(KINDS), list(KINDS.values()), k=count):
            self._send_one(kind if self._ids else "new")
        for _ in range(count // 4):
            self._producer.produce(
                f"{self._site.prefix}.verdicts",
                self.verdicts.next_verdict(self._recent_id()),
                partition=self._random.randrange(self._site.partitions),
                on_delivery=self._note_failure,
            )
        self._producer.poll(0)

    async def flush(self):
        assert await asyncio.to_thread(self._producer.flush, 300) == 0
        assert not self._failures

    def _send_one(self, kind):
        random = self._random
        serial = self.sent.total()
        self.sent[kind] += 1
        if kind == "new":
            self._ids.append(f"W{len(self._ids)}")
        work_id = self._ids[-1] if kind == "new" else self._recent_id()
        if kind == "invalid":
            self.invalid.append(
                encoded({"id": work_id, "serial": serial, "year": "?"})[: random.choice((-1, None))]
            )
            self._produce(work_id, self.invalid[-1])
            return
        if kind == "re-sent":
            record = self.versions[work_id][-1]
        elif kind == "withdrawn":
            record = None
        else:
            record = random.choice(self._bodies) | {"id": work_id, "serial": serial}
        self.versions[work_id].append(record)
        self._produce(work_id, record and encoded(record))

    def _recent_id(self):
        """A random id. Recent ones are likelier, so that a work's messages meet in one batch or fault."""
        return self._random.choice(self._ids[-self._random.choice((20, 10**9)) :])

    def _note_failure(self, error, _):
        if error:
            self._failures.append(error)

    def _produce(self, work_id, value):
        partitions = self._site.partitions
        owner = (murmur2(work_id.encode()) & 0x7FFFFFFF) % partitions
        key = work_id
        partition = owner
        match int(work_id[1:]) % 3:
            case 1:
                partition = (owner + 1) % partitions
            case 2:
                key = self._random.choice([work_id, None, "other"]) if value else work_id
                partition = self._random.randrange(partitions)
                self.scattered.add(work_id)
        self._producer.produce(
            self._site.input,
            value,
            key,
            partition=partition,
            timestamp=next(self._clock),
            on_delivery=self._note_failure,
        )
