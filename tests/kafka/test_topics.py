"""Setting up topics on a broker that has a policy for new ones, and Kafka's usual defaults."""

import logging

import pytest

from stream_app.errors import Failure
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.topology import Topology, set_up, set_up_input
from tests.support.records import SAMPLES, SAMPLES_FILE, encoded, work

DAY_MS = 24 * 3600 * 1000


def on_service(name, site):
    """Have `FussyPolicy` treat the site's topics as this service would."""
    site.prefix = f"{name}-{site.prefix}"
    site.input = f"{site.prefix}.works"


@pytest.fixture
def said_by(tenant, caplog):
    async def call(step, partitions=2):
        caplog.clear()
        with caplog.at_level(logging.INFO, "stream_app"):
            async with connect(Connection((tenant.address,))) as cluster:
                await step(cluster, Topology(tenant.prefix), partitions, None)
        return [record.getMessage() for record in caplog.records if record.name.startswith("stream_app")]

    return call


async def test_refused_tuning_is_left_out_and_said_once(tenant, said_by):
    on_service("cloud", tenant)
    [line] = [
        line for line in (await tenant.run_once(SAMPLES_FILE)).err.splitlines() if "did not take" in line
    ]
    assert "Kafka did not take our min.cleanable.dirty.ratio, segment.bytes, and uses its own." in line
    await tenant.assert_holds(list(SAMPLES.values()))
    assert tenant.admin.config(tenant.changelog("ledger"))["cleanup.policy"] == "compact"
    taken = {"segment.bytes": str(64 * 2**20), "retention.ms": "-1"}
    assert tenant.admin.config(tenant.topic("forwarding")).items() >= taken.items()
    assert await said_by(set_up, tenant.partitions) == []


async def test_a_refused_setting_that_users_rely_on_is_a_warning_with_its_cost(tenant, said_by, caplog):
    on_service("capped", tenant)
    letters, routes = await said_by(set_up)
    assert {record.levelname for record in caplog.records} == {"WARNING"}
    assert f"did not take max.message.bytes=2097152 for {tenant.topic('dead_letter')}." in letters
    assert f"did not take delete.retention.ms={30 * DAY_MS} for {tenant.topic('review')}, " in routes
    assert f"Its own value is {DAY_MS}, so a consumer that is away for longer can miss tombstones." in routes
    assert tenant.admin.config(tenant.topic("review"))["min.compaction.lag.ms"] == str(7 * DAY_MS)


@pytest.mark.parametrize(
    ("service", "topic", "reason"),
    [
        ("forgetful", "works", "retention.ms must be finite"),
        ("plain", "works.review", "This tier has no compaction"),
    ],
)
async def test_no_topic_is_created_without_its_cleanup_policy_or_retention(
    tenant, said_by, service, topic, reason
):
    on_service(service, tenant)
    with pytest.raises(
        Failure, match=rf"did not create {tenant.prefix}\.{topic}: {reason}\. An administrator"
    ):
        await said_by(set_up)
    assert f"{tenant.prefix}.{topic}" not in tenant.admin.topics(tenant.prefix)


async def test_an_input_that_the_broker_made_is_warned_of_until_the_remedy_is_applied(tenant, said_by):
    await tenant.send_to(tenant.input, {"value": encoded(work("W1"))})
    said = (await tenant.run_once()).err
    assert f"warning: {tenant.input} has the broker's default retention.ms={7 * DAY_MS}" in said
    assert f"--alter --topic {tenant.input} --add-config retention.ms=-1" in said
    assert f"warning: {tenant.input} has one partition" in said
    assert f"--alter --topic {tenant.input} --partitions 3" in said
    tenant.admin.alter(tenant.input, retention_ms=30 * DAY_MS)
    assert await said_by(set_up_input, 6) == []


async def test_our_own_publish_before_the_first_run_makes_the_input_properly(tenant, said_by):
    await tenant.command("publish", SAMPLES_FILE)
    assert len(tenant.admin.topics(tenant.prefix)[tenant.input].partitions) == 6
    assert tenant.admin.config(tenant.input)["retention.ms"] == "-1"
    assert await said_by(set_up_input, 6) == []
