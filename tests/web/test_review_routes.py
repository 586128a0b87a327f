"""The review page's routes: who gets in, what they are shown, and what "saved" means."""

import asyncio
import csv
import json
import socket
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import pytest_asyncio

from stream_app.web.access import BURST
from stream_app.web.review import MAX_BODY_BYTES
from tests.support.records import DESIGN_DIFFERS, GENRE_DIFFERS, work
from tests.support.review_page import dealt, documented, save
from tests.support.reviewing import call, lead, new_token
from tests.support.verdicts import resolutions_in, send_verdicts, verdict
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")
module_fixture = pytest_asyncio.fixture(scope="module", loop_scope="module")

WORKS = [
    work("W1"),
    work("W2", like=DESIGN_DIFFERS),
    *(work(each, like=GENRE_DIFFERS) for each in ("W3", "W4")),
]
PUBLIC = "https://example.org/audit"
OWN = {"id": "W1", "answers": {"sts": True}}
ROUTES = {
    "/api/review": None,
    "/api/review/answers": None,
    "/api/review/next": {"task": "queue/first"},
    "/api/verdicts": OWN,
}
GIVES_AWAY = (
    "route",
    "reason",
    "priority",
    "stratum",
    "codex",
    "gemma",
    "triage",
    "prediction",
    "lane",
    "status",
)


async def sent_about(site, work_id):
    return [each for each in await site.read_topic(f"{site.prefix}.verdicts") if each.key == work_id.encode()]


def from_now(**delta):
    return (datetime.now(UTC) + timedelta(**delta)).isoformat()


@module_fixture
async def site(new_site):
    """The queue has W2 and W3, since r9 has answered about W4."""
    site = new_site()
    await site.send(*WORKS)
    await send_verdicts(site, verdict("W4", "r9", sts=True))
    await site.run_once()
    filters = ("--route", "review", "--status", "unreviewed")
    assert "2 works now" in (await lead(site, "queue open", "first", "--ask", "sts,genre", *filters)).err
    return site


@module_fixture
async def server(serve, site):
    return await serve(site=site)


@module_fixture
async def token(site):
    """The token of a reviewer who answers nothing, so that tests can share it."""
    return await new_token(site, "idle")


@module_fixture
async def judge(site):
    return await new_token(site, "a1", adjudicator=True)


@module_fixture
async def review_only(site):
    flags = ("--review-only", "--no-catalog", "--public-url", PUBLIC, "--log-level", "debug")
    return await site.start_server(*flags).ready()


@pytest.mark.parametrize(
    ("name", "public_url", "page"),
    [("r5", f"{PUBLIC}/", f"{PUBLIC}/review"), ("r6", "https://review", "https://review/review")],
)
async def test_a_link_leads_to_the_review_page(site, name, public_url, page):
    link = (await lead(site, "reviewers add", name, "--public-url", public_url)).out.strip()
    address, _, token = link.partition("#")
    assert (address, len(token)) == (page, 43)


async def test_a_name_has_one_link_whatever_its_case(site, token):
    assert "has a link already" in (await lead(site, "reviewers add", "IDLE", status=1)).err


@pytest.mark.parametrize("path", ROUTES)
async def test_a_route_needs_the_whole_token(review_only, token, path):
    for wrong in (None, "x" * 43, token[:-1], "é"):
        assert (await documented(review_only, path, wrong, ROUTES[path]))[0] == 401


@pytest.mark.parametrize(
    "path",
    ["/", "/api/summary", "/api/works", "/api/works/W1", "/api/samples", "/metrics", "/static/main.js"],
)
async def test_a_server_for_review_only_has_no_other_route(review_only, token, path):
    assert (await call(review_only, path, token))[0] == 404


@pytest.mark.parametrize(("host", "status"), [("example.org", 200), ("10.1.2.3", 200), ("example.net", 403)])
async def test_on_loopback_it_answers_only_to_its_own_hosts(review_only, token, host, status):
    assert (await call(review_only, "/api/review", token, Host=host))[0] == status


async def test_a_token_is_neither_stored_nor_logged_even_from_a_malformed_request(site, review_only, token):
    assert (await call(review_only, "/api/review", token))[0] == 200
    with socket.create_connection(("127.0.0.1", review_only.port)) as raw:
        raw.sendall(f"GET /api/review HTTP/1.1\r\nAuthorization : Bearer {token}\r\n\r\n".encode())
        assert b" 400 " in await asyncio.to_thread(raw.recv, 1000)
    stored = await site.read_topic(f"{site.prefix}.verdicts.reviewers")
    assert token not in f"{stored} {review_only.log}"


async def test_only_a_public_address_without_tls_is_warned_of(site, server, review_only, token, caplog):
    for each in (server, review_only):
        assert (await call(each, "/api/review", token))[0] == 200
    assert "unencrypted" not in review_only.log + caplog.text
    plain = site.start_server("--review-only", "--no-catalog", "--public-url", "http://example.org")
    await plain.says("Reviewers' tokens can cross the network unencrypted")
    await plain.stop()


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/api/verdicts", OWN | {"reviewer": "r2"}, 403, "only as its own reviewer"),
        ("/api/verdicts", OWN | {"final": True}, 403, "only an adjudicator"),
        ("/api/review/next", {"task": "conflicts"}, 403, "Only an adjudicator"),
        ("/api/review/answers?task=conflicts", None, 403, "Only an adjudicator"),
        ("/api/review/next", {"task": "queue/second"}, 404, "no task"),
        ("/api/verdicts", OWN | {"final": 1}, 400, "true or false"),
        ("/api/verdicts", OWN | {"answers": {"genre": "reveiw"}}, 400, "Did you mean review?"),
        ("/api/verdicts", OWN | {"time": from_now(hours=3)}, 400, "Check the clock"),
        pytest.param("/api/verdicts", b"[" * 20_000, 400, "body: ", id="nested"),
        pytest.param("/api/verdicts", b" " * (MAX_BODY_BYTES + 1), 413, "over the limit", id="large"),
    ],
)
async def test_a_bad_request_gets_its_cause_and_saves_nothing(
    site, server, token, path, body, status, message
):
    found, reply = await documented(server, path, token, body)
    assert (found, message in reply["error"]) == (status, True), reply
    assert await sent_about(site, OWN["id"]) == []


async def test_a_reviewer_who_asks_too_fast_is_slowed_down_and_no_other_is(site, server, token):
    hasty = await new_token(site, "hasty")
    ask = f"GET /api/review/answers?limit=x HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {hasty}\r\n"
    requests = f"{ask}\r\n" * 3 * BURST + f"{ask}Connection: close\r\n\r\n"
    replies, raw = await asyncio.open_connection("127.0.0.1", server.port)
    raw.write(requests.encode())
    assert b" 429 " in await replies.read()
    raw.close()
    assert (await call(server, "/api/review", token))[0] == 200


async def test_a_revoked_link_fails_on_every_server_and_a_new_one_has_her_answers(site, server, review_only):
    async def is_refused():
        return {(await call(each, "/api/review", token))[0] for each in (server, review_only)} == {401}

    token = await new_token(site, "leaver")
    await save(server, token, "W50", answers={"sts": True})
    await lead(site, "reviewers revoke", "LEAVER")
    await until(is_refused, "the revocation")
    listed = (await lead(site, "reviewers list", "--format", "jsonl")).lines()
    assert [each["name"] for each in listed if each["revoked"]] == ["leaver"]
    again = await new_token(site, "leaver")
    assert (await call(server, "/api/review/answers?limit=0", again))[1]["total"] == 1


async def test_an_answer_with_no_time_replaces_her_last_and_an_older_one_does_not(site, server):
    token = await new_token(site, "corrector")
    first = await save(server, token, "W51", answers={"sts": False, "genre": "review"})
    await save(server, token, "W51", answers={"sts": False}, time=from_now(minutes=30))
    assert (await save(server, token, "W51", answers={"sts": True}))["yours"]["answers"]["sts"] is True
    older = await save(server, token, "W51", answers={"sts": False}, time=first["time"])
    assert older["yours"]["answers"] == {"sts": True, "genre": "review"}
    assert len(await sent_about(site, "W51")) == 4


async def test_a_verdict_that_a_worker_would_refuse_is_not_sent(site, server, token):
    await send_verdicts(site, *(verdict("W77", f"r{number}", sts=True) for number in range(10, 60)))
    await call(server, "/api/review", token)
    status, reply = await call(server, "/api/verdicts", token, OWN | {"id": "W77"})
    assert (status, "limit of 50 reviewers" in reply["error"]) == (400, True)


async def test_an_adjudicator_cannot_bring_about_a_conflict_in_order_to_look(server, judge):
    for members in (
        {"answers": {}, "note": "let me see", "final": True},
        {"answers": {"sts": False}, "final": True},
        {"answers": {"sts": None}, "final": True},
        {"answers": {"sts": False}},
    ):
        await save(server, judge, "W4", **members)
        conflicts = await dealt(server, judge, "conflicts")
        assert conflicts["works"] == []
        assert (conflicts["progress"]["works"], conflicts["progress"]["left"]) == (0, 0)
        assert "r9" not in json.dumps(await documented(server, "/api/review/answers", judge))


async def test_a_ruling_is_saved_only_on_the_answers_seen_and_can_be_sent_twice(site, server, judge):
    await send_verdicts(site, verdict("W52", "p1", sts=True), verdict("W52", "p2", sts="unsure"))
    ruling = {"id": "W52", "answers": {"sts": False}, "final": True, "time": from_now(minutes=-1)}
    outdated = ruling | {"seen": {"sts": [True, False]}}
    status, reply = await documented(server, "/api/verdicts", judge, outdated)
    assert (status, reply["seen"]) == (409, {"sts": [True, "unsure"]})
    await save(server, judge, "W52", **ruling, seen=reply["seen"])
    await send_verdicts(site, verdict("W52", "p2", 1, sts=False))
    await save(server, judge, "W52", **ruling, seen=reply["seen"])


async def test_only_a_correction_is_told_of_a_ruling(site, server):
    await send_verdicts(site, verdict("W53", "a9", final=True, sts=True))
    token = await new_token(site, "latecomer")
    await call(server, "/api/review", token)
    assert (await save(server, token, "W53", answers={"sts": True}))["ruled"] == []
    assert (await save(server, token, "W53", answers={"sts": False, "genre": "review"}))["ruled"] == ["sts"]


async def test_the_sheet_of_conflicts_has_a_challenged_ruling(site, server, judge):
    ruled = [verdict("W54", "p1", sts=True), verdict("W54", "a9", 1, final=True, sts=False)]
    await send_verdicts(site, *ruled, verdict("W54", "p2", 2, sts=True))
    printed = await lead(site, "verdicts conflicts")
    await send_verdicts(site, verdict("W54", "a9", 3, final=True, sts=False))
    await call(server, "/api/review", judge)
    [row] = [each for each in csv.DictReader(printed.out[1:].splitlines()) if each["key"] == "W54"]
    assert (row["to_decide"], row["sts_verdicts"]) == ("sts", "p1: yes; p2: yes; a9 (ruling): no")
    assert "agreed against the ruling on 1 work, such as W54" in printed.err


class TestAQueue:
    @pytest_asyncio.fixture(scope="class", loop_scope="module")
    @classmethod
    async def seen(cls, site, server, judge):
        """What each is shown as two reviewers differ on the queue's last work, and an adjudicator rules."""
        first = await new_token(site, "r1")
        second = await new_token(site, "r2")
        exported = (await site.command("export", "review", "--top", 9, "--status", "unreviewed")).lines()
        by_priority = [each["id"] for each in exported]
        last = by_priority[-1]
        by_first = await dealt(server, first, "queue/first")
        await save(server, first, last, answers={"sts": True, "genre": "review"}, note="only mine")
        by_second = [await dealt(server, second, "queue/first")]
        await save(server, second, last, answers={"sts": False, "genre": "review"})
        by_second += [(await documented(server, path, second))[1] for path in list(ROUTES)[:2]]
        by_judge = await dealt(server, judge, "conflicts")
        await save(server, judge, last, answers={"sts": True}, final=True)
        return SimpleNamespace(
            token=first, by_priority=by_priority, by_first=by_first, by_second=by_second, by_judge=by_judge
        )

    async def test_it_offers_its_works_by_priority(self, seen):
        assert [each["work"]["id"] for each in seen.by_first["works"]] == seen.by_priority

    async def test_a_work_that_another_has_begun_comes_first(self, seen):
        assert seen.by_second[0]["works"][0]["work"]["id"] == seen.by_priority[-1]

    async def test_a_reviewer_sees_no_label_and_no_answer_of_another(self, seen):
        works, overview, answers = seen.by_second
        text = json.dumps([works, overview | {"questions": None}, answers]).lower()
        assert [word for word in (*GIVES_AWAY, '"r1"', "only mine", "theirs") if word in text] == []

    async def test_an_adjudicator_sees_the_notes_and_only_the_answers_that_differ(self, seen):
        [conflict] = seen.by_judge["works"]
        assert conflict["questions"] == ["sts"]
        assert [(each["reviewer"], each["note"], each["answers"]) for each in conflict["theirs"]] == [
            ("r1", "only mine", {"sts": True}),
            ("r2", None, {"sts": False}),
        ]

    async def test_a_worker_takes_all_that_was_saved(self, site, seen):
        assert "0 refused" in (await site.run_once()).out.splitlines()[0].partition("verdicts")[2]
        resolutions = resolutions_in((await site.read("reviewed"))["reviewed"])
        assert resolutions[seen.by_priority[-1]]["status"] == "adjudicated"

    async def test_it_keeps_a_work_that_has_been_answered(self, site, seen):
        [queue] = (await lead(site, "queue list", "--format", "jsonl")).lines()
        assert (queue["works"], queue["unreviewed"]) == (2, 1)

    async def test_it_cannot_be_opened_twice(self, site):
        assert "open already" in (await lead(site, "queue open", "first", status=1)).err

    async def test_once_it_is_closed_only_her_answers_are_left(self, site, server, seen):
        """This comes last, since the others need the queue."""
        await lead(site, "queue close", "first")
        assert (await call(server, "/api/review", seen.token))[1]["tasks"] == []
        [answered] = (await call(server, "/api/review/answers", seen.token))[1]["works"]
        assert answered["questions"] == ["sts", "genre"]


async def test_a_fault_of_the_catalog_is_not_described_to_a_reviewer_and_spares_the_samples(serve, new_site):
    site = new_site()
    await site.send(*WORKS)
    await site.run_once()
    await lead(site, "sample draw", "a", "--size", 4)
    await lead(site, "queue open", "q")
    token = await new_token(site, "r1")
    [file] = site.data_dir.glob("catalog/**/*.sqlite")
    file.unlink()
    file.mkdir()
    server = await serve(site=site)
    assert len((await dealt(server, token, "sample/a"))["works"]) == 3

    async def refusal():
        status, reply = await documented(server, "/api/review/next", token, {"task": "queue/q"})
        return status == 503 and "being built" not in reply["error"] and reply["error"]

    assert await until(refusal, "the fault") == "Its works cannot be listed. The server's log says why."
