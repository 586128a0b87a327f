"""Today's code opens a reviewed deployment that commit b068194 stored, and the backup that it wrote."""

import json
import signal
from collections import Counter
from datetime import UTC, datetime

import pytest
import pytest_asyncio

from tests.faults.harness import sabotaged
from tests.releases import outputs
from tests.releases.commit_b068194 import names
from tests.releases.commit_b068194.names import synthetic_verdict
from tests.releases.harvesting import harvest_again
from tests.releases.loading import Fixture
from tests.releases.recounting import assert_routes_hold, assert_stats_equal_a_recount
from tests.releases.release_site import ReleaseSite
from tests.releases.state_folders import RECORD_AGENT, VERDICT_AGENT
from tests.support import recount
from tests.support.clients import current
from tests.support.lanes import assert_lanes_hold
from tests.support.records import GENRE_DIFFERS, work
from tests.support.reviewing import call, lead
from tests.support.verdicts import resolutions_in, resolutions_of, send_verdicts
from tests.support.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
class_fixture = pytest_asyncio.fixture(scope="class", loop_scope="module")

STORED = Fixture(names.FIXTURE, names.PREFIX)
TOKENS = json.loads(names.TOKENS.read_bytes())

# What a restore does not keep: the works' history, the messages' places in Kafka, and the reviewers' links.
HISTORY = {"revision", "since", "previous_route"}
NOT_RESTORED = {
    "works.jsonl": HISTORY,
    "adjudicated-work.jsonl": HISTORY,
    "merged-work.jsonl": HISTORY,
    "resolutions.jsonl": HISTORY,
    "refused-verdicts.jsonl": {"topic", "partition", "offset"},
    "reviewers.jsonl": {"revoked"},
}
# These come in the order of their topics, which changes with the number of partitions.
IN_TOPIC_ORDER = ("works.jsonl", "works.csv", "works.ris", "lane-genre.csv", "lane-recent.csv")


def stored_messages(topic):
    return STORED.topics[f"{names.PREFIX}.{topic}"].messages


def stored_works():
    """The current records by id, from the input topic."""
    return {key.decode(): json.loads(each.value) for key, each in current(stored_messages("works")).items()}


def stored_verdicts():
    """The valid verdicts. One with no time gets that of its message."""
    verdicts = [
        {"time": datetime.fromtimestamp(message.timestamp / 1000, UTC).isoformat()}
        | json.loads(message.value)
        for message in stored_messages("verdicts")
    ]
    return [verdict for verdict in verdicts if verdict["id"] != names.REFUSED]


def without(members, data):
    """The same data, but no object in it has any of these members."""
    if isinstance(data, dict):
        return {name: without(members, value) for name, value in data.items() if name not in members}
    return [without(members, each) for each in data] if isinstance(data, list) else data


async def assert_resolutions_equal_a_recount(site, verdicts):
    found = resolutions_in(await site.read_topic(site.topic("reviewed")))
    assert without({"synthetic"}, found) == resolutions_of(verdicts)


class TestAsItWasStored:
    """These tests only read. The commands run before any worker of today has."""

    @class_fixture
    @classmethod
    async def site(cls, broker, tmp_path_factory):
        async with STORED.loaded(broker, tmp_path_factory.mktemp("data")) as site:
            yield site

    @class_fixture
    @classmethod
    async def printed(cls, site):
        return await outputs.printed(site, names.COMMANDS)

    @class_fixture
    @classmethod
    async def worker(cls, site, printed):
        worker = await site.start_worker().ready(site.partitions)
        await worker.caught_up()
        await outputs.until_tasks_are_ready(worker, TOKENS[names.REVIEWER])
        return worker

    @class_fixture
    @classmethod
    async def served(cls, worker):
        return await outputs.served(worker, names.SAMPLE_PATHS)

    @pytest.mark.parametrize("name", sorted(STORED.printed))
    async def test_a_command_prints_what_the_commit_printed(self, printed, name):
        STORED.assert_printed(name, printed[name])

    @pytest.mark.parametrize("path", [*outputs.STATS_PATHS, *names.SAMPLE_PATHS, "/metrics"])
    async def test_a_route_serves_what_the_commit_served(self, served, path):
        assert outputs.without_additions(served[path], STORED.served[path]) == STORED.served[path]

    @pytest.mark.parametrize("path", names.REVIEW_PATHS)
    async def test_a_reviewer_s_link_leads_to_her_tasks_and_her_answers(self, worker, path):
        reply = outputs.reply(*await call(worker, path, TOKENS[names.REVIEWER]))
        assert outputs.without_additions(reply, STORED.served[path]) == STORED.served[path]

    async def test_its_sample_gives_estimates(self, worker):
        _, found = await worker.get("/api/samples/stratified/estimate?ask=metaresearch")
        released = STORED.printed["accuracy-stratified.jsonl"]
        [share] = [
            each for each in released if (each["question"], each["measure"]) == ("metaresearch", "prevalence")
        ]
        count, _ = found["rows"]
        assert (count["estimate"], count["se"]) == pytest.approx((20 * share["estimate"], 20 * share["se"]))
        assert (found["flow"]["is_of_today"], found["flow"]["frame"]) == (True, 20)

    async def test_its_works_get_labels_and_its_sample_is_not_too_old_to_be_tested(self, site, worker):
        excluded = "\n".join(f"W{number}" for number in range(1, 10)).encode()
        tested = await site.command("labels", "--certify", "stratified", "--exclude", "-", stdin=excluded)
        assert "certifies no label" in tested.err
        rows = (await site.command("labels")).lines()
        assert [row["id"] for row in rows] == sorted(each["id"] for each in STORED.printed["works.jsonl"])
        by_id = {row["id"]: row for row in rows}
        for work_id in by_id.keys() & (resolutions := resolutions_of(stored_verdicts())).keys():
            for question, resolved in resolutions[work_id]["answers"].items():
                found = by_id[work_id][question], by_id[work_id][f"{question}_source"]
                assert found == (resolved["answer"], resolved["status"])

    async def test_an_adjudicator_s_link_leads_to_the_conflicts(self, worker):
        asked = {"task": "conflicts"}
        status, reply = await call(worker, "/api/review/next", TOKENS[names.ADJUDICATOR], asked)
        assert status == 200, reply
        assert [offered["work"]["id"] for offered in reply["works"]] == [names.IN_CONFLICT]

    async def test_its_works_are_in_no_harvest_and_only_new_ones_have_a_known_change(self, site, worker):
        async def ids(query):
            _, page = await worker.get(f"/api/works?limit=200&{query}")
            return {row["id"] for row in page["rows"]}

        triages = {
            key.decode(): json.loads(message.value)["triage"]
            for route in recount.ROUTES
            for key, message in current(STORED.topics[site.topic(route)].messages).items()
        }
        new = {key for key, each in triages.items() if each["previous_route"] is None}
        assert set() < new < triages.keys()
        assert await ids("harvest=") == triages.keys()
        assert await ids("change=new&change=metadata") == new

    async def test_a_revoked_link_stays_revoked(self, worker):
        status, _ = await call(worker, "/api/review", TOKENS[names.REVOKED_REVIEWER])
        assert status == 401

    async def test_the_applied_policy_is_not_taken_for_unfinished(self, served):
        """The commit stored nothing to say that its `policy apply` had finished."""
        assert served["/metrics"]["metacan_deployment_policy_unfinished"] == 0

    async def test_the_worker_routes_and_resolves_nothing_again(self, site, worker):
        for role in (*recount.ROUTES, "reviewed"):
            assert await site.read_topic(site.topic(role)) == STORED.topics[site.topic(role)].messages


class TestAWorkerCarriesOn:
    """It gets new works and verdicts, and changes to old ones, with and without the old state folders.

    Where it has those, another worker was killed in the middle of the migration before it.
    """

    @pytest_asyncio.fixture(
        scope="class",
        loop_scope="module",
        params=[{}, {RECORD_AGENT: "state", VERDICT_AGENT: "verdict-state"}],
        ids=["from the changelogs", "from the state folders"],
    )
    @classmethod
    async def site(cls, request, broker, tmp_path_factory):
        async with STORED.loaded(broker, tmp_path_factory.mktemp("data"), request.param) as site:
            if request.param:
                doomed = site.start_worker(program=sabotaged("during_a_migration"))
                assert await doomed.exit_status(120) == -signal.SIGKILL, doomed.log
                assert {checkpoint["format"] for checkpoint in await site.checkpoints()} == {1}
            yield site

    @class_fixture
    @classmethod
    async def worker(cls, site):
        return await site.start_worker().ready(site.partitions)

    @class_fixture
    @classmethod
    async def harvested(cls, site, worker):
        return await harvest_again(site, worker, stored_works().values())

    @class_fixture
    @classmethod
    async def works(cls, site, worker, harvested):
        """Sends a new, a known, a revised and a withdrawn work, and returns all that are current then."""
        works = stored_works()
        changed = [
            work("W100", like=GENRE_DIFFERS, year=2020),
            works[names.IN_CONFLICT],
            works[names.AGREED] | {"is_retracted": True, "venue": "Synthetic Annals", "year": 2021},
        ]
        await site.send(*changed, {"key": names.FORWARDED, "value": None})
        await worker.caught_up()
        del works[names.FORWARDED]
        return [*(works | {record["id"]: record for record in changed}).values()]

    @class_fixture
    @classmethod
    async def verdicts(cls, site, worker):
        """Sends verdicts whose effect depends on the stored ballots, and returns all the valid ones."""
        ruling = synthetic_verdict(names.IN_CONFLICT, names.ADJUDICATOR, 1000, final=True, sts=True)
        status, reply = await call(worker, "/api/verdicts", TOKENS[names.ADJUDICATOR], ruling)
        assert status == 200, reply
        sent = [
            synthetic_verdict(names.AGREED, "r2", 1001, genre="review"),  # A correction.
            synthetic_verdict(names.ADJUDICATED, names.ADJUDICATOR, 1002, final=True, genre=None),
            synthetic_verdict(names.TAKEN_BACK, "r1", 17, metaresearch=False),  # From before it was.
            synthetic_verdict(names.FORWARDED, "r2", 30, sts=True),  # A repeat.
            synthetic_verdict(names.FROM_A_SHEET, "r1", 1003, metaresearch=True),
            synthetic_verdict("W100", "r1", 1004, sts=False),
        ]
        await send_verdicts(site, *sent)
        total = len(stored_messages("verdicts")) + len([ruling, *sent])

        async def are_resolved():
            progress = (await worker.caught_up())["verdicts"]
            return sum(progress["messages"].values()) >= total and not progress["lag"]

        await until(are_resolved, lambda: f"the verdicts:\n{worker.log}")
        return [*stored_verdicts(), ruling, *sent]

    async def test_of_an_old_work_only_a_changed_vote_is_news(self, harvested):
        harvested.assert_only_the_changed_vote_is_news()

    async def test_the_old_model_versions_give_no_flag(self, harvested):
        harvested.assert_only_the_new_model_is_flagged()

    async def test_the_routes_hold_the_current_works(self, site, works):
        await assert_routes_hold(site, works)

    async def test_the_lanes_hold_the_works_that_they_pick(self, site, works):
        await assert_lanes_hold(site, works, names.LANES)

    async def test_the_stats_equal_a_recount(self, worker, works):
        await assert_stats_equal_a_recount(worker, works)

    async def test_the_resolutions_equal_a_recount(self, site, verdicts):
        await assert_resolutions_equal_a_recount(site, verdicts)

    async def test_the_counts_of_verdicts_equal_a_recount(self, worker, verdicts):
        progress = (await worker.caught_up())["verdicts"]
        statuses = Counter(resolution["status"] for resolution in resolutions_of(verdicts).values())
        assert +Counter(progress["works"]) == statuses
        assert progress["messages"] == {"new": len(verdicts) - 2, "known": 2, "refused": 1}

    async def test_each_resolution_s_revisions_go_on_from_the_stored_one(self, site, verdicts):
        feed = await site.read_topic(site.topic("reviewed"))
        assert len(feed) == len(stored_messages("works.reviewed")) + 5
        seen = Counter()
        for message in feed:
            seen[message.key] += 1
            assert int(message.header("metacan.revision")) == seen[message.key], message.key


class TestTheBackup:
    """It is restored under another prefix, on another number of partitions."""

    @class_fixture
    @classmethod
    async def site(cls, broker, tmp_path_factory):
        async with ReleaseSite(broker.address, tmp_path_factory.mktemp("data")) as site:
            site.partitions = 2
            await site.command("restore", names.BACKUP, "--partitions", site.partitions)
            yield site

    @class_fixture
    @classmethod
    async def printed(cls, site):
        return await outputs.printed(site, names.COMMANDS)

    @pytest.mark.parametrize("name", sorted(STORED.printed))
    async def test_a_command_prints_what_the_commit_printed(self, printed, name):
        today = outputs.parsed(name, printed[name])
        released = without(NOT_RESTORED.get(name, ()), STORED.printed[name])
        if name in IN_TOPIC_ORDER:
            today.sort(key=str)
            released.sort(key=str)
        assert outputs.without_additions(today, released) == released

    async def test_every_link_is_off(self, printed):
        assert all(row["revoked"] for row in outputs.parsed("reviewers.jsonl", printed["reviewers.jsonl"]))

    async def test_the_routes_hold_the_works_that_were_current(self, site):
        await assert_routes_hold(site, stored_works().values())

    async def test_the_resolutions_equal_a_recount(self, site):
        await assert_resolutions_equal_a_recount(site, stored_verdicts())

    async def test_its_sample_can_be_closed_with_the_same_figures(self, site, printed):
        name = "accuracy-stratified.jsonl"
        await lead(site, "sample close", names.COMMANDS[name][1])
        assert (await site.command(*names.COMMANDS[name])).out == printed[name]
