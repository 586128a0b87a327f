"""Re-sent records, revisions, withdrawals and stale versions, as a consumer of the topics sees them."""

import json
import time
from unittest.mock import ANY

from tests.support.monitoring import scrape
from tests.support.records import GENRE_DIFFERS, encoded, work


def story(feeds):
    """Every message on the routes, in the order in which a reader of all three would apply them."""
    events = [
        (
            int(message.header("metacan.revision")),
            message.value is not None,
            route,
            message.header("metacan.moved-to"),
        )
        for route, feed in feeds.items()
        for message in feed
    ]
    return [(revision, route, moved_to) for revision, _, route, moved_to in sorted(events)]


async def test_the_life_of_one_work(site):
    accepted, disputed = work("W1"), work("W1", like=GENRE_DIFFERS)
    cited = disputed | {"cited_by": 31}
    trace = [("traceparent", b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")]
    await site.send(
        accepted,
        {"key": "W1", "value": b"\xef\xbb\xbf" + encoded(accepted) + b"\n"},
        {"key": "W1", "value": encoded(disputed), "headers": trace},
        cited,
        {"key": "W1", "value": encoded(cited | {"year": "soon"})},
    )
    assert "5 records: 1 new, 1 known, 2 revised, 1 refused" in (await site.run_once()).out
    feeds = await site.assert_holds([cited])
    first_on_review = feeds["review"][0]
    assert first_on_review.headers == [
        *trace,
        ("metacan.harvest", ANY),
        ("metacan.revision", b"2"),
        ("metacan.since", ANY),
        ("metacan.change", b"relabelled"),
        ("metacan.titles", ANY),
    ]
    assert first_on_review.value.startswith(encoded(disputed)[:-1])
    triages = [json.loads(message.value)["triage"] for message in feeds["review"]]
    assert [(t["revision"], t["previous_route"]) for t in triages] == [(2, "auto_accept"), (3, "review")]

    await site.send({"key": "W1", "value": None}, {"key": "W1", "value": None})
    assert "1 known, 0 revised, 1 withdrawn" in (await site.run_once()).out
    await site.assert_holds([])

    await site.send(cited)
    await site.run_once()
    assert story(await site.assert_holds([cited])) == [
        (1, "auto_accept", None),
        (2, "auto_accept", "review"),
        (2, "review", None),
        (3, "review", None),
        (4, "review", "withdrawn"),
        (5, "review", None),
    ]


async def test_every_spelling_and_key_of_an_id_is_the_same_work(site):
    worker = await site.start_worker().ready()
    for partition, (spelling, key) in enumerate(
        [("w7", "other"), ("https://openalex.org/W7", None), ("W7", b"\xff")]
    ):
        await site.send({"key": key, "value": encoded(work(spelling)), "partition": partition})
        assert (await worker.caught_up())["works"] == 1
    await site.send({"key": "https://openalex.org/w7", "value": None})
    await worker.caught_up()
    feed = (await site.assert_holds([]))["auto_accept"]
    assert [(message.key, message.header("metacan.revision")) for message in feed] == [
        (b"W7", n) for n in "1234"
    ]


async def test_which_version_is_newer(site):
    # Before Kafka 4, a broker took any timestamp.
    site.admin.create(site.input, site.partitions, retention_ms=-1, message_timestamp_after_max_ms=2**62)
    worker, now = await site.start_worker().ready(), int(time.time() * 1000) - 10_000

    async def send(record, partition, later_ms, work_id="W1"):
        value = record and encoded(record)
        await site.send({"key": work_id, "value": value, "partition": partition, "timestamp": now + later_ms})
        summary = await worker.caught_up()
        _, venues = await worker.get("/api/venues")
        return [row["name"] for row in venues["rows"]], summary["stale"]

    assert await send(work("W1", venue="first"), 0, 100) == (["first"], 0)
    assert await send(work("W1", venue="older clock"), 1, 99) == (["first"], 1)
    assert await send(work("W1", venue="later offset"), 0, 50) == (["later offset"], 1)
    assert await send(work("W1", venue="tie"), 2, 50) == (["tie"], 1)
    assert await send(None, 1, 49) == (["tie"], 2)
    assert await send(None, 1, 200) == ([], 2)
    assert await send(work("W1", venue="before its withdrawal"), 0, 150) == ([], 3)
    assert await send(None, 0, 300, "W2") == ([], 3)
    assert await send(work("W2", venue="withdrawn before it came"), 1, 250, "W2") == ([], 4)
    assert await send(work("W3", venue="next year"), 0, 365 * 86_400_000, "W3") == (["next year"], 4)
    assert await send(work("W3", venue="today"), 1, 0, "W3") == (["today"], 4)

    metrics = scrape(worker)
    for cause in ("same_millisecond", "clock_ahead"):
        assert f'unordered_total{{cause="{cause}",prefix="{site.prefix}"}} 1.0' in metrics
    told = " ".join((await site.command("stats")).out.split())
    assert "2 versions replaced another that may have been newer" in told
    assert "Key every message by its id." in told


async def test_two_harvesters_with_different_partitioners(site):
    worker, now = await site.start_worker().ready(), int(time.time() * 1000) - 10_000
    ids = [f"W{number}" for number in range(200)]

    def message(number, round_number):
        withdrawn = (number + round_number) % 5 == 0
        record = None if withdrawn else work(ids[number], venue=f"Round {round_number}", like=GENRE_DIFFERS)
        return record, {
            "key": ids[number],
            "value": record and encoded(record),
            "timestamp": now + round_number,
        }

    # Each sends its own versions in order, but Java's arrive before librdkafka's older ones.
    for partitioner, rounds in (("murmur2_random", (2, 4)), ("consistent_random", (1, 3))):
        await site.send(*(message(n, r)[1] for r in rounds for n in range(200)), partitioner=partitioner)
    await worker.caught_up()

    def shares_a_partition(work_id):
        return len({m.partition for m in inputs if m.key == work_id.encode()}) == 1

    inputs = await site.read_input()
    # Where both partitioners agree, the later offset wins whatever its clock says.
    newest = [message(n, 3 if shares_a_partition(ids[n]) else 4)[0] for n in range(200)]
    assert 20 < sum(map(shares_a_partition, ids)) < 120
    await site.assert_holds([record for record in newest if record])
