"""Who may look: each kind of server, with each kind of token and Host."""

import asyncio
import json
import re
import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from stream_app.web.access import Guard
from stream_app.web.lookup import ASKED_BY_PEER
from stream_app.web.pages import dashboard_routes
from stream_app.web.replies import errors_as_json
from stream_app.web.site import Site
from tests.support.monitoring import OPENAPI
from tests.support.records import work
from tests.support.reviewing import add_reviewer, call, lead
from tests.support.waiting import until

PUBLIC = "https://lab.example.org/triage"
LOOPBACK_HOSTS = ["localhost:6066", "127.0.0.1", "[::1]:80", "Triage.localhost"]
OTHER_HOSTS = ["lab.example.org", "10.1.2.3:6066", "metacan.default.svc", "127.0.0.1.example.org", "a b"]
MONITORING = ["/healthz", "/readyz", "/metrics"]
IDS = [f"W{number}" for number in range(9)]  # Some on each partition.


@pytest.mark.parametrize(
    ("address", "public_url", "no_auth", "open_to"),
    [
        ("127.0.0.1", None, False, LOOPBACK_HOSTS),
        ("127.0.0.1", PUBLIC, False, None),
        ("0.0.0.0", None, False, None),
        ("0.0.0.0", None, True, LOOPBACK_HOSTS),
        ("0.0.0.0", PUBLIC, True, [*LOOPBACK_HOSTS, "lab.example.org"]),
    ],
)
async def test_what_a_request_with_no_token_gets_even_from_a_new_route(address, public_url, no_auth, open_to):
    async def answer(request):
        return web.Response()

    new_routes = ["/api/new", "/new", "/static/new", "/review/new", "/api/reviewers"]
    with socket.socket() as bound:
        bound.bind((address, 0))
        guard = Guard(Site(bound, None, public_url, no_auth), desk=None)
        application = web.Application(middlewares=[errors_as_json, guard.admit])
        application.add_routes(
            web.get(path, answer) for path in [*new_routes, *MONITORING, "/api/review/new"]
        )
        application.add_routes(dashboard_routes())
        async with TestClient(TestServer(application)) as client:
            for host in (*LOOPBACK_HOSTS, *OTHER_HOSTS):
                page = 200 if open_to is None or host in open_to else 403
                expected = dict.fromkeys(new_routes, 401 if open_to is None else page)
                expected |= dict.fromkeys(MONITORING, 200) | {"/": page, "/api/review/new": 401}
                found = {path: (await client.get(path, headers={"Host": host})).status for path in expected}
                assert found == expected, host


async def test_each_token_opens_only_its_own_routes(site):
    await site.send(*map(work, IDS))
    flags = ("--no-catalog", "--log-level", "debug")  # So that only a ledger can answer a look-up.
    guarded = site.start_worker(*flags, "--public-url", PUBLIC)
    unguarded = site.start_worker(*flags, "--public-url", PUBLIC, "--no-auth")
    await guarded.says(f"Live stats at {PUBLIC}/ need a viewer's link")
    link = (await lead(site, "reviewers add", "lead", "--viewer")).out.strip()
    assert re.fullmatch(rf"{PUBLIC}/#[\w-]{{43}}", link)
    viewer = link.partition("#")[2]
    reviewer = await add_reviewer(site, "r1", "--adjudicator")
    await lead(site, "reviewers add", "both", "--viewer", "--adjudicator", status=2)

    async def both_find_every_work():
        asked = [call(guarded, f"/api/works/{each}", viewer) for each in IDS]
        asked += [call(unguarded, f"/api/works/{each}") for each in IDS]
        found = [body.get("id") for _, body in await asyncio.gather(*asked)]
        return found == IDS * 2 and await guarded.partitions() and await unguarded.partitions()

    await unguarded.ready()
    await until(both_find_every_work, "look-ups in both directions", 120)

    for route, operations in OPENAPI["paths"].items():
        for method, operation in operations.items() if route.startswith("/api/") else ():
            path = route.format(id="W1", name="a1")
            body = {} if method == "post" else None
            right, wrong = (
                (viewer, reviewer) if {"viewer": []} in operation["security"] else (reviewer, viewer)
            )
            found = [(await call(guarded, path, token, body))[0] for token in (None, "x" * 43, wrong, right)]
            assert found[:3] == [401, 401, 403], path
            assert found[3] not in (401, 403), path
    assert (await call(unguarded, "/api/verdicts", viewer, {"id": "W1", "answers": {"sts": True}}))[0] == 403
    assert (await call(guarded, "/api/works/W1", "x" * 43, **{ASKED_BY_PEER: "a guess"}))[0] == 401
    assert (await call(guarded, f"/api/summary?access_token={viewer}"))[0] == 401

    with socket.create_connection(("127.0.0.1", guarded.port)) as raw:  # As from a file that Windows saved.
        raw.sendall(f"GET /api/summary HTTP/1.1\r\nAuthorization: Bearer {viewer}\r\r\n\r\n".encode())
        assert b" 400 " in await asyncio.to_thread(raw.recv, 1000)

    await lead(site, "reviewers revoke", "lead")

    async def is_refused():
        return (await call(guarded, "/api/summary", viewer))[0] == 401

    await until(is_refused, "the revocation", 10)
    assert re.findall(rf"{viewer}|worker-1:", guarded.log + unguarded.log) == []

    before_viewers = {
        "name": "r0",
        "adjudicator": False,
        "added": "2026-01-05T00:00:00Z",
        "token_sha256": "0",
    }
    await site.send_to(
        f"{site.prefix}.verdicts.reviewers", {"key": "r0", "value": json.dumps(before_viewers)}
    )
    listed = (await lead(site, "reviewers list", "--format", "jsonl")).lines()
    assert {each["name"]: each["viewer"] for each in listed} == {"lead": True, "r0": False, "r1": False}
