"""The review page's routes: who gets in, what they are shown, and what "saved" means."""

import asyncio
import json
import socket
from datetime import UTC, datetime, timedelta

from jsonschema import Draft202012Validator

from stream_app.web.access import BURST
from stream_app.web.review import MAX_BODY_BYTES
from tests.support.monitoring import OPENAPI
from tests.support.records import DESIGN_DIFFERS, GENRE_DIFFERS, work
from tests.support.reviewing import add_reviewer, call, lead
from tests.support.verdicts import resolutions_in, send_verdicts, verdict
from tests.support.waiting import until

WORKS = [work("W1"), work("W2", like=DESIGN_DIFFERS), work("W3", like=GENRE_DIFFERS)]
ROUTES = {
    "/api/review": None,
    "/api/review/answers": None,
    "/api/review/next": {"task": "queue/first"},
    "/api/verdicts": {"id": "W1", "answers": {"sts": True}},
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


async def documented(server, path, token, body=None):
    status, reply = await call(server, path, token, body)
    [operation] = OPENAPI["paths"][path.partition("?")[0]].values()
    schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": OPENAPI["components"]}).validate(reply)
    return status, reply


async def dealt(server, token, task):
    async def has_works():
        status, reply = await documented(server, "/api/review/next", token, {"task": task})
        return reply if status == 200 else None

    return await until(has_works, "the catalog")


async def test_access(site):
    await site.send(*WORKS)
    await site.run_once()
    link = (await lead(site, "reviewers add", "r1", "--public-url", "https://example.org/audit/")).out.strip()
    address, _, token = link.partition("#")
    assert (address, len(token)) == ("https://example.org/audit/review", 43)
    short = await lead(site, "reviewers add", "r5", "--public-url", "https://review")
    assert short.out.startswith("https://review/review#")
    assert "has a link already" in (await lead(site, "reviewers add", "R1", status=1)).err
    await lead(site, "queue open", "first", "--ask", "sts")
    flags = ("--review-only", "--public-url", "https://example.org/audit", "--log-level", "debug")
    server, whole = await site.start_server(*flags).ready(), await site.start_server().ready()

    for path, body in ROUTES.items():
        for wrong in (None, "x" * 43, token[:-1], "é"):
            assert (await documented(server, path, wrong, body))[0] == 401
    for path in (
        "/",
        "/api/summary",
        "/api/works",
        "/api/works/W1",
        "/api/samples",
        "/metrics",
        "/static/main.js",
    ):
        assert (await call(server, path, token))[0] == 404
    assert (await call(server, "/api/review", token, Host="example.org"))[0] == 200
    assert (await call(server, "/api/review", token, Host="example.net"))[0] == 403

    own = ROUTES["/api/verdicts"]
    ahead = (datetime.now(UTC) + timedelta(hours=2)).isoformat()
    for path, body, status, message in [
        ("/api/verdicts", own | {"reviewer": "r2"}, 403, "only as its own reviewer"),
        ("/api/verdicts", own | {"final": True}, 403, "only an adjudicator"),
        ("/api/review/next", {"task": "conflicts"}, 403, "Only an adjudicator"),
        ("/api/review/answers?task=conflicts", None, 403, "Only an adjudicator"),
        ("/api/review/next", {"task": "queue/second"}, 404, "no task"),
        ("/api/verdicts", own | {"final": 1}, 400, "true or false"),
        ("/api/verdicts", own | {"answers": {"genre": "reveiw"}}, 400, "Did you mean review?"),
        ("/api/verdicts", own | {"time": ahead}, 400, "Check the clock"),
        ("/api/verdicts", b"[" * 20_000, 400, "body: "),
        ("/api/verdicts", b" " * (MAX_BODY_BYTES + 1), 413, "over the limit"),
    ]:
        found, reply = await documented(server, path, token, body)
        assert (found, message in reply["error"]) == (status, True), reply
    assert await site.read_topic(f"{site.prefix}.verdicts") == []

    flood = (
        f"GET /api/review/answers?limit=x HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    )
    with socket.create_connection(("127.0.0.1", server.port)) as raw, raw.makefile("rb") as replies:
        raw.sendall(f"{flood}\r\n".encode() * 3 * BURST + f"{flood}Connection: close\r\n\r\n".encode())
        assert b" 429 " in await asyncio.to_thread(replies.read)
    with socket.create_connection(("127.0.0.1", server.port)) as raw:
        raw.sendall(f"GET /api/review HTTP/1.1\r\nAuthorization : Bearer {token}\r\n\r\n".encode())
        assert b" 400 " in await asyncio.to_thread(raw.recv, 1000)

    assert (await call(whole, "/api/verdicts", token, own))[0] == 200
    await lead(site, "reviewers revoke", "R1")
    for each in (server, whole):

        async def is_refused(each=each):
            return (await call(each, "/api/review", token))[0] == 401

        await until(is_refused, "the revocation")
    listed, _ = (await lead(site, "reviewers list", "--format", "jsonl")).lines()
    assert (listed["name"], bool(listed["revoked"])) == ("r1", True)
    again = await add_reviewer(site, "r1")
    assert (await call(whole, "/api/review/answers?limit=0", again))[1]["total"] == 1

    stored = await site.read_topic(f"{site.prefix}.verdicts.reviewers")
    assert token not in f"{stored} {server.log} {whole.log}"
    assert "unencrypted" not in server.log + whole.log
    await site.start_server("--review-only", "--public-url", "http://example.org").says("unencrypted")


async def test_a_queue_is_blind_and_a_saved_verdict_is_in_kafka(site):
    await site.send(*WORKS, work("W4", like=GENRE_DIFFERS))
    await send_verdicts(site, verdict("W4", "r9", sts=True))
    await site.run_once()
    filters = ("--route", "review", "--status", "unreviewed")
    assert "2 works now" in (await lead(site, "queue open", "first", "--ask", "sts,genre", *filters)).err
    assert "open already" in (await lead(site, "queue open", "first", status=1)).err
    server = await site.start_server("--review-only").ready()
    first, second, judge = [
        await add_reviewer(site, *each) for each in (["r1"], ["r2"], ["a1", "--adjudicator"])
    ]

    by_priority = (await site.command("export", "review", "--top", 9, "--status", "unreviewed")).lines()
    hand = await dealt(server, first, "queue/first")
    assert [each["work"]["id"] for each in hand["works"]] == [each["id"] for each in by_priority]
    last = by_priority[-1]["id"]

    async def save(token, **members):
        status, reply = await documented(server, "/api/verdicts", token, {"id": last} | members)
        assert status == 200, reply
        return reply

    earlier = await save(first, answers={"sts": False, "genre": "review"}, note="only mine")
    soon = (datetime.now(UTC) + timedelta(minutes=30)).isoformat()
    await save(first, answers={"sts": False}, time=soon)
    assert (await save(first, answers={"sts": True}))["yours"]["answers"]["sts"] is True
    again = await save(first, answers={"sts": False}, time=earlier["time"])
    assert again["yours"]["answers"] == {"sts": True, "genre": "review"}
    assert len(await site.read_topic(f"{site.prefix}.verdicts")) == 5

    hand = await dealt(server, second, "queue/first")
    assert hand["works"][0]["work"]["id"] == last
    await save(second, answers={"sts": False, "genre": "review"})
    replies = [hand, *[(await documented(server, path, second))[1] for path in list(ROUTES)[:2]]]
    del replies[1]["questions"]
    text = json.dumps(replies).lower()
    assert [word for word in (*GIVES_AWAY, '"r1"', "only mine", "theirs") if word in text] == []

    [conflict] = (await dealt(server, judge, "conflicts"))["works"]
    assert conflict["questions"] == ["sts"]
    assert [(each["reviewer"], each["note"]) for each in conflict["theirs"]] == [
        ("r1", "only mine"),
        ("r2", None),
    ]
    assert [each["answers"] for each in conflict["theirs"]] == [{"sts": True}, {"sts": False}]
    await save(judge, answers={"sts": True}, final=True)

    # On W4 only r9 has answered, and nothing that the adjudicator sends shows her that.
    for members in (
        {"answers": {}, "note": "let me see", "final": True},
        {"answers": {"sts": False}, "final": True},
        {"answers": {"sts": None}, "final": True},
        {"answers": {"sts": False}},
    ):
        await save(judge, id="W4", **members)
        conflicts = await dealt(server, judge, "conflicts")
        assert (conflicts["works"], conflicts["progress"]["works"], conflicts["progress"]["left"]) == (
            [],
            0,
            0,
        )
        assert "r9" not in json.dumps(await documented(server, "/api/review/answers", judge))

    await send_verdicts(site, *(verdict("W77", f"r{number}", sts=True) for number in range(10, 60)))
    await call(server, "/api/review", first)
    status, reply = await call(server, "/api/verdicts", first, {"id": "W77", "answers": {"sts": True}})
    assert (status, "limit of 50 reviewers" in reply["error"]) == (400, True)

    assert "0 refused" in (await site.run_once()).out.splitlines()[0].partition("verdicts")[2]
    assert resolutions_in((await site.read("reviewed"))["reviewed"])[last]["status"] == "adjudicated"
    [queue] = (await lead(site, "queue list", "--format", "jsonl")).lines()
    assert (queue["works"], queue["unreviewed"]) == (2, 1)
    await lead(site, "queue close", "first")
    assert (await call(server, "/api/review", first))[1]["tasks"] == []
    assert (await call(server, "/api/review/answers", first))[1]["works"][0]["questions"] == ["sts", "genre"]
