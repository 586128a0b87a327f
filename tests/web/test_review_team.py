"""What a lead gives a team on the review page: a guide, practice and exclusions. In Chromium and by route."""

import itertools
import json
import os
import uuid

import pytest
from msgspec.structs import replace
from playwright.async_api import expect

from stream_app.guide.model import Guide, Label, Question, Text
from stream_app.records.titles import MAX_TITLE_LENGTH
from tests.support.browser import MARKUP, function_fixture, module_fixture, serious_violations
from tests.support.guides import TEAMS_GUIDE, exclusion, give_guide
from tests.support.records import work
from tests.support.review_page import (
    PACE,
    all_saved,
    answer,
    dealt,
    documented,
    expect_work,
    save,
    sent,
    shown,
    visit,
)
from tests.support.reviewing import call, lead, new_token
from tests.support.verdicts import send_verdicts, verdict

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")

LONG_HELP = "\n".join(f"Rule {n}: read the whole abstract before you decide. {MARKUP}" for n in range(1, 40))
LONG_TITLE = "𝛼 long title " * 100
SCALE = ["yes", "2", "1", "0", "no", *(f"kind_{n}" for n in range(25))]
GUIDE = Guide(
    2,
    TEAMS_GUIDE.questions
    | {
        "scale": Question(
            Text(fr="Quelle note?"),
            Text(LONG_HELP),
            dict.fromkeys(SCALE, Label()) | {"no": Label(help=Text(f"Never.\n{LONG_HELP}"))},
        )
    },
)
WORKS = [
    *(work(f"W{n}", lang="en", title=f"Title {n}") for n in range(1, 6)),  # To practise on.
    work("W11", lang="fr", title=LONG_TITLE),
    work("W21", lang="de"),
    work("W31", lang="es", title="Before"),  # It is settled, but then retitled, and so is no practice.
]
VERDICTS = [
    *(verdict("W1", who, note="a secret", metaresearch=True, setting="lab") for who in ("p1", "p2")),
    verdict("W2", "p1", metaresearch=True, setting="lab"),
    verdict("W2", "p2", metaresearch=False),
    verdict("W2", "a9", 1, final=True, metaresearch=False),
    verdict("W3", "p1", metaresearch=True, sts=True),
    verdict("W3", "p2", metaresearch=False, sts=True),
    *(verdict("W4", who, metaresearch="unsure") for who in ("p1", "p2")),
    *(verdict("W5", who, metaresearch=True) for who in ("p1", "careless")),
    *(verdict("W31", who, metaresearch=True) for who in ("p1", "p2")),
]
SETTLED = {"W1": ["metaresearch", "setting"], "W2": ["metaresearch"]}
PRACTICE = "queue/drill"
VERSIONS = itertools.count(3)


@module_fixture
async def site(new_site):
    site = new_site()
    await site.send(*WORKS, work("W31", lang="es", title="After"))
    await site.run_once()
    await give_guide(site, GUIDE)
    await send_verdicts(site, *VERDICTS, exclusion("careless"))
    await lead(site, "queue open", "real", "--ask", "open_science", "--lang", "en", "--reviewers", 40)
    await lead(site, "queue open", "own", "--ask", "metaresearch,scale", "--lang", "fr", "--reviewers", 40)
    opened = await lead(site, "queue open", "drill", "--practice", "--ask", "metaresearch,setting")
    assert "with 2 settled works now" in opened.err
    return site


@module_fixture
async def server(serve, site):
    return await serve(site=site)


@module_fixture
async def paced(tab):
    await tab.add_init_script(PACE)


@pytest.fixture
def name():
    return f"r{uuid.uuid4().hex[:8]}"


@function_fixture
async def token(site, name):
    return await new_token(site, name)


async def offered(server, token, task):
    """The questions about each work that she is dealt."""
    return {each["work"]["id"]: each["questions"] for each in (await dealt(server, token, task))["works"]}


async def tasks_of(server, token):
    return {each["task"]: each for each in (await documented(server, "/api/review", token))[1]["tasks"]}


async def verdicts_by(site, name):
    return [each for each in await sent(site) if each["reviewer"] == name and "answers" in each]


async def practised_by(site, name):
    stored = (json.loads(each.value) for each in await site.read_topic(f"{site.prefix}.verdicts.practice"))
    return [each for each in stored if each["reviewer"] == name]


async def change_guide(site, **questions):
    guide = Guide(next(VERSIONS), GUIDE.questions | questions)
    await give_guide(site, guide)
    return guide.version


class TestTheGuide:
    async def test_the_overview_has_it_in_both_languages(self, server, token):
        questions = (await documented(server, "/api/review", token))[1]["questions"]
        assert questions["about_ca_topic"]["meaning"] == "Canada is one of the things that it examines."
        assert questions["setting"]["labels"] == {"lab": "Indoors.", "field_site": ""}
        assert questions["setting"]["text"]["fr"] == "Où a-t-elle été menée?"
        assert [each["label"] for each in questions["scale"]["choices"]] == SCALE

    async def test_it_is_read_anew_before_a_question_is_refused(self, site, server, token, name):
        await dealt(server, token, "queue/own")
        await change_guide(site, brand_new=Question(Text("New?")))
        await save(server, token, "W90", answers={"brand_new": True})
        status, reply = await call(server, "/api/verdicts", token, {"id": "W90", "answers": {"scale": True}})
        assert (status, "is not a label" in reply["error"]) == (400, True)
        [saved] = await verdicts_by(site, name)
        assert saved.keys() == {"id", "reviewer", "answers", "time"}
        [listed] = (await call(server, "/api/review/answers", token))[1]["works"]
        assert listed["questions"] == ["brand_new"]
        await save(server, token, "W90", answers={"brand_new": None})

    async def test_the_page_shows_it_as_text_in_her_language_or_the_other(self, page, paced, server, token):
        await visit(page, server, token, "own")
        meaning = page.locator("#meaning-metaresearch")
        assert await meaning.inner_text() == "=Studies <b>research</b> itself.\nNot a mere use of a method."
        await expect(page.locator("#title-scale[lang=fr]")).to_have_text("Quelle note?")
        await page.get_by_role("button", name="Français").click()
        await expect(meaning).to_have_text("Étudie la recherche.")
        assert await page.locator("#meaning-scale[lang=en]").inner_text() == LONG_HELP

        await page.get_by_text("sur ces réponses").press("Enter")
        await expect(page.locator("details dd")).to_be_visible()
        assert await page.locator("details dd").inner_text() == f"Never.\n{LONG_HELP}"
        await page.get_by_text("Ce que dit le guide", exact=True).click()
        await page.get_by_role("button", name="English").click()
        await expect(page.locator("#meaning-scale")).to_be_hidden()

    async def test_any_of_thirty_labels_can_be_given(self, page, paced, site, server, token, name):
        await visit(page, server, token, "own")
        await shown(page)
        scale = page.locator("[data-question=scale]")
        await expect(scale.locator("button b")).to_contain_text(["Yes", "2", "1", "0", "No", "Kind 0"])
        await page.keyboard.press("ArrowDown")
        for act in (page.keyboard.press("1"), scale.get_by_role("button", name="Kind 24").press("Enter")):
            await act
            await all_saved(page)
        await scale.get_by_role("button", name="Yes").click()
        await all_saved(page)
        assert [each["answers"]["scale"] for each in await verdicts_by(site, name)] == ["1", "kind_24", "yes"]

    async def test_a_verdict_has_the_version_and_the_title_that_were_shown(
        self, page, paced, site, server, token, name
    ):
        before = (await call(server, "/api/review", token))[1]["guide"]
        await visit(page, server, token, "own")
        await shown(page)
        await page.context.set_offline(True)
        await answer(page, "y", "2")
        reworded = replace(GUIDE.questions["metaresearch"], text=Text("Is it about research?"))
        after = await change_guide(site, metaresearch=reworded)
        await page.context.set_offline(False)
        await expect(page.locator(".notice")).to_contain_text("The guide has changed")
        await page.get_by_role("button", name="Close").click()
        await expect(page.locator(".notice")).to_have_count(0)
        await all_saved(page)
        await page.keyboard.press("ArrowLeft")
        await expect(page.locator("#title-metaresearch")).to_have_text("Is it about research?")
        await page.keyboard.press("n")
        await all_saved(page)
        saved = await verdicts_by(site, name)
        assert [each["guide"] for each in saved] == [before, before, after]
        assert {each["title"] for each in saved} == {LONG_TITLE[:MAX_TITLE_LENGTH]}


class TestAnExclusion:
    async def test_her_works_go_to_others_and_she_can_only_practise(self, site, server, token, name):
        await lead(site, "queue open", "scarce", "--ask", "sts", "--lang", "de", "--reviewers", 1)
        other = await new_token(site, f"other {name}")
        await save(server, token, "W21", answers={"sts": True})
        assert (await tasks_of(server, other))["queue/scarce"]["left"] == 0

        await send_verdicts(site, exclusion(name.upper(), why="too hasty"))
        overview = (await documented(server, "/api/review", token))[1]
        assert [each["task"] for each in overview["tasks"]] == [PRACTICE]
        assert "hasty" not in json.dumps(overview)
        assert (await documented(server, "/api/review/next", token, {"task": "queue/scarce"}))[0] == 404
        await save(server, token, "W21", answers={"sts": False})
        assert len(await verdicts_by(site, name)) == 2
        assert await offered(server, other, "queue/scarce") == {"W21": ["sts"]}

        await send_verdicts(site, exclusion(name, excluded=False))
        assert (await tasks_of(server, token))["queue/scarce"]["finished"] == 1

    async def test_an_excluded_adjudicator_no_longer_sees_what_she_ruled_on(self, site, server, name):
        judge = await new_token(site, name, adjudicator=True)
        await save(server, judge, "W21", answers={"genre": "review"}, final=True)
        assert (await call(server, "/api/review/answers", judge))[1]["total"] == 1
        await send_verdicts(site, exclusion(name))
        assert "conflicts" not in await tasks_of(server, judge)
        assert (await call(server, "/api/review/answers", judge))[1]["works"] == []

    async def test_an_adjudicator_does_not_see_her_answers(self, site, server, name):
        answers = {"p1": True, "p2": False, "careless": False}
        await send_verdicts(site, *(verdict("W91", who, sts=each) for who, each in answers.items()))
        await send_verdicts(site, verdict("W92", "p1", sts=True), verdict("W92", "careless", sts=False))
        judge = await new_token(site, name, adjudicator=True)
        await tasks_of(server, judge)
        conflicts = {each["work"]["id"]: each for each in (await dealt(server, judge, "conflicts"))["works"]}
        await call(server, "/api/review/next", judge, {"task": "conflicts", "leave": True})
        assert "W92" not in conflicts
        assert [each["reviewer"] for each in conflicts["W91"]["theirs"]] == ["p1", "p2"]


async def test_a_closed_sample_leaves_the_page(site, server, token):
    await lead(site, "sample draw", "pilot", "--size", 2, "--ask", "sts", "--lang", "en")
    assert "sample/pilot" in await tasks_of(server, token)
    await lead(site, "sample close", "pilot")
    assert "sample/pilot" not in await tasks_of(server, token)
    assert (await call(server, "/api/review/next", token, {"task": "sample/pilot"}))[0] == 404


class TestPractice:
    async def test_everyone_is_asked_the_settled_questions_and_shown_nothing(self, site, server, name):
        for number in range(3):  # More than the queue's --reviewers.
            reply = await dealt(server, await new_token(site, f"{name} {number}"), PRACTICE)
            assert {each["work"]["id"]: each["questions"] for each in reply["works"]} == SETTLED
            nothing = {"answers": {}, "note": None, "time": None, "settled": {}}
            assert [each["yours"] for each in reply["works"]] == [nothing, nothing]
            assert [word for word in ('"lab"', '"p1"', "secret") if word in json.dumps(reply)] == []

    async def test_a_work_with_a_ballot_of_hers_is_neither_offered_nor_given_away(self, server, token):
        await save(server, token, "W1", answers={"sts": True})
        assert [*await offered(server, token, PRACTICE)] == ["W2"]
        for work_id, question in (("W1", "metaresearch"), ("W3", "sts")):  # The queue does not ask `sts`.
            reply = await save(server, token, work_id, answers={question: True}, task=PRACTICE)
            assert reply["yours"]["settled"] == {}

    async def test_her_first_answer_is_stored_and_scored_and_is_no_verdict(self, site, server, token, name):
        await dealt(server, token, PRACTICE)
        first = await save(server, token, "W1", answers={"metaresearch": False}, guide=2)
        assert (first["practice"], first["yours"]["settled"]) == (True, {"metaresearch": True})
        again = await save(
            server, token, "W1", answers={"metaresearch": True, "setting": "lab"}, task=PRACTICE
        )
        assert again["yours"]["answers"] == {"metaresearch": False, "setting": "lab"}

        progress = (await tasks_of(server, token))[PRACTICE]
        assert (progress["yours"], progress["left"], progress["practice"]) == (
            1,
            1,
            {"answers": 2, "right": 1},
        )
        stored, _ = await practised_by(site, name)
        where = {"reviewer": name, "queue": "drill", "id": "W1", "question": "metaresearch"}
        assert stored == where | {"answer": False, "settled": True, "time": first["time"], "guide": 2}
        assert await verdicts_by(site, name) == []
        report = {
            row["reviewer"]: row
            for row in (await lead(site, "reviewers report", "--format", "jsonl")).lines()
        }
        assert [report[name][column] for column in ("answers", "practice_answers", "practice_score")] == [
            0,
            2,
            0.5,
        ]

    async def test_she_is_never_asked_for_real_even_elsewhere_and_once_it_is_closed(
        self, serve, site, server, name
    ):
        judge = await new_token(site, name, adjudicator=True)
        await lead(site, "queue open", "brief", "--practice", "--ask", "sts,setting")
        await save(server, judge, "W3", answers={"sts": True}, task="queue/brief", practice=True)
        await lead(site, "queue close", "brief")
        other = await serve(site=site)
        late = await save(other, judge, "W1", answers={"setting": "lab"}, task="queue/brief", practice=True)
        assert (late["practice"], late["yours"]["settled"]) == (True, {})

        for each in (server, other):
            assert (await offered(each, judge, "queue/real")).keys() == {"W2", "W4", "W5"}
            assert "W3" not in await offered(each, judge, "conflicts")
            assert (await save(each, judge, "W3", answers={"open_science": True}))["practice"]
            for members in ({"task": "queue/real"}, {"final": True}):
                body = {"id": "W3", "answers": {"metaresearch": True}} | members
                status, reply = await documented(each, "/api/verdicts", judge, body)
                assert (status, "one of your practice works" in reply["error"]) == (400, True)
        assert await verdicts_by(site, name) == []
        assert [each["settled"] for each in await practised_by(site, name)] == [True, "lab", None]

    async def test_a_work_that_she_only_saw_in_practice_can_be_answered_for_real(self, server, token):
        await dealt(server, token, PRACTICE)
        assert not (await save(server, token, "W2", answers={"sts": True}, task="queue/real"))["practice"]
        assert not (await save(server, token, "W2", answers={"sts": None}))["practice"]

    @pytest.mark.parametrize("members", [{"task": 3}, {"practice": "yes"}, {"practice": True}])
    async def test_a_bad_mark_is_refused(self, server, token, members):
        body = {"id": "W1", "answers": {"sts": True}} | members
        assert (await documented(server, "/api/verdicts", token, body))[0] == 400

    async def test_the_commands_count_settled_works(self, site):
        opened = await lead(site, "queue open", "empty", "--practice", "--ask", "genre")
        assert "0 settled works" in opened.err
        assert "once its reviewers agree" in opened.err
        rows = {each["name"]: each for each in (await lead(site, "queue list", "--format", "jsonl")).lines()}
        await lead(site, "queue close", "empty")
        assert [(rows[name]["works"], rows[name]["practice"]) for name in ("drill", "real")] == [
            (2, True),
            (5, False),
        ]

    async def test_the_page_shows_each_settled_answer_and_waits(self, page, paced, site, server, token, name):
        await visit(page, server, token, "drill")
        await expect_work(page, "W1")
        head, axis = (page.locator(f"[data-question={each}] .feedback") for each in SETTLED["W1"])
        await page.keyboard.press("y")
        await expect(head).to_contain_text("Your answer matches.")
        await page.keyboard.press("n")  # Too late.
        await page.reload()
        await expect(head).to_contain_text("Your answer matches.")
        await expect(axis).to_be_empty()
        await page.keyboard.press("2")
        await expect(axis.locator("dd")).to_have_text(["Field site", "LaboratoryIndoors."])
        await expect(page.locator("#score")).to_have_text("Score: 1 of 2")
        assert await answer(page, "Enter") == "W1"

        await page.context.set_offline(True)
        await page.keyboard.press("n")
        await expect(head).to_contain_text("will appear once yours is saved")
        await page.keyboard.press("Enter")
        await page.context.set_offline(False)
        await expect(page.locator("#score")).to_have_text("Score: 2 of 3")
        await page.keyboard.press("ArrowLeft")
        await expect(head).to_contain_text("Your answer matches.")
        assert [each["answer"] for each in await practised_by(site, name)] == [True, "field_site", False]
        assert await verdicts_by(site, name) == []

    async def test_a_phone_in_french_has_the_feedback_in_view(self, page, paced, server, token):
        await page.set_viewport_size({"width": 375, "height": 600})
        await visit(page, server, token, "drill")
        await page.get_by_role("button", name="Français").click()
        await page.get_by_role("button", name="Non", exact=True).click()
        await expect(page.locator(".differs dd")).to_have_text(["Non", "Oui"])
        await expect(page.locator(".differs")).to_be_in_viewport(ratio=1)
        await page.get_by_role("button", name="Continuer").click()
        await page.get_by_role("button", name="Laboratoire").click()
        await expect(page.locator(".matches")).to_contain_text("À l’intérieur.")
        await expect(page.locator(".matches")).to_be_in_viewport(ratio=1)
        await expect(page.locator("#score")).to_have_text("Résultat : 1 sur 2")
        await page.get_by_role("button", name="Continuer").click()
        await expect_work(page, "W2")
        await page.get_by_role("button", name="English").click()


@pytest.mark.skipif(not {"AXE_CORE", "METACAN_REQUIRE_TOOLS"} & {*os.environ}, reason="AXE_CORE is not set")
async def test_axe_finds_no_serious_violation(page, paced, site, server, token):
    await save(server, token, "W1", answers={"setting": "field_site"}, task=PRACTICE)
    await visit(page, server, token, "own")
    await shown(page)
    await change_guide(site)
    await call(server, "/api/review", token)
    for width, scheme, switch in ((1280, "light", "Français"), (375, "dark", "English")):
        await page.set_viewport_size({"width": width, "height": 800})
        await page.emulate_media(color_scheme=scheme)
        for address, content in {PRACTICE: ".differs", "queue/own": "details"}.items():
            await page.evaluate(f"location.hash = '#/{address}'")
            await page.locator(content).first.wait_for()
            await expect(page.locator(".notice")).to_be_visible()
            assert await serious_violations(page) == [], address
            assert await page.evaluate("document.documentElement.scrollWidth") <= width, address
        await page.get_by_role("button", name=switch).click()
