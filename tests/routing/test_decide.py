"""What the ledger makes of lost predictions, clocks that are ahead, and records that format 1 let in."""

import json
import time

import pytest
import xxhash
from msgspec.structs import replace

from stream_app.messages import partition_of
from stream_app.policy.model import Policy, Rules
from stream_app.policy.rerouting import resubmission
from stream_app.routing.dead_letters import read_dead_letter
from stream_app.routing.kept import CLEARED
from stream_app.routing.ledger import decode_entry, encode_entry
from stream_app.routing.stamps import Stamp
from tests.support.records import encoded, work
from tests.support.shapes import cohort_row
from tests.support.stages import PARTITIONS, Deployment

FULL, BARE = work("W1"), {"id": "W1", "title": "A title and nothing else"}
PARTIAL = [("metacan.partial", b"blind.jsonl:1")]
OWNER, MINUTE = partition_of(b"W1", PARTITIONS), 60_000


@pytest.fixture
def deployment():
    return Deployment()


def latest(deployment, route):
    return [json.loads(message.value) for message in deployment.topics[route] if message.value][-1]


def reroute(deployment, routed):
    deployment.policy = Policy(rules=Rules(retracted=False))
    again = resubmission(routed, [])
    deployment.send(again.value, headers=again.headers, topic="forwarding", partition=OWNER)


def change_entry(deployment, change):
    ledger = deployment.rows["ledger", OWNER]
    ledger[b"W1"] = encode_entry(change(decode_entry(ledger[b"W1"])))


def test_the_warning_of_a_lost_prediction_stays_until_there_is_one_again(deployment):
    def warnings():
        assert deployment.totals.warnings.keys() == {
            *latest(deployment, "insufficient_payload")["triage"]["warnings"]
        }
        return deployment.totals.warnings

    deployment.send(BARE)
    assert warnings() == {}
    deployment.send(FULL)
    deployment.send(BARE)
    deployment.send(BARE | {"year": 2020})
    reroute(deployment, deployment.topics["insufficient_payload"][-1].value)
    assert warnings() == deployment.totals.incidents == {"prediction_lost": 1}
    assert deployment.totals.outcomes == {"new": 1, "revised": 3, "rerouted": 1}
    deployment.send(FULL)
    assert deployment.totals.warnings == {}


def test_a_loss_is_counted_when_the_version_with_the_prediction_was_overtaken(deployment):
    deployment.send(BARE, partition=0, timestamp=20)
    deployment.send(FULL, partition=1, timestamp=10)
    assert (deployment.totals.outcomes["stale"], deployment.totals.incidents) == (1, {"prediction_lost": 1})


@pytest.mark.parametrize(
    ("held", "record", "outcome"),
    [
        (FULL, BARE, "refused"),
        (FULL, BARE | {"prediction": None}, "revised"),
        (FULL, FULL | {"year": 1}, "revised"),
        ({"id": "W1"}, BARE, "revised"),
    ],
)
def test_a_partial_record_is_refused_only_where_it_would_cost_a_prediction(deployment, held, record, outcome):
    deployment.send(held)
    deployment.send(record, headers=PARTIAL)
    assert deployment.totals.outcomes == {"new": 1, outcome: 1}
    codes = [read_dead_letter(letter).code for letter in deployment.topics["dead_letter"]]
    assert codes == ["partial_record"] * (outcome == "refused")


def test_a_partial_record_gives_way_to_the_whole_one_that_it_overtook(deployment):
    deployment.send(BARE, headers=PARTIAL, partition=0, timestamp=20)
    reroute(deployment, deployment.topics["insufficient_payload"][-1].value)
    deployment.send({"id": "W1"}, partition=1, timestamp=5)
    deployment.send(FULL, partition=1, timestamp=10)
    assert deployment.totals.outcomes == {"new": 1, "rerouted": 1, "stale": 1, "revised": 1}
    assert deployment.totals.all_works.auto_accept == 1


def test_a_ledger_row_of_the_first_release_is_read(deployment):
    deployment.send(FULL)
    row = deployment.rows["ledger", OWNER][b"W1"]
    stamp, revision, version, *_ = json.loads(row)
    entry = decode_entry(row)
    entry = replace(
        entry, version=replace(entry.version, since=None, votes=None, kept=CLEARED), harvest=None, titles=None
    )
    assert decode_entry(json.dumps([stamp, revision, version[:4]])) == entry


@pytest.mark.parametrize("later", [work("W1", year=1999), None], ids=["revision", "withdrawal"])
@pytest.mark.parametrize(("minutes_ahead", "blocks"), [(55, True), (65, False), (10**9, False)])
@pytest.mark.parametrize("stored_by_format_1", [False, True])
def test_a_timestamp_over_an_hour_ahead_blocks_nothing(
    deployment, later, minutes_ahead, blocks, stored_by_format_1
):
    now = int(time.time() * 1000)
    ahead = now + minutes_ahead * MINUTE
    deployment.send(FULL, partition=0, timestamp=ahead)
    if stored_by_format_1:
        change_entry(deployment, lambda entry: replace(entry, stamp=Stamp(ahead, 0, 0)))
    deployment.send(later, b"W1", partition=1, timestamp=now - MINUTE)
    assert deployment.totals.outcomes["stale"] == blocks
    assert deployment.totals.incidents == ({} if blocks else {"clock_ahead": 1})


def test_a_harvester_whose_clock_is_ahead_can_still_revise(deployment):
    deployment.send(FULL, partition=0, timestamp=int(time.time() * 1000))
    deployment.send(work("W1", year=1999), partition=1, timestamp=2**62)
    assert latest(deployment, "auto_accept")["year"] == 1999


def test_a_tie_is_counted_only_between_different_versions_on_different_partitions(deployment):
    deployment.send(FULL, partition=0)
    deployment.send(work("W1", year=1), partition=0)
    deployment.send(work("W1", year=1), partition=1)
    assert deployment.totals.unordered == 0
    deployment.send(FULL, partition=2)
    assert deployment.totals.incidents == {"same_millisecond": 1}


@pytest.mark.parametrize(
    "accepted",
    [
        cohort_row(FULL),
        {"id": "W1", "reviewed": True},
        FULL | {"__deleted": "true"},
        {"id": "W1", "prediction.x": 1},
    ],
    ids=["row", "not a work", "deleted", "dotted"],
)
def test_a_new_policy_routes_what_format_1_accepted_and_keeps_its_bytes(deployment, accepted):
    body = encoded(accepted)
    deployment.send(FULL)
    digest = xxhash.xxh3_128_digest(body)
    change_entry(deployment, lambda entry: replace(entry, version=replace(entry.version, digest=digest)))
    reroute(deployment, body[:-1] + b',"triage":{}}')
    assert deployment.totals.outcomes == {"new": 1, "rerouted": 1}
    routed = latest(deployment, "auto_accept" if "prediction" in accepted else "insufficient_payload")
    assert {name: value for name, value in routed.items() if name != "triage"} == accepted
