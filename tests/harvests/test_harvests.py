"""Harvests as a harvester meets them: sent again, tried first, complete, undone, and backed up."""

import asyncio
import contextlib
import hashlib
import math
import os
import signal
import time

import pytest

from stream_app.files.scratch import scratch_database
from stream_app.harvests.reader import Harvests
from stream_app.harvests.rehearsal import rehearse
from stream_app.harvests.undo import Undo, undo_name
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.writing import publisher
from stream_app.messages import Message, partition_of
from stream_app.routing.stamps import LOWEST_STAMP, stamped
from stream_app.topology import WORKS, Topology
from tests.support import commands
from tests.support.records import GENRE_DIFFERS, encoded, work
from tests.support.shapes import csv_row, table
from tests.support.site import Site
from tests.support.waiting import until

NOTICE = {"nature": "Retraction", "reason": "Fraud", "date": "2020", "openalex_flagged": True}
DISPUTED = {"genre_gemma": "review", "genre_candidate": "review", "genre_consensus": None}


def save(path, *records):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(encoded(record) + b"\n" for record in records))
    return path


def without(record, *members):
    return {name: value for name, value in record.items() if name not in members}


def counts(row):
    return {name: value for name, value in without(row, "name", "first", "last").items() if value}


async def send(site, harvest, *changes):
    """Each change is a record, or the id of a work to withdraw."""
    headers = [("metacan.harvest", harvest.encode())]
    pairs = ((each, None) if isinstance(each, str) else (each["id"], encoded(each)) for each in changes)
    messages = ({"key": key, "value": value, "headers": headers} for key, value in pairs)
    await site.send(*messages, partitioner="murmur2_random")


async def harvests(site, *arguments, **options):
    return await asyncio.to_thread(commands.run, "harvests", *arguments, *site.flags, **options)


async def report(site, name):
    [row] = (await harvests(site, "show", name, "--format", "jsonl")).lines()
    return row


@contextlib.asynccontextmanager
async def planned_undo(site, name, batches=math.inf):
    """Yields the undo once it is planned, and sends some `batches` of it after the block."""
    await site.drained()
    async with connect(Connection((site.address,))) as cluster:
        with scratch_database() as database:
            rehearsal = await rehearse(cluster, Topology(site.prefix), database, print, with_history=True)
            job = Undo(rehearsal, name)
            await job.plan(print)
            yield job
            async with publisher(cluster.connection, rehearsal.deployment.topic(WORKS)) as sender:
                async for batch in job.messages(print):
                    if (batches := batches - 1) >= 0:
                        await sender.publish(batch)


async def undo(site, name):
    async with planned_undo(site, name) as job:
        pass
    await site.drained()
    return job.findings


async def test_a_folder_is_harvested_night_after_night_and_then_restored(site, broker, tmp_path):
    first = [work("W1", retraction=NOTICE), work("W2"), work("W3"), work("W4")]
    old = save(tmp_path / "in" / "old.jsonl", *first)
    out = (await site.run_once(old.parent, "--harvest", "monday")).out
    assert "Harvest monday: 4 messages" in out.partition("Try next")[2]
    await site.command("withdraw", "W3", "W9", "--harvest", "cleaning")

    # The withdrawals are still waiting, and the export has no retractions.
    old.rename(old.with_name("renamed-to-come-last.jsonl"))
    second = [first[0], work("W2", prediction=DISPUTED), work("W5"), work("W6", year="soon")]
    (export := old.with_name("export.csv")).write_text(table([*map(csv_row, second)]))
    tuesday = (old.parent, "--harvest", "tuesday", "--complete")
    sent = len(await site.read_input())
    [tried] = (await site.command("publish", *tuesday, "--dry-run", "--format", "jsonl", status=1)).lines()
    assert len(await site.read_input()) == sent
    said = (await site.run_once(*tuesday, status=1)).err
    assert f"Passed over {old.parent}/renamed-to-come-last.jsonl, which harvest monday took" in said
    assert "list 2 works that no route has, because of a refusal or a withdrawal: W3, W6." in said
    assert counts(tried) == counts(await report(site, "tuesday"))
    assert counts(tried) == {
        "messages": 4,
        "new": 1,
        "revised": 2,
        "refused": 1,
        "relabelled": 1,
        "moved": 1,
        "changes": {"genre": 1},
        "moves": {"auto_accept": {"review": 1}},
        "refusals": {"invalid_field": 1},
        "files": [
            {"name": str(export), "sha256": hashlib.sha256(export.read_bytes()).hexdigest(), "records": 4}
        ],
    }
    listed = (await harvests(site, "list", "--format", "jsonl")).lines()
    assert [row["name"] for row in listed] == ["tuesday", "cleaning", "monday"]
    assert counts(listed[1]) == {"messages": 2, "withdrawn": 1, "unchanged": 1}
    on_a_narrow_terminal = (await harvests(site, "list", env={"COLUMNS": "40"})).out.splitlines()
    assert [line.split()[0] for line in on_a_narrow_terminal[2:]] == ["tuesday", "cleaning", "monday"]

    await site.command("publish", save(tmp_path / "late", work("W7")), "--harvest", "waiting")
    listed = (await harvests(site, "list", "--format", "jsonl")).lines()
    await site.command("backup", tmp_path / "backup")
    copy = Site(broker.address, tmp_path / "copy")
    try:
        await copy.command("restore", tmp_path / "backup", "--partitions", 1)
        assert (await harvests(copy, "list", "--format", "jsonl")).lines() == listed
        for name in ("tuesday", "waiting"):
            assert "before the restore" in (await harvests(copy, "undo", name, status=1)).err
        assert "Published 0 records" in (await copy.command("publish", old.parent)).err
        again = await copy.command("publish", export, "--again", "--dry-run", "--format", "jsonl", status=1)
        assert again.lines()[0]["unchanged"] == 3
    finally:
        copy.admin.delete(*copy.admin.topics(copy.prefix))


async def test_a_killed_command_has_taken_only_the_files_that_it_finished(site, background, tmp_path):
    done, unread = save(tmp_path / "a", work("W1")), save(tmp_path / "c", work("W2"))
    os.mkfifo(pipe := tmp_path / "b")
    stuck = background("publish", done, pipe, unread, *site.flags, "--partitions", 1)
    log = site.topic("harvests")

    async def has_noted_one():
        return log in site.admin.topics(site.prefix) and await site.read_topic(log)

    await until(has_noted_one, lambda: stuck.log)
    await stuck.stop(signal.SIGKILL)
    await asyncio.gather(*(site.command("publish", done, unread) for _ in range(2)))
    keys = [message.key for message in await site.read_input()]
    assert keys in ([b"W1", b"W2"], [b"W1", b"W2", b"W2"])


async def test_a_complete_harvest_spares_what_came_since_and_asks_before_a_large_loss(
    site, background, tmp_path
):
    few = [work(f"W{number}") for number in range(4)]
    await send(site, "first", *few, *({"id": f"W9{number}"} for number in range(1001)))
    await site.worker_without_http()
    listed = save(tmp_path / "listed", few[0])
    asked = await site.command("publish", listed, "--complete", status=1)
    assert "withdraw 1,004 works, and the routes hold 1,005. If you mean that, add --yes." in asked.err
    (cut := tmp_path / "cut").write_bytes(encoded(few[1])[:100])
    assert (
        "no id can be read"
        in (await site.command("publish", listed, cut, "--complete", "--yes", status=1)).err
    )

    os.mkfifo(pipe := tmp_path / "pipe")
    complete = background("publish", listed, pipe, "--complete", "--yes", "--harvest", "all", *site.flags)
    with await asyncio.to_thread(pipe.open, "wb") as feed:
        late = {"key": "W7", "value": encoded(work("W7")), "timestamp": 1}
        await site.send(late, few[2])
        feed.write(encoded(few[1]))
    assert await complete.exit_status() == 0
    assert "Spared 2 unlisted works" in complete.log
    await site.drained()
    await site.assert_holds([*few[:3], work("W7")])
    assert counts(await report(site, "all")) == {"messages": 1003, "unchanged": 1, "withdrawn": 1002}


async def test_an_undo_puts_back_whole_versions_and_leaves_alone_what_changed_since(site):
    good = [without(work(f"W{n}"), "screen") for n in range(7)]
    good[1] |= {"retraction": NOTICE, "abstract": "Text"}
    await send(site, "good", *good, work("W8"), "W8")
    row = without(good[1], "retraction", "abstract") | {"cited_by": 99}
    await send(site, "export", row)
    good[1] |= row
    junk = {"screen": {"n_in": 3}, "retraction": None, "abstract": "Junk", "year": 1}
    bad = [good[n] | junk for n in (0, 1, 3, 4, 5)]
    await send(site, "bad", *bad, bad[0] | {"year": 2}, "W2", good[6], work("W8"), work("W9"), "W10")
    later = good[3] | junk | {"year": 3}
    await send(site, "later", later, bad[3] | {"year": 4}, bad[3], bad[4])  # W4 changes twice, W5 not at all.

    await site.run_once()
    [tried] = (await harvests(site, "undo", "bad", "--dry-run", "--format", "jsonl")).lines()
    result = await harvests(site, "undo", "bad")
    assert "Put back 6 works. Left alone 2 works that changed since." in result.out
    await site.assert_holds([*good[:3], later, bad[3], *good[5:]])
    assert counts(tried) == counts(await report(site, "undo-bad"))
    assert (tried["new"], tried["revised"], tried["withdrawn"]) == (1, 3, 2)

    await site.worker_without_http()
    assert "Put back 0 works. Left alone 2 works" in (await harvests(site, "undo", "bad")).out
    assert "Did you mean bad?" in (await harvests(site, "undo", "bat", status=1)).err
    site.admin.expire(site.input, partition_of(b"W0", site.partitions), before=1)
    assert "Kafka has deleted the oldest messages" in (await harvests(site, "undo", "later", status=1)).err


async def test_undos_can_be_stacked_undone_and_overtaken(site):
    await site.worker_without_http()
    first, second, third = ([work(f"W{n}", year=year) for n in (1, 2)] for year in (1, 2, 3))
    for name, versions in (("first", first), ("second", second), ("third", third)):
        await send(site, name, *versions)
    assert (await undo(site, "second")).changed_since == 2
    await undo(site, "third")
    await undo(site, "second")
    await site.assert_holds(first)
    await undo(site, "undo-second")
    await site.assert_holds(second)

    # One change arrives before the undo's message, and one that was sent before it arrives after it.
    newer = [work(f"W{n}", like=GENRE_DIFFERS) for n in (1, 2)]
    async with planned_undo(site, "second"):
        await send(site, "meanwhile", newer[0])
        sent_at = int(time.time() * 1000)
    await site.drained()
    elsewhere = (partition_of(b"W2", site.partitions) + 1) % site.partitions
    await site.send({"value": encoded(newer[1]), "partition": elsewhere, "timestamp": sent_at})
    await site.drained()
    await site.assert_holds(newer)

    # The version from before the harvest was overtaken by it, and never reached a route.
    await send(site, "hasty", work("W3", year=2))
    await site.drained()
    elsewhere = (partition_of(b"W3", site.partitions) + 1) % site.partitions
    await site.send({"value": encoded(work("W3", year=1)), "partition": elsewhere, "timestamp": sent_at})
    await undo(site, "hasty")
    await site.assert_holds([*newer, work("W3", year=1)])
    async with connect(Connection((site.address,))) as cluster:
        found = await Harvests(Topology(site.prefix)).refresh(cluster)
    assert found.report("undo-second").stale == 1


async def test_an_undo_finds_the_version_from_before_after_starting_anew(site):
    """Workers then meet each work's messages partition by partition: its own first, and the others later."""
    full = [work(f"W{n}", retraction=NOTICE, screen=None) for n in (1, 2)]
    rows = [without(each, "retraction") | {"year": 1} for each in full]

    async def send_elsewhere(harvest, record):
        partition = (partition_of(record["id"].encode(), site.partitions) + 1) % site.partitions
        headers = [("metacan.harvest", harvest.encode())]
        await site.send({"value": encoded(record), "partition": partition, "headers": headers})

    for record in full:
        await send_elsewhere("full", record)
    await send_elsewhere("junk", full[0] | {"retraction": None})
    await site.run_once()
    await harvests(site, "undo", "junk")
    await send(site, "rows", rows[1])
    await send(site, "bad", *(each | {"year": 2} for each in rows))

    kept = (site.input, f"{site.prefix}.policy", f"{site.prefix}.verdicts")
    await site.admin_deletes(*site.admin.topics(site.prefix).keys() - kept)
    await site.worker_without_http()
    await site.drained()
    await site.assert_holds([each | {"year": 2} for each in full])
    await undo(site, "bad")
    await site.assert_holds([full[0], rows[1] | {"retraction": NOTICE}])


async def test_an_undo_that_stops_midway_is_finished_by_a_second_run(site):
    good = [{"id": f"W{number}", "year": 1} for number in range(600)]
    await send(site, "good", *good)
    await send(site, "bad", *(each | {"year": 2} for each in good))
    await site.run_once()
    async with planned_undo(site, "bad", batches=1):
        pass
    assert "Put back 100 works. An earlier run had put back 500" in (await harvests(site, "undo", "bad")).out
    await site.assert_holds(good)


async def test_an_upgraded_deployment_asks_before_it_takes_a_file_that_it_may_have_had(site, tmp_path):
    old = save(tmp_path / "in" / "old", work("W1", year=1), work("W2"))
    await send(site, "unremembered", work("W1", year=1), work("W2"), work("W1", year=2), "W2")
    await site.run_once()
    in_no_harvest = stamped(Message(None, encoded(work("W3"))), LOWEST_STAMP)
    owner = partition_of(b"W3", site.partitions)
    await site.send_to(
        site.topic("forwarding"),
        {"value": in_no_harvest.value, "headers": in_no_harvest.headers, "partition": owner},
    )
    await site.worker_without_http()
    await site.drained()

    said = (await site.command("publish", old.parent, status=1)).err
    assert f"2 records in {old} may undo newer changes" in said
    new = save(tmp_path / "new", work("W1", year=3))
    assert "--mark-taken" in (await site.command("publish", new)).err
    site.admin.expire(site.input, partition_of(b"W1", site.partitions), before=1)
    newer = save(tmp_path / "in" / "newer", work("W1", year=4))
    assert "1 record in" in (await site.command("publish", newer, status=1)).err

    assert "Marked 1 file as taken" in (await site.command("publish", old, "--mark-taken")).err
    assert "does not know" not in (await site.command("publish", old.parent)).err
    await site.drained()
    await site.assert_holds([work("W1", year=4), work("W3")])


@pytest.mark.parametrize("length", [55, 56, 60])
def test_an_undo_has_a_valid_name_of_its_own(length):
    names = {undo_name("x" * (length - 1) + last) for last in "ab"}
    assert [len(name) for name in names] == [60, 60]
