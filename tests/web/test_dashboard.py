"""The page in real Chromium, against a real worker."""

import os
import re
import shutil

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import async_playwright, expect

from stream_app.devkit.synthetic import synthetic_works
from stream_app.records.vocabulary import AXES
from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.web.server import dashboard_routes
from tests.support import recount
from tests.support.lanes import FIRST, lanes_of, toml_of
from tests.support.records import DESIGN_DIFFERS, triage_of, work
from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)>"
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
PATIENCE_MILLISECONDS = 120_000

# Notes what the policy blocks, and how many requests for one route are ever open together.
WATCHER = """
    window.seen = { blocked: [], asked: 0, open: {}, mostOpen: 0 };
    addEventListener("securitypolicyviolation", (event) => seen.blocked.push(event.violatedDirective));
    const realFetch = fetch;
    window.fetch = (url, options) => {
        const [route] = url.split("?");
        seen.asked += 1;
        seen.open[route] = (seen.open[route] ?? 0) + 1;
        seen.mostOpen = Math.max(seen.mostOpen, seen.open[route]);
        return realFetch(url, options).finally(() => (seen.open[route] -= 1));
    };
"""
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    for (const _ of [1, 2]) document.dispatchEvent(new Event("visibilitychange"));
    return seen.asked;
}"""

expect.set_options(timeout=PATIENCE_MILLISECONDS)


@pytest.fixture
async def page():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("METACAN_REQUIRE_TOOLS") else pytest.skip)("chromium is not on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = await browser.new_page()
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        errors = []
        page.on("pageerror", lambda error: errors.append(error.message))
        await page.add_init_script(WATCHER)
        yield page
        await browser.close()
    assert errors == []


async def test_the_page_follows_a_deployment_from_empty_to_gone(page, site):
    worker = await site.start_worker().ready()
    origin, requested = f"http://127.0.0.1:{worker.port}/", []
    page.on("request", lambda request: requested.append(request.url))
    await page.clock.install()
    await page.goto(origin)
    await expect(page.locator("#headline")).to_have_text("Ready")
    await expect(page.locator("#venues")).to_contain_text("No venues yet.")
    await expect(page.get_by_text("unvalidated machine labels")).to_be_visible()

    works = [
        *synthetic_works(60, seed=3),
        work("W1", like=DESIGN_DIFFERS, venue=MARKUP, prediction={"model_version": MARKUP}),
        work("W2", venue="W" * 300, prediction={"model_version": "W" * 60}),
    ]
    await site.send(*works, {"value": b"?"})
    await worker.caught_up()
    await figures_equal_the_recount(page, works)
    await tables_work_by_keyboard(page, works)
    await a_work_can_be_looked_up(page, works[-2])
    await a_phone_needs_no_sideways_scrolling(page)
    await polling_rests_while_nobody_looks(page)
    assert await page.evaluate("[seen.blocked, seen.mostOpen]") == [[], 1]
    assert [url for url in requested if not url.startswith(origin)] == []
    assert "TrustedHTML" in await page.evaluate(
        "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.message } }"
    )

    await worker.stop()
    await expect(page.locator("#headline")).to_have_text("Disconnected")
    await expect(page.locator("#flow")).to_contain_text("62 works")
    await expect(page.locator("#venues footer")).to_contain_text("Not updated")
    await page.get_by_label("Search venues").fill("another question")
    await expect(page.locator("#venues tbody tr")).to_have_count(0)

    server = site.start_server("--web-port", worker.port)
    await expect(page.locator("#facts")).to_contain_text("WorkersNot run here")
    await server.stop()
    site.start_worker("--web-port", worker.port, "--workers", 2)
    await expect(page.locator("#facts")).to_contain_text("These 2 workersPartitions 0, 1, 2")
    await expect(page.locator("#headline")).to_have_text("Healthy")
    await expect(page.locator("#venues")).to_contain_text("No venue has “another question” in its name.")


async def test_the_page_counts_lanes_and_tells_of_a_deleted_one(page, site):
    works = list(synthetic_works(100, seed=3))
    await site.send(*works)
    worker = await site.start_worker("--policy", site.policy_file(toml_of(FIRST))).ready()
    await page.goto(f"http://127.0.0.1:{worker.port}/")
    ids = {lane: [each["id"] for each in works if lane in lanes_of(each, FIRST)] for lane in FIRST}
    for lane in FIRST:
        await expect(page.locator(f"#lanes [title={lane}] b")).to_have_text(str(len(ids[lane])))
    await page.locator("form input").fill(ids["french"][0])
    await page.keyboard.press("Enter")
    await expect(page.locator("#work")).to_contain_text(re.compile("Lanes.*french"))

    await site.admin_deletes(site.topic("review.years"))
    await expect(page.locator("#lanes")).to_contain_text(f"The lane years lacks {len(ids['years'])} of its")
    metrics = await (await page.request.get(f"http://127.0.0.1:{worker.port}/metrics")).text()
    for name in ("lane_works", "lane_works_missing"):
        assert re.search(rf'_{name}{{lane="years",.*}} {len(ids["years"])}\.0', metrics)


async def figures_equal_the_recount(page, works):
    totals = recount.totals(works)
    counts = [*(totals[route] for route in ("review", "auto_accept", "insufficient_payload")), 1]
    await expect(page.locator("#flow li strong")).to_have_text([str(count) for count in counts])
    for reason, count in totals["reasons"].items():
        await expect(page.locator(f"#reasons [title={reason}] b")).to_have_text(str(count))
    await expect(page.locator("#dead-letters li")).to_have_text(["Not JSON 1"])
    await expect(page.locator("#models")).to_contain_text(MARKUP)
    await expect(page.get_by_role("img", name=re.compile("^(Throughput|Lag) in the last"))).to_have_count(2)

    await expect(page.locator(".heat-map")).to_have_count(3)
    genres = recount.confusion("genre", works)
    cells = [str(genres[codex, gemma]) for codex in AXES["genre"] for gemma in AXES["genre"]]
    await expect(page.get_by_label("Genre heat map").locator("tbody td")).to_have_text(cells)


async def tables_work_by_keyboard(page, works):
    venues, rows = page.locator("#venues"), recount.table("venues", works)
    names = venues.locator("tbody th")
    await expect(venues.locator("footer")).to_contain_text(f"1–10 of {len(rows)}")
    await venues.get_by_role("button", name="Next").press("Enter")
    await expect(venues.locator("footer")).to_contain_text(f"11–20 of {len(rows)}")
    await expect(venues.get_by_role("button", name="Next")).to_be_focused()

    await venues.get_by_label("Search venues").press("Tab")
    while await page.evaluate("document.activeElement.className") == "scroller":
        await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(names.first).to_have_text(MARKUP)
    await expect(venues.locator("[aria-sort=ascending] button:focus")).to_have_text("Venue")

    await venues.get_by_label("Search venues").fill("<IMG")
    await expect(names).to_have_text([MARKUP])
    await expect(venues.locator(".interval")).to_have_text("100.0% 21–100%")
    await expect(venues.get_by_label("Search venues")).to_be_focused()
    await expect(page.locator("main img")).to_have_count(0)

    await venues.get_by_label("Search venues").fill("WWW")
    await expect(names).to_have_text(["W" * 300])
    institutions = recount.table("institutions", works)
    await expect(page.locator("#institutions footer")).to_contain_text(f"of {len(institutions)}")


async def a_work_can_be_looked_up(page, known):
    async def answer_to(text):
        await page.get_by_label("Look up a work").fill(text)
        await page.keyboard.press("Enter")
        await expect(page.locator("#work")).not_to_have_text("Looking…")
        return await page.locator("#work").text_content()

    priority = triage_of(known)["priority"]
    for text, expected in [
        ("https://openalex.org/w1", f"W1ReviewReasonsStudy design differsPriority{priority:.2f}Revision1"),
        ("W404", "W404 is unknown"),
        (MARKUP, MARKUP),
    ]:
        # A worker that is short of time says that it cannot answer yet, and is asked again.
        async def is_answered(text=text, expected=expected):
            return expected in await answer_to(text)

        await until(is_answered, expected)


async def a_phone_needs_no_sideways_scrolling(page):
    await page.set_viewport_size({"width": 360, "height": 740})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360


async def polling_rests_while_nobody_looks(page):
    async def asks_no_more_than(asked):
        await until(lambda: page.evaluate("Object.values(seen.open).every((open) => !open)"), "the replies")
        await page.clock.fast_forward("01:00")
        assert await page.evaluate("seen.asked") == asked

    asked = await page.evaluate(SET_HIDDEN, True)
    await asks_no_more_than(asked)
    await page.evaluate(SET_HIDDEN, False)
    await until(lambda: page.evaluate(f"seen.asked > {asked}"), "a request")

    await page.get_by_role("button", name="Pause").press("Enter")
    await expect(page.locator("#headline")).to_have_text("Paused")
    await asks_no_more_than(await page.evaluate("seen.asked"))
    await page.get_by_role("button", name="Resume").press("Enter")


async def test_each_state_gets_its_verdict_and_each_reason_its_route(page):
    application = web.Application()
    application.add_routes(dashboard_routes())
    async with TestServer(application) as server:
        await page.goto(str(server.make_url("/")))

        async def call(module, function, argument):
            script = f"async (argument) => (await import('/static/{module}.js')).{function}(argument)"
            return await page.evaluate(script, argument)

        async def verdict(reply=None, lags=(), **figures):
            worker = {"ready": "problem" not in figures, "problem": figures.get("problem")}
            body = {"works": 9, "lag": 0, "rate": 0, "age_seconds": 0, "worker": worker, **figures}
            points = [{"time": time, "lag": lag, "rate": body["rate"]} for time, lag in enumerate(lags)]
            found = await call("verdict", "verdictOf", {"reply": reply or {"body": body}, "points": points})
            return found["headline"], found["catchUp"], found["outdated"]

        assert await verdict() == ("Healthy", "Caught up", False)
        assert await verdict(lag=300, rate=200) == ("Healthy", "Keeping up", False)
        assert await verdict(lag=9000, rate=50, catch_up_seconds=180) == ("Catching up", "about 3 min", False)
        assert await verdict(lag=900, lags=[0] * 20 + [900] * 2) == ("Working", "–", False)
        assert await verdict(lag=900, lags=[900] * 20, rate=None) == ("Working", "–", False)
        assert await verdict(lag=900, lags=[900] * 20) == ("Stalled", "Not at this rate", False)
        assert await verdict(lag=900, lags=[900] * 20, rate=5) == (
            "Falling behind",
            "Not at this rate",
            False,
        )
        assert await verdict(problem="The worker is restoring.") == ("Worker not ready", "–", False)
        assert await verdict(age_seconds=30) == ("Out of date", "–", True)
        assert await verdict({"status": 503, "error": "Loading."}) == ("Loading", "–", True)
        assert await verdict({"status": 503, "error": "Too many.", "busy": True}) == ("Busy", "–", True)

        for reason, route in ROUTE_OF_REASON.items():
            assert await call("words", "routeOf", reason) == route
