import asyncio

import pytest

from tests.support.managed import Managed
from tests.support.tokens import TokenServer


@pytest.fixture(scope="session")
def managed(tmp_path_factory):
    """One broker like a managed service's, for every test that needs one."""
    shared = Managed(tmp_path_factory.mktemp("managed"))
    asyncio.run(shared.start())
    yield shared
    shared.kill()


@pytest.fixture
def tenant(managed, site_on):
    """A deployment on that broker. The test reads and administers it through the open listener."""
    return site_on(managed)


@pytest.fixture
def token_server():
    with TokenServer() as server:
        yield server
