"""A sample with a team's own question, from its review to its closing, through the commands."""

import asyncio
import json

import pytest

from stream_app.devkit.synthetic import synthetic_works
from tests.support.guides import exclusion, give_guide
from tests.support.monitoring import documented
from tests.support.reviewing import lead
from tests.support.routed import csv_rows
from tests.support.site import Site, shared_site
from tests.support.verdicts import send_verdicts, verdict

JSONL = ("--format", "jsonl")
OUTPUTS = (("accuracy", "a1"), ("sample show", "a1", *JSONL), ("sample list", "--format", "csv"))


async def printed(site):
    return [each.out for each in await asyncio.gather(*(lead(site, *command) for command in OUTPUTS))]


class ClosedSite:
    """A deployment whose sample `a1` was closed with 28 of 30 works finished. The tests share it."""

    async def set_up(self, site):
        self.site = site
        await site.send(*synthetic_works(60, seed=5))
        self.worker = await site.start_worker("--no-catalog").ready()
        await self.worker.caught_up()
        await give_guide(site)
        await lead(site, "sample draw", "a1", "--size", 30, "--ask", "genre,setting", "--seed", 1)
        made_up = (await lead(site, "generate", 28, "--verdicts-for", "a1", "--slip-rate", 0.1)).lines()
        self.ids = [*dict.fromkeys(each["id"] for each in made_up)]
        careless = [verdict(each, "careless", note="A note.", genre="software") for each in self.ids[:5]]
        await send_verdicts(site, *made_up, *careless, exclusion("careless", why="Too fast."))
        self.reviewers = (await lead(site, "reviewers report", "--sample", "a1", "--format", "csv")).out
        self.open = (await self.worker.get("/api/samples/a1/accuracy"))[1]
        self.closing = await lead(site, "sample close", "a1")
        self.served = await self.replies()
        self.printed = await printed(site)

    async def replies(self):
        paths = ("", "/a1/accuracy", "/a1/accuracy?by=lang", "/a1/works?progress=finished")
        return [(await documented(self.worker, f"/api/samples{path}"))[1] for path in paths]


@pytest.fixture(scope="module")
def closed(broker, tmp_path_factory):
    with shared_site(broker, tmp_path_factory.mktemp("closing")) as site:
        found = ClosedSite()
        asyncio.run(found.set_up(site))
        yield found


def test_the_reviewers_report_has_the_excluded_reviewer(closed):
    careless, adjudicator, first, _ = csv_rows(closed.reviewers)
    assert [*careless][:7] == [
        "reviewer",
        "answers",
        "agreement",
        "overruled",
        "unsure",
        "median_seconds",
        "excluded",
    ]
    assert (careless["answers"], careless["excluded"], careless["why_excluded"]) == ("5", "True", "Too fast.")
    assert int(adjudicator["rulings"]) > 0
    assert first["pairs"] == f"synthetic-r2 {float(first['agreement']):.0%} (28 works)"


def test_closing_keeps_the_figures_and_says_what_is_unfinished(closed):
    assert "unfinished on 2 of its 30 works" in closed.closing.err
    assert "That is final" in closed.closing.err
    report = closed.served[1]
    assert report["rows"] == closed.open["rows"]
    assert {row["label"] for row in report["rows"] if row["question"] == "setting"} == {
        "lab",
        "field_site",
        None,
    }
    assert f"closed unfinished on {report['sample']['closed'][:10]}" in report["method"]
    assert "one reviewer were excluded, on 5 of" in report["method"]


async def test_no_name_or_note_is_stored_and_closing_again_stores_nothing(closed):
    stored = await closed.site.read_topic(f"{closed.site.prefix}.samples")
    assert json.loads(stored[-1].value)["kind"] == "closing"
    for secret in (b"careless", b"synthetic-r1", b"adjudicator", b"A note.", b"Too fast."):
        assert not any(secret in message.value for message in stored)
    assert "closed already" in (await lead(closed.site, "sample close", "a1")).err
    assert await closed.site.read_topic(f"{closed.site.prefix}.samples") == stored


async def test_nothing_that_happens_later_changes_it(closed, tmp_path):
    site = closed.site
    rulings = [verdict(each, "a1", at=None, final=True, genre="dataset") for each in closed.ids]
    await send_verdicts(site, *rulings, exclusion("synthetic-r1"), exclusion("careless", excluded=False))
    reviewers = (await lead(site, "reviewers report", *JSONL)).lines()  # It waits until they count.
    assert [row["reviewer"] for row in reviewers if row["excluded"]] == ["synthetic-r1"]
    assert await closed.replies() == closed.served
    today = await lead(site, "verdicts export", "--sample", "a1")
    assert "a1 is closed, but this goes by today's answers" in today.err
    assert {each["answers"]["genre"]["answer"] for each in today.lines()} == {"dataset"}
    frozen = [json.loads(line) for line in closed.printed[1].splitlines()]
    assert {row["id"] for row in frozen if row["genre_answer"]} == {*closed.ids}
    assert {row["genre_answer"] for row in frozen} > {None, "empirical"}

    # A copy that has lost all but its samples.
    copy = Site(site.address, tmp_path)
    stored = await site.read_topic(f"{site.prefix}.samples")
    copy.admin.create(f"{copy.prefix}.samples", 1)
    await copy.send_to(f"{copy.prefix}.samples", *({"value": each.value} for each in stored))
    await send_verdicts(copy, *rulings)  # No worker resolves them.
    assert await printed(copy) == closed.printed
    copy.admin.delete(*copy.admin.topics(copy.prefix))
