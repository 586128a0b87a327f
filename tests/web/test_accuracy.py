"""The Accuracy view in real Chromium, against the figures that the server gives."""

import re
from decimal import ROUND_HALF_UP, Decimal

import pytest
from playwright.async_api import expect

from stream_app.devkit.synthetic import synthetic_works
from stream_app.triage.meanings import REASONS
from tests.support.browser import (
    EMPTY_VIEW,
    MARKUP,
    downloaded,
    expect_total,
    function_fixture,
    module_fixture,
    open_view,
    serious_violations,
)
from tests.support.guides import give_guide
from tests.support.reviewing import lead
from tests.support.routed import csv_rows
from tests.support.verdicts import send_verdicts, verdict
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

WORKS = [work | {"lang": MARKUP if at % 2 else "fr"} for at, work in enumerate(synthetic_works(200, seed=4))]
BAR = """(point) => {
    const { left, width } = getComputedStyle(point, "::before");
    return [left, width].map((pixels) => parseFloat(pixels) / point.clientWidth);
}"""


def percent(share):
    """Round as a browser does, which takes a tie such as 0.2625 upwards."""
    return f"{Decimal(repr(share)).quantize(Decimal('0.001'), ROUND_HALF_UP):.1%}"


@module_fixture
async def worker(browsed_site):
    site = browsed_site
    await site.send(*WORKS)
    worker = await site.start_worker().ready()
    await worker.caught_up()
    await lead(site, "sample draw", "a1", "--size", 80, "--strata", "lang", "--ask", "genre,sts", "--seed", 1)
    verdicts = await lead(site, "generate", 70, "--verdicts-for", "a1", "--error-rate", 0.3)
    await send_verdicts(site, *verdicts.lines())
    ids = [each["id"] for each in (await lead(site, "sample show", "a1", "--format", "jsonl")).lines()]
    await send_verdicts(
        site,
        *(verdict(each, "r1", sts=True) for each in ids[70:73]),
        verdict(ids[70], "r2", sts=False),
        verdict(ids[73], "r1", domain="methods"),  # The sample does not ask it, so the work is unreviewed.
    )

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


def errors_in(text):
    rows = csv_rows(text.removeprefix("\ufeff"))
    return [percent(float(row["estimate"])) for row in rows if row["measure"] == "error" and row["estimate"]]


async def follow(page, link, works, title):
    """Open a count's list, and return the text of its first page's rows."""
    await link.click()
    await expect(page.locator("#sample-works h2")).to_have_text(title)
    await expect(page.locator("#sample-works li")).to_have_count(min(works, 25))
    rows = await page.locator("#sample-works li").all_text_contents()
    await page.go_back()
    return rows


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


async def test_accepted_works_are_shown_and_downloaded_by_their_error_rate(page, report):
    await expect(page.locator("#accepted b").first).to_have_text(percent(1 - report["rows"][0]["estimate"]))
    name, text = await downloaded(page, "CSV")
    assert name == "accuracy-a1.csv"
    assert {row["measure"] for row in csv_rows(text[1:]) if row["subject"] == "auto_accept"} == {"error"}
    await expect(page.locator("#accepted b")).to_have_text(errors_in(text))
    await page.get_by_role("button", name="Pause").click()  # The server's figures may now move on.
    await expect(page.locator(".downloads")).to_have_text("Resume to download.")
    await page.get_by_role("button", name="Resume").click()


async def test_an_interval_is_drawn_to_scale(page, report):
    codex = report["rows"][1]
    left, width = await genre_line(page).locator(".point.codex").evaluate(BAR)
    top = int((await page.locator("#teachers .ticks span").last.inner_text()).removesuffix("%")) / 100
    assert [left * top, (left + width) * top] == pytest.approx([codex["low"], codex["high"]], abs=0.01)


async def test_a_confusion_cell_names_both_labels_and_opens_its_works(page, report):
    cells = [row for row in report["rows"] if (row["subject"], row["measure"]) == ("gemma", "confusion")]
    cell = next(row for row in cells if row["label"] != row["answer"])
    title = f"Gemma {cell['label'].title()}, people {cell['answer'].title()}: {percent(cell['estimate'])}"
    await page.get_by_role("link", name=title).click()
    await expect(page.locator("#sample-works h2")).to_contain_text(f"Genre: {title.partition(':')[0]}")
    await page.locator("#sample-works li a").first.click()
    gemmas, peoples = (page.locator(".card", has_text=text) for text in ("teachers say", "people decided"))
    await expect(gemmas.get_by_role("row", name="Genre").locator("td").last).to_have_text(
        cell["label"].title()
    )
    await expect(peoples.get_by_role("row", name="Genre").locator("td").first).to_have_text(
        cell["answer"].title()
    )


async def test_figures_by_a_field_survive_a_reload_and_are_downloaded(page, report):
    await page.get_by_label("Figures for").select_option("lang")
    await page.reload()
    await expect(page.locator("#accepted tbody th", has_text=MARKUP)).to_have_count(2)
    name, text = await downloaded(page, "CSV")
    assert name == "accuracy-a1-by-lang.csv"
    assert sorted(await page.locator("#accepted b").all_text_contents()) == sorted(errors_in(text))
    assert text.startswith("\ufeff")
    assert {row["name"] for row in csv_rows(text[1:])} == {"fr", MARKUP}


async def test_a_breakdown_changes_what_a_phone_has_in_view_and_needs_no_sideways_scrolling(page, report):
    await page.set_viewport_size({"width": 360, "height": 720})
    await page.get_by_label("Figures for").select_option("lang")
    await expect(page.locator("#finding").get_by_text("French (fr): of the accepted")).to_be_in_viewport()
    await expect(page.locator("#accepted tbody th", has_text=MARKUP)).to_have_count(2)
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    box = await page.get_by_role("link", name="CSV").bounding_box()
    assert min(box["width"], box["height"]) >= 44
    await page.get_by_label("Figures for").select_option("route")
    await expect(page.get_by_text(re.compile("no such figure for .*Review"))).to_be_in_viewport()


async def test_years_come_in_their_order_and_all_can_be_shown(page, report):
    await page.get_by_label("Figures for").select_option("year")
    years = page.locator("#accepted tbody tr", has_text="Genre").locator("bdi")
    await expect(years).to_have_count(8)
    commonest = await years.all_text_contents()
    assert commonest == sorted(commonest)
    await page.get_by_role("button", name="Show all").click()
    _, text = await downloaded(page, "CSV")
    every = [*dict.fromkeys(row["name"] or "No year" for row in csv_rows(text[1:]))]
    assert every == sorted(every)
    await expect(years).to_have_text(every)


async def test_each_count_of_the_sample_opens_its_works(page, report):
    counts = page.locator("#sample-progress")
    for stage, works in {"Finished": 70, "In conflict": 1, "Started": 2, "Unreviewed": 7}.items():
        link = counts.get_by_role("link", name=str(works), exact=True)
        rows = await follow(page, link, works, f"{works} work{'s' * (works > 1)} · {stage}")
        assert all(row.endswith(stage) for row in rows)
    french = next(each for each in report["sample"]["strata"] if each["name"] == "fr")
    for at, (works, stage) in enumerate([(french["size"], ""), (french["finished"], " · Finished")]):
        await counts.get_by_text("2 strata").click()
        link = counts.get_by_role("row", name="French (fr)").get_by_role("link").nth(at)
        rows = await follow(page, link, works, f"{works} works · French (fr){stage}")
        assert all("Stratum French (fr)" in row for row in rows)


async def test_the_samples_works_come_in_pages_that_have_addresses(page, report):
    await page.get_by_role("link", name="80 works").click()
    await expect(page.locator(".pager p")).to_have_text("1–25 of 80")
    await page.get_by_role("button", name="Pause").click()
    await page.get_by_role("button", name="Next").click()
    await expect(page.get_by_role("heading", name="80 works")).to_be_focused()
    await expect(page.locator(".pager p")).to_have_text("1–25 of 80")  # Those rows are still on the screen.
    await page.reload()
    await expect(page.locator(".pager p")).to_have_text("26–50 of 80")
    assert await serious_violations(page) == []
    await page.get_by_role("link", name="Filter or download").click()
    await expect_total(page, 80)
    await page.go_back()
    await page.get_by_role("link", name="Back to its figures").click()
    await expect(page.locator("#finding")).to_be_visible()


async def test_reasons_are_in_words_and_their_meanings_open_by_keyboard(page, worker):
    _, listed = await worker.get("/api/works?reason=head_contested&limit=1")
    for address in ("#overview", "#works?reason=head_contested", f"#works/{listed['rows'][0]['id']}"):
        await page.goto(f"http://127.0.0.1:{worker.port}/{address}")
        await page.reload()
        await page.locator(".meanings:not(.facet *) summary").press("Enter")
        await expect(page.get_by_text(REASONS["head_contested"]).first).to_be_visible()
    assert "_" not in await page.locator(".card", has_text="Where it is").inner_text()


async def test_a_view_opens_at_its_top_with_the_focus_on_its_heading(page, worker):
    await page.set_viewport_size({"width": 375, "height": 500})
    await page.goto(f"http://127.0.0.1:{worker.port}/#accuracy")
    await expect(page.locator("#finding")).to_be_visible()  # So it is drawn at once when it is opened again.
    for title in (
        "Harvests",
        "Verdicts",
        "Accuracy",
        "Estimates",
        "Teachers",
        "Venues",
        "Institutions",
        "Works",
        "Overview",
    ):
        await open_view(page, title)
        await expect(page.locator("h1")).to_be_focused()
        assert await page.evaluate("[scrollY, document.querySelector(':target')]") == [0, None], title


async def test_an_unknown_sample_is_named(page, worker):
    await page.goto(f"http://127.0.0.1:{worker.port}/#accuracy?sample=a2")
    await expect(page.get_by_text("There is no sample named 'a2'.")).to_be_visible()


async def test_the_view_goes_to_a_sample_that_is_drawn_while_it_is_open(page, report, worker, browsed_site):
    await open_view(page, "Accuracy")
    await lead(browsed_site, "sample draw", "later", "--size", 10, "--ask", "open_science")
    await expect(page.locator("#sample-progress .reading")).to_have_text("0 of 10 works finished")
    await expect(page.get_by_text("This sample is finished.")).to_have_count(0)
    drawn = await lead(browsed_site, "sample show", "later", "--format", "jsonl")
    answers = (
        verdict(each["id"], who, open_science="unsure" if at < 3 else False)
        for at, each in enumerate(drawn.lines())
        for who in ("r1", "r2")
    )
    await send_verdicts(browsed_site, *answers)
    await expect(page.get_by_text("This sample is finished.")).to_be_visible()
    reading = "10 of 10 works finished, though people could not judge 3"
    await expect(page.locator("#sample-progress .reading")).to_have_text(reading)
    rows = (await worker.get("/api/samples/later/accuracy"))[1]["rows"]
    shares = [percent(row["estimate"]) for row in rows if row["measure"] == "unsure" and row["works"]]
    await expect(page.locator("#unsure b")).to_have_text(shares)
    titles = ["Open science: of accepted works", "Open science: of all works"]
    await expect(page.locator("#unsure tbody th")).to_have_text(titles)
    await expect(page.locator("#unsure .rests-on").last).to_have_text("only 10 works")


async def test_a_closed_sample_of_an_own_question_has_its_mark_and_no_teachers(page, worker, browsed_site):
    await give_guide(browsed_site)
    await lead(browsed_site, "sample draw", "own", "--size", 30, "--ask", "setting")
    await send_verdicts(
        browsed_site, *(await lead(browsed_site, "generate", 25, "--verdicts-for", "own")).lines()
    )
    await lead(browsed_site, "sample close", "own")
    await page.goto(f"http://127.0.0.1:{worker.port}/#accuracy?sample=own")
    await expect(page.locator("#finding .mark")).to_have_text(["Synthetic", "Closed unfinished"])
    await expect(page.locator("#sample-progress .facts")).to_contain_text("Closed")
    await expect(page.locator("#prevalence tbody th")).to_have_text(["Setting: lab", "Setting: field site"])
    await expect(page.locator("#accepted, #teachers")).to_have_count(0)
