"""The Estimates view in real Chromium and its route, on a server that needs a viewer's token."""

import asyncio
import json
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from playwright.async_api import expect

from stream_app.devkit.synthetic import synthetic_works
from tests.support.browser import (
    EMPTY_VIEW,
    MARKUP,
    downloaded,
    function_fixture,
    module_fixture,
    serious_violations,
)
from tests.support.commands import NO_PROXY
from tests.support.reviewing import call, lead, new_token
from tests.support.routed import csv_rows
from tests.support.verdicts import send_verdicts, verdict
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

SVG = "{http://www.w3.org/2000/svg}"
YEARS = [2021, 2001, 2016, 2021, 2021, None, 2016, 2021]  # No work is from 2005 to 2014.
PERIODS = ["2001–2004", "2015–2019", "2020–2021", "No year"]
ODD_VENUE = f"{MARKUP} &\a co"
WORKS = [
    work | {"year": YEARS[at % 8], "venue": f"Venue {at % 11}" if at % 2 else ODD_VENUE}
    for at, work in enumerate(synthetic_works(160, seed=4))
]
ROUTE = "/api/samples/a1/estimate"


@module_fixture
async def server(browsed_site):
    """Its sample `a1` has five works unanswered, and nobody has answered `later`."""
    site = browsed_site
    await site.send(*WORKS)
    worker = await site.start_worker("--no-catalog", "--public-url", "https://lab.example.org").ready()
    token = await new_token(site, "lead", viewer=True)

    async def is_routed():
        summary = (await call(worker, "/api/summary", token))[1]
        return (summary.get("works"), summary.get("lag")) == (len(WORKS), 0)

    async def is_resolved():
        return not (await site.review_progress()).lag

    async def get(query):
        return await call(worker, f"{ROUTE}?{query}", token)

    await until(is_routed, "the works")
    await lead(site, "sample draw", "later", "--size", 10, "--ask", "open_science")
    await lead(site, "sample draw", "a1", "--size", 100, "--ask", "genre,sts", "--seed", 1)
    verdicts = await lead(site, "generate", 95, "--verdicts-for", "a1", "--error-rate", 0.4, "--seed", 1)
    await send_verdicts(site, *verdicts.lines())
    await until(is_resolved, "the verdicts")
    origin = f"http://127.0.0.1:{worker.port}"
    return SimpleNamespace(worker=worker, origin=origin, token=token, get=get)


@pytest.fixture
def idle_address(server):
    return f"{server.origin}/{EMPTY_VIEW}"


@function_fixture
async def visit(page, server):
    """Opens the view with some parameters. The tab keeps its token between tests, until it is reloaded."""
    if not await page.locator("#account").is_visible():
        await page.goto(f"{server.origin}/#{server.token}")
        await expect(page.locator("#account")).to_be_visible()

    async def visit(query):
        await page.goto(f"{server.origin}/#estimates?{query}")

    return visit


def figures_of(report, measure, label):
    return [row for row in report["rows"] if (row["measure"], row["label"]) == (measure, label)]


async def saved(page, measure, link):
    """The name and the text of the file that a chart's link downloads."""
    async with page.expect_download() as started:
        await page.locator(f"#{measure}-chart").get_by_role("link", name=link).press("Enter")
    download = await started.value
    return download.suggested_filename, (await download.path()).read_text("utf-8-sig")


def texts_in(drawing):
    return [each.text for each in drawing.iter(f"{SVG}text")]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
async def test_a_download_is_what_the_command_prints(server, browsed_site, form):
    options = {"by": "year", "bin": 10, "against": "2010-2019", "format": form}
    printed = await lead(
        browsed_site, "estimate", "a1", *(f"--{name}={value}" for name, value in options.items())
    )
    url = f"{server.origin}{ROUTE}?{'&'.join(f'{name}={value}' for name, value in options.items())}"
    with await asyncio.to_thread(NO_PROXY.open, url, f"access_token={server.token}".encode()) as response:
        assert f"estimate-a1-by-year.{form}" in response.headers["Content-Disposition"]
        assert response.read().decode() == printed.out
    assert "difference" in printed.out


@pytest.mark.parametrize(
    ("query", "start"),
    [
        ("ask=domain", "ask: "),
        ("by=colour", "by: "),
        ("by=year&bin=0", "bin: "),
        ("by=lang&bin=5", "bin: it groups years"),
        ("against=fr", "against: it compares"),
        ("by=year&against=2005-2009", "against: '2005-2009' is no period of the sample's works. Choose from"),
        ("ask=sts&label=review", "label: should be one of true"),
        ("by=year&measure=difference", "measure: a difference needs"),
    ],
)
async def test_a_bad_parameter_is_named(server, query, start):
    status, body = await server.get(query)
    assert (status, body["error"][: len(start)]) == (400, start)


async def test_it_leads_with_the_answer_and_ends_with_the_method_and_the_flow(page, visit, server):
    await visit("")
    _, report = await server.get("ask=genre&by=year")
    await expect(page.locator("#finding > p")).to_have_text(
        [*report["headline"], *report["cautions"], report["scope"]]
    )
    await expect(page.locator("#method")).to_have_text(report["method"])
    await expect(page.locator("#sample-flow dt")).to_contain_text(
        ["Records received, without repeats", "– refused", "Works in the frame", "– undecided"]
    )
    await expect(page.locator("#sample-flow dd")).to_have_text(
        ["160", "0", "0", "160", "100", "95", "0", "0"]
    )


async def test_the_trend_is_to_scale_and_breaks_at_missing_periods_and_before_no_year(page, visit, server):
    await visit("sample=a1&ask=genre&label=empirical")
    await expect(page.locator("#share-chart circle")).to_have_count(4)
    name, text = await saved(page, "share", "SVG")
    assert name == "estimate-a1-genre-empirical-share-by-year.svg"
    drawing = ElementTree.fromstring(text)
    texts = texts_in(drawing)
    assert texts[:2] == ["Genre: empirical. Share of works, by year", "Synthetic · Provisional"]
    assert [each for each in texts if each in PERIODS] == PERIODS

    shares = figures_of((await server.get("ask=genre&by=year"))[1], "share", "empirical")
    assert (
        f"95% intervals. Hollow points rest on few answered works: 2001–2004 ({shares[0]['works']})" in text
    )
    lines = [each.get("points").split() for each in drawing.iter(f"{SVG}polyline")]
    assert [*map(len, lines)] == [1, 2, 1]
    xs = [float(each.get("cx")) for each in drawing.iter(f"{SVG}circle")]
    assert [(x - xs[0]) / (xs[2] - xs[1]) for x in xs] == pytest.approx([0, 3, 4, 6])
    zero, *_, top = (float(e.get("y1")) for e in drawing.iter(f"{SVG}line") if e.get("y1") == e.get("y2"))
    most = int([each for each in texts if each.endswith("%")][4].removesuffix("%")) / 100
    corners = [*lines[1], *drawing.find(f".//{SVG}polygon").get("points").split()]
    drawn = [most * (zero - float(each.split(",")[1])) / (zero - top) for each in corners]
    ends = [(1, "estimate"), (2, "estimate"), (1, "high"), (2, "high"), (2, "low"), (1, "low")]
    assert drawn == pytest.approx([shares[at][end] for at, end in ends], abs=0.001)


async def test_choices_are_kept_in_the_address_and_give_differences(page, visit, server):
    await visit("sample=a1&ask=sts")
    await page.get_by_label("Question").select_option("genre")
    await page.get_by_role("combobox", name="Answer").select_option("review")
    await page.get_by_role("combobox", name="Period").select_option("10")
    await page.get_by_label("Compare with").select_option("2010-2019")
    address = page.url
    await page.goto("about:blank")
    await page.goto(f"{server.origin}/#{server.token}")
    await page.goto(address)
    _, report = await server.get("ask=genre&by=year&bin=10&against=2010-2019")
    await expect(page.locator("#finding .lead")).to_have_text(report["headline"][0])
    differences = figures_of(report, "difference", "review")
    points = [f"{100 * row['estimate']:+.1f}".replace("-", "−") for row in differences]
    await expect(page.locator("#difference-chart b")).to_have_text(points)
    await expect(page.locator("#difference-chart tbody th")).to_have_text(
        ["2001–2009", "2020–2021", "No year"]
    )

    await page.get_by_label("Figures for").select_option("")  # There is then nothing to compare with.
    await expect(page.locator("#count-chart tbody th")).to_contain_text(["empirical", "review"])
    await expect(page.locator("#difference-chart")).to_have_count(0)


async def test_a_charts_files_have_the_rows_that_it_shows_and_its_names_as_text(page, visit, server):
    _, report = await server.get("ask=sts&by=venue")
    rarest = report["domains"][-1]["name"]
    await visit(f"sample=a1&ask=sts&by=venue&against={rarest}")
    names = page.locator("#count-chart tbody bdi")
    await expect(names).to_have_count(9)
    shown = await names.all_text_contents()
    assert (shown[0][: len(MARKUP)], shown[-1]) == (MARKUP, rarest)
    counts = [row for row in figures_of(report, "count", True) if row["name"] in shown]
    few = [f"only {row['works']} answered" for row in counts[1:]]
    await expect(page.locator("#count-chart .rests-on")).to_have_text(
        [f"{counts[0]['works']} answered", *few]
    )

    name, text = await saved(page, "count", "CSV")
    assert name == "estimate-a1-sts-true-count-by-venue.csv"
    assert [float(row["high"]) for row in csv_rows(text)] == [row["high"] for row in counts]
    texts = texts_in(ElementTree.fromstring((await saved(page, "count", "SVG"))[1]))
    assert MARKUP in "".join(texts)
    assert [each for each in texts if each.startswith("Venue")] == shown[1:]
    assert [each for each in texts if each.startswith("only")] == few

    await page.get_by_role("button", name="Show all 12").click()
    await expect(names).to_have_count(12)
    _, text = await downloaded(page, "JSON Lines")
    assert {json.loads(line)["measure"] for line in text.splitlines()} == {"count", "share", "difference"}


async def test_it_fits_a_phone_and_passes_axe_in_the_dark(page, visit):
    await visit("sample=a1&against=none")
    await page.locator("#share-chart summary").press("Enter")
    await expect(page.locator("#share-chart tbody th")).to_have_text(PERIODS)
    for width in (1120, 360):
        await page.set_viewport_size({"width": width, "height": 720})
        assert await page.evaluate("document.documentElement.scrollWidth") == width
    await page.emulate_media(color_scheme="dark")
    violations = await serious_violations(page)
    await page.emulate_media(color_scheme="light")
    assert violations == []


async def test_a_comparison_that_the_sample_lacks_is_named_and_can_be_undone(page, visit):
    await visit("sample=a1&against=1990-1994")
    await expect(page.locator(".placeholder")).to_contain_text("'1990-1994' is no period")
    await page.get_by_label("Compare with").select_option("")
    await expect(page.locator("#share-chart")).to_be_visible()


async def test_a_sample_with_no_answers_says_so_until_they_come(page, visit, server, browsed_site):
    status, body = await call(server.worker, "/api/samples/later/estimate?ask=open_science", server.token)
    assert status == 409
    await visit("sample=later")
    await expect(page.locator(".placeholder")).to_have_text(body["error"])
    await send_verdicts(browsed_site, *(verdict(each["id"], open_science=True) for each in WORKS))
    await expect(page.locator("#finding .lead")).to_contain_text("of the 160 works have the answer “yes”")
