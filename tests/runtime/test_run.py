"""What `run` needs at its start, and what `--once` prints at its end."""

import pytest

from stream_app.topology import VERDICT_TOPICS, Topology
from tests.support.records import SAMPLES, SAMPLES_FILE
from tests.support.verdicts import send_verdicts, verdict


async def test_the_name_tables_are_left_out_after_a_run_of_only_verdicts(site):
    tables = ("ACM SIGPLAN Notices", "Institution")
    first = await site.run_once(SAMPLES_FILE)
    assert [text for text in tables if text not in first.out] == []

    await send_verdicts(site, verdict(next(iter(SAMPLES)), sts=True))
    second = await site.run_once()
    assert "1 verdict: 1 new" in second.out
    assert "Reviewed by people: 1 work" in second.out
    assert [text for text in tables if text in second.out] == []


@pytest.fixture
async def verdict_topics(site):
    """The names of the verdict agent's topics, which the deployment lacks."""
    names = {Topology(site.prefix).name(role) for role in VERDICT_TOPICS}
    await site.run_once(SAMPLES_FILE)
    await site.admin_deletes(*names)
    return names


async def test_run_creates_missing_verdict_topics(site, verdict_topics):
    await site.run_once()
    assert verdict_topics <= site.admin.topics(site.prefix).keys()


async def test_serve_does_without_the_verdict_topics(site, verdict_topics):
    summary = await (await site.start_server().ready()).caught_up()
    assert (summary["works"], summary["verdicts"]) == (len(SAMPLES), None)
    assert verdict_topics.isdisjoint(site.admin.topics(site.prefix))


async def test_policy_apply_does_without_the_verdict_topics(site, verdict_topics):
    assert "No worker is running" in (await site.apply_policy("[rules]\naudit_sample = true")).err
    assert verdict_topics.isdisjoint(site.admin.topics(site.prefix))
