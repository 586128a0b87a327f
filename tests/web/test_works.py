"""Lists, counts and single works, over HTTP and from the commands that share the server's catalog."""

import asyncio
import contextlib
import fcntl
import json
import os
import shutil
from collections import Counter
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

import pytest
import pytest_asyncio

from stream_app.devkit.synthetic import synthetic_works
from tests.support import commands, recount
from tests.support.lanes import FIRST, lanes_of, toml_of
from tests.support.monitoring import documented
from tests.support.records import BOTH_DIFFER, SAMPLES, encoded, triage_of, work
from tests.support.reviewing import add_reviewer, call, lead
from tests.support.routed import ids_in

pytest_plugins = ["tests.support.server"]
pytestmark = pytest.mark.asyncio(loop_scope="module")

ODD = work(
    "W1", like=BOTH_DIFFER, title="=Santé \x1b[2J and <i>salmon</i>", venue="A, B", lang="fr", doi="10.1/X"
)
WORKS = [ODD, *synthetic_works(450, seed=9)]
IDS = [each["id"] for each in WORKS]
FRENCH = [each for each in WORKS if each["lang"] == "fr"]
IN_LANE = [each["id"] for each in WORKS if "french" in lanes_of(each, FIRST)]
OF_THE_CATALOG = ("/api/works", "/api/works?format=csv", "/api/counts?by=year", f"/api/works/{BOTH_DIFFER}")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def server(serve):
    started = await serve(*WORKS, policy=f"[thresholds]\nnear_threshold = 0.8\n{toml_of(FIRST)}")
    await started.lists(len(WORKS))
    return started


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def without_catalog(serve):
    return await serve(*SAMPLES.values(), catalog=False)


@contextlib.asynccontextmanager
async def catalog_locked(site):
    """Hold the writer's lock, as a command does that is building the catalog. Yields the catalog's file."""
    [file] = site.data_dir.glob("catalog/*/*/*.sqlite")
    lock = os.open(file.parent, os.O_RDONLY)
    try:
        await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
        yield file
    finally:
        os.close(lock)


@pytest.mark.parametrize(
    ("parameters", "total", "ids"),
    [
        ({"sort": "id", "limit": 1000}, len(IDS), IDS),
        ({"sort": "id", "order": "desc", "offset": 2, "limit": 2}, len(IDS), IDS[-3:-5:-1]),
        ({"offset": 10**9}, len(IDS), []),
        ({"venue": "a, b"}, 1, ["W1"]),
        ({"q": "SALMON sante", "venue": ["A, B", "C"]}, 1, ["W1"]),
        ({"venue": "研" * 1000}, 0, []),
        ({"venue": "A"}, 0, []),
        ({"q": '" OR *'}, 0, []),
        ({"lane": "french", "sort": "id", "q": ""}, len(IN_LANE), IN_LANE),
    ],
)
async def test_lists_are_filtered_sorted_and_paged(server, parameters, total, ids):
    status, page = await documented(server, f"/api/works?{urlencode(parameters, doseq=True)}")
    assert status == 200, page
    assert (page["total"], [row["id"] for row in page["rows"]]) == (total, ids)


async def test_the_highest_priority_comes_first(server):
    _, page = await server.get("/api/works?route=review&limit=1000")
    priorities = [row["priority"] for row in page["rows"]]
    assert priorities == sorted(priorities, reverse=True) != []


@pytest.mark.parametrize("limit", [1000, 1001], ids=["at once", "streamed"])
async def test_counts_are_the_recount(server, limit):
    _, page = await documented(server, f"/api/counts?by=institution&lang=fr&limit={limit}")
    assert {row["name"]: row for row in page["rows"]} == recount.table("institutions", FRENCH)
    assert (page["total"], page["works"]) == (len(page["rows"]), len(FRENCH))


async def test_the_route_and_the_command_count_the_same_years(server):
    _, years = await documented(server, "/api/counts?by=year&lang=fr&sort=name")
    expected = Counter(str(each["year"]) for each in FRENCH)
    assert [(row["name"], row["works"]) for row in years["rows"]] == sorted(expected.items())
    options = ("--by", "year", "--lang", "fr", "--sort", "name", "--format", "jsonl")
    assert (await server.site.command("stats", *options)).lines() == years["rows"]


async def test_the_command_counts_within_filters_and_names_a_value_that_no_work_has(server):
    filters = ("--search", "salmon SANTE", "--venue", "a, b", "--venue", "C")
    shown = await server.site.command("stats", "--by", "language", *filters)
    assert "1 work within the filters" in shown.out
    [row] = [line for line in shown.out.splitlines() if line.startswith("fr")]
    assert row.split()[:3] == ["fr", "1", "1"]
    assert "No work has the venue “C”." in shown.err


async def test_a_download_is_the_whole_export(server):
    exported = await server.site.command("export", "all", "--year", "2010-", "--top", 1000, "--format", "csv")
    response = await server.client.get("/api/works?year=2010-&format=csv&limit=1")
    assert (await response.read()).decode() == exported.out
    assert response.headers["Transfer-Encoding"] == "chunked"
    assert response.headers["Content-Disposition"] == 'attachment; filename="works.csv"'


@pytest.mark.parametrize("form", ["ris", "jsonl"])
async def test_every_format_downloads_the_same_works(server, form):
    ids = ids_in(await server.text("/api/works?year=2010-&format=csv"), "csv")
    assert len(ids) > 200
    assert ids_in(await server.text(f"/api/works?year=2010-&format={form}"), form) == ids


@pytest.mark.parametrize(
    "reference",
    ["W1", "https://openalex.org/w1", *map(quote, ["https://doi.org/10.1/x", "“W1”.", "<10.1/x>\u200b"])],
)
async def test_a_work_is_found_by_its_id_or_its_doi(server, reference):
    _, details = await documented(server, f"/api/works/{reference}")
    assert (details["id"], details["lanes"]) == ("W1", lanes_of(ODD, FIRST))
    assert details["labels"][2] == {
        "question": "genre",
        **{teacher: ODD["prediction"][f"genre_{teacher}"] for teacher in ("codex", "gemma")},
    }


@pytest.mark.parametrize("reference", ["", "A1", "W1/x"])
async def test_what_is_neither_an_id_nor_a_doi_is_a_400(server, reference):
    assert (await documented(server, f"/api/works/{reference}"))[0] == 400


async def test_an_unknown_work_is_said_to_be_so(server):
    assert await documented(server, "/api/works/W2") == (404, {"error": "W2 is unknown."})
    assert (await server.site.command("show", "W2", status=1)).err.endswith("W2 is unknown.\n")


async def test_show_prints_what_the_route_gives(server):
    _, details = await server.get("/api/works/W1")
    as_json = await server.site.command("show", "doi:10.1/X", "--format", "jsonl")
    assert as_json.lines() == [details | {"verdicts": []}]


async def test_show_explains_a_work_as_triage_does(server):
    _, details = await server.get("/api/works/W1")
    triage = ("triage", "-", "--explain", "--policy", server.site.data_dir / "policy.toml")
    explained, shown = await asyncio.gather(
        asyncio.to_thread(commands.run, *triage, stdin=encoded(ODD)),
        server.site.command("show", "openalex.org/w1/"),
    )
    sentences = [line.strip(" -").split(": ", 1)[-1] for line in explained.out.strip().splitlines()[1:]]
    assert len(sentences) == 3
    assert [sentence for sentence in sentences if sentence not in shown.out] == []
    assert f"review since {details['since'][:10]}" in shown.out
    assert "\x1b" not in shown.out


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("works?reason=genre_differ", "reason: 'genre_differ' is not a reason. Did you mean genre_differs?"),
        ("works?lane=frnech", "lane: There is no lane frnech. Did you mean french?"),
        ("works?since=yesterday", "since: should be like 2027-01-12"),
        (f"works?q={'a' * 1001}", "q: has 1,001 characters"),
        ("works?limit=1001", "limit: "),
        ("works?sort=works", "sort: should be one of priority"),
        ("works?format=xml", "format: "),
        ("works?include=/etc/passwd", "'include' is not a parameter"),
        ("counts", "by: "),
        ("counts?by=yaer", "by: 'yaer' is not a field to count by. Did you mean year?"),
    ],
    ids=lambda text: text[:24],
)
async def test_a_bad_parameter_is_named(server, query, error):
    status, body = await documented(server, f"/api/{query}")
    assert (status, body["error"][: len(error)]) == (400, error)


async def test_revisions_withdrawals_and_new_works_show(serve):
    server = await serve(work("W1"), work("W2"), work("W3"))
    await server.lists(3)
    before = datetime.now(UTC)
    revised = work("W1", like=BOTH_DIFFER)
    await server.site.send(revised, {"key": "W2", "value": None}, work("W5"))
    await server.site.run_once()

    _, found = await documented(server, "/api/works/W1")
    expected = {name: triage_of(revised)[name] for name in ("route", "reasons", "priority")}
    assert found.items() >= (expected | {"id": "W1", "revision": 2, "lanes": []}).items()
    assert await documented(server, "/api/works/W2") == (404, {"error": "W2 was withdrawn."})
    _, recent = await server.get(f"/api/works?{urlencode({'since': before.isoformat()})}")
    assert {row["id"] for row in recent["rows"]} == {"W1", "W5"}


@pytest.mark.parametrize("path", OF_THE_CATALOG)
async def test_with_no_catalog_its_routes_name_the_option(without_catalog, path):
    status, body = await documented(without_catalog, path)
    assert (status, "--no-catalog" in body["error"]) == (503, True)
    assert not (without_catalog.site.data_dir / "catalog").exists()


async def test_a_catalog_that_is_deleted_is_built_again(serve):
    server = await serve(*SAMPLES.values())
    await server.lists(len(SAMPLES))
    shutil.rmtree(server.site.data_dir / "catalog")
    await server.lists(len(SAMPLES))
    assert json.loads((await server.text("/api/works?format=jsonl")).split("\n")[0])["id"] == BOTH_DIFFER


async def test_the_other_routes_answer_while_the_catalog_is_being_built(serve):
    site = (await serve(*SAMPLES.values(), catalog=False)).site
    await lead(site, "sample draw", "a1", "--size", 5)
    token = await add_reviewer(site, "r1")
    async with catalog_locked(site) as file:
        file.unlink()
        server = await serve(site=site)
        building = {"error": "The catalog is being built: 0%.", "progress": 0}
        for path in OF_THE_CATALOG:
            assert await documented(server, path) == (503, building)
        assert (await server.caught_up())["works"] == len(SAMPLES)
        for path in ("/api/samples", "/api/samples/a1/accuracy"):
            assert (await documented(server, path))[0] == 200
        status, offered = await call(server, "/api/review/next", token, {"task": "sample/a1"})
        assert status == 200
        assert [bool(each["work"]["title"]) for each in offered["works"]] == [True] * 3
    await server.lists(len(SAMPLES))


async def test_a_catalog_that_is_behind_gives_lists_with_their_age_and_refuses_the_rest(serve):
    server = await serve(*SAMPLES.values())
    await server.lists(len(SAMPLES))
    async with catalog_locked(server.site):
        await server.site.send_to(server.site.topic("review"), {"key": BOTH_DIFFER})
        paths = ("/api/works?format=csv", f"/api/works/{BOTH_DIFFER}")
        for status, body in await asyncio.gather(*map(server.get, paths)):
            assert (status, "has not caught up" in body["error"]) == (503, True)
        assert (await server.get("/api/works"))[1]["age_seconds"] > 5
