"""Who may look: each kind of server, with each kind of token and Host."""

import asyncio
import json
import re
import socket

import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from stream_app.web.access import Guard
from stream_app.web.pages import dashboard_routes
from stream_app.web.replies import errors_as_json
from stream_app.web.site import Site
from tests.support.monitoring import OPENAPI
from tests.support.records import work
from tests.support.reviewing import call, lead, new_token
from tests.support.waiting import until

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")

PUBLIC = "https://lab.example.org/triage"
LOOPBACK_HOSTS = ["localhost:6066", "127.0.0.1", "[::1]:80", "Triage.localhost"]
OTHER_HOSTS = ["lab.example.org", "10.1.2.3:6066", "metacan.default.svc", "127.0.0.1.example.org", "a b"]
MONITORING = ["/healthz", "/readyz", "/metrics"]
API = [
    (method, route)
    for route, operations in OPENAPI["paths"].items()
    for method in operations
    if route.startswith("/api/")
]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def guarded(serve):
    return await serve(work("W1"), catalog=False, public_url=PUBLIC)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def viewer(guarded):
    return await new_token(guarded.site, "lead", viewer=True)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def reviewer(guarded):
    return await new_token(guarded.site, "r1", adjudicator=True)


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
        guard = Guard(Site(bound, None, public_url, no_auth), None)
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


@pytest.mark.parametrize(("method", "route"), API)
async def test_each_token_opens_only_its_own_routes(guarded, viewer, reviewer, method, route):
    path = route.format(id="W1", name="a1")
    body = {} if method == "post" else None
    is_for_viewers = {"viewer": []} in OPENAPI["paths"][route][method]["security"]
    right, wrong = (viewer, reviewer) if is_for_viewers else (reviewer, viewer)
    found = [(await call(guarded, path, token, body))[0] for token in (right, wrong, None, "x" * 43)]
    assert found[0] not in (401, 403)
    assert found[1:] == [403, 401, 401]


async def test_a_token_in_the_address_is_not_taken(guarded, viewer):
    assert (await guarded.get(f"/api/summary?access_token={viewer}"))[0] == 401


async def test_no_auth_opens_the_dashboard_but_not_the_verdicts(serve, guarded, viewer):
    server = await serve(site=guarded.site, catalog=False, public_url=PUBLIC, no_auth=True)
    assert (await server.get("/api/summary"))[0] == 200
    assert (await call(server, "/api/verdicts", viewer, {"id": "W1", "answers": {"sts": True}}))[0] == 403


async def test_a_revoked_token_is_soon_refused(guarded):
    async def gets(status):
        return (await call(guarded, "/api/summary", token))[0] == status

    token = await new_token(guarded.site, "former", viewer=True)
    await until(lambda: gets(200), "the token", 10)
    await lead(guarded.site, "reviewers revoke", "former")
    await until(lambda: gets(401), "the revocation", 10)


async def test_a_viewer_cannot_be_an_adjudicator(guarded):
    refused = await lead(guarded.site, "reviewers add", "both", "--viewer", "--adjudicator", status=2)
    assert "viewer" in refused.err


async def test_a_public_server_of_a_run_needs_a_link_and_logs_no_token(site):
    worker = site.start_worker("--no-catalog", "--log-level", "debug", "--public-url", PUBLIC)
    await worker.says(f"Live stats at {PUBLIC}/ need a viewer's link")
    await worker.ready()
    link = (await lead(site, "reviewers add", "lead", "--viewer")).out.strip()
    assert re.fullmatch(rf"{PUBLIC}/#[\w-]{{43}}", link)
    token = link.partition("#")[2]
    assert [(await call(worker, "/api/summary", each))[0] for each in (None, token)] == [401, 200]

    with socket.create_connection(("127.0.0.1", worker.port)) as raw:  # As from a file that Windows saved.
        raw.sendall(f"GET /api/summary HTTP/1.1\r\nAuthorization: Bearer {token}\r\r\n\r\n".encode())
        assert b" 400 " in await asyncio.to_thread(raw.recv, 1000)
    await worker.stop()
    assert token not in worker.log


async def test_a_reviewer_who_was_stored_before_there_were_viewers_is_none(guarded, viewer, reviewer):
    site = guarded.site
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
    is_viewer = {each["name"]: each["viewer"] for each in listed}
    assert is_viewer.items() >= {"lead": True, "r0": False, "r1": False}.items()
