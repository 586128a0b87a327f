import pytest

from tests.support.site import Site


@pytest.fixture
def empty_site(broker, tmp_path):
    """Makes a site with nothing under its prefix, to restore to."""
    sites = []

    def make(partitions):
        sites.append(Site(broker.address, tmp_path / f"restored-{len(sites)}", partitions))
        return sites[-1]

    yield make
    for site in sites:
        site.close()
        site.admin.delete(*site.admin.topics(site.prefix))
