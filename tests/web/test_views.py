"""The dashboard's views and links in real Chromium. The tests share one deployment, and only read it."""

import asyncio
import csv
import io
import re
import shlex
import sys
from collections import Counter

import pytest
from playwright.async_api import expect

from stream_app.devkit.synthetic import synthetic_works
from stream_app.records.vocabulary import AXES
from tests.support import commands, recount
from tests.support.browser import (
    EMPTY_VIEW,
    MARKUP,
    downloaded,
    expect_total,
    look_up,
    module_fixture,
    open_view,
)
from tests.support.lanes import FIRST, lanes_of, toml_of
from tests.support.records import DESIGN_DIFFERS, SAMPLES, triage_of, work
from tests.support.verdicts import send_verdicts, verdict
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
# For a test that opens a facet, since the page keeps it open from view to view.
then_unload = pytest.mark.parametrize("idle_address", ["about:blank"], ids=["unloaded"])

AWKWARD = "-St. Mary's, $(echo no) & `Co` #1?"  # Awkward in a shell, in a flag and in an address.
LONG = "W" * 300
GENRE_SPLITS = {
    ("protocol", "dataset"): 25,
    ("dataset", "protocol"): 20,
    ("editorial", "software"): 31,
    ("commentary", "software"): 30,
    ("review", "software"): 29,
    ('hai:"ku', "empirical"): 2,
}


def split_work(number, codex, gemma):
    """Works with no venue are many and all in review, so their row would lead an order by review rate."""
    labels = {"genre_codex": codex, "genre_gemma": gemma, "genre_candidate": gemma, "genre_consensus": None}
    venue = None if number % 4 == 0 else f"Venue {number % 17}"
    return work(f"W{1000 + number}", prediction=labels, venue=venue, doi=None)


WORKS = [
    *synthetic_works(60, seed=3),
    *(split_work(number, *pair) for number, pair in enumerate(Counter(GENRE_SPLITS).elements())),
    work(
        "W1", like=DESIGN_DIFFERS, title="Étude of owls", venue=MARKUP, prediction={"model_version": MARKUP}
    ),
    work("W2", title=LONG, venue=LONG, doi=None, prediction={"model_version": "W" * 60}),
    work("W3", title="Owls, an etude", venue=AWKWARD, doi=None, is_retracted=True),
    work("W4", title="Owls with no prediction", venue=AWKWARD, doi=None, prediction=None),
]
VERDICTS = [
    verdict("W1", "r1", sts=True, note="A note."),
    verdict("W1", "r2", sts=False),
    verdict("W3", "r1", genre="review"),
    verdict("W999", "r1", sts=True),
]
TOTALS = recount.totals(WORKS)


@module_fixture
async def deployment(browsed_site):
    site = browsed_site
    await site.send(*WORKS)
    await send_verdicts(site, *VERDICTS)
    worker = await site.start_worker("--policy", site.policy_file(toml_of(FIRST))).ready()
    await worker.caught_up()

    async def is_listed():
        status, body = await worker.get("/api/works?limit=0")
        return status == 200 and body["total"] == len(WORKS)

    await until(is_listed, "the catalog")
    return site


@pytest.fixture
def origin(deployment):
    return f"http://127.0.0.1:{deployment.processes[0].port}"


@pytest.fixture
def idle_address(origin):
    return f"{origin}/{EMPTY_VIEW}"


@pytest.fixture
def visit(page, origin):
    return lambda address: page.goto(f"{origin}/{address}")


async def follow(page, link, works):
    """The link shows this figure, and so does the list that it opens."""
    await expect(link).to_contain_text(re.compile(rf"(^|\s){works}(\s|$)"))
    await link.press("Enter")
    await expect_total(page, works)
    await page.go_back()


def is_in_view(element):
    """Whether all of it is in the window, with nothing over its middle."""
    return element.evaluate("""element => {
        const { top, right, bottom, left } = element.getBoundingClientRect();
        const isInside = top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth;
        const onTop = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
        return isInside && element.contains(onTop);
    }""")


def ids_listed(page):
    return page.locator(".works li > a").evaluate_all("links => links.map((a) => a.hash.split('/')[1])")


async def test_each_count_on_the_overview_opens_its_works(page, visit):
    await visit("#routing")
    await follow(page, page.locator("#flow .reading a"), len(WORKS))
    for index, route in enumerate(("review", "auto_accept", "insufficient_payload")):
        await follow(page, page.locator("#flow li a").nth(index), TOTALS[route])
    for route, reason in [("review", "study_design_differs"), ("insufficient_payload", "no_prediction")]:
        works = sum(recount.route_of(each) == route and reason in recount.reasons_of(each) for each in WORKS)
        await follow(page, page.locator(f"#reasons .{route} [title={reason}] a"), works)
    works = sum("years" in lanes_of(each, FIRST) for each in WORKS)
    await follow(page, page.locator("#lanes [title=years] a"), works)
    await follow(page, page.locator("#models a", has_text=MARKUP), 1)
    await follow(page, page.locator("#warnings [title=unknown_label] a"), 2)


async def test_each_count_of_the_verdicts_opens_its_works(page, visit):
    await visit("#verdicts")
    await follow(page, page.locator("#progress .reading a").first, 2)
    await follow(page, page.locator("#progress [data-status=single] a"), 1)
    await follow(page, page.locator("#progress .facts a").nth(1), TOTALS["review"] - 2)
    await follow(page, page.locator("#conflicts .hint a"), 1)


async def test_a_conflict_opens_its_work_without_the_reviewers_notes(page, visit):
    await visit("#verdicts")
    await page.get_by_role("link", name="Étude of owls").click()
    await expect(page.locator(".card", has_text="What people decided")).to_contain_text("Conflict (2)")
    assert "A note." not in await page.content()


async def test_the_accuracy_view_says_that_there_is_no_sample(page, visit):
    await visit("#accuracy")
    await expect(page.get_by_text("There is no sample yet.")).to_be_visible()


async def test_a_heat_map_has_the_counts_of_every_pair_of_labels(page, visit):
    await visit("#teachers")
    genre = page.locator("article").last
    cells = recount.confusion("genre", WORKS)
    labels = [*AXES["genre"], 'hai:"ku']
    await expect(genre.locator(".heat-map tbody td")).to_have_text(
        [str(cells[codex, gemma]) for codex in labels for gemma in labels]
    )
    await expect(genre.locator(".splits tbody tr").first).to_have_text("ProtocolDataset45")


async def test_each_count_of_the_teachers_opens_its_works(page, visit):
    await visit("#teachers")
    genre = page.locator("article").last
    await follow(page, genre.locator(".splits a").first, 45)
    await follow(page, genre.locator("h2 a"), len(WORKS) - 1)
    await follow(page, genre.get_by_label("Codex Dataset, Gemma Protocol"), 20)
    await follow(page, genre.get_by_label('Codex Hai:"ku, Gemma Empirical'), 2)
    agreed = recount.confusion("domain", WORKS)["not_metaresearch", "not_metaresearch"]
    await follow(page, page.locator(".heat-map a").first, agreed)


async def test_a_heat_map_is_one_tab_stop_and_arrow_keys_move_in_it(page, visit):
    await visit("#teachers")
    genre = page.locator("article").last
    await expect(genre.locator(".heat-map a[tabindex='0']")).to_have_count(1)
    await genre.get_by_label("Codex Protocol, Gemma Dataset").press("ArrowDown")
    await expect(page.locator(":focus")).to_have_attribute("aria-label", re.compile("^Codex Dataset"))


@pytest.mark.parametrize(
    ("view", "name"), [("venues", AWKWARD), ("venues", None), ("institutions", "IBM (Canada)")]
)
async def test_each_count_of_a_row_opens_its_works(page, visit, view, name):
    await visit(f"#{view}?sort=retracted")
    row = page.locator("tbody tr", has_text=name) if name else page.locator("tfoot tr")
    figures = recount.table(view, WORKS)[name]
    counts = [figures[column] for column in ("works", *recount.ROUTES, "retracted")]
    await expect(row.locator("td a")).to_have_count(len([*filter(None, counts)]))
    for index, works in enumerate(filter(None, counts)):
        await follow(page, row.locator("td a").nth(index), works)


async def test_venues_come_ten_at_a_time_in_an_order_that_the_table_explains(page, visit, deployment):
    _, answer = await deployment.processes[0].get("/api/venues?sort=review_rate&limit=1000")
    assert answer["rows"][0]["name"] is None
    rows = answer["rows"][1:]
    await visit("#venues")
    await page.get_by_role("button", name="Review rate").press("Enter")
    await expect(page.locator(".order")).to_contain_text("Ordered by “Rate at least”")
    await expect(page.locator("[aria-sort=descending] button:focus")).to_have_text("Review rate")
    await expect(page.locator("tbody .sorted")).to_have_text(
        [f"{row['review_rate_low']:.1%}" for row in rows[:10]]
    )

    for button, first in [("Next", 10), ("Next", 20), ("Previous", 10), ("Previous", 0)]:
        await page.get_by_role("button", name=button).press("Enter")
        await expect(page.locator("tbody th")).to_have_text([row["name"] for row in rows[first : first + 10]])
        await expect(page.locator(".pager p")).to_have_text(f"{first + 1}–{first + 10} of {len(rows)}")
        await expect(page.locator("tfoot th")).to_have_text("No venue")
        await expect(page.get_by_role("button", name=button)).to_be_focused()


async def test_the_first_tab_stop_skips_to_the_content(page, visit):
    await page.goto("about:blank")
    await visit("#venues")
    await expect(page.locator("nav [aria-current]")).to_have_text("Venues")
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", name="Venues")).to_be_focused()


async def test_order_page_and_search_are_in_the_address(page, visit):
    await visit("#venues")
    await page.get_by_role("button", name="Venue", exact=True).click()
    await expect(page.locator("[aria-sort=ascending]")).to_have_text("Venue")
    await page.get_by_role("button", name="Next").click()
    await expect(page.locator(".pager p")).to_contain_text("11–20")
    second_page = await page.locator("tbody th").all_text_contents()
    await page.get_by_label("Search venues").fill("<IMG")
    await expect(page.locator("tbody th")).to_have_text([MARKUP])
    await expect(page.get_by_label("Search venues")).to_be_focused()
    await page.keyboard.press("Enter")

    await page.reload()
    await expect(page.locator("tbody th")).to_have_text([MARKUP])
    await expect(page.get_by_label("Search venues")).to_have_value("<IMG")
    await page.go_back()
    await expect(page.locator("tbody th")).to_have_text(second_page)
    await expect(page.get_by_label("Search venues")).to_have_value("")


async def test_a_new_view_takes_the_focus_and_the_title(page, visit):
    await visit("#venues")
    await open_view(page, "Institutions")
    await expect(page.get_by_role("heading", name="Institutions")).to_be_focused()
    await expect(page).to_have_title(re.compile("^Institutions"))


async def test_a_facets_values_are_added_and_removed(page, visit):
    await visit("#works")
    await expect_total(page, len(WORKS))
    routes = page.locator("[data-filter=route]")
    await routes.get_by_label("Auto-accept").check()
    await expect_total(page, TOTALS["auto_accept"])
    await routes.get_by_label("Review").check()
    await expect_total(page, TOTALS["auto_accept"] + TOTALS["review"])
    await follow(page, routes.get_by_title("Only Review"), TOTALS["review"])
    await page.get_by_role("button", name="Remove the filter Route: Auto-accept").click()
    await expect_total(page, TOTALS["review"])


async def test_typed_filters_the_order_and_the_page_survive_a_reload(page, visit):
    await visit("#works?route=review")
    await page.get_by_label("Years").fill("2010-")
    await page.get_by_label("Least priority").fill("0.06")
    await page.get_by_label("On its route since").fill("2020-01-01")
    await page.get_by_role("button", name="Apply").click()
    await page.get_by_label("Sort by").select_option("id")
    await page.get_by_label("Order").select_option("desc")
    kept = [each for each in WORKS if each["year"] >= 2010 and (triage_of(each)["priority"] or 0) >= 0.06]
    await expect_total(page, len(kept))
    await page.get_by_role("button", name="Next").click()
    await page.reload()
    await expect(page.locator(".pager p")).to_contain_text("26–50")
    by_id = sorted((each["id"] for each in kept), key=lambda text: int(text[1:]), reverse=True)
    assert await ids_listed(page) == by_id[25:50]


@then_unload
async def test_a_range_ticks_its_years_and_one_can_be_unticked(page, visit):
    years = Counter(each["year"] for each in WORKS if each["year"] >= 2020)
    await visit("#works")
    await expect(page.locator(".facet [aria-busy=false]")).to_have_count(2)
    assert await is_in_view(page.get_by_label("Years"))
    await page.get_by_label("Years").fill("2020+")
    await page.get_by_role("button", name="Apply").click()
    await expect_total(page, years.total())
    assert await is_in_view(page.locator("#total"))
    facet = page.locator("[data-filter=year]")
    ticked = facet.locator("label:has(:checked)")
    await expect(ticked).to_have_text([str(year) for year in sorted(years, reverse=True)])

    await facet.get_by_label("2022").uncheck()
    await expect_total(page, years.total() - years[2022])
    await expect(facet.locator("h3")).to_have_text("Year 2020–2021, from 2023")
    await expect(page.get_by_label("Years")).to_have_value("2020-2021, 2023-")
    await visit("#works?year=1850")
    await expect(ticked).to_have_text(["1850"])


async def test_a_typed_filter_takes_what_people_write(page, visit):
    await visit("#works")
    apply = """(box, text) => {
        box.value = text;
        box.form.requestSubmit();
        return new URLSearchParams(location.hash.split("?")[1]).getAll(box.name);
    }"""
    for label, spellings in {
        "Years": {
            "2020 - 2026": ["2020-2026"],
            "2019–2026": ["2019-2026"],
            "2018 — 2026": ["2018-2026"],
            "2017\u22122026": ["2017-2026"],
            " 2016 To 2026 ": ["2016-2026"],
            "from 2020": ["2020-"],
            "Year up to 2020": ["-2020"],
            "before 2020": ["-2019"],
            "2012, 2015+, None": ["2012", "2015-", "none"],
            "": [],
        },
        "Least priority": {"0,5": ["0.5"], ".25 or more": ["0.25"], "0": ["0"], "": []},
    }.items():
        box = page.get_by_label(label)
        assert {text: await box.evaluate(apply, text) for text in spellings} == spellings


async def test_a_typed_filter_says_beside_its_box_why_it_is_refused(page, visit):
    await visit("#works")
    for label, keys, problem in [
        ("On its route since", "12", "Give a whole date"),
        ("Least priority", "50", "from 0 to 1"),
        ("Years", "2026-2020", "Did you mean 2020–2026?"),
        ("Years", "x", "with four digits"),
    ]:
        box = page.get_by_label(label)
        await box.press_sequentially(keys)
        await page.get_by_role("button", name="Apply").click()
        await expect(box).to_be_focused()
        await expect(box).to_have_accessible_description(re.compile(re.escape(problem)))
        assert await is_in_view(page.get_by_role("alert").first)
    assert page.url.endswith("#works")


async def test_all_of_the_view_describes_one_list_while_the_next_does_not_come(page, visit):
    reasons = page.locator("[data-filter=reason] a")

    async def described():
        texts = await page.locator("#total, #command, .facet a").all_text_contents()
        return texts, await ids_listed(page)

    await visit("#works")
    await expect(page.locator(".facet [aria-busy=false]")).to_have_count(2)
    before = await described()
    await page.locator("#pause").click()
    await page.locator("[data-filter=route]").get_by_label("Auto-accept").check()
    await expect(page.locator(".notice")).to_contain_text("before your last change")
    assert await described() == before
    await expect(page.locator(".downloads")).to_have_text("Resume to download.")

    await page.route("**/api/counts?*", lambda route: route.abort())
    await page.locator("#pause").click()
    await expect_total(page, TOTALS["auto_accept"])
    texts, _ = await described()
    assert "route=auto_accept" in await page.get_by_role("link", name="CSV").get_attribute("href")
    assert "metacan-stream export auto_accept" in "".join(texts)
    assert await reasons.count() == 0
    await page.unroute("**/api/counts?*")
    await expect(reasons).to_have_text([str(TOTALS["auto_accept"])])


async def test_the_word_that_is_being_typed_is_a_prefix(page, visit):
    await visit("#works")
    box = page.get_by_label("Search titles")
    for text, chip, search, works in [
        ("owls etu", "owls etu…", "owls etu*", 2),
        ("owls etu ", "owls etu", "owls etu", 0),
    ]:
        await box.fill(text)
        await expect(page.locator(".chip bdi")).to_have_text(f"“{chip}”")
        await expect(page.locator("#command")).to_contain_text(f"--search '{search}'")
        await expect(box).to_have_value(text)
        await expect_total(page, works)


async def test_the_results_are_a_few_keys_from_the_search_box(page, visit):
    for address, first, keys in [
        ("#works", ".works a", ["Tab"] * 7),
        ("#works", "[name=year]", ["Tab", "Enter"]),
        ("#venues", "tbody td a", ["Tab", "Enter"]),
    ]:
        await visit(address)
        await expect(page.locator(".pager p")).to_contain_text("1–")
        await page.locator(".heading input").focus()
        for key in keys:
            await page.keyboard.press(key)
        assert await page.locator(first).first.evaluate("each => each === document.activeElement"), first


async def test_a_search_ignores_case_accents_and_order(page, visit):
    await visit("#works?route=review&year=2010-")
    await page.get_by_role("button", name="Clear all").click()
    await page.get_by_label("Search titles").fill("OWLS etude")
    await expect_total(page, 2)


@then_unload
async def test_a_facets_value_is_found_by_typing_and_counts_are_asked_one_at_a_time(page, visit):
    await visit("#works")
    await page.get_by_role("button", name="Venue", exact=True).click()
    await page.get_by_label("Find venue").fill("mary")
    await page.get_by_label(AWKWARD).check()
    await expect_total(page, 2)
    assert await page.evaluate("seen.mostCounting") == 1


async def test_an_empty_list_says_why(page, visit):
    for address, text in [("year=soon", "year:"), ("q=zzz", "No work passes"), ("offset=900", "ends before")]:
        await visit(f"#works?{address}")
        await expect(page.locator("#list .placeholder")).to_contain_text(text)


async def test_the_command_and_the_download_give_the_listed_works(page, visit, deployment):
    await visit("#venues?q=mary")
    await page.locator("tbody th a").click()
    await page.locator("[data-filter=venue]").get_by_label("None", exact=True).check()
    await page.get_by_label("Search titles").fill("owls")
    await expect_total(page, 2)
    await page.get_by_role("button", name="Copy").click()
    await expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = await page.evaluate("navigator.clipboard.readText()")
    assert command == await page.locator("#command").text_content()

    program = f'metacan-stream() {{ {shlex.quote(sys.executable)} -m stream_app "$@"; }}'
    flags = ("--broker", deployment.address, "--data-dir", deployment.data_dir)
    shell = ("bash", "-c", f'{program}; {command} "$@"', "bash")
    printed = await asyncio.to_thread(commands.run, *flags, program=shell)
    _, saved = await downloaded(page, "CSV")
    assert saved.startswith("\ufeffkey,")
    for text in (printed.out, saved[1:]):
        rows = csv.DictReader(io.StringIO(text))
        assert [row["key"] for row in rows] == await ids_listed(page) == ["W3", "W4"]


async def test_a_work_is_found_by_any_spelling(page, visit):
    await visit("#overview")
    doi = SAMPLES[DESIGN_DIFFERS]["doi"]
    link = f"https://doi.org/{doi.replace('/', '%2F')}?utm=1"
    for text in ["openalex.org/W1", "https://openalex.org/w1/", "openalex:W1", f"doi:{doi}", link]:
        await look_up(page, text)
        await expect(page.locator("h1")).to_have_text("Étude of owls")


async def test_a_work_is_found_with_what_was_pasted_around_it(page, visit):
    await visit("#overview")
    doi = SAMPLES[DESIGN_DIFFERS]["doi"]
    ids = ["W1.", '"W1"', "« W1 »", "<https://openalex.org/W1>", "\u200bW\u200b1\u200b"]
    for text in [*ids, f"“{doi}”.", f"<https://doi.org/{doi}>", f"doi:\u200b{doi}."]:
        await look_up(page, text)
        await expect(page.locator("h1")).to_have_text("Étude of owls")


async def test_a_works_page_explains_its_route_and_its_labels(page, visit):
    await visit("#works/W1")
    await expect(page).to_have_title(re.compile("^Étude of owls"))
    teachers = page.locator(".card", has_text="What the teachers say")
    await expect(teachers.locator("tbody tr")).to_have_count(14)
    await expect(teachers.locator(".differs th")).to_have_text(["Study design differ"])
    await expect(page.locator(".points")).to_contain_text("On study design, Codex says")
    await expect(page.locator("#work")).to_contain_text(f"Venue{MARKUP}")
    await expect(page.get_by_text("unvalidated machine labels")).to_be_visible()


async def test_a_look_up_that_finds_nothing_says_why(page, visit):
    await visit("#overview")
    for text, message in [
        ("W404", "W404 is unknown"),
        *((text, "is not a work’s id") for text in ("..", MARKUP)),
    ]:
        await look_up(page, text)
        await expect(page.locator("#work")).to_contain_text(message)


async def test_an_id_in_the_search_box_opens_its_work(page, visit):
    await visit("#works")
    await page.get_by_label("Search titles").fill("w4")
    await expect(page.get_by_role("link", name="Open the work w4", exact=True)).to_be_visible()
    await page.keyboard.press("Enter")
    await expect(page.locator("#work")).to_contain_text("This work has no prediction.")
    await page.go_back()
    assert page.url.endswith("#works")


async def test_a_phone_shows_long_names_whole_and_needs_no_sideways_scrolling(page, visit):
    await page.set_viewport_size({"width": 360, "height": 740})
    is_whole = """name => {
        const [text, box] = [name, name.closest("th, li, h1")].map((each) => each.getBoundingClientRect());
        return text.right <= Math.min(box.right, 360) && text.bottom <= box.bottom + 1;
    }"""
    for address, name in [
        ("#overview", page.locator("#models bdi", has_text="WWW")),
        ("#teachers", page.locator(".heat-map tbody th").last),
        ("#venues?q=www", page.locator("tbody bdi", has_text=LONG)),
        (f"#works?venue={LONG}", page.locator(".works li > a", has_text=LONG)),
        ("#works/W2", page.locator("h1 bdi", has_text=LONG)),
    ]:
        await visit(address)
        assert await name.evaluate(is_whole), address
        assert await page.evaluate("document.documentElement.scrollWidth") == 360, address


async def test_no_column_is_cut_off_at_any_width(page, visit):
    await visit("#venues?sort=review_rate")
    await expect(page.locator("tbody tr")).to_have_count(10)
    cut_off = """card => [...card.querySelectorAll("th button, .live td")]
        .filter((cell) => cell.getBoundingClientRect().right > card.getBoundingClientRect().right)
        .map((cell) => cell.textContent)"""
    for width in (1280, 1100, 768, 375):
        await page.set_viewport_size({"width": width, "height": 740})
        assert await page.locator(".ranking").evaluate(cut_off) == [], width


async def test_a_phone_shows_all_twelve_columns_of_a_heat_map(page, visit):
    await page.set_viewport_size({"width": 360, "height": 740})
    await visit("#teachers")
    scroller = page.get_by_role("group", name="Study design heat map")
    await expect(scroller.get_by_role("columnheader")).to_have_count(12)
    assert await scroller.evaluate("each => each.scrollWidth - each.clientWidth") == 0


async def test_on_a_phone_next_shows_the_first_row_and_the_status_stays(page, visit):
    await page.set_viewport_size({"width": 375, "height": 667})
    for address, first in [("#venues", "tbody th"), ("#works", ".works a")]:
        await visit(address)
        await expect(page.locator(".pager p")).to_contain_text("1–")
        await page.get_by_role("button", name="Next").click()
        await expect(page.locator(".pager p")).to_contain_text(re.compile("^(11|26)–"))
        for selector in (first, "#freshness strong", "#pause"):
            assert await is_in_view(page.locator(selector).first), (address, selector)
    link = await page.get_by_role("link", name="RIS", exact=True).bounding_box()
    assert min(link["width"], link["height"]) >= 44


@then_unload
async def test_a_phone_shows_every_view_and_has_the_filters_behind_a_button(page, visit):
    await page.set_viewport_size({"width": 360, "height": 740})
    await visit("#overview")
    await expect(page.get_by_role("link", name="Institutions")).to_be_in_viewport(ratio=1)
    await open_view(page, "Works")
    await page.get_by_role("button", name="Filters").click()
    await page.locator("[data-filter=route]").get_by_label("Review").check()
    await expect_total(page, TOTALS["review"])
    await page.get_by_role("button", name="Apply").click()
    assert await is_in_view(page.locator("#total"))
