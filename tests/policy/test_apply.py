"""`policy apply`. To stage its races exactly, some tests run the command's core in their own process."""

import asyncio
import contextlib
import json
import signal
from types import SimpleNamespace

import confluent_kafka as kafka
import pytest

from stream_app.devkit.synthetic import synthetic_works
from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.policy import apply as applying
from stream_app.policy.file import as_toml
from stream_app.policy.model import Audit, Policy, Rules, Thresholds
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.worker import running_worker
from stream_app.stats.reader import changelog_reader
from stream_app.topology import POLICY, Topology, set_up
from tests.support import clients, commands, recount
from tests.support.records import triage_of, work
from tests.support.site import Site
from tests.support.waiting import until

MINE = Policy(
    rules=Rules(genre_differs=False, flagged_insufficient=False),
    thresholds=Thresholds(title_too_short=60),
    audit=Audit(rate=0.2),
)
AUDIT_ALL = Policy(audit=Audit(rate=1))


@contextlib.asynccontextmanager
async def deployment_of(site):
    async with connect(Connection((site.address,))) as cluster:
        yield await set_up(cluster, Topology(site.prefix), site.partitions, None)


async def apply(site, policy, *before_each_send, on_progress=lambda _: None):
    """Each of `before_each_send` runs once works have been read from their routes, and are not yet sent."""
    steps = list(before_each_send)

    class Staged(applying.PolicyChange):
        async def _wait_for_small_backlog(self):
            if steps and (step := steps.pop(0)):
                await step()
            await super()._wait_for_small_backlog()

    async with (
        deployment_of(site) as deployment,
        changelog_reader(deployment) as totals,
        asyncio.timeout(300),
    ):
        applied = await Staged(deployment, totals, policy, on_progress).run()
    assert not steps
    return applied


async def stored(site):
    async with deployment_of(site) as deployment:
        return await PolicyTopic(deployment).stored()


async def routed(site):
    """By route and id: each record, less what tells of its past."""
    found = {}
    for route, feed in (await site.read(*recount.ROUTES)).items():
        for key, value in {message.key: message.value for message in feed}.items():
            if value:
                found[route, key.decode()] = record = json.loads(value)
                record["triage"] |= {"revision": 1, "previous_route": None}
    return found


def decided(works, policy):
    triaged = (each | {"triage": triage_of(each, policy)} for each in works)
    return {(each["triage"]["route"], each["id"]): each for each in triaged}


def saved(policy, folder):
    (folder / "mine.toml").write_text(as_toml(policy))
    return folder / "mine.toml"


def auditing(rate):
    return Policy(audit=Audit(rate=rate))


@pytest.fixture(scope="class")
def running(shared_site):
    """Two workers, and the works that they have been sent."""
    site = shared_site
    site.partitions = 2
    works = {each["id"]: each for each in synthetic_works(120, 3)}
    workers = [site.start_worker("--no-catalog"), site.start_worker("--no-catalog")]

    async def start():
        for worker in workers:
            await worker.ready(partitions=1)
        await site.send(*works.values())

    asyncio.run(start())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(applying, "_CHUNK_BYTES", 150_000)
        patch.setattr(applying, "_MAX_BACKLOG", 10)
        yield site, works, workers


class TestWithRunningWorkers:
    """Each test applies policies of its own, so it has every work to reroute."""

    async def test_they_end_as_a_fresh_run_though_works_change_meanwhile(self, running, tmp_path):
        site, works, workers = running

        async def revise_and_withdraw():
            ids = list(works)
            works.update({work_id: work(work_id, year=1999) for work_id in ids[::3]})
            await site.send(*(works[work_id] for work_id in ids[::3]))
            await site.send(*({"key": works.pop(work_id)["id"], "value": None} for work_id in ids[1::9]))
            await workers[0].caught_up()

        await apply(site, MINE, revise_and_withdraw)
        assert await routed(site) == decided(works.values(), MINE)
        assert max(worker.log.count(f"Routing by policy {MINE.id}") for worker in workers) == 1
        fresh = Site(site.address, tmp_path / "fresh", 2)
        await fresh.send(*works.values())
        await fresh.run_once("--policy", saved(MINE, tmp_path))
        assert (await routed(site), await site.figures()) == (await routed(fresh), await fresh.figures())
        await fresh.admin_deletes(*fresh.admin.topics(fresh.prefix))

    async def test_an_interrupted_change_sends_only_the_rest_when_it_is_applied_again(self, running):
        site, works, _ = running

        async def interrupt():
            raise InterruptedError

        with pytest.raises(InterruptedError):
            await apply(site, AUDIT_ALL, None, interrupt)
        assert 0 < (await apply(site, AUDIT_ALL)).sent < len(works)
        assert await routed(site) == decided(works.values(), AUDIT_ALL)
        assert await apply(site, AUDIT_ALL) == applying.Applied(sent=0)

    async def test_a_change_gives_way_to_a_later_one(self, running):
        site, works, _ = running
        with pytest.raises(Failure, match=f"replaced policy {auditing(0.3).id} meanwhile"):
            await apply(site, auditing(0.3), None, lambda: apply(site, Policy()))
        await site.assert_holds(list(works.values()))

    async def test_of_two_changes_at_once_the_stored_one_routes_every_work(self, running):
        site, works, _ = running
        rivals = [auditing(0.4), auditing(0.9)]
        results = await asyncio.gather(*(apply(site, policy) for policy in rivals), return_exceptions=True)
        winner = await stored(site)
        assert results[rivals.index(winner)].left_behind == 0
        assert await routed(site) == decided(works.values(), winner)
        assert (await site.stats())["dead_letters"] == 0

    async def test_messages_that_no_worker_wrote_are_not_sent(self, running):
        site, _, _ = running
        strays = (b"not ours", b'{"id":"W1","triage":5}')
        await site.send_to(site.topic("review"), *({"key": value, "value": value} for value in strays))
        applied = await apply(site, await stored(site))
        await site.send_to(site.topic("review"), *({"key": value} for value in strays))
        assert applied == applying.Applied(sent=0)


async def test_a_batch_that_is_in_flight_under_the_old_policy_is_waited_for(site):
    site.partitions = 1
    has_old_policy, may_commit, polls = asyncio.Event(), asyncio.Event(), []
    outages = [Unavailable("Kafka did not answer.")]

    class Slow(PolicyTopic):
        async def current(self, as_of):
            if outages:
                raise outages.pop()
            policy = await super().current(as_of)
            has_old_policy.set()
            await may_commit.wait()
            return policy

    def on_progress(detail):
        polls.append(detail)
        if len(polls) == 5:
            may_commit.set()

    async with deployment_of(site) as deployment:
        await PolicyTopic(deployment).adopt(Policy())
        await site.send(work("W1"))
        async with running_worker(deployment, Slow(deployment), site.data_dir):
            await until(has_old_policy.is_set, "a second try at the batch")
            applied = await apply(site, AUDIT_ALL, on_progress=on_progress)
    assert applied.moves == {("auto_accept", "review"): 1}
    assert await routed(site) == decided([work("W1")], AUDIT_ALL)


async def test_the_last_applied_policy_counts_and_a_late_first_offer_does_not(site):
    async with deployment_of(site) as deployment:
        log, topic = PolicyTopic(deployment), deployment.topology.name(POLICY)
        assert await log.stored() is None
        assert await log.adopt(MINE) == await log.adopt(AUDIT_ALL) == MINE
        await site.send_to(topic, {"key": "initial", "value": Policy().model_dump_json()})
        assert await log.stored() == MINE
        await site.send_to(topic, {"key": "applied", "value": '{"from_a_later_release": 1}'})
        with pytest.raises(Failure, match="Upgrade"):
            await log.stored()
        await site.send_to(topic, {"key": "applied", "value": AUDIT_ALL.model_dump_json()})
        assert await log.stored() == AUDIT_ALL


SIZED = [work("W1"), work("W2", abstract="x" * 30_000), work("W3", abstract="x" * 50_000)]


async def three_attempts(site, mine):
    """Run the command with no worker: until Ctrl-C, with topics too small for two works, and with room."""
    site.partitions = 1
    review = site.topic("review")
    forwarding = site.topic("forwarding")
    site.admin.create(review, 1, cleanup_policy="compact", max_message_bytes=20_000)
    site.admin.create(forwarding, 1, max_message_bytes=40_000)
    seen = SimpleNamespace(file=mine.read_text())

    async def policy(*arguments, **options):
        return await asyncio.to_thread(commands.run, "policy", *arguments, *site.flags, **options)

    def start_applying():
        site.processes.append(commands.Process("policy", "apply", mine, *site.flags))
        return site.processes[-1]

    await site.send(*SIZED)
    seen.too_early = await policy("apply", mine, status=1)
    await site.run_once()

    describe = site.admin.client.describe_consumer_groups
    await until(lambda: not describe([site.prefix])[site.prefix].result().members, "the worker to leave")
    settings = {"bootstrap.servers": site.address, "group.id": site.prefix, "enable.auto.commit": False}
    with contextlib.closing(kafka.Consumer(settings | clients.QUIET)) as idler:
        idler.subscribe([site.input])
        await until(lambda: (idler.poll(0.1), idler.assignment())[1], "a member that routes nothing")
        seen.first = start_applying()
        await until(
            lambda: site.admin.offsets(forwarding, 1, "latest")[0], lambda: f"a send:\n{seen.first.log}"
        )
        await seen.first.stop(signal.SIGINT)
        seen.second = start_applying()
        await seen.second.says("Kafka at")
    await seen.second.exit_status(120)
    seen.after_second = await routed(site)

    for topic in (review, forwarding):
        site.admin.alter(topic, max_message_bytes=100_000)
        await until(lambda t=topic: site.admin.config(t)["max.message.bytes"] == "100000", "the new limit")
    seen.third = await policy("apply", mine)
    seen.after_third = await routed(site)
    seen.shown = await policy("show")
    return seen


@pytest.fixture(scope="class")
def seen(shared_site, tmp_path_factory):
    return asyncio.run(three_attempts(shared_site, saved(AUDIT_ALL, tmp_path_factory.mktemp("file"))))


class TestTheCommand:
    def test_it_needs_a_deployment(self, seen):
        assert "Check --prefix" in seen.too_early.err

    def test_an_interruption_says_how_to_finish(self, seen):
        assert seen.first.popen.returncode == 1
        assert "Run the same command again" in seen.first.log

    def test_it_starts_a_worker_only_once_the_group_is_empty(self, seen):
        assert "No worker is running" not in seen.first.log
        assert "No worker is running" in seen.second.log

    def test_works_that_do_not_fit_keep_their_route_and_are_counted(self, seen):
        assert seen.second.popen.returncode == 1
        assert "The old policy still routes 2 works" in seen.second.log
        assert seen.after_second == decided(SIZED[:1], AUDIT_ALL) | decided(SIZED[1:], Policy())

    def test_they_are_routed_once_the_limits_are_raised(self, seen):
        rows = [" ".join(line.split()) for line in seen.third.out.splitlines()]
        assert rows[0] == f"Policy {AUDIT_ALL.id} is in force: 2 works sent through again"
        assert {"auto_accept review 2", "review 3 100.0%"} <= set(rows)
        assert seen.after_third == decided(SIZED, AUDIT_ALL)

    def test_show_prints_the_file_that_was_applied(self, seen):
        assert seen.shown.out == seen.file
