"""The dashboard's functions, called in real Chromium with states that are hard to bring about."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from stream_app.triage.rules import ROUTE_OF_REASON
from stream_app.web.pages import dashboard_routes
from tests.support.browser import module_fixture

pytestmark = pytest.mark.asyncio(loop_scope="module")


@module_fixture
async def call(tab):
    """Calls a function that one of the page's modules exports."""

    async def call(module, function, *arguments):
        script = f"async (given) => (await import('/static/{module}.js')).{function}(...given)"
        return await tab.evaluate(script, arguments)

    application = web.Application()
    application.add_routes(dashboard_routes())
    async with TestServer(application) as server:
        await tab.goto(str(server.make_url("/")))
        yield call
        await tab.goto("about:blank")


def state(feed=None, lags=(), paused=False, **figures):
    """The arguments of `conditionOf`."""
    worker = {"ready": "problem" not in figures, "problem": figures.get("problem")}
    body = {"works": 99, "dead_letters": 0, "lag": 0, "rate": 0, "age_seconds": 0, **figures}
    points = [{"time": time, "lag": lag, "rate": body["rate"]} for time, lag in enumerate(lags)]
    return {"body": body | {"worker": worker}, **(feed or {})}, points, paused


@pytest.mark.parametrize(
    ("given", "headline", "catch_up", "outdated"),
    [
        (state(), "Healthy", "Caught up", False),
        (state(any_worker_is_running=None), "Caught up", "No lag", False),
        (state(any_worker_is_running=False, rate=5), "No worker", "Caught up", False),
        (state(any_worker_is_running=False, verdicts={"lag": 2}), "No worker", "–", False),
        (state(dead_letters=1), "Healthy", "Caught up", False),
        (state(dead_letters=6), "6 refused", "Caught up", False),
        (state(policy_is_unfinished=True), "Two policies", "–", False),
        (state(lag=300, rate=200), "Healthy", "Keeping up", False),
        (state(lag=9000, rate=50, catch_up_seconds=180), "Catching up", "about 3 min", False),
        (state(lag=900, lags=[0] * 20 + [900] * 2), "Working", "–", False),
        (state(lag=900, lags=[900] * 20, rate=None), "Working", "–", False),
        (state(lag=900, lags=[900] * 20), "Stalled", "Not at this rate", False),
        (state(lag=900, lags=[900] * 20, rate=5), "Falling behind", "Not at this rate", False),
        (state(problem="The worker is restoring."), "Worker not ready", "–", False),
        (state(age_seconds=30), "Out of date", "–", True),
        (state({"isSilent": True}, paused=True), "Out of date", "–", True),
        (state(paused=True), "Paused", "–", False),
        (state({"failure": {"status": 503}}), "Loading", "–", True),
        (state({"failure": {"status": 503, "busy": True}}), "Busy", "–", True),
    ],
)
async def test_each_state_gets_its_condition(call, given, headline, catch_up, outdated):
    found = await call("condition", "conditionOf", *given)
    assert (found["headline"], found["catchUp"], found["outdated"]) == (headline, catch_up, outdated)


async def test_the_page_gives_each_reason_the_route_that_the_rules_give_it(call):
    assert {reason: await call("words", "routeOf", reason) for reason in ROUTE_OF_REASON} == ROUTE_OF_REASON


async def test_a_catalog_that_is_being_built_shows_its_progress(tab, call):
    building = await call("parts", "feedPlaceholder", {"failure": {"error": "Building.", "progress": 0.42}})
    draw = """async (content) => {
        const box = document.createElement("div");
        (await import("/static/dom.js")).render(box, content);
        return [box.textContent, box.querySelector("progress").position];
    }"""
    assert await tab.evaluate(draw, building) == ["Building.", 0.42]


async def test_no_string_can_become_markup(tab, call):
    attempt = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.message } }"
    assert "TrustedHTML" in await tab.evaluate(attempt)
