"""Verdicts through a real worker, and the commands that show them."""

import asyncio
import json
import signal
import time

import pytest
import pytest_asyncio

from stream_app.accuracy.reading import AnswerReader
from stream_app.cli.waiting import resolve_waiting
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.routing.stamps import MAX_AHEAD_MS
from stream_app.topology import Deployment, Topology
from stream_app.verdicts.judgements import Judgements
from stream_app.verdicts.log import VerdictLog
from tests.accuracy.made_up import sample_of
from tests.support.compaction import EAGER
from tests.support.records import SAMPLES, encoded, work
from tests.support.reviewing import lead
from tests.support.routed import routed
from tests.support.verdicts import resolutions_in, resolutions_of, send_verdicts, verdict
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")
class_fixture = pytest_asyncio.fixture(scope="class", loop_scope="module")

AS_JSON = ("--format", "jsonl")
ACCEPTED, FIRST, SECOND, THIRD = "W1", "W2", "W3", "W4"
WORKS = [work(ACCEPTED), *(work(each, like=list(SAMPLES)[1]) for each in (FIRST, SECOND, THIRD))]
VERDICTS = [
    verdict(FIRST, "r1", sts=True, genre="review", note="See \x1b[31m[b]page[/b]\n2"),
    verdict(FIRST, "r2", sts=True, genre="empirical"),
    verdict(SECOND, "r1", sts=False),
    verdict("W999", "r1", sts=False),
]


async def reviewed(site):
    return resolutions_in((await site.read("reviewed"))["reviewed"])


class TestResolvedVerdicts:
    """Each verdict comes on every partition, and one more has a typing error."""

    @class_fixture
    @classmethod
    async def site(cls, new_site):
        site = new_site()
        await site.send(*WORKS)
        await site.run_once()
        repeated = [{"value": encoded(each), "partition": at} for each in VERDICTS for at in range(3)]
        await send_verdicts(site, *repeated, verdict(FIRST, genre="reveiw"))
        return site

    @pytest_asyncio.fixture(scope="class", loop_scope="module", autouse=True)
    @classmethod
    async def summary(cls, site):
        return (await site.run_once()).out

    async def test_the_run_counts_them(self, summary):
        assert "13 verdicts: 4 new, 8 known, 1 refused" in summary
        assert "export dead_letter --verdicts" in summary

    async def test_the_reviewed_topic_has_their_resolutions(self, site):
        assert await reviewed(site) == resolutions_of(VERDICTS)

    async def test_they_change_no_route(self, site):
        await site.assert_holds(WORKS)

    async def test_export_filters_by_status(self, site):
        batch = await site.command("export", "review", "--status", "unreviewed")
        assert [each["id"] for each in batch.lines()] == [THIRD]

    async def test_stats_counts_the_works_by_status(self, site):
        assert "\nStatus " in (await site.command("stats", "--by", "status")).out
        counts = (await site.command("stats", "--by", "status", *AS_JSON)).lines()
        assert {row["name"]: row["works"] for row in counts} == {"unreviewed": 2, "conflict": 1, "single": 1}

    async def test_the_totals_count_an_unknown_work_too(self, site):
        [totals] = (await site.command("stats", *AS_JSON)).lines()
        assert (totals["verdicts"]["works"]["single"], totals["verdicts"]["lag"]) == (2, 0)

    async def test_show_prints_the_answers_and_a_note_as_plain_text(self, site):
        shown = (await site.command("show", FIRST)).out
        assert all(text in shown for text in ("Review: conflict", "r2", "genre: empirical", "[b]page[/b] 2"))
        assert "\x1b" not in shown

    async def test_show_gives_each_ballot_as_json(self, site):
        [details] = (await site.command("show", FIRST, *AS_JSON)).lines()
        assert [(each["reviewer"], each["answers"]) for each in details["verdicts"]] == [
            (each["reviewer"], each["answers"]) for each in VERDICTS[:2]
        ]

    async def test_show_says_that_those_of_an_unknown_work_are_kept(self, site):
        assert "is unknown. Its verdicts are kept" in (await site.command("show", "W999", status=1)).err

    async def test_export_and_tail_give_the_dead_letter(self, site, background):
        [letter] = (await site.command("export", "dead_letter", "--verdicts")).lines()
        assert "Did you mean review?" in letter["message"]
        await background("tail", "dead_letter", "--verdicts", *site.flags).says("Did you mean review?")

    async def test_tail_filters_by_status(self, site, background):
        tail = background("tail", "review", "--status", "conflict", *site.flags)
        await tail.says(f'{{"id":"{FIRST}"')
        assert tail.log.count('{"id"') == 1


class TestAVerdictThatIsWaiting:
    @class_fixture
    @classmethod
    async def site(cls, new_site):
        site = new_site()
        await site.send(*(work(f"W{number}") for number in range(1, 7)))
        await site.run_once()
        await lead(site, "sample draw", "a", "--size", 6, "--ask", "sts", "--reviewers", 1)
        return site

    @pytest.fixture(scope="class")
    @classmethod
    def numbers(cls):
        """Each test answers about the next work, so its number is also how many have an answer."""
        return iter(range(1, 7))

    @pytest.mark.parametrize(
        ("command", "count"),
        [
            (("accuracy", "a", *AS_JSON), lambda rows: rows[0]["works"]),
            (("sample list", *AS_JSON), lambda rows: rows[0]["finished"]),
            (("stats", "--by", "status", "--sort", "name", *AS_JSON), lambda rows: rows[0]["works"]),
            (("export", "all", "--status", "single"), len),
            (("verdicts export",), len),
        ],
        ids=["accuracy", "sample list", "stats", "export", "verdicts export"],
    )
    async def test_no_command_leaves_it_out(self, site, numbers, command, count):
        number = next(numbers)
        await send_verdicts(site, verdict(f"W{number}", sts=True))
        assert count((await lead(site, *command)).lines()) == number

    async def test_a_server_calls_a_report_without_it_provisional(self, site, serve, numbers):
        await send_verdicts(site, *(verdict(f"W{number}", sts=True) for number in numbers))
        await lead(site, "sample show", "a")
        server = await serve(site=site, catalog=False)
        assert (await server.get("/api/samples/a/accuracy"))[1]["provisional"] is False
        await send_verdicts(site, verdict("W6", at=1, sts=False))
        _, report = await server.get("/api/samples/a/accuracy")
        assert (report["provisional"], "no worker has resolved" in report["cautions"][0]) == (True, True)


async def test_the_log_leaves_out_what_a_worker_refused_until_it_is_replayed(site):
    """One verdict is valid once the clock has caught up. The reader takes the other before it is refused."""
    topic, ballots = f"{site.prefix}.verdicts", f"{site.prefix}.verdicts.ballots"
    site.admin.create(topic, 3, retention_ms=-1, message_timestamp_after_max_ms=2**62)
    site.admin.create(ballots, 3, cleanup_policy="compact", max_message_bytes=8192)
    worker = await site.start_worker().ready(3)
    found = set()
    async with connect(Connection((site.address,))) as cluster:
        deployment = Deployment(cluster, Topology(site.prefix), {})
        log = VerdictLog(deployment.topology, found.clear)

        async def reviewers():
            found.update([each.verdict.reviewer async for each in log.read(cluster)])
            return found

        worker.popen.send_signal(signal.SIGSTOP)
        long = (verdict(reviewer=who, note="é" * 2000) for who in ("r1", "r2"))
        await send_verdicts(site, *({"key": "W1", "value": json.dumps(each)} for each in long))
        assert await reviewers() == {"r1", "r2"}
        worker.popen.send_signal(signal.SIGCONT)
        await resolve_waiting(deployment)
        valid_from = int(time.time() * 1000) + 5000
        early = json.dumps(verdict("W2", "r3", at=None, sts=True))
        await send_verdicts(site, {"value": early, "timestamp": valid_from + MAX_AHEAD_MS})
        await until(lambda: time.time() * 1000 > valid_from, "the clock")
        assert await reviewers() == {"r1"}

        assert "Sent 1." in (await site.command("replay", "--verdicts")).err
        await resolve_waiting(deployment)
        assert await reviewers() == {"r1", "r3"}


async def test_a_command_lets_a_running_worker_catch_up(site):
    """The worker is paused, so the verdict is still waiting when it is asked about."""
    worker = await site.start_worker().ready(3)
    async with connect(Connection((site.address,))) as cluster:
        worker.popen.send_signal(signal.SIGSTOP)
        await send_verdicts(site, verdict(sts=True))
        asking = asyncio.create_task(resolve_waiting(Deployment(cluster, Topology(site.prefix), {})))
        await asyncio.wait([asking], timeout=1)
        assert not asking.done()
        worker.popen.send_signal(signal.SIGCONT)
        assert not await asking
    assert [*await reviewed(site)] == ["W1"]


async def test_a_replay_keeps_a_verdicts_time_and_sends_it_once(site):
    ballots = f"{site.prefix}.verdicts.ballots"
    site.admin.create(ballots, 3, cleanup_policy="compact", max_message_bytes=8192)
    long = [verdict(reviewer=f"r{number}", at=None, sts=True, note="é" * 2000) for number in range(3)]
    correction = verdict(reviewer="r2", at=None, sts=False)
    stamps = range(1_780_000_000_000, 1_780_000_000_004)
    await send_verdicts(
        site,
        *(
            {"value": json.dumps(each), "partition": 0, "timestamp": stamp}
            for each, stamp in zip([*long, correction], stamps, strict=True)
        ),
    )
    assert "2 new, 0 known, 2 refused" in (await site.run_once()).out
    assert "2 still refused" in (await site.command("replay", "--verdicts")).err

    site.admin.alter(ballots, max_message_bytes=2**20)
    assert "Sent 2." in (await site.command("replay", "--verdicts")).err
    await site.run_once()
    assert (await reviewed(site))["W1"]["answers"]["sts"] == {
        "answer": None,
        "status": "conflict",
        "reviewers": 3,
    }
    assert "2 already replayed" in (await site.command("replay", "--verdicts")).err


class TestAServerThatStartsBeforeTheVerdictsHaveTopics:
    @class_fixture
    @classmethod
    async def server(cls, new_site, serve):
        site = new_site()
        await site.send(*WORKS)
        await site.run_once()
        topics = [name for name in site.admin.topics(site.prefix) if "verdicts" in name]
        await site.admin_deletes(*topics, site.topic("reviewed"))
        server = await serve(site=site)
        assert (await server.caught_up())["verdicts"] is None

        async def has_progress():
            return (await server.get("/api/summary"))[1]["verdicts"]

        await send_verdicts(site, verdict(FIRST, "secret name", note="secret note", sts=True))
        await site.run_once()
        await until(has_progress, "the progress")
        await until(lambda: cls.resolution(server), "the resolution")
        return server

    @staticmethod
    async def resolution(server):
        return (await server.get(f"/api/works/{FIRST}"))[1].get("resolution")

    async def test_it_finds_the_resolution(self, server):
        answers = (await self.resolution(server))["answers"]
        assert answers == {"sts": {"answer": True, "status": "single", "reviewers": 1}}

    async def test_its_metrics_count_the_work(self, server):
        async def counts_it():
            return series in await server.text("/metrics")

        series = f'reviewed_works{{prefix="{server.site.prefix}",status="single"}} 1.0'
        await until(counts_it, series)

    @pytest.mark.parametrize(
        "path", ["/api/summary", f"/api/works/{FIRST}", "/api/works", "/api/works?format=jsonl", "/metrics"]
    )
    async def test_it_gives_no_name_or_note(self, server, path):
        assert "secret" not in await server.text(path)


async def test_readers_forget_a_resolution_whose_tombstone_kafka_has_dropped(site):
    topic, topology = site.topic("reviewed"), Topology(site.prefix)
    sample = sample_of([(routed(FIRST), "all")], {"all": 1})
    await send_verdicts(site, verdict(FIRST, sts=True))
    await site.run_once()

    async def is_forgotten():
        for partition in range(site.partitions):  # Kafka compacts only segments that are closed.
            await site.send_to(topic, {"key": "W0", "partition": partition})
        return FIRST.encode() not in {message.key for message in await site.read_topic(topic)}

    async with connect(Connection((site.address,))) as cluster:
        statuses, answers = Judgements(cluster, topology), AnswerReader(Deployment(cluster, topology, {}))

        async def as_read():
            await statuses.refresh()
            [read] = await answers.read(sample, progress_only=True)
            return statuses[FIRST].status, [*read.answers.works]

        assert await as_read() == ("single", [FIRST])
        site.admin.alter(topic, **EAGER)
        await send_verdicts(site, verdict(FIRST, at=1, sts=None))
        await site.run_once()
        await until(is_forgotten, "the log cleaner", 180)
        assert await as_read() == ("unreviewed", [])
