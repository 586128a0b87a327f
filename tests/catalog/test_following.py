"""The catalog against real topics: when it goes on, when it starts anew, and how processes share it."""

import asyncio
import contextlib
import logging
import shutil
import signal
import sqlite3
import sys

import pytest

from stream_app.catalog import store
from stream_app.catalog.store import read_state, write_state
from stream_app.devkit.synthetic import synthetic_works
from stream_app.errors import Failure
from stream_app.triage.filters import Filters
from tests.support import compaction
from tests.support.catalogs import ask, assert_catalog_holds, catalog_of, ids_of, rows_of
from tests.support.records import ACCEPTED, encoded
from tests.support.routed import ids_in, routed, routed_bytes
from tests.support.waiting import until

# The command, with a commit and a pause after every few messages, so that a test can catch it halfway.
HALTING = """
import sys, time
from stream_app.__main__ import main
from stream_app.catalog import following, indexing

following._STEP_MESSAGES = following._COMMIT_MESSAGES = 1
flush, calls = indexing.Additions.flush, iter(range(99))

def flush_and_halt(self):
    flush(self)
    if next(calls):
        print("inside a transaction", file=sys.stderr, flush=True)
        time.sleep(600)

indexing.Additions.flush = flush_and_halt
main()
"""


@pytest.fixture
def site(site, caplog):
    """It has only the review topic, and the others count as empty."""
    caplog.set_level(logging.INFO, "stream_app")
    site.admin.create(site.topic("review"), 1, cleanup_policy="compact,delete")
    return site


async def put(site, *works):
    for route in {work.fields.triage.route for work in works}:
        messages = [
            {"key": work.id, "value": work.value} for work in works if work.fields.triage.route == route
        ]
        await site.send_to(site.topic(route), *messages)


async def bury(site, work_id, moved_to="withdrawn"):
    headers = {"metacan.revision": "2", "metacan.moved-to": moved_to}
    await site.send_to(site.topic("review"), {"key": work_id, "headers": headers})


def file_of(site):
    [path] = site.data_dir.glob("catalog/*/*/*.sqlite")
    return path


@contextlib.contextmanager
def opened(site):
    with contextlib.closing(sqlite3.connect(file_of(site), isolation_level=None)) as database:
        yield database


def everything(snapshot):
    slots = snapshot.sorted(snapshot.passing(Filters(route=["review"])), "id", descending=False)
    return [work.id for work in snapshot.works(slots)]


async def test_it_goes_on_where_it_was_and_takes_in_a_topic_that_comes_later(site, caplog):
    await put(site, routed("W1"), routed("W2"))
    assert await ask(site, ids_of) == ["W1", "W2"]
    first = file_of(site)
    site.admin.create(site.topic("auto_accept"), 2)
    await put(site, routed("W3", like=ACCEPTED))
    await bury(site, "W1")
    assert await ask(site, ids_of) == ["W2", "W3"]
    assert (file_of(site), caplog.messages) == (first, [])


async def test_a_move_whose_record_is_lost_takes_the_work_off_its_route(site):
    await put(site, routed("W1"), routed("W2"))
    await bury(site, "W1", "auto_accept")
    assert await ask(site, lambda snapshot: (ids_of(snapshot), snapshot.state.has_moves)) == (["W2"], False)


async def test_a_work_stays_listed_while_an_open_transaction_hides_its_new_record(site):
    site.admin.create(site.topic("auto_accept"), 1)
    await put(site, routed("W1"))
    mover = compaction.transactional(site.address, site.prefix)
    moved = routed("W1", like=ACCEPTED).value.replace(b'"revision":1', b'"revision":2')
    compaction.write(mover, [(site.topic("auto_accept"), "W1", moved)])
    await bury(site, "W1", "auto_accept")
    assert await ask(site, lambda snapshot: ids_of(snapshot, route=["review"])) == ["W1"]
    mover.commit_transaction()
    assert await ask(site, lambda snapshot: [*rows_of(snapshot, "route")]) == ["auto_accept"]


def overwrite(path, start, length):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xa5" * length)


def execute(statement):
    def harm(site):
        with opened(site) as database:
            database.execute(statement)

    return harm


def misspell_the_index_of_terms(site):
    before, _, after = file_of(site).read_bytes().rpartition(b'route"review"')
    file_of(site).write_bytes(before + b'route"reviex"' + after)


HARMS = {
    "emptied": lambda site: file_of(site).write_bytes(b""),
    "not SQLite": lambda site: overwrite(file_of(site), 0, 100),
    "cut short": lambda site: file_of(site).write_bytes(file_of(site).read_bytes()[:20_000]),
    "overwritten": lambda site: overwrite(file_of(site), 40_000, 200_000),
    "of another format": execute("PRAGMA user_version = 99"),
    "without a table": execute("DROP TABLE resolutions"),
    "with a broken text": execute("INSERT INTO abstracts VALUES (0, CAST(x'ff' AS TEXT))"),
    "with no state": execute("DELETE FROM state"),
    "with a wrong cell": execute("UPDATE columns SET cells = zeroblob(length(cells))"),
    "with a wrong record": execute("UPDATE records SET record = substr(record, 1, 12)"),
    "with a wrong term": misspell_the_index_of_terms,
    "without a record": execute("DELETE FROM records WHERE slot = 1"),
}


async def test_a_damaged_or_deleted_catalog_is_built_again(site, caplog):
    await put(site, routed("W1"), routed("W2", year=1999))
    assert await ask(site, everything) == ["W1", "W2"]
    for name, harm in HARMS.items():
        caplog.clear()
        harm(site)
        assert await ask(site, everything) == ["W1", "W2"], name
        assert ["so it is built again" in message for message in caplog.messages] == [True], name
    shutil.rmtree(site.data_dir)
    assert await ask(site, everything) == ["W1", "W2"]


async def test_an_error_that_is_not_damage_keeps_the_catalog(site):
    await put(site, routed("W1"))
    await ask(site, ids_of)
    first = file_of(site)
    with pytest.raises(Failure, match=r"cannot be used: .*syntax error\. It is kept"):
        await ask(site, lambda snapshot: snapshot.database.execute("SELECT FROM works"))
    assert (await ask(site, ids_of), file_of(site)) == (["W1"], first)


async def test_it_is_built_again_when_a_topic_was_trimmed(site, caplog):
    await put(site, routed("W1"), routed("W2"))
    assert await ask(site, ids_of) == ["W1", "W2"]
    site.admin.expire(site.topic("review"), 0, before=1)
    assert await ask(site, ids_of) == ["W2"]
    assert "was trimmed" in caplog.messages[-1]


async def test_it_is_built_again_when_a_topic_has_lost_messages(site, caplog):
    await put(site, routed("W1"))
    await ask(site, ids_of)
    with opened(site) as database:  # As if the broker had come back from a backup.
        state = read_state(database)
        state.sources[site.topic("review")].positions = [5]
        write_state(database, state)
    await put(site, routed("W2"))
    assert await ask(site, ids_of) == ["W1", "W2"]
    assert "has lost messages" in caplog.messages[-1]


async def test_it_is_built_again_when_a_topic_was_made_anew(site, caplog):
    await put(site, routed("W1"))
    await ask(site, ids_of)
    await site.admin_deletes(site.topic("review"))
    site.admin.create(site.topic("review"), 1)
    await put(site, routed("W2"))  # So the offsets are the same.
    assert await ask(site, ids_of) == ["W2"]
    assert "was deleted" in caplog.messages[-1]
    assert len([*file_of(site).parent.iterdir()]) == 1


async def test_it_notices_that_kafka_may_have_dropped_a_tombstone_that_it_never_read(site, caplog):
    async def is_forgotten():
        await put(site, routed("W2"))  # Kafka compacts only segments that are closed.
        return b"W1" not in {message.key for message in await site.read_topic(site.topic("review"))}

    await put(site, routed("W1"))
    async with catalog_of(site) as catalog:  # As a server's, which has been following until a moment ago.
        await catalog.catch_up(lambda *_: None)
        site.admin.alter(site.topic("review"), **compaction.EAGER)
        await bury(site, "W1")
        await until(is_forgotten, "the log cleaner", 180)
        await catalog.catch_up(lambda *_: None)
        async with catalog.snapshot() as snapshot:
            assert ids_of(snapshot) == ["W2"]
    assert "longer than Kafka keeps tombstones" in caplog.messages[-1]


async def test_it_reads_only_the_abstracts_again_when_one_of_their_tombstones_may_be_gone(site):
    abstracts = site.topic("abstracts")

    async def store_abstract(work_id):
        value = encoded({"id": work_id, "abstract": "Text.", "fetched": "2026-01-01T00:00:00Z"})
        await site.send_to(abstracts, {"key": work_id, "value": value})

    async def is_forgotten():
        await store_abstract("W3")  # Kafka compacts only segments that are closed.
        return b"W1" not in {message.key for message in await site.read_topic(abstracts)}

    def texts(snapshot):
        return [snapshot.with_additions(routed(each)).fetched_abstract for each in ("W1", "W2")]

    site.admin.create(abstracts, 1, **compaction.EAGER)
    await put(site, routed("W1"), routed("W2"))
    for work_id in ("W2", "W1"):
        await store_abstract(work_id)
    assert await ask(site, texts) == ["Text.", "Text."]
    first = file_of(site)
    await site.send_to(abstracts, {"key": "W1"})
    await until(is_forgotten, "the log cleaner", 180)
    assert (await ask(site, texts), file_of(site)) == ([None, "Text."], first)


async def test_a_snapshot_stays_as_it_was_while_another_process_writes(site):
    await put(site, routed("W1"))
    async with catalog_of(site) as catalog:
        await catalog.catch_up(lambda *_: None)
        async with catalog.snapshot() as before:
            await bury(site, "W1")
            assert await ask(site, ids_of) == []
            assert everything(before) == ["W1"]


async def test_others_wait_for_a_builder_and_finish_its_work_when_it_is_killed(
    site, background, caplog, monkeypatch
):
    monkeypatch.setattr(store, "_SILENT_SECONDS", 0)
    records = list(synthetic_works(1200, seed=4))
    for route in ("auto_accept", "insufficient_payload"):
        site.admin.create(site.topic(route), 2)
    await put(site, *(routed_bytes(encoded(record)) for record in records))
    builder = background("export", "all", *site.flags, program=(sys.executable, "-c", HALTING))
    await builder.says("inside a transaction")
    begun, reports = file_of(site), []

    async with catalog_of(site) as one, catalog_of(site) as other:
        waiting = asyncio.gather(*(each.catch_up(lambda *at: reports.append(at)) for each in (one, other)))
        await until(lambda: len(reports) > 4, "the builder's progress")
        assert [(0 < done < total, total) for done, total in {*reports}] == [(True, len(records))]
        assert "Waiting for another process" in caplog.text
        await builder.stop(signal.SIGKILL)
        await waiting
    await assert_catalog_holds(site, records)
    assert file_of(site) == begun


async def test_labels_fail_rather_than_repeat_rows_if_they_find_damage(site):
    await put(site, *(routed(f"W{number}") for number in range(300)))
    await ask(site, ids_of)
    execute("UPDATE records SET record = x'00' WHERE slot = 299")(site)
    assert "The output is not whole" in (await site.command("labels", status=1)).err
    assert len((await site.command("labels")).lines()) == 300


async def test_export_prints_each_work_once_though_it_finds_damage_and_needs_no_data_folder(site, tmp_path):
    ids = [f"W{number}" for number in range(300)]
    await put(site, *map(routed, ids))
    await site.send_to(site.topic("review"), {"key": "W1", "value": "not ours"})
    await ask(site, ids_of)
    execute("UPDATE records SET record = x'00' WHERE slot = 299")(site)
    (tmp_path / "file").touch()
    mended, homeless = await asyncio.gather(
        site.command("export", "review", "--format", "csv"),
        site.command("export", "all", "--data-dir", tmp_path / "file" / "folder"),
    )
    assert ids_in(mended.out, "csv") == ids_in(homeless.out, "jsonl") == ids
    assert "so it is built again" in mended.err
    assert "Skipped 1 message that no worker wrote." in mended.err
    assert "so the catalog is not kept" in homeless.err
