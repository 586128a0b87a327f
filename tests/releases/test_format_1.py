"""Today's code opens a deployment that the first release stored, and carries on with it exactly."""

import json
from collections import Counter

import pytest

from tests.releases import answers
from tests.releases.format_1 import names
from tests.releases.format_1.names import FIXTURE
from tests.releases.state_folders import load_state, positions_of
from tests.releases.topics import load_topics, read_topics
from tests.support import recount
from tests.support.lanes import Lane, assert_lanes_hold, toml_of
from tests.support.records import GENRE_DIFFERS, encoded, work

TOPICS = read_topics(FIXTURE)
PRINTED = {file.name: file.read_bytes().decode() for file in (FIXTURE / "printed").iterdir()}
SERVED = json.loads((FIXTURE / "served.json").read_bytes())
WORK_IDS = [path.removeprefix("/api/works/") for path in SERVED if path.startswith("/api/works/")]


@pytest.fixture
def site(new_site):
    return new_site(names.PREFIX)


async def test_the_commands_print_what_the_release_printed(site):
    await load_topics(site, TOPICS)
    for name, text in (await answers.printed(site, PRINTED)).items():
        released = answers.parsed(name, PRINTED[name])
        assert answers.without_additions(answers.parsed(name, text), released) == released, name


@pytest.mark.parametrize("folder", [None, "state", "older-state"])
async def test_a_worker_carries_on_where_the_release_stopped(site, folder):
    """With no state folder, with the one that the release left, and with one that is behind the changelogs.

    The ledger rows that a folder holds are hidden on the changelog. So a worker that threw the folder away
    would not know those works, and one that did not catch up from the changelog would not know the rest.
    """
    held = positions_of(FIXTURE / folder, "ledger") if folder else {}
    ledger = site.changelog("ledger")
    new_ids = await load_topics(
        site, TOPICS, hidden=lambda topic, row: topic == ledger and row.offset < held.get(row.partition, 0)
    )
    if folder:
        load_state(site, FIXTURE / folder, new_ids)
        assert len(await site.read_topic(ledger)) < len(TOPICS[ledger].messages)
    await site.set_limit("review", 100_000)  # For the replay. Nothing that is unread depends on it.

    deployment = Deployment(site, await site.start_worker().ready(site.partitions))
    await handles_what_was_unread_once(deployment)
    await orders_new_input_against_the_old(deployment)
    await replays_an_old_dead_letter(deployment)
    await applies_a_new_policy(deployment)
    await equals_a_recount(deployment)


async def test_the_release_s_works_fill_lanes_and_have_a_time_only_once_they_move(site):
    await load_topics(site, TOPICS)
    deployment = Deployment(site, await site.start_worker().ready(site.partitions))
    await handles_what_was_unread_once(deployment)
    exported = answers.parsed("export-review.jsonl", PRINTED["export-review.jsonl"])
    stayed = {record["id"].encode() for record in exported}
    lanes = {
        "all": Lane("min_priority = 0", lambda work: True),
        "genre": Lane("reason = 'genre_differs'", lambda work: "genre_differs" in recount.reasons_of(work)),
    }
    await site.apply_policy(toml_of(lanes))
    feeds = await assert_lanes_hold(site, deployment.works.values(), lanes)
    await equals_a_recount(deployment)
    has_time = {message.key: bool(message.header("metacan.since")) for message in feeds["all"]}
    assert has_time == {key: key not in stayed for key in has_time}
    assert {*has_time.values()} == {True, False}


class Deployment:
    """The loaded deployment with its worker, and what the test expects it to hold."""

    def __init__(self, site, worker):
        self.site, self.worker = site, worker
        exported = [
            answers.parsed(name, PRINTED[name]) for name in map("export-{}.jsonl".format, recount.ROUTES)
        ]
        self.works = {record["id"]: _without_triage(record) for records in exported for record in records}
        self._seen = {
            (route, message.partition, message.offset)
            for route in recount.ROUTES
            for message in TOPICS[site.topic(route)].messages
        }
        self._outcomes = _outcomes_in(SERVED["/metrics"])

    def last_sent(self, work_id):
        """The newest message about the work that the fixture's input topic holds."""
        about_it = [
            message
            for message in TOPICS[self.site.input].messages
            if (message.key or b"").endswith(work_id.encode())
            or (message.value or b"").startswith(b'{"id":"%b"' % work_id.encode())
        ]
        return max(about_it, key=lambda message: message.timestamp)

    def expect(self, *records):
        self.works |= {record["id"]: record for record in records}

    async def newly_routed(self):
        """Each message since the last call, as id, revision, route, and for a tombstone where it went."""
        await self.worker.caught_up()
        found = Counter()
        for route, messages in (await self.site.read(*recount.ROUTES)).items():
            for message in messages:
                if (place := (route, message.partition, message.offset)) not in self._seen:
                    self._seen.add(place)
                    revision, moved_to = (
                        message.header("metacan.revision"),
                        message.header("metacan.moved-to"),
                    )
                    found[message.key.decode(), int(revision), route, moved_to] += 1
        return found

    async def new_outcomes(self):
        """What became of the messages since the last call. The first counts from the release's own totals."""
        before = self._outcomes
        self._outcomes = _outcomes_in((await answers.served(self.worker, []))["/metrics"])
        return {name: count - before[name] for name, count in self._outcomes.items() if count != before[name]}


async def handles_what_was_unread_once(deployment):
    """The worker ends up where the release's own worker did, when that was started on the same topics."""
    waiting = [work_id for work_id in names.IN_TRANSIT if work_id not in deployment.works]
    assert waiting
    new = [*waiting, names.REPLAYED, names.UNREAD_NEW]
    assert await deployment.newly_routed() == Counter(
        [
            *((work_id, 1, "auto_accept", None) for work_id in new),
            (names.UNREAD_REVISED, 2, "review", None),
            (names.UNREAD_REVISED, 2, "auto_accept", "review"),
        ]
    )
    assert answers.without_additions(await answers.served(deployment.worker, WORK_IDS), SERVED) == SERVED
    deployment.expect(
        *(json.loads(deployment.last_sent(each).value) for each in [*new, names.UNREAD_REVISED])
    )


async def orders_new_input_against_the_old(deployment):
    """The digests, stamps and revisions in the old ledger decide what becomes of each message."""
    site, works = deployment.site, deployment.works

    def copy(work_id, record, *, later_by, same_partition=False):
        last = deployment.last_sent(work_id)
        return {
            "key": work_id,
            "value": record and encoded(record),
            "partition": last.partition if same_partition else (last.partition + 1) % site.partitions,
            "timestamp": last.timestamp + later_by,
        }

    stayed = works[names.STAYED] | {"venue": "Synthetic Annals", "cited_by": 5}
    moved_back = works[names.MOVED] | {"is_retracted": False}
    new = work("W200", like=GENRE_DIFFERS)  # The applied policy accepts it, and the default would not.
    await site.send(
        copy(names.OUTDATED, works[names.OUTDATED], later_by=1),
        *(
            copy(work_id, work(work_id), later_by=-1)
            for work_id in (names.RESENT, names.WITHDRAWN, names.NEVER_SEEN)
        ),
        copy(names.STAYED, stayed, later_by=-1, same_partition=True),  # There the offset decides.
        copy(names.MOVED, moved_back, later_by=1),
        copy(names.RETURNED, None, later_by=1),
        new,
    )
    assert await deployment.newly_routed() == Counter(
        [
            (names.STAYED, 4, "auto_accept", None),
            (names.MOVED, 4, "auto_accept", None),
            (names.MOVED, 4, "review", "auto_accept"),
            (names.RETURNED, 5, "auto_accept", "withdrawn"),
            ("W200", 1, "auto_accept", None),
        ]
    )
    assert await deployment.new_outcomes() == {"known": 1, "stale": 3, "revised": 2, "withdrawn": 1, "new": 1}

    await site.send(copy(names.WITHDRAWN, work(names.WITHDRAWN), later_by=1))
    assert await deployment.newly_routed() == Counter([(names.WITHDRAWN, 4, "auto_accept", None)])
    assert await deployment.new_outcomes() == {"new": 1}
    deployment.expect(stayed, moved_back, new, work(names.WITHDRAWN))
    del works[names.RETURNED]


async def replays_an_old_dead_letter(deployment):
    """The letter has no value, so `replay` must find it on the input by the letter's offset."""
    sent = (await deployment.site.command("replay")).out.splitlines()
    assert [line.split("\t")[0] for line in sent] == [names.TOO_LARGE]
    assert await deployment.newly_routed() == Counter([(names.TOO_LARGE, 1, "review", None)])
    assert await deployment.new_outcomes() == {"new": 1}
    deployment.expect(json.loads(deployment.last_sent(names.TOO_LARGE).value))


async def applies_a_new_policy(deployment):
    """Every work is routed anew, so all that its old ledger row added to the counts is taken back."""
    expected = Counter()
    for work_id, record in deployment.works.items():
        _, before = await deployment.worker.get(f"/api/works/{work_id}")
        revision, route = before["revision"] + 1, recount.route_of(record)
        expected[work_id, revision, route, None] += 1
        if route != before["route"]:
            expected[work_id, revision, before["route"], route] += 1
    assert expected[GENRE_DIFFERS, 3, "auto_accept", "review"]

    await deployment.site.apply_policy("[weights]\nretracted = 0.4\n")  # Its rules are those of the recount.
    assert await deployment.newly_routed() == expected
    assert await deployment.new_outcomes() == {"rerouted": len(deployment.works)}


async def equals_a_recount(deployment):
    """The routed topics hold the expected records and no others, and each figure equals their recount."""
    works = [*deployment.works.values()]
    for route, messages in (await deployment.site.read(*recount.ROUTES)).items():
        latest = {message.key.decode(): message.value for message in messages}
        found = {key: _without_triage(json.loads(value)) for key, value in latest.items() if value}
        assert found == {record["id"]: record for record in works if recount.route_of(record) == route}

    served = await answers.served(deployment.worker, [])
    totals = recount.totals(works)
    assert {name: served["/api/summary"]["body"][name] for name in totals} == totals
    for table in ("venues", "institutions"):
        rows = {row["name"]: row for row in served[f"/api/{table}?limit=1000"]["body"]["rows"]}
        counted = recount.table(table, works)
        assert rows.keys() == counted.keys()
        assert answers.without_additions(rows, counted) == counted
    for axis in recount.AXES:
        found = served["/api/agreement"]["body"]["axes"][axis]
        cells = {
            (codex, gemma): count
            for codex, row in zip(found["labels"], found["confusion"], strict=True)
            for gemma, count in zip(found["labels"], row, strict=True)
            if count
        }
        assert cells == recount.confusion(axis, works)


def _without_triage(record):
    return {name: value for name, value in record.items() if name != "triage"}


def _outcomes_in(metrics):
    series = "metacan_deployment_messages_total "
    return Counter({name.removeprefix(series): n for name, n in metrics.items() if name.startswith(series)})
