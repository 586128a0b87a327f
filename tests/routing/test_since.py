"""The headers `metacan.since` and `metacan.labelled`: when a work came to its route, and got its labels."""

import itertools
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from stream_app.policy.model import Policy
from stream_app.routing.ledger import decode_entry, encode_entry
from tests.support import stages
from tests.support.records import ACCEPTED, GENRE_DIFFERS, work

FIRST, SECOND, THIRD = (f"2027-01-15T08:0{minute}:00.250Z".encode() for minute in range(3))


@pytest.fixture
def deployment(monkeypatch):
    """Each batch is handled a minute after the last."""
    monkeypatch.setattr(stages, "time", SimpleNamespace(time=itertools.count(1_800_000_000.25, 60).__next__))
    monkeypatch.setattr(stages, "PARTITIONS", 1)
    return stages.Deployment()


def times_on(deployment, route):
    return [dict(message.headers).get("metacan.since") for message in deployment.topics[route]]


def test_a_revision_and_a_new_policy_keep_the_time_of_a_work_that_stays(deployment):
    deployment.send(work("W1"))
    deployment.send(revised := work("W1", cited_by=99), headers=[("metacan.since", b"the harvester's")])
    deployment.policy = Policy(weights={"retracted": 0.5})
    deployment.send(revised)
    assert times_on(deployment, "auto_accept") == [FIRST] * 3


def test_a_move_and_a_return_set_the_time_and_a_tombstone_has_none(deployment):
    for like in (ACCEPTED, GENRE_DIFFERS, ACCEPTED):
        deployment.send(work("W1", like=like))
    assert times_on(deployment, "auto_accept") == [FIRST, None, THIRD]
    assert times_on(deployment, "review") == [SECOND, None]


def test_a_work_that_format_1_routed_has_no_time_until_it_moves(deployment):
    deployment.send(work("W1"))
    ledger = deployment.rows["ledger", 0]
    entry = decode_entry(ledger[b"W1"])
    entry = replace(entry, version=replace(entry.version, since=None))
    ledger[b"W1"] = encode_entry(entry)
    deployment.send(work("W1", cited_by=99))
    deployment.send(work("W1", is_retracted=True))
    assert times_on(deployment, "auto_accept") == [FIRST, None, None]
    assert times_on(deployment, "review") == [THIRD]
    assert labelled_on(deployment, "review") == [b"1970-01-01T00:00:00.000Z"]


def labelled_on(deployment, route):
    return [dict(message.headers).get("metacan.labelled") for message in deployment.topics[route]]


def test_the_time_of_a_relabelling_outlasts_revisions_policies_and_a_harvester_s_header(deployment):
    review = {"genre_codex": "review", "genre_gemma": "review"}
    deployment.send(work("W1"))
    deployment.send(work("W1", prediction=review), headers=[("metacan.labelled", FIRST)])
    deployment.send(revised := work("W1", prediction=review, cited_by=99))
    deployment.policy = Policy(audit={"rate": 1})
    deployment.send(revised)
    assert labelled_on(deployment, "auto_accept") == [None, SECOND, SECOND, None]
    assert labelled_on(deployment, "review") == [SECOND]


@pytest.mark.parametrize(
    ("given", "kept"),
    [(b"2020-01-01T00:00:00.000Z",) * 2, (THIRD, None), (b"0001-01-01", None), (b"\xff", None)],
)
def test_a_restored_work_keeps_the_time_of_its_labels_if_that_is_a_past_one(deployment, given, kept):
    deployment.send(work("W1"), headers=[("metacan.labelled", given)])
    assert labelled_on(deployment, "auto_accept") == [kept]
