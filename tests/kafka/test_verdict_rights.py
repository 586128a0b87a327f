"""Commands that need every verdict to count, with no worker running."""

import asyncio
import itertools

import pytest

from tests.kafka.roles import READING, guarded_deployment
from tests.support.guides import exclusion
from tests.support.records import encoded, work
from tests.support.verdicts import send_verdicts, verdict

FIGURES = ("accuracy", "a", "--format", "jsonl")
REVIEWERS = (f"r{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def stopped(managed, tmp_path_factory):
    """A deployment with a sample of one work."""

    async def set_up(guarded):
        await guarded.site.send(work("W1"))
        await guarded.site.run_once()
        await guarded.call("lead", "sample draw", "a", "--size", 1, "--ask", "sts", "--reviewers", 1)

    with guarded_deployment(managed, tmp_path_factory.mktemp("stopped")) as guarded:
        asyncio.run(set_up(guarded))
        yield guarded


def new_verdict():
    return verdict("W1", next(REVIEWERS), sts=True)


def on_topics(guarded, names, operations):
    return [("topic", guarded.site.prefix + name, "prefixed", each) for name in names for each in operations]


def provisional(result):
    return {row["provisional"] for row in result.lines()}


async def test_a_client_fails_while_verdicts_are_waiting(stopped):
    await send_verdicts(stopped.site, new_verdict())
    assert "do not count yet" in (await stopped.call("client", *FIGURES, status=1)).err


async def test_a_lead_resolves_the_waiting_verdicts_for_everyone(stopped):
    await send_verdicts(stopped.site, new_verdict())
    assert provisional(await stopped.call("lead", *FIGURES)) == {False}
    assert provisional(await stopped.call("client", *FIGURES)) == {False}


async def test_a_reader_who_cannot_tell_whether_any_are_waiting_gets_provisional_figures(stopped):
    await send_verdicts(stopped.site, new_verdict())
    await stopped.call("lead", *FIGURES)  # Nothing else makes the figures provisional now.
    await stopped.grant("analyst", on_topics(stopped, [".works.", ".samples"], READING))
    result = await stopped.call("analyst", *FIGURES)
    assert (provisional(result), "lack the rights" in result.err) == ({True}, True)


async def test_an_import_that_cannot_tell_if_its_answers_count_keeps_them_and_says_so(stopped, tmp_path):
    file = tmp_path / "answers.jsonl"
    file.write_bytes(encoded(new_verdict()))
    await stopped.grant("importer", on_topics(stopped, [".verdicts"], [*READING, "write"]))
    said = (await stopped.call("importer", "verdicts import", file)).err
    assert ("Sent 1 verdict" in said, "lack the rights" in said, "counts now" in said) == (True, True, False)
    assert "1 already known" in (await stopped.call("lead", "verdicts import", file)).err


async def test_a_client_learns_of_an_exclusion_and_gets_all_of_a_sample_that_a_lead_has_closed(stopped):
    await stopped.site.send(work("W2"))
    await send_verdicts(stopped.site, verdict("W1", "x", sts=False), exclusion("x"))
    await send_verdicts(
        stopped.site, *(verdict(each, who, sts=True) for each in ("W1", "W2") for who in "yz")
    )
    await stopped.site.run_once()
    await stopped.call("lead", "sample draw", "b", "--size", 2, "--ask", "sts")

    async def report():
        return " ".join((await stopped.call("client", "accuracy", "b")).out.split())

    assert "at least one reviewer were excluded in this review" in await report()
    assert "stays open" in (await stopped.call("client", "sample close", "b", status=1)).err
    await stopped.call("lead", "sample close", "b")
    await send_verdicts(stopped.site, new_verdict())  # It waits, which no longer matters.
    assert "one reviewer were excluded, on 1 of the sample's works" in await report()


async def test_labels_are_refused_to_a_reader_who_may_not_see_people_s_answers(stopped):
    routes = [".works.review", ".works.auto-accept", ".works.insufficient-payload"]
    rights = [("topic", stopped.site.prefix + name, "literal", each) for name in routes for each in READING]
    await stopped.grant("outsider", rights)
    refused = await stopped.call("outsider", "labels", status=1)
    assert (refused.out, "The review status is unknown" in refused.err) == ("", True)
