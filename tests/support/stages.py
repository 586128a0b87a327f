"""The triage agent's stages, run in the agent's order on topics and tables that are kept in memory."""

import json
import time
from collections import Counter, defaultdict

import pytest
from msgspec.structs import astuple

from stream_app.harvests.reader import Harvests
from stream_app.messages import KafkaRecord
from stream_app.policy.model import Policy
from stream_app.routing.changes import DecisionContext
from stream_app.routing.count import Tally, count, count_harvests
from stream_app.routing.dead_letters import send_dead_letters
from stream_app.routing.decide import decide
from stream_app.routing.harvests import HarvestTally
from stream_app.routing.quota import Quota
from stream_app.routing.repeats import validate_unless_repeated
from stream_app.routing.route import copy_to_lanes, lanes_touched, route
from stream_app.routing.stamps import Stamp
from stream_app.stats.harvest_rows import decode_share, encode_share, harvest_and_day
from stream_app.stats.table import SummedTable
from stream_app.stats.totals import totals_of
from stream_app.topology import Topology
from stream_app.triage.result import Route
from tests.support import recount
from tests.support.records import encoded
from tests.support.reports import reports_in

PARTITIONS = 3


class Topic:
    def __init__(self, name, partition_count, max_message_bytes):
        self.name, self.partition_count, self.max_message_bytes = name, partition_count, max_message_bytes
        self.id, self.written = name, defaultdict(list)

    def write(self, message, partition=None):
        self.written[partition].append(message)


class Table:
    def __init__(self, rows, max_message_bytes):
        self.update, self.max_message_bytes = rows.update, max_message_bytes
        self.get_many = lambda keys: [rows.get(key) for key in keys]


def run_stages(fetched, policy, rows_of, partitions=1, inputs=None, **limits):
    """Handle one batch, and return the messages by role and partition, which is None for the batch's own.

    `rows_of` gives a table's dict of rows, which is updated. `limits` are the topics' sizes, by role.
    `inputs` has the messages of the input topic, by stamp.
    """
    topics = {
        role: Topic(role, partitions, limits.get(role, 10**6))
        for role in ("input", "forwarding", "dead_letter", "history", *Route)
    }
    ledger, harvests, *stats = (
        Table(rows_of(name), limits.get(name, 10**6))
        for name in ("ledger", "harvests", "venues", "institutions", "totals")
    )
    routes = {name: topics[name] for name in Route}
    sizes = {name: topic.max_message_bytes for name, topic in routes.items()}

    def lanes(names):
        roles = {name: f"review.{name}" for name in names}
        return {
            name: topics.setdefault(role, Topic(role, partitions, limits.get(role, 10**6)))
            for name, role in roles.items()
        }

    async def arrivals():
        yield validate_unless_repeated(fetched, topics["input"], topics["forwarding"], ledger, context)

    async def read_input(stamps):
        return {stamp: (inputs or {}).get(stamp) for stamp in stamps}

    async def handle():
        async for decisions in decide(arrivals(), ledger, context, read_input):
            route(decisions, routes, topics["history"])
            copy_to_lanes(decisions, lanes(lanes_touched(decisions)))
            count(decisions, tally)
            count_harvests(decisions, by_harvest)
            send_dead_letters(decisions, topics["input"], topics["dead_letter"])

    with Tally(*stats) as tally, HarvestTally(harvests) as by_harvest:
        now = int(time.time() * 1000)
        bounded = Quota(stats[-1]).bounded
        context = DecisionContext(
            policy, now, ledger.max_message_bytes, sizes, bounded, lanes(policy.lanes), by_harvest.membership
        )
        with pytest.raises(StopIteration):  # Nothing waits, so no event loop is needed.
            handle().send(None)
    return {(role, number): some for role, topic in topics.items() for number, some in topic.written.items()}


def _place_of(routed):
    return int(dict(routed.headers)["metacan.revision"]), routed.value is not None


class Deployment:
    """Three partitions in memory. What a batch forwards is handled at once."""

    def __init__(self, **limits):
        self.limits, self.policy = limits, Policy()
        self.rows = defaultdict(dict)
        self.topics = defaultdict(list)
        self.latest = {}
        """The last message on any route about each work, by key."""
        self.inputs = {}
        self.forwarded = 0
        self._offsets = Counter()

    def fetched(self, value, key=None, *, partition=0, timestamp=0, headers=(), topic="input"):
        self._offsets[topic, partition] += 1
        offset = self._offsets[topic, partition] - 1
        value = encoded(value) if isinstance(value, dict) else value
        record = KafkaRecord(
            topic=topic,
            partition=partition,
            offset=offset,
            timestamp=timestamp,
            key=key,
            value=value,
            headers=headers,
        )
        if topic == "input":
            self.inputs[Stamp.of(record)] = record.message()
        return record

    def commit(self, partition, batch):
        written = run_stages(
            batch,
            self.policy,
            lambda table: self.rows[table, partition],
            PARTITIONS,
            self.inputs,
            **self.limits,
        )
        for (destination, number), messages in written.items():
            if destination == "forwarding":
                forwarded = [
                    self.fetched(v, k, partition=number, headers=h, topic=destination)
                    for k, v, h in map(astuple, messages)
                ]
                self.forwarded += len(forwarded)
                self.commit(number, forwarded)
            else:
                self.topics[destination] += messages
                for message in messages if destination in [*Route] else ():
                    if _place_of(message) > _place_of(self.latest.setdefault(message.key, message)):
                        self.latest[message.key] = message

    def send(self, *arguments, **options):
        message = self.fetched(*arguments, **options)
        self.commit(message.partition, [message])

    def table(self, name):
        summed = SummedTable()
        for partition in range(PARTITIONS):
            summed.update(partition, self.rows[name, partition])
        return summed

    def named_rows(self, name):
        return {row["name"]: row for row in self.table(name).page()[1]}

    @property
    def totals(self):
        return totals_of(self.table("totals"))

    def work(self, work_id="W1"):
        """The record on a work's route, without its `triage`. None if it is on none."""
        message = self.latest.get(work_id.encode())
        if not (message and message.value):
            return None
        return {name: value for name, value in json.loads(message.value).items() if name != "triage"}

    def header(self, name, work_id="W1"):
        return dict(self.latest[work_id.encode()].headers)[f"metacan.{name}"].decode()

    @property
    def reports(self):
        """Each harvest's report, by name."""
        shares = {}
        for partition in range(PARTITIONS):
            for key, row in self.rows["harvests", partition].items():
                if key in shares:
                    shares[key].add(decode_share(row))
                elif harvest_and_day(key):
                    shares[key] = decode_share(row)
        harvests = Harvests(Topology("test"))
        harvests.imagine({key: encode_share(share) for key, share in shares.items()}, [])
        return reports_in(harvests)

    def counts(self, harvest):
        return recount.counts_in(self.reports[harvest])


def named(harvest):
    """The headers of a message in this harvest."""
    return [("metacan.harvest", harvest.encode())]
