import pytest

from tests.releases.release_site import ReleaseSite


@pytest.fixture
async def new_site(broker, tmp_path):
    """Makes a deployment, and removes it so thoroughly that the next test can use the same prefix."""
    sites = []

    def make(prefix=None):
        sites.append(ReleaseSite(broker.address, tmp_path / "data", prefix))
        return sites[-1]

    yield make
    for site in sites:
        try:
            for process in site.processes:
                await process.stop()  # A killed worker would stay in the group until its session ended.
        finally:
            site.close()
            await site.admin_deletes(*site.admin.topics(site.prefix))
