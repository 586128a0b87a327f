"""The routes of the harvests, and their pages in real Chromium. The tests share one deployment."""

import asyncio
import csv
import io
import json
import re
import time
from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from stream_app.harvests.log import RestoredCounts, TakenFile, as_message
from stream_app.stats.harvest_rows import DAY_MS, Share
from tests.support import commands
from tests.support.browser import (
    EMPTY_VIEW,
    MARKUP,
    downloaded,
    expect_total,
    module_fixture,
    serious_violations,
)
from tests.support.monitoring import documented
from tests.support.records import DESIGN_DIFFERS, encoded, work
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")

NOW = round(time.time()) * 1000
LONG = "L" * 60
FILE = f"=09:30:00 {MARKUP}.csv"  # Parts of it look like a formula, a line's number and markup.
NIGHTS = [f"night-{number:02}" for number in range(26)]
NAMES = ["sent", "march", LONG, *reversed(NIGHTS), "first"]


def message(harvest, days_ago, value, key=None, source=None):
    is_work = isinstance(value, dict)
    return {
        "key": value["id"] if is_work else key,
        "value": encoded(value) if is_work else value,
        "timestamp": NOW - days_ago * DAY_MS,
        "headers": [("metacan.harvest", harvest), *([("metacan.source", source)] if source else [])],
    }


def day(days_ago):
    return datetime.fromtimestamp((NOW - days_ago * DAY_MS) / 1000, UTC).date().isoformat()


MESSAGES = [
    *(message("first", 40, work(f"W{number}")) for number in range(1, 21)),
    *(message(name, 30 - number, work("W20")) for number, name in enumerate(NIGHTS)),
    message(LONG, 2, b"?", key=MARKUP),
    *(message("march", 1, work(f"W{number}", like=DESIGN_DIFFERS)) for number in (1, 2, 3, 4)),
    *(message("march", 1, work(f"W{number}", cited_by=999)) for number in (5, 6)),
    *(
        message("march", 1, work(f"W{number}", prediction={"model_version": MARKUP}))
        for number in (31, 32, 33)
    ),
    message("march", 1, work("W7")),
    message("march", 1, None, key="W8"),
    *(message("march", 1, b"?", source=f"{FILE}:{line}: too few cells") for line in range(28, 0, -1)),
    *(message("march", 1, work(f"W{number}", year="soon")) for number in (41, 42)),
]


@module_fixture
async def server(serve, new_site, tmp_path_factory):
    """The harvest `sent` comes from a file, and revises one of the four works that `march` moved."""
    site = new_site()
    await site.send(*MESSAGES, partitioner="murmur2_random")  # As `publish` does, so that none is overtaken.
    file = tmp_path_factory.mktemp("harvest") / "works.jsonl"
    file.write_bytes(b"%b\n%b\n" % (encoded(work("W4")), encoded(work("W50", year="soon"))))
    await site.run_once(file, "--harvest", "sent", status=1)
    server = await serve(site=site)
    await server.lists(22)
    return server


@pytest.fixture
def idle_address(server):
    return f"http://127.0.0.1:{server.port}/{EMPTY_VIEW}"


@pytest.fixture
def visit(page, server):
    return lambda address: page.goto(f"http://127.0.0.1:{server.port}/{address}")


async def test_the_list_and_a_report_are_what_the_commands_print(server):
    flags = (*server.site.flags, "--format", "jsonl")
    listed = await asyncio.to_thread(commands.run, "harvests", "list", *flags)
    shown = await asyncio.to_thread(commands.run, "harvests", "show", "sent", *flags)
    _, page = await documented(server, "/api/harvests")
    assert (page["total"], page["rows"]) == (len(NAMES), listed.lines())
    assert await server.text("/api/harvests?format=jsonl&limit=1") == listed.out
    assert await documented(server, "/api/harvests/sent") == (200, *shown.lines())
    assert (await documented(server, "/api/summary"))[1]["last_input"] == page["rows"][0]["last"]


@pytest.mark.parametrize(
    ("query", "total", "names"),
    [
        ("limit=2&offset=1", 30, ["march", LONG]),
        ("offset=30", 30, []),
        ("flagged=true", 1, ["march"]),
        ("q=25+NIGHT", 1, ["night-25"]),
    ],
)
async def test_the_list_is_searched_and_paged(server, query, total, names):
    _, page = await server.get(f"/api/harvests?{query}")
    assert (page["total"], [row["name"] for row in page["rows"]]) == (total, names)
    assert [each["day"] for each in page["days"][:-1]] == [*map(day, (40, *range(30, 4, -1), 2, 1))]
    outcomes = {"new": 3, "revised": 6, "unchanged": 1, "stale": 0, "withdrawn": 1, "refused": 30}
    assert page["days"][-2] == {"day": day(1), **outcomes}


@pytest.mark.parametrize(
    ("path", "status", "error"),
    [
        ("/april", 404, "no harvest named april"),
        ("/april/refusals", 404, "no harvest named april"),
        ("/march/refusals?code=bad", 400, "code: should be one of not_json"),
        ("/march/refusals?limit=1001", 400, "limit"),
        ("?flag=true", 400, "'flag' is not a parameter"),
    ],
)
async def test_a_bad_request_is_told_why(server, path, status, error):
    found, body = await documented(server, f"/api/harvests{path}")
    assert found == status
    assert error in body["error"]


async def test_refusals_come_by_code_file_and_line(server):
    _, page = await documented(server, "/api/harvests/march/refusals?offset=1&limit=12")
    assert (page["total"], page["missing"]) == (30, 0)
    places = [(row["code"], row["file"], row["line"], row["file_message"]) for row in page["rows"]]
    in_file = [("not_json", FILE, line, "too few cells") for line in range(1, 12)]
    assert places == [("invalid_field", None, None, None), *in_file]
    _, page = await server.get("/api/harvests/march/refusals?code=invalid_field")
    assert (page["total"], {row["key"] for row in page["rows"]}) == (2, {"W41", "W42"})


async def test_a_refusal_leads_to_the_line_of_the_file_that_a_command_read(server):
    [row] = (await server.get("/api/harvests/sent/refusals"))[1]["rows"]
    assert (row["file"].rpartition("/")[2], row["line"], row["file_message"]) == ("works.jsonl", 2, None)
    assert row["message"].startswith("year: ")


async def test_a_download_has_each_refusal_once_however_many_pieces_it_takes(server, monkeypatch):
    monkeypatch.setattr("stream_app.web.refusals._ROWS_AT_ONCE", 4)
    monkeypatch.setattr("stream_app.web.replies._ROWS_AT_ONCE", 3)
    _, page = await server.get("/api/harvests/march/refusals")
    lines = (await server.text("/api/harvests/march/refusals?format=jsonl")).splitlines()
    assert [*map(json.loads, lines)] == page["rows"]
    assert (await server.text("/api/harvests/first/refusals?format=csv")).startswith("code,message,")


async def test_the_overview_leads_to_the_flagged_harvest(page, visit):
    await visit("#overview")
    await expect(page.locator("#facts")).to_contain_text(re.compile(r"Last input(just now|\d+ min ago)"))
    notice = re.compile(r"\(24(\.\d)? h ago\) deserves a look\. At least 10")
    await expect(page.locator("#flagged")).to_contain_text(notice)
    await page.locator("#flagged").get_by_role("link", name="march").press("Enter")
    await expect(page.get_by_role("heading", name="Harvest march")).to_be_focused()
    await expect(page.locator("#flags li")).to_have_text(
        [re.compile("^Many refused. At least"), re.compile(f"^New model.*brought {re.escape(MARKUP)}")]
    )


async def test_each_count_opens_the_works_that_are_still_the_harvests(page, visit):
    await visit("#harvests/march")
    outcomes = page.locator(".statuses li")
    await expect(outcomes.locator("b")).to_have_text(["3", "6", "1", "0", "1", "30"])
    await expect(outcomes.locator("a")).to_have_text(["3", "6", "30"])
    await expect(page.get_by_text("so there can be fewer")).to_be_visible()
    await expect(page.locator("#moves")).to_have_text("Auto-accept to Review4")
    await expect(page.locator("[title=study_design]")).to_have_text("Study design 4")
    links = {".new a": 3, "li.revised a": 5, ".relabelled a": 3, ".moved a": 3, "#moves a": 3}
    for selector, works in links.items():
        await page.locator(selector).press("Enter")
        await expect_total(page, works)
        await page.go_back()


async def test_the_works_view_offers_the_filters_of_a_harvest(page, visit):
    await visit("#works?harvest=march&change=new")
    await expect_total(page, 3)
    await page.locator("[data-filter=change]").get_by_label("Metadata").check()
    await expect_total(page, 5)
    await expect(page.locator("#command")).to_contain_text("--harvest march --change new --change metadata")


async def test_a_cause_opens_its_refusals_in_pages_and_as_a_file(page, visit):
    await visit("#harvests/march")
    await page.get_by_role("link", name="Not JSON 28").press("Enter")
    await expect(page.locator(".works li").first).to_contain_text(f"{FILE}, line 1 ")
    await page.get_by_role("button", name="Next").press("Enter")
    await expect(page.locator(".pager p")).to_have_text("26–28 of 28")
    name, text = await downloaded(page, "CSV")
    rows = [(row["file"], row["line"]) for row in csv.DictReader(io.StringIO(text[1:]))]
    assert (name, rows) == ("refusals-march.csv", [(f"'{FILE}", str(line)) for line in range(1, 29)])
    await page.get_by_label("Cause").select_option("invalid_field")
    await expect(page.locator(".works li > :first-child")).to_have_text([re.compile("^year: ")] * 2)


async def test_the_list_is_paged_and_explains_its_flags(page, visit):
    await visit("#harvests")
    names = page.locator("tbody th a")
    await page.get_by_role("button", name="Next").press("Enter")
    await expect(names).to_have_text(NAMES[25:])
    await page.get_by_label("Only flagged").check()
    await expect(names).to_have_text(["march"])
    await page.get_by_text("What these flags mean").press("Enter")
    await expect(page.get_by_text("the first to bring a model version")).to_be_visible()
    await page.get_by_label("Search harvests").fill("april")
    await expect(page.get_by_text("No flagged harvest has “april” in its name.")).to_be_visible()


async def test_the_chart_is_read_by_keyboard_and_scales_to_the_ticked_outcomes(page, visit):
    await page.mouse.move(0, 0)  # An earlier test may have left it over the chart.
    await visit("#harvests")
    chart = page.get_by_role("img", name=f"Messages by day, {day(40)} to")
    await expect(chart.locator(".scale span").first).to_have_text("60")
    await page.get_by_role("checkbox", name="Refused 32").uncheck()
    await expect(chart.locator(".scale span").first).to_have_text("20")
    await page.get_by_label("Columns").select_option("harvest")
    for _ in range(2):
        await page.get_by_role("img", name="Messages by harvest").press("ArrowLeft")
    await expect(page.locator(".scope")).to_have_text("march")
    await expect(page.locator(".keys b")).to_have_text(["3", "6", "1", "0", "1", "30"])


async def test_the_chart_suits_one_day_as_well_as_years(page, visit):
    await visit(EMPTY_VIEW)
    draw = """async (dates) => {
        const { bestUnit, byPeriod } = await import("/static/outcomes.js");
        const days = dates.map((day) => ({ day, new: 1 }));
        const unit = bestUnit(days);
        const columns = unit === "harvest" ? [] : byPeriod(days, unit);
        const filled = columns.filter((each) => each.new).map((each) => `${each.name} ${each.new}`);
        return [unit, columns.length, filled];
    }"""
    for dates, expected in {
        "2027-03-01": ["harvest", 0, []],
        "2027-02-27 2027-03-05": ["day", 7, ["2027-02-27 1", "2027-03-05 1"]],
        "2026-12-28 2027-01-03 2027-03-01": ["week", 10, ["Week of 2026-12-28 2", "Week of 2027-03-01 1"]],
        "2024-12-01 2024-12-31 2027-01-01": ["month", 26, ["2024-12 2", "2027-01 1"]],
        "2018-01-01 2027-12-31": ["year", 10, ["2018 1", "2027 1"]],
    }.items():
        assert await page.evaluate(draw, dates.split()) == expected


@pytest.mark.parametrize(
    ("address", "text"),
    [("#harvests", LONG), ("#harvests/march", "Auto-accept"), (f"#harvests/{LONG}/refusals", MARKUP)],
    ids=["list", "report", "refusals"],
)
async def test_a_page_fits_each_screen_and_passes_axe(page, visit, address, text):
    await visit(address)
    await expect(page.locator("main")).to_contain_text(text)
    for width in (1280, 1040, 360):
        await page.set_viewport_size({"width": width, "height": 740})
        assert await page.evaluate("document.documentElement.scrollWidth") == width
    assert await serious_violations(page) == []


def empty(site, topic):
    partitions = len(site.admin.topics(site.prefix)[topic].partitions)
    for partition, end in site.admin.offsets(topic, partitions, "latest").items():
        site.admin.expire(topic, partition, end)


# These change the deployment, so they come last.
async def test_the_refusals_of_a_restored_harvest_are_said_to_be_gone(page, visit, server):
    share = Share(0, 0, {"refused": 3, "refusal not_json": 3})
    files = [TakenFile(f"{number:064}", f"{number} {MARKUP}", "old", 0) for number in range(11)]
    entries = map(as_message, [RestoredCounts("old", "1970-01-01", share), *files])
    await server.site.send_to(f"{server.site.input}.harvests", *({"value": each.value} for each in entries))
    assert len((await server.get("/api/harvests/old"))[1]["files"]) == 11
    await visit("#harvests/old")
    await page.get_by_role("button", name="Show all 11 files").press("Enter")
    await expect(page.locator("#files tbody th")).to_have_text([file.name for file in files])
    await page.get_by_role("link", name="Not JSON 3").click()
    await expect(page.locator("#missing")).to_contain_text("no longer has 3 of these refusals")


async def test_refusals_that_kafka_has_deleted_count_as_missing(server):
    assert (await server.get("/api/harvests/march/refusals"))[1]["total"] == 30
    empty(server.site, server.site.topic("dead_letter"))
    _, page = await server.get("/api/harvests/march/refusals?code=not_json")
    assert (page["total"], page["missing"], page["rows"]) == (0, 28, [])


async def test_a_trimmed_table_of_harvests_stops_only_their_routes(server, serve):
    site = server.site
    topic = site.changelog("harvests")
    site.admin.alter(topic, cleanup_policy="delete")
    await until(lambda: site.admin.config(topic)["cleanup.policy"] == "delete", "the new setting")
    empty(site, topic)
    restarted = await serve(site=site, catalog=False)
    status, body = await documented(restarted, "/api/harvests")
    assert (status, "deleted the oldest messages" in body["error"]) == (503, True)
    summary = await restarted.caught_up()
    assert (summary["works"], summary["last_input"]) == (22, None)
