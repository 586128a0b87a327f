"""A sample from the draw to the figures, through the commands and HTTP."""

import asyncio
import json
from collections import Counter

import pytest

from stream_app.devkit.synthetic import synthetic_works
from tests.support import commands, recount
from tests.support.monitoring import documented
from tests.support.records import work
from tests.support.routed import csv_rows
from tests.support.site import Site
from tests.support.verdicts import send_verdicts
from tests.support.waiting import until

RECORDS = {record["id"]: record for record in synthetic_works(300, seed=5)}
PLAN = ("--allocation", "equal", "--ask", "genre,metaresearch", "--seed", 1, "--search", "synthetic")
SHEET = ("export", "all", "--sample", "a1", "--blind", "--format", "csv")


class ReviewedSite:
    """A deployment whose sample `a1` has 60 works, all reviewed. The tests share it."""

    def __init__(self, site):
        self.site = site

    async def call(self, *arguments, **options):
        return await asyncio.to_thread(commands.run, *arguments, *self.site.flags, **options)

    async def rows(self, *arguments):
        return (await self.call(*arguments, "--format", "jsonl")).lines()

    async def set_up(self):
        site = self.site
        await site.send(*RECORDS.values(), work("W1"))
        self.worker = await site.start_worker("--no-catalog").ready()
        await self.worker.caught_up()
        self.server = site.start_server()

        self.dry_run = await self.call("sample", "draw", "a1", "--size", 60, *PLAN, "--dry-run")
        self.topics_after_dry_run = site.admin.topics(site.prefix)
        await self.server.ready()
        self.listed_after_dry_run = await self.server.get("/api/samples")

        await self.call("sample", "draw", "a1", "--size", 60, *PLAN)
        self.drawn = await self.rows("sample", "show", "a1")
        self.ids = [each["id"] for each in self.drawn]
        await send_verdicts(site, *(await self.call("generate", 60, "--verdicts-for", "a1")).lines())
        await until(self._is_finished, "the verdicts")
        self.figures = await self.rows("accuracy", "a1")

    async def _is_finished(self):
        return (await self.server.get("/api/samples"))[1]["rows"][0]["finished"] == 60


@pytest.fixture(scope="module")
def reviewed(broker, tmp_path_factory):
    site = Site(broker.address, tmp_path_factory.mktemp("accuracy") / "data")
    try:
        found = ReviewedSite(site)
        asyncio.run(found.set_up())
        yield found
    finally:
        site.close()
        site.admin.delete(*site.admin.topics(site.prefix))


def lines_of(sheet):
    return csv_rows(sheet.out.removeprefix("\ufeff"))


def test_a_dry_run_prints_the_precision_and_stores_nothing(reviewed):
    assert "50%" in reviewed.dry_run.out
    assert f"{reviewed.site.prefix}.samples" not in reviewed.topics_after_dry_run
    assert reviewed.listed_after_dry_run == (200, {"total": 0, "rows": []})


async def test_a_sample_is_never_replaced(reviewed):
    again = await reviewed.call("sample", "draw", "a1", "--size", 60, status=1)
    assert "already a sample named a1" in again.err


def test_the_strata_are_the_routes_and_the_weights_add_up_to_the_population(reviewed):
    drawn = reviewed.drawn
    assert [each["stratum"] for each in drawn] == [recount.route_of(RECORDS[key]) for key in reviewed.ids]
    in_frame = sum(record["title"].startswith("Synthetic") for record in RECORDS.values())
    assert sum(1 / each["probability"] for each in drawn) == pytest.approx(in_frame)


async def test_a_sample_is_a_filter_of_export_and_tail(reviewed, background):
    await reviewed.call("sample", "draw", "french", "--size", 8, "--lang", "fr")
    drawn = await reviewed.rows("sample", "show", "french")
    exported = await reviewed.rows("export", "all", "--sample", "french")
    assert {each["id"] for each in exported} == {each["id"] for each in drawn}
    tail = background("tail", "review", "--sample", "french", "--from-start", *reviewed.site.flags)
    await tail.says('"triage"', times=sum(each["route"] == "review" for each in drawn))


async def test_a_misspelled_sample_gets_a_suggestion(reviewed):
    assert "Did you mean a1?" in (await reviewed.call("export", "all", "--sample", "a11", status=1)).err


async def test_verdicts_are_generated_only_for_synthetic_works(reviewed):
    await reviewed.call("sample", "draw", "real", "--size", 1, "--search", work()["title"])
    assert "1 of 1 are not" in (await reviewed.call("generate", "--verdicts-for", "real", status=1)).err


async def test_the_report_of_an_unfinished_sample_has_its_cautions(reviewed):
    await reviewed.call("sample", "draw", "larger", "--size", 90, *PLAN)  # One seed, so it has all of a1.
    policy = reviewed.site.policy_file("[audit]\nrate=0.5")
    table = (await reviewed.call("accuracy", "larger", "--by", "lang", "--policy", policy)).out
    for part in (
        "Provisional: 60 of 90",
        "Synthetic:",
        "labels --certify",
        "Your policy",
        "beta distribution",
    ):
        assert part in table


async def test_the_report_of_a_finished_sample_leads_with_the_accepted_works(reviewed):
    assert {(row["provisional"], row["synthetic"]) for row in reviewed.figures} == {(False, True)}
    assert reviewed.figures[0]["works"] == sum(each["route"] == "auto_accept" for each in reviewed.drawn)
    assert (await reviewed.call("accuracy", "a1")).out.startswith("Of the accepted works, an estimated")
    shown = (await reviewed.call("sample", "show", "a1")).out
    assert "\nThe sample is finished.\n" in shown
    assert "\nAuto-accept " in shown


async def test_estimate_counts_the_answers_with_their_weights(reviewed):
    rows = await reviewed.rows("estimate", "a1", "--ask", "genre", "--by", "year", "--bin", 10)
    assert rows[0].keys() == reviewed.figures[0].keys()
    counted = Counter()
    for each in await reviewed.rows("sample", "show", "a1"):
        decade = RECORDS[each["id"]]["year"] // 10 * 10
        counted[f"{decade}-{decade + 9}", each["genre_answer"]] += 1 / each["probability"]
    counts = {(row["name"], row["label"]): row["estimate"] for row in rows if row["measure"] == "count"}
    assert {key: count for key, count in counts.items() if count} == pytest.approx(counted)
    _, served = await documented(reviewed.server, "/api/samples/a1/estimate?ask=genre&by=year&bin=10")
    assert served["rows"] == rows
    flow = served["flow"]
    assert (flow["received"], flow["filtered_out"] + flow["frame"], flow["answered"]) == (301, 301, 60)


async def test_a_sample_for_a_head_is_drawn_and_extended_past_its_own_answers(reviewed):
    plan = ("--for", "about-ca-topic", "--ask", "genre", "--status", "unreviewed", "--seed", 2)
    assert "A plain one" in (await reviewed.call("sample", "draw", "topic", "--size", 20, *plan)).out
    assert "has no answers" in (await reviewed.call("estimate", "topic", status=1)).err
    await send_verdicts(reviewed.site, *(await reviewed.call("generate", "--verdicts-for", "topic")).lines())
    assert "Added 15 works" in (await reviewed.call("sample", "extend", "topic", "--size", 35)).err
    _, served = await reviewed.server.get("/api/samples/topic/estimate")
    assert served["sample"]["questions"] == ["genre", "about_ca_topic"]
    assert (served["flow"]["drawn"], served["flow"]["answered"], served["provisional"]) == (35, 20, True)
    assert "from 20 to 35 works" in served["method"]


async def test_http_gives_the_same_figures_and_names_no_reviewer(reviewed):
    _, report = await documented(reviewed.server, "/api/samples/a1/accuracy")
    assert report["rows"] == reviewed.figures
    assert "synthetic-r1" not in json.dumps(report)


async def test_http_lists_the_same_samples_without_a_catalog(reviewed):
    _, listed = await documented(reviewed.worker, "/api/samples")
    assert listed["rows"] == await reviewed.rows("sample", "list")


async def test_a_download_is_what_the_command_prints(reviewed):
    url = f"http://127.0.0.1:{reviewed.server.port}/api/samples/a1/accuracy?format=csv&by=stratum"
    with await asyncio.to_thread(commands.NO_PROXY.open, url) as download:
        printed = await reviewed.call("accuracy", "a1", "--format", "csv", "--by", "stratum")
        assert csv_rows(download.read().decode()) == csv_rows(printed.out)
    with await asyncio.to_thread(
        commands.NO_PROXY.open, url.replace("stratum", "venue:%22%C3%A9/")
    ) as download:
        assert download.headers.get_filename() == "accuracy-a1-by-venue-%22%C3%A9%2F.csv"


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("samples/a2/accuracy", 404),
        ("samples/a1/accuracy?by=x", 400),
        ("works?sample=a2", 400),
        ("samples/a2/works", 404),
        ("samples/a1/works?stratum=x", 400),
        ("samples/a1/works?progress=x", 400),
        ("samples/a1/works?question=genre&label=review", 400),
        ("samples/a1/works?question=domain&teacher=codex&label=methods&answer=methods", 400),
        ("samples/a1/works?question=metaresearch&teacher=codex&label=true&answer=true", 400),
    ],
)
async def test_http_refuses_an_unknown_sample_or_field(reviewed, path, status):
    assert (await documented(reviewed.server, f"/api/{path}"))[0] == status


async def test_a_blind_sheet_has_the_questions_and_nothing_of_the_routes(reviewed):
    lines = lines_of(await reviewed.call(*SHEET))
    assert [*lines[0].items()][-2:] == [("genre", ""), ("metaresearch", "")]
    assert not any(word in str(lines) for word in ("auto_accept", "insufficient_payload", "_differs"))


async def test_filters_narrow_a_sheet_and_keep_its_order(reviewed):
    french = [key for key in reviewed.ids if RECORDS[key]["lang"] == "fr"]
    filters = ("--lang", "fr", "--status", "agreed", "--status", "adjudicated", "--top", 2)
    assert [line["key"] for line in lines_of(await reviewed.call(*SHEET, *filters))] == french[:2] != []


async def test_later_changes_to_the_works_change_neither_the_figures_nor_the_sheet(reviewed):
    withdrawn, revised, *_ = (key for key in reviewed.ids if RECORDS[key]["lang"] != "fr")
    revision = RECORDS[revised] | {"title": "Revised", "prediction": work()["prediction"]}
    await reviewed.site.send({"key": withdrawn, "value": None}, revision)
    await reviewed.worker.caught_up()

    async def is_withdrawn():
        return (await reviewed.server.get("/api/works?sample=a1"))[1].get("total") == 59

    await until(is_withdrawn, "the server's catalog")
    assert await reviewed.rows("accuracy", "a1") == reviewed.figures
    titles = [(line["key"], line["title"]) for line in lines_of(await reviewed.call(*SHEET))]
    assert titles == [(key, RECORDS[key]["title"]) for key in reviewed.ids]
    _, listed = await documented(reviewed.worker, "/api/samples/a1/works?progress=finished&limit=60")
    assert [(row["id"], row["title"]) for row in listed["rows"]] == titles
    assert "synthetic-r1" not in json.dumps(listed)

    # Each cell's share is in proportion to the weights of the works in its list.
    weights = {each["id"]: 1 / each["probability"] for each in reviewed.drawn}
    cells = [row for row in reviewed.figures if row["measure"] == "confusion"]
    shares = {}
    for cell in cells:
        query = "question={question}&teacher={subject}&label={label}&answer={answer}&limit=60".format(**cell)
        _, listed = await reviewed.worker.get(f"/api/samples/a1/works?{query}")
        shares[query] = sum(weights[row["id"]] for row in listed["rows"]) / cell["estimate"]
    assert len(shares) > 4
    assert [*shares.values()] == pytest.approx([max(shares.values())] * len(cells))
