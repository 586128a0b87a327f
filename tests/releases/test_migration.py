"""The migration of format 1's ledger rows, in memory, for the cases that the fixtures lack."""

import json

import pytest

from stream_app.messages import KafkaRecord, partition_of
from stream_app.routing.harvests import HarvestTally
from stream_app.routing.migration import migrate
from tests.support import recount
from tests.support.records import work
from tests.support.shapes import export_row
from tests.support.stages import PARTITIONS, Deployment, Table, named

OWNER = partition_of(b"W1", PARTITIONS)
KEPT = {
    "retraction": {"nature": "Retraction", "reason": "Duplicate"},
    "screen": {"n_in": 1, "opus": {"tier": "A"}, "gpt": {"tier": "B"}},
    "abstract": "Résumé. " * 200,
    "abstract_source": "publisher",
}
FULL = work("W1", **KEPT)


def stored_by_format_1(*versions):
    """A deployment with these versions of W1, whose ledger row has only the fields of format 1."""
    deployment = Deployment()
    for version in versions:
        deployment.send(version, b"W1")
    ledger = deployment.rows["ledger", OWNER]
    stamp, revision, version, *_ = json.loads(ledger[b"W1"])
    ledger[b"W1"] = json.dumps([stamp, revision, version and version[:6]]).encode()
    deployment.rows["harvests", OWNER].clear()
    return deployment


def run_migration(deployment, *foreign, max_row_bytes=10**6):
    routed = [(each.key, each.value) for route in recount.ROUTES for each in deployment.topics[route]]
    records = [KafkaRecord("route", OWNER, 0, 0, key, value, ()) for key, value in (*foreign, *routed)]
    with HarvestTally(Table(deployment.rows["harvests", OWNER], 10**6)) as harvests:
        migrate(records, Table(deployment.rows["ledger", OWNER], max_row_bytes), harvests, now=1)


@pytest.mark.parametrize(
    "versions",
    [[FULL], [work("W1", abstract="Earlier."), FULL], [FULL | {"abstract": "Earlier."}, None, FULL]],
    ids=["one version", "moved", "withdrawn before"],
)
def test_a_row_keeps_the_members_of_the_current_version(versions):
    deployment = stored_by_format_1(*versions)
    foreign = [(b"W1", b"junk"), (b"W1", b'{"id":"W1","triage":{}}'), (None, b"{}"), (b"W9", b"{}")]
    run_migration(deployment, *foreign)
    deployment.send(export_row(FULL), headers=named("rows"))
    assert deployment.work().items() >= KEPT.items()
    assert deployment.counts("rows") == {"revised": 1}


def test_a_withdrawn_work_gets_no_members_back():
    deployment = stored_by_format_1(FULL, None)
    run_migration(deployment)
    deployment.send(export_row(FULL))
    assert deployment.work().keys().isdisjoint(KEPT)


def test_running_it_again_changes_nothing():
    deployment = stored_by_format_1(FULL)
    run_migration(deployment)
    once = {name: dict(rows) for name, rows in deployment.rows.items()}
    run_migration(deployment)
    assert deployment.rows == once


def test_a_row_that_has_no_room_for_the_members_still_gets_the_votes():
    deployment = stored_by_format_1(FULL)
    run_migration(deployment, max_row_bytes=1000)
    assert len(deployment.rows["ledger", OWNER][b"W1"]) < 1000
    deployment.send(work("W1", prediction={"candidate_categories": ["sts"]}), headers=named("next"))
    assert deployment.reports["next"]["changes"] == {"sts": 1}


def test_a_work_whose_routed_record_is_gone_is_compared_by_its_labels_alone():
    deployment = stored_by_format_1(FULL)
    deployment.topics.clear()
    run_migration(deployment)
    deployment.send(work("W1", prediction={"genre_gemma": "review"}), headers=named("next"))
    assert deployment.reports["next"]["changes"] == {"genre": 1}
