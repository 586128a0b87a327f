"""`run --workers`: several worker processes under one command, and what happens when any of them dies."""

import asyncio
import json
import os
import re
import signal

import pytest

from stream_app.devkit.synthetic import synthetic_works
from tests.support import commands
from tests.support.commands import have_ended
from tests.support.monitoring import documented, scrape, series_of
from tests.support.records import SAMPLES, SAMPLES_FILE, work
from tests.support.site import shared_site
from tests.support.waiting import until

HTTP = "The HTTP server"


async def fails(command, check, text):
    async def says_so():
        status, body = await command.get(check)
        return status == 503 and text in body["error"]

    await until(says_so, f"{check} to say {text!r}", 120)


async def test_several_workers_have_one_log_and_one_summary_and_no_more_than_the_partitions(site):
    site.partitions = 2
    result = await site.run_once(SAMPLES_FILE, "--workers", 9, "--log-format", "json")
    await site.assert_holds(list(SAMPLES.values()))
    assert result.out.count("This run: 5 records: 5 new") == 1
    lines = [json.loads(line)["message"] for line in result.err.splitlines()]
    assert "The deployment has 2 partitions, so more workers than that would have no work." in lines
    assert {line.partition(":")[0] for line in lines if "Working on" in line} == {"Worker 1", "Worker 2"}


async def test_auto_is_one_worker_for_each_core_that_the_command_may_use(site):
    result = await site.run_once("--workers", "auto", env={"LOKY_MAX_CPU_COUNT": "1"})
    assert "Starting 1 worker." in result.err


@pytest.mark.parametrize("given", ["0", "-1", "1.5", "many", "", "9" * 5000])
def test_a_bad_number_of_workers_is_a_usage_error(given):
    assert "a whole number from 1, or auto" in commands.run("run", f"--workers={given}", status=2).err


class TestOneCommandWithTwoWorkers:
    """Each test leaves the command ready, with all its children."""

    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, broker, tmp_path_factory):
        with shared_site(broker, tmp_path_factory.mktemp("workers")) as site:
            yield site

    @pytest.fixture(scope="class")
    @classmethod
    def command(cls, site):
        command = asyncio.run(site.start_worker("--workers", 2).ready(partitions=3))
        yield command
        children = command.children.values()
        assert asyncio.run(command.stop()) == 0
        assert have_ended(children)

    def test_has_a_child_for_each_worker_and_for_the_server(self, command):
        assert command.children.keys() == {"Worker 1", "Worker 2", HTTP}

    async def test_the_summary_speaks_for_both_workers(self, command):
        summary = await command.caught_up()
        assert summary["worker"] == {"ready": True, "problem": None, "partitions": [0, 1, 2], "processes": 2}

    def test_the_cpu_metric_counts_every_child(self, command):
        used = sum(sum(child.cpu_times()[:2]) for child in command.children.values())
        assert series_of(scrape(command))["process_cpu_seconds_total",] >= used

    async def test_a_worker_that_dies_is_replaced_and_nothing_is_lost(self, site, command):
        works = list(synthetic_works(600, seed=8))
        await site.send(*works[:300])
        await command.caught_up()
        warnings = command.log.count("warning")
        before = series_of(scrape(command))

        command.children["Worker 2"].kill()
        await site.send(*works[300:])
        await command.says("Worker 2 was ended by signal 9 (Killed). Starting it again in 0.5 s.")
        await fails(command, "/readyz", "Worker ")
        assert await documented(command, "/healthz") == (200, {"status": "ok"})
        await command.ready(partitions=3)
        await command.caught_up()
        await site.assert_holds(works)

        after = series_of(scrape(command))
        assert after["process_cpu_seconds_total",] > before["process_cpu_seconds_total",]
        assert after["metacan_worker_restarts_total",] == before["metacan_worker_restarts_total",] + 1
        assert (after["metacan_worker_ready",], after["metacan_worker_processes",]) == (1, 2)
        assert command.log.count("warning") == warnings + 1, command.log

    async def test_a_server_that_dies_is_replaced(self, command):
        warnings = command.log.count("warning")
        command.children[HTTP].kill()
        await command.says("Live stats at", times=2)
        await command.ready(partitions=3)
        await command.caught_up()
        assert command.log.count("warning") == warnings + 1, command.log

    async def test_a_worker_that_keeps_dying_waits_longer_each_time_and_fails_the_health_check(self, command):
        for death in range(1, 6):
            child = await until(lambda: command.children.get("Worker 1"), "the child")
            child.kill()
            await command.says("Worker 1 was ended", times=death)
        assert re.findall(r"Worker 1 .* again in (\S+) s", command.log) == ["0.5", "1", "2", "4", "8"]
        await fails(command, "/healthz", "Worker 1: Its process has died 5 times in a row.")
        await command.ready(partitions=3)
        assert (await command.get("/healthz"))[0] == 200


async def test_any_server_finds_the_works_of_a_worker_that_serves_no_http(site, background):
    ids = [f"W{number}" for number in range(9)]  # Some on each partition.
    site.partitions = 2
    command = await site.start_worker().ready()
    background("run", "--web-port", 0, *site.flags)
    await command.ready(partitions=1)
    await site.send(*map(work, ids))

    async def finds_all():
        return [(await command.get(f"/api/works/{work_id}"))[1].get("id") for work_id in ids] == ids

    await until(finds_all, "every work to be found")


async def test_a_worker_that_does_not_answer_is_first_not_ready_and_then_stuck(site):
    command = await site.start_worker().ready()
    command.popen.send_signal(signal.SIGSTOP)
    await fails(command, "/readyz", "has not answered")
    await fails(command, "/healthz", "has not answered")
    assert series_of(scrape(command))["metacan_worker_stuck",] == 1
    command.popen.send_signal(signal.SIGCONT)
    await command.ready()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "systemd"])
async def test_a_signal_to_every_process_at_once_stops_them_cleanly(site, number):
    command = await site.start_worker("--workers", 2, process_group=0).ready()
    children = command.children.values()
    os.killpg(command.popen.pid, number)
    assert await command.exit_status() == 0
    assert have_ended(children)
    assert command.log.endswith("Stopped.\n")
    assert not re.search("warning|error", command.log), command.log
    group = site.admin.client.describe_consumer_groups([site.prefix])[site.prefix].result()
    assert group.members == []


@pytest.mark.parametrize("when", ["starting", "working"])
async def test_no_child_outlives_a_killed_parent(site, when):
    command = site.start_worker("--workers", 2)
    await (command.ready() if when == "working" else until(lambda: len(command.children) == 3, "children"))
    children = command.children.values()
    await command.stop(signal.SIGKILL)
    await until(lambda: have_ended(children), "the children to end")


async def test_what_no_retry_can_mend_in_a_child_ends_the_command_with_its_message(site):
    command = await site.start_worker("--workers", 2).ready()
    children = command.children.values()
    await site.admin_deletes(site.topic("dead_letter"))
    assert await command.exit_status() == 1
    assert command.log.splitlines()[-1].startswith(f"{site.topic('dead_letter')} was deleted.")
    assert have_ended(children)


async def test_children_that_are_started_in_an_outage_wait_for_kafka_and_are_healthy(own_broker, site_on):
    broker = own_broker()
    await broker.start()
    site = site_on(broker)
    command = await site.start_worker("--workers", 2).ready()
    alone = site.start_server()
    await alone.ready()
    broker.kill()
    for name in ("Worker 1", HTTP):
        command.children[name].kill()
    await command.says("Worker 1: Cannot reach Kafka")
    await command.says("Live stats at", times=2)
    await fails(alone, "/readyz", "Kafka")
    assert [(await each.get("/healthz"))[0] for each in (command, alone)] == [200, 200]

    await broker.start()
    await site.send(work("W1"))
    await command.ready(partitions=3)
    assert [(await each.caught_up())["works"] for each in (command, alone)] == [1, 1]
    assert command.log.count("Starting it again") == 2
    assert alone.log.count("The figures are not being refreshed") == 1
