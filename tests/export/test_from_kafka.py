import asyncio
import contextlib
import json
import re
import signal
import subprocess
import sys

import confluent_kafka
import pytest

from stream_app.errors import Failure
from stream_app.export.tail import EventDecoder, tail_of
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.triage.filters import Filters, Wanted
from tests.support import clients, commands
from tests.support.brokers import Broker
from tests.support.lanes import FRENCH, toml_of
from tests.support.records import BOTH_DIFFER, DESIGN_DIFFERS, GENRE_DIFFERS, ROOT, encoded, work
from tests.support.routed import csv_rows, ids_in, routed
from tests.support.shared_site import shared_site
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


def french(work_id, **fields):
    return work(work_id, like=GENRE_DIFFERS, **{"lang": "fr"} | fields)


async def harvest(site):
    records = [
        *(work(f"W{number}", like=BOTH_DIFFER) for number in (1, 2, 3, 4)),
        work("W5", like=DESIGN_DIFFERS, abstract="An abstract.", doi="10.1/five"),
        work("W6", like=GENRE_DIFFERS, venue="Science &amp; Society"),
        work("W1", like=GENRE_DIFFERS, venue="Science & Society"),  # Its priority falls.
        work("W2"),  # It moves to auto-accept.
    ]
    (site.data_dir / "harvest").write_bytes(b"\n".join([*map(encoded, records), b"=1+1"]))
    site.admin.create(site.input, site.partitions)
    await example("harvester.py", site, site.data_dir / "harvest", "--withdraw", "W3", "--harvest", "march")
    await site.run_once()
    await asyncio.to_thread(abort_one, site, "W9")


async def fill_lane(site):
    unconfirmed = {"candidate_categories": ["sts"], "consensus_categories": []}
    await site.send(french("W1", prediction=unconfirmed), french("W2", year=1999), french("W3", lang="en"))
    await site.run_once("--policy", site.policy_file(toml_of({"french": FRENCH})))


@pytest.fixture(scope="module")
def harvested(broker, tmp_path_factory):
    with shared_site(broker, tmp_path_factory, harvest) as site:
        yield site


@pytest.fixture(scope="module")
def with_a_lane(broker, tmp_path_factory):
    with shared_site(broker, tmp_path_factory, fill_lane) as site:
        yield site


async def test_the_top_is_exported_with_what_it_leaves_out_and_lacks(harvested):
    first = await harvested.command("export", "review", "--top", 2, "--format", "CSV")
    assert ids_in(first.out, "csv") == ["W4", "W5"]
    assert "Left out: 2 below --top.\nWorks with no abstract: 1 of 2." in first.err


async def test_json_lines_come_with_no_notice_about_abstracts(harvested):
    exported = await harvested.command("export", "review")
    assert sorted(ids_in(exported.out, "jsonl")) == ["W1", "W4", "W5", "W6"]
    assert "abstract" not in exported.err


async def test_a_second_batch_skips_the_earlier_ones(harvested, tmp_path):
    first = await harvested.command("export", "review", "--top", 2, "--format", "csv")
    (tmp_path / "first.csv").write_text(first.out)
    (tmp_path / "other.txt").write_text("W6\n")
    earlier = ("--exclude", tmp_path / "first.csv", "--exclude", tmp_path / "other.txt")
    venue = ("--venue", "Science & Society")
    second = await harvested.command("export", "review", "--format", "ris", "--blind", *earlier, *venue)
    assert ids_in(second.out, "ris") == ["W1"]
    assert "differs" not in second.out
    assert "Left out: 2 outside the filters, 1 exported earlier." in second.err


async def test_a_list_names_works_by_id_or_by_doi(harvested, tmp_path):
    (tmp_path / "wanted.txt").write_text("W1, W2,\nhttps://doi.org/10.1/FIVE\n10.1/none W404\n")
    exported = await harvested.command("export", "all", "--include", tmp_path / "wanted.txt")
    assert sorted(ids_in(exported.out, "jsonl")) == ["W1", "W2", "W5"]
    assert "--include names 2 unknown works ('W404', '10.1/none')." in exported.err


async def test_a_list_of_ids_is_read_in_the_given_encoding(harvested, tmp_path):
    (tmp_path / "wide.txt").write_bytes("W4\nW5\nW6\n".encode("utf-32-le"))
    earlier = ("--exclude", tmp_path / "wide.txt", "--encoding", "utf-32-le")
    assert ids_in((await harvested.command("export", "review", *earlier)).out, "jsonl") == ["W1"]


async def test_a_dead_letter_stays_text_in_csv(harvested):
    [letter] = csv_rows((await harvested.command("export", "dead_letter", "--format", "csv")).out)
    assert (letter["code"], letter["value"]) == ("not_json", "'=1+1")


async def test_a_harvest_opens_to_its_works_and_its_dead_letters(harvested):
    async def exported(*arguments):
        return ids_in((await harvested.command("export", *arguments, "--harvest", "march")).out, "jsonl")

    assert await exported("review", "--change", "relabelled") == ["W1"]
    assert await exported("all", "--moved-from", "review") == ["W2"]
    [letter] = (await harvested.command("export", "dead_letter", "--harvest", "march")).lines()
    assert (letter["harvest"], letter["value"]) == ("march", "=1+1")
    assert re.search("Harvest +march\\b", (await harvested.command("show", "W1")).out)


@pytest.mark.parametrize(
    ("route", "warning"),
    [("all", "No work has the harvest “March”."), ("dead_letter", "No dead letter has that harvest.")],
)
async def test_a_misspelt_harvest_gets_a_warning(harvested, route, warning):
    exported = await harvested.command("export", route, "--harvest", "March")
    assert (exported.out, warning in exported.err) == ("", True)


@pytest.mark.parametrize(
    ("route", "given", "keys"),
    [
        ("review", {"harvest": ["march"], "change": ["relabelled"]}, [b"W1"]),
        ("review", {"harvest": ["april"]}, []),
        ("auto_accept", {"moved_from": ["review"]}, [b"W2"]),
        ("dead_letter", {"harvest": ["march"]}, [None]),
        ("dead_letter", {"harvest": ["april"]}, []),
    ],
)
async def test_tail_keeps_a_harvest(harvested, route, given, keys):
    async with connect(Connection((harvested.address,))) as cluster:
        [topic] = (await cluster.topics([harvested.topic(route)])).values()
        batches = tail_of(cluster, topic, 10, EventDecoder(route, Wanted(Filters(**given))))
        async with contextlib.aclosing(batches):
            assert [record.key for record in await anext(batches)] == keys


async def test_the_example_consumer_sees_works_come_and_go(harvested):
    consumed = (await example("review_consumer.py", harvested, "--once")).out.splitlines()
    assert {"W2 left: auto_accept", "W3 left: withdrawn", "W1 needs review: genre_differs"} <= {*consumed}
    assert consumed.count("  relabelled by the harvest march") == 1
    assert consumed[-1].split()[:6] == ["4", "to", "review.", "First:", "W4", "W5"]


async def test_tail_shows_each_committed_change(harvested, background):
    tail = background("tail", "review", *harvested.flags, "--from-start", "--format", "text")
    for line in (
        "W2           moved to auto_accept",
        "W3           withdrawn",
        "W1           revised   0.09",
    ):
        await tail.says(line)
    await tail.says("  new  ", times=6)
    assert await tail.stop(signal.SIGINT) == 0
    assert len(tail.log.splitlines()) == 2 + 9


async def test_tail_ends_when_its_reader_has_gone(harvested, background):
    letters = background("tail", "dead-letter", *harvested.flags, stdout=subprocess.PIPE)
    assert json.loads(await asyncio.to_thread(letters.popen.stdout.readline))["value"] == "=1+1"
    letters.popen.stdout.close()  # As `head` does. Nothing more is written, so no write can notice.
    assert await letters.exit_status() == 0
    assert len(letters.log.splitlines()) == 2


async def test_a_lane_is_exported_under_further_filters(with_a_lane):
    exported = await with_a_lane.command(
        "export", "review", "--lane", "french", "--year", "2000-", "--change", "new"
    )
    assert ids_in(exported.out, "jsonl") == ["W1"]


async def test_a_misspelt_lane_gets_a_suggestion(with_a_lane):
    refused = await with_a_lane.command("export", "review", "--lane", "frnech", status=1)
    assert "Did you mean french?" in refused.err


async def test_a_team_sees_works_join_and_leave_its_lane(site, background):
    await fill_lane(site)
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
            cluster, (await cluster.topics([name]))[name], 2, EventDecoder("review", Wanted(Filters()))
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


@pytest.mark.slow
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
