"""Setting up topics on a broker that has a policy for new ones, and Kafka's usual defaults."""

import logging
import math
import re

import pytest
from aiokafka.admin import NewTopic
from pydantic import SecretStr

from stream_app.errors import Failure
from stream_app.kafka.cluster import TopicInfo, connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.security import SaslMechanism, Security
from stream_app.kafka.topics import _log_ignored_settings
from stream_app.topology import VERDICTS, WORKS, Topology, find, set_up, set_up_input, with_topics
from tests.support.managed import PASSWORD, add_acls
from tests.support.records import SAMPLES, SAMPLES_FILE, encoded, work

DAY_MS = 24 * 3600 * 1000


def on_service(name, site):
    """Have `FussyPolicy` treat the site's topics as this service would."""
    site.prefix = f"{name}-{site.prefix}"
    site.input = f"{site.prefix}.works"


@pytest.fixture
def log_of(tenant, caplog):
    async def call(step, partitions=2):
        caplog.clear()
        with caplog.at_level(logging.INFO, "stream_app"):
            async with connect(Connection((tenant.address,))) as cluster:
                await step(cluster, Topology(tenant.prefix), partitions, None)
        return [record.getMessage() for record in caplog.records if record.name.startswith("stream_app")]

    return call


async def test_refused_tuning_is_left_out_and_said_once(tenant, log_of):
    on_service("cloud", tenant)
    [line] = [
        line for line in (await tenant.run_once(SAMPLES_FILE)).err.splitlines() if "did not take" in line
    ]
    assert "Kafka did not take our min.cleanable.dirty.ratio, segment.bytes, and uses its own." in line
    await tenant.assert_holds(list(SAMPLES.values()))
    assert tenant.admin.config(tenant.changelog("ledger"))["cleanup.policy"] == "compact"
    taken = {"segment.bytes": str(64 * 2**20), "retention.ms": "-1"}
    assert tenant.admin.config(tenant.topic("forwarding")).items() >= taken.items()
    assert await log_of(set_up, tenant.partitions) == []


async def test_a_refused_setting_that_users_rely_on_is_a_warning_with_its_cost(tenant, log_of, caplog):
    on_service("capped", tenant)
    letters, routes = await log_of(set_up)
    assert {record.levelname for record in caplog.records} == {"WARNING"}
    large = f"{tenant.topic('dead_letter')}, {tenant.topic('history')}"
    assert f"did not take max.message.bytes=2097152 for {large}." in letters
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
    tenant, log_of, service, topic, reason
):
    on_service(service, tenant)
    with pytest.raises(
        Failure, match=rf"did not create {tenant.prefix}\.{topic}: {reason}\. An administrator"
    ):
        await log_of(set_up)
    assert f"{tenant.prefix}.{topic}" not in tenant.admin.topics(tenant.prefix)


async def test_topics_that_the_broker_made_stop_expiring_unless_someone_chose_their_retention(tenant, log_of):
    verdicts, letters = f"{tenant.prefix}.verdicts", tenant.topic("dead_letter")
    for name in (tenant.input, verdicts):
        await tenant.send_to(name, {"value": encoded(work("W1"))})
    tenant.admin.create(tenant.topic("forwarding"), 1, max_message_bytes=50_000)
    tenant.admin.create(letters, 1, retention_ms=7 * DAY_MS)

    said = (await tenant.command("publish", SAMPLES_FILE)).err
    assert f"Set retention.ms=-1 on {tenant.input}, so that its messages never expire." in said
    assert f"--alter --topic {tenant.input} --partitions 6" in said
    assert (await tenant.run_once("--partitions", 1)).err.count("never expire") == 2
    for name in (tenant.input, verdicts, tenant.topic("forwarding")):
        assert tenant.admin.config(name)["retention.ms"] == "-1"
    assert tenant.admin.config(tenant.topic("forwarding"))["max.message.bytes"] == "50000"
    assert tenant.admin.config(letters)["retention.ms"] == str(7 * DAY_MS)
    assert await log_of(set_up, 6) == []


async def test_without_the_right_to_end_an_expiry_works_are_taken_and_verdicts_are_not(
    managed, tenant, caplog
):
    rights = [("topic", tenant.prefix, "prefixed", each) for each in ("describe", "describe_configs")]
    await add_acls(tenant, rights)
    topology = Topology(tenant.prefix)
    for role in (WORKS, VERDICTS):
        tenant.admin.create(topology.name(role), 2)
    login = Security(
        sasl_mechanism=SaslMechanism.SCRAM_SHA_256, sasl_username="worker", sasl_password=SecretStr(PASSWORD)
    )
    remedy = "needs the right AlterConfigs .* --alter --topic {} --add-config retention.ms=-1$"
    async with connect(Connection((managed.flags("SASL_CLEAR")[1],), login)) as cluster:
        await set_up_input(cluster, topology, 2, None)
        with pytest.raises(Failure, match=remedy.format(topology.name(VERDICTS))):
            await with_topics(await find(cluster, topology), VERDICTS)
    assert re.search(remedy.format(tenant.input), caplog.messages[-1])


def test_a_negative_limit_means_none(caplog):
    """Redpanda reports delete.retention.ms=-1, which Kafka does not accept."""
    config = {"cleanup.policy": "compact", "delete.retention.ms": "-1"}
    topic = TopicInfo("t", "id", 1, config, frozenset())
    assert topic.tombstone_seconds == math.inf
    _log_ignored_settings(
        [NewTopic("t", 1, 1, None, {"delete.retention.ms": str(DAY_MS)})], {"t": topic}, set()
    )
    assert caplog.messages == []


async def test_our_own_publish_before_the_first_run_makes_the_input_properly(tenant, log_of):
    await tenant.command("publish", SAMPLES_FILE)
    assert len(tenant.admin.topics(tenant.prefix)[tenant.input].partitions) == 6
    assert tenant.admin.config(tenant.input)["retention.ms"] == "-1"
    assert await log_of(set_up_input, 6) == []
