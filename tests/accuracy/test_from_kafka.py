"""An audit from the draw to the figures, through the commands and HTTP."""

import asyncio
import json

import pytest

from stream_app.accuracy.answers import AnswerReader, stage_of
from stream_app.accuracy.topic import SampleReader, store
from stream_app.cli.waiting_verdicts import resolve_waiting
from stream_app.devkit.synthetic import synthetic_works
from stream_app.errors import Failure
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.topology import WORKS, Deployment, Topology, find
from tests.accuracy.made_up import sample_of
from tests.support import commands, recount
from tests.support.monitoring import documented
from tests.support.records import work
from tests.support.routed import csv_rows, routed
from tests.support.verdicts import send_verdicts, verdict
from tests.support.waiting import until

RECORDS = [*synthetic_works(300, seed=5)]
DRAW = ("--size", 60, "--allocation", "equal", "--ask", "genre,metaresearch", "--seed", 1)


async def test_an_audit(site, background):
    def call(*arguments, **options):
        return asyncio.to_thread(commands.run, *arguments, *site.flags, **options)

    async def figures():
        return (await call("accuracy", "a1", "--format", "jsonl")).lines()

    await site.send(*RECORDS, work("W1"))
    worker = await site.start_worker("--no-catalog").ready()
    await worker.caught_up()
    server = site.start_server()

    assert "50%" in (await call("sample", "draw", "a1", *DRAW, "--dry-run")).out
    assert f"{site.prefix}.samples" not in site.admin.topics(site.prefix)
    await server.ready()
    assert await server.get("/api/samples") == (200, {"total": 0, "rows": []})
    await call("sample", "draw", "a1", *DRAW, "--search", "synthetic")
    assert "already a sample named a1" in (await call("sample", "draw", "a1", *DRAW, status=1)).err
    drawn = (await call("sample", "show", "a1", "--format", "jsonl")).lines()
    ids, by_id = [each["id"] for each in drawn], {record["id"]: record for record in RECORDS}
    assert [each["stratum"] for each in drawn] == [recount.route_of(by_id[key]) for key in ids]
    in_frame = sum(record["title"].startswith("Synthetic") for record in RECORDS)
    assert sum(1 / each["probability"] for each in drawn) == pytest.approx(in_frame)
    assert {each["id"] for each in (await call("export", "all", "--sample", "a1")).lines()} == {*ids}
    assert "Did you mean a1?" in (await call("export", "all", "--sample", "a11", status=1)).err
    tail = background("tail", "review", "--sample", "a1", "--from-start", *site.flags)
    await tail.says('"triage"', times=sum(each["route"] == "review" for each in drawn))

    await call("sample", "draw", "real", "--size", 1, "--search", work()["title"])
    assert "1 of 1 are not" in (await call("generate", "--verdicts-for", "real", status=1)).err

    async def review(works):
        await send_verdicts(site, *(await call("generate", works, "--verdicts-for", "a1")).lines())

        async def is_done():
            return (await server.get("/api/samples"))[1]["rows"][0]["finished"] == works

        await until(is_done, "the verdicts")

    await review(40)
    table = (
        await call("accuracy", "a1", "--by", "lang", "--policy", site.policy_file("[audit]\nrate=0.5"))
    ).out
    for part in (
        "Provisional: 40 of 60",
        "Synthetic:",
        "tuned on this sample",
        "Your policy",
        "Korn–Graubard",
    ):
        assert part in table
    await review(60)
    rows = await figures()
    assert {(row["provisional"], row["synthetic"]) for row in rows} == {(False, True)}
    assert rows[0]["works"] == sum(each["route"] == "auto_accept" for each in drawn)
    assert (await call("accuracy", "a1")).out.startswith("Of the accepted works, an estimated")

    _, report = await documented(server, "/api/samples/a1/accuracy")
    assert report["rows"] == rows
    assert "synthetic-r1" not in json.dumps(report)
    _, listed = await documented(worker, "/api/samples")
    assert listed["rows"] == (await call("sample", "list", "--format", "jsonl")).lines()
    url = f"http://127.0.0.1:{server.port}/api/samples/a1/accuracy?format=csv&by=stratum"
    with await asyncio.to_thread(commands.NO_PROXY.open, url) as download:
        printed = await call("accuracy", "a1", "--format", "csv", "--by", "stratum")
        assert csv_rows(download.read().decode()) == csv_rows(printed.out)
    for path, refusal in (
        ("samples/a2/accuracy", 404),
        ("samples/a1/accuracy?by=x", 400),
        ("works?sample=a2", 400),
    ):
        assert (await documented(server, f"/api/{path}"))[0] == refusal

    revised = by_id[ids[1]] | {"title": "Revised", "prediction": work()["prediction"]}
    await site.send({"key": ids[0], "value": None}, revised)
    await worker.caught_up()
    assert (await server.get("/api/works?sample=a1"))[1]["total"] == 59
    assert await figures() == rows
    sheet = ("export", "all", "--sample", "a1", "--blind", "--format", "csv")
    lines = csv_rows((await call(*sheet)).out.removeprefix("\ufeff"))
    assert [(line["key"], line["title"]) for line in lines] == [(key, by_id[key]["title"]) for key in ids]
    assert [*lines[0].items()][-2:] == [("genre", ""), ("metaresearch", "")]
    assert not any(word in str(lines) for word in ("auto_accept", "insufficient_payload", "_differs"))
    french = [key for key in ids if by_id[key]["lang"] == "fr"]
    part = await call(*sheet, "--lang", "fr", "--status", "agreed", "--status", "adjudicated", "--top", 2)
    assert [line["key"] for line in csv_rows(part.out.removeprefix("\ufeff"))] == french[:2] != []


async def test_a_ruling_of_unsure_finishes_a_work_also_in_a_resolution_that_does_not_mark_it(site):
    sample = sample_of([(routed(each), "a") for each in ("W1", "W2")], {"a": 9})
    unsure = dict.fromkeys(sample.design.questions, "unsure")
    await send_verdicts(
        site, verdict("W1", **unsure), verdict("W1", "a1", final=True, **unsure), verdict("W2", **unsure)
    )
    async with connect(Connection((site.address,))) as cluster:
        answers = AnswerReader(deployment := Deployment(cluster, Topology(site.prefix), {}))

        async def stages():
            resolutions = await answers.resolutions([sample])
            return [stage_of(resolutions[each], sample.design) for each in ("W1", "W2")]

        assert "no worker has resolved" in await answers.why_left_out()
        await resolve_waiting(deployment)
        assert (await answers.why_left_out(), await stages()) == (None, ["finished", "started"])
        last = [each for each in await site.read_topic(site.topic("reviewed")) if each.key == b"W1"][-1]
        assert b',"ruled":true' in last.value
        unmarked = last.value.replace(b',"ruled":true', b"")
        await site.send_to(
            site.topic("reviewed"), {"key": "W1", "value": unmarked, "partition": last.partition}
        )
        assert await stages() == ["finished", "started"]


async def test_a_sample_is_whole_or_absent_and_the_first_of_a_name_stays(site):
    def sample(draw, *ids):
        return sample_of(
            [(routed(each, abstract="long " * 100_000), "a") for each in ids], {"a": 9}, draw=draw
        )

    await site.send(work())
    async with connect(Connection((site.address,))) as cluster:
        deployment = await find(cluster, Topology(site.prefix), WORKS)
        reader, topic = SampleReader(deployment), f"{site.prefix}.samples"
        assert await reader.read() == {}
        rivals = [sample("d1", "W1", "W2", "W3", "W4", "W5"), sample("d2", "W6", "W7")]
        results = await asyncio.gather(*(store(deployment, each) for each in rivals), return_exceptions=True)
        assert sorted(isinstance(each, Failure) for each in results) == [False, True]
        assert await reader.read() == {"audit": rivals[results.index(None)]}

        *works, design = sample_of([(routed("W8"), "a")], {"a": 9}, name="late", draw="d3").messages()
        for messages, names in ((works, ["audit"]), ([design], ["audit", "late"])):
            await site.send_to(topic, {"value": b"not ours"}, *({"value": each.value} for each in messages))
            assert [*await reader.read()] == names
        await site.admin_deletes(topic)
        assert await reader.read() == {}
