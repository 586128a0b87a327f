"""The dashboard in real Chromium, while a real deployment changes under it."""

import asyncio
import contextlib
import re

import psutil
import pytest
from playwright.async_api import expect

from tests.support.browser import class_fixture, look_up, module_fixture, open_view
from tests.support.records import DESIGN_DIFFERS, SAMPLES, work
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

LANE = '[lanes.french]\nlang = ["fr"]\n'
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    return seen.asked;
}"""


@module_fixture
async def deployment(browsed_site):
    """The samples, 130 works for the lane, and 600 bad messages. No worker runs on it yet."""
    works = [work(f"W{n}", like=DESIGN_DIFFERS, venue=f"Venue {n % 20}", lang="fr") for n in range(1, 131)]
    await browsed_site.send(*SAMPLES.values(), *works, *[{"value": b"?"}] * 600)
    return browsed_site


async def start_worker(site, *arguments):
    worker = await site.start_worker("--policy", site.policy_file(LANE), *arguments).ready()
    await worker.caught_up()
    return worker


async def visit(page, server, address=""):
    await page.goto(f"http://127.0.0.1:{server.port}/{address}")


async def asks_no_more_than(page, asked):
    await until(lambda: page.evaluate("seen.open === 0"), "the replies")
    await page.clock.fast_forward("01:00")
    assert await page.evaluate("seen.asked") == asked


async def test_an_empty_deployment_says_so_until_records_come(page, site):
    await visit(page, await site.start_worker().ready())
    await expect(page.locator("#headline")).to_have_text("Ready")
    await expect(page.get_by_text("unvalidated machine labels")).to_be_visible()
    for view, text in [
        ("Venues", "No venues yet."),
        ("Works", "No works yet."),
        ("Harvests", "No harvests yet."),
        ("Overview", "No records"),
    ]:
        await open_view(page, view)
        await expect(page.locator("main")).to_contain_text(text)
    await site.send(*SAMPLES.values())
    await expect(page.locator("#flow li strong")).to_have_text(["3", "1", "1"])
    await expect(page.locator("#headline")).to_have_text("Healthy")
    await expect(page.locator("#facts")).to_contain_text("Last inputjust now")
    await open_view(page, "Harvests")
    await expect(page.get_by_role("img", name="Messages by harvest")).to_be_visible()
    await expect(page.locator("[data-label=New]")).to_have_text("5")


@class_fixture
async def worker(tab, deployment):
    await tab.clock.install()
    worker = await start_worker(deployment)
    yield worker
    await worker.stop()


class TestWithARunningWorker:
    async def test_the_reasons_under_review_are_those_of_works_in_review(self, page, worker):
        await visit(page, worker)
        insufficient = page.locator("#reasons .insufficient_payload li")
        await expect(insufficient).to_have_text(["Flagged as insufficient 1"])
        review = page.locator("#reasons .review li")
        await expect(review).to_have_text(["Study design differs 132", "Genre differs 2"])

    async def test_refusals_are_in_the_headline_and_not_in_the_shares(self, page, worker):
        _, summary = await worker.get("/api/summary")
        await visit(page, worker)
        await expect(page.locator("#flow li").first).to_have_text(f"Review 133 {133 / summary['works']:.1%}")
        await expect(page.locator("#headline")).to_have_text("600 refused")
        await expect(page.locator("#dead-letters li")).to_have_text(["Not JSON 600"])

    async def test_throughput_and_lag_have_charts(self, page, worker):
        await visit(page, worker)
        charts = page.get_by_role("img", name=re.compile("^(Throughput|Lag) in the last"))
        await expect(charts).to_have_count(2)

    async def test_a_chart_that_was_left_under_the_pointer_shows_the_present_again(self, page, worker):
        await visit(page, worker, "#teachers")
        await open_view(page, "Overview")
        await page.locator("#rate .chart > svg").hover()
        await expect(page.locator("#rate .reading")).to_contain_text(" at ")
        await page.go_back()
        await open_view(page, "Overview")
        assert " at " not in await page.locator("#rate .reading").text_content()

    async def test_the_focus_stays_when_rows_overtake_its_row(self, page, deployment, worker):
        await deployment.send(*(work(f"W{700 + n}", venue=f"Rival {n // 2}") for n in range(3)))
        await visit(page, worker, "#venues?q=rival")
        names = page.locator("tbody th")
        await expect(names).to_have_text(["Rival 0", "Rival 1"])
        link = page.locator("tbody tr", has_text="Rival 0").locator("td a").first
        await link.focus()
        for change, expected, focused in [
            ([work("W700", venue="Rival 1")], ["Rival 1", "Rival 0"], link),
            ([work("W701", venue="Rival 1")], ["Rival 1"], page.locator("tbody")),
        ]:
            await deployment.send(*change)
            await worker.caught_up()
            await page.clock.fast_forward("00:05")
            await expect(names).to_have_text(expected)
            assert await focused.evaluate("element => element === document.activeElement")

    async def test_only_enter_adds_a_search_to_the_history(self, page, worker):
        box = page.locator(".heading input")
        for view, star in [("works", "*"), ("venues", "")]:
            await visit(page, worker, f"#{view}")
            entries = await page.evaluate("navigation.entries().length")
            for typed in ("v", "ve", "ven"):
                await box.press(typed[-1])
                await page.clock.fast_forward("00:02")
                await page.wait_for_url(re.compile(re.escape(f"?q={typed}{star}") + "$"))
            assert await page.evaluate("navigation.entries().length") == entries
            await box.press("Enter")
            await page.go_back()
            assert page.url.endswith(f"#{view}")
            await expect(box).to_have_value("")

    async def test_a_works_page_follows_its_revisions(self, page, deployment, worker):
        await deployment.send(work("W500", like=DESIGN_DIFFERS, lang="fr"))
        await visit(page, worker)
        await look_up(page, "W500")
        await expect(page.locator("#work")).to_contain_text(re.compile("RouteReview.*Lanesfrench"))
        await deployment.send(work("W500"))
        await expect(page.locator("#work")).to_contain_text(re.compile("RouteAuto-accept.*Revision2"))
        await deployment.send({"key": "W500", "value": None})
        await expect(page.locator("#work")).to_contain_text("W500 was withdrawn")

    async def test_a_pause_holds_the_figures(self, page, deployment, worker):
        await visit(page, worker, "#venues")
        rows = page.locator(".ranking tbody")
        await expect(page.locator(".ranking table")).to_have_attribute("aria-busy", "false")

        held = asyncio.Queue()
        await page.route("**/api/venues?*", lambda route: held.put_nowait(route))
        await page.clock.fast_forward("00:05")
        slow = await held.get()
        await page.locator("#pause").press("Enter")
        before = await rows.text_content()
        stated = await page.locator("#freshness").text_content()
        await deployment.send(*(work(f"W{n}", venue="A newcomer") for n in range(200, 220)))
        await worker.caught_up()
        await slow.continue_()
        await page.unroute("**/api/venues?*")
        await page.get_by_role("button", name="Venue", exact=True).click()

        await expect(page.locator(".notice")).to_contain_text("The page is paused.")
        await asks_no_more_than(page, await page.evaluate("seen.asked"))
        assert await rows.text_content() == before
        assert await page.locator("#freshness").text_content() == stated
        await page.locator(".notice").get_by_role("button", name="Resume").click()
        await expect(rows.locator("th").first).to_have_text("A newcomer")

    async def test_polling_stops_while_the_tab_is_hidden(self, page, worker):
        await visit(page, worker)
        await expect(page.locator("#reasons li").first).to_be_visible()
        asked = await page.evaluate(SET_HIDDEN, True)
        await asks_no_more_than(page, asked)
        await page.evaluate(SET_HIDDEN, False)
        await until(lambda: page.evaluate(f"seen.asked > {asked}"), "a request")

    async def test_a_deleted_lane_is_reported(self, page, deployment, worker):
        await visit(page, worker)
        await deployment.admin_deletes(deployment.topic("review.french"))
        await expect(page.locator("#lanes")).to_contain_text("The lane french lacks 130 of its")
        metrics = await (await page.request.get(f"http://127.0.0.1:{worker.port}/metrics")).text()
        for name in ("lane_works", "lane_works_missing"):
            assert re.search(rf'_{name}{{lane="french",.*}} 130\.0', metrics)

    @pytest.mark.parametrize("with_server", [False, True], ids=["the worker", "the worker and its server"])
    async def test_a_frozen_process_is_soon_out_of_date(self, page, worker, with_server):
        await visit(page, worker)
        await expect(page.locator("#headline")).to_have_text("600 refused")
        await page.evaluate("seen.titles = []")
        children = worker.children.values() if with_server else ()
        with contextlib.ExitStack() as frozen:
            for process in (psutil.Process(worker.popen.pid), *children):
                process.suspend()
                frozen.callback(process.resume)
            # The alarm comes while the request still waits. Once that times out, the page is Disconnected.
            alarm = "seen.titles.find((title) => /^(Out of date|Disconnected)/.test(title))"
            title = await until(lambda: page.evaluate(alarm), "an alarm")
            assert title.startswith("Out of date · Overview")
        await expect(page).to_have_title(re.compile("^Overview"))


async def test_an_outage_keeps_the_rows_until_a_server_is_back_and_that_one_watches_for_workers(
    page, deployment
):
    worker = await start_worker(deployment)
    await visit(page, worker, "#venues")
    await expect(page.locator(".ranking footer")).to_contain_text("1–10 of")
    before = await page.locator(".ranking tbody").text_content()
    await worker.stop()
    await expect(page.locator(".banner")).to_contain_text("Disconnected")

    await page.get_by_role("button", name="Next").click()
    await expect(page.locator(".notice")).to_contain_text(re.compile("Not updated.*before your last change"))
    await page.locator("#pause").click()
    await expect(page.locator(".banner")).to_contain_text(re.compile("Disconnected.*This page is paused"))
    await expect(page).to_have_title(re.compile("^Disconnected"))
    await expect(page.locator(".ranking footer")).to_contain_text("1–10 of")
    assert await page.locator(".ranking tbody").text_content() == before
    await page.locator("#pause").click()

    deployment.start_server(port=worker.port)
    await expect(page.locator(".ranking footer")).to_contain_text("11–")
    await open_view(page, "Overview")
    await expect(page.locator("#facts")).to_contain_text("WorkersNone running")
    await expect(page.locator("#explanation")).to_contain_text("No worker is running, and nothing is waiting")
    await open_view(page, "Teachers")
    await expect(page.locator("#freshness strong")).to_have_text("No worker")
    await expect(page.locator(".banner")).to_have_count(0)
    await deployment.send(work("W600"))
    await expect(page.locator(".banner")).to_contain_text("1 message waiting, and no worker is running")

    await open_view(page, "Overview")
    worker = await deployment.worker_without_http()
    await expect(page.locator("#facts")).to_contain_text("WorkersRunning elsewhere")
    await expect(page.locator("#headline")).to_have_text("600 refused")
    await worker.stop()
    await expect(page.locator("#headline")).to_have_text("No worker")


@class_fixture
async def two_workers(deployment):
    workers = await start_worker(deployment, "--workers", 2, "--no-catalog")
    yield workers
    await workers.stop()


class TestWithTwoWorkersAndNoCatalog:
    async def test_the_workers_partitions_are_listed_together(self, page, two_workers):
        await visit(page, two_workers)
        await expect(page.locator("#facts")).to_contain_text("These 2 workersPartitions 0, 1, 2")

    async def test_reasons_are_not_counted_by_route_and_the_list_says_why(self, page, two_workers):
        await visit(page, two_workers)
        await expect(page.locator("#reasons h3")).to_have_text(["Across all routes"])
        await page.locator("#reasons a").first.click()
        await expect(page.locator("#list")).to_contain_text("--no-catalog")

    async def test_a_works_page_says_that_it_needs_the_catalog(self, page, two_workers):
        await visit(page, two_workers, "#works/W2")
        await expect(page.locator("main .placeholder")).to_contain_text("--no-catalog")
