"""The Accuracy view in real Chromium, against the figures that the server gives."""

import pytest
from playwright.async_api import expect

from stream_app.devkit.synthetic import synthetic_works
from tests.support.browser import (
    EMPTY_VIEW,
    MARKUP,
    downloaded,
    expect_total,
    function_fixture,
    module_fixture,
    open_view,
)
from tests.support.reviewing import lead
from tests.support.routed import csv_rows
from tests.support.verdicts import send_verdicts
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

WORKS = [work | {"lang": MARKUP if at % 2 else "fr"} for at, work in enumerate(synthetic_works(200, seed=4))]
BAR = """(point) => {
    const { left, width } = getComputedStyle(point, "::before");
    return [left, width].map((pixels) => parseFloat(pixels) / point.clientWidth);
}"""


def percent(share):
    return f"{share:.1%}"


@module_fixture
async def worker(browsed_site):
    site = browsed_site
    await site.send(*WORKS)
    worker = await site.start_worker().ready()
    await worker.caught_up()
    await lead(site, "sample draw", "a1", "--size", 80, "--strata", "lang", "--ask", "genre,sts", "--seed", 1)
    verdicts = await lead(site, "generate", 70, "--verdicts-for", "a1", "--error-rate", 0.3)
    await send_verdicts(site, *verdicts.lines())

    async def is_resolved():
        return not (await site.review_progress()).lag

    await until(is_resolved, "the verdicts")
    return worker


@pytest.fixture
def idle_address(worker):
    return f"http://127.0.0.1:{worker.port}/{EMPTY_VIEW}"


@function_fixture
async def report(page, worker):
    """Opens the view on the sample, and gives the server's figures for it."""
    await page.goto(f"http://127.0.0.1:{worker.port}/#accuracy?sample=a1")
    await expect(page.locator("#sample-progress .reading")).to_have_text("70 of 80 works finished")
    return (await worker.get("/api/samples/a1/accuracy"))[1]


def genre_line(page):
    return page.get_by_role("table", name="The teachers against the people").get_by_role("row", name="Genre")


async def test_the_headline_is_the_servers_and_the_figures_are_marked(page, report):
    await expect(page.locator("#finding .lead")).to_have_text(report["headline"][0])
    await expect(page.locator("#teachers .mark")).to_have_text(["Synthetic", "Provisional"])


async def test_each_teacher_has_an_estimate_with_its_interval_or_no_vote(page, report):
    cells = await genre_line(page).get_by_role("cell").all()
    for cell, row in zip(cells, report["rows"][1:3], strict=True):
        numbers = [percent(row[name]) for name in ("estimate", "low", "high")]
        await expect(cell).to_contain_text("{} {} to {} 70 works".format(*numbers))
    await expect(page.get_by_role("row", name="technology studies: accuracy")).to_contain_text("No vote")


async def test_accepted_works_are_shown_by_their_error_rate(page, report):
    await expect(page.locator("#accepted b").first).to_have_text(percent(1 - report["rows"][0]["estimate"]))


async def test_an_interval_is_drawn_to_scale(page, report):
    codex = report["rows"][1]
    left, width = await genre_line(page).locator(".point.codex").evaluate(BAR)
    top = int((await page.locator("#teachers .ticks span").last.inner_text()).removesuffix("%")) / 100
    assert [left * top, (left + width) * top] == pytest.approx([codex["low"], codex["high"]], abs=0.01)


async def test_a_confusion_cell_names_both_labels(page, report):
    cells = [row for row in report["rows"] if (row["subject"], row["measure"]) == ("gemma", "confusion")]
    cell = next(row for row in cells if row["label"] != row["answer"])
    title = f"Gemma {cell['label'].title()}, people {cell['answer'].title()}: {percent(cell['estimate'])}"
    await expect(page.get_by_title(title)).to_be_visible()


async def test_figures_by_a_field_survive_a_reload_and_are_downloaded(page, report):
    await page.get_by_label("Figures for").select_option("lang")
    await page.reload()
    await expect(page.locator("#accepted tbody th", has_text=MARKUP)).to_have_count(2)
    _, text = await downloaded(page, "CSV")
    assert text.startswith("\ufeff")
    assert {row["name"] for row in csv_rows(text[1:])} == {"fr", MARKUP}


async def test_a_phone_needs_no_sideways_scrolling(page, report):
    await page.get_by_label("Figures for").select_option("lang")
    await expect(page.locator("#accepted tbody th", has_text=MARKUP)).to_have_count(2)
    await page.set_viewport_size({"width": 360, "height": 720})
    assert await page.evaluate("document.documentElement.scrollWidth") == 360


async def test_the_samples_size_opens_its_works(page, report):
    await page.get_by_role("link", name="80 works").click()
    await expect_total(page, 80)


async def test_an_unknown_sample_is_named(page, worker):
    await page.goto(f"http://127.0.0.1:{worker.port}/#accuracy?sample=a2")
    await expect(page.get_by_text("There is no sample named 'a2'.")).to_be_visible()


async def test_the_view_goes_to_a_sample_that_is_drawn_while_it_is_open(page, report, browsed_site):
    await open_view(page, "Accuracy")
    await lead(browsed_site, "sample draw", "later", "--size", 10, "--ask", "open_science")
    await expect(page.locator("#sample-progress .reading")).to_have_text("0 of 10 works finished")
