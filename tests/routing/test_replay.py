import time

from tests.support.records import encoded, work
from tests.support.waiting import until


def long_work(work_id, **fields):
    return work(work_id, abstract="x" * 30_000, **fields)


async def test_replay_after_a_raised_limit(site):
    accepted = site.topic("auto_accept")
    site.admin.create(accepted, site.partitions, cleanup_policy="compact", max_message_bytes=20_000)
    now = int(time.time() * 1000)

    def at(record, partition, work_id=None):
        return {
            "key": work_id or record["id"],
            "value": record and encoded(record),
            "partition": partition,
            "timestamp": now,
        }

    await site.send(
        at(long_work("W1"), 0),
        *(at(long_work("W2", year=year), 0) for year in (2001, 2002)),
        *(at(record, 0) for record in (work("W3"), long_work("W3"))),
        *(at(record, 0) for record in (long_work("W4"), work("W4", abstract=None))),
        *(at(record, 0) for record in (long_work("W7"), work("W7", year=2007))),  # It is due the abstract.
        *(at(record, 0, "W5") for record in (long_work("W5"), None)),
        at(long_work("W6"), 0),
        {"value": b"never valid"},
        # Newer than the long version, and refused for good, so it must not hide that one.
        at({"id": "W3"}, 0) | {"headers": [("metacan.partial", b"blind.jsonl:1")]},
    )
    await site.run_once()
    await site.send(
        at(work("W6", abstract=None), 1)
    )  # The same clock on another partition, and a later arrival.
    await site.run_once()
    first = await site.command("replay")
    assert first.err.endswith(
        "7 still refused; 3 already replayed, or older than what is held.\nNothing was sent.\n"
    )

    site.admin.alter(accepted, max_message_bytes=100_000)
    await until(lambda: site.admin.config(accepted)["max.message.bytes"] == "100000", "the new limit")
    dry = await site.command("replay", "--dry-run")
    assert sorted(line.split("\t")[0] for line in dry.out.splitlines()) == ["W1", "W2", "W3", "W7"]
    assert "0 records" in (await site.run_once()).out

    for _ in range(2):  # Both before any worker has seen the first.
        assert (await site.command("replay")).out == dry.out
    assert "8 records: 2 new, 3 known, 2 revised, 1 stale, 0 refused" in (await site.run_once()).out
    expected = [long_work("W1"), long_work("W2", year=2002), long_work("W3"), long_work("W7", year=2007)]
    expected += [work("W4", abstract=None), work("W6", abstract=None)]
    feeds, stats = await site.assert_holds(expected), await site.stats()

    assert (await site.command("replay")).err.endswith("Nothing was sent.\n")
    await site.run_once()
    assert (await site.assert_holds(expected), await site.stats()) == (feeds, stats)


async def test_a_version_that_arrives_after_the_replay_was_sent_still_wins(site):
    site.partitions = 2
    await site.run_once()
    now = int(time.time() * 1000)
    # As a stricter release would have left it.
    cause = {
        "code": "invalid_field",
        "message": "year: no",
        "topic": site.input,
        "partition": 0,
        "offset": 0,
        "timestamp": now,
    }
    headers = [(f"metacan.error.{name}", str(value)) for name, value in cause.items()]
    await site.send_to(
        site.topic("dead_letter"), {"value": encoded(work("W1", year=1999)), "headers": headers}
    )
    assert "Sent 1" in (await site.command("replay")).err
    await site.send({"value": encoded(work("W1")), "partition": 1, "timestamp": now})
    await site.run_once()
    await site.assert_holds([work("W1")])


async def test_a_letter_without_its_value_is_read_from_the_input(site):
    for destination, policy in (("dead_letter", "delete"), ("auto_accept", "compact")):
        site.admin.create(
            site.topic(destination), site.partitions, cleanup_policy=policy, max_message_bytes=20_000
        )
    records = [long_work("W1"), long_work("W2"), work("W1")]
    await site.send(
        *({"key": each["id"], "value": encoded(each), "partition": 0} for each in (records[2], *records[:2]))
    )
    await site.run_once()
    site.admin.expire(site.input, 0, before=2)
    site.admin.alter(site.topic("auto_accept"), max_message_bytes=100_000)
    await until(
        lambda: site.admin.config(site.topic("auto_accept"))["max.message.bytes"] == "100000", "the new limit"
    )
    assert "1 now valid; 1 cut short, and expired from the input" in (await site.command("replay")).err
    await site.run_once()
    await site.assert_holds([work("W1"), long_work("W2")])
