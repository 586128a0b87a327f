"""The dashboard in real Chromium, on a server that needs a viewer's link."""

import pytest
from playwright.async_api import expect

from tests.support.browser import expect_total, open_view
from tests.support.commands import NO_PROXY
from tests.support.records import work
from tests.support.reviewing import add_reviewer, call, lead
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_from_no_link_to_a_revoked_one(page, site):
    await site.send(work("W1", title="Études sur la santé à Montréal"), work("W2"))
    worker = await site.start_worker("--web-host", "0.0.0.0").ready()
    origin = f"http://127.0.0.1:{worker.port}"
    link = (await lead(site, "reviewers add", "lead", "--viewer")).out.strip()
    token = link.removeprefix(f"{origin}/#")
    reviewers_token = await add_reviewer(site, "r1")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url + request.headers.get("referer", "")))

    async def expect_refusal(title):
        await expect(page.locator("main > *")).to_have_id("refusal")
        await expect(page.locator("h1")).to_have_text(title)

    await page.goto(f"{origin}/review#{reviewers_token}")
    await page.wait_for_function("() => localStorage.getItem('metacan/review/token')")
    await page.goto(f"{origin}/#works")
    await expect_refusal("You need a link")
    await page.goto(link[:-1])
    await expect_refusal("This link does not work")

    await page.goto(link)
    await open_view(page, "Works")
    await expect_total(page, 2)
    await page.evaluate("sessionStorage.clear()")  # As in a new tab.
    await page.reload()
    await expect_total(page, 2)
    await page.go_back()
    assert page.url == f"{origin}/#overview"
    await page.go_forward()

    for title, form, mark in (("CSV", "csv", "\ufeff"), ("RIS", "ris", ""), ("JSON Lines", "jsonl", "")):
        async with page.expect_download() as started:
            await page.get_by_role("link", name=title).click()
        download = await started.value
        sent = f"access_token={token}".encode()
        with NO_PROXY.open(f"{origin}/api/works?format={form}", sent, timeout=60) as response:
            for_programs = response.read().decode()
        assert "Montréal" in for_programs
        assert not for_programs.startswith("\ufeff")
        assert (await download.path()).read_bytes().decode() == mark + for_programs
        assert download.suggested_filename == f"works.{form}"

    await page.goto(f"{origin}/#{reviewers_token}")
    await expect_refusal("This is a reviewer’s link")
    await page.get_by_role("link", name="the review page").click()
    await expect(page.locator("#reviewer")).to_have_text("r1")
    await page.goto(f"{origin}/review#{token}")
    await expect(page.locator("h1")).to_have_text("This is a viewer’s link")
    await page.goto(f"{origin}/")
    await page.get_by_role("button", name="Sign out").click()
    await expect_refusal("You need a link")

    await page.goto(link)
    await open_view(page, "Works")
    await expect_total(page, 2)
    await page.get_by_role("button", name="Pause").click()
    await lead(site, "reviewers revoke", "lead")

    async def is_refused():
        return (await call(worker, "/api/summary", token))[0] == 401

    await until(is_refused, "the revocation")
    await page.get_by_role("link", name="CSV").click()
    await expect(page.get_by_role("alert")).to_contain_text("Not downloaded. That link is not valid")
    await page.get_by_role("button", name="Resume").click()
    await expect_refusal("This link does not work")
    assert token not in f"{addresses} {worker.log}"
