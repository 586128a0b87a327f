"""Real Chromium for the pages' tests. A module's tests share one tab, and so one event loop."""

import os
import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright

from tests.support.browser import PATIENCE_MILLISECONDS, WATCHER
from tests.support.site import Site

FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Passing each frame and each request between processes costs more than making it.
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    # No page lives long enough to gain by optimised code, and no core is free to collect garbage on.
    "--js-flags=--no-opt --no-maglev --single-threaded-gc",
)
CLEAR_STORAGE = "location.origin === 'null' || (localStorage.clear(), sessionStorage.clear())"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def tab():
    """Opening a tab costs Chromium seconds of CPU, which is more than most of the tests take."""
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        (pytest.fail if os.environ.get("METACAN_REQUIRE_TOOLS") else pytest.skip)("chromium is not on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        opened = await browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        opened.set_default_timeout(PATIENCE_MILLISECONDS)
        await opened.add_init_script(WATCHER)
        yield opened
        await browser.close()


@pytest.fixture(scope="module")
def browsed_site(tab, broker, tmp_path_factory):
    """A `site` for a whole module. It asks for `tab` so that no worker starts where there is no Chromium."""
    site = Site(broker.address, tmp_path_factory.mktemp("browsed"))
    yield site
    site.close()
    site.admin.delete(*site.admin.topics(site.prefix))


@pytest.fixture
def idle_address():
    """Where the tab waits between tests. A module may name a view, which spares it loading the page."""
    return "about:blank"


@pytest_asyncio.fixture(loop_scope="module")
async def page(tab, idle_address):
    """The tab, with empty storage. Fails the test if the page throws, breaks its CSP or asks another host."""
    await tab.set_viewport_size({"width": 1280, "height": 720})
    errors = []
    requested = []
    listeners = {
        "pageerror": lambda error: errors.append(error.stack),
        "request": lambda request: requested.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    blocked, origin = await tab.evaluate("[seen.blocked.splice(0), location.origin]")
    await tab.evaluate(CLEAR_STORAGE)
    await tab.goto(idle_address)
    await tab.context.set_offline(False)
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert errors == []
    assert blocked == []
    assert [url for url in requested if not url.startswith(f"{origin}/")] == []
