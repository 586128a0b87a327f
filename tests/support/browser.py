"""What the pages' tests share: a watcher inside the page, and ways to drive the page."""

import os
from pathlib import Path

import pytest_asyncio
from playwright.async_api import expect

PATIENCE_MILLISECONDS = 120_000
MARKUP = "<img src=x onerror=alert(1)>"
EMPTY_VIEW = "#works/-"  # A view of the dashboard that shows nothing of the deployment.

# Notes what the policy blocks, each title of the tab, and the requests that are under way.
WATCHER = """
    window.seen = { blocked: [], titles: [], asked: 0, open: 0, counting: 0, mostCounting: 0 };
    addEventListener("securitypolicyviolation", (event) => seen.blocked.push(event.violatedDirective));
    addEventListener("DOMContentLoaded", () => {
        const note = () => seen.titles.push(document.title);
        new MutationObserver(note).observe(document.head, { childList: true, subtree: true });
    });
    const realFetch = fetch;
    window.fetch = (url, options) => {
        let isCount = url.startsWith("api/counts");
        const counted = () => { seen.counting -= isCount; isCount = false; };
        options.signal.addEventListener("abort", counted);
        seen.asked += 1;
        seen.open += 1;
        seen.counting += isCount;
        seen.mostCounting = Math.max(seen.mostCounting, seen.counting);
        return realFetch(url, options).finally(() => { seen.open -= 1; counted(); });
    };
"""

expect.set_options(timeout=PATIENCE_MILLISECONDS)

# A fixture that uses the tab must run on the tab's event loop, which is the module's.
module_fixture = pytest_asyncio.fixture(scope="module", loop_scope="module")
class_fixture = pytest_asyncio.fixture(scope="class", loop_scope="module")
function_fixture = pytest_asyncio.fixture(loop_scope="module")


async def serious_violations(page):
    """What axe-core finds on the page as it is now."""
    if not await page.evaluate("Boolean(window.axe)"):
        await page.evaluate(Path(os.environ["AXE_CORE"]).read_text())
    found = (await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })"))["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    return [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious]


async def open_view(page, title):
    await page.get_by_role("navigation").get_by_role("link", name=title).click()


async def expect_total(page, works):
    """The list has answered its present address, with this total."""
    total = page.locator("#total[aria-busy=false]")
    await expect(total).to_have_text(f"{works:,} work{'' if works == 1 else 's'}")


async def downloaded(page, link):
    """Clicks a link, and returns the name and the text of the file that it downloads."""
    async with page.expect_download() as started:
        await page.get_by_role("link", name=link).click()
    download = await started.value
    return download.suggested_filename, (await download.path()).read_bytes().decode()


async def look_up(page, text):
    await open_view(page, "Overview")
    await page.get_by_label("Look up a work").fill(text)
    await page.keyboard.press("Enter")
