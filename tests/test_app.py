"""Five thousand synthetic records from three kinds of harvester, against a plain recount."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2
from jsonschema import Draft202012Validator

from stream_app.devkit.synthetic import synthetic_works
from tests.support import recount
from tests.support.records import ROOT, SAMPLES, encoded, work
from tests.support.site import shared_site
from tests.support.verdicts import send_verdicts, verdict

COUNT = 5000


def owner(key, partitions):
    return (murmur2(key) & 0x7FFFFFFF) % partitions


async def assert_each_is_routed_once_on_its_own_partition(site, works):
    feeds = await site.assert_holds(works)
    messages = [message for feed in feeds.values() for message in feed]
    assert len(messages) == len(works)
    assert all(message.partition == owner(message.key, site.partitions) for message in messages)
    assert await site.dead_letters() == []


def forwarded_messages(site):
    return sum(site.admin.offsets(site.topic("forwarding"), site.partitions, "latest").values())


class TestPublishedByOurOwnCommand:
    @pytest.fixture(scope="class")
    @classmethod
    def ran(cls, broker, tmp_path_factory):
        works = list(synthetic_works(COUNT, seed=1))
        file = tmp_path_factory.mktemp("own") / "works.jsonl"
        file.write_bytes(b"\n".join(map(encoded, works)))
        with shared_site(broker, file.parent, partitions=6) as site:
            yield SimpleNamespace(site=site, works=works, result=asyncio.run(site.run_once(file)))

    def test_the_summary_counts_each_as_new(self, ran):
        assert "5,000 records: 5,000 new, 0 known, 0 revised, 0 refused" in ran.result.out

    async def test_each_is_routed_once(self, ran):
        await assert_each_is_routed_once_on_its_own_partition(ran.site, ran.works)

    def test_none_is_forwarded(self, ran):
        assert forwarded_messages(ran.site) == 0

    @pytest.mark.parametrize("table", ["venues", "institutions"])
    async def test_stats_prints_the_recount_of_a_table(self, ran, table):
        rows = (await ran.site.command("stats", table, "--format", "jsonl")).lines()
        assert {row["name"]: row for row in rows} == recount.table(table, ran.works)

    async def test_stats_prints_the_recount_of_the_totals(self, ran):
        [totals] = (await ran.site.command("stats", "--format", "jsonl")).lines()
        assert totals.items() >= recount.totals(ran.works).items()


async def test_published_by_librdkafka_with_its_default_partitioner(site):
    works = list(synthetic_works(COUNT, seed=2))
    await site.send(*works)
    await site.run_once()
    await assert_each_is_routed_once_on_its_own_partition(site, works)
    assert forwarded_messages(site) > COUNT / 2


async def test_published_with_no_keys_to_two_running_workers(site):
    works = list(synthetic_works(COUNT, seed=3))
    site.partitions = 4
    workers = [site.start_worker(), site.start_worker()]
    for worker in workers:
        await worker.ready(partitions=2)
    async with AIOKafkaProducer(bootstrap_servers=site.address, compression_type="lz4") as harvester:
        acknowledgements = [await harvester.send(site.input, encoded(record)) for record in works]
        for acknowledged in acknowledgements:
            await acknowledged
    summaries = [await worker.caught_up() for worker in workers]
    assert [summary["works"] for summary in summaries] == [COUNT, COUNT]
    await assert_each_is_routed_once_on_its_own_partition(site, works)


@pytest.mark.parametrize("keep_folder", [True, False], ids=["with its folder", "without it"])
async def test_a_restarted_worker_has_the_same_counts(site, tmp_path, keep_folder):
    works = list(synthetic_works(600, seed=4))
    await site.send(*works[:400])
    await site.run_once()
    if not keep_folder:
        site.data_dir = tmp_path / "empty"
    works[:100] = [record | {"venue": "Moved Letters", "title": "Short"} for record in works[:100]]
    await site.send(*works)
    result = await site.run_once()
    assert "600 records: 200 new, 300 known, 100 revised, 0 refused" in result.out
    await site.assert_holds(works)


async def test_real_messages_match_the_published_schemas(site):
    works = [*SAMPLES.values(), {"id": "W1"}, work("W2"), work("W3"), *synthetic_works(200)]
    later = [work("W2", title=""), {"key": "W3", "value": None}, {"value": b"{"}]
    await site.send(*works, *later)
    taken_back = [verdict("W2", sts=True), verdict("W2", at=1, sts=None)]
    verdicts = [verdict(genre="review"), verdict(reviewer="r2", genre="other"), *taken_back, verdict(sts=1)]
    await send_verdicts(site, *({"value": encoded(each), "partition": 0} for each in verdicts))
    await site.run_once("--policy", site.policy_file("[lanes.french]\nlang = 'fr'"))

    api = json.loads((ROOT / "schemas" / "asyncapi.json").read_text())
    standalone = Draft202012Validator(json.loads((ROOT / "schemas" / "routed-work.schema.json").read_text()))
    sent = Draft202012Validator(api["components"]["schemas"]["Verdict"])
    assert [*map(sent.is_valid, verdicts)] == [True] * 4 + [False]
    outputs = [name for name, operation in api["operations"].items() if operation["action"] == "send"]
    checked = set()
    for channel in (
        api["channels"][name] for name in outputs if name != "abstracts"
    ):  # No agent writes that.
        feed = await site.read_topic(channel["address"].format(prefix=site.prefix, lane="french"))
        assert feed
        for message in feed:
            kind = [*channel["messages"]][0 if message.value else -1]
            described = api["components"]["messages"][kind]
            Draft202012Validator(described["headers"]).validate({k: v.decode() for k, v in message.headers})
            if "payload" in described:
                payload = json.loads(message.value or "null")
                Draft202012Validator(described["payload"] | {"components": api["components"]}).validate(
                    payload
                )
            if kind == "routedWork":
                standalone.validate(payload)
            checked.add(kind)
    assert checked == {"routedWork", "tombstone", "deadLetter", "resolution", "takenBack"}
