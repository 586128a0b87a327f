"""Brokers that die, forget, or come in threes."""

import asyncio
import contextlib
import secrets
from types import SimpleNamespace

import pytest
from aiokafka.admin import AIOKafkaAdminClient
from confluent_kafka import KafkaException

from stream_app.devkit.node import HOST
from stream_app.engine import supervisor
from stream_app.kafka.tasks import in_background
from tests.engine.two_agents import real_app
from tests.faults.harness import Harness
from tests.support.brokers import Broker
from tests.support.clients import Administrator
from tests.support.ports import free_port
from tests.support.records import SAMPLES, SAMPLES_FILE, work
from tests.support.site import Site
from tests.support.waiting import until

GROUP, TRANSACTION = 0, 1


def three_nodes(own_broker):
    ports = {node: (free_port(), free_port()) for node in (1, 2, 3)}
    cluster_id = secrets.token_urlsafe(16)
    shared = {
        "controller.quorum.voters": ",".join(
            f"{node}@{HOST}:{controller}" for node, (_, controller) in ports.items()
        ),
        "offsets.topic.replication.factor": 3,
        "transaction.state.log.replication.factor": 3,
        "transaction.state.log.min.isr": 2,
    }
    return {
        node: own_broker(
            shared
            | {"node.id": node, "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller}"},
            port=port,
            cluster_id=cluster_id,
        )
        for node, (port, controller) in ports.items()
    }


async def coordinator(site, key, kind):
    admin = AIOKafkaAdminClient(bootstrap_servers=site.address)
    await admin.start()
    try:
        return await admin.find_coordinator(key, kind)
    finally:
        await admin.close()


async def test_three_brokers_lose_a_leader_and_each_coordinator(own_broker, site_on):
    brokers = three_nodes(own_broker)
    await asyncio.gather(*(broker.start() for broker in brokers.values()))
    site = site_on(*brokers.values())
    await until(lambda: len(site.admin.client.list_topics(timeout=30).brokers) == 3, "three brokers")

    def partitions(timeout=30):
        topics = site.admin.client.list_topics(timeout=timeout).topics.values()
        return [partition for topic in topics for partition in topic.partitions.values()]

    def every_partition(is_right):
        with contextlib.suppress(KafkaException):  # It may have asked the broker that was just killed.
            return all(map(is_right, partitions(timeout=5)))
        return False

    async def holders():
        return {
            "leader": site.admin.topics(site.prefix)[site.changelog("ledger")].partitions[0].leader,
            "group coordinator": await coordinator(site, site.prefix, GROUP),
            "transaction coordinator": await coordinator(site, f"{site.prefix}.partition-0", TRANSACTION),
        }

    async with Harness(site, [], seed=3).under_load(per_second=30) as harness:
        assert {len(partition.replicas) for partition in partitions()} == {3}
        assert site.admin.config(site.input)["min.insync.replicas"] == "2"
        not_yet_lost = list(await holders())
        while not_yet_lost:
            await harness.progress()
            roles = await holders()
            node = roles[not_yet_lost[0]]
            not_yet_lost = [role for role in not_yet_lost if roles[role] != node]
            brokers[node].kill()
            await until(lambda gone=node: every_partition(lambda p: gone not in p.isrs), "new leaders", 180)
            await harness.progress()
            await harness.settled()
            await brokers[node].start()
            await until(lambda: every_partition(lambda each: len(each.isrs) == 3), "replicas in sync", 180)


async def go_through_an_outage(broker, site):
    """Kill the broker under two workers, stop one of them, and bring the broker back on another port."""
    seen = SimpleNamespace(site=site)
    later_port = free_port()
    site.address += f",{HOST}:{later_port}"
    await broker.start()
    seen.leaving = await site.worker_without_http(SAMPLES_FILE)
    await seen.leaving.says("Published")
    seen.staying = await site.start_worker().ready()
    await seen.staying.caught_up()

    broker.kill()
    await seen.staying.says("Trying again")
    seen.replies = {path: await seen.staying.get(path) for path in ("/readyz", "/healthz", "/api/summary")}
    await seen.leaving.stop()

    broker.move_to(later_port)  # No client's metadata knows it: only --broker does.
    await broker.start()
    site.admin = Administrator(broker.address)
    await site.send(work("W1"))
    await seen.staying.ready(partitions=3)
    await seen.staying.caught_up()
    return seen


@pytest.mark.slow
class TestAnOutage:
    @pytest.fixture(scope="class")
    @classmethod
    def seen(cls, tmp_path_factory):
        broker = Broker(tmp_path_factory.mktemp("kafka"))
        try:
            with contextlib.closing(Site(broker.address, tmp_path_factory.mktemp("data"))) as site:
                yield asyncio.run(go_through_an_outage(broker, site))
        finally:
            if broker.is_alive:
                broker.kill()

    def test_a_worker_is_healthy_but_not_ready(self, seen):
        assert [seen.replies[path][0] for path in ("/healthz", "/readyz")] == [200, 503]

    def test_the_summary_has_the_last_figures_and_their_age(self, seen):
        _, summary = seen.replies["/api/summary"]
        assert summary["works"] == 5
        assert summary["age_seconds"] > 5

    def test_a_worker_can_be_stopped_cleanly(self, seen):
        assert seen.leaving.popen.returncode == 0
        assert "Traceback" not in seen.leaving.log

    def test_it_is_one_line_in_the_log(self, seen):
        assert seen.staying.log.count("warning") == 1, seen.staying.log
        assert "Traceback" not in seen.staying.log

    async def test_a_worker_finds_the_broker_at_its_other_address_and_loses_nothing(self, seen):
        await seen.site.assert_holds([*SAMPLES.values(), work("W1")])


async def test_a_producer_that_kafka_forgot_and_a_spare_that_waited_as_long(own_broker, site_on):
    broker = own_broker(
        {
            "transactional.id.expiration.ms": 3000,
            "transaction.remove.expired.transaction.cleanup.interval.ms": 500,
            "connections.max.idle.ms": 3000,
        }
    )
    await broker.start()
    site = site_on(broker)
    site.partitions = 1
    active = await site.start_worker().ready(partitions=1)
    spare = await site.start_worker().ready(partitions=0)

    async def is_forgotten():
        return (await site.read_topic("__transaction_state"))[-1].value is None

    await active.ready(partitions=1)
    await until(is_forgotten, "the transactional id to expire")
    await site.send(work("W1"))
    assert (await spare.caught_up())["works"] == 1
    assert "Kafka forgot a producer" in active.log

    await until(is_forgotten, "it to expire again")
    owner, other = (active, spare) if await active.partitions() else (spare, active)
    assert await owner.stop() == 0
    await site.send(work("W2"))
    await other.caught_up()
    await site.assert_holds([work("W1"), work("W2")])


async def test_a_cluster_that_cannot_coordinate_the_group_is_reported(
    own_broker, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(supervisor, "_JOIN_SECONDS", 1)
    broker = own_broker({"offsets.topic.replication.factor": 3})
    await broker.start()
    async with real_app(broker.address, "uncoordinated", tmp_path) as app, in_background(app.serve()):
        await until(lambda: "lower their offsets.topic.replication.factor" in caplog.text, "the advice")
