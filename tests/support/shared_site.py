"""A deployment that the tests of a module share, so that it is filled only once."""

import asyncio
import contextlib

from tests.support.site import Site


@contextlib.contextmanager
def shared_site(broker, tmp_path_factory, fill):
    """Yield a site after `await fill(site)`, and delete its topics afterwards."""
    site = Site(broker.address, tmp_path_factory.mktemp("data"))
    asyncio.run(fill(site))
    yield site
    site.admin.delete(*site.admin.topics(site.prefix))
