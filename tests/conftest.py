import asyncio
import functools
import tempfile
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import commands  # noqa: E402
from tests.support.brokers import Broker, archive_classes  # noqa: E402
from tests.support.forking import Forker  # noqa: E402
from tests.support.site import Site  # noqa: E402

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=["too_slow"]
)
hypothesis.settings.load_profile("seeded")
commands.forker = Forker(commands.environment())


def pytest_collection_modifyitems(items):
    """The slowest folders go first, so that the test processes end at about the same time."""
    items.sort(key=lambda item: (item.path.parent.name != "faults", item.path.parent.name != "engine"))


def scratch_folder(config):
    folder = tempfile.TemporaryDirectory(prefix="metacan-kafka-")
    config.add_cleanup(folder.cleanup)
    return Path(folder.name)


@functools.cache
def start_shared_broker(config):
    """Returns its address and its folder. It ends with the tests."""
    shared = Broker(scratch_folder(config))
    config.add_cleanup(shared.kill)
    asyncio.run(shared.start())
    return shared.address, str(shared.node.folder)


def pytest_xdist_setupnodes(config):
    """It pays only in a whole run, which starts dozens of brokers."""
    asyncio.run(archive_classes(scratch_folder(config)))


def pytest_configure_node(node):
    """All test processes use the same broker, since each Java machine costs much to warm up and to keep."""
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
