"""A seeded stream of new, re-sent, revised, withdrawn, mis-keyed and invalid messages, and of verdicts.

They come in named, unnamed and badly named harvests, and some lack members that earlier ones had.
"""

import asyncio
import contextlib
import itertools
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from random import Random

import confluent_kafka as kafka
from aiokafka.partitioner import murmur2

from stream_app.devkit.synthetic import synthetic_works
from tests.faults.verdict_feed import VerdictFeed
from tests.support import recount
from tests.support.clients import QUIET
from tests.support.model import Model
from tests.support.records import encoded

KINDS = {"new": 35, "re-sent": 15, "revised": 20, "row": 15, "withdrawn": 8, "invalid": 7}
BAD_NAMES = (b"", b"two words", b"-dash", b"x" * 61, b"\xff", None)
SCATTERED = "scattered"  # The start of the name of each harvest that has such works.
MESSAGES_A_ROUND = 400  # After these, the harvests get new names.
SURGE_SECONDS = 1.5
MISTAKEN_WORKS = 60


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
        self._surging = asyncio.Event()
        self._calming = None
        self._sending = asyncio.Lock()
        self.sent = Counter()
        self.rerouted = 0
        """The messages that `policy apply` has added."""
        self.versions = defaultdict(list)
        """For each work, every record or withdrawal (None) that was sent, in order."""
        self.model = Model()
        """What they lead to in that order."""
        self.harvests_of = defaultdict(list)
        """The harvest of each entry of `versions`."""
        self.timestamps = defaultdict(list)
        """Those of each harvest's messages."""
        self.scattered = set()
        """Works whose messages take different ways to their owner, and so can overtake each other."""
        self.invalid = []
        self.verdicts = VerdictFeed(seed)

    async def run(self, per_second, lull_seconds=0):
        """Send ten times a second. With `lull_seconds`, wait that much longer each time, outside a surge."""
        while True:
            async with self._sending:
                self.send(per_second // 10)
            await asyncio.sleep(0.1)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(lull_seconds):
                    await self._surging.wait()

    @contextlib.contextmanager
    def surge(self):
        """Send at the full rate during the block, and for a moment after it."""
        if self._calming:
            self._calming.cancel()
        self._surging.set()
        yield
        self._calming = asyncio.get_running_loop().call_later(SURGE_SECONDS, self._surging.clear)

    @contextlib.asynccontextmanager
    async def paused(self):
        """Send nothing during the block, in which Kafka has all that was sent."""
        async with self._sending:
            await self.flush()
            yield

    def send(self, count):
        for kind in self._random.choices(list(KINDS), list(KINDS.values()), k=count):
            self._send_one(kind if self._ids else "new")
        for _ in range(count // 4):
            self._producer.produce(
                f"{self._site.prefix}.verdicts",
                **self.verdicts.next_message(self._recent_id()),
                partition=self._random.randrange(self._site.partitions),
                on_delivery=self._note_failure,
            )
        self._producer.poll(0)

    async def flush(self):
        assert await asyncio.to_thread(self._producer.flush, 300) == 0
        assert not self._failures

    def send_a_mistake(self):
        """Send a harvest that is to be undone. Returns its name, and what an undo must give each work.

        Its works are outside the rest of the feed. Some change again afterwards, and those must stay so.
        """
        random = self._random
        start = self.sent.total()
        name = f"mistake-{start}"
        ids = [f"W{3 * (10**6 + start + number) + number % 2}" for number in range(MISTAKEN_WORKS)]
        for work_id in random.sample(ids, MISTAKEN_WORKS * 2 // 3):
            self._send_about(work_id, "revised", f"before-{name}")
        before = {work_id: self.model.works.get(work_id) for work_id in ids}
        for work_id in ids:
            self._send_about(work_id, random.choice(["revised", "row", "withdrawn", "re-sent"]), name)
        for work_id in random.sample(ids, MISTAKEN_WORKS // 10):
            self._send_about(work_id, "revised", f"after-{name}")
            del before[work_id]
        return name, {key: record for key, record in before.items() if self.model.works.get(key) != record}

    def note_undo(self, name, records, timestamps):
        """Remember the messages that `harvests undo` has sent, as the harvest `name`."""
        self.sent["undone"] += len(records)
        self.timestamps[name] = sorted(timestamps)
        for work_id, record in records.items():
            self.versions[work_id].append(record)
            self.harvests_of[work_id].append(name)
            self.model.replace(work_id, record, name)

    def _send_one(self, kind):
        if kind == "new":
            self._ids.append(f"W{len(self._ids)}")
        self._send_about(self._ids[-1] if kind == "new" else self._recent_id(), kind)

    def _send_about(self, work_id, kind, harvest=None):
        random = self._random
        serial = self.sent.total()
        self.sent[kind] += 1
        if int(work_id[1:]) % 3 == 2:
            self.scattered.add(work_id)
        timestamp = next(self._clock)
        harvest, headers = _named(harvest) if harvest else self._harvest(work_id, serial, timestamp)
        self.timestamps[harvest].append(timestamp)
        if kind == "invalid":
            end, code = random.choice([(-1, "not_json"), (None, "invalid_field")])
            value = encoded({"id": work_id, "serial": serial, "year": "?"})[:end]
            self.invalid.append((value, harvest))
            self.model.harvests[harvest] += recount.refusal(code)
        else:
            record = self._record(kind, work_id, serial)
            value = record and encoded(record)
            self.versions[work_id].append(record)
            self.harvests_of[work_id].append(harvest)
            self.model.apply(work_id, record, timestamp, 0, serial, harvest)
        self._produce(work_id, value, headers, timestamp)

    def _harvest(self, work_id, serial, timestamp):
        """A message's harvest and its headers. Scattered works have their own, so the rest count exactly."""
        is_scattered = work_id in self.scattered
        how = "named" if is_scattered else self._random.choice(["named", "named", "unnamed", "badly named"])
        if how == "named":
            start = SCATTERED if is_scattered else self._random.choice(["api", "export"])
            return _named(f"{start}-{serial // MESSAGES_A_ROUND}")
        day = f"{datetime.fromtimestamp(timestamp // 1000, UTC):%Y-%m-%d}"
        return day, [] if how == "unnamed" else [("metacan.harvest", self._random.choice(BAD_NAMES))]

    def _record(self, kind, work_id, serial):
        random = self._random
        last = self.versions[work_id][-1] if self.versions[work_id] else None
        if kind == "re-sent":
            return last
        if kind == "withdrawn":
            return None
        body = last if last and random.random() < 0.5 else random.choice(self._bodies)
        record = {name: value for name, value in body.items() if not name.startswith(recount.KEPT)}
        record |= {"id": work_id, "serial": serial}
        for choices in _parts(serial) if kind == "row" else _members(serial):
            record |= random.choice(choices)
        return record

    def _recent_id(self):
        """A random id. Recent ones are likelier, so that a work's messages meet in one batch or fault."""
        return self._random.choice(self._ids[-self._random.choice((20, 10**9)) :])

    def _note_failure(self, error, _):
        if error:
            self._failures.append(error)

    def _produce(self, work_id, value, headers, timestamp):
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
        self._producer.produce(
            self._site.input,
            value,
            key,
            partition=partition,
            timestamp=timestamp,
            headers=headers,
            on_delivery=self._note_failure,
        )


def _named(harvest):
    return harvest, [("metacan.harvest", harvest.encode())]


def _members(serial):
    """The choices for each kept member of a full record. The serial number tells which message gave one."""
    notices = [{"nature": nature, "reason": f"Reason {serial}"} for nature in ("Retraction", "Correction")]
    screens = [{"n_in": serial, "opus": {"tier": "A"}, "gpt": {"tier": tier}} for tier in "AB"]
    abstract = {"abstract": f"Abstract {serial}"}
    return (
        [{"retraction": each} for each in (*notices, None, None)],
        [{"screen": each} for each in (*screens, None)],
        [abstract, abstract | {"abstract_source": f"Source {serial}"}, {"abstract": None}, {}],
    )


def _parts(serial):
    """The choices for a row, which lacks the kept members or has only a part of one."""
    notice = {"nature": "Retraction", "openalex_flagged": serial % 2 == 0}
    return [{}, {}, {"retraction": notice}], [{}, {}, {"screen": {"n_in": serial}}]
