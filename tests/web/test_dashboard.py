"""The page in real Chromium, while a real deployment changes under it."""

import asyncio
import contextlib
import functools
import re

import psutil
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.web.pages import dashboard_routes
from tests.support.browser import look_up, open_view
from tests.support.records import DESIGN_DIFFERS, SAMPLES, work
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

LANE = '[lanes.french]\nlang = ["fr"]\n'
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    return seen.asked;
}"""


async def test_the_page_follows_a_deployment_from_empty_to_gone(page, site):
    worker = await site.start_worker("--policy", site.policy_file(LANE)).ready()
    await page.clock.install()
    await page.goto(f"http://127.0.0.1:{worker.port}/")

    await an_empty_deployment_says_so(page)
    await the_reasons_under_review_are_those_of_works_in_review(page, site)
    await refusals_are_in_the_headline_and_not_in_the_shares(page, site)
    await a_works_page_follows_its_revisions(page, site)
    await a_pause_holds_the_figures(page, site, worker)
    await polling_rests_while_nobody_looks(page)
    await a_deleted_lane_is_reported(page, site, worker)
    await a_frozen_server_is_soon_out_of_date(page, worker)
    await an_outage_keeps_the_rows_and_outlasts_a_pause(page, worker)

    server = site.start_server("--web-port", worker.port)
    await expect(page.locator(".ranking footer")).to_contain_text("11–")
    await open_view(page, "Overview")
    await expect(page.locator("#facts")).to_contain_text("WorkersNot run here")
    await server.stop()
    site.start_worker("--web-port", worker.port, "--workers", 2, "--no-catalog")
    await expect(page.locator("#facts")).to_contain_text("These 2 workersPartitions 0, 1, 2")
    await the_page_does_without_a_catalog(page)


async def an_empty_deployment_says_so(page):
    await expect(page.locator("#headline")).to_have_text("Ready")
    await expect(page.get_by_text("unvalidated machine labels")).to_be_visible()
    for view, text in [("Venues", "No venues yet."), ("Works", "No works yet."), ("Overview", "No records")]:
        await open_view(page, view)
        await expect(page.locator("main")).to_contain_text(text)


async def the_reasons_under_review_are_those_of_works_in_review(page, site):
    await site.send(*SAMPLES.values())
    await expect(page.locator("#flow li strong")).to_have_text(["3", "1", "1"])
    await expect(page.locator("#reasons .insufficient_payload li")).to_have_text(
        ["Flagged as insufficient 1"]
    )
    await expect(page.locator("#reasons .review li")).to_have_text(
        [re.compile("^(Study design|Genre) differs 2$")] * 2
    )
    await expect(page.locator("#headline")).to_have_text("Healthy")


async def refusals_are_in_the_headline_and_not_in_the_shares(page, site):
    works = [work(f"W{n}", like=DESIGN_DIFFERS, venue=f"Venue {n % 20}", lang="fr") for n in range(1, 131)]
    await site.send(*works, *[{"value": b"?"}] * 600)
    await expect(page.locator("#flow li").first).to_have_text("Review 133 98.5%")
    await expect(page.locator("#headline")).to_have_text("600 refused")
    await expect(page.locator("#dead-letters li")).to_have_text(["Not JSON 600"])
    await expect(page.get_by_role("img", name=re.compile("^(Throughput|Lag) in the last"))).to_have_count(2)


async def a_works_page_follows_its_revisions(page, site):
    await look_up(page, "W1")
    await expect(page.locator("#work")).to_contain_text(re.compile("RouteReview.*Lanesfrench"))
    await site.send(work("W1"))
    await expect(page.locator("#work")).to_contain_text(re.compile("RouteAuto-accept.*Revision2"))
    await site.send({"key": "W1", "value": None})
    await expect(page.locator("#work")).to_contain_text("W1 was withdrawn")


async def a_pause_holds_the_figures(page, site, worker):
    await open_view(page, "Venues")
    rows, held = page.locator(".ranking tbody"), asyncio.Queue()
    await expect(page.locator(".ranking table")).to_have_attribute("aria-busy", "false")

    await page.route("**/api/venues?*", lambda route: held.put_nowait(route))
    await page.clock.fast_forward("00:05")
    slow = await held.get()
    await page.locator("#pause").press("Enter")
    before, stated = await rows.text_content(), await page.locator("#freshness").text_content()
    await site.send(*(work(f"W{n}", venue="A newcomer") for n in range(200, 220)))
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


async def polling_rests_while_nobody_looks(page):
    asked = await page.evaluate(SET_HIDDEN, True)
    await asks_no_more_than(page, asked)
    await page.evaluate(SET_HIDDEN, False)
    await until(lambda: page.evaluate(f"seen.asked > {asked}"), "a request")


async def asks_no_more_than(page, asked):
    await until(lambda: page.evaluate("seen.open === 0"), "the replies")
    await page.clock.fast_forward("01:00")
    assert await page.evaluate("seen.asked") == asked


async def a_deleted_lane_is_reported(page, site, worker):
    await open_view(page, "Overview")
    await site.admin_deletes(site.topic("review.french"))
    await expect(page.locator("#lanes")).to_contain_text("The lane french lacks 129 of its")
    metrics = await (await page.request.get(f"http://127.0.0.1:{worker.port}/metrics")).text()
    for name in ("lane_works", "lane_works_missing"):
        assert re.search(rf'_{name}{{lane="french",.*}} 129\.0', metrics)


async def a_frozen_server_is_soon_out_of_date(page, worker):
    own = psutil.Process(worker.popen.pid)
    for processes in ([own], [own, *worker.children.values()]):  # The worker alone, and with its server.
        await page.evaluate("seen.titles = []")
        with contextlib.ExitStack() as frozen:
            for process in processes:
                process.suspend()
                frozen.callback(process.resume)
            # The alarm comes while the request still waits. Once that times out, the page is Disconnected.
            alarm = "seen.titles.find((title) => /^(Out of date|Disconnected)/.test(title))"
            title = await until(functools.partial(page.evaluate, alarm), "an alarm")
            assert title.startswith("Out of date · Overview")
        await expect(page).to_have_title(re.compile("^Overview"))


async def an_outage_keeps_the_rows_and_outlasts_a_pause(page, worker):
    await open_view(page, "Venues")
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


async def the_page_does_without_a_catalog(page):
    await expect(page.locator("#reasons h3")).to_have_text(["Across all routes"])
    await page.locator("#reasons a").first.click()
    await expect(page.locator("#list")).to_contain_text("--no-catalog")
    await look_up(page, "W2")
    await expect(page.locator("#work")).to_contain_text(re.compile("RouteReview.*come from the catalog"))


async def test_states_that_are_hard_to_bring_about_get_the_right_words(page):
    application = web.Application()
    application.add_routes(dashboard_routes())
    async with TestServer(application) as server:
        await page.goto(str(server.make_url("/")))

        async def call(module, function, *arguments):
            script = f"async (given) => (await import('/static/{module}.js')).{function}(...given)"
            return await page.evaluate(script, arguments)

        async def condition(feed=None, lags=(), paused=False, **figures):
            worker = {"ready": "problem" not in figures, "problem": figures.get("problem")}
            body = {"works": 99, "dead_letters": 0, "lag": 0, "rate": 0, "age_seconds": 0, **figures}
            points = [{"time": time, "lag": lag, "rate": body["rate"]} for time, lag in enumerate(lags)]
            summary = {"body": body | {"worker": worker}, **(feed or {})}
            found = await call("condition", "conditionOf", summary, points, paused)
            return found["headline"], found["catchUp"], found["outdated"]

        assert await condition() == ("Healthy", "Caught up", False)
        assert await condition(dead_letters=1) == ("Healthy", "Caught up", False)
        assert await condition(dead_letters=6) == ("6 refused", "Caught up", False)
        assert await condition(policy_is_unfinished=True) == ("Two policies", "–", False)
        assert await condition(lag=300, rate=200) == ("Healthy", "Keeping up", False)
        assert await condition(lag=9000, rate=50, catch_up_seconds=180) == (
            "Catching up",
            "about 3 min",
            False,
        )
        assert await condition(lag=900, lags=[0] * 20 + [900] * 2) == ("Working", "–", False)
        assert await condition(lag=900, lags=[900] * 20, rate=None) == ("Working", "–", False)
        assert await condition(lag=900, lags=[900] * 20) == ("Stalled", "Not at this rate", False)
        assert await condition(lag=900, lags=[900] * 20, rate=5) == (
            "Falling behind",
            "Not at this rate",
            False,
        )
        assert await condition(problem="The worker is restoring.") == ("Worker not ready", "–", False)
        assert await condition(age_seconds=30) == ("Out of date", "–", True)
        assert await condition({"isSilent": True}, paused=True) == ("Out of date", "–", True)
        assert await condition(paused=True) == ("Paused", "–", False)
        assert await condition({"failure": {"status": 503}}) == ("Loading", "–", True)
        assert await condition({"failure": {"status": 503, "busy": True}}) == ("Busy", "–", True)

        for reason, route in ROUTE_OF_REASON.items():
            assert await call("words", "routeOf", reason) == route

        building = await call("parts", "absent", {"failure": {"error": "Building.", "progress": 0.42}})
        draw = """async (content) => {
            const box = document.createElement("div");
            (await import("/static/dom.js")).render(box, content);
            return [box.textContent, box.querySelector("progress").position];
        }"""
        assert await page.evaluate(draw, building) == ["Building.", 0.42]

        assert "TrustedHTML" in await page.evaluate(
            "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.message } }"
        )
        await page.reload()  # That attempt was blocked on purpose.
