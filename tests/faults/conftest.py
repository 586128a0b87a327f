import pytest

from tests.support.brokers import Broker
from tests.support.site import Site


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
