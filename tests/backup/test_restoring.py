"""Restores that are interrupted, run twice at once, or meet a topic that would refuse their messages."""

import asyncio
import contextlib
import time
from datetime import UTC, datetime

import msgspec
import pytest

from stream_app.backup import restoring
from stream_app.backup.claim import Claim
from stream_app.backup.file import CURRENT, Item, reading, writing
from stream_app.backup.restoring import Restore
from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.messages import Message
from stream_app.policy.restores import CLAIMED
from stream_app.review.page.reviewers import Reviewer, Reviewers
from stream_app.topology import Topology, find
from tests.backup.test_round_trip import LONG_AGO, connected, restore
from tests.support.records import SAMPLES_FILE, encoded, work
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]

WORKS = [work(f"W{number}") for number in range(1, 41)]


def written(path, works=WORKS, *more, policy=None):
    with writing(path, Clock().now()) as writer:
        for each in works:
            writer.add(Item(CURRENT, each["id"].encode(), LONG_AGO, Message(None, encoded(each))))
        for item in more:
            writer.add(item)
        writer.finish("metacan", policy, {}, {}, {})
    return path


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(restoring, "_CHUNK_BYTES", 1)
    return written(tmp_path / "backup")


@contextlib.asynccontextmanager
async def prepared(site, file):
    """Gives a function that writes the backup, and the claim under which it does."""

    async def write(on_progress=lambda *_: None):
        async with claim.held(on_wait=lambda: None):
            return await job.write(deployment, claim, on_progress)

    with reading(file) as backup:
        async with connected(site) as cluster:
            job = Restore(backup, Clock())
            deployment = await job.prepare(cluster, Topology(site.prefix), site.partitions, None)
            claim = Claim(deployment, backup.manifest.sha256)
            yield write, claim


def interrupt(done, total):
    if done == total // 2:
        raise InterruptedError


async def test_no_command_takes_a_half_restored_deployment_for_a_whole_one(site, file):
    whole = file.read_bytes()
    worker = await site.start_worker().ready()
    async with prepared(site, file) as (write, _):
        with pytest.raises(InterruptedError):
            await write(interrupt)
    others = [("run", "--once"), ("backup", file), ("publish", SAMPLES_FILE), ("export", "all"), ("serve",)]
    for refused in await asyncio.gather(*(site.command(*each, status=1) for each in others)):
        assert "is only partly restored" in refused.err
    assert file.read_bytes() == whole

    async def is_refused():
        status, body = await worker.get("/api/works")
        return status == 503 and "is only partly restored" in body["error"]

    await until(is_refused, "the running server to notice")

    async with prepared(site, file) as (write, _):
        assert 0 < await write() < len(WORKS)
    assert "is only partly restored" in (await site.command("stats", status=1)).err  # Nothing is routed yet.
    await site.send(late := work("W99"))
    await restore(site, file)
    await site.assert_holds([*WORKS, late])
    assert (await worker.get("/api/summary"))[0] == 200


async def test_a_later_run_trusts_no_mark_over_the_topics(site, file, tmp_path):
    async with prepared(site, file) as (write, _):
        await write()
    with pytest.raises(Failure, match="has another policy than this backup"):
        async with prepared(site, written(tmp_path / "later", policy='{"audit": {"rate": 0.5}}')):
            pass

    await site.admin_deletes(site.input)
    async with prepared(site, file) as (write, claim):
        assert await write() == 0
        await claim.finish()
    await site.admin_deletes(site.input)
    async with prepared(site, file) as (write, _):
        with pytest.raises(InterruptedError):
            await write(interrupt)
    assert "is only partly restored" in (await site.command("stats", status=1)).err


async def test_of_two_restores_at_once_the_later_takes_over_and_nothing_is_doubled(site, file):
    has_begun = asyncio.Event()
    async with prepared(site, file) as (first, _), prepared(site, file) as (second, _):
        writing_first = asyncio.create_task(first(lambda done, _: done == 2 and has_begun.set()))
        await has_begun.wait()
        assert 0 < await second() < len(WORKS)
        with pytest.raises(Failure, match="has taken over"):
            await writing_first
    assert sorted(each.value for each in await site.read_input()) == sorted(map(encoded, WORKS))


async def test_a_run_that_was_killed_is_not_waited_for_for_ever_and_another_backup_is_refused(
    site, file, tmp_path, monkeypatch
):
    monkeypatch.setattr("stream_app.backup.claim._SILENCE_SECONDS", 0.2)
    async with (
        prepared(site, file) as (write, claim),
        prepared(site, written(tmp_path / "other", WORKS[:1])) as (write_other, _),
    ):
        await Claim(claim._deployment, claim._checksum)._announce(CLAIMED)
        with pytest.raises(Failure, match="Another backup was restored"):
            await write_other()
        assert await write() == 0
    assert len(await site.read_input()) == len(WORKS)


async def test_a_restored_link_is_off_until_it_is_issued_again(site, new_site, tmp_path):
    await site.send(work("W1"))
    async with connected(site) as cluster:
        deployment = await find(cluster, Topology(site.prefix), "works")
        token = await Reviewers(deployment.topology).add(deployment, "a1", adjudicator=True, viewer=False)
        await Reviewers(deployment.topology).add(deployment, "v1", adjudicator=False, viewer=True)
    await site.command("backup", file := tmp_path / "backup")
    new = new_site(partitions=1)
    assert "Every link is off" in await restore(new, file)

    async with connected(new) as cluster:
        deployment = await find(cluster, Topology(new.prefix), "works")
        await (reviewers := Reviewers(deployment.topology)).refresh(cluster)
        assert (reviewers.with_token(token), reviewers.by_key["a1"].adjudicator) == (None, True)
        token = await reviewers.add(deployment, "a1", adjudicator=True, viewer=False)
        await reviewers.refresh(cluster)
        assert reviewers.with_token(token).name == "a1"
        with pytest.raises(Failure, match="was a viewer"):
            await reviewers.add(deployment, "v1", adjudicator=False, viewer=False)


async def test_a_limit_on_timestamps_is_named_before_anything_is_written(site, tmp_path):
    entry = msgspec.json.encode(Reviewer("r1", False, datetime.now(UTC), "0"))
    recent = Item("reviewers", b"r1", int(time.time() * 1000), Message(b"r1", entry))
    day = {"message_timestamp_before_max_ms": 86_400_000, "retention_ms": -1}
    site.admin.create(site.input, site.partitions, **day)
    site.admin.create(f"{site.prefix}.verdicts.reviewers", 1, **day)
    with pytest.raises(Failure, match=rf"^{site.input} has message.timestamp.before.max.ms=86400000, so"):
        async with prepared(site, written(tmp_path / "backup", WORKS, recent)):
            pass
    assert await site.read_input() == []
