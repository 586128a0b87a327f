"""The review page in real Chromium, against real Kafka."""

import os
import re
import signal
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

import stream_app
from stream_app.guide.model import default_guide
from stream_app.web.pages import review_page_routes
from tests.support.browser import MARKUP, function_fixture, module_fixture, serious_violations
from tests.support.records import DESIGN_DIFFERS, work
from tests.support.review_page import PACE, all_saved, answer, expect_work, sent, shown, visit
from tests.support.reviewing import call, lead, new_token
from tests.support.verdicts import send_verdicts, verdict
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

EMPIRICAL = {f"genre_{whose}": "empirical" for whose in ("codex", "gemma", "candidate", "consensus")}


def works_in(lang, numbers):
    return [
        work(f"W{n}", lang=lang, title=f"{MARKUP} {n}", abstract=f"&lt;b&gt; {n}", prediction=EMPIRICAL)
        for n in numbers
    ]


WORKS = works_in("en", range(1, 7))  # In three queues, which need more reviewers than the tests have.
SAMPLED = works_in("fr", range(11, 17))
CROWDED = works_in("de", [21])
DAY_MS = 86_400_000
REVIEWERS_NEEDED = 40
SEVEN_MINUTES_ON = "{ const now = performance.now.bind(performance); performance.now = () => now() + 4.2e5; }"


async def skip_to(page, work_id):
    """Skips the conflicts that other tests have left."""
    while await shown(page) != work_id:
        await answer(page, "s")


async def type_fast(page, text, pause=120):
    await page.keyboard.press(text[0])
    await page.evaluate(f"pause = {pause}")
    await page.keyboard.type(text[1:])
    await page.evaluate("pause = 1000")


@module_fixture
async def deployment(tab, browsed_site):
    await tab.add_init_script(PACE)
    site = browsed_site
    await site.send(*WORKS, *SAMPLED, *CROWDED, work("W9", like=DESIGN_DIFFERS))
    await (await site.start_worker().ready()).caught_up()
    filters = ("--route", "auto_accept", "--lang", "en", "--reviewers", REVIEWERS_NEEDED)
    await lead(site, "queue open", "single", "--ask", "open_science", *filters)
    await lead(site, "queue open", "double", "--ask", "bibliometrics,genre", *filters)
    await lead(site, "queue open", "triple", "--ask", "metaresearch,sts,research_integrity", *filters)
    await lead(site, "queue open", "lettered", "--ask", "study_design,genre,sts", *filters)
    return site


@pytest.fixture
def server(deployment):
    return deployment.processes[0]


@module_fixture
async def idle_token(deployment):
    """The token of a reviewer who answers nothing, so that tests can share it."""
    return await new_token(deployment, "idle")


@function_fixture
async def token(deployment):
    """The token of a new reviewer."""
    return await new_token(deployment, f"r{uuid.uuid4().hex[:8]}")


@module_fixture
async def judge(deployment):
    """The token of an adjudicator."""
    return await new_token(deployment, "a3", adjudicator=True)


async def answer_elsewhere(server, token, work_id, minutes_from_now, **members):
    time = (datetime.now(UTC) + timedelta(minutes=minutes_from_now)).isoformat()
    body = {"id": work_id, "answers": {"open_science": False}, "time": time} | members
    assert (await call(server, "/api/verdicts", token, body))[0] == 200


async def saved_answers(page, server, token, question="open_science"):
    """What the server has of this reviewer, once the page says that all is saved."""
    await all_saved(page)
    works = (await call(server, "/api/review/answers", token))[1]["works"]
    return {each["work"]["id"]: each["yours"]["answers"].get(question) for each in works}


async def test_a_link_that_a_mail_ended_with_a_full_stop_works_and_leaves_the_address(
    page, server, idle_token
):
    await visit(page, server, f"{idle_token}.", "single")
    assert page.url.endswith("/review#/queue/single")


async def test_a_bad_link_says_what_to_do(page, server):
    await visit(page, server, "x" * 43)
    await expect(page.locator("main")).to_contain_text("ask the review’s lead for a new one")


@pytest.mark.parametrize(
    ("task", "title"), [("conflicts", "This is for adjudicators"), ("queue/none", "This task is not open")]
)
async def test_a_task_that_cannot_be_opened_says_why(page, server, idle_token, task, title):
    await visit(page, server, idle_token)
    await page.evaluate(f"location.hash = '#/{task}'")
    await expect(page.locator("h1")).to_have_text(title)


async def test_a_link_with_a_slash_before_its_token_leads_to_the_page(page, server, idle_token):
    await page.goto(f"http://127.0.0.1:{server.port}/review/#{idle_token}")
    await expect(page.locator("#reviewer")).to_have_text("idle")


async def test_signing_out_forgets_the_link_in_every_tab(page, server, idle_token):
    await visit(page, server, idle_token)
    async with page.expect_popup() as opening:
        await page.evaluate("link => void open(link)", f"review#{idle_token}")
    other = await opening.value
    await other.get_by_role("link", name="single").click()
    await shown(other)
    await page.get_by_role("button", name="Sign out").click()
    for each in (other, page):
        await expect(each.locator("h1")).to_have_text("Open your personal link")
        await each.reload()
        await expect(each.locator("h1")).to_have_text("Open your personal link")
    assert idle_token not in await other.evaluate("JSON.stringify([localStorage, sessionStorage])")
    await other.close()


async def test_signing_out_with_an_unsaved_answer_asks_first(page, server, token):
    await visit(page, server, token, "single")
    await shown(page)
    await page.context.set_offline(True)
    work_id = await answer(page, "y")
    await page.get_by_role("link", name="MétaCan review").click()
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss())[1])
    await page.get_by_role("button", name="Sign out").click()
    assert asked[0].startswith("You have 1 answer not saved yet.")
    await page.context.set_offline(False)
    assert await saved_answers(page, server, token) == {work_id: True}


async def test_works_that_are_left_go_at_once_to_a_reviewer_who_has_long_waited(
    page, deployment, server, token, idle_token
):
    filters = ("--route", "auto_accept", "--lang", "de", "--reviewers", 1)
    await lead(deployment, "queue open", "scarce", "--ask", "domain", *filters)

    async def take(**members):
        asked = {"task": "queue/scarce"} | members
        return (await call(server, "/api/review/next", idle_token, asked))[1].get("works")

    await until(take, "the queue")
    await visit(page, server, token, "scarce")
    await expect(page.locator(".message")).to_contain_text("Others have the remaining works")
    await page.evaluate(SEVEN_MINUTES_ON)
    await take(leave=True)
    await expect_work(page, "W21")

    for leave in (page.get_by_role("link", name="MétaCan review").click, lambda: page.goto("about:blank")):
        assert await take() == []
        await leave()
        await until(take, "the work to be free")
        await take(leave=True)
        await visit(page, server, token, "scarce")
        await shown(page)


async def test_a_reload_resumes_and_a_skipped_work_is_offered_at_the_end(page, server, token):
    await visit(page, server, token, "double")
    skipped = await answer(page, "s")
    for _ in range(2):
        await answer(page, "n", "1")
    await expect(page.locator("#progress")).to_contain_text(re.compile("[12] done"))
    await all_saved(page)
    next_up = await shown(page)
    await page.reload()
    assert await shown(page) == next_up
    await expect(page.locator("#progress")).to_contain_text("2 done, 4 to go")

    for _ in range(3):
        await answer(page, "n", "1")
    await page.get_by_role("button", name="See the 1 work that you skipped").click()
    assert await answer(page, "n", "2") == skipped
    await expect(page.locator("h1")).to_have_text("Nothing is left for you here")
    await all_saved(page)


async def test_back_reaches_answers_from_before_a_reload_and_a_correction_stays_there(page, server, token):
    await visit(page, server, token, "double")
    first, second = [await answer(page, "n", "1") for _ in range(2)]
    await all_saved(page)
    await page.reload()
    await shown(page)
    for work_id in (second, first):
        await page.keyboard.press("ArrowLeft")
        await expect_work(page, work_id)
    await expect(page.locator("[aria-pressed=true] b")).to_have_text(["No", "Empirical"])
    await page.keyboard.press("y")
    await expect(page.locator("[aria-pressed=true] b")).to_have_text(["Yes", "Empirical"])
    assert await saved_answers(page, server, token, "bibliometrics") == {first: True, second: False}


async def test_answers_in_french_by_pointer_are_saved_though_the_clock_is_a_day_ahead(page, server, token):
    await visit(page, server, token, "double")
    work_id = await shown(page)
    await page.evaluate(f"{{ const now = Date.now; Date.now = () => now() + {DAY_MS}; }}")
    await page.get_by_role("button", name="Français").click()
    await page.get_by_role("button", name="Non", exact=True).click()
    await page.get_by_role("button", name="Synthèse").click()
    await page.get_by_role("button", name="English").click()
    assert await saved_answers(page, server, token, "genre") == {work_id: "review"}


async def test_an_answer_after_the_device_slept_replaces_one_given_meanwhile(page, server, token):
    await visit(page, server, token, "single")
    work_id = await shown(page)
    await answer_elsewhere(server, token, work_id, -1)
    await page.evaluate(f"{{ const now = performance.now(); performance.now = () => now - {DAY_MS / 24}; }}")
    await answer(page, "y")
    assert await saved_answers(page, server, token) == {work_id: True}


async def test_what_a_later_answer_superseded_can_be_discarded_or_sent_again(page, server, token):
    await visit(page, server, token, "single")
    work_id = await shown(page)
    await page.context.set_offline(True)
    await answer_elsewhere(server, token, work_id, 30, note="kept")
    await page.get_by_label("Note").fill("dropped")
    await answer(page, "Escape", "y")
    await page.keyboard.press("ArrowLeft")
    await page.context.set_offline(False)
    await expect(page.locator(".refused")).to_contain_text(["This note", "“Yes”"])
    await page.get_by_role("button", name="Discard it").first.click()
    await expect(page.get_by_label("Note")).to_have_value("kept")
    await expect(page.locator(".question")).to_be_focused()
    await page.get_by_role("button", name="Discard it").dispatch_event("click", {"detail": 2})
    await page.get_by_role("button", name="Send it again").click()
    assert await saved_answers(page, server, token) == {work_id: True}


async def test_an_answer_that_storage_lost_is_warned_of_and_still_saved(page, server, token):
    await visit(page, server, token, "single")
    await shown(page)
    await page.context.set_offline(True)
    work_id = await answer(page, "y")
    await page.evaluate("localStorage.clear()")
    await expect(page.get_by_role("status")).to_contain_text("keep this tab open")
    await page.context.set_offline(False)
    assert await saved_answers(page, server, token) == {work_id: True}


async def test_a_work_whose_answer_is_taken_back_comes_again(page, server, token):
    await visit(page, server, token, "single")
    work_id = await answer(page, "y")
    await page.keyboard.press("ArrowLeft")
    await expect_work(page, work_id)
    await page.keyboard.press("Backspace")
    assert await saved_answers(page, server, token) == {}
    await page.keyboard.press("ArrowRight")
    assert work_id in [await answer(page, "y") for _ in WORKS]
    await all_saved(page)


async def test_a_double_click_answers_one_work(page, server, token):
    await visit(page, server, token, "single")
    work_id = await shown(page)
    await page.get_by_role("button", name="No", exact=True).dblclick()
    assert await saved_answers(page, server, token) == {work_id: False}


async def test_a_double_tap_answers_one_work(page, server, token):
    await visit(page, server, token, "single")
    work_id = await shown(page)
    await page.get_by_role("button", name="No", exact=True).click()
    await page.evaluate("pause = 200")
    await page.mouse.down()  # Like a second tap, this is not counted as a double click.
    await page.mouse.up()
    await expect(page.locator("#message")).to_contain_text("too soon")
    assert await saved_answers(page, server, token) == {work_id: False}


@pytest.mark.parametrize("keys", ["yy", "yn", "ys", "yyyy"])
async def test_keys_that_come_too_soon_do_nothing_to_the_next_work(page, server, token, keys):
    await visit(page, server, token, "single")
    work_id = await shown(page)
    await type_fast(page, keys)
    await expect(page.locator("#message")).to_contain_text("too soon")
    await expect(page.locator("#last")).to_contain_text("Yes")
    assert await saved_answers(page, server, token) == {work_id: True}


async def test_a_key_that_comes_while_an_earlier_work_loads_is_told_of(page, server, token):
    await answer_elsewhere(server, token, "W1", 0)
    await visit(page, server, token, "single")
    await shown(page)
    press = "(key) => document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }))"
    await page.evaluate(f"['ArrowLeft', 'y'].forEach({press})")  # At once, so before any reply.
    await expect_work(page, "W1")
    await expect(page.locator("#message")).to_contain_text("too soon")


async def test_fast_keys_correct_one_question_after_another(page, server, token):
    await visit(page, server, token, "triple")
    work_id = await shown(page)
    await type_fast(page, "nnn")
    await page.keyboard.press("ArrowLeft")
    await type_fast(page, "yyn")
    await expect(page.locator("[aria-pressed=true] b")).to_have_text(["Yes", "Yes", "No"])
    assert await saved_answers(page, server, token, "sts") == {work_id: True}


@pytest.mark.parametrize(
    ("task", "text", "pause"),
    [
        ("single", "no abstract", 120),
        ("single", "Unsure why", 120),
        ("single", "study", 400),
        ("triple", "untitled, sorry", 120),
        ("lettered", "author", 120),
    ],
)
async def test_a_note_typed_outside_its_box_goes_into_it_and_answers_nothing(
    page, server, token, task, text, pause
):
    await visit(page, server, token, task)
    work_id = await shown(page)
    await type_fast(page, text, pause)
    await expect_work(page, work_id)
    await expect(page.get_by_label("Note")).to_have_value(text)
    await all_saved(page)
    [saved] = (await call(server, "/api/review/answers", token))[1]["works"]
    assert (saved["work"]["id"], saved["yours"]["answers"], saved["yours"]["note"]) == (work_id, {}, text)

    async def is_still_hers():
        dealt = (await call(server, "/api/review/next", token, {"task": f"queue/{task}"}))[1]
        return dealt["works"][0]["work"]["id"] == work_id

    await until(is_still_hers, "the work to be held for her")


async def test_a_wrong_key_undoes_no_series_of_quick_answers(page, server, token):
    await visit(page, server, token, "single")
    first = await answer(page, "n")
    await page.evaluate("pause = 500")
    second = await answer(page, "y")
    third = await answer(page, "n")
    await page.keyboard.press("m")
    await expect_work(page, third)
    await expect(page.locator("#message")).to_contain_text("went into the note")
    assert await saved_answers(page, server, token) == {first: False, second: True, third: None}


async def test_a_phone_shows_the_note_and_the_last_answers_and_t_adds_to_a_note(page, server, token):
    await page.set_viewport_size({"width": 375, "height": 600})
    await visit(page, server, token, "triple")
    await shown(page)
    await expect(page.get_by_label("Note")).to_be_in_viewport(ratio=1)
    await page.keyboard.type("ta")
    assert await page.evaluate("scrollY") == 0
    await answer(page, "Escape", "y", "u", "n")
    await expect(page.locator("#last span")).to_contain_text("No")
    await expect(page.locator("#last span")).to_be_in_viewport(ratio=1)
    for key in ("ArrowLeft", "t", "b"):
        await page.keyboard.press(key)
    await expect(page.get_by_label("Note")).to_have_value("ab")
    await all_saved(page)


async def test_the_browsers_back_leads_from_a_correction_to_the_list_of_answers(page, server, token):
    await answer_elsewhere(server, token, "W1", 0)
    await visit(page, server, token, "Your answers")
    await page.locator(".answered").click()
    await expect_work(page, "W1")
    await page.go_back()
    await expect(page.locator("h1")).to_have_text("Your answers")
    await expect(page.locator(".answered")).to_be_focused()


async def open_conflict(page, site, server, judge, work_id):
    """Two reviewers differ on `sts`, and the adjudicator's page shows that."""
    await send_verdicts(site, verdict(work_id, "p1", sts=True), verdict(work_id, "p2", sts=False))
    await visit(page, server, judge, "Conflicts")
    await skip_to(page, work_id)


async def rulings_on(site, work_id):
    return [each["answers"] for each in await sent(site) if each["id"] == work_id and each.get("final")]


async def test_a_conflict_on_the_screen_follows_the_reviewers_answers(page, deployment, server, judge):
    await open_conflict(page, deployment, server, judge, "W71")
    await send_verdicts(deployment, verdict("W71", "p2", 1, sts="unsure"))
    await expect(page.locator(".theirs dd")).to_have_text(["Yes", "Unsure"])
    await send_verdicts(deployment, verdict("W71", "p2", 2, sts=True))
    await expect(page.locator("#settled")).to_be_visible()
    await page.keyboard.press("n")
    await all_saved(page)
    assert await rulings_on(deployment, "W71") == []


async def test_a_ruling_on_answers_that_have_changed_is_not_saved(page, deployment, server, judge):
    await open_conflict(page, deployment, server, judge, "W72")
    await page.context.set_offline(True)
    await send_verdicts(deployment, verdict("W72", "p2", 1, sts=True))
    await answer(page, "n")
    await page.context.set_offline(False)
    await expect(page.locator(".refused")).to_contain_text("The reviewers now say: Yes, Yes.")
    await page.get_by_role("button", name="Discard it").click()
    await all_saved(page)
    assert await rulings_on(deployment, "W72") == []


async def test_a_second_conflict_on_a_work_comes_without_a_reload(page, deployment, server, judge):
    await open_conflict(page, deployment, server, judge, "W73")
    await answer(page, "y")
    await all_saved(page)
    await send_verdicts(deployment, verdict("W73", "p1", genre="review"), verdict("W73", "p2", genre="other"))
    await skip_to(page, "W73")
    await expect(page.locator(".question.active")).to_have_attribute("data-question", "genre")
    await answer(page, "2")
    await all_saved(page)
    assert await rulings_on(deployment, "W73") == [{"sts": True}, {"genre": "review"}]


async def test_a_correction_after_a_ruling_is_explained_and_reaches_the_adjudicator(
    page, deployment, server, token, judge
):
    await send_verdicts(deployment, verdict("W74", "p1", open_science=True))
    await answer_elsewhere(server, token, "W74", -2)
    await answer_elsewhere(server, judge, "W74", -1, final=True)
    await visit(page, server, token, "Your answers")
    await page.locator(".answered").click()
    await shown(page)
    await page.keyboard.press("y")
    await expect(page.locator(".overruled")).to_contain_text("an adjudicator has ruled")

    await visit(page, server, judge, "Conflicts")
    await skip_to(page, "W74")
    await expect(page.locator(".question .warning")).to_contain_text("The ruling is “No”")
    await page.context.set_offline(True)  # So that a slow machine sends nothing between two letters.
    await type_fast(page, "no doubt")
    await page.context.set_offline(False)
    await all_saved(page)
    assert await rulings_on(deployment, "W74") == [{"open_science": False}, {}]
    await answer(page, "Escape", "n")
    await all_saved(page)
    assert await rulings_on(deployment, "W74") == [{"open_science": False}, {}, {"open_science": False}]
    left = (await call(server, "/api/review/next", judge, {"task": "conflicts"}))[1]["works"]
    assert "W74" not in [each["work"]["id"] for each in left]


async def test_an_answer_is_taken_back_from_the_list_of_answers(page, deployment, server, token):
    await visit(page, server, token, "single")
    await answer(page, "y")
    await all_saved(page)
    await page.get_by_role("link", name="MétaCan review").click()
    await page.get_by_role("link", name="Your answers").click()
    await page.locator(".answered").click()
    await shown(page)
    await page.keyboard.press("Delete")
    await expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    assert await saved_answers(page, server, token) == {}
    assert (await sent(deployment))[-1]["answers"] == {"open_science": None}


async def test_an_answer_that_the_server_refuses_is_not_shown_as_saved(page, deployment, server, token):
    await lead(deployment, "queue open", "crowded", "--ask", "sts", "--route", "auto_accept", "--lang", "de")
    await visit(page, server, token, "crowded")
    work_id = await shown(page)
    await send_verdicts(deployment, *(verdict(work_id, f"p{n}", bibliometrics=True) for n in range(50)))
    await call(server, "/api/review", token)
    await answer(page, "y")
    await expect(page.locator(".refused")).to_contain_text("limit of 50 reviewers")
    await expect(page.locator("#state")).to_have_text("1 answer not saved yet")
    await page.get_by_role("button", name="Français").click()
    await expect(page.locator(".refused")).to_contain_text("le nombre maximal d’avis")
    await page.get_by_role("button", name="English").click()
    await page.get_by_role("button", name="Discard it").click()
    await all_saved(page)


async def test_a_new_link_saves_what_a_revoked_one_left(page, deployment, server):
    token = await new_token(deployment, "leaver")
    await visit(page, server, token, "single")
    work_id = await shown(page)
    await lead(deployment, "reviewers revoke", "leaver")

    async def is_revoked():
        return (await call(server, "/api/review", token))[0] == 401

    await until(is_revoked, "the revocation")
    await page.keyboard.press("y")
    await expect(page.locator("main")).to_contain_text("1 answer will be saved when you open a new link")
    dialogs = []
    page.once("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.accept())[1])
    await page.evaluate("token => location.hash = token", await new_token(deployment, "leaver"))
    await all_saved(page)
    assert dialogs == []
    saved = [(each["id"], each["answers"]) for each in await sent(deployment) if each["reviewer"] == "leaver"]
    assert saved == [(work_id, {"open_science": True})]


async def test_a_sample_goes_through_two_reviewers_and_an_adjudicator_to_its_accuracy(
    page, deployment, server
):
    site = deployment
    filters = ("--route", "auto_accept", "--lang", "fr")
    await lead(site, "sample draw", "audit", "--size", 6, *filters, "--ask", "metaresearch,genre")
    disputed, mislabelled = (each["id"] for each in SAMPLED[:2])

    for reviewer in ("r1", "r2"):
        await visit(page, server, await new_token(site, reviewer), "audit")
        for _ in SAMPLED:
            work_id = await shown(page)
            assert await page.locator("[aria-pressed=true]").count() == 0
            keys = ("t", *MARKUP, "Escape", "y") if (reviewer, work_id) == ("r1", disputed) else ("n",)
            await answer(page, *keys, "2" if work_id == mislabelled else "1")
        await all_saved(page)

    await visit(page, server, await new_token(site, "a1", adjudicator=True), "Conflicts")
    await skip_to(page, disputed)
    await expect(page.locator(".question .theirs dd")).to_have_text(["Yes", "No"])
    await expect(page.locator("#theirs blockquote")).to_have_text(MARKUP)
    await answer(page, "n")
    await all_saved(page)

    async def is_resolved():
        return not (await site.review_progress()).lag

    await until(is_resolved, "the verdicts")
    rows = (await lead(site, "accuracy", "audit", "--format", "jsonl")).lines()
    found = {
        row["question"]: row
        for row in rows
        if (row["subject"], row["measure"]) == ("auto_accept", "accuracy")
    }
    assert {name: (row["estimate"], row["works"]) for name, row in found.items()} == {
        "metaresearch": (1, 6),
        "genre": (pytest.approx(5 / 6), 6),
    }


async def test_answers_wait_across_a_reload_while_the_server_is_down(page, deployment, token):
    server = await deployment.start_server("--review-only").ready()
    await visit(page, server, token, "single")
    await shown(page)
    await until(lambda: page.evaluate("caches.match('review').then(Boolean)"), "the page's files to be kept")
    await until(lambda: page.evaluate("Boolean(navigator.serviceWorker.controller)"), "the service worker")

    await server.stop(signal.SIGKILL)
    first = await answer(page, "y")
    await page.reload()
    await expect(page.locator("#state")).to_have_text("1 answer not saved yet")
    await expect(page.get_by_role("status")).to_contain_text("Your answers wait in this browser")
    second = await answer(page, "n")
    again = deployment.start_server("--review-only", port=server.port)
    assert await saved_answers(page, again, token) == {first: True, second: False}
    await expect(page.locator("#progress")).to_contain_text("2 done")


async def test_each_load_fetches_a_script_once_and_keeps_it(page):
    requested = []

    async def note(request, response):
        requested.append(request.path)

    app = web.Application()
    app.add_routes(review_page_routes())
    app.on_response_prepare.append(note)
    async with TestServer(app) as files:
        for loads in (1, 2):
            await page.goto(str(files.make_url("/review")))
            await until(lambda: page.evaluate("caches.match('review/main.js').then(Boolean)"), "the script")
            assert requested.count("/review/main.js") == loads
            await page.evaluate("caches.delete('metacan/review/')")


async def test_an_answer_waits_while_the_broker_is_down(page, own_broker, site_on):
    broker = own_broker()
    await broker.start()
    site = site_on(broker)
    await site.send(*WORKS)
    await site.run_once()
    await lead(site, "sample draw", "audit", "--size", 6, "--ask", "sts")
    token = await new_token(site, "r1")
    server = await site.start_server("--review-only", "--no-catalog").ready()
    await visit(page, server, token, "audit")
    await shown(page)

    broker.kill()
    work_id = await answer(page, "u")
    await expect(page.locator("#state")).to_have_text("1 answer not saved yet")
    await broker.start()
    await all_saved(page)
    distinct = {(each["id"], each["answers"]["sts"], each["time"]) for each in await sent(site)}
    assert [each[:2] for each in distinct] == [(work_id, "unsure")]
    assert "Traceback" not in server.log


async def test_french_has_every_text(page, server):
    await visit(page, server, "")
    load = "(code) => import(`./review/${code}.js`).then((m) => Object.keys(m.TEXTS).sort())"
    assert await page.evaluate(load, "french") == await page.evaluate(load, "english")


async def test_one_footnote_marks_our_readings_in_both_languages(page, server, idle_token):
    labels = default_guide().questions["study_design"].labels.values()
    question = page.locator("[data-question=study_design]")
    await visit(page, server, idle_token, "lettered")
    for footnote, switch in (("our reading", "Français"), ("notre lecture", "English")):
        await expect(question.locator(".footnote")).to_contain_text(footnote)
        marked = [text.endswith(".*") for text in await question.locator("small").all_text_contents()]
        assert marked == ["Our reading" in each.help.en for each in labels]
        await page.get_by_role("button", name=switch).click()


async def test_each_message_that_french_translates_is_one_of_the_servers(page, server):
    await visit(page, server, "")
    parts = await page.evaluate("import('./review/french.js').then((m) => Object.keys(m.CAUSES))")
    source = "".join(path.read_text() for path in Path(stream_app.__file__).parent.rglob("*.py"))
    assert "Kafka does not answer" in parts
    assert [part for part in parts if part not in source] == []


@pytest.mark.skipif(not {"AXE_CORE", "METACAN_REQUIRE_TOOLS"} & {*os.environ}, reason="AXE_CORE is not set")
async def test_axe_finds_no_serious_violation(page, deployment, server):
    site = deployment
    await lead(site, "queue open", "one", "--ask", "sts,domain", "--route", "review", "--reviewers", 5)
    await send_verdicts(site, verdict("W9", "p1", sts=True, note="A note."), verdict("W9", "p2", sts=False))
    await send_verdicts(site, verdict("W9", "a2", sts=True))
    await visit(page, server, await new_token(site, "a2", adjudicator=True))
    screens = {
        "": ".list a",
        "queue/one": "[aria-pressed=true]",
        "conflicts": "#theirs",
        "answers": ".answered",
    }
    for width, scheme, switch in ((1280, "light", "Français"), (375, "dark", "English")):
        await page.set_viewport_size({"width": width, "height": 800})
        await page.emulate_media(color_scheme=scheme)
        for address, content in (screens | {"queue/none": ".message a"}).items():
            await page.evaluate(f"location.hash = '#/{address}'")
            await page.locator(content).first.wait_for()
            assert await serious_violations(page) == [], address
            assert await page.evaluate("document.documentElement.scrollWidth") <= width, address
        await page.get_by_role("button", name=switch).click()
