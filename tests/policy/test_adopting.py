"""A policy that was lost, or that has not reached every work."""

from stream_app.policy.model import Policy, Rules
from stream_app.policy.topic import PolicyTopic
from stream_app.runtime.worker import running_worker
from stream_app.stats.reader import changelog_reader, until_drained
from tests.policy.test_apply import decided, deployment_of, routed, saved
from tests.support.records import GENRE_DIFFERS, work
from tests.support.reviewing import lead

MINE = Policy(rules=Rules(genre_differs=False))
WORKS = [work(f"W{number}", like=GENRE_DIFFERS, lang="fr") for number in range(1, 7)]


async def test_no_other_policy_takes_the_place_of_a_lost_one_unasked(site, tmp_path):
    site.partitions = 1
    await site.send(*WORKS)
    await site.run_once("--policy", saved(MINE, tmp_path))
    await site.command("backup", backup := tmp_path / "backup")
    await site.admin_deletes(f"{site.prefix}.policy")

    for options in ((), ("--policy", "default")):
        refused = await site.run_once(*options, status=1)
        assert f"has lost the policy. Its works were routed by {MINE.id}." in refused.err
    shown = await lead(site, "policy show", status=1)
    assert (shown.out, "has lost the policy" in shown.err) == ("", True)
    assert "is stored again" in (await site.run_once("--policy", backup)).err

    await site.admin_deletes(f"{site.prefix}.policy")
    await site.send(waiting := work("W7"))
    await site.apply_policy("[rules]\ngenre_differs = true")
    assert await routed(site) == decided([*WORKS, waiting], Policy())


async def test_an_interrupted_change_shows_and_the_next_run_finishes_it(site):
    site.partitions = 1
    await site.send(*WORKS)
    await site.run_once()
    async with deployment_of(site) as deployment:
        await PolicyTopic(deployment).change_to(MINE)  # The first step of `policy apply`.

    unfinished = "`policy apply` has not finished"
    assert unfinished in (await lead(site, "sample draw", "a1", "--size", 4, status=1)).err
    assert unfinished in (await site.command("export", "all")).err
    assert unfinished in (await site.command("stats")).err
    assert unfinished in (await lead(site, "policy show")).err
    server = await site.start_server().ready()
    assert (await server.get("/api/summary"))[1]["policy_is_unfinished"]

    assert "Sent through again: 6" in (await site.run_once()).err
    assert await routed(site) == decided(WORKS, MINE)
    await lead(site, "sample draw", "a1", "--size", 4)


async def test_a_change_that_was_stored_without_its_rerouting_message_is_finished_too(site):
    site.partitions = 1
    await site.send(*WORKS)
    await site.run_once()
    await site.send_to(f"{site.prefix}.policy", {"key": "applied", "value": MINE.model_dump_json()})
    await site.send(later := work("W7"))
    async with (
        deployment_of(site) as deployment,
        running_worker(deployment, PolicyTopic(deployment), site.data_dir),
        changelog_reader(deployment) as totals,
    ):
        await until_drained(totals, lambda: None)
    refused = await lead(site, "sample draw", "a1", "--size", 7, status=1)
    assert f"routed by {' and '.join(sorted([MINE.id, Policy().id]))}" in refused.err

    await site.start_worker().says("Sent through again: 6")
    assert await routed(site) == decided([*WORKS, later], MINE)
