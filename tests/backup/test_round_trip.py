"""`backup` and `restore` against Kafka. What they leave there is read with another client."""

import asyncio
import contextlib
import dataclasses
import json
import random
import time
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import pytest_asyncio

from stream_app.backup import saving
from stream_app.backup.claim import Claim
from stream_app.backup.file import CURRENT, WAITING, WITHDRAWALS, reading, writing
from stream_app.backup.restoring import Restore
from stream_app.backup.saving import save
from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.messages import Message, partition_of
from stream_app.policy.log import stored_policy
from stream_app.policy.model import Policy
from stream_app.records.refusal import MAX_RECORD_BYTES
from stream_app.routing.stamps import LOWEST_STAMP, MAX_AHEAD_MS, stamped
from stream_app.topology import COMMAND_TOPICS, HARVEST_LOG, Topology, find, look_up, set_up, with_topics
from tests.releases.commit_6bf5b3d import names
from tests.releases.topics import load_topics, read_topics
from tests.support import clients, commands, compaction, recount
from tests.support.records import ACCEPTED, GENRE_DIFFERS, encoded, work
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")
class_fixture = pytest_asyncio.fixture(scope="class", loop_scope="module")

POLICY = "[weights]\nretracted = 0.6\n[lanes.french]\nlang = 'fr'"
HEADERS = [("traceparent", b"00-1"), ("twice", b"\xff"), ("twice", None)]
LARGE = {"message.max.bytes": 10**7}
BY_KEY = {"partitioner": "murmur2_random"}
LONG_AGO = 1_700_000_000_000


def connected(site):
    return connect(Connection((site.address,)))


async def restore(site, file, **options):
    return (await site.command("restore", file, "--partitions", site.partitions, **options)).err


async def routed(site, *lanes):
    """Each work's topic, its record byte for byte, and its harvester's headers."""
    found = set()
    for topic, feed in (await site.read(*recount.ROUTES, *lanes)).items():
        for key, message in clients.current(feed).items():
            theirs = tuple(each for each in message.headers if not each[0].startswith("metacan."))
            found.add((key.decode(), topic, message.value.rpartition(b',"triage":')[0], theirs))
    return found


async def messages(site, role):
    found = await site.read_topic(Topology(site.prefix).name(role))
    return [(each.key, each.value, tuple(each.headers), each.timestamp) for each in found]


async def outcome_of_verdicts(site):
    reviewed = clients.current(await site.read_topic(site.topic("reviewed")))
    letters = await site.read_topic(f"{site.prefix}.verdicts.dead-letter")
    return (
        {key: json.loads(each.value)["answers"] for key, each in reviewed.items()},
        Counter((each.key, each.header("metacan.error.code")) for each in letters),
    )


def verdict(work_id, reviewer="r1", answer=True, **members):
    return encoded({"id": work_id, "reviewer": reviewer, "answers": {"metaresearch": answer}, **members})


def padded(record, size):
    return encoded(record | {"padding": "x" * (size - len(encoded(record | {"padding": ""})))})


def only_once_accepted(work_id, site):
    """A record that release 0.1.0 took, and that is now no work, as `policy apply` sends it."""
    message = stamped(Message(None, encoded({"id": work_id, "unknown": 1})), LOWEST_STAMP)
    partition = partition_of(work_id.encode(), site.partitions)
    return {"value": message.value, "headers": message.headers, "partition": partition}


async def fill_command_topics(site):
    """Every such topic gets keys that repeat, a tombstone, and the largest message that it takes."""
    async with connected(site) as cluster:
        deployment = await find(cluster, Topology(site.prefix), "works")
        for role in COMMAND_TOPICS:
            topic = (await with_topics(deployment, role)).topic(role)
            values = [
                *(b"%d" % n for n in range(20)),
                None,
                bytes(int(topic.config["max.message.bytes"]) - 200),
            ]
            each = [
                {"key": f"W{n % 7}", "value": value, "headers": HEADERS, "timestamp": LONG_AGO - n}
                for n, value in enumerate(values)
            ]
            await site.send_to(topic.name, *each, **LARGE, **BY_KEY)


async def send_verdicts(site, worker):
    """Returns when the clock lets in two verdicts that were refused for being ahead of it."""
    topic, ahead = f"{site.prefix}.verdicts", int(time.time() * 1000) + MAX_AHEAD_MS + 8000
    site.admin.alter(topic, message_timestamp_after_max_ms=2**62)
    await until(
        lambda: site.admin.config(topic)["message.timestamp.after.max.ms"] == str(2**62), "the setting"
    )
    dated = datetime.fromtimestamp(ahead / 1000, UTC).isoformat()
    await site.send_to(
        topic,
        {"key": "early", "value": verdict("W5"), "timestamp": ahead},
        {"key": "early too", "value": verdict("W5", "r2", time=dated), "timestamp": ahead},
        {"key": "later", "value": verdict("W1", answer=False), "timestamp": LONG_AGO + 1, "partition": 0},
        {"key": "earlier", "value": verdict("W1"), "timestamp": LONG_AGO, "partition": 1, "headers": HEADERS},
        {
            "key": "after its message",
            "value": verdict("W2", time="2025-01-01T00:00:00Z"),
            "timestamp": LONG_AGO,
        },
        {"key": "fast clock", "value": verdict("W3", time="2025-01-01T00:00:00Z"), "timestamp": 2 * ahead},
        {"key": "fast clock, no time", "value": verdict("W3", "r2"), "timestamp": 2 * ahead},
        {"value": b"\xff not JSON"},
        {"key": "null", "value": None},
        {"key": "squeezed", "value": bytes(3 * 2**20)},
        *({"key": "crowd", "value": verdict("W4", f"r{n}"), "partition": 2} for n in range(50)),
        **LARGE | {"compression.type": "zstd"},
    )

    async def have(letters):
        resolutions, refused = await outcome_of_verdicts(site)
        crowd = resolutions.get(b"W4", {}).get("metaresearch", {}).get("reviewers")
        return (refused.total(), crowd, len(resolutions)) == (letters, 50, 3)

    await until(lambda: have(7), lambda: f"the verdicts:\n{worker.log}")
    await site.send_to(topic, {"key": "one too many", "value": verdict("W4", "r50", False), "partition": 0})
    await until(lambda: have(8), "the last verdict")
    return ahead - MAX_AHEAD_MS


async def send_works(site):
    """Stores the policy too. Some of the works are as large as they can be."""
    worker = await site.start_worker("--policy", site.policy_file(POLICY)).ready(3)
    for route in ("insufficient_payload", "forwarding"):
        site.admin.alter(site.topic(route), max_message_bytes=3 * 2**20)
    await worker.stop()
    row = {"id": "W11", "route_ca_aff": True, "validation_status": "x" * 520_000}  # Conversion doubles that.
    await site.send_to(site.topic("forwarding"), only_once_accepted("W12", site))
    await site.send(
        *(work(f"W{n}", like=GENRE_DIFFERS, lang="fr" if n % 2 else "en") for n in range(100, 130)),
        {"key": "W1", "value": encoded(work("W1")), "headers": HEADERS, "timestamp": LONG_AGO},
        {"key": "W2", "value": encoded(work("W2")), "timestamp": LONG_AGO},
        {"key": "W2", "value": None, "timestamp": LONG_AGO + 10},
        {"key": "W3", "value": None, "timestamp": LONG_AGO + 10},
        {"value": padded(work("W10"), MAX_RECORD_BYTES)},
        {"value": padded(row, MAX_RECORD_BYTES)},
        {"value": b"refused"},
        **BY_KEY,
    )


async def restore_until(site, file, messages):
    """A restore that is interrupted once it has come to this many messages."""

    def interrupt(done, total):
        if done == messages:
            raise InterruptedError

    with reading(file) as backup:
        async with connected(site) as cluster:
            job = Restore(backup, Clock())
            deployment = await job.prepare(cluster, Topology(site.prefix), site.partitions, None)
            claim = Claim(deployment, backup.manifest.sha256)
            with pytest.raises(InterruptedError):
                async with claim.held(on_wait=pytest.fail):
                    await job.write(deployment, claim, interrupt)


class TestARestoreOnOtherPartitionsAfterAnInterruption:
    @class_fixture
    @classmethod
    async def saved(cls, new_site, tmp_path_factory):
        site = new_site()
        await send_works(site)
        worker = await site.start_worker().ready(3)
        await fill_command_topics(site)
        valid_from = await send_verdicts(site, worker)
        await worker.caught_up()
        file = tmp_path_factory.mktemp("backup") / "backup"
        said = (await site.command("backup", file)).err
        await worker.stop()
        await until(lambda: time.time() * 1000 > valid_from, "the clock to catch up")
        with reading(file) as backup:
            before_verdicts = [item.part for item in backup.items()].index("verdicts")
        return SimpleNamespace(site=site, file=file, said=said, before_verdicts=before_verdicts)

    @class_fixture
    @classmethod
    async def restored(cls, new_site, saved):
        """The first restore ends once it has written the works and some of the verdicts."""
        site = new_site(partitions=2)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("stream_app.backup.restoring._CHUNK_BYTES", 2000)  # Or all may be in one chunk.
            await restore_until(site, saved.file, messages=saved.before_verdicts + 30)
        assert 0 < len(await messages(site, "verdicts")) < 61
        return SimpleNamespace(site=site, said=await restore(site, saved.file))

    @pytest.fixture
    def old(self, saved):
        return saved.site

    @pytest.fixture
    def new(self, restored):
        return restored.site

    async def test_the_backup_says_what_it_has_and_what_it_leaves_out(self, saved):
        assert "34 works, 2 withdrawals, 61 verdict messages" in saved.said
        assert "leaves out 1 refused record" in saved.said

    async def test_it_cannot_be_restored_over_its_own_deployment(self, saved):
        assert "not from this backup" in await restore(saved.site, saved.file, status=1)

    async def test_the_second_restore_goes_on_from_the_first(self, restored):
        assert "An earlier restore had written" in restored.said

    async def test_every_work_is_back_on_its_route_and_its_lane(self, old, new):
        assert await routed(new, "review.french") == await routed(old, "review.french")

    async def test_no_work_is_refused_however_large(self, new):
        assert max(len(value) for _, _, value, _ in await routed(new)) > 1_040_000
        assert await new.dead_letters() == []

    async def test_the_tables_are_the_same(self, old, new):
        assert (await new.figures())[1:] == (await old.figures())[1:]

    async def test_the_policy_is_the_same(self, old, new):
        async with connected(old) as cluster:
            before, after = [await stored_policy(cluster, Topology(each.prefix)) for each in (old, new)]
        assert before == after != Policy()

    async def test_the_same_verdicts_are_accepted_and_refused(self, old, new):
        assert await outcome_of_verdicts(new) == await outcome_of_verdicts(old)

    async def test_only_verdicts_that_were_ahead_of_the_clock_get_other_timestamps(self, old, new):
        retimed = {b"early": -1, b"early too": 0, b"fast clock": -1, b"fast clock, no time": -1}
        assert Counter(await messages(new, "verdicts")) == Counter(
            (key, value, headers, retimed.get(key, at))
            for key, value, headers, at in await messages(old, "verdicts")
        )

    @pytest.mark.parametrize("role", COMMAND_TOPICS)
    async def test_a_topic_that_commands_write_is_copied_whole(self, old, new, role):
        before = await messages(old, role)
        after = [each for each in await messages(new, role) if each[0]]  # Harvests' counts have no key.
        name = Topology(new.prefix).name(role)
        if len(new.admin.topics(new.prefix)[name].partitions) > 1:
            assert all(each.partition == partition_of(each.key, 2) for each in await new.read_topic(name))
            before, after = (sorted(each, key=lambda message: message[0]) for each in (before, after))
        assert after == before

    @class_fixture
    @classmethod
    async def revised(cls, restored):
        """Sends versions on other partitions, and returns those that are newer. Its tests come last."""

        def elsewhere(record):
            partition = 1 - partition_of(record["id"].encode(), 2)
            return {"value": encoded(record), "partition": partition, "timestamp": LONG_AGO + 5}

        newer = [work("W1", cited_by=1), work("W11")]
        await restored.site.send(*map(elsewhere, (*newer, work("W2"), work("W3"), work("W100"))))
        await restored.site.run_once()
        return newer

    async def test_only_a_newer_version_replaces_a_restored_one(self, old, new, revised):
        changed = await routed(new) - await routed(old)
        assert {(key, value) for key, _, value, _ in changed} == {
            (each["id"], encoded(each)[:-1]) for each in revised
        }

    async def test_it_cannot_be_restored_again_over_newer_input(self, saved, new, revised):
        assert "not from this backup" in await restore(new, saved.file, status=1)


async def test_a_backup_of_the_first_release_has_what_its_workers_had_left_undone(site, new_site, tmp_path):
    """Its messages wait on the input and on forwarding."""
    topics = read_topics(names.FIXTURE)  # Another test process may be using the fixture's own prefix.
    totals = topics[f"{names.PREFIX}.changelog.totals"].messages
    totals[:] = [
        dataclasses.replace(row, value=row.value.replace(names.PREFIX.encode(), site.prefix.encode()))
        for row in totals
    ]
    await load_topics(site, {name.replace(names.PREFIX, site.prefix): each for name, each in topics.items()})
    await site.send_to(site.topic("forwarding"), only_once_accepted("W200", site))
    said = (await site.command("backup", file := tmp_path / "backup")).err
    assert "waiting input messages, 1 invalid input message, the policy" in said
    await restore(new := new_site(partitions=5), file)
    await site.run_once()
    assert await routed(new) == await routed(site)
    assert {"W200", names.REPLAYED, names.UNREAD_NEW, *names.IN_TRANSIT} <= {
        key for key, *_ in await routed(new)
    }
    assert (await new.figures())[1:] == (await site.figures())[1:]
    assert [letter.key for letter in await new.dead_letters()] == [b"W133"]


async def test_each_backup_beside_a_busy_worker_has_every_work_once_and_up_to_date(site, tmp_path):
    """Every version moves its work to the other route, and two in three need forwarding."""
    ids, shuffle, sent = [f"W{n}" for n in range(300)], random.Random(1), -1
    await site.start_worker().ready(3)

    async def send_round():
        nonlocal sent
        like, at = (ACCEPTED, GENRE_DIFFERS)[sent % 2], LONG_AGO + sent
        records = [encoded(work(each, like=like, cited_by=sent + 1)) for each in ids]
        await site.send(*({"value": r, "partition": shuffle.randrange(3), "timestamp": at} for r in records))
        sent += 1

    async def keep_sending():
        for _ in range(150):
            await send_round()

    await send_round()
    feeding, parts = asyncio.create_task(keep_sending()), Counter()
    async with connected(site) as cluster:
        for _ in range(8):
            least = sent
            with writing(file := tmp_path / "backup", Clock().now()) as writer:
                await save(cluster, Topology(site.prefix), writer, lambda *_: None)
            with reading(file) as backup:
                items = [item for item in backup.items() if item.part != HARVEST_LOG]
            parts.update(item.part for item in items)
            versions = {each.encode(): [] for each in ids}
            for item in items:
                versions[item.address].append(json.loads(item.message.value)["cited_by"])
            assert all(each and each[-1] >= least for each in versions.values())
            assert (
                max(Counter(item.address for item in items if item.part == CURRENT).values(), default=1) == 1
            )
    feeding.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await feeding
    assert parts[CURRENT]
    assert parts.keys() <= {CURRENT, WAITING}


async def test_input_that_no_worker_has_seen_keeps_its_order_and_needs_suitable_topics(
    site, new_site, tmp_path
):
    """The newest version of W1 is read first, and one message lies behind an open transaction."""
    stale, newest = work("W1", cited_by=1), work("W1", cited_by=2)
    await site.send(
        {"value": encoded(newest), "partition": 0, "timestamp": LONG_AGO + 1},
        {"value": encoded(stale), "partition": 1, "timestamp": LONG_AGO},
        {"value": padded(work("W2"), 100_000), "partition": 1},
        {"value": bytes(17 * 2**20), "partition": 2},
        **{"message.max.bytes": 10**8, "compression.type": "zstd"},
    )
    producer = await asyncio.to_thread(compaction.transactional, site.address, site.prefix)
    compaction.write(producer, [(site.input, b"W3", encoded(work("W3")))])
    await site.send({"value": encoded(work("W4")), "partition": 0})
    new = new_site(partitions=1)
    async with connected(site) as cluster:
        with writing(file := tmp_path / "backup", Clock().now()) as writer:
            saving = asyncio.create_task(save(cluster, Topology(site.prefix), writer, lambda *_: None))
            await asyncio.wait([saving], timeout=1.5)  # Longer than other readers wait.
            assert not saving.done()
            await asyncio.to_thread(producer.abort_transaction, 60)
            assert (await saving).unreadable == 1

        new.admin.create(review := new.topic("review"), 1, cleanup_policy="compact", max_message_bytes=50_000)
        await set_up(cluster, Topology(new.prefix), 1, None)
        with reading(file) as backup, pytest.raises(Failure, match=f"{review} has max.message.bytes=50000"):
            await Restore(backup, Clock()).prepare(cluster, Topology(new.prefix), 1, None)
    await new.admin_deletes(review)
    await restore(new, file)
    await new.assert_holds([newest, json.loads(padded(work("W2"), 100_000)), work("W4")])
    assert [letter.header("metacan.error.code") for letter in await new.dead_letters()] == ["too_large"]


async def test_a_record_that_is_compacted_away_meanwhile_is_read_again_or_missed_aloud(site, tmp_path):
    """Once the ledger is read, its works change, and their old records are deleted as compaction would."""
    await site.send(work("W1"), work("W2"), stays := work("W3", like=GENRE_DIFFERS))
    await site.run_once()
    accepted, revised, changes = site.topic("auto_accept"), encoded(work("W1", like=GENRE_DIFFERS)), []

    def delete_all_of(topic):
        site.admin.alter(topic, cleanup_policy="compact,delete")
        deadline = time.monotonic() + 30
        while "delete" not in site.admin.config(topic)["cleanup.policy"]:
            assert time.monotonic() < deadline
        for partition, end in site.admin.offsets(topic, 3, "latest").items():
            site.admin.expire(topic, partition, before=end)

    def change(what, *_):
        if what == "review" and not changes:  # It is read after the ledger, and before the accepted works.
            changes.extend([{"key": "W1", "value": revised}, {"key": "W2", "value": None}])
            clients.produce(site.address, site.input, changes, **BY_KEY)
            commands.run("run", "--once", "--web-port", 0, *site.flags)
            delete_all_of(accepted)

    async def saved():
        with writing(file := tmp_path / "backup", Clock().now()) as writer:
            await save(cluster, Topology(site.prefix), writer, change)
        with reading(file) as backup:
            return [(item.part, item.address, item.message.value) for item in backup.items() if item.address]

    async with connected(site) as cluster:
        assert await saved() == [
            (CURRENT, b"W3", encoded(stays)),
            (CURRENT, b"W1", revised),
            (WITHDRAWALS, b"W2", None),
        ]
        delete_all_of(site.topic("review"))
        with pytest.raises(Failure, match="The routed topics lack W1"):
            await saved()


@pytest.mark.parametrize("role", ["ledger", "verdicts"])
async def test_a_topic_that_vanishes_during_a_backup_is_not_taken_for_empty(
    site, tmp_path, monkeypatch, role
):
    await site.send(work("W1"))
    await site.run_once()
    async with connected(site) as cluster:
        deployment = await look_up(cluster, Topology(site.prefix), *saving.ALL_ROLES)
        await site.admin_deletes(deployment.topology.name(role))

        async def as_it_was(*_):
            return deployment

        monkeypatch.setattr(saving, "look_up", as_it_was)
        monkeypatch.setattr(saving, "find", as_it_was)
        monkeypatch.setattr("stream_app.kafka.cluster.ANSWER_SECONDS", 1)
        with pytest.raises(Failure):
            await saving.back_up(cluster, deployment.topology, tmp_path / "backup", lambda *_: None)
    assert not (tmp_path / "backup").exists()
