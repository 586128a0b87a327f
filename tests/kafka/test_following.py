"""The one reader of compacted topics, against a broker that deletes and trims them."""

import asyncio

import pytest

from stream_app.clock import Clock
from stream_app.errors import Failure, Unavailable
from stream_app.kafka import following
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.following import Follower, LatestValues, latest_records, table_rows
from tests.support import compaction
from tests.support.waiting import until


class SetClock(Clock):
    at = 1_800_000_000.0

    def seconds(self):
        return self.at


@pytest.fixture
async def cluster(site):
    async with connect(Connection((site.address,)), SetClock()) as connected:
        yield connected


@pytest.fixture
def topic(site):
    site.admin.create(name := f"{site.prefix}.values", 3, cleanup_policy="compact,delete")
    return name


async def put(site, topic, **values):
    messages = ({"key": key, "value": value} for key, value in values.items())
    await site.send_to(topic, *messages, partitioner="murmur2_random")


async def trim(site, cluster, topic):
    partitions = (await cluster.topics([topic]))[topic].all_partitions
    await cluster.trim(await cluster.written_ends(partitions))


async def test_the_last_value_counts_and_a_tombstone_or_a_foreign_value_removes_its_key(site, cluster, topic):
    values = LatestValues(topic, int)
    await put(site, topic, a="1", b="2", c="3")
    assert await values.refresh(cluster) == {"a": 1, "b": 2, "c": 3}
    await put(site, topic, a="4", b=None, c="not a number")
    assert await values.refresh(cluster) == {"a": 4}


async def test_a_key_that_is_added_later_gets_its_earlier_value(site, cluster, topic):
    await put(site, topic, **{f"k{number}": str(number) for number in range(9)})
    values = LatestValues(topic, int, keys=())
    assert await values.refresh(cluster) == {}
    for number in range(9):
        values.add_keys([f"k{number}"])
        assert await values.refresh(cluster) == {f"k{each}": each for each in range(number + 1)}


async def test_a_topic_that_is_made_again_is_read_anew(site, cluster, topic):
    values = LatestValues(topic, int)
    await put(site, topic, a="1")
    await values.refresh(cluster)
    await site.admin_deletes(topic)
    assert await values.refresh(cluster) == {}
    site.admin.create(topic, 2)
    await put(site, topic, b="2")
    assert await values.refresh(cluster) == {"b": 2}


async def test_a_topic_that_is_trimmed_past_the_reader_is_read_anew(site, cluster, topic):
    values = LatestValues(topic, int)
    await put(site, topic, a="1")
    await values.refresh(cluster)
    await put(site, topic, a="2", b="2")
    await trim(site, cluster, topic)
    await put(site, topic, c="3")
    assert await values.refresh(cluster) == {"c": 3}


async def test_a_trimmed_changelog_is_refused(site, cluster, topic):
    await put(site, topic, a="1")
    assert await table_rows(cluster, topic) == {"a": b"1"}
    await trim(site, cluster, topic)
    with pytest.raises(Failure, match="deleted the oldest messages"):
        await table_rows(cluster, topic)


@pytest.mark.parametrize(("hours", "expected"), [(23, []), (25, [b"a"])])
async def test_it_starts_over_once_a_tombstone_may_have_come_and_gone(site, cluster, topic, hours, expected):
    follower = Follower(topic)
    await put(site, topic, a="1")
    assert [each.key async for each in follower.read(cluster)] == [b"a"]
    cluster.clock.at += hours * 3600
    assert [each.key async for each in follower.read(cluster)] == expected


@pytest.mark.parametrize(("short_seconds", "expected"), [(60, [b"1"]), (0, [b"1", b"2"])])
async def test_a_long_pass_is_followed_by_another(site, cluster, topic, monkeypatch, short_seconds, expected):
    monkeypatch.setattr(following, "_SHORT_PASS_SECONDS", short_seconds)
    await put(site, topic, a="1")
    found = []
    async for record in Follower(topic).read(cluster):
        found.append(record.value)
        if record.value == b"1":
            await put(site, topic, a="2")
    assert found == expected


async def test_it_can_wait_for_the_records_behind_an_open_transaction(site, cluster, topic):
    async def read(**options):
        return [each.key async for each in Follower(topic).read(cluster, **options)]

    producer = await asyncio.to_thread(compaction.transactional, site.address, site.prefix)
    compaction.write(producer, [(topic, b"aborted", b"1")])
    await site.send_to(topic, {"key": "behind", "value": "2", "partition": 0})
    waiting = asyncio.create_task(read(wait_for_transactions=True))
    assert await read() == []
    assert not waiting.done()
    await asyncio.to_thread(producer.abort_transaction, 60)
    await until(waiting.done, "the read")
    assert waiting.result() == [b"behind"]


async def test_the_latest_records_are_found_without_holding_the_keys(site, cluster, topic):
    await put(site, topic, **{f"k{number}": "old" for number in range(9)})
    await put(site, topic, k1="new", k2=None)
    known = (await cluster.topics([topic]))[topic]
    found = [(each.key.decode(), each.value) async for each in latest_records(cluster, known)]
    assert sorted(found) == [(f"k{n}", b"new" if n == 1 else b"old") for n in range(9) if n != 2]


async def test_a_transaction_that_stays_open_is_an_outage_and_no_lasting_failure(
    site, cluster, topic, monkeypatch
):
    monkeypatch.setattr("stream_app.kafka.reading._TRANSACTION_SECONDS", 0)
    producer = await asyncio.to_thread(compaction.transactional, site.address, site.prefix)
    compaction.write(producer, [(topic, b"open", b"1")])
    with pytest.raises(Unavailable, match="has been open"):
        await anext(Follower(topic).read(cluster, wait_for_transactions=True))


async def test_the_latest_records_of_a_topic_that_has_vanished_are_an_error(
    site, cluster, topic, monkeypatch
):
    known = (await cluster.topics([topic]))[topic]
    await site.admin_deletes(topic)
    monkeypatch.setattr("stream_app.kafka.cluster.ANSWER_SECONDS", 1)
    with pytest.raises(Failure):
        await anext(latest_records(cluster, known))
