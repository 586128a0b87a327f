"""Today's code opens the works that release 0.1.0 stored, and carries on with them exactly."""

import json
from collections import Counter
from typing import NamedTuple

import pytest
import pytest_asyncio

from tests.releases import outputs
from tests.releases.commit_6bf5b3d import names
from tests.releases.harvesting import harvest_again
from tests.releases.loading import Fixture
from tests.releases.recounting import assert_routes_hold, assert_stats_equal_a_recount
from tests.releases.state_folders import RECORD_AGENT
from tests.support import recount
from tests.support.lanes import Lane, assert_lanes_hold, toml_of
from tests.support.records import GENRE_DIFFERS, encoded, work
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
class_fixture = pytest_asyncio.fixture(scope="class", loop_scope="module")

STORED = Fixture(names.FIXTURE, names.PREFIX)
WORK_PATHS = [path for path in STORED.served if path.startswith("/api/works/")]
EXPORTED = {
    record["id"]: outputs.without_triage(record)
    for route in recount.ROUTES
    for record in STORED.printed[f"export-{route}.jsonl"]
}
STILL_IN_TRANSIT = [work_id for work_id in names.IN_TRANSIT if work_id not in EXPORTED]
UNREAD_NEW = [*STILL_IN_TRANSIT, names.REPLAYED, names.UNREAD_NEW]
LANES = {
    "all": Lane("min_priority = 0", lambda work: True),
    "genre": Lane("reason = 'genre_differs'", lambda work: "genre_differs" in recount.reasons_of(work)),
}


class Effect(NamedTuple):
    """What some input led to."""

    routed: Counter
    """Each routed message as id, revision, route, and for a tombstone where the work went."""
    outcomes: dict
    """The input messages by what became of them."""


class Deployment:
    """The loaded deployment with its worker, and the works that the test expects it to hold."""

    def __init__(self, site, worker):
        self.site = site
        self.worker = worker
        self.works = dict(EXPORTED)
        self.revisions = {}
        """The latest revision of each work that was ever routed, and its route."""
        self._seen = {
            (route, message.partition, message.offset)
            for route in recount.ROUTES
            for message in STORED.topics[site.topic(route)].messages
        }
        self._outcomes = _outcomes_in(STORED.served)

    def expect(self, *records):
        self.works |= {record["id"]: record for record in records}

    async def effect(self):
        """Wait for the worker, and return what it has done since the last call.

        The first outcomes are counted from the totals that the release served once it had read everything.
        """
        await self.worker.caught_up()
        routed = Counter()
        for route, messages in (await self.site.read(*recount.ROUTES)).items():
            for message in messages:
                work_id = message.key.decode()
                revision = int(message.header("metacan.revision"))
                if message.value:
                    self.revisions[work_id] = max(self.revisions.get(work_id, (0, "")), (revision, route))
                place = (route, message.partition, message.offset)
                if place not in self._seen:
                    self._seen.add(place)
                    routed[work_id, revision, route, message.header("metacan.moved-to")] += 1

        before = self._outcomes
        self._outcomes = _outcomes_in(await outputs.served(self.worker))
        changed = {name: count - before[name] for name, count in self._outcomes.items()}
        return Effect(routed, {name: count for name, count in changed.items() if count})

    async def read_what_was_left(self):
        self.expect(*(json.loads(last_sent(each).value) for each in (*UNREAD_NEW, names.UNREAD_REVISED)))
        return await self.effect()


def last_sent(work_id):
    """The newest message about the work that the fixture's input topic holds."""
    about_it = [
        message
        for message in STORED.topics[f"{names.PREFIX}.works"].messages
        if (message.key or b"").endswith(work_id.encode())
        or (message.value or b"").startswith(b'{"id":"%b"' % work_id.encode())
    ]
    return max(about_it, key=lambda message: message.timestamp)


def next_to_the_last(work_id, record, *, later_by, same_partition=False):
    """A message whose timestamp is this many milliseconds after that of the work's last message."""
    last = last_sent(work_id)
    return {
        "key": work_id,
        "value": record and encoded(record),
        "partition": last.partition if same_partition else (last.partition + 1) % 3,
        "timestamp": last.timestamp + later_by,
    }


def _outcomes_in(served):
    series = "metacan_deployment_messages_total "
    metrics = served["/metrics"].items()
    return Counter({name.removeprefix(series): count for name, count in metrics if name.startswith(series)})


class TestWithNoWorker:
    @class_fixture
    @classmethod
    async def printed(cls, broker, tmp_path_factory):
        async with STORED.loaded(broker, tmp_path_factory.mktemp("data")) as site:
            return await outputs.printed(site, names.COMMANDS)

    @pytest.mark.parametrize("name", sorted(STORED.printed))
    async def test_a_command_prints_what_the_release_printed(self, printed, name):
        STORED.assert_printed(name, printed[name])


class TestAWorkerCarriesOn:
    """With no state folder, with the one that the release left, and with one that is behind the changelogs.

    Each fixture takes the deployment one step further than the fixture that it asks for.
    """

    @pytest_asyncio.fixture(scope="class", loop_scope="module", params=[None, "state", "older-state"])
    @classmethod
    async def deployment(cls, request, broker, tmp_path_factory):
        folders = {RECORD_AGENT: request.param} if request.param else {}
        async with STORED.loaded(broker, tmp_path_factory.mktemp("data"), folders) as site:
            await site.set_limit("review", 100_000)  # For the replay. Nothing that is unread depends on it.
            yield Deployment(site, await site.start_worker().ready(site.partitions))

    @class_fixture
    @classmethod
    async def resumed(cls, deployment):
        return await deployment.read_what_was_left()

    @class_fixture
    @classmethod
    async def served(cls, deployment, resumed):
        async def lists_every_work():
            status, listed = await deployment.worker.get("/api/works")
            return status == 200 and listed["total"] == len(deployment.works)

        await until(lists_every_work, "the catalog")
        return await outputs.served(deployment.worker, WORK_PATHS)

    @class_fixture
    @classmethod
    async def harvested(cls, deployment, served):
        """It leaves alone the works that have a name, whose revisions the later steps count."""
        works = [record for work_id, record in EXPORTED.items() if work_id.startswith("W91")]
        harvested = await harvest_again(deployment.site, deployment.worker, works)
        await deployment.effect()
        return harvested

    @class_fixture
    @classmethod
    async def revised(cls, deployment, harvested):
        works = deployment.works
        stayed = works[names.STAYED] | {"venue": "Synthetic Annals", "cited_by": 5}
        moved_back = works[names.MOVED] | {"is_retracted": False}
        new = work("W200", like=GENRE_DIFFERS)  # The applied policy accepts it, and the default would not.
        await deployment.site.send(
            next_to_the_last(names.OUTDATED, works[names.OUTDATED], later_by=1),
            *(
                next_to_the_last(work_id, work(work_id), later_by=-1)
                for work_id in (names.RESENT, names.WITHDRAWN, names.NEVER_SEEN)
            ),
            # On one partition, the offset decides.
            next_to_the_last(names.STAYED, stayed, later_by=-1, same_partition=True),
            next_to_the_last(names.MOVED, moved_back, later_by=1),
            next_to_the_last(names.RETURNED, None, later_by=1),
            new,
        )
        deployment.expect(stayed, moved_back, new)
        del works[names.RETURNED]
        return await deployment.effect()

    @class_fixture
    @classmethod
    async def brought_back(cls, deployment, revised):
        await deployment.site.send(next_to_the_last(names.WITHDRAWN, work(names.WITHDRAWN), later_by=1))
        deployment.expect(work(names.WITHDRAWN))
        return await deployment.effect()

    @class_fixture
    @classmethod
    async def replayed(cls, deployment, brought_back):
        lines = (await deployment.site.command("replay")).out.splitlines()
        deployment.expect(json.loads(last_sent(names.TOO_LARGE).value))
        return [line.split("\t")[0] for line in lines], await deployment.effect()

    @class_fixture
    @classmethod
    async def rerouted(cls, deployment, replayed):
        """Each work's revision and route before a new policy, and that policy's effect."""
        before = dict(deployment.revisions)
        await deployment.site.apply_policy("[weights]\nretracted = 0.4\n")  # It has the recount's rules.
        return before, await deployment.effect()

    async def test_what_was_unread_or_in_transit_is_routed_once(self, resumed):
        assert STILL_IN_TRANSIT
        assert resumed.routed == Counter(
            [
                *((work_id, 1, "auto_accept", None) for work_id in UNREAD_NEW),
                (names.UNREAD_REVISED, 2, "review", None),
                (names.UNREAD_REVISED, 2, "auto_accept", "review"),
            ]
        )

    async def test_it_then_serves_what_the_release_s_worker_served(self, served):
        """Look-ups now come from the catalog, which lacks a work that was withdrawn before it ever came."""
        unknown = outputs.reply(404, {"error": f"{names.NEVER_SEEN} is unknown."})
        expected = STORED.served | {f"/api/works/{names.NEVER_SEEN}": unknown}
        assert outputs.without_additions(served, expected) == expected

    async def test_an_export_s_row_leaves_an_old_work_its_retraction(self, harvested):
        notices = {work_id: record["retraction"] for work_id, record in harvested.before.items()}
        assert any(notices.values())
        assert {work_id: harvested.after[work_id].get("retraction") for work_id in notices} == notices

    async def test_of_an_old_work_only_a_changed_vote_is_news(self, harvested):
        harvested.assert_only_the_changed_vote_is_news()

    async def test_the_old_model_versions_give_no_flag(self, harvested):
        harvested.assert_only_the_new_model_is_flagged()

    async def test_the_old_ledger_decides_which_version_is_newer(self, revised):
        assert revised.routed == Counter(
            [
                (names.STAYED, 4, "auto_accept", None),
                (names.MOVED, 4, "auto_accept", None),
                (names.MOVED, 4, "review", "auto_accept"),
                (names.RETURNED, 5, "auto_accept", "withdrawn"),
                ("W200", 1, "auto_accept", None),
            ]
        )
        assert revised.outcomes == {"known": 1, "stale": 3, "revised": 2, "withdrawn": 1, "new": 1}

    async def test_a_withdrawn_work_comes_back_with_its_next_revision(self, brought_back):
        assert brought_back == Effect(Counter([(names.WITHDRAWN, 4, "auto_accept", None)]), {"new": 1})

    async def test_an_old_dead_letter_with_no_value_is_replayed_from_the_input(self, replayed):
        listed, effect = replayed
        assert listed == [names.TOO_LARGE]
        assert effect == Effect(Counter([(names.TOO_LARGE, 1, "review", None)]), {"new": 1})

    async def test_a_new_policy_routes_every_work_once_more(self, deployment, rerouted):
        before, effect = rerouted
        expected = Counter()
        for work_id, record in deployment.works.items():
            revision, old_route = before[work_id]
            route = recount.route_of(record)
            expected[work_id, revision + 1, route, None] += 1
            if route != old_route:
                expected[work_id, revision + 1, old_route, route] += 1
        assert expected[GENRE_DIFFERS, 3, "auto_accept", "review"]
        assert effect == Effect(expected, {"rerouted": len(deployment.works)})

    async def test_the_routes_end_with_the_expected_records(self, deployment, rerouted):
        await assert_routes_hold(deployment.site, deployment.works.values())

    async def test_the_stats_end_equal_to_a_recount(self, deployment, rerouted):
        """So the new policy took back all that each old ledger row had added to them."""
        await assert_stats_equal_a_recount(deployment.worker, [*deployment.works.values()])


class TestAPolicyWithLanes:
    @class_fixture
    @classmethod
    async def site(cls, broker, tmp_path_factory):
        async with STORED.loaded(broker, tmp_path_factory.mktemp("data")) as site:
            yield site

    @class_fixture
    @classmethod
    async def first_run(cls, site):
        return await site.command("run", "--once", "--web-port", 0)

    @class_fixture
    @classmethod
    async def deployment(cls, site, first_run):
        deployment = Deployment(site, await site.start_worker().ready(site.partitions))
        await deployment.read_what_was_left()
        await site.apply_policy(toml_of(LANES))
        await deployment.worker.caught_up()
        return deployment

    async def test_the_run_that_migrates_does_not_list_the_old_works_as_its_own(self, first_run):
        assert "Migrating partition" in first_run.err
        assert names.STAYED not in first_run.out

    async def test_the_old_works_fill_the_lanes(self, deployment):
        await assert_lanes_hold(deployment.site, deployment.works.values(), LANES)

    async def test_the_routes_and_the_stats_equal_a_recount(self, deployment):
        await assert_routes_hold(deployment.site, deployment.works.values())
        await assert_stats_equal_a_recount(deployment.worker, [*deployment.works.values()])

    async def test_an_old_work_has_a_time_only_once_it_has_moved(self, deployment):
        stayed = {record["id"].encode() for record in STORED.printed["export-review.jsonl"]}
        lane = await deployment.site.read_topic(deployment.site.topic("review.all"))
        has_time = {message.key: bool(message.header("metacan.since")) for message in lane}
        assert has_time == {key: key not in stayed for key in has_time}
        assert {*has_time.values()} == {True, False}
