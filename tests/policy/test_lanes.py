"""Lanes on real Kafka: what their topics hold, and what becomes of one that is deleted or misconfigured."""

import asyncio
import json
import re
from collections import Counter
from random import Random

import pytest

from stream_app.devkit.synthetic import synthetic_works
from tests.support import recount
from tests.support.lanes import FIRST, FRENCH, SECOND, assert_lanes_hold, lanes_of, removing, toml_of
from tests.support.records import ACCEPTED, GENRE_DIFFERS, work
from tests.support.waiting import until

ONLY_FRENCH = {"french": FRENCH}


async def harvest(site, works, random):
    """Send new works, revisions and withdrawals, and keep `works` up to date."""
    bodies, messages = list(synthetic_works(150, random.randrange(1000))), []
    for body in bodies:
        work_id = f"W{random.randrange(200)}"
        if work_id in works and random.random() < 0.25:
            del works[work_id]
            messages.append({"key": work_id, "value": None})
        else:
            works[work_id] = body | {"id": work_id}
            messages.append(works[work_id])
    await site.send(*messages)


async def test_lanes_equal_a_recount_through_revisions_withdrawals_and_changes_of_lanes(site):
    works, random = {}, Random(13)
    await harvest(site, works, random)
    worker = await site.start_worker("--no-catalog").ready()
    await worker.caught_up()

    seen = set()
    for lanes in (FIRST, SECOND, {}):
        before, seen = seen, seen | {*lanes}
        await site.apply_policy(toml_of(lanes), *removing(before, lanes))
        await assert_lanes_hold(site, works.values(), lanes, emptied=before - {*lanes})
        await harvest(site, works, random)
        summary = await worker.caught_up()
        feeds = await assert_lanes_hold(site, works.values(), lanes, emptied=seen - {*lanes})
        assert all(summary["lanes"][lane] for lane in lanes)
    await site.assert_holds(works.values())
    departures = {message.header("metacan.moved-to") for message in feeds["years"] if message.value is None}
    assert departures >= {"review", "auto_accept", "withdrawn"}
    assert "warning" not in worker.log
    assert (
        "There is no lane years" in (await site.command("export", "review", "--lane", "years", status=1)).err
    )


async def test_a_lane_is_made_like_the_review_topic_by_the_first_run(site):
    settings = {"cleanup_policy": "compact", "max_message_bytes": 777_777, "delete_retention_ms": 123_456}
    site.admin.create(site.topic("review"), site.partitions, **settings)
    await site.send(french := work("W1", like=GENRE_DIFFERS, lang="fr"), work("W2", like=ACCEPTED, lang="fr"))
    await site.run_once("--policy", site.policy_file(toml_of(ONLY_FRENCH)))
    await assert_lanes_hold(site, [french], ONLY_FRENCH)
    assert site.admin.config(site.topic("review.french")) == site.admin.config(site.topic("review"))


WORKS = list(synthetic_works(150, 2))
SECOND_POLICY = toml_of(SECOND) + "[rules]\nretracted = false"


def ends_of(site):
    topics = site.admin.topics(site.prefix)
    return {name: site.admin.offsets(name, len(each.partitions), "latest") for name, each in topics.items()}


@pytest.fixture(scope="class")
def with_first_lanes(shared_site):
    asyncio.run(shared_site.send(*WORKS))
    asyncio.run(shared_site.run_once("--policy", shared_site.policy_file(toml_of(FIRST))))
    return shared_site


class TestWhatChangesNothing:
    @pytest.fixture
    def site(self, with_first_lanes):
        before = ends_of(with_first_lanes)
        yield with_first_lanes
        assert ends_of(with_first_lanes) == before

    @pytest.mark.parametrize("options", [(), ("--dry-run",), ("--remove-lane", "canda")])
    async def test_a_file_that_lacks_a_lane_is_refused(self, site, options):
        refused = await site.apply_policy(SECOND_POLICY, *options, status=1)
        assert "lacks the deployment's lane canada" in refused.err
        assert "add --remove-lane canada" in refused.err

    async def test_a_lane_that_the_file_has_cannot_be_removed(self, site):
        refused = await site.apply_policy(SECOND_POLICY, "--remove-lane", "french", status=2)
        assert "has the lane french" in refused.err

    async def test_a_dry_run_tells_what_becomes_of_each_lane(self, site):
        printed = (await site.apply_policy(SECOND_POLICY, "--dry-run", "--remove-lane", "canada")).out
        for lane in {*FIRST, *SECOND}:
            found = Counter((lane in lanes_of(each, FIRST), lane in lanes_of(each, SECOND)) for each in WORKS)
            stay, join, leave = found[True, True], found[False, True], found[True, False]
            assert re.search(rf"{lane} +{stay + leave} +{join} +{leave} +{stay + join}", printed), printed
        new = f"{site.topic('review.2020s')}, {site.topic('review.largest')}"
        assert f"It would create and fill {new}." in printed

    async def test_a_dry_run_tells_why_works_would_move(self, site):
        shown = await site.apply_policy("[rules]\ngenre_differs = false", "--dry-run", *removing(FIRST, {}))
        freed = sum(recount.reasons_of(each) == ["genre_differs"] for each in WORKS)
        assert re.search(rf"review +auto_accept +no longer genre_differs +{freed}", shown.out), shown.out


async def test_routing_outlives_a_lane_s_topic_and_apply_fills_it_again(site):
    works = [work(f"W{number}", like=GENRE_DIFFERS, lang="fr") for number in range(8)]
    worker = await site.start_worker(
        "--no-catalog", "--policy", site.policy_file(toml_of(ONLY_FRENCH))
    ).ready()
    await site.send(*works[:5])
    await worker.caught_up()
    await site.admin_deletes(site.topic("review.french"))
    await site.send(*works[5:], {"key": works.pop(0)["id"], "value": None})
    await worker.says("is gone or unusable, so routing goes on without it")
    await worker.caught_up()
    await site.assert_holds(works)
    assert (await site.stats())["missing_from_lanes"] == {"french": 7}
    exported = await site.command("export", "review", "--lane", "french")
    assert len(exported.lines()) == 7
    for text in (worker.log, exported.err, (await site.command("stats")).out):
        assert "policy apply" in text
        assert "anew" not in text

    await site.apply_policy(toml_of(ONLY_FRENCH))
    await assert_lanes_hold(site, works, ONLY_FRENCH)


async def test_a_topic_that_was_made_again_is_not_taken_for_whole_and_stops_no_routing(site):
    lane = site.topic("review.french")
    works = [work(f"W{number}", like=GENRE_DIFFERS, lang="fr") for number in range(3)]
    await site.send(*works[:2])
    await site.run_once("--policy", site.policy_file(toml_of(ONLY_FRENCH)))
    await site.admin_deletes(lane)
    site.admin.create(lane, 1)  # As a broker does for a consumer that asks for it.
    await site.send(works[2])
    assert "Stop any consumer that makes the broker create it" in (await site.run_once()).err
    await site.assert_holds(works)

    await site.admin_deletes(lane)
    site.admin.create(lane, site.partitions, cleanup_policy="compact")
    assert len((await site.command("export", "review", "--lane", "french")).lines()) == 3
    await site.apply_policy(toml_of(ONLY_FRENCH))
    await assert_lanes_hold(site, works, ONLY_FRENCH)


async def test_a_work_too_large_for_its_lane_is_a_dead_letter_until_the_limit_is_raised(site):
    lane = site.topic("review.french")
    site.admin.create(lane, site.partitions, cleanup_policy="compact", max_message_bytes=20_000)
    large = work("W1", like=GENRE_DIFFERS, lang="fr", abstract="long " * 5000)
    await site.send(large)
    await site.run_once("--policy", site.policy_file(toml_of(ONLY_FRENCH)))
    [letter] = (await site.command("export", "dead_letter")).lines()
    assert re.search(r"too_large.*review\.french.*max\.message\.bytes", json.dumps(letter))
    await site.assert_holds([])

    site.admin.alter(lane, max_message_bytes=2**20)
    await until(lambda: site.admin.config(lane)["max.message.bytes"] == str(2**20), "the new limit")
    await site.command("replay")
    await site.run_once()
    await assert_lanes_hold(site, [large], ONLY_FRENCH)


async def test_a_topic_that_would_expire_is_refused_and_the_workers_wait_until_it_is_mended(site):
    lane, french = site.topic("review.french"), work("W1", like=GENRE_DIFFERS, lang="fr")
    worker = await site.start_worker("--no-catalog").ready()
    site.admin.create(lane, site.partitions, cleanup_policy="delete")
    assert "Set cleanup.policy=compact" in (await site.apply_policy(toml_of(ONLY_FRENCH), status=1)).err
    assert (await site.stats())["lanes"] == {}

    site.admin.alter(lane, cleanup_policy="compact")
    await site.send(french)
    await site.apply_policy(toml_of(ONLY_FRENCH))
    site.admin.alter(lane, cleanup_policy="delete")
    await worker.says("Set cleanup.policy=compact")
    await site.send(revised := french | {"year": 1999})
    site.admin.alter(lane, cleanup_policy="compact")
    await worker.caught_up()
    await assert_lanes_hold(site, [revised], ONLY_FRENCH)
