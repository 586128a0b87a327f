import asyncio

import hypothesis
import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.brokers import Broker  # noqa: E402
from tests.support.commands import Process  # noqa: E402
from tests.support.site import Site  # noqa: E402

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=["too_slow"]
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """One real Kafka for every test that leaves its broker alone."""
    shared = Broker(tmp_path_factory.mktemp("kafka"))
    asyncio.run(shared.start())
    yield shared
    shared.kill()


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
        started.append(Process(*arguments, **options))
        return started[-1]

    yield start
    for process in started:
        process.discard()
