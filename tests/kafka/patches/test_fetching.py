import contextlib
import gc
import weakref

from aiokafka import TopicPartition

from stream_app.kafka import clients
from stream_app.kafka.connection import Connection
from stream_app.kafka.patches.fetching import PromptFetcher, get_records
from stream_app.kafka.reading import read_between
from stream_app.messages import KafkaRecord
from tests.support.compaction import EAGER, empty_batches, transactional, write
from tests.support.waiting import until


@contextlib.asynccontextmanager
async def consumer_of(site, *numbers):
    partitions = [TopicPartition(site.input, number) for number in numbers]
    async with clients.consumer(Connection((site.address,))) as consumer:
        consumer.assign(partitions)
        for tp in partitions:
            consumer.seek(tp, 0)
        yield consumer, *partitions


async def test_a_consumer_returns_light_records(site):
    await site.send({"key": b"k", "value": b"v", "headers": [("h", b"x")], "partition": 0, "timestamp": 5000})
    async with consumer_of(site, 0) as (consumer, tp):
        record = await consumer.getone()
    assert record == KafkaRecord(*tp, 0, 5000, b"k", b"v", [("h", b"x")])


async def test_one_call_returns_about_a_mebibyte(site):
    in_one_fetch = {"compression.type": "zstd", "linger.ms": 60_000}
    await site.send(*({"value": bytes(2**18), "partition": 0} for _ in range(12)), **in_one_fetch)
    async with consumer_of(site, 0) as (consumer, tp):
        calls = [(await get_records(consumer, [tp], 60_000, 1000))[tp] for _ in range(3)]
    assert [[record.offset for record in call] for call in calls] == [
        [0, 1, 2, 3],
        [4, 5, 6, 7],
        [8, 9, 10, 11],
    ]


async def test_a_half_read_fetch_is_freed_at_once(site):
    await site.send(*({"value": b"v", "partition": 0} for _ in range(3)), **{"linger.ms": 60_000})
    async with consumer_of(site, 0) as (consumer, tp):
        await get_records(consumer, [tp], 60_000, 1)
        fetch = weakref.ref(consumer._fetcher._records[tp]._partition_records)
        gc.disable()
        try:
            consumer.seek(tp, 3)
            assert fetch() is None
        finally:
            gc.enable()


async def test_a_fetch_waits_briefly_only_while_a_partition_is_left_out(site):
    site.admin.create(site.input, 2)
    async with consumer_of(site, 0, 1) as (consumer, _, second):
        fetcher = PromptFetcher(consumer)

        def waits_briefly():
            fetcher.pause([second])
            return consumer._fetcher._fetch_max_wait_ms == 10

        await until(waits_briefly, "a short wait while the partition is paused", 10)
        consumer.resume(second)
        await until(lambda: consumer._fetcher._fetch_max_wait_ms == 500, "a long wait again", 10)


async def test_a_marker_that_compaction_emptied_is_read_past(site, broker):
    topic, tp = site.input, TopicPartition(site.input, 0)
    site.admin.create(topic, 1, **EAGER)
    await site.send({"key": "first", "value": "kept"})
    write(transactional(site.address, site.prefix), [(topic, "fenced", "lost")])
    successor = transactional(site.address, site.prefix)

    async def has_both_kinds():
        await site.send({"key": "filler", "value": "kept"})  # Only a write closes a segment.
        return {*empty_batches(broker, topic)} == {"marker", "data"}

    await until(has_both_kinds, "the log cleaner")
    site.admin.alter(topic, min_compaction_lag_ms=10**9, max_compaction_lag_ms=10**9)
    # The emptied marker's producer goes on, so a reader must still tell its aborts from its commits.
    for key, ending in (("aborted", successor.abort_transaction), ("last", successor.commit_transaction)):
        write(successor, [(topic, key, key)])
        ending(60)
    await site.send({"key": "filler", "value": "kept"})

    async def keys_between(start, end):
        records = read_between(Connection((site.address,)), {tp: start}, {tp: end})
        return [record.key async for record in records if record.key != b"filler"]

    end = site.admin.offsets(topic, 1, "latest")[0]
    assert await keys_between(0, end) == [b"first", b"last"]
    # Offset 1 was the fenced record and 2 its marker. A read may also begin or end there.
    assert [await keys_between(0, 2), await keys_between(0, 3)] == [[b"first"]] * 2
    assert [await keys_between(1, 3), await keys_between(2, end)] == [[], [b"last"]]
