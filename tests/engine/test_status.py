"""What /healthz and /readyz go by."""

from types import SimpleNamespace

import pytest

from stream_app.engine import status as module
from stream_app.engine.status import Phase, Status
from tests.faults.harness import sabotaged
from tests.support.records import SAMPLES_FILE


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def status():
    running = Status()
    running.partitions = [0, 1]
    running.running()
    return running


def test_a_partition_that_leaves_its_input_waiting_is_stuck_until_it_moves(clock, status):
    for clock.now in (0, 100):
        status.note_waiting({0: clock.now, 1: 5, 2: 5})
        assert status.why_not_ready() is None
    clock.now = 200
    status.note_waiting({0: 200, 1: 5, 2: 5})
    assert status.why_unhealthy().startswith("Partition 1 has input waiting")
    assert status.why_not_ready() == status.why_unhealthy()
    status.note_waiting({0: 200, 1: 6, 2: 5})  # Partition 2 is another worker's.
    assert status.why_unhealthy() is None


@pytest.mark.parametrize(
    "cause",
    [
        pytest.param(lambda status: setattr(status, "phase", Phase.RESTORING), id="restore"),
        pytest.param(lambda status: status.retrying("Kafka is down."), id="outage"),
        pytest.param(lambda status: status.note_leaderless(["works partition 1"]), id="no leader"),
    ],
)
def test_a_long_wait_with_a_cause_is_unready_but_healthy(clock, status, cause):
    status.note_waiting({1: 5})
    cause(status)
    for clock.now in (1, 1000):
        status.note_waiting({1: 5})
        assert (status.why_unhealthy(), bool(status.why_not_ready())) == (None, True)
    status.note_leaderless([])
    status.running()
    status.note_waiting({1: 5})
    assert status.why_not_ready() is None


def test_a_batch_that_the_agent_never_finishes_is_stuck(clock, status):
    status.with_agent_since[1] = 0
    assert status.why_unhealthy() is None
    clock.now = 61
    assert "partition 1 has been stuck" in status.why_unhealthy()


def test_being_stuck_is_logged_once_and_so_is_its_end(clock, status, caplog):
    caplog.set_level("INFO")
    for clock.now, position in ((0, 5), (200, 5), (300, 5), (301, 6), (302, 7)):
        status.note_waiting({1: position})
        status.log_health()
    assert [record.levelname for record in caplog.records if "Working on" not in record.message] == [
        "WARNING",
        "INFO",
    ]


async def test_a_stall_is_noticed_without_http(site, background):
    flags = (*site.flags, "--web-port", 0, "--partitions", 1)
    worker = background("run", SAMPLES_FILE, *flags, program=sabotaged("with_a_stall"))
    await worker.says("warning: Partition 0 has input waiting, and has not moved")
