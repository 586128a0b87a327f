"""A state folder is only a cache, whatever is in it."""

import asyncio
import os
import resource
import shutil
import subprocess
import sys

import pytest

from stream_app.devkit.synthetic import synthetic_works
from stream_app.engine.store import PartitionStore, Position, StoreFault
from tests.support.records import SAMPLES, SAMPLES_FILE, work
from tests.support.site import shared_site
from tests.support.waiting import until


def state_of(site):
    return site.data_dir / "state" / site.prefix


async def test_a_folder_from_an_earlier_deployment_of_the_same_name(site):
    await site.run_once(SAMPLES_FILE)
    await site.admin_deletes(*site.admin.topics(site.prefix))
    # Through another folder, until the new changelogs are longer than those that the first one saw.
    others = list(synthetic_works(200))
    await site.send(*others)
    await site.run_once("--data-dir", site.data_dir / "elsewhere")

    result = await site.run_once(SAMPLES_FILE)
    assert "is not a copy of this cluster's" in result.err
    assert "5 new" in result.out
    await site.assert_holds([*others, *SAMPLES.values()])


@pytest.fixture(scope="module")
def filled(broker, tmp_path_factory):
    """A deployment whose state folder holds 900 works."""
    with shared_site(broker, tmp_path_factory.mktemp("filled")) as site:
        asyncio.run(site.send(*synthetic_works(900)))
        asyncio.run(site.run_once())
        yield site


@pytest.mark.parametrize("damaged", ["CURRENT", "MANIFEST-*", "*.sst"])
async def test_a_corrupt_folder_is_restored(filled, tmp_path, damaged):
    copy = shutil.copytree(filled.data_dir, tmp_path / "copy")
    for path in copy.rglob(damaged):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 3] + b"rot!" + content[len(content) // 3 + 4 :])
    await filled.send(*synthetic_works(900))
    result = await filled.run_once("--data-dir", copy)
    assert "so it is restored from Kafka" in result.err
    assert "0 new, 900 known" in result.out
    await filled.assert_holds(list(synthetic_works(900)))


def test_a_manifest_on_which_rocksdb_would_never_return_is_corrupt(tmp_path):
    store = PartitionStore(tmp_path / "store")
    store.open()
    store.write({}, {"table": Position("id", 1)})
    store.close()
    [manifest] = store.path.glob("MANIFEST-*")
    with manifest.open("ab") as file:
        file.write(b"\0\0\0\0\1\0\x08" + bytes(20))  # A type that only a recycled log has.
    opening = f"PartitionStore(Path({str(store.path)!r})).open()"
    program = f"from stream_app.engine.store import Path, PartitionStore; {opening}"
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60).stderr
    assert "is damaged), so it is restored from Kafka" in said


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
async def test_a_full_disk_is_waited_out(site):
    def leave_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))

    await site.run_once(SAMPLES_FILE)
    await site.send(work("W1"))
    worker = site.start_worker(preexec_fn=leave_no_room, env={"PYTHONDONTWRITEBYTECODE": "1"})
    await worker.says("is full. Free some space.")
    assert (await worker.get("/readyz"))[0] == 503
    resource.prlimit(worker.popen.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await worker.caught_up()
    await site.assert_holds([*SAMPLES.values(), work("W1")])


def test_a_healthy_store_outlives_running_out_of_files_at_any_step(tmp_path):
    store, limits = PartitionStore(tmp_path / "partition-0"), resource.getrlimit(resource.RLIMIT_NOFILE)
    for number in range(3):  # Each leaves a file of rows.
        store.open()
        store.write({"t": [(b"%d" % number, b"row")]}, {"t": Position("id", number)})
        store.close()
    first_free = os.dup(2)
    os.close(first_free)
    faults = []
    for limit in range(first_free, first_free + 100):
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
        try:
            store.open()
            assert store.get_many("t", [b"0", b"1", b"2"]) == [b"row"] * 3
            break
        except StoreFault as fault:
            faults.append((limit, str(fault)))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert store.positions == {"t": Position("id", 2)}
    store.close()
    assert len(faults) > 2
    assert all(f"Too many open files: the limit is {limit}." in message for limit, message in faults)


async def test_too_few_files_end_the_command_with_the_limit_and_cost_no_folder(site, background):
    site.partitions = 6
    await site.run_once(SAMPLES_FILE)
    rows = set(state_of(site).rglob("IDENTITY"))
    identities = {path.read_text() for path in rows}
    starved = background(
        *("run", "--once", "--web-port", 0, *site.flags),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)),
    )
    assert await starved.exit_status() == 1
    assert "Too many open files: the limit is 48. Raise it with `ulimit -n`" in starved.log.splitlines()[-1]
    assert len(identities) == 6
    assert {path.read_text() for path in rows} == identities


async def test_a_folder_in_use_is_left_to_its_worker(site):
    await site.worker_without_http()
    await site.run_once(SAMPLES_FILE)
    assert sorted(path.name for path in state_of(site).iterdir() if path.is_dir()) == ["worker-1", "worker-2"]
    await site.assert_holds(list(SAMPLES.values()))


async def test_a_restore_from_changelogs_that_were_really_compacted(site):
    eager = {
        "cleanup_policy": "compact",
        "segment_ms": 100,
        "max_compaction_lag_ms": 100,
        "delete_retention_ms": 0,
    }
    tables = ("ledger", "venues", "institutions", "totals")
    for topic in (*map(site.changelog, tables), site.topic("review"), site.topic("auto_accept")):
        site.admin.create(topic, site.partitions, **eager)
    bodies, stale_copy = list(synthetic_works(300)), site.data_dir / "stale"

    def revision(number):
        return [
            body | {"id": f"W{index}"} for index, body in enumerate(bodies[number * 60 : number * 60 + 60])
        ]

    await site.send(*revision(0))
    await site.run_once()
    shutil.copytree(site.data_dir / "state", stale_copy / "state")
    worker = await site.worker_without_http()
    for number in (1, 2, 3):
        await site.send(*revision(number))
        await site.drained()
    await site.send(*({"key": f"W{index}", "value": None} for index in range(20)))
    await site.drained()
    await worker.stop()

    async def is_compacted():
        """Of 260 ledger rows, the last 80 may be in the segments that Kafka is still writing."""
        ledger, totals = [await site.read_topic(site.changelog(table)) for table in ("ledger", "totals")]
        return len(ledger) <= 60 + 80 and all(row.offset > 0 for row in totals)

    await until(is_compacted, "the log cleaner")
    for folder in (stale_copy, site.data_dir / "empty"):
        await site.send(*revision(3)[20:])
        assert "0 new, 40 known" in (await site.run_once("--data-dir", folder)).out
    await site.send(*revision(4))
    assert "20 new, 0 known, 40 revised" in (await site.run_once("--data-dir", site.data_dir / "empty")).out
    await site.assert_holds(revision(4))
