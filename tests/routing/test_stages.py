"""The stages driven directly, with dicts in place of their tables."""

import json
from collections import Counter
from unittest.mock import ANY

import pytest
from aiokafka.partitioner import DefaultPartitioner
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

from stream_app.messages import partition_of, size_of
from stream_app.routing.dead_letters import read_dead_letter
from tests.support import records, recount
from tests.support.model import Model
from tests.support.records import work
from tests.support.stages import PARTITIONS, Deployment

VERSIONS = [
    None,
    *({"like": sample} for sample in records.SAMPLES),
    {"venue": "Tides &amp; Currents", "ca_institutions": "A; B; A", "is_retracted": True},
    {"venue": "Tides & Currents", "ca_institutions": "B", "prediction": None, "machine_scores": None},
]
EVENTS = st.tuples(st.sampled_from(["W1", "W2", "W3"]), st.sampled_from(VERSIONS), st.integers(0, 3))
BATCHES = st.lists(st.tuples(st.integers(0, PARTITIONS - 1), st.lists(EVENTS, max_size=6)), max_size=8)
DAY = ("metacan.harvest", b"1970-01-01")


@given(BATCHES)
def test_any_order_of_sends_revisions_and_withdrawals_gives_the_recount(batches):
    deployment, model = Deployment(), Model()
    for partition, events in batches:
        batch = []
        for work_id, version, timestamp in events:
            record = version and work(work_id, **version)
            batch.append(
                deployment.fetched(record, work_id.encode(), partition=partition, timestamp=timestamp)
            )
            model.apply(work_id, record, timestamp, partition, batch[-1].offset)
        deployment.commit(partition, batch)

    works = list(model.works.values())
    assert deployment.named_rows("venues") == recount.table("venues", works)
    assert deployment.named_rows("institutions") == recount.table("institutions", works)
    summary, lost = deployment.totals.summary({}), {"prediction_lost": len(model.lost_predictions())}
    assert summary.items() >= recount.totals(works).items()
    assert summary["warnings"] == +Counter(lost)
    assert deployment.totals.outcomes == model.outcomes
    sent = [
        (
            key.decode(),
            int(dict(headers)["metacan.revision"]),
            route,
            dict(headers).get("metacan.moved-to", b"").decode() or None,
        )
        for route in recount.ROUTES
        for key, _, headers in map(astuple, deployment.topics[route])
    ]
    assert Counter(sent) == Counter(model.expected_messages())


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
SAMPLE = work()
VALUES = st.one_of(
    st.none(),
    st.binary(),
    JSON.map(json.dumps).map(str.encode),
    st.dictionaries(st.sampled_from([*SAMPLE, "triage"]), JSON, max_size=2).map(
        lambda changes: SAMPLE | changes
    ),
    st.dictionaries(st.sampled_from([*SAMPLE["prediction"]]), JSON, max_size=2).map(
        lambda changes: work(prediction=changes or ...)
    ),
)
HEADERS = st.lists(
    st.tuples(st.sampled_from(["a", "metacan.stamp", "metacan.error.code"]), st.none() | st.binary())
)


@given(VALUES, st.none() | st.binary() | st.just(b"W5"), HEADERS, st.sampled_from(["input", "forwarding"]))
def test_any_message_gets_exactly_one_outcome(value, key, headers, topic):
    deployment = Deployment()
    deployment.send(value, key, headers=headers, topic=topic)
    outcomes = deployment.totals.outcomes
    assert outcomes.total() == 1
    assert len(deployment.topics["dead_letter"]) == outcomes["refused"]
    routed = [
        json.loads(value)
        for route in recount.ROUTES
        for _, value, _ in map(astuple, deployment.topics[route])
    ]
    assert len(routed) == outcomes["new"] == deployment.totals.all_works.works


@given(st.binary(max_size=40), st.integers(1, 100))
def test_keys_are_partitioned_as_java_does(key, partitions):
    numbers = list(range(partitions))
    assert partition_of(key, partitions) == DefaultPartitioner()(key, numbers, numbers)


def test_a_re_sent_copy_moves_the_stamp_on():
    deployment = Deployment()
    deployment.send(work(), partition=0, timestamp=10)
    deployment.send(work(), partition=0, timestamp=30)
    deployment.send(work(title="From between the two copies"), partition=1, timestamp=20)
    assert deployment.totals.outcomes == {"new": 1, "known": 1, "stale": 1}


def test_a_harvester_cannot_supply_its_own_stamp():
    deployment = Deployment()
    deployment.send(work("W1"), partition=partition_of(b"W1", PARTITIONS), timestamp=10)
    elsewhere, forged = (partition_of(b"W1", PARTITIONS) + 1) % PARTITIONS, [("metacan.stamp", b"[99,9,9]")]
    deployment.send(work("W1", year=1999), partition=elsewhere, timestamp=5, headers=forged)
    assert deployment.totals.outcomes == {"new": 1, "stale": 1}


@pytest.mark.parametrize("partition", range(PARTITIONS))
@pytest.mark.parametrize("key", [None, b"W1", b"W2", b"W3"])
def test_the_id_that_is_validated_is_the_one_that_is_forwarded_by(key, partition):
    deployment = Deployment()
    deployment.send(
        b'{"id":"W1","prediction":null,"x":{"id":"W2"},"\\u0069d":" w3"}', key, partition=partition
    )
    assert [key for key, _, _ in map(astuple, deployment.topics["insufficient_payload"])] == [b"W3"]
    assert deployment.forwarded == (partition != partition_of(b"W3", PARTITIONS))


def test_a_routed_message_that_is_published_again_is_known():
    deployment = Deployment()
    deployment.send(work())
    [(key, value, headers)] = map(astuple, deployment.topics["auto_accept"])
    deployment.send(value, key, headers=headers)
    deployment.send(value.replace(b"2015", b"2016"), key, headers=headers)
    assert deployment.totals.outcomes == {"new": 1, "known": 1, "revised": 1}
    _, revised, headers = astuple(deployment.topics["auto_accept"][1])
    assert revised.count(b'"triage"') == 1
    assert headers == [
        DAY,
        ("metacan.revision", b"2"),
        ("metacan.since", ANY),
        ("metacan.change", b"metadata"),
    ]


@pytest.mark.parametrize("partition", [0, 1])
def test_headers_count_towards_the_size_limit_on_any_partition(partition):
    deployment = Deployment(forwarding=550_000)
    deployment.send(work(abstract="x" * 300_000), headers=[("padding", b"x" * 300_000)], partition=partition)
    [letter] = map(read_dead_letter, deployment.topics["dead_letter"])
    assert (letter.code, letter.message.endswith("over the limit of 524,288")) == ("too_large", True)


@pytest.mark.parametrize("destination", ["auto_accept", "ledger", "forwarding"])
def test_a_revision_that_a_topic_has_no_room_for_leaves_the_good_version(destination):
    deployment = Deployment(**{destination: 9000})
    elsewhere = (partition_of(b"W1", PARTITIONS) + 1) % PARTITIONS
    deployment.send(work("W1"), partition=elsewhere)
    deployment.send(
        work("W1", ca_institutions="; ".join(f"Place {n}" for n in range(1000))), partition=elsewhere
    )
    assert deployment.named_rows("institutions") == recount.table("institutions", [work("W1")])
    letter = read_dead_letter(*deployment.topics["dead_letter"])
    assert (letter.code, letter.stamp.partition, letter.stamp.offset) == ("too_large", elsewhere, 1)
    assert f"on the {destination} topic" in letter.message


@pytest.mark.parametrize(
    ("sizes", "left_out"),
    [
        ((9, 9, 9), []),
        ((9, 9000, 9), ["value"]),
        ((9, 9, 9000), ["value", "headers"]),
        ((9000, 9, 9), ["value", "headers", "key"]),
    ],
)
def test_a_dead_letter_leaves_out_only_what_cannot_fit(sizes, left_out):
    deployment = Deployment(dead_letter=8000)
    key, value, header = (b"x" * size for size in sizes)
    deployment.send(value, key, headers=[("h", header)])
    [message] = deployment.topics["dead_letter"]
    letter = read_dead_letter(message)
    assert size_of(message) <= 8000
    assert letter.truncated == left_out
    kept = {"key": key, "value": value, "headers": [("h", header)]}
    assert astuple(letter.original) == tuple(
        ([] if part == "headers" else None) if part in left_out else kept[part] for part in kept
    )


def test_a_dead_letter_that_is_published_again_leaves_its_old_cause_behind():
    deployment, trace = Deployment(), ("traceparent", b"00")
    deployment.send(b"oops", headers=[trace, ("metacan.source", b"file:1: not JSON")])
    [first] = deployment.topics["dead_letter"]
    deployment.send(work(year="soon"), headers=first.headers)
    second = deployment.topics["dead_letter"][1]
    assert [name for name, _ in second.headers] == [name for name, _ in first.headers]
    assert read_dead_letter(second).code == "invalid_field"

    deployment.send(work(), headers=second.headers)
    deployment.send(None, SAMPLE["id"].encode(), headers=second.headers)
    assert [message.headers for message in deployment.topics["auto_accept"]] == [
        [trace, DAY, ("metacan.revision", b"1"), ("metacan.since", ANY), ("metacan.change", b"new")],
        [trace, DAY, ("metacan.revision", b"2"), ("metacan.moved-to", b"withdrawn")],
    ]
