"""`backup` replaces a file only with one that is at least as good."""

import json
import zipfile

import pytest

from stream_app.backup.file import CURRENT, WAITING, WITHDRAWALS, Item, reading, writing
from stream_app.backup.replacing import check_nothing_lost
from stream_app.backup.saving import back_up
from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.messages import Message
from stream_app.topology import Topology, find, with_topics
from tests.backup.test_round_trip import connected
from tests.support.records import work
from tests.support.verdicts import send_verdicts, verdict

pytest_plugins = ["tests.support.server"]


def item(part, key, value=b"{}"):
    return Item(part, key, 1, Message(key, value))


def compare(folder, *, earlier, new, topic_ids=None):
    for name, items in (("earlier", earlier), ("new", new)):
        with writing(folder / name, Clock().now()) as writer:
            for each in items:
                writer.add(each)
            writer.finish("metacan", None, {}, {}, topic_ids or {})
    with reading(folder / "earlier") as before, reading(folder / "new") as after:
        check_nothing_lost(before, after)


def test_what_changes_in_ordinary_use_is_no_loss(tmp_path):
    compare(
        tmp_path,
        earlier=[
            *(item(CURRENT, key) for key in (b"W1", b"W2", b"W3")),
            item(WAITING, b"W4"),
            item("reviewers", b"r1"),
            item("abstracts", b"W1"),
            item("abstracts", b"W1", None),
            item("abstracts", b"W2"),
        ],
        new=[
            item(CURRENT, b"W1", b"revised"),
            item(WITHDRAWALS, b"W2", None),
            item(WAITING, b"W3"),
            item("reviewers", b"r1", b"revoked"),
            item("abstracts", b"W2"),
        ],
    )


@pytest.mark.parametrize(
    ("part", "noun"),
    [(CURRENT, "works"), ("verdicts", "verdicts"), ("queues", "queues"), ("abstracts", "abstracts")],
)
def test_a_loss_is_noticed_even_if_more_has_come_since(tmp_path, part, noun):
    with pytest.raises(Failure, match=f"has lost 1 of its 1 {noun}"):
        compare(
            tmp_path,
            earlier=[item(part, b"W1", b"1")],
            new=[item(part, b"W2", b"2"), item(part, b"W3", b"3")],
        )


def test_an_abstract_may_leave_only_the_topic_that_had_it(tmp_path):
    both = [item("abstracts", b"W1"), item("abstracts", b"W2")]
    compare(tmp_path, earlier=both, new=both[:1], topic_ids={"abstracts": "the same"})
    with pytest.raises(Failure, match="has lost 1 of its 2 abstracts"):
        compare(tmp_path, earlier=both, new=both[:1])


async def backed_up(site, file):
    async with connected(site) as cluster:
        return await back_up(cluster, Topology(site.prefix), file, lambda *_: None)


async def assert_kept(site, file, because):
    before = file.read_bytes()
    with pytest.raises(Failure, match=f"is kept as it is.*{because}"):
        await backed_up(site, file)
    assert (file.read_bytes(), [*file.parent.iterdir()]) == (before, [file])


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "nightly"


async def test_a_file_that_is_no_backup_of_this_deployment_is_kept(site, new_site, file):
    other = new_site(partitions=1)
    for each in (site, other):
        await each.send(work("W1"))
    file.write_text("A thesis.")
    await assert_kept(site, file, "It is not a backup")
    file.write_text("")
    await backed_up(site, file)
    await assert_kept(other, file, f"another deployment, {site.prefix}")

    await site.admin_deletes(site.input)
    await site.send(work("W1"))
    await assert_kept(site, file, "another deployment with the same prefix")

    await site.admin_deletes(site.input)
    await site.command("restore", file, "--partitions", 1)
    assert (await backed_up(site, file)).manifest.counts == {CURRENT: 1}


async def test_a_backup_that_lacks_what_people_typed_replaces_nothing_and_fails(site, file, tmp_path):
    site.partitions = 1
    await site.send(work("W1"))
    await send_verdicts(site, verdict(sts=True), verdict(sts=False))
    await site.run_once()

    async def add_to(role):
        async with connected(site) as cluster:
            deployment = await with_topics(await find(cluster, Topology(site.prefix), "works"), role)
        await site.send_to(deployment.topic(role).name, {"key": "first", "value": role})

    for role, noun in (("samples", "messages of samples"), ("reviewers", "reviewers")):
        await add_to(role)
        await backed_up(site, file)
        await site.admin_deletes(Topology(site.prefix).name(role))
        await assert_kept(site, file, f"has lost 1 of its 1 {noun}")
        await add_to(role)

    with zipfile.ZipFile(file) as archive:  # A file that names no topic ids is judged by its content.
        manifest, messages = json.loads(archive.read("manifest.json")), archive.read("messages.zst")
    del manifest["topic_ids"]
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("messages.zst", messages)
    assert (await backed_up(site, file)).manifest.topic_ids

    site.admin.expire(f"{site.prefix}.verdicts", 0, before=1)
    await assert_kept(site, file, f"deleted the oldest messages of {site.prefix}.verdicts")
    await site.admin_deletes(f"{site.prefix}.policy")
    said = (await site.command("backup", tmp_path / "new", status=1)).err
    assert said.count("The backup is not complete.") == 2
    with reading(tmp_path / "new") as written:
        assert written.manifest.counts["verdicts"] == 1
