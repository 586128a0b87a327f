"""The fixtures that tests share, and the choice and the order of the tests."""

import asyncio
import functools
import gc
import os
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import commands  # noqa: E402
from tests.support.brokers import Broker, speed_up_later_brokers  # noqa: E402
from tests.support.forking import Forker  # noqa: E402
from tests.support.site import Site  # noqa: E402

# The fixtures that start Kafka or a browser. A test that needs one, even through another fixture, is slow.
# Files are run in this order, so that the longest begin first and the test processes end together.
SLOW_FIXTURES = ("own_broker", "managed", "tab", "broker")

JAVA_CALLED = pytest.StashKey[Path]()

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=["too_slow"]
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests, and forbid Java")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collecting imports lives until the end, so looking for garbage in it only wastes time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


def pytest_configure(config):
    if config.getoption("quick"):
        forbid_java(config)
    commands.forker = Forker(commands.environment())


def forbid_java(config):
    """Put a `java` first on PATH that only leaves a file behind, for `no_java_in_a_quick_test` to find."""
    folder = scratch_folder(config)
    java = folder / "java"
    java.write_text('#!/bin/sh\n: > "$0.called"\nexit 1\n')
    java.chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("JAVA_HOME", None)
    config.stash[JAVA_CALLED] = folder / "java.called"


@pytest.fixture(autouse=True)
def no_java_in_a_quick_test(pytestconfig):
    """Fails the test even if it expected its command to fail."""
    yield
    called = pytestconfig.stash.get(JAVA_CALLED, None)
    if called and called.exists():
        called.unlink()
        pytest.fail("This test starts Java. Mark it with `@pytest.mark.slow`.", pytrace=False)


@pytest.hookimpl(tryfirst=True)  # Before `-m` and xdist read the markers.
def pytest_collection_modifyitems(config, items):
    """Mark the slow tests, and leave them out or put them first. A file's tests mostly stay together."""
    needs = defaultdict(set)
    sharing = set()
    for item in items:
        needs[item.path].update(item.fixturenames)
        if shares_a_fixture(item):
            sharing.add(item.path)
        if item.get_closest_marker("slow"):
            needs[item.path].add("own_broker")  # It starts Kafka or another tool by itself.
        elif not set(SLOW_FIXTURES).isdisjoint(item.fixturenames):
            item.add_marker(pytest.mark.slow)

    # The tests of these files stand alone. They are dealt last and singly, so no core idles at the end.
    loose = {path for path in needs.keys() - sharing if needs[path] & {*SLOW_FIXTURES} == {"broker"}}
    for item in items:
        # One process runs each group. Every process that needed the managed broker would start its own.
        group = "managed" if "managed" in needs[item.path] else f"{item.path.parent.name}/{item.path.stem}"
        if item.path not in loose:
            item.add_marker(pytest.mark.xdist_group(group))
    items.sort(
        key=lambda item: ([name not in needs[item.path] for name in SLOW_FIXTURES], item.path in loose)
    )

    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def shares_a_fixture(item):
    """Whether the test uses a fixture that is made once for its class or its file."""
    definitions = item._fixtureinfo.name2fixturedefs.values()
    return any(each[-1].scope in ("class", "module") for each in definitions)


def scratch_folder(config):
    folder = tempfile.TemporaryDirectory(prefix="metacan-tests-")
    config.add_cleanup(folder.cleanup)
    return Path(folder.name)


@functools.cache
def start_shared_broker(config):
    """Start a broker that ends with the tests, and return its address and its folder."""
    # Each round of the cleaner looks at every partition, and this broker has hundreds.
    shared = Broker(scratch_folder(config), {"log.cleaner.backoff.ms": 1000})
    config.add_cleanup(shared.kill)
    asyncio.run(shared.start())
    return shared.address, str(shared.node.folder)


def pytest_xdist_setupnodes(config):
    """This pays only in a whole run, which starts dozens of brokers."""
    if not config.getoption("quick"):
        asyncio.run(speed_up_later_brokers(scratch_folder(config)))


def pytest_configure_node(node):
    """All test processes use the same broker, since each JVM costs much to warm up and to keep."""
    if not node.config.getoption("quick"):
        node.workerinput["broker"] = start_shared_broker(node.config)


@pytest.fixture(scope="session")
def broker(pytestconfig):
    """One real Kafka for every test that leaves its broker alone."""
    given = getattr(pytestconfig, "workerinput", {}).get("broker")
    address, folder = given or start_shared_broker(pytestconfig)
    return SimpleNamespace(address=address, node=SimpleNamespace(folder=Path(folder)))


@pytest.fixture
def site(broker, tmp_path):
    """A deployment with topics of its own."""
    deployment = Site(broker.address, tmp_path / "data")
    yield deployment
    deployment.close()
    deployment.admin.delete(*deployment.admin.topics(deployment.prefix))


@pytest.fixture
def background():
    """Starts a command, and kills it after the test if it is still there."""
    started = []

    def start(*arguments, **options):
        started.append(commands.Process(*arguments, **options))
        return started[-1]

    yield start
    for process in started:
        process.discard()


@pytest.fixture
def own_broker(tmp_path):
    """Makes brokers that the test may harm. They are not started."""
    brokers = []

    def make(*arguments, **options):
        brokers.append(Broker(tmp_path / f"kafka-{len(brokers)}", *arguments, **options))
        return brokers[-1]

    yield make
    for broker in brokers:
        if broker.is_alive:
            broker.kill()


@pytest.fixture
def site_on(tmp_path):
    """Makes a deployment on the given brokers."""
    sites = []

    def make(*brokers):
        sites.append(Site(",".join(broker.address for broker in brokers), tmp_path / "data"))
        return sites[-1]

    yield make
    for site in sites:
        site.close()
