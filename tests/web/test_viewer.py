"""The dashboard in real Chromium, on a server that needs a viewer's link."""

from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from tests.support.browser import downloaded, expect_total, module_fixture, open_view
from tests.support.commands import NO_PROXY
from tests.support.records import work
from tests.support.reviewing import call, lead, new_token
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")


@module_fixture
async def server(browsed_site):
    """A server, with a viewer's link and a reviewer's token for it."""
    site = browsed_site
    await site.send(work("W1", title="Études sur la santé à Montréal"), work("W2"))
    worker = await site.start_worker("--web-host", "0.0.0.0").ready()
    origin = f"http://127.0.0.1:{worker.port}"
    link = (await lead(site, "reviewers add", "lead", "--viewer")).out.strip()
    token = link.removeprefix(f"{origin}/#")
    reviewers_token = await new_token(site, "r1")
    return SimpleNamespace(
        worker=worker, origin=origin, link=link, token=token, reviewers_token=reviewers_token
    )


@pytest.fixture(autouse=True)
def the_token_is_in_no_address_and_no_log(page, server):
    addresses = []

    def note(request):
        addresses.append(request.url + request.headers.get("referer", ""))

    page.on("request", note)
    yield
    page.remove_listener("request", note)
    assert server.token not in f"{addresses} {server.worker.log}"


async def expect_refusal(page, title):
    await expect(page.locator("main > #refusal:only-child")).to_be_visible()
    await expect(page.locator("h1")).to_have_text(title)


async def open_works(page, link):
    await page.goto(link)
    await open_view(page, "Works")
    await expect_total(page, 2)


async def test_a_link_is_needed_even_where_a_reviewer_is_signed_in(page, server):
    await page.goto(f"{server.origin}/review#{server.reviewers_token}")
    await page.wait_for_function("() => localStorage.getItem('metacan/review/token')")
    await page.goto(f"{server.origin}/#works")
    await expect_refusal(page, "You need a link")


async def test_a_cut_link_is_refused_and_the_whole_one_then_works_in_the_same_tab(page, server):
    await page.goto(server.link[:-1])
    await expect_refusal(page, "This link does not work")
    await open_works(page, server.link)


async def test_a_new_tab_uses_the_last_link(page, server):
    await open_works(page, server.link)
    await page.evaluate("sessionStorage.clear()")
    await page.reload()
    await expect_total(page, 2)


async def test_the_token_leaves_the_history(page, server):
    await open_works(page, server.link)
    await page.go_back()
    assert page.url == f"{server.origin}/#overview"


@pytest.mark.parametrize(
    ("title", "form", "mark"), [("CSV", "csv", "\ufeff"), ("RIS", "ris", ""), ("JSON Lines", "jsonl", "")]
)
async def test_a_download_is_what_a_program_gets_but_for_a_byte_order_mark(page, server, title, form, mark):
    await open_works(page, server.link)
    sent = f"access_token={server.token}".encode()
    with NO_PROXY.open(f"{server.origin}/api/works?format={form}", sent, timeout=60) as response:
        for_programs = response.read().decode()
    assert "Montréal" in for_programs
    assert not for_programs.startswith("\ufeff")
    assert await downloaded(page, title) == (f"works.{form}", mark + for_programs)


async def test_a_reviewers_link_leads_to_the_review_page(page, server):
    await page.goto(f"{server.origin}/#{server.reviewers_token}")
    await expect_refusal(page, "This is a reviewer’s link")
    await page.get_by_role("link", name="the review page").click()
    await expect(page.locator("#reviewer")).to_have_text("r1")


async def test_the_review_page_refuses_a_viewers_link(page, server):
    await page.goto(f"{server.origin}/review#{server.token}")
    await expect(page.locator("h1")).to_have_text("This is a viewer’s link")


async def test_signing_out_forgets_the_link(page, server):
    await open_works(page, server.link)
    await page.get_by_role("button", name="Sign out").click()
    await expect_refusal(page, "You need a link")


async def test_a_revoked_link_fails_a_download_and_then_the_page(page, server, browsed_site):
    token = await new_token(browsed_site, "leaver", viewer=True)
    await open_works(page, f"{server.origin}/#{token}")
    # Or the page's own requests would be the first to meet the revocation.
    await page.route("**/api/**", lambda r: r.abort() if r.request.method == "GET" else r.continue_())
    await lead(browsed_site, "reviewers revoke", "leaver")

    async def is_refused():
        return (await call(server.worker, "/api/summary", token))[0] == 401

    await until(is_refused, "the revocation")
    await page.get_by_role("link", name="CSV").click()
    await expect(page.get_by_role("alert")).to_contain_text("Not downloaded. That link is not valid")
    await page.unroute("**/api/**")
    await expect_refusal(page, "This link does not work")
    assert token not in server.worker.log
