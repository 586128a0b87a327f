"""Known works under a new policy, on one partition with dicts in place of its tables."""

import json
from collections import Counter, defaultdict
from unittest.mock import ANY

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from stream_app.messages import KafkaRecord, Message, size_of
from stream_app.policy.model import Audit, Policy, Rules
from stream_app.policy.rerouting import resubmission, routing_of
from stream_app.records.refusal import MAX_RECORD_BYTES
from stream_app.stats.table import SummedTable
from stream_app.stats.totals import totals_of
from tests.support import records, recount
from tests.support.model import Model
from tests.support.records import encoded, work
from tests.support.stages import run_stages

AUDIT_ALL, LENIENT = Policy(audit=Audit(rate=1)), Policy(rules=Rules(genre_differs=False))
POLICIES = [
    (Policy(), recount.route_of),
    (AUDIT_ALL, lambda each: recount.route_of(each).replace("auto_accept", "review")),
    (
        LENIENT,
        lambda each: (
            "auto_accept" if recount.reasons_of(each) == ["genre_differs"] else recount.route_of(each)
        ),
    ),
]


class Owner:
    def __init__(self, policy=None):
        self.policy, self.offset = policy or Policy(), 0
        self.rows, self.topics = defaultdict(dict), defaultdict(list)

    def handle(self, message, topic="input", partition=0, timestamp=0):
        self.offset += 1
        self._run(KafkaRecord(topic, partition, self.offset, timestamp, *message))
        while self.topics["forwarding"]:  # Input on another partition reaches its owner this way.
            self._run(KafkaRecord("forwarding", 0, self.offset, timestamp, *self.topics["forwarding"].pop(0)))

    def _run(self, fetched):
        for (destination, _), messages in run_stages([fetched], self.policy, self.rows.__getitem__).items():
            self.topics[destination] += map(astuple, messages)

    def current(self):
        latest = {(route, message[0]): message for route in recount.ROUTES for message in self.topics[route]}
        return {place: message for place, message in latest.items() if message[1]}

    def outdated(self):
        return [
            astuple(resubmission(value, headers))
            for _, value, headers in self.current().values()
            if routing_of(value).policy != self.policy.id
        ]

    def figures(self):
        totals = SummedTable()
        totals.update(0, self.rows["totals"])
        named = [{key: row for key, row in self.rows[name].items() if any(row)} for name in NAME_TABLES]
        return totals_of(totals), named


NAME_TABLES = ("venues", "institutions")
VERSIONS = [
    None,
    *({"like": sample} for sample in records.SAMPLES),
    {"venue": "Tides", "ca_institutions": "A"},
]
EVENTS = st.one_of(
    st.tuples(st.sampled_from(["W1", "W2"]), st.sampled_from(VERSIONS), st.integers(0, 1), st.integers(0, 2)),
    st.sampled_from(range(len(POLICIES))),
    st.sampled_from(["read the routes", "deliver one"]),
)


@given(st.lists(EVENTS, min_size=8, max_size=30))
def test_any_mix_of_input_policies_and_late_resubmissions_ends_as_a_fresh_run(events):
    owner, model, on_the_way = Owner(), Model(), []

    def deliver(messages):
        for message in messages:
            owner.handle(message, "forwarding")
            model.resubmit((record := json.loads(message[1]))["id"], record)

    for event in events:
        match event:
            case "read the routes":
                on_the_way += owner.outdated()
            case "deliver one":
                deliver(on_the_way[:1])
                del on_the_way[:1]
            case int():
                owner.policy, model.route_of = POLICIES[event]
            case (work_id, version, partition, timestamp):
                record = version and work(work_id, **version)
                owner.handle(
                    (work_id.encode(), record and encoded(record), ()), "input", partition, timestamp
                )
                model.apply(work_id, record, timestamp, partition, owner.offset)
    deliver([*on_the_way, *owner.outdated()])

    fresh = Owner(owner.policy)
    for record in model.works.values():
        fresh.handle((None, encoded(record), ()))
    (totals, named), (fresh_totals, fresh_named) = owner.figures(), fresh.figures()
    assert owner.outdated() == []
    assert owner.current().keys() == fresh.current().keys()
    assert (totals.summary({}) | {"stale": 0, "unordered": 0}, named) == (
        fresh_totals.summary({}),
        fresh_named,
    )
    assert totals.outcomes == model.outcomes
    sent = [
        (
            key.decode(),
            int(found["metacan.revision"]),
            route,
            found.get("metacan.moved-to", b"").decode() or None,
        )
        for route in recount.ROUTES
        for key, _, headers in owner.topics[route]
        for found in [dict(headers)]
    ]
    assert Counter(sent) == Counter(model.expected_messages())


def test_a_message_at_the_size_limit_goes_through_again_as_it_came():
    headers = [("traceparent", b"00-1-2-01"), ("empty", None)]
    body = b'{"id":"W1","nested":{"a":1,"triage":{}},"text":",\\"triage\\":","abstract":"%b" }'
    value = body % (b"x" * (MAX_RECORD_BYTES - size_of(Message(None, body % b"", headers))))
    owner = Owner()
    owner.handle((None, value, headers))
    owner.policy = Policy(rules=Rules(no_prediction=False, title_too_short=False))
    [again] = owner.outdated()
    owner.handle(again, "forwarding")

    [(_, routed, routed_headers)] = owner.topics["auto_accept"]
    assert routed.startswith(value[:-1] + b',"triage":')
    assert routed_headers == [
        *headers,
        ("metacan.harvest", ANY),
        ("metacan.revision", b"2"),
        ("metacan.since", ANY),
        ("metacan.change", b"policy"),
        ("metacan.labelled", ANY),
    ]
    assert routing_of(routed).previous_route == "insufficient_payload"
    assert owner.figures()[0].outcomes == {"new": 1, "rerouted": 1}


def test_routing_anew_leaves_the_stamp_where_it_was():
    owner = Owner()
    owner.handle((None, encoded(work()), ()), timestamp=20)
    owner.policy = AUDIT_ALL
    owner.handle(*owner.outdated(), "forwarding", timestamp=99)
    for timestamp in (10, 30):
        owner.handle((None, encoded(work(year=timestamp)), ()), partition=1, timestamp=timestamp)
    assert owner.figures()[0].outcomes == {"new": 1, "rerouted": 1, "stale": 1, "revised": 1}
