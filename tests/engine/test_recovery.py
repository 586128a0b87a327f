"""Harvesters, administrators and time, at work on the topics and the group."""

import re

import confluent_kafka as kafka
import pytest

from tests.faults.harness import sabotaged
from tests.support.clients import QUIET
from tests.support.records import SAMPLES, SAMPLES_FILE, encoded, work
from tests.support.waiting import until


async def test_a_transactional_harvester_that_aborts_or_is_still_at_it(site):
    site.admin.create(site.input, site.partitions)
    harvester = kafka.Producer({"bootstrap.servers": site.address, "transactional.id": site.prefix, **QUIET})
    harvester.init_transactions(30)

    def begin(numbers):
        harvester.begin_transaction()
        for number in numbers:
            harvester.produce(site.input, encoded(work(f"W{number}")), partition=number % site.partitions)
        harvester.flush(30)

    for numbers, end in (
        (range(9), harvester.commit_transaction),
        (range(9, 18), harvester.abort_transaction),
    ):
        begin(numbers)
        end(30)
    begin(range(18, 27))
    assert "9 records: 9 new" in (await site.run_once()).out
    assert (await site.stats())["lag"] == 0

    harvester.commit_transaction(30)
    await site.run_once()
    await site.assert_holds([work(f"W{number}") for number in (*range(9), *range(18, 27))])


@pytest.mark.parametrize(
    "reset_to", [None, 0, 10**6], ids=["expired", "reset to the start", "reset past the end"]
)
async def test_the_checkpoint_outranks_the_groups_offsets(site, reset_to):
    await site.send({"value": b"not a work"}, *SAMPLES.values())
    await site.run_once()
    admin, group = site.admin.client, site.prefix
    everything = [
        kafka.TopicPartition(site.input, number, reset_to or 0) for number in range(site.partitions)
    ]
    request = [kafka.ConsumerGroupTopicPartitions(group)]

    def committed():
        offsets = admin.list_consumer_group_offsets(request)[group].result().topic_partitions
        return sum(each.offset for each in offsets if each.topic == site.input)

    await until(lambda: committed() == 6, "the offsets that lag monitors read")

    if reset_to is None:
        admin.delete_consumer_groups([group])[group].result()
    else:
        admin.alter_consumer_group_offsets([kafka.ConsumerGroupTopicPartitions(group, everything)])[
            group
        ].result()
    await site.send(work("W1"))
    assert "1 record: 1 new" in (await site.run_once()).out
    assert len(await site.dead_letters()) == 1
    await site.assert_holds([*SAMPLES.values(), work("W1")])


async def test_a_limit_that_is_lowered_under_a_running_worker(site):
    await site.worker_without_http()
    site.admin.alter(site.topic("auto_accept"), max_message_bytes=10_000, compression_type="uncompressed")
    works = [work(f"W{number}") for number in range(100)]
    await site.send(*works)
    await site.drained()
    await site.assert_holds(works)


async def test_input_that_expired_unread_is_never_skipped_in_silence(site):
    await site.run_once()
    await site.send(*({"value": encoded(work(f"W{number}")), "partition": 1} for number in range(5)))
    site.admin.expire(site.input, 1, before=3)
    loss = f"Offsets 0 to 2 of {site.input} partition 1 expired before they were read."
    assert f"{loss} Run once with --skip-expired" in (await site.run_once(status=1)).err
    assert loss in (await site.run_once("--skip-expired")).err
    assert "expired" not in (await site.run_once()).err
    await site.assert_holds([work("W3"), work("W4")])


def grow_to_four_partitions(site, topics):
    requests = [kafka.admin.NewPartitions(name, 4) for name in topics]
    for answer in site.admin.client.create_partitions(requests).values():
        answer.result()


async def test_more_partitions_in_the_input_stop_a_running_worker(site):
    worker = await site.worker_without_http(SAMPLES_FILE)
    await worker.says("Published")
    await site.drained()
    grow_to_four_partitions(site, [site.input])
    assert await worker.exit_status() == 1
    assert re.search("partitions.*Starting anew", worker.log.splitlines()[-1])
    assert (await site.stats())["works"] == 5


async def test_more_partitions_in_every_topic_stop_the_next_worker(site):
    await site.run_once(SAMPLES_FILE)
    grow_to_four_partitions(site, site.admin.topics(site.prefix))
    result = await site.run_once(SAMPLES_FILE, status=1)
    assert re.search("partitions.*Starting anew", result.err.splitlines()[-1])
    assert (await site.stats())["works"] == 5


@pytest.mark.parametrize("suffix", ["works", "works.review", "changelog.ledger", "changelog.totals"])
async def test_a_topic_that_was_made_anew_stops_the_worker(site, suffix):
    await site.run_once(SAMPLES_FILE)
    await site.admin_deletes(f"{site.prefix}.{suffix}")
    await site.send(*(work(f"W{number}") for number in range(30)))  # Past the old input's offsets.
    last_line = (await site.run_once(status=1)).err.splitlines()[-1]
    assert last_line.startswith(f"{site.prefix}.{suffix} was")
    assert "Starting anew" in last_line


async def test_starting_anew_counts_the_input_again(site):
    await site.run_once(SAMPLES_FILE)
    await site.admin_deletes(*site.admin.topics(site.prefix).keys() - {site.input})
    assert "5 new" in (await site.run_once()).out
    await site.assert_holds(list(SAMPLES.values()))


async def test_the_dead_letter_topic_may_be_made_anew(site):
    await site.run_once(SAMPLES_FILE)
    await site.admin_deletes(site.topic("dead_letter"))
    await site.send({"value": b"?"})
    await site.run_once()
    assert len(await site.dead_letters()) == 1


async def test_a_newer_stored_format_is_left_untouched(site):
    await site.run_once(SAMPLES_FILE)
    newer = [{"key": "checkpoint", "value": b'{"format":3}', "partition": number} for number in range(3)]
    await site.send_to(site.changelog("totals"), *newer)
    for command in (("run", "--once", "--web-port", 0), ("stats",)):
        assert (
            "stored in format 3, and this release reads up to format 2. Upgrade"
            in (await site.command(*command, status=1)).err
        )
    assert (await site.checkpoints()).count({"format": 3}) == 3


async def test_a_bug_stops_its_partition_loudly_and_loses_nothing(site):
    worker = await site.start_worker(program=sabotaged("with_a_bug")).ready()
    works = [work("W0", title="This trips the bug"), *(work(f"W{number}") for number in range(1, 30))]
    await site.send(*works, partitioner="murmur2")
    await worker.says("A bug in metacan-stream stopped partition")
    await worker.says("ZeroDivisionError: division by zero")
    for route in ("/healthz", "/readyz"):
        status, body = await worker.get(route)
        assert (status, f"{site.input} offset 0" in body["error"]) == (503, True)

    async def others_go_on():
        return 10 < (await worker.get("/api/summary"))[1]["works"] < 30

    await until(others_go_on, "the other partitions")
    await worker.stop()
    await site.run_once(program=sabotaged("with_a_bug"), status=1)
    await site.run_once()
    assert await site.dead_letters() == []
    await site.assert_holds(works)


async def test_a_bug_in_the_engine_is_not_taken_for_an_outage(site):
    said = (await site.run_once(program=sabotaged("with_a_bug_in_the_engine"), status=1)).err
    assert "Traceback" in said
    assert said.splitlines()[-1].startswith("Stopped by a bug, which recurred: KeyError('no such key')")


@pytest.mark.parametrize("suffix", ["works.insufficient-payload", "policy"])
async def test_a_topic_that_is_deleted_under_a_worker_stops_it(site, suffix):
    worker = await site.worker_without_http()
    await site.admin_deletes(f"{site.prefix}.{suffix}")
    assert await worker.exit_status() == 1
    assert worker.log.splitlines()[-1].startswith(f"{site.prefix}.{suffix} was deleted.")
