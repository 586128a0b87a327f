import os

import pytest

from tests.review.abstracts.openalex_server import serving


@pytest.fixture
async def openalex(monkeypatch):
    """No request of a test may leave this machine, whatever proxy its developer has."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with serving() as server:
        yield server
