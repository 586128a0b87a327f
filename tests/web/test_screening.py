"""Screening in two stages, and retitled works: the commands, the routes and the page, on one deployment."""

import csv
import io
import shutil
from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from stream_app.export.tail import EventDecoder, tail_of
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.topology import Topology
from stream_app.triage.filters import Filters, Wanted
from stream_app.verdicts.judgements import Judgements
from tests.support.browser import expect_total, module_fixture, serious_violations
from tests.support.catalogs import ask, ids_of
from tests.support.guides import exclusion, give_guide
from tests.support.records import GENRE_DIFFERS, with_codex_score, work
from tests.support.reviewing import call, lead, new_token
from tests.support.routed import ids_in
from tests.support.verdicts import send_verdicts, verdict
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")

OLD = "A synthetic study of owls"
NEW = "A synthetic study of otters"
CASES = {
    "W1": "retitled after the verdict",
    "W2": "retitled before it",
    "W3": "only its case and markup changed",
    "W4": "changed back",
    "W5": "judged later, but under the old title",
    "W6": "ruled on after the change",
    "W7": "withdrawn, and back under another title",
    "W8": "retitled, and never judged",
}
RETITLED = {"yes": ["W1", "W5", "W7"], "no": ["W2", "W3", "W4", "W6"]}
LIKELIEST = ["W7", "W3", "W8", "W6", "W5", "W4", "W2", "W1"]
SENTENCE = "Its title changed after it was judged."


def titled(work_id, title):
    """Both teachers call W7 metaresearch, and Gemma W3. Codex's score for the others rises with the id."""
    prediction = {
        "category_scores_codex": with_codex_score(0, 0.9 if work_id == "W7" else int(work_id[1:]) / 100)
    }
    prediction["candidate_categories"] = ["metaresearch"] * (work_id in ("W3", "W7"))
    prediction["consensus_categories"] = ["metaresearch"] * (work_id == "W7")
    return work(work_id, like=GENRE_DIFFERS, title=title, doi=None, prediction=prediction)


def now(work_id, reviewer="r1", **given):
    return verdict(work_id, reviewer, at=None, **given) | {"time": datetime.now(UTC).isoformat()}


async def retitled_in(site):
    return await ask(site, lambda snapshot: {word: ids_of(snapshot, retitled=[word]) for word in RETITLED})


@module_fixture
async def site(new_site):
    site = new_site(partitions=1)
    await site.send(*(titled(work_id, OLD) for work_id in CASES))
    worker = await site.worker_without_http()
    await give_guide(site)
    await site.send(titled("W2", NEW))
    await site.drained()
    await send_verdicts(
        site,
        now("W1", metaresearch=True, replication=True, setting="lab"),
        now("W1", "r3", metaresearch=False),
        *(now(work_id, metaresearch=True) for work_id in ("W2", "W4", "W6", "W7", "W99")),
        now("W3", metaresearch="unsure", setting="field_site"),
        now("W4", "r2", metaresearch=False),
        exclusion("r3"),
    )
    await site.send({"key": "W7", "value": None}, titled("W3", "A Synthetic Study of <i>Owls</i>."))
    await site.send(*(titled(work_id, NEW) for work_id in ("W1", "W4", "W5", "W6", "W7", "W8")))
    await site.drained()
    await site.send(titled("W4", OLD))
    await send_verdicts(
        site, now("W5", metaresearch=False) | {"title": OLD}, now("W6", "a1", final=True, metaresearch=False)
    )
    await site.drained()
    # This waits for the verdicts.
    confirmed = await lead(
        site, "export", "all", "--answer", " Metaresearch = TRUE", "--sort", "score:Metaresearch"
    )
    assert ids_in(confirmed.out, "jsonl") == ["W7", "W2", "W1"]
    await worker.stop()
    return site


@module_fixture
async def server(serve, site):
    started = await serve(site=site)
    await started.lists(len(CASES))
    return started


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("answer=metaresearch=no", ["W5", "W6"]),
        ("answer=metaresearch=unsure&answer=replication=yes", ["W1", "W3"]),
        ("answer=Setting=Field site", ["W3"]),
        ("label=metaresearch=yes", ["W7"]),
        ("retitled=yes", RETITLED["yes"]),
        ("retitled=no", RETITLED["no"]),
        ("sort=score:metaresearch", LIKELIEST),
    ],
)
async def test_a_list_and_its_download_take_the_filters_and_the_order(server, query, ids):
    path = f"/api/works?{query}{'&sort=id' * ('sort' not in query)}"
    assert [row["id"] for row in (await server.get(path))[1]["rows"]] == ids
    assert ids_in(await server.text(f"{path}&format=csv"), "csv") == ids


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("works?answer=replicaton=yes", "answer: 'replicaton' is not a question. Did you mean replication?"),
        ("counts?by=year&answer=setting=labs", "Did you mean lab?"),
        ("works?label=replication=yes", "own question has no machine label"),
    ],
)
async def test_a_question_or_a_label_that_the_guide_lacks_gets_400(server, query, problem):
    status, body = await server.get(f"/api/{query}")
    assert status == 400
    assert problem in body["error"]


async def test_a_list_gives_the_score_that_it_is_sorted_by(server):
    scores = [row["score"] for row in (await server.get("/api/works?sort=score:metaresearch"))[1]["rows"]]
    assert scores == sorted({*scores}, reverse=True)
    assert {row["score"] for row in (await server.get("/api/works"))[1]["rows"]} == {None}


async def test_commands_check_an_answer_against_the_guide(site):
    for command in (("export", "all"), ("tail", "review"), ("verdicts", "export")):
        refused = await lead(site, *command, "--answer", "setting=labs", status=2)
        assert "Did you mean lab?" in " ".join(refused.err.split())


async def test_the_verdicts_of_a_work_that_is_unknown_are_found_by_their_answer(site):
    found = await lead(site, "verdicts", "export", "--answer", "metaresearch=yes")
    assert ids_in(found.out, "jsonl") == ["W1", "W2", "W7", "W99"]


async def test_the_exports_mark_retitled_works(site):
    lines = (await lead(site, "verdicts export")).lines()
    assert [each["id"] for each in lines if each.get("retitled")] == RETITLED["yes"]
    for options in ((), ("--each",)):
        table = (await lead(site, "verdicts export", "--format", "csv", *options)).out
        marked = {row["key"] for row in csv.DictReader(io.StringIO(table)) if row["retitled"] == "yes"}
        assert sorted(marked) == RETITLED["yes"]


async def test_a_second_stage_offers_the_confirmed_works_likeliest_first(site, server):
    options = ("--answer", "metaresearch=yes", "--sort", "score:metaresearch", "--ask", "sts")
    await lead(site, "queue open", "second", *options)
    [row] = (await lead(site, "queue list", "--format", "jsonl")).lines()
    assert (row["works"], row["unanswered"], row["sort"]) == (3, 3, "score:metaresearch")
    token = await new_token(site, "r4")

    async def dealt():
        status, reply = await call(server, "/api/review/next", token, {"task": "queue/second"})
        return status == 200 and [each["work"]["id"] for each in reply["works"]]

    assert await until(dealt, "the queue's works") == ["W7", "W2", "W1"]


async def test_tail_tests_a_record_against_the_answers_and_the_titles(site):
    topology = Topology(site.prefix)
    wanted = Wanted(Filters(answer=["metaresearch=yes"], retitled=["yes"]))
    async with connect(Connection((site.address,))) as cluster:
        [topic] = (await cluster.topics([site.topic("review")])).values()
        decoder = EventDecoder("review", wanted, Judgements(cluster, topology))
        batches = tail_of(cluster, topic, 10, decoder)
        assert [record.key for record in await anext(batches)] == [b"W1", b"W7"]
        await batches.aclose()


async def test_show_marks_a_retitled_work_and_an_excluded_reviewer(site, server):
    shown = " ".join((await lead(site, "show", "W1")).out.split())
    for text in (
        f"{SENTENCE} Answered under another title: metaresearch; replication; setting.",
        "r3 (excluded)",
        "Replication yes",
        "Setting Laboratory",
    ):
        assert text in shown
    assert "r1 (excluded)" not in shown
    marked = [work_id for work_id in CASES if (await server.get(f"/api/works/{work_id}"))[1]["retitled"]]
    assert marked == RETITLED["yes"]


@pytest.mark.parametrize("width", [1280, 360])
async def test_the_page_offers_the_questions_and_the_order(page, server, width):
    await page.set_viewport_size({"width": width, "height": 800})
    await page.goto(f"http://127.0.0.1:{server.port}/#works")
    await page.get_by_label("Sort by").select_option(label="Metaresearch score")
    await expect(page.locator(".works .details")).to_contain_text(LIKELIEST)
    if width < 900:
        await page.get_by_role("button", name="Filters", exact=True).click()

    await page.get_by_role("button", name="Both teachers’ label").click()
    await page.get_by_label("Both teachers’ label: question").select_option("sts")
    await expect(page.locator("[data-filter=label]")).to_contain_text("Codex has no vote on this")
    await page.get_by_role("button", name="People’s answer").click()
    await page.get_by_label("People’s answer: question").select_option(label="Setting")
    await page.get_by_role("checkbox", name="Laboratory").check()
    await expect_total(page, 1)
    await expect(page.locator("#command")).to_contain_text("--answer 'setting=lab' --sort score:metaresearch")
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert await serious_violations(page) == []

    await page.reload()
    await expect(page.locator(".chip")).to_have_text("People’s answer Setting: Laboratory")
    await page.locator(".works li > a").click()
    await expect(page.locator(".retitled")).to_have_text(SENTENCE)
    await expect(page.locator(".votes tr", has_text="Where was it done?")).to_contain_text("Laboratory")


async def test_the_mark_outlasts_the_catalog_a_change_of_policy_and_a_restore(site, new_site, tmp_path):
    await site.apply_policy("[rules]\ngenre_differs = false")
    shutil.rmtree(site.data_dir / "catalog")
    assert "W1" in await ask(site, lambda snapshot: ids_of(snapshot, route=["auto_accept"]))
    assert await retitled_in(site) == RETITLED

    await lead(site, "backup", tmp_path / "backup")
    restored = new_site()
    await lead(restored, "restore", tmp_path / "backup", "--partitions", 1)
    assert await retitled_in(restored) == RETITLED
