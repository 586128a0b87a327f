import asyncio
import json
import re
import signal
import subprocess
import sys

import confluent_kafka
import pytest

from stream_app.errors import Failure
from stream_app.export.tail import Sieve, tail_of
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.triage.filters import Filters, Wanted
from tests.support import clients, commands
from tests.support.brokers import Broker
from tests.support.lanes import FRENCH, toml_of
from tests.support.records import BOTH_DIFFER, DESIGN_DIFFERS, GENRE_DIFFERS, ROOT, encoded, work
from tests.support.routed import csv_rows, ids_in, routed
from tests.support.site import Site
from tests.support.waiting import until


async def example(name, site, *arguments):
    program = (sys.executable, ROOT / "examples" / name)
    return await asyncio.to_thread(
        commands.run, site.address, "--prefix", site.prefix, *arguments, program=program
    )


def abort_one(site, work_id):
    """What a worker leaves behind when it dies in the middle of a batch."""
    config = {"bootstrap.servers": site.address, "transactional.id": site.prefix, **clients.QUIET}
    producer = confluent_kafka.Producer(config)
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(site.topic("review"), routed(work_id, like=BOTH_DIFFER).value, work_id)
    producer.flush()
    producer.abort_transaction()


async def test_from_the_harvester_to_the_second_batch(site, tmp_path, background):
    records = [
        *(work(f"W{number}", like=BOTH_DIFFER) for number in (1, 2, 3, 4)),
        work("W5", like=DESIGN_DIFFERS, abstract="An abstract."),
        work("W6", like=GENRE_DIFFERS, venue="Science &amp; Society"),
        work("W1", like=GENRE_DIFFERS, venue="Science & Society"),  # Its priority falls.
        work("W2"),  # It moves to auto-accept.
    ]
    (tmp_path / "harvest").write_bytes(b"\n".join([*map(encoded, records), b"=1+1"]))
    site.admin.create(site.input, site.partitions)
    await example("harvester.py", site, tmp_path / "harvest", "--withdraw", "W3")
    await site.run_once()
    await asyncio.to_thread(abort_one, site, "W9")

    first = await site.command("export", "review", "--top", 2, "--format", "csv")
    assert ids_in(first.out, "csv") == ["W4", "W5"]
    assert "Left out: 2 below --top.\nWorks with no abstract: 1 of 2." in first.err
    (tmp_path / "first.csv").write_text(first.out)
    (tmp_path / "other.txt").write_text("W6\n")

    earlier = ("--exclude", tmp_path / "first.csv", "--exclude", tmp_path / "other.txt")
    venue = ("--venue", "Science & Society")
    second = await site.command("export", "review", "--format", "ris", "--blind", *earlier, *venue)
    assert ids_in(second.out, "ris") == ["W1"]
    assert "differs" not in second.out
    assert "Left out: 2 outside the filters, 1 exported earlier." in second.err

    (tmp_path / "wide.txt").write_bytes("W4\nW5\nW6\n".encode("utf-32-le"))
    third = await site.command(
        "export", "review", "--exclude", tmp_path / "wide.txt", "--encoding", "utf-32-le"
    )
    assert ids_in(third.out, "jsonl") == ["W1"]

    [letter] = csv_rows((await site.command("export", "dead_letter", "--format", "csv")).out)
    assert (letter["code"], letter["value"]) == ("not_json", "'=1+1")

    consumed = (await example("review_consumer.py", site, "--once")).out.splitlines()
    assert {"W2 left: auto_accept", "W3 left: withdrawn", "W1 needs review: genre_differs"} <= {*consumed}
    assert consumed[-1].split()[:6] == ["4", "to", "review.", "First:", "W4", "W5"]

    tail = background("tail", "review", *site.flags, "--from-start", "--format", "text")
    for line in (
        "W2           moved to auto_accept",
        "W3           withdrawn",
        "W1           revised   0.09",
    ):
        await tail.says(line)
    await tail.says("  new  ", times=6)
    assert await tail.stop(signal.SIGINT) == 0
    assert len(tail.log.splitlines()) == 2 + 9

    letters = background("tail", "dead-letter", *site.flags, stdout=subprocess.PIPE)
    assert json.loads(await asyncio.to_thread(letters.popen.stdout.readline))["value"] == "=1+1"
    letters.popen.stdout.close()  # As `head` does. Nothing more is written, so no write can notice.
    assert await letters.exit_status() == 0
    assert len(letters.log.splitlines()) == 2


async def test_a_team_reads_its_lane(site, background):
    def french(work_id, **fields):
        return work(work_id, like=GENRE_DIFFERS, **{"lang": "fr"} | fields)

    unconfirmed = {"candidate_categories": ["sts"], "consensus_categories": []}
    await site.send(french("W1", prediction=unconfirmed), french("W2", year=1999), french("W3", lang="en"))
    await site.run_once("--policy", site.policy_file(toml_of({"french": FRENCH})))
    exported = await site.command("export", "review", "--lane", "french", "--year", "2000-")
    assert ids_in(exported.out, "jsonl") == ["W1"]
    assert (
        "Did you mean french?" in (await site.command("export", "review", "--lane", "frnech", status=1)).err
    )
    assert "only works in review" in (await site.command("tail", "auto_accept", "--lane", "a", status=2)).err
    consumed = (await example("lane_consumer.py", site, "french", "--once")).out
    assert sorted(re.findall(r"(W\d) in review since 20", consumed)) == ["W1", "W2"]
    assert "Z\n  sts: Codex None, Gemma True\n" in consumed

    tails = [
        background("tail", "review", *site.flags, "--format", "text", *filters)
        for filters in (("--lane", "french"), ("--lang", "fr"))
    ]
    for tail in tails:
        await tail.says("  new  ", times=2)
    await site.send(french("W1", lang="en"))
    await site.command("withdraw", "W2", "W3")
    await site.run_once()
    for tail in tails:
        await tail.says("W1           no longer matches")
        await tail.says("W2           withdrawn")
        assert "W3" not in tail.log
    consumed = (await example("lane_consumer.py", site, "french", "--once")).out
    assert sorted(consumed.splitlines()) == ["W1 left the lane: review", "W2 left the lane: withdrawn"]


async def put(site, *numbers, partition=0):
    messages = [
        {"key": f"W{number}", "value": routed(f"W{number}").value, "partition": partition}
        for number in numbers
    ]
    await site.send_to(site.topic("review"), *messages)


async def test_export_stops_quietly_when_its_reader_has_seen_enough(site, background):
    site.admin.create(site.topic("review"), 2)
    await put(site, *range(30))  # More than one buffer, so that it stops in mid-stream.
    export = background("export", "review", *site.flags, "--blind", "--format", "ris", stdout=subprocess.PIPE)
    export.popen.stdout.close()
    assert await export.exit_status() == 0
    assert len(export.log.splitlines()) == 1


async def test_tail_starts_with_the_last_messages_and_ends_with_its_topic(site):
    name = site.topic("review")
    site.admin.create(name, 1)
    await put(site, 1, 2, 3)
    for _ in range(2):
        await asyncio.to_thread(abort_one, site, "W9")
    async with connect(Connection((site.address,))) as cluster:
        batches = tail_of(
            cluster, (await cluster.topics([name]))[name], 2, Sieve("review", Wanted(Filters()))
        )
        assert [record.key for record in await anext(batches)] == [b"W2", b"W3"]
        await site.admin_deletes(name)
        site.admin.create(name, 1)
        with pytest.raises(Failure, match="was deleted"):
            await asyncio.wait_for(anext(filled(batches)), 120)


async def test_tail_ends_when_its_topic_is_deleted_and_does_not_bring_it_back(site, background):
    site.admin.create(site.topic("review"), 2)
    tail = background("tail", "review", *site.flags)
    await tail.says("Following")
    await site.admin_deletes(site.topic("review"))
    assert await tail.exit_status() == 1
    assert "was deleted while it was being followed" in tail.log.splitlines()[-1]
    assert not site.admin.topics(site.prefix)


async def filled(batches):
    async for records in batches:
        if records:
            yield records


async def test_tail_outlives_an_outage_and_neither_skips_nor_repeats(tmp_path, background):
    broker = Broker(tmp_path / "kafka")
    await broker.start()
    try:
        site = Site(broker.address, tmp_path)
        site.admin.create(site.topic("review"), 2)
        await put(site, 1, 2)
        with (tmp_path / "out").open("w") as out:
            tail = background("tail", "review", *site.flags, "--last", 1, stdout=out)
        await shows(tmp_path / "out", "W2")
        broker.kill()
        await tail.says("Waiting for it.")
        await broker.start()
        await put(site, 3, partition=1)
        await shows(tmp_path / "out", "W3")
        tombstone = {"metacan.revision": "2", "metacan.moved-to": "withdrawn"}
        await site.send_to(site.topic("review"), {"key": "W2", "partition": 0, "headers": tombstone})
        await shows(tmp_path / "out", "withdrawn")
        assert await tail.stop() == 0
    finally:
        broker.kill()
    text = (tmp_path / "out").read_text()
    assert ids_in(text, "jsonl") == ["W2", "W3", "W2"]
    assert text.endswith('{"id":"W2","revision":2,"moved_to":"withdrawn"}\n')
    assert "Kafka is back." in tail.log


async def shows(path, text):
    await until(lambda: text in path.read_text(), f"{text} from tail", 180)


async def test_a_deleted_route_is_not_taken_for_an_empty_one(site):
    await site.send(work("W1"), work("W2", like=GENRE_DIFFERS))
    await site.run_once()
    await site.admin_deletes(accepted := site.topic("auto_accept"))
    assert f"{accepted} was deleted" in (await site.command("export", "all", status=1)).err
    site.admin.create(accepted, site.partitions, cleanup_policy="compact")
    assert f"{accepted} was deleted" in (await site.command("stats", "--by", "year", status=1)).err
    assert [each["id"] for each in (await site.command("export", "review")).lines()] == ["W2"]
