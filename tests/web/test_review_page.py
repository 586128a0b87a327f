"""The review page in real Chromium, against real Kafka."""

import json
import os
import re
import signal
from datetime import UTC, datetime, timedelta

import pytest
import pytest_asyncio
from playwright.async_api import expect

from stream_app.verdicts.questions import WORDINGS
from tests.support.browser import MARKUP, serious_violations
from tests.support.records import DESIGN_DIFFERS, work
from tests.support.reviewing import add_reviewer, call, lead
from tests.support.site import Site
from tests.support.verdicts import send_verdicts, verdict
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")

EMPIRICAL = {f"genre_{whose}": "empirical" for whose in ("codex", "gemma", "candidate", "consensus")}
WORKS = [
    work(f"W{number}", title=f"{MARKUP} {number}", abstract=f"&lt;b&gt; {number}", prediction=EMPIRICAL)
    for number in range(1, 7)
]
DAY_MS = 86_400_000


async def visit(page, server, token, task=None):
    await page.goto("about:blank")
    await page.goto(f"http://127.0.0.1:{server.port}/review#{token}")
    if task:
        await page.get_by_role("link", name=task).click()


async def shown(page, other_than=None):
    """The id of the work on the screen."""
    return await page.locator(f"#work:not([data-id='{other_than}'])").get_attribute("data-id")


async def answer(page, *keys):
    """Answers the next work, and returns its id."""
    work_id = await shown(page)
    for key in keys:
        await page.keyboard.press(key)
    await expect(page.locator(f"#work[data-id={work_id}]")).to_have_count(0)
    return work_id


async def all_saved(page):
    await expect(page.locator("#state")).to_have_text("All saved")


async def sent(site):
    return [json.loads(each.value) for each in await site.read_topic(f"{site.prefix}.verdicts")]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def deployment(tab, broker, tmp_path_factory):
    site = Site(broker.address, tmp_path_factory.mktemp("review"))
    try:
        await site.send(*WORKS, work("W9", like=DESIGN_DIFFERS))
        await site.start_worker().ready()
        await site.processes[0].caught_up()
        yield site
    finally:
        site.close()
        site.admin.delete(*site.admin.topics(site.prefix))


async def test_a_sample_goes_through_two_reviewers_and_an_adjudicator_to_its_accuracy(page, deployment):
    site, [server] = deployment, deployment.processes
    await lead(
        site, "sample draw", "audit", "--size", 6, "--route", "auto_accept", "--ask", "metaresearch,genre"
    )

    await visit(page, server, await add_reviewer(site, "r1"), "audit")
    assert page.url.endswith("/review#/sample/audit")
    skipped = await answer(page, "s")
    order = [await answer(page, "n", "1") for _ in range(2)]
    await expect(page.locator("#progress")).to_contain_text(re.compile("[12] done"))
    await all_saved(page)
    next_up = await shown(page)
    await page.reload()
    assert await shown(page) == next_up
    await expect(page.locator("#progress")).to_contain_text("2 done, 4 to go")

    # Back reaches answers from before the reload, and a correction stays on its work.
    for work_id in reversed(order):
        await page.keyboard.press("ArrowLeft")
        await expect(page.locator("#work")).to_have_attribute("data-id", work_id)
    await expect(page.locator("[aria-pressed=true] b")).to_have_text(["No", "Empirical"])
    for key in ("t", *MARKUP, "Escape", "y"):
        await page.keyboard.press(key)
    await expect(page.locator("[aria-pressed=true] b")).to_have_text(["Yes", "Empirical"])
    for _ in order:
        await page.keyboard.press("ArrowRight")
    order += [await answer(page, "n", "1") for _ in range(3)]
    await page.get_by_role("button", name="See the 1 work that you skipped").click()
    assert await answer(page, "n", "2") == skipped
    await expect(page.locator("h1")).to_have_text("Nothing is left for you here")
    await all_saved(page)

    # In French, by pointer, on a device whose clock is a day ahead.
    await visit(page, server, await add_reviewer(site, "r2"), "audit")
    await page.evaluate(f"{{ const now = Date.now; Date.now = () => now() + {DAY_MS}; }}")
    await page.get_by_role("button", name="Français").click()
    for _ in WORKS:
        work_id = await shown(page)
        assert await page.locator("[aria-pressed=true]").count() == 0
        await page.get_by_role("button", name="Non", exact=True).click()
        await page.get_by_role("button", name="Synthèse" if work_id == skipped else "Empirique").click()
        await expect(page.locator(f"#work[data-id={work_id}]")).to_have_count(0)
    await page.get_by_role("button", name="English").click()
    await all_saved(page)

    await visit(page, server, await add_reviewer(site, "a1", "--adjudicator"), "Conflicts")
    await expect(page.locator(".question .theirs dd")).to_have_text(["Yes", "No"])
    await expect(page.locator("#theirs blockquote")).to_have_text(MARKUP)
    assert await answer(page, "n") == order[0]
    await expect(page.locator("h1")).to_have_text("Nothing is left for you here")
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


async def test_no_answer_is_lost_misplaced_or_falsely_shown_as_saved(page, deployment):
    site, [server] = deployment, deployment.processes
    await lead(site, "queue open", "odd", "--ask", "open_science", "--route", "auto_accept")
    await visit(page, server, f"{(token := await add_reviewer(site, 'r4'))}.", "odd")  # As a mail has it.

    async def elsewhere(work_id, **members):
        said = {"id": work_id, "answers": {"open_science": False}} | members
        assert (await call(server, "/api/verdicts", token, said))[0] == 200

    async def standing():
        await all_saved(page)
        works = (await call(server, "/api/review/answers", token))[1]["works"]
        return {each["work"]["id"]: each["yours"]["answers"].get("open_science") for each in works}

    # The laptop slept for an hour, in which she answered on her phone.
    await elsewhere(first := await shown(page), time=(datetime.now(UTC) - timedelta(minutes=1)).isoformat())
    await page.evaluate(f"{{ const now = performance.now(); performance.now = () => now - {DAY_MS / 24}; }}")
    await answer(page, "y")
    assert await standing() == {first: True}
    await page.reload()

    # What she gave elsewhere is later by its clock. A note that she discards leaves its box.
    second = await shown(page)
    await page.context.set_offline(True)
    await elsewhere(second, note="kept", time=(datetime.now(UTC) + timedelta(minutes=30)).isoformat())
    await page.get_by_label("Note").fill("dropped")
    await answer(page, "Escape", "y")
    await page.keyboard.press("ArrowLeft")
    await page.evaluate("localStorage.clear()")
    await expect(page.get_by_role("status")).to_contain_text("keep this tab open")
    await page.context.set_offline(False)
    await expect(page.locator(".refused")).to_contain_text(["This note", "“Yes”"])
    await page.get_by_role("button", name="Discard it").first.click()
    await expect(page.get_by_label("Note")).to_have_value("kept")
    await expect(page.locator(".question")).to_be_focused()
    await page.get_by_role("button", name="Send it again").click()
    assert await standing() == {first: True, second: True}

    # A work whose answer she takes back comes again, and a double click answers only one.
    await page.keyboard.press("Backspace")
    await all_saved(page)
    await page.keyboard.press("ArrowRight")
    third = await shown(page)
    await page.get_by_role("button", name="No", exact=True).dblclick()
    assert await standing() == {first: True, second: None, third: False}
    assert second in [await answer(page, "y") for _ in range(4)]
    await all_saved(page)


async def test_each_refusal_says_what_to_do_and_a_new_link_saves_what_waited(page, deployment):
    site, [server] = deployment, deployment.processes
    await lead(site, "queue open", "next", "--ask", "sts", "--route", "auto_accept")
    await visit(page, server, "x" * 43)
    await expect(page.locator("main")).to_contain_text("ask the review’s lead for a new one")

    await visit(page, server, token := await add_reviewer(site, "r3"), "next")
    work_id = await shown(page)
    await send_verdicts(site, *(verdict(work_id, f"p{number}", bibliometrics=True) for number in range(50)))
    await call(server, "/api/review", token)
    await answer(page, "y")
    await expect(page.locator(".refused")).to_contain_text("limit of 50 reviewers")
    await expect(page.locator("#state")).to_have_text("1 answer not saved yet")
    await page.get_by_role("button", name="Discard it").click()

    await page.evaluate("location.hash = '#/conflicts'")
    await expect(page.locator("h1")).to_have_text("This is for adjudicators")
    await page.evaluate("location.hash = '#/queue/none'")
    await expect(page.locator("h1")).to_have_text("This task is not open")

    await page.evaluate("location.hash = '#/queue/next'")
    if await shown(page) == work_id:
        await page.keyboard.press("s")
    work_id = await shown(page, other_than=work_id)
    await lead(site, "reviewers revoke", "r3")

    async def is_revoked():
        return (await call(server, "/api/review", token))[0] == 401

    await until(is_revoked, "the revocation")
    await page.keyboard.press("y")
    await expect(page.locator("main")).to_contain_text("1 answer will be saved when you open a new link")
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.type), dialog.accept())[1])
    await page.evaluate("token => location.hash = token", await add_reviewer(site, "r3"))
    await all_saved(page)
    assert questions == []
    assert [(each["id"], each["answers"]) for each in await sent(site) if each["reviewer"] == "r3"] == [
        (work_id, {"sts": True})
    ]

    await page.get_by_role("link", name="Your answers").click()
    await page.locator(".list button").click()
    await page.keyboard.press("Delete")
    await expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    await all_saved(page)
    await page.get_by_role("link", name="MétaCan review").click()
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.locator("h1")).to_have_text("Open your personal link")
    assert {"sts": None} in [each["answers"] for each in await sent(site)]


async def test_answers_wait_while_the_server_or_the_broker_is_away(page, own_broker, site_on):
    await (broker := own_broker()).start()
    site = site_on(broker)
    await site.send(*WORKS)
    await site.run_once()
    await lead(site, "sample draw", "audit", "--size", 6, "--ask", "sts")
    token = await add_reviewer(site, "r1")
    server = await site.start_server("--review-only", "--no-catalog").ready()
    await visit(page, server, token, "audit")
    await shown(page)
    await until(lambda: page.evaluate("caches.match('review').then(Boolean)"), "the page's files to be kept")
    await until(lambda: page.evaluate("Boolean(navigator.serviceWorker.controller)"), "the service worker")

    await server.stop(signal.SIGKILL)
    answered = [await answer(page, "y")]
    await page.reload()
    await expect(page.locator("#state")).to_have_text("1 answer not saved yet")
    await expect(page.get_by_role("status")).to_contain_text("Your answers wait in this browser")
    answered.append(await answer(page, "n"))
    again = site.start_server("--review-only", "--no-catalog", port=server.port)
    await all_saved(page)

    await expect(page.locator("#progress")).to_contain_text("2 done")
    broker.kill()
    answered.append(await answer(page, "u"))
    await expect(page.locator("#state")).to_have_text("1 answer not saved yet")
    await broker.start()
    await all_saved(page)
    found = {(each["id"], each["answers"]["sts"], each["time"]) for each in await sent(site)}
    assert sorted(each[:2] for each in found) == sorted(zip(answered, [True, False, "unsure"], strict=True))
    assert "Traceback" not in again.log


async def test_french_has_every_text_question_and_label(page, deployment):
    await visit(page, deployment.processes[0], "")
    load = (
        "(code) => import(`./review/${code}.js`).then((m) => [Object.keys(m.TEXTS), m.QUESTIONS, m.LABELS])"
    )
    english, *_ = await page.evaluate(load, "english")
    french, questions, labels = await page.evaluate(load, "french")
    assert (sorted(french), [*questions]) == (sorted(english), [*WORDINGS])
    ours = {
        axis: {name: text.endswith("*") for name, (_, text) in some.items()} for axis, some in labels.items()
    }
    assert ours == {
        axis: {name: "Our reading" in text for name, text in each.labels.items()}
        for axis, each in WORDINGS.items()
        if each.labels
    }


@pytest.mark.skipif(not {"AXE_CORE", "METACAN_REQUIRE_TOOLS"} & {*os.environ}, reason="AXE_CORE is not set")
async def test_axe_finds_no_serious_violation(page, deployment):
    site, [server] = deployment, deployment.processes
    await lead(site, "queue open", "one", "--ask", "sts,domain", "--route", "review", "--reviewers", 5)
    await send_verdicts(site, verdict("W9", "p1", sts=True, note="A note."), verdict("W9", "p2", sts=False))
    await send_verdicts(site, verdict("W9", "a2", sts=True))
    await visit(page, server, await add_reviewer(site, "a2", "--adjudicator"))
    screens = {
        "": ".list a",
        "queue/one": "[aria-pressed=true]",
        "conflicts": "#theirs",
        "answers": ".list button",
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
