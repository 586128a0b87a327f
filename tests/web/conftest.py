"""Real Chromium for the dashboard's tests. A module's tests share one browser, and so one event loop."""

import os
import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright

from tests.support.browser import PATIENCE_MILLISECONDS, WATCHER

FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("METACAN_REQUIRE_TOOLS") else pytest.skip)("chromium is not on PATH")
    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield launched
        await launched.close()


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """Fails the test if the page throws, breaks its content security policy, or asks another host."""
    page = await browser.new_page(permissions=["clipboard-read", "clipboard-write"])
    page.set_default_timeout(PATIENCE_MILLISECONDS)
    errors, requested = [], []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("request", lambda request: requested.append(request.url))
    await page.add_init_script(WATCHER)
    yield page
    blocked, origin = await page.evaluate("[seen.blocked, location.origin]")
    await page.close()
    assert errors == []
    assert blocked == []
    assert [url for url in requested if not url.startswith(f"{origin}/")] == []
