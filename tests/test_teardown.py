"""`destroy`, on a real broker."""

import asyncio
import os
import shutil

import pytest

from tests.support import commands
from tests.support.records import work
from tests.support.site import Site
from tests.support.verdicts import send_verdicts, verdict

LANE = "[lanes.{}]\nmin_priority = 0\n"


async def destroy(site, *arguments, prefix=None, **options):
    flags = ("--broker", site.address, "--data-dir", site.data_dir)
    return await asyncio.to_thread(
        commands.run, "destroy", prefix or site.prefix, *flags, *arguments, **options
    )


def groups_of(site):
    listed = site.admin.client.list_consumer_groups().result().valid
    return {each.group_id for each in listed if each.group_id.startswith(site.prefix)}


def caches_of(site):
    return {path.name for pattern in ("state/*", "catalog/*/*") for path in site.data_dir.glob(pattern)}


async def test_it_asks_waits_for_the_worker_and_then_leaves_an_empty_prefix(site):
    await site.send(work("W1"), work("W2"))
    await send_verdicts(site, verdict("W1", sts=True), verdict("W2", sts=True))
    await site.run_once("--policy", site.policy_file(LANE.format("old")))
    await site.apply_policy(LANE.format("new"), "--remove-lane", "old")
    await site.command("export", "review")
    await site.command("export", "review", "--lane", "new")
    before = site.admin.topics(site.prefix).keys(), groups_of(site), caches_of(site)
    assert {site.topic("review.old"), site.topic("review.new")} <= before[0]
    assert before[1] == {site.prefix, f"{site.prefix}.verdicts"}

    asked = await destroy(site, status=1)
    listed = [line.split()[1] for line in asked.out.splitlines() if line.startswith("topic")]
    assert listed == sorted(before[0])
    assert "2 verdicts by people would be lost" in asked.err
    assert "Its routes hold 2 works" in asked.err
    assert "add --yes. Nothing was deleted." in asked.err

    worker = await site.worker_without_http()
    assert "is running. Stop it first" in (await destroy(site, "--yes", status=1)).err
    assert await worker.stop() == 0
    assert (site.admin.topics(site.prefix).keys(), groups_of(site), caches_of(site)) == before

    await destroy(site, "--yes", env={"METACAN_PREFIX": "another"})
    assert (site.admin.topics(site.prefix), groups_of(site), caches_of(site)) == ({}, set(), set())
    assert "has no deployment" in (await destroy(site, "--yes", status=1)).err
    await site.send(work("W3"))
    await site.run_once()
    await site.assert_holds([work("W3")])


@pytest.mark.parametrize("ending", [".verdicts", ".works.review"])
async def test_a_deployment_with_a_longer_prefix_is_left_whole(site, ending):
    other = Site(site.address, site.data_dir, prefix=site.prefix + ending)
    other.processes = site.processes
    for each in (site, other):
        await each.send(work("W1"))
        await each.run_once()
    await other.command("export", "all")
    site.admin.create(mine := f"{site.prefix}.works.review.mine", 1)
    theirs = other.admin.topics(other.prefix).keys() - {
        f"{site.prefix}.verdicts.{name}" for name in ("forwarding", "dead-letter", "ballots")
    }
    worker = await other.worker_without_http()

    done = await destroy(site, "--yes")
    assert "verdict by people" not in done.err
    assert site.admin.topics(site.prefix).keys() | other.admin.topics(other.prefix).keys() == {*theirs, mine}
    assert groups_of(site) == caches_of(site) == {other.prefix, f"{other.prefix}.verdicts"}
    await other.send(work("W2"))
    await other.drained()
    await other.assert_holds([work("W1"), work("W2")])
    assert await worker.stop() == 0
    site.admin.delete(*theirs)


async def test_a_prefix_that_only_spells_parts_of_another_deployment_deletes_nothing(site):
    await site.run_once("--policy", site.policy_file(LANE.format("samples")))
    before = site.admin.topics(site.prefix).keys(), groups_of(site), caches_of(site)
    for ending in (".changelog", ".verdicts", ".works.review"):
        done = await destroy(site, "--yes", prefix=site.prefix + ending, status=1)
        assert "has no deployment" in done.err
    assert (site.admin.topics(site.prefix).keys(), groups_of(site), caches_of(site)) == before


async def test_what_is_left_of_a_damaged_deployment_goes_too(site):
    await send_verdicts(site, verdict("W1", sts=True))
    await site.run_once()
    await site.admin_deletes(site.input, f"{site.prefix}.policy", f"{site.prefix}.verdicts")
    shutil.rmtree(site.data_dir)
    assert "1 verdict by people would be lost" in (await destroy(site, "--yes")).err
    assert site.admin.topics(site.prefix) == {}


async def test_the_ballots_count_where_the_verdicts_topic_has_lost_some(site):
    await send_verdicts(site, *(verdict(f"W{number}", sts=True) for number in range(3)))
    await site.run_once()
    await site.admin_deletes(f"{site.prefix}.verdicts")
    await send_verdicts(site, verdict("W9", sts=True))
    assert "3 verdicts by people would be lost" in (await destroy(site, status=1)).err


async def test_a_folder_that_no_worker_made_stays_and_so_does_a_link(site, tmp_path):
    await site.send(work("W1"))
    foreign = site.data_dir / "state" / site.prefix
    foreign.mkdir(parents=True)
    (foreign / "notes.txt").touch()
    moved = tmp_path / "larger-disk"
    moved.mkdir()
    (moved / "worker-1.lock").touch()
    link = site.data_dir / "state" / f"{site.prefix}.verdicts"
    link.symlink_to(moved)
    assert "cache" not in (await destroy(site, "--yes")).out
    assert site.admin.topics(site.prefix) == {}
    assert (foreign / "notes.txt").exists()
    assert (link / "worker-1.lock").exists()


async def test_it_deletes_even_if_nobody_reads_the_list(site):
    await site.send(work("W1"))
    reader, writer = os.pipe()
    os.close(reader)
    flags = ("--broker", site.address, "--data-dir", site.data_dir, "--yes")
    process = await asyncio.create_subprocess_exec(
        *commands.PROGRAM, "destroy", site.prefix, *flags, stdout=writer, env=commands.environment()
    )
    os.close(writer)
    assert await process.wait() == 0
    assert site.admin.topics(site.prefix) == {}


def test_it_starts_no_embedded_kafka_where_none_has_run(tmp_path):
    assert "Nothing has run" in commands.run("destroy", "metacan", "--data-dir", tmp_path, status=1).err


async def test_a_policy_that_this_release_cannot_read_does_not_stand_in_the_way(site):
    await site.run_once("--policy", site.policy_file(LANE.format("old")))
    site.admin.create(site.topic("review.newer"), 1)
    policies = (b"not JSON", b'{"of_a_later_release": 1, "lanes": {"newer": {}}}')
    await site.send_to(f"{site.prefix}.policy", *({"key": "applied", "value": each} for each in policies))
    await destroy(site, "--yes")
    assert site.admin.topics(site.prefix) == {}
