import pytest

from tests.support.site import Site


@pytest.fixture(scope="class")
def shared_site(broker, tmp_path_factory):
    """A deployment that the tests of one class share."""
    site = Site(broker.address, tmp_path_factory.mktemp("policy") / "data")
    yield site
    site.close()
    site.admin.delete(*site.admin.topics(site.prefix))
