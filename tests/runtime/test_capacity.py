"""How many workers `run --once` starts by default: as many as pay off, and as the container has room for."""

import gzip
import subprocess

import pytest

from stream_app.harvests.files import FileReading
from stream_app.runtime.capacity import memory_limit, room_for_workers, workers_for
from tests.support.records import SAMPLES_FILE, encoded, work
from tests.support.waiting import until

MIB = 2**20


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/", {"memory.max": 700 * MIB}),
        ("0::/a:b/c", {"a:b/c/memory.max": "max", "a:b/memory.max": 700 * MIB, "d/memory.max": MIB}),
        ("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/", {"memory/memory.limit_in_bytes": 700 * MIB}),
    ],
    ids=["container", "a parent's limit", "version 1"],
)
def test_the_memory_limit_is_the_lowest_of_our_control_groups(tmp_path, groups, limits):
    unlimited = memory_limit(tmp_path)
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory_limit(tmp_path) == 700 * MIB < unlimited


@pytest.mark.parametrize(
    ("cores", "mebibytes", "beside_kafka", "workers"),
    [(2, 16_000, True, 2), (16, 2048, True, 2), (16, 2048, False, 4), (16, 512, False, 1)],
)
def test_each_core_gets_a_worker_as_far_as_the_memory_goes(cores, mebibytes, beside_kafka, workers):
    assert room_for_workers(cores, mebibytes * MIB, beside_kafka=beside_kafka) == workers


def test_a_backlog_gets_one_worker_if_it_is_small_or_small_beside_the_ledger():
    assert [workers_for(backlog, 0) for backlog in (0, 5, 39_999, 40_000, 150_000)] == [1, 1, 1, 2, 7]
    assert [workers_for(backlog, 4_000_000) for backlog in (100_000, 500_000)] == [1, 5]


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_the_records_of_files_are_estimated_from_the_first_few_and_none_is_counted(tmp_path, pack):
    file = tmp_path / "works.jsonl"
    file.write_bytes(
        pack(
            b"\n".join(
                encoded({"id": f"W{n + 10**6}", "title": str(7**n % 10**300)}) for n in range(400, 9400)
            )
        )
    )
    reading = FileReading([str(file)], None, warn=pytest.fail, inform=pytest.fail)
    assert reading.estimate_records() == pytest.approx(9000, rel=0.25)
    assert reading.records == 0


async def test_a_large_file_gets_a_worker_for_each_core_and_five_records_get_one(site, tmp_path):
    site.partitions = 3
    two_cores = {"LOKY_MAX_CPU_COUNT": "2"}
    assert "Worker 1" not in (await site.run_once(SAMPLES_FILE, env=two_cores)).err
    # The short records at its start make it look large, without the time that a large one would take.
    short = [encoded({"id": f"W{number}"}) for number in range(1, 1001)]
    file = tmp_path / "works.jsonl"
    file.write_bytes(b"\n".join([*short, *[encoded(work("W1001", title="word " * 20_000))] * 200]))
    result = await site.run_once(file, "--allow-partial", env=two_cores)
    assert "Starting 2 workers." in result.err
    assert "This run: 1,200 records: 1,001 new, 199 known" in result.out

    await site.worker_without_http()
    beside_a_service = await site.run_once(file, "--allow-partial", "--again", env=two_cores)
    assert "Worker 1" not in beside_a_service.err


async def test_a_run_with_no_core_to_spare_builds_the_catalog_only_when_asked(site):
    await site.run_once(SAMPLES_FILE, "--no-catalog")
    flags = ("-", "--once", "--workers", 2)
    command = await site.start_worker(*flags, env={"LOKY_MAX_CPU_COUNT": "2"}, stdin=subprocess.PIPE).ready()
    assert (await command.caught_up())["works"] == 5
    assert not any(site.data_dir.glob("catalog/**/*.sqlite"))

    async def is_listed():
        status, body = await command.get("/api/works")
        return status == 200 and body["total"] == 5

    await until(is_listed, "the catalog")
