"""Reading samples and their answers from Kafka."""

import asyncio

import pytest

from stream_app.accuracy.progress import stage_of
from stream_app.accuracy.reading import AnswerReader
from stream_app.accuracy.sample import Closing, Extension
from stream_app.accuracy.topic import SampleReader, store, store_closing
from stream_app.cli.waiting import resolve_waiting
from stream_app.errors import Failure
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.topology import WORKS, Deployment, Topology, find
from tests.accuracy.made_up import NOW, answered, ballots_of, sample_of
from tests.support.catalogs import ask, ids_of
from tests.support.records import work
from tests.support.routed import routed
from tests.support.verdicts import send_verdicts, verdict


async def test_a_ruling_of_unsure_finishes_a_work_also_in_a_resolution_that_does_not_mark_it(site):
    sample = sample_of([(routed(each), "a") for each in ("W1", "W2")], {"a": 9})
    unsure = dict.fromkeys(sample.design.questions, "unsure")
    await send_verdicts(
        site, verdict("W1", **unsure), verdict("W1", "a1", final=True, **unsure), verdict("W2", **unsure)
    )
    async with connect(Connection((site.address,))) as cluster:
        answers = AnswerReader(deployment := Deployment(cluster, Topology(site.prefix), {}))

        async def stages():
            [read] = await answers.read(sample, progress_only=True)
            assert read.left_out is None
            return [stage_of(read.answers.works[each], sample.design) for each in ("W1", "W2")]

        assert "no worker has resolved" in (await answers.read(sample))[0].left_out
        await resolve_waiting(deployment)
        assert await stages() == ["finished", "started"]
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
        reader = SampleReader(deployment)
        topic = f"{site.prefix}.samples"
        assert await reader.read() == {}
        rivals = [sample("d1", "W1", "W2", "W3", "W4", "W5"), sample("d2", "W6", "W7")]
        results = await asyncio.gather(*(store(deployment, each) for each in rivals), return_exceptions=True)
        assert sorted(isinstance(each, Failure) for each in results) == [False, True]
        assert await reader.read() == {"pilot": rivals[results.index(None)]}

        *works, design = sample_of([(routed("W8"), "a")], {"a": 9}, name="late", draw="d3").messages()
        for messages, names in ((works, ["pilot"]), ([design], ["pilot", "late"])):
            await site.send_to(topic, {"value": b"not ours"}, *({"value": each.value} for each in messages))
            assert [*await reader.read()] == names
        await site.admin_deletes(topic)
        assert await reader.read() == {}


async def test_a_closing_is_whole_or_absent_and_the_first_stays(site):
    sample = sample_of([(routed(each), "a") for each in ("W1", "W2")], {"a": 9})
    first, second = (
        answered(sample, ballots_of({each: {"r1": {"genre": genre}} for each in ("W1", "W2")}))
        for genre in ("review", "other")
    )
    await site.send(work())
    async with connect(Connection((site.address,))) as cluster:
        deployment = await find(cluster, Topology(site.prefix), WORKS)
        await store(deployment, sample)
        reader = SampleReader(deployment)

        *works, closing = Closing("c1", "d1", "pilot", NOW, 2, second.answers).messages()
        of_another_draw = Closing("c2", "d2", "pilot", NOW, 2, second.answers).messages()
        for messages in ([works[0], closing], works, of_another_draw):
            await site.send_to(f"{site.prefix}.samples", *({"value": each.value} for each in messages))
            assert not (await reader.read())["pilot"].closed
        assert [await store_closing(deployment, each) for each in (first, second)] == [True, False]
        assert (await reader.read())["pilot"].closed.answers == first.answers


async def test_of_two_extensions_the_first_stays_and_none_follows_a_closing_also_in_the_catalog(site):
    def extended(sample, draw, *ids):
        added = sample_of([(routed(each), "a") for each in ids], {"a": 9}, draw=draw).works
        return sample.extended(Extension(draw, "pilot", NOW, sample.latest.draw, len(ids)), added)

    sample = sample_of([(routed(each), "a") for each in ("W1", "W2")], {"a": 9})
    await site.send(*(work(f"W{number}") for number in range(1, 8)))
    await site.command("run", "--once", "--web-port", 0)
    async with connect(Connection((site.address,))) as cluster:
        deployment = await find(cluster, Topology(site.prefix), WORKS)
        await store(deployment, sample)
        cut_short, *_ = extended(sample, "e0", "W7").messages()
        await site.send_to(f"{site.prefix}.samples", {"value": cut_short.value})
        await store(deployment, larger := extended(sample, "e1", "W3", "W4"))
        with pytest.raises(Failure, match="just extended or closed"):
            await store(deployment, extended(sample, "e2", "W5"))
        with pytest.raises(Failure, match="still open"):
            await store_closing(deployment, answered(sample, {}))
        await store_closing(deployment, answered(larger, {}))
        with pytest.raises(Failure, match="just extended or closed"):
            await store(deployment, extended(larger, "e3", "W6"))
        stored = (await SampleReader(deployment).read())["pilot"]
    assert {each.id: each.probability for each in stored.works} == dict.fromkeys(
        ["W1", "W2", "W3", "W4"], 4 / 9
    )
    assert await ask(site, lambda snapshot: ids_of(snapshot, sample=["pilot"])) == ["W1", "W2", "W3", "W4"]
